"""Which examples make up each optimizer step. This depends only on the data, the seed and the batch setting."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, pairwise

import numpy as np

from tuneboard.config.schema import Settings
from tuneboard.data.examples import Indices


@dataclass(frozen=True, eq=False)
class Step:
    #: From 1.
    number: int
    #: Passes over the data once this step is done.
    epoch: float
    examples: Indices


class StepPlan:
    """A step never spans two epochs, so an epoch's last one may be smaller."""

    def __init__(self, lengths: Indices, settings: Settings) -> None:
        assert len(lengths) and (settings.global_batch_size or settings.tokens_per_step)
        self._lengths = lengths
        self._settings = settings

    @cached_property
    def total_steps(self) -> int:
        if self._settings.max_steps > 0:
            return self._settings.max_steps
        whole, fraction = divmod(self._settings.num_train_epochs, 1)
        steps = sum(len(self._epoch(epoch)) for epoch in range(int(whole)))
        return max(1, steps + math.ceil(round(fraction * len(self._epoch(int(whole))), 6)))

    def every(self, interval: float | str) -> int:
        """An `Interval` of the settings, in steps."""
        if isinstance(interval, str):
            return len(self._epoch(0))
        return int(interval) if interval >= 1 else math.ceil(round(interval * self.total_steps, 6))

    def steps(self, after: int = 0) -> Iterator[Step]:
        numbers = count(1)
        every = (
            Step(next(numbers), epoch + (place + 1) / len(steps), examples)
            for epoch in count()
            for steps in [self._epoch(epoch)]
            for place, examples in enumerate(steps)
        )
        return islice(every, after, self.total_steps)

    def _epoch(self, epoch: int) -> list[Indices]:
        order = np.arange(len(self._lengths))
        if not self._settings.disable_shuffling:
            # NumPy promises never to change RandomState's stream, so an upgrade cannot reorder a resumed run.
            np.random.RandomState([self._settings.seed, epoch]).shuffle(order)
        if size := self._settings.global_batch_size:
            edges = list(range(0, len(order) + size, size))
        else:
            edges = _fill(self._lengths[order], self._settings.tokens_per_step or 0)
        return [order[start:stop] for start, stop in pairwise(edges)]


def _fill(lengths: Indices, budget: int) -> list[int]:
    """Where each step starts, and the end. An example over the budget is a step of its own."""
    before = np.concatenate([[0], np.cumsum(lengths)])
    edges = [0]
    while (start := edges[-1]) < len(lengths):
        edges.append(max(start + 1, int(np.searchsorted(before, before[start] + budget, "right")) - 1))
    return edges
