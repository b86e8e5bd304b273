"""The examples that a model is asked to answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples, Indices
from tuneboard.data.records import Record
from tuneboard.data.render import Renderer

#: Text is held for this many rows at a time, and they are batched by length among themselves.
ROWS_AT_A_TIME = 256


@dataclass(frozen=True)
class Question:
    record: Record
    #: The place of the expected answer among the record's messages.
    turn: int
    prompt: str
    ids: list[int]
    label: str

    @property
    def asked(self) -> str:
        """The user's last words, without the template."""
        said = (turn["content"] for turn in reversed(self.record.messages[: self.turn]) if turn["role"] == "user")
        return next(said, "")


@dataclass(frozen=True)
class Questions:
    """The last trained answer of each chosen example."""

    renderer: Renderer
    examples: Examples
    chosen: Indices

    @classmethod
    def sample(cls, renderer: Renderer, examples: Examples, settings: Settings) -> "Questions":
        answerable = np.flatnonzero(examples.column("answer_turn") >= 0)
        drawn = np.random.RandomState(settings.seed).permutation(answerable)[: settings.max_predictions]
        return cls(renderer, examples, np.sort(drawn))

    def __len__(self) -> int:
        return len(self.chosen)

    def labels(self) -> Iterator[str]:
        return (self._label(record, turn) for chunk in self._records() for record, turn in chunk)

    def chunks(self) -> Iterator[list[Question]]:
        for chunk in self._records():
            yield [
                Question(row, turn, *self.renderer.prompt(row.messages[:turn], row.tools), self._label(row, turn))
                for row, turn in chunk
            ]

    def _records(self) -> Iterator[list[tuple[Record, int]]]:
        turns = self.examples.column("answer_turn")
        for start in range(0, len(self), ROWS_AT_A_TIME):
            yield [(self.examples.record(i), int(turns[i])) for i in self.chosen[start : start + ROWS_AT_A_TIME]]

    def _label(self, record: Record, turn: int) -> str:
        return self.renderer.answer_text(record.messages[: turn + 1], record.tools)
