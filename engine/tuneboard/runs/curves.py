"""A run's curves, at a size and a cost that do not grow with the length of its log."""

import math
import threading
from collections import defaultdict
from pathlib import Path

from tuneboard.runs.logs import parse_line

MAX_CURVE_POINTS = 400
_ALWAYS_PLOTTED = ("loss", "eval_loss", "lr", "grad_norm")
#: What the objectives log beside the loss, in the order of their charts. Each has a text under `curve:`.
STAGE_CURVES = (
    *("pair_accuracy", "feedback_accuracy", "reward_margin", "reward_chosen", "reward_rejected"),
    *("likelihood_accuracy", "sft_loss", "kl", "perplexity"),
)


class Curve:
    """A series of bounded size: when it fills up, neighbouring points are averaged."""

    def __init__(self) -> None:
        self._buckets: list[tuple[float, float, int]] = []  # sum of steps, sum of values, count
        self._width = 1

    def add(self, step: int, value: float) -> None:
        if self._buckets and self._buckets[-1][2] < self._width:
            steps, values, count = self._buckets[-1]
            self._buckets[-1] = (steps + step, values + value, count + 1)
            return
        if len(self._buckets) == MAX_CURVE_POINTS:
            pairs = zip(self._buckets[::2], self._buckets[1::2], strict=True)
            self._buckets = [(a[0] + b[0], a[1] + b[1], a[2] + b[2]) for a, b in pairs]
            self._width *= 2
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

    def _reset(self) -> None:
        self._curves = defaultdict(Curve, {key: Curve() for key in _ALWAYS_PLOTTED})
        self._offset = 0
        self._last_line = b""

    def _catch_up(self) -> None:
        with self._path.open("rb") as file:
            file.seek(self._offset - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # rewound by a resume, or overwritten
                self._reset()
                file.seek(0)
            for raw in file:
                if not raw.endswith(b"\n"):
                    break
                self._offset += len(raw)
                self._last_line = raw
                line = parse_line(raw) or {}
                for key, value in line.items():
                    plotted = key in _ALWAYS_PLOTTED or key in STAGE_CURVES or key.startswith("eval_")
                    if plotted and isinstance(value, int | float) and math.isfinite(value):
                        self._curves[key].add(line["current_steps"], value)
