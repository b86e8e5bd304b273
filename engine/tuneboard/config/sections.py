"""The sections of the settings. Each is a frozen model that validates its own fields.

A function takes the section that it needs. `Settings` inherits from them all, so it can be passed for any of them.
"""

import json
import math
import os
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tuneboard.config import workspace
from tuneboard.config.fields import (
    Amount,
    Auto,
    Columns,
    Count,
    DatasetOptions,
    Fraction,
    Names,
    Numbers,
    OnlyWith,
    Positive,
    Weights,
)
from tuneboard.config.stages import SFT, STAGES, WEIGHTED_LOSSES, Stage, StageName, stages_with
from tuneboard.messages import InputError

if TYPE_CHECKING:
    from tuneboard.config.schema import Settings

DATA_VERSION = 3
_MEGATRON = OnlyWith("backend", ("megatron",))
_INTERLEAVED = OnlyWith("mix_strategy", ("interleave_under", "interleave_over", "interleave_once"))
_DPO = OnlyWith("stage", stages_with("pref_loss"))
_KTO = OnlyWith("stage", stages_with("kto_chosen_weight"))
_PREFERENCE = OnlyWith("stage", stages_with("pref_beta"))
_WEIGHTED = OnlyWith("stage", stages_with("use_dft_loss"))
_REFERENCE = OnlyWith("stage", stages_with("ref_model"), or_switch="use_asft_loss")
_ANSWERED = OnlyWith("stage", tuple(name for name, stage in STAGES.items() if stage.has_expected_answers))
_ONLINE = OnlyWith("stage", stages_with("temperature"))
_REWARDS = OnlyWith("stage", stages_with("reward_funcs"))
_GRPO = OnlyWith("stage", stages_with("num_generations"))
_PPO = OnlyWith("stage", stages_with("ppo_epochs"))
_DISTILL = OnlyWith("stage", stages_with("teacher_model"))
_LORA = OnlyWith("finetuning_type", ("lora",))
_OFT = OnlyWith("finetuning_type", ("oft",))
_ADAPTER = OnlyWith("finetuning_type", ("lora", "oft"))
_FREEZE = OnlyWith("finetuning_type", ("freeze",))
_AREA = re.compile(r"\s*(\d{1,9})\s*[*x×]\s*(\d{1,9})\s*")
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
_DEEPSPEED = OnlyWith("backend", ("auto", "deepspeed"))
_OFFLOAD_KINDS = ("optimizer", "weights", "activations")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )


class BasicSection(Section):
    """The three choices that a newcomer sees."""

    model_name_or_path: str | None = None
    dataset: Names = ()
    finetuning_type: Literal["lora", "full", "freeze", "oft"] = "lora"

    @property
    def uses_adapter(self) -> bool:
        return self.finetuning_type in ("lora", "oft")


def _known_encoding(name: str | None) -> str | None:
    """Refuse a name that Python does not know, or that is no text encoding, such as base64."""
    if name is not None:
        try:
            b"a".decode(name, errors="ignore")
        except (LookupError, ValueError):
            raise InputError("setting.unknown_encoding", value=name) from None
    return name


class DataSection(Section):
    """Which rows are read, and which of them are held out."""

    eval_dataset: Names = ()
    val_size: Amount = 0.0
    dataset_dir: str = "data"
    columns: Columns = Field(default_factory=dict)
    encoding: Annotated[str | None, AfterValidator(_known_encoding)] = None
    sheet: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None
    dataset_options: DatasetOptions = Field(default_factory=dict)
    cutoff_len: Annotated[int, Field(ge=2)] = 2048
    overlong: Literal["truncate", "drop"] = "truncate"
    max_samples: Count | None = None
    mix_strategy: Literal["concat", "interleave_under", "interleave_over", "interleave_once"] = "concat"
    interleave_probs: Annotated[Weights, _INTERLEAVED] = ()
    max_record_mb: Positive = 16.0
    max_record_depth: Count = 64
    max_unpacked_mb: Positive = 8192.0
    disable_shuffling: bool = False
    #: The rules by which files become training tokens. A run keeps those that it began with, so that it can resume.
    data_version: Annotated[int, Field(ge=1, le=DATA_VERSION)] = DATA_VERSION

    @model_validator(mode="after")
    def _check_held_out_rows(self) -> Self:
        if self.eval_dataset and self.val_size:
            raise InputError("setting.either", first="val_size", second="eval_dataset")
        if self.val_size > 1 and not self.val_size.is_integer():
            raise InputError("setting.bad_val_size", value=self.val_size)
        return self


