"""The optimizer, its parameter groups and the learning-rate schedule."""

import math
from collections.abc import Callable

import torch
from torch import nn
from transformers import get_scheduler

from tuneboard.config.schema import Settings
from tuneboard.messages import InputError, first_line


def build_optimizer(model: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim >= 2], "weight_decay": settings.weight_decay},
        {"params": [p for p in trained if p.ndim < 2], "weight_decay": 0.0},  # norms and biases
    ]
    groups = [group for group in groups if group["params"]]
    if settings.optim == "sgd":
        return torch.optim.SGD(groups, settings.learning_rate)
    betas = (settings.adam_beta1, settings.adam_beta2)
    return torch.optim.AdamW(groups, settings.learning_rate, betas, settings.adam_epsilon, fused=True)


def build_schedule(settings: Settings, total_steps: int) -> Callable[[int], float]:
    """From the number of steps already done to the share of the full rate. It has no state to save."""
    warmup = settings.warmup_steps or math.ceil(total_steps * settings.warmup_ratio)
    stand_in = torch.optim.SGD([torch.zeros(1)], settings.learning_rate)
    try:
        return get_scheduler(settings.lr_scheduler_type, stand_in, warmup, total_steps).lr_lambdas[0]
    except (ValueError, ZeroDivisionError) as error:
        raise InputError("setting.schedule_refused", reason=first_line(error)) from error
