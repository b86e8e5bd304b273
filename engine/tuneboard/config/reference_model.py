"""Which model DPO and KTO measure the trained one against."""

from tuneboard.config import user
from tuneboard.config.schema import Settings


def reference_settings(start: Settings) -> Settings:
    """Settings that load it, for a run that starts from these. Their `continued_adapter` is then to be switched off."""
    if not start.ref_model:
        return start
    name = user.path_override(start.ref_model) or start.ref_model
    weights = {"model_name_or_path": name, "adapter_name_or_path": start.ref_model_adapters, "quantization_bit": None}
    revision = {} if name == start.model_name_or_path else {"model_revision": Settings().model_revision}
    return start.model_copy(update={**weights, **revision, "finetuning_type": "lora", "create_new_adapter": True})
