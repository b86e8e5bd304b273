"""Gives a sharded back end its initial weights one at a time, so that no process has to hold all of them."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, distributed, nn

from tuneboard.distributed.context import DistContext
from tuneboard.offload.storage import free_mapped_pages


def is_packed(tensor: Tensor) -> bool:
    """Return whether this is a weight that bitsandbytes has quantized."""
    return type(tensor).__name__ in ("Params4bit", "Int8Params")


def whole_numel(tensor: Tensor) -> int:
    """Return the number of elements in a parameter, also one that ZeRO-3 has partitioned and left empty."""
    return getattr(tensor, "ds_numel", None) or tensor.numel()


class WeightSource:
    """Broadcasts weights that the main process has memory-mapped. The other processes' model is on the meta device.

    Quantized weights are not sent, because every process has loaded its own.
    """

    def __init__(
        self, model: Any, weights: dict[str, Tensor], frozen_dtype: torch.dtype, dist_context: DistContext
    ) -> None:
        self._dist_context, self._weights = dist_context, weights
        parameters = dict(model.named_parameters())
        self._dtypes = {name: torch.float32 if p.requires_grad else frozen_dtype for name, p in parameters.items()}
        self._dtypes.update({name: p.dtype for name, p in parameters.items() if is_packed(p)})
        self._dtypes.update({name: buffer.dtype for name, buffer in model.named_buffers()})
        tensors = (*parameters.items(), *model.named_buffers())
        self._unfilled = {tensor: name for name, tensor in tensors if not is_packed(tensor)}
        self._shapes = {name: tensor.shape for tensor, name in self._unfilled.items()}
        #: The modules and attributes that hold each tensor. A tied weight has several.
        self._holders: dict[Tensor, list[tuple[nn.Module, str]]] = defaultdict(list)
        for module in model.modules():
            for attribute, tensor in (*module._parameters.items(), *module._buffers.items()):
                if tensor in self._unfilled:
                    self._holders[tensor].append((module, attribute))

    def dtype(self, name: str) -> torch.dtype:
        return self._dtypes[name]

    def take(self, name: str, keep: bool = False) -> Tensor:
        """Return a whole parameter or buffer on this process's device. All processes take the same names in turn.

        The main process then frees its copy, unless it is to `keep` it for another call.
        """
        whole = torch.empty(self._shapes[name], dtype=self._dtypes[name], device=self._dist_context.device)
        if self._dist_context.is_main_process:
            whole.copy_(self._weights[name])
            if not keep:
                free_mapped_pages(self._weights.pop(name))
        self._dist_context.watchdog.beat()
        if self._dist_context.size > 1:
            distributed.broadcast(whole, 0)
        return whole

    def fill(self, module: nn.Module, dtype: torch.dtype | None = None) -> None:
        """Give the module the tensors that it still lacks. A trained weight that `dtype` rounds can be taken again."""
        for old in (*module.parameters(), *module.buffers()):
            name = self._unfilled.pop(old, None)
            if name is None:
                continue
            if isinstance(old, nn.Parameter):
                whole = self.take(name, keep=dtype not in (None, self._dtypes[name]))
                new: Tensor = nn.Parameter(whole.to(dtype), old.requires_grad)
            else:
                new = self.take(name, keep=True)  # the main process's copy may still be in use
            for holder, attribute in self._holders.pop(old):
                setattr(holder, attribute, new)
