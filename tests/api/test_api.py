import _thread
import json
import pickle
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
import yaml
from transformers import AutoModelForCausalLM

import tuneboard
from tests.support import scripted_worker
from tests.support.running import flags, wait_until
from tuneboard.cli import COMMANDS, main
from tuneboard.runs import store
from tuneboard.runs.progress import Progress

HEAVY = {"torch", "transformers", "peft", "gradio", "numpy", "pandas", "pyarrow", "huggingface_hub", "fastapi"}
_ASK_FOR_HELP = """
import contextlib, sys
from tuneboard.cli import COMMANDS, main
for words in (["--version"], ["--help"], *([name, "--help"] for name in COMMANDS)):
    with contextlib.suppress(SystemExit):
        main(words)
print(*sys.modules)
"""


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_importing_the_package_loads_nothing_and_its_functions_no_torch():
    listing = "print(*sys.modules)"
    bare, used = python(f"import sys, tuneboard; {listing}; from tuneboard import *; {listing}").splitlines()
    assert [name for name in bare.split() if name.startswith(("tuneboard", "pydantic"))] == ["tuneboard"]
    assert not HEAVY & set(used.split())
    assert Path(tuneboard.__file__).with_name("py.typed").exists()
    manual = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    assert set(re.findall(r"`tuneboard\.(\w+)", manual)) == set(dir(tuneboard))


def test_every_command_has_help_that_loads_no_heavy_library():
    first, *text, modules = python(_ASK_FOR_HELP).splitlines()
    assert re.fullmatch(r"tuneboard \d+\.\d+.*", first)
    assert {line.split()[2] for line in text if line.startswith("usage: tuneboard")} >= set(COMMANDS)
    assert not HEAVY & set(modules.split())


@pytest.mark.usefixtures("warm_start")
def test_train_evaluate_and_export_in_a_row(job, home, capsys):
    config = home / "recipe.yaml"
    config.write_text(yaml.safe_dump({**job, "compute_type": "fp32", "devices": "cpu", "val_size": 2}))
    run = tuneboard.train(config, max_steps=2, output_dir=home / "saves" / "mine", max_predictions=0)
    assert (run.path, run.status, run.train_results["steps"]) == (home / "saves" / "mine", "finished", 2)

    scored = tuneboard.evaluate(run, max_predictions=0)
    assert scored.path != run.path and not scored.train_results
    assert scored.eval_results["tuned"]["loss"] == pytest.approx(run.eval_results["tuned"]["loss"])

    folder = tuneboard.export("mine", export_dir=home / "out")
    assert folder == home / "out" and (folder / "model.safetensors").is_file()
    assert capsys.readouterr().out == ""


def test_check_gives_what_the_command_prints(job, home, capsys):
    report = tuneboard.check(**{**job, "dataset": [home / "data" / "chats.jsonl"]}, cutoff_len=40)
    assert main(["check", "--json", *flags(job), "cutoff_len=40"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert report.keys() == printed.keys() and report["rows_read"] == 22 and report["rows_truncated"]
    assert all(report[key] == printed[key] for key in ("rows_kept", "tokens", "trained_tokens", "total_steps"))


def test_reshard_there_and_back_and_load_a_rank(tiny_model, home):
    meta = tuneboard.reshard(tiny_model, home / "meta", to="meta", shards=2)
    stored = torch.load(meta / "consolidated.01.pth", weights_only=True)
    torch.testing.assert_close(tuneboard.load_rank_state_dict(meta, rank=1, world_size=2), stored, rtol=0, atol=0)
    back = tuneboard.reshard(str(meta), home / "back", to="hf")
    before, after = (AutoModelForCausalLM.from_pretrained(folder).state_dict() for folder in (tiny_model, back))
    torch.testing.assert_close(after, before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda job: tuneboard.train(**job, lora_rnk=4), "lora_rank"),
        (lambda job: tuneboard.train("absent.yaml"), "absent.yaml"),
        (lambda job: tuneboard.check(**{**job, "dataset": "absent.csv"}), "absent.csv"),
        (lambda job: tuneboard.evaluate("no/such/run"), "no/such/run"),
        (lambda job: tuneboard.export("nobody", export_dir="out"), "nobody"),
        (lambda job: tuneboard.reshard(job["model_name_or_path"], "out", to="gguf"), "gguf"),
    ],
)
def test_bad_input_raises_input_error_and_starts_nothing(job, call, words):
    with pytest.raises(tuneboard.InputError, match=words):
        call(job)
    assert not store.all_runs()


@pytest.fixture
def scripted(job, monkeypatch):
    """Makes `train` start a worker that follows the orders in `default_system`, and loads no torch."""
    scripted_worker.use(monkeypatch)
    return lambda orders: tuneboard.train(**job, default_system=orders)


def test_an_input_error_crosses_a_process_pool(job, home):
    (home / "data" / "odd.csv").write_text("a,b\nred,cat\n")
    with pytest.raises(tuneboard.InputError) as caught:
        tuneboard.check(**{**job, "dataset": "odd.csv"})
    copy = pickle.loads(pickle.dumps(caught.value))  # noqa: S301
    assert (type(copy), str(copy), vars(copy)) == (caught.type, str(caught.value), vars(caught.value))


def test_a_run_that_fails_raises_with_its_cause(scripted):
    with pytest.raises(RuntimeError, match="as ordered"):
        scripted("fail")


def test_ctrl_c_stops_the_run_and_is_passed_on(scripted, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupt_once_it_trains():
        wait_until(lambda: any(Progress.read(run).phase == "training" for run in store.all_runs()))
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_it_trains, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        scripted("wait")
    assert [run.state().status for run in store.all_runs()] == ["stopped"]


def test_adapting_a_local_model_asks_no_hub_for_a_kernel(tiny_model, no_outside_host):
    """In a process of its own, where bitsandbytes is not yet imported. The fixture sees any request."""
    program = """
import sys, torch
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.model.loading import load_for_training
settings = to_settings({"model_name_or_path": sys.argv[1]})
load_for_training(ModelSpec.from_settings(settings), settings, torch.float32, torch.device("cpu"))
import kernels
assert "bitsandbytes" in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program, tiny_model], capture_output=True, text=True)
    assert done.returncode == 0 and "gemm_4bit" not in done.stderr, done.stderr
