"""What differs in a model that sees images."""

from typing import Any

from transformers import AutoModelForCausalLM

from tuneboard.config.schema import Settings


def language_model_class(config: Any) -> Any:
    return AutoModelForCausalLM


def frozen_parts(model: Any, settings: Settings) -> list[str]:
    """The modules that neither train nor get an adapter, by their names in the transformers model."""
    return []
