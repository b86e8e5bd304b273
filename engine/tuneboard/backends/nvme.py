"""What ZeRO-3 needs to offload to NVMe: its compiled I/O extension, a folder of its own, and buffers that suffice."""

import ctypes
import math
import mmap
import os
import shutil
import sysconfig
import uuid
import weakref
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import nn

from tuneboard.config import workspace
from tuneboard.config.deepspeed import nvme_parts
from tuneboard.messages import InputError, first_line

_PREFIX = "tuneboard-swap-"
#: More than the 8 MiB that Linux and Docker let a process lock by default, and less than any real model's buffers.
_LOCKED_BYTES = 2**26


def require_nvme(config: dict[str, Any]) -> None:
    """Refuse a configuration whose NVMe offload cannot work here. The first call on a machine compiles for minutes."""
    parts = nvme_parts(config)
    if not parts:
        return
    from deepspeed.git_version_info import installed_ops
    from deepspeed.ops.op_builder import AsyncIOBuilder
    from torch.utils.cpp_extension import _get_build_directory

    for part in parts.values():
        folder = workspace.locate(part["nvme_path"])
        try:
            folder.mkdir(parents=True, exist_ok=True)
            probe = folder / f".{uuid.uuid4().hex}"
            try:
                os.close(os.open(probe, os.O_WRONLY | os.O_CREAT | os.O_DIRECT, 0o600))
            finally:
                probe.unlink(missing_ok=True)
        except OSError as error:
            raise InputError("deepspeed.nvme_folder", path=folder, reason=error.strerror) from error
    if not can_lock_memory():  # DeepSpeed would abort the process
        raise InputError("deepspeed.nvme_locked_memory")
    builder = AsyncIOBuilder()  # Its `load` would compile another extension for minutes before it asks this.
    if not (installed_ops.get(builder.NAME) or builder.is_compatible(verbose=True)):
        raise InputError("deepspeed.nvme_unbuilt", reason=builder.error_log)
    # torch looks for ninja on PATH, and the environment that holds it need not be activated.
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    try:
        # A build that is aborted leaves torch's own lock behind, for which every later one would wait for ever.
        builds = [Path(_get_build_directory(name, verbose=False)) for name in ("async_io", "pin_memory")]
        with FileLock(builds[0] / "tuneboard.lock"):
            for build in builds:
                (build / "lock").unlink(missing_ok=True)
            builder.load(verbose=True)
    except (RuntimeError, OSError, ImportError) as error:
        raise InputError("deepspeed.nvme_unbuilt", reason=first_line(error)) from error


def can_lock_memory() -> bool:
    with mmap.mmap(-1, _LOCKED_BYTES) as pages:
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        return bool(ctypes.CDLL(None).mlock(ctypes.c_void_p(address), ctypes.c_size_t(_LOCKED_BYTES)) == 0)


def in_own_folders(config: dict[str, Any], owner: object) -> dict[str, Any]:
    """Return the configuration with a new folder under each `nvme_path`, which is removed when `owner` goes.

    DeepSpeed names its files by rank alone, so two runs with the same `nvme_path` would train on each other's state.
    """
    config = deepcopy(config)
    for part in nvme_parts(config).values():
        parent = workspace.locate(part["nvme_path"])
        for left in parent.glob(f"{_PREFIX}*/"):  # Where nobody holds the lock, the process was killed.
            with suppress(Timeout, OSError):
                _remove(left, _lock(left))
        folder = parent / f"{_PREFIX}{uuid.uuid4().hex}"
        weakref.finalize(owner, _remove, folder, _lock(folder))
        folder.mkdir(mode=0o700)
        part["nvme_path"] = str(folder)
    return config


def _lock(folder: Path) -> FileLock:
    lock = FileLock(folder.with_name(f".{folder.name}.lock"), thread_local=False)
    lock.acquire(blocking=False)
    return lock


def _remove(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    Path(lock.lock_file).unlink(missing_ok=True)
    lock.release()


def weight_swapper(config: dict[str, Any], blocks: Sequence[nn.Module], dtype: torch.dtype, shards: int) -> Any:
    """Return what moves all the model's weights to and from NVMe, or None if they are not offloaded there.

    Each gathered parameter takes a buffer, and all have one size. DeepSpeed's five are too few for whole blocks, so
    they are fitted to the blocks here. What is larger than a buffer, as embeddings often are, stays in host memory.
    """
    part = nvme_parts(config).get("offload_param")
    if not part:
        return None
    from deepspeed.runtime.config import DeepSpeedConfig
    from deepspeed.runtime.swap_tensor.partitioned_param_swapper import MIN_AIO_BYTES, AsyncPartitionedParameterSwapper

    class Swapper(AsyncPartitionedParameterSwapper):
        def swappable_tensor(self, param: Any = None, numel: Any = None) -> bool:
            return bool(super().swappable_tensor(param, numel) and numel <= self.elements_per_buffer)

    sizes = [[math.ceil(parameter.numel() / shards) for parameter in block.parameters()] for block in blocks]
    swapped = max((sum(size * dtype.itemsize >= MIN_AIO_BYTES for size in block) for block in sizes), default=0)
    part["buffer_size"] = int(part.get("buffer_size") or max(chain([1], *sizes)))
    # The block that computes and the next one, and as many again for what lies outside the blocks.
    part["buffer_count"] = max(5, part.get("buffer_count", 0), 3 * swapped)
    return Swapper(DeepSpeedConfig(config), dtype)
