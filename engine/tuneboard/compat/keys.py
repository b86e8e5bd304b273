"""Sorts the keys that a user gives into four groups: settings, translated keys, ignored keys and refused keys.

A translated key is one of LLaMA-Factory's that says in other words what one of our settings says.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tuneboard.compat.tables import table
from tuneboard.config import scaling
from tuneboard.config.fields import fixed_choices, is_blank, is_on, means, number, to_names, word
from tuneboard.config.ray import secret_variables
from tuneboard.config.scaling import gpus
from tuneboard.config.schema import Settings
from tuneboard.config.stages import PT, stages_with
from tuneboard.config.values import unknown
from tuneboard.messages import InputError, Message

Values = Mapping[str, Any]
#: From a key and all the given values, to the settings that the key stands for.
Translation = Callable[[str, Values], dict[str, Any]]
#: What each of these switches sets when it is on.
SWITCHES: dict[str, dict[str, Any]] = {
    "bf16": {"compute_type": "bf16"},
    "pure_bf16": {"compute_type": "bf16"},
    "fp16": {"compute_type": "fp16"},
    "disable_gradient_checkpointing": {"gradient_checkpointing": False},
    "neat_packing": {"packing": True},
    "use_cpu": {"devices": "cpu"},
    "use_mca": {"backend": "megatron"},
    "use_muon": {"optim": "muon"},
}
_PARALLEL_SIZES = (
    "tensor_model_parallel_size",
    "pipeline_model_parallel_size",
    "context_parallel_size",
    "expert_model_parallel_size",
)
_STEP_SIZES = ("packing", "global_batch_size", "tokens_per_step")
#: These say what to do with the settings. The jobs layer acts on them.
ACTIONS = ("do_train", "do_eval", "do_predict", "resume_from_checkpoint")
#: How a prediction or a chat draws its answers.
SAMPLING = ("do_sample", "temperature", "top_p", "top_k", "repetition_penalty")
#: LLaMA-Factory has no such keys, so a value for one is meant to overrule its own.
_ONLY_OURS = ("compute_type", "backend", "devices", "num_processes")
#: With any of these, the number of processes or the whole batch is the user's choice.
_CHOOSE_PROCESSES = ("devices", "num_processes", "global_batch_size", "tokens_per_step")
#: transformers' names for GaLore and APOLLO as values of `optim`, and the defaults that it gives them there.
_LOW_RANK_OPTIM = re.compile(r"(galore|apollo)_(adamw|adamw_8bit|adafactor)(_layerwise)?")
_LOW_RANK_DEFAULTS = {"galore": {"rank": 128, "scale": 0.25}, "apollo": {"rank": 128, "scale": 1.0}}


def _switch(key: str, values: Values) -> dict[str, Any]:
    if not is_on(key, values[key]):
        return {}
    for other in ("bf16", "pure_bf16") if key == "fp16" else ():
        if is_on(other, values.get(other)):
            raise InputError("setting.either", first=other, second=key)
    return SWITCHES[key]


def _strategy(key: str, values: Values) -> dict[str, Any]:
    """Translate a strategy. Tuneboard always saves, logs and validates, so it sets only the interval and the limit."""
    interval, strategy = key.replace("_strategy", "_steps"), word(values[key])
    if strategy not in ("no", "false", "steps", "epoch", "best"):
        expected = Message("verbatim", text="no, steps, epoch, best")
        raise InputError("setting.invalid", key=key, value=values[key], expected=expected)
    if strategy == "epoch":
        return {interval: "epoch"}
    if key == "save_strategy" and strategy != "steps":
        if strategy == "best" and not is_on("load_best_model_at_end", values.get("load_best_model_at_end")):
            raise InputError("setting.needs", key="save_strategy: best", other="load_best_model_at_end: true")
        return {"save_total_limit": 1}  # the result is published from a checkpoint, so one is always written
    if strategy != "steps":
        return {}
    fall_back = values.get("logging_steps") if key == "eval_strategy" else None
    return {interval: next(steps for steps in (values.get(interval), fall_back, 500) if not is_blank(steps))}


def _scheduler_options(key: str, values: Values) -> dict[str, Any]:
    options = values[key]
    if isinstance(options, str):  # from a flag
        with suppress(ValueError):
            options = json.loads(options)
    restarts = word(values.get("lr_scheduler_type")) == "cosine_with_restarts"
    if options == {} or (restarts and isinstance(options, dict) and set(options) == {"num_cycles"}):
        return dict(options)
    raise InputError("llamafactory.refused", key=key, instead="lr_scheduler_type: cosine_with_restarts, num_cycles")


def _fsdp(key: str, values: Values) -> dict[str, Any]:
    if means(values[key], "false") or "no_shard" in word(values[key]):
        return {}
    return {"backend": "fsdp2", **({"offload": "optimizer,weights"} if "offload" in word(values[key]) else {})}


def _beams(key: str, values: Values) -> dict[str, Any]:
    """Translate the trainer's names for `num_beams`, of which `eval_num_beams` wins."""
    is_overruled = key != "eval_num_beams" and not is_blank(values.get("eval_num_beams"))
    return {} if is_overruled or means(values[key], "1") else {"num_beams": values[key]}


