"""PPO's value head, which predicts from a hidden state the reward that is still to come.

It is put on the transformers model, which never runs it, so that it gets a learning rate, shards and optimizer state as
every other weight does. A checkpoint keeps it in a file of its own, and the finished model does not have it.
"""

from typing import Any

import torch
from torch import Tensor, nn

from tuneboard.config.sections.stage import StageSection
from tuneboard.model.loading import unwrap

VALUE_HEAD = "value_head"


class ValueHead(nn.Module):
    """A linear layer with one output. It starts at zero, so that noise does not pass for an advantage."""

    def __init__(self, width: int, device: torch.device | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(1, width, device=device))
        self.bias = nn.Parameter(torch.zeros(1, device=device))

    def forward(self, hidden: Tensor) -> Tensor:
        """Map shape [tokens, hidden] to [tokens]. In bf16, values would be too coarse to take differences of."""
        return (hidden.float() * self.weight.float()).sum(-1) + self.bias.float()


def add_value_head(model: Any, settings: StageSection, device: torch.device | None) -> None:
    """Give the model a value head if its stage needs one."""
    if settings.stage_spec.has_value_head:
        base = unwrap(model)
        base.add_module(VALUE_HEAD, ValueHead(base.get_output_embeddings().weight.shape[1], device))


def in_value_head(name: str) -> bool:
    return VALUE_HEAD in name.split(".")
