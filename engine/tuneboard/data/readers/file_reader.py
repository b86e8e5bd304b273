"""Turns one file's rows into records, and refuses a file whose columns or rows are not understood."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from typing import Any

from tuneboard.config.datasets import Source
from tuneboard.data.column_account import NO_ROLE, ColumnAccount
from tuneboard.data.readers.cells import is_blank, with_plain_numbers
from tuneboard.data.readers.columns import Layout, find_layout
from tuneboard.data.readers.errors import (
    BadRow,
    LimitExceeded,
    RepairedRow,
    Row,
    UnmappedColumnsError,
    listed,
    too_deep,
)
from tuneboard.data.readers.media import MediaFinder
from tuneboard.data.readers.names import canonical
from tuneboard.data.readers.selectors import Field, select
from tuneboard.data.readers.shapes import RowReader
from tuneboard.data.records import Problem, ReadOptions, Record, excerpt_of
from tuneboard.messages import InputError, Message

#: Fewer bad rows than this say little about a file, however small it is.
_FEWEST_BAD_ROWS_TO_REFUSE = 4
#: Rows of JSON may each have their own keys, but seldom many different sets of them.
_MOST_LAYOUTS = 1024
#: A record that is trained keeps no larger cell among its other columns, because the token store holds every record.
_LARGEST_OTHER_CELL = 4096


class FileReader:
    """Turns one file's rows into records. Its first rows, `head`, decide whether the columns are understood."""

    def __init__(
        self,
        file: str,
        head: list[Row],
        source: Source,
        options: ReadOptions,
        finder: MediaFinder | None = None,
        account: ColumnAccount | None = None,
    ) -> None:
        self._file = file
        self._source = source
        self._options = options
        self._account = account or ColumnAccount()
        self._rows_by_format = RowReader(source, options, finder, self._account)
        self._head = [row for row in head if isinstance(row, dict)]
        self._head_names = names_in(head)
        self._layouts: dict[tuple[str, ...], Layout | Message] = {}
        self._dropped: Counter[str] = Counter()
        self._first_dropped: dict[str, Problem] = {}
        self._largest_other_cell = math.inf if options.rows == "prompts" else _LARGEST_OTHER_CELL
        mapped = [select(str(written), tuple(self._head_names)) for written in source.columns.values() if written]
        #: What the mapping names and no row has had yet.
        self._unseen = {field.written for selector in mapped for field in selector.fields}
        #: A typo in a template or a path leaves a blank in every prompt, so a part of the file is enough to refuse it.
        self._needed_early = {f.written for selector in mapped for f in selector.fields if selector.lines or f.path}
        layouts = [self._layout(row) for row in self._head]
        causes = [layout for layout in layouts if isinstance(layout, Message)]
        if causes and (len(causes) == len(layouts) or _mostly(len(causes), len(layouts))):
            raise UnmappedColumnsError(file, self._head_names, causes[0])
        for row in self._head:
            self._note_seen(row)
        first = next((layout for layout in layouts if not isinstance(layout, Message)), Layout({}, {}))
        # Reversed, so that the first of several columns of one kind wins.
        media_roles = {f"{kind}s": name for name, kind in reversed(first.media.items())}
        self.roles = media_roles | {role: selector.written for role, selector in first.roles.items()}

    def read(self, number: int, line: int | None, row: Row) -> list[Record | Problem]:
        try:
            fields = self._fields(row)
        except BadRow as bad:
            problem = Problem(self._file, number, "dropped", bad.reason, line, _excerpt(row))
            self._dropped[bad.reason.key] += 1
            self._first_dropped.setdefault(bad.reason.key, problem)
            return [problem]
        except LimitExceeded as exceeded:
            raise limit_refusal(exceeded, self._file, number) from None
        except RecursionError:
            raise limit_refusal(too_deep(self._options), self._file, number) from None
        record = Record(self._file, number, line=line, **fields)
        repairs = ([row.reason] if isinstance(row, RepairedRow) else []) + self._rows_by_format.repairs
        if not repairs:
            return [record]
        reason = reduce(lambda first, second: Message("reading.repair.both", first=first, second=second), repairs)
        return [Problem(self._file, number, "repaired", reason, line, _excerpt(row)), record]

    def _fields(self, row: Row) -> dict[str, Any]:
        if isinstance(row, BadRow):
            raise row
        if self._unseen:
            self._note_seen(row)
        layout = self._layout(row)
        if isinstance(layout, Message):
            raise BadRow("reading.row.other_columns", columns=listed(row), cause=layout)
        fields = self._rows_by_format.read(row, layout)
        kept = (name for name in layout.others if _size(row[name]) <= self._largest_other_cell)
        fields["other_columns"] = {name: _json_value(row[name]) for name in kept}
        if self._options.rows == "prompts":
            read = (name for name in row if name not in layout.others and name not in layout.media)
            fields["read_columns"] = {name: _json_value(row[name]) for name in read if _size(row[name]) < math.inf}
            fields["has_message_list"] = self._rows_by_format.has_message_list()
        return fields

    def _layout(self, row: dict[str, Any]) -> Layout | Message:
        names = tuple(row)
        if names not in self._layouts:
            if len(self._layouts) == _MOST_LAYOUTS:
                del self._layouts[next(reversed(self._layouts))]
            is_new = not any(other is row for other in self._head)
            layout = find_layout(names, self._source.columns, self._options, self._head + [row] * is_new)
            if self._source.entry.get("ranking") and not (isinstance(layout, Layout) and "rejected" in layout.roles):
                layout = Message("reading.columns.no_pair")
            if isinstance(layout, Layout):
                self._note_roles(names, layout)
            self._layouts[names] = layout
        return self._layouts[names]

    def _note_roles(self, names: tuple[str, ...], layout: Layout) -> None:
        for name in names:
            roles = [role for role, selector in layout.roles.items() if name in selector.columns]
            roles += [f"{layout.media[name]}s"] if name in layout.media else []
            # A separator at the end of each line is not a column.
            if roles or canonical(name) or not all(is_blank(row.get(name)) for row in self._head):
                for role in roles or [NO_ROLE]:
                    self._account.add(name, role)

    def _note_seen(self, row: dict[str, Any]) -> None:
        names = tuple(row)
        self._unseen = {name for name in self._unseen if not self._has(row, select(name, names).fields[0])}

    def _has(self, row: dict[str, Any], field: Field) -> bool:
        try:
            return bool(field.columns) and (not field.path or field.value(row, self._options) is not None)
        except LimitExceeded:  # this is reported when the row is read, with its number
            return True

    def check_outcome(self, rows: int, whole_file: bool) -> None:
        """Refuse a file whose rows are mostly bad, or that lacks a column which the user named."""
        missing = self._unseen if whole_file else self._unseen & self._needed_early
        if missing:
            cause = Message("reading.columns.missing", column=listed(sorted(missing)))
            raise UnmappedColumnsError(self._file, self._head_names, cause)
        late = self._first_dropped.get("reading.row.counts_from_one")
        if late:  # the rows before it were read as counting from 0, and so with the wrong answers
            raise InputError("reading.misread", file=self._file, row=late.row, reason=late.explanation())
        bad = self._dropped.total()
        if _mostly(bad, rows) or (whole_file and bad == rows):
            commonest_reason, _ = self._dropped.most_common(1)[0]
            example = self._first_dropped[commonest_reason]
            raise InputError(
                "reading.mostly_bad", file=self._file, bad=bad, rows=rows, row=example.row, reason=example.explanation()
            )


def _excerpt(row: Row) -> str:
    return row.excerpt if isinstance(row, BadRow) else excerpt_of(row)


def _size(cell: Any) -> float:
    """Return about how many characters a cell takes as JSON. With bytes in it, that is NaN, which is under no limit."""
    if isinstance(cell, str):
        return len(cell)
    if isinstance(cell, dict):
        return sum(len(str(key)) + _size(item) for key, item in cell.items())
    if isinstance(cell, list | tuple):
        return sum(_size(item) + 2 for item in cell)
    return math.nan if isinstance(cell, bytes) else 8


def _json_value(cell: Any) -> Any:
    return None if isinstance(cell, float) and math.isnan(cell) else with_plain_numbers(cell)


def _mostly(bad: int, rows: int) -> bool:
    return bad * 2 > rows and bad >= _FEWEST_BAD_ROWS_TO_REFUSE


def limit_refusal(exceeded: LimitExceeded, file: str, number: int) -> InputError:
    return InputError(exceeded.key, file=file, row=number, limit=exceeded.limit)


def names_in(rows: Iterable[Row]) -> list[str]:
    names = dict.fromkeys(name for row in rows if isinstance(row, dict) for name in row)
    return [name.encode(errors="replace").decode() for name in names]
