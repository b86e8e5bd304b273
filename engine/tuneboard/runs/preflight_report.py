"""Holds what a pre-flight found, in a form that the dashboard can use without loading torch."""

from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from tuneboard.config import workspace
from tuneboard.messages import Message
from tuneboard.runs.chosen_rate import as_text
from tuneboard.runs.quote import Quote

COLUMN_USES = ("trained", "context", "unused")


def log_file() -> Path:
    """Return the log of the process that runs pre-flights for the dashboard."""
    return workspace.cache() / "check.log"


def gibibytes(count: int) -> str:
    return f"{count / 2**30:.1f} GiB"


@dataclass(frozen=True)
class Histogram:
    """Counts the rows by their length in tokens."""

    #: Bin n holds the rows of more than n * width tokens, up to (n + 1) * width. The last holds all longer ones too.
    width: int
    rows: list[int]
    #: How many of each bin's rows are over the cutoff.
    rows_over: list[int]
    longest: int
    cutoff: int

    def span(self, first: int, last: int) -> str:
        """Return the range of lengths that these bins hold, as text."""
        high = self.longest if last >= len(self.rows) - 1 else (last + 1) * self.width
        return f"{first * self.width + 1}–{high}"


@dataclass(frozen=True)
class ColumnUse:
    """Says what became of one column of a dataset."""

    dataset: str
    column: str
    #: One of `COLUMN_USES`.
    use: str
    #: Its key in the setting `columns`, `text` for raw text, or None if it is not read.
    role: str | None

    def label(self) -> str:
        return f"{self.column} ({self.role})" if self.role and self.role != self.column else self.column


@dataclass(frozen=True)
class GroupRow:
    """Describes one of the optimizer's parameter groups."""

    #: A summary of its parameters' names, with a line for each part of the model.
    members: list[str]
    parameters: int
    rate: float
    weight_decay: float
    left_to_adamw: bool


@dataclass(frozen=True)
class RateCurve:
    """Gives the learning rate by depth, for parameters of one stack of blocks that differ only by layer decay."""

    stack: str
    #: Their rate before layer decay, divided by `learning_rate`.
    factor: float
    is_scaled: bool
    #: Pairs of a layer's index, from 0 for the embeddings, and the rate there.
    points: list[list[float]]


@dataclass(frozen=True)
class Groups:
    rows: list[GroupRow]
    curves: list[RateCurve]
    all_parameters: int
    #: Under `learning_rate: auto`, the rule's rate, for which the groups are given.
    rule_rate: float | None = None

    def summary(self) -> Message:
        trained = sum(row.parameters for row in self.rows)
        summary = Message("groups.summary", trained=f"{trained:,}", total=f"{self.all_parameters:,}")
        return (
            Message("rate.before_trials", summary=summary, rate=as_text(self.rule_rate)) if self.rule_rate else summary
        )

    @classmethod
    def from_json(cls, sent: dict[str, Any]) -> "Groups":
        rows, curves = [GroupRow(**row) for row in sent["rows"]], [RateCurve(**curve) for curve in sent["curves"]]
        return cls(rows, curves, sent["all_parameters"], sent["rule_rate"])


@dataclass(frozen=True)
class ListedProblem:
    """A row that was dropped, truncated or repaired."""

    file: str
    row: int
    action: str
    reason: Message
    line: int | None
    excerpt: str


