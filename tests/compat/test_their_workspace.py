import json
import zipfile

import pytest
import yaml

from tuneboard.cli import main
from tuneboard.compat.config_files import parse_arguments, read_config, saved_configs
from tuneboard.compat.keys import only_scores
from tuneboard.compat.settings import to_settings
from tuneboard.config import user
from tuneboard.config.datasets import dataset_names, find_source
from tuneboard.config.resolve import resolve
from tuneboard.config.values import changed_values
from tuneboard.jobs import submit
from tuneboard.jobs.summary import summarize
from tuneboard.messages import InputError
from tuneboard.runs import logs, store
from tuneboard.runs.store import write_archive
from tuneboard_webui.form.draft import Draft

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RUNS = "saves/SmolLM2-135M-Instruct/lora"


def edited(home, **changes):
    path = home / "llamaboard_config" / "saved.yaml"
    values = yaml.safe_load(path.read_text()) | {key.replace("__", "."): value for key, value in changes.items()}
    path.write_text(yaml.safe_dump(values))
    return path


def test_past_runs_are_listed_with_curves_and_scores(moved_in, keep_unchanged, capsys):
    keep_unchanged()
    assert main(["runs", "--json"]) == 0
    listed = {run["name"]: (run["status"], run["current_steps"]) for run in json.loads(capsys.readouterr().out)}
    assert listed == {"run1": ("finished", 8), "eval_tuned": ("finished", 0)}
    trained, scored = (summarize(store.find_run(name)) for name in ("run1", "eval_tuned"))
    assert (trained.progress.loss, trained.state.seconds()) == pytest.approx((1.430592, 69.5133), abs=1e-3)
    assert len(logs.CurveReader(trained.run.step_log).read()["loss"]) == 8
    assert (trained.values["dataset"], trained.values["trust_remote_code"]) == ("support", "false")
    assert scored.scores["tuned"].items() >= {"bleu-4 (LLaMA-Factory)": 19.705, "rows": 8}.items()


def test_nothing_changes_a_past_run(moved_in, keep_unchanged, capsys):
    (moved_in / RUNS / "run1" / "all_results.json").unlink()
    (moved_in / RUNS / "run1" / "checkpoint-4").mkdir()
    keep_unchanged()
    run = store.find_run("run1")
    assert run.state().status == "interrupted"
    for change in (store.delete, submit.resume, lambda run: store.rename(run, "other")):
        with pytest.raises(InputError, match="does not change it"):
            change(run)
    assert main(["train", "saved.yaml", f"output_dir={RUNS}/run1"]) == 2
    assert "does not change it" in capsys.readouterr().err
    assert [main([command, "run1"]) for command in ("stop", "abort")] == [0, 0]


def test_a_past_run_with_a_secret_and_a_refused_key_is_shown_and_downloaded_without_it(moved_in, tmp_path):
    for name, line in (("training_args", "use_kt: true\nval_size: 0.25\n"), ("llamaboard_config", "x: 1\ntrain.")):
        with (moved_in / RUNS / "run1" / f"{name}.yaml").open("a") as file:
            file.write(f"{line}swanlab_api_key: s3cret\n")
    summary = summarize(store.find_run("run1"))
    assert "s3cret" not in repr(summary)
    # Tuneboard would hold out other rows, and score the run on some that it was trained on.
    assert (summary.values["learning_rate"], summary.values["val_size"]) == ("0.001", "0.0")
    with zipfile.ZipFile(write_archive(summary.run, tmp_path)) as archive:
        assert "run1/training_args.yaml" in archive.namelist()
        assert not [name for name in archive.namelist() if b"s3cret" in archive.read(name)]


@pytest.mark.parametrize(
    "content", [b"", b"[", b"\xff\x00", b'{"current_steps": 1, "loss": "x", "train_runtime": NaN}']
)
def test_a_damaged_past_run_does_not_break_the_list(moved_in, content):
    for path in (moved_in / RUNS).glob("*/*"):
        path.write_bytes(content)
    assert main(["runs"]) == 0


