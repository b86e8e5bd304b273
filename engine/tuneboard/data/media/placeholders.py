"""Puts a conversation's images, videos and audio through a chat template, and expands them into placeholder tokens.

The template writes one mark for each. That mark is then replaced by as many placeholders as the model has embeddings
for the file.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tuneboard.config.model_spec import ModelSpec
from tuneboard.data.media.decoding import UnreadableError
from tuneboard.data.media.processors import Processor
from tuneboard.data.records import Turn, UnusableRowError
from tuneboard.data.tokens import Picture
from tuneboard.messages import InputError, first_line
from tuneboard.runs.attachments import MARKS


@dataclass(frozen=True)
class ExpandedMedia:
    """One image, video or clip of audio in a turn, with the text that replaces its mark."""

    #: The index of its mark in its turn's content.
    at: int
    picture: Picture
    #: Its placeholders, and the markers around and between them.
    text: str


def media_in(turns: Sequence[Turn]) -> list[ExpandedMedia]:
    return [item for turn in turns for item in turn.get("expanded_media", ())]


def has_marks_without_media(messages: Sequence[Turn], kinds: Sequence[str]) -> bool:
    """Say whether a prompt has a mark but no file, as when the media column's name is unknown."""
    prompts = (turn for turn in messages if turn["role"] == "user" and not turn.get("media"))
    return any(MARKS[kind] in turn["content"] for turn in prompts for kind in kinds)


def _part(kind: str) -> dict[str, str]:
    """Return the content part for a file. Qwen2-Audio's template knows audio by its key, and not by its type."""
    return {"type": kind, "audio": ""} if kind == "audio" else {"type": kind}


class MediaExpander:
    def __init__(self, processor: Processor, spec: ModelSpec, render: Callable[[list[Turn]], str]) -> None:
        """Find out how the template takes media."""
        self.processor = processor
        self._name = spec.model_name_or_path
        self._kinds = [kind for kind in MARKS if kind in processor.tokens]
        marks = [*map(processor.mark, self._kinds), *(processor.tokens[kind] for kind in self._kinds)]
        self._marks = re.compile("|".join(map(re.escape, marks)))

        def try_render(content: Any) -> str:
            with suppress(UnusableRowError):
                return render([{"role": "user", "content": content}])
            return ""

        texts = [try_render([_part(kind), {"type": "text", "text": "Hello"}]) for kind in self._kinds]
        #: Otherwise `for_template` writes the marks into the content itself.
        self._template_takes_parts = all("Hello" in text and len(self._marks.findall(text)) == 1 for text in texts)

    def measure_turn(self, turn: Turn) -> Turn:
        """Decode the turn's `media`, and return the turn with `expanded_media` instead."""
        if not turn.get("media"):
            return turn
        rest = {key: value for key, value in turn.items() if key != "media"}
        return {**rest, "expanded_media": tuple(map(self._measure, turn["media"]))}

    def for_template(self, turn: Turn) -> Turn:
        """Return the turn with its media as content parts, or as the model's item marks in the text."""
        if not turn.get("expanded_media"):
            return turn
        parts: list[dict[str, str]] = []
        start = 0
        for item in turn["expanded_media"]:
            parts += [{"type": "text", "text": turn["content"][start : item.at]}, _part(item.picture.kind)]
            start = item.at + len(MARKS[item.picture.kind])
        parts.append({"type": "text", "text": turn["content"][start:]})
        if self._template_takes_parts:
            return {**turn, "content": [part for part in parts if part.get("text") != ""]}
        texts = [part["text"] if "text" in part else self.processor.mark(part["type"]) for part in parts]
        return {**turn, "content": "".join(texts)}

    def expand(self, text: str, turns: Sequence[Turn]) -> str:
        """Return the rendered text with each mark replaced by its placeholders."""
        between, media = self._marks.split(text), media_in(turns)
        if len(between) != len(media) + 1:
            raise UnusableRowError("vision.left_out")
        return between[0] + "".join(item.text + after for item, after in zip(media, between[1:], strict=True))

    def _measure(self, media: dict[str, Any]) -> ExpandedMedia:
        if media["kind"] not in self._kinds:
            other_kind = "audio.not_heard" if media["kind"] == "audio" else "vision.no_video"
            raise UnusableRowError("audio.no_images" if "audio" in self._kinds else other_kind)
        if not self.processor.description.options(self._kinds[0]):
            raise InputError("vision.no_processor", name=self._name)
        try:
            return ExpandedMedia(media["at"], *self.processor.measure(media["kind"], media["source"], media["name"]))
        except UnreadableError as error:
            key = "audio.unreadable" if media["kind"] == "audio" else "vision.unreadable"
            raise UnusableRowError(key, name=media["name"], reason=error) from error
        except InputError:
            raise
        except (ValueError, TypeError, LookupError) as error:
            raise InputError("vision.bad_processor", name=self._name, reason=first_line(error)) from error


def media_edges(text: str, media: Sequence[ExpandedMedia]) -> list[int]:
    """Return the start and the end of each image, video or clip of audio in the expanded text, as one flat list."""
    edges = [0]
    for item in media:
        start = text.index(item.text, edges[-1])
        edges += [start, start + len(item.text)]
    return edges[1:]
