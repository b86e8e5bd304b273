"""What a training run does with checkpoints: saving them, checking one to resume from, and publishing the result.

Each checkpoint holds a *probe*: the outputs that the model in training gave for a few tokens. A model that is loaded
from the checkpoint must give the same, which shows that what was saved is what was trained.
"""

import shutil
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tuneboard import files
from tuneboard.backends.interface import LossScale
from tuneboard.backends.runner import Runner
from tuneboard.checkpoint import store
from tuneboard.checkpoint.store import Checkpoint, TrainState
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import WEIGHT_KEYS, with_relative_paths
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import DATA_VERSION
from tuneboard.config.values import changed_values, recorded_values, to_text
from tuneboard.data.examples import Examples
from tuneboard.data.plan import AUTO_SAVE_MINUTES, AUTO_SAVE_SHARE, save_interval
from tuneboard.data.prepare import PreparedData
from tuneboard.data.tokens import Tokens
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.model.gradient_check import explained_by_rounding
from tuneboard.model.hardware import DTYPES, is_out_of_memory, release_memory
from tuneboard.model.parity_check import rounding_tolerance
from tuneboard.model.published_names import TrainedState
from tuneboard.model.setup import place
from tuneboard.runs.progress import Reporter
from tuneboard.runs.provenance import Provenance
from tuneboard.runs.resuming import MANIFEST, MOVABLE, refuse_fixed_changes
from tuneboard.runs.run import Run
from tuneboard.training.batch_source import BatchSource
from tuneboard.training.provenance import data_hashes

_PROBE_LENGTH = 24


class SaveSchedule:
    """Says when `save_steps` or `save_minutes` asks for a checkpoint. Times are in seconds, on any one clock.

    An interval that the user has set is obeyed. An automatic one waits until the run can afford another save.
    """

    def __init__(self, settings: Settings, total_steps: int, steps_per_epoch: int, now: float) -> None:
        self._settings = settings
        self.every_steps = save_interval(settings, total_steps, steps_per_epoch)
        self._every_seconds = 60 * (AUTO_SAVE_MINUTES if settings.save_minutes == "auto" else settings.save_minutes)
        self._started = self._saved_at = now
        self._durations: list[float] = []

    def is_due(self, step: int, now: float) -> bool:
        affordable = (len(self._durations) + 1) * self.save_seconds <= AUTO_SAVE_SHARE * (now - self._started)
        by_steps = step % self.every_steps == 0 and (affordable or self._settings.save_steps != "auto")
        by_clock = now - self._saved_at >= self._every_seconds and (affordable or self._settings.save_minutes != "auto")
        return by_steps or by_clock

    def record_save(self, started: float, now: float) -> None:
        self._durations.append(now - started)
        self._saved_at = now

    @property
    def save_seconds(self) -> float:
        """The usual cost of a save. It is the median, so that one stall of the disk does not put off later saves."""
        return statistics.median_low(self._durations or [0.0])

    def stretched_minutes(self) -> int | None:
        """Return about how far apart the saves by the clock will be, if their cost has made that longer than usual."""
        minutes = round(self.save_seconds / AUTO_SAVE_SHARE / 60)
        return minutes if self._settings.save_minutes == "auto" and minutes > AUTO_SAVE_MINUTES else None


