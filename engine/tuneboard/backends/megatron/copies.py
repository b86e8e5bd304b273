"""A stage's own copies of the modules that keep the form they have in transformers and peft."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from tuneboard.backends.megatron.names import Location
from tuneboard.model.scorer import TokenScorer

#: What the rest of the engine sets on the original's modules, to switch off an adapter or to save memory.
_SWITCHES = (
    "training",
    "_active_adapter",
    "_disable_adapters",
    "gradient_checkpointing",
    "_gradient_checkpointing_func",
)


class Copies:
    """Makes copies with empty weights, in the compute type and with only this process's experts."""

    def __init__(self, scorer: TokenScorer, locations: dict[str, Location], expert_ranks: int) -> None:
        self._scorer, self._locations, self._expert_ranks = scorer, locations, expert_ranks
        tensors = (*scorer.model.named_parameters(), *scorer.model.named_buffers())
        self._names = {tensor: name for name, tensor in tensors}
        self._pairs: list[tuple[nn.Module, nn.Module]] = []
        #: The parameters and buffers of all copies, by the names of their originals.
        self.tensors: dict[str, Tensor] = {}

    def of(self, module: nn.Module) -> Any:
        empty = {id(tensor): self._empty(tensor) for tensor in (*module.parameters(), *module.buffers())}
        copied = copy.deepcopy(module, empty)  # which takes them for the copies that it has made already
        self._pairs += zip(module.modules(), copied.modules(), strict=True)
        return copied

    def follow_originals(self) -> None:
        for original, copied in self._pairs:
            vars(copied).update({key: vars(original)[key] for key in _SWITCHES if key in vars(original)})

    def _empty(self, tensor: Tensor) -> Tensor:
        name, shape, device = self._names[tensor], list(tensor.shape), self._scorer.device
        if isinstance(tensor, nn.Parameter):
            dimension = self._locations[name].dimension
            if dimension is not None:
                shape[dimension] //= self._expert_ranks
            self.tensors[name] = nn.Parameter(torch.empty(shape, dtype=self._scorer.dtype, device=device))
        else:
            self.tensors[name] = torch.empty(shape, dtype=tensor.dtype, device=device)
        return self.tensors[name]
