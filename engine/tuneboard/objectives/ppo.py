"""PPO with a value head and generalized advantage estimation (GAE), with the constants that LLaMA-Factory uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tuneboard.data.micro_batches import Batch
from tuneboard.data.tokens import Group
from tuneboard.model.scorer import TokenOutputs
from tuneboard.objectives.grpo import clipped_losses
from tuneboard.objectives.rollouts import OnlineObjective, token_extra

#: Rewards are not discounted, so this is the only decay in GAE.
GAE_LAMBDA = 0.95
VALUE_CLIP = 0.2
VALUE_LOSS_WEIGHT = 0.1
#: The KL coefficient changes by at most `_MAX_KL_ERROR` of itself in this many completions.
_KL_HORIZON = 10_000
_MAX_KL_ERROR = 0.2

Array = NDArray[np.float64]


@dataclass
class PpoState:
    """What PPO carries from step to step. A checkpoint stores it."""

    kl_coefficient: float
    #: The count, the sum and the sum of squares of all rewards so far.
    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def normalized(self, rewards: Array) -> Array:
        """Add the rewards to the running statistics, and return them in standard deviations from the mean."""
        self.count += len(rewards)
        self.total += float(rewards.sum())
        self.squares += float(np.square(rewards).sum())
        mean = self.total / self.count
        variance = max(0.0, self.squares - self.count * mean**2) / max(1, self.count - 1)
        return np.asarray((rewards - mean) / (variance**0.5 + 1e-7))

    def adapt(self, kl: float, target: float, completions: int) -> None:
        """Move the coefficient so that a completion's KL divergence approaches the target. A target of 0 fixes it."""
        if target:
            error = min(max(kl / target - 1, -_MAX_KL_ERROR), _MAX_KL_ERROR)
            self.kl_coefficient *= 1 + error * completions / _KL_HORIZON


def advantages_and_returns(
    token_rewards: list[Array], values: list[Array], whiten_rewards: bool
) -> tuple[list[Array], list[Array]]:
    """Return GAE's advantages, whitened over the whole step, and the value head's targets.

    Each list has an array for each completion, with a number for each of its tokens.
    """
    if whiten_rewards:
        token_rewards = _whitened(token_rewards, keep_mean=True)
    advantages = []
    for rewards, predicted in zip(token_rewards, values, strict=True):
        estimates = rewards + np.append(predicted[1:], 0) - predicted
        for position in reversed(range(len(estimates) - 1)):
            estimates[position] += GAE_LAMBDA * estimates[position + 1]
        advantages.append(estimates)
    returns = [estimates + predicted for estimates, predicted in zip(advantages, values, strict=True)]
    return _whitened(advantages, keep_mean=False), returns


def _whitened(parts: list[Array], keep_mean: bool) -> list[Array]:
    joined = np.concatenate(parts)
    mean, variance = joined.mean(), joined.var(ddof=1) if len(joined) > 1 else 0
    return [(part - mean) / np.sqrt(variance + 1e-8) + keep_mean * mean for part in parts]


class Ppo(OnlineObjective):
    """Each token has the extras `advantages`, `returns`, `old_values`, `old_logprobs` and `sampled_logprobs`."""

    outputs = ("logprobs", "values")

    def weight(self, group: Group) -> int:
        return int(group[0].trained.sum())

    def loss_sums(self, outputs: TokenOutputs, batch: Batch) -> Tensor:
        logprobs, values = outputs["logprobs"], outputs["values"]  # these and all below are [trained tokens]
        names = ("advantages", "returns", "old_values", "old_logprobs", "sampled_logprobs")
        advantages, returns, old_values, old_logprobs, sampled = (token_extra(name, batch, logprobs) for name in names)

        epsilon = self.settings.epsilon
        policy_losses, is_clipped = clipped_losses((logprobs - old_logprobs).exp(), advantages, epsilon, epsilon)
        clipped_values = values.clamp(old_values - VALUE_CLIP, old_values + VALUE_CLIP)
        value_losses = 0.5 * torch.maximum((values - returns).square(), (clipped_values - returns).square())
        losses = policy_losses + VALUE_LOSS_WEIGHT * value_losses
        return torch.stack([losses, value_losses, is_clipped, (old_logprobs - sampled).abs()]).sum(1)

    def metrics(self, metric_sums: Sequence[float], denominator: int) -> dict[str, float]:
        names = ("value_loss", "clip_share", "sampler_drift")
        return {name: total / denominator for name, total in zip(names, metric_sums, strict=True)}
