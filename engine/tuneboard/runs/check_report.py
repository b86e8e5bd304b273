"""What a pre-flight found, in a form that the dashboard can hold without loading torch."""

from dataclasses import dataclass
from typing import Any

from tuneboard.messages import Message


def gibibytes(count: int) -> str:
    return f"{count / 2**30:.1f} GiB"


@dataclass(frozen=True)
class Histogram:
    #: Bin n holds the rows of more than n * width tokens, up to (n + 1) * width. The last holds all longer ones too.
    width: int
    rows: list[int]
    #: How many of each bin's rows are over the cutoff.
    rows_over: list[int]
    longest: int
    cutoff: int

    def span(self, first: int, last: int) -> str:
        """The lengths that these bins hold."""
        high = self.longest if last >= len(self.rows) - 1 else (last + 1) * self.width
        return f"{first * self.width + 1}–{high}"


@dataclass(frozen=True)
class Report:
    rows_read: int
    rows_kept: int
    rows_dropped: int
    rows_truncated: int
    rows_repaired: int
    held_out_rows: int
    #: In one pass over the training examples.
    tokens: int
    trained_tokens: int
    total_steps: int
    #: None if the model is built in a way that the estimate cannot follow.
    memory_bytes: int | None
    available_bytes: int
    device: str
    histogram: Histogram
    #: The first ones, each as file, row, action and reason.
    problems: list[tuple[str, int, str, Message]]
    warnings: list[Message]

    @property
    def problem_count(self) -> int:
        return self.rows_dropped + self.rows_truncated + self.rows_repaired

    def counts(self) -> dict[str, int]:
        """By their label's key under `report`."""
        rows = ("rows_read", "rows_kept", "rows_dropped", "rows_truncated", "held_out_rows")
        return {name: getattr(self, name) for name in (*rows, "tokens", "trained_tokens", "total_steps")}

    def memory(self) -> Message:
        needed = gibibytes(self.memory_bytes) if self.memory_bytes else "?"
        return Message("report.memory_of", needed=needed, available=gibibytes(self.available_bytes))

    def to_json(self) -> dict[str, Any]:
        problems = [(*place, reason.to_json()) for *place, reason in self.problems]
        warnings = [warning.to_json() for warning in self.warnings]
        return {**vars(self), "histogram": vars(self.histogram), "problems": problems, "warnings": warnings}

    @classmethod
    def from_json(cls, sent: dict[str, Any]) -> "Report":
        problems = [(*place, Message.from_json(reason)) for *place, reason in sent["problems"]]
        warnings = [Message.from_json(warning) for warning in sent["warnings"]]
        return cls(**{**sent, "histogram": Histogram(**sent["histogram"]), "problems": problems, "warnings": warnings})


@dataclass(frozen=True)
class ShownExample:
    #: From 1, among `count` kept examples.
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

    def title(self) -> Message:
        sizes = {"tokens": self.tokens, "trained": self.trained_tokens}
        return Message("report.example", number=self.number, count=self.count, row=self.row, file=self.file, **sizes)


@dataclass(frozen=True)
class Columns:
    dataset: str
    names: list[str]
    #: Role to column, as given or detected. Empty while that is not clear.
    roles: dict[str, str]
