"""One dataset's examples on disk, memory-mapped, so that memory does not grow with the number of rows."""

import hashlib
import json
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tuneboard import files
from tuneboard.data.records import Problem, Record
from tuneboard.data.tokens import Example, Group, Tokens
from tuneboard.messages import Message

_EXAMPLE_COLUMNS = (
    "first_sequence",
    "last_sequence",
    "tokens",
    "trained_tokens",
    "record_offset",
    "answer_turn",
    "row_digest",
)
_FILES = ("ids.bin", "trained.bin", "sequences.bin", "examples.bin", "lengths.bin", "records.jsonl", "problems.jsonl")


@dataclass
class Tally:
    rows_kept: int = 0
    rows_dropped: int = 0
    rows_truncated: int = 0
    rows_repaired: int = 0
    largest_id: int = 0
    #: Rows by key under `data_warning`.
    warnings: dict[str, int] = field(default_factory=dict)
    #: Of the tokens and labels.
    fingerprint: str = ""
    file_sizes: dict[str, int] = field(default_factory=dict)

    @property
    def rows_read(self) -> int:
        return self.rows_kept + self.rows_dropped


class TokenStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tally = Tally(**files.read_json(folder / "tally.json"))
        self._sequence_ends = np.fromfile(folder / "sequences.bin", np.int64)
        table = np.fromfile(folder / "examples.bin", np.int64).reshape(-1, len(_EXAMPLE_COLUMNS))
        #: A value for each example. Examples made from one row have the same `record_offset`.
        self.columns = dict(zip(_EXAMPLE_COLUMNS, table.T, strict=True))
        if len(table):  # an empty file cannot be mapped
            self._ids = np.memmap(folder / "ids.bin", np.int32, "r")
            self._trained = np.memmap(folder / "trained.bin", np.bool_, "r")

    @staticmethod
    def is_whole(folder: Path) -> bool:
        return files.read_json(folder / "tally.json").get("file_sizes") == _file_sizes(folder)

    def __len__(self) -> int:
        return len(self.columns["tokens"])

    def group(self, index: int) -> Group:
        ends = self._sequence_ends
        sequences = range(self.columns["first_sequence"][index], self.columns["last_sequence"][index] + 1)
        spans = [slice(ends[sequence], ends[sequence + 1]) for sequence in sequences]
        return tuple(Tokens(np.array(self._ids[span]), np.array(self._trained[span])) for span in spans)

    def record(self, index: int) -> Record:
        with (self.folder / "records.jsonl").open("rb") as file:
            file.seek(self.columns["record_offset"][index])
            return Record(**json.loads(file.readline()))

    def row_lengths(self) -> NDArray[np.int64]:
        """Before any cut, and with the rows that were dropped for their length."""
        return np.fromfile(self.folder / "lengths.bin", np.int64)

    def problems(self) -> Iterator[Problem]:
        with (self.folder / "problems.jsonl").open("rb") as file:
            for stored in map(json.loads, file):
                yield Problem(**{**stored, "reason": Message.from_json(stored["reason"])})


class TokenStoreWriter(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tally = Tally()
        self._folder = folder
        self._files = {name.partition(".")[0]: self.enter_context((folder / name).open("wb")) for name in _FILES}
        self._files["sequences"].write(array("q", [0]))
        self._hash = hashlib.sha256()
        self._sequences = self._tokens = 0

    def add(self, record: Record, examples: list[Example]) -> None:
        offset = self._files["records"].tell()
        self._files["records"].write(json.dumps(vars(record)).encode() + b"\n")
        row_ids = b"".join(tokens.ids.tobytes() for example in examples for tokens in example.group)
        digest = int.from_bytes(hashlib.blake2b(row_ids, digest_size=8).digest(), signed=True)
        for example in examples:
            first = self._sequences
            for tokens in example.group:
                self._sequences += 1
                self._tokens += len(tokens)
                self.tally.largest_id = max(self.tally.largest_id, int(tokens.ids.max()))
                parts = {"ids": tokens.ids, "trained": tokens.trained, "sequences": np.int64(self._tokens)}
                for name, part in parts.items():
                    self._files[name].write(part.tobytes())
                    self._hash.update(part.tobytes())
            size = sum(map(len, example.group))
            trained = sum(int(tokens.trained.sum()) for tokens in example.group)
            row = [first, self._sequences - 1, size, trained, offset, max(example.answer_starts, default=-1), digest]
            self._files["examples"].write(array("q", row))
        self.tally.rows_kept += 1

    def add_row_length(self, length: int) -> None:
        self._files["lengths"].write(array("q", [length]))

    def add_problem(self, problem: Problem) -> None:
        stored = {**vars(problem), "reason": problem.reason.to_json()}
        self._files["problems"].write(json.dumps(stored).encode() + b"\n")
        vars(self.tally)[f"rows_{problem.action}"] += 1

    def finish(self, warnings: dict[str, int]) -> None:
        for file in self._files.values():
            files.flush_to_disk(file)
        self.tally.warnings, self.tally.fingerprint = warnings, self._hash.hexdigest()
        self.tally.file_sizes = _file_sizes(self._folder)
        files.write_json(self._folder / "tally.json", asdict(self.tally))


def _file_sizes(folder: Path) -> dict[str, int]:
    return {name: (folder / name).stat().st_size for name in _FILES if (folder / name).is_file()}
