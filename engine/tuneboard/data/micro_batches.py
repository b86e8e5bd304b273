"""Splits a step's groups among processes and into micro-batches, and lays a micro-batch out as the model's input.

No split and no layout changes the step's result. A *flat index* is a token's index in the flattened input.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from tuneboard.data.examples import Indices
from tuneboard.data.tokens import Group, Picture, Tokens

#: `shared` is `packed` with common prefixes stored once. `alone` is `padded` with one group in each micro-batch.
Layout = Literal["shared", "packed", "padded", "alone"]
#: Sharing less than this saves too little to pay for the gather in attention.
MIN_SHARED_TOKENS = 8
#: At about this length, a sequence's attention costs as much as the rest of its work.
_ATTENTION_PARITY = 16384


def shared_length(first: Tokens, second: Tokens) -> int:
    """Return how many leading tokens `second` can reuse from `first`, or 0 if they are too few."""
    length = min(len(first), len(second))
    differences = np.flatnonzero(first.ids[:length] != second.ids[:length])
    common = int(differences[0]) if len(differences) else length
    common = min(common, len(second) - 1)  # every sequence keeps a token of its own, so no segment is empty
    if second.pictures:  # placeholders look alike, whatever they stand for
        same = {(picture.start, picture.digest) for picture in first.pictures if picture.end <= common}
        differing = [picture.start for picture in second.pictures if (picture.start, picture.digest) not in same]
        common = min([common, *differing])
    return common if common >= MIN_SHARED_TOKENS else 0


@dataclass(frozen=True, eq=False)
class Segments:
    """What attention needs to keep a pack's sequences apart.

    Sequence i has the next `query_lengths[i]` tokens of the pack. They are the last of its `key_lengths[i]` tokens, and
    the ones before them are a shared prefix.
    """

    query_lengths: list[int]
    key_lengths: list[int]
    #: [sequences + 1] int32 cumulative sums of the two, from 0.
    cu_seqlens_q: Tensor
    cu_seqlens_k: Tensor
    #: [sum(key_lengths)] the flat index of every token of every sequence. None when nothing is shared.
    key_token_indices: Tensor | None


class Batch:
    """The input of one forward pass. Its shape is [1, tokens] when packed, and [sequences, longest] when padded."""

    def __init__(self, groups: Sequence[Group], layout: Layout, device: torch.device) -> None:
        self.groups = groups
        self.sequences = [tokens for group in groups for tokens in group]
        self.layout = layout
        self.packed = layout in ("shared", "packed")
        self.device = device
        self._lengths = [len(tokens) for tokens in self.sequences]
        self._flat_indices, self.unshared_lengths = self._lay_out()
        self.shape = (1, sum(self.unshared_lengths)) if self.packed else (len(self._lengths), max(self._lengths))

    def pack(self, values: Sequence[np.ndarray], fill: float = 0) -> Tensor:
        """Arrange one value for each token of each sequence in the batch's shape. Shared tokens must agree."""
        joined = np.concatenate(values)
        flat = np.full((self.shape[0] * self.shape[1], *joined.shape[1:]), fill, joined.dtype)
        flat[np.concatenate(self._flat_indices)] = joined
        return self._tensor(flat.reshape(*self.shape, *joined.shape[1:]))

    def unpack(self, values: Tensor) -> list[Tensor]:
        """Split values in the batch's shape into one tensor for each sequence. This is the inverse of `pack`."""
        return list(values.flatten(0, 1)[self._all_flat_indices].split(self._lengths))

    def unpack_trained(self, values: Tensor) -> list[Tensor]:
        """Split values of shape [trained tokens], in the order of `targets`, into one tensor for each sequence."""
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
        """The ids to predict, sequence after sequence, shape [trained tokens]."""
        ids = np.concatenate([tokens.ids[tokens.trained] for tokens in self.sequences])
        return self._tensor(ids.astype(np.int64))

    @cached_property
    def predictors(self) -> Tensor:
        """For each target, the flat index of the token before it, whose logits predict it. Shape [trained tokens]."""
        pairs = zip(self.sequences, self._flat_indices, strict=True)
        return self._tensor(np.concatenate([indices[:-1][tokens.trained[1:]] for tokens, indices in pairs]))

    @cached_property
    def pictures(self) -> list[Picture]:
        """The pictures, in the order of their placeholders in `input_ids`. One in a shared prefix comes once."""
        pictures = []
        for tokens, unshared in zip(self.sequences, self.unshared_lengths, strict=True):
            pictures += [picture for picture in tokens.pictures if picture.start >= len(tokens) - unshared]
        return pictures

    @cached_property
    def segments(self) -> Segments:
        queries, keys = self.unshared_lengths, self._lengths

        def cumulative(lengths: list[int]) -> Tensor:
            return self._tensor(np.cumsum([0, *lengths]).astype(np.int32))

        key_token_indices = None if queries == keys else self._all_flat_indices
        return Segments(queries, keys, cumulative(queries), cumulative(keys), key_token_indices)

    @cached_property
    def _all_flat_indices(self) -> Tensor:
        return self._tensor(np.concatenate(self._flat_indices))

    def _lay_out(self) -> tuple[list[Indices], list[int]]:
        """Return the flat indices of each sequence's tokens, and how many of them are not in a shared prefix."""
        indices: list[Indices] = []
        unshared_lengths = []
        start, longest = 0, max(self._lengths)
        for number, tokens in enumerate(self.sequences):
            shared = shared_length(self.sequences[number - 1], tokens) if number and self.layout == "shared" else 0
            unshared = np.arange(start, start + len(tokens) - shared)
            indices.append(np.concatenate([indices[-1][:shared], unshared]) if shared else unshared)
            unshared_lengths.append(len(unshared))
            start += len(unshared) if self.packed else longest
        return indices, unshared_lengths

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=self.device.type == "cuda")