@dataclass(frozen=True)
class Report:
    rows_read: int
    rows_kept: int
    rows_dropped: int
    rows_truncated: int
    rows_repaired: int
    held_out_rows: int
    #: This count and the next are for one epoch.
    tokens: int
    trained_tokens: int
    total_steps: int
    #: The estimated peak of each process. It is None if the model is built in a way that the estimate cannot follow.
    memory_bytes: int | None
    available_bytes: int
    device: str
    histogram: Histogram
    #: Only the first problems.
    problems: list[ListedProblem]
    warnings: list[Message]
    #: None if the model cannot be built without its weights.
    groups: Groups | None = None
    #: The held-out rows that no score will count, because the model is or was trained on their prompts.
    rows_left_out: int = 0
    columns: list[ColumnUse] = field(default_factory=list)
    #: None where `memory_bytes` is.
    quote: Quote | None = None
    #: If the datasets are streamed and go on beyond what was read, the rows that were. All counts are then of those.
    sampled_rows: int | None = None

    @property
    def problem_count(self) -> int:
        return self.rows_dropped + self.rows_truncated + self.rows_repaired

    def counts(self) -> dict[str, int]:
        """Return the counts by the key of their label under `report`."""
        rows = ("rows_read", "rows_kept", "rows_dropped", "rows_truncated", "held_out_rows")
        return {name: getattr(self, name) for name in (*rows, "tokens", "trained_tokens", "total_steps")}

    def columns_by_use(self) -> dict[str, dict[str, str]]:
        """Return for each dataset and each use that it has a list of the columns, as text."""
        found: dict[str, dict[str, str]] = {column.dataset: {} for column in self.columns}
        for (dataset, lists), use in product(found.items(), COLUMN_USES):
            labels = [column.label() for column in self.columns if (column.dataset, column.use) == (dataset, use)]
            if labels:
                lists[use] = ", ".join(labels)
        return found

    def memory(self) -> Message:
        needed = gibibytes(self.memory_bytes) if self.memory_bytes else "?"
        return Message("report.memory_of", needed=needed, available=gibibytes(self.available_bytes))

    def to_json(self) -> dict[str, Any]:
        problems = [{**vars(problem), "reason": problem.reason.to_json()} for problem in self.problems]
        warnings = [warning.to_json() for warning in self.warnings]
        quote = self.quote and self.quote.to_json()
        parts = {"histogram": vars(self.histogram), "groups": self.groups and asdict(self.groups), "quote": quote}
        columns = [vars(column) for column in self.columns]
        return {**vars(self), **parts, "problems": problems, "warnings": warnings, "columns": columns}

    @classmethod
    def from_json(cls, sent: dict[str, Any]) -> "Report":
        problems = [ListedProblem(**{**each, "reason": Message.from_json(each["reason"])}) for each in sent["problems"]]
        warnings = [Message.from_json(warning) for warning in sent["warnings"]]
        groups = sent["groups"] and Groups.from_json(sent["groups"])
        parts = {"histogram": Histogram(**sent["histogram"]), "groups": groups}
        parts["quote"] = sent["quote"] and Quote.from_json(sent["quote"])
        columns = [ColumnUse(**column) for column in sent["columns"]]
        return cls(**{**sent, **parts, "problems": problems, "warnings": warnings, "columns": columns})


@dataclass(frozen=True)
class ShownExample:
    """Shows one example as the model will see it."""

    #: It counts from 1, among the `count` examples that were not dropped.
    number: int
    count: int
    file: str
    row: int
    held_out: bool
    tokens: int
    trained_tokens: int
    #: Its text in pieces, each with whether it is trained.
    spans: list[tuple[str, bool]]
    omitted_tokens: int
    #: For each image or video: name, tokens, frames, and `thumbnails` as data URLs. Audio has a `sound`.
    pictures: list[dict[str, Any]] = field(default_factory=list)
    #: Like `spans`, for the rejected answer of a pair.
    rejected_spans: list[tuple[str, bool]] = field(default_factory=list)

    def title(self) -> Message:
        sizes = {"tokens": self.tokens, "trained": self.trained_tokens}
        return Message("report.example", number=self.number, count=self.count, row=self.row, file=self.file, **sizes)


@dataclass
class RowPage:
    """Some of a dataset's rows as its file has them, and what is needed to map its columns."""

    #: What `sheet`, `subset` and `split` can be, where the dataset has several.
    parts: dict[str, list[str]]
    #: The options that are stored with the dataset.
    options: dict[str, Any]
    names: list[str] = field(default_factory=list)
    #: The column for each role, as given or detected. It is empty if detection failed.
    roles: dict[str, str] = field(default_factory=dict)
    #: For each row: its `file`, `row` and `line`, and its `cells` as text by column.
    rows: list[dict[str, Any]] = field(default_factory=list)
    has_more: bool = False
