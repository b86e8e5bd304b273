"""Saves and restores trained weights, in the plain formats of peft and transformers.

An adapter that was stacked on frozen ones is saved as a single adapter, in which the frozen ones are further ranks.
"""

import re
from collections import Counter
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoModelForCausalLM, GenerationConfig
from transformers.core_model_loading import revert_weight_conversion
from transformers.dynamic_module_utils import custom_object_save

from tuneboard import files
from tuneboard.backends.megatron.mtp import MTP_MODULE
from tuneboard.backends.runner import Runner
from tuneboard.backends.weight_source import whole_numel
from tuneboard.checkpoint.shards import plan_files, write_files
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.messages import InputError
from tuneboard.model.adapters.stacking import PISSA_START, TRAINED, adapter_stack_of, factor_names, lora_layers
from tuneboard.model.adapters.stored import PREFIX
from tuneboard.model.loading import unwrap
from tuneboard.model.published_names import PublishedNames
from tuneboard.model.value_head import VALUE_HEAD, in_value_head

_WEIGHTS = "adapter_model.safetensors"
#: The stem of the files with the layers of multi-token prediction, which only a resume needs.
MTP_FILES = "predictors"
#: PPO's value head, which is no part of the model either.
VALUE_HEAD_FILE = f"{VALUE_HEAD}.safetensors"


def save_weights(runner: Runner, renderer: Renderer, folder: Path, low_memory: bool) -> None:
    """Write the adapter or the model, its tokenizer and template, and its stop tokens. Every process calls this."""
    model, is_main_process = runner.setup.scorer.model, runner.dist_context.is_main_process
    if isinstance(model, PeftModel):  # peft has no format of several files, and an adapter is small
        gathered = ((name, runner.backend.weight(name)) for name in trained_sizes(model))
        trained = {name: weight.cpu() for name, weight in gathered if is_main_process}
        if is_main_process:
            save_adapter(model, {name: t for name, t in trained.items() if not in_value_head(name)}, folder)
    else:
        _save_model(runner, folder, low_memory)
    value_head = {name: runner.backend.weight(name).cpu() for name in filter(in_value_head, trained_sizes(model))}
    if value_head and is_main_process:
        save_file(value_head, folder / VALUE_HEAD_FILE)
    if is_main_process:
        if unwrap(model).can_generate():
            _generation_config(unwrap(model), renderer.stop_ids).save_pretrained(folder)
        renderer.save(folder)


def trained_sizes(model: Any) -> dict[str, int]:
    """Return the number of elements in each trained parameter, by name."""
    return {name: whole_numel(parameter) for name, parameter in model.named_parameters() if parameter.requires_grad}


def restore_weights(folder: Path, model: Any, mapped: bool) -> None:
    """Load the trained weights from a checkpoint. If `mapped` is set, they may stay memory-mapped from its files."""
    for name in filter(in_value_head, trained_sizes(model)):
        model.get_parameter(name).data.copy_(load_file(folder / VALUE_HEAD_FILE)[name])
    if isinstance(model, PeftModel):
        restore_adapter(model, folder)
        return
    # Through transformers, which renames and stacks some tensors between disk and memory.
    is_text_only = files.read_json(folder / "config.json")["model_type"] != model.config.model_type
    loader = AutoModelForCausalLM if is_text_only else type(model)
    names = PublishedNames(model)
    stored = {names.of(name): t for name, t in loader.from_pretrained(folder, dtype=torch.float32).state_dict().items()}
    for path in folder.glob(f"{MTP_FILES}*.safetensors"):
        stored.update(load_file(path))
    for name, parameter in model.named_parameters():
        if parameter.requires_grad and not in_value_head(name) and not (is_text_only and names.in_encoder(name)):
            weight = stored[name].contiguous()  # as `load_for_training` leaves every trained weight
            parameter.data = weight if mapped else weight.to(parameter.device, copy=True)


