"""Reads the requests of OpenAI's chat and completions API, and writes its errors.

A parameter that would change the answer and is not implemented is refused. One that only labels a request, or tunes
OpenAI's own service, is accepted.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tuneboard.config.inference_options import Sampling
from tuneboard.data.records import Turn
from tuneboard.messages import ExplainedError, InputError
from tuneboard.runs.attachments import MARKS, audio_data_url

_HARMLESS = frozenset(
    (
        *("user", "metadata", "store", "service_tier", "safety_identifier", "prediction"),
        *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
    )
)
#: Many clients always send these. With these values they ask for nothing.
_NEUTRAL = {
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "logit_bias": {},
    "modalities": ["text"],
    "verbosity": "medium",
    "functions": [],
    "best_of": 1,
    "suffix": "",
}
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
_MAX_STOPS, _MAX_STOP_LENGTH = 4, 256
_MEDIA_PARTS = {f"{kind}_url": kind for kind in MARKS} | {"input_audio": "audio"}
#: A client must not make the server open a path or an address.
_DATA_URL = re.compile(r"data:[^,]*;base64,")
#: For a message's key: the HTTP status, where that is not 400 or 500, and OpenAI's code for the same error.
_ERRORS = {
    "api.bad_key": (401, "invalid_api_key"),
    "api.foreign_host": (403, "foreign_host"),
    "api.unknown_model": (404, "model_not_found"),
    "api.unknown_route": (404, "unknown_url"),
    "api.wrong_method": (405, "method_not_allowed"),
    "api.too_large": (413, "request_too_large"),
    "api.not_sent_as_json": (415, "unsupported_media_type"),
    "api.overloaded": (429, "rate_limit_exceeded"),
    "api.out_of_memory": (503, "out_of_memory"),
    "api.not_json": (400, "invalid_json"),
    "api.missing": (400, "missing_required_parameter"),
    "api.unsupported": (400, "unsupported_parameter"),
    "api.call_failed": (400, "tool_use_failed"),
    "chat.too_long": (400, "context_length_exceeded"),
    "generation.too_long": (400, "context_length_exceeded"),
}


def error_reply(error: ExplainedError) -> tuple[int, dict[str, Any]]:
    """Return the HTTP status and the body with which OpenAI reports such an error."""
    otherwise = (400, "invalid_value") if isinstance(error, InputError) else (500, "internal_error")
    status, code = _ERRORS.get(error.message.key, otherwise)
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    return status, {
        "error": {"message": str(error), "type": kind, "param": error.message.values.get("key"), "code": code}
    }


@contextmanager
def blaming(parameter: str) -> Iterator[None]:
    """Give bad input that names no parameter this one as its `param`."""
    try:
        yield
    except InputError as error:
        error.message.values.setdefault("key", parameter)
        raise


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


class _StreamOptions(_Strict):
    include_usage: bool | None = None
    include_obfuscation: bool | None = None


class _Function(_Strict):
    name: Annotated[str, Field(pattern=r"^[\w.:/-]+$")]
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class Tool(_Strict):
    type: Literal["function"]
    function: _Function

    @property
    def for_template(self) -> dict[str, Any]:
        """Return the tool as training data has it. A template would print `strict`, which is not for the model."""
        return {"type": "function", "function": self.function.model_dump(exclude={"strict"}, exclude_none=True)}

    @property
    def arguments_schema(self) -> dict[str, Any]:
        """Return the schema of a call's arguments, which may only be those that the tool lists, if it lists any."""
        parameters = self.function.parameters or {"properties": {}}
        closed = {"additionalProperties": False} if "properties" in parameters else {}
        return {"type": "object", **closed, **parameters}


class _JsonSchema(_Strict):
    name: str | None = None
    description: str | None = None
    json_schema: Annotated[dict[str, Any] | None, Field(alias="schema")] = None
    strict: bool | None = None


