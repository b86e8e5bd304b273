"""Reads and writes progress.json: what the worker is doing now, what the user should know, and how it ended."""

import sys
import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tuneboard import files
from tuneboard.messages import Message
from tuneboard.runs.run import Run, Status
from tuneboard.runs.stored import from_known_keys

FORMAT_VERSION = 1
RunPhase = Literal[
    "reading",
    "downloading",
    "loading",
    "reference",
    "trials",
    "sampling",
    "training",
    "validating",
    "saving",
    "scoring",
]
EvaluationPhase = Literal["asking", "judging", "benchmarks", "comparing", "suggesting"]
ConversionPhase = Literal["writing", "verifying", "quantizing", "uploading"]
Phase = Literal["starting", "predicting", "synthesizing", "serving"] | RunPhase | EvaluationPhase | ConversionPhase
_WRITE_EVERY_SECONDS = 0.5


def redraw_seconds() -> float:
    """Return how often a progress bar is drawn. Redirected to a file, each drawing is a new line, so it is rare."""
    return 0.2 if sys.stderr.isatty() else 10


@dataclass
class Progress:
    format_version: int = FORMAT_VERSION
    run_id: str = ""
    phase: Phase = "starting"
    #: The rows or bytes done and in all, in the phases that count them. The total is 0 where it is not known.
    phase_done: int = 0
    phase_total: int = 0
    current_steps: int = 0
    total_steps: int = 0
    loss: float | None = None
    best_eval_loss: float | None = None
    tokens_per_second: float | None = None
    #: The share of the device's matrix rate that the steps reached, and a message for each fast path not taken.
    device_share: float | None = None
    missed_fast_paths: list[dict[str, Any]] = field(default_factory=list)
    seconds_left: float | None = None
    memory_bytes: int | None = None
    notices: list[dict[str, Any]] = field(default_factory=list)
    outcome: Status | None = None
    exit_code: int | None = None
    error: dict[str, Any] | None = None

    @classmethod
    def read(cls, run: Run) -> "Progress":
        return from_known_keys(cls, files.read_json(run.progress_file))

    def messages(self) -> list[Message]:
        return [Message.from_json(notice) for notice in self.notices]

    def slower_paths(self) -> list[Message]:
        return [Message.from_json(missed) for missed in self.missed_fast_paths]


class Reporter:
    """Writes a worker's progress, at most twice a second unless the phase changes. Notices survive a resume."""

    def __init__(self, run: Run, run_id: str = "", writes: bool = True) -> None:
        """In a run of several processes, pass `writes` only in the main process."""
        self.run = run
        self.writes = writes
        earlier = Progress.read(run)
        self.progress = Progress(
            run_id=run_id, notices=earlier.notices, current_steps=earlier.current_steps, total_steps=earlier.total_steps
        )
        self._written = 0.0

    def phase(self, phase: Phase, done: int = 0, total: int = 0) -> None:
        changed = phase != self.progress.phase
        self.update(phase=phase, phase_done=done, phase_total=total)
        if changed:
            self._write()

    def update(self, **changes: Any) -> None:
        vars(self.progress).update(changes)
        if time.monotonic() - self._written > _WRITE_EVERY_SECONDS:
            self._write()

    def notice(self, message: Message) -> None:
        if not self.writes:
            return
        print(f"Note: {message}", flush=True)
        stored = message.to_json()
        if stored not in self.progress.notices:
            self.progress.notices.append(stored)
            self._write()

    def notice_once(self, message: Message) -> None:
        if message.to_json() not in self.progress.notices:
            self.notice(message)

    def update_notice(self, message: Message) -> None:
        """Give a notice whose counts grow, in place of the one with the same key about the same `name` and `file`."""

        def subject(notice: dict[str, Any]) -> tuple[object, ...]:
            return notice["key"], notice["values"].get("name"), notice["values"].get("file")

        stored = message.to_json()
        if stored not in self.progress.notices:
            self.progress.notices = [old for old in self.progress.notices if subject(old) != subject(stored)]
            self.notice(message)

    def finish(self, outcome: Status, exit_code: int = 0, cause: Message | None = None) -> None:
        error = cause.to_json() if cause else None
        vars(self.progress).update(outcome=outcome, exit_code=exit_code, error=error, seconds_left=None)
        self._write()

    def _write(self) -> None:
        if self.writes:
            files.write_json(self.run.progress_file, asdict(self.progress))
        self._written = time.monotonic()
