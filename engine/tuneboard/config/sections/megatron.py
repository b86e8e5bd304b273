"""How the Megatron back end divides a model, and what it cannot do."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from tuneboard.config.fields import Amount, Count, OnlyWith
from tuneboard.config.sections.base import Section
from tuneboard.messages import InputError

if TYPE_CHECKING:
    from tuneboard.config.schema import Settings

_MEGATRON = OnlyWith("backend", ("megatron",))


class MegatronSection(Section):
    tensor_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    pipeline_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    context_parallel_size: Annotated[Count, _MEGATRON] = 1
    sequence_parallel: Annotated[bool, _MEGATRON] = False
    fp8: Annotated[bool, _MEGATRON] = False
    mtp_num_layers: Annotated[int, Field(ge=0), _MEGATRON] = 0
    mtp_loss_scaling_factor: Annotated[Amount, _MEGATRON] = 0.1

    @property
    def model_parallel_size(self) -> int:
        """How many processes work on the same examples."""
        return self.tensor_model_parallel_size * self.pipeline_model_parallel_size * self.context_parallel_size

    def check_processes(self, processes: int) -> None:
        if processes % self.model_parallel_size:
            raise InputError("megatron.processes", processes=processes, size=self.model_parallel_size)


def refuse_for_megatron(settings: "Settings") -> None:
    refused = {
        "finetuning_type": settings.finetuning_type != "full",
        "optim": not settings.optimizer_is_elementwise,
        "compute_type": settings.compute_type == "fp16",
        "rope_scaling": settings.rope_scaling == "dynamic",
        "predict_with_generate": settings.predict_with_generate,
        "offload": settings.offload,
        "neftune_noise_alpha": settings.neftune_noise_alpha,
        "moe_aux_loss_coef": settings.moe_aux_loss_coef,
    }
    for key, is_refused in refused.items():
        if is_refused:
            value = getattr(settings, key)
            shown = ",".join(value) if isinstance(value, tuple) else str(value).lower()
            advice = "megatron.only_full" if key == "finetuning_type" else "megatron.refuses"
            raise InputError(advice, key=key, value=shown)
    unmet = [
        ("sequence_parallel", settings.tensor_model_parallel_size == 1, "tensor_model_parallel_size > 1"),
        ("fp8", settings.layout == "padded", "layout: packed"),
        ("fp8", settings.compute_type == "fp32", "compute_type: bf16"),
        ("mtp_num_layers", settings.stage not in ("sft", "pt"), "stage: sft, pt"),
        ("mtp_loss_scaling_factor", not settings.mtp_num_layers, "mtp_num_layers > 0"),
    ]
    for key, is_unmet, other in unmet:
        if is_unmet and getattr(settings, key) != MegatronSection.model_fields[key].default:
            raise InputError("setting.needs", key=key, other=other)
    if settings.num_processes:
        settings.check_processes(settings.num_processes * settings.nnodes)
