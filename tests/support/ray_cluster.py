"""A real Ray cluster of two nodes on loopback, each with one CPU and one GPU that exists only in Ray's books."""

import os
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.running import survivors, wait_until
from tuneboard.launch.processes import end_tree
from tuneboard.launch.ray_cluster import private_folder, private_variables
from tuneboard.runs.process_id import RUN_ID_VARIABLE, belongs_to

_NODES = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster(shutdown_at_exit=False)
for _ in range(2):
    cluster.add_node(num_cpus=1, num_gpus=1, include_dashboard=False, no_monitor=True, include_log_monitor=False)
print(cluster.address, flush=True)
sys.stdin.read()
"""
_HIDE = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']


@dataclass
class Cluster:
    address: str
    folder: Path
    root: psutil.Process
    #: What a driver needs in its environment.
    login: dict
    #: A folder in which the nodes see an empty disk of their own. It is None where nothing can be mounted.
    unshared: Path | None

    def actors(self):
        return [child for child in survivors(self.root.children(recursive=True)) if _title(child, "ray::Worker")]


def _title(process, start):
    try:
        return "".join(process.cmdline()).startswith(start)
    except psutil.Error:
        return False


@contextmanager
def two_nodes():
    name = uuid.uuid4().hex
    folder = private_folder(name)
    variables = {**os.environ, **private_variables(folder), RUN_ID_VARIABLE: name}
    variables.pop("CUDA_VISIBLE_DEVICES", None)
    unshared = folder / "unshared"
    unshared.mkdir()
    can_hide = shutil.which("unshare") and not subprocess.run([*_HIDE, unshared, "true"]).returncode
    command = [*([*_HIDE, unshared] if can_hide else []), sys.executable, "-P", "-c", _NODES]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables, text=True) as nodes:
        root = psutil.Process(nodes.pid)
        try:
            address = nodes.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            login = {key: variables[key] for key in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN")}
            yield Cluster(address, folder, root, login, unshared if can_hide else None)
        finally:
            end_tree(root, name)
            shutil.rmtree(folder)


def ranks_of(run, count):
    """Wait for the processes of the run's ranks, and return them in order."""

    def find():
        state = run.state()
        assert state.status in ("queued", "running"), run.output_log.read_text()
        own = [process for process in psutil.process_iter(["cmdline"]) if belongs_to(process, state.run_id)]
        found = [process for process in own if "tuneboard.training.rank" in process.info["cmdline"]]
        if len(found) == count:
            return sorted(found, key=lambda process: process.environ()["RANK"])
        time.sleep(0.3)  # Looking at every process takes the CPU from those that are starting.

    return wait_until(find)
