"""The ways in which reading fails: a row is dropped, or the file is refused, such as for exceeding a limit."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from tuneboard.data.records import ReadOptions, excerpt_of, shortened
from tuneboard.messages import InputError, Message

_MEGABYTE = 2**20


class BadRow(Exception):
    """Says why a row is dropped. A format's reader yields it instead of the row, and later steps raise it."""

    def __init__(self, key: str, /, **values: object) -> None:
        super().__init__(key)
        self.reason = Message(key, **values)
        self.excerpt = ""
        self.content: object = None
        #: The cells that could be given a column, by which the row can be recognised in a prediction's output.
        self.cells: dict[str, Any] = {}

    def quoting(self, content: object, names: Iterable[str] = ()) -> Self:
        """Keep the text or the cells that could not be made into a row. `names` are the columns of those cells."""
        self.content, self.excerpt = content, excerpt_of(content)
        if isinstance(content, list):
            self.cells = dict(zip(names, content, strict=False))
        return self


class RepairedRow(dict[str, Any]):
    """The cells of a row that its format's reader had to repair, with the reason."""

    def __init__(self, cells: dict[str, Any], reason: Message) -> None:
        super().__init__(cells)
        self.reason = reason


Row = dict[str, Any] | BadRow
#: A row after the line on which it starts, which is None in a format without lines.
NumberedRow = tuple[int | None, Row]
#: Takes what a reader has to say about a whole file, such as which sheet it read.
Notify = Callable[[Message], None]


def ignore(_: Message) -> None:
    """Stand in for a Notify where nobody is listening."""


class LimitExceeded(Exception):
    """Raised deep in a reader, and turned into a refusal by a caller that knows the file and the row."""

    def __init__(self, key: str, limit: float) -> None:
        super().__init__(key)
        self.key = key
        self.limit = f"{limit:g}"


class UnmappedColumnsError(InputError):
    """Raised when it is not clear which column is which. `columns` lists the file's columns."""

    def __init__(self, file: str, columns: list[str], cause: Message) -> None:
        super().__init__("reading.unmapped", file=file, columns=listed(columns), cause=cause)
        self.columns = columns

    def after(self, notice: Message) -> "UnmappedColumnsError":
        """Return the same error with a notice before its cause, since a wrong sheet may be the real cause."""
        values = self.message.values
        cause = Message("reading.repair.both", first=notice, second=values["cause"])
        return UnmappedColumnsError(str(values["file"]), self.columns, cause)


def shown(value: object) -> str:
    """Return a piece of the user's data in a form that is short and printable enough for a message."""
    return shortened(str(value), 60)


def listed(names: Iterable[object], most: int = 30) -> str:
    """Return the first names as a comma-separated list for a message."""
    found = [shown(name) for name in names]
    if len(found) > most:
        found[most:] = ["…"]
    return ", ".join(found)


def check_size(size: int, options: ReadOptions) -> None:
    if size > options.record_bytes:
        raise LimitExceeded("reading.limit.record", options.record_bytes / _MEGABYTE)


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def check_unpacked(size: int, options: ReadOptions) -> None:
    if size > options.unpacked_bytes:
        raise LimitExceeded("reading.limit.unpacked", options.unpacked_bytes / _MEGABYTE)


def too_deep(options: ReadOptions) -> LimitExceeded:
    return LimitExceeded("reading.limit.depth", options.record_depth)


def check_value(value: Any, options: ReadOptions) -> None:
    """Check a parsed value's size and depth, one level at a time so that no nesting overflows the stack."""
    level, depth, size = [value], 0, 0
    while level:
        below: list[Any] = []
        for item in level:
            if isinstance(item, str):
                size += byte_size(item)
            elif isinstance(item, dict | list | tuple):
                if depth >= options.record_depth:
                    raise too_deep(options)
                below.extend(item.values() if isinstance(item, dict) else item)
            else:
                size += len(item) if isinstance(item, bytes) else 1
        check_size(size, options)
        level, depth = below, depth + 1
