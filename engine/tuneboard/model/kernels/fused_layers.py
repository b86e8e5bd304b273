"""Faster and leaner forwards for RMS norms, LoRA layers, and gated MLPs and experts under LoRA.

`FastLayers` replaces only a module's `forward`, so the module stays in place with its parameters and their names.
A module is recognized by what it computes, because model families give one class name to different formulas.
"""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from peft.tuners import lora
from torch import Tensor, nn

from tuneboard.model.kernels.expert_lora import experts_forward

#: The scales of the inputs for `behaves_like`. An epsilon shows in the smallest, and a clamp in the largest.
_PROBE_MAGNITUDES = (1e-3, 1.0, 3.0, 1e3)
_ADAPTER = "default"
_MLP_LAYERS = ("gate_proj", "up_proj", "down_proj")


class FastLayers:
    """Finds the modules of a model that have a faster forward, and switches those forwards on and off."""

    def __init__(self, model: nn.Module) -> None:
        unpatched = (module for module in model.modules() if "forward" not in vars(module))
        finders = (lora_forward, mlp_forward, norm_forward, experts_forward)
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
    """Return a faster forward if the module computes weight * x / rms(x), and otherwise None."""
    weight = getattr(norm, "weight", None)
    epsilon = getattr(norm, "variance_epsilon", None)
    if not isinstance(epsilon, float) or not isinstance(weight, Tensor) or weight.ndim != 1:
        return None
    if len([*norm.parameters(), *norm.buffers()]) != 1:
        return None
    sample = torch.linspace(-1, 2, len(weight), device="cpu", dtype=torch.float32)
    formula = partial(nn.functional.rms_norm, normalized_shape=sample.shape, weight=sample, eps=epsilon)
    return partial(_run_norm, norm) if behaves_like(norm, {"weight": sample}, len(sample), formula) else None


def _run_norm(norm: Any, inputs: Tensor) -> Tensor:
    weight = norm.weight
    device_type = inputs.device.type
    if weight.dtype != inputs.dtype or device_type not in ("cpu", "cuda"):
        return type(norm).forward(norm, inputs)
    with torch.autocast(device_type, enabled=False):
        if inputs.is_cuda:  # only there does torch have a kernel for it
            return nn.functional.rms_norm(inputs, weight.shape, weight, norm.variance_epsilon)
        return _RmsNorm.apply(inputs, weight, norm.variance_epsilon)