def split_step(groups: Sequence[Group], layout: Layout, budget: int, at_least: int = 1) -> list[list[Group]]:
    """Split groups into micro-batches of at most `budget` tokens.

    Groups stay whole, and one over the budget is a micro-batch of its own. In a packed layout the groups are spread
    over `at_least` micro-batches, where there are enough of them.
    """
    groups = [tuple(tokens.through_last_trained() for tokens in group) for group in groups]
    if layout == "alone":
        return [[group] for group in groups]
    if layout == "padded":
        return _pad(groups, budget)
    if layout == "shared":  # sorted as text, each sequence follows the one with which it has most in common
        groups = sorted(groups, key=lambda group: group[0].content())
    packs = _pack(groups, layout, budget)
    # Search for the smallest budget that needs no more packs. Full packs would leave a sliver at the end, while equal
    # ones keep the matrix products wide.
    low, high = 1, budget
    count = max(at_least, len(packs))
    while count > 1 and low < high:
        middle = (low + high) // 2
        tighter = _pack(groups, layout, middle)
        if len(tighter) <= count:
            packs, high = tighter, middle
        else:
            low = middle + 1
    return packs


def median_prefix_length(groups: Sequence[Group]) -> int:
    """Return how many tokens the median group shares with its neighbour in a pack."""
    firsts = sorted((group[0] for group in groups), key=Tokens.content)
    return int(statistics.median(map(shared_length, firsts, firsts[1:]))) if len(firsts) > 1 else 0


def _pack(groups: Sequence[Group], layout: Layout, budget: int) -> list[list[Group]]:
    packs: list[list[Group]] = []
    used = 0
    for group in groups:
        previous = packs[-1][-1] if packs else ()
        added = _packed_size(group, previous, layout)
        if packs and used + added <= budget:
            packs[-1].append(group)
            used += added
        else:
            packs.append([group])
            used = _packed_size(group, (), layout)
    return packs


def _packed_size(group: Group, previous: Group, layout: Layout) -> int:
    """Return how many tokens the group adds to a pack that ends with `previous`."""
    chain = (*previous[-1:], *group)
    shared = sum(map(shared_length, chain, chain[1:])) if layout == "shared" else 0
    return sum(map(len, group)) - shared


def _pad(groups: Sequence[Group], budget: int) -> list[list[Group]]:
    batches: list[list[Group]] = []
    rows = width = 0
    for group in sorted(groups, key=_longest, reverse=True):
        # A row that would be mostly padding is cheaper in a narrower batch.
        if batches and (rows + len(group)) * width <= budget and 2 * _longest(group) >= width:
            batches[-1].append(group)
            rows += len(group)
        else:
            batches.append([group])
            rows, width = len(group), _longest(group)
    return batches


def _longest(group: Group) -> int:
    return max(map(len, group))


def cost(group: Group) -> float:
    """Estimate the group's compute, in tokens, counting attention's quadratic part."""
    return sum(len(tokens) * (1 + len(tokens) / _ATTENTION_PARITY) for tokens in group)


def _bundles(groups: Sequence[Group], replicas: int) -> list[list[Group]]:
    """Keep the sampled completions of a prompt together, so that only one replica computes it.

    They are parted where there are too few prompts to give every replica a like share.
    """
    by_prompt: dict[bytes | int, list[Group]] = {}
    for number, group in enumerate(groups):
        tokens = group[0]
        is_sampled = "sampled_logprobs" in tokens.extras
        by_prompt.setdefault(tokens.head(int(tokens.trained.argmax())).content() if is_sampled else number, []).append(
            group
        )
    are_enough = len(by_prompt) % replicas == 0 or len(by_prompt) > 3 * replicas
    return list(by_prompt.values()) if are_enough else [[group] for group in groups]


def split_among_replicas(
    groups: Sequence[Group], layout: Layout, budget: int, replicas: int
) -> list[list[list[Group]]]:
    """Return each data-parallel replica's micro-batches, balanced by cost. Every process computes the same answer."""
    if replicas == 1:
        return [split_step(groups, layout, budget)]
    shares: list[list[Group]] = [[] for _ in range(replicas)]
    loads = [0.0] * replicas
    bundles = _bundles(groups, replicas) if layout == "shared" else [[group] for group in groups]
    for bundle in sorted(bundles, key=lambda members: sum(map(cost, members)), reverse=True):
        lightest = loads.index(min(loads))
        shares[lightest] += bundle
        loads[lightest] += sum(map(cost, bundle))
    # Sharded processes wait for each other in every micro-batch, so each share is cut into as many as the largest.
    count = max(len(split_step(share, layout, budget)) for share in shares)
    return [split_step(share, layout, budget, count) for share in shares]
