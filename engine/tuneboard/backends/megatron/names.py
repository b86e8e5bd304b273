"""Maps each tensor of a transformers model to its place in a pipeline stage. This module does not import megatron.

Most tensors are rows of Megatron's fused and split parameters. Those for which Megatron has no equal keep their own
form, and a stage holds a *copy* of them: LoRA's factors, the vision tower, and each mixture's router and experts.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal

import torch
from peft.tuners import lora
from torch import Tensor, nn

from tuneboard.backends.megatron.supported import count_experts, head_width
from tuneboard.messages import InputError
from tuneboard.model import reward
from tuneboard.model.structure import in_any, transformers_model

#: Megatron's name for the embeddings, and the plain names of the vision tower, the embeddings and the head.
EMBEDDING = "embedding.word_embeddings.weight"
TOWER, INPUT, HEAD = "model.visual", "model.embed_tokens.weight", "lm_head.weight"
_WRAPPING = re.compile(r"^base_model\.model\.|\.(base_layer|modules_to_save\.\w+|language_model)(?=\.|$)")
_LAYER = r"(\w+\.layers\.\d+\.(?:transformer_layer\.)?|)"


@dataclass(frozen=True)
class Location:
    #: Megatron's name for the parameter, with layers numbered through the whole model. None for a copy.
    target: str | None
    #: The dimension that is split among the tensor- or expert-parallel ranks; None where each rank has all of it.
    dimension: int | None = None
    #: With the ranks' parts end to end along that dimension, the tensor takes `run` rows at `offset` in every `period`.
    run: int = 1
    offset: int = 0
    period: int = 1
    #: The number of experts, if the tensor has a part for each.
    experts: int = 0
    #: When tensor-parallel ranks that each hold all of the tensor get only a part of its gradient.
    summed: Literal["always", "if_sequence_parallel", "never"] = "never"

    def rows_of_rank(self, rows: int, local_rows: int, rank: int) -> tuple[Tensor, Tensor]:
        """Return which of the original's `rows` a rank holds, and where among its own `local_rows` they lie."""
        original = torch.arange(rows)
        if self.experts and self.dimension == 1:  # in peft's B factor, neighbouring columns are of different experts
            ranks = rows // local_rows
            return original.view(-1, ranks, self.experts // ranks)[:, rank].flatten(), torch.arange(local_rows)
        fused = original // self.run * self.period + self.offset + original % self.run
        is_local = fused // local_rows == rank
        return original[is_local], fused[is_local] % local_rows


def plain_name(name: str) -> str:
    """Return the name that a module or a tensor has in a text model without an adapter."""
    return _WRAPPING.sub("", name)


def plain_parameters(original: Any) -> dict[str, nn.Parameter]:
    """Return the parameters by their plain names. A tied one has two, and one that an adapter replaces has none."""
    every = original.named_parameters(remove_duplicate=False)
    return {plain_name(name): parameter for name, parameter in every if ".original_module." not in name}


def is_tied(original: Any) -> bool:
    parameters = plain_parameters(original)
    return parameters.get(HEAD) is parameters[INPUT]


def language_model(original: Any) -> Any:
    body = transformers_model(original).base_model
    return getattr(body, "language_model", body)


def copied_modules(original: Any) -> dict[str, str]:
    """Return the names of the vision tower and of each mixture of experts, by their plain names."""
    return {
        plain_name(name): name
        for name, module in original.named_modules()
        if "original_module" not in name and (plain_name(name) == TOWER or "experts" in module._modules)
    }


def adapted_layers(original: Any) -> dict[str, Any]:
    """Return peft's LoRA layers, by name, apart from those within the copied modules."""
    copied = list(copied_modules(original).values())
    modules = original.named_modules()
    return {name: layer for name, layer in modules if isinstance(layer, lora.LoraLayer) and not in_any(name, copied)}


def find_locations(original: Any, tp_size: int) -> dict[str, Location]:
    """Return the location of each parameter that the model computes with, by name. Refuse one that has none."""
    config = original.config.get_text_config()
    modules, copied = _megatron_modules(config, tp_size), list(copied_modules(original).values())
    names = {parameter: name for name, parameter in original.named_parameters()}
    locations: dict[str, Location] = {}
    for alias, parameter in original.named_parameters(remove_duplicate=False):
        if in_any(alias, copied):
            locations[names[parameter]] = _locate_copy(plain_name(alias), count_experts(config))
        elif ".original_module." not in alias:
            locations.setdefault(names[parameter], _locate(plain_name(alias), modules))
    for name, layer in adapted_layers(original).items():
        if layer.lora_variant:
            raise InputError("megatron.adapter", name=plain_name(name))
    return locations


def check_adapter(original: Any, is_reference: bool) -> None:
    """Refuse an adapter that a stage cannot run, or cannot switch off if the model without it `is_reference`."""
    locations = find_locations(original, 1)
    for name, _ in original.named_parameters():
        if is_reference and ".modules_to_save." in name and name in locations and locations[name].target:
            raise InputError("megatron.reference", name=plain_name(name))


def _locate_copy(name: str, experts: int) -> Location:
    if ".experts." not in name:
        return Location(None, summed="always")
    if ".original_module." in name:
        raise InputError("megatron.adapter", name=name.partition(".original_module.")[0])
    return Location(None, 1 if ".lora_B." in name else 0, experts=experts)


def _locate(name: str, modules: dict[str, tuple[Any, ...]]) -> Location:
    factor = re.fullmatch(r"(model\.layers\..+_proj)\.lora_([AB])\.\w+\.weight", name)
    if factor:  # A rank uses only its own columns of A in a row-parallel layer, and its own rows of B in any other.
        is_sliced = factor[2] == "BA"[_locate(f"{factor[1]}.weight", modules).dimension or 0]
        return Location(None, summed="always" if is_sliced else "if_sequence_parallel")
    parts = re.fullmatch(rf"{_LAYER}(.+)\.(weight|bias)", name)
    if not parts or parts[2] not in modules:
        raise InputError("megatron.adapter", name=name)
    layer, module, leaf = parts.groups()
    target, dimension, *rows = modules[module]
    target = f"{layer.replace('model.', 'decoder.')}{target}.{leaf}"
    # A row-parallel layer adds its whole bias after the all-reduce.
    if dimension is not None and (leaf, dimension) != ("bias", 1):
        return Location(target, dimension, *rows)
    if module in ("self_attn.q_norm", "self_attn.k_norm"):  # each rank sees only its own heads
        return Location(target, summed="always")
    return Location(target, summed="never" if module == reward.HEAD else "if_sequence_parallel")


def _megatron_modules(config: Any, tp_size: int) -> dict[str, tuple[Any, ...]]:
    """Return for each of transformers' modules the name of Megatron's, the split dimension and the rows in it."""
    # Megatron keeps each key head's queries, key and value together, and on each rank its gate rows, then its up rows.
    key = head_width(config)
    queries = config.num_attention_heads // config.num_key_value_heads * key
    group, gate = queries + 2 * key, config.intermediate_size // tp_size
    return {
        "model.embed_tokens": ("embedding.word_embeddings", 0),
        "model.norm": ("decoder.final_layernorm", None),
        "lm_head": ("output_layer", 0),
        reward.HEAD: ("value_head", None),
        "input_layernorm": ("input_layernorm", None),
        "self_attn.q_proj": ("self_attention.linear_qkv", 0, queries, 0, group),
        "self_attn.k_proj": ("self_attention.linear_qkv", 0, key, queries, group),
        "self_attn.v_proj": ("self_attention.linear_qkv", 0, key, queries + key, group),
        "self_attn.q_norm": ("self_attention.q_layernorm", None),
        "self_attn.k_norm": ("self_attention.k_layernorm", None),
        "self_attn.o_proj": ("self_attention.linear_proj", 1),
        "post_attention_layernorm": ("pre_mlp_layernorm", None),
        "mlp.gate_proj": ("mlp.linear_fc1", 0, gate, 0, 2 * gate),
        "mlp.up_proj": ("mlp.linear_fc1", 0, gate, gate, 2 * gate),
        "mlp.down_proj": ("mlp.linear_fc2", 1),
        "enorm": ("enorm", None),
        "hnorm": ("hnorm", None),
        "eh_proj": ("eh_proj", 0),
        "final_layernorm": ("final_layernorm", None),
    }
