"""Chooses the devices that a run may use, and leases a device to chat and serve.

A lease holds the same lock as a run does, but does not wait in the queue. A file beside it says who holds it.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.scaling import gpus
from tuneboard.launch import queue
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.runs.process_id import ProcessId
from tuneboard.runs.run import Run

CPU = "cpu"
FORMAT_VERSION = 1


def candidates(chosen: Sequence[str]) -> list[str]:
    """Return the devices that a run may use, as GPU UUIDs or `cpu`. The run takes the first that are free."""
    if list(chosen) == [CPU]:
        return [CPU]
    uuids = {gpu.index: gpu.uuid for gpu in gpus()}
    if not chosen:
        return list(uuids.values()) or [CPU]
    missing = [name for name in chosen if name not in uuids]
    if missing:
        raise InputError("setting.no_such_device", name=missing[0], available=", ".join([*uuids, CPU]))
    return [uuids[name] for name in dict.fromkeys(chosen)]


def environment(*devices: str) -> dict[str, str]:
    """Return the environment variables that show torch only these devices."""
    return {} if CPU in devices else {"CUDA_VISIBLE_DEVICES": ",".join(devices)}


def allocator_environment(*devices: str) -> dict[str, str]:
    """Return the variable that keeps glibc's heap compact under a CPU's tensors. A process reads it only as it starts.

    An aligned block leaves a small remainder. While glibc caches that, the block is too small for the next tensor of
    its own size once it is freed.
    """
    if CPU not in devices:
        return {}
    tunables = ["glibc.malloc.tcache_count=0", "glibc.malloc.mxfast=0", os.environ.get("GLIBC_TUNABLES")]
    return {"GLIBC_TUNABLES": ":".join(filter(None, tunables))}


def needed(candidates: Sequence[str], processes: int) -> int:
    """Return how many devices to lock. Processes share the CPU, but each has a GPU of its own."""
    if CPU not in candidates and processes > len(candidates):
        raise InputError("scaling.too_few_gpus", processes=processes, gpus=len(candidates))
    return 1 if CPU in candidates else processes


@contextmanager
def lease_device(chosen: Sequence[str], purpose: Literal["chat", "serve", "dashboard"], name: str) -> Iterator[str]:
    """Hold a free device that no queued run wants, and show torch only that one. Call this before CUDA starts."""
    usable = candidates(chosen)
    locked = queue.try_lock([device for device in usable if not waiting_for(device)])
    if not locked:
        raise ExplainedError("lease.busy", who=_explain_busy(usable))
    device, lock = locked
    try:
        own = ProcessId.of(os.getpid())
        lease = {"purpose": purpose, "name": name, "pid": own.pid, "started": own.started}
        files.write_json(_lease_file(device), {"format_version": FORMAT_VERSION, **lease})
        os.environ.update(environment(device))
        yield device
    finally:
        _lease_file(device).unlink(missing_ok=True)
        lock.release()


def waiting_for(device: str) -> Run | None:
    """Return the first queued run that could use this device."""
    return next((run for run, state in queue.active() if state.status == "queued" and device in state.devices), None)


def is_wanted(device: str) -> bool:
    """Say whether a job of this workspace is using the device or waiting for it."""
    return bool(lease_holder(device)) or any(device in state.devices for _, state in queue.active())


def lease_holder(device: str) -> Message | None:
    """Say which living process has leased this device, if one has."""
    lease = files.read_json(_lease_file(device))
    if lease.get("format_version") != FORMAT_VERSION or not ProcessId(lease["pid"], lease["started"]).find():
        return None
    return Message(f"lease.{lease['purpose']}", name=lease["name"], pid=lease["pid"])


def _explain_busy(devices: list[str]) -> Message:
    """Name what is in the way: a lease, else a running run, else a queued one."""
    for device in devices:
        holder = lease_holder(device)
        if holder:
            return holder
    active = queue.active()
    for status in ("running", "queued"):
        for run, state in active:
            if state.status == status and set(state.devices) & set(devices):
                return Message(f"lease.{status}", name=run.name)
    return Message("lease.unknown")


def _lease_file(device: str) -> Path:
    return workspace.cache() / "borrowed" / f"{device}.json"
