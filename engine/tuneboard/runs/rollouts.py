"""Writes and reads rollouts.jsonl, which has a line for each completion that an online stage trained on.

The lines are in the order of their steps, so a step is found by bisection, however large the file is.
"""

import json
import os
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO, Any

Line = dict[str, Any]
#: A reader gets a line without these, which are most of its size.
_TOKEN_KEYS = ("prompt_ids", "completion_ids", "logprobs")


@dataclass(frozen=True)
class PromptRollouts:
    """The completions of one prompt in one step."""

    file: str
    row: int
    #: The last message of the prompt, without the chat template, and the row's own answer if it has one.
    prompt: str
    answer: str | None
    #: The best first. Each has `completion`, `finish_reason`, `reward`, `rewards` by name, `advantage` and `tokens`.
    completions: list[Line]

    @property
    def has_signal(self) -> bool:
        return len({line["reward"] for line in self.completions} - {None}) > 1


def append(path: Path, lines: Iterable[Line]) -> None:
    with path.open("ab") as file:
        file.write("".join(json.dumps(line) + "\n" for line in lines).encode())


def rewind(path: Path, step: int) -> None:
    """Drop the steps after `step`, which a resumed run is about to repeat, and a line that a crash cut short."""
    with path.open("ab+") as file:
        file.truncate(_offset_of(file, step + 1))


def last_step(path: Path, at_most: float = float("inf")) -> int | None:
    """Return the newest step that has rollouts, or None if none has.

    Steps that train on an earlier step's completions, or on given answers, have none of their own.
    """
    if not path.is_file():
        return None
    with path.open("rb") as file:
        end = _offset_of(file, at_most + 1)
        if not end:
            return None
        # Find the start of the line before `end`: the last place from which the next line starts before `end`.
        place = bisect_left(range(end), True, key=lambda offset: _line_start(file, offset) >= end) - 1
        file.seek(_line_start(file, place))
        return int(json.loads(file.readline())["step"])


def read_step(path: Path, step: int) -> list[PromptRollouts]:
    """Return the rollouts of one step, prompt by prompt. A run may be writing the file meanwhile."""
    if not path.is_file():
        return []
    lines = []
    with path.open("rb") as file:
        file.seek(_offset_of(file, step))
        for line in map(_parse, file):
            if not line or line["step"] != step:
                break
            line["tokens"] = len(line["completion_ids"])
            lines.append({key: value for key, value in line.items() if key not in _TOKEN_KEYS})
    prompts = []
    for _, members in groupby(lines, lambda line: line["group"]):
        ranked = sorted(members, key=lambda line: (line["reward"] is None, -(line["reward"] or 0)))
        best = ranked[0]
        prompts.append(PromptRollouts(best["file"], best["row"], best["prompt"], best["answer"], ranked))
    return prompts


def _offset_of(file: IO[bytes], step: float) -> int:
    """Return where the first line of this step or a later one starts, or else where the whole lines end."""

    def is_reached(offset: int) -> bool:
        file.seek(_line_start(file, offset))
        line = _parse(file.readline())
        return line is None or line["step"] >= step

    size = file.seek(0, os.SEEK_END)
    return _line_start(file, bisect_left(range(size), True, key=is_reached))


def _line_start(file: IO[bytes], offset: int) -> int:
    """Return the first offset from this one on at which a line starts, or the end of the file."""
    if not offset:
        return 0
    file.seek(offset - 1)
    file.readline()
    return file.tell()


def _parse(raw: bytes) -> Line | None:
    try:
        return dict(json.loads(raw)) if raw.endswith(b"\n") else None
    except ValueError:
        return None
