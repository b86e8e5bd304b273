"""Rows from JSON: an array, an array inside an object, one object a line, or objects one after another."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

from tuneboard.config.datasets import Source
from tuneboard.data.reading.columns import count_known, names_a_shape
from tuneboard.data.reading.errors import BadRow, Row, listed, shown
from tuneboard.data.reading.json_stream import JsonStream, broken_json
from tuneboard.data.reading.json_values import RepeatedKey, decode_at
from tuneboard.data.reading.streams import FILLER, REMARKS, bounded_lines
from tuneboard.data.reading.turns import is_turn
from tuneboard.data.records import ReadLimits
from tuneboard.messages import InputError

_DEEPEST_WRAPPER = 4
_ITEMS_LOOKED_AT = 3
_BETWEEN_VALUES = re.compile(f"[,{FILLER}]*")
KeyPath = tuple[str, ...]


def json_rows(reopen: Callable[[], IO[str]], file: str, source: Source, limits: ReadLimits) -> Iterator[Row]:
    with reopen() as text:
        wrapper = _find_wrapper(JsonStream(text, limits), file, source)
    with reopen() as text:
        one_a_line = wrapper is None and _is_one_a_line(text, source, limits)
    with reopen() as text:
        stream = JsonStream(text, limits)
        if wrapper:
            values = next(items for path, items in _arrays(stream) if path == wrapper)
        else:
            values = _line_values(text, limits) if one_a_line else _top_values(stream)
        for value in values:
            yield _as_row(value, source)


def _as_row(value: Any, source: Source) -> Row:
    if isinstance(value, RepeatedKey):
        return BadRow("reading.row.repeated_key", column=shown(value.key))
    if isinstance(value, dict | BadRow):
        return value
    if isinstance(value, list) and value and is_turn(value[0], source):
        return {"messages": value}
    return BadRow("reading.row.not_an_object")


def _top_values(stream: JsonStream) -> Iterator[Any]:
    while stream.peek():
        stream.take("[")
        yield from stream.items()


def _line_values(text: IO[str], limits: ReadLimits) -> Iterator[Any]:
    for raw_line in bounded_lines(text, limits):
        if not (line := raw_line.strip(FILLER)).startswith(REMARKS):
            yield from _values_in_line(line, limits)


def _values_in_line(line: str, limits: ReadLimits) -> list[Any]:
    """Usually one, but joining files can leave two objects on a line."""
    values: list[Any] = []
    at = 0
    while at < len(line) and not line.startswith(REMARKS, at):
        if values and line[at] != "{":
            return [*values[:-1], broken_json(json.JSONDecodeError("Extra data", line, at))]
        try:
            value, at = decode_at(line, at, limits)
        except json.JSONDecodeError as error:
            return [*values, broken_json(error)]
        values.append(value)
        at = gap.end() if (gap := _BETWEEN_VALUES.match(line, at)) else at
    return values


def _is_one_a_line(text: IO[str], source: Source, limits: ReadLimits) -> bool:
    lines = (line.strip(FILLER) for line in text.read(2**16).split("\n"))
    first_line, *rest = [line for line in lines if line and not line.startswith(REMARKS)] or [""]
    head = "\n".join([first_line, *rest])
    if opening := re.match(r"\[\s*", head):
        with suppress(json.JSONDecodeError):
            return is_turn(decode_at(head, opening.end(), limits)[0], source)
        return False
    with suppress(json.JSONDecodeError):
        return decode_at(head, 0, limits)[1] <= len(first_line)
    return first_line != "{" or bool(rest and rest[0].startswith("{"))


def _find_wrapper(stream: JsonStream, file: str, source: Source) -> KeyPath | None:
    """Where the rows are, if the whole file is one object that wraps them."""
    if stream.peek() != "{":
        return None
    known: dict[KeyPath, int] = {}
    outer_keys: list[str] = []
    with suppress(json.JSONDecodeError):
        for path, items in _arrays(stream, outer_keys):
            first_items = list(islice(items, _ITEMS_LOOKED_AT))
            broken_row = count_known(path, source.columns) and first_items and isinstance(first_items[0], BadRow)
            if broken_row or any(is_turn(item, source) for item in first_items):
                return None
            if objects := [item for item in first_items if isinstance(item, dict)]:
                known[path] = max(count_known(item, source.columns) for item in objects)
    if stream.peek() or not known:
        return None
    wrappers = {path[0] for path, count in known.items() if count}
    if names_a_shape([key for key in outer_keys if key not in wrappers], source.columns):
        return None
    candidates = [path for path, count in known.items() if count]
    if not candidates and count_known(outer_keys, source.columns):
        return None
    candidates = candidates or list(known)
    chosen = [path for path in candidates if path[-1] == source.entry.get("split")] or candidates
    if len(chosen) > 1:
        raise InputError("reading.several_parts", file=file, parts=listed(".".join(path) for path in chosen))
    return chosen[0]


def _arrays(
    stream: JsonStream, keys_seen: list[str] | None = None, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, Iterator[Any]]]:
    """Each array in the object that comes next, with its items. Those that the caller leaves are skipped."""
    stream.take("{")
    for key in stream.keys():  # noqa: SIM118 - not a dict
        if keys_seen is not None:
            keys_seen.append(key)
        if stream.take("["):
            items = stream.items()
            yield (*path, key), items
            for _ in items:
                pass
        elif stream.peek() == "{" and len(path) < _DEEPEST_WRAPPER:
            yield from _arrays(stream, path=(*path, key))
        else:
            stream.value()