class _RmsNorm(torch.autograd.Function):
    """Saves its input for backward as it is, where the models' own norms save an fp32 copy."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        in_fp32 = inputs.to(torch.float32, copy=True)
        length = torch.linalg.vector_norm(in_fp32, dim=-1, keepdim=True)
        inverse_rms = length.square_().div_(len(weight)).add_(epsilon).rsqrt_()
        ctx.save_for_backward(inputs, weight, inverse_rms)
        return in_fp32.mul_(inverse_rms).to(inputs.dtype).mul_(weight)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, inverse_rms = ctx.saved_tensors
        normed = inputs.to(torch.float32, copy=True).mul_(inverse_rms)
        grad_weight = (grad_output * normed).sum_to_size(weight.shape) if ctx.needs_input_grad[1] else None
        grad_normed = (grad_output * weight).float()
        projection = (grad_normed * normed).mean(-1, keepdim=True)
        return grad_normed.addcmul_(normed, projection, value=-1).mul_(inverse_rms), grad_weight, None


def lora_forward(layer: Any) -> Callable[[Tensor], Tensor] | None:
    """Return a faster forward for one plain LoRA adapter, without dropout, on a frozen `nn.Linear`; otherwise None."""
    if type(layer) is not lora.Linear or type(layer.base_layer) is not nn.Linear or layer.lora_variant:
        return None
    if list(layer.lora_A) != [_ADAPTER] or layer.lora_B[_ADAPTER].bias is not None:
        return None
    frozen = not any(parameter.requires_grad for parameter in layer.base_layer.parameters())
    return partial(_run_lora, layer) if frozen and isinstance(layer.lora_dropout[_ADAPTER], nn.Identity) else None


def _is_switched_off(layer: Any) -> bool:
    uses_another = len(layer.lora_A) > 1 or _ADAPTER not in layer.active_adapters  # one that was loaded later
    return bool(layer.disable_adapters or layer.merged or uses_another)


class _LoraWeights(NamedTuple):
    """A LoRA layer's tensors, as a tuple, since an autograd function must take them one by one."""

    weight: Tensor  # [out, in]
    bias: Tensor | None
    lora_a: Tensor  # [rank, in]
    lora_b: Tensor  # [out, rank]

    @classmethod
    def of(cls, layer: Any) -> "_LoraWeights":
        return cls(
            layer.base_layer.weight, layer.base_layer.bias, layer.lora_A[_ADAPTER].weight, layer.lora_B[_ADAPTER].weight
        )

    def cast(self) -> "_LoraWeights":
        """Return the weights with A and B, which are held in fp32, in the base weight's dtype."""
        return self._replace(lora_a=self.lora_a.to(self.weight.dtype), lora_b=self.lora_b.to(self.weight.dtype))

    def forward(self, inputs: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        """Return the output, and the low-rank activations of shape [tokens, rank] that `backward` needs."""
        low_rank = inputs @ self.lora_a.T
        output = nn.functional.linear(inputs, self.weight, self.bias)
        return output.addmm_(low_rank, self.lora_b.T, alpha=scale), low_rank

    def backward(
        self, grad_output: Tensor, inputs: Tensor, low_rank: Tensor, scale: float
    ) -> tuple[Tensor, tuple[Tensor | None, ...]]:
        """Return the gradient of the low-rank activations, and one for each field of this tuple."""
        # A CPU's library is up to four times faster with the thin matrix laid out this way round, here and below.
        grad_low_rank = (grad_output @ self.lora_b.T.contiguous().T).mul_(scale)
        grad_a = grad_low_rank.T @ inputs
        grad_b = ((low_rank * scale).T @ grad_output).T
        return grad_low_rank, (None, None, grad_a, grad_b)

    def input_gradient(self, grad_output: Tensor, grad_low_rank: Tensor, onto: Tensor | None = None) -> Tensor:
        """Return the gradient of the layer's input, added in place to `onto` if that is given."""
        through_weight = grad_output @ self.weight if onto is None else onto.addmm_(grad_output, self.weight)
        return through_weight.addmm_(grad_low_rank, self.lora_a)


def _scale_of(layer: Any) -> float:
    return layer.scaling[_ADAPTER]


def _run_lora(layer: Any, inputs: Tensor) -> Tensor:
    if _is_switched_off(layer):
        return lora.Linear.forward(layer, inputs)
    weights = _LoraWeights.of(layer)
    flat = inputs.reshape(-1, inputs.shape[-1]).to(weights.weight.dtype)
    return _LoraLinear.apply(flat, _scale_of(layer), *weights).unflatten(0, inputs.shape[:-1])


class _LoraLinear(torch.autograd.Function):
    """peft's LoRA layer with less memory traffic: no fp32 copy of the input, and the update is added in place."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, scale: float, *tensors: Any) -> Tensor:
        weights = _LoraWeights(*tensors).cast()
        output, low_rank = weights.forward(inputs, scale)
        ctx.save_for_backward(inputs, low_rank, *weights)
        ctx.scale = scale
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        inputs, low_rank, *tensors = ctx.saved_tensors
        weights = _LoraWeights(*tensors)
        grad_low_rank, grad_weights = weights.backward(grad_output, inputs, low_rank, ctx.scale)
        grad_inputs = weights.input_gradient(grad_output, grad_low_rank) if ctx.needs_input_grad[0] else None
        return grad_inputs, None, *grad_weights


class _Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    #: Takes the output's gradient and the input, and returns the input's gradient.
    backward: Callable[[Tensor, Tensor], Tensor]


_ACTIVATIONS = (
    _Activation(nn.functional.silu, torch.ops.aten.silu_backward),
    _Activation(
        partial(nn.functional.gelu, approximate="tanh"), partial(torch.ops.aten.gelu_backward, approximate="tanh")
    ),
)


def mlp_forward(block: Any) -> Callable[[Tensor], Tensor] | None:
    """Return a faster forward if the block is down(activation(gate(x)) * up(x)) with plain LoRA on all three."""
    if not all(lora_forward(getattr(block, name, None)) for name in _MLP_LAYERS):
        return None
    others = (module for name, module in block.named_children() if name not in _MLP_LAYERS)
    if any(True for module in others for _ in module.parameters()):
        return None
    # Any three different functions tell how the block combines its layers.
    gate, up, down = (lambda x: x + 1), (lambda x: x.flip(-1)), (lambda x: x.roll(1, -1))
    replacements = dict(zip(_MLP_LAYERS, (gate, up, down), strict=True))

    def formula(activation: _Activation, inputs: Tensor) -> Tensor:
        return down(activation.forward(gate(inputs)) * up(inputs))

    for activation in _ACTIVATIONS:
        if behaves_like(block, replacements, 64, partial(formula, activation)):
            return partial(_run_mlp, block, activation)
    return None


def _run_mlp(block: Any, activation: _Activation, inputs: Tensor) -> Tensor:
    layers = [getattr(block, name) for name in _MLP_LAYERS]
    if any(map(_is_switched_off, layers)):
        return type(block).forward(block, inputs)
    tensors = [tensor for layer in layers for tensor in _LoraWeights.of(layer)]
    flat = inputs.reshape(-1, inputs.shape[-1]).to(layers[0].base_layer.weight.dtype)
    return _GatedMlp.apply(flat, activation, tuple(map(_scale_of, layers)), *tensors).unflatten(0, inputs.shape[:-1])


def _by_layer(tensors: Any) -> list[_LoraWeights]:
    size = len(_LoraWeights._fields)
    return [_LoraWeights(*tensors[start : start + size]) for start in range(0, len(tensors), size)]


class _GatedMlp(torch.autograd.Function):
    """Saves two tensors of shape [tokens, intermediate size] for backward, where autograd would save four."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, activation: _Activation, scales: tuple[float, ...], *tensors: Any) -> Tensor:
        gate, up, down = (weights.cast() for weights in _by_layer(tensors))
        gates, gate_low_rank = gate.forward(inputs, scales[0])
        values, up_low_rank = up.forward(inputs, scales[1])
        output, down_low_rank = down.forward(activation.forward(gates).mul_(values), scales[2])
        ctx.save_for_backward(inputs, gates, values, gate_low_rank, up_low_rank, down_low_rank, *gate, *up, *down)
        ctx.activation, ctx.scales = activation, scales
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        inputs, gates, values, gate_low_rank, up_low_rank, down_low_rank, *tensors = ctx.saved_tensors
        gate, up, down = _by_layer(tensors)
        scales = ctx.scales
        activated = ctx.activation.forward(gates)
        grad_down_low_rank, grad_down = down.backward(grad_output, activated * values, down_low_rank, scales[2])
        grad_product = down.input_gradient(grad_output, grad_down_low_rank)
        grad_values = activated.mul_(grad_product)
        grad_gates = ctx.activation.backward(grad_product.mul_(values), gates)
        grad_gate_low_rank, grad_gate = gate.backward(grad_gates, inputs, gate_low_rank, scales[0])
        grad_up_low_rank, grad_up = up.backward(grad_values, inputs, up_low_rank, scales[1])
        grad_inputs = None
        if ctx.needs_input_grad[0]:
            through_gate = gate.input_gradient(grad_gates, grad_gate_low_rank)
            grad_inputs = up.input_gradient(grad_values, grad_up_low_rank, onto=through_gate)
        return grad_inputs, None, None, *grad_gate, *grad_up, *grad_down
