"""Advice about a missing part, or about a GPU that torch cannot use, works when it is pasted."""

import json
import os
import shlex
import sys

import pytest
import torch

import launch
from tests.support.running import flags, notices, train_here
from tuneboard import extras
from tuneboard.cli import main
from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.messages import InputError
from tuneboard.model import hardware


@pytest.fixture
def old_card(tmp_path, monkeypatch):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho '0, GPU-aaa, 1024, GTX 1080'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_under_the_launcher_the_advice_is_its_install_command(monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(launch.VENV))
    assert shlex.split(extras.install_command("wandb")) == [sys.executable, launch.__file__, "install", "wandb"]
    assert shlex.split(extras.torch_command())[-2:] == ["install", "torch"]


def test_elsewhere_it_names_this_python_and_the_extras_own_packages(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    program, *words = shlex.split(extras.install_command("mlflow"))
    assert program == sys.executable and words[:3] == ["-m", "pip", "install"]
    assert sorted(word.partition(">")[0] for word in words[3:]) == ["alembic", "mlflow-skinny", "sqlalchemy"]


@pytest.mark.parametrize(("cuda", "cause"), [(None, "for CPUs only"), ("13.0", "cannot start CUDA 13.0")])
def test_a_gpu_that_torch_cannot_use_is_announced_with_the_cure(job, old_card, monkeypatch, capsys, cuda, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert main(["check", "--json", *flags(job)]) == 0
    first = json.loads(capsys.readouterr().out)["warnings"][0]
    assert "GTX 1080" in first and cause in first and first.endswith(extras.torch_command())
    assert first in notices(train_here("any", device="auto", **{**job, "max_steps": 1}))
    assert hardware.unusable_gpu(ExecutionSection(devices=("cpu",))) is None


def test_a_card_that_this_build_has_no_kernels_for_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1080")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 9))
    assert hardware.pick_device(ExecutionSection()).type == "cuda"
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (6, 1))
    with pytest.raises(InputError, match=r"GTX 1080.*cu126"):
        hardware.pick_device(ExecutionSection())


@pytest.mark.parametrize("named", [None, "cu126"])
def test_with_a_gpu_driver_uv_picks_the_build_of_the_locked_torch(old_card, tmp_path, monkeypatch, named):
    """A script stands in for the environment's Python, because torch's own indexes may be out of reach."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(tmp_path / "calls"))}\n')
    python.chmod(0o755)
    for name, value in {"VENV": tmp_path, "PYTHON": python, "INSTALLING": tmp_path / "installing"}.items():
        monkeypatch.setattr(launch, name, value)
    monkeypatch.setattr(launch, "PIP_INSTALL", (python, "-m", "pip", "install"))
    monkeypatch.setenv("UV_TORCH_BACKEND", named or "")
    launch.install(["requirements.lock"])
    installs = [call for call in (tmp_path / "calls").read_text().splitlines() if " install " in call]
    assert launch.UV in installs[0] and "requirements.lock" in installs[2]
    assert installs[1].startswith("-m uv pip install") and f"--torch-backend={named or 'auto'} torch==" in installs[1]
