import json
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

from launch import ROOT
from tests.support import plain
from tests.support.running import (
    TUNEBOARD,
    detach,
    flags,
    logged,
    process_tree,
    survivors,
    train_here,
    tuneboard,
    wait_for_step,
    wait_until,
)
from tests.support.vision import save_vision_model
from tuneboard import files
from tuneboard.cli import COMMANDS, main
from tuneboard.config import scaling
from tuneboard.config.yaml_files import read_map
from tuneboard.runs import store
from tuneboard.runs.run import Run
from tuneboard.training import launcher


def listed():
    return {run["name"]: run for run in json.loads(tuneboard("runs", "--json").stdout)}


def test_train_leaves_the_documented_files_and_its_record_trains_again(job, home, tmp_path, monkeypatch):
    shutil.copy(home / "data" / "chats.jsonl", tmp_path / "in here.jsonl")
    (tmp_path / "yaml.py").write_text("raise SystemExit('a stray file was imported')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONSAFEPATH", "1")
    monkeypatch.setenv("HF_TOKEN", "hf_never_written")
    output = tuneboard("train", **{**job, "dataset": "in here.jsonl"}, val_size=4, output_dir="saves/a b;$x").stdout
    assert "Exact match" in output

    run = store.find_run("a b;$x")
    assert listed()[run.name] == {
        "name": run.name,
        "path": str(run.path),
        "status": "finished",
        "current_steps": 6,
        "total_steps": 6,
        "pid": None,
    }
    assert files.read_json(run.state_file)["format_version"] == 2
    for side in ("base", "tuned"):
        assert files.read_json(run.eval_results)[side].keys() >= {
            "loss",
            "perplexity",
            "exact_match",
            "bleu",
            "rouge_l",
        }
    predictions = list(map(json.loads, run.predictions.read_text().splitlines()))
    assert [row.keys() >= {"prompt", "label", "predict", "base_predict"} for row in predictions] == [True] * 4
    assert plain.load(job["model_name_or_path"], run.path).peft_config["default"].r == 8
    assert not [path for path in home.rglob("*") if path.is_file() and b"hf_never_written" in path.read_bytes()]

    tuneboard("train", run.settings_file)
    (again,) = set(store.all_runs()) - {run}
    assert logged(again, "loss") == pytest.approx(logged(run, "loss"), abs=1e-5)


@pytest.mark.usefixtures("warm_start")
def test_stop_resume_and_abort(job):
    run = detach(**{**job, "max_steps": 10**5}, output_dir="saves/long")
    wait_for_step(run)
    assert listed()["long"]["pid"] == process_tree(run)[0].pid
    tuneboard("stop", "long")
    stopped = listed()["long"]
    assert (stopped["status"], list(run.checkpoints())) == ("stopped", [stopped["current_steps"]])

    assert "lora_rank" in tuneboard("resume", "long", lora_rank=2, expect=2).stderr
    tuneboard("resume", "long", "--detach", learning_rate=1e-5)
    wait_for_step(run, stopped["current_steps"] + 1)
    tree = process_tree(run)
    tuneboard("abort", run.path)
    assert not survivors(tree)
    assert listed()["long"]["status"] == "aborted"
    assert logged(run, "lr")[stopped["current_steps"]] <= 1e-5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.usefixtures("warm_start")
def test_a_signal_in_the_terminal_stops_with_a_checkpoint(job, home, number):
    command = [*TUNEBOARD, "train", *flags({**job, "max_steps": 10**5, "output_dir": "saves/run"})]
    run = Run(home / "saves" / "run")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as terminal:
        wait_until(run.state_file.exists)
        wait_for_step(run)
        terminal.send_signal(number)
    assert (terminal.returncode, run.state().status, len(run.checkpoints())) == (0, "stopped", 1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"lerning_rate": 1}, "Did you mean learning_rate?"),
        ({"learning_rate": "fast"}, "learning_rate cannot be fast. It takes: a number or auto."),
        ({"dataset": "chats.json"}, "Did you mean chats.jsonl?"),
        ({"dataset": ""}, "No dataset is chosen"),
        ({"model_name_or_path": "/no/such/model"}, "/no/such/model"),
        ({"model_name_or_path": "data"}, "has no config.json"),
        ({"template": "llama9"}, "template cannot be llama9"),
        ({"output_dir": "data/chats.jsonl/x"}, "cannot be made"),
    ],
)
def test_bad_input_is_one_line_and_starts_nothing(job, change, words, capsys):
    assert main(["train", *flags({**job, **change})]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not store.all_runs()


def test_a_sweep_under_torchrun_is_refused_and_not_run_as_one_run(job, monkeypatch, capsys):
    for name, value in {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    assert main(["train", *flags(job), "--sweep", "seed: [1, 2]"]) == 2
    assert "--sweep" in capsys.readouterr().err and not store.all_runs()


@pytest.mark.usefixtures("warm_start")
def test_bad_input_that_only_the_worker_can_see_also_exits_with_2(job, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = tuneboard("train", **{**job, "model_name_or_path": "nobody/no-model"}, expect=2)
    assert "nobody/no-model is not a folder here, and could not be fetched" in done.stderr


def test_config_resolves_without_opening_anything(capsys):
    words = ["model_name_or_path=a/b", "dataset=absent", "--per_device_train_batch_size", "3", "optim=sgd"]
    assert main(["config", *words, "gradient_accumulation_steps=5", "adam_beta1=0.5", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["settings"].items() >= {"global_batch_size": 15, "lora_alpha": 16, "cutoff_len": 2048}.items()
    assert (list(answer["ignored"]), answer["unsupported"]) == (["adam_beta1"], {})

    assert main(["config", "lr_scheduler_type=constant", "warmup_steps=5"]) == 0
    assert "warmup_steps has no effect while lr_scheduler_type is constant" in capsys.readouterr().out
    assert main(["config", "packing=true", "cutoff_len=100"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["tokens_per_step"] == 800
    assert main(["config", "--json", "use_magic=1"]) == 2
    assert list(json.loads(capsys.readouterr().out)["unsupported"]) == ["use_magic"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_loads_neither_torch_nor_gradio(command):
    done = subprocess.run([sys.executable, "-X", "importtime", *TUNEBOARD[1:], command, "--help"], capture_output=True)
    assert done.stdout.startswith(f"usage: tuneboard {command}".encode())
    assert not {line.split()[-1] for line in done.stderr.splitlines()} & {b"torch", b"gradio", b"transformers"}


@pytest.mark.parametrize(
    "recipe", sorted((ROOT / "llamaboard_config").glob("example_*.yaml")), ids=lambda path: path.stem
)
def test_each_recipe_runs(recipe, home, tiny_model):
    sees = "VLM" in read_map(recipe)["model_name_or_path"]
    model = save_vision_model(home / "seeing", "idefics3") if sees else tiny_model
    small = {"model_name_or_path": str(model), "max_steps": 2, "max_samples": 8, "max_new_tokens": 2}
    small |= {"teacher_model": str(model)} if "teacher_model" in read_map(recipe) else {}
    assert train_here("run", **{**read_map(recipe), **small}).eval_results.exists()


def test_another_machine_starts_its_share_of_an_expert_parallel_grid(monkeypatch):
    counts = []
    monkeypatch.setattr(launcher, "launch", lambda topology, _: counts.append(scaling.local_processes(topology)))
    grid = {"backend": "megatron", "expert_model_parallel_size": 8, "nnodes": 2, "master_addr": "127.0.0.1"}
    assert main(["train", *flags(grid), "node_rank=1"]) == 0
    assert counts == [4]