def test_a_saved_form_means_what_llamaboard_started_from_it(moved_in):
    started = to_settings(read_config(moved_in / RUNS / "run1" / "training_args.yaml"))
    for path in ("saved.yaml", f"{RUNS}/run1/llamaboard_config.yaml"):
        differences = changed_values(to_settings(parse_arguments([path])), started)
        assert differences.keys() == {"output_dir", "trust_remote_code", "ddp_timeout", "compute_type"}
    scoring = read_config(moved_in / RUNS / "eval_tuned" / "llamaboard_config.yaml")
    assert only_scores(scoring)
    assert (scoring["adapter_name_or_path"], scoring["eval_dataset"]) == (f"{RUNS}/run1", ["support"])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"train__training_stage": "DPO", "train__pref_loss": "simpo"}, {"stage": "dpo", "pref_loss": "simpo"}),
        ({"train__pref_beta": 0.5, "train__galore_rank": 1, "train__freeze_trainable_layers": 9}, {}),
        ({"train__val_size": 0.25}, {"val_size": 0.25, "eval_steps": 100}),
        ({"train__image_max_pixels": "8*4096", "train__report_to": False}, {"image_max_pixels": 32768}),
        ({"top__quantization_bit": "4", "top__quantization_method": "bitsandbytes"}, {"quantization_bit": 4}),
        ({"top__checkpoint_path": ["a", "b"]}, {"adapter_name_or_path": f"{RUNS}/a,{RUNS}/b"}),
        ({"train__extra_args": '{"seed": 3, "use_muon": true}'}, {"seed": 3, "optim": "muon"}),
        (
            {"train__ds_stage": "2", "train__ds_offload": True},
            {"backend": "deepspeed", "zero_stage": 2, "offload": "optimizer"},
        ),
    ],
)
def test_a_forms_widgets_become_settings(moved_in, changes, expected):
    before = to_settings(read_config(edited(moved_in)))
    assert changed_values(to_settings(read_config(edited(moved_in, **changes))), before) == expected


def test_a_model_outside_the_catalog_is_found_in_the_users_paths_or_past_runs(moved_in):
    path = edited(moved_in, top__model_name="My Model")
    assert read_config(path)["model_name_or_path"] == "My Model"
    (moved_in / "saves" / "SmolLM2-135M-Instruct").rename(moved_in / "saves" / "MyModel")
    assert read_config(path)["model_name_or_path"] == MODEL
    user.remember(path_dict={"My Model": "/models/mine"})
    assert read_config(path)["model_name_or_path"] == "/models/mine"


@pytest.mark.parametrize("older", [False, True])
def test_user_settings_configs_and_datasets_are_read_and_left_alone(moved_in, keep_unchanged, older):
    remembered = moved_in / "llamaboard_cache" / "user_config.yaml"
    remembered.write_text(remembered.read_text().replace("{}", "{SmolLM2-135M-Instruct: /models/smol}"))
    if older:
        for name in ("cache", "config"):
            (moved_in / f"llamaboard_{name}").rename(moved_in / name)
        (moved_in / "config" / "another_programs.yaml").write_text("port: 80\n")
    keep_unchanged()
    assert (list(saved_configs()), dataset_names("data")[0]) == (["saved.yaml"], "support")
    assert Draft({}).texts["model_name_or_path"] == MODEL
    assert resolve(to_settings(parse_arguments(["saved.yaml"]))).model_name_or_path == "/models/smol"
    user.remember(lang="ja")
    user.remember(last_model="a/b")
    now = user.load()
    assert (now.lang, now.last_model, now.hub_name) == ("ja", "a/b", "huggingface")
    assert user.path_override(MODEL) == "/models/smol"


def test_datasets_that_are_not_local_files(home, monkeypatch):
    assert find_source("imdb", "ONLINE").hub_name == "imdb"
    entries = {"both": {"hf_hub_url": "a/b", "ms_hub_url": "c/d"}, "other": {"ms_hub_url": "c/d"}}
    (home / "dataset_info.json").write_text(json.dumps(entries))
    downloads = {("me/lists", "dataset_info.json"): home / "dataset_info.json"}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *where, repo_type: downloads[where])
    assert find_source("both", "REMOTE:me/lists").hub_name == "a/b"
    with pytest.raises(InputError, match="only ms_hub_url"):
        find_source("other", ".")
