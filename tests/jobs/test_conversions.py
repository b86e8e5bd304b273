"""An export or a reshard is as durable as a training run."""

import importlib
import os
import signal
import subprocess
import sys
import tempfile

import pytest

import tuneboard
from tests.reshard.checkpoints import PARAMS, assert_same, load_shards, rank_state, save_meta
from tests.support.running import TUNEBOARD, process_tree, survivors, wait_until
from tests.support.trained_runs import finished
from tuneboard import files
from tuneboard.cli import main
from tuneboard.config.inference_options import ExportOptions
from tuneboard.jobs import conversions, submit
from tuneboard.jobs.conversions import ConversionJob, latest_job, submit_export, submit_reshard
from tuneboard.launch import control
from tuneboard.messages import InputError
from tuneboard.runs import store
from tuneboard.runs.conversions import check_reshard, conversion_jobs
from tuneboard.runs.kinds import EXPORT, RESHARD

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends signals")


@pytest.fixture(autouse=True)
def no_job_outlives_the_test(home):
    yield
    for run in conversion_jobs():
        control.abort(run)


@pytest.fixture
def source(tmp_path):
    return save_meta(tmp_path / "source")


def start_command(*words):
    """Start a command that hears Ctrl-C, even where the tests run as a shell's background job and ignore it."""
    return subprocess.Popen(
        [*TUNEBOARD, *map(str, words)],
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def frozen_reshard(source, target):
    """Return a reshard and its processes, with the worker suspended and a draft as if it had begun to write."""
    job = submit_reshard(check_reshard(source, target, "meta", 2, None))
    wait_until(lambda: any("tuneboard.reshard.worker" in process.cmdline() for process in process_tree(job.run)))
    supervisor, worker = process_tree(job.run)[:2]
    worker.suspend()
    files.write_text(target.with_name(f".export-draft-{worker.pid}") / "half", "")
    return job, supervisor, worker


@pytest.mark.usefixtures("warm_start")
def test_an_export_goes_on_when_its_command_is_killed_and_its_run_is_in_use_until_then(job, home, scripted):
    run = finished(**job).run
    training = scripted("wait")
    wait_until(lambda: training.state().status == "running")
    command = start_command("export", "tuned", "export_dir=exports/out")
    export = wait_until(lambda: latest_job(EXPORT))
    os.killpg(command.pid, signal.SIGKILL)
    command.communicate()

    for change in (lambda: store.rename(run, "other"), lambda: store.delete(run)):
        with pytest.raises(InputError, match="in use by the export to exports/out"):
            change()
    assert control.wait(export.run).status == "finished", export.run.output_log.read_text()
    assert training.state().status == "running"
    assert [path.name for path in (home / "exports").iterdir()] == ["out"]
    assert (home / "exports/out/model.safetensors").is_file()
    assert "Loaded again as float32" in str(latest_job(EXPORT).progress.messages())
    assert set(store.all_runs()) == {run, training}
    with pytest.raises(InputError, match="kind export"):
        submit.resume(export.run)
    store.delete(store.rename(run, "other"))


def test_ctrl_c_aborts_an_export_and_leaves_no_file_and_no_process(job, home):
    finished(**job)
    command = start_command("export", "tuned", "export_dir=exports/out")
    export = wait_until(lambda: latest_job(EXPORT))
    wait_until(lambda: len(process_tree(export.run)) == 3 and list(home.glob("exports/*/*/*")))
    processes = process_tree(export.run)
    command.send_signal(signal.SIGINT)
    assert command.communicate()[1].splitlines()[-1] == "The export was aborted, and left nothing behind."
    assert (command.returncode, export.run.state().status) == (1, "aborted")
    assert not survivors(processes)
    assert list((home / "exports").iterdir()) == []


def test_the_token_for_an_upload_is_not_written_down(job, home, monkeypatch):
    trained = finished(**job)
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    export = submit_export(trained, ExportOptions(export_dir="out", export_hub_model_id="me/model")).abort()
    assert export.conversion.uploads and not export.is_written
    assert not [path for path in home.rglob("*") if path.is_file() and b"hf_secret" in path.read_bytes()]


@pytest.mark.parametrize("how", ["command", "SIGTERM"])
def test_a_reshard_whose_submitter_is_gone_can_be_aborted(source, tmp_path, capsys, how):
    job, supervisor, worker = frozen_reshard(source, tmp_path / "out")
    with pytest.raises(InputError, match="Another job is writing"):
        submit_reshard(check_reshard(source, tmp_path / "out", "hf", None, None))
    if how == "command":
        assert main(["abort", str(tmp_path / "out")]) == 0
        assert capsys.readouterr().out == f"Aborted: {tmp_path / 'out'}\n"
    else:
        supervisor.terminate()
    assert control.wait(job.run).status == "aborted"
    assert not survivors([supervisor, worker])
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("victim", ["supervisor", "worker"])
def test_a_reshard_whose_process_died_is_interrupted_and_leaves_nothing(source, tmp_path, victim):
    job, supervisor, worker = frozen_reshard(source, tmp_path / "out")
    if victim == "worker":
        worker.kill()
    else:
        supervisor.kill()
        worker.resume()
    wait_until(lambda: not survivors([supervisor, worker]))
    job = ConversionJob.read(job.run)
    assert job.state.status == "interrupted"
    assert str(job.run.output_log) in job.problem().text()
    assert list(tmp_path.iterdir()) == [source]


def test_an_abort_just_after_the_output_appeared_counts_as_finished(source, tmp_path):
    job, _, _ = frozen_reshard(source, tmp_path / "out")
    files.write_text(tmp_path / "out" / "params.json", "{}")
    assert job.abort().state.status == "finished"


def test_only_the_newest_job_folders_stay(source, tmp_path, monkeypatch):
    monkeypatch.setattr(conversions, "MAX_ENDED_JOBS", 1)
    runs = [submit_reshard(check_reshard(source, tmp_path / "out", "meta", 2, None)).abort().run for _ in range(3)]
    assert conversion_jobs() == runs[1:]
    assert latest_job(RESHARD).run == runs[2] and latest_job(EXPORT) is None


@pytest.mark.parametrize("workspace", ["cannot be made", "is the source"])
def test_a_reshard_needs_no_workspace(source, tmp_path, monkeypatch, workspace):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    before = sorted(source.iterdir())
    (tmp_path / "file").touch()
    with monkeypatch.context() as patched:
        patched.setenv("TUNEBOARD_HOME", str(source if workspace == "is the source" else tmp_path / "file" / "home"))
        folder = tuneboard.reshard(source, tmp_path / "out", to="meta", shards=2)
    assert_same(load_shards(folder)[1], rank_state(PARAMS, 1, 2))
    assert sorted(source.iterdir()) == before
    assert not list((tmp_path / "temp").iterdir())


def test_the_subpackages_do_not_hide_the_functions_of_the_same_names():
    for name in ("tuneboard.export", "tuneboard.reshard"):
        importlib.import_module(name)
    assert callable(tuneboard.export) and callable(tuneboard.reshard)
