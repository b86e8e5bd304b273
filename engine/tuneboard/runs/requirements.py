"""Hold an evaluation's scores against bounds such as `accuracy>=0.9`, so that a pipeline can stop on a bad model."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points

from tuneboard import files
from tuneboard.messages import ExplainedError, InputError
from tuneboard.runs import results
from tuneboard.runs.run import Run

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_REQUIREMENT = re.compile(r"(.+?)\s*([<>]=?)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)(%?)")


class ShortfallError(ExplainedError):
    """The evaluation finished, and a score is not what `require` asked for."""

    exit_code = 3


@dataclass(frozen=True)
class Requirement:
    metric: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Refuse a misspelt score or a bound on the wrong scale now, rather than after the evaluation."""
        found = _REQUIREMENT.fullmatch(text.strip())
        if not found:
            raise InputError("require.malformed", text=text)
        metric, comparison, number, percent = found.groups()
        names = [*results.METRICS, *entry_points(group=results.PLUG_IN_GROUP).names]
        if metric not in names and not results.is_reserved(metric):
            raise InputError("require.unknown", metric=metric, names=", ".join(names))
        is_share = results.is_share(metric)
        bound = float(f"{float(number) / 100:.12g}") if percent and is_share else float(number)
        if is_share and not 0 <= bound <= 1:
            raise InputError("require.share", metric=metric)
        return cls(metric, comparison, bound)

    def __str__(self) -> str:
        return f"{self.metric}{self.comparison}{self.bound}"


def enforce(run: Run, required: Sequence[str]) -> None:
    """Raise ShortfallError unless the tuned model's scores meet every requirement. A missing score meets none."""
    scores = files.read_json(run.eval_results).get("tuned", {})
    shortfalls = []
    for each in map(Requirement.parse, required):
        value = scores.get(each.metric)
        if not isinstance(value, int | float):
            measured = ", ".join(row.metric for row in results.full_table({"tuned": scores}))
            raise ShortfallError("require.missing", metric=each.metric, names=measured or "–")
        if not _COMPARISONS[each.comparison](value, each.bound):
            shortfalls.append(f"{each} ({each.metric} = {value:.6g})")
    if shortfalls:
        raise ShortfallError("require.not_met", shortfalls=", ".join(shortfalls))
