"""The process that follows a run's step log and passes it on to one tracker."""

import json
import math
import os
import queue
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config.values import to_values
from tuneboard.launch.child import Parent, work_for_parent
from tuneboard.messages import first_line
from tuneboard.runs.chosen_rate import ChosenRate
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run
from tuneboard.training.trackers_clients import CLIENTS, Metrics, TrackedRun

FORMAT_VERSION = 1
_POLL_SECONDS = 1.0
_NOT_METRICS = ("current_steps", "total_steps")
_SECRET_VARIABLE = re.compile("KEY|TOKEN|PASSWORD|SECRET")
_LOGIN_IN_URL = re.compile(r"(?<=://)\S*@")


def follow(parent: Parent, name: str, run: Run, step: int) -> None:
    """Send the step log to the tracker until the parent reports the run's outcome. The run goes on after `step`.

    `tracker_NAME.json` links the run to the tracker's own, so that a resume continues the same curves.
    """
    settings = settings_of(run)
    link_file = run.path / f"tracker_{name}.json"
    # A run keeps this time when it is resumed, and one that overwrites its folder has another.
    created = run.recorded_state().created
    link = files.read_json(link_file)
    if link.get("created") != created:
        link = {}
    sent = min(step, link.get("sent_steps", 0))
    values = to_values(settings)
    chosen = ChosenRate.in_effect(run, values)
    if chosen:  # Trackers sort and plot runs by the number.
        values |= {"learning_rate": chosen.learning_rate, "learning_rate_chosen_by": chosen.chosen_by}
    tracked = TrackedRun(run.path, settings.run_name or run.name, values, link.get("id"), sent)
    client = CLIENTS[name](tracked)
    if not client.continues:
        sent = 0

    def remember(steps: int) -> None:
        link = {"created": created, "id": client.id, "sent_steps": steps}
        files.write_json(link_file, {"format_version": FORMAT_VERSION, **link})

    remember(sent)
    parent.tell(location=without_secrets(client.location))
    offset, outcome, latest = 0, None, sent
    while not outcome:
        try:
            outcome = parent.requests.get(timeout=_POLL_SECONDS)["outcome"]
        except queue.Empty:
            outcome = None
        lines, offset = _lines_after(run.step_log, offset)
        points = [(line["current_steps"], _metrics(line)) for line in lines if line["current_steps"] > sent]
        if points:
            client.log(points)
            latest = points[-1][0]
            remember(latest)
    scores = _scores(files.read_json(run.eval_results)) if outcome == "finished" else {}
    if scores:
        client.log([(latest, scores)])
    client.close(outcome)


def without_secrets(text: str) -> str:
    for variable, value in os.environ.items():
        if _SECRET_VARIABLE.search(variable) and len(value) >= 6:
            text = text.replace(value, "***")
    return _LOGIN_IN_URL.sub("", text)


def _lines_after(path: Path, offset: int) -> tuple[list[dict[str, Any]], int]:
    """Return the whole lines after a byte offset, and the offset after them."""
    with path.open("rb") as file:
        file.seek(offset)
        whole = [raw for raw in file if raw.endswith(b"\n")]
    return [json.loads(raw) for raw in whole], offset + sum(map(len, whole))


def _metrics(line: Mapping[str, Any]) -> Metrics:
    """Name a line's numbers as transformers' Trainer does, so that charts made for its runs work."""
    numbers = {"learning_rate" if key == "lr" else key: value for key, value in _numbers(line).items()}
    if any(key.startswith("eval_") for key in line):
        return {key.replace("eval_", "eval/", 1): value for key, value in numbers.items() if key.startswith("eval_")}
    return {f"train/{key}": value for key, value in numbers.items() if key not in _NOT_METRICS}


def _scores(results: Mapping[str, Any]) -> Metrics:
    sides = {side: _numbers(results.get(side) or {}) for side in ("base", "tuned")}
    return {f"{side}/{key}": value for side, scores in sides.items() for key, value in scores.items()}


def _numbers(values: Mapping[str, Any]) -> Metrics:
    return {key: float(v) for key, v in values.items() if isinstance(v, int | float) and math.isfinite(v)}


def _work(parent: Parent) -> None:
    request = parent.requests.get()
    try:
        follow(parent, request["name"], Run(Path(request["run"])), request["step"])
    except Exception as error:
        # Cleaned before it is cut short, or half a secret might be left.
        parent.tell(error=first_line(Exception(without_secrets(f"{type(error).__name__}: {error}"))).rstrip("."))


if __name__ == "__main__":
    work_for_parent(_work)
