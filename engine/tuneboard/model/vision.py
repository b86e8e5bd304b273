"""Which class loads a model that sees images, and which of its parts are frozen."""

from typing import Any

from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

from tuneboard.config.schema import Settings
from tuneboard.data.media.families import FAMILIES
from tuneboard.messages import InputError


def sees_images(config: Any) -> bool:
    return config.model_type in FAMILIES


def language_model_class(config: Any) -> Any:
    return AutoModelForImageTextToText if sees_images(config) else AutoModelForCausalLM


def projector_parts(model: Any) -> list[str]:
    return [family.projector] if (family := FAMILIES.get(model.config.model_type)) else []


def frozen_parts(model: Any, settings: Settings) -> list[str]:
    """The modules that neither train nor get an adapter, by their names in the transformers model."""
    if not (family := FAMILIES.get(model.config.model_type)):
        if settings.freeze_language_model:
            raise InputError("vision.only_language_model", name=settings.model_name_or_path)
        return []
    in_tower = [f"{family.tower}.{name}" for name, _ in model.get_submodule(family.tower).named_children()]
    parts = {
        "freeze_vision_tower": [name for name in in_tower if name != family.projector],
        "freeze_multi_modal_projector": [family.projector],
        "freeze_language_model": [family.language_model, "lm_head"],
    }
    return [name for key, names in parts.items() if getattr(settings, key) for name in names]
