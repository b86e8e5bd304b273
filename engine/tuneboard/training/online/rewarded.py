"""The batch sources of GRPO and PPO, which score the completions and turn the rewards into advantages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuneboard.config.schema import Settings
from tuneboard.data.plan import Step
from tuneboard.data.tokens import Group, Tokens
from tuneboard.messages import Message
from tuneboard.model.adapters.stacking import reference_model
from tuneboard.objectives.base import chunks
from tuneboard.objectives.grpo import group_advantages, has_signal
from tuneboard.objectives.ppo import PpoState, advantages_and_returns
from tuneboard.objectives.rewards import Scores
from tuneboard.objectives.rollouts import Rollout
from tuneboard.training.batch_source import StepBatch
from tuneboard.training.online.batches import OnlineBatches

#: After this many batches in a row in which no prompt's completions differ in reward, the user is told.
NO_SIGNAL_BATCHES = 3


class RewardedBatches(OnlineBatches):
    """The base of the stages that learn from rewards."""

    def validate(self, on_rows: Callable[[int], None]) -> dict[str, float]:
        """Score greedy completions. The loss is the negative reward, so that the best step has the lowest."""
        totals = []
        for chunk in chunks(np.arange(len(self.held_out)), on_rows):
            totals.append(self._score(self._sample(self.held_out.select(chunk), 1, self._greedy(), 0), 0.0).totals)
        reward = float(np.ma.filled(np.ma.masked_invalid(np.concatenate(totals)).mean(), 0.0))
        return {"eval_loss": -reward, "eval_reward": reward}

    def _score(self, rollouts: list[Rollout], epoch: float) -> Scores:
        def score() -> dict[str, Any]:
            assert self._frozen.rewards
            trainer_state = {"global_step": self._steps_done, "max_steps": self.total_steps, "epoch": epoch}
            return asdict(self._frozen.rewards.score(rollouts, trainer_state))

        return Scores(**self._in_main_process(score))

    def _reference_logprobs(self, groups: Sequence[Group]) -> list[NDArray[np.float32]]:
        if self._frozen.reference:
            return [values.numpy() for values in self._frozen.reference.compute_logprobs(groups)]
        with reference_model(self._policy.setup.scorer.model):
            return [values.numpy() for values in self._policy.compute_logprobs(groups)]


class GrpoBatches(RewardedBatches):
    """Samples `num_generations` completions of each prompt, which then serve for `num_iterations` steps."""

    #: The batch that the next step trains on again, if it does.
    _reused: StepBatch | None = None
    #: The same, as a checkpoint stores it. Sampling it again would need the weights of an earlier step.
    _stored: dict[str, Any] | None = None
    _batches_without_signal = 0

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "reused": self._stored, "without_signal": self._batches_without_signal}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._stored, self._batches_without_signal = state["reused"], state["without_signal"]

    def _batch_for(self, step: Step) -> StepBatch:
        if self._stored and not self._reused:  # The run has just resumed.
            self._reused = self._restored(step, self._stored)
        batch = self._reused or self._new_batch(step)
        if step.number % self._settings.num_iterations:
            self._reused = replace(batch, metrics={**batch.metrics, "sampling_seconds": 0.0})
            self._stored = self._stored or _to_json(self._reused)
        else:
            self._reused = self._stored = None
        return replace(batch, epoch=step.epoch)

    def _new_batch(self, step: Step) -> StepBatch:
        settings, count = self._settings, self._settings.num_generations
        rollouts, metrics = self._sample_to_train(self._data.train.select(step.examples), step)
        scores = self._score(rollouts, step.epoch)
        rewards = scores.totals.reshape(-1, count)
        advantages = group_advantages(rewards, settings.scale_rewards).ravel().tolist()
        self._record(
            rollout.line(step.number, place // count, **scores.of(place), advantage=advantages[place])
            for place, rollout in enumerate(rollouts)
        )

        groups: list[Group] = []
        for rollout, advantage in zip(rollouts, advantages, strict=True):
            masked = settings.mask_truncated_completions and rollout.completion.finish_reason == "length"
            groups.append((rollout.sequence(self._temperature, advantage=advantage, masked=masked),))
        useful = list(filter(self.objective.has_gradient, groups))
        if useful and settings.uses_reference:
            for (tokens,), logprobs in zip(useful, self._reference_logprobs(useful), strict=True):
                tokens.extras["reference_logprobs"] = logprobs
        if useful and settings.num_iterations > 1:
            for (tokens,), values in zip(useful, self._policy.compute_logprobs(useful), strict=True):
                tokens.extras["old_logprobs"] = values.numpy()

        self._note_signal(any(group[0].extras["advantage"] for group in useful))
        metrics["no_signal_share"] = 1 - float(has_signal(rewards).mean())
        return StepBatch(groups, step.epoch, {**scores.metrics(), **metrics})

    def _note_signal(self, found: bool) -> None:
        self._batches_without_signal = 0 if found else self._batches_without_signal + 1
        if self._batches_without_signal == NO_SIGNAL_BATCHES:
            self._reporter.notice(Message("online.no_signal", count=NO_SIGNAL_BATCHES))

    def _restored(self, step: Step, stored: dict[str, Any]) -> StepBatch:
        groups: list[Group] = []
        for place, entry in enumerate(stored["completions"]):
            (prompt,) = self._data.train.group(step.examples[place // self._settings.num_generations])
            extras = {
                key: np.array(value, np.float32) if type(value) is list else value
                for key, value in entry["extras"].items()
            }
            ids = np.concatenate([prompt.ids, np.array(entry["ids"], np.int32)])
            groups.append((Tokens(ids, np.arange(len(ids)) >= len(prompt), extras, prompt.pictures),))
        return StepBatch(groups, step.epoch, stored["metrics"])


def _to_json(batch: StepBatch) -> dict[str, Any]:
    completions = [
        {
            "ids": tokens.ids[tokens.trained].tolist(),
            "extras": {key: np.asarray(value).tolist() for key, value in tokens.extras.items()},
        }
        for (tokens,) in batch.groups
    ]
    return {"completions": completions, "metrics": batch.metrics}


class PpoBatches(RewardedBatches):
    """Samples one completion of each prompt. A step goes over them `ppo_epochs` times, as LLaMA-Factory's does."""

    def __init__(self, settings: Settings, *others: Any) -> None:
        super().__init__(settings, *others)
        self._state = PpoState(settings.online.beta)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "ppo": asdict(self._state)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._state = PpoState(**state["ppo"])

    def _batch_for(self, step: Step) -> StepBatch:
        settings, state = self._settings, self._state
        rollouts, metrics = self._sample_to_train(self._data.train.select(step.examples), step)
        scores = self._score(rollouts, step.epoch)
        self._record(rollout.line(step.number, place, **scores.of(place)) for place, rollout in enumerate(rollouts))
        metrics = {**scores.metrics(), **metrics}
        scored = np.flatnonzero(~np.isnan(scores.totals))
        if not len(scored):
            return StepBatch([], step.epoch, metrics)

        groups: list[Group] = [(rollouts[place].sequence(self._temperature),) for place in scored]
        outputs = self._policy.compute_outputs(groups, ("logprobs", "values"))
        logprobs, values = ([each[name].double().numpy() for each in outputs] for name in self.objective.outputs)
        reference = self._reference_logprobs(groups) if settings.uses_reference else logprobs
        kl = [own - frozen for own, frozen in zip(logprobs, reference, strict=True)]

        # Every token pays for its divergence from the reference, and the last also gets the completion's reward.
        rewards = state.normalized(scores.totals[scored]) if settings.ppo_score_norm else scores.totals[scored]
        token_rewards = [-state.kl_coefficient * divergences for divergences in kl]
        for by_token, reward in zip(token_rewards, rewards, strict=True):
            by_token[-1] += reward
        advantages, returns = advantages_and_returns(token_rewards, values, settings.ppo_whiten_rewards)
        columns = {"old_logprobs": logprobs, "old_values": values, "advantages": advantages, "returns": returns}
        for index, (tokens,) in enumerate(groups):
            tokens.extras.update({name: column[index] for name, column in columns.items()})

        if settings.uses_reference:
            metrics |= {"kl": float(np.concatenate(kl).mean()), "kl_coefficient": state.kl_coefficient}
            state.adapt(float(np.mean([each.sum() for each in kl])), settings.ppo_target, len(groups))
        return StepBatch(groups, step.epoch, metrics, list(self._minibatches(groups, step)))

    def _minibatches(self, groups: list[Group], step: Step) -> Iterator[list[Group]]:
        size = self._settings.global_batch_size or len(groups)
        for epoch in range(self._settings.ppo_epochs):
            order = np.random.RandomState([self._settings.seed, step.number, epoch]).permutation(len(groups))
            for start in range(0, len(groups), size):
                yield [groups[index] for index in sorted(order[start : start + size])]
