"""Finds the modules that have a faster and leaner forward: RMS norms, rotary embeddings, linear layers, MLPs, experts.

`FastLayers` replaces only a module's `forward`, so the module stays in place with its parameters and their names.
A module is recognized by what it computes, because model families give one class name to different formulas.
"""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, get_args

import torch
from peft.tuners import lora
from torch import Tensor, nn

from tuneboard.model.hardware import autocast_dtype
from tuneboard.model.kernels import elementwise
from tuneboard.model.kernels.elementwise import Activation
from tuneboard.model.kernels.experts import experts_forward, router_forward
from tuneboard.model.kernels.linear_layers import FusedLinear, GatedMlp, Linear, Source, Weights
from tuneboard.model.kernels.rotary import attention_forward
from tuneboard.model.quantization import is_quantized

#: The scales of the inputs for `behaves_like`. An epsilon shows in the smallest, and a clamp in the largest.
_PROBE_MAGNITUDES = (1e-3, 1.0, 3.0, 1e3)
_ADAPTER = "default"
#: What families call a gated MLP's gate, up and down layers.
_MLP_LAYERS = (("gate_proj", "up_proj", "down_proj"), ("w1", "w3", "w2"))
#: The attribute through which a norm's output tells the next layer how it can be computed again.
_NORM_SOURCE = "tuneboard_source"


class FastLayers:
    """Finds the modules of a model that have a faster forward, and switches those forwards on and off."""

    def __init__(self, model: nn.Module) -> None:
        unpatched = (module for module in model.modules() if "forward" not in vars(module))
        finders = (linear_forward, mlp_forward, norm_forward, attention_forward, experts_forward, router_forward)
        found = ((module, find(module)) for module in unpatched for find in finders)
        self._forwards = {module: forward for module, forward in found if forward}
        self.in_use = False

    def use(self, wanted: bool) -> None:
        for module, forward in self._forwards.items():
            if wanted:
                module.forward = forward
            else:
                vars(module).pop("forward", None)
        self.in_use = wanted

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Use the model's own forwards for a while."""
        before = self.in_use
        self.use(False)
        try:
            yield
        finally:
            self.use(before)


def behaves_like(module: Any, replacements: dict[str, Any], width: int, formula: Callable[[Tensor], Tensor]) -> bool:
    """Return whether a module's forward, in training mode, computes `formula` on inputs of this width.

    It runs on a copy with the `replacements` as attributes, so the module's weights may be offloaded or on `meta`.
    """
    forward = type(module).forward
    drops_out = any(isinstance(child, torch.nn.Dropout) and child.p for child in module.children())
    if drops_out or len(inspect.signature(forward).parameters) != 2:
        return False
    clone = copy.copy(module)
    # transformers may have given an activation a kernel that runs on a GPU only.
    children = {name: partial(type(child).forward, child) for name, child in module.named_children()}
    vars(clone).update(children | replacements, training=True)
    with torch.device("cpu"), torch.random.fork_rng(devices=[]):
        inputs = torch.tensor(_PROBE_MAGNITUDES)[None, :, None] * torch.arange(width).sin()
        try:
            return torch.allclose(forward(clone, inputs), formula(inputs), rtol=1e-5, atol=1e-6)
        except Exception:  # It needs more than the replacements offer, so it computes something else.
            return False


def norm_forward(norm: Any) -> Callable[[Tensor], Tensor] | None:
    """Return a faster forward if the module computes weight * x / rms(x), or the same with 1 + weight as in Gemma."""
    weight = getattr(norm, "weight", None)
    epsilon = getattr(norm, "variance_epsilon", None) or getattr(norm, "eps", None)
    if not isinstance(epsilon, float) or not isinstance(weight, Tensor) or weight.ndim != 1:
        return None
    if len([*norm.parameters(), *norm.buffers()]) != 1:
        return None
    sample = torch.linspace(-1, 2, len(weight), device="cpu", dtype=torch.float32)
    for offset in (0, 1):
        formula = partial(nn.functional.rms_norm, normalized_shape=sample.shape, weight=sample + offset, eps=epsilon)
        if behaves_like(norm, {"weight": sample}, len(sample), formula):
            return partial(_run_norm, norm, epsilon, offset, _follows_inputs_dtype(norm))
    return None


