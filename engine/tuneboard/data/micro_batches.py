"""Splits a step's examples into forward passes under a token budget. No split changes the step's result."""

import statistics
from collections.abc import Sequence

from tuneboard.data.batch import Layout, shared_length
from tuneboard.data.tokens import Group, Tokens


def split_step(groups: Sequence[Group], layout: Layout, budget: int, passes: int = 1) -> list[list[Group]]:
    """Groups stay whole; one over the budget gets a pass of its own. Packs are spread over `passes` if that is more."""
    # What follows the last trained token cannot reach the loss.
    groups = [tuple(tokens.through_last_trained() for tokens in group) for group in groups]
    if layout == "alone":
        return [[group] for group in groups]
    if layout == "padded":
        return _pad(groups, budget)
    if layout == "shared":  # sorted as text, each sequence follows the one with which it has most in common
        groups = sorted(groups, key=lambda group: group[0].content())
    packs = _pack(groups, layout, budget)
    # Equal packs keep the matrix products wide; full ones would leave a sliver at the end.
    low, high = 1, budget
    passes = max(passes, len(packs))
    while passes > 1 and low < high:
        middle = (low + high) // 2
        if len(tighter := _pack(groups, layout, middle)) <= passes:
            packs, high = tighter, middle
        else:
            low = middle + 1
    return packs


def usual_prefix(groups: Sequence[Group]) -> int:
    """How many tokens a typical group shares with its neighbour in a pack."""
    firsts = sorted((group[0] for group in groups), key=Tokens.content)
    return int(statistics.median(map(shared_length, firsts, firsts[1:]))) if len(firsts) > 1 else 0


def _pack(groups: Sequence[Group], layout: Layout, budget: int) -> list[list[Group]]:
    packs: list[list[Group]] = []
    used = 0
    for group in groups:
        if packs and used + (cost := _packed_size(group, packs[-1][-1], layout)) <= budget:
            packs[-1].append(group)
            used += cost
        else:
            packs.append([group])
            used = _packed_size(group, (), layout)
    return packs


def _packed_size(group: Group, previous: Group, layout: Layout) -> int:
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
