"""Measures a model on the meta device: its parameter counts, and the activations that it saves for each token."""

import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import torch
from peft.tuners.lora import ParamWrapper
from torch import nn
from transformers.pytorch_utils import Conv1D

from tuneboard.backends.megatron.memory import Kind, count_kinds
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.messages import InputError
from tuneboard.model.flops import Flops
from tuneboard.model.kernels import flash_attention
from tuneboard.model.kernels.blocked_attention import saved_attention_weights
from tuneboard.model.kernels.experts import experts_forward
from tuneboard.model.kernels.fused_layers import is_plain_lora, linear_forward, norm_forward
from tuneboard.model.kernels.hybrid_layers import delta_rule_bytes
from tuneboard.model.layer_widths import (
    Saved,
    Tower,
    feed_forward_width,
    is_state_space,
    passing_width,
    recomputed_width,
    saved_inside,
)
from tuneboard.model.loading import load_for_training
from tuneboard.model.memory_budget import row_padding
from tuneboard.model.reentrancy import has_plain_adapter
from tuneboard.model.structure import block_stacks, config_value, layer_positions, transformers_model
from tuneboard.optim.by_parameter import UpdateMemory, state_bytes_per_element
from tuneboard.optim.groups import plan_groups
from tuneboard.optim.optimizers import lean_memory
from tuneboard.optim.rate_rule import starting_rate

#: These read the same tensor as a sibling does, and autograd keeps it once.
_SHARE_THEIR_INPUT = ("k_proj", "v_proj", "up_proj", "w3", "in_proj_z", "in_proj_a", "in_proj_b", "in_proj_ba")
#: In a model with one of these norms before its attention, these layers read a norm's output. If both are fused, that
#: is computed again in backward.
_FIRST_NORMS = ("input_layernorm", "operator_norm")
_AFTER_A_NORM = (*_SHARE_THEIR_INPUT, "q_proj", "qkv_proj", "gate_proj", "gate_up_proj", "w1", "in_proj", "in_proj_qkv")
#: These cannot be packed.
_WITH_ALIBI = ("bloom", "mpt")
#: Written out in Python, so that each intermediate result is kept.
_UNFUSED_ACTIVATIONS = ("gelu_new", "gelu_fast", "gelu_python", "gelu_accurate")


def empty_model(settings: Settings) -> Any:
    """Return the model that a run would train, adapters included, with shapes and no weights."""
    if not settings.model_name_or_path:
        raise InputError("model.none_chosen")
    with warnings.catch_warnings(action="ignore"):
        return load_for_training(
            ModelSpec.from_settings(settings), settings, torch.float32, torch.device("cpu"), placement="meta"
        )


@dataclass(frozen=True)
class Sizes:
    """Counts the elements of a model's parameters, by what a run does with them."""

    frozen: int
    trained: int
    #: The trained matrices of which autocast keeps a 16-bit copy. The fused layers keep none.
    trained_matrices: int
    #: The frozen weights that bitsandbytes can quantize. Stacked experts are not among them.
    quantizable: int
    frozen_in_blocks: int
    largest_block: int
    outside_blocks: int
    largest_trained: int
    optimizer_bytes: int
    #: All of them again, by how Megatron divides them.
    kinds: dict[Kind, int] = field(default_factory=dict, compare=False)
    #: All of them again, by whether they are trained and by the size of their first dimension.
    by_rows: dict[tuple[bool, int], int] = field(default_factory=dict, compare=False)
    #: What GaLore, APOLLO, BAdam or Adam-mini needs, in place of all gradients and `optimizer_bytes`.
    lean: UpdateMemory | None = None
    #: Whether BAdam leaves the head as it is, although it is held as a trained weight.
    idle_head: bool = False

    @property
    def stored_state_bytes(self) -> int:
        """The size of the optimizer's state in a checkpoint."""
        return self.lean.state if self.lean else self.optimizer_bytes

    def padded(self, shards: int) -> "Sizes":
        """Return the counts with the padding that FSDP2 adds for so many processes."""
        frozen = trained = 0
        for (is_trained, rows), elements in self.by_rows.items():
            extra = round(elements * (row_padding(rows, shards) - 1))
            frozen, trained = frozen + extra * (not is_trained), trained + extra * is_trained
        return replace(
            self,
            frozen=self.frozen + frozen,
            trained=self.trained + trained,
            largest_block=round(self.largest_block * (1 + (frozen + trained) / (self.frozen + self.trained))),
            optimizer_bytes=round(self.optimizer_bytes * (1 + trained / self.trained)),
        )

    def frozen_bytes(self, itemsize: int, spec: ModelSpec) -> float:
        """Return the bytes of the frozen weights, with `itemsize` bytes for each element that is not quantized."""
        if not spec.quantization_bit:
            return itemsize * self.frozen
        # At 4 bits, each block of 64 elements also has a scale.
        scale_bytes = 1 if spec.double_quantization else 4
        quantized_bytes = 1 if spec.quantization_bit == 8 else 0.5 + scale_bytes / 64
        return itemsize * (self.frozen - self.quantizable) + quantized_bytes * self.quantizable


