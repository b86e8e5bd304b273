"""Answers one request for a chat or a text completion, as a whole body or as chunks, in OpenAI's shapes."""

import asyncio
import json
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from itertools import accumulate
from typing import Any, ClassVar, Generic, TypeVar

from tuneboard.config.inference_options import Sampling
from tuneboard.data.answer_checks import matches_schema
from tuneboard.data.rendering.replies import Reply
from tuneboard.generation.constraints import Constraint
from tuneboard.generation.engine import Request, Token
from tuneboard.messages import InputError
from tuneboard.serving.chat_model import ChatModel
from tuneboard.serving.choices import Choice
from tuneboard.serving.protocol import ChatParameters, CompletionParameters, Parameters, blaming

Body = dict[str, Any]
_Parameters = TypeVar("_Parameters", bound=Parameters)
#: JSON has no infinity, and OpenAI gives this for a token that is all but impossible.
_LOWEST_LOGPROB = -9999.0
#: So many tokens of a prompt are decoded with its completion, which is enough for a whole character.
_CONTEXT_TOKENS = 4


class Completion(ABC, Generic[_Parameters]):
    """One request. `prepare` is slow and raises what is wrong with it. After that, call `whole` or `chunks`."""

    Parameters: ClassVar[type[Parameters]]
    #: The start of the reply's id, its `object`, and that of a chunk.
    _names: ClassVar[tuple[str, str, str]]

    def __init__(self, model: ChatModel, parameters: _Parameters) -> None:
        self._model = model
        self.parameters = parameters
        self._choices: list[Choice] = []
        self._prompt_tokens = 0
        identity = f"{self._names[0]}-{uuid.uuid4().hex}"
        self._envelope = {"id": identity, "created": int(time.time()), "model": model.trained.name}

    @property
    def choice_count(self) -> int:
        return self.parameters.n

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    def _whole_choice(self, index: int) -> Body: ...

    @abstractmethod
    def _chunks_of(self, index: int) -> AsyncGenerator[Body]:
        """Generate a choice, and yield its part of each chunk."""

    async def whole(self) -> Body:
        async with aclosing(self._all_chunks()) as chunks:
            async for _ in chunks:
                pass
        choices = [{"index": index, **self._whole_choice(index)} for index in range(len(self._choices))]
        return {**self._envelope, "object": self._names[1], "choices": choices, "usage": self._usage()}

    async def chunks(self) -> AsyncGenerator[Body]:
        envelope = {**self._envelope, "object": self._names[2]}
        no_usage_yet = {"usage": None} if self.parameters.streams_usage else {}
        async with aclosing(self._all_chunks()) as chunks:
            async for choice in chunks:
                yield {**envelope, "choices": [choice], **no_usage_yet}
        if self.parameters.streams_usage:
            yield {**envelope, "choices": [], "usage": self._usage()}

    async def _all_chunks(self) -> AsyncGenerator[Body]:
        """Generate all choices at once, and yield their chunks as they come. If one fails, the others end too."""
        arrivals: asyncio.Queue[Body | asyncio.Task[None]] = asyncio.Queue()

        async def follow(index: int) -> None:
            async with aclosing(self._chunks_of(index)) as chunks:
                async for chunk in chunks:
                    arrivals.put_nowait({"index": index, **chunk})

        tasks = {asyncio.create_task(follow(index)) for index in range(len(self._choices))}
        for task in tasks:
            task.add_done_callback(arrivals.put_nowait)
        try:
            while tasks:
                arrival = await arrivals.get()
                if isinstance(arrival, dict):
                    yield arrival
                else:
                    tasks.remove(arrival)
                    arrival.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _usage(self) -> Body:
        written = sum(choice.token_count for choice in self._choices)
        # The `n` choices of a prompt count it once.
        cached = sum(choice.cached_tokens for choice in self._choices[:: self.parameters.n])
        return {
            "prompt_tokens": self._prompt_tokens,
            "completion_tokens": written,
            "total_tokens": self._prompt_tokens + written,
            "prompt_tokens_details": {"cached_tokens": min(cached, self._prompt_tokens)},
        }

    def _sampling(self, prompt: list[int], limit: int | None, choice: int) -> Sampling:
        return self.parameters.sampling(self._model.room(prompt, limit or Sampling().max_new_tokens), choice)


