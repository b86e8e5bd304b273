"""Tells a module by what it computes, since families give one name to different formulas."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

#: An epsilon shows in the smallest inputs, and a clamp in the largest.
_MAGNITUDES = (1e-3, 1.0, 3.0, 1e3)


def behaves_like(module: Any, stand_ins: dict[str, Any], width: int, formula: Callable[[Tensor], Tensor]) -> bool:
    """Runs its forward in training mode with these attributes replaced, so that its weights can be anywhere."""
    forward = type(module).forward
    drops_out = any(isinstance(child, torch.nn.Dropout) and child.p for child in module.children())
    if drops_out or len(inspect.signature(forward).parameters) != 2:
        return False
    double = copy.copy(module)
    # transformers may have given an activation a kernel that runs on a GPU only.
    children = {name: partial(type(child).forward, child) for name, child in module.named_children()}
    vars(double).update(children | stand_ins, training=True)
    with torch.device("cpu"), torch.random.fork_rng(devices=[]):
        inputs = torch.tensor(_MAGNITUDES)[None, :, None] * torch.arange(width).sin()
        try:
            return torch.allclose(forward(double, inputs), formula(inputs), rtol=1e-5, atol=1e-6)
        except Exception:  # it needs more than the stand-ins offer, so it is something else
            return False
