"""Switch between the adapters of one base model from step to step, without merging or copying any weight."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils.other import AuxiliaryTrainingWrapper

from tuneboard.generation.requests import BASE
from tuneboard.messages import InputError


class Adapters:
    """Sets the layers' own switches. peft's functions would walk the whole model, and change what is trained."""

    def __init__(self, model: Any) -> None:
        self._names = [BASE, *getattr(model, "peft_config", ())]
        self._layers = [each for each in model.modules() if isinstance(each, BaseTunerLayer | AuxiliaryTrainingWrapper)]

    def check(self, name: str | None) -> None:
        if name is not None and name not in self._names:
            raise InputError("generation.unknown_adapter", name=name, known=", ".join(self._names))

    @contextmanager
    def using(self, name: str | None) -> Iterator[None]:
        if name is None:
            yield
            return
        before = [(vars(layer), layer._disable_adapters, layer._active_adapter) for layer in self._layers]
        for layer, _, active in before:
            layer.update(_disable_adapters=name == BASE, _active_adapter=active if name == BASE else [name])
        try:
            yield
        finally:
            for layer, disabled, active in before:
                layer.update(_disable_adapters=disabled, _active_adapter=active)
