"""Lists, adds, replaces, renames and deletes the datasets in a data folder.

A dataset's name and options are its entry in dataset_info.json, and a file without an entry goes by its own name.
"""

import filecmp
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.dataset_options import editing_info, store_options
from tuneboard.config.datasets import (
    BUILT_IN_FOLDER,
    HUB_NAME,
    INFO_FILE,
    READ_SUFFIXES,
    RENAMED_TO,
    current_name,
    dataset_names,
    entry_to_store,
    find_source,
    read_info,
)
from tuneboard.config.model_written import mark_file
from tuneboard.messages import InputError

_FILE_NAME = re.compile(rf"(.*)((?:{'|'.join(map(re.escape, READ_SUFFIXES))})(?:\.gz)?)", re.IGNORECASE | re.DOTALL)
#: A comma would split the name in `dataset`.
_DATASET_NAME = re.compile(r"\w[\w .()-]{0,99}")
_LONGEST_STEM = 60


@dataclass(frozen=True)
class Dataset:
    name: str
    #: Its file or folder, or None for a dataset on the hub.
    path: Path | None
    hub_name: str | None = None

    @property
    def is_built_in(self) -> bool:
        return bool(self.path and self.path.is_relative_to(BUILT_IN_FOLDER))

    @property
    def is_own_file(self) -> bool:
        """Whether it is one file in the workspace's data folder, which alone the library replaces or deletes."""
        if not self.path or not self.path.is_file():
            return False
        return self.path.parent.resolve().is_relative_to(_uploads().resolve())

    @property
    def size(self) -> int | None:
        return self.path.stat().st_size if self.path and self.path.is_file() else None


def list_datasets(dataset_dir: str) -> list[Dataset]:
    folder = workspace.locate(dataset_dir)
    entries, built_in = read_info(folder), read_info(BUILT_IN_FOLDER)

    def describe(name: str) -> Dataset:
        if name not in entries:
            return Dataset(name, BUILT_IN_FOLDER / built_in[name]["file_name"] if name in built_in else folder / name)
        hub_name, file_name = entries[name].get("hf_hub_url"), entries[name].get("file_name")
        return Dataset(name, folder / file_name if file_name and not hub_name else None, hub_name)

    return list(map(describe, dataset_names(dataset_dir)))


def find_dataset(name: str, dataset_dir: str) -> Dataset:
    """Return the dataset of this name, which may be an earlier one, a path or a name on the hub."""
    name = current_name(read_info(workspace.locate(dataset_dir)), name)
    listed = next((dataset for dataset in list_datasets(dataset_dir) if dataset.name == name), None)
    if listed:
        return listed
    source = find_source(name, dataset_dir)
    return Dataset(name, source.folder or next(iter(source.files), None), source.hub_name)


def add_named(name: str, dataset_dir: str) -> str:
    """List a dataset on the hub, or a file or folder elsewhere, and return the name that it is listed under."""
    if not HUB_NAME.fullmatch(name) and not (name and workspace.locate(name).exists()):
        raise InputError("library.not_a_name", name=name)
    store_options(name, dataset_dir, {})
    return entry_to_store(name, dataset_dir)[0]


def same_name(upload: Path) -> Path | None:
    """Return the other file that is already kept under this upload's name."""
    path = _uploads() / "".join(_safe_name(upload))
    return path if path.is_file() and not _is_same(path, upload) else None


def keep_upload(upload: Path) -> Path:
    """Copy the file into data/. If a different file has its name, that one stays and this one gets a number."""
    return _keep(upload, _uploads(), *_safe_name(upload))


def _keep(upload: Path, folder: Path, stem: str, suffix: str) -> Path:
    with _upload_lock():
        paths = (folder / (stem + (f"-{number}" if number > 1 else "") + suffix) for number in count(1))
        path = next(path for path in paths if _is_free(path) or _is_same(path, upload))
        if _is_free(path):
            _copy(upload, path)
    return path


def new_document_folder(dataset_dir: str) -> str:
    """Make an empty folder in data/ for uploaded documents, and return the name that it is listed under."""
    with _upload_lock(), editing_info(workspace.locate(dataset_dir)) as entries:
        names = ("documents" + (f"-{number}" if number > 1 else "") for number in count(1))
        name = next(
            name
            for name in names
            if name not in entries and _is_free(_uploads() / name) and _is_free(workspace.locate(name))
        )
        (_uploads() / name).mkdir(parents=True)
        is_beside = workspace.locate(dataset_dir) == _uploads()
        entries[name] = {"file_name": name if is_beside else str(_uploads() / name), "documents": True}
    return name


