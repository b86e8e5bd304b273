"""The body of a request to /v1/chat/completions. What is not implemented is refused."""

import json
import re
from dataclasses import dataclass
from typing import Any

from tuneboard.config.shipping import Sampling, to_options
from tuneboard.data.records import Turn
from tuneboard.messages import InputError
from tuneboard.runs.attachments import MARKS

_SAMPLING = ("temperature", "top_p", "seed")
_LIMITS = ("max_completion_tokens", "max_tokens")
_IMPLEMENTED = ("model", "messages", "stream", "stream_options", "stop", *_SAMPLING, *_LIMITS)
#: Many clients always send these. With these values they ask for nothing.
_NEUTRAL = {
    "n": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "logprobs": False,
    "logit_bias": {},
    "tools": [],
    "store": False,
    "response_format": {"type": "text"},
}
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_MAX_STOPS, _MAX_STOP_LENGTH = 4, 256
_MEDIA_PARTS = {f"{kind}_url": kind for kind in MARKS}
#: A client must not make the server open a path or an address.
_DATA_URL = re.compile(r"data:[^,]*;base64,")


@dataclass(frozen=True)
class ChatRequest:
    model: str | None
    messages: list[Turn]
    sampling: Sampling
    stop_texts: list[str]
    stream: bool
    stream_usage: bool


def parse_request(body: bytes) -> ChatRequest:
    try:
        sent = json.loads(body)
        json.dumps(sent, ensure_ascii=False).encode()  # half of a surrogate pair is valid JSON, but not text
    except (ValueError, RecursionError) as error:
        raise InputError("api.not_json") from error
    if not isinstance(sent, dict):
        raise InputError("api.not_json")
    given = {key: value for key, value in sent.items() if value is not None}
    for key, value in given.items():
        if key not in _IMPLEMENTED and (key not in _NEUTRAL or value != _NEUTRAL[key]):
            raise InputError("api.unsupported", key=key, known=", ".join(_IMPLEMENTED))
    if not isinstance(stream := given.get("stream", False), bool):
        raise InputError("api.bad_stream", key="stream")
    options = given.get("stream_options", {})
    if options not in ({}, {"include_usage": True}, {"include_usage": False}) or (options and not stream):
        raise InputError("api.bad_stream", key="stream_options")
    if not isinstance(messages := given.get("messages"), list) or not messages:
        raise InputError("api.no_messages", key="messages")
    turns = [_turn(message, number) for number, message in enumerate(messages)]
    stops = _stop_texts(given.get("stop", []))
    return ChatRequest(given.get("model"), turns, _sampling(given), stops, stream, bool(options.get("include_usage")))


def _sampling(given: dict[str, Any]) -> Sampling:
    values = {key: given[key] for key in _SAMPLING if key in given}
    limits = [key for key in _LIMITS if key in given]
    if len(limits) > 1:
        raise InputError("setting.either", first=limits[0], second=limits[1])
    for key in limits:
        if type(given[key]) is not int or given[key] < 1:
            raise InputError("api.bad_limit", key=key)
        values["max_new_tokens"] = given[key]
    return to_options(Sampling, values)


def _stop_texts(stop: Any) -> list[str]:
    texts = stop if isinstance(stop, list) else [stop]
    if len(texts) > _MAX_STOPS or not all(isinstance(t, str) and 0 < len(t) <= _MAX_STOP_LENGTH for t in texts):
        raise InputError("api.bad_stop", key="stop", count=_MAX_STOPS, length=_MAX_STOP_LENGTH)
    return texts


def _turn(message: Any, number: int) -> Turn:
    match message:
        case {"role": str(role), "content": content, **rest} if role in _ROLES and not any(rest.values()):
            parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
            if turn := _from_parts(_ROLES[role], parts, f"messages[{number}]"):
                return turn
    raise InputError("api.bad_message", key=f"messages[{number}]", roles=", ".join(_ROLES))


def _from_parts(role: str, parts: list[Any], key: str) -> Turn | None:
    turn: Turn = {"role": role, "content": ""}
    for number, part in enumerate(parts):
        match part:
            case {"type": "text", "text": str(text)}:
                turn["content"] += text
            case {"type": str(name)} if name in _MEDIA_PARTS and role == "user":
                kind, url = _MEDIA_PARTS[name], _data_url(part.get(name), key)
                media = {"kind": kind, "source": url, "name": f"{key}.content[{number}]", "at": len(turn["content"])}
                turn.setdefault("media", []).append(media)
                turn["content"] += MARKS[kind]
            case _:
                return None
    return turn


def _data_url(sent: Any, key: str) -> str:
    match sent:
        case {"url": str(url), **rest} if _DATA_URL.match(url) and rest in ({}, {"detail": "auto"}):
            return url
    raise InputError("api.bad_media", key=key)
