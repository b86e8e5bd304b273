"""Creates a new LoRA or OFT adapter, and checks that each of its targets exists and can be trained."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from peft import LoraConfig, OFTConfig, get_peft_model
from peft.tuners import lora
from torch import nn
from transformers.pytorch_utils import Conv1D

from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import TuningMethod
from tuneboard.hub.models import model_source
from tuneboard.messages import InputError, first_line
from tuneboard.model import llama_pro, reward
from tuneboard.model.adapters.stacking import TRAINED
from tuneboard.model.freezing import frozen_parts
from tuneboard.model.quantization import is_quantized
from tuneboard.model.structure import ends_with, in_any, pattern_for

#: What the experts' layers were called before transformers stacked them. peft translates these for some families.
_PER_EXPERT_NAMES = ("gate_proj", "up_proj", "w1", "w2", "w3")


def add_new_adapter(
    model: Any, spec: ModelSpec, method: TuningMethod, trained_whole: list[str], dtype: torch.dtype
) -> Any:
    """Return a peft model with a new adapter, in the compute type `dtype`. `trained_whole` joins `modules_to_save`."""
    modules_to_save = _modules_to_save(model, method, trained_whole)
    config = _peft_config(
        method,
        task_type=reward.TASK_TYPE if spec.reward_head else "CAUSAL_LM",
        modules_to_save=modules_to_save or None,
        **_target_arguments(model, method),
    )
    expert_names = [name for name in _PER_EXPERT_NAMES if name in config.target_modules and not _modules(model, [name])]
    torch.manual_seed(spec.seed)
    try:
        with _appearing_as(model, dtype, modules_to_save) if model.dtype != dtype else nullcontext():
            adapted = get_peft_model(model, config, revision=_pinned_revision(spec))
    except (ValueError, TypeError) as error:
        if "ParamWrapper" in str(error) and (method.use_dora or method.lora_dropout):
            setting = "use_dora" if method.use_dora else "lora_dropout"
            raise InputError("method.not_on_experts", key=setting) from error
        raise InputError("method.refused", key=_target_setting(method), reason=first_line(error)) from error
    for name in expert_names:
        if name in adapted.active_peft_config.target_modules:  # peft did not translate it, so it matched nothing
            raise _no_such_module(model, _target_setting(method), name)
    _init_dora_magnitudes(adapted, dtype)
    return adapted


def _peft_config(method: TuningMethod, **common: Any) -> Any:
    if method.finetuning_type == "oft":
        return OFTConfig(
            r=method.oft_rank, oft_block_size=method.oft_block_size, module_dropout=method.module_dropout, **common
        )
    return LoraConfig(
        r=method.lora_rank,
        lora_alpha=method.lora_alpha or 2 * method.lora_rank,
        lora_dropout=method.lora_dropout,
        use_rslora=method.use_rslora,
        use_dora=method.use_dora,
        **common,
    )


def _pinned_revision(spec: ModelSpec) -> str | None:
    """Return the revision at which peft's `AutoPeftModel` should load the base model."""
    revision = model_source(spec).get("revision")
    return None if revision == "main" else revision


def _target_setting(method: TuningMethod) -> str:
    return "oft_target" if method.finetuning_type == "oft" else "lora_target"


def _target_arguments(model: Any, method: TuningMethod) -> dict[str, Any]:
    """Return the arguments of a peft config that say which modules and parameters get the adapter."""
    setting = _target_setting(method)
    targets = getattr(method, setting)
    frozen = frozen_parts(model, method)
    experts = _stacked_experts(model) if setting == "lora_target" else []

    if method.use_llama_pro:
        return _targets_in_new_blocks(model, method)
    if targets == ("all",):
        excluded = [*frozen, *_unadaptable(model)]
        if not any(in_any(name, frozen) for name in experts):
            return {"target_modules": "all-linear", "exclude_modules": pattern_for(excluded)}
        # With "all-linear", peft would add the frozen experts whatever is excluded.
        linear = [name for name, module in model.named_modules() if isinstance(module, nn.Linear)]
        return {"target_modules": [name for name in linear if not in_any(name, excluded)]}

    target_modules, target_parameters = [], []
    for target in targets:
        modules = _modules(model, [target])
        parameters = [name for name in experts if ends_with(name, [target])]
        matched = modules + parameters
        if not matched and target in _PER_EXPERT_NAMES:
            matched = experts
        if not matched:  # peft complains only if none of the targets matches
            raise _no_such_module(model, setting, target)
        if all(in_any(name, frozen) for name in matched):
            raise InputError("method.frozen_target", key=setting, name=target)
        if parameters and not modules:
            target_parameters.append(target)
        else:
            target_modules.append(target)
    arguments = {"target_modules": target_modules, "exclude_modules": pattern_for(frozen)}
    return {**arguments, "target_parameters": target_parameters} if target_parameters else arguments


