"""How many elements a model's parameters have, by what becomes of them in a run."""

from dataclasses import dataclass
from typing import Any

from torch import nn
from transformers.pytorch_utils import Conv1D

from tuneboard.config.schema import Settings
from tuneboard.model.quantization import quantizes
from tuneboard.model.structure import block_stacks, transformers_model
from tuneboard.optim.groups import plan_groups

_ADAMW_BYTES = 8


@dataclass(frozen=True)
class Sizes:
    frozen: int
    trained: int
    #: Of trained matrices, of which autocast makes a narrow copy.
    trained_matrices: int
    #: Of the frozen ones, those that bitsandbytes can quantize. Stacked experts are not among them.
    quantizable: int
    frozen_in_blocks: int
    largest_block: int
    outside_blocks: int
    largest_trained: int
    optimizer_bytes: int

    def frozen_bytes(self, size: int, settings: Settings) -> float:
        if not quantizes(settings):
            return size * self.frozen
        # At 4 bits each 64 elements have a scale, of 4 bytes or of 1.
        each = 1 if settings.quantization_bit == 8 else 0.5 + (1 if settings.double_quantization else 4) / 64
        return size * (self.frozen - self.quantizable) + each * self.quantizable


def count_sizes(model: Any, settings: Settings) -> Sizes:
    top = transformers_model(model)
    every = set(model.parameters())
    trained = {parameter for parameter in every if parameter.requires_grad}
    blocks = [set(block.parameters()) for stack in block_stacks(model).values() for block in stack]
    in_blocks = set().union(*blocks)
    linear = {module.weight for module in model.modules() if isinstance(module, nn.Linear | Conv1D)}
    lookups = set(top.get_input_embeddings().parameters()) - linear
    state_bytes = {False: settings.optimizer_state_bytes, True: _ADAMW_BYTES}
    return Sizes(
        frozen=_elements(every - trained),
        trained=_elements(trained),
        trained_matrices=_elements({parameter for parameter in trained - lookups if parameter.ndim > 1}),
        quantizable=_elements(linear & in_blocks - trained),
        frozen_in_blocks=_elements(in_blocks - trained),
        largest_block=max(map(_elements, blocks), default=0),
        outside_blocks=_elements(every - in_blocks),
        largest_trained=max((parameter.numel() for parameter in trained), default=0),
        optimizer_bytes=sum(
            state_bytes[group.left_to_adamw] * _elements(set(map(model.get_parameter, group.names)))
            for group in plan_groups(model, settings)
        ),
    )


def _elements(parameters: set[Any]) -> int:
    return sum(parameter.numel() for parameter in parameters)