class _ResponseFormat(_Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _JsonSchema | None = None


class Parameters(_Strict):
    """What both routes take."""

    model: str | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    seed: int | None = None
    n: Annotated[int, Field(ge=1, le=128)] = 1
    stop: Any = ()
    stream: bool = False
    stream_options: _StreamOptions | None = None

    @property
    def stop_texts(self) -> list[str]:
        texts = list(self.stop) if isinstance(self.stop, list | tuple) else [self.stop]
        are_valid = all(isinstance(text, str) and 0 < len(text) <= _MAX_STOP_LENGTH for text in texts)
        if len(texts) > _MAX_STOPS or not are_valid:
            raise InputError("api.bad_stop", key="stop", count=_MAX_STOPS, length=_MAX_STOP_LENGTH)
        return texts

    @property
    def streams_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    def sampling(self, max_new_tokens: int, choice: int) -> Sampling:
        """Return the options of one of the `n` choices. The first has the seed itself, as `tuneboard chat` would."""
        seed = None if self.seed is None else (self.seed + choice * 0x9E3779B97F4A7C15) % 2**63
        top_p = max(self.top_p, 1e-6)  # OpenAI takes 0 to mean only the likeliest token.
        return Sampling(temperature=self.temperature, top_p=top_p, max_new_tokens=max_new_tokens, seed=seed)

    def checked(self) -> Self:
        """Refuse what no single field shows to be wrong."""
        if self.stream_options and not self.stream:
            raise InputError("setting.needs", key="stream_options", other="stream: true")
        _ = self.stop_texts
        return self


class ChatParameters(Parameters):
    messages: list[Any]
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 0
    tools: list[Tool] = Field(default_factory=list)
    tool_choice: Any = "auto"
    parallel_tool_calls: bool = True
    response_format: _ResponseFormat | None = None

    def checked(self) -> Self:
        if not self.messages:
            raise InputError("api.no_messages", key="messages")
        if self.top_logprobs and not self.logprobs:
            raise InputError("setting.needs", key="top_logprobs", other="logprobs: true")
        if self.max_tokens and self.max_completion_tokens and self.max_tokens != self.max_completion_tokens:
            raise InputError("setting.either", key="max_tokens", first="max_tokens", second="max_completion_tokens")
        _ = self.tool_rule(), self.answer_schema
        return super().checked()

    def turns(self) -> list[Turn]:
        turns = [_turn(message, f"messages[{number}]") for number, message in enumerate(self.messages)]
        # Many templates read only the first system message, and would drop the others without a word.
        while len(turns) > 1 and turns[0]["role"] == turns[1]["role"] == "system":
            turns[:2] = [{"role": "system", "content": f"{turns[0]['content']}\n\n{turns[1]['content']}"}]
        return turns

    def tool_rule(self) -> tuple[list[Tool], list[Tool], bool]:
        """Return the tools that the model is shown, those that it may call, and whether it must call one."""
        by_name = {tool.function.name: tool for tool in self.tools}
        match self.tool_choice:
            case "none":
                return [], [], False
            case "auto":
                return self.tools, self.tools, False
            case "required" if self.tools:
                return self.tools, self.tools, True
            case {"type": "function", "function": {"name": str(name)}} if name in by_name:
                return self.tools, [by_name[name]], True
            case {"type": "allowed_tools", "allowed_tools": {"mode": "auto" | "required" as mode, "tools": [*named]}}:
                allowed = [tool for name, tool in by_name.items() if any(_names(each, name) for each in named)]
                if allowed and len(allowed) == len(named):
                    return allowed, allowed, mode == "required"
        raise InputError("api.bad_tool_choice", key="tool_choice")

    @property
    def allows_several_calls(self) -> bool:
        names_one = isinstance(self.tool_choice, dict) and self.tool_choice["type"] == "function"
        return self.parallel_tool_calls and not names_one

    @property
    def answer_schema(self) -> dict[str, Any] | None:
        """Return the schema that an answer in words must fit, if there is one."""
        wanted = self.response_format
        if not wanted or wanted.type == "text":
            return None
        if wanted.type == "json_schema" and not wanted.json_schema:
            raise InputError("api.missing", key="response_format.json_schema")
        return (wanted.json_schema and wanted.json_schema.json_schema) or {"type": "object"}


class CompletionParameters(Parameters):
    prompt: Any
    max_tokens: Annotated[int, Field(ge=1)] = 16
    logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    echo: bool = False

    def checked(self) -> Self:
        if self.echo and self.logprobs is not None:  # The engine does not report the prompt's own tokens.
            raise InputError("setting.either", key="echo", first="echo", second="logprobs")
        self.prompts()
        return super().checked()

    def prompts(self) -> list[str | list[int]]:
        """Return each prompt, as text or as token ids."""

        def are_ids(value: Any) -> bool:
            return isinstance(value, list) and bool(value) and all(type(token) is int for token in value)

        prompts = [self.prompt] if isinstance(self.prompt, str) or are_ids(self.prompt) else self.prompt
        if not (isinstance(prompts, list) and prompts and all(isinstance(p, str) or are_ids(p) for p in prompts)):
            raise InputError("api.bad_prompt", key="prompt")
        return prompts


_Parameters = TypeVar("_Parameters", bound=Parameters)


def parse_request(kind: type[_Parameters], body: bytes) -> _Parameters:
    try:
        sent = json.loads(body)
        json.dumps(sent, ensure_ascii=False).encode()  # Half a surrogate pair is valid JSON, but not text.
    except (ValueError, RecursionError) as error:
        raise InputError("api.not_json") from error
    if not isinstance(sent, dict):
        raise InputError("api.not_json")
    given = {key: value for key, value in sent.items() if value is not None and key not in _HARMLESS}
    given = {key: value for key, value in given.items() if key not in _NEUTRAL or value != _NEUTRAL[key]}
    try:
        return kind(**given).checked()
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]).lstrip(".")
        if first["type"] == "missing":
            raise InputError("api.missing", key=key) from error
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            raise InputError("api.unsupported", key=key, known=", ".join(kind.model_fields)) from error
        raise InputError("api.invalid", key=key, reason=first["msg"]) from error


