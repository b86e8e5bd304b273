"""Reads a dataset file by file, and accounts for every row."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from tuneboard.config.dataset_card import card_in, subsets_of
from tuneboard.config.datasets import Source
from tuneboard.data.column_account import ColumnAccount
from tuneboard.data.readers.arrow import with_label_names
from tuneboard.data.readers.errors import (
    BadRow,
    LimitExceeded,
    Notify,
    NumberedRow,
    UnmappedColumnsError,
    ignore,
    shown,
)
from tuneboard.data.readers.file_reader import FileReader, limit_refusal, names_in
from tuneboard.data.readers.formats import file_rows, sheets_in
from tuneboard.data.readers.hub_files import hub_files
from tuneboard.data.readers.media import MediaFinder
from tuneboard.data.readers.streams import HEAD_BYTES
from tuneboard.data.records import Problem, ReadOptions, Record
from tuneboard.hub.datasets import HubDataset, subset_names
from tuneboard.messages import InputError, Message, first_line

#: How many rows of a file decide whether its columns are understood.
HEAD_ROWS = 100


def read_source(
    source: Source,
    options: ReadOptions,
    max_rows: int | None = None,
    finder: MediaFinder | None = None,
    notify: Notify = ignore,
    account: ColumnAccount | None = None,
) -> Iterator[Record | Problem]:
    """Yield a Record, or a Problem that says why it was dropped, for each row in file order.

    A repaired row yields a Problem and then its Record. Without a finder, a row that has media is dropped.
    `notify` is told what the user should know about a whole file, and `account` what became of each column.
    """
    return (item for _, item in read_files(source, options, max_rows, finder, notify, account))


def read_files(
    source: Source,
    options: ReadOptions,
    max_rows: int | None = None,
    finder: MediaFinder | None = None,
    notify: Notify = ignore,
    account: ColumnAccount | None = None,
    start: tuple[int, int] = (0, 0),
) -> Iterator[tuple[int, Record | Problem]]:
    """Yield what `read_source` does, each after the index of its file.

    `start` is the index of the first file to open, and the number of rows in the files before it.
    """
    if source.is_documents and options.rows not in ("text", "answers"):
        raise InputError("documents.only_text", name=source.name)
    samples = _num_samples(source)
    cap = min((count for count in (max_rows, samples) if count is not None), default=None)
    first_file, total = start
    notices: list[Message] = []
    for index, (file, rows) in islice(enumerate(rows_by_file(source, options, notices.append)), first_file, None):
        if total == cap:
            return
        remaining = None if cap is None else cap - total
        try:
            for item in _read_file(file, rows, source, options, remaining, finder, account):
                total += isinstance(item, Record) or item.action == "dropped"
                yield index, item
        except UnmappedColumnsError as error:
            raise error.after(notices[-1]) if notices else error from None
        while notices:
            notify(notices.pop(0))
    if samples is not None and total != cap:
        raise InputError("reading.too_few_samples", name=source.name, samples=samples, rows=total)


def has_more_rows(source: Source, options: ReadOptions, count: int) -> bool:
    """Say whether reading only `count` rows leaves out some that the dataset would otherwise give."""
    samples = _num_samples(source)
    if samples is not None and samples <= count:
        return False
    rows = chain.from_iterable(rows for _, rows in rows_by_file(source, options))
    try:
        return next(islice(rows, count, None), None) is not None
    except InputError:  # the next row is there, and is over a limit or damaged
        return True


def content_hash(source: Source) -> str:
    """Return a hash of the data and of how its columns are read. The token cache's key includes it.

    Of a streamed dataset's files, only the sizes and the first bytes are hashed.
    """
    parts: list[object] = [HubDataset.of(source).fingerprint] if source.hub_name else []
    if source.labels:
        parts.append(source.labels)
    if source.is_documents:  # A folder's files may have the same name, and text files may also be read as data.
        parts.append([source.file_name(path) for path in source.files])
    for path in source.files:
        try:
            with path.open("rb") as file:
                if source.is_streamed:
                    parts += [path.name, path.stat().st_size, hashlib.sha256(file.read(HEAD_BYTES)).hexdigest()]
                else:
                    parts += [path.name, hashlib.file_digest(file, "sha256").hexdigest()]
        except OSError as error:
            raise InputError("file.unreadable", path=path, reason=first_line(error)) from error
    described = json.dumps([parts, source.hub_name, source.columns, source.entry], sort_keys=True, default=str)
    return hashlib.sha256(described.encode()).hexdigest()


def column_names(source: Source, options: ReadOptions) -> list[str]:
    """Return the columns in the first rows of each file, whether or not they are understood."""
    if source.is_documents:
        return ["text"]
    files = islice(rows_by_file(source, options), 1 if source.hub_name else None)  # the others may never be fetched
    return names_in(row for _, rows in files for _, row in islice(rows, HEAD_ROWS))


def raw_rows(
    source: Source, options: ReadOptions, only_file: str | None = None
) -> Iterator[tuple[str, int, int | None, Any]]:
    """Yield each row's file, number, line and cells, understood or not. `only_file` may be a held-out file."""
    if only_file and not source.hub_name:
        source = replace(source, files=tuple(dict.fromkeys((*source.files, *source.held_out))))
    for file, rows in rows_by_file(source, options):
        if only_file in (None, file):
            yield from ((file, number, line, row) for number, (line, row) in enumerate(rows, 1))