def _follows_inputs_dtype(norm: Any) -> bool:
    """Return whether a norm with an fp32 weight gives 16 bits for 16 bits, as Gemma's does and Llama's does not."""
    clone = copy.copy(norm)
    vars(clone).update(weight=torch.ones(len(norm.weight), device="cpu", dtype=torch.float32))
    try:
        return type(norm).forward(clone, clone.weight[None, None].bfloat16()).dtype == torch.bfloat16
    except RuntimeError:  # It takes only its weight's dtype.
        return True


def _run_norm(norm: Any, epsilon: float, offset: int, follows_inputs: bool, inputs: Tensor) -> Tensor:
    weight, device_type = norm.weight, inputs.device.type
    if device_type not in ("cpu", "cuda"):
        return type(norm).forward(norm, inputs)
    dtype = inputs.dtype if follows_inputs else torch.promote_types(inputs.dtype, weight.dtype)
    if offset:
        weight = weight.float() + offset  # In 16 bits the sum would lose most of a small weight.
    output = _normalize(inputs, weight, epsilon, dtype)
    if torch.is_grad_enabled() and inputs.ndim > 1:
        # The weight is copied, since a sharded one may be gone by the time that the next layer's backward runs.
        remake = partial(_normalize, weight=weight.detach().clone(), epsilon=epsilon, dtype=dtype)
        setattr(output, _NORM_SOURCE, (Source(inputs.detach(), remake), output._version))
    return output


def _normalize(inputs: Tensor, weight: Tensor, epsilon: float, dtype: torch.dtype) -> Tensor:
    with torch.autocast(inputs.device.type, enabled=False):
        if inputs.is_cuda and weight.dtype == inputs.dtype:  # Only for this does torch have a kernel.
            return nn.functional.rms_norm(inputs, weight.shape, weight, epsilon)
        return _RmsNorm.apply(inputs, weight, epsilon, dtype)


class _RmsNorm(torch.autograd.Function):
    """Saves its input for backward as it is, where the models' own norms save an fp32 copy."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, epsilon: float, dtype: torch.dtype) -> Tensor:
        output, inverse_rms = elementwise.rms_norm(_rows(inputs), weight, epsilon, dtype)
        ctx.save_for_backward(inputs, weight, inverse_rms)
        return output.view(inputs.shape).detach()  # Autograd would forbid the model to change a view in place.

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, inverse_rms = ctx.saved_tensors
        grad_inputs, grad_weight = elementwise.rms_norm_backward(
            _rows(grad_output), _rows(inputs), weight, inverse_rms, ctx.needs_input_grad[1]
        )
        return grad_inputs.view(inputs.shape), grad_weight, None, None


def _rows(states: Tensor) -> Tensor:
    return states.reshape(-1, states.shape[-1])


def is_plain_lora(layer: Any) -> bool:
    """Return whether this is one plain LoRA adapter, with or without dropout, on a plain or quantized linear layer."""
    is_linear = type(layer) is lora.Linear and type(layer.base_layer) is nn.Linear
    is_quantized_linear = type(layer).__module__ == "peft.tuners.lora.bnb" and is_quantized(layer.base_layer)
    if not (is_linear or is_quantized_linear) or layer.lora_variant or list(layer.lora_A) != [_ADAPTER]:
        return False
    return layer.lora_B[_ADAPTER].bias is None and getattr(layer.lora_dropout[_ADAPTER], "p", 0) < 1


def linear_forward(layer: Any) -> Callable[[Tensor], Tensor] | None:
    """Return a faster forward for plain LoRA, an 8-bit layer or a trained `nn.Linear`, and otherwise None."""
    if is_plain_lora(layer) or type(layer).__name__ == "Linear8bitLt":
        return partial(_run_linear, layer)
    return partial(_run_trained_linear, layer) if type(layer) is nn.Linear and layer.weight.requires_grad else None


def _is_switched_off(layer: Any) -> bool:
    if not isinstance(layer, lora.LoraLayer):
        return False
    uses_another = len(layer.lora_A) > 1 or _ADAPTER not in layer.active_adapters  # one that was loaded later
    return bool(layer.disable_adapters or layer.merged or uses_another)


def _describe(layer: Any) -> tuple[Linear, Weights]:
    """Read a layer as it is now. A back end or an offload may swap its tensors between two calls."""
    has_lora = isinstance(layer, lora.LoraLayer)
    base = layer.base_layer if has_lora else layer
    weight, bias, quantization = base.weight, base.bias, None
    if type(base).__name__ == "Linear4bit":  # Sharding keeps the module's reference, and loses the weight's.
        quantization = getattr(weight, "quant_state", None) or base.quant_state
    elif type(base).__name__ == "Linear8bitLt":  # Its own forward moves the scales to its state.
        quantization = weight.SCB if base.state.SCB is None else base.state.SCB
    trains = (weight.requires_grad, bias is not None and bias.requires_grad)
    if not has_lora:
        return Linear(*trains, quantization=quantization), Weights(weight, bias)
    dropout = layer.lora_dropout[_ADAPTER]
    rate = getattr(dropout, "p", 0.0) if dropout.training else 0.0
    weights = Weights(weight, bias, layer.lora_A[_ADAPTER].weight, layer.lora_B[_ADAPTER].weight)
    return Linear(*trains, True, layer.scaling[_ADAPTER], rate, quantization), weights


def _prepared(inputs: Tensor, weight: Tensor) -> tuple[Tensor, Source]:
    """Return the inputs as [tokens, width] in the dtype in which the layer would multiply, and what to save of them."""
    dtype = weight.dtype if weight.is_floating_point() else inputs.dtype
    rows = _rows(inputs).to(autocast_dtype(inputs.device, dtype))
    source, version = getattr(inputs, _NORM_SOURCE, (None, None))
    if source is not None and version == inputs._version:  # or the model has changed it in place
        return rows, source
    return rows, Source(rows.detach())


def _run_linear(layer: Any, inputs: Tensor) -> Tensor:
    if _is_switched_off(layer):
        return type(layer).forward(layer, inputs)
    linear, weights = _describe(layer)
    output = FusedLinear.apply(*_prepared(inputs, weights.weight), linear, *weights)
    return output.view(*inputs.shape[:-1], output.shape[-1])


def _run_trained_linear(layer: Any, inputs: Tensor) -> Tensor:
    """Under autocast, the layer's own forward would keep a 16-bit copy of its weight until backward."""
    casts = torch.is_autocast_enabled(inputs.device.type) and layer.weight.dtype == torch.float32
    return _run_linear(layer, inputs) if casts and torch.is_grad_enabled() else nn.Linear.forward(layer, inputs)


