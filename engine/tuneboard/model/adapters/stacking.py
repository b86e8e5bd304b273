"""Stacks frozen LoRA updates beneath the trained adapter: earlier adapters, and the negative of PiSSA's start.

Nothing is merged into the base weights. So they are neither rounded nor copied, they may be quantized, and the whole is
one LoRA adapter of a higher rank on the original model, which is what gets saved.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import torch
from peft import LoraConfig, PeftModel
from peft.tuners import lora
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils.other import AuxiliaryTrainingWrapper
from torch import Tensor

from tuneboard.data.model_changes import ModelChanges
from tuneboard.messages import InputError
from tuneboard.model.adapters.stored import PREFIX, StoredAdapter, rewrites_base
from tuneboard.model.structure import in_any

#: The names that peft knows the adapters by.
TRAINED = "default"
PISSA_START = "pissa_start"
_EARLIER = "earlier_"


@dataclass
class AdapterStack:
    """What a saved adapter holds beside the trained tensors. These are copies, since the model's may become shards."""

    changes: ModelChanges = field(default_factory=ModelChanges)
    #: The frozen LoRA A and B matrices, by the names of their parameters.
    factors: dict[str, Tensor] = field(default_factory=dict)
    #: Tensors that adapters put in the place of the base model's, by their names there.
    weights: dict[str, Tensor] = field(default_factory=dict)
    #: The modules that were replaced whole.
    modules: list[str] = field(default_factory=list)


def adapter_stack_of(model: Any) -> AdapterStack:
    return model.__dict__.setdefault("adapter_stack", AdapterStack())


def lora_layers(model: Any) -> dict[str, Any]:
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, lora.LoraLayer)}


def factor_names(layer: Any, adapter: str) -> tuple[str, str]:
    """Return the names of an adapter's A and B matrices within this layer."""
    if adapter in layer.lora_embedding_A:
        return f"lora_embedding_A.{adapter}", f"lora_embedding_B.{adapter}"
    return f"lora_A.{adapter}.weight", f"lora_B.{adapter}.weight"


def require_plain_lora(adapter: StoredAdapter) -> None:
    """Refuse to stack an adapter whose update is not simply B @ A, since it cannot be joined with others."""
    config = adapter.config
    others = ("use_dora", "lora_bias", "layer_replication", "trainable_token_indices", "alora_invocation_tokens")
    if type(config) is not LoraConfig or rewrites_base(config) or any(getattr(config, key) for key in others):
        raise InputError("method.cannot_stack", adapter=adapter.name)


def add_earlier_adapters(model: Any, stack: AdapterStack, adapters: list[StoredAdapter]) -> None:
    """Give a peft model its `stack`, and add these adapters frozen. Their whole modules are in the base already."""
    model.adapter_stack = stack
    if not adapters:
        return
    on_meta = next(model.parameters()).is_meta
    whole = [name for name, module in model.named_modules() if isinstance(module, AuxiliaryTrainingWrapper)]
    whole += [PREFIX + name for name in stack.modules]
    for number, adapter in enumerate(adapters):
        for key in adapter.tensors:
            if in_any(key, whole):
                raise InputError("method.whole_and_lora", name=key.removeprefix(PREFIX).partition(".lora_")[0])
        config = copy(adapter.config)
        config.modules_to_save = None
        config.lora_dropout = 0.0
        config.bias = "none"
        config.inference_mode = True
        config.ensure_weight_tying = False
        config.init_lora_weights = True
        with adapter.explaining_mismatch():
            PeftModel.add_adapter(model, f"{_EARLIER}{number}", config)  # a classifier's override would copy its head
        if not on_meta:
            adapter.load_into(model, f"{_EARLIER}{number}", adapter.tensors)
    for name, layer in lora_layers(model).items():
        if in_any(name, whole) or layer.lora_variant:
            raise InputError("method.whole_and_lora", name=name.removeprefix(PREFIX))


@torch.no_grad()
def init_pissa(model: Any, iterations: int) -> None:
    """Start the trained adapter from each weight's principal components, and cancel that by a frozen copy.

    peft would subtract them from the base weights instead. Stacked experts, embeddings and convolutions keep LoRA's
    usual start.
    """
    config = copy(model.peft_config[TRAINED])
    config.lora_dropout = 0.0
    for layer in lora_layers(model).values():
        if type(layer) is not lora.Linear or TRAINED not in layer.r:
            continue
        weight = layer.base_layer.weight
        earlier = [name for name in layer.r if name != TRAINED]
        if layer.r[TRAINED] > min(weight.shape):
            raise InputError("method.pissa_rank", most=min(weight.shape))
        layer.update_layer(PISSA_START, layer.r[TRAINED], lora_alpha=layer.lora_alpha[TRAINED], config=config)
        layer.lora_A[PISSA_START].float()
        layer.lora_B[PISSA_START].float()
        if weight.is_meta:
            continue
        original = weight.data
        weight.data = sum(map(layer.get_delta_weight, earlier), original.float())
        layer.pissa_init(TRAINED, "pissa" if iterations == -1 else f"pissa_niter_{iterations}")
        weight.data = original  # in place of peft's residual
        for factors, sign in ((layer.lora_A, 1), (layer.lora_B, -1)):
            factors[TRAINED].weight.data = factors[TRAINED].weight.data.contiguous()
            factors[PISSA_START].weight.copy_(sign * factors[TRAINED].weight)


def activate(model: Any, trained: set[str]) -> None:
    """Switch on every stacked adapter, record the frozen ones, and leave only the `trained` parameters trainable."""
    frozen = adapter_stack_of(model).factors
    for name, layer in lora_layers(model).items():
        layer._active_adapter = list(layer.r)
        for adapter in layer.r.keys() - {TRAINED}:
            for factor in factor_names(layer, adapter):
                tensor = layer.get_parameter(factor).detach()
                frozen[f"{name}.{factor}"] = tensor if tensor.is_meta else tensor.to("cpu", copy=True)
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name in trained)


@contextmanager
def reference_model(model: Any, only: Any = None) -> Iterator[None]:
    """Switch off the trained adapter for a while, so that the model computes its base under any earlier adapters.

    It only sets switches. peft's `disable_adapter` also changes `requires_grad`, which sharded back ends remember.
    `only` limits it to one of the model's modules.
    """
    if rewrites_base(model.peft_config[TRAINED]):
        raise InputError("method.no_reference")
    modules = (model if only is None else only).modules()
    layers = [layer for layer in modules if isinstance(layer, BaseTunerLayer | AuxiliaryTrainingWrapper)]
    before: list[tuple[Any, Any, bool]] = [(layer, layer._active_adapter, layer._disable_adapters) for layer in layers]
    for layer, _, _ in before:
        earlier = [name for name in layer.active_adapters if name.startswith(_EARLIER)]
        if earlier:
            layer._active_adapter = earlier
        else:
            layer._disable_adapters = True
    try:
        yield
    finally:
        for layer, active, disabled in before:
            layer._active_adapter, layer._disable_adapters = active, disabled
