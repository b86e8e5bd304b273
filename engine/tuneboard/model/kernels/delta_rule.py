"""The gated delta rule over sequences that lie end to end, in plain PyTorch, for a device without a kernel for it.

Each head has a state S of shape [key dim, value dim]. A token decays it by exp(g), then corrects what it holds for the
token's key, S += beta k (v - S'k)', and reads S'q. Within a chunk of tokens these corrections solve one triangular
system, so only the chunks of a sequence follow each other. All sequences take their nth chunk together.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

#: A sequence's last chunk is filled up to this many tokens.
CHUNK = 64


class Chunks(NamedTuple):
    """The places of a call: every sequence's first chunk, then the second of those that have one, and so on."""

    #: [places] the sequence of each, and its position in it. A position beyond the sequence's end is a filler.
    sequence: np.ndarray
    position: np.ndarray
    #: How many sequences have a first chunk, a second, and so on.
    counts: list[int]

    @classmethod
    def of(cls, lengths: np.ndarray) -> "Chunks":
        """The lengths must be in descending order."""
        starts = np.arange(0, lengths[0], CHUNK)
        counts = [int((lengths > start).sum()) for start in starts]
        sequence = np.concatenate([np.arange(count) for count in counts]).repeat(CHUNK)
        return cls(sequence, (starts.repeat(counts)[:, None] + np.arange(CHUNK)).flatten(), counts)


def gated_delta_rule(
    query: Tensor,  # [places, key heads, key dim]
    key: Tensor,
    value: Tensor,  # [places, heads, value dim]
    log_decay: Tensor,  # [places, heads]
    beta: Tensor,
    counts: list[int],
    normalizes: bool,
) -> Tensor:
    """Return [places, heads, value dim]. Fillers come after all of a sequence's tokens, so they may hold anything."""
    dtype, heads = value.dtype, value.shape[1]
    with torch.autocast(value.device.type, enabled=False):
        # Each becomes [chunks, heads, CHUNK, width].
        query, key, value, log_decay, beta = (
            states.view(-1, CHUNK, states.shape[1], states[0, 0].numel()).transpose(1, 2).float().contiguous()
            for states in (query, key, value, log_decay, beta)
        )
        query = query * (_inverse_length(query) * query.shape[-1] ** -0.5 if normalizes else query.shape[-1] ** -0.5)
        key = key * _inverse_length(key) if normalizes else key
        overlaps, scores = key @ key.mT, query @ key.mT
        if key.shape[1] != heads:
            query, key, overlaps, scores = (
                states.repeat_interleave(heads // key.shape[1], 1) for states in (query, key, overlaps, scores)
            )

        total = log_decay.cumsum(2)
        # The decay from token j to token i. Where j is later the exponent is positive, so it is cleared first.
        between = (total - total.mT).tril().exp().tril()
        identity = torch.eye(CHUNK, device=key.device).expand_as(between)
        system = overlaps * between * beta
        solution = torch.linalg.solve_triangular(system, identity, upper=False, unitriangular=True) * beta.mT
        tensors = (query, key, value, solution, scores * between, total.exp(), (total[:, :, -1:] - total).exp())

        state, outputs = None, []
        steps = zip([*counts[1:], 0], *(tensor.split(counts) for tensor in tensors), strict=True)
        for going_on, queries, keys, values, solved, weights, since_start, until_end in steps:
            errors = values if state is None else values.addcmul(keys @ state, since_start, value=-1)
            corrections = solved @ errors
            output = weights @ corrections
            outputs.append(output if state is None else output.addcmul(queries @ state, since_start))
            if going_on:
                written = _first(keys, going_on).mT @ _first(corrections * until_end, going_on)
                decay = _first(since_start[:, :, -1:], going_on)
                state = written if state is None else written.addcmul(_first(state, going_on), decay)
        return torch.cat(outputs).transpose(1, 2).flatten(0, 1).to(dtype)


def _inverse_length(states: Tensor) -> Tensor:
    return (torch.linalg.vector_norm(states, dim=-1, keepdim=True).square() + 1e-6).rsqrt()


def _first(states: Tensor, count: int) -> Tensor:
    return states if len(states) == count else states[:count]  # the backward of a slice would copy the whole
