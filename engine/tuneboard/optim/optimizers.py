"""Builds the optimizer and the learning-rate schedule, and reads and writes the optimizer's state by parameter."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from transformers import get_scheduler

from tuneboard.config.schema import Settings
from tuneboard.config.sections.training import OptimizerSection, TrainingSection
from tuneboard.importing import import_bitsandbytes_offline
from tuneboard.messages import InputError, first_line
from tuneboard.optim.adam_mini import AdamMini
from tuneboard.optim.badam import BAdamByLayer, BAdamByRatio
from tuneboard.optim.by_parameter import ByParameter, UpdateMemory
from tuneboard.optim.groups import ParameterGroup, parameter_rate
from tuneboard.optim.low_rank import Apollo, GaLore


def build_optimizer(groups: Sequence[ParameterGroup], parameters: Mapping[str, Tensor], options: Settings) -> Optimizer:
    """Return the optimizer for these groups. `parameters` may hold shards, and may lack those that other ranks own."""
    lean = _lean_optimizer(options)
    if lean:
        return lean(groups, parameters, options, partial(_build, options=options))
    groups_by_optimizer: dict[str, list[dict[str, Any]]] = {}
    for group in groups:
        param_group = group.for_optimizer(parameters)
        if param_group["params"]:
            optimizer_name = "adamw_torch" if group.left_to_adamw else options.optim
            groups_by_optimizer.setdefault(optimizer_name, []).append(param_group)
    optimizers = [_build(name, param_groups, options) for name, param_groups in groups_by_optimizer.items()]
    return optimizers[0] if len(optimizers) == 1 else _CombinedOptimizer(optimizers)


def _lean_optimizer(options: Settings) -> type[ByParameter] | None:
    if options.use_badam:
        return BAdamByLayer if options.badam_mode == "layer" else BAdamByRatio
    by_switch = {"use_galore": GaLore, "use_apollo": Apollo, "use_adam_mini": AdamMini}
    return by_switch.get(options.lean_switch or "")


def lean_memory(groups: Sequence[ParameterGroup], options: Settings) -> UpdateMemory | None:
    """Return what GaLore, APOLLO, BAdam or Adam-mini needs for these groups, or None if none of them is on."""
    lean = _lean_optimizer(options)
    return lean.memory(groups, options) if lean else None


def base_rates(optimizer: Optimizer, learning_rate: float, options: OptimizerSection) -> list[float]:
    """Return the rates that the optimizer's groups would have, had they been planned for this `learning_rate`."""
    return [parameter_rate(group["traits"], learning_rate, options) for group in optimizer.param_groups]


def _build(name: str, param_groups: list[dict[str, Any]], options: OptimizerSection) -> Optimizer:
    """Every group has its own `lr` and `weight_decay`, so the optimizers' defaults for those are never used."""
    adam: dict[str, Any] = {"betas": (options.adam_beta1, options.adam_beta2), "eps": options.adam_epsilon}
    match name:
        case "sgd":
            return torch.optim.SGD(param_groups, momentum=options.momentum, nesterov=options.nesterov)
        case "adam":
            return torch.optim.Adam(param_groups, **adam, fused=True)
        case "muon":  # scaled so that a rate which suits AdamW suits it too
            return torch.optim.Muon(param_groups, momentum=options.muon_momentum, adjust_lr_fn="match_rms_adamw")
        case "adafactor":  # as transformers' Trainer sets it up: the schedule gives the rate
            from transformers.optimization import Adafactor

            return Adafactor(param_groups, scale_parameter=False, relative_step=False)
        case "adamw_8bit":
            import_bitsandbytes_offline()
            from bitsandbytes.optim import AdamW8bit

            return AdamW8bit(param_groups, **adam)
    return torch.optim.AdamW(param_groups, **adam, fused=True)


class _CombinedOptimizer(Optimizer):
    """Several optimizers behind one. It shares their `param_groups`, and they keep their state in its `state`."""

    def __init__(self, parts: Sequence[Optimizer]) -> None:
        super().__init__([group for part in parts for group in part.param_groups], {})
        self._parts = parts

    def step(self) -> None:  # type: ignore[override]
        for part in self._parts:
            part.state = self.state
            part.step()


def read_state(optimizer: torch.optim.Optimizer, parameter: Tensor) -> dict[str, Tensor]:
    """Return the optimizer's state for one parameter as plain tensors. It is empty before the first update."""
    return {key: _to_tensor(key, value) for key, value in optimizer.state.get(parameter, {}).items()}


def write_state(optimizer: torch.optim.Optimizer, parameter: Tensor, state: Mapping[str, Tensor]) -> None:
    """Copy what `read_state` returned, perhaps on another device, to where the optimizer wants it."""
    optimizer.state[parameter] = {
        key: int(value) if value.dtype == torch.int64 else value.to(parameter.device, copy=True)
        for key, value in state.items()
    }


def _to_tensor(key: str, value: Any) -> Tensor:
    if isinstance(value, int):  # Adafactor and bitsandbytes count their steps in Python
        return torch.tensor(value, dtype=torch.int64)
    # All 8-bit parameters share these tables, and safetensors refuses shared memory.
    return value.clone() if key.startswith("qmap") else value


def build_schedule(training: TrainingSection, total_steps: int) -> Callable[[int], float]:
    """Return the function from the steps already done to the factor on each group's rate. It has no state to save."""
    name = training.lr_scheduler_type
    warmup_steps = training.warmup_steps or math.ceil(total_steps * training.warmup_ratio)
    arguments = {"num_cycles": training.num_cycles} if name == "cosine_with_restarts" else None
    # transformers builds a schedule only for an optimizer, and the polynomial one reads that optimizer's rate.
    dummy = torch.optim.SGD([torch.zeros(1)], training.peak_rate)
    try:
        return get_scheduler(name, dummy, warmup_steps, total_steps, arguments).lr_lambdas[0]
    except (ValueError, ZeroDivisionError) as error:
        raise InputError("setting.schedule_refused", reason=first_line(error)) from error
