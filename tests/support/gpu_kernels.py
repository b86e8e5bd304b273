"""Plain stand-ins for the kernels that need a GPU, so that the code around them runs on a CPU."""

from contextlib import contextmanager
from itertools import pairwise
from unittest.mock import patch

import torch

from tuneboard.model.kernels import flash_attention


def _sequences(query, key, value, query_edges, key_edges, max_q, max_k, is_causal, scale, left, right):
    """Check what the real kernel checks, and yield each sequence's rows, inputs in fp32 and masked scores."""
    assert query.dtype == key.dtype == value.dtype != torch.float32
    assert query.stride(-1) == key.stride(-1) == value.stride(-1) == 1
    assert query_edges.dtype == key_edges.dtype == torch.int32
    assert (query_edges[0], query_edges[-1], key_edges[0], key_edges[-1]) == (0, len(query), 0, len(key))
    assert query_edges.diff().max() <= max_q and key_edges.diff().max() <= max_k
    assert is_causal and right == 0
    group = query.shape[1] // key.shape[1]
    for rows, keys in zip(pairwise(query_edges.tolist()), pairwise(key_edges.tolist()), strict=True):
        rows, keys = slice(*rows), slice(*keys)
        q = query[rows].float().transpose(0, 1)
        k, v = (states[keys].float().repeat_interleave(group, 1).transpose(0, 1) for states in (key, value))
        distance = torch.arange(k.shape[1] - q.shape[1], k.shape[1])[:, None] - torch.arange(k.shape[1])
        hidden = (distance < 0) | (distance > left) if left >= 0 else distance < 0
        yield rows, keys, q, k, v, (q @ k.mT * scale).masked_fill(hidden, -torch.inf)


@torch.autocast("cpu", enabled=False)
def _forward(query, key, value, *arguments, scale, window_size_left, window_size_right):
    *lengths, _dropout, is_causal, _debug = arguments
    output, logsumexp = query.new_empty(query.shape), torch.empty(query.shape[1], len(query))
    options = (is_causal, scale, window_size_left, window_size_right)
    for rows, _, _, _, v, scores in _sequences(query, key, value, *lengths, *options):
        output[rows], logsumexp[:, rows] = (scores.softmax(-1) @ v).transpose(0, 1), scores.logsumexp(-1)
    return output, logsumexp, torch.empty(2, dtype=torch.uint64), torch.empty(()), torch.empty(0)


@torch.autocast("cpu", enabled=False)
def _backward(grad, query, key, value, output, logsumexp, *arguments, scale, window_size_left, window_size_right):
    """Follow the FlashAttention-2 paper, which takes the weights and their correction from what forward returned."""
    *lengths, _dropout, is_causal, _random_state, _unused = arguments
    assert logsumexp.is_contiguous() and logsumexp.dtype == torch.float32 and grad.dtype == query.dtype
    grad_query, grad_key, grad_value = (torch.empty_like(states) for states in (query, key, value))
    options = (is_causal, scale, window_size_left, window_size_right)
    for rows, keys, q, k, v, scores in _sequences(query, key, value, *lengths, *options):
        weights = (scores - logsumexp[:, rows, None]).exp()
        grad_rows = grad[rows].float().transpose(0, 1)
        correction = (grad_rows * output[rows].transpose(0, 1)).sum(-1, keepdim=True)
        grad_scores = weights * (grad_rows @ v.mT - correction) * scale
        grad_query[rows] = (grad_scores @ k).transpose(0, 1)
        for target, by_head in ((grad_key, grad_scores.mT @ q), (grad_value, weights.mT @ grad_rows)):
            target[keys] = by_head.unflatten(0, (key.shape[1], -1)).sum(1).transpose(0, 1)
    return grad_query, grad_key, grad_value


@contextmanager
def flash_on_cpu():
    """Take the flash branch on a CPU. The stand-ins sit behind torch's own operators, which check the arguments."""
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", _forward, "CPU")
        library.impl("_flash_attention_backward", _backward, "CPU")
        with patch.object(flash_attention, "has_flash", lambda _: True):
            yield


