"""Lets megatron-core run on a CPU, although it names CUDA outright. On a GPU, nothing here is applied.

Only Megatron's own modules are changed, and only until the context ends. torch itself is left alone.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from tuneboard.backends.megatron.packing import local_indices

_ROTARY = "models.common.embeddings.rotary_pos_embedding"
_MODULES_NAMING_CUDA = (
    _ROTARY,
    "distributed.param_and_grad_buffer",
    "pipeline_parallel.p2p_communication",
    "pipeline_parallel.schedules",
    "tensor_parallel.layers",
    "tensor_parallel.mappings",
    "transformer.multi_token_prediction",
    "utils",
)


class _Overlay:
    """A module with some of its names replaced."""

    def __init__(self, module: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


@contextmanager
def cpu_shim(device: torch.device) -> Iterator[None]:
    with ExitStack() as undo:
        replacements = _replacements() if device.type == "cpu" else []
        for path, name, replacement in replacements:
            module = import_module(f"megatron.core.{path}")
            undo.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, replacement)
        yield


def _replacements() -> list[tuple[str, str, Any]]:
    """Return the module, the name in it and the new value of everything that is replaced."""
    cuda = _Overlay(torch.cuda, current_device=lambda: "cpu", synchronize=_nothing)
    on_cpu = _Overlay(torch, cuda=cuda, zeros=_zeros)
    return [
        *((path, "torch", on_cpu) for path in _MODULES_NAMING_CUDA),
        (_ROTARY, "get_pos_emb_on_this_cp_rank", _local_angles),
        ("tensor_parallel.random", "_get_cuda_rng_state", _nothing),
        ("tensor_parallel.random", "_set_cuda_rng_state", _nothing),
    ]


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _zeros(*shape: Any, **options: Any) -> Tensor:
    return torch.zeros(*shape, **{**options, "device": "cpu"})


def _local_angles(angles: Tensor, dimension: int, group: Any) -> Tensor:
    """Select this context-parallel rank's rotary angles. Megatron's own function needs pinned memory."""
    indices = local_indices([angles.shape[dimension]], group.rank(), group.size())
    return angles.index_select(dimension, torch.from_numpy(indices))
