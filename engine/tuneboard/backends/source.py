"""How a sharded back end gets its first weights, without every process holding all of them."""

from typing import Any

import torch
from torch import Tensor, distributed

from tuneboard.backends.team import Team
from tuneboard.offload.pages import give_back_pages


class WeightSource:
    """Only the leader's model has weights, mapped from their files. The others' is on the meta device."""

    def __init__(self, model: Any, frozen_dtype: torch.dtype, team: Team) -> None:
        self._team = team
        self._tensors = {name: p.detach() for name, p in model.named_parameters()}
        self._dtypes = {
            name: torch.float32 if p.requires_grad else frozen_dtype for name, p in model.named_parameters()
        }
        for name, buffer in model.named_buffers():
            self._tensors[name], self._dtypes[name] = buffer, buffer.dtype

    def dtype(self, name: str) -> torch.dtype:
        return self._dtypes[name]

    def take(self, name: str) -> Tensor:
        """The whole parameter or buffer, on this process's device. All processes take the same names, once each."""
        stored = self._tensors.pop(name)
        whole = torch.empty(stored.shape, dtype=self._dtypes[name], device=self._team.device)
        if self._team.leads:
            whole.copy_(stored)
            give_back_pages(stored)
        if self._team.size > 1:
            distributed.broadcast(whole, 0)
        return whole
