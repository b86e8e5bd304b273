"""Compares runs: the settings in which they differ, and which of them is best, if that can be told."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from tuneboard.config import workspace
from tuneboard.config.schema import Settings
from tuneboard.config.values import recorded_values, to_text
from tuneboard.config.yaml_files import as_stored
from tuneboard.jobs.summary import Summary
from tuneboard.messages import Message
from tuneboard.runs import results
from tuneboard.runs.chosen_rate import with_chosen_rate
from tuneboard.runs.run import ACTIVE
from tuneboard.runs.trained import START_KEYS

MAX_COMPARED = 64
_SIGNIFICANCE = 0.05
_LABELLED_SETTINGS = 2
#: With the same values of these, two runs held out the same rows and tokenized them alike.
_CHOOSE_THE_ROWS = (
    *("dataset", "eval_dataset", "val_size", "max_samples", "streaming", "tokenized_path"),
    *("cutoff_len", "stage", "template"),
)
_COUNT_RIGHT_ANSWERS = ("accuracy", "tool_call_accuracy", "field_accuracy")
_START = (*START_KEYS, "quantization_bit")


@dataclass(frozen=True)
class Comparison:
    summaries: Sequence[Summary]
    #: Each run's value, for every setting in which they differ.
    differences: dict[str, list[str]]
    #: The sentence that says which is best, or why that cannot be said.
    verdict: Message
    best: Summary | None = None

    @classmethod
    def of(cls, summaries: Sequence[Summary]) -> "Comparison":
        settings = [with_chosen_rate(summary.run, _values(summary)) for summary in summaries]
        keys = dict.fromkeys(key for values in settings for key in values if key != "output_dir")
        shown = {key: [_as_text(values.get(key)) for values in settings] for key in keys}
        differences = {key: values for key, values in shown.items() if len(set(values)) > 1}
        return cls(summaries, differences, *_verdict(summaries))

    def name(self, summary: Summary) -> str:
        """Return the run's name, or its folder if another run has that name too."""
        is_shared = sum(other.run.name == summary.run.name for other in self.summaries) > 1
        return workspace.shorten(summary.run.path) if is_shared else summary.run.name

    def label(self, summary: Summary) -> str:
        """Return the run's name with the settings that set it apart, if those are few, as in a sweep."""
        # `lora_alpha` follows the rank unless it is given, and a dataset's options follow the dataset.
        followers = {"lora_alpha": "lora_rank", "dataset_options": "dataset"}
        keys = [key for key in self.differences if followers.get(key) not in self.differences]
        values = with_chosen_rate(summary.run, _values(summary))
        settings = [f"{key} {_as_text(values.get(key))}" for key in keys]
        return " · ".join([self.name(summary), *(settings if len(settings) <= _LABELLED_SETTINGS else ())])


def _values(summary: Summary) -> dict[str, Any]:
    """Return the run's settings as text, with the default for each that did not exist when it was recorded."""
    return _defaults() | recorded_values(summary.values)


@cache
def _defaults() -> dict[str, Any]:
    return as_stored(Settings())


def _verdict(summaries: Sequence[Summary]) -> tuple[Message, Summary | None]:
    waiting = sum(summary.state.status in ACTIVE for summary in summaries)
    if waiting:
        return Message("compare.waiting", count=waiting), None
    headlines = [(each, results.headline(each.scores)) for each in summaries if each.state.status == "finished"]
    scored = [(summary, headline) for summary, headline in headlines if headline]
    if len(scored) < 2:
        return Message("compare.no_scores"), None
    sign = 1 if scored[0][1].higher_is_better else -1
    (best, top), *others = sorted(scored, key=lambda each: -sign * each[1].tuned)
    is_same_measure = all(headline.metric == top.metric for _, headline in others)
    are_unseen = all(results.counts_as_unseen(summary.scores) for summary, _ in scored)
    if not (is_same_measure and are_unseen and all(_scored_the_same_rows(best, other) for other, _ in others)):
        return Message("compare.not_comparable"), None

    close = [each for each in others if not _is_clearly_ahead(best, each[0], top.metric, sign)]
    rival, second = (close or others)[0]
    values = {
        "best": best.run.name,
        "rival": rival.run.name,
        "metric": Message(f"metric.{top.metric}") if top.metric in results.METRICS else top.row.label,
        "score": top.row.tuned,
        "rival_score": second.row.tuned,
        "rows": top.rows,
    }
    if close:
        return Message("compare.no_clear_difference", **values), None
    return Message("compare.best", **values), best


def _scored_the_same_rows(first: Summary, second: Summary) -> bool:
    rows, other_rows = _outcomes(first), _outcomes(second)
    if rows and other_rows:
        return rows.keys() == other_rows.keys()
    keys = (*_CHOOSE_THE_ROWS, "model_name_or_path", *(("seed",) if float(first.values.get("val_size") or 0) else ()))
    same_count = first.scores["tuned"].get("rows") == second.scores["tuned"].get("rows")
    values, other_values = _values(first), _values(second)
    return same_count and all(values[key] == other_values[key] for key in keys)


def _is_clearly_ahead(best: Summary, other: Summary, metric: str, sign: int) -> bool:
    """Test the runs' answers row by row where each is right or wrong, and otherwise compare their intervals."""
    rows, other_rows = _outcomes(best), _outcomes(other)
    pairs = [(right, other_rows[key]) for key, right in rows.items() if None not in (right, other_rows.get(key))]
    if pairs and metric in _COUNT_RIGHT_ANSWERS:
        return sign_test(pairs.count((True, False)), pairs.count((False, True))) < _SIGNIFICANCE
    # Each interval is of the gain over the run's own base, so they can be compared only from the same one.
    gains = [summary.scores.get("differences", {}).get(metric) for summary in (best, other)]
    if not all(gains) or any(best.values.get(key) != other.values.get(key) for key in _START):
        return False
    ahead, behind = (sorted(sign * gain[end] for end in ("low", "high")) for gain in gains)
    return gains[0]["verdict"] != "unclear" and ahead[0] > behind[1]


def sign_test(wins: int, losses: int) -> float:
    """Return the two-sided chance of so uneven a count, if neither side were better. It is 1 unless wins are more."""
    if wins <= losses:
        return 1.0
    tries = wins + losses
    return min(1.0, 2 * sum(math.comb(tries, count) for count in range(losses + 1)) / 2**tries)


def _outcomes(summary: Summary) -> dict[int, bool | None]:
    path = summary.run.predictions
    return _read_outcomes(path, path.stat().st_ctime_ns) if path.is_file() else {}


@lru_cache(maxsize=2 * MAX_COMPARED)
def _read_outcomes(path: Path, _changed_at: int) -> dict[int, bool | None]:
    """Return whether each answer is right, by a hash of its question and its expected answer."""
    rows = results.read_predictions(path)
    return {hash((row.get("question") or row["prompt"], row["label"])): row.get("right") for row in rows}


def _as_text(value: object) -> str:
    text = to_text(value)
    return "" if text == "null" else text