def _targets_in_new_blocks(model: Any, method: TuningMethod) -> dict[str, Any]:
    """Return the targets that lie in LLaMA Pro's new blocks, by their whole names."""
    excluded, targets = [*frozen_parts(model, method), *_unadaptable(model)], method.lora_target
    linear = [name for name, module in model.named_modules() if isinstance(module, nn.Linear | Conv1D)]
    experts = _stacked_experts(model)
    names = [name for name in llama_pro.in_new_blocks(linear + experts, model, method) if not in_any(name, excluded)]
    if targets != ("all",):
        for target in targets:
            if not any(ends_with(name, [target]) for name in names):
                known = ", ".join(sorted({name.rpartition(".")[2] for name in names}))
                raise InputError("setting.no_such_module", key="lora_target", name=target, known=known)
        names = [name for name in names if ends_with(name, targets)]
    llama_pro.require_output_projection(names, "lora_target")
    return {
        "target_modules": [name for name in names if name not in experts],
        "target_parameters": [name for name in names if name in experts] or None,
    }


def _modules_to_save(model: Any, method: TuningMethod, trained_whole: list[str]) -> list[str]:
    """Return each `additional_target` as it was given, or its full names if some of its matches are frozen."""
    frozen = frozen_parts(model, method)
    names = []
    for target in method.additional_target:
        matched = _modules(model, [target])
        if not matched:
            raise _no_such_module(model, "additional_target", target)
        trainable = [name for name in matched if not in_any(name, frozen)]
        if not trainable:
            raise InputError("method.frozen_target", key="additional_target", name=target)
        if any(is_quantized(inner) for name in trainable for inner in model.get_submodule(name).modules()):
            raise InputError("method.quantized_target", name=target)
        names += [target] if trainable == matched else trainable
    return names + [name for name in trained_whole if not ends_with(name, names)]


def _modules(model: Any, targets: list[str]) -> list[str]:
    return [name for name, _ in model.named_modules() if ends_with(name, targets)]


def _stacked_experts(model: Any) -> list[str]:
    """Return the names of the parameters that hold all of a layer's experts, shape [experts, rows, columns]."""
    return [name for name, parameter in model.named_parameters() if parameter.ndim == 3 and "experts" in name]


def _no_such_module(model: Any, setting: str, target: str) -> InputError:
    names = [name for name, module in model.named_modules() if hasattr(module, "weight") and "lora_" not in name]
    if setting == "lora_target":
        names += _stacked_experts(model)
    leaves = {name.rpartition(".")[2] for name in names} - {"base_layer"}
    return InputError("setting.no_such_module", key=setting, name=target, known=", ".join(sorted(leaves)))


def _unadaptable(model: Any) -> list[str]:
    """Return the linear layers that cannot be wrapped: a Mamba mixer's output, and a router that returns a tuple."""
    names = []
    for parent_name, parent in model.named_modules():
        for leaf, child in parent.named_children():
            is_mixer_output = leaf == "out_proj" and type(parent).__name__.endswith("Mixer")
            is_router = isinstance(child, nn.Linear) and type(child).__name__.endswith("Router")
            if is_mixer_output or is_router:
                names.append(f"{parent_name}.{leaf}")
    return names


@contextmanager
def _appearing_as(model: Any, dtype: torch.dtype, modules_to_save: list[str]) -> Iterator[None]:
    """Replace the model's matrices by empty tensors of `dtype` for a while.

    peft rounds a new adapter to the dtype of its base layer. This makes that the compute type, and not the files'.
    The weights whose values peft reads or copies are left in place.
    """
    kept = [model.get_submodule(name) for name in _modules(model, modules_to_save)]
    kept += [module for module in model.modules() if isinstance(module, nn.Embedding | nn.modules.conv._ConvNd)]
    kept_parameters = {parameter for module in kept for parameter in module.parameters()}
    originals = {
        parameter: parameter.data
        for parameter in model.parameters()
        if parameter.ndim > 1 and parameter.is_floating_point() and parameter not in kept_parameters
    }
    for parameter, data in originals.items():
        parameter.data = torch.zeros((), dtype=dtype, device=data.device).expand_as(data)
    try:
        yield
    finally:
        for parameter, data in originals.items():
            parameter.data = data


def _init_dora_magnitudes(model: Any, dtype: torch.dtype) -> None:
    """Compute DoRA's magnitudes again in fp32, since it starts as the base model only if they are exact.

    peft took them in 16 bits, or from the empty tensors of `_appearing_as`.
    """
    for layer in model.modules():
        if type(layer) is lora.Linear and TRAINED in layer.lora_magnitude_vector:
            weight = layer.base_layer.weight.detach().to(dtype).float()
            layer.lora_magnitude_vector[TRAINED].weight.data = weight.norm(dim=0 if layer.fan_in_fan_out else 1)
