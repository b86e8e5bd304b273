"""Reads datasets while a run trains on them, with only a few windows of their tokens on disk at a time.

A *window* is the next `buffer_size` examples of the mixed datasets, tokenized into a token store and shuffled. Steps
are cut from the windows as `StepPlan` cuts them from an epoch, so a step may take from two windows but never from two
epochs. A `Cursor` says where a window starts, and reading from it again gives the same window. That is all that a
resume needs, and none of it depends on the number of processes.
"""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from tuneboard import files
from tuneboard.config.datasets import Source
from tuneboard.config.schema import Settings
from tuneboard.data.column_account import ColumnAccount
from tuneboard.data.examples import Examples, Indices
from tuneboard.data.plan import step_edges
from tuneboard.data.prompts import HeldOutPrompts, prompt_digests
from tuneboard.data.readers import read_files
from tuneboard.data.records import Problem, Record, read_options
from tuneboard.data.shared_system import system_of
from tuneboard.data.token_cache import TokenCache
from tuneboard.data.token_store import TokenStore, TokenStoreWriter, row_digest
from tuneboard.data.tokens import Example
from tuneboard.messages import InputError, Message

ACTIONS = ("dropped", "truncated", "repaired")


@dataclass
class Place:
    """How far one dataset has been read in this epoch."""

    #: The index of a file, how many of its rows are read, and how many rows the files before it had.
    file: int = 0
    row: int = 0
    rows_before: int = 0
    #: The examples that it has given, and whether it has run out. `interleave_over` then reads it again.
    examples: int = 0
    has_run_out: bool = False


@dataclass
class Account:
    """What became of one dataset's rows. A row is counted only the first time that it is read."""

    #: By `read`, `held_out` and each of `ACTIONS`.
    rows: dict[str, int] = field(default_factory=lambda: dict.fromkeys(("read", "held_out", *ACTIONS), 0))
    #: For each action, the `file`, `row` and `reason` of the first row that it was done to.
    first: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: How many rows caused each warning, by its message key under `data_warning`.
    warnings: dict[str, int] = field(default_factory=dict)
    is_complete: bool = False


@dataclass
class Cursor:
    """The start of a window, with all that has been counted before it."""

    places: list[Place]
    accounts: list[Account]
    epoch: int = 0
    #: The window's number within its epoch.
    window: int = 0
    #: The length of the file that lists the rows' problems.
    problem_bytes: int = 0
    #: The system prompt that every chat so far has, if there is one.
    system: str | None = None

    @classmethod
    def start(cls, datasets: int, system: str | None = None) -> "Cursor":
        return cls([Place() for _ in range(datasets)], [Account() for _ in range(datasets)], system=system)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Cursor":
        places, accounts = [Place(**each) for each in stored["places"]], [Account(**a) for a in stored["accounts"]]
        return deepcopy(cls(**{**stored, "places": places, "accounts": accounts}))

    @property
    def name(self) -> str:
        return f"{self.epoch}-{self.window}"


@dataclass(frozen=True)
class Position:
    """The start of a step: a window, and how many of its shuffled examples earlier steps have taken."""

    cursor: Cursor
    taken: int = 0

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Position":
        return cls(Cursor.from_json(stored["cursor"]), stored["taken"])


@dataclass(frozen=True)
class Stretch:
    """The steps that can be cut from the windows which are on disk together. It suits JSON, for the other processes."""

    #: The folders of the windows' token stores.
    windows: list[str]
    #: Each step's indices into the examples of those stores, end to end.
    steps: list[list[int]]
    ends_epoch: bool
    #: The `Position` of the step after these, and the `Cursor` after the last window.
    following: dict[str, Any]
    read_to: dict[str, Any]

    def examples(self) -> Examples:
        return Examples.concatenate([TokenStore(Path(folder)) for folder in self.windows])


@dataclass(frozen=True)
class _Window:
    start: Cursor
    end: Cursor
    store: TokenStore


