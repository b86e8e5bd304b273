"""Writes and prunes a run's checkpoints. Each appears whole or not at all, and is checked before it is used."""

import hashlib
import math
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from tuneboard import files
from tuneboard.backends.interface import OptimizerState
from tuneboard.backends.runner import Runner
from tuneboard.checkpoint.shards import StoredState, plan_files, write_files
from tuneboard.checkpoint.weights import MTP_FILES, VALUE_HEAD_FILE, save_weights, trained_sizes
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.distributed.context import DistContext
from tuneboard.messages import InputError, Message
from tuneboard.runs.resuming import MANIFEST
from tuneboard.runs.run import Run

#: The manifest holds the `TrainState` under the key "position". Each version added to the one before:
#: 2: the optimizer's state may be in several files, and the state has `probe` and `compute_type`.
#: 3: the state has `loss_scale_steps`, `closing_eval_loss`, `only_model`, `batch_source`, `tokens_version` and
#: `tokens_changed_at`.
FORMAT_VERSION = 3
_OPTIMIZER = "optimizer"
#: How many of the checkpoints made by the clock or by Stop are kept. Two, so that a damaged one has a fall-back.
MAX_UNSCHEDULED = 2


@dataclass
class TrainState:
    """All that a run has done besides changing tensors. The schedule and the random state follow from `step`."""

    step: int = 0
    total_tokens: int = 0
    train_seconds: float = 0.0
    loss_sum: float = 0.0
    #: Steps that made no update.
    skipped_steps: int = 0
    #: How many of the latest steps had a loss or a gradient that was not finite.
    skipped_in_a_row: int = 0
    loss_scale: float = 1.0
    #: Updates since the loss scale last changed. None unless the run computes in fp16.
    loss_scale_steps: int | None = None
    #: These three follow the validations that fall on `eval_steps`.
    best_eval_loss: float | None = None
    best_step: int | None = None
    evaluations_since_best: int = 0
    #: The loss of the extra validation at a last step that does not fall on `eval_steps`. A longer run would not have
    #: made it, so it is forgotten when the run is extended.
    closing_eval_loss: float | None = None
    #: True once `save_only_model` has removed the optimizer's state, after which training cannot go on from here.
    only_model: bool = False
    data_fingerprint: str = ""
    #: The `DATA_VERSION` of the code that made those tokens.
    tokens_version: int = 1
    #: The first step on corrected tokens, if those that the run began with were gone when it resumed.
    tokens_changed_at: int | None = None
    #: The batch source's `state_dict()`.
    batch_source: dict[str, Any] = field(default_factory=dict)
    #: The outputs of the model in training for a few tokens, and their precision. The saved model must agree.
    probe: list[float] = field(default_factory=list)
    compute_type: str = "fp32"
    #: Whether the element-wise kernels were compiled. They round differently, so a resume does as the run did before.
    compiled_kernels: bool = False
    settings: dict[str, Any] = field(default_factory=dict)

    def record_validation(self, loss: float, on_schedule: bool) -> None:
        """Note this step's validation loss. Only those on the `eval_steps` schedule count for early stopping."""
        best = math.inf if self.best_eval_loss is None else self.best_eval_loss
        if not on_schedule:
            self.closing_eval_loss = loss
        elif loss < best:
            self.best_eval_loss, self.best_step = loss, self.step
            self.evaluations_since_best = 0
        else:
            self.evaluations_since_best += 1

    def lowest_validation(self) -> tuple[int | None, float | None]:
        """Return the step with the lowest validation loss, the closing one included, and that loss."""
        closing, best = self.closing_eval_loss, self.best_eval_loss
        if closing is not None and (best is None or closing < best):
            return self.step, closing
        return self.best_step, best


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    state: TrainState

    def optimizer_state(self) -> OptimizerState:
        return StoredState(sorted(self.folder.glob(f"{_OPTIMIZER}*.safetensors")))

    def model_files(self) -> list[Path]:
        """Return the files that make up the model and its tokenizer."""
        only_for_resuming = (MANIFEST, _OPTIMIZER, MTP_FILES, VALUE_HEAD_FILE)
        return [path for path in self.folder.iterdir() if not path.name.startswith(only_for_resuming)]


def save(run: Run, state: TrainState, runner: Runner, renderer: Renderer, low_memory: bool) -> None:
    """Write `checkpoint-STEP`. Every process calls this, and writes a share of the files.

    `low_memory` writes small files, so that what was offloaded does not come back all at once.
    """
    dist_context = runner.dist_context
    draft = run.path / ".checkpoint.draft"
    with ExitStack() as stack:
        if dist_context.is_main_process:
            stack.enter_context(files.atomic_write(run.path / f"checkpoint-{state.step}", draft))
            draft.mkdir()
        dist_context.wait()
        save_weights(runner, renderer, draft, low_memory)
        _save_optimizer_state(runner, draft, low_memory)
        checksums = _checksum_files(draft, dist_context)
        if dist_context.is_main_process:
            _write_manifest(draft, state, checksums)
    dist_context.wait()


