"""Read what an evaluation wrote: its headline, its tables of scores, and its answers by page or as a CSV file.

`scores` is the content of eval_results.json. The answers are streamed, and never all held in memory.
"""

import csv
import json
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config.model_spec import ModelSpec
from tuneboard.messages import InputError, Message
from tuneboard.runs.run import Run
from tuneboard_locales import FALLBACK_LANGUAGE, translate

FORMAT_VERSION = 2
SHARE = ".1%"
#: Each metric's format, and whether higher is better.
METRICS = {
    "reward": (".3f", True),
    "same_answers": (SHARE, True),
    "tool_call_accuracy": (SHARE, True),
    "tool_name_accuracy": (SHARE, True),
    "false_call_rate": (SHARE, False),
    "accuracy": (SHARE, True),
    "macro_f1": (SHARE, True),
    "judge_win_rate": (SHARE, True),
    "pair_accuracy": (SHARE, True),
    "likelihood_accuracy": (SHARE, True),
    "feedback_accuracy": (SHARE, True),
    "reward_margin": (".3f", True),
    "reward_chosen": (".3f", True),
    "reward_rejected": (".3f", False),
    "json_valid": (SHARE, True),
    "field_accuracy": (SHARE, True),
    "exact_match": (SHARE, True),
    "choice_accuracy": (SHARE, True),
    "token_f1": (SHARE, True),
    "bleu": (".1f", True),
    "chrf": (".1f", True),
    "rouge_1": (".1f", True),
    "rouge_2": (".1f", True),
    "rouge_l": (".1f", True),
    "token_accuracy": (SHARE, True),
    "loss": (".4f", False),
    "perplexity": (",.2f", False),
}
#: The accuracy of one JSON field is named by this prefix and the field's path.
FIELD_PREFIX = "field."
#: A score of lm-evaluation-harness is named by this prefix, the task, a dot and the harness's metric.
BENCHMARK_PREFIX = "benchmark."
_SHARE_BENCHMARKS = ("acc", "acc_norm", "exact_match")
#: The headline is the first of these that a result has. Word overlap comes last: it is only a hint of quality.
_HEADLINES = (
    *("reward", "accuracy", "judge_win_rate", "pair_accuracy", "feedback_accuracy"),
    *("rouge_l", "perplexity", "loss"),
)
_OWN_HEADLINES = {"tools": "tool_call_accuracy", "json": "field_accuracy"}
#: The entry points through which other packages add metrics.
PLUG_IN_GROUP = "tuneboard.metrics"
_PLUG_IN_FORMAT = ".4g"
#: These are 0 for a one-word answer even when it is right, so they are not shown for class labels.
_NEED_PHRASES = ("bleu", "rouge_2")
#: From this many rows on, an unclear verdict is no longer put down to their number.
_MANY_ROWS = 30
#: A model that writes its label this much less often than it chooses it would disappoint behind a server.
_WRITING_GAP = 0.05
CHANGES = ("improved", "regressed")
#: What the answers can be filtered by. Results from before answers were marked have no right or wrong ones.
FILTERS = ("right", "wrong", *CHANGES)
_COLUMNS = (
    *("row", "question", "label", "base_predict", "predict", "change", "prompt", "cut_off"),
    *("right", "base_right", "chosen", "base_chosen", "confidence", "judge"),
)
#: A terminal shows a table of at most this many classes, the worst first, and a matrix of at most the second number.
_CLASSES_SHOWN, _CLASSES_IN_MATRIX = 30, 12
_SEARCHED = ("question", "label", "predict", "base_predict", "chosen", "base_chosen")
_CSV_ROWS_AT_A_TIME = 1000
#: A spreadsheet computes a cell that starts with one of these, even in quotes.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


@dataclass(frozen=True)
class ScoreRow:
    metric: str
    label: str
    base: str
    tuned: str
    difference: str = ""
    interval: str = ""
    #: better, worse, same, unclear (with few rows) or no_clear_difference. Empty where nothing is compared.
    verdict: str = ""


@dataclass(frozen=True)
class Headline:
    """The one score that says whether tuning helped."""

    metric: str
    tuned: float
    base: float | None
    #: How many rows, or turns of chats, it rests on.
    rows: int
    #: Tuned minus base, and the 95% interval of that. They are None if nothing is compared.
    difference: float | None
    low: float | None
    high: float | None
    #: The 95% interval of the tuned score alone. Results from earlier releases have none.
    tuned_interval: tuple[float, float] | None
    higher_is_better: bool
    #: The same as text, with the metric's label and the verdict.
    row: ScoreRow
    sentence: str


