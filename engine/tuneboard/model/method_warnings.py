"""Choices of method that are allowed, but do less than their names suggest."""

from tuneboard.config.schema import Settings
from tuneboard.data.tokenizer import load_config
from tuneboard.messages import Message
from tuneboard.model.quantization import quantizes

_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts")


def method_warnings(settings: Settings) -> list[Message]:
    unscaled = load_config(settings.model_copy(update={"rope_scaling": "none"})).get_text_config()
    warnings = []
    if settings.rope_scaling != "none" and load_config(settings).get_text_config().to_dict() == unscaled.to_dict():
        warnings.append(Message("method.rope_unneeded", length=unscaled.max_position_embeddings))
    if any(getattr(unscaled, key, None) for key in _EXPERT_COUNTS):
        if quantizes(settings):
            warnings.append(Message("method.experts_not_quantized"))
        if settings.pissa_init and settings.finetuning_type == "lora":
            warnings.append(Message("method.experts_without_pissa"))
    return warnings
