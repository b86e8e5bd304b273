"""A config that commit 3475dca saved, and two runs of it whose processes were killed, as by a power cut.

One run was still queued. The other was at step 14 of 30, past its checkpoint at step 10. `expected/` holds the log
and the weights of that commit's unbroken run. The one edit to the stored files made the base model's path relative.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file

from tests.support.running import logged, notices, train_here
from tuneboard import files
from tuneboard.cli import main
from tuneboard.config.yaml_files import read_map
from tuneboard.runs import store
from tuneboard.runs.run import Run

FIXTURE = Path(__file__).with_name("unfinished")


@pytest.fixture(autouse=True)
def stored_workspace(home):
    older = FIXTURE.with_name("format_1")
    for part in (FIXTURE / "saves", FIXTURE / "llamaboard_config", older / "model", older / "data"):
        shutil.copytree(part, home / part.name)
    # The queue's tickets hold absolute paths, so they are written here in the form that the commit gave them.
    for number, folder in enumerate(sorted((home / "saves").iterdir())):
        run_id = files.read_json(folder / "state.json")["run_id"]
        ticket = home / "llamaboard_cache" / "queue" / f"{number:020d}-{run_id}.json"
        files.write_json(ticket, {"path": str(folder), "run_id": run_id})


def assert_equals_the_unbroken_run(run):
    expected = Run(FIXTURE / "expected")
    assert logged(run, "current_steps") == list(range(1, 31))
    assert logged(run, "loss") == pytest.approx(logged(expected, "loss"), abs=1e-5)
    found, wanted = (load_file(own.path / "adapter_model.safetensors") for own in (run, expected))
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-5)


def test_both_runs_are_listed_as_interrupted(capsys):
    assert main(["runs", "--json"]) == 0
    listed = {run["name"]: (run["status"], run["pid"]) for run in json.loads(capsys.readouterr().out)}
    assert listed == {"queued": ("interrupted", None), "interrupted": ("interrupted", None)}


@pytest.mark.parametrize("name", ["queued", "interrupted"])
@pytest.mark.usefixtures("warm_start")
def test_the_run_resumes_to_the_unbroken_result_and_exports(name, assert_exports):
    assert main(["resume", name]) == 0
    run = store.find_run(name)
    assert run.state().status == "finished"
    assert ("Resumed from checkpoint-10" in notices(run)) == (name == "interrupted")
    assert_equals_the_unbroken_run(run)
    assert_exports(run, run.path)


def test_the_interrupted_run_exports_its_checkpoint(assert_exports):
    run = store.find_run("interrupted")
    assert_exports(run, run.path / "checkpoint-10")


def test_the_saved_config_opens_whole_and_trains_as_it_did(home, capsys):
    path = home / "llamaboard_config" / "saved.yaml"
    assert main(["config", str(path), "--json"]) == 0
    opened = json.loads(capsys.readouterr().out)
    saved = {key: value for key, value in yaml.safe_load(path.read_text()).items() if value is not None}
    del saved["format_version"]
    assert {key: opened["settings"][key] for key in saved} == saved
    assert not opened["ignored"]
    assert_equals_the_unbroken_run(train_here("again", **read_map(path)))
