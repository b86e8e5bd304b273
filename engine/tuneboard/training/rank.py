"""The entry point of each process that torchrun or Ray starts: it joins the others, trains and reports its end."""

import os
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from tuneboard.config import workspace
from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.distributed.context import DistContext, init_distributed
from tuneboard.importing import heavy_imports
from tuneboard.launch.watchdog import Ending, RankReports, Report, watch
from tuneboard.launch.worker_host import (
    Outcome,
    attempt,
    exit_with_lifeline,
    exit_with_supervisor,
    handle_sigterm,
    leave,
)
from tuneboard.messages import InputError
from tuneboard.model.hardware import pick_device
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run

_SIGNS_OF_A_LOST_PEER = ("gloo", "nccl", "connection closed", "connection reset", "distnetworkerror", "diststoreerror")


def run_rank(devices: tuple[str, ...], find_run: Callable[[DistContext], Run | None]) -> NoReturn:
    """Train as one rank, and exit. Processes in which `find_run` returns None learn the run from the others."""
    dist_context = init_distributed(pick_device(ExecutionSection(devices=devices)))
    try:
        run = _agree_on_run(dist_context, find_run)
    except InputError as error:
        print(error, file=sys.stderr)
        leave(error.exit_code)
    state = run.recorded_state()
    board = RankReports(run, state.run_id, dist_context.size)
    reporter = Reporter(run, state.run_id, writes=dist_context.is_main_process)
    if state.host and dist_context.is_main_process:  # no supervisor has pointed the output at the run's log
        print(f"Writing to {run.output_log}", flush=True)
        with run.output_log.open("ab") as log:
            os.dup2(log.fileno(), sys.stdout.fileno())
    # This is never released. Of the training thread and the watchdog, the first to take it ends the process.
    ending = threading.Lock()

    def end(report: Report) -> NoReturn:
        ending.acquire()
        board.post(dist_context.rank, report)
        succeeded = report.ending in ("finished", "stopped")
        if not succeeded:
            board.wait_for_reports()  # or torchrun would end the others before they have reported
        # Whether to start again is the worker's decision, and a recorded end would have the supervisor end it.
        if dist_context.is_main_process and (state.host or not board.asks_for_restart()):
            _record(board, reporter)
        leave(0 if succeeded else report.exit_code)

    handle_sigterm(run, ending.locked)  # torchrun sends it once a rank has failed, which must not stop a restart
    if not state.host and state.supervisor():
        exit_with_supervisor(state)
    threading.Thread(target=watch, args=(board, dist_context.rank, dist_context.watchdog, end), daemon=True).start()
    outcome = attempt(lambda: _work(run, reporter, dist_context), run)
    cause = outcome.cause.to_json() if outcome.cause else None
    end(Report(_ending(outcome), dist_context.watchdog.beats, outcome.exit_code, cause))


def _work(run: Run, reporter: Reporter, dist_context: DistContext) -> None:
    with heavy_imports():
        from tuneboard.training.job import run_training

    reporter.phase("starting")
    run_training(run, reporter, dist_context)


def _agree_on_run(dist_context: DistContext, find_run: Callable[[DistContext], Run | None]) -> Run:
    """Return the run that the first node knows, or raise the same error in every process."""
    try:
        run = find_run(dist_context)
        local = run and {"path": str(run.path), "home": str(workspace.root()), "id": run.recorded_state().run_id}
    except InputError as error:
        local = {"refusal": str(error)}
    known = next(filter(None, dist_context.gather(local)), None)
    if known is None:
        raise InputError("ranks.no_first_node")
    if "refusal" in known:
        raise InputError("verbatim", text=known["refusal"])

    run = Run(Path(known["path"]))
    sees_folder = dist_context.gather(run.recorded_state().run_id == known["id"])
    if not all(sees_folder):
        raise InputError("ranks.folder_not_shared", rank=sees_folder.index(False), path=run.path)
    os.environ["TUNEBOARD_HOME"] = known["home"]
    return run


def _ending(outcome: Outcome) -> Ending:
    """Classify how this rank ended. `lost` means that it crashed only because another rank had gone."""
    if outcome.status != "failed":
        return "finished" if outcome.status == "finished" else "stopped"
    crashed = outcome.cause is not None and outcome.cause.key == "run.crashed"
    return "lost" if crashed and any(sign in str(outcome.cause).lower() for sign in _SIGNS_OF_A_LOST_PEER) else "failed"


def _record(board: RankReports, reporter: Reporter) -> None:
    """Record how the whole run ended, from the reports of all ranks."""
    run = board.run
    outcome = board.outcome(settings_of(run).ddp_timeout)
    reporter.finish(outcome.status, outcome.exit_code, outcome.cause)
    state = run.recorded_state()
    if state.host:  # the user's own torchrun started the run, so there is no supervisor to do this
        if outcome.cause:
            print(outcome.cause, file=sys.stderr)
        error = reporter.progress.error
        run.record_end(replace(state, status=outcome.status, exit_code=outcome.exit_code, error=error))


if __name__ == "__main__":
    exit_with_lifeline()
    _devices, *_path = sys.argv[1:]
    run_rank(("cpu",) if _devices == "cpu" else (), lambda _: Run(Path(_path[0])) if _path else None)