class Checkpointer:
    """Decides when the loop saves a checkpoint, saves it and prunes older ones. Every process makes each call."""

    def __init__(
        self,
        settings: Settings,
        state: TrainState,
        runner: Runner,
        batch_source: BatchSource,
        data: PreparedData,
        reporter: Reporter,
    ) -> None:
        self._settings = settings
        self._state = state
        self._runner = runner
        self._batch_source = batch_source
        self._data = data
        self._reporter = reporter
        self._schedule = SaveSchedule(
            settings, batch_source.total_steps, batch_source.steps_per_epoch, time.monotonic()
        )
        self._saved_step = state.step
        self._has_explained_interval = False

    def is_due(self) -> bool:
        settings, state = self._settings, self._state
        # Each process has its own clock, and they must all save or none.
        scheduled = self._runner.dist_context.any(self._schedule.is_due(state.step, time.monotonic()))
        if settings.load_best_model_at_end and state.best_step == state.step:
            return True
        # After a step that was not finite the weights may be the cause, unless they have just validated as the best.
        return not state.skipped_in_a_row and scheduled

    def save(self) -> None:
        settings, state, runner, run = self._settings, self._state, self._runner, self._reporter.run
        self._reporter.phase("saving")
        started = time.monotonic()
        loss_scale = runner.backend.loss_scale
        state.loss_scale = loss_scale.value
        state.loss_scale_steps = loss_scale.steady_steps if runner.setup.compute_type == "fp16" else None
        probe = _compute_probe(runner, self._data.train)
        state.probe = probe.tolist() if probe.isfinite().all() else []
        self._write()
        self._saved_step = state.step

        if runner.dist_context.is_main_process:
            best = state.best_step if settings.load_best_model_at_end else None
            store.prune(run, settings.save_total_limit, self._schedule.every_steps, protected=best)
            if settings.save_only_model:  # the newest stays whole until the run ends, so that it can be resumed
                for folder in list(run.checkpoints().values())[:-1]:
                    store.drop_optimizer_state(folder)
        runner.dist_context.wait()  # so that every process counts the pruning too
        self._schedule.record_save(started, time.monotonic())

        minutes = self._schedule.stretched_minutes()
        if minutes and not self._has_explained_interval and state.step < self._batch_source.total_steps:
            self._reporter.notice(
                Message("checkpoint.spaced_out", seconds=round(self._schedule.save_seconds), minutes=minutes)
            )
            self._has_explained_interval = True

    def save_unsaved_steps(self) -> None:
        """Keep the steps that are done, before the run fails at the next one."""
        if self._state.step > self._saved_step and not self._state.skipped_in_a_row:
            self.save()

    def _write(self) -> None:
        """Write the checkpoint. A single process gathers one large file in memory, or small ones if that fails."""
        write = partial(store.save, self._reporter.run, self._state, self._runner, self._data.renderer)
        try:
            return write(low_memory=bool(self._settings.offload))
        except Exception as error:
            if not is_out_of_memory(error) or self._runner.dist_context.size > 1:
                raise
        release_memory(self._runner.dist_context.device)
        return write(low_memory=True)

    def finish(self) -> None:
        """Once training is over, apply `save_only_model` to the newest checkpoint too."""
        if self._settings.save_only_model and self._runner.dist_context.is_main_process:
            for folder in self._reporter.run.checkpoints().values():
                store.drop_optimizer_state(folder)


def outdated_fingerprint(run: Run) -> str:
    """Return the fingerprint of a stopped run's tokens if earlier rules made them, and otherwise nothing."""
    for folder in reversed(run.checkpoints().values()):
        state = files.read_json(folder / MANIFEST).get("position")
        if state:
            return str(state.get("data_fingerprint", "")) if state.get("tokens_version", 1) < DATA_VERSION else ""
    return ""


def check_resume(
    checkpoint: Checkpoint, settings: Settings, data: PreparedData, total_steps: int, reporter: Reporter
) -> set[str]:
    """Refuse a resume that would make this another run, and report the changes that are allowed.

    Forget the best validation where it can no longer be used. Return the settings whose paths have changed.
    """
    state = checkpoint.state
    earlier = to_settings(recorded_values(state.settings))
    changed = changed_values(with_relative_paths(settings), with_relative_paths(earlier))
    changed.pop("output_dir", None)  # the run was renamed
    if settings.learning_rate == "auto":  # which stands for the checkpoint's number
        changed.pop("learning_rate", None)
    refuse_fixed_changes(set(changed) - MOVABLE)
    tokens_differ = data.fingerprint() != state.data_fingerprint
    if state.tokens_version < DATA_VERSION and (tokens_differ or data.is_from_earlier_rules):
        is_same_data = _has_same_inputs(checkpoint, settings, data, set(changed))
    else:
        is_same_data = not tokens_differ
    if not is_same_data:
        raise InputError("checkpoint.data_changed", names=", ".join((*settings.dataset, *settings.eval_dataset)))
    if total_steps < state.step:
        raise InputError("checkpoint.past_the_end", step=state.step, total=total_steps)

    if "load_best_model_at_end" in changed and state.best_step not in reporter.run.checkpoints():
        state.best_eval_loss = state.best_step = None  # that step's weights were not kept
    if "data_version" not in state.settings and len(data.held_out) < len(data.set_aside):
        # Its best validation loss counted trained rows, and the losses to come cannot be compared with it.
        state.best_eval_loss = state.best_step = None
        state.evaluations_since_best = 0

    reporter.notice(Message("checkpoint.resumed", name=checkpoint.folder.name))
    if not data.is_from_earlier_rules:
        state.tokens_version = DATA_VERSION
    if tokens_differ:
        state.data_fingerprint = data.fingerprint()
        state.best_eval_loss = state.best_step = None  # It was measured on other tokens.
        state.evaluations_since_best = 0
    if tokens_differ and not data.is_from_earlier_rules:
        state.tokens_changed_at = state.step + 1
        state.probe = []  # So were these outputs.
        reporter.notice(Message("checkpoint.tokens_corrected", step=state.step + 1))
    for key, value in changed.items():
        before = to_text(state.settings.get(key)) or "-"
        reporter.notice(Message("checkpoint.changed", step=state.step + 1, key=key, old=before, new=to_text(value)))
    return set(changed) & MOVABLE


