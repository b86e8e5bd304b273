"""A run stands for the same weights everywhere, and knows what it was made from."""

import hashlib
import math
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.support import tiny
from tests.support.running import logged, notices, train_here, tuneboard
from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.jobs import requests, submit
from tuneboard.jobs.evaluation import plan_evaluation
from tuneboard.launch import control
from tuneboard.messages import InputError
from tuneboard.model.loading import load_model
from tuneboard.reshard.job import reshard
from tuneboard.runs.provenance import Provenance
from tuneboard.runs.run import State
from tuneboard.runs.trained import Trained


@pytest.fixture
def job(job, home):
    """With a model of its own, which a test may move or change."""
    shutil.copytree(job["model_name_or_path"], home / "models" / "base")
    return {**job, "model_name_or_path": "models/base", "max_steps": 2, "max_predictions": 0}


def finished(name, **values):
    run = train_here(name, **values)
    run.write_state(State(status="finished", created=1))
    return run


def logits(**values):
    model = load_model(ModelSpec.from_settings(to_settings(values)), torch.float32, torch.device("cpu"))
    with torch.no_grad():
        return model(input_ids=torch.arange(3, 20)[None]).logits


def change_weights(folder):
    path = folder / "model.safetensors"
    tensors = load_file(path)
    save_file({name: tensor * 1.5 for name, tensor in tensors.items()}, path, {"format": "pt"})


def test_a_run_records_its_libraries_hardware_weights_data_and_ancestors(job, home):
    finished("a", **job, finetuning_type="full")
    finished("b", **{**job, "model_name_or_path": "saves/a"})
    run = finished("c", **{**job, "model_name_or_path": "saves/a"}, adapter_name_or_path="saves/b/checkpoint-2")
    record = Provenance.read(run.path)
    assert record.built_on == ["saves/b", "saves/a"]
    assert record.data == {"chats.jsonl": hashlib.sha256((home / "data" / "chats.jsonl").read_bytes()).hexdigest()}
    assert [weights.name for weights in record.weights] == ["saves/a", "saves/b/checkpoint-2"]
    assert torch.__version__.startswith(record.environments[0].versions["torch"])
    assert record.environments[0].hardware.startswith("1 × ")


@pytest.mark.usefixtures("warm_start")
def test_a_repeat_and_a_resume_say_what_differs(job, home):
    first = finished("first", **job)
    assert "differs" not in notices(finished("same", **job))
    tiny.write_rows(home / "data" / "chats.jsonl", tiny.chats(11))
    change_weights(home / "models" / "base")
    repeat = finished("repeat", **job)
    assert "the data in chats.jsonl differs" in notices(repeat)
    assert "the weights of models/base differ" in notices(repeat)

    record = Provenance.read(repeat.path)
    record.environments[0].versions["peft"] = "0.1"
    record.write(repeat.path)
    assert "where it was 0.1" in notices(train_here("repeat", max_steps=3))
    assert [environment.step for environment in Provenance.read(repeat.path).environments] == [1, 3]

    from_record = requests.start({**job, "seed": 7, "output_dir": "saves/again"}, first.settings_file)
    assert control.wait(from_record).status == "finished"
    assert "the data in chats.jsonl differs" in notices(from_record)


def test_a_base_that_changed_in_place_is_refused_everywhere(job, home):
    run = finished("run", **job, val_size=4)
    change_weights(home / "models" / "base")
    uses = (
        lambda: Trained.of(run),
        lambda: plan_evaluation("run", {}),
        lambda: plan_evaluation("saves/run/checkpoint-2", {}),
        lambda: submit.resume(run, {"max_steps": 4}),
        lambda: train_here("run", max_steps=4),
        lambda: logits(model_name_or_path="models/base", adapter_name_or_path="saves/run"),
    )
    for use in uses:
        with pytest.raises(InputError, match="models/base have changed"):
            use()
    assert run.train_results.exists()


def test_a_run_on_another_that_was_trained_further_is_pointed_at_the_checkpoint(job):
    finished("a", **job, finetuning_type="full")
    child = finished("b", **{**job, "model_name_or_path": "saves/a"})
    finished("a", max_steps=4)
    with pytest.raises(InputError, match="model_name_or_path=saves/a/checkpoint-2"):
        Trained.of(child)
    Trained.of(child, {"model_name_or_path": "saves/a/checkpoint-2"})
    assert Trained.of(child).settings.model_name_or_path == "saves/a/checkpoint-2"


def test_a_full_run_outlives_its_base_but_is_not_compared_with_another(job, home):
    run = finished("run", **job, finetuning_type="full", val_size=4)
    change_weights(home / "models" / "base")
    assert "have changed" in Trained.of(run).changed_start().text()
    with pytest.raises(InputError, match="have changed"):
        plan_evaluation("run", {})
    assert plan_evaluation("run", {"against": "none"})[1].base is None


