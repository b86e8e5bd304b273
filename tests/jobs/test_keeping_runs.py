"""No command loses a run, or leaves it other than the user would expect."""

import shutil
import subprocess
import zipfile

import pytest

from tests.support import tiny
from tests.support.running import tuneboard, wait_until
from tuneboard import files
from tuneboard.cli import main
from tuneboard.compat.config_files import over_config
from tuneboard.compat.settings import to_settings
from tuneboard.config.dataset_options import store_options
from tuneboard.config.resolve import fresh_folder, sources
from tuneboard.config.yaml_files import write_settings
from tuneboard.jobs import submit
from tuneboard.launch import control
from tuneboard.messages import InputError
from tuneboard.runs import records, store
from tuneboard.runs.predictions import PredictionPlan
from tuneboard.runs.run import Run, State
from tuneboard.runs.store import write_archive
from tuneboard.runs.trained import Trained


@pytest.fixture
def full_run(scripted):
    """A finished run whose folder looks like a whole model."""
    run = scripted("shout", output_dir="saves/A", finetuning_type="full")
    control.wait(run)
    for name in ("config.json", "train_results.json"):
        files.write_json(run.path / name, {})
    return run


def test_a_run_on_a_full_run_goes_beside_it(full_run):
    for kind in ("train", "eval"):
        assert not fresh_folder(to_settings({"model_name_or_path": "saves/A"}), kind).is_relative_to(full_run.path)


def test_a_run_inside_another_is_listed_and_is_named_before_a_delete(full_run, scripted, tmp_path):
    inside = scripted("shout", output_dir="saves/A/lora/inside")
    control.wait(inside)
    assert set(store.all_runs()) == {full_run, inside}
    assert not any("inside" in name for name in zipfile.ZipFile(write_archive(full_run, tmp_path)).namelist())
    renamed = store.rename(full_run, "B")
    inside = store.find_run("inside")
    assert records.settings_of(inside).output_dir == "saves/B/lora/inside"
    with pytest.raises(InputError, match="saves/B/lora/inside"):
        store.delete(renamed)
    store.delete(renamed, confirmed=[inside])
    assert not store.all_runs()


@pytest.mark.parametrize("orders", ["wait", "fail"])
def test_the_name_of_a_run_that_saved_nothing_is_not_reused(scripted, orders):
    run = scripted(orders, output_dir="saves/run")
    wait_until(lambda: "device" in run.output_log.read_text())
    control.abort(run) if orders == "wait" else control.wait(run)
    before = run.output_log.read_text(), run.settings_file.read_text()
    with pytest.raises(InputError, match="overwrite_output_dir"):
        scripted("shout", output_dir="saves/run")
    assert (run.output_log.read_text(), run.settings_file.read_text()) == before


def test_a_corrected_command_takes_the_name_of_the_refused_one_and_keeps_its_log(scripted):
    assert control.wait(scripted("refuse", output_dir="saves/run")).exit_code == 2
    run = scripted("shout", output_dir="saves/run")
    assert control.wait(run).status == "finished"
    assert "default_system: refuse" in run.output_log.read_text()


def test_a_rename_keeps_the_runs_that_are_built_on_it_working(full_run, scripted):
    running = scripted("wait", model_name_or_path="saves/A", output_dir="saves/running")
    wait_until(lambda: running.state().status == "running")
    for change in (lambda: store.rename(full_run, "B"), lambda: store.delete(full_run, [running])):
        with pytest.raises(InputError, match="in use by running"):
            change()
    control.abort(running)

    blocker = scripted("wait", output_dir="saves/blocker")
    queued = scripted("shout", model_name_or_path="saves/A", output_dir="saves/queued")
    renamed = store.rename(full_run, "B")
    assert {records.settings_of(run).model_name_or_path for run in (running, queued)} == {"saves/B"}
    control.abort(blocker)
    assert control.wait(queued).status == "finished"
    with pytest.raises(InputError, match="saves/queued"):
        store.delete(renamed, confirmed=[running])
    with pytest.raises(InputError, match="neither a folder"):
        scripted("shout", model_name_or_path="saves/A")


def stored_run(home, name, **values):
    run = Run(home / "saves" / name)
    run.write_state(State(status="stopped"))
    write_settings(run.settings_file, to_settings({"model_name_or_path": "owner/base", **values}))
    files.write_json(run.path / "adapter_config.json", {})
    return run


@pytest.mark.parametrize(
    ("key", "name"), [("teacher_model", "saves/m/A"), ("reward_model", "A"), ("judge_model", "m/A")]
)
def test_a_run_that_teaches_or_rewards_another_counts_as_built_on(home, job, key, name):
    teacher, student = stored_run(home, "m/A"), stored_run(home, "student", **{key: name})
    with pytest.raises(InputError, match="saves/student"):
        store.delete(teacher)
    with pytest.raises(InputError, match=key):
        submit.submit(to_settings({**job, key: name, "output_dir": "saves/m/A", "overwrite_output_dir": True}))
    store.rename(teacher, "B")
    assert getattr(records.settings_of(student), key) == "saves/m/B"
    (student.path / "checkpoint-1").mkdir()
    with pytest.raises(InputError, match=key):
        submit.resume(student, {key: "owner/other"})