def mlp_layers(block: Any) -> list[Any]:
    """Return the gate, up and down layers of a module that has them, and otherwise an empty list."""
    children = dict(block.named_children())
    return next(([children[name] for name in names] for names in _MLP_LAYERS if children.keys() >= set(names)), [])


def mlp_forward(block: Any) -> Callable[[Tensor], Tensor] | None:
    """Return a faster forward if the block is down(activation(gate(x)) * up(x)), with no adapter but plain LoRA."""
    layers = mlp_layers(block)
    if not layers or not all(
        type(layer) is nn.Linear or is_quantized(layer) or is_plain_lora(layer) for layer in layers
    ):
        return None
    if any(True for module in block.children() if module not in layers for _ in module.parameters()):
        return None
    # Any three different functions tell how the block combines its layers.
    gate, up, down = (lambda x: x + 1), (lambda x: x.flip(-1)), (lambda x: x.roll(1, -1))
    name_of = {module: name for name, module in block.named_children()}
    names = [name_of[layer] for layer in layers]
    replacements = dict(zip(names, (gate, up, down), strict=True))

    def formula(activation: Activation, inputs: Tensor) -> Tensor:
        return down(elementwise.activate(gate(inputs), activation) * up(inputs))

    for activation in get_args(Activation):
        if behaves_like(block, replacements, 64, partial(formula, activation)):
            return partial(_run_mlp, block, dict(zip(names, layers, strict=True)), activation)
    return None


def _run_mlp(block: Any, layers: dict[str, Any], activation: Activation, inputs: Tensor) -> Tensor:
    # An adapter that is loaded later puts a layer of its own in the place of a bare one.
    if any(getattr(block, name) is not layer or _is_switched_off(layer) for name, layer in layers.items()):
        return type(block).forward(block, inputs)
    if not torch.is_grad_enabled() and not any(isinstance(layer, lora.LoraLayer) for layer in layers.values()):
        return type(block).forward(block, inputs)  # There is nothing to save, and decoding pays for each call.
    linears, weights = zip(*map(_describe, layers.values()), strict=True)
    tensors = [tensor for of_layer in weights for tensor in of_layer]
    output = GatedMlp.apply(*_prepared(inputs, weights[0].weight), activation, linears, *tensors)
    return output.view(*inputs.shape[:-1], output.shape[-1])