def _low_rank_optim(values: Values) -> dict[str, Any]:
    """Translate `optim: galore_adamw` and its like. Settings that are given, or that `optim_args` gives, stay."""
    found = _LOW_RANK_OPTIM.fullmatch(word(values.get("optim")))
    if not found:
        return {}
    method, optim, layerwise = found.groups()
    options = {**_LOW_RANK_DEFAULTS[method], **({"layerwise": True} if layerwise else {})}
    defaults = {f"{method}_{name}": value for name, value in options.items()}
    given = {*(key for key in defaults if not is_blank(values.get(key))), *_low_rank_options("optim_args", values)}
    meant = {"optim": "adamw_torch" if optim == "adamw" else optim, f"use_{method}": True}
    return meant | {key: value for key, value in defaults.items() if key not in given}


def _low_rank_options(key: str, values: Values) -> dict[str, Any]:
    """Translate `optim_args` or `optim_target_modules`, which are taken only beside such a value of `optim`."""
    found, value = _LOW_RANK_OPTIM.fullmatch(word(values.get("optim"))), values.get(key)
    if is_blank(value):
        return {}
    if not found:
        raise InputError("setting.needs", key=key, other="optim: galore_adamw, apollo_adamw")
    if key == "optim_target_modules":
        return {f"{found[1]}_target": re.sub(r"^all[-_]linear$", "all", ",".join(to_names(value)))}
    meant = {}
    for pair in to_names(value):
        name, _, option = map(str.strip, pair.partition("="))
        setting = f"{found[1]}_{'update_interval' if name == 'update_proj_gap' else name}"
        if setting not in Settings.model_fields or not option:
            raise InputError("llamafactory.refused", key=f"optim_args: {name}", instead=f"{found[1]}_rank")
        meant[setting] = option
    return meant


#: For keys that are no settings, when they are not blank.
TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(SWITCHES, _switch),
    **dict.fromkeys(("eval_strategy", "logging_strategy", "save_strategy"), _strategy),
    **dict.fromkeys(("eval_num_beams", "generation_num_beams"), _beams),
    **dict.fromkeys(("optim_args", "optim_target_modules"), _low_rank_options),
    "fsdp": _fsdp,
    "lr_scheduler_kwargs": _scheduler_options,
    "recompute_granularity": lambda *_: {"gradient_checkpointing": True},
}


def implied(key: str, values: Values) -> dict[str, Any]:
    """Return what a setting's value also means, or means instead, in LLaMA-Factory."""
    value = values[key]
    if key == "warmup_steps" and 0 < (number(value) or 0) < 1:
        return {"warmup_steps": 0, "warmup_ratio": value}
    if key == "optim":
        return _low_rank_optim(values)
    if key == "neftune_noise_alpha" and number(value) == 0:
        return {key: None}
    if key == "stage" and word(value) == PT.name and all(is_blank(values.get(size)) for size in _STEP_SIZES):
        return {"packing": True}
    if key == "template" and word(value).endswith("_nothink"):
        return {"enable_thinking": False}
    if key in _PARALLEL_SIZES and (number(value) or 1) > 1 and is_blank(values.get("backend")):
        return {"backend": "megatron"}
    return {}


