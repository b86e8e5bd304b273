"""Turns LlamaBoard's saved configs, which hold its widgets' values, into the keys that its Start button would give."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tuneboard.config.fields import is_blank, is_on, number, word
from tuneboard.config.stages import stages_with
from tuneboard.messages import InputError, Message

_TABS = ("top", "train", "eval")
_RENAMED = {"neftune_alpha": "neftune_noise_alpha", "use_pissa": "pissa_init", "training_stage": "stage"}
_STAGES = {"supervised fine-tuning": "sft", "reward modeling": "rm", "pre-training": "pt"}
_BOOSTERS = {"flashattn2": "flash_attn", "unsloth": "use_unsloth", "liger_kernel": "enable_liger_kernel"}
#: The form saves every widget, but passes these on only with one method or stage.
_LORA_ONLY = ("lora_", "loraplus_", "use_rslora", "use_dora", "pissa_", "create_new_adapter", "additional_target")
_FREEZE_ONLY = ("freeze_trainable_", "freeze_extra_")
#: The same, for a switch.
_SWITCHED = {"galore_": "use_galore", "apollo_": "use_apollo", "badam_": "use_badam", "swanlab_": "use_swanlab"}
_NEVER_PASSED = ("swanlab_link", "project", "trackio_space_id", "hub_private_repo", "lang")


def is_form(values: Mapping[str, Any]) -> bool:
    return "top.model_name" in values or all(key.startswith(tuple(f"{tab}." for tab in _TABS)) for key in values)


def flat_keys(saved: Mapping[str, Any], model: str | None) -> dict[str, Any]:
    """Return the flat keys for a saved form. `model` is the location of the model that `top.model_name` names."""
    values = {}
    for key, value in saved.items():
        tab, _, widget = key.partition(".")
        name = widget if tab in _TABS else key
        values[_RENAMED.get(name, name)] = value
    extra = _extra_arguments(values.pop("extra_args", None))
    _convert_top(values, model)
    if any(key.startswith("eval.") for key in saved):
        _convert_evaluation(values)
    else:
        _convert_training(values)
    return {key: value for key, value in values.items() if _is_passed_on(key, values)} | extra


def _convert_top(values: dict[str, Any], model: str | None) -> None:
    runs = Path("saves", str(values.pop("model_name", "")).replace(" ", ""), word(values.get("finetuning_type")))
    values["model_name_or_path"] = values.pop("model_path", None) or model

    def folder(name: str) -> str:
        return name if "/" in name or "\\" in name else (runs / name).as_posix()

    chosen = values.pop("checkpoint_path", None)
    if not is_blank(chosen):
        key = "adapter_name_or_path" if runs.name in ("lora", "oft") else "model_name_or_path"
        values[key] = ",".join(folder(str(name)) for name in (chosen if isinstance(chosen, list) else [chosen]))
    rewarding = values.get("reward_model")
    if not is_blank(rewarding):
        names = rewarding if isinstance(rewarding, list) else [rewarding]
        values["reward_model"] = ",".join(folder(str(name)) for name in names)
    if not is_blank(values.get("output_dir")):
        values["output_dir"] = folder(str(values["output_dir"]))
    if word(values.get("quantization_bit")) in ("", "none"):
        values.pop("quantization_bit", None)
        values.pop("quantization_method", None)
    booster = _BOOSTERS.get(word(values.pop("booster", None)))
    if booster:
        values[booster] = "fa2" if booster == "flash_attn" else "true"


def _convert_evaluation(values: dict[str, Any]) -> None:
    values["eval_dataset"] = values.pop("dataset", None)
    values["per_device_eval_batch_size"] = values.pop("batch_size", None)
    values["do_predict" if is_on("eval.predict", values.pop("predict", "true")) else "do_eval"] = "true"
    values["predict_with_generate"] = "true"


def _convert_training(values: dict[str, Any]) -> None:
    values["do_train"] = "true"
    values["stage"] = _STAGES.get(word(values.get("stage")), word(values.get("stage")))
    values["per_device_train_batch_size"] = values.pop("batch_size", None)
    if word(values.get("compute_type")) == "pure_bf16":
        values["compute_type"] = "bf16"
    if values["stage"] in stages_with("ppo_epochs"):
        values["top_p"] = 0.9  # LlamaBoard passes this, and has no widget for it
    for key in ("loraplus_lr_ratio", "neftune_noise_alpha"):
        if number(values.get(key)) == 0:
            del values[key]
    if number(values.get("val_size")):
        values["eval_steps"] = values.get("save_steps")
    stage, offloads = word(values.pop("ds_stage", None)), is_on("train.ds_offload", values.pop("ds_offload", None))
    if stage not in ("", "none"):
        offload = ("optimizer,weights" if stage == "3" else "optimizer") if offloads else None
        values |= {"backend": "deepspeed", "zero_stage": stage, "offload": offload}


def _is_passed_on(key: str, values: Mapping[str, Any]) -> bool:
    if key == "freeze_trainable_layers" and is_on("use_llama_pro", values.get("use_llama_pro")):
        return True
    method = word(values.get("finetuning_type")) or "lora"
    unused = (
        *_NEVER_PASSED,
        *(_LORA_ONLY if method != "lora" else ()),
        *(_FREEZE_ONLY if method != "freeze" else ()),
        *(("pref_",) if values.get("stage") not in stages_with("pref_beta") else ()),
        *(("ppo_", "reward_model") if values.get("stage") not in stages_with("ppo_epochs") else ()),
        *(prefix for prefix, switch in _SWITCHED.items() if not is_on(switch, values.get(switch))),
    )
    return not key.startswith(unused)


def _extra_arguments(text: Any) -> dict[str, Any]:
    try:
        extra = {} if is_blank(text) else json.loads(text)
    except (TypeError, ValueError):
        extra = None
    if not isinstance(extra, dict):  # the text is not repeated, since it may hold a token
        example = Message("verbatim", text='{"optim": "adamw_torch"}')
        raise InputError("setting.invalid", key="train.extra_args", value="…", expected=example)
    return extra
