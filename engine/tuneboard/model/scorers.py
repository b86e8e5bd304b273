"""Which scorer a model gets."""

from typing import Any

import torch

from tuneboard.config.schema import Settings
from tuneboard.model.reward_scorer import RewardScorer
from tuneboard.model.scorer import Scorer


def scorer_for(model: Any, settings: Settings, dtype: torch.dtype, device: torch.device) -> Scorer:
    if settings.stage in ("dpo", "kto"):  # its noise would count as a difference from the reference
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
    return (RewardScorer if settings.stage == "rm" else Scorer)(model, dtype, device)