def count_sizes(model: Any, settings: Settings | None) -> Sizes:
    """Count a model that is trained with these settings, or without any a frozen one."""
    top = transformers_model(model)
    every = set(model.parameters())
    trained = {parameter for parameter in every if parameter.requires_grad}
    blocks = [set(block.parameters()) for stack in block_stacks(model).values() for block in stack]
    in_blocks = set().union(*blocks)
    linear = {module.weight for module in model.modules() if isinstance(module, nn.Linear | Conv1D)}
    fused = [module for module in model.modules() if type(module) is nn.Linear or experts_forward(module)]
    without_copy = {parameter for module in (top.get_input_embeddings(), *fused) for parameter in module.parameters()}
    by_rows: Counter[tuple[bool, int]] = Counter()
    for parameter in every:
        by_rows[parameter.requires_grad, len(parameter) if parameter.ndim else 1] += parameter.numel()
    groups = plan_groups(model, starting_rate(settings, model), settings) if settings else []
    return Sizes(
        by_rows=by_rows,
        frozen=_elements(every - trained),
        trained=_elements(trained),
        trained_matrices=_elements({parameter for parameter in trained - without_copy if parameter.ndim > 1}),
        quantizable=_elements(linear & in_blocks - trained),
        frozen_in_blocks=_elements(in_blocks - trained),
        largest_block=max(map(_elements, blocks), default=0),
        outside_blocks=_elements(every - in_blocks),
        largest_trained=max((parameter.numel() for parameter in trained), default=0),
        kinds=count_kinds(model),
        optimizer_bytes=sum(
            state_bytes_per_element(group, settings) * traits.elements
            for group in groups
            for traits in group.members
            if settings
        ),
        lean=lean_memory(groups, settings) if settings else None,
        idle_head=bool(settings and settings.use_badam) and not any(t.in_head for g in groups for t in g.members),
    )


def _elements(parameters: set[Any]) -> int:
    return sum(parameter.numel() for parameter in parameters)


