"""Tokens, and which of them are trained."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

#: The label of a token that is not trained, as in transformers.
IGNORED = -100


@dataclass(frozen=True, eq=False)
class Tokens:
    ids: NDArray[np.int32]
    #: True where the model learns to predict this token from those before it. Never true for the first.
    trained: NDArray[np.bool_]
    #: Numbers that the objective needs beside the tokens, such as a reference model's log-probability. Never cached.
    given: dict[str, float] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def head(self, length: int) -> "Tokens":
        return self if length >= len(self) else replace(self, ids=self.ids[:length], trained=self.trained[:length])

    def through_last_trained(self) -> "Tokens":
        return self.head(int(np.flatnonzero(self.trained).max(initial=0)) + 1)

    def labels(self) -> list[int]:
        return np.where(self.trained, self.ids, IGNORED).tolist()


#: Sequences that must share a forward pass: one for supervised fine-tuning, two for a preference pair.
Group = tuple[Tokens, ...]


@dataclass(frozen=True)
class Example:
    group: Group
    #: For each trained answer of the first sequence, its place among the messages and its first token's position.
    answer_starts: dict[int, int]
    #: For the same answers, the position after their end token.
    answer_ends: dict[int, int] = field(default_factory=dict)

    def truncated(self, cutoff: int) -> "Example | None":
        """Cut from the end, so that a cut answer has no end token. None if nothing of an answer is left."""
        starts = {turn: start for turn, start in self.answer_starts.items() if start < cutoff}
        ends = {turn: min(end, cutoff) for turn, end in self.answer_ends.items() if turn in starts}
        # Ending in an answer leaves no half of a later turn's markers behind, even where prompts are trained.
        lengths = [max(ends.values(), default=cutoff), *[cutoff] * (len(self.group) - 1)]
        cuts = zip(self.group, lengths, strict=True)
        group = tuple(t.head(length).through_last_trained() if len(t) > cutoff else t for t, length in cuts)
        if (self.answer_starts and not starts) or not all(tokens.trained.any() for tokens in group):
            return None
        return Example(group, starts, ends)