def _save_model(runner: Runner, folder: Path, low_memory: bool) -> None:
    model, dist_context = runner.setup.scorer.model, runner.dist_context
    stored_names = set(model.state_dict())
    buffers = {name: buffer for name, buffer in model.named_buffers() if name in stored_names}
    sizes = {name: 4 * whole_numel(tensor) for name, tensor in (*model.named_parameters(), *buffers.items())}
    sizes = {name: size for name, size in sizes.items() if not in_value_head(name)}
    mtp_sizes = {name: sizes.pop(name) for name in list(sizes) if name.startswith(f"{MTP_MODULE}.")}
    plan = plan_files(sizes, "model", dist_context, low_memory)

    def gather(name: str) -> dict[str, torch.Tensor]:
        return {name: buffers[name] if name in buffers else runner.backend.weight(name)}

    if mtp_sizes:
        write_files(folder, plan_files(mtp_sizes, MTP_FILES, dist_context, low_memory), gather, dist_context)
    weight_map = write_files(folder, plan, gather, dist_context, partial(revert_weight_conversion, model))
    if not dist_context.is_main_process:
        return
    if len(plan) > 1:
        total = sum((folder / file).stat().st_size for file in plan)
        files.write_json(
            folder / "model.safetensors.index.json", {"metadata": {"total_size": total}, "weight_map": weight_map}
        )
    config = deepcopy(model.config)
    for part in (config, *(getattr(config, name, None) for name in config.sub_configs)):
        if part is not None:
            part.dtype = torch.float32  # as the trained weights are, even if frozen ones are stored in less
    config.architectures = [type(model).__name__]
    if model.is_remote_code():
        custom_object_save(model, folder, config=config)
    config.save_pretrained(folder)


def _generation_config(model: Any, stop_ids: list[int]) -> Any:
    """Return the model's generation config, with the tokens that end a trained answer among its end tokens."""
    stored = model.generation_config.to_diff_dict()
    eos_ids = stored.get("eos_token_id", [])
    if not isinstance(eos_ids, list):
        eos_ids = [eos_ids]
    stored["eos_token_id"] = list(dict.fromkeys([*stop_ids, *eos_ids]))
    stored.pop("_from_model_config", None)
    config = GenerationConfig(**stored)
    try:
        config.validate(strict=True)
    except ValueError:  # transformers loads settings that contradict each other, but will not save them
        return GenerationConfig(eos_token_id=stored["eos_token_id"])
    return config


def save_adapter(model: Any, trained: dict[str, Tensor], folder: Path) -> None:
    """Write the model's adapter. `trained` has every trained parameter whole, since the model's own may be shards."""
    stack, config = adapter_stack_of(model), deepcopy(model.peft_config[TRAINED])
    whole = {**dict(model.named_parameters(remove_duplicate=False)), **trained}
    unfrozen = {name: tensor for name, tensor in whole.items() if name not in stack.factors}
    tensors = get_peft_model_state_dict(model, unfrozen, save_embedding_layers=False)  # "auto" asks the hub
    layers = lora_layers(model)
    if stack.factors:
        for name, layer in layers.items():
            tensors |= _concatenated_factors(name, layer, {**trained, **stack.factors})
        _describe_concatenated(config, layers)
    for name, tensor in stack.weights.items():
        holder, _, leaf = (PREFIX + name).rpartition(".")
        tensors.setdefault(f"{holder}.base_layer.{leaf}" if holder in layers else PREFIX + name, tensor)
    if stack.modules:
        wrapped = {name for name, module in model.named_modules() if hasattr(module, "original_module")}
        more = [name for name in dict.fromkeys(stack.modules) if PREFIX + name not in wrapped]
        config.modules_to_save = [*(config.modules_to_save or ()), *more]
    folder.mkdir(parents=True, exist_ok=True)
    copies = {key: t.detach().to("cpu", memory_format=torch.contiguous_format, copy=True) for key, t in tensors.items()}
    save_file(copies, folder / _WEIGHTS, {"format": "pt"})
    config.inference_mode = True
    config.save_pretrained(folder)
    stack.changes.write(folder)


@torch.no_grad()
def restore_adapter(model: Any, folder: Path) -> None:
    """Load a saved adapter into a model fresh from `load_for_training`, before any back end has it."""
    names, stack = PublishedNames(model), adapter_stack_of(model)
    tensors = names.fit_checkpoint(load_file(folder / _WEIGHTS))
    if not stack.factors:
        report = set_peft_model_state_dict(model, tensors)
        assert not report.unexpected_keys, report.unexpected_keys
        return
    for name, layer in lora_layers(model).items():
        if TRAINED in layer.r or not names.in_encoder(name):
            _restore_layer(name, layer, tensors, stack.factors)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad and not in_value_head(name) and not re.search(r"\.lora_(embedding_)?[AB]\.", name):
            parameter.copy_(tensors[name.replace(f".modules_to_save.{TRAINED}.", ".")])


