"""The worker's half of the contract with its supervisor: signals, the report of its end, and its exit code."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from tuneboard.files import is_disk_full
from tuneboard.messages import ExplainedError, Message, first_line
from tuneboard.runs.processes import RUN_ID_VARIABLE, end_tree
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run, State


class StopRequested(Exception):
    """Raised at a point where the work can end without losing anything."""


def honour_stop(run: Run) -> None:
    if run.stop_request.exists():
        raise StopRequested


def report_row(reporter: Reporter, rows: int) -> None:
    """For each row that is read, so it does little for most of them."""
    if rows % 256 == 0:
        honour_stop(reporter.run)
        reporter.phase("reading", rows)


def host(work: Callable[[Run, Reporter], None]) -> NoReturn:
    """The `main` of a worker module. `work` imports torch itself, so that a failed import is reported too."""
    run = Run(Path(sys.argv[1]))
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1) if run.abort_request.exists() else run.stop_request.touch())
    threading.Thread(target=_die_with_supervisor, args=(run.recorded_state(),), daemon=True).start()
    exit_code = report_outcome(work, run, Reporter(run, os.environ[RUN_ID_VARIABLE]))
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)  # everything is on disk, and unloading torch takes seconds


def report_outcome(work: Callable[[Run, Reporter], None], run: Run, reporter: Reporter) -> int:
    try:
        reporter.phase("starting")
        work(run, reporter)
    except StopRequested:
        reporter.finish("stopped")
    except Exception as error:
        run.reserve.unlink(missing_ok=True)
        exit_code = error.exit_code if isinstance(error, ExplainedError) else 1
        cause = _cause(error, run)
        traceback.print_exc()
        print(cause, file=sys.stderr)
        reporter.finish("failed", exit_code, cause)
        return exit_code
    else:
        reporter.finish("finished")
    return 0


def _cause(error: Exception, run: Run) -> Message:
    if isinstance(error, ExplainedError):
        return error.message
    if is_disk_full(error):
        return Message("run.disk_full", path=run.path)
    return Message("run.crashed", reason=f"{type(error).__name__}: {first_line(error)}")


def _die_with_supervisor(state: State) -> None:
    """The device's lock goes with the supervisor, so the next run may already be starting on it."""
    while state.supervisor():
        time.sleep(0.2)
    end_tree(None, state.run_id)
    os._exit(1)
