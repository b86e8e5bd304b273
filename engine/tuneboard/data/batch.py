"""The sequences of one forward pass, and where each of their tokens lies in the model's input."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from tuneboard.data.examples import Indices
from tuneboard.data.tokens import Group, Picture, Tokens

#: `shared` is `packed` with common prefixes stored once. `alone` is `padded` with one group in each pass.
Layout = Literal["shared", "packed", "padded", "alone"]
#: Sharing less than this saves too little to pay for the gather in attention.
MIN_SHARED_TOKENS = 8


def shared_length(first: Tokens, second: Tokens) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(first.ids[:length] != second.ids[:length])
    common = int(differences[0]) if len(differences) else length
    common = min(common, len(second) - 1)  # every sequence keeps a token of its own, so no segment is empty
    if second.pictures:  # placeholders look alike, whatever they stand for
        same = {(own.start, own.digest) for own in first.pictures if own.end <= common}
        common = min([common, *(own.start for own in second.pictures if (own.start, own.digest) not in same)])
    return common if common >= MIN_SHARED_TOKENS else 0


@dataclass(frozen=True, eq=False)
class Segments:
    """What attention needs to keep a pack's sequences apart.

    Sequence i owns the next `query_lengths[i]` places of the pack. They are the last of its `key_lengths[i]` tokens.
    """

    query_lengths: list[int]
    key_lengths: list[int]
    #: [sequences + 1] int32 running totals of the two.
    query_edges: Tensor
    key_edges: Tensor
    #: [sum(key_lengths)] the place of every token of every sequence; None when nothing is shared.
    key_places: Tensor | None


class Batch:
    """Packed it is one row, [1, tokens]; padded it is [sequences, longest]."""

    def __init__(self, groups: Sequence[Group], layout: Layout, device: torch.device) -> None:
        self.groups = groups
        self.sequences = [tokens for group in groups for tokens in group]
        self.layout = layout
        self.packed = layout in ("shared", "packed")
        self.device = device
        self._lengths = [len(tokens) for tokens in self.sequences]
        self._places, self._own_lengths = self._lay_out()
        self.shape = (1, sum(self._own_lengths)) if self.packed else (len(self._lengths), max(self._lengths))

    def pack(self, values: Sequence[np.ndarray], fill: float = 0) -> Tensor:
        """A value for each token of each sequence, to the batch's shape. Shared tokens must agree."""
        joined = np.concatenate(values)
        flat = np.full((self.shape[0] * self.shape[1], *joined.shape[1:]), fill, joined.dtype)
        flat[np.concatenate(self._places)] = joined
        return self._tensor(flat.reshape(*self.shape, *joined.shape[1:]))

    def unpack(self, values: Tensor) -> list[Tensor]:
        """The inverse of `pack`."""
        return list(values.flatten(0, 1)[self._all_places].split(self._lengths))

    def unpack_trained(self, values: Tensor) -> list[Tensor]:
        """A value for each of `targets`, split by sequence."""
        return list(values.split([int(tokens.trained.sum()) for tokens in self.sequences]))

    @cached_property
    def input_ids(self) -> Tensor:
        return self.pack([tokens.ids.astype(np.int64) for tokens in self.sequences])

    @cached_property
    def position_ids(self) -> Tensor:
        return self.pack([np.arange(length) for length in self._lengths])

    @cached_property
    def attention_mask(self) -> Tensor:
        return self.pack([np.ones(length, np.int64) for length in self._lengths])

    @cached_property
    def targets(self) -> Tensor:
        """[trained] the ids to predict, sequence after sequence."""
        return self._tensor(np.concatenate([t.ids[t.trained] for t in self.sequences]).astype(np.int64))

    @cached_property
    def predictors(self) -> Tensor:
        """[trained] for each target, the flat place of the token before it."""
        pairs = zip(self.sequences, self._places, strict=True)
        return self._tensor(np.concatenate([places[:-1][tokens.trained[1:]] for tokens, places in pairs]))

    @cached_property
    def pictures(self) -> list[Picture]:
        """In the order of their placeholders in `input_ids`. One in a shared prefix comes once."""
        pairs = zip(self.sequences, self._own_lengths, strict=True)
        return [picture for tokens, own in pairs for picture in tokens.pictures if picture.start >= len(tokens) - own]

    @cached_property
    def segments(self) -> Segments:
        own, whole = self._own_lengths, self._lengths
        query_edges, key_edges = (self._tensor(np.cumsum([0, *lengths]).astype(np.int32)) for lengths in (own, whole))
        return Segments(own, whole, query_edges, key_edges, None if own == whole else self._all_places)

    @cached_property
    def _all_places(self) -> Tensor:
        return self._tensor(np.concatenate(self._places))

    def _lay_out(self) -> tuple[list[Indices], list[int]]:
        places: list[Indices] = []
        own_lengths = []
        start, longest = 0, max(self._lengths)
        for number, tokens in enumerate(self.sequences):
            shared = shared_length(self.sequences[number - 1], tokens) if number and self.layout == "shared" else 0
            own = np.arange(start, start + len(tokens) - shared)
            places.append(np.concatenate([places[-1][:shared], own]) if shared else own)
            own_lengths.append(len(own))
            start += len(own) if self.packed else longest
        return places, own_lengths

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=self.device.type == "cuda")
