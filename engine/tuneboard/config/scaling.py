"""Works out how many processes a run has, which back end it uses, where it offloads to, and which GPUs there are."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from typing import Any

from tuneboard.config.ray import RaySection
from tuneboard.config.sections.execution import ExecutionSection, MegatronSection, ScalingSection

SHARDED = ("fsdp2", "deepspeed", "megatron")
#: The variables that LLaMA-Factory and most cluster scripts set. They stand in for settings left at their defaults.
VARIABLES = {
    "num_processes": "NPROC_PER_NODE",
    "nnodes": "NNODES",
    "node_rank": "NODE_RANK",
    "master_addr": "MASTER_ADDR",
    "master_port": "MASTER_PORT",
    "rdzv_id": "RDZV_ID",
}


class Scaling(MegatronSection, RaySection, ScalingSection, ExecutionSection):
    """The part of the settings that this module reads."""


def named_backend(settings: Scaling) -> str:
    """Return the back end. It stays `auto` where the choice between DDP and FSDP2 depends on the model's size."""
    if settings.backend != "auto":
        return settings.backend
    if settings.deepspeed or settings.zero_stage:
        return "deepspeed"
    return "auto" if world_size(settings) > 1 else "single"


def uses_ray(settings: Scaling) -> bool:
    return not settings.num_processes and (settings.ray_num_workers > 1 or bool(settings.ray_init_kwargs))


def local_processes(settings: Scaling) -> int:
    """Count the processes on each machine. Ray's workers count as on one, as only Ray knows where they will be."""
    if uses_ray(settings):
        return settings.ray_num_workers
    if settings.num_processes or settings.backend == "single":
        return settings.num_processes or 1
    if len(settings.devices) > 1 or settings.backend != "megatron":
        return max(1, len(settings.devices))
    return max(1, settings.grid_size // settings.nnodes)


def world_size(settings: Scaling) -> int:
    return local_processes(settings) * settings.nnodes


def data_parallel_size(settings: Scaling) -> int:
    return max(1, world_size(settings) // (settings.model_parallel_size if settings.backend == "megatron" else 1))


def offload_target(settings: Scaling, device_type: str, kind: str | None = None) -> str:
    """Return `cpu` or `disk` for one kind of offload. Without a kind, it is for a model that is not in use."""
    if kind in ("optimizer", "weights") and named_backend(settings) in SHARDED:
        return "disk" if settings.offload_to == "disk" else "cpu"  # only DeepSpeed can use a disk, and only if asked
    if settings.offload_to != "auto":
        return settings.offload_to
    return "cpu" if device_type == "cuda" else "disk"


def from_variables(settings: Scaling) -> dict[str, Any]:
    """Return the environment's values for the settings that are still at their defaults."""
    fields = type(settings).model_fields
    given = {key: os.environ[name] for key, name in VARIABLES.items() if os.environ.get(name)}
    return {key: value for key, value in given.items() if getattr(settings, key) == fields[key].default}


def under_torchrun() -> bool:
    return all(name in os.environ for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "MASTER_ADDR"))


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    name: str
    free_bytes: int | None


def gpus() -> list[Gpu]:
    """Return the NVIDIA GPUs as nvidia-smi numbers them, without those that CUDA_VISIBLE_DEVICES hides."""
    program = shutil.which("nvidia-smi")
    if not program:
        return []
    query = [program, "--query-gpu=index,uuid,memory.free,name", "--format=csv,noheader,nounits"]
    try:
        output = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [line.split(", ", 3) for line in output.splitlines() if line.count(", ") >= 3]
    found = [Gpu(index, uuid, name, _bytes(free)) for index, uuid, free, name in rows]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return found
    names = [name.strip() for name in visible.split(",") if name.strip()]
    return [gpu for gpu in found if any(name == gpu.index or gpu.uuid.startswith(name) for name in names)]


def _bytes(mebibytes: str) -> int | None:
    return int(mebibytes) * 2**20 if mebibytes.isdecimal() else None  # GPUs with unified memory say [N/A]
