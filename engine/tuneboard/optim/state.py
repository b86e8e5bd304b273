"""An optimizer's state for one parameter, as plain tensors."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


def read_state(optimizer: torch.optim.Optimizer, parameter: Tensor) -> dict[str, Tensor]:
    """Empty before the parameter's first update."""
    return {key: _to_tensor(key, value) for key, value in optimizer.state.get(parameter, {}).items()}


def write_state(optimizer: torch.optim.Optimizer, parameter: Tensor, state: Mapping[str, Tensor]) -> None:
    """Copies what `read_state` gave, perhaps on another device, to where the optimizer wants it."""
    optimizer.state[parameter] = {
        key: int(value) if value.dtype == torch.int64 else value.to(parameter.device, copy=True)
        for key, value in state.items()
    }


def _to_tensor(key: str, value: Any) -> Tensor:
    if isinstance(value, int):  # Adafactor and bitsandbytes count their steps in Python
        return torch.tensor(value, dtype=torch.int64)
    # All 8-bit parameters share these tables, and safetensors refuses shared memory.
    return value.clone() if key.startswith("qmap") else value
