"""Keeps the options that belong to one dataset, such as its mapping: in dataset_info.json, and in a run's record."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.datasets import INFO_FILE, entry_to_store, read_info
from tuneboard.config.fields import DATASET_OPTIONS
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.messages import Message


def own_options(entry: dict[str, Any]) -> dict[str, Any]:
    options = {key: entry[key] for key in DATASET_OPTIONS if entry.get(key)}
    if "columns" in options:  # LLaMA-Factory's entries have null for a role that is not used
        options["columns"] = {role: column for role, column in options["columns"].items() if column}
    return options


@contextmanager
def editing_info(folder: Path) -> Iterator[dict[str, dict[str, Any]]]:
    """Yield the entries of the folder's dataset_info.json under the workspace's lock, and write them if they change."""
    with workspace.lock("dataset_info"):
        entries = read_info(folder)
        yield entries
        if entries != read_info(folder):
            files.write_text(folder / INFO_FILE, json.dumps(entries, indent=2, ensure_ascii=False) + "\n")


def store_options(name: str, dataset_dir: str, options: dict[str, Any]) -> None:
    """Write these options into the dataset's entry, which is made if it has none. A blank one is removed."""
    with editing_info(workspace.locate(dataset_dir)) as entries:
        key, entry = entry_to_store(name, dataset_dir)
        entries[key] = {field: value for field, value in (entry | options).items() if value or field not in options}


def with_recorded_options(settings: Settings) -> Settings:
    """Copy each dataset's options into the settings, so that a later change to its entry leaves the run as it is."""
    found = sources(settings, (*settings.dataset, *settings.eval_dataset))
    return settings.model_copy(update={"dataset_options": {source.name: own_options(source.entry) for source in found}})


def with_moved_options(settings: Settings, recorded: Settings) -> Settings:
    """Let a dataset that is resumed from another path keep the options that the run recorded for it."""
    moves = [
        *zip(recorded.dataset, settings.dataset, strict=False),
        *zip(recorded.eval_dataset, settings.eval_dataset, strict=False),
    ]
    new_name = {old: new for old, new in moves if new not in settings.dataset_options}
    options = {new_name.get(name, name): own for name, own in settings.dataset_options.items()}
    return settings.model_copy(update={"dataset_options": options})


def unused_settings(settings: Settings) -> list[Message]:
    """Name the settings for reading that were given, and that apply to none of the datasets."""
    names = (*settings.dataset, *settings.eval_dataset)
    found = sources(settings, names)
    takers = {
        "columns": found,
        "encoding": found,
        "sheet": [source for source in found if any(".xlsx" in path.name.lower() for path in source.files)],
    }
    unused = [
        Message("dataset.setting_unused", key=key)
        for key, datasets in takers.items()
        if getattr(settings, key) and all(own_options(source.entry).get(key) for source in datasets)
    ]
    places = set(map(workspace.locate, names))
    strays = [name for name, own in settings.dataset_options.items() if own and workspace.locate(name) not in places]
    return unused + [Message("dataset.options_unused", name=name) for name in strays]
