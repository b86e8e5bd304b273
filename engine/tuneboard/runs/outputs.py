"""What the folders of a prediction and a synthesis share. Each is a run that writes a file of rows for the user."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from tuneboard import files
from tuneboard.messages import InputError
from tuneboard.runs.run import Run
from tuneboard.runs.stored import from_known_keys, read_versioned


@dataclass(frozen=True)
class OutputResult:
    """The worker writes this after the first rows, so that they can be seen early, and again at its end."""

    file_name: ClassVar[str]
    format_version: ClassVar[int]

    #: The output's stamp, once that is written.
    stamp: list[int] | None = field(default=None, kw_only=True)

    @classmethod
    def read(cls, run: Run) -> Self:
        return from_known_keys(cls, files.read_json(run.path / cls.file_name))

    def write(self, run: Run) -> None:
        files.write_json(run.path / self.file_name, {"format_version": self.format_version, **asdict(self)})


def stored_plan(path: Path, newest_version: int) -> dict[str, Any]:
    stored = read_versioned(path, newest_version)
    if not stored:
        raise InputError("file.missing", path=path)
    return stored


def file_stamp(path: Path) -> list[int]:
    """Return a value that changes when somebody edits the file."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def first_free_name(name: str, taken: list[str]) -> str:
    """Return the name for a new column or file, with a number after it if it is taken."""
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(candidate for candidate in (name, *numbered) if candidate not in taken)


def safe_stem(dataset: Path) -> str:
    """Return the part of an input's name that an output's name begins with."""
    return re.sub(r"[^\w.-]", "_", dataset.stem)
