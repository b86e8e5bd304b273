"""A gated feed-forward block under LoRA as one function. It keeps two of its four wide tensors for backward."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tuneboard.model.fast_lora import Factors, is_switched_off, lora_forward, scale_of
from tuneboard.model.recognition import behaves_like

_LAYERS = ("gate_proj", "up_proj", "down_proj")


class _Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    #: From the output's gradient and the input.
    backward: Callable[[Tensor, Tensor], Tensor]


_ACTIVATIONS = (
    _Activation(nn.functional.silu, torch.ops.aten.silu_backward),
    _Activation(
        partial(nn.functional.gelu, approximate="tanh"), partial(torch.ops.aten.gelu_backward, approximate="tanh")
    ),
)


def mlp_forward(block: Any) -> Callable[[Tensor], Tensor] | None:
    """None unless the block is down(activation(gate(x)) * up(x)), with plain LoRA on all three."""
    if not all(lora_forward(getattr(block, name, None)) for name in _LAYERS):
        return None
    others = (module for name, module in block.named_children() if name not in _LAYERS)
    if any(True for module in others for _ in module.parameters()):
        return None
    # Any three different functions tell how the block combines its layers.
    gate, up, down = (lambda x: x + 1), (lambda x: x.flip(-1)), (lambda x: x.roll(1, -1))
    stand_ins = dict(zip(_LAYERS, (gate, up, down), strict=True))

    def formula(activation: _Activation, inputs: Tensor) -> Tensor:
        return down(activation.forward(gate(inputs)) * up(inputs))

    for activation in _ACTIVATIONS:
        if behaves_like(block, stand_ins, 64, partial(formula, activation)):
            return partial(_forward, block, activation)
    return None


def _forward(block: Any, activation: _Activation, inputs: Tensor) -> Tensor:
    layers = [getattr(block, name) for name in _LAYERS]
    if any(map(is_switched_off, layers)):
        return type(block).forward(block, inputs)
    tensors = [tensor for layer in layers for tensor in Factors.of(layer)]
    flat = inputs.reshape(-1, inputs.shape[-1]).to(layers[0].base_layer.weight.dtype)
    return _GatedMlp.apply(flat, activation, tuple(map(scale_of, layers)), *tensors).unflatten(0, inputs.shape[:-1])


def _by_layer(tensors: Any) -> list[Factors]:
    size = len(Factors._fields)
    return [Factors(*tensors[start : start + size]) for start in range(0, len(tensors), size)]


class _GatedMlp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, activation: _Activation, scales: tuple[float, ...], *tensors: Any) -> Tensor:
        gate, up, down = (factors.cast() for factors in _by_layer(tensors))
        gates, gate_narrow = gate.forward(inputs, scales[0])
        values, up_narrow = up.forward(inputs, scales[1])
        output, down_narrow = down.forward(activation.forward(gates).mul_(values), scales[2])
        ctx.save_for_backward(inputs, gates, values, gate_narrow, up_narrow, down_narrow, *gate, *up, *down)
        ctx.activation, ctx.scales = activation, scales
        return output

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, gates, values, gate_narrow, up_narrow, down_narrow, *tensors = ctx.saved_tensors
        (gate, up, down), scales = _by_layer(tensors), ctx.scales
        opened = ctx.activation.forward(gates)
        of_down_narrow, of_down = down.backward(upstream, opened * values, down_narrow, scales[2])
        of_product = down.input_gradient(upstream, of_down_narrow)
        of_values = opened.mul_(of_product)
        of_gates = ctx.activation.backward(of_product.mul_(values), gates)
        of_gate_narrow, of_gate = gate.backward(of_gates, inputs, gate_narrow, scales[0])
        of_up_narrow, of_up = up.backward(of_values, inputs, up_narrow, scales[1])
        of_inputs = None
        if ctx.needs_input_grad[0]:
            of_inputs = up.input_gradient(of_values, of_up_narrow, onto=gate.input_gradient(of_gates, of_gate_narrow))
        return of_inputs, None, None, *of_gate, *of_up, *of_down
