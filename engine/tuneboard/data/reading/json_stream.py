"""Walks a JSON document of any size while holding about one record of it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from tuneboard.data.reading.errors import BadRow
from tuneboard.data.reading.json_values import decode_at
from tuneboard.data.reading.limits import check_size
from tuneboard.data.reading.streams import FILLER, REMARKS
from tuneboard.data.records import ReadLimits

_BLOCK = 2**16
_SKIPPED = re.compile(f"(?:[{FILLER}]+|(?:{'|'.join(REMARKS)}).*)*+")
_FIRST_KEY = re.compile(r'\{\s*"([^"\\]*)"\s*:')
#: A number, a literal or an escape that ends this close to the end of the buffer may only be incomplete.
_MARGIN = 16


class JsonStream:
    def __init__(self, text: IO[str], limits: ReadLimits) -> None:
        self._text = text
        self._limits = limits
        self._buffer = ""
        self._at = 0

    def peek(self) -> str:
        """The next character that is not white space or a remark; empty at the end of the file."""
        while (end := self._end_of_skipped()) + _MARGIN > len(self._buffer) and self._read_more():
            pass
        self._at = end
        return self._buffer[end : end + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = decode_at(self._buffer, self._at, self._limits)
            except json.JSONDecodeError as error:
                incomplete = error.msg.startswith("Unterminated") or error.pos + _MARGIN > len(self._buffer)
                if not (incomplete and self._read_more()):
                    raise
                continue
            if isinstance(value, dict | list) or end + _MARGIN <= len(self._buffer) or not self._read_more():
                self._at = end
                return value

    def keys(self) -> Iterator[str]:
        """The keys of the object just opened. The caller reads each value."""
        while self.peek() == '"':
            key = self.value()
            if not self.take(":"):
                break
            yield key
            self.take(",")
        if not self.take("}") and self.peek():
            raise json.JSONDecodeError("Expecting a key", self._buffer, self._at)

    def items(self) -> Iterator[Any]:
        """Values up to the closing bracket or the end of the file, with a BadRow for each broken one."""
        known_keys: Iterable[str] = ()
        while self.peek() and not self.take("]"):
            if self.take(","):
                continue
            try:
                item = self.value()
            except json.JSONDecodeError as error:
                item = broken_json(error)
                self._skip_to_next_object(known_keys)
            if isinstance(item, dict):
                known_keys = item
            yield item

    def _end_of_skipped(self) -> int:
        skipped = _SKIPPED.match(self._buffer, self._at)
        assert skipped
        return skipped.end()

    def _skip_to_next_object(self, known_keys: Iterable[str]) -> None:
        """Brackets cannot be trusted after a stray quote, so look for an object that starts like its neighbours."""
        own_key = _FIRST_KEY.match(self._buffer, self._at)
        keys = "|".join(map(re.escape, [*known_keys, *(own_key.groups() if own_key else ())])) or '[^"]*'
        next_object = re.compile(rf'\{{\s*"(?:{keys})"\s*:')
        while not (found := next_object.search(self._buffer, self._at + 1)):
            if not self._read_more():
                self._at = len(self._buffer)
                return
        self._at = found.start()

    def _read_more(self) -> bool:
        """Doubles what is held, so that parsing a long value again after each read stays linear."""
        held = len(self._buffer) - self._at
        block = self._text.read(max(_BLOCK, held))
        if block:
            check_size(held - _MARGIN, self._limits)
            self._buffer, self._at = self._buffer[self._at :] + block, 0
        return bool(block)


def broken_json(error: json.JSONDecodeError) -> BadRow:
    return BadRow("reading.row.broken_json", detail=error.msg.removesuffix(" at").removesuffix(" starting"))
