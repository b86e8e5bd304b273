"""Trained weights on disk, in the plain formats of peft and transformers."""

import shutil
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import GenerationConfig

from tuneboard.checkpoint.adapter_files import restore_adapter, save_adapter
from tuneboard.data.render import Renderer
from tuneboard.model.loading import unwrap


def save_weights(model: Any, renderer: Renderer, folder: Path) -> None:
    """With the tokenizer, the template that was trained and the tokens that end an answer."""
    generation = _generation_config(unwrap(model), renderer.stop_ids)
    if isinstance(model, PeftModel):
        save_adapter(model, {name: p.detach() for name, p in model.named_parameters() if p.requires_grad}, folder)
        generation.save_pretrained(folder)
    else:
        model.generation_config = generation
        model.save_pretrained(folder)
    renderer.tokenizer.save_pretrained(folder)


def restore_weights(model: Any, folder: Path) -> None:
    if isinstance(model, PeftModel):
        restore_adapter(model, folder)
    else:  # through transformers, which renames some tensors between memory and disk
        model.load_state_dict(type(model).from_pretrained(folder, dtype=torch.float32).state_dict())


def copy_weights(paths: list[Path], folder: Path) -> None:
    """The file that makes a folder look like a model comes last, so that a part of one is never loaded."""
    markers = ("config.json", "adapter_config.json")
    for marker in markers:
        (folder / marker).unlink(missing_ok=True)
    for path in sorted(paths, key=lambda path: path.name in markers):
        draft = folder / f".{path.name}.draft"
        try:
            shutil.copytree(path, draft) if path.is_dir() else shutil.copyfile(path, draft)
            shutil.rmtree(folder / path.name, ignore_errors=True)
            draft.replace(folder / path.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink(missing_ok=True)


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
