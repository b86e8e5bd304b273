"""A training run from its settings to its scores."""

from functools import partial
from typing import Any

import torch
import transformers

from tuneboard import files
from tuneboard.backends.runner import Runner
from tuneboard.backends.single import SingleDevice
from tuneboard.backends.team import Team
from tuneboard.checkpoint import store
from tuneboard.checkpoint.store import Checkpoint, Position
from tuneboard.checkpoint.weights import copy_weights, restore_weights
from tuneboard.config.resolve import with_weights
from tuneboard.config.resuming import refuse_fixed_changes
from tuneboard.config.schema import Settings
from tuneboard.config.values import changed_values, to_settings, to_text, to_values, without_effect
from tuneboard.data.objectives import objective_for
from tuneboard.data.plan import StepPlan
from tuneboard.data.prepare import PreparedData, prepare_data
from tuneboard.evaluation.feed import Feed
from tuneboard.evaluation.scoring import score_run
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.model import hardware
from tuneboard.model.loading import load_for_training
from tuneboard.model.setup import set_up
from tuneboard.optim.building import build_optimizer
from tuneboard.optim.groups import plan_groups
from tuneboard.preflight.report import warnings_for
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run
from tuneboard.runs.submit import settings_of
from tuneboard.runs.worker_host import honour_stop, report_row
from tuneboard.training.loop import Trainer


def run_training(run: Run, reporter: Reporter) -> None:
    settings = settings_of(run)
    device = hardware.pick_device(settings)
    transformers.logging.disable_progress_bar()

    reporter.phase("reading")
    data = prepare_data(settings, objective_for(settings).encode, partial(report_row, reporter))
    for notice in (*without_effect(settings).values(), *data.notices, *warnings_for(settings, data, device)):
        reporter.notice(notice)
    try:
        results = _train(settings, data, device, reporter)
        hardware.release_memory(device)
        files.write_json(run.train_results, results)
        if len(data.held_out):
            score_run(settings, with_weights(settings, run.path), data, device, reporter)
    except Exception as error:
        if hardware.is_out_of_memory(error):
            raise ExplainedError("training.out_of_memory") from error
        raise


def _train(settings: Settings, data: PreparedData, device: torch.device, reporter: Reporter) -> dict[str, Any]:
    run = reporter.run
    plan = StepPlan(data.train.column("tokens"), settings)
    fingerprint = data.train.fingerprint() + data.held_out.fingerprint()
    checkpoint = store.newest_whole(run, reporter.notice)
    position = checkpoint.position if checkpoint else Position(data_fingerprint=fingerprint)
    if checkpoint:
        _check_resume(checkpoint, settings, fingerprint, plan, reporter)
    position.settings = to_values(settings)

    reporter.update(total_steps=plan.total_steps)
    reporter.phase("loading")
    setup = set_up(settings, load_for_training, device, data.train, data.held_out)
    for notice in setup.notices:
        reporter.notice(notice)
    if settings.adapter_name_or_path:
        own = setup.scorer.model.active_peft_config
        sizes = {"rank": getattr(own, "r", "-"), "alpha": getattr(own, "lora_alpha", "-")}
        reporter.notice(Message("training.adapter_continued", name=settings.adapter_name_or_path, **sizes))
    print(", ".join(f"{key} {to_text(value)}" for key, value in setup.choices().items()))
    if checkpoint:
        restore_weights(setup.scorer.model, checkpoint.folder)
    optimizer = build_optimizer(
        plan_groups(setup.scorer.model, settings), dict(setup.scorer.model.named_parameters()), settings
    )
    backend = SingleDevice(setup.scorer, optimizer, settings.max_grad_norm)
    runner = Runner(setup, backend, Team(device))
    feed = Feed(settings, data, runner, reporter, resumed=checkpoint is not None)
    if checkpoint:
        backend.load_optimizer_state(checkpoint.optimizer_state())
        backend.loss_scale = position.loss_scale if setup.compute_type == "fp16" else 1.0
    honour_stop(run)
    for outdated in (run.train_results, run.eval_results, run.predictions):
        outdated.unlink(missing_ok=True)

    Trainer(settings, data, plan, runner, feed, position, reporter).train()
    published = _publish(settings, position, reporter)
    return {
        "train_loss": position.loss_sum / (position.step - position.skipped_steps),
        "tokens_per_second": position.total_tokens / position.train_seconds,
        "peak_memory_bytes": hardware.peak_memory(device),
        "steps": position.step,
        "skipped_steps": position.skipped_steps,
        "saved_step": published,
        "total_tokens": position.total_tokens,
        "train_seconds": position.train_seconds,
        "backend": "single",
        "num_processes": 1,
        **setup.choices(),
    }


def _check_resume(
    checkpoint: Checkpoint, settings: Settings, fingerprint: str, plan: StepPlan, reporter: Reporter
) -> None:
    position = checkpoint.position
    changed = changed_values(settings, to_settings(position.settings))
    changed.pop("output_dir", None)  # the run was renamed
    refuse_fixed_changes(changed)
    if fingerprint != position.data_fingerprint:
        raise InputError("checkpoint.data_changed", names=", ".join((*settings.dataset, *settings.eval_dataset)))
    if plan.total_steps < position.step:
        raise InputError("checkpoint.past_the_end", step=position.step, total=plan.total_steps)
    if "load_best_model_at_end" in changed and position.best_step not in reporter.run.checkpoints():
        position.best_eval_loss = position.best_step = None  # that step's weights were not kept
    reporter.notice(Message("checkpoint.resumed", name=checkpoint.folder.name))
    for key, value in changed.items():
        before = to_text(position.settings.get(key)) or "-"
        reporter.notice(Message("checkpoint.changed", step=position.step + 1, key=key, old=before, new=to_text(value)))


def _publish(settings: Settings, position: Position, reporter: Reporter) -> int:
    """Copies the last or the best checkpoint's model to the top of the run's folder, and says which."""
    step = (position.best_step if settings.load_best_model_at_end else None) or position.step
    reporter.phase("saving")
    checkpoint = store.open_checkpoint(reporter.run.path / f"checkpoint-{step}")
    if checkpoint is None:
        raise ExplainedError("checkpoint.result_damaged", name=f"checkpoint-{step}")
    copy_weights(checkpoint.model_files(), reporter.run.path)
    if step != position.step:
        reporter.notice(Message("checkpoint.best_kept", step=step))
    return step