@dataclass(frozen=True)
class Footprint:
    """What the memory estimate needs to know of a model. A width is in elements per token, summed over layers."""

    sizes: Sizes
    flops: Flops
    tower: Tower
    trains_tower: bool
    config: Any = field(compare=False)
    #: Bytes of a parameter in the model's files.
    stored_size: int
    #: Whether the model's own weights are trained, and so held in fp32, instead of an adapter.
    full: bool
    quantized: bool
    #: The number of layers that backward goes through, and how many of them have attention or the delta rule.
    layers: int
    attention_layers: int
    delta_rule_layers: int
    hidden: int
    vocab: int
    heads: int
    trains_head: bool
    can_checkpoint: bool
    can_pack: bool
    query_width: int
    key_width: int
    #: What feed-forward blocks, experts, gates and recurrent layers save in the compute type, and what in fp32.
    inner: Saved
    #: The part of that which fused MLPs compute again in backward instead.
    recomputed_width: int
    #: What one layer holds for a moment in backward, beyond its usual gradients.
    passing: Saved
    #: The width of activation functions that are written out in Python.
    unfused_width: int
    #: The widths of the RMS norms that save an fp32 copy of their input, of the fused ones, and of all other norms.
    rms_norm_width: int
    fast_norm_width: int
    layer_norm_width: int
    #: Inputs of trained linear layers: each tensor once, and once for each layer that reads it.
    distinct_inputs: int
    all_inputs: int
    #: What dropout works on, apart from that of fused LoRA layers, which saves only a mask of this many bytes.
    dropout_width: int
    mask_bytes: int
    attention_dropout: bool
    #: Unless it is packed, its attention keeps a score for each pair of tokens.
    eager_attention: bool
    has_sinks: bool
    soft_caps: bool
    plain_adapter: bool
    #: The elements of the weights that peft merges with their adapter in each forward, and keeps for backward.
    merged_elements: int
    #: Whether the device has flash attention, if it is not here to be asked.
    has_flash: bool | None = None

    @property
    def parameters(self) -> int:
        return self.sizes.frozen + self.sizes.trained

    @property
    def has_dropout(self) -> bool:
        return bool(self.dropout_width or self.mask_bytes or self.attention_dropout)

    def bytes_per_token(self, itemsize: int, length: int, device: torch.device, packed: bool = True) -> float:
        """Return the bytes that autograd saves for each token of a sequence of this length.

        `itemsize` is the number of bytes in an element of the compute type.
        """
        cuda, stream = device.type == "cuda", 4 if self.full else itemsize
        # Where the layers are not fused, peft copies a quantized layer's input, except under CUDA's autocast.
        copies_inputs = itemsize < 4 and (self.full or (self.quantized and not cuda and not self.plain_adapter))
        inputs = self.all_inputs if copies_inputs or self.dropout_width else self.distinct_inputs
        # CUDA's autocast runs layer norms and powers in fp32.
        norms = self.rms_norm_width * (4 + stream * self.full) + self.layer_norm_width * (4 if cuda else stream)
        norms += self.fast_norm_width * stream
        inner: float = self.inner.size(itemsize) - itemsize * self.recomputed_width
        inner += 3 * self.unfused_width * (4 if cuda else itemsize)
        if not packed:  # In a pack it is computed again in backward. A third of its peak is gradients.
            inner += 2 / 3 * self.delta_rule_layers * delta_rule_bytes(self.config, itemsize, device)
        masks = self.dropout_width * (1 if cuda else itemsize) + self.mask_bytes
        return itemsize * inputs + self._attention_bytes(itemsize, length, device, packed) + inner + norms + masks

    def _attention_bytes(self, itemsize: int, length: int, device: torch.device, packed: bool) -> float:
        scores = self.score_bytes(itemsize, length, device, packed)
        grouped = itemsize * (self.query_width + 2 * self.key_width)
        repeated = itemsize * 3 * self.query_width  # with a key head for each query head
        if scores:
            return repeated + scores
        if not packed:  # each layer converts the mask
            return repeated + itemsize * self.attention_layers * length
        has_flash = flash_attention.has_flash(device) if self.has_flash is None else self.has_flash
        uses_flash = itemsize < 4 and not self.attention_dropout and has_flash
        if uses_flash or self.has_sinks or self.soft_caps:
            return grouped
        if device.type == "cpu":
            return grouped + itemsize * self.attention_layers * self.heads * saved_attention_weights(length)
        if flash_attention.has_efficient(device) and not self.attention_dropout:
            return repeated
        return repeated + itemsize * self.query_width  # each sequence's output, beside the joined one

    def score_bytes(self, itemsize: int, length: int, device: torch.device, packed: bool) -> int:
        """Return the bytes per token of saved attention scores, which grow with the length.

        The CPU's fused attention has no dropout, so with dropout it falls back to saving them.
        """
        if self.attention_dropout and device.type == "cpu":
            per_score = 12
        elif self.eager_attention and (self.attention_dropout or not packed):
            # With sinks the softmax is in the compute type. Otherwise it is in fp32, and then cast.
            per_score = itemsize if self.has_sinks else 4 + itemsize * ((itemsize < 4) + self.soft_caps)
        else:
            per_score = 0
        return per_score * self.attention_layers * self.heads * length