def parts_offered(source: Source, options: ReadOptions) -> dict[str, list[str]]:
    """Return what `sheet`, `subset` and `split` can be for this dataset, where there is a choice."""
    offered: dict[str, list[str]] = {}
    with suppress(InputError, LimitExceeded):  # reading the rows reports it
        if source.hub_name:
            offered["subset"] = subset_names(source)
            offered["split"] = list(HubDataset.of(source).splits)
        elif source.is_documents:
            return {}
        elif source.folder:
            offered["subset"] = list(subsets_of(card_in(source.folder)))
        if source.files:
            offered["sheet"] = sheets_in(source.files[0], source, options)
    return {key: names for key, names in offered.items() if len(names) > 1 or source.entry.get(key)}


def column_roles(source: Source, options: ReadOptions) -> dict[str, str]:
    """Return the column of each role in the first file, in the form of `columns`, or {} if it is unclear."""
    if source.is_documents:
        return {"prompt": "text"}
    file, rows = next(rows_by_file(source, options))
    head = [row for _, row in islice(rows, HEAD_ROWS)]
    try:
        roles = FileReader(file, head, source, options).roles
    except UnmappedColumnsError:
        return {}
    return {"prompt" if role == "text" else role: column for role, column in roles.items()}


def _num_samples(source: Source) -> int | None:
    samples = source.entry.get("num_samples")
    if samples is None or (type(samples) is int and samples > 0):
        return samples
    raise InputError("reading.bad_num_samples", name=source.name, samples=shown(samples))


def rows_by_file(
    source: Source, options: ReadOptions, notify: Notify = ignore
) -> Iterator[tuple[str, Iterator[NumberedRow]]]:
    """Yield each file's name and its rows of cells, as they are before any column is given a role."""
    options = replace(options, is_streamed=source.is_streamed)
    if source.hub_name:
        for name, rows in hub_files(source, options, notify):
            yield name, _refuse_at_limits(name, rows)
    for path in source.files:
        name = source.file_name(path)
        if source.is_documents:
            from tuneboard.data.documents.reading import document_rows  # Other datasets need none of its libraries.

            yield name, document_rows(path, source, options, notify)
            continue
        rows = with_label_names(file_rows(path, name, source, options, notify), source.labels)
        yield name, _refuse_at_limits(name, rows)


def _refuse_at_limits(file: str, rows: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
    """Pass the rows on, and turn an exceeded limit into a refusal that names the file and the row."""
    number = 1
    try:
        for row in rows:
            yield row
            number += 1
    except LimitExceeded as exceeded:
        raise limit_refusal(exceeded, file, number) from None


def _read_file(
    file: str,
    rows: Iterator[NumberedRow],
    source: Source,
    options: ReadOptions,
    cap: int | None,
    finder: MediaFinder | None,
    account: ColumnAccount | None,
) -> Iterator[Record | Problem]:
    if source.is_documents:
        for number, (line, row) in enumerate(islice(rows, cap), 1):
            if isinstance(row, BadRow):
                yield Problem(file, number, "dropped", row.reason)
            else:
                yield Record(file, number, text=row.pop("text"), line=line, other_columns=row)
        return
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise InputError("reading.empty", file=file)
    reader = FileReader(file, [row for _, row in head], source, options, finder, account)
    number = 0
    for number, (line, row) in enumerate(islice(chain(head, rows), cap), 1):
        yield from reader.read(number, line, row)
    ends_in_head = number == len(head) and number < HEAD_ROWS
    reader.check_outcome(number, whole_file=number != cap or ends_in_head)
