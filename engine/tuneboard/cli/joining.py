"""`train` and `resume` in a process that belongs to a larger job."""

import os
from collections.abc import Mapping
from typing import Any

from tuneboard.config import scaling
from tuneboard.config.resolve import with_variables
from tuneboard.config.values import merge, validate
from tuneboard.messages import ExplainedError
from tuneboard.runs import devices, starting, store, submit
from tuneboard.runs.run import Run

_READ_HERE = (
    *scaling.VARIABLES,
    "devices",
    "backend",
    "tensor_model_parallel_size",
    "pipeline_model_parallel_size",
    "context_parallel_size",
)


def join_larger_job(values: Mapping[str, Any], resumed: str | None = None) -> int | None:
    """The exit status, or None if this process should submit the run as usual."""
    own = with_variables(validate(scaling.Scaling, {key: values[key] for key in _READ_HERE if key in values}))
    if scaling.under_torchrun():
        from tuneboard.backends.team import Team
        from tuneboard.training.rank import take_part

        def open_run(team: Team) -> Run | None:
            changes = merge(values, _shape_of_the_job())
            if not team.leads:
                return None
            if resumed is None:
                return starting.start(changes, supervised=False)
            submit.resume(run := store.find_run(resumed), changes, supervised=False)
            return run

        take_part(own.devices, open_run)
    if not own.node_rank:
        return None

    from tuneboard.training.launcher import launch

    if own.devices:
        os.environ.update(devices.environment(*devices.candidates(own.devices)))
    if failure := launch(own, None):
        raise ExplainedError("verbatim", text=failure)
    return 0


def _shape_of_the_job() -> dict[str, Any]:
    world = int(os.environ["WORLD_SIZE"])
    local = int(os.environ.get("LOCAL_WORLD_SIZE", world))
    local = world if world % local else local
    address = os.environ["MASTER_ADDR"] if world > local else None
    return {"num_processes": local, "nnodes": world // local, "node_rank": 0, "master_addr": address}
