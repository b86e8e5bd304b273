"""What the loop asks of a back end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from tuneboard.data.batch import Batch

SummedLoss = Callable[[Tensor, Batch], Tensor]
#: By parameter name, then by the optimizer's own key, such as `exp_avg`.
OptimizerState = dict[str, dict[str, Tensor]]


class PassOutOfMemoryError(Exception):
    """Memory ran out before any weight changed, so the step can be tried again in smaller passes."""


@dataclass(frozen=True)
class StepResult:
    loss: float
    #: Before clipping.
    grad_norm: float
    #: False if the loss or the gradient was not finite, in which case nothing changed.
    applied: bool


class Backend(Protocol):
    #: The factor that keeps fp16 gradients in range; 1 in other precisions.
    loss_scale: float

    def step(self, batches: Sequence[Batch], loss: SummedLoss, denominator: int, rate_factor: float) -> StepResult:
        """Applies the gradient of the losses' sum over the denominator, at this share of each group's full rate."""

    def optimizer_state(self) -> OptimizerState: ...

    def load_optimizer_state(self, state: OptimizerState) -> None: ...
