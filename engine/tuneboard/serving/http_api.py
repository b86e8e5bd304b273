"""Serves OpenAI's routes for models, chat and completions. All requests share the steps of one generation engine.

This file is about HTTP: who may ask, how many at once, and what happens when a client leaves. `protocol` reads the
requests, and `completions` answers them.
"""

import asyncio
import json
import secrets
import time
import traceback
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing, contextmanager, suppress
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from tuneboard.config.endpoints import is_loopback
from tuneboard.config.inference_options import MAX_REQUESTS
from tuneboard.messages import ExplainedError, InputError, first_line
from tuneboard.model.hardware import is_out_of_memory
from tuneboard.serving.chat_model import ChatModel
from tuneboard.serving.completions import ChatCompletion, Completion, TextCompletion
from tuneboard.serving.protocol import error_reply, parse_request

MAX_BODY_MB = 16
#: The status that proxies log for a client that has left. Nobody receives it.
_CLIENT_LEFT = 499


def build_api(model: ChatModel, api_key: str | None, max_requests: int = MAX_REQUESTS) -> FastAPI:
    """Return the app. Without a key, it answers only requests that are addressed to a loopback host."""

    async def authorize(request: Request) -> None:
        if api_key:
            authorization = request.headers.get("authorization", "")
            if not secrets.compare_digest(authorization.encode(), f"Bearer {api_key}".encode()):
                raise InputError("api.bad_key")
        elif not is_loopback(request.url.hostname or ""):  # A web page can point its own name at 127.0.0.1.
            raise InputError("api.foreign_host")

    async def explain(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            key = "api.wrong_method" if error.status_code == 405 else "api.unknown_route"
            error = InputError(key, method=request.method, path=request.url.path)
        return _error_response(error)

    app = FastAPI(openapi_url=None, dependencies=[Depends(authorize)])
    service = _Service(model, max_requests)
    app.get("/v1/models")(service.models)
    app.get("/v1/models/{name:path}")(service.model)
    app.post("/v1/chat/completions")(service.chat)
    app.post("/v1/completions")(service.complete)
    app.add_exception_handler(ExplainedError, explain)
    app.add_exception_handler(HTTPException, explain)
    return app


class _Service:
    """Its methods run on the event loop, so the count of places needs no lock."""

    def __init__(self, model: ChatModel, max_requests: int) -> None:
        self._model = model
        self._name = model.trained.name
        folder = model.trained.folder
        created = int(folder.stat().st_mtime if folder.exists() else time.time())
        self._listing = {"id": self._name, "object": "model", "created": created, "owned_by": "tuneboard"}
        self._places = self._free_places = max_requests
        #: Templates, pictures and grammars are slow enough to hold up the streams, so they have a thread.
        self._preparing = ThreadPoolExecutor(1, "preparing")

    async def models(self) -> Response:
        return JSONResponse({"object": "list", "data": [self._listing]})

    async def model(self, name: str) -> Response:
        self._check_name(name)
        return JSONResponse(self._listing)

    async def chat(self, request: Request) -> Response:
        return await self._respond(request, ChatCompletion)

    async def complete(self, request: Request) -> Response:
        return await self._respond(request, TextCompletion)

    async def _respond(self, request: Request, kind: type[Completion[Any]]) -> Response:
        with ExitStack() as places:
            try:
                places.enter_context(self._taking(1))  # An overloaded server does not even read the request.
                completion = kind(self._model, parse_request(kind.Parameters, await _read_body(request)))
                self._check_name(completion.parameters.model or self._name)
                if completion.choice_count > self._places:
                    raise InputError("api.too_many_choices", key="n", limit=self._places)
                places.enter_context(self._taking(completion.choice_count - 1))
                await asyncio.wrap_future(self._preparing.submit(completion.prepare))
                if completion.parameters.stream:
                    return _EventStream(completion, places.pop_all().close)
                body = await _unless_client_leaves(completion.whole(), request.receive)
                return JSONResponse(body)
            except ClientDisconnect:
                return Response(status_code=_CLIENT_LEFT)
            except Exception as error:
                return _error_response(error)

    def _check_name(self, name: str) -> None:
        if name != self._name:
            raise InputError("api.unknown_model", key="model", name=name, served=self._name)

    @contextmanager
    def _taking(self, count: int) -> Iterator[None]:
        """Hold a place for each of `count` answers, or refuse at once."""
        if count > self._free_places:
            raise InputError("api.overloaded", limit=self._places)
        self._free_places -= count
        try:
            yield
        finally:
            self._free_places += count


class _EventStream(StreamingResponse):
    """Sends a completion's chunks as server-sent events, and calls `on_end` however that ends."""

    def __init__(self, completion: Completion[Any], on_end: Callable[[], None]) -> None:
        self._events = self._encoded(completion)
        super().__init__(self._events, media_type="text/event-stream", headers={"cache-control": "no-cache"})
        self._on_end = on_end

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Starlette may notice that a client has left only when it next sends, which a waiting request does not do.
        try:
            with suppress(ClientDisconnect, OSError):
                await _unless_client_leaves(self.stream_response(send), receive)
        finally:
            self._on_end()
            await self._events.aclose()

    @staticmethod
    async def _encoded(completion: Completion[Any]) -> AsyncGenerator[str]:
        try:
            async with aclosing(completion.chunks()) as chunks:
                async for chunk in chunks:
                    yield f"data: {json.dumps(chunk)}\n\n"
        except Exception as error:
            yield f"data: {json.dumps(error_reply(_explained(error))[1])}\n\n"
        yield "data: [DONE]\n\n"


async def _unless_client_leaves(work: Coroutine[Any, Any, Any], receive: Receive) -> Any:
    """Return the work's result. If the client leaves first, cancel the work and raise ClientDisconnect."""

    async def wait_for_disconnect() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, waiting = asyncio.create_task(work), asyncio.create_task(wait_for_disconnect())
    try:
        await asyncio.wait((working, waiting), return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        waiting.cancel()
        await asyncio.wait((working, waiting))
    if working.cancelled():
        raise ClientDisconnect
    return working.result()


async def _read_body(request: Request) -> bytes:
    # Any web page can make a browser post text/plain to loopback, but not JSON.
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise InputError("api.not_sent_as_json")
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_MB * 2**20:
            raise InputError("api.too_large", limit=MAX_BODY_MB)
    return bytes(body)


def _explained(error: Exception) -> ExplainedError:
    if isinstance(error, ExplainedError):
        return error
    if is_out_of_memory(error):
        return ExplainedError("api.out_of_memory")
    traceback.print_exception(error)
    return ExplainedError("api.crashed", reason=f"{type(error).__name__}: {first_line(error)}")


def _error_response(error: Exception) -> Response:
    status, body = error_reply(_explained(error))
    return JSONResponse(body, status, headers={"retry-after": "1"} if status in (429, 503) else None)
