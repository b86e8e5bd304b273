"""Lists this machine's library versions and devices, and the back ends that can run on it."""

import platform
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata

import psutil
import torch

from tuneboard.config.combinations import is_installed
from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.extras import install_command
from tuneboard.messages import Message
from tuneboard.model.hardware import precisions, unusable_gpu
from tuneboard.runs.preflight_report import gibibytes

_LIBRARIES = ("tuneboard", "torch", "transformers", "peft", "gradio")
#: For each extra, its distribution and the module whose import shows that it works.
_EXTRAS = {
    "deepspeed": ("deepspeed", "deepspeed"),
    "megatron": ("megatron-core", "tuneboard.backends.megatron.backend"),
    "bitsandbytes": ("bitsandbytes", "bitsandbytes"),
    "fairscale": ("fairscale", "fairscale.nn.model_parallel"),
    "video": ("av", "av"),
    "ray": ("ray", "ray"),
}
#: This runs in a process of its own, where a library that crashes on import takes nothing else with it.
_TRY_IMPORTS = """
import importlib, sys
for name in sys.argv[1:]:
    try:
        importlib.import_module(name)
        print("tried", name, flush=True)
    except Exception as error:
        print("tried", name, type(error).__name__, *str(error).split()[:40], flush=True)
"""


def versions() -> Iterator[tuple[str, str]]:
    yield "Python", f"{platform.python_version()} ({platform.system()}, {platform.machine()})"
    for name in _LIBRARIES:
        try:
            yield name, metadata.version(name)
        except metadata.PackageNotFoundError:
            yield name, "-"
    if torch.version.cuda:
        yield "CUDA", torch.version.cuda


def device_lines() -> Iterator[tuple[str, Message]]:
    cpu = torch.device("cpu")
    yield "cpu", _describe(f"{psutil.cpu_count()} x {platform.machine()}", psutil.virtual_memory().total, cpu)
    for index in range(torch.cuda.device_count()):
        gpu = torch.cuda.get_device_properties(index)
        yield f"cuda:{index}", _describe(gpu.name, gpu.total_memory, torch.device("cuda", index))
    problem = unusable_gpu(ExecutionSection())
    if problem:
        yield "cuda", problem


def obstacles() -> dict[str, Message | None]:
    """Return for each back end and extra what keeps it from running, or None if it can run."""
    distributed = torch.distributed.is_available() and torch.distributed.is_gloo_available()
    no_gloo = None if distributed else Message("doctor.no_gloo")
    found = {"single": None, "ddp": no_gloo, "fsdp2": no_gloo}
    modules = [module for extra, (_, module) in _EXTRAS.items() if is_installed(extra)]
    done = subprocess.run([sys.executable, "-P", "-c", _TRY_IMPORTS, *modules], capture_output=True, text=True)
    lines = (line.split(maxsplit=2) for line in done.stdout.splitlines() if line.startswith("tried "))
    failures = {name: "".join(reason) for _, name, *reason in lines}
    for extra, (_, module) in _EXTRAS.items():
        reason = failures.get(module, f"exit code {done.returncode}")
        if not is_installed(extra):
            found[extra] = Message("doctor.install", command=install_command(extra))
        elif reason:
            found[extra] = Message("doctor.broken", reason=reason)
        else:
            found[extra] = no_gloo if extra in ("deepspeed", "megatron") else None
    return found


def extra_version(name: str) -> str:
    return metadata.version(_EXTRAS[name][0]) if name in _EXTRAS and is_installed(name) else ""


def _describe(name: str, memory: int, device: torch.device) -> Message:
    return Message("doctor.device", name=name, memory=gibibytes(memory), precision=precisions("auto", device)[0])
