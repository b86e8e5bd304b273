"""Loads the model as its back end needs it, has the processes agree on how to run it, and builds the back end."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, get_args

import torch
from torch import Tensor

from tuneboard import files
from tuneboard.backends.interface import Backend
from tuneboard.backends.lean_steps import replicated_backend
from tuneboard.backends.megatron.memory import count_kinds, extra_saved_width, held_bytes
from tuneboard.backends.megatron.mtp import add_mtp_layers
from tuneboard.backends.runner import Runner
from tuneboard.backends.weight_source import WeightSource, is_packed
from tuneboard.config.deepspeed import deepspeed_config, takes_fp16, zero_stage
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import Layout
from tuneboard.data.model_changes import adapter_folder
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.distributed.context import DistContext, init_distributed
from tuneboard.messages import InputError
from tuneboard.model.hardware import DTYPES, free_memory, precisions, release_memory
from tuneboard.model.loading import Placement, load_for_training
from tuneboard.model.memory_budget import Needs, gathered_bytes, row_padding
from tuneboard.model.quantization import unpack_on_loading
from tuneboard.model.setup import Setup, blocks_of, set_up_for_training, unchecked_setup
from tuneboard.model.value_head import add_value_head
from tuneboard.offload.streaming import WeightStream
from tuneboard.optim.groups import ParameterGroup, plan_groups
from tuneboard.optim.optimizers import lean_memory
from tuneboard.optim.rate_rule import starting_rate

#: Puts a checkpoint's weights into a freshly loaded model. The flag says whether they may stay memory-mapped.
Restore = Callable[[Any, bool], None]


def start_backend(settings: Settings, dist_context: DistContext, restore: Restore | None, *data: Examples) -> Runner:
    """Load the policy into `settings.backend`, which is no longer `auto`. `data` is all that the model will see."""
    start = _start_replicated if settings.backend in ("single", "ddp") else _start_sharded
    runner = start(settings, dist_context, restore, data)
    if dist_context.size > 1:
        for block in blocks_of(runner.setup.scorer.model):
            block.register_forward_pre_hook(lambda *_: dist_context.watchdog.beat())
    return runner


def sharding_refusal(settings: Settings, backend: str) -> InputError | None:
    """Return why `fsdp2` or `deepspeed` cannot hold this quantized model, if so. This needs none of its weights."""
    kind = quantization_of(settings)
    if kind not in (None, "4bit", "8bit"):
        return InputError("scaling.only_ddp", name=settings.model_name_or_path, format=kind)
    if kind == "4bit" and backend == "fsdp2" and torch.__version__ < "2.13":  # it shards only floating-point weights
        return InputError("scaling.fsdp2_too_old", version=torch.__version__)
    if kind and backend == "deepspeed" and zero_stage(settings) == 3:
        # An 8-bit layer keeps the whole weight that it first sees, and DoRA replaces the parameter that ZeRO tracks.
        spec = ModelSpec.from_settings(settings)
        configs = [files.read_json(adapter_folder(spec, name) / "adapter_config.json") for name in spec.adapters]
        if kind == "8bit" or settings.use_dora or any(config.get("use_dora") for config in configs):
            return InputError("scaling.not_under_zero3")
    return None


def quantization_of(settings: Settings) -> str | None:
    """Return `4bit` or `8bit` for bitsandbytes, another format's name, or None if the loaded weights are plain."""
    spec = ModelSpec.from_settings(settings)
    if spec.quantization_bit:
        return f"{spec.quantization_bit}bit"
    config = load_config(spec)
    unpack_on_loading(config)
    stored = getattr(config, "quantization_config", None)
    if not stored or stored.get("dequantize"):
        return None
    method = stored.get("quant_method", "bitsandbytes")
    return method if method != "bitsandbytes" else "4bit" if stored.get("load_in_4bit") else "8bit"


def _forced_compute_type(settings: Settings, device: torch.device) -> str | None:
    """Return `fp32` where `auto` would become fp16 and this run cannot scale its loss."""
    return "fp32" if not takes_fp16(settings) and precisions(settings.compute_type, device)[0] == "fp16" else None


