"""Which examples make up each optimizer step. This depends only on the data, the seed and the batch setting."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, pairwise

import numpy as np

from tuneboard.config.schema import Settings
from tuneboard.data.examples import Indices

#: What `save_steps` and `save_minutes` are under `auto`, for as long as saving stays within its share of the time.
_AUTO_SAVE_STEPS, AUTO_SAVE_MINUTES = 500, 10
AUTO_SAVE_SHARE = 0.03
#: How many times a run validates if `eval_steps` is not set.
_DEFAULT_VALIDATIONS = 5


@dataclass(frozen=True, eq=False)
class Step:
    #: Counted from 1.
    number: int
    #: How many epochs are done once this step is.
    epoch: float
    examples: Indices


class StepPlan:
    """The steps over examples of these `lengths`. No step spans two epochs, so an epoch's last may be small."""

    def __init__(self, lengths: Indices, settings: Settings) -> None:
        assert len(lengths) and (settings.global_batch_size or settings.tokens_per_step)
        self._lengths = lengths
        self._settings = settings

    @cached_property
    def total_steps(self) -> int:
        if self._settings.max_steps > 0:
            return self._settings.max_steps
        whole_epochs, fraction = divmod(self._settings.num_train_epochs, 1)
        steps = sum(len(self._epoch(epoch)) for epoch in range(int(whole_epochs)))
        steps += _share_of(len(self._epoch(int(whole_epochs))), fraction)
        return max(1, steps)

    @cached_property
    def steps_per_epoch(self) -> int:
        """The first epoch's steps. With `tokens_per_step`, other epochs may have a few more or fewer."""
        return len(self._epoch(0))

    def steps(self, after: int = 0) -> Iterator[Step]:
        """Yield the steps that follow step number `after`."""
        return islice(self._endless_steps(), after, self.total_steps)

    def examples_used(self) -> Indices:
        """Return the examples that are in any step, which are all of them unless the run ends within an epoch."""
        used = np.zeros(len(self._lengths), np.bool_)
        for step in self.steps():
            used[step.examples] = True
            if step.epoch >= 1:
                break
        return np.flatnonzero(used)

    def _endless_steps(self) -> Iterator[Step]:
        numbers = count(1)
        for epoch in count():
            steps = self._epoch(epoch)
            for done, examples in enumerate(steps, 1):
                yield Step(next(numbers), epoch + done / len(steps), examples)

    def _epoch(self, epoch: int) -> list[Indices]:
        """Return the examples of each of the epoch's steps."""
        order = np.arange(len(self._lengths))
        if not self._settings.disable_shuffling:
            # NumPy promises never to change RandomState's stream, so an upgrade cannot reorder a resumed run.
            np.random.RandomState([self._settings.seed, epoch]).shuffle(order)
        edges = step_edges(self._lengths[order], self._settings)
        return [order[start:stop] for start, stop in pairwise(edges) for _ in range(self._settings.steps_per_batch)]


def step_edges(lengths: Indices, settings: Settings) -> list[int]:
    """Return where each step over examples of these lengths starts, and where the last one ends."""
    size = (settings.global_batch_size or 0) * settings.minibatches_per_step
    if size:
        return list(range(0, len(lengths) + size, size))
    return _fill(lengths, settings.tokens_per_step or 0)


def interval_in_steps(interval: float | str, total_steps: int, steps_per_epoch: int) -> int:
    """Convert a setting such as `save_steps`, which is a number of steps, a share of the run below 1, or `epoch`."""
    if isinstance(interval, str):
        return steps_per_epoch
    return int(interval) if interval >= 1 else _share_of(total_steps, interval)


def save_interval(settings: Settings, total_steps: int, steps_per_epoch: int) -> int:
    steps = _AUTO_SAVE_STEPS if settings.save_steps == "auto" else settings.save_steps
    return interval_in_steps(steps, total_steps, steps_per_epoch)


def validation_interval(settings: Settings, total_steps: int, steps_per_epoch: int) -> int:
    steps = settings.eval_steps or math.ceil(total_steps / _DEFAULT_VALIDATIONS)
    return interval_in_steps(steps, total_steps, steps_per_epoch)


def _share_of(steps: int, share: float) -> int:
    """Round up, but not for a floating-point error such as that of 0.07 * 100."""
    return math.ceil(round(share * steps, 6))


def _fill(lengths: Indices, budget: int) -> list[int]:
    """Return where each step of up to `budget` tokens starts, and the end. A longer example is a step of its own."""
    before = np.concatenate([[0], np.cumsum(lengths)])
    edges = [0]
    while edges[-1] < len(lengths):
        start = edges[-1]
        stop = int(np.searchsorted(before, before[start] + budget, "right")) - 1
        edges.append(max(start + 1, stop))
    return edges
