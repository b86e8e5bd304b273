"""The root of a job's process tree. It waits for the job's devices, starts the worker, and records how it ended.

The supervisor is detached from whoever submitted the job, so the job outlives the dashboard and the terminal.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import psutil

from tuneboard.launch import devices, queue
from tuneboard.launch.processes import end_tree, module_command
from tuneboard.launch.ray_cluster import private_folder
from tuneboard.messages import Message
from tuneboard.runs import logs
from tuneboard.runs.conversions import Conversion, remove_dead_drafts
from tuneboard.runs.kinds import KINDS, SERVE
from tuneboard.runs.process_id import RUN_ID_VARIABLE
from tuneboard.runs.progress import Progress
from tuneboard.runs.run import Run, State, submission_lock

#: How long a worker that has reported its end may take to exit.
EXIT_GRACE_SECONDS = 10.0
_HANDOVER_SECONDS = 60.0


def supervise(run: Run) -> None:
    signal.signal(signal.SIGTERM, lambda *_: run.stop_request.touch())
    state = _wait_for_handover(run)
    if KINDS[state.kind].is_run:
        _supervise_run(run, state)
    elif state.kind == SERVE:
        run.record_end(_run_worker(run, state, {}))
    else:
        _supervise_conversion(run, state)


def _wait_for_handover(run: Run) -> State:
    """Return the state once the submitter has recorded this process in it, which it does just after starting it."""
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while time.monotonic() < deadline:
        state = run.recorded_state()
        if state.run_id == os.environ[RUN_ID_VARIABLE]:
            return state
        time.sleep(0.02)
    sys.exit("The run was never handed over.")


def _supervise_run(run: Run, state: State) -> None:
    def is_cancelled() -> bool:
        return run.abort_request.exists() or run.stop_request.exists()

    with queue.wait_for_devices(state, is_cancelled) as acquired:
        if acquired is None:
            state = replace(state, status="aborted" if run.abort_request.exists() else "stopped")
        else:
            state = replace(state, status="running", started=time.time())
            with submission_lock():  # A rename may be rewriting this run's paths while it is still queued.
                run.write_state(state)
            variables = {**devices.environment(*acquired), **devices.allocator_environment(*acquired)}
            state = _run_worker(run, state, variables)
            shutil.rmtree(private_folder(state.run_id), ignore_errors=True)  # Ray's files, if the run had any.
        queue.leave(state.run_id)
        run.record_end(state)


def _supervise_conversion(run: Run, state: State) -> None:
    # A conversion has no checkpoint to stop at, so SIGTERM aborts it.
    signal.signal(signal.SIGTERM, lambda *_: run.abort_request.touch())
    if run.stop_request.exists():
        run.abort_request.touch()
    state = _run_worker(run, state, {})

    conversion = Conversion.read(run)
    remove_dead_drafts(conversion.target)
    # An abort may arrive just after the whole output was renamed into place.
    if state.status == "aborted" and not conversion.uploads and any(conversion.target.glob("*")):
        state = replace(state, status="finished")
    run.record_end(state)


def _run_worker(run: Run, state: State, variables: Mapping[str, str]) -> State:
    """Run the worker with these environment variables until it ends or is aborted, and return the final state."""
    # The worker inherits this process's output, which is the log file, so no pipe can fill up and stall it.
    command = module_command(KINDS[state.kind].worker, str(run.path))
    worker = subprocess.Popen(command, env={**os.environ, **variables})
    reported_at = None
    while worker.poll() is None and not run.abort_request.exists():
        if reported_at is None and _current_progress(run, state).outcome:
            reported_at = time.monotonic()
        if reported_at and time.monotonic() - reported_at > EXIT_GRACE_SECONDS:
            break
        time.sleep(0.1)
    end_tree(psutil.Process(), state.run_id)
    exit_code = worker.wait()

    progress = _current_progress(run, state)
    was_aborted = run.abort_request.exists()
    if progress.outcome and not (progress.outcome == "failed" and was_aborted):
        return replace(state, status=progress.outcome, exit_code=progress.exit_code, error=progress.error)
    if was_aborted:
        return replace(state, status="aborted")
    cause = _explain_silent_exit(run, state, exit_code)
    return replace(state, status="interrupted" if exit_code < 0 else "failed", exit_code=1, error=cause.to_json())


def _explain_silent_exit(run: Run, state: State, exit_code: int) -> Message:
    """Say why a worker ended without a report. A negative exit code is the signal that killed it."""
    if not KINDS[state.kind].is_run:
        return Message("child.died", code=exit_code, log=run.output_log)
    if exit_code < 0:
        return Message("run.killed", signal=signal.Signals(-exit_code).name)
    last_line = logs.tail(run.output_log, lines=1)[:300]
    return Message("run.crashed", reason=last_line or f"exit code {exit_code}")


def _current_progress(run: Run, state: State) -> Progress:
    """Return the worker's progress, ignoring a file that an earlier start of the run left."""
    progress = Progress.read(run)
    return progress if progress.run_id == state.run_id else Progress()


if __name__ == "__main__":
    supervise(Run(Path(sys.argv[1])))
