"""What can be said about `streaming` and `tokenized_path` without opening a dataset or a tokenizer."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.datasets import saved_shards
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import LargeDataSection
from tuneboard.messages import InputError

#: The file that describes a `tokenized_path` which Tuneboard wrote.
MANIFEST = "tokenized.json"
FORMAT_VERSION = 1
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_HELD_OUT_ROW = 1000, 4


def sample_rows(settings: Settings) -> int:
    """Return how many first rows of a streamed dataset are read before training. `val_size` chooses among them."""
    rows = _SAMPLE_ROWS + _SAMPLE_ROWS_PER_HELD_OUT_ROW * int(settings.val_size)
    return min(rows, settings.max_samples or rows)


def saved_folder(settings: LargeDataSection) -> Path | None:
    """Return the folder `tokenized_path` if there is something in it to load."""
    if settings.tokenized_path:
        with suppress(OSError, ValueError):
            folder = workspace.locate(settings.tokenized_path)
            return folder if any(folder.iterdir()) else None
    return None


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return what Tuneboard recorded about these tokens. It is empty if another program wrote them."""
    manifest = files.read_json(folder / MANIFEST)
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError("file.newer_format", path=folder / MANIFEST, version=version)
    return manifest


def arrow_splits(folder: Path) -> dict[str, list[Path]]:
    """Return the files of each split that LLaMA-Factory would load from this folder, the training split first."""
    if saved_shards(folder):
        return {"train": saved_shards(folder)}
    if not saved_shards(folder / "train"):
        return {}
    return {split.name: saved_shards(split) for split in (folder / "train", *sorted(folder.glob("validation*")))}


def has_saved_held_out_rows(settings: LargeDataSection) -> bool:
    folder = saved_folder(settings)
    return bool(folder and (read_manifest(folder).get("scored") or len(arrow_splits(folder)) > 1))


def check_large_data(settings: Settings) -> None:
    """Refuse a run that cannot be streamed, or whose `tokenized_path` can be neither loaded nor written."""
    if settings.tokenized_path:
        _check_tokenized_path(settings, workspace.locate(settings.tokenized_path))
    if not settings.is_streamed:
        return
    if settings.stage_spec.online:
        raise InputError("stream.online", stage=settings.stage)
    if settings.max_steps <= 0:
        raise InputError("stream.needs_max_steps", key="max_steps")
    for key in ("logging_steps", "save_steps", "eval_steps"):
        if getattr(settings, key) == "epoch":
            raise InputError("stream.no_epochs", key=key)


def _check_tokenized_path(settings: Settings, path: Path) -> None:
    named = {"key": "tokenized_path", "path": settings.tokenized_path}
    if settings.output_dir and workspace.locate(settings.output_dir).resolve().is_relative_to(path.resolve()):
        raise InputError("tokenized.holds_run", **named)
    if saved_folder(settings):
        if not (read_manifest(path) or arrow_splits(path)):
            raise InputError("tokenized.other_content", **named)
    elif path.is_file():
        raise InputError("tokenized.other_content", **named)
    elif settings.streaming:
        raise InputError("tokenized.not_while_streaming", **named)