def _has_same_inputs(checkpoint: Checkpoint, settings: Settings, data: PreparedData, changed: set[str]) -> bool:
    """Say whether nothing shows that the data or the template has changed, where the tokens cannot show it."""
    saved_template = checkpoint.folder / "chat_template.jinja"
    given = data.renderer.template.given
    if isinstance(given, str) and saved_template.is_file() and not saved_template.read_text("utf-8").endswith(given):
        return False
    if data.is_from_earlier_rules:
        return True
    recorded = Provenance.read(checkpoint.folder.parent)
    if recorded:
        return list(recorded.data.values()) == list(data_hashes(settings).values())
    return not changed & {"dataset", "eval_dataset", "dataset_dir"}


def check_probe(checkpoint: Checkpoint, runner: Runner, data: PreparedData, moved_paths: set[str]) -> None:
    """Refuse to resume if the restored model does not compute what it did when it was saved.

    This is for runs that have no fingerprint of their base model. If there is no probe either, its path must not move.
    """
    state = checkpoint.state
    if not state.probe:
        refuse_fixed_changes(moved_paths & set(WEIGHT_KEYS))
        return
    difference = _probe_difference(_compute_probe(runner, data.train), state)
    bits = data.renderer.settings.quantization_bit
    tolerance = max(rounding_tolerance(DTYPES[name], bits) for name in (state.compute_type, runner.setup.compute_type))
    if not difference <= tolerance:  # also if it is NaN
        name = data.renderer.settings.model_name_or_path
        raise InputError("provenance.changed", run=checkpoint.folder.parent.name, name=name, key="model_name_or_path")


def restore_backend_state(checkpoint: Checkpoint, runner: Runner) -> None:
    """Give the back end the checkpoint's optimizer state and fp16 loss scale."""
    state = checkpoint.state
    runner.backend.load_optimizer_state(TrainedState(checkpoint.optimizer_state(), runner.setup.scorer.model))
    # A checkpoint from another precision has no scale to go on with. Nor has one of format 2 whose scale is 1.
    has_loss_scale = state.loss_scale_steps is not None or state.loss_scale > 1
    if runner.setup.compute_type == "fp16" and has_loss_scale:
        runner.backend.loss_scale = LossScale(state.loss_scale, state.loss_scale_steps or 0)


def publish_result(
    settings: Settings, state: TrainState, train: Examples, device: torch.device, reporter: Reporter
) -> int:
    """Copy the last or the best checkpoint's model to the top of the run's folder, and return its step.

    The model is first loaded again from the checkpoint and compared with its probe.
    """
    best_step = state.lowest_validation()[0] if settings.load_best_model_at_end else None
    step = best_step or state.step
    name = f"checkpoint-{step}"
    reporter.phase("saving")
    checkpoint = store.open_checkpoint(reporter.run.path / name)
    if checkpoint is None:
        raise ExplainedError("checkpoint.result_damaged", name=name)
    if checkpoint.state.probe:
        saved = ModelSpec.from_weights(settings, checkpoint.folder)
        scorer = place(saved, settings, checkpoint.state.compute_type, device).scorer
        outputs = partial(scorer.plain_output, _probe_tokens(train))
        with torch.no_grad():
            difference = _probe_difference(outputs(), checkpoint.state)
        tolerance = rounding_tolerance(scorer.dtype, saved.quantization_bit)
        if difference > tolerance and scorer.dtype == torch.float32:
            tolerance = explained_by_rounding(scorer.model, outputs)
        if not difference <= tolerance:
            raise ExplainedError("checkpoint.reloads_otherwise", name=name, difference=f"{difference:.2g}")
    _copy_model(checkpoint.model_files(), reporter.run.path)
    if step != state.step:
        reporter.notice(Message("checkpoint.best_kept", step=step))
    return step


def _probe_tokens(train: Examples) -> Tokens:
    """Return the end of the first training example, repeated if it is too short."""
    ids = np.resize(train.group(0)[0].ids_after_pictures()[-_PROBE_LENGTH:], _PROBE_LENGTH)
    return Tokens(ids, np.arange(len(ids)) > 0)


def _compute_probe(runner: Runner, train: Examples) -> Tensor:
    name = runner.setup.scorer.output
    (outputs,) = runner.compute_outputs([(_probe_tokens(train),)], (name,))
    return outputs[name]


def _probe_difference(outputs: Tensor, state: TrainState) -> float:
    return (outputs.cpu() - torch.tensor(state.probe)).abs().mean().item()


def _copy_model(paths: list[Path], folder: Path) -> None:
    """Copy a model's files. The config comes last, so that a half-copied model never looks like a whole one."""
    configs = ("config.json", "adapter_config.json")
    # An earlier result may have been split into other files, and transformers would prefer a lone one.
    for outdated in (*(folder / name for name in configs), *folder.glob("model*.safetensors*")):
        outdated.unlink(missing_ok=True)
    for path in sorted(paths, key=lambda path: path.name in configs):
        target = folder / path.name
        with files.atomic_write(target, draft=folder / f".{path.name}.draft") as draft:
            if path.is_dir():
                shutil.copytree(path, draft)
                files.remove(target)
            else:
                shutil.copyfile(path, draft)
