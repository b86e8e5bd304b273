"""The settings that say how the model is changed before training, and which of its weights are trained."""

import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tuneboard.config import workspace
from tuneboard.config.fields import Amount, Count, Fraction, Names, OnlyWith, Positive
from tuneboard.config.sections import WITH_LORA, Section
from tuneboard.config.stages import stages_with
from tuneboard.messages import InputError

_OFT = OnlyWith("finetuning_type", ("oft",))
_ADAPTER = OnlyWith("finetuning_type", ("lora", "oft"))
_FREEZE = OnlyWith("finetuning_type", ("freeze",))
_AREA = re.compile(r"\s*(\d{1,9})\s*[*x×]\s*(\d{1,9})\s*")


def split_adapter_names(text: str | None) -> list[str]:
    """Split a list of adapters at its commas, unless all of it names one folder."""
    text = text or ""
    if "," in text and os.path.isdir(workspace.locate(text)):  # noqa: PTH112 - is_dir raises on a long name
        return [text]
    return [name.strip() for name in text.split(",") if name.strip()]


class MethodSection(Section):
    """Which weights are trained."""

    lora_rank: Annotated[Count, WITH_LORA] = 8
    lora_alpha: Annotated[Count | None, WITH_LORA] = None
    lora_dropout: Annotated[Fraction, WITH_LORA] = 0.0
    lora_target: Annotated[Names, Field(min_length=1), WITH_LORA] = ("all",)
    use_rslora: Annotated[bool, WITH_LORA] = False
    use_dora: Annotated[bool, WITH_LORA] = False
    pissa_init: Annotated[bool, WITH_LORA] = False
    pissa_iter: Annotated[int, Field(ge=-1), OnlyWith("pissa_init", ("true",))] = 16
    oft_rank: Annotated[int, Field(ge=0), _OFT] = 0
    oft_block_size: Annotated[int, Field(ge=0), _OFT] = 32
    oft_target: Annotated[Names, Field(min_length=1), _OFT] = ("all",)
    module_dropout: Annotated[Fraction, _OFT] = 0.0
    additional_target: Annotated[Names, _ADAPTER] = ()
    adapter_name_or_path: Annotated[str | None, _ADAPTER] = None
    create_new_adapter: Annotated[bool, _ADAPTER] = False
    quantization_bit: Annotated[int | None, _ADAPTER] = None
    quantization_type: Annotated[Literal["nf4", "fp4"], OnlyWith("quantization_bit", ("4",))] = "nf4"
    double_quantization: Annotated[bool, OnlyWith("quantization_bit", ("4",))] = True
    use_llama_pro: Annotated[bool, OnlyWith("finetuning_type", ("lora", "freeze"))] = False
    freeze_trainable_layers: Annotated[int, OnlyWith("finetuning_type", ("freeze",), or_switch="use_llama_pro")] = 2
    freeze_trainable_modules: Annotated[Names, Field(min_length=1), _FREEZE] = ("all",)
    freeze_extra_modules: Annotated[Names, _FREEZE] = ()

    @property
    def adapter_names(self) -> list[str]:
        return split_adapter_names(self.adapter_name_or_path)

    @property
    def continued_adapter(self) -> str | None:
        """The adapter that training goes on with, in place of making one."""
        return self.adapter_names[-1] if self.adapter_names and not self.create_new_adapter else None

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.quantization_bit not in (None, 4, 8):
            raise InputError("method.bits", value=self.quantization_bit)
        method = getattr(self, "finetuning_type", "lora")
        stacks = bool(self.adapter_names) and self.create_new_adapter
        if method == "lora" and self.pissa_init and not self.continued_adapter:
            for other in ("quantization_bit", "use_dora"):
                if getattr(self, other):
                    raise InputError("method.excludes", key="pissa_init", other=other)
        if stacks and (method == "oft" or (method == "lora" and self.use_dora)):
            raise InputError("method.stacks_plain_lora", key="finetuning_type: oft" if method == "oft" else "use_dora")
        if method == "oft" and bool(self.oft_rank) == bool(self.oft_block_size):
            raise InputError("method.oft_size")
        if self.use_llama_pro:
            self._check_llama_pro(method)
        return self

    def _check_llama_pro(self, method: str) -> None:
        """A new block's output weights are zeros, which OFT, DoRA and PiSSA can only rotate, normalize or factor."""
        if method not in ("lora", "freeze"):
            raise InputError("setting.needs", key="use_llama_pro", other="finetuning_type: freeze, lora")
        if self.freeze_trainable_layers < 1:
            raise InputError("setting.needs", key="use_llama_pro", other="freeze_trainable_layers > 0")
        for other in ("use_dora", "pissa_init"):
            if method == "lora" and getattr(self, other):
                raise InputError("method.excludes", key="use_llama_pro", other=other)


class ModelSection(Section):
    """What is changed in the model before it is trained."""

    add_tokens: Names = ()
    add_special_tokens: Names = ()
    resize_vocab: bool = False
    rope_scaling: Literal["none", "linear", "dynamic", "yarn", "llama3"] = "none"
    neftune_noise_alpha: Positive | None = None
    moe_aux_loss_coef: Annotated[Amount | None, OnlyWith("stage", stages_with("moe_aux_loss_coef"))] = None
    trust_remote_code: bool = False


def _multiply_sides(value: Any) -> Any:
    sides = _AREA.fullmatch(value) if isinstance(value, str) else None
    return int(sides[1]) * int(sides[2]) if sides else value


Pixels = Annotated[int, Field(ge=1), BeforeValidator(_multiply_sides)]


class VisionSection(Section):
    """Images, video and audio, for the models that take them."""

    freeze_vision_tower: bool = True
    freeze_multi_modal_projector: bool = True
    freeze_language_model: bool = False
    media_dir: str | None = None
    image_max_pixels: Pixels = 768 * 768
    image_min_pixels: Pixels = 32 * 32
    do_image_splitting: bool = True
    video_max_pixels: Pixels = 256 * 256
    video_min_pixels: Pixels = 16 * 16
    video_fps: Positive = 2.0
    video_maxlen: Count = 128
    audio_sampling_rate: Count | None = None

    @model_validator(mode="after")
    def _check_vision(self) -> Self:
        for low, high in (("image_min_pixels", "image_max_pixels"), ("video_min_pixels", "video_max_pixels")):
            if getattr(self, low) > getattr(self, high):
                raise InputError("vision.limits_crossed", key=high, low=low, least=getattr(self, low))
        if self.freeze_vision_tower and self.freeze_multi_modal_projector and self.freeze_language_model:
            raise InputError("vision.all_frozen", key="freeze_language_model")
        return self
