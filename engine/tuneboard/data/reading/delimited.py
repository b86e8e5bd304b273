"""Lines of cells from CSV, TSV and their relatives."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from tuneboard.data.reading.errors import BadRow
from tuneboard.data.reading.limits import byte_size, check_size
from tuneboard.data.reading.streams import FILLER, bounded_lines
from tuneboard.data.reading.tables import Header, Line, RepairedLine, find_header
from tuneboard.data.records import ReadLimits
from tuneboard.messages import Message

_SEPARATORS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE | re.MULTILINE)
_LARGEST_FIELD = 2**31 - 1


@dataclass(frozen=True)
class Dialect:
    separator: str
    #: A space follows each separator, as when people type a table.
    spaced: bool = False


def sniff(head: str, columns: dict[str, str], limits: ReadLimits) -> tuple[Dialect, Header] | None:
    """The separator under which the header names most known columns, and then the lines are most regular."""
    hint = _EXCEL_HINT.match(head)
    # The head is bounded already, and a wrong separator must not trip the limit on a record.
    roomy = ReadLimits(record_bytes=max(limits.record_bytes, 4 * len(head)))
    found = []
    for separator in hint.group(1) if hint else _SEPARATORS:
        if header := find_header(delimited_lines(io.StringIO(head), Dialect(separator), roomy), columns):
            found.append((separator, header))
    if not found:
        return None
    separator, header = max(found, key=lambda pair: _rank(pair[1]))
    spaced_header = re.compile(f"{re.escape(separator)} +".join(f'"?{re.escape(name)}"? *' for name in header.names))
    return Dialect(separator, spaced=len(header.names) > 1 and bool(spaced_header.search(head))), header


def _rank(header: Header) -> tuple[int, bool, float, int]:
    return header.known_names, len(header.names) > 1, header.regularity, len(header.names)


class _Replayable:
    """Feeds lines to the CSV parser, and can give back those that a stray quote swallowed."""

    def __init__(self, text: IO[str], limits: ReadLimits) -> None:
        self._lines = bounded_lines(text, limits)
        self._limits = limits
        self._returned: deque[str] = deque()
        self._taken: list[str] = []
        self._size = 0

    def __iter__(self) -> "_Replayable":
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._lines)
        if not self._taken and not line.endswith("\n"):
            line = line.rstrip("\x1a\0")
        self._taken.append(line)
        self._size += byte_size(line)
        check_size(self._size, self._limits)
        return line

    def start_record(self) -> None:
        self._taken, self._size = [], 0

    def keep_first_line(self) -> str:
        self._returned.extendleft(reversed(self._taken[1:]))
        return self._taken[0]


def delimited_lines(text: IO[str], dialect: Dialect, limits: ReadLimits) -> Iterator[Line]:
    csv.field_size_limit(_LARGEST_FIELD)  # our own limit applies instead
    feed = _Replayable(text, limits)
    parser = csv.reader(feed, delimiter=dialect.separator, skipinitialspace=dialect.spaced, strict=True)
    while True:
        feed.start_record()
        try:
            yield next(parser)
        except StopIteration:
            return
        except csv.Error:
            yield _with_stray_quotes(feed.keep_first_line().rstrip("\n"), dialect)


def _with_stray_quotes(line: str, dialect: Dialect) -> Line:
    separator = re.escape(dialect.separator)
    quoted = r'"(?:[^"]|"")*+"'
    cell_pattern = re.compile(rf" *({quoted}) *(?:{separator}|$)|([^{separator}]*)(?:{separator}|$)")
    cells, at, as_typed = [], 0, False
    while at < len(line) and (match := cell_pattern.match(line, at)):
        at = match.end()
        in_quotes, bare = match.groups()
        if in_quotes:
            cells.append(in_quotes[1:-1].replace('""', '"'))
        elif bare.lstrip(FILLER).startswith('"') and (bare.count('"') % 2 or '\\"' in bare):
            return BadRow("reading.row.open_quote")
        else:
            cells.append(bare)
            as_typed = as_typed or '"' in bare
    return RepairedLine(cells, Message("reading.repair.quotes")) if as_typed else cells