@dataclass(frozen=True)
class ClassScores:
    """One model's scores on one class. A share of no answers is 0, as in scikit-learn."""

    label: str
    #: How many rows expect this class.
    support: int
    precision: float
    recall: float
    f1: float


def is_reserved(name: str) -> bool:
    """Say whether a built-in score has this name, which a plug-in therefore cannot take."""
    return name in (*METRICS, "rows", "predictions", "bleu_tokenizer", "cut_off") or name.startswith(
        (FIELD_PREFIX, BENCHMARK_PREFIX)
    )


def model_name(spec: ModelSpec) -> str:
    """Return the short name of the last adapter, or of the model if it has none."""
    return Path([spec.model_name_or_path, *spec.adapters][-1]).name


def headline_metric(part: dict[str, Any], shows_forgetting: bool = False) -> str | None:
    """Return the name of the task's own measure, or of the best stand-in. A stored result keeps the one it names."""
    tuned = part.get("tuned", {})
    if part.get("headline", {}).get("metric") in tuned:
        return str(part["headline"]["metric"])
    task = part.get("task") or ("json" if "field_accuracy" in tuned else "")
    benchmarks = [name for name in tuned if name.startswith(BENCHMARK_PREFIX)]
    worse = [name for name, found in part.get("differences", {}).items() if found.get("verdict") == "worse"]
    imported = [name for name in tuned if name.endswith("(LLaMA-Factory)")]
    # Of several benchmarks, the one that answers "did it forget?" is one that got worse.
    benchmarks.sort(key=lambda name: name not in worse)
    candidates = (*benchmarks, _OWN_HEADLINES.get(task), *_HEADLINES, *imported)
    metric = next((name for name in candidates if name in tuned), None)
    if shows_forgetting and metric == "rouge_l" and metric not in worse and "perplexity" in worse:
        return "perplexity"  # Overlap rises when answers merely get shorter, and must not hide a loss.
    return metric


def headline(scores: dict[str, Any], language: str = FALLBACK_LANGUAGE) -> Headline | None:
    """Return the headline of any result, or of its `forgetting` part. It is None if nothing was scored."""
    metric = headline_metric(scores)
    if not metric:
        return None
    row = next(row for row in full_table(scores, language) if row.metric == metric)
    tuned, compared = scores["tuned"], scores.get("differences", {}).get(metric, {})
    alone = scores.get("headline", {})
    answered = tuned.get("predictions", 0) - tuned.get("cut_off", 0)
    counted = answered if answered and metric in ("accuracy", "field_accuracy", "rouge_l") else tuned.get("rows", 0)
    rows = compared.get("rows") or alone.get("rows") or counted
    values = {"metric": row.label, "tuned": row.tuned, "rows": rows}
    if compared:
        verdict = translate(f"report.{row.verdict}", language)
        values |= {"verdict": verdict[0].upper() + verdict[1:], "difference": row.difference, "interval": row.interval}
        key = "headline.deployed" if "deployment" in scores else "headline.compared"
        sentence = translate(key, language, base=row.base, **values)
    elif alone:
        low, high = (format(alone[end], _format_of(metric)) for end in ("low", "high"))
        bounds = translate("report.range", language, low=low, high=high)
        sentence = translate("headline.with_interval", language, interval=bounds, **values)
    else:
        sentence = translate("headline.alone", language, **values)
    return Headline(
        metric=metric,
        tuned=tuned[metric],
        base=scores.get("base", {}).get(metric),
        rows=rows,
        difference=compared.get("difference"),
        low=compared.get("low"),
        high=compared.get("high"),
        tuned_interval=(alone["low"], alone["high"]) if alone else None,
        higher_is_better=METRICS[metric][1] if metric in METRICS else metric not in scores.get("lower_is_better", ()),
        row=row,
        sentence=sentence,
    )


def class_table(part: dict[str, Any], side: str = "tuned") -> list[ClassScores]:
    """Return one model's scores on each class, from the confusion matrix. It is empty for a task without classes."""
    confusion = part.get("confusion", {})
    counts, table = confusion.get(side, []), []
    for index, (label, own) in enumerate(zip(confusion.get("labels", []), counts, strict=False)):
        hits, support, answered = own[index], sum(own), sum(row[index] for row in counts)
        shares = (hits / (answered or 1), hits / (support or 1), 2 * hits / (answered + support or 1))
        table.append(ClassScores(label, support, *shares))
    return table


