"""Autograd functions for a linear layer and a gated MLP, with a base weight that is frozen, trained or quantized.

They save a weight only as it is stored, and cast or dequantize it again in backward. LoRA is computed in the compute
type and added in place, where peft makes an fp32 copy of the input and several temporary outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tuneboard.model.kernels import elementwise
from tuneboard.model.kernels.elementwise import Activation


class Weights(NamedTuple):
    """A layer's tensors, as a tuple, since an autograd function must take them one by one."""

    weight: Tensor  # [out, in], unless it is packed into 4 bits
    bias: Tensor | None
    lora_a: Tensor | None = None  # [rank, in]
    lora_b: Tensor | None = None  # [out, rank]


class Source(NamedTuple):
    """What backward gets a layer's input from: the input itself, or the input of the norm before it.

    The norm saves that anyway, so that its output need not be saved too.
    """

    tensor: Tensor
    remake: Callable[[Tensor], Tensor] = lambda inputs: inputs


class _Saved(NamedTuple):
    """What backward needs of a layer besides its input. A and B are in the compute type."""

    weight: Tensor
    lora_a: Tensor | None = None
    lora_b: Tensor | None = None
    low_rank: Tensor | None = None  # [tokens, rank], already scaled
    kept: Tensor | None = None  # [tokens, in], dropout's mask


@dataclass(frozen=True)
class Linear:
    """All about a layer that is no tensor for autograd, and the layer's arithmetic."""

    trains_weight: bool = False
    trains_bias: bool = False
    has_lora: bool = False
    scale: float = 1.0
    dropout: float = 0.0
    #: bitsandbytes' `QuantState` of a 4-bit weight, or the scales of an 8-bit weight's rows.
    quantization: Any = None

    @property
    def reads_inputs(self) -> bool:
        """Whether backward needs the layer's input."""
        return self.trains_weight or self.has_lora

    def forward(self, inputs: Tensor, weights: Weights) -> tuple[Tensor, _Saved]:
        dtype = inputs.dtype
        bias = None if weights.bias is None else weights.bias.to(dtype)
        if self._is_4bit:  # This has kernels for a few tokens that never unpack the weight.
            from bitsandbytes import matmul_4bit

            output = matmul_4bit(inputs, weights.weight, self.quantization, bias=bias)
        else:
            output = nn.functional.linear(inputs, self._matrix(weights.weight, dtype), bias)
        if weights.lora_a is None or weights.lora_b is None:
            return output, _Saved(weights.weight)
        lora_a, lora_b = weights.lora_a.to(dtype), weights.lora_b.to(dtype)
        dropped, kept = torch.native_dropout(inputs, self.dropout, True) if self.dropout else (inputs, None)
        # A CPU's library is up to four times faster with the thin matrix first, in all the products with A and B.
        low_rank = (lora_a @ dropped.T).mul_(self.scale).T
        return output.addmm_(low_rank, lora_b.T), _Saved(weights.weight, lora_a, lora_b, low_rank, kept)

    def low_rank_gradient(self, grad_output: Tensor, saved: _Saved) -> Tensor | None:
        """Return the gradient of A's output, with dropout's factor in it."""
        if saved.lora_b is None:
            return None
        return (saved.lora_b.T @ grad_output.T).mul_(self.scale / (1 - self.dropout)).T

    def input_gradient(
        self, grad_output: Tensor, grad_low_rank: Tensor | None, saved: _Saved, onto: Tensor | None = None
    ) -> Tensor:
        """Return the gradient of the layer's input, added in place to `onto` if that is given."""
        matrix = self._matrix(saved.weight, grad_output.dtype)
        total = grad_output @ matrix if onto is None else onto.addmm_(grad_output, matrix)
        if grad_low_rank is None or saved.lora_a is None:
            return total
        if saved.kept is None:
            return total.addmm_(grad_low_rank, saved.lora_a)
        return total.addcmul_(grad_low_rank @ saved.lora_a, saved.kept)

    def weight_gradients(
        self, grad_output: Tensor, grad_low_rank: Tensor | None, inputs: Tensor, saved: _Saved
    ) -> tuple[Tensor | None, ...]:
        """Return a gradient, or None, for each field of `Weights`."""
        grad_weight = grad_output.T @ inputs if self.trains_weight else None
        grad_bias = grad_output.sum(0) if self.trains_bias else None
        if grad_low_rank is None or saved.low_rank is None:
            return grad_weight, grad_bias, None, None
        grad_a = grad_low_rank.T @ (inputs if saved.kept is None else inputs * saved.kept)
        return grad_weight, grad_bias, grad_a, (saved.low_rank.T @ grad_output).T

    @property
    def _is_4bit(self) -> bool:
        return self.quantization is not None and not isinstance(self.quantization, Tensor)

    def _matrix(self, weight: Tensor, dtype: torch.dtype) -> Tensor:
        if self.quantization is None:
            return weight.to(dtype)
        if self._is_4bit:
            from bitsandbytes.functional import dequantize_4bit

            return dequantize_4bit(weight.data.view(-1, 1), self.quantization).to(dtype)
        return weight.data.to(dtype).mul_(self.quantization[:, None] / 127)


