"""Reads the rows to answer. Each keeps its cells as written, and is asked as the run's training rows were."""

import codecs
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tuneboard.config.datasets import Source
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_text
from tuneboard.data.readers import MediaFinder, UnmappedColumnsError, column_roles, content_hash
from tuneboard.data.readers.errors import BadRow, Notify, NumberedRow, Row, ignore, listed, shown
from tuneboard.data.readers.file_reader import FileReader, names_in
from tuneboard.data.readers.selectors import select
from tuneboard.data.readers.sources import HEAD_ROWS, rows_by_file
from tuneboard.data.records import Record, read_options
from tuneboard.messages import InputError, Message

Mapping = dict[str, str]
_MEDIA_ROLES = ("images", "videos")
#: The roles of the columns that make up a question. An answer that the file may have is never shown to the model.
_QUESTION_ROLES = ("system", "prompt", "messages", "query", "choices", "history", "tools", *_MEDIA_ROLES)
#: A column's name has no more words than this. A longer one is the first row of a file that has no header.
_MOST_WORDS_IN_A_NAME = 3


@dataclass(frozen=True)
class InputRow:
    file: str
    #: Counts the file's rows from 1.
    number: int
    cells: dict[str, Any]
    #: The conversation to answer, or else why the row has none.
    question: Record | Message


class InputFiles:
    """The dataset to answer. It is read several times over, and never held in memory."""

    def __init__(self, settings: Settings, training: Settings | None, takes_media: bool) -> None:
        """`training` has the settings of the run that made the model, if a run did."""
        self._settings = settings
        self._options = replace(read_options(settings), rows="prompts")
        self._takes_media = takes_media
        self._trained_mappings = _trained_mappings(training) if training else []
        self.sources = [_with_all_files(source) for source in sources(settings, settings.dataset)]
        if training:  # A dataset's tags name the keys and the speakers inside its conversations.
            tags = _trained_tags(training)
            self.sources = [replace(source, entry=tags | source.entry) for source in self.sources]
        self.paths = [path for source in self.sources for path in source.files]
        self.is_plain_utf8 = all(map(_is_plain_utf8, self.paths))
        if self.is_plain_utf8 and self.paths and not settings.encoding:
            # Detecting the encoding would hold the whole file in memory.
            self._options = replace(self._options, encoding="utf-8")

    def fingerprint(self) -> list[Any]:
        """Return a value that changes when the rows, or the way in which they are asked, may have."""
        reading = [self._options.encoding, self._options.sheet, self._settings.max_samples, self._trained_mappings]
        return [*map(content_hash, self.sources), *reading]

    def cells(self) -> Iterator[dict[str, Any]]:
        """Yield each row's cells, without working out its question."""
        rows = (row for _, _, rows in self._files(ignore) for _, row in rows)
        return islice(map(_cells, rows), self._settings.max_samples)

    def rows(self, notify: Notify = ignore) -> Iterator[InputRow]:
        """Yield every row in order, whether or not it can be answered. `notify` is told which columns are read."""
        files = (self._read_file(*parts, notify) for parts in self._files(notify))
        return islice(chain.from_iterable(files), self._settings.max_samples)

    def _files(self, notify: Notify) -> Iterator[tuple[Source, str, Iterator[NumberedRow]]]:
        for source in self.sources:
            # The columns that are expected also tell a table's header from the titles above it.
            expected = source.columns or next(iter(self._trained_mappings), {})
            for file, rows in rows_by_file(replace(source, columns=expected), self._options, notify):
                yield source, file, rows

    def _read_file(self, source: Source, file: str, rows: Iterator[NumberedRow], notify: Notify) -> Iterator[InputRow]:
        first = list(islice(rows, HEAD_ROWS))
        if not first:
            raise InputError("reading.empty", file=file)
        head = [row for _, row in first]
        names = tuple(names_in(head))
        mapping = self._mapping(source, file, head, notify) if names else {}
        if mapping:
            notify(Message("predict.columns", file=file, mapping=to_text(mapping)))

        def asked(row: Row) -> Row:
            """Leave out the other columns, so that none is taken for a picture. A key that a row lacks is blank."""
            if isinstance(row, BadRow):
                return row
            own_names = tuple(dict.fromkeys([*row, *names]))
            return {name: row.get(name) for written in mapping.values() for name in select(written, own_names).columns}

        finder = MediaFinder.of(self._settings, source)
        reader = FileReader(file, list(map(asked, head)), replace(source, columns=mapping), self._options, finder)
        for number, (line, row) in enumerate(chain(first, rows), 1):
            *_, read = reader.read(number, line, asked(row))
            if isinstance(read, Record):
                question: Record | Message = _without_answer(read)
            elif isinstance(row, BadRow) and row.content is not None:  # Its columns cannot show all that it had.
                question = Message("predict.row_as_written", reason=read.reason, text=_written(row.content))
            else:
                question = read.reason
            yield InputRow(file, number, _cells(row), question)

    def _mapping(self, source: Source, file: str, head: list[Row], notify: Notify) -> Mapping:
        """Return the columns of the question: those that the user names, else the run's, else a guess."""
        names = tuple(names_in(head))
        given = _question_part(source.columns)
        for written in given.values():
            if _missing(written, names):
                cause = Message("reading.columns.missing", column=listed(_missing(written, names)))
                raise UnmappedColumnsError(file, list(names), cause)
        if not given:
            trained = self._fitting_trained_mapping(file, names, notify)
            if trained:
                return trained
        roles = FileReader(file, head, replace(source, columns=given or source.columns), self._options).roles
        mapping = _question_part(roles)
        if not self._takes_media:
            mapping = {role: written for role, written in mapping.items() if role not in _MEDIA_ROLES or role in given}
        if not mapping.keys() & {"prompt", "messages"}:  # The question is inside the answers of a pair.
            return roles
        guessed = [name for role in mapping.keys() - given.keys() for name in select(mapping[role], names).columns]
        for name in guessed:
            if len(name.split()) > _MOST_WORDS_IN_A_NAME:
                raise InputError("predict.no_header", file=file, name=shown(name))
        return mapping

    def _fitting_trained_mapping(self, file: str, names: tuple[str, ...], notify: Notify) -> Mapping | None:
        """Return the run's mapping, less the roles that this file has no column for, or None if it has no such column.

        A file with only a part of the run's prompt is refused, because the model would be asked another question.
        """
        for mapping in sorted(self._trained_mappings, key=lambda mapping: len(_all_missing(mapping, names))):
            lacking = _all_missing(mapping, names)
            present = {role: written for role, written in mapping.items() if not _missing(written, names)}
            if present.keys() & {"prompt", "messages"} and not (mapping.keys() - present.keys()) & set(_MEDIA_ROLES):
                if lacking:
                    notify(Message("predict.columns_lacking", file=file, columns=listed(lacking)))
                return present
            texts = [mapping[role] for role in ("prompt", "messages", "query") if role in mapping]
            if any(select(written, names).columns for written in texts):
                values = {"file": file, "lacking": listed(lacking), "mapping": to_text(mapping)}
                raise InputError("predict.columns_differ", **values, columns=listed(names))
        return None


