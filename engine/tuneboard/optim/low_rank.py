"""GaLore and APOLLO, which keep the optimizer's state for a low-rank projection of each matrix's gradient.

GaLore (Zhao et al. 2024) projects the optimizer's step back. APOLLO (Zhu et al. 2024) reads from that step only how
much Adam would scale each channel, and scales the whole gradient by it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tuneboard.config.schema import Settings
from tuneboard.optim.by_parameter import (
    ByParameter,
    Group,
    UpdateMemory,
    gradients_at_once,
    seed_from,
    state_bytes_per_element,
)
from tuneboard.optim.groups import ParameterGroup, is_projected

#: APOLLO lets the norm of a matrix's update grow by at most this factor from one step to the next.
_MOST_GROWTH = 1.01
_TINY_NORM = 1e-8
#: An SVD holds about this many tensors of its matrix's size: a copy, both factors and the solver's workspace.
_SVD_COPIES = 4


@dataclass(frozen=True)
class _Projection:
    """What GaLore's and APOLLO's settings have in common."""

    rank: int
    interval: int
    kind: str
    by_svd: bool

    @classmethod
    def of(cls, settings: Settings) -> "_Projection":
        if settings.use_galore:
            return cls(settings.galore_rank, settings.galore_update_interval, settings.galore_proj_type, True)
        by_svd = settings.apollo_proj == "svd"
        return cls(settings.apollo_rank, settings.apollo_update_interval, settings.apollo_proj_type, by_svd)

    def sides(self, shape: Sequence[int]) -> tuple[str, ...]:
        """Return where the gradient is multiplied: `left` reduces its rows to the rank, and `right` its columns."""
        shorter, longer = ("right", "left") if shape[0] >= shape[1] else ("left", "right")
        by_kind = {"std": (shorter,), "reverse_std": (longer,), "full": ("left", "right")}
        return by_kind.get(self.kind, (self.kind,))

    def elements(self, shape: Sequence[int]) -> tuple[int, int]:
        """Return the elements of a matrix's projected gradient, and of its projectors."""
        rank = min(self.rank, *shape) if self.by_svd else self.rank
        lengths, sides = dict(zip(("left", "right"), shape, strict=True)), self.sides(shape)
        projected = math.prod(rank if side in sides else length for side, length in lengths.items())
        return projected, sum(rank * lengths[side] for side in sides)


def random_projector(length: int, rank: int, seed: int) -> Tensor:
    """Return shape [length, rank], which on average keeps a vector's norm. It is the same for every device."""
    return torch.randn(length, rank, generator=torch.Generator().manual_seed(seed)) / math.sqrt(rank)


class LowRank(ByParameter):
    """A projected matrix's state has its projectors, `left` of shape [rows, rank] or `right` of [columns, rank]."""

    @staticmethod
    def memory(groups: Sequence[ParameterGroup], settings: Settings) -> UpdateMemory:
        projection, whole, low_rank, scratch = _Projection.of(settings), 0, 0, 0
        for group in groups:
            per_element = state_bytes_per_element(group, settings)
            for traits in group.members:
                if is_projected(traits, settings):
                    projected, projectors = projection.elements(traits.shape)
                    low_rank += per_element * projected + 4 * projectors
                    scratch = max(scratch, _SVD_COPIES * traits.elements * projection.by_svd, 2 * projected)
                else:
                    whole += per_element * traits.elements
        trained = [traits for group in groups for traits in group.members]
        gradients = gradients_at_once(trained) if settings.updates_in_backward else sum(t.elements for t in trained)
        return UpdateMemory(4 * (gradients + scratch), whole + low_rank, low_rank)

    def _update(self, parameter: Tensor, gradient: Tensor, group: Group) -> None:
        if not is_projected(self.traits[parameter], self._settings):
            return super()._update(parameter, gradient, group)
        state = self.state[parameter]
        done = state.get("updates", 0)
        if done % _Projection.of(self._settings).interval == 0:
            state.update(self._projectors(gradient, seed_from(self._settings.seed, self.traits[parameter].name, done)))
        state["updates"] = done + 1

        projected = state["left"].T @ gradient if "left" in state else gradient
        projected = projected @ state["right"] if "right" in state else projected
        # From zero and at a rate of 1, the plain optimizer leaves its step in the tensor.
        step = torch.zeros_like(projected)
        step.grad = projected
        self._plain_update(step, {**group, "lr": 1.0, "weight_decay": 0.0}, state)
        self._apply(parameter, gradient, projected, step, group["lr"], state)
        if group["weight_decay"]:
            parameter.mul_(1 - group["lr"] * group["weight_decay"])

    def _projectors(self, gradient: Tensor, seed: int) -> dict[str, Tensor]:
        projection = _Projection.of(self._settings)
        sides = projection.sides(gradient.shape)
        if not projection.by_svd:
            length = gradient.shape[sides == ("right",)]
            return {sides[0]: random_projector(length, projection.rank, seed).to(gradient.device)}
        left, _, right = torch.linalg.svd(gradient, full_matrices=False)
        vectors = {"left": left, "right": right.T}
        # A slice would keep the whole factor alive, and would not have the strides that it has after a resume.
        return {
            side: vectors[side][:, : projection.rank].clone(memory_format=torch.contiguous_format) for side in sides
        }

    def _apply(
        self, parameter: Tensor, gradient: Tensor, projected: Tensor, step: Tensor, rate: float, state: dict[str, Any]
    ) -> None:
        """Change the parameter, given the `step` that the plain optimizer takes for the `projected` gradient."""
        raise NotImplementedError


class GaLore(LowRank):
    def _apply(
        self, parameter: Tensor, gradient: Tensor, projected: Tensor, step: Tensor, rate: float, state: dict[str, Any]
    ) -> None:
        if "right" not in state:
            factors = state["left"], step
        else:
            factors = state["left"] @ step if "left" in state else step, state["right"].T
        parameter.addmm_(*factors, alpha=rate * self._settings.galore_scale)


class Apollo(LowRank):
    def _apply(
        self, parameter: Tensor, gradient: Tensor, projected: Tensor, step: Tensor, rate: float, state: dict[str, Any]
    ) -> None:
        settings = self._settings
        over = None if settings.apollo_scale_type == "tensor" else int("right" in state)
        step_norm, gradient_norm = (torch.linalg.vector_norm(t, dim=over, keepdim=True) for t in (step, projected))
        update = gradient.mul_(step_norm / (gradient_norm + _TINY_NORM))

        # The limit is on the update without Adam's bias correction, which is in `step`.
        updates = state["updates"]
        correction = math.sqrt(1 - settings.adam_beta2**updates) / (1 - settings.adam_beta1**updates)
        norm = torch.linalg.vector_norm(update) / correction
        earlier = state.get("update_norm", norm)
        # After a gradient of zero there is no norm to grow from, and a limit would hold the matrix still for good.
        excess = torch.where(earlier > 0, norm / (_MOST_GROWTH * (earlier + _TINY_NORM)), 1.0).clamp(min=1)
        state["update_norm"] = norm / excess
        parameter.addcdiv_(update, excess, value=-rate * math.sqrt(settings.apollo_scale))
