"""Megatron's process groups. They are global, so one grid exists at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from megatron.core import parallel_state
from megatron.core.tensor_parallel.random import initialize_rng_tracker
from torch import distributed

from tuneboard.backends.megatron.cpu_shim import cpu_shim
from tuneboard.config.schema import Settings
from tuneboard.distributed.context import DistContext


@contextmanager
def process_grid(settings: Settings, dist_context: DistContext) -> Iterator[None]:
    """Create the tensor-, pipeline-, context-, expert- and data-parallel groups, and destroy them afterwards."""
    settings.check_processes(dist_context.size)
    parallel_state.initialize_model_parallel(
        tensor_model_parallel_size=settings.tensor_model_parallel_size,
        pipeline_model_parallel_size=settings.pipeline_model_parallel_size,
        context_parallel_size=settings.context_parallel_size,
        expert_model_parallel_size=settings.expert_model_parallel_size,
        expert_tensor_parallel_size=1,  # each expert is whole, and tensor-parallel ranks divide the tokens instead
        distributed_timeout_minutes=settings.ddp_timeout / 60,
        create_gloo_process_groups=False,
    )
    # The only dropout is LoRA's, which uses torch's generator. This tracker keeps none, so none is seeded or saved.
    initialize_rng_tracker(inference_rng_tracker=True, force_reset=True)
    try:
        with cpu_shim(dist_context.device):
            yield
    finally:
        # Megatron only forgets its groups, which would leave their threads and sockets behind.
        groups = [group for group in parallel_state._global_process_group_list if group is not None]
        parallel_state.destroy_model_parallel()
        for group in groups:
            distributed.destroy_process_group(group)
