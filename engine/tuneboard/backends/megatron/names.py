"""Where each tensor of a transformers model lies in Megatron's."""

import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tuneboard.backends.megatron.supported import head_width
from tuneboard.model import reward

EMBEDDING = "model.embed_tokens.weight"


@dataclass(frozen=True)
class Spot:
    #: Megatron's name for the parameter, with layers numbered through the whole model.
    target: str
    #: The dimension that tensor parallelism splits; None where each rank has all of it.
    dimension: int | None = None
    #: Along that dimension, with the ranks' parts end to end: `run` rows at `offset` in every `period` rows.
    run: int = 1
    offset: int = 0
    period: int = 1

    def share(self, rows: int, part: int, rank: int) -> tuple[Tensor, Tensor]:
        """Which of the original's rows a rank holds, and where, in its part of `part` rows."""
        every = torch.arange(rows)
        places = every // self.run * self.period + self.offset + every % self.run
        own = places // part == rank
        return every[own], places[own] % part


def is_tied(original: Any) -> bool:
    head = original.get_output_embeddings()
    return head is not None and head.weight is original.get_input_embeddings().weight


def find_spots(original: Any, tensor_ranks: int) -> dict[str, Spot]:
    config = original.config
    # Megatron keeps each key head's queries, key and value together, and on each rank its gate rows, then its up rows.
    key = head_width(config)
    queries = config.num_attention_heads // config.num_key_value_heads * key
    group, gate = queries + 2 * key, config.intermediate_size // tensor_ranks
    modules: dict[str, tuple[Any, ...]] = {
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
    spots = {}
    for name, _ in original.named_parameters():
        parts = re.fullmatch(r"(\w+\.layers\.\d+\.(?:transformer_layer\.)?|)(.+)\.(weight|bias)", name)
        assert parts and parts[2] in modules, f"no place for {name}"
        layer, (target, dimension, *rows) = parts[1].replace("model.", "decoder."), modules[parts[2]]
        added_after_the_sum = parts[3] == "bias" and dimension == 1
        spots[name] = Spot(f"{layer}{target}.{parts[3]}", None if added_after_the_sum else dimension, *rows)
    return spots
