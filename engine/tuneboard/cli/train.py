"""The commands `train`, `demo` and `resume`.

They usually submit a run. Under torchrun, or on a machine other than the first, they join a distributed one instead.
"""

import argparse
import os
from collections.abc import Mapping
from typing import Any

from tuneboard.cli.parsing import Parser
from tuneboard.cli.terminal import follow_or_detach
from tuneboard.compat.config_files import config_file
from tuneboard.compat.keys import review
from tuneboard.compat.settings import merge, over_preset
from tuneboard.config import scaling
from tuneboard.config.resolve import with_variables
from tuneboard.config.scaling import under_torchrun
from tuneboard.config.values import validate
from tuneboard.jobs import requests, submit, sweep
from tuneboard.jobs.follow import print_notices
from tuneboard.launch import devices
from tuneboard.messages import ExplainedError, InputError
from tuneboard.runs import store
from tuneboard.runs.run import Run
from tuneboard_locales import translate

#: The settings that a process needs in order to join a distributed run, before that run's record exists.
_SCALING_KEYS = (
    *scaling.VARIABLES,
    "devices",
    "backend",
    "tensor_model_parallel_size",
    "pipeline_model_parallel_size",
    "context_parallel_size",
    "expert_model_parallel_size",
)


def train(words: list[str]) -> int:
    options, values = _parser("train").parse_with_settings(words)
    return _start(values, options)


def demo(words: list[str]) -> int:
    options, values = _parser("demo").parse_with_settings(words)
    return _start(over_preset(values), options)


def resume(words: list[str]) -> int:
    parser = Parser("resume", takes_settings=True)
    parser.add_run()
    parser.add_switch("detach")
    options, changes = parser.parse_with_settings(words)
    status = _join_distributed_run(changes, options.run)
    if status is not None:
        return status
    run = store.find_run(options.run)
    submit.resume(run, changes)
    print_notices(review(changes).notices())
    return follow_or_detach([run], options.detach)


def _parser(command: str) -> Parser:
    parser = Parser(command, takes_settings=True)
    parser.add_switch("detach")
    parser.add_argument("--sweep", metavar="LISTS", help=translate("option.sweep"))
    return parser


def _start(values: dict[str, Any], options: argparse.Namespace) -> int:
    if options.sweep and under_torchrun():
        raise InputError("setting.either", first="torchrun", second="--sweep")
    status = _join_distributed_run(values)
    if status is not None:
        return status
    config = config_file(options.rest)
    if options.sweep:
        lists = sweep.parse_sweep(options.sweep)
        runs = sweep.submit_grid(sweep.grid(requests.beside_own_record(values, config), lists))
    else:
        runs = [requests.start(values, config)]
    print_notices(review(values).notices())
    return follow_or_detach(runs, options.detach)


def _join_distributed_run(values: Mapping[str, Any], resumed: str | None = None) -> int | None:
    """Work as a part of a run that spans other commands, and return the exit status.

    Return None if this process is no such part, and should submit the run as usual.
    """
    topology = with_variables(validate(scaling.Scaling, {key: values[key] for key in _SCALING_KEYS if key in values}))
    if scaling.under_torchrun():
        from tuneboard.distributed.context import DistContext
        from tuneboard.training.rank import run_rank

        def open_run(dist_context: DistContext) -> Run | None:
            changes = merge(values, _torchrun_settings())
            if not dist_context.is_main_process:
                return None
            if resumed is None:
                return requests.start(changes, supervised=False)
            run = store.find_run(resumed)
            submit.resume(run, changes, supervised=False)
            return run

        run_rank(topology.devices, open_run)
    if not topology.node_rank:
        return None

    from tuneboard.training.launcher import launch

    if topology.devices:
        os.environ.update(devices.environment(*devices.candidates(topology.devices)))
    failure = launch(topology, None)
    if failure:
        raise ExplainedError("verbatim", text=failure)
    return 0


def _torchrun_settings() -> dict[str, Any]:
    """Return the settings that describe the processes that torchrun has started."""
    world_size = int(os.environ["WORLD_SIZE"])
    local_size = int(os.environ.get("LOCAL_WORLD_SIZE", world_size))
    if world_size % local_size:  # Machines with different numbers of processes are recorded as one machine.
        local_size = world_size
    address = os.environ["MASTER_ADDR"] if world_size > local_size else None
    return {"num_processes": local_size, "nnodes": world_size // local_size, "node_rank": 0, "master_addr": address}
