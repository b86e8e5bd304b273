"""Chooses the reader for one file, by its content first and by its name second."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tuneboard.config.datasets import Source
from tuneboard.data.readers.arrow import arrow_rows, parquet_rows
from tuneboard.data.readers.encoding import choose_encoding
from tuneboard.data.readers.errors import LimitExceeded, Notify, NumberedRow
from tuneboard.data.readers.json_files import json_rows
from tuneboard.data.readers.streams import FILLER, DataFile, bounded_lines, open_bytes, open_seekable, open_text
from tuneboard.data.readers.tables import Header, delimited_lines, sniff, table_rows
from tuneboard.data.readers.workbook import sheet_names, workbook_rows
from tuneboard.data.records import ReadOptions
from tuneboard.extras import package_command
from tuneboard.messages import InputError, first_line

#: The first bytes of the binary formats that are read, and of the archives and documents that are not.
_ZIP, _PARQUET, _ARROW = b"PK\x03\x04", b"PAR1\x15", (b"ARROW1\0", b"\xff\xff\xff\xff")
_OTHER_FORMATS = (
    b"\xd0\xcf\x11\xe0",
    b"%PDF-",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"BZh91AY",
    b"7z\xbc\xaf",
    b"Rar!\x1a",
)
_JSON_START = re.compile(r'(\[\s*)*\{\s*"[^"\n]*"\s*:')
_HEAD_CHARACTERS = 2**17


def file_rows(path: DataFile, file: str, source: Source, options: ReadOptions, notify: Notify) -> Iterator[NumberedRow]:
    """Yield the rows of one of the dataset's files. `file` is its name in messages, and gives its suffix."""
    with _explaining_damage(path):
        magic = _first_bytes(path, options)
        if magic.startswith(_OTHER_FORMATS):
            raise InputError("reading.other_format", file=file)
        if not magic.startswith((_ZIP, _PARQUET, *_ARROW)):
            yield from _text_rows(path, file, source, options, notify)
            return
        with open_seekable(path, options) as stream:
            if magic.startswith(_ZIP):
                yield from workbook_rows(stream, file, source, options, notify)
            elif magic.startswith(_PARQUET):
                yield from parquet_rows(stream, options)
            else:
                yield from arrow_rows(stream, options)


def sheets_in(path: DataFile, source: Source, options: ReadOptions) -> list[str]:
    """Return the sheets of a workbook that have content. Any other file has none."""
    with _explaining_damage(path):
        if not _first_bytes(path, options).startswith(_ZIP):
            return []
        with open_seekable(path, options) as stream:
            return sheet_names(stream, path.name, source, options)


@contextmanager
def _explaining_damage(path: DataFile) -> Iterator[None]:
    try:
        yield
    except (InputError, LimitExceeded):
        raise
    except ImportError as error:
        raise InputError(
            "reading.needs_package", file=path.name, package=error.name, command=package_command(str(error.name))
        ) from error
    except Exception as error:  # gzip, zipfile, openpyxl and pyarrow report damage with a dozen unrelated classes
        raise InputError("file.unreadable", path=path, reason=first_line(error).rstrip(".")) from error


def _first_bytes(path: DataFile, options: ReadOptions) -> bytes:
    with open_bytes(path, options) as stream:
        return stream.read(8)


def _text_rows(
    path: DataFile, file: str, source: Source, options: ReadOptions, notify: Notify
) -> Iterator[NumberedRow]:
    """Read a text file as JSON, as a table, or as raw text with one row a line."""
    encoding = choose_encoding(path, file, source.entry.get("encoding") or options.encoding, options, notify)
    reopen = partial(open_text, path, encoding, options)
    suffix = Path(file.lower().removesuffix(".gz")).suffix
    with reopen() as text:
        head = text.read(_HEAD_CHARACTERS)
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(head.lstrip(FILLER)):
        yield from json_rows(reopen, file, source, options)
        return
    table = sniff(head, source.columns, options)
    with reopen() as text:
        if table and (suffix not in (".txt", ".md") or _is_table(table[0].separator, table[1])):
            dialect, header = table
            yield from table_rows(delimited_lines(text, dialect, options), header)
        else:
            lines = enumerate(bounded_lines(text, options), 1)
            yield from ((number, {"text": line.rstrip("\n")}) for number, line in lines if line.strip(FILLER))


def _is_table(separator: str, header: Header) -> bool:
    """Say whether a .txt or .md file is a table. Prose has commas too, so a separator alone is not enough."""
    names = [name for name in header.names if name]
    if len(names) < 2:
        return False
    regular = header.regularity > 0.9 and (separator == "\t" or not any(" " in name for name in names))
    return header.known_names >= 2 or regular
