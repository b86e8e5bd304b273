"""Connects a run's worker to a Ray cluster, or starts one that only this run can use.

Ray reads many of its variables when it is imported, so it is imported only after they are set.
"""

import os
import secrets
import site
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tuneboard.config.ray import LOCAL, temporary_root
from tuneboard.messages import InputError, first_line

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this holds on Linux too. Ray then takes loopback for this machine's address, where it would
    # look for a route to a public DNS server. The nodes of an existing cluster keep the addresses that they have.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the whole workspace.
}
#: Only short messages go through Ray, which would otherwise set 30% of the memory aside.
_OBJECT_STORE_BYTES = 80 * 2**20
_CONNECT_SECONDS = 10


def private_folder(run_id: str) -> Path:
    """Return the folder of a run's own cluster. The name is short, because the path of a socket in it is limited."""
    return temporary_root() / f"tb-{run_id[:10]}"


def private_variables(folder: Path) -> dict[str, str]:
    """Make the folder, and return the variables for a cluster that asks for a token and calls no other machine."""
    folder.mkdir(mode=0o700)
    # Even with its statistics off, Ray asks three clouds' metadata services where it is, unless this file is in the
    # home folder. The cluster therefore gets a home of its own, and keeps the user's packages and pip settings.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        **_QUIET,
        **dict.fromkeys(("HOME", "USERPROFILE", "RAY_TMPDIR"), str(folder)),
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config")),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "RAY_USAGE_STATS_REPORT_URL": "",  # Some clusters report even that their statistics are off.
        "TPU_VISIBLE_CHIPS": "",  # Ray looks a TPU's type up in a metadata service too.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "SPT_NOENV": "1",  # Ray's agents would write their titles over the variable by which the supervisor finds them.
        "RAY_memory_monitor_refresh_ms": "0",  # It would kill a run that the memory plan allows.
    }


@contextmanager
def connected(address: str, options: dict[str, Any], run_id: str, cpus: int, gpus: int) -> Iterator[None]:
    """Connect for the length of the block. `cpus` and `gpus` are the size of a cluster that has to be started."""
    earlier = dict(os.environ)
    defaults: dict[str, Any] = {"log_to_driver": False}
    if address == LOCAL:
        os.environ.update(private_variables(private_folder(run_id)))
        defaults |= {"num_cpus": cpus, "num_gpus": gpus, "object_store_memory": _OBJECT_STORE_BYTES}
        defaults |= {"include_dashboard": False}
    else:
        os.environ.update(_QUIET)
    import ray

    try:
        if address not in (LOCAL, "auto"):
            _knock(address)
        ray.init(**{**defaults, **options, "address": address})
    except Exception as error:
        reason = f"{type(error).__name__}: {first_line(error)}"
        raise InputError("ray.not_connected", address=address, reason=reason) from error
    finally:
        for name in ("HOME", "USERPROFILE"):
            os.environ.pop(name, None)
            os.environ.update({name: earlier[name]} if name in earlier else {})
    try:
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Raise an error at once if nothing listens there. Ray itself would keep trying for many minutes."""
    place = urlsplit(f"//{address}")
    if place.port:
        socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
