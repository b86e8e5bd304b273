"""peft's plain LoRA layer with less memory traffic: no fp32 copy of the input, and the update added in place."""

from functools import partial
from typing import Any

import torch
from peft.tuners import lora
from torch import Tensor, nn


def speed_up_lora(model: Any) -> None:
    """Layers of any other kind keep peft's own forward. Parameters and their names stay as they are."""
    for layer in model.modules():
        if type(layer) is lora.Linear and type(layer.base_layer) is nn.Linear and not layer.lora_variant:
            (name, *others) = layer.lora_A
            frozen = not any(parameter.requires_grad for parameter in layer.base_layer.parameters())
            no_dropout = isinstance(layer.lora_dropout[name], nn.Identity)
            if name == "default" and not others and frozen and no_dropout and layer.lora_B[name].bias is None:
                layer.forward = partial(_forward, layer, name)


def _forward(layer: Any, name: str, inputs: Tensor) -> Tensor:
    base = layer.base_layer
    if layer.disable_adapters or layer.merged:
        return lora.Linear.forward(layer, inputs)
    flat = inputs.reshape(-1, inputs.shape[-1]).to(base.weight.dtype)
    down, up = layer.lora_A[name].weight, layer.lora_B[name].weight
    return _LoraProduct.apply(flat, base.weight, base.bias, down, up, layer.scaling[name]).unflatten(
        0, inputs.shape[:-1]
    )


class _LoraProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor, scale: float
    ) -> Tensor:
        down, up = down.to(inputs.dtype), up.to(inputs.dtype)  # [rank, in], [out, rank]
        narrow = inputs @ down.T  # [tokens, rank]
        ctx.save_for_backward(inputs, weight, down, up, narrow)
        ctx.scale = scale
        return nn.functional.linear(inputs, weight, bias).addmm_(narrow, up.T, alpha=scale)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, down, up, narrow = ctx.saved_tensors
        # A CPU's library is up to four times faster with the narrow factor laid out this way round, here and below.
        narrow_gradient = (upstream @ up.T.contiguous().T).mul_(ctx.scale)
        input_gradient = (upstream @ weight).addmm_(narrow_gradient, down) if ctx.needs_input_grad[0] else None
        return input_gradient, None, None, narrow_gradient.T @ inputs, ((narrow * ctx.scale).T @ upstream).T, None
