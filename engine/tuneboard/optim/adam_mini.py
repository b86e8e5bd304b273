"""Adam-mini (Zhang et al. 2024): AdamW with one second moment for each block of a parameter, such as a row."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from tuneboard.config.schema import Settings
from tuneboard.optim.by_parameter import ByParameter, Group, UpdateMemory
from tuneboard.optim.groups import ParameterGroup, Traits


def block_size(traits: Traits) -> int:
    """Return how many neighbouring elements share a second moment."""
    if "bias" in traits.name:
        return 1
    if traits.dimensions < 2:
        return traits.elements
    if traits.dimensions > 3:  # a convolution's filters
        return math.prod(traits.shape[1:])
    return traits.rows_per_head * traits.shape[-1]


class AdamMini(ByParameter):
    @staticmethod
    def memory(groups: Sequence[ParameterGroup], settings: Settings) -> UpdateMemory:
        trained = [traits for group in groups for traits in group.members]
        whole = 4 * sum(traits.elements for traits in trained)
        blocks = 4 * sum(traits.elements // block_size(traits) for traits in trained)
        return UpdateMemory(whole, whole + blocks, blocks)

    def _update(self, parameter: Tensor, gradient: Tensor, group: Group) -> None:
        settings, state, size = self._settings, self.state[parameter], block_size(self.traits[parameter])
        if not state:
            blocks = parameter.new_zeros(parameter.numel() // size, 1)
            state.update(updates=0, exp_avg=parameter.new_zeros(parameter.shape), exp_avg_sq=blocks)
        state["updates"] += 1
        mean_square = torch.linalg.vector_norm(gradient.reshape(-1, size), dim=1, keepdim=True).square_() / size
        state["exp_avg"].lerp_(gradient, 1 - settings.adam_beta1)
        state["exp_avg_sq"].lerp_(mean_square, 1 - settings.adam_beta2)

        root = (state["exp_avg_sq"] / (1 - settings.adam_beta2 ** state["updates"])).sqrt_()
        denominator = root.add_(settings.adam_epsilon)
        rate = group["lr"] / (1 - settings.adam_beta1 ** state["updates"])
        if group["weight_decay"]:
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
        parameter.view(-1, size).addcdiv_(state["exp_avg"].view(-1, size), denominator, value=-rate)
