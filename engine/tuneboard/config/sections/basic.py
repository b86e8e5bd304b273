"""The three choices that a newcomer sees."""

from typing import Literal

from tuneboard.config.fields import Names
from tuneboard.config.sections.base import Section


class BasicSection(Section):
    model_name_or_path: str | None = None
    dataset: Names = ()
    finetuning_type: Literal["lora", "full", "freeze", "oft"] = "lora"

    @property
    def uses_adapter(self) -> bool:
        return self.finetuning_type in ("lora", "oft")