class LargeDataSection(Section):
    """How data is read that is too large to tokenize anew for each run, or to keep on this machine at all."""

    tokenized_path: str | None = None
    streaming: bool = False
    buffer_size: Annotated[Count, OnlyWith("streaming", ("true",))] = 16384

    @property
    def is_streamed(self) -> bool:
        """Saved tokens are memory-mapped, which leaves nothing to stream."""
        return self.streaming and not self.tokenized_path


class ChatSection(Section):
    """How a conversation becomes tokens, and which of them are trained."""

    template: str | None = None
    default_system: str | None = None
    enable_thinking: Auto | bool = "auto"
    train_on_prompt: bool = False
    mask_history: bool = False

    @model_validator(mode="after")
    def _check_trained_turns(self) -> Self:
        if self.train_on_prompt and self.mask_history:
            raise InputError("setting.either", first="train_on_prompt", second="mask_history")
        return self


def _scaling_word(value: Any) -> Any:
    """TRL also takes a boolean for `scale_rewards`."""
    return {"true": "group", "false": "none"}.get(str(value).lower(), value)


def _as_json(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict) else value


class StageSection(Section):
    """What is learned from a row."""

    stage: StageName = SFT.name
    use_dft_loss: Annotated[bool, _WEIGHTED] = False
    use_asft_loss: Annotated[bool, _WEIGHTED] = False
    asft_alpha: Annotated[Amount, OnlyWith("use_asft_loss", ("true",))] = 0.1
    use_eaft_loss: Annotated[bool, _WEIGHTED] = False
    eaft_alpha: Annotated[Amount, OnlyWith("use_eaft_loss", ("true",))] = 1.0
    pref_loss: Annotated[Literal["sigmoid", "hinge", "ipo", "orpo", "simpo"], _DPO] = "sigmoid"
    pref_beta: Annotated[Positive, _PREFERENCE] = 0.1
    pref_ftx: Annotated[Amount, _PREFERENCE] = 0.0
    dpo_label_smoothing: Annotated[float, Field(ge=0, lt=0.5), OnlyWith("pref_loss", ("sigmoid",))] = 0.0
    simpo_gamma: Annotated[Amount, OnlyWith("pref_loss", ("simpo",))] = 0.5
    ld_alpha: Annotated[Amount | None, _DPO] = None
    kto_chosen_weight: Annotated[Amount, _KTO] = 1.0
    kto_rejected_weight: Annotated[Amount, _KTO] = 1.0
    reward_funcs: Annotated[Names, _REWARDS] = ()
    reward_weights: Annotated[Numbers, _REWARDS] = ()
    reward_pattern: Annotated[str | None, Field(coerce_numbers_to_str=True), _REWARDS] = None
    reward_schema: Annotated[str | None, BeforeValidator(_as_json), _REWARDS] = None
    reward_length: Annotated[Count | None, _REWARDS] = None
    reward_model: Annotated[str | None, _REWARDS] = None
    reward_model_adapters: Annotated[str | None, _REWARDS] = None
    judge_model: Annotated[str | None, _REWARDS] = None
    judge_rubric: Annotated[str | None, _REWARDS] = None
    reward_timeout: Annotated[Positive, _REWARDS] = 60.0
    teacher_model: Annotated[str | None, _DISTILL] = None
    lmbda: Annotated[float, Field(ge=0, le=1), _DISTILL] = 0.5
    num_generations: Annotated[int, Field(ge=2), _GRPO] = 8
    #: These three have a default for each stage, in `Stage.online`.
    temperature: Annotated[Annotated[float, Field(ge=0, le=2)] | None, _ONLINE] = None
    top_p: Annotated[Annotated[float, Field(gt=0, le=1)] | None, _ONLINE] = None
    beta: Annotated[Amount | None, _ONLINE] = None
    loss_type: Annotated[Literal["grpo", "dapo", "dr_grpo"], _GRPO] = "dapo"
    scale_rewards: Annotated[Literal["group", "batch", "none"], BeforeValidator(_scaling_word), _GRPO] = "group"
    importance_sampling_level: Annotated[Literal["token", "sequence"], _GRPO] = "token"
    num_iterations: Annotated[Count, _GRPO] = 1
    epsilon: Annotated[Positive, _REWARDS] = 0.2
    epsilon_high: Annotated[Positive | None, _GRPO] = None
    mask_truncated_completions: Annotated[bool, _GRPO] = False
    ppo_epochs: Annotated[Count, _PPO] = 4
    ppo_buffer_size: Annotated[Count, _PPO] = 1
    ppo_target: Annotated[Amount, _PPO] = 6.0
    ppo_score_norm: Annotated[bool, _PPO] = False
    ppo_whiten_rewards: Annotated[bool, _PPO] = False
    ref_model: Annotated[str | None, _REFERENCE] = None
    ref_model_adapters: Annotated[str | None, _REFERENCE] = None

    @property
    def stage_spec(self) -> Stage:
        return STAGES[self.stage]

    @property
    def reward_names(self) -> tuple[str, ...]:
        """`reward_funcs`, or the reward model where only that is given, as in LLaMA-Factory's files."""
        return self.reward_funcs or (("reward_model",) if self.reward_model else ())

    @property
    def has_own_reward(self) -> bool:
        """Whether a function in one of the user's files is among the rewards."""
        return self.stage_spec.uses_rewards and any(":" in name for name in self.reward_names)

    @property
    def steps_per_batch(self) -> int:
        """How many steps in a row train on the same completions."""
        return self.num_iterations if self.stage in _GRPO.values else 1

    @property
    def minibatches_per_step(self) -> int:
        """How many times `global_batch_size` prompts a step takes."""
        return self.ppo_buffer_size if self.stage in _PPO.values else 1

    @property
    def completions_per_prompt(self) -> int:
        return self.num_generations if self.stage in _GRPO.values else 1

    @property
    def weighted_loss(self) -> str | None:
        """The one of WEIGHTED_LOSSES that is on, if the stage has them."""
        return next((key for key in WEIGHTED_LOSSES if getattr(self, key) and key in self.stage_spec.settings), None)

    @property
    def is_anchored(self) -> bool:
        """Whether the loss reads the reference model's whole distribution, so that it runs in every micro-batch."""
        return self.weighted_loss == "use_asft_loss"

    @property
    def uses_reference(self) -> bool:
        if self.is_anchored:
            return True
        online = self.stage_spec.online
        if online:
            return "reference" in self.stage_spec.frozen_models and bool(
                online.beta if self.beta is None else self.beta
            )
        is_reference_free = "pref_loss" in self.stage_spec.settings and self.pref_loss in ("orpo", "simpo")
        return "reference" in self.stage_spec.frozen_models and not is_reference_free

    @model_validator(mode="after")
    def _check_reference_and_weights(self) -> Self:
        losses = [key for key in WEIGHTED_LOSSES if getattr(self, key)]
        if self.weighted_loss and len(losses) > 1:
            raise InputError("setting.either", first=losses[0], second=losses[1])
        if self.uses_reference and self.ref_model_adapters and not self.ref_model:
            raise InputError("setting.needs", key="ref_model_adapters", other="ref_model")
        if "ref_model" in self.stage_spec.settings and self.ref_model and not self.uses_reference:
            if self.stage_spec.online:
                raise InputError("setting.needs", key="ref_model", other="beta > 0")
            raise InputError("stage.reference_unused", loss=self.pref_loss)
        if self.stage_spec.rows == "feedback" and not (self.kto_chosen_weight or self.kto_rejected_weight):
            raise InputError("stage.no_weight")
        return self