def _adapter_order(layer: Any) -> list[str]:
    """Put the trained adapter first. Its ranks then keep their scale, so that they can be read back exactly."""
    return sorted(layer.r, key=lambda adapter: adapter != TRAINED)


def _stored_keys(name: str, layer: Any) -> list[str]:
    """Return the keys of the layer's A and B factors in the saved file."""
    first = _adapter_order(layer)[0]
    return [f"{name}.{factor.replace(f'.{first}', '')}" for factor in factor_names(layer, first)]


def _concatenated_factors(name: str, layer: Any, factors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return one A and one B factor that add what all of the layer's adapters do."""
    order, experts = _adapter_order(layer), getattr(layer, "num_experts", 1)
    downs, ups = [], []
    for adapter in order:
        down, up = (factors[f"{name}.{factor}"].cpu() for factor in factor_names(layer, adapter))
        downs.append(down.unflatten(0, (experts, -1)))  # [experts, rank, in]
        ups.append(up * (layer.scaling[adapter] / layer.scaling[order[0]]))  # [out, rank * experts]
    return dict(zip(_stored_keys(name, layer), (torch.cat(downs, 1).flatten(0, 1), torch.cat(ups, 1)), strict=True))


def _restore_layer(name: str, layer: Any, tensors: dict[str, Tensor], frozen: dict[str, Tensor]) -> None:
    """Split the layer's saved factors by adapter, restore the trained one and check that the frozen ones are the same.

    PiSSA's initial factors are restored too, because another device would compute slightly different ones.
    """
    order, experts, keys = _adapter_order(layer), getattr(layer, "num_experts", 1), _stored_keys(name, layer)
    ranks = [layer.r[adapter] for adapter in order]
    if keys[0] not in tensors or len(tensors[keys[0]]) != sum(ranks) * experts:
        raise InputError("method.earlier_changed")
    downs = tensors[keys[0]].unflatten(0, (experts, -1)).split(ranks, 1)
    ups = tensors[keys[1]].split([rank * experts for rank in ranks], 1)
    for adapter, down, up in zip(order, downs, ups, strict=True):
        scale = layer.scaling[adapter] / layer.scaling[order[0]]
        down_name, up_name = factor_names(layer, adapter)
        for factor, stored, times in ((down_name, down.flatten(0, 1), 1), (up_name, up, scale)):
            if adapter in (TRAINED, PISSA_START):
                layer.get_parameter(factor).copy_(stored)
            if adapter == PISSA_START:
                frozen[f"{name}.{factor}"].copy_(stored)
            elif adapter != TRAINED and not torch.equal(frozen[f"{name}.{factor}"] * times, stored):
                raise InputError("method.earlier_changed")


def _describe_concatenated(config: Any, layers: dict[str, Any]) -> None:
    """Set the config's targets, ranks and alphas to those of the concatenated factors.

    Every target is named in full, since peft gives some short names another meaning in a mixture of experts.
    """
    sizes, config.target_modules, parameters = {}, set(), []
    for name, layer in layers.items():
        target = name.removeprefix(PREFIX).replace(".base_layer", "")
        parameter = getattr(layer, "parameter_name", None)
        if parameter:
            target = f"{target}.{parameter}"
            parameters.append(target)
        else:
            config.target_modules.add(target)
        rank = sum(layer.r.values())
        alpha = float(rank * layer.scaling[_adapter_order(layer)[0]])
        sizes[re.escape(target)] = rank, int(alpha) if alpha.is_integer() else alpha
    usual = Counter(sizes.values()).most_common(1)[0][0]
    config.r, config.lora_alpha = usual
    config.rank_pattern = {target: size[0] for target, size in sizes.items() if size != usual}
    config.alpha_pattern = {target: size[1] for target, size in sizes.items() if size != usual}
    config.target_parameters, config.use_rslora = parameters or None, False
    config.exclude_modules = config.layers_to_transform = config.layers_pattern = None
