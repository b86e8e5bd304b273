"""Refuses a model or an adapter that the Megatron back end cannot train, before any weight is loaded."""

from tuneboard.backends.megatron.names import check_adapter
from tuneboard.backends.megatron.supported import check_model
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.objectives.frozen_model import reference_is_adapter_off
from tuneboard.preflight.footprint import empty_model


def check_megatron(settings: Settings) -> None:
    check_model(load_config(ModelSpec.from_settings(settings)), settings)
    if settings.uses_adapter:
        check_adapter(empty_model(settings), settings.uses_reference and reference_is_adapter_off(settings))
