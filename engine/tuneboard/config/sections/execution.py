"""The settings that say how and where a run computes."""

import math
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field

from tuneboard.config.fields import Amount, Auto, Count, Names, OnlyWith, Positive
from tuneboard.config.sections import Section
from tuneboard.messages import InputError

if TYPE_CHECKING:
    from tuneboard.config.schema import Settings

_MEGATRON = OnlyWith("backend", ("megatron",))
_DEEPSPEED = OnlyWith("backend", ("auto", "deepspeed"))
_OFFLOAD_KINDS = ("optimizer", "weights", "activations")


def _offload_kinds(names: tuple[str, ...]) -> tuple[str, ...]:
    unknown = [name for name in names if name not in (*_OFFLOAD_KINDS, "none")]
    if unknown:
        raise InputError("setting.invalid", key="offload", value=unknown[0], expected=", ".join(_OFFLOAD_KINDS))
    return tuple(kind for kind in _OFFLOAD_KINDS if kind in names)


class ExecutionSection(Section):
    """How one process computes. Nothing here changes what is learned."""

    devices: Names = ()
    compute_type: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    layout: Literal["auto", "packed", "padded"] = "auto"
    micro_batch_tokens: Auto | Count = "auto"
    gradient_checkpointing: Auto | bool = "auto"
    share_prefixes: bool = True
    compile_kernels: Auto | bool = "auto"


class ScalingSection(Section):
    """How a run is spread over processes and machines. Nothing here changes what is learned."""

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


class MegatronSection(Section):
    """How the Megatron back end divides a model."""

    tensor_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    pipeline_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    context_parallel_size: Annotated[Count, _MEGATRON] = 1
    expert_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    sequence_parallel: Annotated[bool, _MEGATRON] = False
    use_distributed_optimizer: Annotated[bool, _MEGATRON] = True
    overlap_grad_reduce: Annotated[bool, _MEGATRON] = False
    overlap_param_gather: Annotated[bool, OnlyWith("use_distributed_optimizer", ("true",))] = False
    fp8: Annotated[bool, _MEGATRON] = False
    mtp_num_layers: Annotated[int, Field(ge=0), _MEGATRON] = 0
    mtp_loss_scaling_factor: Annotated[Amount, _MEGATRON] = 0.1

    @property
    def model_parallel_size(self) -> int:
        """How many processes work on the same examples."""
        return self.tensor_model_parallel_size * self.pipeline_model_parallel_size * self.context_parallel_size

    @property
    def grid_size(self) -> int:
        """The fewest processes that the sizes allow. Any of a stage's ranks may share its experts."""
        return math.lcm(self.model_parallel_size, self.expert_model_parallel_size * self.pipeline_model_parallel_size)

    def check_processes(self, processes: int) -> None:
        if processes % self.model_parallel_size:
            raise InputError("megatron.processes", processes=processes, size=self.model_parallel_size)
        if processes % self.grid_size:
            raise InputError("megatron.expert_processes", processes=processes, size=self.grid_size)


def refuse_for_megatron(settings: "Settings") -> None:
    """Refuse the settings that the Megatron back end cannot obey."""
    refused = {
        "stage": settings.stage_spec.online,
        "finetuning_type": settings.finetuning_type not in ("full", "lora"),
        "use_dora": settings.finetuning_type == "lora" and settings.use_dora,
        "optim": not settings.optimizer_is_elementwise,
        "compute_type": settings.compute_type == "fp16",
        "rope_scaling": settings.rope_scaling == "dynamic",
        "predict_with_generate": settings.predict_with_generate,
        "offload": settings.offload,
        "neftune_noise_alpha": settings.neftune_noise_alpha,
    }
    for key, is_refused in refused.items():
        if is_refused:
            value = getattr(settings, key)
            shown = ",".join(value) if isinstance(value, tuple) else str(value).lower()
            raise InputError("megatron.refuses", key=key, value=shown)
    unmet = [
        ("sequence_parallel", settings.tensor_model_parallel_size == 1, "tensor_model_parallel_size > 1"),
        ("fp8", settings.layout == "padded", "layout: packed"),
        ("fp8", settings.compute_type == "fp32", "compute_type: bf16"),
        ("mtp_num_layers", not settings.stage_spec.is_supervised, "stage: sft, pt"),
        ("mtp_num_layers", settings.finetuning_type != "full", "finetuning_type: full"),
        ("mtp_loss_scaling_factor", not settings.mtp_num_layers, "mtp_num_layers > 0"),
    ]
    for key, is_unmet, other in unmet:
        if is_unmet and getattr(settings, key) != MegatronSection.model_fields[key].default:
            raise InputError("setting.needs", key=key, other=other)
    if settings.num_processes:
        settings.check_processes(settings.num_processes * settings.nnodes)
