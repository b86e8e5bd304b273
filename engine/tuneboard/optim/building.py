"""The optimizer that the settings choose."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from tuneboard.config.schema import Settings
from tuneboard.importing import import_bitsandbytes_offline
from tuneboard.optim.groups import ParameterGroup


def build_optimizer(
    groups: Sequence[ParameterGroup], parameters: Mapping[str, Tensor], settings: Settings
) -> Optimizer:
    """`parameters` may hold shards, and may lack the names that other processes own."""
    by_kind: dict[str, list[dict[str, Any]]] = {}
    for group in groups:
        if found := [parameters[name] for name in group.names if name in parameters]:
            own = {"params": found, "lr": group.rate, "weight_decay": group.weight_decay}
            by_kind.setdefault("adamw_torch" if group.left_to_adamw else settings.optim, []).append(own)
    parts = [_build(kind, own_groups, settings) for kind, own_groups in by_kind.items()]
    return parts[0] if len(parts) == 1 else _Joined(parts)


def _build(kind: str, groups: list[dict[str, Any]], settings: Settings) -> Optimizer:
    rate, betas, epsilon = settings.learning_rate, (settings.adam_beta1, settings.adam_beta2), settings.adam_epsilon
    match kind:
        case "sgd":
            return torch.optim.SGD(groups, rate, settings.momentum, nesterov=settings.nesterov)
        case "adam":
            return torch.optim.Adam(groups, rate, betas, epsilon, fused=True)
        case "muon":  # scaled so that a rate which suits AdamW suits it too
            return torch.optim.Muon(groups, rate, momentum=settings.muon_momentum, adjust_lr_fn="match_rms_adamw")
        case "adafactor":  # as transformers' Trainer sets it up: the schedule gives the rate
            from transformers.optimization import Adafactor

            return Adafactor(groups, rate, scale_parameter=False, relative_step=False)
        case "adamw_8bit":
            import_bitsandbytes_offline()
            from bitsandbytes.optim import AdamW8bit

            return AdamW8bit(groups, rate, betas, epsilon)
    return torch.optim.AdamW(groups, rate, betas, epsilon, fused=True)


class _Joined(Optimizer):
    """Several optimizers as one: it holds their very groups, and they keep their state in its own."""

    def __init__(self, parts: Sequence[Optimizer]) -> None:
        super().__init__([group for part in parts for group in part.param_groups], {})
        self._parts = parts

    def step(self) -> None:  # type: ignore[override]
        for part in self._parts:
            part.state = self.state
            part.step()
