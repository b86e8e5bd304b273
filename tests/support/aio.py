"""Plain file I/O in place of DeepSpeed's compiled extension for NVMe, which takes minutes to build.

All of DeepSpeed's swapping still runs. With TUNEBOARD_TEST_AIO=1, the tests build and use the real extension.
"""

import os
import sys
import types
from pathlib import Path

import torch

_locked = []


class Handle:
    """As in the real one, nothing is sure to have been read or written before `wait`."""

    def __init__(self, **_):
        self._pending = []

    def async_pread(self, tensor, path, _offset):
        content = tensor.detach().view(torch.uint8)
        self._pending.append(lambda: content.copy_(torch.from_file(path, size=len(content), dtype=torch.uint8)))
        return 0

    def async_pwrite(self, tensor, path, _offset):
        content = tensor.detach().view(torch.uint8)
        self._pending.append(lambda: Path(path).write_bytes(content.numpy().tobytes()))
        return 0

    def wait(self):
        done, self._pending = [transfer() for transfer in self._pending], []
        return len(done)

    def new_cpu_locked_tensor(self, count, like):
        _locked.append(torch.from_numpy(torch.empty(count, dtype=like.dtype).view(torch.uint8).numpy()))
        return _locked[-1].view(like.dtype)

    def free_cpu_locked_tensor(self, _tensor):
        return True

    def is_pinned(self, tensor):
        return any(0 <= tensor.data_ptr() - each.data_ptr() < len(each) for each in _locked)


def use_plain_files():
    """Call this in a rank, which ends with the test."""
    if os.environ.get("TUNEBOARD_TEST_AIO") != "1":
        from deepspeed.ops.op_builder import AsyncIOBuilder

        from tuneboard.backends import nvme

        AsyncIOBuilder.load = lambda *_, **__: types.SimpleNamespace(aio_handle=Handle)
        AsyncIOBuilder.is_compatible = lambda *_, **__: True
        nvme.can_lock_memory = lambda: True


def swap_small_tensors():
    """DeepSpeed keeps what is under a megabyte in memory, and that is all of a tiny model."""
    import deepspeed.runtime.swap_tensor.partitioned_param_swapper  # noqa: F401

    for name in ("optimizer_utils", "partitioned_param_swapper"):
        sys.modules[f"deepspeed.runtime.swap_tensor.{name}"].MIN_AIO_BYTES = 1024