def _load_policy(settings: Settings, dtype: torch.dtype, device: torch.device, placement: Placement) -> Any:
    """Load the model with all that the run trains, which may include weights that transformers never runs."""
    model = load_for_training(ModelSpec.from_settings(settings), settings, dtype, device, placement)
    add_mtp_layers(model, settings.mtp_num_layers, settings.seed)
    add_value_head(model, settings, device if placement == "device" else None)
    return model


def _start_replicated(
    settings: Settings, dist_context: DistContext, restore: Restore | None, data: tuple[Examples, ...]
) -> Runner:
    def load(dtype: torch.dtype, device: torch.device, placement: Placement) -> Any:
        model = _load_policy(settings, dtype, device, placement)
        if restore:
            restore(model, False)
        return model

    device = dist_context.device
    # Each process runs its own parity check, and all use the plainest layout that any of them needs.
    setup = set_up_for_training(settings, load, device, data, compute_type=_forced_compute_type(settings, device))
    compute_types, layouts = zip(*dist_context.gather([setup.compute_type, setup.layout]), strict=True)
    if len(set(compute_types)) > 1:
        raise InputError("scaling.precisions_differ")
    setup.layout = max(layouts, key=get_args(Layout).index)

    groups = plan_groups(setup.scorer.model, starting_rate(settings, setup.scorer.model), settings)
    lean = lean_memory(groups, settings)
    if lean:
        setup.needs = replace(setup.needs, update_bytes=lean.on_device("optimizer" in settings.offload))
    setup.apply_budget(settings, _least_free_memory(dist_context))
    return Runner(setup, replicated_backend(setup, groups, settings, dist_context), dist_context)


def _start_sharded(
    settings: Settings, dist_context: DistContext, restore: Restore | None, data: tuple[Examples, ...]
) -> Runner:
    init_distributed(dist_context.device)
    # transformers quantizes a model only as it loads it whole, so each process starts with its own copy of that.
    quantized = quantization_of(settings) is not None
    if dist_context.is_main_process:
        setup, weights = _set_up_main_process(settings, dist_context, restore, data, quantized)
    else:
        setup, weights = _set_up_other_process(settings, dist_context, data, quantized), {}
    scorer = setup.scorer
    scorer.in_lockstep = True
    groups = plan_groups(scorer.model, starting_rate(settings, scorer.model), settings)
    source = WeightSource(scorer.model, weights, scorer.dtype, dist_context)

    # Each library is imported only by the runs that use it.
    backend: Backend
    if settings.backend == "fsdp2":
        from tuneboard.backends.fsdp2 import Fsdp2

        _settle_sharded_budget(setup, source, groups, settings, dist_context, weight_shards=dist_context.size)
        backend = Fsdp2(setup, source, groups, settings, dist_context)
    elif settings.backend == "deepspeed":
        from tuneboard.backends.zero import Zero

        config = deepspeed_config(settings, setup.compute_type, dist_context.device.type)
        weight_shards = 1 if config["zero_optimization"]["stage"] == 2 else dist_context.size
        _settle_sharded_budget(setup, source, groups, settings, dist_context, weight_shards)
        backend = Zero(setup, source, groups, settings, dist_context, config)
    else:
        from tuneboard.backends.megatron.backend import Megatron

        _settle_megatron_budget(setup, settings, dist_context)
        backend = Megatron(setup, source, groups, settings, dist_context)
    release_memory(dist_context.device)
    return Runner(setup, backend, dist_context)


def _set_up_main_process(
    settings: Settings, dist_context: DistContext, restore: Restore | None, data: tuple[Examples, ...], quantized: bool
) -> tuple[Setup, dict[str, Tensor]]:
    """Run the parity check and broadcast what it chose. Also return the weights that the others are to be sent.

    The check needs a whole model, which may not fit. Unless it is quantized, its weights therefore stay memory-mapped
    from their files, and are streamed through the device.
    """
    weights: dict[str, Tensor] = {}
    streams = []

    def load(dtype: torch.dtype, device: torch.device, _placement: Placement) -> Any:
        weights.clear()  # those of a compute type that overflowed
        model = _load_policy(settings, dtype, device, "device" if quantized else "mapped")
        if restore:
            restore(model, not quantized)
        tensors = (*model.named_parameters(), *model.named_buffers())
        weights.update({name: tensor.detach() for name, tensor in tensors if not is_packed(tensor)})
        if not quantized:
            streams.append(WeightStream(model, blocks_of(model), dtype, device, None))
        return model

    setup = set_up_for_training(
        settings,
        load,
        dist_context.device,
        data,
        compute_type=_forced_compute_type(settings, dist_context.device),
        share_prefixes=settings.backend != "megatron",
        stream_weights=False,  # `load` has done so
    )
    if streams:
        streams[-1].close()
    chosen = {
        "compute_type": setup.compute_type,
        "layout": setup.layout,
        "fused_head": setup.scorer.fused_head,
        "fast_layers": setup.scorer.fast_layers.in_use,
        "needs": asdict(setup.needs),
    }
    dist_context.broadcast(chosen)
    return setup, weights


