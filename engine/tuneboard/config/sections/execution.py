"""How a run is executed. Nothing here changes what is learned."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tuneboard.config.fields import Auto, Count, Names, OnlyWith, Positive
from tuneboard.config.sections.base import Section
from tuneboard.messages import InputError

_DEEPSPEED = OnlyWith("backend", ("auto", "deepspeed"))
_OFFLOAD_KINDS = ("optimizer", "weights", "activations")


def _offload_kinds(names: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := [name for name in names if name not in (*_OFFLOAD_KINDS, "none")]:
        raise InputError("setting.invalid", key="offload", value=unknown[0], expected=", ".join(_OFFLOAD_KINDS))
    return tuple(kind for kind in _OFFLOAD_KINDS if kind in names)


class ExecutionSection(Section):
    devices: Names = ()
    compute_type: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    layout: Literal["auto", "packed", "padded"] = "auto"
    micro_batch_tokens: Auto | Count = "auto"
    gradient_checkpointing: Auto | bool = "auto"
    share_prefixes: bool = True


class ScalingSection(Section):
    backend: Literal["auto", "single", "ddp", "fsdp2", "deepspeed", "megatron"] = "auto"
    num_processes: Count | None = None
    zero_stage: Annotated[Annotated[int, Field(ge=2, le=3)] | None, _DEEPSPEED] = None
    deepspeed: Annotated[str | None, _DEEPSPEED] = None
    offload: Annotated[Names, AfterValidator(_offload_kinds)] = ()
    offload_to: Literal["auto", "cpu", "disk"] = "auto"
    nnodes: Count = 1
    node_rank: Annotated[int, Field(ge=0)] = 0
    master_addr: str | None = None
    master_port: Annotated[int, Field(ge=1, le=65535)] = 29500
    rdzv_id: str | None = None
    ddp_timeout: Positive = 1800.0