def measure(model: Any, settings: Settings) -> Footprint:
    top, positions = transformers_model(model), layer_positions(model)
    config, head = top.config.get_text_config(), top.get_output_embeddings()
    spec = ModelSpec.from_settings(settings)
    trained = [positions[name] for name, parameter in model.named_parameters() if parameter.requires_grad]
    lowest = min(position.height if position.in_decoder or head is None else 0 for position in trained)
    layers, hidden = max(1, config.num_hidden_layers + 1 - max(1, lowest)), config.hidden_size
    # Left out are the modules that backward does not reach, and a vision tower's, which works on other tokens.
    counted = _parent_modules(
        name for name, position in positions.items() if position.in_decoder and position.height >= lowest
    )
    skipped = _parent_modules(positions) - counted
    modules = {name: module for name, module in model.named_modules() if name not in skipped}
    heads = config_value(config, "num_attention_heads") or 1
    head_width = config_value(config, "head_dim") or hidden // heads
    key_heads = config_value(config, "num_key_value_heads") or heads
    activation = config_value(config, "hidden_act", "hidden_activation", "activation_function")
    # Gemma 4's layers differ in their heads.
    by_layer = list(config.per_layer_config) if getattr(config, "per_layer_attributes", None) else [config]
    widths = [config_value(layer, "head_dim") or head_width for layer in by_layer]
    key_widths = [
        width * (config_value(layer, "num_key_value_heads") or heads)
        for width, layer in zip(widths, by_layer, strict=True)
    ]
    repeats = {"q_norm": heads, "k_norm": key_heads, "q_layernorm": heads, "k_layernorm": key_heads}

    norms = {"rms": 0, "fast": 0, "layer": 0}
    distinct_inputs = all_inputs = dropout_width = mask_bytes = 0
    has_fused_norms = any(name.endswith(_FIRST_NORMS) and norm_forward(module) for name, module in modules.items())
    for name, module in modules.items():
        leaf, kind = name.rpartition(".")[2], type(module).__name__
        if kind.endswith("Norm"):
            weightless = key_heads * head_width if leaf == "v_norm" else hidden
            width = module.weight.numel() if getattr(module, "weight", None) is not None else weightless
            unfused_kind = "rms" if "RMS" in kind else "layer"
            norm_kind = "fast" if norm_forward(module) else unfused_kind
            norms[norm_kind] += width * (repeats.get(leaf, 1) if width <= head_width else 1)
        elif type(module) is nn.Dropout and module.p and "lora" not in name and "attn_drop" not in leaf:
            dropout_width += hidden
        elif module is not head and "lora_" not in name and _trained_input(module):
            width = _trained_input(module)
            if not (has_fused_norms and leaf in _AFTER_A_NORM and linear_forward(module)):
                all_inputs += width
                distinct_inputs += 0 if leaf in _SHARE_THEIR_INPUT else width
            if getattr(module, "lora_magnitude_vector", None):  # DoRA keeps the two results that it rescales
                all_inputs += 2 * module.out_features
                distinct_inputs += 2 * module.out_features
            if settings.lora_dropout and is_plain_lora(module):
                mask_bytes += width
            elif settings.lora_dropout and hasattr(module, "lora_A"):
                dropout_width += width

    def count(kind: str) -> int:
        return min(layers, sum(type(module).__name__.endswith(kind) for module in modules.values()))

    attention_layers = count("Attention")
    has_sinks = any(hasattr(module, "sinks") for module in modules.values())
    soft_caps = bool(config_value(config, "attn_logit_softcapping"))
    is_recurrent = any(map(is_state_space, modules.values()))
    return Footprint(
        sizes=count_sizes(model, settings),
        flops=Flops.of(model),
        tower=Tower.of(top.config),
        trains_tower=any(not position.in_decoder and position.depth for position in trained),
        config=config,
        stored_size=getattr(load_config(spec).dtype, "itemsize", 4),
        full=not settings.uses_adapter,
        quantized=bool(spec.quantization_bit),
        layers=layers,
        attention_layers=attention_layers,
        delta_rule_layers=count("GatedDeltaNet"),
        hidden=hidden,
        vocab=1 if head is None else config.vocab_size,
        heads=heads,
        trains_head=head is None or any(p.requires_grad for p in head.parameters()),
        can_checkpoint=bool(top.supports_gradient_checkpointing),
        can_pack=not is_recurrent and config.model_type not in _WITH_ALIBI,
        query_width=round(attention_layers * heads * fmean(widths)),
        key_width=round(attention_layers * fmean(key_widths)),
        inner=saved_inside(modules.values(), config, layers, not settings.uses_adapter),
        recomputed_width=sum(map(recomputed_width, modules.values())),
        passing=passing_width(modules.values(), config, fused=True),
        unfused_width=layers * feed_forward_width(config) * (activation in _UNFUSED_ACTIVATIONS),
        rms_norm_width=norms["rms"],
        fast_norm_width=norms["fast"],
        layer_norm_width=norms["layer"],
        distinct_inputs=distinct_inputs,
        all_inputs=all_inputs,
        dropout_width=dropout_width,
        mask_bytes=mask_bytes,
        attention_dropout=bool(config_value(config, "attention_dropout", "attn_pdrop")),
        eager_attention=has_sinks or soft_caps or config._attn_implementation == "eager",
        has_sinks=has_sinks,
        soft_caps=soft_caps,
        plain_adapter=has_plain_adapter(model),
        merged_elements=sum(
            module.get_param().numel()
            for module in modules.values()
            if isinstance(module, ParamWrapper) and not experts_forward(module)
        ),
    )


def _parent_modules(names: Iterable[str]) -> set[str]:
    """Return the name of every module on the way to these parameters."""
    return {name[:index] for name in names for index, character in enumerate(name) if character == "."}


def _trained_input(module: Any) -> int:
    """Return the input width of a linear layer that is trained or has an adapter, and 0 for other modules."""
    if isinstance(module, ParamWrapper):  # `saved_inside` counts the inputs of experts
        return 0
    if hasattr(module, "lora_A") or hasattr(module, "oft_R"):
        return int(getattr(module, "in_features", 0))
    if isinstance(module, nn.Linear | Conv1D) and module.weight.requires_grad:
        return int(module.weight.shape[0 if isinstance(module, Conv1D) else 1])
    return 0
