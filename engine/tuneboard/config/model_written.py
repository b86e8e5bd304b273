"""Marks a data file as written by a model. The mark is a small file beside it, and its held-out rows are in another."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from tuneboard import files
from tuneboard.config.yaml_files import read_map
from tuneboard.messages import InputError

FORMAT_VERSION = 1
#: The column that names a row's teacher, and the one that the rows from one passage have in common.
WRITTEN_BY, PASSAGE_ID = "written_by", "passage_id"
#: The columns that say where such a row came from. They are not meant to be trained.
ORIGIN_COLUMNS = ("file", "page", "row", "heading", "passage", "reward", PASSAGE_ID, WRITTEN_BY)


def mark_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.origin.yaml")


def held_out_file(path: Path) -> Path:
    return path.with_suffix(f".held_out{path.suffix}")


def teacher_of(path: Path) -> str | None:
    """Return the model that wrote the file's rows, if it is marked."""
    with suppress(OSError, InputError):
        if mark_file(path).is_file():
            return str(read_map(mark_file(path)).get(WRITTEN_BY) or "") or None
    return None


def write_mark(path: Path, teacher: str, details: dict[str, Any]) -> None:
    mark = {"format_version": FORMAT_VERSION, "model_written": True, WRITTEN_BY: teacher, **details}
    files.write_text(mark_file(path), yaml.safe_dump(mark, allow_unicode=True, sort_keys=False))
