"""Chooses the number that `learning_rate: auto` stands for, by three short trials around the rule's rate.

A trial trains the run's own model for a few steps, and measures the loss on other training rows. The back end then
starts over from a snapshot on disk, so the run that follows is exactly the one that the chosen number would give.
Every process makes each call, and they all see the same losses.
"""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import torch

from tuneboard.backends.interface import Loss
from tuneboard.backends.runner import Runner
from tuneboard.checkpoint.store import Checkpoint
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_values
from tuneboard.data.examples import Indices
from tuneboard.data.plan import StepPlan
from tuneboard.launch.worker_host import StopRequested
from tuneboard.messages import ExplainedError
from tuneboard.model.hardware import keeping_random_state
from tuneboard.objectives import ObjectiveDataset
from tuneboard.offload.snapshot import Snapshot
from tuneboard.optim.rate_rule import rounded, starting_rate
from tuneboard.runs.chosen_rate import ChosenRate, NoTrials
from tuneboard.runs.progress import Reporter
from tuneboard.runs.provenance import hash_of_settings
from tuneboard.training.out_of_memory import OutOfMemoryRecovery
from tuneboard.training.validation import evaluate_sums

_TRIALS = 3
#: The ratio between the rates of neighbouring trials.
_SPACING = 3.0
#: A trial has one step for this many of the run's, and scores this many batches for each of its steps. Scoring a batch
#: costs about 0.4 steps, so the three trials add 3 * (1 + 0.4 * 0.4) / 40, or 8.7%, to the run.
_RUN_STEPS_PER_TRIAL_STEP, _SCORED_PER_STEP = 40, 0.4
_FEWEST_STEPS, _MOST_STEPS = 5, 50
_WARMUP_SHARE = 0.3
#: To `OutOfMemoryRecovery` all the trials are this one step, before the run's first.
_STEP_OF_TRIALS = 0


def settle_rate(
    settings: Settings,
    checkpoint: Checkpoint | None,
    plan: StepPlan,
    dataset: ObjectiveDataset,
    runner: Runner,
    reporter: Reporter,
) -> ChosenRate:
    """Choose the rate, or take up the one that was chosen before. Give it to the back end, record it and report it."""
    stored = ChosenRate.read(reporter.run)
    shared = runner.dist_context.broadcast(asdict(stored) if stored else None)
    chosen = ChosenRate(**shared) if shared else None
    if checkpoint:
        trained_at = float(checkpoint.state.settings["learning_rate"])
        if not chosen or chosen.learning_rate != trained_at:
            chosen = ChosenRate(trained_at, "checkpoint")
    else:
        identity = hash_of_settings({**to_values(settings), "tokens": dataset.examples.fingerprint()})
        if not chosen or chosen.chosen_for != identity:
            if reporter.writes:
                reporter.run.chosen_rate.unlink(missing_ok=True)
            chosen = replace(_choose(settings, plan, dataset, runner, reporter), chosen_for=identity)

    runner.backend.set_learning_rate(chosen.learning_rate)
    if reporter.writes:
        chosen.write(reporter.run)
    reporter.notice(chosen.explanation())
    return chosen


def _choose(
    settings: Settings, plan: StepPlan, dataset: ObjectiveDataset, runner: Runner, reporter: Reporter
) -> ChosenRate:
    rule_rate = starting_rate(settings, runner.setup.scorer.model)
    obstacle = why_no_trials(settings, plan) or ("hidden_state" if _has_hidden_state(settings, runner) else None)
    if obstacle:
        return ChosenRate(rule_rate, "rule", rule_rate, obstacle)

    started = time.perf_counter()
    reporter.phase("trials")
    snapshot = _take_snapshot(runner)
    if snapshot is None:
        return ChosenRate(rule_rate, "rule", rule_rate, "no_disk")
    trained, scored = _trial_batches(plan, dataset.examples.column("tokens"))
    recovery = OutOfMemoryRecovery(settings, runner, reporter)
    trials = _Trials(settings.seed, dataset, trained, scored, runner, snapshot, recovery, reporter)

    loss_scale, device = runner.backend.loss_scale, runner.dist_context.device
    with keeping_random_state(device), recovery.during_step(_STEP_OF_TRIALS):
        losses = search(rule_rate, trials.loss_at)
    runner.setup.end_step()  # or running out of memory here would count towards keeping micro-batches small
    runner.backend.loss_scale = loss_scale
    runner.step_flops = runner.step_seconds = 0.0

    listed = [{"learning_rate": rate, "loss": loss if loss < math.inf else None} for rate, loss in losses.items()]
    seconds = time.perf_counter() - started
    return ChosenRate(best_rate(losses), "trials", rule_rate, None, listed, len(trained), seconds)


def search(rule_rate: float, loss_at: Callable[[float], float]) -> dict[float, float]:
    """Try the rule's rate, a lower one, and the next beyond the better of them. Return the losses by rising rate.

    So the search reaches further down than up. A rate that is too low wastes some of a run, and one that is too high
    wastes all of it.
    """
    lower = rounded(rule_rate / _SPACING)
    losses = {rate: loss_at(rate) for rate in (rule_rate, lower)}
    third = rounded(rule_rate * _SPACING if losses[rule_rate] < losses[lower] else lower / _SPACING)
    losses[third] = loss_at(third)
    return dict(sorted(losses.items()))


