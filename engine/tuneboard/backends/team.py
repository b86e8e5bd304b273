"""The processes of one run, and the little that they tell each other outside a back end."""

import json
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, distributed

from tuneboard.runs.pulse import Pulse


@dataclass(frozen=True)
class Team:
    """Every process makes each call. The default process group takes CPU tensors too, by gloo."""

    device: torch.device
    rank: int = 0
    size: int = 1
    pulse: Pulse = field(default_factory=Pulse)

    @property
    def leads(self) -> bool:
        """The leader alone writes the run's logs and results."""
        return self.rank == 0

    def add_up(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            self.pulse.beat()
            distributed.all_reduce(tensor)
        return tensor

    def gather(self, value: Any) -> list[Any]:
        """Each process's value, by rank. They travel as JSON, because torch's own way would unpickle them."""
        if self.size == 1:
            return [value]
        own = torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)
        lengths = torch.zeros(self.size, dtype=torch.int64)
        lengths[self.rank] = len(own)
        parts = (joined := torch.zeros(int(self.add_up(lengths).sum()), dtype=torch.uint8)).split(lengths.tolist())
        parts[self.rank].copy_(own)
        self.add_up(joined)
        return [json.loads(part.numpy().tobytes()) for part in parts]

    def any(self, flag: bool) -> bool:
        return bool(self.add_up(torch.tensor(int(flag)))) if self.size > 1 else flag

    def wait(self) -> None:
        self.any(False)

    def announce(self, value: Any) -> Any:
        """The leader's value."""
        return self.gather(value if self.leads else None)[0]
