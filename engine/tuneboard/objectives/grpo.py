"""GRPO, which moves the model towards those of a prompt's completions that earned more than the others."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tuneboard.data.micro_batches import Batch
from tuneboard.data.tokens import Group
from tuneboard.model.scorer import TokenOutputs
from tuneboard.objectives.base import sequence_sums
from tuneboard.objectives.rollouts import OnlineObjective, token_extra

#: TRL adds this to a standard deviation before it divides by it.
_STD_EPSILON = 1e-4


def group_advantages(rewards: NDArray[np.float64], scale: str) -> NDArray[np.float64]:
    """Return how much better each completion did than its prompt's mean. Both have shape [prompts, completions].

    A reward of NaN means that none applied. Such a completion counts towards no mean, and its advantage is 0.
    """
    scored = np.ma.masked_invalid(rewards)
    advantages = scored - scored.mean(1, keepdims=True)
    if scale != "none":
        spread = scored.std(axis=1 if scale == "group" else None, ddof=1, keepdims=True)
        advantages = advantages / (spread + _STD_EPSILON)
    # The mean of equal numbers may be rounded to another, and Adam would make a whole step out of that difference.
    return np.where(has_signal(rewards)[:, None], np.ma.filled(advantages, 0.0), 0.0)


def has_signal(rewards: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return for each prompt whether any two of its completions have different rewards."""
    return np.asarray(np.fmax.reduce(rewards, 1) > np.fmin.reduce(rewards, 1))


def clipped_losses(ratios: Tensor, advantages: Tensor, below: float, above: float) -> tuple[Tensor, Tensor]:
    """Return the clipped surrogate loss of each token, and whether the clip holds it."""
    unclipped, clipped = ratios * advantages, ratios.clamp(1 - below, 1 + above) * advantages
    return -torch.minimum(unclipped, clipped), clipped < unclipped


class Grpo(OnlineObjective):
    """Each completion is a group of its own, so that a step can be split anywhere. Packing computes its prompt once.

    Its extras are `advantage`, `sampled_logprobs` and `masked`, with `beta` also `reference_logprobs`, and with
    `num_iterations` above 1 `old_logprobs`.
    """

    def weight(self, group: Group) -> int:
        match self.settings.loss_type:
            case "dapo":
                return 0 if group[0].extras["masked"] else int(group[0].trained.sum())
            case "dr_grpo":
                return self.settings.online.max_new_tokens
            case "grpo":
                return 1

    def has_gradient(self, group: Group) -> bool:
        extras = group[0].extras
        return not extras["masked"] and bool(extras["advantage"] or self.settings.online.beta)

    def loss_sums(self, outputs: TokenOutputs, batch: Batch) -> Tensor:
        # Tensors are [trained tokens] unless it says otherwise.
        settings, logprobs = self.settings, outputs["logprobs"]
        # In the first update the model is still the one that sampled, so the ratio is 1 and only has a gradient.
        old_logprobs = (
            token_extra("old_logprobs", batch, logprobs) if settings.num_iterations > 1 else logprobs.detach()
        )
        log_ratios = logprobs - old_logprobs
        sums, lengths = sequence_sums(log_ratios, batch)  # [sequences]

        def for_each_token(values: Tensor) -> Tensor:
            return values.repeat_interleave(lengths.long(), output_size=len(logprobs))

        by_sequence = settings.importance_sampling_level == "sequence"
        ratios = (for_each_token(sums / lengths) if by_sequence else log_ratios).exp()
        advantages = token_extra("advantage", batch, logprobs)
        losses, is_clipped = clipped_losses(
            ratios, advantages, settings.epsilon, settings.epsilon_high or settings.epsilon
        )

        kl = torch.zeros_like(logprobs)
        if settings.online.beta:
            gaps = token_extra("reference_logprobs", batch, logprobs) - logprobs
            # Without the ratio, the gradient would be that of the KL divergence in the other direction.
            kl = (gaps.exp() - gaps - 1) * log_ratios.exp()
            losses = losses + settings.online.beta * kl
        if settings.loss_type == "grpo":
            losses = losses / for_each_token(lengths)

        drift = (old_logprobs - token_extra("sampled_logprobs", batch, logprobs)).abs()
        return torch.stack([losses, torch.ones_like(losses), kl, is_clipped, drift]).sum(1)

    def metrics(self, metric_sums: Sequence[float], denominator: int) -> dict[str, float]:
        tokens, kl, clipped, drift = metric_sums
        metrics = {"sampler_drift": drift / tokens}
        if self.settings.online.beta:
            metrics["kl"] = kl / tokens
        if self.settings.num_iterations > 1:
            metrics["clip_share"] = clipped / tokens
        return metrics
