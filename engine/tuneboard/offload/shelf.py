"""Where bytes wait while they are off the device: host memory, pinned beside a GPU, or a file."""

import ctypes
import tempfile
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import torch
from torch import Tensor

from tuneboard.config import workspace

#: Returns once the device may use what was being read.
Wait = Callable[[], object]


class Slot(Protocol):
    """Room for one contiguous tensor."""

    def write(self, data: Tensor) -> None:
        """`data` may be freed straight afterwards."""

    def read_into(self, target: Tensor) -> Wait:
        """Goes on in the background."""


class Shelf(Protocol):
    device: torch.device

    def slot(self, like: Tensor) -> Slot: ...


def open_shelf(place: str, device: torch.device) -> Shelf:
    return DiskShelf(device) if place == "disk" else HostShelf(device)


class HostShelf:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def slot(self, like: Tensor) -> Slot:
        return self.holding(torch.empty(like.shape, dtype=like.dtype, pin_memory=self._stream is not None))

    def holding(self, tensor: Tensor) -> Slot:
        """A slot that is this tensor, which may be mapped from a file and of another type than its readers'."""
        return _HostSlot(tensor, self._stream)


class _HostSlot:
    def __init__(self, held: Tensor, stream: torch.cuda.Stream | None) -> None:
        self._held, self._stream = held, stream

    def write(self, data: Tensor) -> None:
        self._held.copy_(data, non_blocking=self._stream is not None)

    def read_into(self, target: Tensor) -> Wait:
        if self._stream is None:
            target.copy_(self._held)
            return lambda: None
        # After the write, and after whatever last used the target's memory.
        self._stream.wait_stream(torch.cuda.current_stream(target.device))
        with torch.cuda.stream(self._stream):
            target.copy_(self._held, non_blocking=True)
        target.record_stream(self._stream)
        arrived = self._stream.record_event()
        return lambda: torch.cuda.current_stream(target.device).wait_event(arrived)


class DiskShelf:
    """One nameless file in the workspace's cache, which the system removes however the process ends."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        workspace.cache().mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=workspace.cache())  # noqa: SIM115 - lives as long as the shelf
        self._thread = ThreadPoolExecutor(1)  # one, so that seeks do not cross
        self._slots: weakref.WeakSet[_DiskSlot] = weakref.WeakSet()
        self._end = 0
        weakref.finalize(self, self._file.close)

    def slot(self, like: Tensor) -> Slot:
        start = self._end if self._slots else 0
        self._end = start + like.nbytes
        self._slots.add(slot := _DiskSlot(self, start))
        return slot

    def transfer(self, method: str, start: int, tensor: Tensor) -> Wait:
        def work() -> None:
            # Not through NumPy, after which a storage can no longer be emptied.
            buffer: Any = (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())
            self._file.seek(start)
            moved = getattr(self._file, method)(buffer)
            assert moved == tensor.nbytes

        return self._thread.submit(work).result


class _DiskSlot:
    def __init__(self, shelf: DiskShelf, start: int) -> None:
        self._shelf, self._start = shelf, start

    def write(self, data: Tensor) -> None:
        self._shelf.transfer("write", self._start, data.cpu())()

    def read_into(self, target: Tensor) -> Wait:
        if target.is_cpu:
            return self._shelf.transfer("readinto", self._start, target)
        staging = torch.empty(target.shape, dtype=target.dtype, pin_memory=target.is_cuda)
        arrived = self._shelf.transfer("readinto", self._start, staging)
        return lambda: (arrived(), target.copy_(staging, non_blocking=target.is_cuda))
