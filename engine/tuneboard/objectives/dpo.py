"""DPO and its relatives, which learn from a chosen and a rejected answer to one prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import logsigmoid

from tuneboard.backends.runner import ForwardRunner
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import Batch
from tuneboard.data.records import Record
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.tokens import Example, Group
from tuneboard.model.scorer import TokenOutputs
from tuneboard.objectives.base import (
    Objective,
    ObjectiveDataset,
    encode_pair,
    margin,
    sequence_extra,
    sequence_sums,
    wins,
)

#: These losses take an answer's mean log-probability, and the others its sum.
_LENGTH_NORMALIZED = ("ipo", "orpo", "simpo")


class Dpo(Objective):
    """Each `pref_loss`. With a reference model, each sequence has the extra `reference_logprob`."""

    def encode(self, record: Record, renderer: Renderer) -> list[Example]:
        return [encode_pair(record, renderer)]

    def dataset(self, examples: Examples, cutoff: int) -> ObjectiveDataset:
        if not self.settings.uses_reference:
            return super().dataset(examples, cutoff)
        return DpoDataset(self, examples, cutoff, np.full((len(examples), 2), np.nan))

    def loss_sums(self, outputs: TokenOutputs, batch: Batch) -> Tensor:
        settings = self.settings
        # Chosen and rejected sequences alternate, so these have shape [pairs, 2].
        by_token = outputs["logprobs"]
        if settings.ld_alpha is not None:
            by_token = by_token * by_token.new_tensor(_length_weights(batch, settings.ld_alpha))
        logprobs, lengths = (values.view(-1, 2) for values in sequence_sums(by_token, batch))
        mean_logprobs = logprobs / lengths
        log_ratios = logprobs
        if settings.uses_reference:
            log_ratios = logprobs - sequence_extra("reference_logprob", batch, logprobs).view(-1, 2)
        if settings.pref_loss in _LENGTH_NORMALIZED:
            log_ratios = log_ratios / lengths

        losses = self._losses(margin(log_ratios), mean_logprobs) - settings.pref_ftx * mean_logprobs[:, 0]
        rewards = settings.pref_beta * log_ratios
        per_pair = [
            losses,
            wins(margin(log_ratios)),
            margin(rewards),
            rewards[:, 0],
            rewards[:, 1],
            -mean_logprobs[:, 0],
            wins(margin(mean_logprobs)),
        ]
        return torch.stack(per_pair).sum(1)

    def metrics(self, metric_sums: Sequence[float], denominator: int) -> dict[str, float]:
        names = (
            "pair_accuracy",
            "reward_margin",
            "reward_chosen",
            "reward_rejected",
            "sft_loss",
            "likelihood_accuracy",
        )
        metrics = {name: total / denominator for name, total in zip(names, metric_sums, strict=True)}
        if not self.settings.uses_reference:  # the pair accuracy then already says which answer is likelier
            del metrics["likelihood_accuracy"]
        return metrics

    def for_scoring(self) -> Objective:
        """`ld_alpha` leaves the reference's tokens whole, so with it even an untrained model would win pairs."""
        return Dpo(self.settings.model_copy(update={"ld_alpha": None}), self.data_version)

    def _losses(self, margins: Tensor, mean_logprobs: Tensor) -> Tensor:
        """Return each pair's loss, shape [pairs]."""
        beta, smoothing = self.settings.pref_beta, self.settings.dpo_label_smoothing
        match self.settings.pref_loss:
            case "sigmoid":
                return -(1 - smoothing) * logsigmoid(beta * margins) - smoothing * logsigmoid(-beta * margins)
            case "hinge":
                return torch.relu(1 - beta * margins)
            case "ipo":
                return (margins - 1 / (2 * beta)).square()
            case "simpo":
                return -logsigmoid(beta * margins - self.settings.simpo_gamma)
            case "orpo":
                # Without the clamp, the odds of an answer that the model is sure of would be infinite.
                log_odds = mean_logprobs - torch.log(-torch.expm1(mean_logprobs.clamp(max=-1e-7)))
                return -mean_logprobs[:, 0] - beta * logsigmoid(margin(log_odds))


def _length_weights(batch: Batch, alpha: float) -> NDArray[np.float64]:
    """Return LD-DPO's weight of each trained token: `alpha` beyond the length of the pair's other answer, else 1."""
    pairs = np.array([tokens.trained.sum() for tokens in batch.sequences]).reshape(-1, 2)
    return np.concatenate([np.where(np.arange(length) < pair.min(), 1.0, alpha) for pair in pairs for length in pair])


class DpoDataset(ObjectiveDataset):
    """Gives both answers of each pair the reference model's log-probability."""

    def groups(self, indices: Iterable[int], policy: ForwardRunner) -> list[Group]:
        groups = []
        for index in indices:
            reference = self.reference_logprobs[index]
            assert not np.isnan(reference).any()
            answers = zip(self.examples.group(index), reference, strict=True)
            groups.append(tuple(replace(tokens, extras={"reference_logprob": logprob}) for tokens, logprob in answers))
        return groups
