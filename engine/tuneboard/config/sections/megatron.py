"""How the Megatron back end divides a model."""

from typing import Annotated

from tuneboard.config.fields import Count, OnlyWith
from tuneboard.config.sections.base import Section

_MEGATRON = OnlyWith("backend", ("megatron",))


class MegatronSection(Section):
    tensor_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    pipeline_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    context_parallel_size: Annotated[Count, _MEGATRON] = 1
    sequence_parallel: Annotated[bool, _MEGATRON] = False
    fp8: Annotated[bool, _MEGATRON] = False

    @property
    def model_parallel_size(self) -> int:
        """How many processes work on the same examples."""
        return self.tensor_model_parallel_size * self.pipeline_model_parallel_size * self.context_parallel_size
