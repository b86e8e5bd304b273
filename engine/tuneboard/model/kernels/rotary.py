"""Gives a model's attention a rotary embedding of fewer operations, which can also be compiled.

transformers computes it in a global function of each model's file. Replacing that would change every model in the
process, the plain one of the parity check included. So a module gets a copy of its own forward, with other globals.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from types import CellType, FunctionType, MethodType
from typing import Any

import torch
from torch import Tensor

from tuneboard.model.kernels import elementwise

_ROTARY = "apply_rotary_pos_emb"


def attention_forward(attention: Any) -> Callable[..., Any] | None:
    """Return the module's own forward with our rotary embedding in it, if that computes what the module's does."""
    has_hub_kernel = any("forward" in vars(function) for function in getattr(attention, "_kernel_funcs", {}).values())
    forward = None if has_hub_kernel else _with_fused_rotary(type(attention).forward)
    return MethodType(forward, attention) if forward else None


@cache
def _with_fused_rotary(forward: Any) -> FunctionType | None:
    innermost = inspect.unwrap(forward)
    if not isinstance(innermost, FunctionType) or _ROTARY not in innermost.__code__.co_names:
        return None
    own: Any = innermost.__globals__.get(_ROTARY)
    query, key = torch.arange(96.0, device="cpu").sin().view(2, 1, 2, 3, 8)
    cos, sin = torch.arange(48.0, device="cpu").cos().view(2, 1, 3, 8)
    try:
        expected = torch.stack(own(query, key, cos, sin))
        agrees = torch.allclose(torch.stack(_apply_rotary(own, query, key, cos, sin)), expected, atol=1e-6)
    except Exception:  # It takes other arguments.
        return None
    return _with_globals(forward, {_ROTARY: partial(_apply_rotary, own)}) if agrees else None


def _with_globals(function: Any, changes: dict[str, Any]) -> FunctionType:
    """Return a copy of the function that sees these globals. A decorated one is copied with its decorators."""
    names, cells = function.__globals__, function.__closure__
    wrapped = getattr(function, "__wrapped__", None)
    if wrapped:
        inner = CellType(_with_globals(wrapped, changes))
        cells = cells and tuple(inner if cell.cell_contents is wrapped else cell for cell in cells)
    else:
        names = {**names, **changes}
    clone = FunctionType(function.__code__, names, function.__name__, function.__defaults__, cells)
    clone.__kwdefaults__ = function.__kwdefaults__
    return clone


def _apply_rotary(own: Any, *arguments: Any, **options: Any) -> Any:
    """Take queries and keys of shape [rows, heads, length, head dim], and cos and sin of [rows, length, head dim]."""
    if options or len(arguments) != 4:
        return own(*arguments, **options)
    query, key, cos, sin = arguments
    if query.ndim != 4:
        return own(*arguments)
    rows, _, length, width = query.shape
    if (
        cos.shape != (rows, length, width)
        or sin.shape != cos.shape
        or key.shape[2:] != (length, width)
        or cos.requires_grad
    ):
        return own(*arguments)
    cos, sin = (angles.reshape(-1, 1, width) for angles in (cos, sin))
    return _Rotary.apply(query, cos, sin), _Rotary.apply(key, cos, sin)


class _Rotary(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        ctx.save_for_backward(cos, sin)
        return _rotate(states, cos, sin, transposed=False).detach()

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        cos, sin = ctx.saved_tensors
        return _rotate(grad_output, cos, sin, transposed=True), None, None


def _rotate(states: Tensor, cos: Tensor, sin: Tensor, transposed: bool) -> Tensor:
    by_token = states.transpose(1, 2)
    return elementwise.rotate(by_token.flatten(0, 1), cos, sin, transposed).view(by_token.shape).transpose(1, 2)
