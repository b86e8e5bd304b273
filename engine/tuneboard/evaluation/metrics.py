"""Score generated answers against the expected ones, a row at a time.

The metrics are the task's own, word overlap, BLEU and chrF, and those that other packages plug in.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from tuneboard.data.answer_checks import final_answer, find_json, json_fields, math_match, parse_json, same_calls
from tuneboard.data.rendering.replies import Reply
from tuneboard.evaluation.tally import MacroF1, Sums, Tally
from tuneboard.evaluation.task import named_option, words
from tuneboard.messages import Message, first_line
from tuneboard.runs.results import FIELD_PREFIX, METRICS, PLUG_IN_GROUP, is_reserved
from tuneboard.runs.task import Task, normalized_label

_ARTICLES = ("a", "an", "the")

#: What one row adds to each metric's `Tally`. The last number is the row's weight.
Statistics = dict[str, Sequence[float]]


class PlugIns:
    """The metrics that installed packages offer through an entry point.

    One that fails is dropped with a notice, so that it does not cost a run its other scores.
    """

    def __init__(self, notice: Callable[[Message], None]) -> None:
        self._notice = notice
        self.working: dict[str, Callable[[str, str, str], float | None]] = {}
        for entry in sorted(entry_points(group=PLUG_IN_GROUP), key=lambda entry: entry.name):
            if is_reserved(entry.name) or entry.name in self.working:
                notice(Message("evaluation.plug_in_name", name=entry.name))
                continue
            try:
                self.working[entry.name] = entry.load()
            except Exception as error:
                self._drop(entry.name, error)

    def higher_is_better(self, name: str) -> bool:
        return bool(getattr(self.working[name], "higher_is_better", True))

    def score(self, predict: str, label: str, prompt: str) -> Statistics:
        """Return each metric's value and weight. A metric that returns None gives the row a weight of 0."""
        statistics: Statistics = {}
        for name, function in list(self.working.items()):
            try:
                value = function(predict, label, prompt)
                if value is not None and not math.isfinite(value):
                    raise ValueError(value)
                statistics[name] = (0.0, 0.0) if value is None else (float(value), 1.0)
            except Exception as error:
                self._drop(name, error)
        return statistics

    def _drop(self, name: str, error: Exception) -> None:
        self.working.pop(name, None)
        reason = f"{type(error).__name__}: {first_line(error)}"
        self._notice(Message("evaluation.plug_in_failed", name=name, reason=reason))


@dataclass(frozen=True)
class Outcome:
    #: Whether the answer is right by the task's own measure. It is None where the task has none.
    right: bool | None = None
    #: A sort key that is higher for the one of two open answers that is closer to the label.
    rank: tuple[float, ...] = ()


class AnswerScores:
    """Accumulates every metric that suits the task over one model's answers."""

    def __init__(self, task: Task, plug_ins: PlugIns) -> None:
        self.task = task
        self._plug_ins = plug_ins
        self._corpus_metrics = {"bleu": BLEU(tokenize=task.bleu_tokenizer, force=True), "chrf": CHRF()}
        self._tallies = {name: Tally(higher_is_better=plug_ins.higher_is_better(name)) for name in plug_ins.working}
        self._plug_in_names = set(plug_ins.working)
        #: Counts, shape [expected class, answered class]. The extra column is for answers that name no class.
        self.confusion = np.zeros((len(task.classes), len(task.classes) + 1), np.int64)
        #: How many answers had no room to be right, and count in no score.
        self.cut_off = 0

    def add(
        self, answer: str, label: str, prompt: str, chosen: str | None = None, calls: tuple[Reply, Reply] | None = None
    ) -> Outcome:
        """Score one row.

        `chosen` is the label or option that the model found likeliest, which then counts in place of what it wrote.
        `calls` is the answer and the label as parsed, in a task that calls tools.
        """
        answer, label = final_answer(answer), final_answer(label)
        statistics, right = self._statistics(answer, label, prompt, chosen, calls)
        if self.task.classes:
            expected, answered, weight = map(int, statistics["macro_f1"])
            if weight:
                self.confusion[expected, answered] += 1
        self._accumulate(statistics | self._plug_ins.score(answer, label, prompt))
        return Outcome(right, (statistics["exact_match"][0], self._corpus_score("chrf", np.array(statistics["chrf"]))))

    def skip(self) -> Outcome:
        """Add a row of weight 0, which keeps the rows of two models paired."""
        self.cut_off += 1
        blank = self._statistics("", "", "", None, None)[0] | dict.fromkeys(self._plug_ins.working, (0, 0))
        self._accumulate({name: [0] * len(numbers) for name, numbers in blank.items()})
        return Outcome()

    def tallies(self) -> dict[str, Tally]:
        """Return each metric's tally, except those of plug-ins that failed on the way."""
        failed = self._plug_in_names - set(self._plug_ins.working)
        return {name: tally for name, tally in self._tallies.items() if name not in failed}

    def _accumulate(self, statistics: Statistics) -> None:
        for name, numbers in statistics.items():
            if name not in self._tallies:
                self._tallies[name] = self._new_tally(name)
            self._tallies[name].add(numbers)

    def _new_tally(self, name: str) -> Tally:
        if name in self._corpus_metrics:
            return Tally(lambda sums: self._corpus_score(name, sums))
        if name == "macro_f1":
            return MacroF1(len(self.task.classes))
        return Tally(higher_is_better=name not in METRICS or METRICS[name][1])

    def _corpus_score(self, name: str, sums: Sums) -> float:
        # Rounding takes a perfect BLEU just past 100.
        return float(min(100.0, self._corpus_metrics[name]._compute_score_from_stats(sums[:-1].tolist()).score))

    def _statistics(
        self, answer: str, label: str, prompt: str, chosen: str | None, calls: tuple[Reply, Reply] | None
    ) -> tuple[Statistics, bool | None]:
        """Return what the row adds to each metric, and whether the answer is right."""
        task, statistics = self.task, self._text_statistics(answer, label)
        made, expected_calls = calls or (Reply(""), Reply(""))
        if task.calls_tools:
            statistics |= _call_statistics(made, expected_calls)
        if task.is_json:
            statistics |= self._json_statistics(answer, label)

        answer = answer if chosen is None else chosen
        if task.kind == "tools" or expected_calls.tool_calls:
            right: bool | None = _calls_are_right(made, expected_calls)
        else:
            right = _is_right(task, answer, label, prompt)
        if task.kind not in ("tools", "open"):
            statistics["accuracy"] = (bool(right), right is not None)
        if task.classes:
            expected = task.class_of(label)
            # Another model's template may write a label differently.
            statistics["macro_f1"] = (
                expected,
                expected if right else task.class_of(answer),
                expected < len(task.classes),
            )
        return statistics, right

    def _text_statistics(self, answer: str, label: str) -> Statistics:
        statistics: Statistics = {
            "exact_match": (float(answer == label), 1),
            "token_f1": (token_f1(answer, label), 1),
            "rouge_1": (100 * rouge_n(answer, label, 1), 1),
            "rouge_2": (100 * rouge_n(answer, label, 2), 1),
            "rouge_l": (100 * rouge_l(answer, label), 1),
        }
        # sacrebleu has no public way to resample rows. Its own significance tests use this call and `_corpus_score`'s.
        for name, metric in self._corpus_metrics.items():
            statistics[name] = (*metric._extract_corpus_statistics([answer], [[label]])[0], 1)
        return statistics

    def _json_statistics(self, answer: str, label: str) -> Statistics:
        """A code fence spoils an answer's validity, but not its fields."""
        answered, expected = _fields_in(answer), _fields_in(label)
        correct = {name for name, value in answered.items() if expected.get(name) == value}
        # Where the label itself is fenced, a fence is what was asked for.
        is_valid = bool(answered) and (parse_json(answer) is not None or parse_json(label) is None)
        return {
            "json_valid": (bool(expected) and is_valid, bool(expected)),
            "field_accuracy": (len(correct), len(expected)),
            **{FIELD_PREFIX + name: (name in correct, name in expected) for name in self.task.fields},
        }


