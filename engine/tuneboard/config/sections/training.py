"""The settings of a run's steps, its optimizer, and what it logs and saves."""

import math
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tuneboard.config.fields import Amount, Auto, Count, Fraction, Names, OnlyWith, Positive, number
from tuneboard.config.sections import WITH_LORA, Section
from tuneboard.config.stages import STAGES
from tuneboard.messages import InputError

_ANSWERED = OnlyWith("stage", tuple(name for name, stage in STAGES.items() if stage.has_expected_answers))
_NO_GLOBAL_BATCH = OnlyWith("global_batch_size", ("",))
Schedule = Literal[
    "linear", "cosine", "cosine_with_restarts", "polynomial", "constant", "constant_with_warmup", "inverse_sqrt"
]
_WARMS_UP = OnlyWith("lr_scheduler_type", tuple(name for name in get_args(Schedule) if name != "constant"))
Optimizer = Literal["adamw_torch", "adamw_torch_fused", "adam", "sgd", "adamw_8bit", "adafactor", "muon"]
_ADAM = OnlyWith("optim", ("adamw_torch", "adamw_torch_fused", "adam", "adamw_8bit", "muon"))
_SGD = OnlyWith("optim", ("sgd",))
_PAIR = re.compile(r"""['"]?([^\s:=,{}'"]+)['"]?\s*[:=]\s*['"]?([^'"]*)['"]?""")
#: Steps, a share of the run, or once an epoch.
Interval = Count | Annotated[float, Field(gt=0, lt=1)] | Literal["epoch"]
TRACKERS = ("tensorboard", "wandb", "mlflow")


class TrainingSection(Section):
    """How long training goes on, in steps of what size, and at what learning rate."""

    learning_rate: Amount | Auto = 5e-5
    num_train_epochs: Positive = 3.0
    max_steps: Annotated[int, Field(ge=-1)] = -1
    global_batch_size: Count | None = None
    tokens_per_step: Count | None = None
    per_device_train_batch_size: Annotated[Count, _NO_GLOBAL_BATCH] = 8
    gradient_accumulation_steps: Annotated[Count, _NO_GLOBAL_BATCH] = 1
    lr_scheduler_type: Schedule = "linear"
    num_cycles: Annotated[Count, OnlyWith("lr_scheduler_type", ("cosine_with_restarts",))] = 1
    warmup_steps: Annotated[int, Field(ge=0), _WARMS_UP] = 0
    warmup_ratio: Annotated[float, Field(ge=0, le=1), _WARMS_UP] = 0.0
    max_grad_norm: Amount = 1.0
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 42
    packing: bool = False

    @property
    def peak_rate(self) -> float:
        """`learning_rate` as a number, which it is once a run has chosen what `auto` stands for."""
        assert self.learning_rate != "auto"
        return self.learning_rate

    @model_validator(mode="after")
    def _check_step_size(self) -> Self:
        for key in ("tokens_per_step", "packing"):
            if self.global_batch_size and getattr(self, key):
                raise InputError("setting.either", first="global_batch_size", second=key)
        return self


def _parse_multipliers(value: Any) -> dict[str, float]:
    """Parse `pattern: factor` pairs. They are not read as YAML, in which a leading * would mark an alias."""
    if isinstance(value, dict):
        entries = [f"{pattern}: {factor}" for pattern, factor in value.items()]
    else:
        entries = str(value).strip().removeprefix("{").removesuffix("}").split(",")
    factors: dict[str, float] = {}
    for entry in filter(None, map(str.strip, entries)):
        pair = _PAIR.fullmatch(entry)
        factor = number(pair[2]) if pair else None
        if not pair or pair[1] in factors or factor is None or not 0 < factor < math.inf:
            raise InputError("optimizer.bad_multiplier", key="lr_multipliers", entry=entry)
        factors[pair[1]] = factor
    return factors


class OptimizerSection(Section):
    """The optimizer, and the learning rate and weight decay of each parameter."""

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
    loraplus_lr_ratio: Annotated[Positive | None, WITH_LORA] = None
    loraplus_lr_embedding: Annotated[Positive, WITH_LORA] = 1e-6

    @property
    def optimizer_is_elementwise(self) -> bool:
        """Whether a shard of a parameter gets the same update as it would within the whole."""
        return self.optim not in ("adamw_8bit", "adafactor", "muon")

    @property
    def optimizer_state_bytes(self) -> int:
        """The state's size for each trained element. Adafactor keeps only row and column statistics."""
        return {"sgd": 4 if self.momentum else 0, "adamw_8bit": 2, "adafactor": 0, "muon": 4}.get(self.optim, 8)

    @model_validator(mode="after")
    def _check_nesterov(self) -> Self:
        if self.optim == "sgd" and self.nesterov and not self.momentum:
            raise InputError("optimizer.nesterov_needs_momentum", key="nesterov")
        return self


class OutputSection(Section):
    """What a run logs, scores and saves."""

    output_dir: str | None = None
    logging_steps: Interval = 500
    eval_steps: Interval | None = None
    max_new_tokens: Count | None = None
    max_predictions: Annotated[int, Field(ge=0)] | None = None
    num_beams: Annotated[Count, _ANSWERED] = 1
    length_penalty: Annotated[float, OnlyWith("num_beams", ("", "1"), negated=True)] = 1.0
    predict_with_generate: bool = False
    per_device_eval_batch_size: Count | None = None
    save_steps: Auto | Interval = "auto"
    save_minutes: Auto | Positive = "auto"
    save_total_limit: Count | None = None
    save_only_model: bool = False
    early_stopping_steps: Count | None = None
    load_best_model_at_end: bool = False
    overwrite_output_dir: bool = False


def _check_trackers(names: tuple[str, ...]) -> tuple[str, ...]:
    if "none" in names:
        return ()
    for name in names:
        if name not in (*TRACKERS, "all"):
            raise InputError("tracker.unknown", name=name, known=", ".join(TRACKERS))
    return tuple(dict.fromkeys(names))


class ServicesSection(Section):
    """Where models come from, and which trackers a run reports to."""

    hub_name: Literal["auto", "huggingface", "modelscope", "openmind"] = "auto"
    model_revision: str = "main"
    cache_dir: str | None = None
    report_to: Annotated[Names, AfterValidator(_check_trackers)] = ()
    run_name: str | None = None