@dataclass
class Review:
    """What became of each key. No message holds the value of an ignored or unknown key, which may be a secret."""

    #: Only settings.
    values: dict[str, Any] = field(default_factory=dict)
    translated: dict[str, Message] = field(default_factory=dict)
    ignored: dict[str, Message] = field(default_factory=dict)
    unsupported: dict[str, Message] = field(default_factory=dict)

    def require_supported(self) -> None:
        if self.unsupported:
            first, *others = self.unsupported.values()
            for other in others:
                first = Message("llamafactory.both", first=first, second=other)
            raise InputError(first.key, **first.values)

    def notices(self) -> list[Message]:
        """Return a line for each translation, and one for everything that is ignored."""
        summary = [Message("llamafactory.all_ignored", keys=", ".join(self.ignored))] if self.ignored else []
        return [*self.translated.values(), *summary]


def review(given: Mapping[str, Any], own: Iterable[str] = ()) -> Review:
    """Sort the given keys. `own` names the options that the command takes besides settings, which are left out."""
    found, own = Review(), ("format_version", *own)
    values = {key: value for key, value in given.items() if key not in own}
    for old, new in table("keys")["renamed"].items():
        if old in values and not is_blank(values.setdefault(new, values.pop(old))):
            found.translated[old] = Message("llamafactory.translated", key=old, settings=new)
    derived: dict[str, Any] = {}
    for key, value in values.items():
        if key in Settings.model_fields and not (key in SAMPLING and only_scores(values)):
            meant = _own_key(key, values, found)
        elif key in TRANSLATIONS and not is_blank(value):
            meant = TRANSLATIONS[key](key, values)
            if not meant:
                found.ignored[key] = Message("llamafactory.ignored.harmless", key=key)
        else:
            meant = {}
            _other_key(key, values, found, own)
        chosen = next((name for name in _ONLY_OURS if name in meant and not is_blank(values.get(name))), None)
        if chosen:
            found.ignored[key] = Message("setting.without_effect", key=key, other=chosen, value=values[chosen])
        elif meant:
            derived |= meant
            listing = ", ".join(f"{name}: {word(setting) or 'null'}" for name, setting in meant.items())
            found.translated[key] = Message("llamafactory.translated", key=key, settings=listing)
    found.values |= derived
    count = _gpus_taken(found.values) if means(values.get("do_train"), "true") else 0
    if count > 1:
        found.values["num_processes"] = count
        found.translated["do_train"] = Message("llamafactory.every_gpu", count=count)
    if means(found.values.get("fp8"), "true") and found.values.get("backend") != "megatron":
        found.unsupported["fp8"] = _refusal("fp8", "compute_type: bf16")
        del found.values["fp8"]
    return found


def only_scores(values: Mapping[str, Any]) -> bool:
    """Say whether this is a prediction or evaluation file."""
    trains, evaluates, predicts = (is_on(key, values.get(key)) for key in ("do_train", "do_eval", "do_predict"))
    return (evaluates or predicts) and not trains


