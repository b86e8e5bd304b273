"""Tensors that are described now and read later, so that a whole conversion is planned before any weight is touched."""

import io
import math
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch

#: A state dict whose tensors are `Lazy`. Other values stand as they are.
Plan = dict[str, Any]

_THREADS = min(8, os.cpu_count() or 1)


@dataclass(frozen=True)
class Lazy:
    shape: tuple[int, ...]
    dtype: torch.dtype
    #: May give a view of a mapped file. The mapping, and the memory that it occupies, ends with the view.
    read: Callable[[], torch.Tensor]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def then(self, change: Callable[[torch.Tensor], torch.Tensor], shape: tuple[int, ...] | None = None) -> "Lazy":
        return Lazy(shape or self.shape, self.dtype, lambda: change(self.read()))


def size_of(plan: Mapping[str, Any]) -> int:
    return sum(value.nbytes for value in plan.values() if isinstance(value, Lazy))


def realize(plan: Plan, count: Callable[[int], None] = lambda _: None) -> dict[str, Any]:
    """Reads several tensors at a time. `count` gets the bytes of each, in the caller's thread."""
    state = dict(plan)
    tensors = {name: value for name, value in plan.items() if isinstance(value, Lazy)}
    # Each thread joins torch while it holds the GIL. After a fork, two that do so at once find torch's pool missing.
    pool = ThreadPoolExecutor(_THREADS, initializer=torch.get_num_threads)
    try:
        for name, tensor in zip(tensors, pool.map(_read_own, tensors.values()), strict=True):
            state[name] = tensor
            count(tensor.nbytes)
    finally:
        pool.shutdown(cancel_futures=True)
    return state


def same(first: Any, second: Any) -> bool:
    """Tensors are compared bit for bit, so that a NaN equals itself."""
    first, second = (value.read() if isinstance(value, Lazy) else value for value in (first, second))
    match first, second:
        case torch.Tensor(), torch.Tensor():
            alike = (first.shape, first.dtype) == (second.shape, second.dtype)
            return alike and (not first.numel() or torch.equal(_bytes(first), _bytes(second)))
        case io.BytesIO(), io.BytesIO():
            return first.getvalue() == second.getvalue()
        case dict(), dict():
            return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
        case list() | tuple(), list() | tuple():
            return len(first) == len(second) and all(map(same, first, second))
    return type(first) is type(second) and first == second


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous().as_strided((tensor.numel(),), (1,)).view(torch.uint8)


def _read_own(lazy: Lazy) -> torch.Tensor:
    """A saved view would take its whole storage along, and a view of a file would keep that file mapped."""
    tensor = lazy.read()
    assert (tensor.shape, tensor.dtype) == (lazy.shape, lazy.dtype)
    storage = tensor.untyped_storage()
    if storage.resizable() and tensor.is_contiguous() and storage.nbytes() == tensor.nbytes:
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)
