"""Where the training loop gets each step's groups."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from tuneboard.backends.runner import ForwardRunner
from tuneboard.data.examples import Indices
from tuneboard.data.plan import Step, StepPlan
from tuneboard.data.tokens import Group
from tuneboard.messages import InputError
from tuneboard.objectives import ObjectiveDataset


@dataclass(frozen=True)
class StepBatch:
    """The global batch of one step."""

    #: With the extras that the objective reads.
    groups: list[Group]
    #: How many epochs are done once this step is.
    epoch: float
    #: What the source itself has to log, such as the rewards of the completions that it sampled.
    metrics: dict[str, float] = field(default_factory=dict)
    #: The groups of each update, where a step is not one update on all of them. PPO goes over its batch several times.
    minibatches: list[list[Group]] | None = None
    #: Each group's index among the training examples, unless the groups were sampled.
    examples: Indices | None = None


class BatchError(InputError):
    """Something of the user's, such as a reward function, failed while a batch was made. The model is unharmed."""


class BatchSource(Protocol):
    """All that the loop knows about its data. Every process has one, and gets the same batches from it."""

    total_steps: int
    steps_per_epoch: int

    def next_batch(self) -> StepBatch:
        """Return the next step's batch. This is called after the previous update, so it may use the policy."""

    def state_dict(self) -> dict[str, Any]:
        """Return what a checkpoint must store, as JSON, for the batches to go on from here."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class PlannedBatches:
    """The batch source that takes each step's examples from a step plan."""

    def __init__(self, plan: StepPlan, dataset: ObjectiveDataset, policy: ForwardRunner) -> None:
        self.total_steps = plan.total_steps
        self.steps_per_epoch = plan.steps_per_epoch
        self._plan = plan
        self._dataset = dataset
        self._policy = policy
        self._steps_done = 0
        self._remaining: Iterator[Step] = plan.steps()

    def next_batch(self) -> StepBatch:
        step = next(self._remaining)
        self._steps_done = step.number
        return StepBatch(self._dataset.groups(step.examples, self._policy), step.epoch, examples=step.examples)

    def state_dict(self) -> dict[str, Any]:
        return {"steps_done": self._steps_done}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._steps_done = state["steps_done"]
        self._remaining = self._plan.steps(after=self._steps_done)
