"""Causal attention over sequences that are packed into one row, registered with transformers' `AttentionInterface`.

Sequences never see each other, and the cost is the sum of their squared lengths. Where sequences share a prefix, its
keys and values are computed and saved once, so a sequence can have fewer queries than keys. Without attention dropout,
what is saved for backward grows no faster than the number of tokens.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface

from tuneboard.data.micro_batches import Segments
from tuneboard.messages import ExplainedError
from tuneboard.model.hardware import autocast_dtype
from tuneboard.model.kernels.blocked_attention import blocked_attention, is_faster
from tuneboard.model.kernels.chunked_cross_entropy import scratch_bytes
from tuneboard.model.kernels.flash_attention import efficient_attention, flash_attention, suits_efficient, suits_flash
from tuneboard.model.kernels.recomputation import Part, compute_in_parts

IMPLEMENTATION = "tuneboard_packed"
#: Arguments that change the result, and that nothing here implements: learned biases and sparse indices.
_REFUSED_ARGUMENTS = ("position_bias", "indices", "block_indices", "alibi")
#: A generous count of the tensors that hold a block's scores and their gradients.
_BYTES_PER_SCORE = 48
_FEWEST_BLOCK_QUERIES = 256


class CannotPackError(ExplainedError):
    """The model's attention needs something that the packed one does not have."""


class Pack:
    """The boundaries of a packed row. The model's forward hands it to each attention layer, as `tuneboard_pack`."""

    def __init__(self, segments: Segments) -> None:
        self.segments = segments
        #: The sliding windows that layers asked for, so that the parity check notices one that was not passed on.
        self.windows_seen: set[int | None] = set()
        self._masks: dict[tuple[int, int, int | None], Tensor] = {}

    def mask(self, queries: int, keys: int, window: int | None) -> Tensor:
        """Return a mask of shape [queries, keys], true where a query may attend. The last query is the last key."""
        if (queries, keys, window) not in self._masks:
            visible = torch.ones(queries, keys, dtype=torch.bool, device=self.segments.cu_seqlens_k.device)
            visible = visible.tril(keys - queries)
            self._masks[queries, keys, window] = visible.triu(keys - queries - window + 1) if window else visible
        return self._masks[queries, keys, window]


