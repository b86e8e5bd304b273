"""Follows one of a request's choices through the engine, and turns its tokens into text as they arrive."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tuneboard.data.rendering.replies import Reply
from tuneboard.generation.engine import Request, Token
from tuneboard.serving.chat_model import ChatModel

#: Reads decoded text, given whether it is complete. What it returns for a text is the start of that for a longer one.
Reader = Callable[[str, bool], Reply]


@dataclass(frozen=True)
class Delta:
    """What is new in a choice."""

    content: str
    reasoning: str
    tokens: list[Token]
    is_last: bool


class Choice:
    """Its attributes describe the whole choice once `deltas` has ended."""

    def __init__(
        self, model: ChatModel, request: Request, read: Reader, stop_texts: Sequence[str], after: Sequence[int] = ()
    ) -> None:
        """`after` are tokens that the text follows. Some tokenizers drop the space at the very start of a text."""
        self._after = list(after)
        self._model = model
        self.request = request
        self._read = read
        self._stop_texts = stop_texts
        self.reply = Reply("")
        self.finish_reason = "stop"
        #: The tokens of the text, and how many were sampled for it, which includes a stop token.
        self.tokens: list[Token] = []
        self.token_count = 0
        self.cached_tokens = 0

    async def deltas(self, streams: bool) -> AsyncGenerator[Delta]:
        """Generate, and yield the text as it grows, or without `streams` all at once. Closing this stops the model."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        sampled: list[Token] = []

        def wake(*_: object) -> None:
            with suppress(RuntimeError):  # The server has ended, and its loop with it.
                loop.call_soon_threadsafe(arrived.set)

        def on_token(token: Token) -> None:
            # This runs between two steps of the model, so the text is left to the event loop.
            sampled.append(token)
            if streams or self._stop_texts:
                wake()

        generation = self._model.engine.submit(self.request, on_token)
        generation.add_done_callback(wake)
        try:
            is_over = False
            while not is_over:
                await arrived.wait()
                arrived.clear()
                completion = generation.result() if generation.done() else None
                tokens = list(sampled)
                reply = self._reply_to(tokens, is_whole=completion is not None)
                met_stop_text = self._stop_offset(reply) is not None
                is_over = met_stop_text or completion is not None
                if met_stop_text:
                    tokens, reply = self._up_to_stop_text(tokens, reply)
                elif not completion:
                    reply = replace(reply, content=self._without_start_of_stop_text(reply.content))
                self.token_count, self.cached_tokens = len(tokens), generation.cached_tokens or 0
                if completion and not met_stop_text:
                    self.finish_reason, self.token_count = completion.finish_reason, len(completion.ids)
                if is_over or (streams and reply != self.reply):
                    yield self._advance(tokens, reply, is_over)
        finally:
            generation.cancel()

    def _advance(self, tokens: list[Token], reply: Reply, is_over: bool) -> Delta:
        content, reasoning = reply.content[len(self.reply.content) :], reply.reasoning[len(self.reply.reasoning) :]
        delta = Delta(content, reasoning, tokens[len(self.tokens) :], is_over)
        self.tokens = tokens
        self.reply = reply if is_over else Reply(self.reply.content + content, self.reply.reasoning + reasoning)
        return delta

    def _reply_to(self, tokens: list[Token], is_whole: bool) -> Reply:
        text = self._model.decode([*self._after, *(token.id for token in tokens)])
        text = text[len(self._model.decode(self._after)) :]
        # A character may take several tokens, and is decoded as U+FFFD until its last.
        return self._read(text if is_whole else text.rstrip("\ufffd"), is_whole)

    def _stop_offset(self, reply: Reply) -> int | None:
        """Return where the first stop text starts. Reasoning and the arguments of a call are not searched."""
        return min((reply.content.index(stop) for stop in self._stop_texts if stop in reply.content), default=None)

    def _up_to_stop_text(self, tokens: list[Token], reply: Reply) -> tuple[list[Token], Reply]:
        """Leave out the tokens that the model ran on for, so that the usage does not depend on timing."""

        def has_stop_text(count: int) -> bool:
            return self._stop_offset(self._reply_to(tokens[:count], is_whole=False)) is not None

        count = bisect_left(range(len(tokens)), True, key=has_stop_text)
        if count < len(tokens):
            reply = self._reply_to(tokens[:count], is_whole=False)
        return tokens[:count], Reply(reply.content[: self._stop_offset(reply)], reply.reasoning)

    def _without_start_of_stop_text(self, text: str) -> str:
        held = [length for stop in self._stop_texts for length in range(1, len(stop)) if text.endswith(stop[:length])]
        return text[: len(text) - max(held, default=0)]
