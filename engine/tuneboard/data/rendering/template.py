"""A chat template at the level of text: the prompt that it gives, and what a model must write after that prompt.

Templates are written to build prompts, and many render a finished answer otherwise than a model would write it. So an
answer is always the *served* prompt, continued. All that is known about a template comes from rendering made-up chats.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tuneboard.data.reasoning import (
    CHANNELS,
    THINK,
    Channel,
    channel_named_in,
    reasoning_of,
    with_reasoning_apart,
    without_reasoning,
)
from tuneboard.data.records import Turn, UnusableRowError
from tuneboard.data.rendering.control_text import ControlText, common_length
from tuneboard.data.rendering.preludes import TEMPLATE_ERRORS, completed_templates, probe_call, probe_tool
from tuneboard.messages import InputError, first_line

Tools = list[dict[str, Any]] | None
#: Renders turns and tools, with or without the prompt for the next answer.
Render = Callable[[list[Turn], Tools, bool], str]

PLACEHOLDER = "\U0010fffdanswer\U0010fffd"
_REASONING = "\U0010fffdreasoning\U0010fffd"
_QUESTION: Turn = {"role": "user", "content": "Hello"}
_BLANK: Turn = {"role": "assistant", "content": PLACEHOLDER}
_CALL: Turn = {"role": "assistant", "content": "", "tool_calls": [probe_call("look_up", "ProbeKey")]}
_RESULT: Turn = {"role": "tool", "content": "ProbeResult"}
_TOOLS = [probe_tool("look_up")]


@dataclass(frozen=True)
class Answer:
    """Says where one assistant turn is in the rendered text."""

    turn: int
    #: text[:start] is the prompt that serving sends, and text[start:end] is the answer with its end token.
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class _Ending:
    """How the template ends one kind of answer."""

    token: str
    #: If the template writes nothing after the answer, this is what it writes next, through `token`.
    from_next_turn: str = ""


class ChatTemplate:
    def __init__(self, tokenizer: Any, thinking: bool, markers: Sequence[str], typed_tokens: Sequence[str]) -> None:
        """Complete the tokenizer's template with preludes, and refuse one that is broken.

        `markers` and `typed_tokens` are as for `ControlText`.
        """
        #: The template as it was given, without the preludes that are added here.
        self.given = tokenizer.chat_template
        tokenizer.chat_template, self._for_plain_chats = completed_templates(tokenizer)
        self._tokenizer = tokenizer
        self._thinking = thinking
        self._probe = self._render_probe()
        self.control = ControlText(tokenizer, [*self._turn_markers(), *markers], typed_tokens)
        self._text_ending = self._find_text_ending()
        self._channel = self._find_channel()

    @property
    def end_token(self) -> str:
        """Return the token that ends an answer in words."""
        return self._text_ending.token

    @property
    def call_end_token(self) -> str:
        """Return the token that ends an answer which calls tools."""
        return self._call_ending.token

    @property
    def channel(self) -> Channel:
        """Return the text that the model writes before and after its reasoning."""
        return self._channel

    @property
    def ends_with_next_turn(self) -> bool:
        """Say whether the token that ends an answer is the one that opens the next turn."""
        return bool(self._text_ending.from_next_turn)

    def render(self, turns: list[Turn], tools: Tools, prompt: bool, thinking: bool | None = None) -> str:
        is_plain = not tools and not any("tool_calls" in turn or "reasoning_content" in turn for turn in turns)
        options = {
            "add_generation_prompt": prompt,
            "enable_thinking": self._thinking if thinking is None else thinking,
            "chat_template": self._for_plain_chats if is_plain else None,
        }
        try:
            return str(self._tokenizer.apply_chat_template(turns, tools=tools or None, tokenize=False, **options))
        except TEMPLATE_ERRORS as error:
            raise UnusableRowError("unusable.template_refused", reason=first_line(error)) from error

    def with_known_reasoning(self, turn: Turn) -> Turn:
        """Return the turn with its reasoning where the template looks for it, or without any if thinking is off."""
        if turn["role"] != "assistant":
            return turn
        turn = {**turn, "content": self.with_think_tags(turn["content"])}
        if not self._thinking:
            return without_reasoning(turn)
        is_inline = "</think>" in turn["content"] and not turn.get("reasoning_content")
        # Such a turn stays as it is, since that is how other programs hand it to the template.
        if is_inline and self._understands_think_tags:
            return turn
        return with_reasoning_apart(turn)

    def answer(self, turns: list[Turn], tools: Tools, index: int, render: Render) -> Answer:
        """Locate an answer: it runs from the end of its prompt through its end token. `render` also writes media."""
        turn = turns[index]
        prompt = render(turns[:index], tools, True)
        written = self._continuation(prompt, render(turns[: index + 1], tools, False), turn)
        if written is None:
            written = self._written_alone(prompt, turn, tools)

        ending = self._call_ending if turn.get("tool_calls") else self._text_ending
        if ending.from_next_turn:
            written += ending.from_next_turn
        elif ending.token not in written:
            written = written.rstrip() + ending.token
        end = written.rindex(ending.token) + len(ending.token)
        return Answer(index, prompt + written, len(prompt), len(prompt) + end)

    def closed_with(self, answer: Answer, token: str) -> Answer:
        """Return the answer with another end token in place of the template's."""
        own = self.end_token if answer.text.endswith(self.end_token, 0, answer.end) else self.call_end_token
        text = answer.text[: answer.end - len(own)] + token
        return replace(answer, text=text, end=len(text))

    @cached_property
    def around_words(self) -> tuple[str, str]:
        """Return the markup that a model writes before and after a plain answer, such as an empty think block."""
        answer = self.closed_with(self.answer([_QUESTION, _BLANK], None, 1, self.render), "")
        before, _, after = answer.text[answer.start :].partition(PLACEHOLDER)
        return before if before.strip() else "", after.strip()

    def readable(self, prompt: str, written: str) -> str:
        """Return what a model wrote after a prompt as people read it: any reasoning in think tags, then the answer."""
        if self._opens_reasoning(prompt) and self._channel.closing.strip() in written:
            written = self._channel.opening + written.lstrip()
        text = self.with_think_tags(written).rstrip().removesuffix(self.around_words[1])
        reasoning, words = THINK.split(text) or (None, "")
        if reasoning == "":
            return words
        opening = self._channel.opening.strip()
        if text.lstrip().startswith(opening):  # It may have been cut off before the channel closed.
            return "<think>" + text.lstrip().removeprefix(opening)
        return text

    def with_think_tags(self, text: str) -> str:
        """Respell reasoning in the model's own channel with think tags, which the rest of the program knows."""
        if self._channel.opening.strip() == "<think>":
            return text
        parts = self._channel.split(text)
        return THINK.around(parts[0]) + parts[1] if parts else text.removeprefix(self.around_words[0])

    def is_rendered_chat(self, text: str) -> bool:
        """Say whether raw text is a whole chat that is already in this template's format."""
        first_markers, answer_marker = self._chat_markers
        return text.lstrip().startswith(first_markers) and answer_marker in "".join(text.split())

    # What a model writes

    def _continuation(self, prompt: str, text: str, turn: Turn) -> str | None:
        """Return the rendered text after the prompt, or None if a model could not write the turn so."""
        if not text.startswith(prompt):
            return None
        written, reasoning = text[len(prompt) :], reasoning_of(turn)
        if self._opens_reasoning(prompt):
            opens_again = written.lstrip().startswith(self._channel.opening.strip())
            is_in_channel = self._channel.closing.strip() in written and not opens_again
        else:
            is_in_channel = not reasoning or self._channel.opening.strip() in written
        return written if is_in_channel and reasoning in written else None

    def _written_alone(self, prompt: str, turn: Turn, tools: Tools) -> str:
        """Work out what follows the prompt from a chat with only this answer, where no history is in the way."""
        short_prompt = self.render([_QUESTION], tools, True)
        if self._channel_state(short_prompt) == self._channel_state(prompt):
            written = self._continuation(short_prompt, self.render([_QUESTION, turn], tools, False), turn)
            if written is not None:
                return written

        text = self.render([_QUESTION, without_reasoning(turn)], tools, False)
        before_words = self.render([_QUESTION, _BLANK], tools, False).partition(PLACEHOLDER)[0]
        words = text[common_length(text, before_words) :]
        reasoning = reasoning_of(turn)
        if self._opens_reasoning(prompt):
            return reasoning + self._channel.closing + words
        return self._channel.around(reasoning) + words if reasoning else words

    def _opens_reasoning(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self._channel.opening.strip())

    def _channel_state(self, prompt: str) -> tuple[bool, bool]:
        return self._opens_reasoning(prompt), prompt.rstrip().endswith(self._channel.closing.strip())

    # What made-up chats show

    def _render_probe(self, *later_turns: Turn) -> str:
        """Render a made-up chat, from which the template's markers are read. Refuse a broken template."""
        try:
            text = self.render([_QUESTION, _BLANK, *later_turns], None, prompt=False)
        except UnusableRowError as error:
            raise InputError("template.broken", reason=error.message.values["reason"]) from error
        if PLACEHOLDER not in text:
            raise InputError("template.leaves_out_answers")
        if "Hello" not in text:
            raise InputError("account.template_leaves_out_prompts")
        return text

    def _turn_markers(self) -> list[str]:
        """Return the added tokens that open and close turns, except thinking tags, which data may hold."""
        added = self._tokenizer.get_added_vocab()
        return [name for name in added if name[0] in "<[" and name in self._probe and "think" not in name]

    def _find_text_ending(self) -> _Ending:
        closing = self._probe.partition(PLACEHOLDER)[2]
        before_next_question = self._render_probe(_QUESTION).partition(PLACEHOLDER)[2].partition("Hello")[0]
        # An EOS that closes every answer wins over a marker before it. One that only closes the whole text does not.
        eos = self._tokenizer.eos_token
        if eos in closing and eos in before_next_question:
            return _Ending(eos)
        control_tokens = self.control.pattern.findall(closing)
        if control_tokens:
            closes_every_answer = before_next_question.startswith(closing)
            is_only_tokens = not self.control.pattern.sub("", closing).strip()
            return _Ending(control_tokens[-1 if closes_every_answer and is_only_tokens else 0])
        added = [name for name in self._tokenizer.get_added_vocab() if name.strip() and name in closing]
        if added:
            return _Ending(min(added, key=closing.index))
        next_turn = "" if closing.strip() else before_next_question[common_length(closing, before_next_question) :]
        return self._ending_in(next_turn) or _Ending(eos)

    @cached_property
    def _call_ending(self) -> _Ending:
        with suppress(UnusableRowError):
            text = self.render([_QUESTION, _CALL], _TOOLS, False)
            closing = text.rpartition("ProbeKey")[2]
            if self.ends_with_next_turn:
                before_result = self.render([_QUESTION, _CALL, _RESULT], _TOOLS, True).rpartition("ProbeKey")[2]
                return self._ending_in(before_result[common_length(closing, before_result) :]) or self._text_ending
            last_token = re.search(rf"(?:{self.control.pattern.pattern})(?=\s*\Z)", closing)
            if last_token and self.end_token not in closing:
                return _Ending(last_token[0])
        return self._text_ending

    def _ending_in(self, next_turn: str) -> _Ending | None:
        token = self.control.pattern.search(next_turn)
        return _Ending(token[0], next_turn[: token.end()]) if token else None

    def _find_channel(self) -> Channel:
        """Read the channel from where the template puts reasoning, or else from the tags that its source mentions."""
        with suppress(UnusableRowError):
            text = self.render([_QUESTION, {**_BLANK, "reasoning_content": _REASONING}], None, False, thinking=True)
            before, found, after = text.partition(_REASONING)
            closing, precedes_answer, _ = after.partition(PLACEHOLDER)
            tags = (channel.opening.strip() for channel in CHANNELS)
            tag = next((tag for tag in tags if before.rstrip().endswith(tag)), None)
            prompt = self.render([_QUESTION], None, True, thinking=True)
            opening = before[before.rindex(tag) if tag else common_length(before, prompt) :]
            if found and precedes_answer and opening.strip() and closing.strip():
                return Channel(opening, closing)
        return channel_named_in(str(self._tokenizer.chat_template))

    @cached_property
    def _understands_think_tags(self) -> bool:
        """Say whether the template treats a think block in an answer's text as the reasoning that it is."""
        if self.control.pattern.search(THINK.around("")):  # The data's tags would be masked.
            return False
        with suppress(UnusableRowError):
            inline = self.render(
                [_QUESTION, {**_BLANK, "content": THINK.around(_REASONING) + PLACEHOLDER}], None, False
            )
            apart = self.render([_QUESTION, {**_BLANK, "reasoning_content": _REASONING}], None, False)
            return inline == apart or _REASONING not in inline
        return False

    @cached_property
    def _chat_markers(self) -> tuple[tuple[str, ...], str]:
        """Return what a chat can start with, and what stands between a question and its answer, without spaces."""
        starts = [self._probe.partition("Hello")[0]]
        with suppress(UnusableRowError):
            system = {"role": "system", "content": "Hello"}
            starts.append(self.render([system, _QUESTION], None, True).partition("Hello")[0])
        first_markers = [self._tokenizer.bos_token]
        for start in starts:
            start = start.lstrip().removeprefix(self._tokenizer.bos_token or "").strip()
            token = self.control.pattern.match(start)
            first_markers.append(token[0] if token else start.partition("\n")[0])
        between = self._probe.partition(PLACEHOLDER)[0].rpartition("Hello")[2]
        prompt_end = self.render([_QUESTION], None, True).rpartition("Hello")[2]
        header = between[: common_length(between, prompt_end)].partition(self._channel.opening.strip())[0]
        return tuple(filter(None, first_markers)), "".join(header.split())
