"""Whole runs under torchrun: stopped, resumed elsewhere, killed, hung, and spread over two agents."""

import re
import subprocess
import sys
import time

import pytest

from tests.support.dashboard import free_port
from tests.support.running import (
    TUNEBOARD,
    flags,
    logged,
    process_tree,
    survivors,
    train_here,
    tuneboard,
    wait_for_step,
)
from tuneboard import files
from tuneboard.cli import main
from tuneboard.compat.settings import to_settings
from tuneboard.config import workspace
from tuneboard.jobs import submit
from tuneboard.launch import control
from tuneboard.runs.run import Run

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def job(job):
    return {**job, "devices": "cpu", "compute_type": "fp32", "lr_scheduler_type": "constant", "learning_rate": 1e-4}


def rank(processes, number):
    return next(process for process in processes if process.environ().get("RANK") == str(number))


def test_stop_reaches_every_rank_and_the_run_resumes_on_one(job):
    run = submit.submit(to_settings({**job, "max_steps": 5000, "num_processes": 2, "backend": "fsdp2"}))
    wait_for_step(run, 2)
    tree = process_tree(run)
    assert rank(tree, 1).environ()["TORCHELASTIC_RUN_ID"]
    control.request_stop(run)
    assert control.wait(run).status == "stopped"
    assert not survivors(tree)
    (step,) = run.checkpoints()
    submit.resume(run, {"backend": "single", "max_steps": step + 2})
    assert control.wait(run).status == "finished"
    unbroken = train_here("unbroken", **{**job, "max_steps": step + 2})
    assert logged(run, "loss") == pytest.approx(logged(unbroken, "loss"), abs=1e-4)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("kill", "Rank 1 was killed by SIGKILL"),
        ("suspend", "Rank 1 made no progress for 8 seconds"),
    ],
)
@pytest.mark.usefixtures("warm_start")
def test_a_rank_that_dies_or_hangs_fails_the_run_and_leaves_no_process(job, fault, cause):
    run = submit.submit(to_settings({**job, "max_steps": 5000, "num_processes": 2, "ddp_timeout": 8}))
    wait_for_step(run, 2)
    tree = process_tree(run)
    getattr(rank(tree, 1), fault)()
    started = time.monotonic()
    state = control.wait(run)
    assert time.monotonic() - started < 45 + 8 * (fault == "suspend")
    assert state.status == "failed"
    assert cause in str(state.cause())
    assert not survivors(tree)


@pytest.mark.usefixtures("warm_start")
def test_two_agents_on_loopback_make_one_run(job, tmp_path, monkeypatch):
    meeting = {"NNODES": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    for name, value in meeting.items():
        monkeypatch.setenv(name, value)
    second = subprocess.Popen([*TUNEBOARD, "train", "node_rank=1", "devices=cpu"], cwd=tmp_path)
    try:
        tuneboard("train", **{**job, "global_batch_size": "", "per_device_train_batch_size": 3}, output_dir="saves/run")
        assert second.wait(60) == 0
    finally:
        second.kill()
    for name in meeting:
        monkeypatch.delenv(name)
    assert_two_ranks_trained_the_job(Run(workspace.saves() / "run"), job)


def test_a_job_that_a_scheduler_started_under_torchrun_is_joined(job, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *meeting]
    subprocess.run([*torchrun, "-m", "tuneboard", "train", *flags(job), "output_dir=saves/run"], check=True)
    run = Run(workspace.saves() / "run")
    assert "step 6/6" in run.output_log.read_text()
    assert_two_ranks_trained_the_job(run, job)


def assert_two_ranks_trained_the_job(run, job):
    assert run.state().status == "finished"
    assert files.read_json(run.train_results).items() >= {"backend": "ddp", "num_processes": 2}.items()
    assert logged(run, "loss") == pytest.approx(logged(train_here("alone", **job), "loss"), abs=1e-4)


def test_the_doctor_verifies_every_back_end(capsys, tmp_path):
    assert main(["doctor", "--verify", "--report", str(tmp_path / "report.txt")]) == 0
    report = (tmp_path / "report.txt").read_text()
    assert report.count("agrees") == capsys.readouterr().out.count("agrees")
    assert all(re.search(rf"quantization_bit={bits}: agrees", report) for bits in (4, 8))
    assert all(f"architecture={name}: agrees" in report for name in ("gpt_oss", "lfm2", "qwen3_5_text"))
    assert re.search(r"[\d.]+ times its speed .* peak memory \d+ MiB against \d+ MiB", report)
    for backend in ("single", "ddp", "fsdp2", "deepspeed", "megatron"):
        assert re.search(rf"^  {backend} +usable", report, re.MULTILINE)
        assert re.search(rf"backend={backend}.*: agrees", report)