class FusedLinear(torch.autograd.Function):
    """Takes inputs of [tokens, in] in the compute type, their `Source`, a `Linear`, and the fields of `Weights`."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, source: Source, layer: Linear, *tensors: Any) -> Tensor:
        output, saved = layer.forward(inputs, Weights(*tensors))
        ctx.save_for_backward(source.tensor if layer.reads_inputs else None, *saved)
        ctx.layer, ctx.remake = layer, source.remake
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        source, *tensors = ctx.saved_tensors
        inputs = _inputs_from(source, ctx.remake, grad_output.dtype)
        layer, saved = ctx.layer, _Saved(*tensors)
        grad_low_rank = layer.low_rank_gradient(grad_output, saved)
        grad_inputs = layer.input_gradient(grad_output, grad_low_rank, saved) if ctx.needs_input_grad[0] else None
        return grad_inputs, None, None, *layer.weight_gradients(grad_output, grad_low_rank, inputs, saved)


class GatedMlp(torch.autograd.Function):
    """Computes down(activation(gate(x)) * up(x)). It saves two tensors as wide as `up`, where autograd saves four."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, source: Source, activation: Activation, layers: tuple[Linear, ...], *tensors: Any
    ) -> Tensor:
        gate, up, down = layers
        gate_weights, up_weights, down_weights = _by_layer(Weights, tensors)
        gates, of_gate = gate.forward(inputs, gate_weights)
        values, of_up = up.forward(inputs, up_weights)
        output, of_down = down.forward(elementwise.gated_product(gates, values, activation), down_weights)
        reads_inputs = gate.reads_inputs or up.reads_inputs
        ctx.save_for_backward(source.tensor if reads_inputs else None, gates, values, *of_gate, *of_up, *of_down)
        ctx.activation, ctx.layers, ctx.remake = activation, layers, source.remake
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        source, gates, values, *tensors = ctx.saved_tensors
        gate, up, down = ctx.layers
        of_gate, of_up, of_down = _by_layer(_Saved, tensors)

        grad_low_rank = down.low_rank_gradient(grad_output, of_down)
        grad_product = down.input_gradient(grad_output, grad_low_rank, of_down)
        grad_gates, grad_values, product = elementwise.gated_product_backward(
            grad_product, gates, values, ctx.activation
        )
        down_gradients = down.weight_gradients(grad_output, grad_low_rank, product, of_down)
        del grad_product, product

        inputs, grad_inputs = _inputs_from(source, ctx.remake, grad_output.dtype), None
        gradients: list[Tensor | None] = []
        for layer, saved, gradient in ((gate, of_gate, grad_gates), (up, of_up, grad_values)):
            grad_low_rank = layer.low_rank_gradient(gradient, saved)
            gradients += layer.weight_gradients(gradient, grad_low_rank, inputs, saved)
            if ctx.needs_input_grad[0]:
                grad_inputs = layer.input_gradient(gradient, grad_low_rank, saved, onto=grad_inputs)
        return grad_inputs, None, None, None, *gradients, *down_gradients


def _inputs_from(source: Tensor | None, remake: Callable[[Tensor], Tensor], dtype: torch.dtype) -> Any:
    return None if source is None else remake(source).flatten(0, -2).to(dtype)


def _by_layer(kind: Any, tensors: Any) -> list[Any]:
    size = len(kind._fields)
    return [kind(*tensors[start : start + size]) for start in range(0, len(tensors), size)]
