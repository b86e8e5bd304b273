"""Moves the tensors that a forward pass saves for backward to offload storage, and back when backward needs them."""

import weakref
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import Tensor, UntypedStorage, nn

from tuneboard.offload.storage import OffloadStorage, Wait, whole_view

#: Smaller tensors stay on the device.
_MIN_BYTES = 4096


class _OffloadedActivation:
    """The bytes under one or more saved tensors."""

    def __init__(
        self, memory: UntypedStorage, storage: OffloadStorage, previous: "weakref.ref[_OffloadedActivation] | None"
    ) -> None:
        content = whole_view(memory)
        self._size = len(content)
        self._device = storage.device
        self._slot = storage.slot(content)
        self._slot.write(content)
        #: What forward saved just before this, and so backward will need just after it.
        self._previous = previous
        self._on_device: Tensor | None = None
        self._wait: Wait | None = None

    def prefetch(self) -> Tensor:
        if self._on_device is None:
            self._on_device = torch.empty(self._size, dtype=torch.uint8, device=self._device)
            self._wait = self._slot.read_into(self._on_device)
        return self._on_device

    def fetch(self) -> UntypedStorage:
        on_device = self.prefetch()
        previous = self._previous() if self._previous else None
        if previous:
            previous.prefetch()
        if self._wait:
            self._wait()
            self._wait = None
        return on_device.untyped_storage()


@dataclass(frozen=True)
class _SavedView:
    """What autograd holds in place of a saved tensor."""

    activation: _OffloadedActivation
    dtype: torch.dtype
    offset: int
    shape: torch.Size
    strides: tuple[int, ...]


def offloading_activations(storage: OffloadStorage) -> AbstractContextManager[object]:
    """Return the context for one forward pass. With gradient checkpointing, it moves only the layers' inputs."""
    # Views of one tensor are moved once, unless it was changed in place between them, which its version shows.
    offloaded: weakref.WeakKeyDictionary[UntypedStorage, tuple[int, _OffloadedActivation]] = weakref.WeakKeyDictionary()
    latest: weakref.ref[_OffloadedActivation] | None = None

    def pack(tensor: Tensor) -> Tensor | _SavedView:
        nonlocal latest
        if isinstance(tensor, nn.Parameter) or isinstance(tensor._base, nn.Parameter):
            return tensor
        if type(tensor) is not Tensor or tensor.device.type != storage.device.type or tensor.nbytes < _MIN_BYTES:
            return tensor.detach()
        memory = tensor.untyped_storage()
        version, activation = offloaded.get(memory, (None, None))
        if activation is None or version != tensor._version:
            activation = _OffloadedActivation(memory, storage, latest)
            offloaded[memory] = (tensor._version, activation)
            latest = weakref.ref(activation)
        return _SavedView(activation, tensor.dtype, int(tensor.storage_offset()), tensor.shape, tensor.stride())

    def unpack(saved: Tensor | _SavedView) -> Tensor:
        if isinstance(saved, Tensor):
            return saved
        empty = torch.empty(0, dtype=saved.dtype, device=storage.device)
        return empty.set_(saved.activation.fetch(), saved.offset, saved.shape, saved.strides)

    return torch.autograd.graph.saved_tensors_hooks(pack, unpack)
