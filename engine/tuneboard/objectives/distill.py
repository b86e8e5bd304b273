"""Distillation: the model learns a teacher's distribution over each next token."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from tuneboard.data.micro_batches import Batch
from tuneboard.data.records import Record
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.tokens import Example, Group
from tuneboard.model.kernels.chunked_cross_entropy import LazyLogits
from tuneboard.model.scorer import TokenOutputs
from tuneboard.model.setup import Setup
from tuneboard.objectives.base import encode_last_answer
from tuneboard.objectives.rollouts import OnlineObjective, token_extra


class Distill(OnlineObjective):
    """The divergence from the teacher, averaged over the tokens of a step's answers, be they given or sampled."""

    outputs = ("divergences", "logprobs")

    def encode(self, record: Record, renderer: Renderer) -> list[Example]:
        return [encode_last_answer(record, renderer)] if record.answer else super().encode(record, renderer)

    def weight(self, group: Group) -> int:
        return int(group[0].trained.sum())

    def loss_sums(self, outputs: TokenOutputs, batch: Batch) -> Tensor:
        logprobs = outputs["logprobs"].detach()
        sampled = token_extra("sampled_logprobs", batch, logprobs)  # NaN in a given answer
        drift = (logprobs - sampled).abs().nan_to_num()
        return torch.stack([outputs["divergences"], sampled.isfinite(), drift]).sum(1)

    def metrics(self, metric_sums: Sequence[float], denominator: int) -> dict[str, float]:
        sampled_tokens, drift = metric_sums
        return {"sampler_drift": drift / sampled_tokens} if sampled_tokens else {}


@torch.no_grad()
def teacher_logits(teacher: Setup, batch: Batch) -> LazyLogits:
    """Run the teacher on one of the student's micro-batches, in the layout that its own parity check chose."""
    parts = [[group] for group in batch.groups] if teacher.layout == "alone" else [list(batch.groups)]
    found = [teacher.scorer.lazy_logits(Batch(groups, teacher.layout, batch.device)) for groups in parts]
    return replace(found[0], states=torch.cat([part.states for part in found]))
