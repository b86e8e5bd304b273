"""Reads the rows to answer. Each keeps its cells as written, and has its question or the reason why it has none."""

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
from tuneboard.data.readers import MediaFinder, content_hash
from tuneboard.data.readers.errors import BadRow, Notify, NumberedRow, Row, ignore
from tuneboard.data.readers.file_reader import FileReader, names_in
from tuneboard.data.readers.sources import HEAD_ROWS, rows_by_file
from tuneboard.data.records import Record, read_options
from tuneboard.messages import InputError, Message
from tuneboard.prediction.columns import QuestionColumns, choose_columns, trained_columns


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
        self._trained = trained_columns(training) if training else []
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
        reading = [self._options.encoding, self._options.sheet, self._settings.max_samples, repr(self._trained)]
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
            expected = source.columns or next((own.roles for own in self._trained), {})
            for file, rows in rows_by_file(replace(source, columns=expected), self._options, notify):
                yield source, file, rows

    def _read_file(self, source: Source, file: str, rows: Iterator[NumberedRow], notify: Notify) -> Iterator[InputRow]:
        first = list(islice(rows, HEAD_ROWS))
        if not first:
            raise InputError("reading.empty", file=file)
        head = [row for _, row in first]
        names = tuple(names_in(head))
        columns = QuestionColumns({})
        if names:
            columns = choose_columns(source, file, head, self._options, self._trained, self._takes_media, notify)
        asked_head = [columns.cells(row, names) for row in head]
        finder = MediaFinder.of(self._settings, source)
        reader = FileReader(file, asked_head, replace(source, columns=columns.roles), self._options, finder)
        for number, (line, row) in enumerate(chain(first, rows), 1):
            *_, read = reader.read(number, line, columns.cells(row, names))
            if isinstance(read, Record):
                question: Record | Message = _without_answer(read)
            elif isinstance(row, BadRow) and row.content is not None:  # Its columns cannot show all that it had.
                question = Message("predict.row_as_written", reason=read.reason, text=_written(row.content))
            else:
                question = read.reason
            yield InputRow(file, number, _cells(row), question)


def _trained_tags(training: Settings) -> dict[str, Any]:
    with suppress(InputError):
        for source in sources(training, training.dataset):
            if source.entry.get("tags"):
                return {"tags": source.entry["tags"]}
    return {}


def _with_all_files(source: Source) -> Source:
    """Nothing is held out from a prediction, so a folder's validation and test files are read too."""
    if source.entry.get("split") or source.written_by:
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