def keep_document(upload: Path, dataset: Dataset) -> None:
    """Copy the file into a folder from `new_document_folder`. It gets a number if a different file has its name."""
    folder = dataset.path
    if not folder or folder.resolve().parent != _uploads().resolve() or not folder.is_dir():
        raise InputError("library.not_own_file", name=dataset.name)
    if not upload.name.startswith((".", "~$")):  # A folder brings its hidden files along.
        _keep(upload, folder, upload.stem, upload.suffix)


def dataset_name(path: Path, dataset_dir: str) -> str:
    """Return the name that the library lists the file under, or else its path."""
    with suppress(InputError):
        if find_source(path.name, dataset_dir).files == (path,):
            return current_name(read_info(workspace.locate(dataset_dir)), path.name)
    return workspace.shorten(path)


def replace_file(path: Path, upload: Path) -> Path:
    """Put the upload in the file's place, so that its name and options stay. Return where the old file is kept.

    A stopped run resumes only on the rows that it began with, so those are never thrown away.
    """
    if not Dataset(path.name, path).is_own_file:
        raise InputError("library.not_own_file", name=path.name)
    suffix = _safe_name(path)[1]
    if _safe_name(upload)[1].lower() != suffix.lower():
        raise InputError("library.other_format", name=upload.name, suffix=suffix)
    with _upload_lock():
        kept = _uploads() / ".replaced" / f"{datetime.now():%Y-%m-%d-%H-%M-%S-%f}" / path.name
        _copy(path, kept)
        _copy(upload, path)
    return kept


def rename(dataset: Dataset, new_name: str, dataset_dir: str) -> None:
    """List the dataset under another name. Its file stays, and so does the old name, for configs and runs."""
    if not _DATASET_NAME.fullmatch(new_name):
        raise InputError("library.bad_name", name=new_name)
    folder = workspace.locate(dataset_dir)
    with editing_info(folder) as entries:
        key, entry = entry_to_store(dataset.name, dataset_dir)
        is_earlier_name = new_name in entries and new_name != key and current_name(entries, new_name) == key
        is_taken = new_name in (*entries, *read_info(BUILT_IN_FOLDER)) or (folder / new_name).exists()
        if (is_taken or workspace.locate(new_name).is_file()) and not is_earlier_name:
            raise InputError("library.name_taken", name=new_name)
        entries.update({new_name: entry, key: {**entry, RENAMED_TO: new_name}})


def deletes_file(dataset: Dataset, dataset_dir: str) -> bool:
    """Say whether `delete` also removes the dataset's file, which it does unless another dataset reads it."""
    if not dataset.path or not dataset.is_own_file:
        return False
    others = [other.path for other in list_datasets(dataset_dir) if other.name != dataset.name and other.path]
    return not any(map(dataset.path.is_relative_to, others))


def delete(dataset: Dataset, dataset_dir: str) -> None:
    with editing_info(workspace.locate(dataset_dir)) as entries:
        if dataset.path and deletes_file(dataset, dataset_dir):
            dataset.path.unlink()
            mark_file(dataset.path).unlink(missing_ok=True)
        elif dataset.name not in entries:
            raise InputError("library.not_own_file", name=dataset.name)
        for name in names_of(dataset, entries):
            entries.pop(name, None)


def names_of(dataset: Dataset, entries: dict[str, dict[str, Any]]) -> set[str]:
    """Return the dataset's name and its earlier ones."""
    return {dataset.name, *(name for name in entries if current_name(entries, name) == dataset.name)}


def _uploads() -> Path:
    return workspace.root() / "data"


def _upload_lock() -> FileLock:
    return workspace.lock("upload")


def _safe_name(upload: Path) -> tuple[str, str]:
    """Return the stem and the suffix under which an upload is kept."""
    if upload.name.lower() == INFO_FILE:
        raise InputError("library.is_info", name=upload.name)
    parts = _FILE_NAME.fullmatch(upload.name)
    if not parts:
        raise InputError("library.not_data", name=upload.name, suffixes=", ".join(READ_SUFFIXES))
    # A comma would split the name in `dataset`, and a leading dot would hide the file.
    return re.sub(r"[^\w .()-]", "_", parts[1][:_LONGEST_STEM]).strip(" .") or "data", parts[2]


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with files.atomic_write(target, target.parent / ".upload.draft") as draft:
        shutil.copyfile(source, draft)


def _is_free(path: Path) -> bool:
    return not path.exists() and not path.is_symlink() and path.name.lower() != INFO_FILE


def _is_same(path: Path, upload: Path) -> bool:
    return path.is_file() and filecmp.cmp(path, upload, shallow=False)
