"""RMS norm that keeps only its input for backward, where the models' own keep an fp32 copy of it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tuneboard.model.recognition import behaves_like


def norm_forward(norm: Any) -> Callable[[Tensor], Tensor] | None:
    """None unless the module is weight * x / rms(x)."""
    weight, epsilon = getattr(norm, "weight", None), getattr(norm, "variance_epsilon", None)
    if not isinstance(epsilon, float) or not isinstance(weight, Tensor) or weight.ndim != 1:
        return None
    if len([*norm.parameters(), *norm.buffers()]) != 1:
        return None
    sample = torch.linspace(-1, 2, len(weight), device="cpu", dtype=torch.float32)
    formula = partial(nn.functional.rms_norm, normalized_shape=sample.shape, weight=sample, eps=epsilon)
    return partial(_forward, norm) if behaves_like(norm, {"weight": sample}, len(sample), formula) else None


def _forward(norm: Any, inputs: Tensor) -> Tensor:
    weight, kind = norm.weight, inputs.device.type
    if weight.dtype != inputs.dtype or kind not in ("cpu", "cuda"):
        return type(norm).forward(norm, inputs)
    with torch.autocast(kind, enabled=False):
        if inputs.is_cuda:  # only there does torch have a kernel for it
            return nn.functional.rms_norm(inputs, weight.shape, weight, norm.variance_epsilon)
        return _RmsNorm.apply(inputs, weight, norm.variance_epsilon)


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        wide = inputs.to(torch.float32, copy=True)
        length = torch.linalg.vector_norm(wide, dim=-1, keepdim=True)
        inverse = length.square_().div_(len(weight)).add_(epsilon).rsqrt_()
        ctx.save_for_backward(inputs, weight, inverse)
        return wide.mul_(inverse).to(inputs.dtype).mul_(weight)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, inverse = ctx.saved_tensors
        normed = inputs.to(torch.float32, copy=True).mul_(inverse)
        of_weight = (upstream * normed).sum_to_size(weight.shape) if ctx.needs_input_grad[1] else None
        of_normed = (upstream * weight).float()
        along = (of_normed * normed).mean(-1, keepdim=True)
        return of_normed.addcmul_(normed, along, value=-1).mul_(inverse), of_weight, None