def _is_right(task: Task, answer: str, label: str, question: str) -> bool | None:
    """Judge an answer in words by the task's own measure. A label that does not fit the task is matched as text."""
    if task.kind == "open":
        return None
    if normalized_label(answer) == normalized_label(label) and (task.kind != "json" or answer == label):
        return True
    if task.kind == "json":
        return _fields_in(answer) == _fields_in(label) != {}
    if task.kind == "math":
        return bool(math_match(answer, label))
    if task.kind == "choice":
        return named_option(question, answer) == named_option(question, label) != ""
    return False


def _fields_in(text: str) -> dict[str, str]:
    value = find_json(text)
    try:
        return {} if value is None else json_fields(value)
    except RecursionError:
        return {}


def _calls_are_right(made: Reply, expected: Reply) -> bool:
    """Where no call is expected, any answer without one is right."""
    return not made.has_malformed_call and same_calls(made.tool_calls, expected.tool_calls)


def _call_statistics(made: Reply, expected: Reply) -> Statistics:
    should_call, right = bool(expected.tool_calls), _calls_are_right(made, expected)
    return {
        "tool_call_accuracy": (should_call and right, should_call),
        "tool_name_accuracy": (should_call and same_calls(made.tool_calls, expected.tool_calls, False), should_call),
        "false_call_rate": (not should_call and not right, not should_call),
    }


def token_f1(answer: str, label: str) -> float:
    """Return the F1 of the words in common, without English articles, as SQuAD defines it."""
    answered = [word for word in words(answer) if word not in _ARTICLES]
    expected = [word for word in words(label) if word not in _ARTICLES]
    if not expected:  # A label such as "A" or "?" has no words left, and must not match an empty answer.
        return float(answer.lower() == label.lower())
    return _f1(answered, expected)


def rouge_n(answer: str, label: str, order: int) -> float:
    return _f1(_ngrams(words(answer), order), _ngrams(words(label), order))


def rouge_l(answer: str, label: str) -> float:
    answered, expected = words(answer), words(label)
    if not answered or not expected:
        return 0.0
    return 2 * _common_subsequence_length(answered, expected) / (len(answered) + len(expected))


def _ngrams(items: list[str], order: int) -> Iterable[tuple[str, ...]]:
    return zip(*(items[offset:] for offset in range(order)), strict=False)


def _f1(answered: Iterable[Hashable], expected: Iterable[Hashable]) -> float:
    first, second = Counter(answered), Counter(expected)
    return 2 * (first & second).total() / (first.total() + second.total() or 1)


def _common_subsequence_length(first: list[str], second: list[str]) -> int:
    """Return the length of the longest common subsequence, by the bit-parallel algorithm.

    A row of the usual table is held as the bits of one integer, each of which is set where the row steps up.
    """
    occurrences: dict[str, int] = {}
    for index, word in enumerate(second):
        occurrences[word] = occurrences.get(word, 0) | 1 << index
    row = 0
    for word in first:
        candidates = occurrences.get(word, 0) | row
        row = candidates & ~(candidates - (row << 1 | 1))
    return row.bit_count()