def split_adapter_names(text: str | None) -> list[str]:
    """Split a list of adapters at its commas, unless all of it names one folder."""
    text = text or ""
    if "," in text and os.path.isdir(workspace.locate(text)):  # noqa: PTH112 - is_dir raises on a long name
        return [text]
    return [name.strip() for name in text.split(",") if name.strip()]


class MethodSection(Section):
    """Which weights are trained."""

    lora_rank: Annotated[Count, _LORA] = 8
    lora_alpha: Annotated[Count | None, _LORA] = None
    lora_dropout: Annotated[Fraction, _LORA] = 0.0
    lora_target: Annotated[Names, Field(min_length=1), _LORA] = ("all",)
    use_rslora: Annotated[bool, _LORA] = False
    use_dora: Annotated[bool, _LORA] = False
    pissa_init: Annotated[bool, _LORA] = False
    pissa_iter: Annotated[int, Field(ge=-1), OnlyWith("pissa_init", ("true",))] = 16
    oft_rank: Annotated[int, Field(ge=0), _OFT] = 0
    oft_block_size: Annotated[int, Field(ge=0), _OFT] = 32
    oft_target: Annotated[Names, Field(min_length=1), _OFT] = ("all",)
    module_dropout: Annotated[Fraction, _OFT] = 0.0
    additional_target: Annotated[Names, _ADAPTER] = ()
    adapter_name_or_path: Annotated[str | None, _ADAPTER] = None
    create_new_adapter: Annotated[bool, _ADAPTER] = False
    quantization_bit: Annotated[int | None, _ADAPTER] = None
    quantization_type: Annotated[Literal["nf4", "fp4"], OnlyWith("quantization_bit", ("4",))] = "nf4"
    double_quantization: Annotated[bool, OnlyWith("quantization_bit", ("4",))] = True
    use_llama_pro: Annotated[bool, OnlyWith("finetuning_type", ("lora", "freeze"))] = False
    freeze_trainable_layers: Annotated[int, OnlyWith("finetuning_type", ("freeze",), or_switch="use_llama_pro")] = 2
    freeze_trainable_modules: Annotated[Names, Field(min_length=1), _FREEZE] = ("all",)
    freeze_extra_modules: Annotated[Names, _FREEZE] = ()

    @property
    def adapter_names(self) -> list[str]:
        return split_adapter_names(self.adapter_name_or_path)

    @property
    def continued_adapter(self) -> str | None:
        """The adapter that training goes on with, in place of making one."""
        return self.adapter_names[-1] if self.adapter_names and not self.create_new_adapter else None

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.quantization_bit not in (None, 4, 8):
            raise InputError("method.bits", value=self.quantization_bit)
        method = getattr(self, "finetuning_type", "lora")
        stacks = bool(self.adapter_names) and self.create_new_adapter
        if method == "lora" and self.pissa_init and not self.continued_adapter:
            for other in ("quantization_bit", "use_dora"):
                if getattr(self, other):
                    raise InputError("method.excludes", key="pissa_init", other=other)
        if stacks and (method == "oft" or (method == "lora" and self.use_dora)):
            raise InputError("method.stacks_plain_lora", key="finetuning_type: oft" if method == "oft" else "use_dora")
        if method == "oft" and bool(self.oft_rank) == bool(self.oft_block_size):
            raise InputError("method.oft_size")
        if self.use_llama_pro:
            self._check_llama_pro(method)
        return self

    def _check_llama_pro(self, method: str) -> None:
        """A new block's output weights are zeros, which OFT, DoRA and PiSSA can only rotate, normalize or factor."""
        if method not in ("lora", "freeze"):
            raise InputError("setting.needs", key="use_llama_pro", other="finetuning_type: freeze, lora")
        if self.freeze_trainable_layers < 1:
            raise InputError("setting.needs", key="use_llama_pro", other="freeze_trainable_layers > 0")
        for other in ("use_dora", "pissa_init"):
            if method == "lora" and getattr(self, other):
                raise InputError("method.excludes", key="use_llama_pro", other=other)


