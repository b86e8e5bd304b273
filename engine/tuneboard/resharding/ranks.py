"""One rank's state dict, straight from a Meta checkpoint of any model-parallel size."""

from pathlib import Path
from typing import Any

from tuneboard.messages import InputError
from tuneboard.resharding.lazy import realize
from tuneboard.resharding.meta_folder import MetaFolder
from tuneboard.resharding.shards import unknown_tensors


def load_rank_state_dict(
    folder: str | Path, *, rank: int | None = None, world_size: int | None = None
) -> dict[str, Any]:
    """The calling rank's tensors, on the CPU. Give `rank` and `world_size` to do without fairscale's groups."""
    if rank is None and world_size is None:
        rank, world_size = _place_in_group()
    if rank is None or world_size is None or not 0 <= rank < world_size:
        raise InputError("reshard.bad_rank", rank=rank, size=world_size)
    source = MetaFolder(Path(folder).expanduser())
    needed = range(rank * source.size // world_size, -(-(rank + 1) * source.size // world_size))
    # Only a comparison of all shards shows that an unknown tensor is not split.
    in_doubt = world_size != source.size and unknown_tensors(source.shard(needed[0]).plan)
    return realize(source.open(None if in_doubt else needed).for_rank(rank, world_size))


def _place_in_group() -> tuple[int, int]:
    try:
        from fairscale.nn.model_parallel import initialize as groups
    except ImportError as error:
        raise InputError("reshard.no_fairscale") from error
    if not groups.model_parallel_is_initialized():
        raise InputError("reshard.no_groups")
    return groups.get_model_parallel_rank(), groups.get_model_parallel_world_size()
