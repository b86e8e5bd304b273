"""Which weights are trained, and what is changed in the model first."""

import os
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tuneboard.config import workspace
from tuneboard.config.fields import Amount, Count, Fraction, Names, OnlyWith, Positive
from tuneboard.config.sections.base import Section
from tuneboard.messages import InputError

_LORA = OnlyWith("finetuning_type", ("lora",))
_OFT = OnlyWith("finetuning_type", ("oft",))
_ADAPTER = OnlyWith("finetuning_type", ("lora", "oft"))
_FREEZE = OnlyWith("finetuning_type", ("freeze",))


class MethodSection(Section):
    lora_rank: Annotated[Count, _LORA] = 8
    lora_alpha: Annotated[Count | None, _LORA] = None
    lora_dropout: Annotated[Fraction, _LORA] = 0.0
    lora_target: Annotated[Names, Field(min_length=1), _LORA] = ("all",)
    use_rslora: Annotated[bool, _LORA] = False
    use_dora: Annotated[bool, _LORA] = False
    pissa_init: Annotated[bool, _LORA] = False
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
    freeze_trainable_layers: Annotated[int, _FREEZE] = 2
    freeze_trainable_modules: Annotated[Names, Field(min_length=1), _FREEZE] = ("all",)
    freeze_extra_modules: Annotated[Names, _FREEZE] = ()

    @property
    def adapter_names(self) -> list[str]:
        """`adapter_name_or_path` is split at commas, unless all of it names one folder."""
        text = self.adapter_name_or_path or ""
        if "," in text and os.path.isdir(workspace.locate(text)):  # noqa: PTH112 - is_dir raises on a long name
            return [text]
        return [name.strip() for name in text.split(",") if name.strip()]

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
        return self


class ModelSection(Section):
    add_tokens: Names = ()
    add_special_tokens: Names = ()
    resize_vocab: bool = False
    rope_scaling: Literal["none", "linear", "dynamic", "yarn", "llama3"] = "none"
    neftune_noise_alpha: Positive | None = None
    moe_aux_loss_coef: Annotated[Amount | None, OnlyWith("stage", ("sft", "pt", "dpo", "kto"))] = None
    trust_remote_code: bool = False
