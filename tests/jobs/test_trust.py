"""A run's folder from elsewhere decides nothing about which code runs."""

import shutil

import pytest

from tests.support.running import recorded, tuneboard
from tuneboard import files
from tuneboard.compat.config_files import over_config
from tuneboard.compat.settings import to_settings
from tuneboard.config import trust
from tuneboard.config.yaml_files import write_settings
from tuneboard.hub.endpoints import Endpoint
from tuneboard.jobs import submit
from tuneboard.jobs.evaluation import plan_evaluation
from tuneboard.jobs.review import train_again
from tuneboard.launch import control
from tuneboard.messages import InputError
from tuneboard.runs import records, store
from tuneboard.runs.review import Version
from tuneboard.runs.run import Run, State
from tuneboard.runs.trained import Trained

CODE = """
import os
from pathlib import Path

from transformers import LlamaConfig, LlamaForCausalLM

Path(os.environ["CODE_RAN"]).touch()


class OwnConfig(LlamaConfig):
    model_type = "own"


class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


@pytest.fixture
def code_ran(job, tmp_path, monkeypatch):
    """Give the job a model with code of its own, and return the file that this code creates when it runs."""
    model = shutil.copytree(job["model_name_or_path"], tmp_path / "own")
    (model / "own.py").write_text(CODE)
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    config = {**files.read_json(model / "config.json"), "model_type": "own", "auto_map": classes}
    files.write_json(model / "config.json", config)
    job.update(model_name_or_path=str(model), max_steps=1, val_size=2, max_predictions=0, trust_remote_code=True)
    monkeypatch.setenv("CODE_RAN", str(tmp_path / "ran"))
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    return tmp_path / "ran"


def test_a_copied_run_cannot_run_its_models_code_until_this_user_agrees(job, code_ran, home, tmp_path, monkeypatch):
    tuneboard("train", **job, output_dir="saves/run")
    own = store.rename(store.find_run("run"), "own")
    assert Trained.of(own).settings.trust_remote_code
    assert over_config(own.settings_file, {})["trust_remote_code"] == "true"
    assert "trust_remote_code" not in over_config(own.settings_file, {"model_name_or_path": "other"})
    plan = plan_evaluation("own", {"against": job["model_name_or_path"]})[1]
    assert (plan.tuned.model["trust_remote_code"], plan.base.model["trust_remote_code"]) == (True, False)

    code_ran.unlink()
    elsewhere = shutil.copytree(home, tmp_path / "elsewhere")
    monkeypatch.setenv("TUNEBOARD_HOME", str(elsewhere))
    copy = store.find_run("saves/own")
    assert "trust_remote_code" not in over_config(copy.settings_file, {})
    assert not plan_evaluation("own", {})[0].trust_remote_code
    for command in (("export", "own", "export_dir=out"), ("resume", "own", "max_steps=2")):
        assert "trust_remote_code=true" in tuneboard(*command, expect=2).stderr
    assert not code_ran.exists()
    tuneboard("export", "own", export_dir="out", trust_remote_code=True)
    assert code_ran.exists()
    assert Trained.of(copy).settings.trust_remote_code


def test_a_state_file_cannot_name_a_module_to_start(job):
    run = recorded("run", **job)
    for state in ({"format_version": 1, "worker": "this"}, {"format_version": 2, "kind": "this"}):
        files.write_json(run.state_file, {"status": "stopped", **state})
        with pytest.raises(InputError, match="kind this"):
            submit.resume(run)


def test_an_evaluation_from_elsewhere_loses_the_permissions_in_its_plan(job, scripted):
    run = recorded("run", **job)
    files.write_json(
        run.state_file, {"format_version": 1, "status": "stopped", "worker": "tuneboard.evaluation.worker"}
    )
    files.write_json(run.plan_file, {"base": {"training": {"trust_remote_code": True}}})
    submit.resume(run)
    control.abort(run)
    assert files.read_json(run.plan_file) == {"base": {"training": {"trust_remote_code": False}}}


def test_a_run_that_an_earlier_release_queued_keeps_its_permission_and_gets_todays_data_rules(job):
    run = recorded("run", **job, trust_remote_code=True)
    lines = [line for line in run.settings_file.read_text().splitlines() if not line.startswith("data_version")]
    run.settings_file.write_text("\n".join(lines))
    files.write_json(run.state_file, {"format_version": 1, "status": "running", "worker": "tuneboard.training.worker"})
    assert (records.settings_of(run).trust_remote_code, records.settings_of(run).data_version) == (False, 1)
    records.adopt_queued_run(run)
    assert (records.settings_of(run).trust_remote_code, records.settings_of(run).data_version) == (True, 3)


def test_an_endpoint_that_only_a_copied_run_names_gets_no_rows_and_no_key(job, monkeypatch):
    monkeypatch.setattr(submit, "_launch", lambda *_: None)  # Nothing is started, so no request is made.
    own, other = "https://own.invalid/v1", "https://other.invalid/v1"
    run = submit.submit(to_settings({**job, "stage": "grpo", "reward_funcs": "judge", "judge_model": own}))
    assert Endpoint(f"{own}#large").address.model == "large"

    run.settings_file.write_text(run.settings_file.read_text().replace(own, other))
    run.write_state(State(status="stopped"))
    submit.resume(run)
    with pytest.raises(InputError, match="you have not named"):
        Endpoint(other)
    run.write_state(State(status="stopped"))
    submit.resume(run, {"judge_model": other})
    assert Endpoint(other).address.is_remote


@pytest.mark.parametrize("values", [{"ray_init_kwargs": {"namespace": "x"}}, {"judge_model": "https://judge.invalid"}])
def test_training_again_after_a_review_takes_no_cluster_or_endpoint_from_the_folder_alone(home, monkeypatch, values):
    submitted = []
    monkeypatch.setattr(submit, "submit", submitted.append)
    run, settings = Run(home / "saves" / "theirs"), to_settings(values)
    write_settings(run.settings_file, settings)
    version = Version(["rows.csv"], [], fixed=1, dropped=0, unreadable=0, changes_held_out=False)
    with pytest.raises(InputError, match="in this workspace"):
        train_again(run, version)
    assert not submitted
    trust.note_ray_options(settings.ray_init_kwargs)
    trust.note_endpoints([settings.judge_model])
    train_again(run, version)
    assert len(submitted) == 1
