"""Attention over a pack on an NVIDIA GPU, by the flash kernel or else the memory-efficient one. Neither takes a mask.

The first calls the two operators behind `torch.nn.attention.varlen.varlen_attn`. That function would save a shared
prefix's keys and values once for each sequence, and has no gradient for the log-sum-exp, through which a sink acts.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tuneboard.data.micro_batches import Segments
from tuneboard.model.kernels.recomputation import Part, Rows, add_to_rows, compute_in_parts

#: The memory-efficient kernel's number for a causal mask that aligns the last query with the last key.
_CAUSAL_FROM_BOTTOM_RIGHT = 2


def suits_flash(query: Tensor, value: Tensor) -> bool:
    head_dim = query.shape[-1]
    fits = head_dim == value.shape[-1] and head_dim % 8 == 0 and head_dim <= 256
    return query.dtype != torch.float32 and fits and has_flash(query.device)


@cache
def has_flash(device: torch.device) -> bool:
    is_built = device.type == "cuda" and torch.backends.cuda.is_flash_attention_available()
    return is_built and torch.cuda.get_device_capability(device)[0] >= 8


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sinks: Tensor | None,
    segments: Segments,
    scale: float,
    window: int | None,
) -> Tensor:
    """Return [tokens, heads, head dim], for such queries and for keys and values of [tokens, key heads, head dim]."""
    # With fewer queries than keys, the kernel aligns the last query with the last key.
    options = {"scale": scale, "window_size_left": window - 1 if window else -1, "window_size_right": 0}
    return _FlashAttention.apply(query, key, value, sinks, list(_calls(segments, len(key))), options)


def suits_efficient(query: Tensor, value: Tensor) -> bool:
    return query.shape[-1] % 8 == 0 and value.shape[-1] % 8 == 0 and has_efficient(query.device)


def has_efficient(device: torch.device) -> bool:
    """It runs on cards before Ampere, such as the T4, and in fp32."""
    return device.type == "cuda" and not torch.version.hip


def efficient_attention(query: Tensor, key: Tensor, value: Tensor, segments: Segments, scale: float) -> Tensor:
    """Do as `flash_attention` does, without sinks or a window. torch's backward for this kernel forgets a window."""
    repeats = query.shape[1] // key.shape[1]

    def attend(call: _Call, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if repeats > 1:
            key, value = key.repeat_interleave(repeats, 1), value.repeat_interleave(repeats, 1)
        states = (each.contiguous()[None] for each in (query, key, value))
        output, *_ = torch.ops.aten._efficient_attention_forward(
            *states, None, *call.lengths, 0.0, _CAUSAL_FROM_BOTTOM_RIGHT, torch.is_grad_enabled(), scale=scale
        )
        return output.squeeze(0)

    calls = list(_calls(segments, len(key)))
    if segments.key_token_indices is None:
        return attend(calls[0], query, key, value)
    parts = [Part(partial(attend, call), [call.queries, call.keys, call.keys], call.queries) for call in calls]
    return compute_in_parts(parts, query, key, value)  # or autograd would save the prefix once for each sequence


class _Call(NamedTuple):
    """The neighbouring sequences that go through the kernel together."""

    queries: slice
    keys: Rows
    #: The cumulative lengths of the queries and of the keys, and an upper bound for the lengths of each.
    lengths: tuple[Tensor, Tensor, int, int]


def _calls(segments: Segments, most_keys: int) -> Iterator[_Call]:
    """Split the pack so that no call gathers more keys than the pack has. Without a shared prefix, that is one call."""
    query_edges = [0, *accumulate(segments.query_lengths)]
    key_edges = [0, *accumulate(segments.key_lengths)]
    first, count = 0, len(segments.key_lengths)
    for end in range(1, count + 1):
        if end < count and key_edges[end + 1] - key_edges[first] <= most_keys:
            continue
        keys = slice(key_edges[first], key_edges[end])
        lengths = (
            segments.cu_seqlens_q[first : end + 1] - query_edges[first],
            segments.cu_seqlens_k[first : end + 1] - key_edges[first],
            max(2, *segments.query_lengths[first:end]),  # at 1, the kernel would take its path for decoding
            max(2, *segments.key_lengths[first:end]),
        )
        indices = segments.key_token_indices
        yield _Call(slice(query_edges[first], query_edges[end]), keys if indices is None else indices[keys], lengths)
        first = end


class _FlashAttention(torch.autograd.Function):
    """A sink is one more score in each softmax, and has no value. It shrinks the output and raises the log-sum-exp.

    The backward kernel derives the attention weights from those two, so given the corrected ones it is exact.
    """

    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        sinks: Tensor | None,
        calls: list[_Call],
        options: dict[str, Any],
    ) -> Tensor:
        outputs, logsumexps = [], []
        for call in calls:
            states = (query[call.queries], key[call.keys], value[call.keys])
            output, logsumexp, ctx.random_state, ctx.unused, _ = torch.ops.aten._flash_attention_forward(
                *states, *call.lengths, dropout_p=0.0, is_causal=True, return_debug_mask=False, **options
            )
            if sinks is not None:
                with_sink = torch.logaddexp(logsumexp, sinks.float()[:, None])  # [heads, queries]
                output.mul_((logsumexp - with_sink).exp().T[:, :, None])
                logsumexp = with_sink
            outputs.append(output)
            logsumexps.append(logsumexp)
        output = torch.cat(outputs) if len(calls) > 1 else outputs[0]
        ctx.save_for_backward(query, key, value, sinks, output, *logsumexps)
        ctx.calls, ctx.options = calls, options
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, sinks, output, *logsumexps = ctx.saved_tensors

        def gradients(call: _Call, logsumexp: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            states = (query[call.queries], key[call.keys], value[call.keys], output[call.queries], logsumexp)
            no_dropout_and_causal = (0.0, True, ctx.random_state, ctx.unused)
            return torch.ops.aten._flash_attention_backward(
                grad_output[call.queries], *states, *call.lengths, *no_dropout_and_causal, **ctx.options
            )

        grad_sinks = None
        if ctx.needs_input_grad[3]:
            sink_weights = (sinks.float()[:, None] - torch.cat(logsumexps, 1)).exp()  # [heads, tokens]
            grad_sinks = -(sink_weights * (grad_output.float() * output).sum(-1).T).sum(1)
        if isinstance(ctx.calls[0].keys, slice):
            return *gradients(ctx.calls[0], logsumexps[0]), grad_sinks, None, None

        grad_query = torch.empty_like(query)
        # Many sequences add to the gradient of a shared prefix, so it is summed in fp32.
        grad_key, grad_value = (states.new_zeros(states.shape, dtype=torch.float32) for states in (key, value))
        for call, logsumexp in zip(ctx.calls, logsumexps, strict=True):
            grad_query[call.queries], of_keys, of_values = gradients(call, logsumexp)
            add_to_rows(grad_key, call.keys, of_keys)
            add_to_rows(grad_value, call.keys, of_values)
        return grad_query, grad_key, grad_value, grad_sinks, None, None
