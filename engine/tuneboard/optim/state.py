"""An optimizer's state for one parameter, as plain tensors."""

from collections.abc import Mapping

import torch
from torch import Tensor


def read_state(optimizer: torch.optim.Optimizer, parameter: Tensor) -> dict[str, Tensor]:
    """Empty before the parameter's first update."""
    return dict(optimizer.state.get(parameter, {}))


def write_state(optimizer: torch.optim.Optimizer, parameter: Tensor, state: Mapping[str, Tensor]) -> None:
    """Copies what `read_state` gave, perhaps on another device, to where the optimizer wants it."""
    optimizer.state[parameter] = {key: value.to(parameter.device, copy=True) for key, value in state.items()}
