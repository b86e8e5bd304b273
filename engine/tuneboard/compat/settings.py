"""Merges the values that a user gives and turns them into settings, with LLaMA-Factory's keys translated.

It also checks that the models, datasets and template that the settings name are there.
"""

from collections.abc import Mapping
from typing import Any

from tuneboard.compat.keys import SWITCHES, review
from tuneboard.compat.templates import template_file
from tuneboard.config.fields import NULL_WORDS
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.presets import preset
from tuneboard.config.resolve import model_location, sources
from tuneboard.config.schema import Settings
from tuneboard.config.values import validate
from tuneboard.messages import InputError

_STEP_SIZES = ("global_batch_size", "tokens_per_step")
#: Giving a key withdraws its alternatives from earlier layers, which would otherwise overrule it or clash with it.
_WITHDRAWS = {
    "per_device_train_batch_size": _STEP_SIZES,
    "gradient_accumulation_steps": _STEP_SIZES,
    "global_batch_size": ("tokens_per_step", "packing", "neat_packing"),
    "tokens_per_step": ("global_batch_size",),
    "packing": _STEP_SIZES,
    "val_size": ("eval_dataset",),
    "eval_dataset": ("val_size",),
    "warmup_ratio": ("warmup_steps",),
    "neat_packing": _STEP_SIZES,
    "bf16": ("fp16",),
    "pure_bf16": ("fp16",),
    "fp16": ("bf16", "pure_bf16"),
    "num_processes": ("ray_num_workers", "ray_init_kwargs"),
    "ray_num_workers": ("num_processes", "nnodes", "rdzv_id"),
}
#: LLaMA-Factory's keys that set a setting. Any later value of the setting withdraws them.
_SET_BY = {
    **{
        setting: [key for key in SWITCHES if setting in SWITCHES[key]]
        for meant in SWITCHES.values()
        for setting in meant
    },
    "eval_steps": ["eval_strategy", "evaluation_strategy"],
    "logging_steps": ["logging_strategy"],
    "save_steps": ["save_strategy"],
    "num_beams": ["eval_num_beams", "generation_num_beams"],
    "backend": ["use_mca", "fsdp"],
}
_OFF_WORDS = ("", "0", "0.0", "false", *(word.lower() for word in NULL_WORDS))


def over_preset(values: Mapping[str, Any]) -> dict[str, Any]:
    return merge(
        preset(**{key: values[key] for key in ("dataset", "finetuning_type", "stage") if key in values}), values
    )


def check_inputs(settings: Settings) -> None:
    if not settings.model_name_or_path:
        raise InputError("model.none_chosen")
    if not settings.dataset:
        raise InputError("dataset.none_chosen")
    check_weights(settings)
    if settings.uses_reference and settings.ref_model:
        check_weights(ModelSpec.reference(settings))
    template_file(settings)
    sources(settings, (*settings.dataset, *settings.eval_dataset))


def check_weights(model: Settings | ModelSpec) -> None:
    spec = model if isinstance(model, ModelSpec) else ModelSpec.from_settings(model)
    model_location(spec.model_name_or_path)
    for adapter in spec.adapters:
        model_location(adapter, "adapter_config.json")


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge layers of values. Later layers win, and also withdraw the alternatives to the keys that they give."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            is_on = value and str(value).lower() not in _OFF_WORDS
            for alternative in (*(_WITHDRAWS.get(key, ()) if is_on else ()), *_SET_BY.get(key, ())):
                merged.pop(alternative, None)
        merged.update(layer)
    return merged


def to_settings(values: Mapping[str, Any]) -> Settings:
    """Validate the values, with LLaMA-Factory's keys translated. A blank or null value means the default."""
    found = review(values)
    found.require_supported()
    return validate(Settings, found.values)
