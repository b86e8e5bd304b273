"""The schema of all settings. The form, the flags, the command preview and the reference page are generated from it.

A new setting is one field in a section and one entry under `field:` in each locale. A key that LLaMA-Factory also has
keeps its name, meaning and default.
"""

from dataclasses import replace
from typing import Self

from pydantic import model_validator

from tuneboard.config.fields import OnlyWith
from tuneboard.config.lean_optimizers import LeanOptimizerSection, check_lean_optimizer
from tuneboard.config.ray import RaySection
from tuneboard.config.scaling import Scaling
from tuneboard.config.sections import BasicSection, Section
from tuneboard.config.sections.data import ChatSection, DataSection, LargeDataSection
from tuneboard.config.sections.execution import ExecutionSection, MegatronSection, ScalingSection, refuse_for_megatron
from tuneboard.config.sections.method import MethodSection, ModelSection, VisionSection
from tuneboard.config.sections.stage import StageSection
from tuneboard.config.sections.training import OptimizerSection, OutputSection, ServicesSection, TrainingSection
from tuneboard.config.stages import OnlineDefaults
from tuneboard.messages import InputError

SECTIONS: dict[str, type[Section]] = {
    "basic": BasicSection,
    "data": DataSection,
    "large_data": LargeDataSection,
    "chat": ChatSection,
    "stage": StageSection,
    "method": MethodSection,
    "model": ModelSection,
    "vision": VisionSection,
    "training": TrainingSection,
    "optimizer": OptimizerSection,
    "lean_optimizers": LeanOptimizerSection,
    "output": OutputSection,
    "services": ServicesSection,
    "execution": ExecutionSection,
    "scaling": ScalingSection,
    "ray": RaySection,
    "megatron": MegatronSection,
}


class TuningMethod(VisionSection, ModelSection, MethodSection, BasicSection):
    """The sections that say which weights of a model are trained, and with what adapter."""


# Pydantic lists the fields of the last base first.
class Settings(
    Scaling,
    ServicesSection,
    OutputSection,
    LeanOptimizerSection,
    OptimizerSection,
    TrainingSection,
    TuningMethod,
    StageSection,
    ChatSection,
    LargeDataSection,
    DataSection,
    BasicSection,
):
    @property
    def online(self) -> OnlineDefaults:
        """The sampling settings and `beta` of an online stage, with that stage's defaults for those that are blank."""
        defaults = self.stage_spec.online or OnlineDefaults()
        return replace(
            defaults, **{key: getattr(self, key) for key in vars(defaults) if getattr(self, key) is not None}
        )

    @property
    def completion_tokens(self) -> int:
        """The most tokens that training adds to a stored sequence."""
        return self.online.max_new_tokens if self.stage_spec.online else 0

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        if self.interleave_probs and self.mix_strategy == "concat":
            raise InputError("setting.needs", key="interleave_probs", other="mix_strategy: interleave_under")
        if self.interleave_probs and len(self.interleave_probs) != len(self.dataset):
            raise InputError("setting.one_weight_each", weights=len(self.interleave_probs), datasets=len(self.dataset))
        if self.is_streamed and 0 < self.val_size < 1:
            raise InputError("stream.val_size_is_share", key="val_size", value=self.val_size)
        for key in ("adapter_name_or_path", "additional_target"):
            if getattr(self, key) and not self.uses_adapter:
                raise InputError("setting.needs", key=key, other="finetuning_type: lora")
        check_lean_optimizer(self)
        if self.backend == "megatron":
            refuse_for_megatron(self)
        elif self.mtp_num_layers:
            raise InputError("setting.needs", key="mtp_num_layers", other="backend: megatron")
        for key in ("early_stopping_steps", "load_best_model_at_end", "predict_with_generate"):
            if getattr(self, key) and not (self.val_size or self.eval_dataset):
                raise InputError("setting.needs_held_out", key=key)
        return self


def condition(key: str) -> OnlyWith | None:
    """Return the condition under which this setting has an effect, or None if it always has one."""
    return next((mark for mark in Settings.model_fields[key].metadata if isinstance(mark, OnlyWith)), None)
