"""What a name in `dataset` refers to: an entry of dataset_info.json, a path, a built-in set or a hub dataset."""

import difflib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuneboard.config import workspace
from tuneboard.messages import InputError, Message, first_line

INFO_FILE = "dataset_info.json"
BUILT_IN_FOLDER = Path(__file__).parents[1] / "example"
DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".arrow")
#: What LLaMA-Factory takes for `dataset_dir`: names are on the hub, or are listed in a repository there.
_ONLINE, _REMOTE = "ONLINE", "REMOTE:"
_UNREAD_PLACES = ("ms_hub_url", "om_hub_url", "script_url", "cloud_file_name")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Source:
    """One dataset: local files, or a name on the Hugging Face hub."""

    name: str
    files: tuple[Path, ...] = ()
    hub_name: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    #: The entry in dataset_info.json, for its `formatting`, `tags`, `split` and so on.
    entry: dict[str, Any] = field(default_factory=dict)


def dataset_names(dataset_dir: str) -> list[str]:
    """What the page offers: registered names, then files that nobody registered, then the built-in sets."""
    folder = workspace.locate(dataset_dir)
    entries = _read_info(folder)
    registered = {entry.get("file_name") for entry in entries.values()}
    loose = [path.name for path in _data_files(folder) if path.name not in registered]
    return list(dict.fromkeys([*entries, *loose, *_read_info(BUILT_IN_FOLDER)]))


def find_source(name: str, dataset_dir: str, columns: dict[str, str] | None = None) -> Source:
    folder = workspace.locate(dataset_dir)
    columns = columns or {}
    if dataset_dir == _ONLINE and not folder.exists():
        return Source(name, hub_name=name, columns=columns)
    if dataset_dir.startswith(_REMOTE) and not folder.exists():
        folder = _remote_folder(dataset_dir.removeprefix(_REMOTE))
    if (path := workspace.locate(name)).is_file():
        return Source(name, (path,), columns=columns)
    if name in (entries := _read_info(folder)):
        return _from_entry(name, entries[name], folder, columns)
    for candidate in (path, folder / name):
        if candidate.exists():
            return Source(name, _files_at(candidate), columns=columns)
    if name in (built_in := _read_info(BUILT_IN_FOLDER)):
        return _from_entry(name, built_in[name], BUILT_IN_FOLDER, columns)
    if _HUB_NAME.fullmatch(name) and not _is_data_file(path) and not path.parent.exists():
        return Source(name, hub_name=name, columns=columns)
    close = difflib.get_close_matches(name, dataset_names(dataset_dir), n=1)
    hint = Message("did_you_mean", name=close[0]) if close else ""
    raise InputError("dataset.missing", name=name, info=folder / INFO_FILE, hint=hint)


def _from_entry(name: str, entry: dict[str, Any], folder: Path, columns: dict[str, str]) -> Source:
    columns = {**{role: column for role, column in (entry.get("columns") or {}).items() if column}, **columns}
    if entry.get("hf_hub_url"):
        return Source(name, hub_name=entry["hf_hub_url"], columns=columns, entry=entry)
    if not entry.get("file_name"):
        if key := next(filter(entry.get, _UNREAD_PLACES), None):
            raise InputError("dataset.other_hub", name=name, info=folder / INFO_FILE, key=key)
        raise InputError("dataset.entry_without_file", name=name, info=folder / INFO_FILE)
    path = folder / entry["file_name"]
    if not path.exists():
        raise InputError("dataset.entry_file_missing", name=name, info=folder / INFO_FILE, path=path)
    return Source(name, _files_at(path), columns=columns, entry=entry)


def _remote_folder(repository: str) -> Path:
    """Where the hub's cache keeps that repository's dataset_info.json."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, INFO_FILE, repo_type="dataset")).parent
    except (OSError, ValueError) as error:
        raise InputError("reading.hub_failed", name=repository, reason=first_line(error)) from error


def _files_at(path: Path) -> tuple[Path, ...]:
    files = _data_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError("dataset.empty_folder", path=path, suffixes=", ".join(DATA_SUFFIXES))
    return tuple(files)


def _data_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file() and _is_data_file(path))


def _is_data_file(path: Path) -> bool:
    hidden = path.name.startswith((".", "~$"))  # "~$" marks the lock file of a workbook that is open in Excel
    return not hidden and path.name != INFO_FILE and path.name.lower().removesuffix(".gz").endswith(DATA_SUFFIXES)


def _read_info(folder: Path) -> dict[str, dict[str, Any]]:
    path = folder / INFO_FILE
    if not path.is_file():
        return {}
    try:
        entries = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError("file.unreadable", path=path, reason=first_line(error)) from error
    if not isinstance(entries, dict):
        raise InputError("dataset.bad_info", info=path)
    for name, entry in entries.items():
        kinds = {"file_name": str, "hf_hub_url": str, "columns": dict, "tags": dict}
        if not isinstance(entry, dict) or any(not isinstance(entry.get(k) or t(), t) for k, t in kinds.items()):
            raise InputError("dataset.bad_entry", name=name, info=path)
    return entries
