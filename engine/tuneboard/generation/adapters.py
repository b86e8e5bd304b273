"""Switch between the adapters of one base model from step to step, without merging or copying any weight."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils.other import AuxiliaryTrainingWrapper

from tuneboard.generation.requests import BASE
from tuneboard.messages import InputError

_SWITCHES = ("_disable_adapters", "_active_adapter")


class Adapters:
    """Sets the layers' own switches. peft's functions would walk the whole model, and change what is trained."""

    def __init__(self, model: Any) -> None:
        self._names = [BASE, *getattr(model, "peft_config", ())]
        self._layers = [each for each in model.modules() if isinstance(each, BaseTunerLayer | AuxiliaryTrainingWrapper)]
        self._original: list[dict[str, Any]] = []

    def check(self, name: str | None) -> None:
        if name is not None and name not in self._names:
            raise InputError("generation.unknown_adapter", name=name, known=", ".join(self._names))

    @contextmanager
    def using(self, name: str | None) -> Iterator[None]:
        """Use this adapter for a while. Within another such block, None is still the model as it was before both."""
        if name is None and not self._original:
            yield
            return
        is_outermost = not self._original
        before = [{switch: getattr(layer, switch) for switch in _SWITCHES} for layer in self._layers]
        self._original = self._original or before
        chosen = (
            {"_disable_adapters": True} if name == BASE else {"_disable_adapters": False, "_active_adapter": [name]}
        )
        for layer, original in zip(self._layers, self._original, strict=True):
            vars(layer).update(original if name is None else original | chosen)
        try:
            yield
        finally:
            for layer, switches in zip(self._layers, before, strict=True):
                vars(layer).update(switches)
            if is_outermost:
                self._original = []
