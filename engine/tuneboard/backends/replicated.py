"""The back end for one device and for DDP, where every process holds the whole model.

torch's DDP sends gradients while backward is still running, so a process that runs out of memory leaves the others
inside a collective. An adapter's gradients are small, and are instead sent in one piece once every process has
finished. Such a step can be tried again. So can BAdam's, whose gradients are those of one block.
"""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from tuneboard.backends.data_parallel import TorchUpdate
from tuneboard.backends.interface import Loss, MicroBatch, MicroBatchOutOfMemoryError, OptimizerState, retryable
from tuneboard.config.schema import Settings
from tuneboard.distributed.context import DistContext
from tuneboard.model.setup import Setup
from tuneboard.offload.optimizer_state import OffloadedState
from tuneboard.offload.snapshot import Snapshot
from tuneboard.optim.groups import ParameterGroup
from tuneboard.optim.optimizers import read_state, write_state


class Replicated(TorchUpdate):
    def __init__(
        self, setup: Setup, groups: Sequence[ParameterGroup], settings: Settings, dist_context: DistContext
    ) -> None:
        super().__init__(setup.scorer, groups, settings, dist_context)
        self._stream = setup.stream
        offloads = "optimizer" in settings.offload
        self._offloaded = OffloadedState(self._optimizer, self._open_storage()) if offloads else None
        self._trained = [self._parameters[name] for group in groups for name in group.names]
        # DDP's own first broadcast would also send the frozen weights, which may be quantized or offloaded.
        self._broadcast_weights()
        setup.scorer.accumulates_head_gradient = dist_context.size == 1
        if dist_context.size > 1 and not settings.uses_adapter and not settings.use_badam:
            # The successor of `broadcast_buffers`, `forward_sync_buffers`, is not in every supported torch.
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
            self._module = DistributedDataParallel(
                setup.scorer,
                init_sync=False,
                broadcast_buffers=False,
                find_unused_parameters=True,
                gradient_as_bucket_view=True,
            )

    def snapshot(self) -> Snapshot:
        return Snapshot(self._trained if self._dist_context.is_main_process else [])

    def start_over(self, snapshot: Snapshot) -> None:
        self._optimizer.state.clear()
        if self._offloaded:
            self._offloaded.clear()
        snapshot.restore()
        self._broadcast_weights()

    def weight(self, name: str) -> Tensor:
        parameter = self._parameters[name]
        return self._stream.copy_of(parameter) if self._stream else parameter.detach()

    def optimizer_state(self, name: str) -> dict[str, Tensor]:
        parameter = self._parameters[name]
        if not self._offloaded:
            return read_state(self._optimizer, parameter)
        with self._offloaded.present([parameter], changes=False):
            return {key: value.clone() for key, value in read_state(self._optimizer, parameter).items()}

    def load_optimizer_state(self, state: OptimizerState) -> None:
        for name in state:
            parameter = self._parameters[name]
            with self._offloaded.present([parameter], changes=True) if self._offloaded else nullcontext():
                write_state(self._optimizer, parameter, state[name])

    def _broadcast_weights(self) -> None:
        if self._dist_context.size > 1:
            for parameter in self._trained:
                distributed.broadcast(parameter.detach(), 0)

    def _forward_backward(
        self, micro_batches: Sequence[MicroBatch], loss: Loss, denominator: int, scale: float = 1.0
    ) -> Tensor:
        if isinstance(self._module, DistributedDataParallel):
            return super()._forward_backward(micro_batches, loss, denominator, scale)
        trained = [parameter for parameter in self._parameters.values() if parameter.requires_grad]
        try:
            with retryable(self._dist_context):
                local_sums = super()._forward_backward(micro_batches, loss, denominator, scale)
                if self.replicas > 1:
                    flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in trained])
        except MicroBatchOutOfMemoryError:
            self._optimizer.zero_grad()
            raise
        if self.replicas > 1:
            self._average_gradients(trained, flat)
        return local_sums

    def _average_gradients(self, trained: Sequence[Tensor], flat: Tensor) -> None:
        """Average `flat`, the gradients end to end. As under DDP, a parameter that no process has used gets none."""
        users = self._dist_context.all_reduce(torch.tensor([int(parameter.grad is not None) for parameter in trained]))
        parts = self._dist_context.all_reduce(flat).div_(self.replicas).split([p.numel() for p in trained])
        for parameter, part, used in zip(trained, parts, users.tolist(), strict=True):
            if used:
                # Copied, since a fused optimizer needs a gradient to have its parameter's strides.
                gradient = torch.empty_like(parameter) if parameter.grad is None else parameter.grad
                parameter.grad = gradient.copy_(part.view(parameter.shape))

    def _accumulating(self, last: bool) -> AbstractContextManager[object]:
        if isinstance(self._module, DistributedDataParallel) and not last:
            return self._module.no_sync()
        return nullcontext()

    def _optimizer_step(self) -> None:
        (self._offloaded or self._optimizer).step()
