"""Hashes prompts, so that a question which is trained can be kept out of the held-out rows.

A prompt is everything before an answer, so a chat has one for each of its answers. Two rows are the same question if
the last prompt of either is among the prompts of the other. Chats that only start alike, as with a greeting, are not.
Raw text is its own prompt. Runs store these digests, so the way they are computed is part of a stored format.
"""

import hashlib
import json
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tuneboard.data.records import Record, Turn
from tuneboard.messages import InputError, first_line


@dataclass(frozen=True, eq=False)
class Prompts:
    """The prompts of some rows. Each array has one value for each prompt."""

    #: The number of the row that has it, from 0. Every row has at least one.
    row: NDArray[np.int64]
    digest: NDArray[np.int64]
    is_last: NDArray[np.bool_]

    def groups(self, max_sharing_prefix: int = 0) -> NDArray[np.int64]:
        """Return for each row the lowest number of a row that is the same question, directly or through others.

        Chats that share only a prefix are joined too, unless more than `max_sharing_prefix` do, as with a greeting.
        """
        group = np.arange(self.row.max() + 1)
        # Most prompts occur once and join nothing. Dropping them first keeps the memory low.
        ordered = np.sort(self.digest)
        is_shared = among(self.digest, ordered[1:][ordered[1:] == ordered[:-1]])
        digests, prompt, sharers = np.unique(self.digest[is_shared], return_inverse=True, return_counts=True)
        joins = sharers <= max_sharing_prefix
        joins[prompt[self.is_last[is_shared]]] = True
        row, prompt = self.row[is_shared][joins[prompt]], prompt[joins[prompt]]
        # Find the connected components: spread the lowest row number along shared prompts until nothing changes.
        while True:
            lowest = np.full(len(digests), len(group))
            np.minimum.at(lowest, prompt, group[row])
            joined = group.copy()
            np.minimum.at(joined, row, lowest[prompt])
            if np.array_equal(joined, group):
                return group
            group = joined


@dataclass(frozen=True)
class HeldOutPrompts:
    """Recognises the rows of a stream that ask what a held-out row asks, and so must not be trained."""

    every: frozenset[int] = frozenset()
    last: frozenset[int] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.every)

    def has_row(self, prompts: list[int], tokens: int) -> bool:
        """Say so for a row, given the digests of its prompts in order and the digest of its tokens."""
        return prompts[-1] in self.every or tokens in self.every or not self.last.isdisjoint(prompts)


def among(values: NDArray[np.int64], ordered: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return `np.isin(values, ordered)` for a sorted second array, in a fraction of its memory."""
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    return ordered.take(np.searchsorted(ordered, values), mode="clip") == values


def prompt_digests(record: Record) -> dict[int, int]:
    """Return a digest of each answer's prompt, by the answer's turn. No tokenizer, template or file format matters."""
    running = hashlib.blake2b(digest_size=8)
    if record.text is not None:
        running.update(json.dumps(_normalized(record.text)).encode())
        return {-1: _number(running.digest())}
    digests = {}
    for index, turn in enumerate(record.messages):
        if turn["role"] == "assistant":
            digests[index] = _number(running.digest())
        running.update(_content(turn))
    if not record.answer:  # an open question has the digest that it would have with an answer
        digests[len(record.messages)] = _number(running.digest())
    return digests


def _content(turn: Turn) -> bytes:
    # A call's id is made up anew each time that a chat is logged.
    calls = [call.get("function", call) for call in turn.get("tool_calls") or ()]
    media = [_media_digest(item["source"]) for item in turn.get("media", ())]
    return json.dumps([turn["role"], _normalized(turn["content"]), calls, media], sort_keys=True).encode()


def _normalized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _media_digest(source: str | list[str]) -> str:
    if isinstance(source, list):
        return "".join(map(_media_digest, source))
    try:
        with Path(source).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError("file.unreadable", path=source, reason=first_line(error)) from error


def _number(digest: bytes) -> int:
    return int.from_bytes(digest, "little", signed=True)
