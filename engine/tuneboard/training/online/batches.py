"""What the batch sources of all online stages share: following the step plan, and sampling from the policy."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np

from tuneboard.backends.runner import Runner
from tuneboard.backends.weight_source import whole_numel
from tuneboard.config import scaling
from tuneboard.config.inference_options import Sampling
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.plan import Step, StepPlan
from tuneboard.data.prepare import PreparedData
from tuneboard.messages import InputError, Message
from tuneboard.model.hardware import explaining_out_of_memory, free_memory
from tuneboard.objectives import Objective, objective_for
from tuneboard.objectives.rollouts import Rollout, held_out_sample, sample_rollouts, training_sampling
from tuneboard.runs import rollouts as rollouts_file
from tuneboard.runs.progress import Reporter
from tuneboard.training.batch_source import BatchError, StepBatch
from tuneboard.training.frozen_models import FrozenModels

#: A sharded model is gathered for sampling if all its weights take at most this share of the free memory.
_GATHERED_SHARE = 0.5

_Result = TypeVar("_Result")


class OnlineBatches(ABC):
    """All processes share the sampling, and each gets all the completions."""

    def __init__(
        self,
        settings: Settings,
        plan: StepPlan,
        data: PreparedData,
        policy: Runner,
        frozen: FrozenModels,
        reporter: Reporter,
    ) -> None:
        self.total_steps = plan.total_steps
        self.steps_per_epoch = plan.steps_per_epoch
        self.objective: Objective = objective_for(settings)
        self.held_out = held_out_sample(data.held_out, settings)
        self._settings = settings
        self._plan = plan
        self._data = data
        self._policy = policy
        self._frozen = frozen
        self._reporter = reporter
        self._dist_context = policy.dist_context
        self._temperature = settings.online.temperature
        self._steps_done = 0
        self._remaining = plan.steps()
        self._has_rewound = False
        self._noticed: set[str] = set()
        self._gathers = self._can_gather()

    def next_batch(self) -> StepBatch:
        if self._reporter.writes and not self._has_rewound:
            rollouts_file.rewind(self._reporter.run.rollouts, self._steps_done)
            self._has_rewound = True
        step = next(self._remaining)
        batch = self._batch_for(step)
        self._steps_done = step.number
        return batch

    def state_dict(self) -> dict[str, Any]:
        return {"steps_done": self._steps_done}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._steps_done = state["steps_done"]
        self._remaining = self._plan.steps(after=self._steps_done)

    @abstractmethod
    def validate(self, on_rows: Callable[[int], None]) -> dict[str, float]:
        """Measure the policy on `held_out`, and return the values of a validation line."""

    @abstractmethod
    def _batch_for(self, step: Step) -> StepBatch: ...

    def _sample(self, examples: Examples, count: int, sampling: Sampling, step: int) -> list[Rollout]:
        """Sample from the policy as it is now. The engine's cache is gone again when this returns."""
        settings, policy, scorer = self._settings, self._policy, self._policy.setup.scorer
        with ExitStack() as stack:
            stack.enter_context(explaining_out_of_memory("online.out_of_memory"))
            if settings.offload:
                stack.enter_context(policy.backend.offloaded_model(weights=False))
                stack.enter_context(self._frozen.offloaded())
            stack.enter_context(policy.backend.sampling(self._gathers))
            stack.callback(setattr, scorer, "in_lockstep", scorer.in_lockstep)
            scorer.in_lockstep = scorer.in_lockstep and not self._gathers
            return sample_rollouts(
                policy.setup,
                self._data.renderer,
                examples,
                count,
                sampling,
                (settings.seed, step),
                self._dist_context,
                lambda _: self._dist_context.watchdog.beat(),
                settings.per_device_eval_batch_size,
                self._notice_once,
            )

    def _notice_once(self, message: Message) -> None:
        """Pass on the first notice of each kind. Every step would give it again."""
        if message.key not in self._noticed:
            self._reporter.notice(message)
        self._noticed.add(message.key)

    def _sample_to_train(self, examples: Examples, step: Step) -> tuple[list[Rollout], dict[str, float]]:
        """Return a step's rollouts, and what is logged about them."""
        settings, started = self._settings, time.perf_counter()
        rollouts = self._sample(examples, settings.completions_per_prompt, training_sampling(settings), step.number)
        completions = [rollout.completion for rollout in rollouts]
        return rollouts, {
            "completion_length": float(np.mean([len(completion.ids) for completion in completions])),
            "cut_off_share": float(np.mean([completion.finish_reason == "length" for completion in completions])),
            # The mean surprise of sampled tokens estimates the entropy, and needs no pass over the vocabulary.
            "entropy": -float(np.concatenate([completion.logprobs for completion in completions]).mean()),
            "sampling_seconds": time.perf_counter() - started,
        }

    def _greedy(self) -> Sampling:
        return Sampling(max_new_tokens=self._settings.online.max_new_tokens)

    def _record(self, lines: Iterator[dict[str, Any]]) -> None:
        if self._reporter.writes:
            rollouts_file.append(self._reporter.run.rollouts, lines)

    def _in_main_process(self, work: Callable[[], _Result]) -> _Result:
        """Do work of the user's, such as scoring, whose failure leaves the run fit to be resumed."""
        try:
            return self._dist_context.in_main_process(work)
        except InputError as error:
            raise BatchError("online.can_resume", reason=error.message) from None

    def _can_gather(self) -> bool:
        scorer = self._policy.setup.scorer
        if self._settings.backend not in scaling.SHARDED:
            return True
        if "weights" in self._settings.offload:  # whoever offloads them has no room for them all
            return False
        elements = sum(map(whole_numel, scorer.parameters()))
        too_large = elements * scorer.dtype.itemsize > _GATHERED_SHARE * free_memory(scorer.device)
        return not self._dist_context.any(too_large)
