"""Describes exports, reshards and expansions: their job folders, their drafts, and the checks of a reshard.

Such a job is a conversion. Its folder is in the workspace's cache, not in saves/, because its result is elsewhere.
The worker fills a hidden draft beside the destination and renames it at the end.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import psutil

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.resolve import weights_folder
from tuneboard.messages import InputError
from tuneboard.runs.run import Run

FORMAT_VERSION = 1
#: The program of llama.cpp that writes the GGUF types that we do not write ourselves.
QUANTIZER = "llama-quantize"
#: The files that describe a model in Meta's format and in that of transformers.
PARAMS, CONFIG = "params.json", "config.json"
Format = Literal["meta", "hf"]
Experts = Literal["stacked", "separate"]
_DRAFT_PREFIX = ".export-draft-"


@dataclass(frozen=True)
class Conversion:
    """What request.json in the folder of a conversion holds. It never holds a token."""

    target: Path
    #: The folders that the job reads, which must not be renamed or deleted while it runs.
    inputs: list[Path]
    #: What the kind's worker needs besides the target.
    arguments: dict[str, Any]
    #: Whether the job goes on to upload the target once that is in place.
    uploads: bool = False

    def write(self, run: Run) -> None:
        paths = {"target": str(self.target), "inputs": [str(path) for path in self.inputs]}
        files.write_json(run.request_file, {"format_version": FORMAT_VERSION, **vars(self), **paths})

    @classmethod
    def read(cls, run: Run) -> "Conversion":
        stored = files.read_json(run.request_file)
        return cls(Path(stored["target"]), list(map(Path, stored["inputs"])), stored["arguments"], stored["uploads"])


def jobs_folder() -> Path:
    return workspace.cache() / "jobs"


def conversion_jobs() -> list[Run]:
    """Return the folders of the workspace's conversions, oldest first."""
    runs = [Run(state_file.parent) for state_file in sorted(jobs_folder().glob("*/state.json"))]
    return [run for run in runs if files.read_json(run.request_file).get("format_version") == FORMAT_VERSION]


def is_occupied(target: Path) -> bool:
    """Return whether a draft cannot be renamed to this path, which must be absent or an ordinary empty folder."""
    return target.exists() and (not target.is_dir() or any(target.iterdir()) or os.path.ismount(target))


def own_draft(target: Path) -> Path:
    """Return the hidden folder beside `target` in which this process works."""
    return target.with_name(f"{_DRAFT_PREFIX}{os.getpid()}")


def remove_dead_drafts(target: Path) -> None:
    """Remove the drafts beside `target` whose process has ended."""
    for draft in target.parent.glob(f"{_DRAFT_PREFIX}*"):
        pid = draft.name.removeprefix(_DRAFT_PREFIX)
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(draft, ignore_errors=True)


@dataclass(frozen=True)
class Request:
    """A reshard's arguments, checked and with absolute paths."""

    source: Path
    source_format: Format
    target: Path
    to: Format
    shards: int | None
    experts: Experts | None


def check_reshard(
    source: str | Path, destination: str | Path, to: Format, shards: int | None, experts: Experts | None
) -> Request:
    """Refuse all that can be refused about a reshard without opening a weight."""
    for name, value, choices in (("to", to, get_args(Format)), ("experts", experts or "stacked", get_args(Experts))):
        if value not in choices:
            raise InputError("reshard.bad_choice", name=name, value=value, choices=", ".join(choices))
    if shards is not None and (not isinstance(shards, int) or shards < 1):
        raise InputError("reshard.bad_shards", value=shards)
    try:
        source, target = (Path(path).expanduser().resolve() for path in (source, destination))
        weights = weights_folder(source)  # A run that ended early stands for its newest checkpoint.
        source_format = _format_of(weights)
        if target.is_relative_to(source):
            raise InputError("reshard.inside_source", path=target)
        if is_occupied(target):
            raise InputError("reshard.exists", path=target)
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError) as error:  # The last two: an unknown ~user, a null character.
        raise InputError("reshard.bad_path", reason=error) from error
    if experts and (source_format, to) != ("hf", "hf"):
        raise InputError("reshard.experts_need_hf")
    return Request(weights, source_format, target, to, shards, experts)


def _format_of(folder: Path) -> Format:
    if not folder.exists():
        raise InputError("file.missing", path=folder)
    if folder.is_dir() and any(folder.glob("consolidated.*.pth")):
        return "meta"
    if (folder / CONFIG).exists():
        return "hf"
    if (folder / PARAMS).exists():
        return "meta"
    is_adapter = (folder / "adapter_config.json").exists()
    raise InputError("reshard.adapter" if is_adapter else "reshard.not_checkpoint", path=folder)
