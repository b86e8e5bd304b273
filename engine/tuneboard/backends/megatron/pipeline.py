"""A pipeline's stages work at the same time only on different passes."""

from collections.abc import Sequence

from tuneboard.backends.interface import Pass
from tuneboard.data.batch import Batch
from tuneboard.data.micro_batches import split_step

#: With this many passes for each stage, stages wait for under a third of a step. More would make the passes small.
_PASSES_PER_STAGE = 2


def fill_pipeline(passes: Sequence[Pass], stages: int) -> Sequence[Pass]:
    """Splits passes that were sized by memory alone, if they are too few."""
    wanted = _PASSES_PER_STAGE * stages
    if stages == 1 or len(passes) >= wanted:
        return passes
    tokens = max(1, sum(len(tokens) for own in passes for tokens in own.batch.sequences) // wanted)
    return [
        Pass(Batch(members, own.batch.layout, own.batch.device), own.weight)
        for own in passes
        for members in split_step(own.batch.groups, own.batch.layout, tokens)
    ]
