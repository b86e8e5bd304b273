"""Counts what a run will ask of its model, from a few of its steps laid out as the trainer would lay them out."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import torch

from tuneboard.config import scaling
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import Batch, cost, split_among_replicas, split_step
from tuneboard.data.plan import StepPlan
from tuneboard.data.prepare import PreparedData
from tuneboard.data.tokens import Group
from tuneboard.model.flops import Work
from tuneboard.preflight.memory_estimate import Execution, longest_completions

_SAMPLED_STEPS = 8
#: Fewer steps are sampled where they would hold more examples than this.
_SAMPLED_EXAMPLES = 256
_SAMPLED_HELD_OUT = 64
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Workload:
    total_steps: int
    steps_per_epoch: int
    #: An average step of the busiest replica.
    step: Work
    micro_batches: float
    #: That replica's groups in each sampled step.
    samples: list[list[Group]]
    #: One pass over all held-out examples.
    held_out: Work
    held_out_examples: int
    #: How many of them are answered, and the mean length of their expected answers.
    questions: int
    answer_tokens: float

    @classmethod
    def of(cls, execution: Execution, data: PreparedData) -> "Workload":
        settings, layout, flops = execution.settings, execution.layout, execution.footprint.flops
        lengths = data.train.column("tokens")
        plan = StepPlan(lengths, settings)
        steps = [step.examples for step in takewhile(lambda step: step.epoch <= 1, plan.steps())]
        count = max(1, min(_SAMPLED_STEPS, len(steps), _SAMPLED_EXAMPLES // len(steps[0])))
        chosen = [steps[number * len(steps) // count] for number in range(count)]

        samples, batches = [], []
        for examples in chosen:
            groups = [data.train.group(index) for index in examples]
            if settings.stage_spec.online:
                groups = longest_completions(groups, settings)
            tokens = execution.budget.tokens_for(groups, layout)
            shares = split_among_replicas(groups, layout, tokens, scaling.data_parallel_size(settings))
            busiest = max(shares, key=lambda share: sum(cost(group) for members in share for group in members))
            samples.append([group for members in busiest for group in members])
            batches += [Batch(members, layout, _CPU) for members in busiest]
        # The sampled steps stand for all, in proportion to their tokens.
        weight = lengths[np.concatenate(steps)].sum() / lengths[np.concatenate(chosen)].sum() / len(steps)

        held_out, stage = data.held_out, settings.stage_spec
        questions = len(held_out) if stage.has_expected_answers or stage.online else 0
        return cls(
            total_steps=plan.total_steps,
            steps_per_epoch=plan.steps_per_epoch,
            step=flops.work(batches) * float(weight),
            micro_batches=len(batches) / count,
            samples=samples,
            held_out=_one_pass(execution, held_out),
            held_out_examples=len(held_out),
            questions=questions if settings.max_predictions is None else min(questions, settings.max_predictions),
            answer_tokens=float(held_out.column("trained_tokens").mean()) if len(held_out) else 0.0,
        )


def _one_pass(execution: Execution, examples: Examples) -> Work:
    if not len(examples):
        return Work()
    count = min(len(examples), _SAMPLED_HELD_OUT)
    groups = [examples.group(number * len(examples) // count) for number in range(count)]
    parts = split_step(groups, execution.layout, execution.budget.tokens_for(groups, execution.layout))
    work = execution.footprint.flops.work(Batch(members, execution.layout, _CPU) for members in parts)
    return work * (len(examples) / count)
