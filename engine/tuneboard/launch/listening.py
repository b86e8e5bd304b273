"""Decides where a server may listen: on an address that others can reach only with a key or a login."""

import socket

from tuneboard.config.endpoints import is_loopback
from tuneboard.messages import InputError

API_KEY_VARIABLE = "TUNEBOARD_API_KEY"


def base_url(host: str, port: int) -> str:
    """Return the address for a client. A server that listens on every interface is called by the machine's name."""
    if host in ("", "0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"


def listen(host: str, port: int, api_key: str | None) -> socket.socket:
    """Open the socket for `serve`. This comes before the model loads, so that a refusal comes at once."""
    if not api_key and not is_loopback(host):
        raise InputError("api.needs_key", host=host, variable=API_KEY_VARIABLE)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise InputError("api.cannot_listen", host=host, port=port) from error
