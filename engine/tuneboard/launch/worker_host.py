"""The worker's side of the contract with its supervisor: signals, the report of its end, and its exit code."""

import os
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from tuneboard.config import workspace
from tuneboard.files import is_disk_full
from tuneboard.launch.processes import end_tree
from tuneboard.messages import ExplainedError, Message, first_line
from tuneboard.runs.conversions import Conversion, own_draft
from tuneboard.runs.kinds import KINDS
from tuneboard.runs.process_id import RUN_ID_VARIABLE
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import adopt_queued_run
from tuneboard.runs.run import Run, State, Status

#: Set for a process that must exit when its standard input closes.
LIFELINE_VARIABLE = "TUNEBOARD_LIFELINE"


class StopRequested(Exception):
    """Raised at a point where the work can end without losing anything."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    exit_code: int = 0
    cause: Message | None = None


#: The body of a run's worker. It may return None for a run that has finished.
Work = Callable[[Run, Reporter], Outcome | None]


def raise_if_stop_requested(run: Run) -> None:
    """Raise StopRequested if somebody has asked the run to stop."""
    if run.stop_request.exists():
        raise StopRequested


def report_row(reporter: Reporter, rows: int) -> None:
    """Report the count of rows read, and honour a stop. It is called for every row, so it skips most calls."""
    if rows % 256 == 0:
        raise_if_stop_requested(reporter.run)
        reporter.phase("reading", rows)


def host(work: Work) -> NoReturn:
    """Run `work` as the `main` of a run's worker. It imports torch itself, so that a failed import is reported too."""
    run = Run(Path(sys.argv[1]))
    handle_sigterm(run)
    exit_with_supervisor(run.recorded_state())
    adopt_queued_run(run)
    _work_and_exit(work, run)


def host_conversion(work: Callable[[Conversion, Reporter], None]) -> NoReturn:
    """Run `work` as the `main` of a conversion's worker. SIGTERM ends it at once."""
    run = Run(Path(sys.argv[1]))
    conversion = Conversion.read(run)
    exit_with_supervisor(run.recorded_state(), draft=own_draft(conversion.target))
    _work_and_exit(lambda _, reporter: work(conversion, reporter), run)


def _work_and_exit(work: Work, run: Run) -> NoReturn:
    reporter = Reporter(run, os.environ[RUN_ID_VARIABLE])

    def start() -> Outcome | None:
        reporter.phase("starting")
        return work(run, reporter)

    outcome = attempt(start, run)
    reporter.finish(outcome.status, outcome.exit_code, outcome.cause)
    leave(outcome.exit_code)


def attempt(work: Callable[[], Outcome | None], run: Run) -> Outcome:
    """Call `work`, and turn whatever it returns or raises into an outcome. A failure is also printed to the log."""
    try:
        return work() or Outcome("finished")
    except StopRequested:
        return Outcome("stopped")
    except Exception as error:
        run.reserve.unlink(missing_ok=True)
        cause = _cause(error, run)
        traceback.print_exc()
        print(cause, file=sys.stderr)
        return Outcome("failed", error.exit_code if isinstance(error, ExplainedError) else 1, cause)


def handle_sigterm(run: Run, is_ending: Callable[[], bool] = lambda: False) -> None:
    """Make SIGTERM ask for a stop, unless it comes from an abort or the process is ending anyway."""

    def handle(*_: object) -> None:
        if run.abort_request.exists():
            os._exit(1)
        if not is_ending():
            run.stop_request.touch()

    signal.signal(signal.SIGTERM, handle)


def exit_with_supervisor(state: State, draft: Path | None = None) -> None:
    """Start a thread that ends the job's processes, and removes its `draft`, as soon as the supervisor is gone.

    The devices' locks go with the supervisor, so the next run may already be starting on them.
    """

    def wait() -> None:
        while state.supervisor():
            time.sleep(0.2)
        end_tree(psutil.Process(), state.run_id)
        if draft:
            shutil.rmtree(draft, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def exit_with_lifeline() -> None:
    """Start a thread that ends this process and its descendants once the parent has let go of its standard input."""

    def wait() -> None:
        os.read(0, 1)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        os._exit(1)

    if os.environ.pop(LIFELINE_VARIABLE, None):
        threading.Thread(target=wait, daemon=True).start()


def leave(exit_code: int) -> NoReturn:
    """Exit without unloading torch, which takes seconds. Everything is on disk by now."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)


def _cause(error: Exception, run: Run) -> Message:
    if isinstance(error, ExplainedError):
        return error.message
    kind = KINDS.get(run.recorded_state().kind)
    is_conversion = kind is not None and not kind.is_run
    if is_disk_full(error) and not is_conversion:
        return Message("run.disk_full", path=run.path)
    storage_problem = workspace.storage_problem(error)
    if storage_problem:
        return storage_problem.message
    reason = f"{type(error).__name__}: {first_line(error)}"
    if is_conversion:
        return Message("job.crashed", reason=reason, log=run.output_log)
    return Message("run.crashed", reason=reason)
