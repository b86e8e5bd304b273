"""A score is a formula over the column sums of a few numbers from each row, so rows can be resampled without text."""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Sums = NDArray[np.float64]
Formula = Callable[[Sums], float]

RESAMPLES = 1000
#: Below these a bootstrap is far too sure of itself. Six is the fewest with which a sign test can reach 5%.
MIN_ROWS, MIN_DIFFERING_ROWS = 10, 6
_DRAWS_AT_A_TIME = 2**18


def ratio(sums: Sums) -> float:
    return float(sums[0] / sums[-1])


class Tally:
    """A row's last number is its weight, which is 0 where the score does not apply."""

    def __init__(self, formula: Formula = ratio, higher_is_better: bool = True) -> None:
        self.formula = formula
        self.higher_is_better = higher_is_better
        self._numbers = array("d")
        self._width = 1

    def add(self, numbers: Sequence[float]) -> None:
        self._width = len(numbers)
        self._numbers.extend(numbers)

    def table(self) -> Sums:
        """[rows, numbers]"""
        return np.array(self._numbers).reshape(-1, self._width)

    def score(self) -> float | None:
        sums = self.table().sum(0)
        return self.formula(sums) if sums[-1] else None


def compare(base: Tally, tuned: Tally, seed: int) -> dict[str, Any] | None:
    """Tuned less base, with a 95% percentile interval from drawing the same rows for both."""
    first, second = base.table(), tuned.table()
    both = (first[:, -1] > 0) & (second[:, -1] > 0)
    first, second = first[both], second[both]
    if not (rows := len(first)):
        return None

    def difference(base_sums: Sums, tuned_sums: Sums) -> float:
        return tuned.formula(tuned_sums) - base.formula(base_sums)

    chance = np.random.RandomState(seed)
    at_a_time = math.ceil(_DRAWS_AT_A_TIME / rows)
    resampled: list[float] = []
    while missing := RESAMPLES - len(resampled):
        draws = chance.randint(rows, size=(min(missing, at_a_time), rows))
        counts = np.array([np.bincount(draw, minlength=rows) for draw in draws], np.float64)
        resampled += map(difference, counts @ first, counts @ second)
    low, high = map(float, np.percentile(resampled, [2.5, 97.5]))

    differing = int((first != second).any(1).sum())
    if rows >= MIN_ROWS and (not differing or low == high == 0):
        verdict = "same"
    elif rows < MIN_ROWS or differing < MIN_DIFFERING_ROWS or low <= 0 <= high:
        verdict = "unclear"
    else:
        verdict = "better" if (low > 0) == tuned.higher_is_better else "worse"
    observed = difference(first.sum(0), second.sum(0))
    return {"difference": observed, "low": low, "high": high, "verdict": verdict, "rows": rows}
