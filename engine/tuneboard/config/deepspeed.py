"""Builds DeepSpeed's configuration from the settings, or from a user's file with its "auto" values filled in."""

import json
from collections.abc import Iterator
from typing import Any

from tuneboard.config import scaling, workspace
from tuneboard.config.schema import Settings
from tuneboard.config.sections.execution import ScalingSection
from tuneboard.config.sections.training import TrainingSection
from tuneboard.messages import InputError, Message, first_line

#: In elements.
_BUCKETS = {"reduce_bucket_size": 5 * 10**7, "allgather_bucket_size": 5 * 10**7}
_STAGE_3_BUCKETS = {"stage3_prefetch_bucket_size": 5 * 10**7, "stage3_param_persistence_threshold": 10**4}
#: To read one parameter's state, DeepSpeed swaps in its whole sub-group, and a gathered weight keeps its buffer. Larger
#: values would make a checkpoint read the state hundreds of times over, and use up the buffers.
_MOST_UNDER_NVME = {
    "offload_optimizer": {"sub_group_size": 2**22},
    "offload_param": {"sub_group_size": 2**22, "stage3_max_reuse_distance": 0},
}
#: For a sub-group's weights, its gradient and Adam's two moments.
_OPTIMIZER_BUFFERS = 4
#: Other ways of swapping, which the reading and writing of state by parameter does not follow.
_REFUSED_UNDER_NVME = (
    *(f"zero_optimization.offload_optimizer.{key}" for key in ("pipeline_read", "pipeline_write", "fast_init")),
    "aio.use_gds",
)
#: The keys under `fp16` that steer the loss scale, and the values that each may have.
_SCALE_KEYS = {
    "loss_scale": (0, 2**64),
    "initial_scale_power": (0, 64),
    "loss_scale_window": (1, 2**64),
    "min_loss_scale": (2**-14, 2**64),
}
#: Switched on, each of these changes what is learned or moves state where checkpoints cannot reach it.
_REFUSED = (
    *("amp.enabled", "torch_autocast.enabled", "compression_training", "curriculum_learning.enabled"),
    *("data_efficiency.enabled", "progressive_layer_drop.enabled", "tensor_parallel", "sequence_parallel_size"),
    *(f"zero_optimization.zero_quantized_{what}" for what in ("weights", "nontrainable_weights", "gradients")),
    *("zero_optimization.zenflow", "zero_optimization.offload_optimizer.ratio"),
)
_OFFLOAD_KEYS = {"optimizer": "offload_optimizer", "weights": "offload_param"}
_SCHEDULES = {
    "WarmupLR": ("constant", "constant_with_warmup"),
    "WarmupDecayLR": ("linear",),
    "WarmupCosineLR": ("cosine",),
}
_BATCH_KEYS = ("train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps")


def deepspeed_config(settings: Settings, compute_type: str, device_type: str) -> dict[str, Any]:
    own = read_user_file(settings)
    given = own.get("zero_optimization", {})
    stage = zero_stage(settings)
    zero: dict[str, Any] = {"stage": stage, **_BUCKETS, **(_STAGE_3_BUCKETS if stage == 3 else {})}
    zero.update({key: value for key, value in given.items() if value != "auto" and key != "stage"})
    swapped = on_nvme(settings)
    for kind, key in _OFFLOAD_KEYS.items():
        if kind in settings.offload or _offloads(given, key):
            part = zero[key] = {"pin_memory": True, **given.get(key, {}), "device": "cpu"}
            part["pin_memory"] = part["pin_memory"] is not False and device_type == "cuda"
        if kind in swapped:
            part.update(device="nvme", nvme_path=part.get("nvme_path") or workspace.shorten(workspace.cache()))
            zero.update({name: min(most, zero.get(name, most)) for name, most in _MOST_UNDER_NVME[key].items()})
            if kind == "optimizer":
                part["buffer_count"] = max(_OPTIMIZER_BUFFERS, part.get("buffer_count", 0))
            elif not _offloads(given, key):
                part["max_in_cpu"] = 0  # DeepSpeed would keep a billion trained weights in host memory
    # Stage 3 cannot overlap while we, not DeepSpeed, say where a step ends.
    zero["overlap_comm"] = stage == 2 and device_type == "cuda" and zero.get("overlap_comm", True)
    config = {
        "communication_data_type": "fp32",
        "data_types": {"grad_accum_dtype": "fp32"},
        **{key: value for key, value in own.items() if key not in ("optimizer", "scheduler", "fp16")},
        # Only DeepSpeed's bookkeeping: the micro-batches of a step differ in number and size.
        **dict(zip(_BATCH_KEYS, (scaling.world_size(settings), 1, 1), strict=True)),
        "managed_gradient_accumulation": False,
        "gradient_clipping": settings.max_grad_norm,
        "bf16": {"enabled": compute_type == "bf16", "check_grad_overflow": True},
        # A static scale, which the back end sets for each step.
        "fp16": {"enabled": compute_type == "fp16", "loss_scale": 1},
        "zero_allow_untested_optimizer": True,
        "zero_force_ds_cpu_optimizer": False,
        "zero_optimization": zero,
    }
    left = next((key for key, value in _flatten(config) if value == "auto"), None)
    if left:
        raise InputError("deepspeed.unknown_auto", path=settings.deepspeed, key=left)
    return config