class ChatCompletion(Completion[ChatParameters]):
    Parameters = ChatParameters
    _names = ("chatcmpl", "chat.completion", "chat.completion.chunk")

    def prepare(self) -> None:
        asked, model = self.parameters, self._model
        shown, allowed, self._must_call = asked.tool_rule()
        self._tools = [tool.for_template for tool in shown]
        self._allowed = {tool.function.name: tool for tool in allowed}
        if shown and not model.renderer.replies.reads_calls:
            raise InputError("api.no_call_format", key="tools")
        with blaming("messages"):
            self._prompt_text, prompt = model.rendered(asked.turns(), self._tools or None)
        self._prompt_tokens = len(prompt)

        constraint = None
        if self._must_call or asked.answer_schema:
            constraint = self._constraint(list(self._allowed), None if self._must_call else asked.answer_schema)
        strict = [name for name, tool in self._allowed.items() if tool.function.strict]
        self._strict_constraints = {name: self._constraint([name]) for name in strict}
        limit = asked.max_completion_tokens or asked.max_tokens
        for index in range(asked.n):
            sampling = self._sampling(prompt, limit, index)
            request = Request(prompt, sampling, constraint=constraint, top_logprobs=asked.top_logprobs)
            self._choices.append(Choice(model, request, self._read, asked.stop_texts))
        self._calls: dict[int, list[Body]] = {}

    def _constraint(self, tool_names: list[str], answer_schema: Body | None = None) -> Constraint:
        tools = {name: self._allowed[name].arguments_schema for name in tool_names}
        with blaming("response_format" if answer_schema else "tools"):
            return self._model.grammars.constraint(answer_schema, tools, self.parameters.allows_several_calls)

    def _read(self, text: str, is_whole: bool) -> Reply:
        replies = self._model.renderer.replies
        parse = replies.parse if is_whole else replies.parse_so_far
        reply = parse(self._prompt_text, text, self._tools, calls=bool(self._tools))
        if self._must_call and reply.tool_calls:
            # A model that may write nothing but calls sometimes repeats one, even until it is cut off in the middle.
            calls = [call for place, call in enumerate(reply.tool_calls) if call not in reply.tool_calls[:place]]
            return replace(reply, content="" if reply.has_malformed_call else reply.content, tool_calls=calls)
        # The parser trims, but where there is no markup, the white space is part of what the model said.
        if reply.reasoning or not text.lstrip().startswith(reply.content):
            return reply
        if is_whole and reply.content == text.strip():
            return replace(reply, content=text)
        return (
            replace(reply, content=text[: len(text) - len(text.lstrip())] + reply.content) if reply.content else reply
        )

    async def _chunks_of(self, index: int) -> AsyncGenerator[Body]:
        choice = self._choices[index]

        def chunk(delta: Body, tokens: list[Token] | None = None, finish_reason: str | None = None) -> Body:
            return {"delta": delta, "logprobs": self._logprobs(tokens or []), "finish_reason": finish_reason}

        yield chunk({"role": "assistant", "content": ""})
        async with aclosing(choice.deltas(self.parameters.stream)) as deltas:
            async for delta in deltas:
                texts = {"reasoning_content": delta.reasoning, "content": delta.content}
                if self.parameters.stream and (delta.reasoning or delta.content or delta.tokens):
                    yield chunk({key: text for key, text in texts.items() if text}, delta.tokens)
        self._calls[index] = list(map(_call_body, await self._checked_calls(choice)))
        for number, call in enumerate(self._calls[index]):
            yield chunk({"tool_calls": [{"index": number, **call}]})
        yield chunk({}, finish_reason=self._finish_reason(index))

    async def _checked_calls(self, choice: Choice) -> list[Body]:
        """Return the choice's calls. If one breaks a strict tool's schema, that call is generated again, held to it."""
        calls = choice.reply.tool_calls if self.parameters.allows_several_calls else choice.reply.tool_calls[:1]
        checked: list[Body] = []
        for call in calls:
            name = call["function"]["name"]
            if self._breaks_schema(call):
                again = Choice(
                    self._model, replace(choice.request, constraint=self._strict_constraints[name]), self._read, ()
                )
                async with aclosing(again.deltas(streams=False)) as deltas:
                    await anext(deltas)
                choice.token_count += again.token_count
                # The model starts over, so its first calls of this tool stand for those that are kept already.
                place = sum(earlier["function"]["name"] == name for earlier in checked)
                redone = again.reply.tool_calls[place : place + 1]
                if not redone or self._breaks_schema(redone[0]):
                    raise InputError("api.call_failed", key="tools", text=json.dumps(call["function"])[:300])
                call = redone[0]
            checked.append(call)
        if self._must_call and not checked and choice.finish_reason != "length":
            raise InputError("api.call_failed", key="tool_choice", text=choice.reply.content[:300])
        return checked

    def _breaks_schema(self, call: Body) -> bool:
        name, arguments = call["function"]["name"], json.dumps(call["function"]["arguments"]).replace("<", "\\u003c")
        return name in self._strict_constraints and not matches_schema(arguments, self._allowed[name].arguments_schema)

    def _finish_reason(self, index: int) -> str:
        reason = self._choices[index].finish_reason
        return "length" if reason != "stop" else "tool_calls" if self._calls[index] else "stop"

    def _whole_choice(self, index: int) -> Body:
        choice, calls = self._choices[index], self._calls[index]
        message: Body = {"role": "assistant", "content": choice.reply.content, "refusal": None}
        if choice.reply.reasoning:
            message["reasoning_content"] = choice.reply.reasoning
        if calls:
            message |= {"content": choice.reply.content or None, "tool_calls": calls}
        logprobs = self._logprobs(choice.tokens)
        return {"message": message, "logprobs": logprobs, "finish_reason": self._finish_reason(index)}

    def _logprobs(self, tokens: list[Token]) -> Body | None:
        def entry(token_id: int, logprob: float) -> Body:
            spelled = self._model.token_bytes(token_id)
            return {"token": spelled.decode(errors="replace"), "bytes": list(spelled), "logprob": _finite(logprob)}

        if not self.parameters.logprobs:
            return None
        content = [
            entry(token.id, token.logprob) | {"top_logprobs": [entry(*top) for top in token.top]} for token in tokens
        ]
        return {"content": content, "refusal": None}


