import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import psutil
import pytest

from tests.support.running import process_tree, survivors, wait_until
from tuneboard.config import scaling
from tuneboard.jobs import submit
from tuneboard.jobs.summary import summarize
from tuneboard.launch import control, devices
from tuneboard.messages import InputError
from tuneboard.runs.progress import Progress


def at_work(run):
    wait_until(lambda: Progress.read(run).phase == "training")
    return run


def test_a_run_is_nobodys_child_and_much_output_does_not_stall_it(scripted):
    run = at_work(scripted("shout wait"))
    assert run.state().pid not in [child.pid for child in psutil.Process().children(recursive=True)]
    (run.path / "go").touch()
    assert control.wait(run).status == "finished"
    assert run.output_log.stat().st_size > 2**20


def test_abort_ends_children_that_ignore_sigterm_or_lost_their_parent(scripted):
    run, following = scripted("spawn wait"), scripted("shout")
    wait_until(lambda: run.output_log.read_text().count("stubborn") == 2)
    log = str(run.output_log)
    writers = [p for p in psutil.process_iter(["open_files"]) if log in [f.path for f in p.info["open_files"] or ()]]
    assert len(writers) == len(process_tree(run)) + 1 == 4
    assert control.abort(run).status == "aborted"
    assert not survivors(writers)
    assert control.wait(following).status == "finished"


def test_abort_works_when_the_supervisor_is_frozen(scripted):
    run = at_work(scripted("wait"))
    tree = process_tree(run)
    tree[0].suspend()
    assert control.abort(run).status == "aborted"
    assert not survivors(tree)


def test_abort_leaves_alone_a_run_that_was_resumed_while_it_waited(scripted, monkeypatch):
    run, wait = at_work(scripted("wait")), control.wait
    with monkeypatch.context() as patch:
        patch.setattr(control, "wait", lambda *arguments: (wait(*arguments), submit.resume(run)))
        assert control.abort(run).status in ("queued", "running")
    (run.path / "go").touch()
    assert control.wait(run).status == "finished"


def test_a_worker_that_saves_and_then_hangs_is_finished_and_reaped(scripted):
    run = scripted("hang-after-saving")
    wait_until(run.train_results.exists)
    tree = process_tree(run)
    assert control.wait(run).status == "finished"
    assert not survivors(tree)
    assert run.train_results.exists()


def test_runs_wait_in_order_and_a_failure_does_not_block_the_next(scripted):
    runs = [at_work(scripted("wait")), scripted("fail"), scripted("wait"), scripted("shout")]
    assert [summarize(run).queue_position for run in runs] == [None, 1, 2, 3]
    assert control.abort(runs.pop(2)).status == "aborted"
    (runs[0].path / "go").touch()
    states = [control.wait(run) for run in runs]
    assert [state.status for state in states] == ["finished", "failed", "finished"]
    assert all(first.ended <= second.started for first, second in pairwise(states))
    assert str(states[1].cause()).startswith("The run failed: RuntimeError: as ordered.")
    assert "Traceback" in runs[1].output_log.read_text()


@pytest.mark.parametrize("victim", ["supervisor", "worker"])
def test_a_run_whose_process_died_is_interrupted_and_frees_its_device(scripted, victim):
    run, following = at_work(scripted("wait")), scripted("shout")
    tree = process_tree(run)
    tree[victim == "worker"].kill()
    wait_until(lambda: not survivors(tree))
    assert run.state().status == "interrupted"
    assert control.wait(following).status == "finished"


@pytest.mark.parametrize("receiver", ["supervisor", "worker"])
def test_sigterm_asks_for_a_stop(scripted, receiver):
    run = at_work(scripted("wait"))
    process_tree(run)[receiver == "worker"].send_signal(signal.SIGTERM)
    assert control.wait(run).status == "stopped"


def test_a_reused_pid_is_never_signalled(scripted):
    run = scripted("shout")
    state = control.wait(run)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        run.write_state(replace(state, status="running", pid=stranger.pid))
        assert run.state().status == "interrupted"
        control.abort(run)
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho '0, GPU-aaa, 1024, Card, large'\necho '1, GPU-bbb, [N/A], Card'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_runs_wait_only_for_the_devices_that_they_chose(scripted, two_gpus):
    first, second, anywhere = scripted("wait", devices="0"), scripted("wait", devices="0"), scripted("wait")
    assert "device GPU-aaa" in at_work(first).output_log.read_text()
    assert "device GPU-bbb" in at_work(anywhere).output_log.read_text()
    assert second.state().status == "queued"
    with pytest.raises(InputError, match="devices names 5"):
        scripted("wait", devices="5")


def test_a_run_on_the_cpu_gets_a_compact_heap_and_the_users_own_tunables_win(scripted, two_gpus, monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.mxfast=64")
    on_cpu, on_gpu = (at_work(scripted("wait", devices=device)).output_log.read_text() for device in ("cpu", "0"))
    assert "tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.mxfast=64" in on_cpu
    assert "heap glibc.malloc.mxfast=64" in on_gpu


def test_gpus_come_with_their_free_memory_unless_hidden(two_gpus, monkeypatch):
    assert [(gpu.name, gpu.free_bytes) for gpu in scaling.gpus()] == [("Card, large", 2**30), ("Card", None)]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert devices.candidates(()) == ["GPU-bbb"]
