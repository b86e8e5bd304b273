"""What `backend: auto` becomes."""

from typing import Any

from tuneboard.backends.team import Team
from tuneboard.config import deepspeed, scaling
from tuneboard.config.combinations import conflicts
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.tokenizer import load_config
from tuneboard.preflight import memory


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