def test_a_prediction_follows_the_rename_of_its_model(home):
    model, job = stored_run(home, "A"), stored_run(home, "predict", adapter_name_or_path="saves/A")
    for trained in (Trained.of(model), Trained.named_by(records.settings_of(job))):
        PredictionPlan(trained.to_json(), "out.csv").write(job)
        renamed = store.rename(model, "B")
        assert Trained.from_json(PredictionPlan.read(job).model).tuned_spec.adapters == ("saves/B",)
        store.rename(renamed, "A")


def test_a_resume_that_the_worker_refuses_changes_nothing(job, home):
    tuneboard("train", **{**job, "max_steps": 2}, output_dir="saves/run")
    run = store.find_run("run")
    paths = [run.settings_file, run.progress_file, run.train_results, run.step_log, run.path / "provenance.json"]
    before, ended = [path.read_text() for path in paths], run.state().ended
    tiny.write_rows(home / "data" / "chats.jsonl", tiny.chats(9))
    assert "not those that this run was trained on" in tuneboard("resume", "run", max_steps=4, expect=2).stderr
    assert (run.state().status, run.state().ended, run.state().error) == ("finished", ended, None)
    assert [path.read_text() for path in paths] == before


def test_a_run_keeps_its_mapping_when_the_dataset_gets_another(scripted, home):
    tiny.write_rows(home / "data" / "table.jsonl", [{"a": "red", "b": "cat"}])
    mapping = {"prompt": "a", "response": "b"}
    store_options("table.jsonl", "data", {"columns": mapping})
    run = scripted("shout", dataset="table.jsonl")
    control.wait(run)
    store_options("table.jsonl", "data", {"columns": {"prompt": "b", "response": "a"}})
    for settings in (records.settings_of(run), to_settings(over_config(run.settings_file, {}))):
        assert sources(settings, settings.dataset)[0].columns == mapping


def test_a_submitter_that_dies_leaves_a_whole_run_or_none(job, scripted, home, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    settings = to_settings({**job, "default_system": "shout", "output_dir": "saves/run"})
    with pytest.raises(KeyboardInterrupt):
        submit.submit(settings, prepare=die)
    assert not any((home / "saves").iterdir())
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(submit, "start_detached", die)
        submit.submit(settings)
    (run,) = store.all_runs()
    assert run.state().status == "interrupted"
    submit.resume(run)
    assert control.wait(run).status == "finished"


def test_a_run_reads_as_queued_while_its_supervisor_is_being_started(scripted, monkeypatch):
    seen, start_detached = [], submit.start_detached

    def look_then_start(*arguments):
        seen.extend(run.state().status for run in store.all_runs())
        return start_detached(*arguments)

    monkeypatch.setattr(submit, "start_detached", look_then_start)
    assert control.wait(scripted("shout")).status == "finished"
    assert seen == ["queued"]


@pytest.mark.parametrize("trouble", ["read-only", "full"])
def test_a_workspace_that_cannot_be_written_gets_one_line(job, home, tmp_path, monkeypatch, capsys, trouble):
    tuneboard("train", **{**job, "max_steps": 1}, val_size=2, output_dir="saves/run")
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("may not mount a tmpfs")
    try:
        shutil.copytree(home, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("tokens"))
        if trouble == "full":
            (tmp_path / "filler").write_bytes(bytes(shutil.disk_usage(tmp_path).free))
        else:
            subprocess.run(["mount", "-o", "remount,ro", tmp_path], check=True)
        monkeypatch.setenv("TUNEBOARD_HOME", str(tmp_path))
        run = store.find_run("run")
        before = {path: path.read_bytes() for path in run.path.rglob("*") if path.is_file()}
        settings = [f"{key}={value}" for key, value in job.items()]
        commands = (["train", *settings], ["check", *settings], ["demo"], ["resume", "run", "max_steps=2"])
        for words in (*commands, ["eval", "run"], ["chat", "run"], ["export", "run", "export_dir=out"]):
            capsys.readouterr()
            assert main(words) in (1, 2), words
            last_line = capsys.readouterr().err.splitlines()[-1]
            assert ("disk is full" if trouble == "full" else "Read-only file system") in last_line, words
        assert main(["runs"]) == 0
        assert store.all_runs() == [run]
        assert {path: path.read_bytes() for path in run.path.rglob("*") if path.is_file()} == before
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_new_run_follows_todays_data_rules(job, full_run):
    full_run.settings_file.write_text(full_run.settings_file.read_text().replace("data_version: 3", "data_version: 1"))
    assert to_settings(over_config(full_run.settings_file, {})).data_version == 3
    with pytest.raises(InputError, match="data_version"):
        submit.submit(to_settings({**job, "data_version": 1}))
