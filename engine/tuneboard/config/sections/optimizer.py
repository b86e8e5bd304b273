"""The optimizer, and the rate and weight decay of each parameter."""

from typing import Annotated, Literal

from pydantic import Field

from tuneboard.config.fields import Amount, Fraction, OnlyWith, Positive
from tuneboard.config.sections.base import Section

Optimizer = Literal["adamw_torch", "adamw_torch_fused", "adam", "sgd", "adamw_8bit", "adafactor", "muon"]
_ADAM = OnlyWith("optim", ("adamw_torch", "adamw_torch_fused", "adam", "adamw_8bit", "muon"))
_SGD = OnlyWith("optim", ("sgd",))


class OptimizerSection(Section):
    optim: Optimizer = "adamw_torch"
    adam_beta1: Annotated[Fraction, _ADAM] = 0.9
    adam_beta2: Annotated[Fraction, _ADAM] = 0.999
    adam_epsilon: Annotated[Positive, _ADAM] = 1e-8
    momentum: Annotated[Fraction, _SGD] = 0.0
    nesterov: Annotated[bool, _SGD] = False
    weight_decay: Amount = 0.0
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    loraplus_lr_ratio: Annotated[Positive | None, OnlyWith("finetuning_type", ("lora",))] = None
