"""The signs of life by which a process that hangs is told from one that is only slow."""

import math
import time


class Pulse:
    def __init__(self) -> None:
        #: Processes that work in step count alike, so the one that is behind is the one that the others wait for.
        self.beats = 0
        self.limit = math.inf
        self._latest = time.monotonic()

    def beat(self) -> None:
        self.beats += 1
        self._latest = time.monotonic()

    def expect_every(self, seconds: float) -> None:
        self.beats, self.limit, self._latest = 0, seconds, time.monotonic()

    def has_stopped(self) -> bool:
        return time.monotonic() - self._latest > self.limit
