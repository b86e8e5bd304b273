"""Remembers for which runs this user has allowed the model's own code, and which endpoints and clusters they named.

A run's record says `trust_remote_code`, but the folder may have come from anyone. The permission is therefore kept
outside it, and is tied to the folder's place and to the time when the run was submitted.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.endpoints import Address, is_endpoint
from tuneboard.messages import InputError

FORMAT_VERSION = 1


def is_granted(run_folder: Path) -> bool:
    permission = files.read_json(_permission_file(run_folder))
    return bool(permission) and permission.get("created") == _created(run_folder)


def grant(run_folder: Path) -> None:
    permission = {"format_version": FORMAT_VERSION, "path": str(run_folder), "created": _created(run_folder)}
    files.write_json(_permission_file(run_folder), permission)


def revoke(run_folder: Path) -> None:
    _permission_file(run_folder).unlink(missing_ok=True)


def note_endpoints(names: Iterable[object]) -> None:
    """Remember those of these models that are endpoints on another machine as named by this user."""
    for name in names:
        address = Address.parse(str(name)) if is_endpoint(str(name)) else None
        if address and address.is_remote:
            files.write_json(_endpoint_file(address), {"format_version": FORMAT_VERSION, "url": address.base_url})


def require_named(address: Address) -> None:
    """Refuse another machine that only a run's folder names, since it would be sent the user's rows and key."""
    if address.is_remote and not _endpoint_file(address).is_file():
        raise InputError("endpoint.not_named", url=address.base_url)


def note_ray_options(options: object) -> None:
    if options:
        files.write_json(_ray_options_file(options), {"format_version": FORMAT_VERSION})


def require_named_ray_options(options: object) -> None:
    """Refuse `ray_init_kwargs` that only a run's folder holds: they install packages and say who is sent the keys."""
    if options and not _ray_options_file(options).is_file():
        raise InputError("ray.not_named")


def _ray_options_file(options: object) -> Path:
    name = files.json_digest(options)[:32]
    return workspace.cache() / "named_clusters" / f"{name}.json"


def _endpoint_file(address: Address) -> Path:
    name = hashlib.sha256(address.base_url.encode()).hexdigest()[:32]
    return workspace.cache() / "named_endpoints" / f"{name}.json"


def _created(run_folder: Path) -> object:
    return files.read_json(run_folder / "state.json").get("created")


def _permission_file(run_folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(run_folder.resolve())).hexdigest()[:32]
    return workspace.cache() / "trusted_runs" / f"{name}.json"
