"""The GPUs of this machine, found without loading torch."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from tuneboard.messages import InputError

CPU = "cpu"


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    name: str
    free_bytes: int | None


def gpus() -> list[Gpu]:
    """NVIDIA GPUs as nvidia-smi numbers them, less those that CUDA_VISIBLE_DEVICES hides."""
    if not (program := shutil.which("nvidia-smi")):
        return []
    query = [program, "--query-gpu=index,uuid,memory.free,name", "--format=csv,noheader,nounits"]
    try:
        output = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [line.split(", ", 3) for line in output.splitlines() if line.count(", ") >= 3]
    found = [Gpu(index, uuid, name, _bytes(free)) for index, uuid, free, name in rows]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return found
    names = [name.strip() for name in visible.split(",") if name.strip()]
    return [gpu for gpu in found if any(name == gpu.index or gpu.uuid.startswith(name) for name in names)]


def candidates(chosen: Sequence[str]) -> list[str]:
    """The devices that a run may use, as the names of their locks. It takes the first that are free."""
    if list(chosen) == [CPU]:
        return [CPU]
    uuids = {gpu.index: gpu.uuid for gpu in gpus()}
    if not chosen:
        return list(uuids.values()) or [CPU]
    if missing := [name for name in chosen if name not in uuids]:
        raise InputError("setting.no_such_device", name=missing[0], available=", ".join([*uuids, CPU]))
    return [uuids[name] for name in dict.fromkeys(chosen)]


def environment(*taken: str) -> dict[str, str]:
    return {} if CPU in taken else {"CUDA_VISIBLE_DEVICES": ",".join(taken)}


def needed(candidates: Sequence[str], processes: int) -> int:
    """Processes share the CPU, but each has a GPU of its own."""
    if CPU not in candidates and processes > len(candidates):
        raise InputError("scaling.too_few_gpus", processes=processes, gpus=len(candidates))
    return 1 if CPU in candidates else processes


def _bytes(mebibytes: str) -> int | None:
    return int(mebibytes) * 2**20 if mebibytes.isdecimal() else None  # GPUs with unified memory say [N/A]