class Stream:
    """Makes the windows in `folder`, and lists each row that is dropped, truncated or repaired in `problems_file`."""

    def __init__(
        self, sources: list[Source], cache: TokenCache, held_out: HeldOutPrompts, folder: Path, problems_file: Path
    ) -> None:
        self._sources = sources
        self._cache = cache
        self._settings = cache.renderer.settings
        self._held_out = held_out
        self._folder = folder
        self._problems_file = problems_file
        self._windows: dict[str, _Window] = {}
        #: The datasets that are open, and the cursor at which they stand.
        self._readers: dict[int, Iterator[Record | Problem]] = {}
        self._cursor: Cursor | None = None
        self._columns = {source.name: ColumnAccount() for source in sources}
        #: True while rows are read only to get past them.
        self._skips = False
        #: What the readers have said about whole files and unread columns. The caller empties it.
        self.notices: list[Message] = []

    def stretch(self, position: Position) -> Stretch:
        """Return the steps from `position` on, at least one. The windows before it are removed."""
        first = self._window(position.cursor)
        self._forget_before(first)
        windows, taken = [first], position.taken
        order = self._shuffled(first)[taken:]
        while True:
            lengths = np.concatenate([window.store.columns["tokens"] for window in windows])
            edges = step_edges(lengths[order], self._settings)
            ends_epoch = windows[-1].end.epoch > first.start.epoch
            if ends_epoch or len(edges) > 2:
                break
            windows.append(self._window(windows[-1].end))
            order = np.concatenate([order, self._shuffled(windows[-1]) + len(lengths)])
        if not len(order):
            raise InputError("stream.nothing_to_train", names=", ".join(source.name for source in self._sources))

        following = Position(windows[-1].end)
        if not ends_epoch:  # The last step may have room for more, so it waits for the next window.
            edges.pop()
            taken += edges[-1]
            for window in windows:
                following = Position(window.start, taken)
                taken -= len(window.store)
                if taken < 0:
                    break
        steps = [order[start:stop].tolist() for start, stop in pairwise(edges)]
        folders = [str(window.store.folder) for window in windows]
        return Stretch(folders, steps, ends_epoch, asdict(following), asdict(windows[-1].end))

    def close(self) -> None:
        self._readers.clear()
        self._windows.clear()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _shuffled(self, window: _Window) -> Indices:
        order, start = np.arange(len(window.store)), window.start
        if not self._settings.disable_shuffling:
            # The first window is seeded as an epoch is, so data that fits one window trains as it does unstreamed.
            np.random.RandomState([self._settings.seed, start.epoch, *filter(None, [start.window])]).shuffle(order)
        return order

    def _forget_before(self, first: _Window) -> None:
        names = list(self._windows)
        for name in names[: names.index(first.start.name)]:
            del self._windows[name]
        for path in self._folder.iterdir():
            if path.name not in self._windows:
                shutil.rmtree(path, ignore_errors=True)  # Windows keeps a file that is still mapped, until next time.

    def _window(self, start: Cursor) -> _Window:
        if start.name not in self._windows:
            self._windows[start.name] = self._read_window(start)
        return self._windows[start.name]

    def _read_window(self, start: Cursor) -> _Window:
        if self._cursor != start:
            self._readers.clear()
            self._cursor = deepcopy(start)
        cursor, folder = self._cursor, self._folder / start.name
        assert cursor
        files.remove(folder)
        folder.mkdir(parents=True)
        with self._problems_file.open("ab") as problems, _WindowWriter(folder, self._held_out, problems) as writer:
            problems.truncate(min(cursor.problem_bytes, problems.tell()))  # A resume reads the later rows again.
            has_more = True
            while has_more and writer.examples < self._settings.buffer_size:
                has_more = self._add_row(cursor, writer)
            writer.finish({})
        cursor.problem_bytes = self._problems_file.stat().st_size
        self.notices += [unread for name, columns in self._columns.items() for unread in columns.warnings(name)]
        cursor.window += 1
        if not has_more:
            self._readers.clear()
            cursor.epoch, cursor.window, cursor.places = cursor.epoch + 1, 0, [Place() for _ in self._sources]
        return _Window(start, deepcopy(cursor), TokenStore(folder))

    def _add_row(self, cursor: Cursor, writer: "_WindowWriter") -> bool:
        """Read a row of the dataset whose turn it is. Return False once the epoch is over."""
        number = _next_dataset(cursor.places, self._settings)
        if number is None:
            return False
        place, account = cursor.places[number], cursor.accounts[number]
        if number not in self._readers:
            self._readers[number] = self._rows(self._sources[number], place)
        is_new = place.rows_before + place.row >= account.rows["read"] and not account.is_complete
        writer.account = account if is_new else Account()
        writer.lists_problems = is_new

        warnings = self._cache.renderer.warnings
        warnings.clear()
        examples_before = writer.examples
        for item in self._readers[number]:
            if isinstance(item, Record):
                self._cache.add(item, writer)
                if item.messages and system_of(item) != cursor.system:
                    cursor.system = None
                break
            writer.add_problem(item)
            if item.action == "dropped":
                break
        else:
            del self._readers[number]
            account.is_complete = True
            cursor.places[number] = Place(examples=place.examples, has_run_out=True)
            return True
        place.examples += writer.examples - examples_before
        writer.account.rows["read"] += 1
        if warnings:
            writer.account.warnings = dict(Counter(writer.account.warnings) + warnings)
        self._cache.on_row(writer.tally.rows_read + writer.rows_held_out)
        return True

    def _rows(self, source: Source, place: Place) -> Iterator[Record | Problem]:
        """Yield what follows `place`, and move it along.

        Earlier files are not opened. The rows before it in its own file are read again but not tokenized, because how
        a row is understood can depend on them.
        """
        settings, start = self._settings, replace(place)
        finder = self._cache.media_finder(source)
        if finder:
            finder = replace(finder, embedded_folder=self._media_folder)
        options, columns = read_options(settings), self._columns[source.name]
        first_file = (start.file, start.rows_before)
        items = read_files(source, options, settings.max_samples, finder, self.notices.append, columns, first_file)
        self._skips = start.row > 0
        for file, item in items:
            if (file, item.row) <= (start.file, start.row):
                self._cache.on_row(item.row)
                if self._skips and finder:
                    files.remove(self._media_folder())
                self._skips = item.row < start.row
                continue
            if file != place.file:
                place.file, place.rows_before = file, place.rows_before + place.row
            place.row = item.row
            yield item

    def _media_folder(self) -> Path:
        """Return where media that is embedded in a row is written, so that it is removed with the row's window."""
        assert self._cursor
        return self._folder / self._cursor.name / ("skipped_media" if self._skips else "media")


