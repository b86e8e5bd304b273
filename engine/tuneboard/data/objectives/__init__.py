"""What is learned from a record. A new stage is one class here, and the loop stays as it is."""

from tuneboard.config.schema import Settings
from tuneboard.data.objectives.base import Objective
from tuneboard.data.objectives.feedback import Feedback
from tuneboard.data.objectives.imitation import Pretraining, Supervised
from tuneboard.data.objectives.pairs import Preference, RewardModelling

__all__ = ["Objective", "objective_for"]


def objective_for(settings: Settings) -> Objective:
    stages: dict[str, type[Objective]] = {
        "sft": Supervised,
        "pt": Pretraining,
        "dpo": Preference,
        "kto": Feedback,
        "rm": RewardModelling,
    }
    return stages[settings.stage](settings)
