"""Which scorer a model gets."""

from typing import Any

import torch

from tuneboard.config.schema import Settings
from tuneboard.model.scorer import Scorer


def scorer_for(model: Any, settings: Settings, dtype: torch.dtype, device: torch.device) -> Scorer:
    return Scorer(model, dtype, device)
