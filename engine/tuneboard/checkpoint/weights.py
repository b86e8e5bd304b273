"""Trained weights on disk, in the plain formats of peft and transformers."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import GenerationConfig
from transformers.core_model_loading import revert_weight_conversion
from transformers.dynamic_module_utils import custom_object_save

from tuneboard import files
from tuneboard.backends.megatron.predictors import PREDICTORS
from tuneboard.backends.runner import Runner
from tuneboard.checkpoint.adapter_files import restore_adapter, save_adapter
from tuneboard.checkpoint.shards import plan_files, write_files
from tuneboard.data.render import Renderer
from tuneboard.model.loading import unwrap

#: They hold multi-token prediction's layers, which transformers does not know and the result does not need.
PREDICTOR_FILES = "predictors"


def save_weights(runner: Runner, renderer: Renderer, folder: Path, sparing: bool) -> None:
    """In every process. With the tokenizer, the template that was trained and the tokens that end an answer."""
    model, leads = runner.setup.scorer.model, runner.team.leads
    if isinstance(model, PeftModel):  # peft has no format of several files, and an adapter is small
        gathered = ((name, runner.backend.weight(name)) for name in trained_sizes(model))
        trained = {name: weight.cpu() for name, weight in gathered if leads}
        if leads:
            save_adapter(model, trained, folder)
    else:
        _save_model(runner, folder, sparing)
    if leads:
        if unwrap(model).can_generate():
            _generation_config(unwrap(model), renderer.stop_ids).save_pretrained(folder)
        renderer.save(folder)


def trained_sizes(model: Any) -> dict[str, int]:
    return {name: _elements(parameter) for name, parameter in model.named_parameters() if parameter.requires_grad}


def restore_weights(folder: Path, model: Any, mapped: bool) -> None:
    if isinstance(model, PeftModel):
        restore_adapter(model, folder)
        return
    # Through transformers, which renames and stacks some tensors between disk and memory.
    stored = type(model).from_pretrained(folder, dtype=torch.float32).state_dict()
    for path in folder.glob(f"{PREDICTOR_FILES}*.safetensors"):
        stored.update(load_file(path))
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            parameter.data = stored[name] if mapped else stored[name].to(parameter.device, copy=True)


def _elements(parameter: Any) -> int:
    return getattr(parameter, "ds_numel", None) or parameter.numel()  # ZeRO-3 leaves a parameter empty


def _save_model(runner: Runner, folder: Path, sparing: bool) -> None:
    model, team = runner.setup.scorer.model, runner.team
    stored_names = set(model.state_dict())
    buffers = {name: buffer for name, buffer in model.named_buffers() if name in stored_names}
    sizes = {name: 4 * _elements(tensor) for name, tensor in (*model.named_parameters(), *buffers.items())}
    predictors = {name: sizes.pop(name) for name in list(sizes) if name.startswith(f"{PREDICTORS}.")}
    plan = plan_files(sizes, "model", team, sparing)

    def gather(name: str) -> dict[str, torch.Tensor]:
        return {name: buffers[name] if name in buffers else runner.backend.weight(name)}

    if predictors:
        write_files(folder, plan_files(predictors, PREDICTOR_FILES, team, sparing), gather, team)
    places = write_files(folder, plan, gather, team, partial(revert_weight_conversion, model))
    if not team.leads:
        return
    if len(plan) > 1:
        total = sum((folder / file).stat().st_size for file in plan)
        files.write_json(
            folder / "model.safetensors.index.json", {"metadata": {"total_size": total}, "weight_map": places}
        )
    config = copy.deepcopy(model.config)
    for part in (config, *(getattr(config, name, None) for name in config.sub_configs)):
        if part is not None:
            part.dtype = torch.float32  # as the trained weights are, even if frozen ones are stored in less
    config.architectures = [type(model).__name__]
    if model.is_remote_code():
        custom_object_save(model, folder, config=config)
    config.save_pretrained(folder)


def _generation_config(model: Any, stop_ids: list[int]) -> Any:
    stored = model.generation_config.to_diff_dict()
    own = stored.get("eos_token_id", [])
    stored["eos_token_id"] = list(dict.fromkeys([*stop_ids, *(own if isinstance(own, list) else [own])]))
    stored.pop("_from_model_config", None)
    config = GenerationConfig(**stored)
    try:
        config.validate(strict=True)
    except ValueError:  # transformers loads settings that contradict each other, but will not save them
        return GenerationConfig(eos_token_id=stored["eos_token_id"])
    return config
