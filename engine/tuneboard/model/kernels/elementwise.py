"""The element-wise work between a block's matrix products, as small functions that can each be compiled to one kernel.

Run as written, each is a few operations that read and write whole tensors. `model.compiling` decides whether a run
compiles them. In every argument of two or more dimensions, the first counts tokens. None of them tracks gradients: the
autograd functions beside this module call them.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional


class Region:
    """Calls `replacement` if it has one, and otherwise its function."""

    def __init__(self, function: Callable[..., Any], dynamic_dims: int = 1) -> None:
        self.function = function
        #: How many leading dimensions of its arguments change from one call to the next.
        self.dynamic_dims = dynamic_dims
        self.replacement: Callable[..., Any] | None = None
        REGIONS.append(self)

    def __call__(self, *arguments: Any) -> Any:
        return (self.replacement or self.function)(*arguments)


REGIONS: list[Region] = []


@Region
def rms_norm(inputs: Tensor, weight: Tensor, epsilon: float, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Return the output in `dtype`, and 1 / rms of shape [tokens, 1]."""
    in_fp32 = inputs.float()
    length = torch.linalg.vector_norm(in_fp32, dim=-1, keepdim=True)
    inverse_rms = length.square_().div_(inputs.shape[-1]).add_(epsilon).rsqrt_()
    normed = (in_fp32 * inverse_rms).to(torch.promote_types(weight.dtype, dtype))
    return normed.mul_(weight).to(dtype), inverse_rms


@Region
def rms_norm_backward(
    grad_output: Tensor, inputs: Tensor, weight: Tensor, inverse_rms: Tensor, trains_weight: bool
) -> tuple[Tensor, Tensor | None]:
    normed = inputs * inverse_rms  # in fp32
    grad_weight = (grad_output * normed).sum(0) if trains_weight else None
    grad_normed = (grad_output * weight).float()
    projection = (grad_normed * normed).mean(-1, keepdim=True)
    return grad_normed.addcmul_(normed, projection, value=-1).mul_(inverse_rms).to(inputs.dtype), grad_weight


@Region
def rotate(states: Tensor, cos: Tensor, sin: Tensor, transposed: bool) -> Tensor:
    """Apply a rotary embedding of shape [tokens, 1, head dim] to [tokens, heads, head dim], or its transpose."""
    first, second = states.chunk(2, -1)
    sin_first, sin_second = sin.chunk(2, -1)
    factors = (sin_second, -sin_first) if transposed else (-sin_first, sin_second)
    if torch.compiler.is_compiling():  # The compiler would copy the whole for each half that is written in place.
        return states * cos + torch.cat([second * factors[0], first * factors[1]], -1)
    output = states * cos
    output_first, output_second = output.chunk(2, -1)
    output_first.addcmul_(second, factors[0])
    output_second.addcmul_(first, factors[1])
    return output


Activation = Literal["silu", "gelu_tanh"]
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


def activate(gates: Tensor, activation: Activation) -> Tensor:
    if activation == "silu":
        return functional.silu(gates)
    return gates * _gelu_share(gates) if _has_slow_tanh(gates) else functional.gelu(gates, approximate="tanh")


def _has_slow_tanh(gates: Tensor) -> bool:
    """On a CPU, tanh takes three times as long as the sigmoid that can stand in for it. Only fp32 is exact enough."""
    return gates.is_cpu and gates.dtype == torch.float32


def _gelu_share(gates: Tensor) -> Tensor:
    """Return gelu(x) / x."""
    return (gates * gates).mul_(_GELU_CUBIC).add_(_GELU_LINEAR).mul_(gates).sigmoid_()


@Region
def gated_product(gates: Tensor, values: Tensor, activation: Activation) -> Tensor:
    return activate(gates, activation).mul_(values)


@Region
def gated_product_backward(
    grad_product: Tensor, gates: Tensor, values: Tensor, activation: Activation
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the gates and of the values, and the product itself, which forward did not save."""
    grad_gates = grad_product * values
    if activation == "silu":
        activated = functional.silu(gates)
        grad_gates = torch.ops.aten.silu_backward(grad_gates, gates)
    elif _has_slow_tanh(gates):
        share = _gelu_share(gates)
        activated = gates * share
        slope = (gates * gates).mul_(3 * _GELU_CUBIC).add_(_GELU_LINEAR).mul_(activated)
        grad_gates.mul_(slope.addcmul_(slope, share, value=-1).add_(share))
    else:
        activated = functional.gelu(gates, approximate="tanh")
        grad_gates = torch.ops.aten.gelu_backward(grad_gates, gates, approximate="tanh")
    grad_values = activated * grad_product
    return grad_gates, grad_values, activated.mul_(values)


def _exp_(values: Tensor) -> Tensor:
    """Exponentiate in place. On a CPU torch hands `exp` to MKL, which on AMD's takes four times as long as `exp2`."""
    return values.mul_(1 / math.log(2)).exp2_() if values.is_cpu else values.exp_()


@partial(Region, dynamic_dims=2)
def softmax_slice(logits: Tensor, max_logit: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Take a slice of the vocabulary into an online softmax.

    Return the new maximum of each row, exp(logits - maximum) in `dtype`, and the sum of that in fp32.
    """
    max_logit = torch.maximum(max_logit, logits.amax(1, keepdim=True))
    exps = _exp_(logits - max_logit)
    return max_logit, exps.to(dtype), exps.sum(1, keepdim=True)


@partial(Region, dynamic_dims=2)
def scaled_probabilities(logits: Tensor, logsumexp: Tensor, factor: Tensor, dtype: torch.dtype) -> Tensor:
    return _exp_(logits - logsumexp).mul_(factor).to(dtype)
