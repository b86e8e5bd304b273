"""What is learned from a row."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tuneboard.config.fields import Amount, OnlyWith, Positive
from tuneboard.config.sections.base import Section
from tuneboard.messages import InputError

_DPO = OnlyWith("stage", ("dpo",))
_KTO = OnlyWith("stage", ("kto",))
_PREFERENCE = OnlyWith("stage", ("dpo", "kto"))


class StageSection(Section):
    stage: Literal["sft", "pt", "dpo", "kto", "rm"] = "sft"
    pref_loss: Annotated[Literal["sigmoid", "hinge", "ipo", "orpo", "simpo"], _DPO] = "sigmoid"
    pref_beta: Annotated[Positive, _PREFERENCE] = 0.1
    pref_ftx: Annotated[Amount, _PREFERENCE] = 0.0
    dpo_label_smoothing: Annotated[float, Field(ge=0, lt=0.5), OnlyWith("pref_loss", ("sigmoid",))] = 0.0
    simpo_gamma: Annotated[Amount, OnlyWith("pref_loss", ("simpo",))] = 0.5
    kto_chosen_weight: Annotated[Amount, _KTO] = 1.0
    kto_rejected_weight: Annotated[Amount, _KTO] = 1.0
    ref_model: Annotated[str | None, _PREFERENCE] = None
    ref_model_adapters: Annotated[str | None, _PREFERENCE] = None

    @property
    def uses_reference(self) -> bool:
        return self.stage == "kto" or (self.stage == "dpo" and self.pref_loss not in ("orpo", "simpo"))

    @model_validator(mode="after")
    def _check_reference_and_weights(self) -> Self:
        if self.uses_reference and self.ref_model_adapters and not self.ref_model:
            raise InputError("setting.needs", key="ref_model_adapters", other="ref_model")
        if self.stage == "dpo" and self.ref_model and not self.uses_reference:
            raise InputError("stage.reference_unused", loss=self.pref_loss)
        if self.stage == "kto" and not (self.kto_chosen_weight or self.kto_rejected_weight):
            raise InputError("stage.no_weight")
        return self