def score_table(scores: dict[str, Any]) -> list[ScoreRow]:
    """Return a row for each built-in metric."""
    return [row for row in full_table(scores) if row.metric in METRICS]


def full_table(scores: dict[str, Any], language: str = FALLBACK_LANGUAGE) -> list[ScoreRow]:
    """Return a row for each built-in metric, JSON field and plug-in. `scores` may also be the `forgetting` part."""
    tuned = scores.get("tuned", {})
    fields = [name for name in tuned if name.startswith(FIELD_PREFIX)]
    rows = []
    for metric, (form, _) in METRICS.items():
        if metric in tuned and not (metric in _NEED_PHRASES and "confusion" in scores):
            key = "report.bleu" if metric == "bleu" else f"metric.{metric}"
            label = translate(key, language, tokenizer=tuned.get("bleu_tokenizer"))
            rows.append(_row(scores, metric, label, form, language))
        if metric == "field_accuracy":
            for name in fields:
                label = translate("report.field", language, name=name.removeprefix(FIELD_PREFIX))
                rows.append(_row(scores, name, label, SHARE, language))
    for name in tuned:
        if name.startswith(BENCHMARK_PREFIX):
            task, _, metric = name.removeprefix(BENCHMARK_PREFIX).rpartition(".")
            rows.append(_row(scores, name, f"{task} ({metric})", _format_of(name), language))
        elif not is_reserved(name):
            rows.append(_row(scores, name, name, _PLUG_IN_FORMAT, language))
    return rows


def _format_of(metric: str) -> str:
    if metric in METRICS:
        return METRICS[metric][0]
    of_benchmark = (
        metric.startswith(BENCHMARK_PREFIX) and metric.rpartition(".")[2].partition("/")[0] in _SHARE_BENCHMARKS
    )
    return SHARE if of_benchmark or metric.startswith(FIELD_PREFIX) else _PLUG_IN_FORMAT


def is_share(metric: str) -> bool:
    """Say whether a score runs from 0 to 1, and is shown as a percentage."""
    return _format_of(metric) == SHARE


def parts(scores: dict[str, Any], language: str = FALLBACK_LANGUAGE) -> list[tuple[str, dict[str, Any]]]:
    """Return the title and the scores of each dataset. One that had no unseen row has a title, but no `tuned`."""
    found = []
    for key, part in (("report.title", scores), ("report.forgetting", scores.get("forgetting", {}))):
        if "tuned" in part:
            key = {"training": "report.training_title", "benchmarks": "benchmarks.title"}.get(
                part.get("scored_on", ""), key
            )
            title = translate(key, language, rows=part["tuned"].get("rows", ""), dataset=part.get("dataset", ""))
            found.append((title, part))
        elif "scored_on" in part:
            found.append((translate("report.no_scores", language, dataset=part["dataset"]), part))
    return found


def remarks(part: dict[str, Any], language: str = FALLBACK_LANGUAGE) -> list[str]:
    """Return sentences that say which rows the scores of one dataset stand for. Show them wherever the scores are."""
    kind, left_out = part.get("scored_on"), part.get("rows_left_out", 0)
    found = []
    if kind is None:
        trained = max(part.get("trained_rows", {}).values(), default=0)
        found.append(Message("report.counts_trained", count=trained) if trained else Message("report.unchecked"))
    elif kind == "benchmarks":
        limit = part.get("benchmark_limit")
        found.append(Message("benchmarks.limited", count=limit) if limit else Message("benchmarks.whole"))
    elif kind == "training":
        found.append(Message("report.training_rows"))
    elif "tuned" not in part:
        found.append(Message("report.none_unseen", count=left_out))
    elif left_out:
        found.append(Message("report.left_out", count=left_out))
    elif kind == "unseen":
        found.append(Message("report.unseen"))
    if kind == "unverified":
        found.append(Message("report.unverified", names=", ".join(part["unverified_models"])))
    if part.get("max_samples"):
        found.append(Message("account.held_out_is_cut", name=part["dataset"], count=part["max_samples"]))
    tuned = part.get("tuned", {})
    if 0 < tuned.get("predictions", 0) < tuned.get("rows", 0):
        found.append(Message("report.sample", count=tuned["predictions"]))
    cut_off = max(part.get(side, {}).get("cut_off", 0) for side in ("base", "tuned"))
    if cut_off:
        found.append(Message("report.cut_off", count=cut_off, answers=tuned["predictions"]))
    if "judge" in part:
        counts = {key: part["judge"][key] for key in ("wins", "losses", "ties", "flipped", "unjudged")}
        found.append(Message("judge.counts", name=part["judge"]["model"], **counts))
    elif headline_metric(part) == "rouge_l":
        found.append(Message("headline.open"))
    if (
        part.get("task") in ("labels", "choice")
        and tuned.get("accuracy", 0) - tuned.get("exact_match", 0) > _WRITING_GAP
    ):
        found.append(Message("headline.chooses_better", share=format(tuned["exact_match"], SHARE)))
    return [message.text(language) for message in found]


