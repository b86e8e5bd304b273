"""The one table of stages. Other code asks a stage what it needs, and never tests its name.

It is plain data, so the form and the pre-flight read it without torch.
"""

from dataclasses import dataclass
from typing import Literal

StageName = Literal["sft", "pt", "dpo", "kto", "rm", "grpo", "ppo", "distill"]


@dataclass(frozen=True)
class OnlineDefaults:
    """What the blank settings of a stage in which the model writes its own examples stand for."""

    temperature: float = 1.0
    top_p: float = 1.0
    max_new_tokens: int = 512
    beta: float = 0.0


@dataclass(frozen=True)
class Stage:
    name: StageName
    #: What a row must hold: a chat with answers, raw text, a chosen and a rejected answer, an answer and a verdict,
    #: or a prompt, with or without an answer.
    rows: Literal["answers", "text", "pairs", "feedback", "prompts"]
    #: The built-in dataset that shows the stage.
    example: str
    #: What the model computes for a token: its log-probability, or the reward of the text up to it.
    output: Literal["logprobs", "rewards"] = "logprobs"
    #: The models that the loss reads without training them. A `pref_loss` may do without the reference.
    frozen_models: tuple[str, ...] = ()
    #: The objective's metrics that are also scores of the held-out rows.
    scores: tuple[str, ...] = ()
    #: The settings that have an effect only in the stages that list them. The form shows them only there.
    settings: tuple[str, ...] = ()
    #: How many times lower than the supervised rate the learning rate is, in the preset and under `auto`.
    rate_divisor: int = 1
    #: Set in the stages that train on completions which are written during the run.
    online: OnlineDefaults | None = None
    #: Whether the policy gets a head that predicts the reward still to come.
    has_value_head: bool = False

    @property
    def uses_rewards(self) -> bool:
        return "reward_funcs" in self.settings

    @property
    def trains_reward_model(self) -> bool:
        return self.output == "rewards"

    @property
    def is_supervised(self) -> bool:
        """Whether the loss is the cross-entropy of the given tokens."""
        return self.rows in ("answers", "text")

    @property
    def has_expected_answers(self) -> bool:
        """Whether the model can be asked to write answers, to be compared with those in the rows."""
        return self.rows != "text" and not self.trains_reward_model and not self.uses_rewards

    @property
    def disables_dropout(self) -> bool:
        """Dropout's noise would count as a difference from the reference, or from the model that sampled."""
        return "reference" in self.frozen_models or self.online is not None


#: The switches that each put another loss in the place of plain cross-entropy.
WEIGHTED_LOSSES = ("use_dft_loss", "use_asft_loss", "use_eaft_loss")
_LANGUAGE_MODEL = ("moe_aux_loss_coef",)
_PREFERENCE = (*_LANGUAGE_MODEL, "pref_beta", "pref_ftx", "ref_model", "ref_model_adapters")

SFT = Stage("sft", rows="answers", example="support_tickets", settings=(*_LANGUAGE_MODEL, *WEIGHTED_LOSSES))
PT = Stage("pt", rows="text", example="shop_handbook", settings=_LANGUAGE_MODEL)
DPO = Stage(
    "dpo",
    rows="pairs",
    example="ticket_pairs",
    frozen_models=("reference",),
    scores=("pair_accuracy", "likelihood_accuracy", "reward_margin"),
    settings=(*_PREFERENCE, "pref_loss"),
    rate_divisor=20,
)
KTO = Stage(
    "kto",
    rows="feedback",
    example="ticket_feedback",
    frozen_models=("reference",),
    scores=("feedback_accuracy", "reward_chosen", "reward_rejected"),
    settings=(*_PREFERENCE, "kto_chosen_weight", "kto_rejected_weight"),
    rate_divisor=20,
)
RM = Stage(
    "rm",
    rows="pairs",
    example="ticket_pairs",
    output="rewards",
    scores=("pair_accuracy", "reward_margin"),
    rate_divisor=2,
)
_ONLINE = (*_LANGUAGE_MODEL, "temperature", "top_p", "beta")
_REWARDS = (*_ONLINE, "reward_funcs", "epsilon", "ref_model", "ref_model_adapters")
GRPO = Stage(
    "grpo",
    rows="prompts",
    example="arithmetic",
    frozen_models=("reference",),
    settings=(*_REWARDS, "num_generations"),
    rate_divisor=20,
    online=OnlineDefaults(),
)
PPO = Stage(
    "ppo",
    rows="prompts",
    example="arithmetic",
    frozen_models=("reference",),
    settings=(*_REWARDS, "ppo_epochs"),
    rate_divisor=20,
    online=OnlineDefaults(temperature=0.95, top_p=0.7, max_new_tokens=1024, beta=0.2),  # LLaMA-Factory's
    has_value_head=True,
)
DISTILL = Stage(
    "distill",
    rows="prompts",
    example="support_tickets",
    frozen_models=("teacher",),
    settings=(*_ONLINE, "teacher_model"),
    online=OnlineDefaults(beta=0.5),
)

STAGES: dict[str, Stage] = {stage.name: stage for stage in (SFT, PT, DPO, KTO, RM, GRPO, PPO, DISTILL)}


def stages_with(setting: str) -> tuple[str, ...]:
    """Return the names of the stages in which this setting has an effect."""
    return tuple(name for name, stage in STAGES.items() if setting in stage.settings)
