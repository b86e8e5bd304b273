"""The optimizer, and the rate and weight decay of each parameter."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tuneboard.config.fields import Amount, Fraction, Names, OnlyWith, Positive
from tuneboard.config.sections.base import Section
from tuneboard.messages import InputError

Optimizer = Literal["adamw_torch", "adamw_torch_fused", "adam", "sgd", "adamw_8bit", "adafactor", "muon"]
_ADAM = OnlyWith("optim", ("adamw_torch", "adamw_torch_fused", "adam", "adamw_8bit", "muon"))
_SGD = OnlyWith("optim", ("sgd",))
_LORA = OnlyWith("finetuning_type", ("lora",))
_PAIR = re.compile(r"""['"]?([^\s:=,{}'"]+)['"]?\s*[:=]\s*['"]?([^'"]*)['"]?""")


def _parse_multipliers(value: Any) -> dict[str, float]:
    """Not read as YAML, in which a pattern that starts with * would be an alias."""
    if isinstance(value, dict):
        entries = [f"{pattern}: {factor}" for pattern, factor in value.items()]
    else:
        entries = str(value).strip().removeprefix("{").removesuffix("}").split(",")
    factors: dict[str, float] = {}
    for entry in filter(None, map(str.strip, entries)):
        pair = _PAIR.fullmatch(entry)
        if not pair or pair[1] in factors or not 0 < (factor := _number(pair[2])) < math.inf:
            raise InputError("optimizer.bad_multiplier", key="lr_multipliers", entry=entry)
        factors[pair[1]] = factor
    return factors


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


class OptimizerSection(Section):
    optim: Optimizer = "adamw_torch"
    adam_beta1: Annotated[Fraction, _ADAM] = 0.9
    adam_beta2: Annotated[Fraction, _ADAM] = 0.999
    adam_epsilon: Annotated[Positive, _ADAM] = 1e-8
    momentum: Annotated[Fraction, _SGD] = 0.0
    nesterov: Annotated[bool, _SGD] = False
    muon_momentum: Annotated[Fraction, OnlyWith("optim", ("muon",))] = 0.95
    weight_decay: Amount = 0.0
    decoder_weight_decay: Amount | None = None
    no_weight_decay: Names = ()
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    no_layer_decay: Names = ()
    lr_multipliers: Annotated[dict[str, float], BeforeValidator(_parse_multipliers)] = Field(default={})
    loraplus_lr_ratio: Annotated[Positive | None, _LORA] = None
    loraplus_lr_embedding: Annotated[Positive, _LORA] = 1e-6

    @property
    def optimizer_is_elementwise(self) -> bool:
        """Then a shard of a parameter is updated just as it would be within the whole."""
        return self.optim not in ("adamw_8bit", "adafactor", "muon")

    @property
    def optimizer_state_bytes(self) -> int:
        """For each trained element. Adafactor keeps only a number for each row and column."""
        return {"sgd": 4 if self.momentum else 0, "adamw_8bit": 2, "adafactor": 0, "muon": 4}.get(self.optim, 8)

    @model_validator(mode="after")
    def _check_nesterov(self) -> Self:
        if self.optim == "sgd" and self.nesterov and not self.momentum:
            raise InputError("optimizer.nesterov_needs_momentum", key="nesterov")
        return self
