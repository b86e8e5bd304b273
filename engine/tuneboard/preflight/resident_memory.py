"""Counts what one process holds besides activations, under each back end and kind of offload."""

from dataclasses import dataclass, replace

import torch

from tuneboard.backends.megatron.memory import held_bytes
from tuneboard.config import scaling
from tuneboard.config.deepspeed import deepspeed_config
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.model.memory_budget import gathered_bytes
from tuneboard.preflight.footprint import Sizes


@dataclass(frozen=True)
class ResidentMemory:
    """The bytes that one process holds on its device besides activations."""

    weights: float
    gradients: float
    optimizer: float
    #: The 16-bit copies of trained weights, and the sharded or offloaded blocks that are gathered for use.
    copies: float
    #: This process's share of a micro-batch's activations.
    activation_share: float = 1.0


def offloaded(settings: Settings, device: torch.device) -> tuple[str, ...]:
    """Return those of the `offload` kinds that really leave the device's memory."""
    if scaling.named_backend(settings) in scaling.SHARDED and device.type == "cpu":  # these offload to host memory
        return tuple(kind for kind in settings.offload if kind == "activations" and settings.offload_to != "cpu")
    return () if scaling.offload_target(settings, device.type) == device.type else settings.offload


def resident_memory(settings: Settings, sizes: Sizes, itemsize: int, device: torch.device) -> ResidentMemory:
    """Return what a process holds under the chosen back end and offload. `itemsize` is the compute type's."""
    if scaling.named_backend(settings) == "fsdp2":
        sizes = sizes.padded(scaling.world_size(settings))
    weights = sizes.frozen_bytes(itemsize, ModelSpec.from_settings(settings)) + 4 * sizes.trained
    whole = ResidentMemory(
        weights, 4 * sizes.trained, sizes.optimizer_bytes, itemsize * sizes.trained_matrices * (itemsize < 4)
    )
    offload, backend = offloaded(settings, device), scaling.named_backend(settings)
    if backend == "megatron":
        return _model_parallel(sizes, settings, itemsize)
    if backend not in scaling.SHARDED:
        if sizes.lean and settings.lean_switch:  # a remedy may have turned it off
            whole = replace(whole, gradients=sizes.lean.gradients, optimizer=sizes.lean.state)
        return _replicated(whole, sizes, itemsize, offload)
    gathered = gathered_bytes(itemsize, sizes.largest_block, sizes.outside_blocks, sizes.trained)
    shards = scaling.world_size(settings)
    shard = ResidentMemory(whole.weights / shards, whole.gradients / shards, whole.optimizer / shards, gathered)
    if backend == "fsdp2" and ModelSpec.from_settings(settings).quantization_bit == 8:
        return replace(shard, weights=whole.weights)  # 8-bit weights stay whole
    if backend == "fsdp2":  # its offload takes weights, gradients and state together
        return ResidentMemory(0, 0, 0, gathered) if {"optimizer", "weights"} & set(offload) else shard
    return _deepspeed_zero(shard, sizes, itemsize, settings, device)


def _replicated(whole: ResidentMemory, sizes: Sizes, itemsize: int, offload: tuple[str, ...]) -> ResidentMemory:
    if "optimizer" in offload:  # two batches of parameters are present: the one being updated and the next
        stays = sizes.lean.fixed_state if sizes.lean else 0
        whole = replace(whole, optimizer=min(whole.optimizer, stays + 2 * 8 * sizes.largest_trained))
    if "weights" in offload:  # only frozen ones stream
        streamed = max(0, sizes.frozen_in_blocks - 2 * sizes.largest_block)
        whole = replace(whole, weights=whole.weights - itemsize * streamed)
    return whole


def _deepspeed_zero(
    shard: ResidentMemory, sizes: Sizes, itemsize: int, settings: Settings, device: torch.device
) -> ResidentMemory:
    """Count for ZeRO, which holds all weights in the compute type and fp32 masters with the optimizer."""
    zero = deepspeed_config(settings, "fp32" if itemsize == 4 else "bf16", device.type)["zero_optimization"]
    places = ("nvme",) if device.type == "cpu" else ("nvme", "cpu")
    away = {key for key, part in zero.items() if isinstance(part, dict) and part.get("device") in places}
    shards = scaling.world_size(settings)
    weights = sizes.frozen_bytes(itemsize, ModelSpec.from_settings(settings)) + itemsize * sizes.trained
    if zero["stage"] == 3:
        weights, copies = 0 if "offload_param" in away else weights / shards, shard.copies
    else:
        copies = itemsize * min(sizes.trained, sizes.largest_block + sizes.outside_blocks)
    if "offload_optimizer" in away:  # the gradients then add up in host memory
        return ResidentMemory(weights, shard.gradients * (device.type == "cpu"), 0, copies)
    return ResidentMemory(weights, shard.gradients, shard.optimizer + 4 * sizes.trained / shards, copies)


def _model_parallel(sizes: Sizes, settings: Settings, itemsize: int) -> ResidentMemory:
    """Count for Megatron's grid, in which the fp32 master weights are with the optimizer.

    A pipeline does not reduce activations: its first stage has fewer layers, and as many times more micro-batches in
    flight.
    """
    held = held_bytes(sizes.kinds, settings, scaling.world_size(settings), itemsize)
    # About a third of a layer's activations lie outside its divided products, unless the sequence is divided there.
    undivided = 0 if settings.sequence_parallel else 1 / 3
    share = (undivided + (1 - undivided) / settings.tensor_model_parallel_size) / settings.context_parallel_size
    # Backward makes each gradient in the compute type, before it is added to the one in fp32.
    ranks = settings.tensor_model_parallel_size
    if any(kind.split_by == "expert" for kind in sizes.kinds):
        ranks = min(ranks, settings.expert_model_parallel_size)
    return ResidentMemory(held.weights, held.gradients, held.optimizer, itemsize * sizes.largest_trained / ranks, share)
