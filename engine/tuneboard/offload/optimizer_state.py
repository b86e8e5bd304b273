"""Keeps an optimizer's state in offload storage, and on the device for only a few parameters at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from tuneboard.offload.storage import OffloadedTensors, OffloadStorage, movable_storages

#: The size of the parameters that are updated together, by type of device. A GPU needs more to be worth a launch.
_BUCKET_BYTES = {"cuda": 2**27, "default": 2**23}


class OffloadedState:
    """Steps an optimizer one bucket of parameters at a time, while the next bucket's state is being read."""

    def __init__(self, optimizer: torch.optim.Optimizer, storage: OffloadStorage) -> None:
        self._optimizer = optimizer
        self._storage = storage
        self._offloaded: dict[Tensor, list[OffloadedTensors]] = {}
        self._buckets: list[list[Tensor]] = [[]]
        limit = _BUCKET_BYTES.get(storage.device.type, _BUCKET_BYTES["default"])
        filled = 0
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                if filled >= limit:
                    self._buckets.append([])
                    filled = 0
                self._buckets[-1].append(parameter)
                filled += parameter.nbytes

    def step(self) -> None:
        """Update every parameter, and free its gradient."""
        # An optimizer skips the parameters that have no gradient, so each bucket gets its own back in turn.
        gradients = {parameter: parameter.grad for bucket in self._buckets for parameter in bucket}
        self._optimizer.zero_grad()
        for bucket, next_bucket in zip(self._buckets, [*self._buckets[1:], []], strict=True):
            with self.present(bucket, changes=True):
                for state in self._state_of(next_bucket):
                    state.prefetch()
                for parameter in bucket:
                    parameter.grad = gradients.pop(parameter)
                self._optimizer.step()
                for parameter in bucket:
                    parameter.grad = None

    def clear(self) -> None:
        """Free the offloaded state, which the optimizer has forgotten."""
        self._offloaded.clear()

    @contextmanager
    def present(self, parameters: list[Tensor], changes: bool) -> Iterator[None]:
        """Bring these parameters' state to the device for a while. If it `changes`, it is written back afterwards."""
        for state in self._state_of(parameters):
            state.fetch()
        yield
        for parameter in parameters:
            known = {id(state.memory): state for state in self._offloaded.pop(parameter, [])}
            # State of another shape is small, or a table that all parameters share, as in 8-bit AdamW.
            values = self._optimizer.state.get(parameter, {}).values()
            large = [value for value in values if isinstance(value, Tensor) and value.shape == parameter.shape]
            for memory in movable_storages(large, self._storage.device):
                state = known.get(id(memory)) or OffloadedTensors.move_to(self._storage, memory)
                state.release(write_back=changes)
                self._offloaded.setdefault(parameter, []).append(state)

    def _state_of(self, parameters: list[Tensor]) -> list[OffloadedTensors]:
        return [state for parameter in parameters for state in self._offloaded.get(parameter, [])]
