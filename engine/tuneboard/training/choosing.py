"""What `backend: auto` becomes, and how a model that was trained on several devices is read on one."""

from typing import Any

import torch

from tuneboard.backends.team import Team
from tuneboard.config import deepspeed, scaling
from tuneboard.config.combinations import conflicts
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.tokenizer import load_config
from tuneboard.model.hardware import DTYPES, free_memory, precisions
from tuneboard.model.loading import count_parameters
from tuneboard.preflight import memory

#: Of the free memory.
_RESIDENT_SHARE = 0.8


def with_backend(settings: Settings, train: Examples, team: Team) -> Settings:
    changes: dict[str, Any] = {"backend": scaling.named_backend(settings)}
    if changes["backend"] == "auto":
        shards = team.leads and not any(conflicts(settings, "fsdp2"))
        shards = shards and not memory.fits_one_device(settings, train, team.device)
        changes["backend"] = team.announce("fsdp2" if shards else "ddp")
    if changes["backend"] == "deepspeed":
        changes["compute_type"] = deepspeed.compute_type_in_own(settings)
    if changes["backend"] == "megatron":
        from tuneboard.backends.megatron.supported import check_model

        check_model(load_config(settings), settings)
    return settings.model_copy(update=changes)


def on_one_device(settings: Settings, device: torch.device) -> Settings:
    """For the reload and the scores after training. Weights that only fit when sharded are streamed."""
    if settings.backend not in scaling.SHARDED:
        return settings
    size = count_parameters(settings) * DTYPES[precisions(settings.compute_type, device)[0]].itemsize
    offload = ("weights",) if size > _RESIDENT_SHARE * free_memory(device) else ()
    return settings.model_copy(update={"offload": offload})
