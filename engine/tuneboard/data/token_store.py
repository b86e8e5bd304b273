"""Stores one dataset's tokenized examples on disk, memory-mapped so that memory does not grow with the tokens."""

import hashlib
import json
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuneboard import files
from tuneboard.data.column_account import ColumnAccount
from tuneboard.data.media.loading import processor_from
from tuneboard.data.media.processors import Description
from tuneboard.data.prompts import prompt_digests
from tuneboard.data.records import Problem, Record
from tuneboard.data.tokens import Example, Group, Picture, Tokens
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
_FILES = (
    "ids.bin",  # int32 [tokens], with all sequences end to end
    "trained.bin",  # bool [tokens], the loss mask
    "sequences.bin",  # int64 [sequences + 1], the boundaries between sequences
    "examples.bin",  # int64 [examples, len(_EXAMPLE_COLUMNS)]
    "lengths.bin",  # int64 [rows], before truncation
    "records.jsonl",  # a line for each row that is used
    "problems.jsonl",
    "pictures.jsonl",  # a line for each sequence that has images, videos or audio
    "picture_lines.bin",  # int64 [lines, 2], each such line's sequence and byte offset
)


@dataclass
class StoreSummary:
    """The counts and facts about a whole store, which are saved in its tally.json."""

    rows_kept: int = 0
    rows_dropped: int = 0
    rows_truncated: int = 0
    rows_repaired: int = 0
    largest_id: int = 0
    #: How many rows caused each warning, by its message key under `data_warning`.
    warnings: dict[str, int] = field(default_factory=dict)
    #: What the readers said about whole files, each as a message in JSON.
    notices: list[dict[str, Any]] = field(default_factory=list)
    #: A hash of the tokens, labels and pictures.
    fingerprint: str = ""
    file_sizes: dict[str, int] = field(default_factory=dict)
    #: How the pictures become pixels, if there are any.
    processor: dict[str, Any] | None = None
    #: For each kind of media, the sequence in which one ends earliest, and the token index at which it ends.
    shortest_with: dict[str, list[int]] = field(default_factory=dict)
    #: The largest `Tokens.windows_per_token`.
    windows_per_token: float = 0.0
    #: A `ColumnAccount`, as JSON.
    column_account: dict[str, Any] = field(default_factory=dict)

    @property
    def rows_read(self) -> int:
        return self.rows_kept + self.rows_dropped


class TokenStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tally = StoreSummary(**files.read_json(folder / "tally.json"))
        self.column_account = ColumnAccount(**self.tally.column_account)
        self._sequence_ends = np.fromfile(folder / "sequences.bin", np.int64)
        table = np.fromfile(folder / "examples.bin", np.int64).reshape(-1, len(_EXAMPLE_COLUMNS))
        #: A value for each example. Examples made from one row have the same `record_offset`.
        self.columns = dict(zip(_EXAMPLE_COLUMNS, table.T, strict=True))
        if len(table):  # an empty file cannot be mapped
            self._ids = np.memmap(folder / "ids.bin", np.int32, "r")
            self._trained = np.memmap(folder / "trained.bin", np.bool_, "r")
        if self.tally.processor:
            self._processor = processor_from(Description(**self.tally.processor))
            lines = np.fromfile(folder / "picture_lines.bin", np.int64).reshape(-1, 2)
            self._sequences_with_pictures, self._picture_offsets = lines.T.copy()

    @staticmethod
    def is_complete(folder: Path) -> bool:
        """Say whether every file of a store is there, at the size at which it was written."""
        try:
            return files.read_json(folder / "tally.json").get("file_sizes") == _file_sizes(folder)
        except FileNotFoundError:
            return False

    def __len__(self) -> int:
        return len(self.columns["tokens"])

    def group(self, index: int) -> Group:
        """Return an example's sequences: one, or the two of a preference pair."""
        sequences = range(self.columns["first_sequence"][index], self.columns["last_sequence"][index] + 1)
        return tuple(map(self._sequence, sequences))

    def picture_samples(self) -> list[Tokens]:
        """Return a sequence for each kind of media that the store has."""
        return [self._sequence(number) for number, _ in self.tally.shortest_with.values()]

    def _sequence(self, number: int) -> Tokens:
        span = slice(*self._sequence_ends[number : number + 2])
        return Tokens(np.array(self._ids[span]), np.array(self._trained[span]), pictures=self._pictures(number))

    def _pictures(self, sequence: int) -> tuple[Picture, ...]:
        if not self.tally.processor:
            return ()
        line = min(
            int(np.searchsorted(self._sequences_with_pictures, sequence)), len(self._sequences_with_pictures) - 1
        )
        if self._sequences_with_pictures[line] != sequence:
            return ()
        with (self.folder / "pictures.jsonl").open("rb") as file:
            file.seek(self._picture_offsets[line])
            return tuple(Picture(**stored, processor=self._processor) for stored in json.loads(file.readline()))

    def record(self, index: int) -> Record:
        with (self.folder / "records.jsonl").open("rb") as file:
            file.seek(self.columns["record_offset"][index])
            return Record(**json.loads(file.readline()))

    @cached_property
    def prompts(self) -> NDArray[np.int64]:
        """Return a table of every prompt in the store, of shape [prompts, 4].

        Its columns are the row's `record_offset`, the answer's turn, the prompt's digest, and 1 for a row's last
        prompt. It is computed when first needed and then saved, so that a check without held-out rows does not pay for
        it.
        """
        path = self.folder / "prompts.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.load(path, allow_pickle=False)
        numbers, offset = array("q"), 0
        with (self.folder / "records.jsonl").open("rb") as file:
            for line in file:
                digests = prompt_digests(Record(**json.loads(line)))
                last = max(digests)
                for turn, digest in digests.items():
                    numbers.extend((offset, turn, digest, turn == last))
                offset += len(line)
        table = np.frombuffer(numbers, np.int64).reshape(-1, 4)
        # On a full or read-only disk, the table is computed again next time.
        with suppress(OSError), files.atomic_write(path) as draft, draft.open("wb") as target:
            np.save(target, table)
        return table

    def row_lengths(self) -> NDArray[np.int64]:
        """Return each row's length in tokens before truncation, also for rows dropped as too long."""
        return np.fromfile(self.folder / "lengths.bin", np.int64)

    def problems(self) -> Iterator[Problem]:
        with (self.folder / "problems.jsonl").open("rb") as file:
            for stored in map(json.loads, file):
                yield Problem(**{**stored, "reason": Message.from_json(stored["reason"])})