class TextCompletion(Completion[CompletionParameters]):
    """Continues raw text. No chat template or system prompt is applied, and nothing is parsed."""

    Parameters = CompletionParameters
    _names = ("cmpl", "text_completion", "text_completion")

    @property
    def choice_count(self) -> int:
        return self.parameters.n * len(self.parameters.prompts())

    def prepare(self) -> None:
        asked, model = self.parameters, self._model
        self._prompt_texts = []
        for given in asked.prompts():
            with blaming("prompt"):
                prompt = model.raw_prompt(given)
            self._prompt_tokens += len(prompt)
            for index in range(asked.n):
                sampling = self._sampling(prompt, asked.max_tokens, index)
                request = Request(prompt, sampling, top_logprobs=asked.logprobs or 0)
                self._choices.append(
                    Choice(model, request, _as_it_is, asked.stop_texts, after=prompt[-_CONTEXT_TOKENS:])
                )
                self._prompt_texts.append(given if isinstance(given, str) else model.decode(given))

    async def _chunks_of(self, index: int) -> AsyncGenerator[Body]:
        choice, prompt = self._choices[index], self._prompt_texts[index]
        echo, offset = prompt if self.parameters.echo else "", len(prompt)
        async with aclosing(choice.deltas(self.parameters.stream)) as deltas:
            async for delta in deltas:
                finish_reason = self._finish_reason(index) if delta.is_last else None
                logprobs = self._logprobs(delta.tokens, offset)
                yield {"text": echo + delta.content, "logprobs": logprobs, "finish_reason": finish_reason}
                if logprobs:
                    offset += sum(map(len, logprobs["tokens"]))
                echo = ""

    def _finish_reason(self, index: int) -> str:
        return "stop" if self._choices[index].finish_reason == "stop" else "length"

    def _whole_choice(self, index: int) -> Body:
        choice, prompt = self._choices[index], self._prompt_texts[index]
        text = (prompt if self.parameters.echo else "") + choice.reply.content
        logprobs = self._logprobs(choice.tokens, len(prompt))
        return {"text": text, "logprobs": logprobs, "finish_reason": self._finish_reason(index)}

    def _logprobs(self, tokens: list[Token], offset: int) -> Body | None:
        """Return the old API's form, in which `text_offset` counts characters from the start of the prompt."""
        if self.parameters.logprobs is None:
            return None
        texts = [self._token_text(token.id) for token in tokens]
        # Parts of characters are all spelled alike, and the likeliest of them comes last so that it stays.
        tops = [[*reversed(token.top), (token.id, token.logprob)] for token in tokens]
        return {
            "tokens": texts,
            "token_logprobs": [_finite(token.logprob) for token in tokens],
            "top_logprobs": [{self._token_text(other): _finite(value) for other, value in top} for top in tops],
            "text_offset": list(accumulate(map(len, texts), initial=offset))[:-1],
        }

    def _token_text(self, token_id: int) -> str:
        return self._model.token_bytes(token_id).decode(errors="replace")


def _as_it_is(text: str, _is_whole: bool) -> Reply:
    return Reply(text)


def _call_body(call: Body) -> Body:
    arguments = json.dumps(call["function"]["arguments"], ensure_ascii=False)
    function = {"name": call["function"]["name"], "arguments": arguments}
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


def _finite(logprob: float) -> float:
    return max(logprob, _LOWEST_LOGPROB)
