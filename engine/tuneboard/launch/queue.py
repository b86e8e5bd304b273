"""The queue for the devices. It consists only of files and locks, so it moves on with no dashboard running."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.runs.run import ACTIVE, Run, State


def join(run: Run, run_id: str) -> None:
    """Write the run's ticket, whose name sorts by the time of submission."""
    files.write_json(_folder() / f"{time.time_ns():020d}-{run_id}.json", {"path": str(run.path), "run_id": run_id})


def ticket_file(run_id: str) -> Path:
    """Return the ticket of a run that is queued or running."""
    return next(_folder().glob(f"*-{run_id}.json"))


def leave(run_id: str) -> None:
    for path in _folder().glob(f"*-{run_id}.json"):
        path.unlink(missing_ok=True)


def active() -> list[tuple[Run, State]]:
    """Return the runs that are queued or running, oldest first. The tickets of runs that died are ignored."""
    found = []
    for path in sorted(_folder().glob("*.json")):
        ticket = files.read_json(path)
        if not ticket:
            continue
        run = Run(Path(ticket["path"]))
        state = run.state()
        if state.status in ACTIVE and state.run_id == ticket["run_id"]:
            found.append((run, state))
    return found


def waiting() -> list[State]:
    return [state for _, state in active() if state.status == "queued"]


def ahead_of(state: State, queued: Sequence[State]) -> list[State]:
    """Return the queued runs before this one that want a device that it wants."""
    ids = [other.run_id for other in queued]
    earlier = queued[: ids.index(state.run_id)] if state.run_id in ids else []
    return [other for other in earlier if set(other.devices) & set(state.devices)]


def try_lock(devices: Sequence[str]) -> tuple[str, FileLock] | None:
    """Lock the first of these devices that is free. The system releases the lock if its holder dies."""
    _folder().mkdir(parents=True, exist_ok=True)
    for device in devices:
        lock = FileLock(_folder() / f"{device}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        return device, lock
    return None


@contextmanager
def wait_for_devices(state: State, is_cancelled: Callable[[], bool]) -> Iterator[list[str] | None]:
    """Wait for the run's devices, then yield them and hold their locks. Yield None if it is cancelled first."""
    if not state.device_count:
        yield []
        return
    while not is_cancelled():
        ahead = ahead_of(state, waiting())
        claimed = {device for other in ahead for device in other.devices}
        unclaimed = [device for device in state.devices if device not in claimed]
        with ExitStack() as locks:  # A run takes all of its devices or none, so that two runs cannot deadlock.
            acquired: list[str] = []
            for device in unclaimed:
                locked = try_lock([device])
                if not locked:
                    continue
                acquired.append(device)
                locks.callback(locked[1].release)
                if len(acquired) == state.device_count:
                    yield acquired
                    return
        time.sleep(min(0.2 * (1 + len(ahead)), 2.0))  # A long queue must not take the CPU from the running job.
    yield None


def _folder() -> Path:
    return workspace.cache() / "queue"
