"""Where in the workspace the page writes, and which files it exchanges with the browser."""

import uuid
from pathlib import Path
from urllib.parse import quote

from tuneboard.config import workspace
from tuneboard.messages import InputError
from tuneboard.runs import store

MAX_UPLOAD_MB = 1024


def exports() -> Path:
    return workspace.root() / "exports"


def in_exports(name: str) -> Path:
    path = (exports() / store.check_name(name)).resolve()
    if not path.is_relative_to(exports().resolve()) or not path.is_relative_to(workspace.root()):  # It may be a link.
        raise InputError("export.outside", path=path)
    return path


def free_export_name(stem: str, suffix: str = "") -> str:
    name, number = stem + suffix, 1
    while (exports() / name).exists():
        number += 1
        name = f"{stem}-{number}{suffix}"
    return name


def served() -> Path:
    """Return the only folder whose files the browser can fetch, which is also where Gradio puts uploads."""
    return workspace.cache() / "served"


def new_download() -> Path:
    return served() / uuid.uuid4().hex


def url_of(path: Path) -> str:
    return f"gradio_api/file={quote(str(path))}"


def uploaded(name: str) -> Path:
    """Return the upload that the browser names, and refuse any other file."""
    path = Path(name).resolve()
    if not path.is_relative_to(served().resolve()) or not path.is_file():
        raise InputError("page.upload_gone")
    return path