@pytest.mark.usefixtures("warm_start")
def test_the_same_model_and_data_are_accepted_at_new_paths(job, home, tmp_path):
    run = finished("run", **job, lr_scheduler_type="constant")
    unbroken = finished("unbroken", **{**job, "max_steps": 4}, lr_scheduler_type="constant")
    model, data = shutil.move(home / "models" / "base", tmp_path), shutil.move(home / "data" / "chats.jsonl", tmp_path)
    refusal = tuneboard("export", "run", export_dir=tmp_path / "out", expect=2).stderr
    assert "model_name_or_path=NEW_PATH" in refusal
    assert len(refusal.splitlines()) == 1
    tuneboard("resume", "run", max_steps=4, model_name_or_path=model, dataset=data)
    assert logged(run, "loss") == logged(unbroken, "loss")
    tuneboard("export", "unbroken", export_dir=tmp_path / "out", model_name_or_path=model)


def test_a_run_without_provenance_resumes_only_on_weights_that_compute_the_same(job, home):
    run = finished("run", **job)
    (run.path / "provenance.json").unlink()
    shutil.copytree(home / "models" / "base", home / "models" / "copy")
    change_weights(home / "models" / "base")
    with pytest.raises(InputError, match="have changed"):
        train_here("run", max_steps=3)
    assert len(logged(train_here("run", model_name_or_path="models/copy"), "loss")) == 3


def test_a_workspace_can_move_although_its_paths_were_given_whole(job, home, tmp_path, monkeypatch):
    whole = {"model_name_or_path": str(home / "models" / "base"), "dataset": str(home / "data" / "chats.jsonl")}
    run = finished("run", **{**job, **whole}, val_size=4)
    assert str(home) not in run.settings_file.read_text()
    monkeypatch.setenv("TUNEBOARD_HOME", shutil.move(home, str(tmp_path / "moved")))
    assert len(logged(train_here("run", max_steps=3), "loss")) == 3


@pytest.mark.parametrize(("method", "key"), [("lora", "adapter_name_or_path"), ("full", "model_name_or_path")])
def test_a_run_that_was_extended_and_stopped_stands_for_its_newest_checkpoint(job, method, key):
    run = finished("run", **job, finetuning_type=method)
    earlier = shutil.copytree(run.path, run.path.with_name("earlier"))
    finished("run", max_steps=4)
    for path in earlier.glob("*.safetensors"):  # as a stop after step 4 leaves it
        shutil.copy(path, run.path)
    run.train_results.unlink()
    run.write_state(State(status="stopped"))

    def named(folder):
        return {"model_name_or_path": "models/base", key: folder}

    assert torch.equal(logits(**named("saves/run")), logits(**named("saves/run/checkpoint-4")))
    assert not torch.equal(logits(**named("saves/run")), logits(**named("saves/earlier")))
    newest = run.path / "checkpoint-4"
    assert Trained.of(run).folder == Trained.named_by(to_settings(named("saves/run"))).folder == newest
    if method == "full":
        reshard(run.path, run.path.with_name("resharded"), "hf")
        assert torch.equal(logits(**named("saves/resharded")), logits(**named("saves/run/checkpoint-4")))


@pytest.mark.usefixtures("warm_start")
def test_an_adapter_in_a_models_folder_is_no_part_of_the_model(job, home, tmp_path):
    clean = finished("clean", **job, val_size=4)
    mixed = shutil.copytree(home / "models" / "base", home / "models" / "mixed")
    for path in clean.path.glob("adapter_*"):
        shutil.copy(path, mixed)
    run = finished("run", **{**job, "model_name_or_path": "models/mixed"}, val_size=4)
    assert "also holds an adapter" in notices(run)
    for side in ("base", "tuned"):
        assert files.read_json(run.eval_results)[side] == files.read_json(clean.eval_results)[side]
    assert not plan_evaluation("models/mixed", {"dataset": "chats.jsonl"})[0].adapter_name_or_path
    tuneboard("export", "run", export_dir=tmp_path / "out")
    expected = logits(model_name_or_path="models/base", adapter_name_or_path="saves/clean")
    torch.testing.assert_close(logits(model_name_or_path=str(tmp_path / "out")), expected, atol=1e-4, rtol=0)


def test_dpo_that_continues_an_adapter_is_measured_against_that_adapter(job, home):
    finished("sft", **{**job, "max_steps": 6})
    words = tiny.WORDS
    pairs = [{"prompt": f"{a} {b}", "chosen": b, "rejected": f"{a} {a}"} for a in words[:4] for b in words[4:8]]
    tiny.write_rows(home / "data" / "pairs.jsonl", pairs)
    dpo = {**job, "dataset": "pairs.jsonl", "stage": "dpo", "adapter_name_or_path": "saves/sft", "val_size": 4}
    dpo["lr_scheduler_type"] = "constant"
    unbroken = finished("unbroken", **{**dpo, "max_steps": 4})
    assert logged(unbroken, "loss")[0] == pytest.approx(math.log(2), abs=1e-5)
    assert files.read_json(unbroken.eval_results)["base"]["loss"] == pytest.approx(math.log(2), abs=1e-5)

    run = finished("run", **dpo)
    (run.path / "reference_log_probs.safetensors").unlink()
    assert logged(train_here("run", max_steps=4), "loss") == pytest.approx(logged(unbroken, "loss"), abs=1e-4)
    bare = finished("bare", **dpo, ref_model="models/base")
    assert abs(logged(bare, "loss")[0] - math.log(2)) > 1e-3
