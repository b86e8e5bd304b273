"""From lines of cells to rows with names, for CSV files and workbooks alike."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tuneboard.data.reading.cells import is_blank
from tuneboard.data.reading.columns import count_known, names_a_shape
from tuneboard.data.reading.errors import BadRow, RepairedRow, Row
from tuneboard.messages import Message

_HEADER_SEARCH_LINES = 50
_FENCE = re.compile(r"```\w*\s*")


class RepairedLine(list[Any]):
    def __init__(self, cells: Iterable[Any], reason: Message) -> None:
        super().__init__(cells)
        self.reason = reason


Line = list[Any] | BadRow


@dataclass(frozen=True)
class Header:
    #: Counts the lines that are not blank, from 0.
    position: int
    names: list[str]
    known_names: int
    #: The share of the next lines that are as wide.
    regularity: float


def filled_lines(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if isinstance(line, BadRow) or not _is_empty(line))


def _is_empty(line: list[Any]) -> bool:
    """Blank, or the fence around a table that was pasted from a chat."""
    return all(map(is_blank, line)) or (len(line) == 1 and bool(_FENCE.fullmatch(str(line[0]))))


def find_header(lines: Iterable[Line], columns: dict[str, str]) -> Header | None:
    """The first line that names known columns, else the first that is as full as most. Above it are titles."""
    head = enumerate(islice(filled_lines(lines), _HEADER_SEARCH_LINES))
    names = {at: [_name(cell) for cell in line] for at, line in head if not isinstance(line, BadRow)}
    if not names:
        return None
    known = {at: count_known(line, columns) for at, line in names.items()}
    filled = {at: sum(map(bool, line)) for at, line in names.items()}
    usual = max(Counter(filled.values()).items(), key=lambda counted: counted[::-1])[0]
    first_full = next(at for at in names if filled[at] >= min(usual, 3) or (filled[at] > 1 and filled[at] * 2 > usual))
    candidates = [at for at in names if known[at] >= 2 or (known[at] and (at <= first_full or usual == 1))]
    named = [at for at in candidates if names_a_shape(names[at], columns)] or [at for at in names if known[at] >= 2]
    position = named[0] if named else first_full
    widths = [len(line) for at, line in names.items() if at >= position]
    return Header(position, names[position], known[position], widths.count(widths[0]) / len(widths))


def table_rows(lines: Iterable[Line], header: Header, allow_extra_cells: bool = False) -> Iterator[Row]:
    names = distinct_names(header.names)
    for line in islice(filled_lines(lines), header.position + 1, None):
        if isinstance(line, BadRow):
            yield line
        elif not allow_extra_cells and not all(map(is_blank, line[len(names) :])):
            yield BadRow("reading.row.extra_cells", found=len(line), expected=len(names))
        elif len(names) > 1 and all(_name(cell) == name for cell, name in zip(line, header.names, strict=False)):
            yield BadRow("reading.row.repeated_header")
        else:
            cells = dict.fromkeys(names) | dict(zip(names, line, strict=False))
            yield RepairedRow(cells, line.reason) if isinstance(line, RepairedLine) else cells


def _name(cell: Any) -> str:
    return cell.strip().strip("\ufeff") if isinstance(cell, str) else ""


def distinct_names(names: Sequence[str]) -> list[str]:
    """A blank or repeated name gains its position, so that `columns` can pick it."""
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name}#{at}" for at, name in enumerate(names, 1)]
