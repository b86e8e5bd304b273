"""A training run from its settings to its scores. `run_training` lists the steps, and every process runs it."""

import math
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import transformers

from tuneboard import files
from tuneboard.backends.factory import quantization_of, sharding_refusal, start_backend
from tuneboard.backends.runner import Runner
from tuneboard.checkpoint import store
from tuneboard.checkpoint.store import Checkpoint, TrainState
from tuneboard.checkpoint.weights import restore_weights
from tuneboard.config import deepspeed, scaling
from tuneboard.config.combinations import conflicts
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import DATA_VERSION
from tuneboard.config.values import to_text, to_values, without_effect
from tuneboard.data.examples import Examples
from tuneboard.data.plan import StepPlan
from tuneboard.data.prepare import PreparedData, prepare_data
from tuneboard.data.shared_system import note_system
from tuneboard.distributed.context import DistContext
from tuneboard.evaluation.evaluator import score_finished_run
from tuneboard.evaluation.task import task_of
from tuneboard.evaluation.trained_rows import TrainedRows, leave_out_trained, rows_of_run
from tuneboard.hub.models import download, report_download
from tuneboard.launch.worker_host import StopRequested, report_row
from tuneboard.messages import InputError, Message
from tuneboard.model import hardware
from tuneboard.model.compiling import compile_regions, use_plain_regions
from tuneboard.model.hardware import explaining_out_of_memory
from tuneboard.model.loading import count_parameters, model_folder
from tuneboard.model.setup import Setup
from tuneboard.objectives import ObjectiveDataset, objective_for
from tuneboard.preflight import memory_estimate
from tuneboard.preflight.megatron import check_megatron
from tuneboard.preflight.report import warnings_for
from tuneboard.runs.progress import Reporter
from tuneboard.runs.provenance import Provenance, pin_revision
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run
from tuneboard.training import checkpointing, provenance, rate_trials, speed_report
from tuneboard.training.batch_source import BatchSource, PlannedBatches
from tuneboard.training.frozen_models import FrozenModels
from tuneboard.training.loop import Trainer, Validator
from tuneboard.training.online import online_batches
from tuneboard.training.reference_logprobs import fill_reference_logprobs
from tuneboard.training.streamed_batches import StreamedBatches
from tuneboard.training.trackers import Trackers

#: After a sharded run, weights that would take more than this share of one device's free memory are streamed.
_RESIDENT_SHARE = 0.8


def run_training(run: Run, reporter: Reporter, dist_context: DistContext | None = None) -> None:
    """Train or resume the run, save its model and score it. Only the main process's reporter writes."""
    recorded = settings_of(run)
    settings = pin_revision(run.path, recorded) if run.checkpoints() else recorded
    dist_context = dist_context or DistContext(hardware.pick_device(settings))
    transformers.logging.disable_progress_bar()
    hardware.limit_cached_kernels()
    hardware.keep_freed_memory(not settings.offload)

    data, trained_rows = _read_data(run, settings, reporter)
    job = _Job(recorded, with_backend(settings, data.train, dist_context), data, trained_rows, dist_context, reporter)
    if dist_context.is_main_process:
        note_system(data.renderer.tokenizer, data.train, settings)
        warnings = warnings_for(job.settings, data, dist_context.device, run)
        for notice in (*without_effect(settings).values(), *data.notices, *warnings):
            reporter.notice(notice)
    download(ModelSpec.from_settings(settings), partial(report_download, reporter))

    with Trackers(settings, reporter) as trackers, explaining_out_of_memory("training.out_of_memory"):
        with ExitStack() as resources:
            state, results = job.train(trackers, resources)
        hardware.release_memory(dist_context.device)
        if dist_context.is_main_process:
            with explaining_out_of_memory("training.scoring_out_of_memory"):
                job.publish_and_score(state, results)


def with_backend(settings: Settings, train: Examples, dist_context: DistContext) -> Settings:
    """Return the settings with `backend` decided. `auto` shards only a model that does not fit one device."""
    backend = scaling.named_backend(settings)
    if backend == "auto":
        may_shard = dist_context.is_main_process and not any(conflicts(settings, "fsdp2"))
        may_shard = may_shard and not sharding_refusal(settings, "fsdp2")
        shards = may_shard and not memory_estimate.fits_one_device(settings, train, dist_context.device)
        backend = dist_context.broadcast("fsdp2" if shards else "ddp")
    refusal = sharding_refusal(settings, backend) if backend in ("fsdp2", "deepspeed") else None
    if refusal:
        raise refusal
    decided: dict[str, Any] = {"backend": backend}
    if backend == "deepspeed":
        decided["compute_type"] = deepspeed.compute_type_in_user_file(settings)
        if deepspeed.on_nvme(settings):
            from tuneboard.backends.zero import check_nvme

            check_nvme(settings, dist_context)
    if backend == "megatron":
        check_megatron(settings)
    return settings.model_copy(update=decided)


