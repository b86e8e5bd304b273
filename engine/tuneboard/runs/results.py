"""A finished run's scores and predictions, ready to show."""

import json
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tuneboard.runs.run import Run

#: Each metric's format, and whether higher is better.
METRICS = {
    "exact_match": (".1%", True),
    "bleu": (".1f", True),
    "rouge_l": (".1f", True),
    "loss": (".4f", False),
    "perplexity": (",.2f", False),
}


@dataclass(frozen=True)
class ScoreRow:
    metric: str
    base: str
    tuned: str
    #: None where the two look the same.
    improved: bool | None


def score_table(scores: dict[str, Any]) -> list[ScoreRow]:
    base, tuned = scores.get("base", {}), scores.get("tuned", {})
    rows = []
    for metric, (form, higher_is_better) in METRICS.items():
        if metric in base and metric in tuned:
            before, after = format(base[metric], form), format(tuned[metric], form)
            improved = None if before == after else (tuned[metric] > base[metric]) == higher_is_better
            rows.append(ScoreRow(metric, before, after, improved))
    return rows


def first_predictions(run: Run, count: int) -> list[dict[str, str]]:
    try:
        with run.predictions.open("rb") as file:
            return [json.loads(line) for line in islice(file, count)]
    except (OSError, ValueError):
        return []
