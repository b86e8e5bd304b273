"""Hands the loop and the validation their groups, with whatever the objective needs beside the tokens."""

from collections.abc import Iterable

from tuneboard.backends.runner import Runner
from tuneboard.config.schema import Settings
from tuneboard.data.prepare import PreparedData
from tuneboard.data.tokens import Group
from tuneboard.runs.progress import Reporter


class Feed:
    """Made, and called, in every process."""

    def __init__(
        self, settings: Settings, data: PreparedData, runner: Runner, reporter: Reporter, resumed: bool
    ) -> None:
        self._data = data

    def step(self, examples: Iterable[int]) -> list[Group]:
        return [self._data.train.group(index) for index in examples]

    def held_out(self, examples: Iterable[int]) -> list[Group]:
        return [self._data.held_out.group(index) for index in examples]
