"""Records each example's loss at every step that trains it, as evidence for `review`.

The losses are appended to the vector of sums that every back end already adds up over its micro-batches and processes,
and copies to the host once. So recording costs no forward pass, no collective and no host sync of its own.
"""

import numpy as np
import torch
from torch import Tensor

from tuneboard.backends.interface import StepResult
from tuneboard.config.stages import Stage
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import Batch
from tuneboard.model.scorer import TokenOutputs
from tuneboard.runs import row_losses
from tuneboard.runs.progress import Reporter
from tuneboard.training.batch_source import StepBatch

#: The extra that holds a sequence's place in its step. Splitting into micro-batches reorders the sequences.
_PLACE = "place_in_step"


class RowLossRecorder:
    """Every process has one, and only the main process writes. It does nothing in a stage that has no given answers."""

    def __init__(self, stage: Stage, train: Examples, step: int, reporter: Reporter) -> None:
        self._is_on = stage.rows == "answers"
        self._folder = reporter.run.path if reporter.writes else None
        self._examples = np.zeros(0, np.int64)
        if self._is_on and self._folder:
            row_losses.rewind(self._folder, train.fingerprint(), step)

    def begin_step(self, batch: StepBatch) -> None:
        if self._is_on and batch.examples is not None:
            self._examples = batch.examples
            for place, (tokens,) in enumerate(batch.groups):
                tokens.extras[_PLACE] = place

    def with_row_losses(self, sums: Tensor, outputs: TokenOutputs, batch: Batch) -> Tensor:
        """Return `sums` followed by a loss for each of the step's examples, 0 for those in other micro-batches."""
        if not len(self._examples):
            return sums
        sequences = batch.sequences
        places = np.repeat([each.extras[_PLACE] for each in sequences], [each.trained.sum() for each in sequences])
        index = torch.from_numpy(places).to(sums.device, non_blocking=True)  # [trained tokens]
        losses = sums.new_zeros(len(self._examples)).index_add_(0, index, outputs["logprobs"].detach(), alpha=-1)
        return torch.cat([sums, losses])

    def record(self, step: int, result: StepResult) -> None:
        if len(self._examples) and self._folder and result.applied:
            row_losses.append(self._folder, step, self._examples, result.metric_sums[-len(self._examples) :])
