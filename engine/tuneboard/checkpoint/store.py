"""A run's checkpoints: each appears whole or not at all, and is checked before it is trusted."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file

from tuneboard import files
from tuneboard.backends.interface import OptimizerState
from tuneboard.messages import InputError, Message
from tuneboard.runs.run import Run

FORMAT_VERSION = 1
_MANIFEST = "checkpoint.json"
_OPTIMIZER = "optimizer.safetensors"
#: How many of the checkpoints made by the clock or by Stop are kept. Two, so that a damaged one has a fall-back.
_UNSCHEDULED_KEPT = 2


@dataclass
class Position:
    """All that a run has done besides changing tensors. The schedule and the random state follow from `step`."""

    step: int = 0
    total_tokens: int = 0
    train_seconds: float = 0.0
    loss_sum: float = 0.0
    skipped_steps: int = 0
    skipped_in_a_row: int = 0
    loss_scale: float = 1.0
    best_eval_loss: float | None = None
    best_step: int | None = None
    evaluations_since_best: int = 0
    data_fingerprint: str = ""
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    position: Position

    def optimizer_state(self) -> OptimizerState:
        state: OptimizerState = {}
        for full_name, tensor in load_file(self.folder / _OPTIMIZER).items():
            name, _, key = full_name.rpartition("/")
            state.setdefault(name, {})[key] = tensor
        return state

    def model_files(self) -> list[Path]:
        return [path for path in self.folder.iterdir() if path.name not in (_MANIFEST, _OPTIMIZER)]


def save(run: Run, position: Position, optimizer: OptimizerState, write_weights: Callable[[Path], None]) -> None:
    draft = run.path / ".checkpoint.draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        write_weights(draft)
        flat = {f"{name}/{key}": tensor for name, state in optimizer.items() for key, tensor in state.items()}
        save_file({name: tensor.contiguous() for name, tensor in flat.items()}, draft / _OPTIMIZER)
        sums = {}
        for path in filter(Path.is_file, draft.rglob("*")):
            with path.open("rb+") as file:
                files.flush_to_disk(file)
            sums[path.relative_to(draft).as_posix()] = _checksum(path)
        content = {"format_version": FORMAT_VERSION, "position": asdict(position), "sha256": sums}
        files.write_json(draft / _MANIFEST, {**content, "own_sha256": _content_checksum(content)})
        draft.rename(run.path / f"checkpoint-{position.step}")
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def prune(run: Run, limit: int | None, every: int, protected: int | None) -> None:
    steps = list(run.checkpoints())
    doomed = {*[step for step in steps if step % every][:-_UNSCHEDULED_KEPT], *(steps[:-limit] if limit else ())}
    for step in doomed - {protected}:
        # Renamed first, so that being killed here leaves no half of a checkpoint.
        discarded = run.path / ".checkpoint.discarded"
        shutil.rmtree(discarded, ignore_errors=True)
        shutil.rmtree(run.checkpoints()[step].rename(discarded))


def newest_whole(run: Run, notice: Callable[[Message], None]) -> Checkpoint | None:
    """Damaged checkpoints are renamed, not deleted."""
    for folder in reversed(run.checkpoints().values()):
        if checkpoint := open_checkpoint(folder):
            return checkpoint
        aside = folder.with_name(f"damaged-{folder.name}")
        shutil.rmtree(aside, ignore_errors=True)
        folder.rename(aside)
        notice(Message("checkpoint.damaged", name=folder.name, aside=aside.name))
    return None


def open_checkpoint(folder: Path) -> Checkpoint | None:
    """None if any file differs from what was written."""
    manifest = files.read_json(folder / _MANIFEST)
    if isinstance(version := manifest.get("format_version"), int) and version > FORMAT_VERSION:
        raise InputError("file.newer_format", path=folder, version=version)
    if manifest.pop("own_sha256", None) != _content_checksum(manifest):
        return None
    if not all(
        (folder / name).is_file() and _checksum(folder / name) == sum_ for name, sum_ in manifest["sha256"].items()
    ):
        return None
    return Checkpoint(folder, Position(**manifest["position"]))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _content_checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
