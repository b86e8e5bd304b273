"""The model that a run would train, with shapes and no weights."""

import warnings
from typing import Any

import torch

from tuneboard.config.schema import Settings
from tuneboard.messages import InputError
from tuneboard.model.loading import load_for_training


def empty_model(settings: Settings) -> Any:
    if not settings.model_name_or_path:
        raise InputError("model.none_chosen")
    with warnings.catch_warnings(action="ignore"):
        return load_for_training(settings, torch.float32, torch.device("cpu"), placement="meta")
