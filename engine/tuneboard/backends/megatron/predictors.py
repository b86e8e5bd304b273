"""The extra weights of multi-token prediction.

They are put on the transformers model, which never runs them, so that they get rates, shards and a place in
checkpoints as every other weight does.
"""

import copy
from typing import Any

import torch
from torch import nn

from tuneboard.config.schema import Settings

PREDICTORS = "mtp"


def add_predictors(model: Any, settings: Settings) -> None:
    """Each starts as the model's last layer and norm, behind a projection that is drawn from the seed."""
    if not settings.mtp_num_layers:
        return
    body, width = model.base_model, model.config.hidden_size
    generator = torch.Generator().manual_seed(settings.seed)
    layers = nn.ModuleList()
    for _ in range(settings.mtp_num_layers):
        projection = nn.Linear(2 * width, width, bias=False, device="meta")
        drawn = torch.randn(width, 2 * width, generator=generator) * model.config.initializer_range
        projection.weight = nn.Parameter(drawn.to(body.norm.weight))
        parts = {
            "enorm": type(body.norm)(width, model.config.rms_norm_eps).to(body.norm.weight),
            "hnorm": type(body.norm)(width, model.config.rms_norm_eps).to(body.norm.weight),
            "eh_proj": projection,
            "transformer_layer": copy.deepcopy(body.layers[-1]),
            "final_layernorm": copy.deepcopy(body.norm),
        }
        layers.append(nn.ModuleDict(parts))
    model.add_module(PREDICTORS, nn.ModuleDict({"layers": layers}))