def deployment_sentence(part: dict[str, Any], language: str = FALLBACK_LANGUAGE) -> str:
    """Say whether a deployed model answers as the run does. It is empty for any other result."""
    found = part.get("deployment")
    return Message(f"deployed.{found['verdict']}", **found).text(language) if found else ""


def is_on_unseen_rows(part: dict[str, Any]) -> bool:
    return part.get("scored_on") == "unseen"


def counts_as_unseen(part: dict[str, Any]) -> bool:
    """Say whether the scores can stand for new rows. Those of a public benchmark are taken to."""
    return is_on_unseen_rows(part) or part.get("scored_on") == "benchmarks"


def side_names(scores: dict[str, Any], language: str = FALLBACK_LANGUAGE) -> dict[str, str]:
    """Return the heading of each model's column."""
    if "deployment" in scores:
        names = {"base": "deployed.local", "tuned": "deployed.server"}
        return {side: translate(key, language) for side, key in names.items() if side in scores}
    if "base" not in scores:
        return {"tuned": scores.get("models", {}).get("tuned") or translate("scores.tuned", language)}
    base = "scores.base" if scores.get("own_base", True) else "report.other"
    return {"base": translate(base, language), "tuned": translate("scores.tuned", language)}


def header(scores: dict[str, Any], language: str = FALLBACK_LANGUAGE) -> list[str]:
    compared = ("difference", "interval", "verdict") if "differences" in scores else ()
    sides = side_names(scores, language).values()
    return [translate("scores.metric", language), *sides, *(translate(f"report.{name}", language) for name in compared)]


def report_lines(scores: dict[str, Any]) -> list[str]:
    """Return the whole report as lines for a terminal."""
    lines = [translate("report.models", **scores["models"])] if "base" in scores.get("models", {}) else []
    for title, part in parts(scores):
        lines += [title, *remarks(part)]
        if "tuned" not in part:
            continue
        headings = header({**scores, **part})
        table = [headings]
        for row in full_table(part):
            sides = [row.base, row.tuned] if "base" in part else [row.tuned]
            verdict = row.verdict and translate(f"report.{row.verdict}")
            table.append([row.label, *sides, row.difference, row.interval, verdict][: len(headings)])
        lines += [*_aligned(table), "", *_class_lines(part, side_names({**scores, **part}))]
        found = headline(part)
        lines += filter(None, [found.sentence if found else "", deployment_sentence(part)])
        lines.append("")
    # A field's name comes from the data, and its control characters must not steer the terminal.
    return ["".join(c for c in line if unicodedata.category(c) != "Cc") for line in lines]


def class_header(part: dict[str, Any], sides: dict[str, str], language: str = FALLBACK_LANGUAGE) -> list[str]:
    """Return the headings of the table of classes. The last one names the compared model, if there is one."""
    headings = [translate(f"classes.{name}", language) for name in ("label", "support", "precision", "recall", "f1")]
    if class_table(part, "base"):
        headings.append(Message("classes.base_f1", model=sides["base"]).text(language))
    return headings


