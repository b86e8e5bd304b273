"""Writing and reading a run's logs."""

import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuneboard import files

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def append_line(path: Path, line: dict[str, Any]) -> None:
    """A number that is not finite is written as null, which no reader can take for a good value."""
    finite = {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in line.items()}
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(finite) + "\n")


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    if path.exists():
        with path.open("rb") as file:
            yield from filter(None, map(parse_line, file))


def rewind(path: Path, step: int) -> None:
    """Drops the steps that a resumed run is about to repeat, and a line that a crash cut short."""
    kept = [json.dumps(line) + "\n" for line in read_lines(path) if line["current_steps"] <= step]
    files.write_text(path, "".join(kept))


def tail(path: Path, lines: int = 40, max_bytes: int = 16384) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - max_bytes))
            text = _TERMINAL_CODE.sub("", file.read(max_bytes).decode(errors="replace"))
    except OSError:
        return ""
    # A progress bar redraws its line after a carriage return.
    shown = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip().split("\n")]
    return "\n".join(shown[-lines:])


def parse_line(raw: bytes) -> dict[str, Any] | None:
    try:
        line = json.loads(raw)
    except ValueError:
        return None
    return line if isinstance(line, dict) and isinstance(line.get("current_steps"), int) else None
