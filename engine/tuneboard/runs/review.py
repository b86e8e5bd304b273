"""A review's files in the run's folder: its ranked rows, their summary, and what the user has decided about them.

The review's job writes the first two, and the page writes the decisions.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.messages import Message
from tuneboard.runs.run import Run
from tuneboard.runs.stored import read_versioned

FORMAT_VERSION = 1
#: A row with this score or more is called suspect.
SUSPECT = 0.5
TAGS = ("suspect", "conflict", "duplicate", "leak", "held_out")
Verdict = Literal["keep", "fix", "drop"]


@dataclass(frozen=True)
class ReviewedRow:
    #: The index of its dataset in `Review.datasets`.
    dataset: int
    file: str
    row: int
    line: int | None
    score: float
    reasons: list[Message]
    suggestion: str | None
    #: Those of TAGS that apply.
    tags: list[str]
    #: A long prompt is shortened.
    prompt: str
    answer: str
    #: False where another text cannot simply replace the answer, as with tool calls, reasoning or a preference.
    is_editable: bool

    @property
    def key(self) -> str:
        return row_key(self.dataset, self.file, self.row)

    def public(self) -> dict[str, Any]:
        """Return the row as `review --json` prints it."""
        place = {"file": self.file, "row": self.row, "line": self.line}
        verdict = {"score": self.score, "reason": " ".join(map(str, self.reasons)), "suggestion": self.suggestion}
        return {**place, **verdict, "tags": self.tags, "prompt": self.prompt, "answer": self.answer}

    def to_line(self) -> str:
        reasons = [[reason.key, reason.values] for reason in self.reasons]
        return json.dumps({**vars(self), "reasons": reasons}) + "\n"

    @classmethod
    def from_line(cls, line: bytes) -> "ReviewedRow":
        stored = json.loads(line)
        return cls(**{**stored, "reasons": [Message(key, **values) for key, values in stored["reasons"]]})


def row_key(dataset: int, file: str, row: int) -> str:
    return f"{dataset}:{row}:{file}"


@dataclass(frozen=True)
class Review:
    """What review.json holds. It is written last, so the rows are whole if it is there."""

    #: The start or resume of the run that was reviewed. After another one, the review is out of date.
    run_id: str
    rows: int
    #: For each dataset that the run read: its `name`, its `hash`, and the number of `rows_read`.
    datasets: list[dict[str, Any]]
    #: For each of TAGS, the ranks of the rows that have it, from 0.
    tagged: dict[str, list[int]]
    #: The labels of a classification task.
    labels: list[str]
    #: What the review could not use, each as a message in JSON.
    notices: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def read(cls, run: Run) -> "Review | None":
        """Return the review of the run as it is now, if there is one."""
        stored = files.read_json(run.path / "review.json")
        if stored.pop("format_version", None) != FORMAT_VERSION or not _rows_file(run).is_file():
            return None  # It can be made again.
        return cls(**stored) if stored["run_id"] == run.recorded_state().run_id else None

    def write(self, run: Run, rows: Iterable[ReviewedRow]) -> None:
        (run.path / "review.json").unlink(missing_ok=True)
        with files.atomic_write(_rows_file(run)) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(row.to_line() for row in rows)
        files.write_text(run.path / "review.json", json.dumps({"format_version": FORMAT_VERSION, **vars(self)}))

    def messages(self) -> list[Message]:
        return [Message.from_json(notice) for notice in self.notices]

    def headline(self) -> Message:
        count = len(self.tagged["suspect"])
        return Message("review.found" if count else "review.clean", count=f"{count:,}", rows=f"{self.rows:,}")


@dataclass(frozen=True)
class Version:
    """The datasets that a review's decisions were saved as."""

    dataset: list[str]
    eval_dataset: list[str]
    fixed: int
    dropped: int
    #: Rows that the original's reader could not split into cells, which no run has trained.
    unreadable: int
    #: Whether a held-out row was fixed or dropped, so that the reviewed run's own scores are of other rows.
    changes_held_out: bool

    def messages(self) -> list[Message]:
        names = ", ".join([*self.dataset, *self.eval_dataset])
        saved = Message("review.saved", names=names, fixed=self.fixed, dropped=self.dropped)
        return [saved, Message("review.unreadable", count=self.unreadable)] if self.unreadable else [saved]


def read_rows(run: Run, ranks: Iterable[int] | None = None) -> Iterator[ReviewedRow]:
    """Yield the rows, the most suspect first, or only those at these ranks."""
    wanted = None if ranks is None else set(ranks)
    last = max(wanted, default=-1) if wanted is not None else None
    with _rows_file(run).open("rb") as file:
        for rank, line in enumerate(file):
            if last is not None and rank > last:
                return
            if wanted is None or rank in wanted:
                yield ReviewedRow.from_line(line)


def read_decisions(run: Run) -> dict[str, dict[str, str]]:
    """Return the decisions by `ReviewedRow.key`. Each has a `verdict`, and a fix also has the new `answer`."""
    return dict(read_versioned(_decisions_file(run), FORMAT_VERSION).get("decisions", {}))


def decide(run: Run, key: str, decision: dict[str, str] | None) -> None:
    """Store a row's decision. None takes it back."""
    with decisions_lock():
        decisions = {row: each for row, each in (read_decisions(run) | {key: decision}).items() if each}
        files.write_json(_decisions_file(run), {"format_version": FORMAT_VERSION, "decisions": decisions})


def decisions_lock() -> FileLock:
    return workspace.lock("review")


def read_saved(run: Run) -> Version | None:
    """Return what the decisions were saved as, unless one has changed since."""
    saved = files.read_json(_decisions_file(run)).get("saved")
    return Version(**saved) if saved else None


def write_saved(run: Run, version: Version) -> None:
    """Note the version beside its decisions. The caller has held `decisions_lock` since they were read."""
    files.write_json(_decisions_file(run), {**files.read_json(_decisions_file(run)), "saved": vars(version)})


def job_of(run: Run) -> Run:
    """Return the folder of the job that reviews the run, which may not exist."""
    identity = os.fsencode(run.path) + run.recorded_state().run_id.encode()
    return Run(workspace.cache() / "reviews" / hashlib.sha256(identity).hexdigest()[:16] / "review")


def reviewed_by(job: Run) -> Run:
    return Run(workspace.locate(files.read_json(request_file(job))["run"]))


def request_file(job: Run) -> Path:
    return job.path / "review_request.json"


def _rows_file(run: Run) -> Path:
    return run.path / "review_rows.jsonl"


def _decisions_file(run: Run) -> Path:
    return run.path / "review_decisions.json"
