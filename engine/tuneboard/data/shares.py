"""Shares a step's examples out among data-parallel processes, so that all finish at about the same time."""

from collections.abc import Sequence

from tuneboard.data.batch import Layout
from tuneboard.data.micro_batches import split_step
from tuneboard.data.tokens import Group

#: At about this length, a sequence's attention costs as much as the rest of its work.
_ATTENTION_PARITY = 16384


def cost(group: Group) -> float:
    return sum(len(tokens) * (1 + len(tokens) / _ATTENTION_PARITY) for tokens in group)


def share_out(groups: Sequence[Group], layout: Layout, budget: int, replicas: int) -> list[list[list[Group]]]:
    """Each replica's passes. Every process computes the same answer."""
    if replicas == 1:
        return [split_step(groups, layout, budget)]
    shares: list[list[Group]] = [[] for _ in range(replicas)]
    loads = [0.0] * replicas
    for group in sorted(groups, key=cost, reverse=True):
        lightest = loads.index(min(loads))
        shares[lightest].append(group)
        loads[lightest] += cost(group)
    # Sharded back ends wait for each other in every pass, so all shares are cut into as many as the largest needs.
    passes = max(len(split_step(share, layout, budget)) for share in shares)
    return [split_step(share, layout, budget, passes) for share in shares]
