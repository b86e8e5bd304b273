"""peft's plain LoRA layer with less memory traffic: no fp32 copy of the input, and the update added in place."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from peft.tuners import lora
from torch import Tensor, nn

_NAME = "default"


def lora_forward(layer: Any) -> Callable[[Tensor], Tensor] | None:
    """None for a layer of any other kind."""
    if type(layer) is not lora.Linear or type(layer.base_layer) is not nn.Linear or layer.lora_variant:
        return None
    if list(layer.lora_A) != [_NAME] or layer.lora_B[_NAME].bias is not None:
        return None
    frozen = not any(parameter.requires_grad for parameter in layer.base_layer.parameters())
    return partial(_forward, layer) if frozen and isinstance(layer.lora_dropout[_NAME], nn.Identity) else None


def is_switched_off(layer: Any) -> bool:
    return bool(layer.disable_adapters or layer.merged)


class Factors(NamedTuple):
    """A layer's tensors, in the form in which an autograd function can take them one by one."""

    weight: Tensor  # [out, in]
    bias: Tensor | None
    down: Tensor  # [rank, in]
    up: Tensor  # [out, rank]

    @classmethod
    def of(cls, layer: Any) -> "Factors":
        return cls(
            layer.base_layer.weight, layer.base_layer.bias, layer.lora_A[_NAME].weight, layer.lora_B[_NAME].weight
        )

    def cast(self) -> "Factors":
        return self._replace(down=self.down.to(self.weight.dtype), up=self.up.to(self.weight.dtype))

    def forward(self, inputs: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        """The output, and the [tokens, rank] values that `backward` wants again."""
        narrow = inputs @ self.down.T
        return nn.functional.linear(inputs, self.weight, self.bias).addmm_(narrow, self.up.T, alpha=scale), narrow

    def backward(
        self, upstream: Tensor, inputs: Tensor, narrow: Tensor, scale: float
    ) -> tuple[Tensor, tuple[Tensor | None, ...]]:
        """The gradient of the narrow values, and one for each field."""
        # A CPU's library is up to four times faster with the narrow factor laid out this way round, here and below.
        of_narrow = (upstream @ self.up.T.contiguous().T).mul_(scale)
        return of_narrow, (None, None, of_narrow.T @ inputs, ((narrow * scale).T @ upstream).T)

    def input_gradient(self, upstream: Tensor, of_narrow: Tensor, onto: Tensor | None = None) -> Tensor:
        through_weight = upstream @ self.weight if onto is None else onto.addmm_(upstream, self.weight)
        return through_weight.addmm_(of_narrow, self.down)


def scale_of(layer: Any) -> float:
    return layer.scaling[_NAME]


def _forward(layer: Any, inputs: Tensor) -> Tensor:
    if is_switched_off(layer):
        return lora.Linear.forward(layer, inputs)
    factors = Factors.of(layer)
    flat = inputs.reshape(-1, inputs.shape[-1]).to(factors.weight.dtype)
    return _LoraProduct.apply(flat, scale_of(layer), *factors).unflatten(0, inputs.shape[:-1])


class _LoraProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, scale: float, *tensors: Any) -> Tensor:
        factors = Factors(*tensors).cast()
        output, narrow = factors.forward(inputs, scale)
        ctx.save_for_backward(inputs, narrow, *factors)
        ctx.scale = scale
        return output

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, narrow, *tensors = ctx.saved_tensors
        factors = Factors(*tensors)
        of_narrow, of_factors = factors.backward(upstream, inputs, narrow, ctx.scale)
        return factors.input_gradient(upstream, of_narrow) if ctx.needs_input_grad[0] else None, None, *of_factors
