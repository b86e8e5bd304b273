"""The sections of the settings. Each is a frozen model that validates its own fields.

A function takes the section that it needs. `Settings` inherits from them all, so it can be passed for any of them.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from tuneboard.config.fields import Names, OnlyWith

WITH_LORA = OnlyWith("finetuning_type", ("lora",))


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )


class BasicSection(Section):
    """The three choices that a newcomer sees."""

    model_name_or_path: str | None = None
    dataset: Names = ()
    finetuning_type: Literal["lora", "full", "freeze", "oft"] = "lora"

    @property
    def uses_adapter(self) -> bool:
        return self.finetuning_type in ("lora", "oft")
