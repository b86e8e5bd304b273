"""The settings that say which rows are read, and how they become tokens."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tuneboard.config.fields import Amount, Auto, Columns, Count, DatasetOptions, Names, OnlyWith, Positive, Weights
from tuneboard.config.sections import Section
from tuneboard.messages import InputError

DATA_VERSION = 3
_INTERLEAVED = OnlyWith("mix_strategy", ("interleave_under", "interleave_over", "interleave_once"))


def _known_encoding(name: str | None) -> str | None:
    """Refuse a name that Python does not know, or that is no text encoding, such as base64."""
    if name is not None:
        try:
            b"a".decode(name, errors="ignore")
        except (LookupError, ValueError):
            raise InputError("setting.unknown_encoding", value=name) from None
    return name


class DataSection(Section):
    """Which rows are read, and which of them are held out."""

    eval_dataset: Names = ()
    val_size: Amount = 0.0
    dataset_dir: str = "data"
    columns: Columns = Field(default_factory=dict)
    encoding: Annotated[str | None, AfterValidator(_known_encoding)] = None
    sheet: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None
    dataset_options: DatasetOptions = Field(default_factory=dict)
    cutoff_len: Annotated[int, Field(ge=2)] = 2048
    overlong: Literal["truncate", "drop"] = "truncate"
    max_samples: Count | None = None
    mix_strategy: Literal["concat", "interleave_under", "interleave_over", "interleave_once"] = "concat"
    interleave_probs: Annotated[Weights, _INTERLEAVED] = ()
    max_record_mb: Positive = 16.0
    max_record_depth: Count = 64
    max_unpacked_mb: Positive = 8192.0
    disable_shuffling: bool = False
    #: The rules by which files become training tokens. A run keeps those that it began with, so that it can resume.
    data_version: Annotated[int, Field(ge=1, le=DATA_VERSION)] = DATA_VERSION

    @model_validator(mode="after")
    def _check_held_out_rows(self) -> Self:
        if self.eval_dataset and self.val_size:
            raise InputError("setting.either", first="val_size", second="eval_dataset")
        if self.val_size > 1 and not self.val_size.is_integer():
            raise InputError("setting.bad_val_size", value=self.val_size)
        return self


class LargeDataSection(Section):
    """How data is read that is too large to tokenize anew for each run, or to keep on this machine at all."""

    tokenized_path: str | None = None
    streaming: bool = False
    buffer_size: Annotated[Count, OnlyWith("streaming", ("true",))] = 16384

    @property
    def is_streamed(self) -> bool:
        """Saved tokens are memory-mapped, which leaves nothing to stream."""
        return self.streaming and not self.tokenized_path


class ChatSection(Section):
    """How a conversation becomes tokens, and which of them are trained."""

    template: str | None = None
    default_system: str | None = None
    enable_thinking: Auto | bool = "auto"
    train_on_prompt: bool = False
    mask_history: bool = False

    @model_validator(mode="after")
    def _check_trained_turns(self) -> Self:
        if self.train_on_prompt and self.mask_history:
            raise InputError("setting.either", first="train_on_prompt", second="mask_history")
        return self