def sampling(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the sampling options of one of LLaMA-Factory's files, which samples unless it is told not to."""
    if not is_blank(values.get("do_sample")) and not is_on("do_sample", values["do_sample"]):
        return {"temperature": 0}
    defaults = {"temperature": 0.95, "top_p": 0.7}
    return {key: default if is_blank(values.get(key)) else values[key] for key, default in defaults.items()}


@cache
def other_names() -> dict[str, list[str]]:
    """Return for each setting the keys of LLaMA-Factory's that say the same, or that it stands in for."""
    meant = {key: " ".join(settings) for key, settings in SWITCHES.items()} | table("keys")["renamed"]
    meant |= {f"{what}_strategy": f"{what}_steps" for what in ("eval", "logging", "save")}
    meant |= {"fsdp": "backend", "lr_scheduler_kwargs": "num_cycles"}
    meant |= {"recompute_granularity": "gradient_checkpointing"}
    meant |= dict.fromkeys(("eval_num_beams", "generation_num_beams"), "num_beams")
    found: dict[str, list[str]] = {}
    for key, name in meant.items():
        found.setdefault(meant.get(name, name), []).append(key)
    return found


def explain_key(key: str) -> Message | None:
    """Say what becomes of a key of LLaMA-Factory's that is ignored or refused."""
    refused = table("keys")["refused"]
    return _reasons().get(key) or (_refusal(key, refused[key][0]) if key in refused else None)


def known_keys() -> set[str]:
    keys = table("keys")
    return {*Settings.model_fields, *TRANSLATIONS, *ACTIONS, *_reasons(), *keys["renamed"], *keys["refused"]}


def _gpus_taken(settings: Mapping[str, Any]) -> int:
    """Count the GPUs that LLaMA-Factory would train on, and multiply its batch by. It is 0 if the user has chosen.

    Its files are known by `do_train`, which it requires and which is no setting of ours.
    """
    chosen = any(not is_blank(settings.get(key)) for key in _CHOOSE_PROCESSES) or settings.get("backend") == "single"
    on_ray = (number(settings.get("ray_num_workers")) or 1) > 1 or not is_blank(settings.get("ray_init_kwargs"))
    launched = scaling.under_torchrun() or os.environ.get(scaling.VARIABLES["num_processes"])
    return 0 if chosen or on_ray or launched else len(gpus())


def _own_key(key: str, values: Mapping[str, Any], found: Review) -> dict[str, Any]:
    nearest = _listed_under("refused_values", key, values[key])
    if nearest:
        found.unsupported[key] = _refusal(f"{key}: {values[key]}", f"{key}: {nearest}")
        return {}
    found.values[key] = values[key]
    secrets = secret_variables(values[key]) if key == "ray_init_kwargs" else []
    if secrets:
        found.translated[key] = Message("ray.secret_dropped", names=", ".join(secrets))
    same = _listed_under("same_values", key, values[key])
    return {key: same} if same else implied(key, values)


def _other_key(key: str, values: Mapping[str, Any], found: Review, own: Iterable[str]) -> None:
    value = values[key]
    instead, *harmless = table("keys")["refused"].get(key, [""])
    if key in SAMPLING and only_scores(values):
        found.translated[key] = Message("llamafactory.translated", key=key, settings="tuneboard eval")
    elif key == "do_sample" and means(value, "false") and word(values.get("stage")) in stages_with("temperature"):
        found.unsupported[key] = _refusal("do_sample: false", "temperature")
    elif key == "quantization_method" and is_blank(values.get("quantization_bit")):
        found.ignored[key] = Message("llamafactory.ignored.only_with", key=key, other="quantization_bit")
    elif key == "accelerator_config" and _changes_batch(value):
        found.unsupported[key] = _refusal(key, "global_batch_size")
    elif key in _reasons():
        found.ignored[key] = _reasons()[key]
    elif key not in known_keys():
        found.unsupported[key] = unknown(key, {*known_keys(), *own})
    elif key == "do_train" and means(value, "false") and not only_scores(values):
        found.unsupported[key] = _refusal("do_train: false", "tuneboard check")
    elif key in ACTIONS:
        if only_scores(values) and means(value, "true"):
            found.translated[key] = Message("llamafactory.translated", key=key, settings="tuneboard eval")
    elif is_blank(value) or any(means(value, text) for text in harmless):
        found.ignored[key] = Message("llamafactory.ignored.harmless", key=key)
    else:
        found.unsupported[key] = _refusal(key, instead)


def _changes_batch(accelerator_config: Any) -> bool:
    """Tell whether these options of accelerate may change a step's examples. Those in a file of their own may."""
    if not isinstance(accelerator_config, dict):
        return not is_blank(accelerator_config)
    splits = means(accelerator_config.get("split_batches"), "true")
    return splits or not is_blank(accelerator_config.get("gradient_accumulation_kwargs"))


def _listed_under(group: str, key: str, value: Any) -> str | None:
    """Return the heading under which keys.yaml lists this value, unless the setting takes it as it is."""
    headings = table("keys")[group].get(key, {})
    if not headings or value in fixed_choices(Settings.model_fields[key].annotation):
        return None
    return next((heading for heading, listed in headings.items() if word(value) in listed), None)


def _refusal(what: str, instead: str) -> Message:
    return Message("llamafactory.refused", key=what, instead=instead)


@cache
def _reasons() -> dict[str, Message]:
    ignored, only_with = table("keys")["ignored"].items(), table("keys")["only_with"].items()
    return {key: Message(f"llamafactory.ignored.{reason}", key=key) for reason, keys in ignored for key in keys} | {
        key: Message("llamafactory.ignored.only_with", key=key, other=other)
        for other, keys in only_with
        for key in keys
    }
