"""What the dashboard remembers between visits. It starts from LlamaBoard's file, which it never changes."""

from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from tuneboard import files
from tuneboard.config import catalog, workspace
from tuneboard.config.values import FORMAT_VERSION
from tuneboard.messages import Message

_NAME = "user_config.yaml"
#: Holds only the changes, where the file above is LlamaBoard's.
_NAME_BESIDE_THEIRS = "tuneboard_user_config.yaml"


class UserConfig(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    #: LlamaBoard's file has none.
    format_version: int | None = None
    lang: str | None = None
    last_model: str | None = None
    #: A model's name, and the folder to load it from in place of the hub.
    path_dict: dict[str, str] | None = None
    hub_name: str | None = None
    cache_dir: str | None = None


def load() -> UserConfig:
    theirs = _parse(workspace.cache() / _NAME)
    if not theirs or theirs.format_version:
        theirs = _parse(workspace.older_cache() / _NAME) or UserConfig()
    return theirs.model_copy(update=_own())


def path_override(model: str | None) -> str | None:
    """Return the local folder that the user has chosen for this model, if any."""
    paths, known = load().path_dict or {}, catalog.find(model)
    listed = paths.get(known.llamaboard or "") if known else None
    # LlamaBoard also notes a model's id on a hub there, which is no choice of the user's.
    is_an_id = known and listed in (known.huggingface, known.modelscope, known.openmind)
    return paths.get(model or "") or (None if is_an_id else listed)


def set_aside_if_broken() -> Message | None:
    """Rename a file that cannot be read, and return a message that says so."""
    path = _own_path()
    if not path.exists() or _parse(path):
        return None
    kept = path.with_name(f"{path.name}.broken-{datetime.now():%Y%m%d-%H%M%S-%f}")
    path.rename(kept)
    return Message("file.set_aside", path=workspace.shorten(path), kept=kept.name)


def remember(**changes: Any) -> Message | None:
    """Store the changes. Return a message if a broken file had to be set aside first."""
    with workspace.lock("user_config"):
        report = set_aside_if_broken()
        current = load()
        if any(getattr(current, key) != value for key, value in changes.items()):
            updated = {**_own(), **changes, "format_version": FORMAT_VERSION}
            files.write_text(_own_path(), yaml.safe_dump(updated, allow_unicode=True))
    return report


def _own() -> dict[str, Any]:
    own = _parse(_own_path())
    return own.model_dump(exclude_unset=True) if own else {}


def _own_path() -> Path:
    usual, beside = workspace.cache() / _NAME, workspace.cache() / _NAME_BESIDE_THEIRS
    found = _parse(usual)
    return beside if beside.exists() or (found and not found.format_version) else usual


def _parse(path: Path) -> UserConfig | None:
    try:
        return UserConfig.model_validate(yaml.safe_load(path.read_bytes()))
    except (OSError, ValueError, yaml.YAMLError, ValidationError):
        return None