def zero_stage(settings: Settings) -> int:
    """Return the ZeRO stage. Stages 0 and 1 run as stage 2, which makes the same update in less memory."""
    given = read_user_file(settings).get("zero_optimization", {}).get("stage", 0 if settings.deepspeed else "auto")
    if given != "auto":
        return max(2, given)
    return settings.zero_stage or (3 if "weights" in settings.offload or on_nvme(settings) else 2)


def on_nvme(settings: Settings) -> list[str]:
    """Return the kinds of offload that DeepSpeed swaps to a disk, by `offload_to` or by the user's file."""
    if scaling.named_backend(settings) != "deepspeed":
        return []
    given = read_user_file(settings).get("zero_optimization", {})
    chosen = settings.offload if settings.offload_to == "disk" else ()
    return [kind for kind, key in _OFFLOAD_KEYS.items() if kind in chosen or given.get(key, {}).get("device") == "nvme"]


def nvme_parts(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return those of a configuration's `offload_optimizer` and `offload_param` that go to NVMe."""
    zero = config["zero_optimization"]
    return {key: zero[key] for key in _OFFLOAD_KEYS.values() if zero.get(key, {}).get("device") == "nvme"}


def compute_type_in_user_file(settings: Settings) -> str:
    """Return the compute type. A user's file that switches fp16 on, or bf16 on or off, overrules `auto`."""
    if settings.compute_type != "auto":
        return settings.compute_type
    fp16, bf16 = _enabled(settings, "fp16"), _enabled(settings, "bf16")
    if fp16 and fp16 != "auto":
        return "fp16"
    return "auto" if bf16 == "auto" else "bf16" if bf16 else "fp32"


def takes_fp16(settings: Settings) -> bool:
    """Say whether `auto` may choose fp16. Megatron has no loss scaling here, and a DeepSpeed file can switch it off."""
    if settings.updates_in_backward:  # such a step cannot be repeated at a lower loss scale
        return False
    backend = scaling.named_backend(settings)
    return bool(_enabled(settings, "fp16")) if backend == "deepspeed" else backend != "megatron"


def loss_scaling_in_user_file(settings: Settings) -> dict[str, float]:
    """Return the keys with which a user's file steers the loss scale."""
    given = read_user_file(settings).get("fp16", {})
    return {key: given[key] for key in _SCALE_KEYS if given.get(key, "auto") != "auto"}


def _enabled(settings: Settings, precision: str) -> Any:
    return read_user_file(settings).get(precision, {}).get("enabled", "auto")


def check_user_file(settings: Settings) -> list[Message]:
    """Refuse a user's file that contradicts the settings, and return notices about what in it is overruled."""
    own, path = read_user_file(settings), settings.deepspeed
    values = dict(_flatten(own))
    swapped, compute_type = on_nvme(settings), compute_type_in_user_file(settings)
    refused = [*_REFUSED, *(_REFUSED_UNDER_NVME if swapped else ())]
    for key in refused + ["fp16.fp16_master_weights_and_grads"] * (compute_type == "fp16"):
        if any(name.startswith(key) and value not in (False, None, "auto") for name, value in values.items()):
            raise InputError("deepspeed.refused", path=path, key=key)
    if swapped and zero_stage(settings) != 3:  # stage 2 would keep the state in host memory without a word
        raise InputError("deepspeed.nvme_stage")
    _check_values(values, path, swaps=bool(swapped))
    agreements: dict[str, tuple[str, Any]] = {
        "gradient_clipping": ("max_grad_norm", settings.max_grad_norm),
        "train_batch_size": ("global_batch_size", settings.global_batch_size),
        "train_micro_batch_size_per_gpu": ("per_device_train_batch_size", settings.per_device_train_batch_size),
        "gradient_accumulation_steps": ("gradient_accumulation_steps", settings.gradient_accumulation_steps),
        "optimizer.params.lr": ("learning_rate", settings.learning_rate),
        "optimizer.params.betas": ("adam_beta1, adam_beta2", [settings.adam_beta1, settings.adam_beta2]),
        "optimizer.params.eps": ("adam_epsilon", settings.adam_epsilon),
        "optimizer.params.weight_decay": ("weight_decay", settings.weight_decay),
        **{key: ("lr_scheduler_type", "auto") for key in values if key.startswith("scheduler.params.")},
    }
    if settings.zero_stage:
        agreements["zero_optimization.stage"] = ("zero_stage", settings.zero_stage)
    if compute_type != "auto":
        agreements |= {f"{name}.enabled": ("compute_type", compute_type == name) for name in ("bf16", "fp16")}
    for kind, key in _OFFLOAD_KEYS.items():
        if (
            kind in settings.offload
            and settings.offload_to != "auto"
            and _offloads(own.get("zero_optimization", {}), key)
        ):
            device = "nvme" if settings.offload_to == "disk" else "cpu"
            agreements[f"zero_optimization.{key}.device"] = ("offload_to", device)
    for key, (setting, expected) in agreements.items():
        if values.get(key, "auto") not in ("auto", expected):
            raise InputError("deepspeed.disagrees", path=path, key=key, value=values[key], setting=setting)
    if "optimizer" in own and not settings.optim.startswith(str(values.get("optimizer.type")).lower()):
        raise InputError(
            "deepspeed.disagrees", path=path, key="optimizer.type", value=values.get("optimizer.type"), setting="optim"
        )
    used = dict(_flatten(deepspeed_config(settings, "fp32", "cpu")))
    # An older run has trained on the settings' schedule all along, and goes on so.
    if "scheduler" in own and settings.data_version > 1 and not _same_schedule(values.get("scheduler.type"), settings):
        raise InputError("deepspeed.other_schedule", path=path)
    below_stage_2 = path and values.get("zero_optimization.stage", 0) in (0, 1)
    notices = [Message("deepspeed.as_stage_2", path=path)] if below_stage_2 else []
    if compute_type == "fp16" and values.get("fp16.hysteresis", 1) != 1:
        notices.append(Message("deepspeed.hysteresis", path=path))
    for key in (f"zero_optimization.{name}" for name in _MOST_UNDER_NVME["offload_param"]):
        if values.get(key, "auto") not in ("auto", used.get(key)):
            notices.append(Message("deepspeed.lowered", path=path, key=key, value=used[key]))
    return notices


def _check_values(values: dict[str, Any], path: str | None, swaps: bool) -> None:
    """Refuse what is out of place among the values that Tuneboard itself computes with."""
    ranges = {f"fp16.{key}": bounds for key, bounds in _SCALE_KEYS.items()}
    if swaps:
        counts = ("offload_optimizer.buffer_count", "offload_param.buffer_count", "offload_param.buffer_size")
        ranges |= {f"zero_optimization.{key}": (0, 2**64) for key in (*counts, *_MOST_UNDER_NVME["offload_param"])}
    for key, value in values.items():
        if key in ranges:
            least, most = ranges[key]
            is_usable = value == "auto" or (isinstance(value, int | float) and least <= value <= most)
            is_usable = is_usable and not (value == "auto" and "buffer" in key)
        else:
            is_usable = not (swaps and key.endswith(".nvme_path")) or isinstance(value, str | None)
        if not is_usable:
            raise InputError("deepspeed.bad_value", path=path, key=key, value=value)


def _same_schedule(kind: Any, settings: TrainingSection) -> bool:
    """Say whether the schedules agree. DeepSpeed warms up along a logarithm, so none with a warm-up does."""
    warms_up = settings.warmup_steps or settings.warmup_ratio
    return not warms_up and settings.lr_scheduler_type in _SCHEDULES.get(str(kind), ())


def read_user_file(settings: ScalingSection) -> dict[str, Any]:
    """Return the content of the user's DeepSpeed file, or nothing if the settings name none."""
    if not settings.deepspeed:
        return {}
    path = workspace.locate(settings.deepspeed)
    try:
        own = json.loads(path.read_bytes())
    except FileNotFoundError as error:
        raise InputError("deepspeed.missing", path=path) from error
    except (OSError, ValueError, RecursionError) as error:
        raise InputError("file.unreadable", path=path, reason=first_line(error)) from error
    zero = own.get("zero_optimization", {}) if isinstance(own, dict) else None
    if not isinstance(zero, dict) or zero.get("stage", 0) not in (0, 1, 2, 3, "auto"):
        raise InputError("deepspeed.malformed", path=path)
    for key in _OFFLOAD_KEYS.values():
        if key in zero and zero[key] is None:
            del zero[key]
    parts = [
        own.get("bf16", {}),
        own.get("fp16", {}),
        *(part for key, part in zero.items() if key.startswith("offload_")),
    ]
    if not all(isinstance(part, dict) for part in parts):
        raise InputError("deepspeed.malformed", path=path)
    return own


def _offloads(zero: dict[str, Any], key: str) -> bool:
    return zero.get(key, {}).get("device", "none") != "none"


def _flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        yield from _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]
