"""The modules of a layer: Transformer Engine's, or ours, since Megatron's own take no packed or split sequences."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from megatron.core import tensor_parallel
from megatron.core.extensions import transformer_engine
from megatron.core.fusions.fused_bias_dropout import get_bias_dropout_add
from megatron.core.transformer.attention import SelfAttention, SelfAttentionSubmodules
from megatron.core.transformer.enums import AttnMaskType
from megatron.core.transformer.identity_op import IdentityOp
from megatron.core.transformer.mlp import MLP, MLPSubmodules
from megatron.core.transformer.multi_token_prediction import (
    MultiTokenPredictionBlockSubmodules,
    MultiTokenPredictionLayer,
    MultiTokenPredictionLayerSubmodules,
)
from megatron.core.transformer.spec_utils import ModuleSpec
from megatron.core.transformer.transformer_block import TransformerBlockSubmodules
from megatron.core.transformer.transformer_layer import TransformerLayer, TransformerLayerSubmodules
from megatron.core.transformer.utils import is_layer_window_attention
from torch import Tensor, nn

from tuneboard.backends.megatron.packing import cumulative, local_indices, local_spans
from tuneboard.data.micro_batches import Segments
from tuneboard.model.kernels.attention import Pack, packed_attention


class Norm(nn.RMSNorm):
    def __init__(self, config: Any, hidden_size: int, eps: float) -> None:
        super().__init__(hidden_size, eps, dtype=config.params_dtype)


class Attention(nn.Module):
    """Causal attention within each sequence. A context-parallel rank gathers all the keys for its own queries."""

    def __init__(self, config: Any, layer_number: int, softmax_scale: float, pg_collection: Any, **_: Any) -> None:
        super().__init__()
        windowed = is_layer_window_attention(config.window_size, config.window_attn_skip_freq, layer_number)
        self._window = config.window_size[0] + 1 if windowed else None
        self._scale = softmax_scale
        self._group = pg_collection.cp

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, _mask: None, packed_seq_params: Any = None, **_: Any
    ) -> Tensor:
        """Attend. The inputs are [tokens, heads, width] if packed, and [longest, sequences, heads, width] if not."""
        ranks, padded = self._group.size(), packed_seq_params is None
        if padded:  # padding comes last, where causal attention keeps it from every real token
            longest, count = query.shape[:2]
            padded_lengths = [longest * ranks] * count
            query, key, value = (states.transpose(0, 1).flatten(0, 1) for states in (query, key, value))
        else:
            padded_lengths = packed_seq_params.cu_seqlens_q.diff().tolist()
        if ranks > 1:
            both = torch.stack([key, value], 1)
            key, value = tensor_parallel.gather_from_sequence_parallel_region(both, group=self._group).unbind(1)
        pack = Pack(_segments(tuple(padded_lengths), self._group.rank(), ranks, query.device))
        query, key, value = (states.transpose(0, 1)[None] for states in (query, key, value))
        output = packed_attention(
            self, query, key, value, None, scaling=self._scale, sliding_window=self._window, tuneboard_pack=pack
        )[0][0].flatten(1)
        return output.unflatten(0, (count, longest)).transpose(0, 1).contiguous() if padded else output


@lru_cache(maxsize=16)  # every layer asks again, and a pipeline has several micro-batches under way
def _segments(padded_lengths: tuple[int, ...], rank: int, ranks: int, device: torch.device) -> Segments:
    """Make each span of a rank's queries a segment, whose keys are its sequence up to the span's end."""
    starts = np.cumsum([0, *padded_lengths[:-1]])
    spans = [
        (start, span)
        for start, length in zip(starts, padded_lengths, strict=True)
        for span in local_spans(length, rank, ranks)
    ]
    queries = [len(span) for _, span in spans]
    keys = [span.stop for _, span in spans]
    if ranks == 1:
        key_token_indices = None
    else:  # the gathered keys lie rank after rank
        gathered_at = np.concatenate([local_indices(padded_lengths, other, ranks) for other in range(ranks)]).argsort()
        indices = np.concatenate([gathered_at[start : start + span.stop] for start, span in spans])
        key_token_indices = torch.from_numpy(indices).to(device)
    return Segments(queries, keys, cumulative(queries, device), cumulative(keys, device), key_token_indices)


def block_specs(config: Any, sparse: list[bool], use_transformer_engine: bool) -> tuple[Any, Any]:
    """Return the specs of one pipeline stage's layers and of the MTP layers.

    A layer that is `sparse` is left without an MLP. Parameters have the same names with and without Transformer Engine.
    """
    if use_transformer_engine:
        norm, attention = transformer_engine.TENorm, transformer_engine.TEDotProductAttention
        column, row = transformer_engine.TEColumnParallelLinear, transformer_engine.TERowParallelLinear
        if config.window_size and config.context_parallel_size > 1:  # its ring attention has no sliding window
            attention = Attention
    else:
        norm, attention = Norm, Attention
        column, row = tensor_parallel.ColumnParallelLinear, tensor_parallel.RowParallelLinear
    head_norm = norm if config.qk_layernorm else None
    attention_parts = SelfAttentionSubmodules(
        linear_qkv=column, core_attention=attention, linear_proj=row, q_layernorm=head_norm, k_layernorm=head_norm
    )
    layer_parts = TransformerLayerSubmodules(
        input_layernorm=norm,
        self_attention=ModuleSpec(SelfAttention, {"attn_mask_type": AttnMaskType.causal}, attention_parts),
        self_attn_bda=get_bias_dropout_add,
        pre_mlp_layernorm=norm,
        mlp=ModuleSpec(MLP, submodules=MLPSubmodules(linear_fc1=column, linear_fc2=row)),
        mlp_bda=get_bias_dropout_add,
    )
    layer = ModuleSpec(TransformerLayer, submodules=layer_parts)
    mtp_parts = MultiTokenPredictionLayerSubmodules(
        enorm=norm, hnorm=norm, eh_proj=column, transformer_layer=layer, layer_norm=norm
    )
    mtp_layers = [ModuleSpec(MultiTokenPredictionLayer, submodules=mtp_parts)] * (config.mtp_num_layers or 0)
    without_mlp = ModuleSpec(TransformerLayer, submodules=replace(layer_parts, mlp=IdentityOp))
    layers = [without_mlp if is_sparse else layer for is_sparse in sparse]
    return (
        TransformerBlockSubmodules(layer_specs=layers, layer_norm=norm),
        MultiTokenPredictionBlockSubmodules(mtp_layers) if mtp_layers else None,
    )
