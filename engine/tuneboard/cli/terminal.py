"""Handles signals for the commands, and turns the end of a job into a message and an exit status."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tuneboard import files
from tuneboard.jobs.follow import follow_run
from tuneboard.jobs.prediction import PredictionJob
from tuneboard.jobs.synthesis import SynthesisJob
from tuneboard.messages import InputError, Message
from tuneboard.runs.kinds import PREDICT, SYNTHESIZE
from tuneboard.runs.progress import Progress
from tuneboard.runs.quote import promises
from tuneboard.runs.results import report_lines
from tuneboard.runs.run import Run, State
from tuneboard_locales import translate

_VISIBLE_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def print_as_text(text: str) -> None:
    """Print text that quotes a dataset. Control characters become escapes, so that it cannot drive the terminal."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.translate(_VISIBLE_CONTROLS).encode(encoding, "replace").decode(encoding))


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def follow_or_detach(runs: list[Run], detach: bool) -> int:
    """Show the runs until they end and return the worst exit status, or with `detach` only print their folders.

    A first Ctrl-C or SIGTERM stops the runs at a checkpoint, and a second Ctrl-C aborts them.
    """
    if detach:
        print(*(run.path for run in runs), sep="\n")
        return 0
    received: list[int] = []

    def record(number: int, _frame: object) -> None:
        received.append(number)

    previous = {number: signal.signal(number, record) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return max(_report_end(run, follow_run(run, runs, received)) for run in runs)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _report_end(run: Run, state: State) -> int:
    """Print how the run ended, with its scores, and return the exit status."""
    if state.refusal:
        raise InputError("verbatim", text=Message.from_json(state.refusal))
    if state.kind in (PREDICT, SYNTHESIZE):
        job = PredictionJob.read(run) if state.kind == PREDICT else SynthesisJob.read(run)
        print(job.outcome(), file=sys.stdout if state.status == "finished" else sys.stderr)
        return 0 if state.status in ("finished", "stopped") else state.exit_code or 1
    if state.status in ("failed", "interrupted"):
        print(state.cause() or Message("cli.ended.interrupted", path=run.path), file=sys.stderr)
        return state.exit_code or 1
    for line in report_lines(files.read_json(run.eval_results)):
        print(line)
    for promise in promises(run, Progress.read(run).total_steps):
        if promise.outcome:
            figures = {"promised": promise.shown(promise.promised), "outcome": promise.shown(promise.outcome)}
            print(translate("quote.against", name=Message(f"quote.{promise.name}"), **figures), file=sys.stderr)
    print(translate(f"cli.ended.{state.status}", path=run.path))
    return 1 if state.status == "aborted" else 0