class ModelSection(Section):
    """What is changed in the model before it is trained."""

    add_tokens: Names = ()
    add_special_tokens: Names = ()
    resize_vocab: bool = False
    rope_scaling: Literal["none", "linear", "dynamic", "yarn", "llama3"] = "none"
    neftune_noise_alpha: Positive | None = None
    moe_aux_loss_coef: Annotated[Amount | None, OnlyWith("stage", stages_with("moe_aux_loss_coef"))] = None
    trust_remote_code: bool = False


def _multiply_sides(value: Any) -> Any:
    sides = _AREA.fullmatch(value) if isinstance(value, str) else None
    return int(sides[1]) * int(sides[2]) if sides else value


Pixels = Annotated[int, Field(ge=1), BeforeValidator(_multiply_sides)]


class VisionSection(Section):
    """Images, video and audio, for the models that take them."""

    freeze_vision_tower: bool = True
    freeze_multi_modal_projector: bool = True
    freeze_language_model: bool = False
    media_dir: str | None = None
    image_max_pixels: Pixels = 768 * 768
    image_min_pixels: Pixels = 32 * 32
    do_image_splitting: bool = True
    video_max_pixels: Pixels = 256 * 256
    video_min_pixels: Pixels = 16 * 16
    video_fps: Positive = 2.0
    video_maxlen: Count = 128
    audio_sampling_rate: Count | None = None

    @model_validator(mode="after")
    def _check_vision(self) -> Self:
        for low, high in (("image_min_pixels", "image_max_pixels"), ("video_min_pixels", "video_max_pixels")):
            if getattr(self, low) > getattr(self, high):
                raise InputError("vision.limits_crossed", key=high, low=low, least=getattr(self, low))
        if self.freeze_vision_tower and self.freeze_multi_modal_projector and self.freeze_language_model:
            raise InputError("vision.all_frozen", key="freeze_language_model")
        return self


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
        factor = _number(pair[2]) if pair else math.nan
        if not pair or pair[1] in factors or not 0 < factor < math.inf:
            raise InputError("optimizer.bad_multiplier", key="lr_multipliers", entry=entry)
        factors[pair[1]] = factor
    return factors


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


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
    loraplus_lr_ratio: Annotated[Positive | None, _LORA] = None
    loraplus_lr_embedding: Annotated[Positive, _LORA] = 1e-6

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


