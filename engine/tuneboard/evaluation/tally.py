"""Accumulate a metric row by row, and compare two models on it by a paired bootstrap.

Each row adds a few numbers, and the score is a formula over their column sums. Rows can thus be resampled without
their text.
"""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuneboard.runs.results import is_share

Sums = NDArray[np.float64]
Formula = Callable[[Sums], float]
#: For each row, a number for its chat. The turns of a chat are not independent, so they are resampled together.
Chats = NDArray[np.int64] | None

RESAMPLES = 1000
#: 95% of a normal distribution lies within this many standard deviations.
_Z = 1.959964
#: With fewer rows than this, a bootstrap is far too confident.
MIN_ROWS = 10
#: Six differing rows are the fewest with which a sign test can reach 5%.
MIN_DIFFERING_ROWS = 6
_DRAWS_AT_A_TIME = 2**18
_OUT_OF_100 = ("bleu", "chrf", "rouge_1", "rouge_2", "rouge_l")


def ratio(sums: Sums) -> float:
    """Return the weighted mean, which is the first sum over the last."""
    return float(sums[0] / sums[-1])


class Tally:
    """The numbers that each row adds to one metric. The last is the row's weight, or 0 if the metric does not apply."""

    def __init__(self, formula: Formula = ratio, higher_is_better: bool = True) -> None:
        self.formula = formula
        self.higher_is_better = higher_is_better
        self._numbers = array("d")
        self._width = 1

    def add(self, numbers: Sequence[float]) -> None:
        self._width = len(numbers)
        self._numbers.extend(numbers)

    def table(self) -> Sums:
        """Return all that was added, shape [rows, numbers per row]."""
        return np.array(self._numbers).reshape(-1, self._width)

    def sums(self, table: Sums, counts: Sums) -> Sums:
        """Return what the formula takes, for each way of counting the table's rows. `counts` is [ways, rows]."""
        return counts @ table

    def score(self) -> float | None:
        """Return the metric's value, or None if it applies to no row."""
        table = self.table()
        return self.formula(self.sums(table, np.ones((1, len(table))))[0]) if table[:, -1].any() else None


class MacroF1(Tally):
    """Each row adds its expected class, its answered class and its weight, however many classes there are."""

    def __init__(self, classes: int) -> None:
        """The class number `classes` stands for an answer that names none."""
        super().__init__(_macro_f1)
        self._classes = classes

    def sums(self, table: Sums, counts: Sums) -> Sums:
        """Return each class's F1 as a fraction, shape [ways, 2, classes].

        That is twice its true positives, over the times that it was answered plus the times that it was expected.
        """
        expected, answered = table[:, :2].astype(np.int64).T

        def by_class(classes: NDArray[np.int64], weights: Sums) -> Sums:
            return np.bincount(classes, weights, self._classes + 1)[:-1].astype(np.float64)

        fractions = [
            (2 * by_class(expected, own * (expected == answered)), by_class(expected, own) + by_class(answered, own))
            for own in counts * table[:, -1]
        ]
        return np.array(fractions)


def _macro_f1(fractions: Sums) -> float:
    numerators, denominators = fractions
    occurs = denominators > 0
    return float((numerators[occurs] / denominators[occurs]).mean())


def full_scale(metric: str) -> float:
    """Return the highest value of a metric that starts at 0, or 0 for one without such bounds, such as a loss."""
    return 100.0 if metric in _OUT_OF_100 else float(is_share(metric))


def compare(base: Tally, tuned: Tally, seed: int, chats: Chats = None, scale: float = 0.0) -> dict[str, Any] | None:
    """Return tuned minus base, its 95% percentile interval and a verdict, or None if no row counts for both.

    `scale` is the metric's `full_scale`.
    """
    base_rows, tuned_rows = base.table(), tuned.table()
    in_both = (base_rows[:, -1] > 0) & (tuned_rows[:, -1] > 0)
    base_rows, tuned_rows = base_rows[in_both], tuned_rows[in_both]
    if not len(base_rows):
        return None

    def differences(counts: Sums) -> list[float]:
        """Both models get the same rows."""
        pairs = zip(base.sums(base_rows, counts), tuned.sums(tuned_rows, counts), strict=True)
        return [tuned.formula(tuned_sums) - base.formula(base_sums) for base_sums, tuned_sums in pairs]

    units = _units(in_both, chats)
    low, high = _bootstrap(differences, units, seed)
    is_unchanged = low == high == 0
    # Where every row did alike, a bootstrap takes that for certainty. As few as this share of all rows may do so.
    least_share = 0.025 ** (1 / float(units.max() + 1))
    if is_unchanged and scale:  # The other rows may differ by the whole scale, in either direction.
        low, high = -scale * (1 - least_share), scale * (1 - least_share)
    elif math.isclose(low, high):
        low, high = sorted((high, high * least_share))
    is_enough = units.max() + 1 >= MIN_ROWS
    differing = len(np.unique(units[(base_rows != tuned_rows).any(1)]))
    if is_enough and (not differing or is_unchanged):
        verdict = "same"
    elif not is_enough or differing < MIN_DIFFERING_ROWS or low <= 0 <= high:
        verdict = "unclear"
    else:
        verdict = "better" if (low > 0) == tuned.higher_is_better else "worse"
    (observed,) = differences(np.ones((1, len(units))))
    return {"difference": observed, "low": low, "high": high, "verdict": verdict, "rows": len(units)}


def interval(tally: Tally, seed: int, chats: Chats = None) -> dict[str, Any]:
    """Return the 95% interval of one model's score, and the number of rows that it rests on."""
    table = tally.table()
    counted = table[:, -1] > 0
    table, units = table[counted], _units(counted, chats)
    low, high = _bootstrap(lambda counts: list(map(tally.formula, tally.sums(table, counts))), units, seed)
    share = ratio(table.sum(0))
    is_right_or_wrong = tally.formula is ratio and np.isin(table[:, 0] / table[:, -1], (0, 1)).all()
    if is_right_or_wrong:
        # A bootstrap takes 20 right answers of 20 for certainty. Wilson's interval does not.
        spread = _Z**2 / (units.max() + 1)
        margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
        wilson = [float(np.clip((share + spread / 2 + sign * margin) / (1 + spread), 0, 1)) for sign in (-1, 1)]
        low, high = wilson if chats is None else (min(low, wilson[0]), max(high, wilson[1]))
    return {"low": low, "high": high, "rows": len(table)}


def _units(counted: NDArray[np.bool_], chats: Chats) -> NDArray[np.int64]:
    """Number the independent units from 0, and return that of each counted row."""
    return np.arange(counted.sum()) if chats is None else np.unique(chats[counted], return_inverse=True)[1]


def _bootstrap(measure: Callable[[Sums], list[float]], units: NDArray[np.int64], seed: int) -> tuple[float, float]:
    random, count = np.random.RandomState(seed), int(units.max()) + 1
    at_a_time = math.ceil(_DRAWS_AT_A_TIME / len(units))
    resampled: list[float] = []
    while len(resampled) < RESAMPLES:
        draws = random.randint(count, size=(min(RESAMPLES - len(resampled), at_a_time), count))
        # How often each resample drew each row, shape [resamples, rows].
        resampled += measure(np.array([np.bincount(draw, minlength=count)[units] for draw in draws], np.float64))
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)
