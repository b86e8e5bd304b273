"""The one training loop, and the log of its steps.

`Trainer.train` is the loop and `Trainer._train_step` is one step. The `learning_rate` setting becomes each parameter
group's base rate in `optim.groups.plan_groups`. At each step the schedule gives `lr_factor`, and the back end sets the
optimizer's rates to the base rates times that factor, in `backends.data_parallel.set_learning_rates`.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tuneboard.backends.interface import Loss, StepResult
from tuneboard.backends.runner import Runner
from tuneboard.checkpoint.store import TrainState
from tuneboard.config.schema import Settings
from tuneboard.data.micro_batches import Batch
from tuneboard.data.plan import interval_in_steps, validation_interval
from tuneboard.data.prepare import PreparedData
from tuneboard.data.tokens import Group
from tuneboard.launch.worker_host import StopRequested
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.model.hardware import peak_memory
from tuneboard.model.moe_aux_loss import MoeAuxLoss
from tuneboard.model.parity_check import rounding_tolerance
from tuneboard.model.scorer import TokenOutputs
from tuneboard.objectives import Objective, ObjectiveDataset
from tuneboard.optim.optimizers import build_schedule
from tuneboard.runs import logs
from tuneboard.runs.progress import Reporter
from tuneboard.training.batch_source import BatchError, BatchSource, StepBatch
from tuneboard.training.checkpointing import Checkpointer
from tuneboard.training.out_of_memory import OutOfMemoryRecovery
from tuneboard.training.row_loss_recorder import RowLossRecorder
from tuneboard.training.validation import evaluate_sums, validate

#: The run fails at this many consecutive steps whose loss or gradient is not finite.
MAX_SKIPPED_IN_A_ROW = 3
#: Each replica starts this much further along the CPU's random stream than the one before.
_REPLICA_STRIDE = 1009
#: In fp32 a long completion's log-probabilities may differ by this much between sampling and training, by rounding.
_LEAST_DRIFT_TOLERANCE = 1e-3

#: Measures the model on the held-out rows. It is told how many are done, and returns values that include `eval_loss`.
Validator = Callable[[Callable[[int], None]], dict[str, float]]


@dataclass(frozen=True)
class StepReport:
    """What one step did."""

    #: Those that the last update was made on.
    groups: list[Group]
    epoch: float
    result: StepResult
    learning_rate: float
    #: The objective's own metrics.
    metrics: dict[str, float]


class Trainer:
    """Runs the optimizer steps that remain after `state.step`. Every process of a run has one."""

    def __init__(
        self,
        settings: Settings,
        objective: Objective,
        batch_source: BatchSource,
        runner: Runner,
        data: PreparedData,
        held_out: ObjectiveDataset,
        state: TrainState,
        reporter: Reporter,
        validator: Validator | None = None,
    ) -> None:
        self._settings = settings
        self._objective = objective
        self._batch_source = batch_source
        self._runner = runner
        self._validator = validator or partial(validate, runner, held_out, data.renderer, settings)
        self._has_reported_drift = False
        self._held_out = held_out
        self._state = state
        self._reporter = reporter
        self._recovery = OutOfMemoryRecovery(settings, runner, reporter)

        total_steps = batch_source.total_steps
        self._log_every = interval_in_steps(settings.logging_steps, total_steps, batch_source.steps_per_epoch)
        self._validate_every = validation_interval(settings, total_steps, batch_source.steps_per_epoch)
        self._moe_aux_loss = MoeAuxLoss(runner.setup.scorer, settings)
        self._schedule = build_schedule(settings, total_steps)
        self._log = StepLog(reporter, state, total_steps, runner.setup.scorer.device)
        self._row_losses = RowLossRecorder(settings.stage_spec, data.train, state.step, reporter)
        self._checkpointer = Checkpointer(settings, state, runner, batch_source, data, reporter)

    def train(self) -> None:
        """Train until the last step or early stopping, and end with a checkpoint of that step.

        On a request to stop, save at the end of the step and raise `StopRequested`.
        """
        state, total_steps = self._state, self._batch_source.total_steps
        while state.step < total_steps and not self._stops_early():
            if state.only_model:
                raise InputError("checkpoint.only_model", name=f"checkpoint-{state.step}")
            with self._recovery.during_step(state.step + 1):
                self._step_validate_and_save()

        if state.step < total_steps:
            self._reporter.notice(Message("training.stopped_early", step=state.step, best=state.best_step))
        self._checkpointer.finish()

    def _step_validate_and_save(self) -> None:
        state = self._state
        report = self._train_step()

        is_last = state.step == self._batch_source.total_steps
        stop_requested = self._runner.dist_context.any(self._reporter.run.stop_request.exists())
        always_logged = state.step == 1 or is_last or stop_requested or not report.result.applied
        self._log.step(report, write_line=always_logged or state.step % self._log_every == 0)
        if state.skipped_in_a_row:
            self._report_not_finite(is_last)
        self._check_drift(report.metrics.get("sampler_drift", 0.0))

        on_schedule = state.step % self._validate_every == 0
        if len(self._held_out.examples) and (is_last or on_schedule):
            self._validate(report.epoch, on_schedule)

        is_last = is_last or self._stops_early()
        if is_last and report.groups:  # no later step would show that this update has wrecked the model
            self._require_finite(evaluate_sums(self._runner, self._objective, report.groups[:1])[0].item())
        # Were the next failure to go back before this step, the run would repeat all the steps between once more.
        has_recovered = state.step in self._recovery.failed_steps and not state.skipped_in_a_row
        if is_last or stop_requested or has_recovered or self._checkpointer.is_due():
            self._checkpointer.save()
        if stop_requested:
            raise StopRequested

    def _train_step(self) -> StepReport:
        """Get the next batch, update the model with it, and advance the state."""
        state = self._state
        self._reporter.phase("training")
        started = time.perf_counter()

        batch = self._next_batch()
        self._row_losses.begin_step(batch)
        lr_factor = self._schedule(state.step)
        results: list[StepResult] = []
        all_metrics, trained = [], []
        for groups in batch.minibatches or [batch.groups]:
            denominator = sum(map(self._objective.weight, groups))
            useful = list(filter(self._objective.has_gradient, groups))
            if denominator and useful:
                results.append(self._update(useful, denominator, lr_factor, is_first=not results))
                all_metrics.append(self._objective.metrics(results[-1].metric_sums, denominator))
                self._row_losses.record(state.step + 1, results[-1])
                trained = useful
        if results:
            losses, norms = [update.loss for update in results], [update.grad_norm for update in results]
            result = StepResult(fmean(losses), fmean(norms), all(update.applied for update in results))
            metrics = {key: fmean(each[key] for each in all_metrics) for key in all_metrics[0]}
        else:  # there is nothing to learn from, which is no error
            nothing = 0.0 if self._settings.stage_spec.online else math.nan  # equal rewards do give a loss, of 0
            result, metrics = StepResult(loss=nothing, grad_norm=nothing, applied=False), {}

        state.step += 1
        state.batch_source = self._batch_source.state_dict()
        state.closing_eval_loss = None
        state.total_tokens += sum(len(tokens) for group in batch.groups for tokens in group)
        state.train_seconds += time.perf_counter() - started
        if result.applied:
            state.loss_sum += result.loss
        else:
            state.skipped_steps += 1
        not_finite = bool(results) and not result.applied
        state.skipped_in_a_row = state.skipped_in_a_row + 1 if not_finite else 0
        learning_rate = self._settings.peak_rate * lr_factor
        return StepReport(trained, batch.epoch, result, learning_rate, {**batch.metrics, **metrics})

    def _next_batch(self) -> StepBatch:
        try:
            return self._batch_source.next_batch()
        except BatchError:
            self._checkpointer.save_unsaved_steps()
            raise

    def _update(self, groups: list[Group], denominator: int, lr_factor: float, is_first: bool) -> StepResult:
        """Run forward, backward and the optimizer. If memory runs out, try again with smaller micro-batches."""
        step = self._state.step + 1
        loss = Loss(self._objective.outputs, self._loss_sums)

        def attempt() -> StepResult:
            self._seed(step)
            return self._runner.step(groups, loss, denominator, lr_factor)

        result = self._recovery.update(step, groups, attempt)
        if result is None:
            if is_first:  # or the weights are halfway through a step
                self._checkpointer.save_unsaved_steps()
            raise ExplainedError("training.out_of_memory")
        return result

    def _loss_sums(self, outputs: TokenOutputs, batch: Batch) -> Tensor:
        """Return the objective's sums for one micro-batch, with a mixture of experts' auxiliary loss added."""
        sums = self._row_losses.with_row_losses(self._objective.loss_sums(outputs, batch), outputs, batch)
        aux_loss = self._moe_aux_loss.take(outputs)
        if aux_loss is None:
            return sums
        # The step gets the mean over its micro-batches, each counting for its share of the denominator.
        weight = sum(map(self._objective.weight, batch.groups))
        return torch.cat([sums[:1] + aux_loss * weight, sums[1:]])

    def _seed(self, step: int) -> None:
        """Seed torch from the step's number, so that a resume repeats dropout with no random state to restore."""
        seed = int(np.random.SeedSequence([self._settings.seed, step]).generate_state(1)[0])
        torch.manual_seed(seed)
        # Replicas draw different dropout, while `torch.initial_seed()` stays the step's for NEFTune.
        replica = self._runner.backend.replica
        if replica:
            torch.rand(_REPLICA_STRIDE * replica)
            torch.cuda.manual_seed(seed + replica)

    def _report_not_finite(self, is_last: bool) -> None:
        if is_last or self._state.skipped_in_a_row >= MAX_SKIPPED_IN_A_ROW:
            raise ExplainedError("training.not_finite", step=self._state.step)
        self._reporter.notice(Message("training.step_skipped", step=self._state.step))

    def _check_drift(self, drift: float) -> None:
        """Say so, once, if the sampler's log-probabilities differ from the trainer's by more than rounding explains."""
        if not drift or self._has_reported_drift:
            return
        tolerance = rounding_tolerance(self._runner.setup.scorer.dtype, self._settings.quantization_bit)
        if drift > max(tolerance, _LEAST_DRIFT_TOLERANCE):
            self._reporter.notice(Message("online.drift", step=self._state.step, difference=f"{drift:.2g}"))
            self._has_reported_drift = True

    def _validate(self, epoch: float, on_schedule: bool) -> None:
        on_rows = partial(self._reporter.phase, "validating", total=len(self._held_out.examples))
        try:
            scores = self._validator(on_rows)
        except BatchError:
            self._checkpointer.save_unsaved_steps()
            raise
        self._state.record_validation(scores["eval_loss"], on_schedule)
        self._log.validation(epoch, scores)
        self._require_finite(scores["eval_loss"])

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise ExplainedError("training.not_finite", step=self._state.step)

    def _stops_early(self) -> bool:
        return self._state.evaluations_since_best >= (self._settings.early_stopping_steps or math.inf)


