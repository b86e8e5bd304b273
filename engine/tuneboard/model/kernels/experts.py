"""A leaner forward for stacked experts, with or without LoRA, as grouped matrix products in the compute type.

peft adds LoRA's update to the weights in each forward, and autograd then keeps that merged copy of every expert. Here
it is computed through its factors, which stay in peft's layers and in its layout, so the stored adapter is the same
either way. Of the tensors with a row for each token and expert, only the first product's output is saved.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from peft.tuners.lora import ParamWrapper
from peft.tuners.tuners_utils import BaseTunerLayer
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from transformers.integrations.moe import _grouped_linear

from tuneboard.model.hardware import autocast_dtype

#: A grouped matrix product needs every width to be a multiple of 16 bytes.
_ALIGNMENT = 8
_PROJECTIONS = ("gate_up_proj", "up_proj", "down_proj")
_DTYPES = (torch.float32, torch.bfloat16, torch.float16)


def experts_forward(layer: Any) -> Callable[..., Tensor] | None:
    """Return a leaner forward if the layer is experts of transformers' common kind, or LoRA on them."""
    experts = _experts_in(layer)
    if not hasattr(experts, "has_post_expert_norm") or not _wrappers(layer).keys() <= set(_PROJECTIONS):
        return None
    weights = [getattr(experts, name, None) for name in (_first_projection(experts), "down_proj")]
    return partial(_run_experts, layer) if all(map(_suits_grouped_product, weights)) else None


def router_forward(layer: Any) -> Callable[..., Any] | None:
    """Return a forward for LoRA on a router's matrix. peft's changes the router's class during each call."""
    is_wrapped_once = type(layer) is ParamWrapper and not isinstance(layer.base_layer, BaseTunerLayer)
    is_matrix = is_wrapped_once and layer.get_param().ndim == 2 and layer.get_param().dtype in _DTYPES
    return partial(_run_router, layer) if is_matrix else None


def _run_router(layer: Any, *arguments: Any, **options: Any) -> Any:
    if layer.disable_adapters or layer.merged:
        return ParamWrapper.forward(layer, *arguments, **options)
    updates = [layer.get_delta_weight(name) for name in layer.active_adapters if name in layer.lora_A]
    router = copy.copy(layer.base_layer)  # It shares the hooks that collect the router's logits.
    vars(router).pop("forward", None)
    vars(router)[layer.parameter_name] = sum(updates, layer.get_param())
    return router(*arguments, **options)


def _suits_grouped_product(weight: Any) -> bool:
    is_plain = isinstance(weight, Tensor) and weight.ndim == 3 and weight.dtype in _DTYPES
    return is_plain and not any(width % _ALIGNMENT for width in weight.shape[1:])


def _experts_in(layer: Any) -> Any:
    return layer.get_base_layer() if type(layer) is ParamWrapper else layer


def _first_projection(experts: Any) -> str:
    return "gate_up_proj" if experts.has_gate else "up_proj"


def _wrappers(layer: Any) -> dict[str, Any]:
    """Return peft's layers by the parameter that they adapt. It nests them, one for each parameter."""
    return {layer.parameter_name: layer, **_wrappers(layer.base_layer)} if isinstance(layer, ParamWrapper) else {}


def _run_experts(layer: Any, hidden: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
    """Return [tokens, hidden], from such states and from the router's choices and weights of [tokens, top k]."""
    experts, wrappers = _experts_in(layer), _wrappers(layer)
    # Without an adapter or a backward pass there is nothing to save, and transformers has kernels for a few tokens.
    is_plain = (layer.disable_adapters or layer.merged) if wrappers else not torch.is_grad_enabled()
    if is_plain:
        return type(layer).forward(layer, hidden, top_k_index, top_k_weights)
    dtype = autocast_dtype(hidden.device, experts.down_proj.dtype)
    # One row for each token and expert that it goes to, sorted by expert.
    expert_of_row, order = top_k_index.flatten().sort(stable=True)
    token_of_row = order // top_k_index.shape[1]
    row_weights = top_k_weights.flatten().index_select(0, order)[:, None]
    every_expert = torch.arange(len(experts.down_proj), device=hidden.device)
    ends = torch.searchsorted(expert_of_row, every_expert, right=True, out_int32=True)

    def project(name: str, make_rows: Callable[..., Tensor], *sources: Tensor) -> Tensor:
        """Multiply the rows that `make_rows` makes from the sources. Backward makes them again."""
        adapters = _adapters(wrappers[name], dtype) if name in wrappers else []
        weight = getattr(experts, name)

        def products(*sources: Tensor) -> tuple[list[Tensor], Tensor]:
            rows = make_rows(*sources).to(dtype)
            low_ranks = [_grouped_linear(rows, lora_a, ends) for lora_a, _, _ in adapters]
            # Recomputing stops once it has the last operation's inputs, so this wide product must come last.
            return low_ranks, _grouped_linear(rows, weight.to(dtype), ends, None, experts.is_transposed)

        if torch.is_grad_enabled():
            low_ranks, output = checkpoint(products, *sources, use_reentrant=False, preserve_rng_state=False)
        else:
            low_ranks, output = products(*sources)
        for low_rank, (_, lora_b, scale) in zip(low_ranks, adapters, strict=True):
            output = output.add_(_grouped_linear(low_rank * scale, lora_b, ends))
        return output.add_(getattr(experts, f"{name}_bias")[expert_of_row]) if experts.has_bias else output

    activate = experts._apply_gate if experts.has_gate else experts.act_fn
    inner = project(_first_projection(experts), lambda states: states.index_select(0, token_of_row), hidden)
    if experts.has_bias or experts.has_post_expert_norm:
        rows = project("down_proj", activate, inner)
        rows = experts._apply_post_expert_norm(rows, expert_of_row) if experts.has_post_expert_norm else rows
        rows = rows * row_weights
    else:  # The product is linear, so the router's weights can go in before it, and its output need not be saved.
        rows = project("down_proj", lambda inner, weights: activate(inner) * weights, inner, row_weights)
    return rows.index_select(0, order.argsort()).unflatten(0, top_k_index.shape).sum(1).to(hidden.dtype)


def _adapters(wrapper: Any, dtype: torch.dtype) -> list[tuple[Tensor, Tensor, float]]:
    names = [name for name in wrapper.active_adapters if name in wrapper.lora_A]
    return [(*_factors(wrapper, name, dtype), wrapper.scaling[name]) for name in names]


def _factors(wrapper: Any, adapter: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Return A as [experts, rank, in] and B as [experts, out, rank], with zeros to fill up the rank."""
    lora_a = wrapper.lora_A[adapter].weight.to(dtype).unflatten(0, (wrapper.num_experts, -1))
    lora_b = wrapper.lora_B[adapter].weight.to(dtype).unflatten(1, (-1, wrapper.num_experts)).permute(2, 0, 1)
    missing = -lora_a.shape[1] % _ALIGNMENT
    if missing:
        lora_a, lora_b = functional.pad(lora_a, (0, 0, 0, missing)), functional.pad(lora_b, (0, missing))
    return lora_a, lora_b.contiguous()
