"""What the dashboard remembers between visits, in the file where LlamaBoard keeps it."""

from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.values import FORMAT_VERSION
from tuneboard.messages import Message


class UserConfig(BaseModel):
    # Keys that only LlamaBoard uses are written back as they were.
    model_config = ConfigDict(extra="allow", defer_build=True)

    format_version: int = FORMAT_VERSION
    lang: str | None = None
    last_model: str | None = None
    #: A model's name, and the folder to load it from in place of the hub.
    path_dict: dict[str, str] | None = None


def load() -> UserConfig:
    return _parse() or UserConfig()


def path_override(model: str | None) -> str | None:
    return (load().path_dict or {}).get(model or "")


def set_aside_if_broken() -> Message | None:
    path = _path()
    if not path.exists() or _parse():
        return None
    kept = path.with_name(f"{path.name}.broken-{datetime.now():%Y%m%d-%H%M%S-%f}")
    path.rename(kept)
    return Message("file.set_aside", path=workspace.shorten(path), kept=kept.name)


def remember(**changes: Any) -> Message | None:
    """Returns a report if a broken file had to be set aside first."""
    workspace.cache().mkdir(parents=True, exist_ok=True)
    with FileLock(workspace.cache() / "user_config.lock"):
        report = set_aside_if_broken()
        current = load()
        if (updated := current.model_copy(update=changes)) != current:
            files.write_text(_path(), yaml.safe_dump(updated.model_dump(), allow_unicode=True))
    return report


def _path() -> Path:
    return workspace.cache() / "user_config.yaml"


def _parse() -> UserConfig | None:
    try:
        return UserConfig.model_validate(yaml.safe_load(_path().read_bytes()))
    except (OSError, ValueError, yaml.YAMLError, ValidationError):
        return None
