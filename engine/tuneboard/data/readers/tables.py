"""Reads tables. It splits CSV and TSV text into lines of cells, and finds the header among such lines.

Workbooks use the second half too.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import IO, Any

from tuneboard.data.readers.cells import is_blank
from tuneboard.data.readers.columns import count_known, names_a_shape
from tuneboard.data.readers.errors import BadRow, NumberedRow, RepairedRow, byte_size, check_size
from tuneboard.data.readers.streams import FILLER, bounded_lines
from tuneboard.data.records import ReadOptions
from tuneboard.messages import Message

_HEADER_SEARCH_LINES = 50
_FENCE = re.compile(r"```\w*\s*")
_SEPARATORS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE | re.MULTILINE)
_LARGEST_FIELD = 2**31 - 1
#: Prose puts a space after a comma or a semicolon, and a number may have a comma between its digits.
_PUNCTUATION = re.compile(r"[,;|] |\d,\d")


class RepairedLine(list[Any]):
    """The cells of a line whose quotes had to be repaired, with the reason."""

    def __init__(self, cells: Iterable[Any], reason: Message) -> None:
        super().__init__(cells)
        self.reason = reason


Line = list[Any] | BadRow
#: A line after the number that an editor or a spreadsheet shows beside its start.
NumberedLine = tuple[int, Line]


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    #: How many of the names are recognised, or are given in `columns`.
    known_names: int
    #: The share of the lines from the header on that have as many cells as it has.
    regularity: float


def filled_lines(lines: Iterable[NumberedLine]) -> Iterator[NumberedLine]:
    return ((number, line) for number, line in lines if isinstance(line, BadRow) or not _is_empty(line))


def _is_empty(line: list[Any]) -> bool:
    """Say whether a line is blank, or is the code fence around a table that was pasted from a chat."""
    return all(map(is_blank, line)) or (len(line) == 1 and bool(_FENCE.fullmatch(str(line[0]))))


def find_header(lines: Iterable[NumberedLine], columns: dict[str, str]) -> Header | None:
    """Return the first line that names known columns, or else the first that is about as full as most lines.

    The lines above it are titles. A table with no readable line has no header.
    """
    head = islice(filled_lines(lines), _HEADER_SEARCH_LINES)
    names = {at: [header_name(cell) for cell in line] for at, line in head if not isinstance(line, BadRow)}
    if not names:
        return None
    known = {at: count_known(line, columns) for at, line in names.items()}
    filled = {at: sum(map(bool, line)) for at, line in names.items()}
    frequency = Counter(filled.values())
    usual = max(frequency, key=lambda cells: (frequency[cells], cells))

    def is_full(cells: int) -> bool:
        return cells >= min(usual, 3) or (cells > 1 and cells * 2 > usual)

    first_full = next(at for at in names if is_full(filled[at]))
    # Further down, a single known name is more likely to be a word in the data.
    candidates = [at for at in names if known[at] >= 2 or (known[at] and (at <= first_full or usual == 1))]
    complete = [at for at in candidates if names_a_shape(names[at], columns)]
    named = complete or [at for at in names if known[at] >= 2]
    index = named[0] if named else first_full
    for above, below in pairwise(names):
        # A band such as Input and Output has gaps, and the columns' own names are below it.
        if above == index and filled[below] > filled[above] and known[below] >= max(2, known[above]):
            index = below
    widths = [len(line) for at, line in names.items() if at >= index]
    return Header(index, names[index], known[index], regularity=widths.count(widths[0]) / len(widths))


def table_rows(lines: Iterable[NumberedLine], header: Header, allow_extra_cells: bool = False) -> Iterator[NumberedRow]:
    """Yield each line below the header as a row of named cells."""
    names = distinct_names(header.names)
    for number, line in filled_lines(lines):
        if number <= header.line:
            continue
        if isinstance(line, BadRow):
            yield number, line
        elif not allow_extra_cells and not all(map(is_blank, line[len(names) :])):
            yield number, BadRow("reading.row.extra_cells", found=len(line), expected=len(names)).quoting(line, names)
        elif len(names) > 1 and all(header_name(cell) == name for cell, name in zip(line, header.names, strict=False)):
            yield number, BadRow("reading.row.repeated_header").quoting(line, names)
        else:
            cells = dict.fromkeys(names) | dict(zip(names, line, strict=False))
            yield number, RepairedRow(cells, line.reason) if isinstance(line, RepairedLine) else cells


def header_name(cell: Any) -> str:
    return cell.strip().strip("\ufeff") if isinstance(cell, str) else ""


def distinct_names(names: Sequence[str]) -> list[str]:
    """Return the names with `#N` added to each blank or repeated one, so that `columns` can pick it."""
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name}#{at}" for at, name in enumerate(names, 1)]


@dataclass(frozen=True)
class Dialect:
    separator: str
    #: A space follows each separator, as when people type a table.
    spaced: bool = False
    #: The number of cells in the header, once that is known.
    width: int = 0


def sniff(head: str, columns: dict[str, str], options: ReadOptions) -> tuple[Dialect, Header] | None:
    """Return the dialect under which the header names the most known columns. Regular lines break a tie."""
    hint = _EXCEL_HINT.match(head)
    # The head is bounded already, and a wrong separator must not trip the limit on a record.
    roomy = ReadOptions(record_bytes=max(options.record_bytes, 4 * len(head)))
    found = []
    for separator in hint.group(1) if hint else _SEPARATORS:
        lines = delimited_lines(io.StringIO(head), Dialect(separator), roomy)
        header = find_header(lines, columns)
        if header:
            found.append((separator, header))
    if not found:
        return None
    separator, header = max(found, key=lambda pair: _rank(pair[1]))
    name_patterns = [f'"?{re.escape(name)}"? *' for name in header.names]
    spaced_header = f"{re.escape(separator)} +".join(name_patterns)
    is_spaced = len(header.names) > 1 and bool(re.search(spaced_header, head))
    return Dialect(separator, is_spaced, len(header.names)), header


def _rank(header: Header) -> tuple[int, bool, float, int]:
    return header.known_names, len(header.names) > 1, header.regularity, len(header.names)


class _RewindableLines:
    """Hands lines to the CSV parser, and can take back those that a stray quote swallowed."""

    def __init__(self, text: IO[str], options: ReadOptions) -> None:
        self._lines = bounded_lines(text, options)
        self._options = options
        self._returned: deque[str] = deque()
        self._size = 0
        #: The lines of the current record, and the number of the first.
        self.taken: list[str] = []
        self.number = 1

    def __iter__(self) -> "_RewindableLines":
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._lines)
        if not self.taken and not line.endswith("\n"):
            line = line.rstrip("\x1a\0")
        self.taken.append(line)
        self._size += byte_size(line)
        check_size(self._size, self._options)
        return line

    def start_record(self) -> None:
        self.number += len(self.taken)
        self.taken, self._size = [], 0

    def keep_first_line(self) -> str:
        """Return the current record's first line, and queue its other lines to be read again."""
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]
        return self.taken[0].rstrip("\n")


