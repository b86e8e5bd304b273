"""What a training run does when memory runs out: it repeats the step with less, or ends with advice.

A step is repeated on the spot if no process is left inside a collective, which holds for one process and for DDP with
an adapter. Otherwise the processes cannot get back in step. The step's number is then written down and the run ends.
Its next start, which the worker makes at once on one machine, runs that step with the least memory that it can.
An optimizer that updates during backward ends the run in the same way, since some weights have changed by then.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from tuneboard import files
from tuneboard.backends.interface import MicroBatchOutOfMemoryError, StepResult
from tuneboard.backends.runner import Runner
from tuneboard.config.schema import Settings
from tuneboard.data.tokens import Group
from tuneboard.launch.watchdog import RESUME_WITH_LESS
from tuneboard.messages import ExplainedError, Message
from tuneboard.model.hardware import is_out_of_memory
from tuneboard.runs.progress import Reporter

#: A run may end this often for want of memory. Each further time halves the micro-batches of all its steps.
_ENDINGS_AT_FULL_SIZE = 2


class OutOfMemoryRecovery:
    """Gives the steps that need it less memory. Every process has one, and they all decide alike."""

    def __init__(self, settings: Settings, runner: Runner, reporter: Reporter) -> None:
        self._setup = runner.setup
        self._reporter = reporter
        self._may_checkpoint = settings.gradient_checkpointing == "auto"
        self._may_split = not settings.updates_in_backward
        self._may_lose_step = runner.dist_context.size > 1 or runner.setup.scorer.in_lockstep or not self._may_split
        self._has_repeated = False

        # What did not fit one set-up says nothing about another.
        keys = ("backend", "zero_stage", "offload", "micro_batch_tokens", "gradient_checkpointing")
        self._set_up = repr([runner.dist_context.size, *(getattr(settings, key) for key in keys)])
        stored = runner.dist_context.broadcast(files.read_json(reporter.run.out_of_memory_steps))
        #: The steps at which earlier starts of this run have ended.
        self.failed_steps: list[int] = stored["steps"] if stored.get("set_up") == self._set_up else []
        if len(self.failed_steps) > _ENDINGS_AT_FULL_SIZE:
            self._shrink_every_step(halvings=len(self.failed_steps) - _ENDINGS_AT_FULL_SIZE)

    @contextmanager
    def during_step(self, step: int) -> Iterator[None]:
        """Enclose a step with its validation and its checkpoint, after which the micro-batches are full size again."""
        try:
            yield
        except Exception as error:
            if not (is_out_of_memory(error) and self._may_lose_step) or step in self.failed_steps:
                raise
            # Several processes may write this at once, and all write the same.
            content = {"format_version": 1, "set_up": self._set_up, "steps": [*self.failed_steps, step]}
            files.write_json(self._reporter.run.out_of_memory_steps, content)
            raise ExplainedError(RESUME_WITH_LESS, step=step) from error
        if self._setup.end_step():
            self._reporter.notice(Message("training.smaller_passes", step=step))

    def update(self, step: int, groups: list[Group], attempt: Callable[[], StepResult]) -> StepResult | None:
        """Call `attempt` with less and less memory until it fits. If it never does, return None."""
        if step in self.failed_steps:  # each further try would cost a start of the run
            while self._setup.shrink(groups, self._may_checkpoint, self._may_split):
                self._report_repeat(step)
        while True:
            try:
                return attempt()
            except MicroBatchOutOfMemoryError:
                pass  # handled below, where the traceback no longer holds the micro-batch's tensors
            if not self._setup.shrink(groups, self._may_checkpoint, self._may_split):
                return None
            self._report_repeat(step)

    def _report_repeat(self, step: int) -> None:
        if not self._has_repeated:
            self._reporter.notice(Message("training.step_repeated", step=step))
        self._has_repeated = True

    def _shrink_every_step(self, halvings: int) -> None:
        setup = self._setup
        tokens = max(1, setup.budget.tokens >> halvings)
        setup.budget = replace(setup.budget, tokens=tokens, most_tokens=tokens)
        if self._may_checkpoint and setup.scorer.can_checkpoint:
            setup.scorer.set_checkpointing()
            setup.budget = replace(setup.budget, checkpointing=True, uncheckpointed_layers=0)
        self._reporter.notice(Message("training.smaller_passes", step=self.failed_steps[-1]))
