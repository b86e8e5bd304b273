"""Arranges tokens as Megatron's input, and brings results back to the caller's shape.

In between, values are *flat*: one for each real token, sequence after sequence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tuneboard.backends.interface import MicroBatch
from tuneboard.backends.megatron.supported import FP8_MULTIPLE
from tuneboard.data.examples import Indices
from tuneboard.data.micro_batches import Batch, split_step

_FP8_TOTAL_MULTIPLE = 128
#: With this many for each stage, stages wait for under a third of a step. More would make the micro-batches small.
_MICRO_BATCHES_PER_STAGE = 2


@dataclass(frozen=True)
class Alignment:
    """The sizes that decide to which multiple Megatron needs sequences padded."""

    tensor_ranks: int = 1
    context_ranks: int = 1
    fp8: bool = False

    def pad(self, lengths: Sequence[int], packed: bool) -> list[int]:
        """Return each sequence's length with its padding."""
        assert packed or not self.fp8, "FP8 needs packed input"
        unit = self.tensor_ranks * (2 * self.context_ranks if self.context_ranks > 1 else 1)
        multiple = math.lcm(unit, FP8_MULTIPLE) if self.fp8 else unit
        padded_lengths = [math.ceil(max(length, 1) / multiple) * multiple for length in lengths]
        if self.fp8:
            padded_lengths[-1] += -sum(padded_lengths) % (_FP8_TOTAL_MULTIPLE * unit)
        return padded_lengths if packed else [max(padded_lengths)] * len(padded_lengths)


def local_spans(length: int, rank: int, ranks: int) -> list[range]:
    """Return the positions that a context-parallel rank takes. An early and a late span balance attention's cost."""
    if ranks == 1:
        return [range(length)]
    size = length // (2 * ranks)
    return [range(chunk * size, (chunk + 1) * size) for chunk in (rank, 2 * ranks - 1 - rank)]


def local_indices(padded_lengths: Sequence[int], rank: int, ranks: int) -> Indices:
    """Return the indices that a context-parallel rank takes from sequences that lie end to end."""
    starts = np.cumsum([0, *padded_lengths[:-1]])
    parts = [
        start + np.arange(span.start, span.stop)
        for start, length in zip(starts, padded_lengths, strict=True)
        for span in local_spans(length, rank, ranks)
    ]
    return np.concatenate(parts)


def cumulative(lengths: Sequence[int], device: torch.device) -> Tensor:
    """Return the `cu_seqlens` of sequences that lie end to end: int32, shape [sequences + 1]."""
    return torch.tensor([0, *lengths]).cumsum(0).to(device, torch.int32)


class Sequences:
    """The caller's shape: [sequences, longest] with a mask, padded on either side, or a jagged nested tensor."""

    def __init__(self, input_ids: Tensor, mask: Tensor | None) -> None:
        self._offsets = input_ids.offsets() if input_ids.is_nested else None  # type: ignore[attr-defined]
        if self._offsets is None:
            self._mask = torch.ones_like(input_ids, dtype=torch.bool) if mask is None else mask.bool()
        self.lengths: list[int] = (self._mask.sum(1) if self._offsets is None else self._offsets.diff()).tolist()

    def flatten(self, values: Tensor) -> Tensor:
        return values[self._mask] if self._offsets is None else values.values()

    def restore(self, flat: Tensor) -> Tensor:
        """Return flat values in the caller's shape, with zeros at the padding."""
        if self._offsets is not None:
            return torch.nested.nested_tensor_from_jagged(flat, self._offsets)
        return flat.new_zeros(*self._mask.shape, *flat.shape[1:]).index_put((self._mask,), flat)


class Placement:
    """One rank's input: [1, tokens] when packed (`thd`), else [sequences, longest] (`bshd`)."""

    def __init__(
        self, lengths: Sequence[int], packed: bool, alignment: Alignment, context_rank: int, device: torch.device
    ) -> None:
        self.packed, self.padded_lengths = packed, alignment.pad(lengths, packed)
        self.total = sum(lengths)
        #: Which of all the padded tokens, end to end, this rank takes.
        self.indices = local_indices(self.padded_lengths, context_rank, alignment.context_ranks)

        def local(values: Indices) -> Tensor:
            return torch.from_numpy(values[self.indices].reshape(1 if packed else len(lengths), -1)).to(device)

        positions = np.concatenate([np.arange(length) for length in self.padded_lengths])
        self.positions = local(positions)
        #: The flat index of the token at each position of the input. It means nothing at padding.
        self.sources = local(np.repeat(np.cumsum([0, *lengths[:-1]]), self.padded_lengths) + positions)
        #: How many real tokens the sequence has from each position on.
        self._remaining = local(np.repeat(lengths, self.padded_lengths) - positions)

    def pack(self, flat: Tensor, ahead: int = 0) -> Tensor:
        """Give each position the flat value of the token `ahead` further on in its sequence, or zero past the end."""
        padded = torch.cat([flat, flat.new_zeros(1, *flat.shape[1:])])
        return padded[torch.where(self._remaining > ahead, self.sources + ahead, self.total)]


def fill_pipeline(micro_batches: Sequence[MicroBatch], stages: int) -> Sequence[MicroBatch]:
    """Split micro-batches that were sized by memory alone, if they are too few to keep the pipeline's stages busy."""
    wanted = _MICRO_BATCHES_PER_STAGE * stages
    if stages == 1 or len(micro_batches) >= wanted:
        return micro_batches
    total = sum(len(tokens) for micro_batch in micro_batches for tokens in micro_batch.batch.sequences)
    budget = max(1, total // wanted)
    smaller = []
    for micro_batch in micro_batches:
        batch = micro_batch.batch
        for groups in split_step(batch.groups, batch.layout, budget):
            smaller.append(MicroBatch(Batch(groups, batch.layout, batch.device), micro_batch.weight))
    return smaller
