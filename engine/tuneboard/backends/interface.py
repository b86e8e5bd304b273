"""What the loop asks of a back end. With several processes, all of them make every call, in the same order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from tuneboard.data.micro_batches import Batch
from tuneboard.distributed.context import DistContext
from tuneboard.model.hardware import is_out_of_memory
from tuneboard.model.scorer import OutputName, TokenOutputs
from tuneboard.offload.snapshot import Snapshot

#: By parameter name, then by the optimizer's own key, such as `exp_avg`.
OptimizerState = Mapping[str, Mapping[str, Tensor]]
#: The fp16 loss scale doubles after this many updates without an overflow.
SCALE_GROWTH_STEPS = 2000


class MicroBatchOutOfMemoryError(Exception):
    """Memory ran out before any weight changed, so the step can be tried again in smaller micro-batches."""


@contextmanager
def retryable(dist_context: DistContext) -> Iterator[None]:
    """Raise `MicroBatchOutOfMemoryError` in every process if any ran out of memory. No collective may run inside."""
    ran_out = False
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        ran_out = True
    if dist_context.any(ran_out):
        raise MicroBatchOutOfMemoryError


@dataclass(frozen=True)
class Loss:
    """A summed loss, and the per-token outputs that the model must compute for it."""

    outputs: Sequence[OutputName]
    #: Returns a vector of sums over a micro-batch. The first is the loss, and the others are only logged.
    sums: Callable[[TokenOutputs, Batch], Tensor]


@dataclass(frozen=True)
class MicroBatch:
    """One forward and backward pass of a step."""

    batch: Batch
    #: 0 for a filler, which is there because every process has to run as many micro-batches as the busiest.
    weight: float = 1.0
    #: Micro-batches of different CPU workers may run at the same time.
    cpu_worker: int = 0


@dataclass(frozen=True)
class StepResult:
    """The outcome of an optimizer step, which is the same in every process."""

    loss: float
    #: The gradient's norm before clipping.
    grad_norm: float
    #: False if nothing changed, because the loss or the gradient was not finite or there was nothing to learn from.
    #: An optimizer that updates during backward keeps what it had changed before the first such gradient.
    applied: bool
    #: The values of `Loss.sums` after the loss, added up over the whole step and not divided.
    metric_sums: tuple[float, ...] = ()


@dataclass(frozen=True)
class LossScale:
    """The factor that keeps fp16 gradients in range, which moves as GradScaler's does. It is 1 in other precisions."""

    value: float = 1.0
    #: Updates since the value last changed.
    steady_steps: int = 0

    def after_step(self, overflowed: bool, growth_steps: float | None = None) -> "LossScale":
        """Return the scale for the next step. An overflow costs one halving, however many the step itself needed."""
        if overflowed:
            return LossScale(self.value / 2)
        if self.steady_steps + 1 >= (growth_steps or SCALE_GROWTH_STEPS):
            return LossScale(self.value * 2)
        return LossScale(self.value, self.steady_steps + 1)


class Backend(Protocol):
    """Owns a whole optimizer step. Parameters are named as in the scorer's model, however they are stored."""

    loss_scale: LossScale
    #: The data-parallel rank and size. A step's examples are split among the replicas.
    replica: int
    replicas: int

    def step(self, micro_batches: Sequence[MicroBatch], loss: Loss, denominator: int, lr_factor: float) -> StepResult:
        """Update the weights by the gradient of the loss, summed over all replicas and divided by `denominator`.

        Each parameter group's learning rate is its base rate times `lr_factor`.
        """

    def set_learning_rate(self, learning_rate: float) -> None:
        """Give each parameter group the base rate that follows from this `learning_rate`."""

    def snapshot(self) -> Snapshot:
        """Copy this process's part of the trained weights to a file. No collective runs, so one process may fail."""

    def start_over(self, snapshot: Snapshot) -> None:
        """Put the snapshot's weights back, and forget the optimizer's state, as if no step had been taken."""

    def compute_outputs(self, batch: Batch, names: Sequence[OutputName]) -> TokenOutputs | None:
        """Run the model without dropout or gradients. One process of each replica gets the outputs, the others None."""

    def weight(self, name: str) -> Tensor:
        """Return the whole of a parameter, in every process. A trained one is in fp32."""

    def optimizer_state(self, name: str) -> dict[str, Tensor]:
        """Return the whole optimizer state of a trained parameter, in every process, shaped like `weight(name)`."""

    def load_optimizer_state(self, state: OptimizerState) -> None:
        """Copy this process's part of the state. Every process is given all of it, memory-mapped from disk."""

    def offloaded_model(self, weights: bool) -> AbstractContextManager[None]:
        """Return a context that keeps the optimizer's state off the device, and with `weights` the weights too."""

    def sampling(self, gather: bool) -> AbstractContextManager[None]:
        """Return a context in which the model can be called directly, to sample from it.

        With `gather`, every process holds all the weights meanwhile, and may sample on its own. Without it, those of a
        sharded model must all make the same calls.
        """
