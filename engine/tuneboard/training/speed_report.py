"""Says how fast a run was for its device, and which fast paths it did not get and why."""

from collections.abc import Iterator
from typing import Any

import torch
from peft.tuners.tuners_utils import BaseTunerLayer

from tuneboard.backends.runner import Runner
from tuneboard.config.schema import Settings
from tuneboard.messages import Message
from tuneboard.model.hardware import matrix_rate
from tuneboard.model.kernels.flash_attention import has_flash
from tuneboard.model.kernels.hybrid_layers import has_fla
from tuneboard.model.reentrancy import has_plain_adapter
from tuneboard.model.setup import Setup
from tuneboard.model.structure import config_value
from tuneboard.runs.progress import Reporter

#: The device's rate is measured for this share of the run's time, and for at most this many seconds.
_MEASURING_SHARE = 0.02
_MEASURING_SECONDS = 1.0


def report(settings: Settings, runner: Runner, not_compiled: Message | None, reporter: Reporter) -> dict[str, Any]:
    """Tell the log and the page after the last step, and return the entries for `train_results.json`."""
    reasons = dict(_missed(settings, runner.setup))
    if not_compiled:
        reasons["compiled_kernels"] = not_compiled
    missed = [Message("speed.missed", path=Message(f"fast_path.{name}"), reason=why) for name, why in reasons.items()]
    share = _device_share(runner)
    reporter.update(device_share=share, missed_fast_paths=[message.to_json() for message in missed])
    if share:
        print(Message("speed.share", share=f"{share:.0%}"))
    for message in missed:
        print(message)
    return {"device_share": share, "missed_fast_paths": {name: why.text() for name, why in reasons.items()}}


def _device_share(runner: Runner) -> float | None:
    """Return the rate of the steps' matrix products, as a share of the device's rate for one large product."""
    if not runner.step_flops:  # A resume found no step left to take.
        return None
    seconds = min(_MEASURING_SECONDS, _MEASURING_SHARE * runner.step_seconds)
    try:
        best = matrix_rate(runner.setup.scorer.device, runner.setup.scorer.dtype, seconds)
    except torch.OutOfMemoryError:  # A figure is not worth the run.
        return None
    return runner.step_flops / runner.step_seconds / best


def _missed(settings: Settings, setup: Setup) -> Iterator[tuple[str, Message]]:
    scorer, device = setup.scorer, setup.scorer.device
    # Where the parity check gave a path up, its notice holds the reason.
    reasons = {notice.key: notice.values.get("reason") for notice in setup.notices}

    def because(*notices: str, setting: str = "") -> Message:
        found = next((reasons[key] for key in notices if key in reasons), None)
        if isinstance(found, Message):
            return found
        return Message("speed.setting", key=setting) if setting else Message("speed.unsuited")

    if setup.compute_type == "fp32":
        by_itself = Message("speed.overflows" if "comparison.overflows" in reasons else "speed.no_bf16")
        yield "half_precision", because(setting="compute_type") if settings.compute_type == "fp32" else by_itself
    if setup.layout in ("padded", "alone"):
        yield "packing", because("comparison.padded", "comparison.alone", setting="layout")
    elif setup.layout == "packed":
        ruled_out = ("lora_dropout", "neftune_noise_alpha", "moe_aux_loss_coef")
        keys = ["share_prefixes"] * (not settings.share_prefixes) + ["backend"] * (settings.backend == "megatron")
        keys += [key for key in ruled_out if getattr(settings, key)]
        yield "shared_prefixes", because(setting=keys[0] if keys else "")
    if not scorer.fused_head:
        yield "chunked_head", because("comparison.own_head")

    adapted = any(isinstance(module, BaseTunerLayer) for module in scorer.modules())
    if settings.backend == "megatron" or not scorer.fast_layers.in_use:
        yield "fused_layers", because("comparison.own_layers", setting="backend")
    elif adapted and not has_plain_adapter(scorer.model):
        yield "fused_lora", Message("speed.other_adapter")
    if setup.budget.checkpointing:
        is_chosen = settings.gradient_checkpointing is True
        yield "saved_activations", because(setting="gradient_checkpointing") if is_chosen else Message("speed.memory")

    if device.type == "cpu" and setup.budget.cpu_workers == 1:
        yield "cpu_workers", Message("speed.memory" if setup.needs.allows_cpu_workers else "speed.one_worker")
    if device.type == "cuda":
        config = scorer.config.get_text_config()
        feature = next(
            (name for name in ("attn_logit_softcapping", "attention_dropout") if config_value(config, name)), ""
        )
        if not has_flash(device) or setup.compute_type == "fp32":
            yield "flash_attention", Message("speed.no_flash")
        elif feature:
            yield "flash_attention", Message("comparison.uses", feature=feature)
        if config_value(config, "linear_num_value_heads") and not has_fla(device):
            yield "delta_rule_kernel", Message("speed.no_fla")
