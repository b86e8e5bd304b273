"""The optimizer step that the data-parallel back ends share: accumulate gradients, check them, clip and update."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tuneboard.backends.cpu_workers import run_on_cpu_workers
from tuneboard.backends.interface import Loss, LossScale, MicroBatch, StepResult
from tuneboard.config import scaling
from tuneboard.config.schema import Settings
from tuneboard.data.micro_batches import Batch
from tuneboard.distributed.context import DistContext
from tuneboard.model.hardware import explaining_out_of_memory
from tuneboard.model.scorer import OutputName, TokenOutputs, TokenScorer
from tuneboard.offload.activations import offloading_activations
from tuneboard.offload.storage import OffloadStorage, offloaded_model, open_storage
from tuneboard.optim.groups import ParameterGroup
from tuneboard.optim.optimizers import base_rates, build_optimizer

_INITIAL_FP16_SCALE = 2.0**16


def clipping_factor(norm: float, max_norm: float) -> float:
    """Return the factor by which `clip_grad_norm_` would scale gradients of this norm. A limit of 0 means none."""
    return min(1.0, max_norm / (norm + 1e-6)) if max_norm else 1.0


def set_learning_rates(optimizer: torch.optim.Optimizer, base_rates: Sequence[float], lr_factor: float) -> None:
    """Set each parameter group's rate to the schedule's share of its base rate."""
    for group, base_rate in zip(optimizer.param_groups, base_rates, strict=True):
        group["lr"] = base_rate * lr_factor


@contextmanager
def without_hooks(handles: Sequence[Any]) -> Iterator[None]:
    """Take these hooks off their modules for a while. Each goes back to its place among the others."""
    tables = {id(table): (table, dict(table)) for table in (handle.hooks_dict_ref() for handle in handles)}
    for handle in handles:
        handle.hooks_dict_ref().pop(handle.id, None)
    try:
        yield
    finally:
        for table, hooks in tables.values():
            table.clear()
            table.update(hooks)


class DataParallel:
    """The base of every back end but Megatron. Each process is a replica, and runs the scorer on its own examples."""

    def __init__(
        self, scorer: TokenScorer, groups: Sequence[ParameterGroup], settings: Settings, dist_context: DistContext
    ) -> None:
        self.replica, self.replicas = dist_context.rank, dist_context.size
        self.loss_scale = LossScale(_INITIAL_FP16_SCALE if scorer.dtype == torch.float16 else 1.0)
        self._scorer = scorer
        self._settings = settings
        self._dist_context = dist_context
        #: What a training step calls: the scorer, or the back end's wrapper around it.
        self._module: nn.Module = scorer
        self._parameters = dict(scorer.model.named_parameters())
        self._optimizer = build_optimizer(groups, self._parameters, settings)
        self._base_rates = [group["lr"] for group in self._optimizer.param_groups]
        self._activation_storage = self._open_storage() if "activations" in settings.offload else None

    def set_learning_rate(self, learning_rate: float) -> None:
        self._base_rates = base_rates(self._optimizer, learning_rate, self._settings)

    @torch.no_grad()
    def compute_outputs(self, batch: Batch, names: Sequence[OutputName]) -> TokenOutputs:
        return self._scorer.eval()(batch, names)

    def offloaded_model(self, weights: bool) -> AbstractContextManager[None]:
        return offloaded_model([self._scorer] if weights else [], [self._optimizer], self._open_storage())

    def sampling(self, gather: bool) -> AbstractContextManager[None]:
        return nullcontext()

    def _open_storage(self) -> OffloadStorage:
        device = self._dist_context.device
        return open_storage(scaling.offload_target(self._settings, device.type), device)

    def _forward_backward(
        self, micro_batches: Sequence[MicroBatch], loss: Loss, denominator: int, scale: float = 1.0
    ) -> Tensor:
        """Accumulate all micro-batches' gradients. Return this process's total of `loss.sums`, on the device."""
        self._module.train()
        loss_factor = scale * self.replicas / denominator  # every back end averages gradients over the replicas
        forward = partial(self._forward, loss=loss)
        if any(micro_batch.cpu_worker for micro_batch in micro_batches):
            trained = [parameter for parameter in self._parameters.values() if parameter.requires_grad]
            all_sums = run_on_cpu_workers(micro_batches, forward, loss_factor, trained)
        else:
            all_sums = []
            for number, micro_batch in enumerate(micro_batches, 1):
                with self._accumulating(last=number == len(micro_batches)):
                    sums = forward(micro_batch)
                    self._backward(sums[0] * loss_factor)
                all_sums.append(sums.detach())
        return torch.stack(all_sums).sum(0)

    def _forward(self, micro_batch: MicroBatch, loss: Loss) -> Tensor:
        with offloading_activations(self._activation_storage) if self._activation_storage else nullcontext():
            outputs = self._module(micro_batch.batch, loss.outputs)
            return loss.sums(outputs, micro_batch.batch) * micro_batch.weight

    def _accumulating(self, last: bool) -> AbstractContextManager[object]:
        """Return the context for one micro-batch's forward and backward, such as DDP's `no_sync`."""
        return nullcontext()

    def _backward(self, loss: Tensor) -> None:
        loss.backward()


class TorchUpdate(DataParallel):
    """A back end that scales the loss, clips and calls the torch optimizer itself."""

    def step(self, micro_batches: Sequence[MicroBatch], loss: Loss, denominator: int, lr_factor: float) -> StepResult:
        scale = self.loss_scale.value
        while True:
            self._optimizer.zero_grad()
            local_sums = self._forward_backward(micro_batches, loss, denominator, scale)
            local_norm = torch.nn.utils.get_total_norm(self._gradients())
            # This is the step's one wait for a GPU.
            on_host = torch.cat([local_norm[None].to(local_sums.device), local_sums]).cpu().double()
            on_host[0] = on_host[0].square() if self._counts_in_norm() else 0
            squared_norm, loss_sum, *metric_sums = self._dist_context.all_reduce(on_host).tolist()
            norm = math.sqrt(squared_norm) / scale
            overflowed = math.isfinite(loss_sum) and not math.isfinite(norm)
            if not overflowed or scale <= 1:
                break
            # GradScaler would skip an overflowing step. Repeating it at a lower scale keeps its examples in the run.
            scale /= 2

        # A gradient that is not finite at any scale says nothing about the scale, which then stays as it was.
        finite = math.isfinite(loss_sum) and math.isfinite(norm)
        if finite:
            gradient_factor = clipping_factor(norm, self._settings.max_grad_norm) / scale
            if gradient_factor != 1 and norm:
                torch._foreach_mul_(self._gradients(), gradient_factor)
            set_learning_rates(self._optimizer, self._base_rates, lr_factor)
            with explaining_out_of_memory("training.optimizer_out_of_memory"):  # some weights may have changed
                self._optimizer_step()
            if self._scorer.dtype == torch.float16:
                self.loss_scale = self.loss_scale.after_step(overflowed=scale < self.loss_scale.value)
        self._optimizer.zero_grad()
        return StepResult(loss_sum / denominator, norm, finite, tuple(metric_sums))

    def _gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self._parameters.values() if parameter.grad is not None]

    def _counts_in_norm(self) -> bool:
        """Return whether this process's gradients count toward the norm. Where all hold the same, one process's do."""
        return self._dist_context.is_main_process

    def _optimizer_step(self) -> None:
        self._optimizer.step()