def _read_data(run: Run, settings: Settings, reporter: Reporter) -> tuple[PreparedData, TrainedRows]:
    """Tokenize the data, and take the rows that the model has been trained on out of the held-out set."""
    reporter.phase("reading")
    on_row = partial(report_row, reporter)
    began_with = checkpointing.outdated_fingerprint(run)
    data = prepare_data(settings, objective_for(settings).encode, on_row, began_with, saves=True)
    trained_rows = rows_of_run(run, settings, data.train, on_row, began_with)
    return leave_out_trained(data, trained_rows), trained_rows


@dataclass(frozen=True)
class _Job:
    """What is known once the data has been read. It holds no model, so that memory is free again after `train`."""

    #: The settings as the run's folder has them, and as they apply: with the revision pinned and the back end decided.
    recorded: Settings
    settings: Settings
    data: PreparedData
    trained_rows: TrainedRows
    dist_context: DistContext
    reporter: Reporter

    def train(self, trackers: Trackers, resources: ExitStack) -> tuple[TrainState, dict[str, Any]]:
        """Train from the newest checkpoint or from the start. Return the last state and the training's results.

        What must be closed afterwards, such as the process of the reward functions, is added to `resources`.
        """
        settings, data, dist_context, reporter = self.settings, self.data, self.dist_context, self.reporter
        objective = objective_for(settings)
        plan = StepPlan(data.train.column("tokens"), settings)
        checkpoint = store.newest_whole(reporter.run, reporter.notice, dist_context)
        with explaining_out_of_memory("training.loading_out_of_memory"):
            # These come first, so that the policy's micro-batches are sized for the memory that they leave.
            frozen = resources.enter_context(closing(FrozenModels(settings, data, dist_context, reporter)))
            frozen.load()
            runner = self._load_policy(checkpoint, plan.total_steps)
        if settings.is_anchored:
            frozen.anchor(runner)

        state = TrainState(data_fingerprint=data.fingerprint(), tokens_version=DATA_VERSION)
        if checkpoint:
            state = checkpoint.state
        state.compute_type = runner.setup.compute_type
        resources.callback(use_plain_regions)
        not_compiled = self._compile(runner.setup, plan, checkpoint)
        state.compiled_kernels = not_compiled is None
        choices = {**self._report_choices(runner.setup), "compile_kernels": state.compiled_kernels}
        if dist_context.any(reporter.run.stop_request.exists()):
            raise StopRequested
        self._record_provenance(state.step)
        dist_context.watchdog.expect_every(settings.ddp_timeout)

        train_set = objective.dataset(data.train, data.cutoff)
        held_out = objective.dataset(data.held_out, data.cutoff)
        batch_source: BatchSource = PlannedBatches(plan, train_set, runner)
        validator: Validator | None = None
        streamed = None
        if settings.is_streamed:  # `data.train` and `plan` are then only of the stream's first rows.
            streamed = resources.enter_context(closing(StreamedBatches(settings, objective, data, runner, reporter)))
            batch_source = streamed
        if settings.stage_spec.online:
            batch_source = online = online_batches(settings, plan, data, runner, frozen, reporter)
            objective, validator = online.objective, online.validate
            held_out = objective.dataset(online.held_out, data.cutoff)
        if checkpoint:
            with explaining_out_of_memory("training.optimizer_out_of_memory"):
                checkpointing.restore_backend_state(checkpoint, runner)
            batch_source.load_state_dict(state.batch_source)
        reference_seconds = self._prepare_reference(train_set, held_out, plan, runner, resumed=checkpoint is not None)
        rate_choice: dict[str, float] = {}
        if settings.learning_rate == "auto":
            chosen = rate_trials.settle_rate(settings, checkpoint, plan, train_set, runner, reporter)
            settings = settings.model_copy(update={"learning_rate": chosen.learning_rate})
            rate_choice = {"learning_rate": chosen.learning_rate, "trial_seconds": chosen.trial_seconds}
        # A checkpoint holds the number, so that a resume goes on with it whatever has become of the other files.
        state.settings = {**to_values(self.recorded), "learning_rate": settings.peak_rate}

        if dist_context.is_main_process:
            self._commit_to_training()
        trainer = Trainer(settings, objective, batch_source, runner, data, held_out, state, reporter, validator)
        if dist_context.is_main_process:
            trackers.start(state.step)
        trainer.train()

        totals = {**self._totals(state), **rate_choice, **(streamed.results() if streamed else {})}
        if dist_context.is_main_process:
            totals |= speed_report.report(settings, runner, not_compiled, reporter)
        dist_context.watchdog.expect_every(math.inf)  # from here on the main process works alone
        # Running out of memory may have changed some choices since the start.
        return state, {**totals, "reference_seconds": reference_seconds, **choices, **runner.setup.choices()}

    def publish_and_score(self, state: TrainState, results: dict[str, Any]) -> None:
        """In the main process alone, put the model at the top of the run's folder and score it on the held-out rows."""
        data, device, run = self.data, self.dist_context.device, self.reporter.run
        settings = _on_one_device(self.settings, device)
        saved_step = checkpointing.publish_result(settings, state, data.train, device, self.reporter)
        hardware.release_memory(device)
        files.write_json(run.train_results, {**results, "saved_step": saved_step})
        if len(data.set_aside):
            score_finished_run(settings, data, device, self.reporter)

    def _load_policy(self, checkpoint: Checkpoint | None, total_steps: int) -> Runner:
        """Load the model into its back end, with the checkpoint's weights if the run can go on from them."""
        data, dist_context, reporter = self.data, self.dist_context, self.reporter
        restore, moved_paths = None, set()
        if checkpoint:
            moved_paths = checkpointing.check_resume(checkpoint, self.recorded, data, total_steps, reporter)
            restore = partial(restore_weights, checkpoint.folder)
        reporter.update(total_steps=total_steps)
        reporter.phase("loading")
        runner = start_backend(self.settings, dist_context, restore, data.train, data.held_out)
        if checkpoint and not dist_context.broadcast(Provenance.read(reporter.run.path) is not None):
            checkpointing.check_probe(checkpoint, runner, data, moved_paths)
        return runner

    def _compile(self, setup: Setup, plan: StepPlan, checkpoint: Checkpoint | None) -> Message | None:
        """Compile the element-wise kernels if that is asked for or pays. Return None, or why they are not compiled."""
        settings, wanted = self.settings, self.settings.compile_kernels
        if wanted is False:
            return Message("speed.setting", key="compile_kernels")
        if settings.backend in ("deepspeed", "megatron"):  # The trial would have to go through their own engines.
            return Message("speed.setting", key="backend")
        if wanted == "auto" and checkpoint and not checkpoint.state.compiled_kernels:
            return Message("speed.as_before")
        lengths = self.data.train.column("tokens") + settings.completion_tokens
        step_tokens = lengths.sum() * settings.completions_per_prompt / plan.steps_per_epoch
        is_required = wanted is True or checkpoint is not None
        reason = compile_regions(
            setup, self.dist_context, step_tokens / self.dist_context.size, plan.total_steps, is_required
        )
        if reason and wanted is True:
            raise InputError("speed.compile_refused", reason=reason)
        return reason

    def _report_choices(self, setup: Setup) -> dict[str, Any]:
        """Tell the user how the model is set up, and return what each `auto` became."""
        settings, device_type = self.settings, setup.scorer.device.type
        choices = {"backend": settings.backend, "num_processes": self.dist_context.size, **setup.choices()}
        if not self.dist_context.is_main_process:
            return choices

        notices = [*setup.notices, *_adapter_notices(settings, setup.scorer.model)]
        offload_to = {kind: scaling.offload_target(settings, device_type, kind) for kind in settings.offload}
        offload_to |= dict.fromkeys(deepspeed.on_nvme(settings), "disk")
        if offload_to:
            choices["offload"] = offload_to
        if device_type == "cpu" and "cpu" in offload_to.values():
            notices.append(Message("scaling.host_is_device"))
        if settings.backend == "deepspeed":
            config = deepspeed.deepspeed_config(settings, setup.compute_type, device_type)
            files.write_json(self.reporter.run.deepspeed_config, config)
            choices["zero_stage"] = config["zero_optimization"]["stage"]
            notices += deepspeed.check_user_file(settings)
        for notice in notices:
            self.reporter.notice(notice)
        print(", ".join(f"{key} {to_text(value)}" for key, value in choices.items()))
        return choices

    def _record_provenance(self, step: int) -> None:
        """Record what the run goes on from. The model must have loaded, so that all its files can be hashed."""
        settings, dist_context, reporter = self.settings, self.dist_context, self.reporter
        if dist_context.is_main_process:
            if settings.uses_reference and settings.ref_model:
                download(ModelSpec.reference(settings), partial(report_download, reporter))
            start = provenance.describe_start(reporter.run, settings, dist_context.device, dist_context.size, step)
            provenance.record(start, reporter, resumed=step > 0)
        dist_context.wait()

    def _prepare_reference(
        self, train_set: ObjectiveDataset, held_out: ObjectiveDataset, plan: StepPlan, runner: Runner, resumed: bool
    ) -> float:
        """Compute the reference model's log-probabilities, if the stage has one, and return the seconds taken."""
        settings, started = self.settings, time.perf_counter()
        if settings.stage_spec.disables_dropout and settings.finetuning_type == "lora" and settings.lora_dropout:
            self.reporter.notice(Message("stage.dropout_off", stage=settings.stage))
        # An online stage's completions do not exist yet, and ASFT's distributions are too large to store.
        if settings.uses_reference and not (settings.stage_spec.online or settings.is_anchored):
            planned = plan.examples_used()
            if settings.is_streamed and settings.learning_rate != "auto":  # Only rate trials train on the sample.
                planned = planned[:0]
            renderer, reporter = self.data.renderer, self.reporter
            fill_reference_logprobs(settings, train_set, held_out, planned, runner, renderer, reporter, resumed)
        return time.perf_counter() - started

    def _commit_to_training(self) -> None:
        """Now that nothing can refuse the run, keep its settings and remove the results of an earlier end."""
        run = self.reporter.run
        run.commit_resume()
        self.trained_rows.write(run.path)
        task_of(self.data.train).write(run.path)
        for outdated in (run.train_results, run.eval_results, run.predictions):
            outdated.unlink(missing_ok=True)

    def _totals(self, state: TrainState) -> dict[str, Any]:
        peaks = self.dist_context.gather(hardware.peak_memory(self.dist_context.device))
        updates = state.step - state.skipped_steps
        return {
            "train_loss": state.loss_sum / updates if updates else None,
            "tokens_per_second": state.total_tokens / state.train_seconds,
            "peak_memory_bytes": max(peaks),
            "peak_memory_bytes_by_rank": peaks,
            "steps": state.step,
            "skipped_steps": state.skipped_steps,
            **({"tokens_changed_at_step": state.tokens_changed_at} if state.tokens_changed_at else {}),
            "total_tokens": state.total_tokens,
            "train_seconds": state.train_seconds,
        }


