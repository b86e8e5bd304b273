"""Refuses a launch whose settings cannot work together, or that needs an extra which is not installed."""

from collections.abc import Iterator
from importlib.util import find_spec

from tuneboard.config import deepspeed, scaling
from tuneboard.config.large_data import check_large_data
from tuneboard.config.lean_optimizers import lean_conflicts
from tuneboard.config.ray import check_cluster
from tuneboard.config.rewards import check_rewards
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_text
from tuneboard.extras import install_command
from tuneboard.messages import InputError

#: Each extra's module.
EXTRAS = {
    "deepspeed": "deepspeed",
    "megatron": "megatron",
    "bitsandbytes": "bitsandbytes",
    "fairscale": "fairscale",
    "video": "av",
    "ray": "ray",
}
#: Below this, sampling is as good as greedy, and the gradient, which grows as its inverse, explodes.
_LOWEST_TEMPERATURE = 0.01


def check_combinations(settings: Settings, elsewhere: bool = False) -> None:
    """Refuse settings that do not go together. For a run `elsewhere`, addresses and packages are not asked for."""
    backend = scaling.named_backend(settings)
    conflict = next(conflicts(settings, backend), None)
    if conflict:
        first, second = (f"{key}: {_shown(settings, key, backend)}" for key in conflict)
        raise InputError("combination.refused", first=first, second=second)
    if settings.lr_scheduler_type == "cosine_with_restarts" and settings.num_cycles == 1 and settings.data_version > 1:
        raise InputError("setting.never_restarts")  # older runs that hold it go on as they began, as a plain cosine
    if settings.stage_spec.online:
        _check_online(settings)
    check_large_data(settings)
    if settings.nnodes > 1 and not settings.master_addr and not elsewhere:
        raise InputError("setting.needs", key="nnodes", other="master_addr")
    if scaling.uses_ray(settings) and not elsewhere:
        check_cluster(settings, settings.devices)
    if settings.node_rank >= settings.nnodes:
        raise InputError("scaling.no_such_node", rank=settings.node_rank, nodes=settings.nnodes)
    if backend == "deepspeed":
        deepspeed.check_user_file(settings)
        bits = settings.quantization_bit if settings.uses_adapter else None
        if deepspeed.zero_stage(settings) == 3 and (bits == 8 or (bits and settings.use_dora)):
            raise InputError("scaling.not_under_zero3")
    if backend == "megatron":
        settings.check_processes(scaling.world_size(settings))
    for key, extra in _extras(settings, backend):
        if not elsewhere and not is_installed(extra):
            raise InputError(
                "combination.missing_extra",
                setting=f"{key}: {_shown(settings, key, backend)}",
                command=install_command(extra),
            )


def _check_online(settings: Settings) -> None:
    if settings.online.temperature < _LOWEST_TEMPERATURE:
        raise InputError("online.greedy", stage=settings.stage, least=_LOWEST_TEMPERATURE)
    if settings.stage_spec.uses_rewards:
        check_rewards(settings)
    elif not settings.teacher_model:
        raise InputError("setting.needs", key=f"stage: {settings.stage}", other="teacher_model")
    elif settings.online.beta > 1:
        raise InputError("setting.needs", key=f"stage: {settings.stage}", other="beta ≤ 1")


def conflicts(settings: Settings, backend: str) -> Iterator[tuple[str, str]]:
    """Yield each pair of settings that conflict. docs/scaling.md and docs/stages.md list the same pairs."""
    sharded, offload = backend in scaling.SHARDED, set(settings.offload)
    quantized = settings.uses_adapter and settings.quantization_bit
    drops_blocks = settings.finetuning_type == "oft" and settings.module_dropout and settings.data_version > 1
    rules = {
        **lean_conflicts(settings, sharded, scaling.world_size(settings)),
        ("ray_num_workers", "nnodes"): scaling.uses_ray(settings) and settings.nnodes > 1,
        ("ray_num_workers", "rdzv_id"): scaling.uses_ray(settings) and settings.rdzv_id,
        ("backend", "ray_num_workers"): backend == "single"
        and scaling.uses_ray(settings)
        and settings.ray_num_workers > 1,
        ("backend", "nnodes"): backend == "single" and settings.nnodes > 1,
        ("backend", "num_processes"): backend == "single" and scaling.world_size(settings) > 1,
        ("backend", "quantization_bit"): backend == "megatron" and quantized,
        ("backend", "optim"): sharded and not settings.optimizer_is_elementwise,
        ("backend", "compile_kernels"): backend in ("deepspeed", "megatron") and settings.compile_kernels is True,
        ("backend", "offload_to"): backend == "fsdp2" and settings.offload_to == "disk" and offload - {"activations"},
        ("offload", "quantization_bit"): "weights" in offload and quantized,
        ("offload", "finetuning_type"): "weights" in offload and not sharded and settings.finetuning_type == "full",
        ("offload", "zero_stage"): backend == "deepspeed"
        and "weights" in offload
        and deepspeed.zero_stage(settings) == 2,
        # Megatron's head gives only the log-probabilities of the trained tokens.
        ("backend", "use_asft_loss"): backend == "megatron" and settings.is_anchored,
        ("backend", "use_eaft_loss"): backend == "megatron" and settings.weighted_loss == "use_eaft_loss",
        ("stage", "train_on_prompt"): not settings.stage_spec.is_supervised and settings.train_on_prompt,
        ("stage", "packing"): settings.stage_spec.online and settings.packing,
        ("stage", "tokens_per_step"): settings.stage_spec.online and settings.tokens_per_step,
        ("stage", "neftune_noise_alpha"): settings.stage_spec.online and settings.neftune_noise_alpha,
        ("stage", "module_dropout"): settings.stage_spec.disables_dropout and drops_blocks,
        ("stage", "predict_with_generate"): settings.predict_with_generate
        and (settings.stage_spec.online or not settings.stage_spec.has_expected_answers),
    }
    return (keys for keys, broken in rules.items() if broken)


def is_installed(extra: str) -> bool:
    return find_spec(EXTRAS[extra]) is not None


def extra_modules(settings: Settings) -> list[str]:
    """Return the modules of the extras that a run with these settings needs."""
    return [EXTRAS[extra] for _, extra in _extras(settings, scaling.named_backend(settings))]


def _extras(settings: Settings, backend: str) -> Iterator[tuple[str, str]]:
    """Yield each setting that needs an extra, with the name of that extra."""
    if backend in EXTRAS:
        yield "backend", backend
    if scaling.uses_ray(settings):
        yield "ray_num_workers", "ray"
    if settings.uses_adapter and settings.quantization_bit:
        yield "quantization_bit", "bitsandbytes"
    if settings.optim == "adamw_8bit":
        yield "optim", "bitsandbytes"


def _shown(settings: Settings, key: str, backend: str) -> str:
    if key in ("backend", "zero_stage"):
        return backend if key == "backend" else str(deepspeed.zero_stage(settings))
    value = getattr(settings, key)
    return ",".join(value) if isinstance(value, tuple) else to_text(value)
