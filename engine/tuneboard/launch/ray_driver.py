"""Runs the ranks of a run on Ray's workers. Ray only places them: they train as they do under torchrun.

The run's worker is Ray's driver, and owns the actors. If it dies, Ray ends them, and each rank ends with its actor.
"""

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuneboard.config import workspace
from tuneboard.config.combinations import extra_modules
from tuneboard.config.ray import LOCAL, cluster_address, given_variables, init_options
from tuneboard.config.schema import Settings
from tuneboard.launch import devices, queue, ray_worker
from tuneboard.launch.commands import STORE_FILE_VARIABLE, rank_arguments, rank_defaults
from tuneboard.launch.listening import API_KEY_VARIABLE
from tuneboard.launch.ray_cluster import connected
from tuneboard.launch.watchdog import RankReports
from tuneboard.launch.worker_host import LIFELINE_VARIABLE, handle_sigterm, raise_if_stop_requested
from tuneboard.messages import ExplainedError, InputError, Message, first_line
from tuneboard.runs.process_id import RUN_ID_VARIABLE
from tuneboard.runs.run import Run

#: Every node needs these, in the same version.
_MODULES = ("tuneboard", "torch", "transformers", "peft")
#: The variables that start like this go from the driver to the ranks. Others, such as PATH, describe only this machine.
_PASSED_ON = (
    *("HF_", "HUGGING_FACE_", "TRANSFORMERS_", "MODELSCOPE_", "OPENMIND_", "OPENAI_", "WANDB_", "MLFLOW_"),
    *("NCCL_", "GLOO_", "TORCH_", "PYTORCH_", "OMP_NUM_THREADS", "CUDA_DEVICE_MAX_CONNECTIONS"),
    *(RUN_ID_VARIABLE, "TUNEBOARD_HOME", API_KEY_VARIABLE, "TUNEBOARD_CALIBRATE"),
    *("PYTHONUNBUFFERED", "PYTHONIOENCODING"),
)
#: LLaMA-Factory reserves this many for each GPU. Here it is fewer where a node has fewer.
_CPUS_PER_GPU = 10
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Place:
    """Where one worker is, and what it found there."""

    node: str
    address: str
    gpus: list[str]
    python: str
    versions: dict[str, str]
    unseen: list[str]


