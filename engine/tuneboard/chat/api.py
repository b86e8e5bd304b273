"""/v1/models and /v1/chat/completions, as OpenAI's clients expect them. Requests are answered one at a time."""

import asyncio
import json
import secrets
import threading
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse

from tuneboard.chat.api_request import ChatRequest, parse_request
from tuneboard.chat.model import Answer, ChatModel
from tuneboard.config.hosts import is_loopback
from tuneboard.messages import ExplainedError, InputError

MAX_BODY_MB = 16


class _Refusal(InputError):
    def __init__(self, status: int, key: str, /, **values: object) -> None:
        super().__init__(key, **values)
        self.status = status


def build_api(model: ChatModel, api_key: str | None) -> FastAPI:
    def admit(request: Request) -> None:
        if api_key:
            if not secrets.compare_digest(
                request.headers.get("authorization", "").encode(), f"Bearer {api_key}".encode()
            ):
                raise _Refusal(401, "api.bad_key")
        elif not is_loopback(request.url.hostname or ""):  # a web page that points its own name at 127.0.0.1
            raise _Refusal(403, "api.foreign_host")

    app = FastAPI(openapi_url=None, dependencies=[Depends(admit)])
    service = _Service(model)
    app.get("/v1/models")(service.models)
    app.post("/v1/chat/completions")(service.complete)

    @app.exception_handler(ExplainedError)
    def explain(_: Request, error: ExplainedError) -> Response:
        status = error.status if isinstance(error, _Refusal) else 400 if isinstance(error, InputError) else 500
        return JSONResponse(_error_body(error), status)

    return app


class _Service:
    def __init__(self, model: ChatModel) -> None:
        self._model = model
        self._name = model.trained.name
        self._created = int(folder.stat().st_mtime if (folder := model.trained.folder).exists() else time.time())
        self._model_thread = ThreadPoolExecutor(1)

    def models(self) -> Response:
        listed = {"id": self._name, "object": "model", "created": self._created, "owned_by": "tuneboard"}
        return JSONResponse({"object": "list", "data": [listed]})

    async def complete(self, request: Request) -> Response:
        asked = parse_request(await _read_body(request))
        if asked.model not in (None, self._name):
            raise _Refusal(404, "api.unknown_model", key="model", name=asked.model, served=self._name)
        prompt = await asyncio.wrap_future(self._model_thread.submit(self._model.prompt, asked.messages))
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": self._name}
        if asked.stream:
            return StreamingResponse(self._events(asked, prompt, head), media_type="text/event-stream")
        async with aclosing(self._pieces(asked, prompt)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Answer):
                    message = {"role": "assistant", "content": piece.text}
                    choices = [{"index": 0, "message": message, "finish_reason": piece.ending}]
                    body = {**head, "object": "chat.completion", "choices": choices, "usage": _usage(prompt, piece)}
                    return JSONResponse(body)
                if await request.is_disconnected():
                    break
        return Response(status_code=499)

    async def _events(self, asked: ChatRequest, prompt: list[int], head: dict[str, Any]) -> AsyncIterator[str]:
        def chunk(delta: dict[str, str], ending: str | None = None) -> str:
            return _event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]})

        head = {**head, "object": "chat.completion.chunk"}
        yield chunk({"role": "assistant", "content": ""})
        try:
            async with aclosing(self._pieces(asked, prompt)) as pieces:
                async for piece in pieces:
                    yield chunk({}, piece.ending) if isinstance(piece, Answer) else chunk({"content": piece})
                    if isinstance(piece, Answer) and asked.stream_usage:
                        yield _event({**head, "choices": [], "usage": _usage(prompt, piece)})
        except ExplainedError as error:
            yield _event(_error_body(error))
        yield "data: [DONE]\n\n"

    async def _pieces(self, asked: ChatRequest, prompt: list[int]) -> AsyncGenerator[str | Answer]:
        """The text as it is written, then the whole answer. The model stops when this is closed."""
        loop, abandoned = asyncio.get_running_loop(), threading.Event()
        texts: asyncio.Queue[str | None] = asyncio.Queue()

        def on_text(text: str) -> None:
            if not abandoned.is_set():
                loop.call_soon_threadsafe(texts.put_nowait, text)

        def write() -> Answer:
            return self._model.answer(prompt, asked.sampling, on_text, abandoned.is_set, stop_texts=asked.stop_texts)

        writing = loop.run_in_executor(self._model_thread, write)
        writing.add_done_callback(lambda _: texts.put_nowait(None))
        try:
            while (text := await texts.get()) is not None:
                yield text
            yield await writing
        finally:
            abandoned.set()


async def _read_body(request: Request) -> bytes:
    # Any web page can make a browser post text/plain to loopback, but not JSON.
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise _Refusal(415, "api.not_json")
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_MB * 2**20:
            raise _Refusal(413, "api.too_large", limit=MAX_BODY_MB)
    return bytes(body)


def _usage(prompt: list[int], answer: Answer) -> dict[str, int]:
    total = len(prompt) + answer.tokens
    return {"prompt_tokens": len(prompt), "completion_tokens": answer.tokens, "total_tokens": total}


def _error_body(error: ExplainedError) -> dict[str, Any]:
    kind = "invalid_request_error" if isinstance(error, InputError) else "server_error"
    return {"error": {"message": str(error), "type": kind, "param": error.message.values.get("key"), "code": None}}


def _event(body: dict[str, Any]) -> str:
    return f"data: {json.dumps(body)}\n\n"
