"""Writes files so that neither a reader nor a crash ever sees one half written."""

import errno
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any


@contextmanager
def atomic_write(path: Path, draft: Path | None = None) -> Iterator[Path]:
    """Yield a hidden path at which to create a file or a folder, then flush that to disk and rename it to `path`.

    A file replaces an earlier one, and a folder replaces only an empty one. If the block raises, `path` is untouched.
    Name the `draft` where only one writer can be at work, so that what a killed writer left is removed by the next.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft or path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    remove(draft)
    try:
        yield draft
        for written in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with written.open("rb+") as file:
                flush_to_disk(file)
        if draft.is_dir() and path.is_dir():
            path.rmdir()
        _replace(draft, path)
    finally:
        with suppress(OSError):  # the error that is on its way says more
            remove(draft)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in one of our own files. It is empty if the file is missing or holds no object."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def json_digest(value: object) -> str:
    """Return a name for a JSON value that does not depend on the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def flush_to_disk(file: IO[Any]) -> None:
    file.flush()
    os.fsync(file.fileno())


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses to replace a file for the moment that another process has it open.
    for _ in range(20):
        try:
            draft.replace(path)
            return
        except PermissionError:
            time.sleep(0.05)
    draft.replace(path)


def is_disk_full(error: BaseException) -> bool:
    # safetensors says so only in the text of its own error.
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left on device" in str(error)
