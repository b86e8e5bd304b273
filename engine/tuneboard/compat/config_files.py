"""Reads values from a config file and from the command line: `[CONFIG.yaml] [--key value | key=value]...`.

A config file holds either flat keys or the widgets of LlamaBoard's form.
"""

import contextlib
import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tuneboard.compat import forms
from tuneboard.compat.keys import known_keys
from tuneboard.compat.settings import merge
from tuneboard.config import catalog, trust, user, workspace
from tuneboard.config.fields import fixed_choices
from tuneboard.config.resolve import WEIGHT_KEYS
from tuneboard.config.schema import Settings
from tuneboard.config.yaml_files import read_map
from tuneboard.messages import InputError

SUFFIXES = (".yaml", ".yml")
_RECORD = "training_args.yaml"
_CONFIG_SUFFIXES = (".yaml", ".yml", ".json")


def read_config(path: Path) -> dict[str, Any]:
    values = read_map(path)
    if not forms.is_form(values):
        return values
    name = str(values.get("top.model_name", ""))
    return forms.flat_keys(values, _model_in(path.with_name(_RECORD)) or model_called(name))


def model_called(name: str) -> str:
    """Return the location of the model that LlamaBoard lists under this name. An unknown name stays as it is."""
    known = catalog.find(name)
    if known:
        return known.huggingface  # a user's own folder for it is applied at submission
    if "/" in name or os.path.exists(workspace.locate(name)):  # noqa: PTH110 - never raises
        return name
    records = workspace.saves().glob(f"{glob.escape(name.replace(' ', ''))}/lora/*/{_RECORD}") if name else ()
    return user.path_override(name) or next(filter(None, map(_model_in, sorted(records))), name)


def saved_configs() -> dict[str, Path]:
    """Return the saved configs by name. The older folder's name is common, so only LlamaBoard's files count there."""
    older = filter(_is_saved_form, workspace.older_configs().glob("*"))
    found = {path.name: path for path in (*older, *workspace.configs().glob("*")) if path.suffix in SUFFIXES}
    return dict(sorted(found.items()))


def _is_saved_form(path: Path) -> bool:
    with contextlib.suppress(InputError):
        return path.suffix in SUFFIXES and forms.is_form(read_map(path))
    return False


def _model_in(record: Path) -> str | None:
    with contextlib.suppress(InputError):
        return str(read_map(record).get("model_name_or_path", ""))
    return None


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
    return over_config(config, flags)


def over_config(config: Path | None, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the config file's values with the changes merged over them."""
    values = read_config(config) if config else {}
    if config and config.name == _RECORD:
        values.pop("data_version", None)  # a repeat is a new run, and follows today's rules
        # A run's record may have come from anyone, and a permission for its model does not extend to another.
        same_models = all(changes.get(key, values.get(key)) == values.get(key) for key in WEIGHT_KEYS)
        if not (same_models and trust.is_granted(config.parent)):
            values.pop("trust_remote_code", None)
    return merge(values, changes)


def config_file(arguments: Sequence[str]) -> Path | None:
    """Return the config file that the arguments start with, if they start with one."""
    if not arguments or arguments[0].startswith("--") or not arguments[0].lower().endswith(_CONFIG_SUFFIXES):
        return None
    name = arguments[0]
    for path in (Path(name), workspace.locate(name), workspace.configs() / name):
        if path.is_file():
            return path
    return None if "=" in name else saved_configs().get(name, Path(name))


def _take_value(key: str, words: list[str]) -> str:
    """Remove the flag's value from `words` and return it. A boolean flag may stand without one."""
    field = Settings.model_fields.get(key)
    is_switch = field is None or "true" in fixed_choices(field.annotation) or field.annotation is bool
    if words and not words[0].startswith("--") and not (is_switch and _is_assignment(words[0], bool(field))):
        return words.pop(0)
    if not is_switch:
        raise InputError("setting.no_value", key=key)
    return "true"


def _is_assignment(word: str, after_a_setting: bool) -> bool:
    """Say whether the word is `key=value`. The value of a key that is no setting may itself hold an equals sign."""
    key, equals, _ = word.partition("=")
    return bool(equals) and (after_a_setting or key.replace("-", "_") in known_keys())
