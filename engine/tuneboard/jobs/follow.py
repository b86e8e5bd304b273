"""Shows a job's progress and notices on standard error until it ends, for the commands and the Python API.

The job itself is detached. Everything here only reads its folder, or asks it to stop.
"""

import shutil
import signal
import sys
import time
from collections.abc import Iterable, Sequence
from typing import NoReturn

from tqdm import tqdm

from tuneboard.jobs.conversions import ConversionJob
from tuneboard.launch import control
from tuneboard.launch.devices import lease_holder
from tuneboard.messages import Message
from tuneboard.runs.conversions import jobs_folder
from tuneboard.runs.kinds import EXPORT, SYNTHESIZE
from tuneboard.runs.progress import Progress, redraw_seconds
from tuneboard.runs.run import ACTIVE, Run, State
from tuneboard.runs.synthesis import SynthesisResult
from tuneboard_locales import translate

_POLL_SECONDS = 0.1


def print_notices(notices: Iterable[Message]) -> None:
    for notice in notices:
        print(notice, file=sys.stderr)


def follow_run(run: Run, group: Sequence[Run] = (), signals: Sequence[int] = ()) -> State:
    """Show a run until it ends, and return its final state.

    The caller's signal handlers may append to `signals` meanwhile. A new signal stops every run in `group` at a
    checkpoint, and a second Ctrl-C aborts them.
    """
    shown = Progress.read(run).messages() + SynthesisResult.read(run).preview()
    handled_signals = len(signals)
    bar = None
    while True:
        state, progress = run.state(), Progress.read(run)
        if len(signals) > handled_signals:
            handled_signals = len(signals)
            _end_runs(group, abort=signals.count(signal.SIGINT) > 1)
        _print_new(progress.messages(), shown)
        if state.kind == SYNTHESIZE:
            _print_new(SynthesisResult.read(run).preview(), shown)
        if state.status == "queued":  # A server keeps its device until somebody ends it.
            holders = [lease_holder(device) for device in state.devices]
            _print_new([Message("lease.busy", who=holder) for holder in holders if all(holders)], shown)
        if state.status not in ACTIVE:
            break
        if bar is None and (sys.stderr.isatty() or progress.current_steps or progress.phase == "downloading"):
            bar = tqdm(total=1, bar_format="{desc}", mininterval=redraw_seconds(), miniters=0, leave=False)
        if bar is not None:
            _draw_run(bar, state, progress)
        time.sleep(_POLL_SECONDS)
    if bar is not None:
        bar.close()
    return control.wait(run)


def follow_conversion(job: ConversionJob) -> ConversionJob:
    """Show a conversion until it ends, and return it as it ended. Ctrl-C aborts it and is raised again."""
    try:
        job = _show_conversion(job)
    except KeyboardInterrupt:
        job = job.abort()
        raise ConversionInterrupted(job) from None
    finally:
        # Nobody looks for a job outside the workspace, so its folder stays only if a message points to its log.
        if job.run.path.parent != jobs_folder() and not job.is_active and str(job.run.path) not in str(job.problem()):
            shutil.rmtree(job.run.path, ignore_errors=True)
    return job


class ConversionInterrupted(KeyboardInterrupt):
    """Ctrl-C aborted this job. It may have finished, or written its folder, just before."""

    def __init__(self, job: ConversionJob) -> None:
        super().__init__()
        self.job = job


def _show_conversion(job: ConversionJob) -> ConversionJob:
    shown: list[Message] = []
    is_export = job.state.kind == EXPORT  # An export names its phases, and the others count bytes.
    layout, interval = "{percentage:3.0f}% {bar} {elapsed}<{remaining}", redraw_seconds()
    with tqdm(total=1, bar_format=layout, mininterval=interval, delay=interval, leave=False, disable=is_export) as bar:
        while True:
            job = ConversionJob.read(job.run)
            _print_new(job.progress.messages(), shown)
            if not job.is_active:
                break
            if is_export and job.progress.phase != "starting":
                _print_new([job.export_activity()], shown)
            elif job.progress.phase_total:
                bar.total = job.progress.phase_total
                bar.update(job.progress.phase_done - bar.n)
            time.sleep(_POLL_SECONDS)
    return job


def _print_new(messages: Iterable[Message], shown: list[Message]) -> None:
    for message in messages:
        if message not in shown:
            shown.append(message)
            tqdm.write(message.text(), file=sys.stderr)


def _end_runs(runs: Sequence[Run], abort: bool) -> None:
    tqdm.write(translate("cli.stopping"), file=sys.stderr)
    for run in reversed(runs):  # The queued ones go first, or one of them would start on the freed devices.
        if abort:
            control.abort(run)
        else:
            control.request_stop(run)


def _draw_run(bar: "tqdm[NoReturn]", state: State, progress: Progress) -> None:
    activity = translate("status.queued" if state.status == "queued" else f"phase.{progress.phase}")
    if progress.phase_done:
        activity += f" {progress.phase_done:,}"
        if progress.phase_total:
            activity += f"/{progress.phase_total:,}"
    figures = ""
    if progress.loss is not None and progress.tokens_per_second:
        left = tqdm.format_interval(progress.seconds_left or 0)
        figures = translate("cli.figures", loss=progress.loss, speed=progress.tokens_per_second, left=left)
    elif progress.phase in ("predicting", "synthesizing") and progress.seconds_left is not None:
        figures = translate("predict.time_left", left=tqdm.format_interval(progress.seconds_left))
    bar.bar_format = "{desc} {bar} {n}/{total}{postfix}" if progress.total_steps else "{desc}"
    bar.total = progress.total_steps or 1
    bar.set_description_str(activity, refresh=False)
    bar.set_postfix_str(figures, refresh=False)
    bar.update(progress.current_steps - bar.n)
