"""Supervised losses that weigh each token by what the model already believes: DFT, ASFT and EAFT.

The weights carry no gradient. None of these losses says how good a model is: DFT's, for one, also falls as the right
tokens become impossible. So held-out rows are scored by cross-entropy, and each step logs that too.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from tuneboard.data.micro_batches import Batch
from tuneboard.model.adapters.stacking import reference_model
from tuneboard.model.kernels.chunked_cross_entropy import LazyLogits
from tuneboard.model.scorer import TokenOutputs, TokenScorer
from tuneboard.objectives.base import Objective
from tuneboard.objectives.sft import Sft

#: EAFT's authors divide by this, which is about the largest entropy that 20 tokens can have.
_ENTROPY_SCALE = 3.0


class WeightedSft(Sft):
    def token_weights(self, outputs: TokenOutputs) -> Tensor:
        """Return the factor on each trained token's cross-entropy."""
        raise NotImplementedError

    def loss_sums(self, outputs: TokenOutputs, batch: Batch) -> Tensor:
        losses = -outputs["logprobs"]
        return torch.stack([losses * self.token_weights(outputs).detach(), losses]).sum(1)

    def metrics(self, metric_sums: Sequence[float], denominator: int) -> dict[str, float]:
        return {"cross_entropy": metric_sums[0] / denominator}

    def for_scoring(self) -> Objective:
        return Sft(self.settings, self.data_version)


class Dft(WeightedSft):
    """Dynamic fine-tuning weighs a token by its probability."""

    def token_weights(self, outputs: TokenOutputs) -> Tensor:
        return outputs["logprobs"].exp()


class Asft(Dft):
    """Anchored fine-tuning adds KL(reference || model) to DFT. The reference is the scorer's `teacher`."""

    outputs = ("divergences", "logprobs")

    def loss_sums(self, outputs: TokenOutputs, batch: Batch) -> Tensor:
        weighted, cross_entropy = super().loss_sums(outputs, batch)
        kl = outputs["divergences"].sum()
        return torch.stack([weighted + self.settings.asft_alpha * kl, cross_entropy, kl])

    def metrics(self, metric_sums: Sequence[float], denominator: int) -> dict[str, float]:
        return {**super().metrics(metric_sums, denominator), "kl": metric_sums[1] / denominator}


class Eaft(WeightedSft):
    """Entropy-adaptive fine-tuning weighs a token by how unsure the model is, so it hardly unlearns firm beliefs."""

    outputs = ("entropies", "logprobs")

    def token_weights(self, outputs: TokenOutputs) -> Tensor:
        return (outputs["entropies"] / _ENTROPY_SCALE) ** self.settings.eaft_alpha


@torch.no_grad()
def logits_without_adapter(policy: TokenScorer, batch: Batch) -> LazyLogits:
    """Run the policy on a micro-batch as it was before training: with its trained adapter off, and without dropout."""
    was_training = policy.training
    try:
        with reference_model(policy.model):
            logits = policy.eval().lazy_logits(batch)
    finally:
        policy.train(was_training)

    def project(rows: Tensor) -> Tensor:
        with reference_model(policy.model, only=policy.head):  # The head runs later, and may be adapted too.
            return logits.project(rows)

    return replace(logits, project=project)
