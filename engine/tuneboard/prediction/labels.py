"""Decides what a model chooses among, so that a prediction answers as the run's scores did."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from tuneboard.config.schema import Settings
from tuneboard.data.records import Record
from tuneboard.data.shared_system import training_records
from tuneboard.evaluation.task import ROWS_EXAMINED, Expected, last_question, option_lines, recognise
from tuneboard.runs.task import Task
from tuneboard.runs.trained import Trained


@dataclass(frozen=True)
class LabelRule:
    """It is false if the model writes its answers."""

    labels: Sequence[str] = ()
    #: For multiple choice, which part of an option is the answer: 0 is its whole line, 1 its letter and 2 its text.
    option_part: int | None = None

    def __bool__(self) -> bool:
        return bool(self.labels) or self.option_part is not None

    def options(self, record: Record) -> Sequence[str]:
        if self.option_part is None:
            return self.labels
        return list(dict.fromkeys(parts[self.option_part] for parts in option_lines(last_question(record.messages))))


def learned_labels(trained: Trained, training: Settings | None) -> LabelRule:
    """Return the run's own rule. What the run did not store is read from its data, as far as that still exists."""
    task = Task.read(trained.folder)
    if not task and training and training.stage_spec.is_supervised:
        task = recognise(islice(_expected(training), ROWS_EXAMINED), (row.label for row in _expected(training)))
    if task and task.kind == "choice" and not task.reasons and training:
        parts = Counter(
            place
            for row in islice(_expected(training), ROWS_EXAMINED)
            for place, options in enumerate(zip(*option_lines(row.question), strict=True))
            if row.label in options
        )
        return LabelRule(option_part=parts.most_common(1)[0][0] if parts else None)
    return LabelRule(task.labels if task else ())


def _expected(training: Settings) -> Iterator[Expected]:
    return (Expected.of(record.messages) for record in training_records(training) if record.messages)
