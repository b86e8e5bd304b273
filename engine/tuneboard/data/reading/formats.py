"""Picks the reader for a file, by its content first and its name second."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tuneboard.config.datasets import Source
from tuneboard.data.reading.arrow import arrow_rows, parquet_rows
from tuneboard.data.reading.delimited import delimited_lines, sniff
from tuneboard.data.reading.encoding import detect_encoding
from tuneboard.data.reading.errors import LimitExceeded, Row
from tuneboard.data.reading.json_rows import json_rows
from tuneboard.data.reading.streams import FILLER, bounded_lines, open_bytes, open_seekable, open_text
from tuneboard.data.reading.tables import Header, table_rows
from tuneboard.data.reading.workbook import workbook_rows
from tuneboard.data.records import ReadLimits
from tuneboard.messages import InputError, first_line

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


def file_rows(path: Path, source: Source, limits: ReadLimits) -> Iterator[Row]:
    try:
        yield from _rows(path, source, limits)
    except (InputError, LimitExceeded):
        raise
    except ImportError as error:
        raise InputError("reading.needs_package", file=path.name, package=error.name) from error
    except Exception as error:  # gzip, zipfile, openpyxl and pyarrow report damage with a dozen unrelated classes
        raise InputError("file.unreadable", path=path, reason=first_line(error).rstrip(".")) from error


def _rows(path: Path, source: Source, limits: ReadLimits) -> Iterator[Row]:
    with open_bytes(path, limits) as stream:
        magic = stream.read(8)
    if magic.startswith(_OTHER_FORMATS):
        raise InputError("reading.other_format", file=path.name)
    if not magic.startswith((_ZIP, _PARQUET, *_ARROW)):
        yield from _text_rows(path, source, limits)
        return
    with open_seekable(path, limits) as stream:
        if magic.startswith(_ZIP):
            yield from workbook_rows(stream, path.name, source, limits)
        else:
            yield from (parquet_rows if magic.startswith(_PARQUET) else arrow_rows)(stream, limits)


def _text_rows(path: Path, source: Source, limits: ReadLimits) -> Iterator[Row]:
    reopen = partial(open_text, path, detect_encoding(path, limits), limits)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with reopen() as text:
        head = text.read(_HEAD_CHARACTERS)
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(head.lstrip(FILLER)):
        yield from json_rows(reopen, path.name, source, limits)
        return
    table = sniff(head, source.columns, limits)
    with reopen() as text:
        if table and (suffix not in (".txt", ".md") or _is_table(table[0].separator, table[1])):
            dialect, header = table
            yield from table_rows(delimited_lines(text, dialect, limits), header)
        else:
            yield from ({"text": line.rstrip("\n")} for line in bounded_lines(text, limits) if line.strip(FILLER))


def _is_table(separator: str, header: Header) -> bool:
    """Prose has commas too, so a text file must show more to count as a table."""
    names = [name for name in header.names if name]
    if len(names) < 2:
        return False
    regular = header.regularity > 0.9 and (separator == "\t" or not any(" " in name for name in names))
    return header.known_names >= 2 or regular