def _set_up_other_process(
    settings: Settings, dist_context: DistContext, data: tuple[Examples, ...], quantized: bool
) -> Setup:
    """Build the model, on the meta device unless it is quantized, and take over what the main process chose."""
    chosen = dist_context.broadcast(None)
    compute_type, device = chosen["compute_type"], dist_context.device
    model = _load_policy(settings, DTYPES[compute_type], device, "device" if quantized else "meta")
    setup = unchecked_setup(settings, model, compute_type, device, data)
    setup.layout = chosen["layout"]
    setup.needs = Needs(**chosen["needs"])
    setup.scorer.fused_head = chosen["fused_head"]
    setup.scorer.fast_layers.use(chosen["fast_layers"])
    return setup


def _settle_sharded_budget(
    setup: Setup,
    source: WeightSource,
    groups: list[ParameterGroup],
    settings: Settings,
    dist_context: DistContext,
    weight_shards: int,
) -> None:
    """Size the micro-batches for the memory that will be free once each process has its shard of the weights."""
    parameters = dict(setup.scorer.model.named_parameters())

    def elements(parameter: Tensor) -> int:
        rows = len(parameter) if parameter.ndim and settings.backend == "fsdp2" else 0
        return round(parameter.numel() * row_padding(rows, weight_shards))

    sizes = {name: elements(parameter) * source.dtype(name).itemsize for name, parameter in parameters.items()}
    trained_bytes = sum(sizes[name] for group in groups for name in group.names)
    setup.needs = replace(setup.needs, trained_bytes=trained_bytes // dist_context.size)
    resident_bytes = 0 if "weights" in settings.offload else sum(sizes.values()) / weight_shards
    if any(map(is_packed, parameters.values())):  # the whole model is on the device now, and only 8-bit weights stay so
        resident_bytes -= sum(parameter.nbytes for parameter in parameters.values())
        resident_bytes += sum(p.nbytes for p in parameters.values() if p.dtype == torch.int8) * (1 - 1 / weight_shards)
    if weight_shards > 1:
        blocks = [sum(map(elements, block.parameters())) for block in blocks_of(setup.scorer.model)]
        outside = sum(map(elements, parameters.values())) - sum(blocks)
        trained = sum(elements(parameters[name]) for group in groups for name in group.names)
        resident_bytes += gathered_bytes(setup.scorer.dtype.itemsize, max(blocks, default=0), outside, trained)
    setup.apply_budget(settings, _least_free_memory(dist_context) - resident_bytes)


def _settle_megatron_budget(setup: Setup, settings: Settings, dist_context: DistContext) -> None:
    """Size the micro-batches for Megatron's layers, from the needs that were measured on transformers' own."""
    scorer, needs = setup.scorer, setup.needs
    config, itemsize = scorer.config.get_text_config(), scorer.dtype.itemsize
    extra = itemsize * extra_saved_width(config, settings) * scorer.fast_layers.in_use
    setup.needs = replace(
        needs,
        trained_bytes=0,  # Their gradients and state are among what is held.
        per_token=needs.per_token + config.num_hidden_layers * extra,
        per_token_checkpointed=needs.per_token_checkpointed and needs.per_token_checkpointed + extra,
    )
    held = held_bytes(count_kinds(scorer.model), settings, dist_context.size, itemsize)
    setup.apply_budget(settings, _least_free_memory(dist_context) - held.total)


def _least_free_memory(dist_context: DistContext) -> float:
    """Return the free bytes of the process that has fewest. Processes on a CPU share their machine's memory."""
    sharing = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if dist_context.device.type == "cpu" else 1
    return min(dist_context.gather(free_memory(dist_context.device) / sharing))
