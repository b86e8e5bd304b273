"""Keeps the token cache from growing for ever. Only what can be built again with the same tokens is removed."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from tuneboard.runs import store
from tuneboard.runs.run import ACTIVE, Run

_UNUSED_SECONDS = 30 * 24 * 3600
#: An entry without this file is never removed.
_LAST_USED = "last_used"


def note_use(entry: Path) -> None:
    """Call with the entry's lock held."""
    with suppress(OSError):  # a full disk must not stop a run whose tokens are there
        (entry / _LAST_USED).touch()


def remove_unused(cache: Path) -> None:
    if not (stale := [entry for entry in cache.iterdir() if _was_stale_at(entry, time.time())]):
        return
    # A run notes its use only as it starts, and reads the entry until it ends.
    active = [state.created for state in map(Run.state, store.all_runs()) if state.status in ACTIVE]
    for entry in stale:
        key = entry.name.partition("-")[0]
        with suppress(OSError), FileLock(cache / f"{key}.lock", timeout=0):  # a timeout is an OSError
            if _was_stale_at(entry, min([time.time(), *active])):
                shutil.rmtree(entry)
                if not any(cache.glob(f"{key}-*")):
                    (cache / f"{key}.media").unlink(missing_ok=True)


def _was_stale_at(entry: Path, moment: float) -> bool:
    try:
        return (entry / _LAST_USED).stat().st_mtime < moment - _UNUSED_SECONDS
    except OSError:
        return False