def packed_attention(
    module: Any,
    query: Tensor,  # [1, heads, tokens, head dim]
    key: Tensor,  # [1, key heads, tokens, head dim]
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,  # [heads], the sinks
    tuneboard_pack: Pack | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Return the attention's output, shape [1, tokens, heads, head dim], from the fastest kernel that suits."""
    pack = tuneboard_pack
    if pack is None:
        raise CannotPackError("comparison.no_boundaries")
    require_plain_attention(module, attention_mask, others)
    pack.windows_seen.add(sliding_window)

    dtype = autocast_dtype(query.device, value.dtype)
    # Each becomes [tokens, heads, head dim].
    query, key, value = (states.squeeze(0).transpose(0, 1).to(dtype) for states in (query, key, value))
    scale = scaling or query.shape[-1] ** -0.5
    segments = pack.segments
    window = sliding_window if sliding_window and max(segments.key_lengths) > sliding_window else None
    if not (dropout or softcap) and suits_flash(query, value):
        return flash_attention(query, key, value, s_aux, segments, scale, window).unsqueeze(0), None
    needs_scores = bool(softcap) or s_aux is not None
    is_plain = not (dropout or needs_scores or window)
    if is_plain and suits_efficient(query, value):
        return efficient_attention(query, key, value, segments, scale).unsqueeze(0), None
    if is_plain and query.is_cpu and is_faster(segments, dtype):
        return blocked_attention(query, key, value, segments, scale).unsqueeze(0), None

    # What is left works on every device, with every option.
    attend = partial(_attend, pack, scale, window, softcap, dropout)
    sinks = () if s_aux is None else (s_aux,)
    key_indices = segments.key_token_indices
    if not dropout and (needs_scores or window or key_indices is not None):
        # Autograd would save scores, masks or copies of a prefix.
        most_pairs = scratch_bytes(query.device) // _BYTES_PER_SCORE // (query.shape[1] if needs_scores else 1)
        blocks = _blocks(attend, segments, window, most_pairs, has_sinks=bool(sinks))
        return compute_in_parts(list(blocks), query, key, value, *sinks).unsqueeze(0), None
    if key_indices is not None:
        key, value = key.index_select(0, key_indices), value.index_select(0, key_indices)
    parts = (query.split(segments.query_lengths), key.split(segments.key_lengths), value.split(segments.key_lengths))
    return torch.cat([attend(*states, *sinks) for states in zip(*parts, strict=True)]).unsqueeze(0), None


def require_plain_attention(module: Any, attention_mask: Tensor | None, arguments: dict[str, Any]) -> None:
    """Refuse a layer that brings a mask or a bias of its own."""
    if attention_mask is not None or not getattr(module, "is_causal", True):
        raise CannotPackError("comparison.uses", feature="attention_mask")
    for name in _REFUSED_ARGUMENTS:
        if arguments.get(name) is not None:
            raise CannotPackError("comparison.uses", feature=name)


def _blocks(
    attend: Callable[..., Tensor], segments: Segments, window: int | None, most_pairs: int, has_sinks: bool
) -> Iterator[Part]:
    """Yield blocks of one sequence's queries with the keys that they see, at most `most_pairs` pairs of the two."""
    query_end = key_end = 0
    for queries, keys in zip(segments.query_lengths, segments.key_lengths, strict=True):
        query_end, key_end = query_end + queries, key_end + keys
        size = max(1, most_pairs // keys)
        if window:  # A taller block would be mostly masked.
            size = min(size, max(window, _FEWEST_BLOCK_QUERIES))
        for start in range(query_end - queries, query_end, size):
            rows = slice(start, min(start + size, query_end))
            own_key = key_end - (query_end - start)  # of the block's first query
            seen = slice(max(key_end - keys, own_key + 1 - (window or keys)), own_key + rows.stop - start)
            key_rows = seen if segments.key_token_indices is None else segments.key_token_indices[seen]
            yield Part(attend, [rows, key_rows, key_rows] + [slice(None)] * has_sinks, rows)


def _attend(
    pack: Pack,
    scale: float,
    window: int | None,
    softcap: float | None,
    dropout: float,
    query: Tensor,  # [queries, heads, head dim]
    key: Tensor,  # [keys, key heads, head dim]
    value: Tensor,
    sinks: Tensor | None = None,
) -> Tensor:
    """Attend within one sequence. The last query is the last key."""
    queries, keys, repeats = len(query), len(key), query.shape[1] // key.shape[1]
    needs_scores = softcap or sinks is not None
    if repeats > 1 and (needs_scores or not query.is_cpu):  # only the CPU's kernel takes grouped heads with a mask
        key, value = key.repeat_interleave(repeats, 1), value.repeat_interleave(repeats, 1)
    q, k, v = (states.transpose(0, 1).unsqueeze(0) for states in (query, key, value))  # [1, heads, length, head dim]
    if needs_scores:
        scores = (q * scale) @ k.mT
        scores = torch.tanh(scores / softcap) * softcap if softcap else scores
        scores = scores.masked_fill(~pack.mask(queries, keys, window), -torch.inf)
        if sinks is not None:  # A sink takes its share of the softmax, and has no value.
            scores = torch.cat([scores, sinks[None, :, None, None].expand(-1, -1, queries, -1)], -1)
        weights = scores.softmax(-1, torch.float32)[..., :keys]
        output = functional.dropout(weights, dropout).to(v.dtype) @ v
    else:
        is_causal = queries == keys and keys <= (window or keys)
        mask = None if is_causal else pack.mask(queries, keys, window)
        output = functional.scaled_dot_product_attention(
            q, k, v, mask, dropout, is_causal, scale=scale, enable_gqa=q.shape[1] != k.shape[1]
        )
    return output.squeeze(0).transpose(0, 1)


AttentionInterface.register(IMPLEMENTATION, packed_attention)