def best_rate(losses: Mapping[float, float]) -> float:
    """Return the rate at the bottom of the curve through the losses of three rising rates, which `search` gave."""
    (lowest_rate, below), (middle_rate, middle), (_, above) = losses.items()
    if below <= min(middle, above):
        return lowest_rate
    if above < middle:
        offset = 0.5  # A few steps reward a speed that a whole run does not need, so go only halfway.
    elif max(below, above) < math.inf:
        offset = (below - above) / (2 * (below - 2 * middle + above))  # The parabola's, at most half a spacing.
    else:
        offset = 0.0
    # In quarters, so that the rounding of another device or back end hardly ever changes the choice.
    return rounded(middle_rate * _SPACING ** (round(4 * offset) / 4))


def why_no_trials(settings: Settings, plan: StepPlan) -> NoTrials | None:
    """Return what rules trials out, as far as that can be told without the model."""
    if settings.stage_spec.online:
        return "online"
    if plan.total_steps < _FEWEST_STEPS * _RUN_STEPS_PER_TRIAL_STEP:
        return "short_run"
    return "few_rows" if _steps_per_trial(plan) < _FEWEST_STEPS else None


def _steps_per_trial(plan: StepPlan) -> int:
    """A trial's batches all come from one epoch, so that it is scored on rows that it has not trained on."""
    in_one_epoch = int(plan.steps_per_epoch / (1 + _SCORED_PER_STEP))
    return min(plan.total_steps // _RUN_STEPS_PER_TRIAL_STEP, in_one_epoch, _MOST_STEPS)


def _trial_batches(plan: StepPlan, lengths: Indices) -> tuple[list[Indices], list[Indices]]:
    """Return the batches that each trial trains on, and those that it is scored on.

    They are the first epoch's that are nearest to the mean in tokens, so that a few long rows cannot make trials dear.
    """
    steps = _steps_per_trial(plan)
    batches = [step.examples for step in islice(plan.steps(), plan.steps_per_epoch)]
    tokens = np.array([lengths[batch].sum() for batch in batches])
    nearest = np.argsort(np.abs(tokens - tokens.mean()), kind="stable")
    typical = [batches[index] for index in nearest[: steps + int(steps * _SCORED_PER_STEP)]]
    return typical[:steps], typical[steps:]


def _has_hidden_state(settings: Settings, runner: Runner) -> bool:
    """Say whether a forward pass changes something that a snapshot does not hold.

    These are FP8's history of scales, BatchNorm's statistics, and the longest sequence that dynamic RoPE has seen.
    """
    return settings.fp8 or any(
        getattr(module, "track_running_stats", False) or "dynamic" in str(getattr(module, "rope_type", ""))
        for module in runner.setup.scorer.modules()
    )


def _take_snapshot(runner: Runner) -> Snapshot | None:
    """Return None, in every process, if any of them has no room for its snapshot."""
    try:
        snapshot = runner.backend.snapshot()
    except OSError:
        snapshot = None
    return None if runner.dist_context.any(snapshot is None) else snapshot


@dataclass
class _Trials:
    """Runs trials that differ only in their rate: they have the same batches and the same dropout."""

    seed: int
    dataset: ObjectiveDataset
    trained: list[Indices]
    scored: list[Indices]
    runner: Runner
    snapshot: Snapshot
    recovery: OutOfMemoryRecovery
    reporter: Reporter
    batches_done: int = 0

    def loss_at(self, learning_rate: float) -> float:
        """Run one trial and undo it. Return its loss, which is infinite if it diverged."""
        self.runner.backend.set_learning_rate(learning_rate)
        torch.manual_seed(self.seed)
        stayed_finite = all(map(self._step, self.trained, _schedule(len(self.trained))))
        loss = self._score() if stayed_finite else math.inf
        self.runner.backend.start_over(self.snapshot)
        return loss if math.isfinite(loss) else math.inf

    def _step(self, examples: Indices, lr_factor: float) -> bool:
        """Take one optimizer step, and return whether its loss and its gradient were finite."""
        self._report_batch()
        objective = self.dataset.objective
        groups = self.dataset.groups(examples, self.runner)
        denominator = sum(map(objective.weight, groups))
        useful = list(filter(objective.has_gradient, groups))
        if not (denominator and useful):
            return True
        loss = Loss(objective.outputs, objective.loss_sums)
        attempt = partial(self.runner.step, useful, loss, denominator, lr_factor)
        result = self.recovery.update(_STEP_OF_TRIALS, useful, attempt)
        if result is None:
            raise ExplainedError("training.out_of_memory")
        return result.applied

    def _score(self) -> float:
        objective, loss_sum, denominator = self.dataset.objective.for_scoring(), 0.0, 0
        for examples in self.scored:
            self._report_batch()
            groups = self.dataset.groups(examples, self.runner)
            loss_sum += evaluate_sums(self.runner, objective, groups)[0].item()
            denominator += sum(map(objective.weight, groups))
        return loss_sum / max(denominator, 1)

    def _report_batch(self) -> None:
        """Show the progress, and obey Stop. There is nothing to save yet."""
        if self.runner.dist_context.any(self.reporter.run.stop_request.exists()):
            raise StopRequested
        self.reporter.phase("trials", self.batches_done, _TRIALS * (len(self.trained) + len(self.scored)))
        self.batches_done += 1


def _schedule(steps: int) -> list[float]:
    """Return each step's factor on the rate. Like a whole run, a trial warms up and then decays."""
    warmup = math.ceil(steps * _WARMUP_SHARE)
    return [min((done + 1) / warmup, 1.0, (steps + 1 - done) / (steps + 1 - warmup)) for done in range(steps)]
