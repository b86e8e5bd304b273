"""From a run's weights to one plain model. It all happens on the CPU, so an export never waits for a GPU."""

import warnings
from typing import Any

import torch
from peft import PeftModel
from peft.tuners.tuners_utils import BaseTunerLayer
from torch import nn

from tuneboard import files
from tuneboard.config.shipping import ExportOptions
from tuneboard.data.tokenizer import load_config
from tuneboard.messages import InputError
from tuneboard.model.hardware import DTYPES
from tuneboard.model.loading import load_model
from tuneboard.model.quantization import quantizes
from tuneboard.runs.trained import Trained


def export_dtype(trained: Trained, options: ExportOptions) -> torch.dtype:
    """`auto` is 16 bits only where the base model came in 16 bits and the run computed in them."""
    if options.export_format == "gguf":
        return torch.float16
    if options.export_format == "adapter":
        return torch.float32
    if options.infer_dtype != "auto":
        return getattr(torch, options.infer_dtype)
    try:
        stored = load_config(trained.base).dtype
    except InputError:  # a full run does not need its base any more
        return torch.float32
    return DTYPES.get(trained.compute_type, stored) if stored in (torch.bfloat16, torch.float16) else torch.float32


def load_trained(trained: Trained, target: torch.dtype, to_merge: bool) -> Any:
    """In the precision of its files, which is all that there is to keep.

    An adapter that was trained on a quantized base is merged into those quantized values, which it has adapted to.
    """
    stored = load_config(trained.tuned).dtype or torch.float32
    if quantizes(trained.base):
        stored = DTYPES.get(trained.compute_type, stored) if to_merge else torch.float32
    # peft rounds fully trained modules to the type of the model that they are loaded into.
    whole_modules = files.read_json(trained.folder / "adapter_config.json").get("modules_to_save")
    dtype = torch.float32 if whole_modules and target != stored else stored
    return load_model(trained.tuned, dtype, torch.device("cpu"), plain=to_merge)


def merge(model: Any, dtype: torch.dtype) -> Any:
    """Each sum is taken in fp32 and rounded once."""
    if not isinstance(model, PeftModel):
        return model
    tied = getattr(model.config, "tie_word_embeddings", False)
    _untie(model)
    for layer in model.modules():
        if isinstance(layer, BaseTunerLayer):
            layer.get_base_layer().float()
            layer.merge()
            # Stacked experts lie under a layer for each of their weights, and are rounded after the innermost.
            if layer.base_layer is layer.get_base_layer():
                layer.base_layer.to(dtype)
    with warnings.catch_warnings(action="ignore"):  # that all is merged already
        plain = model.merge_and_unload()  # a bare `unload` would drop the fully trained modules
    embedding, head = plain.get_input_embeddings(), plain.get_output_embeddings()
    if tied := tied and head is not None and torch.equal(embedding.weight.to(dtype), head.weight.to(dtype)):
        head.weight = embedding.weight
    # A config that still said tied would make a loader overwrite the trained head.
    plain.config.tie_word_embeddings = plain.config.get_text_config().tie_word_embeddings = tied
    return plain


def cast(model: Any, dtype: torch.dtype) -> None:
    for parameter in model.parameters():
        if parameter.is_floating_point():
            parameter.data = parameter.data.to(dtype)


def _untie(model: Any) -> None:
    """Otherwise an update meant for the head would change the embedding too."""
    seen = set()
    for module in model.modules():
        if isinstance(weight := dict(module.named_parameters(recurse=False)).get("weight"), nn.Parameter):
            if id(weight) in seen:
                module.weight = nn.Parameter(weight.detach().clone(), requires_grad=False)
            seen.add(id(weight))
