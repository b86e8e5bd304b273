"""Joins a run's process group, and provides the few collectives that its processes need outside a back end."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

import psutil
import torch
from torch import Tensor, distributed

from tuneboard.config.scaling import under_torchrun
from tuneboard.launch.commands import STORE_FILE_VARIABLE
from tuneboard.launch.watchdog import Watchdog
from tuneboard.messages import ExplainedError, InputError, Message

#: The other ranks wait in a collective while the main process downloads and checks a model. The watchdog finds hangs.
_TIMEOUT = timedelta(days=1)
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class DistContext:
    """This process's place among those of a run. Every process must call each collective, in the same order.

    The default process group also takes CPU tensors, through gloo.
    """

    device: torch.device
    rank: int = 0
    #: The world size.
    size: int = 1
    watchdog: Watchdog = field(default_factory=Watchdog)

    @property
    def is_main_process(self) -> bool:
        """Whether this is rank 0, which alone writes the run's logs and results."""
        return self.rank == 0

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Sum the tensor over all processes, in place, and return it."""
        if self.size > 1:
            self.watchdog.beat()
            distributed.all_reduce(tensor)
        return tensor

    def gather(self, value: Any) -> list[Any]:
        """Return every process's value, by rank. Values travel as JSON, because `all_gather_object` unpickles them."""
        if self.size == 1:
            return [value]
        encoded = torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)
        lengths = torch.zeros(self.size, dtype=torch.int64)
        lengths[self.rank] = len(encoded)
        self.all_reduce(lengths)

        joined = torch.zeros(int(lengths.sum()), dtype=torch.uint8)
        parts = joined.split(lengths.tolist())
        parts[self.rank].copy_(encoded)
        self.all_reduce(joined)
        return [json.loads(part.numpy().tobytes()) for part in parts]

    def broadcast(self, value: Any) -> Any:
        """Return the main process's value, which must suit JSON."""
        return self.gather(value if self.is_main_process else None)[0]

    def in_main_process(self, work: Callable[[], _Result]) -> _Result:
        """Do the work in the main process, and give every process its result, which must suit JSON.

        If it raises an `ExplainedError`, every process raises an `InputError` with that message.
        """
        result, failure = None, None
        if self.is_main_process:
            try:
                result = work()
            except ExplainedError as error:
                failure = error.message.to_json()
        shared: _Result
        shared, failure = self.broadcast([result, failure])
        if failure:
            message = Message.from_json(failure)
            raise InputError(message.key, **message.values)
        return shared

    def any(self, flag: bool) -> bool:
        """Return whether the flag is true in any process."""
        return bool(self.all_reduce(torch.tensor(int(flag)))) if self.size > 1 else flag

    def wait(self) -> None:
        """Wait at a barrier until every process has reached it."""
        self.any(False)


def init_distributed(device: torch.device) -> DistContext:
    """Join the process group that torchrun's variables describe, or make a group of one without them."""
    if not distributed.is_initialized():
        size = int(os.environ["WORLD_SIZE"]) if under_torchrun() else 1
        store_file = os.environ.get(STORE_FILE_VARIABLE)
        if size == 1:
            join_on_this_machine(device, distributed.HashStore(), rank=0, size=1)
        elif store_file:
            join_on_this_machine(device, distributed.FileStore(store_file, size), int(os.environ["RANK"]), size)
        else:
            if os.environ.get("LOCAL_WORLD_SIZE") == str(size):
                listen_on_loopback()
            use_batch_scheduling(device)
            distributed.init_process_group(backend_for(device), timeout=_TIMEOUT)
    return DistContext(device, distributed.get_rank(), distributed.get_world_size())


def join_on_this_machine(device: torch.device, store: distributed.Store, rank: int, size: int) -> None:
    """Start a default process group that no other machine can reach."""
    listen_on_loopback()
    store.set_timeout(_TIMEOUT)  # NCCL's ranks wait on the store itself, at a group's first collective
    if size > 1:
        use_batch_scheduling(device)
    distributed.init_process_group(backend_for(device), store=store, rank=rank, world_size=size, timeout=_TIMEOUT)


def listen_on_loopback() -> None:
    """Bind gloo and NCCL to loopback, in the default process group and in those that a back end adds later.

    Existing values are replaced, because clusters set these variables for every job, also one on a single machine.
    """
    interface = _loopback_interface()
    os.environ["GLOO_SOCKET_IFNAME"] = interface
    os.environ["NCCL_SOCKET_IFNAME"] = f"={interface}"  # without the sign, NCCL takes it for a prefix
    os.environ["NCCL_SOCKET_FAMILY"] = "AF_INET"
    os.environ["NCCL_RAS_ENABLE"] = "0"  # a monitoring service with listening sockets of its own
    os.environ["NCCL_OOB_NET_ENABLE"] = "0"  # the bootstrap would go through a network adapter
    os.environ.pop("NCCL_COMM_ID", None)  # an address for the bootstrap to listen on


def _loopback_interface() -> str:
    """Return the interface's name: `lo` on Linux, `lo0` on macOS, and a translated one on Windows."""
    interfaces = psutil.net_if_addrs().items()
    return next(name for name, addresses in interfaces if any(entry.address == "127.0.0.1" for entry in addresses))


def backend_for(device: torch.device) -> str:
    """Name the process group's backends. Gloo carries CPU tensors beside NCCL, and all tensors on Windows."""
    return "cpu:gloo,cuda:nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"


def use_batch_scheduling(device: torch.device) -> None:
    """Keep gloo's threads from preempting a thread that holds a lock and then spinning on it.

    Call this before any of them starts, since threads inherit the scheduling policy.
    """
    if device.type == "cpu" and sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
