"""What a model makes of given answers: the objective's loss, and which tokens it would have written itself."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from tuneboard.backends.runner import Runner
from tuneboard.data.batch import Batch
from tuneboard.data.examples import Examples
from tuneboard.data.objectives import Objective
from tuneboard.data.tokens import Group
from tuneboard.evaluation.questions import ROWS_AT_A_TIME
from tuneboard.evaluation.tally import Sums, Tally, ratio
from tuneboard.model.hardware import is_out_of_memory
from tuneboard.model.head import chunk_elements
from tuneboard.model.loading import unwrap
from tuneboard.model.scorer import Scorer
from tuneboard.model.setup import Setup

#: The perplexity of a larger loss would overflow when summed.
MAX_LOSS = 600.0
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Reading:
    #: [trained tokens] on the CPU
    log_probs: Tensor
    #: How many of them are the model's likeliest token.
    hits: int


def summed_loss(runner: Runner, objective: Objective, groups: list[Group]) -> float:
    pairs = zip(groups, runner.read(groups), strict=True)
    return sum(objective.summed_loss(own, Batch([group], "alone", own.device)).item() for group, own in pairs)


def loss_tallies(
    setup: Setup, objective: Objective, examples: Examples, on_rows: Callable[[int], None]
) -> dict[str, Tally]:
    loss, perplexity, accuracy = Tally(ratio, False), Tally(_perplexity, False), Tally()
    for groups in _chunks(examples, on_rows):
        for group, reading in zip(groups, read_groups(setup, groups), strict=True):
            alone = Batch([group], "alone", torch.device("cpu"))
            numbers = (objective.summed_loss(reading.log_probs, alone).item(), objective.weight(group))
            loss.add(numbers)
            perplexity.add(numbers)
            accuracy.add((reading.hits, len(reading.log_probs)))
    return {"loss": loss, "perplexity": perplexity, "token_accuracy": accuracy}


def read_groups(setup: Setup, groups: list[Group]) -> list[Reading]:
    """In the order given, whatever order the passes take them in."""

    def read(batch: Batch) -> dict[tuple[bytes, ...], Reading]:
        sizes = [sum(int(tokens.trained.sum()) for tokens in group) for group in batch.groups]
        log_probs, hits = (values.cpu().split(sizes) for values in _read_batch(setup.scorer, batch))
        parts = zip(batch.groups, log_probs, hits, strict=True)
        return {_content(group): Reading(own.double(), int(right.sum())) for group, own, right in parts}

    readings = {key: reading for part in _each_pass(setup, groups, read) for key, reading in part.items()}
    return [readings[_content(group)] for group in groups]


def _read_batch(scorer: Scorer, batch: Batch) -> tuple[Tensor, Tensor]:
    head = unwrap(scorer.model).get_output_embeddings()
    seen: list[Tensor] = []
    if scorer.fused_head:
        hook = head.register_forward_pre_hook(lambda _, arguments: None if seen else seen.append(arguments[0]))
    else:
        hook = scorer.model.register_forward_hook(lambda _, __, output: seen.append(output.logits))
    with hook:
        log_probs = scorer(batch)
    # A token with over half of the probability is the likeliest, so only the others need their logits again.
    hits = log_probs > math.log(0.5)
    for places in (~hits).nonzero()[:, 0].split(max(1, chunk_elements(scorer.device) // _vocabulary(scorer))):
        states = seen[0].flatten(0, 1)[batch.predictors[places]]
        with scorer.autocast():
            hits[places] = (head(states) if scorer.fused_head else states).argmax(-1) == batch.targets[places]
    return log_probs, hits


@torch.no_grad()
def _each_pass(setup: Setup, groups: list[Group], work: Callable[[Batch], _Result]) -> list[_Result]:
    setup.scorer.eval()
    while True:
        try:
            return [work(batch) for batch in setup.micro_batches(groups)]
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        # Out here, the traceback has let go of the pass's tensors.
        if not setup.shrink(groups, may_checkpoint=False):
            raise torch.OutOfMemoryError("out of memory in a pass of one example")


def _chunks(examples: Examples, on_rows: Callable[[int], None]) -> Iterator[list[Group]]:
    for start in range(0, len(examples), ROWS_AT_A_TIME):
        on_rows(start)
        yield [examples.group(index) for index in range(start, min(start + ROWS_AT_A_TIME, len(examples)))]


def _content(group: Group) -> tuple[bytes, ...]:
    cut = (tokens.through_last_trained() for tokens in group)
    return tuple(tokens.ids.tobytes() + tokens.trained.tobytes() for tokens in cut)


def _vocabulary(scorer: Scorer) -> int:
    return len(unwrap(scorer.model).get_input_embeddings().weight)


def _perplexity(sums: Sums) -> float:
    return math.exp(min(ratio(sums), MAX_LOSS))
