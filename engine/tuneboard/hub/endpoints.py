"""Ask a model behind an OpenAI-style endpoint, and keep its answers so that none is paid for twice.

Retries, back-off and `Retry-After` are the openai package's.
"""

import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import trust
from tuneboard.config.endpoints import Address
from tuneboard.messages import ExplainedError, InputError, first_line

KEY_VARIABLE = "OPENAI_API_KEY"
#: The keyword arguments of `chat.completions.create`, without `model`.
ChatRequest = dict[str, Any]
#: A reply as the endpoint sent it, with `choices` and usually `usage`.
ChatResponse = dict[str, Any]

_RETRIES = 6
_REQUESTS_AT_A_TIME = 8
_MODELS_NAMED = 8


class RequestRefusedError(InputError):
    """The endpoint refused one request for what it holds, as it does one that is too long. Others may succeed."""


class Endpoint:
    def __init__(self, address: str, cache: Path | None = None, key_variable: str = KEY_VARIABLE) -> None:
        """Make no request yet. Each answer is appended to `cache`, and the same request is later answered from there.

        So give sampled requests that should differ a `seed` each.
        """
        import openai  # It takes a second to import.

        self.address = Address.parse(address)
        trust.require_named(self.address)
        self._key_variable = key_variable
        self._key = os.environ.get(key_variable, "").strip()
        # A proxy from the environment would take rows off this machine on their way to a server on it.
        http_client = None if self.address.is_remote else openai.DefaultHttpxClient(trust_env=False)
        self._client = openai.OpenAI(
            base_url=self.address.base_url, api_key=self._key or "none", max_retries=_RETRIES, http_client=http_client
        )
        self._cache = cache
        self._answers = _read_cache(cache) if cache else {}
        self._lock = threading.Lock()

    @cached_property
    def model(self) -> str:
        """Return the model that the address names, or else the only one that the endpoint lists."""
        if self.address.model:
            return self.address.model
        with self._explaining_errors():
            names = [model.id for model in self._client.with_options(max_retries=2).models.list()]
        if len(names) != 1:
            listed = ", ".join(names[:_MODELS_NAMED])
            raise InputError("endpoint.choose_model", url=self.address.base_url, count=len(names), names=listed)
        return names[0]

    def chat(self, request: ChatRequest) -> ChatResponse:
        """Return the reply to one request. Any thread may call this."""
        request = {**request, "model": self.model}
        key = files.json_digest([self.address.base_url, request])
        if key in self._answers:
            return self._answers[key]
        with self._explaining_errors():
            response: ChatResponse = self._client.chat.completions.create(**request).to_dict(warnings=False)
            response["choices"][0]["message"].get("content")  # Anything else is not a chat completion.
        if self._cache:
            with self._lock, self._cache.open("a", encoding="utf-8") as file:
                # The line break comes first, to close a line that an interruption cut short.
                file.write("\n" + json.dumps({"request": key, "response": response}))
                self._answers[key] = response
        return response

    def chat_many(
        self, requests: Sequence[ChatRequest], on_progress: Callable[[int], None] = lambda _: None
    ) -> list[ChatResponse | RequestRefusedError]:
        """Return a reply or a refusal for each request, in order. `on_progress` is told how many are done.

        If it raises, or the endpoint fails, the requests under way are still finished and kept.
        """

        def ask(request: ChatRequest) -> ChatResponse | RequestRefusedError:
            try:
                return self.chat(request)
            except RequestRefusedError as refusal:
                return refusal

        _ = self.model  # It is looked up once, before the threads start.
        pool = ThreadPoolExecutor(_REQUESTS_AT_A_TIME)
        try:
            futures = [pool.submit(ask, request) for request in requests]
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                on_progress(done)
        finally:
            pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        import openai

        url = self.address.base_url
        try:
            yield
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            raise InputError("endpoint.needs_key", url=url, variable=self._key_variable) from None
        except openai.APIConnectionError as error:
            raise ExplainedError("endpoint.unreachable", url=url, reason=first_line(error.__cause__ or error)) from None
        except openai.APIStatusError as error:
            said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body)
            # Some servers repeat the key in their complaint.
            reason = first_line(Exception(said.replace(self._key, "…") if self._key else said))
            kinds = {400: RequestRefusedError, 404: InputError, 413: RequestRefusedError, 422: RequestRefusedError}
            kind = kinds.get(error.status_code, ExplainedError)
            raise kind("endpoint.refused", url=url, status=error.status_code, reason=reason) from None
        except (AttributeError, LookupError, TypeError, json.JSONDecodeError) as error:
            raise InputError("endpoint.not_openai", url=url) from error


def text_of(response: ChatResponse) -> str:
    """Return the words of a reply's first choice."""
    return str(response["choices"][0]["message"].get("content") or "")


def _read_cache(path: Path) -> dict[str, ChatResponse]:
    answers = {}
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError, LookupError, TypeError):  # An interruption may have cut it short.
                entry = json.loads(line)
                answers[entry["request"]] = entry["response"]
    return answers
