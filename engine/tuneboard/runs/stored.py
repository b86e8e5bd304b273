"""Reads the JSON files of a run's folder, which an earlier or a later release may have written."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tuneboard import files
from tuneboard.messages import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Record = TypeVar("_Record", bound="DataclassInstance")


def read_versioned(path: Path, newest_version: int) -> dict[str, Any]:
    """Return the file's object without its `format_version`, and refuse a newer format. A missing file gives {}."""
    stored = files.read_json(path)
    version = stored.pop("format_version", None)
    if isinstance(version, int) and version > newest_version:
        raise InputError("file.newer_format", path=path, version=version)
    return stored


def from_known_keys(kind: type[_Record], stored: Mapping[str, Any]) -> _Record:
    """Make a dataclass from the keys that it has fields for. A missing key leaves the field at its default."""
    return kind(**{item.name: stored[item.name] for item in fields(kind) if item.name in stored})
