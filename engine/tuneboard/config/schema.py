"""Every setting. The form, the flags, the command preview and the reference page are generated from here.

A new option is one field below and one entry under `field:` in each locale. Keys that LLaMA-Factory also has keep its
name, meaning and default.
"""

from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tuneboard.config.fields import Amount, Auto, Columns, Count, Fraction, Names, OnlyWith, Positive, Weights
from tuneboard.messages import InputError

_LORA = OnlyWith("finetuning_type", ("lora",))
_ADAM = OnlyWith("optim", ("adamw_torch", "adamw_torch_fused"))
_INTERLEAVED = OnlyWith("mix_strategy", ("interleave_under", "interleave_over"))
_NO_GLOBAL_BATCH = OnlyWith("global_batch_size", ("",))

Schedule = Literal[
    "linear", "cosine", "cosine_with_restarts", "polynomial", "constant", "constant_with_warmup", "inverse_sqrt"
]
_WARMS_UP = OnlyWith("lr_scheduler_type", tuple(name for name in get_args(Schedule) if name != "constant"))


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )


class BasicSection(Section):
    model_name_or_path: str | None = None
    dataset: Names = ()
    finetuning_type: Literal["lora", "full"] = "lora"


class DataSection(Section):
    eval_dataset: Names = ()
    val_size: Amount = 0.0
    dataset_dir: str = "data"
    columns: Columns = Field(default_factory=dict)
    cutoff_len: Annotated[int, Field(ge=2)] = 2048
    overlong: Literal["truncate", "drop"] = "truncate"
    max_samples: Count | None = None
    mix_strategy: Literal["concat", "interleave_under", "interleave_over"] = "concat"
    interleave_probs: Annotated[Weights, _INTERLEAVED] = ()
    max_record_mb: Positive = 16.0
    max_record_depth: Count = 64
    max_unpacked_mb: Positive = 8192.0
    disable_shuffling: bool = False

    @model_validator(mode="after")
    def _check_held_out_rows(self) -> Self:
        if self.eval_dataset and self.val_size:
            raise InputError("setting.either", first="val_size", second="eval_dataset")
        if self.val_size > 1 and not self.val_size.is_integer():
            raise InputError("setting.bad_val_size", value=self.val_size)
        return self


class ChatSection(Section):
    template: str | None = None
    default_system: str | None = None
    enable_thinking: bool = True
    train_on_prompt: bool = False
    mask_history: bool = False

    @model_validator(mode="after")
    def _check_trained_turns(self) -> Self:
        if self.train_on_prompt and self.mask_history:
            raise InputError("setting.either", first="train_on_prompt", second="mask_history")
        return self


class MethodSection(Section):
    stage: Literal["sft"] = "sft"
    lora_rank: Annotated[Count, _LORA] = 8
    lora_alpha: Annotated[Count | None, _LORA] = None
    lora_dropout: Annotated[Fraction, _LORA] = 0.0
    lora_target: Annotated[Names, Field(min_length=1), _LORA] = ("all",)
    additional_target: Annotated[Names, _LORA] = ()
    adapter_name_or_path: Annotated[str | None, _LORA] = None
    trust_remote_code: bool = False


class TrainingSection(Section):
    learning_rate: Amount = 5e-5
    num_train_epochs: Positive = 3.0
    max_steps: Annotated[int, Field(ge=-1)] = -1
    global_batch_size: Count | None = None
    tokens_per_step: Count | None = None
    per_device_train_batch_size: Annotated[Count, _NO_GLOBAL_BATCH] = 8
    gradient_accumulation_steps: Annotated[Count, _NO_GLOBAL_BATCH] = 1
    lr_scheduler_type: Schedule = "linear"
    warmup_steps: Annotated[int, Field(ge=0), _WARMS_UP] = 0
    warmup_ratio: Annotated[float, Field(ge=0, le=1), _WARMS_UP] = 0.0
    optim: Literal["adamw_torch", "adamw_torch_fused", "sgd"] = "adamw_torch"
    adam_beta1: Annotated[Fraction, _ADAM] = 0.9
    adam_beta2: Annotated[Fraction, _ADAM] = 0.999
    adam_epsilon: Annotated[Positive, _ADAM] = 1e-8
    weight_decay: Amount = 0.0
    max_grad_norm: Amount = 1.0
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 42
    packing: bool = False

    @model_validator(mode="after")
    def _check_step_size(self) -> Self:
        for key in ("tokens_per_step", "packing"):
            if self.global_batch_size and getattr(self, key):
                raise InputError("setting.either", first="global_batch_size", second=key)
        return self


class OutputSection(Section):
    output_dir: str | None = None
    logging_steps: Count = 500
    eval_steps: Count | None = None
    max_new_tokens: Count = 1024
    max_predictions: Annotated[int, Field(ge=0)] | None = None
    predict_with_generate: bool = False
    per_device_eval_batch_size: Count | None = None
    save_steps: Count = 500
    save_minutes: Positive = 10.0
    save_total_limit: Count | None = None
    early_stopping_steps: Count | None = None
    load_best_model_at_end: bool = False
    overwrite_output_dir: bool = False


class ExecutionSection(Section):
    devices: Names = ()
    compute_type: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    layout: Literal["auto", "packed", "padded"] = "auto"
    micro_batch_tokens: Auto | Count = "auto"
    gradient_checkpointing: Auto | bool = "auto"
    backend: Literal["auto", "single"] = "auto"
    num_processes: Annotated[int, Field(ge=1, le=1)] | None = None
    share_prefixes: bool = True


# Pydantic lists the fields of the last base first.
class Settings(ExecutionSection, OutputSection, TrainingSection, MethodSection, ChatSection, DataSection, BasicSection):
    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        if self.interleave_probs and self.mix_strategy == "concat":
            raise InputError("setting.needs", key="interleave_probs", other="mix_strategy: interleave_under")
        if self.interleave_probs and len(self.interleave_probs) != len(self.dataset):
            raise InputError("setting.one_weight_each", weights=len(self.interleave_probs), datasets=len(self.dataset))
        for key in ("adapter_name_or_path", "additional_target"):
            if getattr(self, key) and self.finetuning_type != "lora":
                raise InputError("setting.needs", key=key, other="finetuning_type: lora")
        for key in ("early_stopping_steps", "load_best_model_at_end", "predict_with_generate"):
            if getattr(self, key) and not (self.val_size or self.eval_dataset):
                raise InputError("setting.needs_held_out", key=key)
        return self


SECTIONS: dict[str, type[Section]] = {
    "basic": BasicSection,
    "data": DataSection,
    "chat": ChatSection,
    "method": MethodSection,
    "training": TrainingSection,
    "output": OutputSection,
    "execution": ExecutionSection,
}


def condition(key: str) -> OnlyWith | None:
    return next((mark for mark in Settings.model_fields[key].metadata if isinstance(mark, OnlyWith)), None)