def _names(reference: Any, name: str) -> bool:
    return isinstance(reference, dict) and reference.get("function") == {"name": name}


def _turn(message: Any, key: str) -> Turn:
    """Return a message as a chat template takes it. A reply of this server can be sent back just as it came."""
    refusal = InputError("api.bad_message", key=key, roles=", ".join(_ROLES))
    if not isinstance(message, dict) or _ROLES.get(str(message.get("role"))) is None:
        raise refusal
    role, content = _ROLES[message["role"]], message.get("content")
    if role == "assistant" and content is None:
        content = message.get("refusal") or ""
    turn = _from_parts(role, content if isinstance(content, list) else [{"type": "text", "text": content}], key)
    if not turn or message.get("function_call") or message.get("audio"):
        raise refusal
    if role == "tool":
        turn |= {name: str(message[name]) for name in ("tool_call_id", "name") if message.get(name)}
    if role == "assistant":
        reasoning, calls = message.get("reasoning_content") or message.get("reasoning"), message.get("tool_calls")
        if reasoning:
            turn["reasoning_content"] = str(reasoning)
        if calls:
            listed = calls if isinstance(calls, list) else [calls]
            turn["tool_calls"] = [_call(call, f"{key}.tool_calls[{number}]") for number, call in enumerate(listed)]
    return turn


def _call(call: Any, key: str) -> dict[str, Any]:
    match call:
        case {"function": {"name": str(name), "arguments": arguments}}:
            try:
                arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
            except (ValueError, RecursionError):
                arguments = None
            if isinstance(arguments, dict):
                identity = {"id": str(call["id"])} if call.get("id") else {}
                return {**identity, "type": "function", "function": {"name": name, "arguments": arguments}}
    raise InputError("api.bad_call", key=key)


def _from_parts(role: str, parts: list[Any], key: str) -> Turn | None:
    """Join a message's text and media into one turn. Return None if a part is of another kind."""
    turn: Turn = {"role": role, "content": ""}
    for number, part in enumerate(parts):
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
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
    """Return a picture's URL. Its `detail` is a hint, and the run's own pixel limits apply whatever it is."""
    match sent:
        case {"url": str(url)} if _DATA_URL.match(url):
            return url
        case {"data": str(data)} if _DATA_URL.match(audio_data_url(data)):  # The file itself says its `format`.
            return audio_data_url(data)
    raise InputError("api.bad_media", key=key)
