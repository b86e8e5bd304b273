"""LoRA on Megatron's fused and split linear layers, with the factors in peft's own shapes.

The factors are small, so each tensor-parallel rank holds them whole, and uses the rows or columns that match its part
of the layer. Only the product with A, which is as narrow as the rank, travels between the ranks.
"""

from typing import Any

import torch
from megatron.core import parallel_state, tensor_parallel
from torch import Tensor, nn

from tuneboard.backends.megatron.copies import Copies
from tuneboard.backends.megatron.names import Location


class _Projection(nn.Module):
    """The adapters of one of the projections that Megatron's layer computes, such as `q_proj` in `linear_qkv`."""

    indices: Tensor
    places: Tensor

    def __init__(self, layer: Any, location: Location, fused: Tensor, copies: Copies) -> None:
        super().__init__()
        self.lora_A, self.lora_B = copies.of(layer.lora_A), copies.of(layer.lora_B)
        #: peft's layer has the scales, the dropout and the switches. It is no submodule, as its weights are elsewhere.
        vars(self)["original"] = layer
        assert location.dimension is not None
        size, rank = layer.weight.shape[location.dimension], parallel_state.get_tensor_model_parallel_rank()
        indices, places = location.rows_of_rank(size, fused.shape[location.dimension], rank)
        self.register_buffer("indices", indices, persistent=False)
        self.register_buffer("places", places, persistent=False)

    def active(self) -> list[str]:
        layer: Any = self.original
        return [] if layer.disable_adapters else [name for name in layer.active_adapters if name in self.lora_A]


class Lora(nn.Module):
    """Adds the updates of all adapted projections to the output of one of Megatron's layers, in one product."""

    def __init__(self, linear: Any, is_row_parallel: bool, sequence_parallel: bool) -> None:
        super().__init__()
        self.projections = nn.ModuleList()
        self._is_row_parallel = is_row_parallel
        # Each of these leaves a rank with the tokens that the layer's own output has.
        self._exchange = {
            (False, False): tensor_parallel.copy_to_tensor_model_parallel_region,
            (False, True): tensor_parallel.gather_from_sequence_parallel_region,
            (True, False): tensor_parallel.reduce_from_tensor_model_parallel_region,
            (True, True): tensor_parallel.reduce_scatter_to_sequence_parallel_region,
        }[is_row_parallel, sequence_parallel]
        linear.register_forward_hook(self._add_update)

    def _add_update(self, _linear: nn.Module, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, Any]) -> Any:
        output, bias = outputs
        narrow, widening = [], []
        part: Any
        for part in self.projections:
            for name in part.active():
                down, up = part.lora_A[name].weight, part.lora_B[name].weight * part.original.scaling[name]
                if self._is_row_parallel:
                    down = down.index_select(1, part.indices)
                else:
                    up = up.new_zeros(output.shape[-1], len(down)).index_copy(0, part.places, up[part.indices])
                narrow.append(nn.functional.linear(part.original.lora_dropout[name](inputs[0]), down))
                widening.append(up)
        if not narrow:
            return None
        return output + nn.functional.linear(self._exchange(torch.cat(narrow, -1)), torch.cat(widening, 1)), bias


def add_lora(linear: Any, layer: Any, location: Location, copies: Copies, sequence_parallel: bool) -> None:
    """Give Megatron's `linear` the adapters of peft's `layer`, whose base weight is at `location` in it."""
    if "lora" not in linear._modules:
        linear.lora = Lora(linear, location.dimension == 1, sequence_parallel)
    linear.lora.projections.append(_Projection(layer, location, linear.weight, copies))
