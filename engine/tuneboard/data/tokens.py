"""Tokenized sequences, with the tokens that are trained marked, and the groups and examples that hold them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The label of a token that is not trained, as in transformers.
IGNORED = -100


@dataclass(frozen=True, eq=False)
class Picture:
    """An image, a video or a clip of audio in a sequence. The pixels of audio are its spectrogram.

    They are read only for the micro-batch that needs them.
    """

    kind: str
    #: A path or a data URL; for a video given as frames, a list of them.
    source: str | list[str]
    name: str
    #: A hash of the content and of the settings that turn it into pixels.
    digest: str
    #: Steps in time, rows and columns of patches; or, without time, rows and columns of tiles or patches.
    #: For audio, the frames in each of the encoder's windows.
    grid: list[int]
    seconds_per_step: float
    #: The object whose `pixels(picture)` loads it.
    processor: Any
    #: Its placeholders, with the markers around and between them, are ids[start:end].
    start: int = 0
    end: int = 0
    #: The file and the row that hold it, if it is from a dataset.
    origin: tuple[str, int] | None = None


class Prompt(list[int]):
    """The ids from which a model writes an answer, with the pictures that their placeholders stand for."""

    def __init__(self, ids: Iterable[int], pictures: tuple[Picture, ...] = (), partial: bool = False) -> None:
        super().__init__(ids)
        self.pictures = pictures
        #: True if these are only the first tokens of an enormous text.
        self.partial = partial


@dataclass(frozen=True, eq=False)
class Tokens:
    """One sequence. `ids` and `trained` have shape [length]."""

    ids: NDArray[np.int32]
    #: True where the model learns to predict this token from those before it. Never true for the first.
    trained: NDArray[np.bool_]
    #: Values that the objective needs beside the tokens, such as a reference model's log-probability. Never cached.
    #: Each is one number, or an array with one for each trained token.
    extras: dict[str, Any] = field(default_factory=dict)
    #: The pictures in the sequence, in order. None of their tokens is trained.
    pictures: tuple[Picture, ...] = ()
    #: True if the text was enormous and only its start was tokenized, which is more than the cutoff. Never cached.
    partial: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    def head(self, length: int) -> "Tokens":
        """Return the first `length` tokens, or fewer if they would end inside a picture."""
        if length >= len(self):
            return self
        length = next((picture.start for picture in self.pictures if picture.start < length < picture.end), length)
        pictures = tuple(picture for picture in self.pictures if picture.end <= length)
        return replace(self, ids=self.ids[:length], trained=self.trained[:length], pictures=pictures)

    def content(self) -> bytes:
        """Return a key that is equal only if the model sees the same input, pictures included.

        Sorting by it puts sequences with a common prefix next to each other.
        """
        if not self.pictures:
            return self.ids.tobytes()
        pieces = np.split(self.ids, [picture.start for picture in self.pictures])
        digests = [b"", *(picture.digest.encode() for picture in self.pictures)]
        return b"".join(digest + piece.tobytes() for digest, piece in zip(digests, pieces, strict=True))

    def ids_after_pictures(self) -> NDArray[np.int32]:
        """Return the ids after the last picture, which a model can take as plain text."""
        return self.ids[self.pictures[-1].end :] if self.pictures else self.ids

    def windows_per_token(self) -> float:
        """Return the most windows of audio that a token brings into a micro-batch, whatever prefix is shared."""
        windows, most = 0, 0.0
        for picture in reversed(self.pictures):
            windows += len(picture.grid) if picture.kind == "audio" else 0
            most = max(most, windows / (len(self) - picture.start))
        return most

    def through_last_trained(self) -> "Tokens":
        """Drop what follows the last trained token, which cannot affect the loss."""
        return self.head(int(np.flatnonzero(self.trained).max(initial=0)) + 1)

    def trained_from(self, start: int) -> "Tokens":
        """Return the sequence with no token before `start` trained."""
        return replace(self, trained=self.trained & (np.arange(len(self)) >= start))

    def labels(self) -> list[int]:
        return np.where(self.trained, self.ids, IGNORED).tolist()


#: Sequences that must share a forward pass: one for supervised fine-tuning, two for a preference pair.
Group = tuple[Tokens, ...]


@dataclass(frozen=True)
class Example:
    """A group, with where the answers lie in its first sequence."""

    group: Group
    #: For each trained answer, by its index among the messages, the position of its first token.
    answer_starts: dict[int, int]
    #: For the same answers, the position after their end token.
    answer_ends: dict[int, int] = field(default_factory=dict)

    def truncated(self, cutoff: int) -> "Example | None":
        """Cut from the end, so that a cut answer has no end token. Return None if nothing of an answer is left."""
        starts = {turn: start for turn, start in self.answer_starts.items() if start < cutoff}
        ends = {turn: min(end, cutoff) for turn, end in self.answer_ends.items() if turn in starts}
        # Ending in an answer leaves no half of a later turn's markers behind, even where prompts are trained.
        lengths = [max(ends.values(), default=cutoff), *[cutoff] * (len(self.group) - 1)]
        group = tuple(
            tokens.head(length).through_last_trained() if len(tokens) > cutoff else tokens
            for tokens, length in zip(self.group, lengths, strict=True)
        )
        if (self.answer_starts and not starts) or not all(tokens.trained.any() for tokens in group):
            return None
        return Example(group, starts, ends)