def _offload_kinds(names: tuple[str, ...]) -> tuple[str, ...]:
    unknown = [name for name in names if name not in (*_OFFLOAD_KINDS, "none")]
    if unknown:
        raise InputError("setting.invalid", key="offload", value=unknown[0], expected=", ".join(_OFFLOAD_KINDS))
    return tuple(kind for kind in _OFFLOAD_KINDS if kind in names)


class ExecutionSection(Section):
    """How one process computes. Nothing here changes what is learned."""

    devices: Names = ()
    compute_type: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    layout: Literal["auto", "packed", "padded"] = "auto"
    micro_batch_tokens: Auto | Count = "auto"
    gradient_checkpointing: Auto | bool = "auto"
    share_prefixes: bool = True
    compile_kernels: Auto | bool = "auto"


class ScalingSection(Section):
    """How a run is spread over processes and machines. Nothing here changes what is learned."""

    backend: Literal["auto", "single", "ddp", "fsdp2", "deepspeed", "megatron"] = "auto"
    num_processes: Count | None = None
    zero_stage: Annotated[Annotated[int, Field(ge=2, le=3)] | None, _DEEPSPEED] = None
    deepspeed: Annotated[str | None, _DEEPSPEED] = None
    offload: Annotated[Names, AfterValidator(_offload_kinds)] = ()
    offload_to: Literal["auto", "cpu", "disk"] = "auto"
    nnodes: Count = 1
    node_rank: Annotated[int, Field(ge=0)] = 0
    master_addr: str | None = None
    master_port: Annotated[int, Field(ge=1, le=65535)] = 29500
    rdzv_id: str | None = None
    ddp_timeout: Positive = 1800.0


