"""Settings on a command line: `[CONFIG.yaml] [--key value | key=value]...`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tuneboard.config import workspace
from tuneboard.config.fields import fixed_choices
from tuneboard.config.schema import Settings
from tuneboard.config.values import merge
from tuneboard.config.yaml_files import read_map
from tuneboard.messages import InputError

_CONFIG_SUFFIXES = (".yaml", ".yml", ".json")


def parse_arguments(arguments: Sequence[str]) -> dict[str, Any]:
    config = config_file(arguments)
    words = list(arguments[1:] if config else arguments)
    flags: dict[str, Any] = {}
    while words:
        word = words.pop(0)
        key, equals, value = word.removeprefix("--").partition("=")
        if not equals:
            if not word.startswith("--"):
                raise InputError("setting.stray_argument", word=word)
            value = _take_value(key.replace("-", "_"), words)
        flags[key.replace("-", "_")] = value
    return merge(read_map(config) if config else {}, flags)


def config_file(arguments: Sequence[str]) -> Path | None:
    if not arguments or arguments[0].startswith("--") or not arguments[0].lower().endswith(_CONFIG_SUFFIXES):
        return None
    name = arguments[0]
    for path in (Path(name), workspace.locate(name), workspace.configs() / name):
        if path.is_file():
            return path
    return None if "=" in name else Path(name)


def _take_value(key: str, words: list[str]) -> str:
    """A switch may stand without one."""
    field = Settings.model_fields.get(key)
    is_switch = field is None or "true" in fixed_choices(field.annotation) or field.annotation is bool
    if words and not words[0].startswith("--") and not (field and is_switch and "=" in words[0]):
        return words.pop(0)
    if not is_switch:
        raise InputError("setting.no_value", key=key)
    return "true"
