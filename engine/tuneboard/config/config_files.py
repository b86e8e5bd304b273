"""A config file's values, whether it holds flat keys or the widgets of LlamaBoard's form."""

import contextlib
import glob
import os
from pathlib import Path
from typing import Any

from tuneboard.config import catalog, user, workspace
from tuneboard.config.llamafactory import forms
from tuneboard.config.yaml_files import read_map
from tuneboard.messages import InputError

SUFFIXES = (".yaml", ".yml")
_RECORD = "training_args.yaml"


def read_config(path: Path) -> dict[str, Any]:
    values = read_map(path)
    if not forms.is_form(values):
        return values
    name = str(values.get("top.model_name", ""))
    return forms.flat_keys(values, _model_in(path.with_name(_RECORD)) or model_called(name))


def model_called(name: str) -> str:
    """Where the model is that LlamaBoard lists under this name. A name that nothing explains stays as it is."""
    if known := catalog.find(name):
        return known.huggingface  # a user's own folder for it is applied at submission
    if "/" in name or os.path.exists(workspace.locate(name)):  # noqa: PTH110 - never raises
        return name
    records = workspace.saves().glob(f"{glob.escape(name.replace(' ', ''))}/lora/*/{_RECORD}") if name else ()
    return user.path_override(name) or next(filter(None, map(_model_in, sorted(records))), name)


def saved_configs() -> dict[str, Path]:
    """By name. The older folder's name is a common one, so only LlamaBoard's own files are taken from it."""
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
