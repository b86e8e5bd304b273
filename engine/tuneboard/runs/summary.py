"""One line about each run, from its small files alone."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config.yaml_files import read_map
from tuneboard.messages import InputError
from tuneboard.runs import queue, store
from tuneboard.runs.progress import Progress
from tuneboard.runs.run import Run, State


@dataclass(frozen=True)
class Summary:
    run: Run
    state: State
    progress: Progress
    #: training_args.yaml, as text; empty if it cannot be read.
    values: dict[str, Any]
    #: eval_results.json
    scores: dict[str, Any]
    #: From 1, while the run is queued.
    place_in_line: int | None


def summarize(run: Run, line: list[State] | None = None) -> Summary:
    state = run.state()
    place = None
    if state.status == "queued":
        place = 1 + len(queue.ahead_of(state, queue.waiting() if line is None else line))
    try:
        status = run.settings_file.stat()
        values = _read_values(run.settings_file, status.st_mtime_ns, status.st_ino)
    except (OSError, InputError):
        values = {}
    return Summary(run, state, Progress.read(run), values, files.read_json(run.eval_results), place)


def summarize_all() -> list[Summary]:
    """Newest first."""
    line = queue.waiting()
    return sorted((summarize(run, line) for run in store.all_runs()), key=lambda s: s.state.created, reverse=True)


@lru_cache(maxsize=2048)
def _read_values(path: Path, *_version: int) -> dict[str, Any]:
    return read_map(path)
