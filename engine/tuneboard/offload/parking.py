"""Moves a model and its optimizers off the device between phases, and back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from torch import nn
from torch.distributed.fsdp import FSDPModule

from tuneboard.offload.shelf import Shelf
from tuneboard.offload.stowing import Stowed, movable_storages


@contextmanager
def parked(modules: Iterable[nn.Module], optimizers: Iterable[Any], shelf: Shelf) -> Iterator[None]:
    """Neither may be used meanwhile. A sharded model parks its own shard, so no process waits for another."""
    tensors: list[object] = [value for own in optimizers for state in own.state.values() for value in state.values()]
    for module in modules:
        for part in module.modules():
            if isinstance(part, FSDPModule):  # `reshard` does not reach nested modules
                part.reshard()
        tensors += chain(module.parameters(), (parameter.grad for parameter in module.parameters()))
    away: list[Stowed] = []
    try:
        _settle(shelf.device)  # other streams may still be writing to them
        for storage in movable_storages(tensors, shelf.device):
            away.append(Stowed.on(shelf, storage))
        _settle(shelf.device)
        yield
    finally:
        _settle(shelf.device)
        for stowed in away:
            stowed.fetch()
        _settle(shelf.device)


def _settle(device: torch.device) -> None:
    if device.type != "cpu":
        torch.get_device_module(device).synchronize()
        torch.get_device_module(device).empty_cache()
