"""The steps of the optimizers that never hold all gradients at once: BAdam, and layer-wise GaLore and APOLLO.

Hooks and `requires_grad` are changed only for the length of a step. Everything else, from the parity check to a
checkpoint, sees a model in which all trained parameters need a gradient.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor

from tuneboard.backends.data_parallel import set_learning_rates
from tuneboard.backends.interface import Loss, MicroBatch, StepResult, retryable
from tuneboard.backends.replicated import Replicated
from tuneboard.config.schema import Settings
from tuneboard.distributed.context import DistContext
from tuneboard.model.flops import Flops
from tuneboard.model.loading import unwrap
from tuneboard.model.setup import Setup
from tuneboard.optim.badam import BAdamByLayer, BAdamByRatio
from tuneboard.optim.groups import ParameterGroup
from tuneboard.optim.low_rank import LowRank


def replicated_backend(
    setup: Setup, groups: Sequence[ParameterGroup], settings: Settings, dist_context: DistContext
) -> Replicated:
    """Return the back end for one device or DDP that takes a step as the optimizer needs it."""
    kind = LayerWise if settings.updates_in_backward else BlockWise if settings.use_badam else Replicated
    return kind(setup, groups, settings, dist_context)


@contextmanager
def _on_each_gradient(parameters: Iterable[Tensor], use: Callable[[Tensor], None]) -> Iterator[None]:
    """Call `use` with each parameter once a backward pass has completed its gradient, and so is done with it."""
    with ExitStack() as hooks:
        for parameter in parameters:
            hooks.enter_context(parameter.register_post_accumulate_grad_hook(use))
        yield


class LayerWise(Replicated):
    """Updates each parameter during backward, and frees its gradient. It runs in one process, and cannot clip."""

    _optimizer: LowRank

    def step(self, micro_batches: Sequence[MicroBatch], loss: Loss, denominator: int, lr_factor: float) -> StepResult:
        self._module.train()
        # There are several only for a model that must see each sequence alone. They share the one backward pass.
        with retryable(self._dist_context):
            sums = torch.stack([self._forward(micro_batch, loss) for micro_batch in micro_batches]).sum(0)
        loss_sum, *metric_sums = sums.tolist()
        if not math.isfinite(loss_sum):
            return StepResult(loss_sum / denominator, math.nan, False, tuple(metric_sums))
        squared_norm = 0.0

        def update(parameter: Tensor) -> None:
            nonlocal squared_norm
            if parameter.grad is None:
                return
            # This waits for a GPU, which is the price of keeping a gradient that is not finite out of the weights.
            squared_norm += torch.linalg.vector_norm(parameter.grad).item() ** 2
            if math.isfinite(squared_norm):
                self._optimizer.update(parameter)
            parameter.grad = None

        set_learning_rates(self._optimizer, self._base_rates, lr_factor)
        # From here on weights change, so running out of memory ends the run. It resumes from its last checkpoint.
        with _on_each_gradient(self._trained, update):
            (sums[0] / denominator).backward()
        norm = math.sqrt(squared_norm)
        return StepResult(loss_sum / denominator, norm, math.isfinite(norm), tuple(metric_sums))


class BlockWise(Replicated):
    """Computes only the gradients of the part of the model whose turn it is under BAdam."""

    _optimizer: BAdamByLayer | BAdamByRatio

    def __init__(
        self, setup: Setup, groups: Sequence[ParameterGroup], settings: Settings, dist_context: DistContext
    ) -> None:
        super().__init__(setup, groups, settings, dist_context)
        self._setup = setup
        self._active: set[Tensor] = set()

    def step(self, micro_batches: Sequence[MicroBatch], loss: Loss, denominator: int, lr_factor: float) -> StepResult:
        optimizer, model, active = self._optimizer, self._scorer.model, self._optimizer.active()
        # Gradient checkpointing has made the embeddings' output need a gradient, and so every block a backward pass.
        unwrap(model).disable_input_require_grads()
        with ExitStack() as stack:
            for parameter in self._parameters.values():
                if parameter.requires_grad and parameter not in active:
                    parameter.requires_grad_(False)
                    stack.callback(parameter.requires_grad_, True)
            if active != self._active:
                self._active, self._setup.flops = active, Flops.of(model)
                if isinstance(optimizer, BAdamByLayer) and self._dist_context.is_main_process:
                    print(f"BAdam trains {optimizer.block}")
            if isinstance(optimizer, BAdamByRatio):
                stack.enter_context(_on_each_gradient(active, optimizer.keep_share))
            return super().step(micro_batches, loss, denominator, lr_factor)

    def _backward(self, loss: Tensor) -> None:
        if loss.requires_grad:  # A model may leave a block unused, such as the last of its vision tower.
            loss.backward()

    def _gradients(self) -> list[Tensor]:
        if isinstance(self._optimizer, BAdamByRatio):
            return list(self._optimizer.gradients.values())
        return super()._gradients()
