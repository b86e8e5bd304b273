"""The optimizer that the settings choose."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from tuneboard.config.schema import Settings
from tuneboard.optim.groups import ParameterGroup


def build_optimizer(
    groups: Sequence[ParameterGroup], parameters: Mapping[str, Tensor], settings: Settings
) -> torch.optim.Optimizer:
    """`parameters` may hold shards, and may lack the names that other processes own."""
    own = [
        {"params": found, "lr": group.rate, "weight_decay": group.weight_decay}
        for group in groups
        if (found := [parameters[name] for name in group.names if name in parameters])
    ]
    if settings.optim == "sgd":
        return torch.optim.SGD(own, settings.learning_rate)
    betas = (settings.adam_beta1, settings.adam_beta2)
    return torch.optim.AdamW(own, settings.learning_rate, betas, settings.adam_epsilon, fused=True)
