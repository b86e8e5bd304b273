"""Causal attention for a CPU, as batched matrix products over blocks of queries.

On short sequences torch's fused CPU kernel computes the hidden half too. Like it, this keeps no attention weights for
backward, and computes them again.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from tuneboard.data.batch import Segments

_BLOCK = 64
#: Beyond this many keys, the fused kernel skips enough to be faster.
LONGEST = 1024


def blocked_attention(query: Tensor, key: Tensor, value: Tensor, segments: Segments, scale: float) -> Tensor:
    """[tokens, heads, width] and twice [tokens, key heads, width] to [tokens, heads, width]."""
    return _Blocked.apply(query, key, value, segments, scale)


class _Blocked(torch.autograd.Function):
    """Inside, queries are [key heads, tokens x group, width], so that a block is one matrix for each key head."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, segments: Segments, scale: float) -> Tensor:
        group = query.shape[1] // key.shape[1]
        with torch.autocast("cpu", enabled=False):
            query = _by_key_head(query, key.shape[1]).mul(scale)
            key, value = key.transpose(0, 1).contiguous(), value.transpose(0, 1).contiguous()
            output = query.new_empty(*query.shape[:2], value.shape[-1])
            future = _future(group, query.dtype)
            for _, keys, values, blocks in _sequences(key, value, segments, group):
                for rows, seen in blocks:
                    output[:, rows] = _weights(query[:, rows], keys[:, :seen], future, group) @ values[:, :seen]
        ctx.save_for_backward(query, key, value)
        ctx.segments, ctx.scale, ctx.group = segments, scale, group
        return _by_token(output, group)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value = ctx.saved_tensors
        upstream, future = _by_key_head(upstream, len(key)), _future(ctx.group, query.dtype)
        of_query = torch.empty_like(query)
        # Many blocks and sequences add to a key's gradient, so that is summed in fp32.
        of_key, of_value = (torch.zeros_like(states, dtype=torch.float32) for states in (key, value))
        for places, keys, values, blocks in _sequences(key, value, ctx.segments, ctx.group):
            shares = isinstance(places, Tensor)
            own_key, own_value = (
                whole.new_zeros(own.shape) if shares else whole[:, places]
                for whole, own in ((of_key, keys), (of_value, values))
            )
            for rows, seen in blocks:
                weights = _weights(query[:, rows], keys[:, :seen], future, ctx.group)
                own_value[:, :seen] += weights.mT @ upstream[:, rows]
                scores = torch._softmax_backward_data(
                    upstream[:, rows] @ values[:, :seen].mT, weights, -1, weights.dtype
                )
                of_query[:, rows] = scores @ keys[:, :seen]
                own_key[:, :seen] += scores.mT @ query[:, rows]
            if isinstance(places, Tensor):
                of_key.index_add_(1, places, own_key)
                of_value.index_add_(1, places, own_value)
        return (
            _by_token(of_query.mul_(ctx.scale), ctx.group),
            of_key.transpose(0, 1),
            of_value.transpose(0, 1),
            None,
            None,
        )


def _sequences(
    key: Tensor, value: Tensor, segments: Segments, group: int
) -> Iterator[tuple[Tensor | slice, Tensor, Tensor, list[tuple[slice, int]]]]:
    """For each: where its keys are, its keys and values, and each block's rows with the number of keys that it sees."""
    start = key_start = 0
    for queries, keys in zip(segments.query_lengths, segments.key_lengths, strict=True):
        places: Tensor | slice = slice(start, start + queries)
        if segments.key_places is not None and keys > queries:
            places = segments.key_places[key_start : key_start + keys]
        edges = [(first, min(first + _BLOCK, queries)) for first in range(0, queries, _BLOCK)]
        blocks = [(slice((start + first) * group, (start + end) * group), keys - queries + end) for first, end in edges]
        own = (
            states.index_select(1, places) if isinstance(places, Tensor) else states[:, places]
            for states in (key, value)
        )
        yield places, next(own), next(own), blocks
        start, key_start = start + queries, key_start + keys


def _weights(queries: Tensor, keys: Tensor, future: Tensor, group: int) -> Tensor:
    scores, rows = queries @ keys.mT, queries.shape[1]
    scores[:, :, -(rows // group) :] += future[:rows, : rows // group]
    return scores.softmax(-1)


def _future(group: int, dtype: torch.dtype) -> Tensor:
    return torch.full((_BLOCK, _BLOCK), -torch.inf, dtype=dtype).triu(1).repeat_interleave(group, 0)


def _by_key_head(states: Tensor, key_heads: int) -> Tensor:
    return states.unflatten(1, (key_heads, -1)).transpose(0, 1).flatten(1, 2)


def _by_token(states: Tensor, group: int) -> Tensor:
    return states.unflatten(1, (-1, group)).transpose(0, 1).flatten(1, 2)
