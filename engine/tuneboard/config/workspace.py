"""The folder that holds a user's data, runs, configs and caches."""

import os
from pathlib import Path


def root() -> Path:
    return Path(os.environ.get("TUNEBOARD_HOME") or ".").expanduser().resolve()


def saves() -> Path:
    return root() / "saves"


def configs() -> Path:
    return root() / "llamaboard_config"


def cache() -> Path:
    return root() / "llamaboard_cache"


def older_configs() -> Path:
    """Where LlamaBoard saved configs up to 0.9.3. Only read."""
    return root() / "config"


def older_cache() -> Path:
    return root() / "cache"


def locate(path: str | Path) -> Path:
    """A path from a setting. Relative ones start at the workspace."""
    return root() / os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser raises on a name such as "~draft"


def shorten(path: Path) -> str:
    """The inverse of `locate`: relative where possible, so that a workspace can be moved."""
    return path.relative_to(root()).as_posix() if path.is_relative_to(root()) else str(path)