def prune(run: Run, limit: int | None, every: int, protected: int | None) -> None:
    """Keep the newest `limit` checkpoints and the `protected` step. Of those off the `every` schedule, keep two."""
    steps = list(run.checkpoints())
    unscheduled = [step for step in steps if step % every]
    removed = {*unscheduled[:-MAX_UNSCHEDULED], *(steps[:-limit] if limit else ())}
    for step in removed - {protected}:
        # Renamed first, so that being killed here leaves no half of a checkpoint.
        discarded = run.path / ".checkpoint.discarded"
        shutil.rmtree(discarded, ignore_errors=True)
        shutil.rmtree(run.checkpoints()[step].rename(discarded))


def drop_optimizer_state(folder: Path) -> None:
    """Leave only the model in a checkpoint. A damaged one is left as it is."""
    checkpoint = open_checkpoint(folder, share=slice(0))
    if checkpoint is None:
        return
    # The manifest changes first, so that the checkpoint is whole at every moment.
    if not checkpoint.state.only_model:
        checksums = files.read_json(folder / MANIFEST)["sha256"]
        remaining = {name: checksum for name, checksum in checksums.items() if not name.startswith(_OPTIMIZER)}
        _write_manifest(folder, replace(checkpoint.state, only_model=True), remaining)
    for path in folder.glob(f"{_OPTIMIZER}*.safetensors"):
        path.unlink()


def newest_whole(run: Run, notice: Callable[[Message], None], dist_context: DistContext) -> Checkpoint | None:
    """Return the newest undamaged checkpoint, in every process. Damaged ones are renamed, not deleted."""
    for step in reversed(dist_context.broadcast(list(run.checkpoints()))):
        folder = run.path / f"checkpoint-{step}"
        checkpoint = open_checkpoint(folder, slice(dist_context.rank, None, dist_context.size))
        if not dist_context.any(checkpoint is None):
            return checkpoint
        if dist_context.is_main_process:
            aside = folder.with_name(f"damaged-{folder.name}")
            shutil.rmtree(aside, ignore_errors=True)
            folder.rename(aside)
            notice(Message("checkpoint.damaged", name=folder.name, aside=aside.name))
    return None


def open_checkpoint(folder: Path, share: slice = slice(None)) -> Checkpoint | None:
    """Return the checkpoint, or None if its manifest or any file in this `share` differs from what was written."""
    manifest = files.read_json(folder / MANIFEST)
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError("file.newer_format", path=folder, version=version)
    if manifest.pop("own_sha256", None) != _content_checksum(manifest):
        return None
    for name, checksum in sorted(manifest["sha256"].items())[share]:
        if not (folder / name).is_file() or _checksum(folder / name) != checksum:
            return None
    values = manifest["position"]
    values.setdefault("batch_source", {"steps_done": values["step"]})  # formats 1 and 2 always followed a step plan
    return Checkpoint(folder, TrainState(**values))


def _save_optimizer_state(runner: Runner, folder: Path, low_memory: bool) -> None:
    def gather(name: str) -> dict[str, Tensor]:
        return {f"{name}/{key}": value for key, value in runner.backend.optimizer_state(name).items()}

    # Files are planned for Adam's two fp32 moments.
    sizes = {name: 8 * size for name, size in trained_sizes(runner.setup.scorer.model).items()}
    write_files(folder, plan_files(sizes, _OPTIMIZER, runner.dist_context, low_memory), gather, runner.dist_context)


def _checksum_files(folder: Path, dist_context: DistContext) -> dict[str, str]:
    """Return the checksum of every file in the folder. Each process flushes and hashes a share of them."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    names = dist_context.broadcast(names)
    local = {}
    for name in names[dist_context.rank :: dist_context.size]:
        with (folder / name).open("rb+") as file:
            files.flush_to_disk(file)
        local[name] = _checksum(folder / name)
    return {name: checksum for part in dist_context.gather(local) for name, checksum in part.items()}


def _write_manifest(folder: Path, state: TrainState, checksums: dict[str, str]) -> None:
    content = {"format_version": FORMAT_VERSION, "position": asdict(state), "sha256": checksums}
    files.write_json(folder / MANIFEST, {**content, "own_sha256": _content_checksum(content)})


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _content_checksum(content: dict[str, Any]) -> str:
    return files.json_digest(content)
