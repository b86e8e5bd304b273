"""Read the address of an OpenAI-style endpoint, and say whether what is sent to it leaves this machine.

An address is a base URL. Where the endpoint serves several models, one is named after a `#`.
"""

import ipaddress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from tuneboard.messages import InputError

#: What a judge goes by, unless the user writes another rubric.
DEFAULT_RUBRIC = (
    "A good answer is correct and invents nothing. It does all that was asked, in the language and the form that were "
    "asked for. It is clear, and no longer than it needs to be. Correctness counts most."
)


def is_endpoint(name: str | None) -> bool:
    """Say whether a setting such as `judge_model` names an endpoint, rather than a run or a model."""
    return (name or "").strip().lower().startswith(("http://", "https://"))


def is_loopback(host: str) -> bool:
    """Return whether only this machine can reach the address. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Address:
    base_url: str
    host: str
    #: Empty if the endpoint's only model is meant.
    model: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Refuse a URL with a login or a query, which may hold a key, because addresses are stored and shown."""
        try:
            url = urlsplit(text.strip())
            is_sound = is_endpoint(text) and url.hostname and url.port != 0
        except ValueError:
            is_sound = False
        if not is_sound or "@" in url.netloc or url.query:
            raise InputError("endpoint.bad_address")
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return cls(f"{url.scheme}://{url.netloc}{path}", url.hostname or "", unquote(url.fragment))

    @property
    def is_remote(self) -> bool:
        return not is_loopback(self.host)
