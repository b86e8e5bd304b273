"""The settings of the stages, which say what is learned from a row."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tuneboard.config.fields import Amount, Count, Names, Numbers, OnlyWith, Positive
from tuneboard.config.sections import Section
from tuneboard.config.stages import SFT, STAGES, WEIGHTED_LOSSES, Stage, StageName, stages_with
from tuneboard.messages import InputError

_DPO = OnlyWith("stage", stages_with("pref_loss"))
_KTO = OnlyWith("stage", stages_with("kto_chosen_weight"))
_PREFERENCE = OnlyWith("stage", stages_with("pref_beta"))
_WEIGHTED = OnlyWith("stage", stages_with("use_dft_loss"))
_REFERENCE = OnlyWith("stage", stages_with("ref_model"), or_switch="use_asft_loss")
_ONLINE = OnlyWith("stage", stages_with("temperature"))
_REWARDS = OnlyWith("stage", stages_with("reward_funcs"))
_GRPO = OnlyWith("stage", stages_with("num_generations"))
_PPO = OnlyWith("stage", stages_with("ppo_epochs"))
_DISTILL = OnlyWith("stage", stages_with("teacher_model"))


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
        stage = self.stage_spec
        if "reference" not in stage.frozen_models:
            return False
        if stage.online:
            return bool(stage.online.beta if self.beta is None else self.beta)
        return not ("pref_loss" in stage.settings and self.pref_loss in ("orpo", "simpo"))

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
