"""Summarizes each run for a list of runs, from its small files and its position in the queue."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.fields import to_names
from tuneboard.config.resolve import WEIGHT_KEYS
from tuneboard.config.stages import SFT, STAGES, Stage
from tuneboard.config.yaml_files import as_stored, read_map
from tuneboard.launch import queue
from tuneboard.messages import InputError, Message
from tuneboard.runs import llamaboard_runs, logs, store
from tuneboard.runs.kinds import EVAL, TRAIN
from tuneboard.runs.progress import Progress
from tuneboard.runs.run import Run, State
from tuneboard.runs.trained import START_KEYS

_CLOCK_SECONDS = 2
_ENDED: dict[Run, tuple[int, "Summary"]] = {}


@dataclass(frozen=True)
class Summary:
    run: Run
    state: State
    progress: Progress
    #: What training_args.yaml holds, as text. It is empty if the file cannot be read.
    values: dict[str, Any]
    #: What eval_results.json holds.
    scores: dict[str, Any]
    #: It counts from 1, and is None unless the run is queued.
    queue_position: int | None

    @property
    def stage(self) -> Stage:
        return STAGES.get(str(self.values.get("stage")), SFT)


def summarize(run: Run, queued: list[State] | None = None) -> Summary:
    """Return a run's summary. Pass `queued`, from `queue.waiting`, to read the queue only once for many runs."""
    state = run.state()
    if llamaboard_runs.is_llamaboard_run(run.path):
        return _summarize_llamaboard_run(run, state.status, state.ended)
    position = None
    if state.status == "queued":
        position = 1 + len(queue.ahead_of(state, queue.waiting() if queued is None else queued))
    try:
        status = run.settings_file.stat()
        values = _read_values(run.settings_file, status.st_mtime_ns, status.st_ino)
    except (OSError, InputError):
        values = {}
    return Summary(run, state, Progress.read(run), values, files.read_json(run.eval_results), position)


def summarize_all() -> list[Summary]:
    """Return the summaries of all runs, newest first."""
    queued = queue.waiting()
    summaries = [_remembered_summary(run, queued) for run in store.all_runs()]
    return sorted(summaries, key=lambda summary: summary.state.created, reverse=True)


def lineage(summary: Summary) -> tuple[list[tuple[str, Run | None]], list[Summary]]:
    """Return the weights that the run loads, each with the run that made them, and the runs that load its own."""
    built_on: list[tuple[str, Run | None]] = []
    for name in _weights_named(summary):
        path = workspace.locate(name)
        maker = next((Run(folder) for folder in (path, path.parent) if store.is_run(folder)), None)
        built_on.append((path.relative_to(maker.path.parent).as_posix() if maker else name, maker))
    loaded = [(other, _weights_named(other)) for other in summarize_all()]
    paths = {name: workspace.locate(name) for name in {name for _, names in loaded for name in names}}
    own = {name for name, path in paths.items() if summary.run.path in (path, path.parent)}
    return built_on, [other for other, names in loaded if own.intersection(names)]


def jobs_on(name: str, kind: str) -> list[Summary]:
    """Return this model's evaluations or predictions, newest first. A run that was scored is its own evaluation."""
    summaries = summarize_all() if name else []
    makers = [each for each in summaries if name in (each.run.name, workspace.shorten(each.run.path))]
    names = {name, *(workspace.shorten(maker.run.path) for maker in makers)}
    jobs = [each for each in summaries if each.state.kind == kind]
    found = [job for job in jobs if names.intersection(_weights_named(job, START_KEYS)[-1:])]
    return found + [maker for maker in makers if kind == EVAL and maker.scores]


def _weights_named(summary: Summary, keys: Sequence[str] = WEIGHT_KEYS) -> list[str]:
    values = (summary.values.get(key) for key in keys)
    return list(dict.fromkeys(name for value in values if value for name in to_names(value)))


def _remembered_summary(run: Run, queued: list[State]) -> Summary:
    """Read a run that has ended only once. Its files are replaced by renaming, which changes its folder's time."""
    try:
        changed_at = run.path.stat().st_ctime_ns
    except OSError:
        return summarize(run, queued)
    known = _ENDED.get(run)
    if known and known[0] == changed_at:
        return known[1]
    summary = summarize(run, queued)
    has_ended = summary.state.ended and summary.state.status in ("finished", "stopped", "failed")
    # A file system's clock may be too coarse to tell a change just now from the next one.
    if has_ended and summary.state.run_id and time.time() - changed_at / 1e9 > _CLOCK_SECONDS:
        _ENDED[run] = (changed_at, summary)
    return summary


@lru_cache(maxsize=2048)
def _summarize_llamaboard_run(run: Run, *_version: object) -> Summary:
    """Return the summary of a LlamaBoard run. That reads its whole step log, so it is cached by `_version`."""
    state = run.state()
    progress = Progress(notices=[Message("llamafactory.past_run").to_json()])
    for line in logs.read_lines(run.step_log) if state.kind == TRAIN else ():
        numbers = {key: value for key, value in line.items() if llamaboard_runs.is_number(value)}
        progress.current_steps, progress.total_steps = line["current_steps"], int(numbers.get("total_steps", 0))
        progress.loss = numbers.get("loss", progress.loss)
        progress.tokens_per_second = numbers.get("throughput", progress.tokens_per_second)
        if "eval_loss" in numbers:
            progress.best_eval_loss = min(numbers["eval_loss"], progress.best_eval_loss or math.inf)
    settings = llamaboard_runs.settings(run.path)
    values = as_stored(settings) | {"dataset": ",".join(settings.dataset or settings.eval_dataset)}
    return Summary(run, state, progress, values, llamaboard_runs.scores(run.path), None)


@lru_cache(maxsize=2048)
def _read_values(path: Path, *_version: int) -> dict[str, Any]:
    # Runs have the same keys and mostly the same values, so hundreds of them can share these strings.
    values = read_map(path).items()
    return {sys.intern(key): sys.intern(value) if isinstance(value, str) else value for key, value in values}
