"""A base model whose linear layers bitsandbytes holds in 4 or 8 bits."""

import logging
from importlib.util import find_spec
from typing import Any

import torch
from peft.utils.integrations import dequantize_module_weight
from torch import nn
from transformers import BitsAndBytesConfig

from tuneboard.config.schema import Settings
from tuneboard.messages import InputError


def quantizes(settings: Settings) -> bool:
    return bool(settings.quantization_bit) and settings.uses_adapter


def quantization_arguments(settings: Settings) -> dict[str, Any]:
    """For `BitsAndBytesConfig`. Empty if the settings do not quantize."""
    if not quantizes(settings):
        return {}
    if settings.quantization_bit == 8:
        return {"load_in_8bit": True}
    return {
        "load_in_4bit": True,
        "bnb_4bit_quant_type": settings.quantization_type,
        "bnb_4bit_use_double_quant": settings.double_quantization,
    }


def quantization_config(settings: Settings, config: Any, dtype: torch.dtype) -> Any:
    if not find_spec("bitsandbytes"):
        raise InputError("method.needs_bitsandbytes")
    if getattr(config, "quantization_config", None):
        raise InputError("method.quantized_already", name=settings.model_name_or_path)
    # It would say of every 8-bit product that it casts the input.
    logging.getLogger("bitsandbytes.autograd._functions").setLevel(logging.ERROR)
    return BitsAndBytesConfig(**quantization_arguments(settings), bnb_4bit_compute_dtype=dtype)


def is_quantized(module: nn.Module) -> bool:
    return type(module).__name__ in ("Linear4bit", "Linear8bitLt")


def keep_packing(model: nn.Module) -> None:
    """On some CPUs one evaluation pass would repack 4-bit weights, after which gradients are silently wrong."""
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False  # type: ignore[assignment]


def dequantize(model: Any, dtype: torch.dtype) -> None:
    """Makes plain layers of the very values that the quantized ones multiply by."""
    for name in [name for name, module in model.named_modules() if is_quantized(module)]:
        layer = model.get_submodule(name)
        plain = nn.Linear(layer.in_features, layer.out_features, bias=False, device="meta")
        plain.weight = nn.Parameter(dequantize_module_weight(layer).to(dtype), requires_grad=False)
        plain.bias = layer.bias
        model.set_submodule(name, plain)
    model.hf_quantizer.remove_quantization_config(model)
    model.is_loaded_in_4bit = model.is_loaded_in_8bit = False