def _adapter_notices(settings: Settings, model: Any) -> list[Message]:
    """Say what becomes of the adapters that the run starts with."""
    notices = []
    if (model_folder(ModelSpec.from_settings(settings)) / "adapter_config.json").is_file():
        notices.append(Message("model.adapter_beside", name=settings.model_name_or_path))
    if settings.create_new_adapter and settings.adapter_name_or_path:
        notices.append(Message("method.stacked", names=settings.adapter_name_or_path))
    if settings.continued_adapter:
        config = model.active_peft_config
        sizes = {"rank": getattr(config, "r", "-"), "alpha": getattr(config, "lora_alpha", "-")}
        notices.append(Message("training.adapter_continued", name=settings.continued_adapter, **sizes))
    return notices


def _on_one_device(settings: Settings, device: torch.device) -> Settings:
    """Return how the main process runs the model after training: weights that fit only when sharded are streamed."""
    if settings.backend not in scaling.SHARDED:
        return settings
    if quantization_of(settings):  # it cannot be streamed, and every process has loaded it whole before
        return settings.model_copy(update={"offload": ()})
    dtype = hardware.DTYPES[hardware.precisions(settings.compute_type, device)[0]]
    weight_bytes = count_parameters(ModelSpec.from_settings(settings)) * dtype.itemsize
    offload = ("weights",) if weight_bytes > _RESIDENT_SHARE * hardware.free_memory(device) else ()
    return settings.model_copy(update={"offload": offload})