class StepLog:
    """Reports progress to trainer_log.jsonl, the console and the page."""

    def __init__(self, reporter: Reporter, state: TrainState, total_steps: int, device: torch.device) -> None:
        self._reporter = reporter
        self._state = state
        self._total_steps = total_steps
        self._device = device
        self._first_step = state.step
        self._started = time.monotonic()
        if reporter.writes:
            logs.rewind(reporter.run.step_log, state.step)
        _, lowest_loss = state.lowest_validation()
        reporter.update(current_steps=state.step, total_steps=total_steps, best_eval_loss=lowest_loss)

    def step(self, report: StepReport, write_line: bool) -> None:
        """Update the run's progress after a step, and also log the step if `write_line` is set."""
        state, result = self._state, report.result
        speed = state.total_tokens / state.train_seconds
        seconds_per_step = (time.monotonic() - self._started) / (state.step - self._first_step)
        self._reporter.update(
            current_steps=state.step,
            loss=result.loss if math.isfinite(result.loss) else None,
            tokens_per_second=speed,
            seconds_left=seconds_per_step * (self._total_steps - state.step),
            memory_bytes=peak_memory(self._device),
        )
        if not (write_line and self._reporter.writes):
            return
        values = {"loss": result.loss, "grad_norm": result.grad_norm, "lr": report.learning_rate, **report.metrics}
        if not result.applied:
            values["skipped"] = True
        self._append(report.epoch, values)
        reward = f"  reward {values['reward']:.4f}" if "reward" in values else ""
        print(
            f"step {state.step}/{self._total_steps}{reward}  loss {result.loss:.4f}  grad_norm {result.grad_norm:.3f}"
            f"  lr {report.learning_rate:.2e}  {speed:,.0f} tokens/s"
        )

    def validation(self, epoch: float, scores: dict[str, float]) -> None:
        if not self._reporter.writes:
            return
        self._append(epoch, scores)
        _, lowest_loss = self._state.lowest_validation()
        self._reporter.update(best_eval_loss=lowest_loss)
        shown = "  ".join(f"{key} {value:.4f}" for key, value in scores.items())
        print(f"step {self._state.step}/{self._total_steps}  {shown}")

    def _append(self, epoch: float, values: dict[str, Any]) -> None:
        state = self._state
        progress = {"current_steps": state.step, "total_steps": self._total_steps, "epoch": round(epoch, 6)}
        totals = {"total_tokens": state.total_tokens, "train_seconds": state.train_seconds}
        logs.append_line(self._reporter.run.step_log, {**progress, **values, **totals})