def _trained_mappings(training: Settings) -> list[Mapping]:
    """Return the columns of the question in each of the run's datasets, as far as that can still be told."""
    mappings = []
    for name in training.dataset:
        roles = training.dataset_options.get(name, {}).get("columns") or training.columns
        with suppress(InputError, OSError):  # The file may be gone, and a dataset on a hub is not fetched for this.
            (source,) = sources(training, (name,))
            if source.files:
                roles = column_roles(source, read_options(training)) or roles
        mappings.append(_question_part(roles))
    return [mapping for mapping in mappings if mapping.keys() & {"prompt", "messages"}]


def _trained_tags(training: Settings) -> dict[str, Any]:
    with suppress(InputError):
        for source in sources(training, training.dataset):
            if source.entry.get("tags"):
                return {"tags": source.entry["tags"]}
    return {}


def _question_part(roles: Mapping) -> Mapping:
    roles = {"prompt" if role == "text" else role: written for role, written in roles.items() if written}
    return {role: roles[role] for role in _QUESTION_ROLES if role in roles}


def _missing(written: str, names: tuple[str, ...]) -> list[str]:
    return [field.written for field in select(written, names).fields if not field.columns]


def _all_missing(mapping: Mapping, names: tuple[str, ...]) -> list[str]:
    return [name for written in mapping.values() for name in _missing(written, names)]


def _with_all_files(source: Source) -> Source:
    """Nothing is held out from a prediction, so a folder's validation and test files are read too."""
    if source.entry.get("split"):
        return source
    return replace(source, files=tuple(dict.fromkeys([*source.files, *source.held_out])))


def _without_answer(record: Record) -> Record:
    """Return the conversation up to its last question. If it has an answer to that, the model gives its own."""
    messages = list(record.messages)
    while messages[-1]["role"] == "assistant":
        messages.pop()
    return replace(record, messages=messages)


def _cells(row: Row) -> dict[str, Any]:
    return row.cells if isinstance(row, BadRow) else row


def _written(content: object) -> str:
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, default=str)
    return text.encode(errors="replace").decode()


def _is_plain_utf8(path: Path) -> bool:
    """Say whether the file is UTF-8 without a byte order mark, which is how programs, but not spreadsheets, write."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        with path.open("rb") as file:
            if file.read(3) == codecs.BOM_UTF8:
                return False
            file.seek(0)
            for block in iter(lambda: file.read(2**20), b""):
                if b"\0" in block or b"\x1b$" in block:  # UTF-16 and ISO 2022 can also be read as UTF-8.
                    return False
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except (OSError, UnicodeDecodeError):  # Reading the rows reports a file that cannot be opened.
        return False
    return True
