"""Read what a model wrote back into its words, its reasoning and its tool calls, in the model's own format.

transformers' `parse_response` needs a `response_template`. Few tokenizers have one, and it does not describe a
template that was replaced or completed for training. So the format is learned from the chat template itself.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tuneboard.data.reasoning import THINK
from tuneboard.data.records import Turn, UnusableRowError
from tuneboard.data.rendering.call_formats import CallFormat, Function, Parameters, formats_to_try, is_bare
from tuneboard.data.rendering.preludes import probe_call, probe_tool
from tuneboard.data.rendering.template import ChatTemplate, Tools

_QUESTION: Turn = {"role": "user", "content": "Hello"}


@dataclass(frozen=True)
class Reply:
    content: str
    reasoning: str = ""
    #: Each call as a turn holds it: {"type": "function", "function": {"name": ..., "arguments": {...}}}.
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    #: Whether the model began a call that cannot be read. The text of that call stays in `content`.
    has_malformed_call: bool = False

    def turn(self) -> Turn:
        """Return the reply as the assistant's turn of a conversation."""
        optional = {"reasoning_content": self.reasoning, "tool_calls": self.tool_calls}
        return {"role": "assistant", "content": self.content, **{key: part for key, part in optional.items() if part}}


class ReplyParser:
    """Parses the completions of one model. `Renderer.replies` makes it."""

    def __init__(self, template: ChatTemplate) -> None:
        self._template = template
        self._openings = (template.channel.opening.strip(), THINK.opening.strip())
        self._closing = template.channel.closing.strip()
        # A closing of several tokens goes on to announce words. Before a call, only its first token is written.
        first_token = template.control.pattern.match(self._closing)
        self._closings = (self._closing, first_token[0] if first_token else self._closing, THINK.closing.strip())

    @property
    def reads_calls(self) -> bool:
        """Say whether this template's calls can be read back. If not, they stay in `content` as text."""
        return self._format is not None

    def parse(self, prompt: str, text: str, tools: Tools = None, calls: bool = True) -> Reply:
        """Parse a finished completion. No text makes this fail.

        `text` is decoded with its special tokens but without its stop token. `prompt` is the text that it follows,
        which may have opened the reasoning. `tools` gives the arguments their types in formats that have none. With
        `calls` off, a call stays in `content` as text.
        """
        reasoning, rest = self._split_reasoning(prompt, text)
        if rest is None:
            return Reply("", reasoning.strip())
        if not (calls and self._format):
            return Reply(self._words(rest), reasoning.strip())
        pieces, functions, is_malformed = self._format.read(rest, _parameters(tools))
        content = "\n".join(filter(None, map(self._words, pieces)))
        tool_calls = [{"type": "function", "function": function} for function in functions]
        return Reply(content, reasoning.strip(), tool_calls, is_malformed and not is_bare(self._format))

    def parse_so_far(self, prompt: str, text: str, tools: Tools = None, calls: bool = True) -> Reply:
        """Return the part of an unfinished completion that is safe to stream. It has no calls; `parse` gives those.

        Its `content` and `reasoning` are the start of those of any longer text, so a stream sends what is new in each.
        """
        before, after = self._template.around_words
        if any(markup.strip().startswith(text.strip()) for markup in (*self._openings, before)):
            return Reply("")
        reasoning, rest = self._split_reasoning(prompt, text)
        if rest is None:
            return Reply("", _without_unfinished(reasoning, self._closings).strip())
        if self._closing.removeprefix(self._closings[1]).startswith(rest.strip()):
            return Reply("", reasoning.strip())
        starts: tuple[str, ...] = ()
        if calls and self._format:
            starts = self._format.starts
            head = re.search(self._format.head, rest) if tools or not is_bare(self._format) else None
            rest = rest[: head.start()] if head else rest
        words = self._words(rest)
        words = words[: min((words.index(start) for start in starts if start in words), default=len(words))]
        return Reply(_without_unfinished(words, (*starts, after)).strip(), reasoning.strip())

    def _split_reasoning(self, prompt: str, text: str) -> tuple[str, str | None]:
        """Return the reasoning and the text after it, which is None while the reasoning has not ended."""
        start = text.lstrip()
        opening = next((opening for opening in self._openings if start.startswith(opening)), "")
        if not opening and not prompt.rstrip().endswith(self._openings[0]):
            return "", text
        inside = start.removeprefix(opening)
        closing = re.search("|".join(map(re.escape, self._closings)), inside)
        return (inside[: closing.start()], inside[closing.end() :]) if closing else (inside, None)

    def _words(self, text: str) -> str:
        """Return a piece of text without the template's markup."""
        before, after = self._template.around_words
        text = text.strip().removeprefix(before.strip()).removesuffix(after)
        return (re.sub(self._format.markup, "", text) if self._format else text).strip()

    @cached_property
    def _format(self) -> CallFormat | None:
        """Return the format that reads back a call which the template has written, and leaves nothing else."""
        call, tools = probe_call("look_up", "ProbeKey"), [probe_tool("look_up")]
        turns = [_QUESTION, {"role": "assistant", "content": "", "tool_calls": [call]}]
        try:
            answer = self._template.closed_with(self._template.answer(turns, tools, 1, self._template.render), "")
        except UnusableRowError:
            return None
        written = answer.text[answer.start :]
        written = self._split_reasoning(answer.text[: answer.start], written)[1] or written
        before, after = self._template.around_words
        written = written.strip().removeprefix(before.strip()).removesuffix(after)
        expected: list[Function] = [call["function"]]
        for candidate in formats_to_try(written):
            pieces, functions, _ = candidate.read(written, _parameters(tools))
            if functions == expected and not any(re.sub(candidate.markup, "", piece).strip() for piece in pieces):
                return candidate
        return None


def _parameters(tools: Tools) -> Parameters:
    found = {}
    for tool in tools or ():
        function = tool.get("function", tool)
        schema = function.get("parameters")
        properties = schema.get("properties") if isinstance(schema, dict) else None
        found[function["name"]] = properties if isinstance(properties, dict) else {}
    return found


def _without_unfinished(text: str, marks: Iterable[str]) -> str:
    """Cut off the end of a text where it may be the start of one of the marks, or of a character."""
    text = text.rstrip("\ufffd")
    lengths = [length for mark in marks for length in range(1, len(mark) + 1) if text.endswith(mark[:length])]
    return text[: len(text) - max(lengths, default=0)]
