"""What one process keeps on its device besides activations, under each back end and each kind of offload."""

from dataclasses import astuple, dataclass, replace

import torch

from tuneboard.config import scaling
from tuneboard.config.deepspeed import deepspeed_config
from tuneboard.config.schema import Settings
from tuneboard.preflight.sizes import Sizes


@dataclass(frozen=True)
class Holdings:
    """In bytes."""

    weights: float
    gradients: float
    optimizer: float
    #: Narrow copies of trained weights, and whole copies of the sharded or offloaded blocks that are at work.
    copies: float
    #: The part of a pass's activations that falls to it.
    activation_share: float = 1.0


def offloaded(settings: Settings, device: torch.device) -> tuple[str, ...]:
    """The kinds that really leave the device's memory."""
    if scaling.named_backend(settings) in scaling.SHARDED and device.type == "cpu":  # these offload to host memory
        return tuple(kind for kind in settings.offload if kind == "activations" and settings.offload_to != "cpu")
    return () if scaling.offload_place(settings, device.type) == device.type else settings.offload


def holdings(settings: Settings, sizes: Sizes, size: int, device: torch.device) -> Holdings:
    """`size` is the bytes of the compute type."""
    weights = sizes.frozen_bytes(size, settings) + 4 * sizes.trained
    whole = Holdings(weights, 4 * sizes.trained, sizes.optimizer_bytes, size * sizes.trained_matrices * (size < 4))
    away, backend = offloaded(settings, device), scaling.named_backend(settings)
    if backend == "megatron":
        return _model_parallel(whole, settings)
    if backend not in scaling.SHARDED:
        return _replicated(whole, sizes, size, away)
    # The block at work and the next, all that is outside the blocks, and the whole gradients of as much.
    at_work = size * (2 * sizes.largest_block + sizes.outside_blocks)
    at_work += 4 * min(sizes.trained, sizes.largest_block + sizes.outside_blocks)
    shards = scaling.world_size(settings)
    own = Holdings(whole.weights / shards, whole.gradients / shards, whole.optimizer / shards, at_work)
    if backend == "fsdp2":  # its offload takes weights, gradients and state together
        return Holdings(0, 0, 0, at_work) if {"optimizer", "weights"} & set(away) else own
    return _zero(own, sizes, size, settings, device)


def _replicated(whole: Holdings, sizes: Sizes, size: int, away: tuple[str, ...]) -> Holdings:
    if "optimizer" in away:  # two batches of parameters are present: the one being updated and the next
        whole = replace(whole, optimizer=min(whole.optimizer, 2 * 8 * sizes.largest_trained))
    if "weights" in away:  # only frozen ones stream
        streamed = max(0, sizes.frozen_in_blocks - 2 * sizes.largest_block)
        whole = replace(whole, weights=whole.weights - size * streamed)
    return whole


def _zero(own: Holdings, sizes: Sizes, size: int, settings: Settings, device: torch.device) -> Holdings:
    """DeepSpeed holds all weights in the compute type, and fp32 masters of the trained ones with the optimizer."""
    zero = deepspeed_config(settings, "fp32" if size == 4 else "bf16", device.type)["zero_optimization"]
    on_host = {
        key for key, part in zero.items() if isinstance(part, dict) and part.get("device") == "cpu" != device.type
    }
    shards, weights = scaling.world_size(settings), float(size * (sizes.frozen + sizes.trained))
    if zero["stage"] == 3:
        weights, copies = 0 if "offload_param" in on_host else weights / shards, own.copies
    else:
        copies = size * min(sizes.trained, sizes.largest_block + sizes.outside_blocks)
    if "offload_optimizer" in on_host:
        return Holdings(weights, 0, 0, copies)
    return Holdings(weights, own.gradients, own.optimizer + 4 * sizes.trained / shards, copies)


def _model_parallel(whole: Holdings, settings: Settings) -> Holdings:
    """A pipeline saves no activations: its first stage has that many fewer layers, and that many passes in flight."""
    shards = settings.tensor_model_parallel_size * settings.pipeline_model_parallel_size
    # About a third of a layer's activations lie outside its divided products, unless the sequence is divided there.
    undivided = 0 if settings.sequence_parallel else 1 / 3
    share = (undivided + (1 - undivided) / settings.tensor_model_parallel_size) / settings.context_parallel_size
    weights, gradients, optimizer, copies, _ = (part / shards for part in astuple(whole))
    return Holdings(weights, gradients, optimizer, copies, share)