def _efficient(query, key, value, bias, query_edges, key_edges, max_q, max_k, dropout, mask_type, scale):
    """Check what the memory-efficient kernel checks, and attend within each sequence."""
    assert len(query) == 1 and query.shape[2] == key.shape[2] and bias is None and not dropout and mask_type == 2
    assert query.dtype == key.dtype == value.dtype and query_edges.dtype == key_edges.dtype == torch.int32
    assert query_edges.diff().max() <= max_q and key_edges.diff().max() <= max_k
    for rows, keys in zip(pairwise(query_edges.tolist()), pairwise(key_edges.tolist()), strict=True):
        spans = ((query, rows), (key, keys), (value, keys))
        q, k, v = (states[0, slice(*span)].float().transpose(0, 1) for states, span in spans)
        hidden = torch.ones(q.shape[1], k.shape[1], dtype=torch.bool).triu(k.shape[1] - q.shape[1] + 1)
        yield q, k, v, (q @ k.mT * scale).masked_fill(hidden, -torch.inf).softmax(-1)


def _joined(parts, like):
    return torch.cat(list(parts), 1).transpose(0, 1)[None].to(like.dtype).contiguous()


@torch.autocast("cpu", enabled=False)
def _efficient_forward(
    query, key, value, bias, query_edges, key_edges, max_q, max_k, dropout, mask_type, keeps=False, *, scale
):
    sequences = _efficient(query, key, value, bias, query_edges, key_edges, max_q, max_k, dropout, mask_type, scale)
    logsumexp = torch.zeros(len(query_edges) - 1, query.shape[2], max_q * keeps)
    seed = torch.zeros((), dtype=torch.int64)
    return _joined((weights @ v for _, _, v, weights in sequences), query), logsumexp, seed, seed.clone(), max_q, max_k


@torch.autocast("cpu", enabled=False)
def _efficient_backward(grad, query, key, value, bias, _output, *arguments, scale):
    *lengths, logsumexp, dropout, _seed, _offset, mask_type, _bias_trains = arguments
    assert logsumexp.numel(), "forward was told that there would be no backward"
    gradients = []
    sequences = _efficient(query, key, value, bias, *lengths, dropout, mask_type, scale)
    for (q, k, v, weights), rows in zip(sequences, grad[0].float().split(lengths[0].diff().tolist()), strict=True):
        rows = rows.transpose(0, 1)
        grad_scores = torch._softmax_backward_data(rows @ v.mT, weights, -1, torch.float32) * scale
        gradients.append((grad_scores @ k, grad_scores.mT @ q, weights.mT @ rows))
    return *(_joined(parts, query) for parts in zip(*gradients, strict=True)), torch.empty(0)


@contextmanager
def efficient_attention_on_cpu():
    """Take the branch of a card without flash attention. torch's own formula connects the two stand-ins."""
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_efficient_attention_forward", _efficient_forward, "CPU")
        library.impl("_efficient_attention_backward", _efficient_backward, "CPU")
        with patch.object(flash_attention, "has_efficient", lambda _: True):
            yield


def delta_rule_end_to_end(query, key, value, g, beta, cu_seqlens=None, use_qk_l2norm_in_kernel=False, **_):
    """Compute the gated delta rule token by token, with the arguments of flash-linear-attention's kernel."""
    assert len(query) == 1 and use_qk_l2norm_in_kernel
    edges = [0, query.shape[1]] if cu_seqlens is None else cu_seqlens.tolist()
    group = value.shape[2] // key.shape[2]
    query, key = (x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for x in (query[0], key[0]))
    query, key = (x.repeat_interleave(group, 1) for x in (query * query.shape[-1] ** -0.5, key))
    outputs = []
    for token, (q, k, v, decay, rate) in enumerate(zip(query, key, value[0], g[0].exp(), beta[0], strict=True)):
        if token in edges:
            state = q.new_zeros(*k.shape, v.shape[-1])
        state = state * decay[:, None, None]
        error = v - torch.einsum("hk,hkv->hv", k, state)
        state = state + torch.einsum("hk,hv->hkv", k, error * rate[:, None])
        outputs.append(torch.einsum("hk,hkv->hv", q, state))
    return torch.stack(outputs)[None], None
