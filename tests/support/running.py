"""Ways of running Tuneboard in a test."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from tests.support.warm_start import working_processes
from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.config import workspace
from tuneboard.config.resolve import resolve
from tuneboard.config.values import recorded_values
from tuneboard.config.yaml_files import read_map, write_settings
from tuneboard.runs.progress import Progress, Reporter
from tuneboard.runs.row_losses import read as read_row_losses
from tuneboard.runs.run import Run
from tuneboard.training.job import run_training

TUNEBOARD = [sys.executable, "-m", "tuneboard"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA"))]


def recorded(name, device="cpu", **values):
    """Write a run's folder with these settings, over those that it may have already."""
    run = Run(workspace.saves() / name)
    earlier = recorded_values(read_map(run.settings_file)) if run.settings_file.exists() else {}
    defaults = {"compute_type": "fp32", "logging_steps": 1, "devices": "cpu" if device == "cpu" else None}
    write_settings(run.settings_file, resolve(to_settings({**defaults, **earlier, **values})))
    return run


def train_here(name, device="cpu", **values):
    """Train in this process, which saves loading torch again. An existing run is resumed."""
    run = recorded(name, device, **values)
    run_training(run, Reporter(run))
    return run


def flags(values):
    return [f"{key}={value}" for key, value in values.items()]


def tuneboard(*words, expect=0, **values):
    done = subprocess.run([*TUNEBOARD, *map(str, words), *flags(values)], capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def detach(**values):
    return Run(Path(tuneboard("train", "--detach", **values).stdout.strip()))


def logged(run, key):
    lines = map(json.loads, run.step_log.read_text().splitlines())
    return [line[key] for line in lines if key in line]


def row_losses(run):
    """Return what the run recorded of each example at each step."""
    fingerprint = files.read_json([*run.checkpoints().values()][-1] / "checkpoint.json")["position"]["data_fingerprint"]
    return read_row_losses(run.path, fingerprint[:64])


def notices(run):
    return " ".join(message.text() for message in Progress.read(run).messages())


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result:
            return result
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def wait_for_step(run, step=1):
    wait_until(lambda: run.state().run_id)  # a new folder reads as interrupted until its supervisor is recorded
    wait_until(lambda: Progress.read(run).current_steps >= step or run.state().status not in ("queued", "running"))
    assert run.state().status == "running", run.output_log.read_text()


def process_tree(run):
    return working_processes(psutil.Process(run.state().pid))


def survivors(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if alive(process)]