def _next_dataset(places: list[Place], settings: Settings) -> int | None:
    """Return the index of the dataset that gives the next row, or None at the end of an epoch."""
    unfinished = [number for number, place in enumerate(places) if not place.has_run_out]
    if settings.mix_strategy == "concat" or not unfinished:
        return next(iter(unfinished), None)
    # A dataset that has run out without giving an example takes no part.
    mixed = [number for number, place in enumerate(places) if place.examples or not place.has_run_out]
    if settings.mix_strategy == "interleave_under" and mixed != unfinished:
        return None
    if settings.mix_strategy == "interleave_once":
        mixed = unfinished
    # As in `Examples.interleave`, each dataset's examples are spread evenly, at the density of its weight.
    weights = settings.interleave_probs or (1.0,) * len(places)
    return min(mixed, key=lambda number: (places[number].examples + 0.5) / weights[number])


class _WindowWriter(TokenStoreWriter):
    """Writes a window. It leaves out the rows that are held out, and keeps the account of the row's dataset."""

    def __init__(self, folder: Path, held_out: HeldOutPrompts, problems: IO[bytes]) -> None:
        super().__init__(folder)
        self._held_out = held_out
        self._problems = problems
        self.examples = self.rows_held_out = 0
        self.account = Account()
        self.lists_problems = False

    def add(self, record: Record, examples: list[Example]) -> None:
        if self._held_out and self._held_out.has_row(list(prompt_digests(record).values()), row_digest(examples)):
            self.account.rows["held_out"] += 1
            self.rows_held_out += 1
        else:
            super().add(record, examples)
            self.examples += len(examples)

    def add_problem(self, problem: Problem) -> None:
        super().add_problem(problem)
        if self.lists_problems:
            self.account.rows[problem.action] += 1
            first = {"file": problem.file, "row": problem.row, "reason": problem.explanation().to_json()}
            self.account.first.setdefault(problem.action, first)
            self._problems.write(json.dumps({**vars(problem), "reason": problem.reason.text()}).encode() + b"\n")


def account_notices(name: str, account: Account, problems_file: str) -> list[Message]:
    """Say what has become of a dataset's rows so far."""
    notices = []
    for action in ACTIONS:
        if account.rows[action]:
            first = {**account.first[action], "reason": Message.from_json(account.first[action]["reason"])}
            counts = {"count": account.rows[action], "rows": account.rows["read"]}
            notices.append(Message(f"account.rows_{action}", name=name, **counts, **first))
    notices += [Message(f"data_warning.{kind}", name=name, count=count) for kind, count in account.warnings.items()]
    if account.rows["held_out"]:
        notices.append(Message("stream.held_out", name=name, count=account.rows["held_out"]))
    return [Message("stream.rows_read", name=name, rows=account.rows["read"], file=problems_file), *notices]
