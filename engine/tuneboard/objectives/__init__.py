"""What each stage learns from a record. A new stage is a row in config/stages.py and a class here."""

from tuneboard.config import stages
from tuneboard.config.schema import Settings
from tuneboard.objectives.base import Objective, ObjectiveDataset
from tuneboard.objectives.distill import Distill
from tuneboard.objectives.dpo import Dpo
from tuneboard.objectives.grpo import Grpo
from tuneboard.objectives.kto import Kto
from tuneboard.objectives.ppo import Ppo
from tuneboard.objectives.reward import RewardModelling
from tuneboard.objectives.sft import Pretraining, Sft
from tuneboard.objectives.weighted_sft import Asft, Dft, Eaft

__all__ = ["Objective", "ObjectiveDataset", "objective_for", "scored_objective"]

_OBJECTIVES: dict[stages.Stage, type[Objective]] = {
    stages.SFT: Sft,
    stages.PT: Pretraining,
    stages.DPO: Dpo,
    stages.KTO: Kto,
    stages.RM: RewardModelling,
    stages.GRPO: Grpo,
    stages.PPO: Ppo,
    stages.DISTILL: Distill,
}
_WEIGHTED: dict[str, type[Objective]] = {"use_dft_loss": Dft, "use_asft_loss": Asft, "use_eaft_loss": Eaft}


def objective_for(settings: Settings) -> Objective:
    kind = _WEIGHTED[settings.weighted_loss] if settings.weighted_loss else _OBJECTIVES[settings.stage_spec]
    return kind(settings, settings.data_version)


def scored_objective(settings: Settings) -> Objective:
    """Return the objective whose loss scores a finished model. A student's needs no teacher: it is supervised."""
    if settings.stage_spec is stages.DISTILL:
        return Sft(settings, settings.data_version)
    return objective_for(settings).for_scoring()
