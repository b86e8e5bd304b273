"""Metrics that other installed packages offer through an entry point."""

import math
from collections.abc import Callable
from importlib.metadata import entry_points

from tuneboard.messages import Message, first_line
from tuneboard.runs.results import is_reserved

ENTRY_POINT_GROUP = "tuneboard.metrics"


class PlugIns:
    """One that fails is dropped with a notice: it must not cost a run its other scores."""

    def __init__(self, notice: Callable[[Message], None]) -> None:
        self._notice = notice
        self.working: dict[str, Callable[[str, str, str], float | None]] = {}
        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
            if is_reserved(entry.name) or entry.name in self.working:
                notice(Message("evaluation.plug_in_name", name=entry.name))
                continue
            try:
                self.working[entry.name] = entry.load()
            except Exception as error:
                self._drop(entry.name, error)

    def higher_is_better(self, name: str) -> bool:
        return bool(getattr(self.working[name], "higher_is_better", True))

    def score(self, predict: str, label: str, prompt: str) -> dict[str, tuple[float, float]]:
        """Each metric's value and weight."""
        scores = {}
        for name, function in list(self.working.items()):
            try:
                value = function(predict, label, prompt)
                if value is not None and not math.isfinite(value):
                    raise ValueError(value)
                scores[name] = (0.0, 0.0) if value is None else (float(value), 1.0)
            except Exception as error:
                self._drop(name, error)
        return scores

    def _drop(self, name: str, error: Exception) -> None:
        self.working.pop(name, None)
        reason = f"{type(error).__name__}: {first_line(error)}"
        self._notice(Message("evaluation.plug_in_failed", name=name, reason=reason))
