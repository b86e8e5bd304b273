"""The objective's loss on rows that are not trained."""

from collections.abc import Callable

import torch

from tuneboard.data.examples import Examples
from tuneboard.data.objectives import Objective
from tuneboard.data.tokens import Group
from tuneboard.model.hardware import is_out_of_memory
from tuneboard.model.setup import Setup

_ROWS_AT_A_TIME = 256


def mean_loss(setup: Setup, objective: Objective, examples: Examples, on_rows: Callable[[int], None]) -> float:
    total, denominator = 0.0, 0
    for start in range(0, len(examples), _ROWS_AT_A_TIME):
        on_rows(start)
        groups = [examples.group(index) for index in range(start, min(start + _ROWS_AT_A_TIME, len(examples)))]
        total += summed_loss(setup, objective, groups)
        denominator += sum(map(objective.weight, groups))
    return total / denominator


@torch.no_grad()
def summed_loss(setup: Setup, objective: Objective, groups: list[Group]) -> float:
    setup.scorer.eval()
    while True:
        try:
            batches = setup.micro_batches(groups)
            return sum(objective.summed_loss(setup.scorer(batch), batch).item() for batch in batches)
        except Exception as error:
            if not is_out_of_memory(error) or not setup.shrink(groups, may_checkpoint=False):
                raise
