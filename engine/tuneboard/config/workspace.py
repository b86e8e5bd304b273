"""The folder that holds a user's data, runs, configs and caches."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from tuneboard.files import is_disk_full
from tuneboard.messages import InputError


def root() -> Path:
    return Path(os.environ.get("TUNEBOARD_HOME") or ".").expanduser().resolve()


def saves() -> Path:
    return root() / "saves"


def configs() -> Path:
    return root() / "llamaboard_config"


def cache() -> Path:
    return root() / "llamaboard_cache"


def lock(name: str) -> FileLock:
    """Return the lock of this name, which all processes in the workspace share."""
    cache().mkdir(parents=True, exist_ok=True)
    return FileLock(cache() / f"{name}.lock")


def older_configs() -> Path:
    """Return where LlamaBoard saved configs up to 0.9.3. That folder is only read."""
    return root() / "config"


def older_cache() -> Path:
    return root() / "cache"


def locate(path: str | Path) -> Path:
    """Return the path that a setting names. A relative one starts at the workspace."""
    return root() / os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser raises on a name such as "~draft"


def shorten(path: Path) -> str:
    """Return the path relative to the workspace where possible, so that a workspace can be moved."""
    return path.relative_to(root()).as_posix() if path.is_relative_to(root()) else str(path)


def require_writable(folder: Path) -> None:
    """Make the folder for a job's output, or refuse one that could not be written when the job is done."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("workspace.read_only", path=folder, reason=error.strerror) from error
    if not os.access(folder, os.W_OK):
        raise InputError("workspace.read_only", path=folder, reason=os.strerror(errno.EACCES))


def storage_problem(error: BaseException) -> InputError | None:
    """Return the one line that explains a full disk or a folder that cannot be written, and None for other errors."""
    path = getattr(error, "filename", None) or root()
    if is_disk_full(error):
        return InputError("workspace.full", path=path)
    if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return InputError("workspace.read_only", path=path, reason=error.strerror)
    return None


@contextmanager
def explaining_storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = storage_problem(error)
        if problem:
            raise problem from error
        raise
