"""Keeps a stage's trained parameters and their gradients in megatron-core's buffers, which the replicas exchange.

Under the distributed optimizer, each replica *owns* an equal range of every bucket in a buffer. A reduce-scatter gives
it the summed gradients of that range, it updates the range alone, and an all-gather hands the others the new weights.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from megatron.core.distributed import DistributedDataParallel, DistributedDataParallelConfig
from torch import Tensor, nn

from tuneboard.backends.megatron.model import PipelineStage
from tuneboard.config.sections.execution import MegatronSection

#: The parameters in a bucket, where exchanges overlap with computation. None leaves it to Megatron: 40 million or more.
BUCKET_SIZE: int | None = None


class Buffers:
    """All methods but `owned` must be called in every process."""

    def __init__(self, stage: PipelineStage, settings: MegatronSection) -> None:
        self.is_distributed = settings.use_distributed_optimizer
        self._gathers_lazily = self.is_distributed and settings.overlap_param_gather
        config = DistributedDataParallelConfig(
            grad_reduce_in_fp32=True,
            use_distributed_optimizer=self.is_distributed,
            # Without the first there is only one bucket, and so nothing for the second to overlap.
            overlap_grad_reduce=settings.overlap_grad_reduce or self._gathers_lazily,
            overlap_param_gather=self._gathers_lazily,
            bucket_size=BUCKET_SIZE,
        )
        self._ddp = DistributedDataParallel(stage.config, config, stage)
        self._buffers = self._ddp.buffers + self._ddp.expert_parallel_buffers
        self._bucket_groups = self._ddp.bucket_groups + self._ddp.expert_parallel_bucket_groups
        stage.config.no_sync_func = self._ddp.no_sync  # the schedules then reduce only in the last backward pass
        if self._gathers_lazily:
            # Megatron's hooks wait for a weight when its module is called, and some of ours are read without a call.
            self._ddp.disable_forward_pre_hook(param_sync=False)
            for module, parameters in stage.parameters_by_first_use():
                groups = [self._ddp.param_to_bucket_group[p] for p in parameters if p.requires_grad]
                module.register_forward_pre_hook(partial(_wait_for_weights, list(dict.fromkeys(groups))))

    def owned(self, parameter: Tensor) -> range:
        """Return the flat indices of a trained parameter that this process updates. They may reach beyond its ends."""
        if not self.is_distributed:
            return range(parameter.numel())
        buffer = next(buffer for buffer in self._buffers if parameter in buffer.param_index_map)
        start, _, bucket = buffer.param_index_map[parameter]
        bucket_start, bucket_end = buffer.bucket_indices[bucket]
        size = (bucket_end - bucket_start) // buffer.data_parallel_group.size()
        first = bucket_start + buffer.data_parallel_group.rank() * size - start
        return range(first, first + size)

    def zero_gradients(self) -> None:
        self._ddp.zero_grad_buffer()

    def sum_gradients(self) -> None:
        """Wait until the owned part of each parameter's `main_grad` holds the sum over the replicas."""
        self._ddp.finish_grad_sync()

    def scale_gradients(self, factor: float) -> None:
        self._ddp.scale_gradients(factor)

    def abandon_step(self) -> None:
        """Forget a backward pass that broke off, in a run of one process."""
        for group in self._bucket_groups:
            if group.grad_reduce_handle is not None:
                group.grad_reduce_handle.wait()
            group.grad_reduce_handle, group.per_param_grad_ready_counts = None, {}

    @contextmanager
    def updating_weights(self) -> Iterator[None]:
        """Return a context in which to write the owned weights. They reach the other replicas before their next use."""
        self._finish_gathering()
        yield
        for group in self._bucket_groups:
            group.param_gather_dispatched = False
        if self.is_distributed and not self._gathers_lazily:
            self._ddp.start_param_sync()

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Return a context in which the gradients take no memory, and nothing is writing to the weights."""
        self._finish_gathering()
        self._ddp.offload_grad_buffers(synchronize=False, empty_cache=False)
        try:
            yield
        finally:
            self._ddp.restore_grad_buffers(synchronize=False)

    def _finish_gathering(self) -> None:
        for group in self._bucket_groups:
            if group.param_gather_handle is not None:
                group.finish_param_sync(skip_next_bucket_dispatch=True)


def _wait_for_weights(bucket_groups: list[Any], _module: nn.Module, _inputs: object) -> None:
    """Wait for these buckets' all-gathers. Each also starts that of the next bucket."""
    for group in bucket_groups:
        group.finish_param_sync()