def _class_lines(part: dict[str, Any], sides: dict[str, str]) -> list[str]:
    """Return the table of classes with the worst first, and the tuned model's confusion matrix if it is small."""
    tuned, base_f1 = class_table(part), {own.label: own.f1 for own in class_table(part, "base")}
    if not tuned:
        return []
    table = [class_header(part, sides)]
    for own in sorted(tuned, key=lambda own: own.f1)[:_CLASSES_SHOWN]:
        shares = [own.precision, own.recall, own.f1, *([base_f1[own.label]] if base_f1 else [])]
        table.append([own.label, str(own.support), *(format(share, SHARE) for share in shares)])
    lines = [*_aligned(table), ""]
    if len(tuned) > _CLASSES_SHOWN:
        lines.insert(-1, translate("classes.more", count=len(tuned) - _CLASSES_SHOWN))
    if len(tuned) <= _CLASSES_IN_MATRIX:
        labels = part["confusion"]["labels"]
        matrix = [[label, *map(str, row)] for label, row in zip(labels, part["confusion"]["tuned"], strict=True)]
        title = translate("report.confusion", side=side_names(part)["tuned"])
        lines += [title, *_aligned([["", *labels, translate("report.no_label")], *matrix]), ""]
    return lines


def _aligned(table: list[list[str]]) -> Iterator[str]:
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        yield "  ".join(cells).rstrip()


def _row(scores: dict[str, Any], metric: str, label: str, form: str, language: str) -> ScoreRow:
    sides = (scores.get("base", {}), scores["tuned"])
    base, tuned = (format(side[metric], form) if metric in side else "–" for side in sides)
    found = scores.get("differences", {}).get(metric)
    if not found:
        return ScoreRow(metric, label, base, tuned)
    difference, low, high = (
        format(100 * found[key], "+.1f") if form == SHARE else format(found[key], f"+{form}")
        for key in ("difference", "low", "high")
    )
    difference = translate("report.points", language, value=difference) if form == SHARE else difference
    interval = translate("report.range", language, low=low, high=high)
    verdict = found["verdict"]
    if verdict == "unclear" and found.get("rows", 0) >= _MANY_ROWS:
        verdict = "no_clear_difference"
    return ScoreRow(metric, label, base, tuned, difference, interval, verdict)


def _width(text: str) -> int:
    """Return how many columns of a terminal the text takes."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def predictions_file(run: Run, forgetting: bool = False) -> Path:
    return run.path / "generated_forgetting.jsonl" if forgetting else run.predictions


def read_predictions(path: Path, change: str | None = None, search: str = "") -> Iterator[dict[str, Any]]:
    """Yield the answers that pass one of FILTERS and hold the text, if given. A damaged file ends them early."""
    wanted = search.casefold()
    try:
        with path.open("rb") as file:
            for row in map(json.loads, file):
                has_text = not wanted or any(wanted in str(row.get(key) or "").casefold() for key in _SEARCHED)
                if has_text and (change is None or change in _filters_passed(row)):
                    yield row
    except (OSError, ValueError):
        return


def _filters_passed(row: dict[str, Any]) -> list[str]:
    marks = {True: ["right"], False: ["wrong"], None: []}[row.get("right")]
    return [*marks, row["change"]] if row.get("change") else marks


def count_answers(path: Path) -> dict[str, int]:
    """Return how many answers there are in `all`, and how many pass each of FILTERS."""
    counts = Counter(name for row in read_predictions(path) for name in ("all", *_filters_passed(row)))
    return {name: counts[name] for name in ("all", *FILTERS)}


def read_page(
    path: Path, change: str | None, start: int, size: int, search: str = ""
) -> tuple[list[dict[str, Any]], int]:
    """Return `size` of the matching rows from `start` on, and how many match in all."""
    rows, total = [], 0
    for total, row in enumerate(read_predictions(path, change, search), 1):
        if start < total <= start + size:
            rows.append(row)
    return rows, total


def write_csv(path: Path, change: str | None, target: Path, search: str = "") -> Path:
    """Write the answers that `read_predictions` gives to `target`, for a spreadsheet."""
    import pandas as pd  # It is slow to import, and training and the dashboard both load this module at their start.

    if not path.is_file():
        raise InputError("evaluation.no_predictions")
    rows = read_predictions(path, change, search)
    # Excel needs the byte order mark to read UTF-8.
    with files.atomic_write(target) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        write = partial(
            pd.DataFrame.to_csv, path_or_buf=file, index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n"
        )
        write(pd.DataFrame(columns=_COLUMNS))
        for chunk in iter(lambda: list(islice(rows, _CSV_ROWS_AT_A_TIME)), []):
            cells = [[_as_text(row.get(name)) for name in _COLUMNS] for row in chunk]
            write(pd.DataFrame(cells), header=False)
    return target


def _as_text(value: object) -> str:
    """Return a cell's text, with an apostrophe in front if a spreadsheet would take it for a formula."""
    text = "" if value is None else json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
