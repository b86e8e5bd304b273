"""Reads and writes settings on disk: saved configs and a run's training_args.yaml."""

from collections import Counter
from pathlib import Path
from typing import Any

import yaml
from yaml.constructor import BaseConstructor

from tuneboard import files
from tuneboard.config.schema import Settings
from tuneboard.config.values import FORMAT_VERSION, to_values
from tuneboard.messages import InputError, first_line

# Scalars stay text and the schema converts them, since YAML would make 007 a number and `off` false.
_TextLoader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_map(path: Path) -> dict[str, Any]:
    """Return a YAML file's map of settings, with every scalar as text."""
    try:
        document = yaml.compose(path.read_bytes(), _TextLoader)
        values = document and BaseConstructor().construct_document(document)  # It builds only text, lists and maps.
    except FileNotFoundError as error:
        raise InputError("file.missing", path=path) from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError("file.bad_yaml", path=path, line=line, reason=error.problem) from error
    except yaml.reader.ReaderError as error:
        raise InputError("file.not_utf8", path=path) from error
    except (OSError, yaml.YAMLError) as error:
        raise InputError("file.unreadable", path=path, reason=first_line(error)) from error
    if not document or not isinstance(values, dict) or not values:
        raise InputError("file.not_settings", path=path)
    keys = Counter(key.value for key, _ in document.value)
    repeated = [key for key, count in keys.items() if count > 1]
    if repeated:
        raise InputError("file.repeated_key", path=path, key=repeated[0])
    version = str(values.pop("format_version", FORMAT_VERSION))
    if not version.isdecimal() or int(version) > FORMAT_VERSION:
        raise InputError("file.newer_format", path=path, version=version)
    return values


def dump_map(values: dict[str, Any]) -> str:
    stamped = {"format_version": FORMAT_VERSION, **values}
    return yaml.safe_dump(stamped, sort_keys=False, allow_unicode=True, width=120)


def as_stored(settings: Settings) -> dict[str, Any]:
    """Return what `read_map` would give for a file of these settings."""
    return dict(yaml.load(yaml.safe_dump(to_values(settings), sort_keys=False), _TextLoader))  # noqa: S506


def write_map(path: Path, values: dict[str, Any]) -> None:
    files.write_text(path, dump_map(values))


def write_settings(path: Path, settings: Settings) -> None:
    write_map(path, to_values(settings))