def bundle_for(nodes: Sequence[dict[str, float]], workers: int, on_gpus: bool) -> dict[str, float]:
    """Return what each worker reserves, given each node's resources. Refuse a cluster that has too few."""
    kind = "GPU" if on_gpus else "CPU"
    slots = [int(min(node.get(kind, 0), node.get("CPU", 0))) for node in nodes]
    if sum(slots) < workers:
        raise InputError("ray.too_few_gpus" if on_gpus else "ray.too_few_cpus", workers=workers, count=sum(slots))
    if not on_gpus:
        return {"CPU": 1}
    shares = [node["CPU"] // count for node, count in zip(nodes, slots, strict=True) if count]
    return {"GPU": 1, "CPU": min(_CPUS_PER_GPU, *shares)}


def rank_variables(places: Sequence[Place]) -> list[dict[str, str]]:
    """Return what torchrun would tell each rank. Ranks on one node see each other's GPUs, as NCCL prefers."""
    found = []
    for rank, place in enumerate(places):
        together = [other for other in range(len(places)) if places[other].node == place.node]
        numbers = {"RANK": rank, "WORLD_SIZE": len(places)}
        numbers |= {"LOCAL_RANK": together.index(rank), "LOCAL_WORLD_SIZE": len(together)}
        gpus = ",".join(gpu for other in together for gpu in places[other].gpus)
        found.append({"CUDA_VISIBLE_DEVICES": gpus, **{name: str(value) for name, value in numbers.items()}})
    return found


def check_places(places: Sequence[Place], modules: Sequence[str], folders: dict[str, Path]) -> None:
    """Refuse nodes that cannot train this run. `folders` maps each file that they looked for to its folder."""
    first = places[0]
    for place in places:
        if place.unseen:
            raise InputError("ray.not_shared", node=place.address, path=folders[place.unseen[0]])
        missing = [name for name in modules if name not in place.versions]
        if missing:
            raise InputError("ray.missing_package", node=place.address, names=", ".join(missing), python=place.python)
        for name in modules:
            versions = {"version": place.versions[name], "other_version": first.versions[name]}
            if all(versions.values()) and len(set(versions.values())) > 1:
                raise InputError("ray.versions_differ", name=name, node=place.address, other=first.address, **versions)


@contextmanager
def ray_ranks(settings: Settings, board: RankReports) -> Iterator["RayRanks"]:
    """Hold the run's workers for the length of the block."""
    state = board.run.recorded_state()
    # Only a run that starts a cluster has queued for this machine's devices.
    address = LOCAL if state.device_count else cluster_address(settings)
    on_gpus = devices.CPU not in (state.devices if address == LOCAL else settings.devices)
    variables = rank_defaults(settings)
    if address == LOCAL:
        variables["HOME"] = variables["USERPROFILE"] = str(Path.home())
    else:
        del variables["OMP_NUM_THREADS"]  # Ray sets it to the CPUs that a worker has reserved.
    variables |= {name: text for name, text in os.environ.items() if name.startswith(_PASSED_ON)}
    variables |= ({} if on_gpus else devices.allocator_environment(devices.CPU)) | given_variables(settings)
    with connected(address, init_options(settings), board.run_id, board.size, board.size if on_gpus else 0):
        handle_sigterm(board.run)  # Ray has put a handler of its own there.
        yield RayRanks(settings, board, on_gpus, variables)


class RayRanks:
    """The run's actors, in the order of their ranks."""

    def __init__(self, settings: Settings, board: RankReports, on_gpus: bool, variables: dict[str, str]) -> None:
        import ray

        self._settings, self._board, self._on_gpus, self._variables = settings, board, on_gpus, variables
        modules = [*_MODULES, *extra_modules(settings)]
        folders = {str(queue.ticket_file(board.run_id)): workspace.root(), str(board.run.state_file): board.run.path}
        try:
            actors = self._reserve()
            surveys = [actor.survey.remote(modules, list(folders), board.run_id) for actor in actors]
            places = [Place(**found) for found in _results(surveys, board.run)]
        except ray.exceptions.RayError as error:
            raise ExplainedError("ray.not_started", reason=f"{type(error).__name__}: {first_line(error)}") from error
        check_places(places, modules, folders)

        # A node's ranks are neighbours, because those exchange the most. Rank 0 does best beside the workspace's owner.
        first = places[0].node if settings.master_addr else ray.get_runtime_context().get_node_id()
        order = sorted(range(board.size), key=lambda index: (places[index].node != first, places[index].node))
        self._actors, self._places = [actors[index] for index in order], [places[index] for index in order]
        for rank, place in enumerate(self._places):
            print(Message("ray.placed", rank=rank, node=place.address, id=place.node[:8]), flush=True)

    def _reserve(self) -> list[Any]:
        """Take all of the workers' devices at once, so that two runs cannot each hold half of what they need."""
        import ray
        from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

        def bundles() -> list[dict[str, float]]:
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            bundle, master = bundle_for(nodes, self._board.size, self._on_gpus), self._settings.master_addr
            first = {**bundle, f"node:{master}": 0.001} if master else bundle
            if not any(all(node.get(name, 0) >= amount for name, amount in first.items()) for node in nodes):
                raise InputError("ray.no_such_node", key="master_addr", node=master)
            return [first, *[bundle] * (self._board.size - 1)]

        wanted = bundles()
        group = ray.util.placement_group(wanted, strategy="PACK")
        if not group.wait(2):
            print(Message("ray.waiting"), flush=True)
            while not group.wait(1):
                raise_if_stop_requested(self._board.run)
                bundles()  # The cluster may have shrunk.
        ray.cloudpickle.register_pickle_by_value(ray_worker)
        actor: Any = ray.remote(num_cpus=wanted[0]["CPU"], num_gpus=wanted[0].get("GPU", 0))(ray_worker.Worker)
        strategies = (PlacementGroupSchedulingStrategy(group, index) for index in range(len(wanted)))
        return [actor.options(scheduling_strategy=strategy).remote() for strategy in strategies]

    def launch(self) -> Message | None:
        """Run the ranks to their end, and return what is known here of a failure, if there was one."""
        import ray

        shared = {**self._variables, **self._meeting_place(), LIFELINE_VARIABLE: "1"}
        arguments, folder = rank_arguments(not self._on_gpus, self._board.run.path), str(workspace.root())
        started = zip(self._actors, self._places, rank_variables(self._places), strict=True)
        # The variables go as arguments, which Ray keeps in memory. It would write a runtime environment to its logs.
        ray.get([actor.start.remote(arguments, folder, shared | own, place.address) for actor, place, own in started])
        try:
            while True:
                endings = self._ask("poll")
                failure = self._explain(endings)
                if failure or all(ending == 0 for ending in endings):
                    return failure
                time.sleep(_POLL_SECONDS)
        finally:
            self._ask("end")

    def _meeting_place(self) -> dict[str, str]:
        """Say where the ranks find each other. On one node that is a file, so that no store listens."""
        import ray

        found = {"MASTER_ADDR": self._places[0].address, "MASTER_PORT": str(self._settings.master_port)}
        if len({place.node for place in self._places}) == 1:
            self._board.folder.mkdir(parents=True, exist_ok=True)
            found[STORE_FILE_VARIABLE] = str(self._board.folder / "store")
        elif self._settings.master_port == Settings.model_fields["master_port"].default:  # Another run may have it.
            found["MASTER_PORT"] = str(ray.get(self._actors[0].free_port.remote()))
        return found

    def _ask(self, method: str) -> list[int | Exception | None]:
        """Copy the ranks' output to the log. Return each one's exit code, or the error of an actor that is gone."""
        import ray

        endings: list[int | Exception | None] = []
        for call in [getattr(actor, method).remote() for actor in self._actors]:
            try:
                output, code = ray.get(call)
            except ray.exceptions.RayError as error:
                endings.append(error)
            else:
                sys.stdout.buffer.write(output)
                endings.append(code)
        sys.stdout.buffer.flush()
        return endings

    def _explain(self, endings: list[int | Exception | None]) -> Message | None:
        """Name the first cause. A rank that exits with an error may only have lost one that was killed."""
        for rank, ending in enumerate(endings):
            if isinstance(ending, Exception):
                print(ending, flush=True)
                return Message("ray.worker_lost", rank=rank, node=self._places[rank].address)
            if ending and ending < 0:
                return Message("ranks.killed", rank=rank, signal=signal.Signals(-ending).name)
        return next((Message("ranks.exited", rank=rank, code=code) for rank, code in enumerate(endings) if code), None)


def _results(calls: list[Any], run: Run) -> list[Any]:
    """Wait for the calls, and honour a stop meanwhile. Ray may first have to install a runtime environment."""
    import ray

    while ray.wait(calls, num_returns=len(calls), timeout=1)[1]:
        raise_if_stop_requested(run)
    return list(ray.get(calls))
