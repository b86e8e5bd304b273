"""BAdam (Luo et al. 2024), which trains one part of the model for a turn of some steps, and then forgets its state.

A part is one transformer block, or with `badam_mode: ratio` a share of every parameter. Whose turn it is follows from
the number of updates so far. `groups.takes_turns` says which parameters take part; the others are updated at each step.
"""

import math
import random
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from tuneboard.config.schema import Settings
from tuneboard.optim.by_parameter import (
    Builder,
    ByParameter,
    UpdateMemory,
    gradients_at_once,
    seed_from,
    state_bytes_per_element,
)
from tuneboard.optim.groups import ParameterGroup, Traits, blocks_in, takes_turns

#: A share's turn is as long as in LLaMA-Factory, where no setting changes it.
STEPS_PER_SHARE = 100
#: A parameter with fewer elements is not divided into shares.
_FEWEST_TO_DIVIDE = 100
_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


def block_of_turn(turn: int, blocks: int, settings: Settings) -> int:
    """Return the index of the block that is trained in this turn, counted from 0."""
    mode, start = settings.badam_switch_mode, settings.badam_start_block
    if mode == "random":  # every block once in each round
        round_number, place = divmod(turn, blocks)
        order = random.Random(seed_from(settings.seed, round_number)).sample(range(blocks), blocks)
        first = order.index(start) if start is not None and round_number == 0 else 0
        return order[(first + place) % blocks]
    if start is None:
        start = blocks - 1 if mode == "descending" else 0
    return (start + turn * {"ascending": 1, "descending": -1, "fixed": 0}[mode]) % blocks


def share_of_turn(turn: int, traits: Traits, settings: Settings, device: torch.device) -> Tensor:
    """Return the places, in the flattened parameter, of the elements that are trained in this turn."""
    elements, count = traits.elements, _share_size(traits, settings)
    places = torch.arange(count, device=device).add_(turn * count % elements).remainder_(elements)
    if settings.badam_mask_mode == "adjacent":
        return places
    # A stride that is coprime to the size visits each element once, with no permutation to store or to draw anew.
    stride = next(n for n in range(int(elements * _GOLDEN_SECTION), elements + 1) if math.gcd(n, elements) == 1)
    return places.mul_(stride).add_(seed_from(settings.seed, traits.name) % elements).remainder_(elements)


def _share_size(traits: Traits, settings: Settings) -> int:
    if traits.elements < _FEWEST_TO_DIVIDE or not takes_turns(traits, settings):
        return traits.elements
    return max(1, int(traits.elements * settings.badam_update_ratio))


class BAdam(ByParameter):
    """Counts the turns. The count is in the first parameter's state, where a checkpoint finds it."""

    _steps_per_turn: int

    @property
    def turn(self) -> int:
        return self._counter.get("updates", 0) // self._steps_per_turn if self._steps_per_turn > 0 else 0

    @property
    def _counter(self) -> dict[str, int]:
        return self.state[next(iter(self.traits))]

    def _count_update(self) -> None:
        turn, updates = self.turn, self._counter.get("updates", 0)
        self._counter["updates"] = updates + 1
        if self.turn != turn:
            for parameter, traits in self.traits.items():
                if takes_turns(traits, self._settings):
                    self.state.pop(parameter, None)
            self._counter["updates"] = updates + 1


class BAdamByLayer(BAdam):
    """The back end sees to it that only the `active` parameters get a gradient."""

    def __init__(
        self, groups: Sequence[ParameterGroup], parameters: Mapping[str, Tensor], settings: Settings, build: Builder
    ) -> None:
        super().__init__(groups, parameters, settings, build)
        self._steps_per_turn = settings.badam_switch_interval
        self._blocks = blocks_in(self.traits[p] for p in parameters.values() if p in self.traits)

    @staticmethod
    def memory(groups: Sequence[ParameterGroup], settings: Settings) -> UpdateMemory:
        gradients: dict[str | None, int] = {None: 0}
        state = dict(gradients)
        for group in groups:
            per_element = state_bytes_per_element(group, settings)
            for traits in group.members:
                gradients[traits.block] = gradients.get(traits.block, 0) + 4 * traits.elements
                state[traits.block] = state.get(traits.block, 0) + per_element * traits.elements
        return UpdateMemory(*(by_block.pop(None) + max(by_block.values()) for by_block in (gradients, state)))

    @property
    def block(self) -> str:
        """The name of the block whose turn it is."""
        return self._blocks[block_of_turn(self.turn, len(self._blocks), self._settings)]

    def active(self) -> set[Tensor]:
        block = self.block
        return {parameter for parameter, traits in self.traits.items() if traits.block in (None, block)}

    def step(self) -> None:  # type: ignore[override]
        super().step()
        self._count_update()


class BAdamByRatio(BAdam):
    """The back end calls `keep_share` whenever a parameter has a gradient, so that few whole ones exist at a time."""

    _steps_per_turn = STEPS_PER_SHARE

    def __init__(
        self, groups: Sequence[ParameterGroup], parameters: Mapping[str, Tensor], settings: Settings, build: Builder
    ) -> None:
        super().__init__(groups, parameters, settings, build)
        #: The gradient of each parameter's share, summed over the step's micro-batches so far.
        self.gradients: dict[Tensor, Tensor] = {}

    @staticmethod
    def memory(groups: Sequence[ParameterGroup], settings: Settings) -> UpdateMemory:
        trained = [traits for group in groups for traits in group.members]
        shares = [_share_size(traits, settings) for traits in trained]
        # A share's places take 8 bytes each, and its values are copied out.
        return UpdateMemory(4 * (sum(shares) + gradients_at_once(trained) + 3 * max(shares)), 8 * sum(shares))

    def active(self) -> set[Tensor]:
        return set(self.traits)

    def keep_share(self, parameter: Tensor) -> None:
        assert parameter.grad is not None
        share, parameter.grad = parameter.grad.take(self._places(parameter)), None
        self.gradients[parameter] = share.add_(self.gradients[parameter]) if parameter in self.gradients else share

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        self.gradients.clear()

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for parameter, gradient in self.gradients.items():
            places = self._places(parameter)
            share = parameter.take(places)
            share.grad = gradient
            self._plain_update(share, self._group_of[parameter], self.state[parameter])
            parameter.put_(places, share)
        self._count_update()

    def _places(self, parameter: Tensor) -> Tensor:
        traits = self.traits[parameter]
        is_whole = _share_size(traits, self._settings) == traits.elements  # and so keeps its order from turn to turn
        return share_of_turn(0 if is_whole else self.turn, traits, self._settings, parameter.device)
