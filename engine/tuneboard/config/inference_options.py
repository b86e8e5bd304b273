"""The options of chat, serve, predict, synthesize, export and expand. They are not a run's settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, model_validator

from tuneboard.config.fields import Count, Names, Positive
from tuneboard.config.sections import Section
from tuneboard.config.values import refuse_unknown, validate
from tuneboard.messages import InputError

Options = TypeVar("Options", bound=Section)
ExportFormat = Literal["merged", "adapter", "gguf"]
ExportDtype = Literal["auto", "bfloat16", "float16", "float32"]
GgufType = Literal["auto", "f32", "f16", "q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0"]
#: The others need llama.cpp's quantizer.
OWN_GGUF_TYPES = ("auto", "f32", "f16", "q8_0")
#: The options that only one format has a use for.
FORMAT_OF = {"infer_dtype": "merged", "export_size": "merged", "gguf_type": "gguf"}
#: How many answers a server works on or has waiting, before it turns requests away.
MAX_REQUESTS = 128


class Sampling(Section):
    #: 0 is greedy, which is how the run was scored.
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    #: 0 keeps every token.
    top_k: Annotated[int, Field(ge=0)] = 0
    repetition_penalty: Positive = 1.0
    max_new_tokens: Count = 1024
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None


class ChatOptions(Sampling):
    default_system: str | None = None
    compare: bool = False
    devices: Names = ()


class ServeOptions(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    devices: Names = ()
    max_batch_size: Count | None = None
    max_requests: Count = MAX_REQUESTS


class PredictOptions(Section):
    output: str | None = None
    overwrite_output: bool = False
    #: `auto`, `none`, the labels themselves, or a file with one on each line.
    labels: Names = ()
    #: A schema, its text, or a file that holds it.
    json_schema: str | dict[str, Any] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    top_k: Annotated[int, Field(ge=0)] = 0
    repetition_penalty: Positive = 1.0


class SynthesisOptions(Section):
    documents: str | None = None
    output: str | None = None
    overwrite_output: bool = False
    #: Whether to stop after the first rows.
    preview: bool = False
    questions_per_passage: Annotated[int, Field(ge=1, le=20)] = 3
    passage_tokens: Annotated[int, Field(ge=50)] = 400
    include_passage: bool = False
    instructions: str | None = None
    num_generations: Annotated[int, Field(ge=1, le=256)] | None = None
    min_reward: Annotated[float, Field(allow_inf_nan=False)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    max_new_tokens: Count | None = None


class ExportOptions(Section):
    export_dir: str | None = None
    export_format: ExportFormat = "merged"
    infer_dtype: ExportDtype = "auto"
    #: In GB.
    export_size: Positive = 5.0
    gguf_type: GgufType = "auto"
    export_hub_model_id: str | None = None
    export_allow_public: bool = False

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        for key, needed in FORMAT_OF.items():
            if self.export_format != needed and getattr(self, key) != type(self).model_fields[key].default:
                raise InputError("setting.needs", key=key, other=f"export_format: {needed}")
        if self.export_allow_public and not self.export_hub_model_id:
            raise InputError("setting.needs", key="export_allow_public", other="export_hub_model_id")
        return self


class ExpandOptions(Section):
    output_dir: str | None = None
    num_expand: Count | None = None


def to_options(kind: type[Options], values: Mapping[str, Any]) -> Options:
    """Validate the values as options of this kind. A blank or null value means the default."""
    refuse_unknown(values, kind.model_fields)
    return validate(kind, values)
