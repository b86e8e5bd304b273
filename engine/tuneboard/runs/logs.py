"""Writes and reads a run's logs, and turns its step log into curves of a bounded size."""

import json
import math
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuneboard import files

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
MAX_CURVE_POINTS = 400
_ALWAYS_PLOTTED = ("loss", "eval_loss", "lr", "grad_norm")
#: What the objectives log beside the loss, in the order of their charts. Each has a text under `curve:`.
STAGE_CURVES = (
    *("pair_accuracy", "feedback_accuracy", "reward_margin", "reward_chosen", "reward_rejected"),
    *("likelihood_accuracy", "sft_loss", "cross_entropy", "kl", "perplexity"),
    *("reward", "reward_std", "completion_length", "cut_off_share", "entropy", "no_signal_share"),
    *("clip_share", "value_loss", "sampler_drift"),
)
#: Each reward's own mean is logged under this prefix and the reward's name.
REWARD_PREFIX = "rewards/"


def append_line(path: Path, line: dict[str, Any]) -> None:
    """Append a line to a step log. A number that is not finite is written as null, since JSON has no NaN."""
    finite = {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in line.items()}
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(finite) + "\n")


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    if path.exists():
        with path.open("rb") as file:
            yield from filter(None, map(parse_line, file))


def rewind(path: Path, step: int) -> None:
    """Drop the steps that a resumed run is about to repeat, and a line that a crash cut short."""
    lines = [json.dumps(line) + "\n" for line in read_lines(path) if line["current_steps"] <= step]
    files.write_text(path, "".join(lines))


def tail(path: Path, lines: int = 40, max_bytes: int = 16384) -> str:
    """Return the last lines of an output log as a terminal would show them."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - max_bytes))
            text = _TERMINAL_CODE.sub("", file.read(max_bytes).decode(errors="replace"))
    except OSError:
        return ""
    # A progress bar redraws its line after a carriage return.
    shown = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip().split("\n")]
    return "\n".join(shown[-lines:])


def parse_line(raw: bytes) -> dict[str, Any] | None:
    """Return a step log's line, or None if it is damaged."""
    try:
        line = json.loads(raw)
    except ValueError:
        return None
    return line if isinstance(line, dict) and isinstance(line.get("current_steps"), int) else None


class Curve:
    """Holds a series in a bounded size, by averaging neighbouring points whenever it fills up."""

    def __init__(self) -> None:
        #: Each bucket is the sum of its steps, the sum of its values, and their count.
        self._buckets: list[tuple[float, float, int]] = []
        self._bucket_size = 1

    def add(self, step: int, value: float) -> None:
        if self._buckets and self._buckets[-1][2] < self._bucket_size:
            steps, values, count = self._buckets[-1]
            self._buckets[-1] = (steps + step, values + value, count + 1)
            return
        if len(self._buckets) == MAX_CURVE_POINTS:
            pairs = zip(self._buckets[::2], self._buckets[1::2], strict=True)
            self._buckets = [(a[0] + b[0], a[1] + b[1], a[2] + b[2]) for a, b in pairs]
            self._bucket_size *= 2
        self._buckets.append((step, value, 1))

    def points(self) -> list[tuple[float, float]]:
        return [(steps / count, values / count) for steps, values, count in self._buckets]


class CurveReader:
    """Follows a step log by offset, so that each call reads only what is new."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._reset()

    def read(self) -> dict[str, list[tuple[float, float]]]:
        with self._lock:
            try:
                self._catch_up()
            except OSError:
                self._reset()
            return {key: curve.points() for key, curve in self._curves.items()}

    def best_step(self) -> int | None:
        """Return the step with the lowest validation loss, which a curve of averaged points may have lost."""
        self.read()
        return self._lowest[1] if self._lowest else None

    def _reset(self) -> None:
        self._lowest: tuple[float, int] | None = None
        self._curves = defaultdict(Curve, {key: Curve() for key in _ALWAYS_PLOTTED})
        self._offset = 0
        self._last_line = b""

    def _catch_up(self) -> None:
        with self._path.open("rb") as file:
            # If the last line that was read is gone, a resume has rewound the log or a new run has replaced it.
            file.seek(self._offset - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:
                self._reset()
                file.seek(0)
            for raw in file:
                if not raw.endswith(b"\n"):
                    break
                self._offset += len(raw)
                self._last_line = raw
                line = parse_line(raw) or {}
                for key, value in line.items():
                    plotted = key in _ALWAYS_PLOTTED or key in STAGE_CURVES or key.startswith(("eval_", REWARD_PREFIX))
                    if plotted and isinstance(value, int | float) and math.isfinite(value):
                        self._curves[key].add(line["current_steps"], value)
                        if key == "eval_loss" and (not self._lowest or value < self._lowest[0]):
                            self._lowest = (value, line["current_steps"])
