"""The base of the optimizers that save memory, which update one parameter at a time.

Their state is flat, of tensors and whole numbers only, so a checkpoint stores it like any other optimizer's.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from tuneboard.config.schema import Settings
from tuneboard.optim.groups import ParameterGroup, Traits

#: One of the optimizer's `param_groups`.
Group = dict[str, Any]
#: Builds the optimizer that a value of `optim` names, for these groups.
Builder = Callable[[str, list[Group]], Optimizer]
#: The keys of a parameter's state that are ours, and that the optimizer named by `optim` does not see.
_OWN_KEYS = ("updates", "left", "right", "update_norm")


@dataclass(frozen=True)
class UpdateMemory:
    """The most bytes that updating the weights takes."""

    #: The gradients that exist at one time, and the scratch space of one parameter's update.
    gradients: int
    state: int
    #: The part of the state that `offload: optimizer` leaves on the device.
    fixed_state: int = 0

    def on_device(self, offloaded: bool) -> int:
        return self.gradients + (self.fixed_state if offloaded else self.state)


def state_bytes_per_element(group: ParameterGroup, settings: Settings) -> int:
    return 8 if group.left_to_adamw else settings.optimizer_state_bytes


def gradients_at_once(trained: Sequence[Traits]) -> int:
    """Return the most elements of gradients that exist together, if each is freed once it is complete.

    That is one block's or one large matrix's. A tied head's waits all through backward for that of the embeddings.
    """
    blocks: dict[object, int] = {}
    for traits in trained:
        blocks[traits.block or traits.name] = blocks.get(traits.block or traits.name, 0) + traits.elements
    return max(blocks.values()) + sum(traits.elements for traits in trained if len(traits.plain_names) > 1)


def seed_from(*parts: object) -> int:
    """Return a seed that depends only on these values, so that a resume draws the same with no generator to restore."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


class ByParameter(Optimizer):
    """Updates each parameter by itself, with the optimizer that `optim` names unless a subclass does otherwise."""

    def __init__(
        self, groups: Sequence[ParameterGroup], parameters: Mapping[str, Tensor], settings: Settings, build: Builder
    ) -> None:
        super().__init__([group.for_optimizer(parameters) for group in groups], {})
        self._settings = settings
        self.traits: dict[Tensor, Traits] = {parameters[each.name]: each for group in groups for each in group.members}
        self._group_of = {parameter: group for group in self.param_groups for parameter in group["params"]}
        # Each is lent one tensor and its state at a time. Muon wants to see a matrix when it is built.
        self._plain = {
            by_adamw: build(
                "adamw_torch" if by_adamw else settings.optim,
                [{"params": [torch.zeros(1, 1)], "lr": 1.0, "weight_decay": 0.0}],
            )
            for by_adamw in {group.left_to_adamw for group in groups}
        }

    @staticmethod
    def memory(groups: Sequence[ParameterGroup], settings: Settings) -> UpdateMemory:
        """Count from names and shapes alone."""
        raise NotImplementedError

    def step(self) -> None:  # type: ignore[override]
        for parameter in self.traits:
            if parameter.grad is not None:
                self.update(parameter)

    @torch.no_grad()
    def update(self, parameter: Tensor) -> None:
        """Update one parameter by its gradient, which may be overwritten."""
        assert parameter.grad is not None
        self._update(parameter, parameter.grad, self._group_of[parameter])

    def _update(self, parameter: Tensor, gradient: Tensor, group: Group) -> None:
        self._plain_update(parameter, group, self.state[parameter])

    def _plain_update(self, tensor: Tensor, group: Group, state: dict[str, Any]) -> None:
        """Have the plain optimizer update a parameter, or a smaller tensor that stands in for it, by its `.grad`."""
        optimizer = self._plain[group["left_to_adamw"]]
        optimizer.param_groups[0].update(params=[tensor], lr=group["lr"], weight_decay=group["weight_decay"])
        optimizer.state[tensor] = {key: value for key, value in state.items() if key not in _OWN_KEYS}
        try:
            optimizer.step()
        finally:
            state.update(optimizer.state.pop(tensor))
