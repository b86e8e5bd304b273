"""The settings that put a run on Ray, and what they mean. Nothing here imports Ray.

`ray_init_kwargs` is recorded and shown like any setting, so it never holds a secret. It keeps only the name of a secret
variable, and the value is taken from the environment when the run starts.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tuneboard.config.fields import NULL_WORDS, Count, OnlyWith, number, parse_yaml
from tuneboard.config.sections import Section
from tuneboard.messages import InputError

#: The address for which Ray starts a cluster of its own.
LOCAL = "local"
#: What stands in `env_vars` in place of a secret.
FROM_ENVIRONMENT = "FROM_ENVIRONMENT"
_SECRET_NAME = re.compile(
    r"(TOKEN|KEY|SECRET|PASS|PASSWD|PASSWORD|CREDENTIALS?|AUTH|AUTHORIZATION|WEBHOOK)(?![A-Z]|_(PATH|FILE|MODE)$)", re.I
)
#: A login or a signature in a URL, or a key of Hugging Face's, OpenAI's or GitHub's.
_SECRET_VALUE = re.compile(r"://(?!git@)[^/\s]+@|[?&][\w-]*(token|sig|signature|key)=|\b(hf_|sk-|ghp_)[\w-]{30,}", re.I)
#: What lies under these keys is text to Ray, even if it looks like a number.
_TEXT_KEYS = ("env_vars", "labels", "namespace", "pip_version", "conda", "_node_name")


def _as_text(value: Any) -> Any:
    """Make every scalar text, as it is when it comes from a file."""
    if isinstance(value, dict):
        return {str(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _TEXT_KEYS else _typed(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    amount = number(value)
    if amount is not None:
        return int(amount) if amount.is_integer() else amount
    return None if value in ("", *NULL_WORDS) else {"true": True, "false": False}.get(value.lower(), value)


def _secret_keys(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _secret_keys(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _secret_keys(item, key)
    elif value.lower() not in ("", "0", "1", "true", "false", "null", FROM_ENVIRONMENT.lower()) and (
        _SECRET_NAME.search(key) or _SECRET_VALUE.search(value)
    ):
        yield key


def _variables(options: dict[str, Any]) -> Any:
    runtime_env = options.get("runtime_env") or {}
    return (runtime_env.get("env_vars") or {}) if isinstance(runtime_env, dict) else None


def _parse_options(value: Any) -> dict[str, Any]:
    """Read a map, or YAML or JSON text. No refusal repeats the value, which may hold a secret."""
    options = _as_text(parse_yaml(value))
    variables = _variables(options) if isinstance(options, dict) else None
    if not isinstance(variables, dict) or not all(isinstance(text, str) for text in variables.values()):
        raise InputError("ray.bad_options")
    variables.update(dict.fromkeys(_secret_keys(variables), FROM_ENVIRONMENT))
    for key in _secret_keys(options):
        raise InputError("ray.secret_option", name=key)
    return dict(options)


_WITHOUT_PROCESSES = OnlyWith("num_processes", ("",))


class RaySection(Section):
    """How many of Ray's workers train, and on which cluster. Nothing here changes what is learned."""

    ray_num_workers: Annotated[Count, _WITHOUT_PROCESSES] = 1
    ray_init_kwargs: Annotated[dict[str, Any], BeforeValidator(_parse_options), _WITHOUT_PROCESSES] = Field(
        default_factory=dict
    )


def secret_variables(given: Any) -> list[str]:
    """Name the variables in `ray_init_kwargs`, as the user gave it, whose values are not kept."""
    options = _as_text(parse_yaml(given))
    return list(_secret_keys(_variables(options) or {})) if isinstance(options, dict) else []


def given_variables(settings: RaySection) -> dict[str, str]:
    """Return `runtime_env.env_vars`, with each secret read from the environment."""
    variables = dict(_variables(settings.ray_init_kwargs))
    for name, text in variables.items():
        if text == FROM_ENVIRONMENT:
            if not os.environ.get(name):
                raise InputError("ray.secret_not_set", name=name)
            variables[name] = os.environ[name]
    return variables


def init_options(settings: RaySection) -> dict[str, Any]:
    """Return the keywords of `ray.init`. They leave out the secrets, because Ray logs a runtime environment."""
    options = {key: value for key, value in _typed(settings.ray_init_kwargs).items() if value is not None}
    variables = _variables(options)
    if variables:
        options["runtime_env"]["env_vars"] = {key: text for key, text in variables.items() if text != FROM_ENVIRONMENT}
    return options


def cluster_address(settings: RaySection) -> str:
    """Return the address that `ray.init` would choose, which may be `LOCAL`."""
    options = init_options(settings)
    address = str(options.get("address", ""))
    if address not in ("", "auto"):
        return address
    started = ""
    with suppress(OSError):  # `ray start` leaves the address of its cluster here.
        started = Path(options.get("_temp_dir", temporary_root() / "ray"), "ray_current_cluster").read_text().strip()
    return os.environ.get("RAY_ADDRESS") or started or address or LOCAL


def temporary_root() -> Path:
    """Return where Ray keeps its temporary folders. On macOS, the usual place is too long a path for a socket."""
    return Path(os.environ.get("RAY_TMPDIR") or ("/tmp" if sys.platform == "darwin" else tempfile.gettempdir()))


def check_cluster(settings: RaySection, devices: tuple[str, ...]) -> None:
    """Refuse what cannot be obeyed on the cluster that the run would get."""
    given_variables(settings)
    options, address = init_options(settings), cluster_address(settings)
    if "://" in address:  # Ray Client keeps the workers of a dead driver for a while, in case it comes back.
        raise InputError("ray.no_client", address=address)
    if address != LOCAL:
        if devices not in ((), ("cpu",)):
            raise InputError("ray.chooses_devices", key="devices")
        return
    for key in ("include_dashboard", "_node_ip_address"):
        if options.get(key):
            raise InputError("ray.stays_private", name=key)
