"""Gives modules a faster forward. They stay in place, with their parameters and names."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from tuneboard.model.fast_lora import lora_forward
from tuneboard.model.fast_mlp import mlp_forward
from tuneboard.model.fast_norm import norm_forward


class FastLayers:
    def __init__(self, model: nn.Module) -> None:
        untouched = (module for module in model.modules() if "forward" not in vars(module))
        found = {module: lora_forward(module) or mlp_forward(module) or norm_forward(module) for module in untouched}
        self._forwards = {module: forward for module, forward in found.items() if forward}
        self.in_use = False

    def use(self, wanted: bool) -> None:
        for module, forward in self._forwards.items():
            if wanted:
                module.forward = forward
            else:
                vars(module).pop("forward", None)
        self.in_use = wanted

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        before = self.in_use
        self.use(False)
        try:
            yield
        finally:
            self.use(before)