class TokenStoreWriter(ExitStack):
    """Appends rows to a new store's files. The store is complete once `finish` has been called."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tally = StoreSummary()
        self.column_account = ColumnAccount()
        self._folder = folder
        self._files = {name.partition(".")[0]: self.enter_context((folder / name).open("wb")) for name in _FILES}
        self._files["sequences"].write(array("q", [0]))
        self._hash = hashlib.sha256()
        self._sequences = self._tokens = 0

    def add(self, record: Record, examples: list[Example]) -> None:
        offset = self._files["records"].tell()
        self._files["records"].write(json.dumps(vars(record)).encode() + b"\n")
        digest = row_digest(examples)
        if record.approved is False:  # a thumbs-down has the same tokens as a thumbs-up, and teaches the opposite
            self._hash.update(b"bad")
        for example in examples:
            first = self._sequences
            for tokens in example.group:
                if tokens.pictures:
                    self._add_pictures(tokens.pictures, record)
                    self.tally.windows_per_token = max(self.tally.windows_per_token, tokens.windows_per_token())
                self._sequences += 1
                self._tokens += len(tokens)
                self.tally.largest_id = max(self.tally.largest_id, int(tokens.ids.max()))
                parts = {"ids": tokens.ids, "trained": tokens.trained, "sequences": np.int64(self._tokens)}
                for name, part in parts.items():
                    self._files[name].write(part.tobytes())
                    self._hash.update(part.tobytes())
            size = sum(map(len, example.group))
            trained = sum(int(tokens.trained.sum()) for tokens in example.group)
            answer_turn = max(example.answer_starts, default=-1)
            row = [first, self._sequences - 1, size, trained, offset, answer_turn, digest]
            self._files["examples"].write(array("q", row))
        self.tally.rows_kept += 1

    def _add_pictures(self, pictures: tuple[Picture, ...], record: Record) -> None:
        self.tally.processor = self.tally.processor or asdict(pictures[0].processor.description)
        stored = [{**vars(picture), "origin": (record.file, record.row)} for picture in pictures]
        for picture, entry in zip(pictures, stored, strict=True):
            del entry["processor"]
            self._hash.update(picture.digest.encode())
            shortest = self.tally.shortest_with.get(picture.kind)
            if shortest is None or picture.end <= shortest[1]:
                self.tally.shortest_with[picture.kind] = [self._sequences, picture.end]
        self._files["picture_lines"].write(array("q", [self._sequences, self._files["pictures"].tell()]))
        self._files["pictures"].write(json.dumps(stored).encode() + b"\n")

    def add_row_length(self, length: int) -> None:
        self._files["lengths"].write(array("q", [length]))

    def add_problem(self, problem: Problem) -> None:
        stored = {**vars(problem), "reason": problem.reason.to_json()}
        self._files["problems"].write(json.dumps(stored).encode() + b"\n")
        vars(self.tally)[f"rows_{problem.action}"] += 1

    def add_notice(self, notice: Message) -> None:
        self.tally.notices.append(notice.to_json())

    def finish(self, warnings: dict[str, int]) -> None:
        for file in self._files.values():
            file.flush()
        self.tally.warnings, self.tally.fingerprint = warnings, self._hash.hexdigest()
        self.tally.file_sizes = _file_sizes(self._folder)
        self.tally.column_account = asdict(self.column_account)
        files.write_json(self._folder / "tally.json", asdict(self.tally))


def row_digest(examples: list[Example]) -> int:
    """Return a number that rows share only if the model sees the same in them."""
    row_ids = b"".join(tokens.content() for example in examples for tokens in example.group)
    return int.from_bytes(hashlib.blake2b(row_ids, digest_size=8).digest(), signed=True)


def _file_sizes(folder: Path) -> dict[str, int]:
    return {name: (folder / name).stat().st_size for name in _FILES}