def delimited_lines(text: IO[str], dialect: Dialect, options: ReadOptions) -> Iterator[NumberedLine]:
    """Yield the cells of each record. A stray quote costs only its own line."""
    csv.field_size_limit(_LARGEST_FIELD)  # our own limit applies instead
    lines = _RewindableLines(text, options)
    parser = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=dialect.spaced, strict=True)
    while True:
        lines.start_record()
        try:
            cells: Line = next(parser)
        except StopIteration:
            return
        except csv.Error:
            cells = _with_stray_quotes(lines.keep_first_line(), dialect)
        if len(lines.taken) > 1 and isinstance(cells, list):
            cells = _without_swallowed_rows(cells, lines, dialect)
        yield lines.number, cells


def _without_swallowed_rows(cells: list[str], lines: _RewindableLines, dialect: Dialect) -> Line:
    """Return a record of several lines, or only its first line if the others are rows of their own.

    A quote that opens a cell and an inch mark further down are valid CSV, and make one cell of all rows between them.
    """
    filled = [line.rstrip("\n") for line in lines.taken if line.strip()]
    # A program that quotes a cell also doubles the quotes in it. And if more cells follow the one with line breaks,
    # the first line is too short to be a row.
    if (
        dialect.width < 2
        or any('"' in cell for cell in cells)
        or filled[0].count(dialect.separator) < dialect.width - 1
    ):
        return cells
    like_rows = sum(_is_like_a_row(line, dialect) for line in filled)
    if like_rows < 2 or like_rows * 2 <= len(filled):
        return cells
    # A cell's text seldom has a tab, but one more line with a comma in it proves little.
    if like_rows == len(filled) and (dialect.separator == "\t" or like_rows > 2):
        return _with_stray_quotes(lines.keep_first_line(), dialect, keep_open_quote=True)
    return RepairedLine(cells, Message("reading.repair.joined_lines", last=lines.number + len(lines.taken) - 1))


def _is_like_a_row(line: str, dialect: Dialect) -> bool:
    cells = line.split(dialect.separator)
    if len(cells) != dialect.width or is_blank(cells[0]) or is_blank(cells[-1].strip('"')):
        return False
    marks = [match[0] for match in _PUNCTUATION.finditer(line)]
    return dialect.spaced or not any(dialect.separator in mark for mark in marks)


def _with_stray_quotes(line: str, dialect: Dialect, keep_open_quote: bool = False) -> Line:
    """Split a line that breaks the rules of CSV. Quotes inside a cell stay, and an open one drops the row."""
    separator = re.escape(dialect.separator)
    quoted = r'"(?:[^"]|"")*+"'
    cell_pattern = re.compile(rf" *({quoted}) *(?:{separator}|$)|([^{separator}]*)(?:{separator}|$)")
    cells, at, as_typed = [], 0, False
    while at < len(line):
        match = cell_pattern.match(line, at)
        assert match  # the pattern's second half matches anywhere
        at = match.end()
        in_quotes, bare = match.groups()
        if in_quotes:
            cells.append(in_quotes[1:-1].replace('""', '"'))
        elif not keep_open_quote and _has_open_quote(bare):
            return BadRow("reading.row.open_quote").quoting(line)
        else:
            cells.append(bare)
            as_typed = as_typed or '"' in bare
    return RepairedLine(cells, Message("reading.repair.quotes")) if as_typed else cells


def _has_open_quote(cell: str) -> bool:
    return cell.lstrip(FILLER).startswith('"') and (cell.count('"') % 2 == 1 or '\\"' in cell)
