"""Measures the model on the held-out rows while training goes on."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tuneboard.backends.runner import Runner
from tuneboard.config.schema import Settings
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.tokens import Group
from tuneboard.evaluation.answers import score_answers
from tuneboard.model.hardware import explaining_out_of_memory
from tuneboard.objectives import Objective, ObjectiveDataset
from tuneboard.objectives.base import chunks
from tuneboard.objectives.sft import MAX_LOSS


def validate(
    runner: Runner, held_out: ObjectiveDataset, renderer: Renderer, settings: Settings, on_rows: Callable[[int], None]
) -> dict[str, float]:
    """Return the values of a validation line in the step log, which always include `eval_loss`."""
    scores = _loss_and_metrics(runner, held_out, on_rows)
    has_diverged = not scores.get("sft_loss", scores["loss"]) < MAX_LOSS
    if settings.predict_with_generate and not has_diverged:
        with explaining_out_of_memory("training.answers_out_of_memory"), runner.generating():
            scores |= score_answers(runner.setup, renderer, held_out.examples, settings, on_rows)
    return {f"eval_{name}": value for name, value in scores.items()}


def evaluate_sums(runner: Runner, objective: Objective, groups: list[Group]) -> Tensor:
    """Return the objective's `loss_sums` over the groups, in float64, without dropout or gradients."""
    pairs = zip(groups, runner.compute_outputs(groups, objective.outputs), strict=True)
    return torch.stack([objective.group_sums(group, outputs) for group, outputs in pairs]).sum(0)


def _loss_and_metrics(runner: Runner, held_out: ObjectiveDataset, on_rows: Callable[[int], None]) -> dict[str, float]:
    objective = held_out.objective.for_scoring()
    sums = torch.zeros((), dtype=torch.float64)
    denominator = 0
    for chunk in chunks(np.arange(len(held_out.examples)), on_rows):
        groups = held_out.groups(chunk, runner)
        sums = sums + evaluate_sums(runner, objective, groups)
        denominator += sum(map(objective.weight, groups))
    loss_sum, *metric_sums = sums.tolist()
    return {"loss": loss_sum / denominator, **objective.metrics(metric_sums, denominator)}