class MegatronSection(Section):
    """How the Megatron back end divides a model."""

    tensor_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    pipeline_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    context_parallel_size: Annotated[Count, _MEGATRON] = 1
    expert_model_parallel_size: Annotated[Count, _MEGATRON] = 1
    sequence_parallel: Annotated[bool, _MEGATRON] = False
    use_distributed_optimizer: Annotated[bool, _MEGATRON] = True
    overlap_grad_reduce: Annotated[bool, _MEGATRON] = False
    overlap_param_gather: Annotated[bool, OnlyWith("use_distributed_optimizer", ("true",))] = False
    fp8: Annotated[bool, _MEGATRON] = False
    mtp_num_layers: Annotated[int, Field(ge=0), _MEGATRON] = 0
    mtp_loss_scaling_factor: Annotated[Amount, _MEGATRON] = 0.1

    @property
    def model_parallel_size(self) -> int:
        """How many processes work on the same examples."""
        return self.tensor_model_parallel_size * self.pipeline_model_parallel_size * self.context_parallel_size

    @property
    def grid_size(self) -> int:
        """The fewest processes that the sizes allow. Any of a stage's ranks may share its experts."""
        return math.lcm(self.model_parallel_size, self.expert_model_parallel_size * self.pipeline_model_parallel_size)

    def check_processes(self, processes: int) -> None:
        if processes % self.model_parallel_size:
            raise InputError("megatron.processes", processes=processes, size=self.model_parallel_size)
        if processes % self.grid_size:
            raise InputError("megatron.expert_processes", processes=processes, size=self.grid_size)


def refuse_for_megatron(settings: "Settings") -> None:
    """Refuse the settings that the Megatron back end cannot obey."""
    refused = {
        "stage": settings.stage_spec.online,
        "finetuning_type": settings.finetuning_type not in ("full", "lora"),
        "use_dora": settings.finetuning_type == "lora" and settings.use_dora,
        "optim": not settings.optimizer_is_elementwise,
        "compute_type": settings.compute_type == "fp16",
        "rope_scaling": settings.rope_scaling == "dynamic",
        "predict_with_generate": settings.predict_with_generate,
        "offload": settings.offload,
        "neftune_noise_alpha": settings.neftune_noise_alpha,
    }
    for key, is_refused in refused.items():
        if is_refused:
            value = getattr(settings, key)
            shown = ",".join(value) if isinstance(value, tuple) else str(value).lower()
            raise InputError("megatron.refuses", key=key, value=shown)
    unmet = [
        ("sequence_parallel", settings.tensor_model_parallel_size == 1, "tensor_model_parallel_size > 1"),
        ("fp8", settings.layout == "padded", "layout: packed"),
        ("fp8", settings.compute_type == "fp32", "compute_type: bf16"),
        ("mtp_num_layers", not settings.stage_spec.is_supervised, "stage: sft, pt"),
        ("mtp_num_layers", settings.finetuning_type != "full", "finetuning_type: full"),
        ("mtp_loss_scaling_factor", not settings.mtp_num_layers, "mtp_num_layers > 0"),
    ]
    for key, is_unmet, other in unmet:
        if is_unmet and getattr(settings, key) != MegatronSection.model_fields[key].default:
            raise InputError("setting.needs", key=key, other=other)
    if settings.num_processes:
        settings.check_processes(settings.num_processes * settings.nnodes)
