"""Turns conversations into tokens through the model's own chat template, and marks the tokens that are trained.

The ids before each trained answer are the ids that serving sends for that answer.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.media.loading import load_processor, processor_template, save_processor
from tuneboard.data.media.placeholders import (
    ExpandedMedia,
    MediaExpander,
    has_marks_without_media,
    media_edges,
    media_in,
)
from tuneboard.data.reasoning import reasoning_of
from tuneboard.data.records import Turn, UnusableRowError
from tuneboard.data.rendering.completeness import Completeness
from tuneboard.data.rendering.control_text import ENORMOUS, common_length
from tuneboard.data.rendering.replies import ReplyParser
from tuneboard.data.rendering.template import PLACEHOLDER, Answer, ChatTemplate, Tools
from tuneboard.data.rendering.tokenizer import adds_start_token
from tuneboard.data.rendering.tokenizer_notes import choose_answer_end, choose_thinking, choose_typed_tokens
from tuneboard.data.tokens import Example, Prompt, Tokens


class Renderer:
    """Renders for training, scoring and serving alike, so that a model is prompted exactly as it was trained."""

    def __init__(self, tokenizer: Any, settings: Settings) -> None:
        self.tokenizer = tokenizer
        #: `enable_thinking` is no longer `auto` here.
        self.settings = settings.model_copy(update={"enable_thinking": choose_thinking(tokenizer, settings)})
        #: How many rows caused each warning, by its message key under `data_warning`.
        self.warnings: Counter[str] = Counter()
        spec = ModelSpec.from_settings(settings)
        #: None for a model that takes only text.
        self.processor = load_processor(tokenizer, spec, settings)
        if self.processor and spec.template is None:
            tokenizer.chat_template = processor_template(tokenizer, spec) or tokenizer.chat_template
        #: Special tokens that were added for the data's sake, and so do not stay text.
        self.typed_tokens = choose_typed_tokens(tokenizer, settings)
        placeholders = list(self.processor.tokens.values()) if self.processor else []
        self.template = ChatTemplate(tokenizer, bool(self.settings.enable_thinking), placeholders, self.typed_tokens)
        render = partial(self.template.render, tools=None, prompt=False)
        self._media = MediaExpander(self.processor, spec, render) if self.processor else None
        self._control = self.template.control
        self._completeness = Completeness(self.template)
        self._start_token = tokenizer.bos_token if adds_start_token(tokenizer) else ""
        #: The token with which the template closes an answer.
        self.end_token = self.template.end_token
        #: The token that the model is trained to write there. Prompts always have the template's.
        self.answer_end = self.end_token
        if not self.template.ends_with_next_turn:
            self.answer_end = choose_answer_end(tokenizer, self.end_token, settings)
        #: The length at which examples will be cut, if that is known. Enormous rows are not tokenized far beyond it.
        self.cutoff: int | None = None

    @property
    def stop_ids(self) -> list[int]:
        tokens = [self.answer_end, self.end_token, self.template.call_end_token, self.tokenizer.eos_token]
        return list(self.tokenizer.convert_tokens_to_ids(list(dict.fromkeys(tokens))))

    @cached_property
    def replies(self) -> ReplyParser:
        """Return what reads a completion back into words, reasoning and tool calls."""
        return ReplyParser(self.template)

    def save(self, folder: Path) -> None:
        """Save all that turns a conversation into the model's input: tokenizer, template and media processor."""
        self.tokenizer.save_pretrained(folder)
        if self.processor:
            save_processor(self.processor, folder)

    def prompt(self, messages: Sequence[Turn], tools: Tools = None, limit: int | None = None) -> tuple[str, Prompt]:
        """Return the text and the ids from which the model writes the next answer.

        The text has one mark for each media file. With a `limit`, an enormous prompt is tokenized only until it is
        known to be longer than that.
        """
        turns = self._turns(messages)
        text = self._render_with_marks(turns, self._control.mask(tools), prompt=True)
        prompt, _ = self._encode(self._expand_marks(text, turns), [], media_in(turns), limit)
        return self._control.unmask(text), prompt

    def conversation(self, messages: Sequence[Turn], tools: Tools = None) -> list[Example]:
        """Return one example for the conversation, or one for each answer if its prompt is not the start of the next.

        A row that the template cannot express whole is dropped.
        """
        turns, masked_tools = self._turns(messages), self._control.mask(tools)
        added_turns = len(turns) - len(messages)
        answers = self._answers(turns, masked_tools, self._trained_turns(turns))
        self._completeness.check(turns, masked_tools, answers)

        if not self.settings.enable_thinking and any(map(reasoning_of, messages)):
            self.warnings["thinking_off"] += 1
        if self.processor and has_marks_without_media(messages, self.processor.kinds):
            self.warnings["loose_marks"] += 1
        if any(self._control.is_masked(turn["content"] + turn.get("reasoning_content", "")) for turn in turns):
            self.warnings["control_text"] += 1

        if all(answers[-1].text.startswith(answer.text[: answer.end]) for answer in answers):
            example = self._example(turns, answers, added_turns)
            if example:
                return [example]
        self.warnings["one_example_a_turn" if self.answer_end == self.end_token else "one_example_an_answer"] += 1
        examples = [
            self._example(turns, [answer], added_turns, self._untrained_start(turns, masked_tools, before, answer))
            for before, answer in zip([None, *answers], answers, strict=False)
        ]
        return [example for example in examples if example]

    def answer_text(self, messages: Sequence[Turn], tools: Tools = None) -> str:
        """Return the last answer as the model should write it, tool calls included, in its readable form."""
        turns = self._turns(messages)
        answer = self.template.answer(turns, self._control.mask(tools), len(turns) - 1, self._render_expanded)
        written = self.template.closed_with(answer, "").text[answer.start :]
        return self._control.unmask(self.template.readable(answer.text[: answer.start], written)).strip()

    def document(self, text: str, whole: bool = False) -> Example:
        """Return raw text as an example in which every token but the first is trained.

        Set `whole` for a document that will be split into pieces, and so needs its tokens beyond the cutoff.
        """
        if self.template.is_rendered_chat(text):
            self.warnings["rendered_chat"] += 1
            masked = self._rendered_chat(text)
        else:
            masked = self._start_token + self._control.mask(text) + self.tokenizer.eos_token
            if self._control.is_masked(masked):
                self.warnings["control_text"] += 1
        ids, _ = self._encode(masked, [], [], None if whole else self.cutoff)
        trained = np.arange(len(ids)) > 0  # [tokens]
        return Example((Tokens(np.array(ids, np.int32), trained, partial=ids.partial),), {})

    def _rendered_chat(self, text: str) -> str:
        """Return a chat that is already in the model's format, with one start token, and ending as an answer does."""
        chat = text.strip().removeprefix(self._start_token)
        if not chat.endswith((self.template.call_end_token, self.tokenizer.eos_token)) or chat.endswith(self.end_token):
            chat = chat.removesuffix(self.end_token) + self.answer_end
        return self._start_token + chat

    def _turns(self, messages: Sequence[Turn]) -> list[Turn]:
        """Return the messages as the template gets them, with the default system prompt and control text masked."""
        turns = list(map(self.template.with_known_reasoning, messages))
        if self.settings.default_system and turns[0]["role"] != "system":
            turns.insert(0, {"role": "system", "content": self.settings.default_system})
        if self._media:
            turns = list(map(self._media.measure_turn, turns))
        elif any(turn.get("media") for turn in turns):
            raise UnusableRowError("vision.text_only")
        return self._control.mask(turns)

    def _trained_turns(self, turns: list[Turn]) -> list[int]:
        """Return the indices of the answers that are trained."""
        answers = [index for index, turn in enumerate(turns) if turn["role"] == "assistant" and index > 0]
        trained = [index for index in answers if turns[index].get("train", True)]
        if self.settings.train_on_prompt and trained != answers:
            raise UnusableRowError("unusable.flag_with_train_on_prompt")
        if self.settings.mask_history:
            trained = trained[-1:]
        # With thinking off, an answer that was only reasoning would teach the model to say nothing.
        trained = [index for index in trained if _says_something(turns[index])]
        if not trained:
            raise UnusableRowError("unusable.no_answer_rendered")
        return trained

    def _render_expanded(self, turns: list[Turn], tools: Tools, prompt: bool) -> str:
        return self._expand_marks(self._render_with_marks(turns, tools, prompt), turns)

    def _render_with_marks(self, turns: list[Turn], tools: Tools, prompt: bool) -> str:
        if self._media:
            turns = list(map(self._media.for_template, turns))
        return self.template.render(turns, tools, prompt)

    def _expand_marks(self, text: str, turns: list[Turn]) -> str:
        return self._media.expand(text, turns) if self._media else text

    def _answers(self, turns: list[Turn], tools: Tools, indices: list[int]) -> list[Answer]:
        """Locate these answers. Each costs a rendering, so an enormous chat skips those far beyond the cutoff."""
        is_enormous = len(indices) > 2 and sum(len(turn["content"]) for turn in turns) > ENORMOUS
        answers, checked_length = [], self.cutoff or 0
        for index in indices[:-1]:
            answer = self._answer(turns, tools, index)
            answers.append(answer)
            # Within a chain of tool calls a prompt holds reasoning that the prompts after it may drop again.
            follows_user = turns[index - 1]["role"] == "user"
            if is_enormous and self.cutoff and follows_user and answer.start > checked_length:
                prompt_ids, _, _ = self._control.encode_start(answer.text[: answer.start], [], self.cutoff)
                if len(prompt_ids) > self.cutoff:
                    break
                checked_length = answer.start * 3 // 2
        return answers + [self._answer(turns, tools, index) for index in indices[-1:]]

    def _answer(self, turns: list[Turn], tools: Tools, index: int) -> Answer:
        """Locate an answer, and close it with `answer_end` where that is not the template's end token."""
        answer = self.template.answer(turns, tools, index, self._render_expanded)
        return answer if self.answer_end == self.end_token else self.template.closed_with(answer, self.answer_end)

    def _untrained_start(self, turns: list[Turn], tools: Tools, before: Answer | None, answer: Answer) -> int:
        """Return where the text starts that `train_on_prompt` has not trained in the example before."""
        if before is None or not self.settings.train_on_prompt:
            return 0
        changed = turns[: answer.turn + 1]
        changed[before.turn + 1] = {**changed[before.turn + 1], "content": PLACEHOLDER, "expanded_media": ()}
        content_at = min(answer.start, common_length(answer.text, self._render_expanded(changed, tools, prompt=False)))
        end_token_at = answer.text.rfind(self.end_token, 0, content_at)
        return end_token_at + len(self.end_token) if end_token_at >= 0 else content_at

    def _example(
        self, turns: list[Turn], answers: list[Answer], added_turns: int, untrained_start: int = 0
    ) -> Example | None:
        """Tokenize the text through the last of `answers`, and build its loss mask.

        Return None if several answers cannot share one sequence of tokens.
        """
        positions = [untrained_start]
        for answer in answers:
            # The end is one character short, so that an end token which swallows the spaces after it still counts.
            positions += [answer.start, answer.end - 1]
        media = media_in(turns[: answers[-1].turn])
        text = answers[-1].text
        ids, (first_untrained, *edges) = self._encode(text, positions, media, self.cutoff)
        found = zip(answers, edges[::2], strict=True)
        starts = [self._control.prefix_length(text, answer.start, ids, count) for answer, count in found]
        if -1 in starts:  # The end of a prompt and the start of its answer merged into a token that is never served.
            if len(answers) > 1:
                return None
            ids, (first_untrained, *edges) = self._encode(text, positions, media, self.cutoff, cut=answers[0].start)
            starts = edges[::2]
        ends = [last + 1 for last in edges[1::2]]

        trained = np.zeros(len(ids), np.bool_)  # [tokens]
        for start, end in zip(starts, ends, strict=True):
            first = first_untrained if self.settings.train_on_prompt else start
            trained[first:end] = True
        trained[0] = False
        for picture in ids.pictures:
            trained[picture.start : picture.end] = False

        tokens = Tokens(np.array(ids, np.int32), trained, pictures=ids.pictures, partial=ids.partial)
        indices = [answer.turn - added_turns for answer in answers]
        return Example((tokens,), dict(zip(indices, starts, strict=True)), dict(zip(indices, ends, strict=True)))

    def _encode(
        self, text: str, positions: list[int], media: list[ExpandedMedia], limit: int | None, cut: int = 0
    ) -> tuple[Prompt, list[int]]:
        """Return the ids with their pictures, and for each character position how many tokens end at or before it."""
        ids, counts, is_partial = self._control.encode_start(text, [*positions, *media_edges(text, media)], limit, cut)
        edges = counts[len(positions) :]
        spans = zip(media, edges[::2], edges[1::2], strict=True)
        pictures = tuple(replace(item.picture, start=start, end=end) for item, start, end in spans)
        return Prompt(ids, pictures, is_partial), counts[: len(positions)]


def _says_something(turn: Turn) -> bool:
    return bool(turn["content"].strip() or turn.get("tool_calls") or turn.get("reasoning_content"))
