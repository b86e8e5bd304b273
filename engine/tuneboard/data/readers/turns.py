"""Reads a conversation's turns, from the forms of OpenAI, Anthropic, ShareGPT and ms-swift into that of templates."""

import json
from collections.abc import Sequence
from typing import Any

from tuneboard.config.datasets import Source
from tuneboard.data.column_account import ColumnAccount
from tuneboard.data.readers.cells import cell_text, is_blank, is_content_part, text_or_json, with_plain_numbers
from tuneboard.data.readers.errors import BadRow, shown
from tuneboard.data.readers.media import with_marks
from tuneboard.data.readers.names import canonical
from tuneboard.data.readers.tools import calling_turn, tool_calls
from tuneboard.data.reasoning import split_reasoning
from tuneboard.data.records import ReadOptions, Turn

_SPEAKERS = {
    "system": ("system", "developer"),
    "user": ("user", "human"),
    "assistant": ("assistant", "gpt", "chatgpt", "bot", "model", "ai"),
    "tool": ("tool", "observation", "function", "function_response", "tool_response", "tool_result", "ipython"),
    "function_call": ("function_call", "tool_call"),
}
_ROLE_OF = {speaker: role for role, speakers in _SPEAKERS.items() for speaker in speakers}
_TAGS = {
    "system_tag": "system",
    "user_tag": "user",
    "assistant_tag": "assistant",
    "observation_tag": "tool",
    "function_tag": "function_call",
}
_MEDIA_KEYS = ("image", "images", "image_url", "audio", "audios", "video", "videos")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "thought")
_CALL_KEYS = ("tool_calls", "function_call", "function_calls")

#: The types of content part that are not text. OpenAI's Responses API also lists them between turns.
_REASONING_PARTS = ("thinking", "reasoning", "reasoning_text", "think")
_REASONING_TEXT_KEYS = (*_REASONING_PARTS, "text", "content", "value", "summary")
_CALL_PARTS = ("tool_use", "tool_call", "function_call")
_RESULT_PARTS = ("tool_result", "tool_response", "function_call_output")

#: Keys that say whether a turn is trained. A weight of 1 is neutral, while a switch asks for something.
_WEIGHTS = ("weight", "loss_weight", "loss_scale")
_SWITCHES = ("loss", "train", "training", "trainable", "train_on", "loss_mask", "step_loss_mask", "compute_loss")
_INVERTED_SWITCHES = ("masked", "mask")
#: These mark parts of a turn, which cannot be obeyed.
_SPANS = ("train_detail", "train_details", "training_detail")
_FLAGS = frozenset((*_WEIGHTS, *_SWITCHES, *_INVERTED_SWITCHES, *_SPANS))
_FLAG_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def speaker_of(value: Any) -> str | None:
    """Return the role of a turn with the usual keys and a known speaker, or None for any other value."""
    if not isinstance(value, dict):
        return None
    speaker = _first({canonical(key): cell for key, cell in value.items()}, ("role", "from"))
    role = _ROLE_OF.get(canonical(str(speaker)[:100]))
    return "assistant" if role == "function_call" else role


def is_turn(value: Any, source: Source) -> bool:
    """Say whether a value is an object with both a speaker and content."""
    if not isinstance(value, dict):
        return False
    tags = source.entry.get("tags") or {}
    keys = {canonical(key) for key in value}
    role_keys = {"role", "from", canonical(str(tags.get("role_tag")))}
    content_keys = {"content", "value", "text", "tool_calls", canonical(str(tags.get("content_tag")))}
    return bool(keys & role_keys and keys & content_keys)


def _has_typed_parts(content: Any) -> bool:
    """Say whether content has parts of reasoning or calls, and is not a JSON answer that happens to have a `type`."""
    return isinstance(content, list) and any(
        (_type_of(part) in _REASONING_PARTS and not part.keys().isdisjoint(_REASONING_TEXT_KEYS))
        or (_type_of(part) in _CALL_PARTS and not part.keys().isdisjoint(("name", "function", part["type"])))
        for part in content
    )


class TurnReader:
    """Reads turns by the usual keys and speakers, and by the `tags` in the dataset's entry."""

    def __init__(self, source: Source, options: ReadOptions, account: ColumnAccount, media: Sequence[str]) -> None:
        #: The kinds of media that a prompt may have.
        self._media = media
        tags = {tag: canonical(str(value)) for tag, value in (source.entry.get("tags") or {}).items() if value}
        self._role_keys = (tags.get("role_tag", "role"), "role", "from")
        self._content_keys = (tags.get("content_tag", "content"), "content", "value", "text")
        self._plain_keys = {*self._role_keys, *self._content_keys}
        self._roles = _ROLE_OF | {tags[tag]: role for tag, role in _TAGS.items() if tag in tags}
        self._options = options
        self._account = account

    def has_known_speaker(self, item: Any) -> bool:
        return isinstance(item, dict) and self._role_of({canonical(key): item[key] for key in item}) is not None

    def read_all(self, value: Any, column: str) -> list[Turn]:
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, dict) for item in items):
            raise BadRow("reading.row.not_turns", column=shown(column))
        turns: list[Turn] = []
        for written in items:
            item = {canonical(key): cell for key, cell in written.items()}
            role = self._role_of(item)
            for turn in self._read(item, role) if role else self._read_without_role(item, column):
                is_call = role == "function_call" or _type_of(item) in _CALL_PARTS
                if turns and _continues(turns[-1], turn, is_call):
                    turns[-1] = _merged(turns[-1], turn)
                else:
                    turns.append(turn)
        return turns

    def _role_of(self, item: dict[str, Any]) -> str | None:
        return self._roles.get(canonical(str(_first(item, self._role_keys))[:100]))

    def _read_without_role(self, item: dict[str, Any], column: str) -> list[Turn]:
        """Read an item of OpenAI's Responses API, or an exchange such as {"human": ..., "assistant": ...}."""
        speaker = _first(item, self._role_keys)
        if speaker is not None:
            raise BadRow("reading.row.unknown_role", role=shown(speaker))
        if _type_of(item) in _RESULT_PARTS:
            return [self._result(item)]
        if _type_of(item) in (*_REASONING_PARTS, *_CALL_PARTS):
            return [self._answer_of_parts([item])]
        roles = {key: self._roles.get(key) for key in item}
        if sorted(map(str, roles.values())) != ["assistant", "user"]:
            raise BadRow("reading.row.not_turns", column=shown(column))
        contents = {role: item[key] for key, role in roles.items()}
        return [*self._prompts("user", contents["user"]), self.answer(contents["assistant"])]

    def _read(self, item: dict[str, Any], role: str) -> list[Turn]:
        content = _first(item, self._content_keys)
        extras = {key: cell for key, cell in item.items() if key not in self._plain_keys and not is_blank(cell)}
        for key in _MEDIA_KEYS if extras else ():
            if key in extras:
                raise BadRow("reading.row.media", kind=key)
        if role == "function_call":
            turns = [calling_turn(content, self._options)]
        else:
            turns = [self.answer(content)] if role == "assistant" else self._prompts(role, content)
        if extras:
            self._add_extras(turns[-1], extras)
        return turns

    def _add_extras(self, turn: Turn, extras: dict[str, Any]) -> None:
        """Read a turn's keys beside its speaker and content, and note those that mean nothing here."""
        is_answer = turn["role"] == "assistant"
        if not _is_trained(extras, is_answer) and is_answer:
            turn["train"] = False
        for key, cell in extras.items():
            if key in ("name", "tool_call_id"):
                turn[key] = cell_text(cell, key)
            elif is_answer and key in _CALL_KEYS and (key == "tool_calls" or "tool_calls" not in extras):
                _add_calls(turn, tool_calls(cell, "tool_calls", self._options))
            elif is_answer and key in _REASONING_KEYS:
                add_reasoning(turn, _reasoning_text(cell))
            elif is_answer and (key, cell) == ("channel", "analysis") and "tool_calls" not in extras:
                add_reasoning(turn, turn["content"])
                turn["content"] = ""
            elif key not in _FLAGS and (key, cell) not in (("type", "message"), ("channel", "final")):
                self._account.add_turn_key(key)

    def answer(self, content: Any) -> Turn:
        """Return the assistant's turn that has this content: text, JSON or typed parts."""
        if isinstance(content, str):
            return {"role": "assistant", "content": str(content)}
        parts = content if isinstance(content, list) else []
        if _has_typed_parts(parts) or any(map(is_content_part, parts)):
            return self._answer_of_parts(parts)
        return {"role": "assistant", "content": "" if is_blank(content) else text_or_json(content, "content")}

    def _answer_of_parts(self, parts: list[Any]) -> Turn:
        turn: Turn = {"role": "assistant", "content": ""}
        for part in parts:
            kind = _type_of(part)
            if kind in _REASONING_PARTS:
                add_reasoning(turn, _reasoning_text(part))
            elif kind in _CALL_PARTS:
                _add_calls(turn, tool_calls(_first(part, (kind,)) or part, kind, self._options))
            elif kind == "redacted_thinking":
                self._account.add_turn_key(kind)
            else:
                turn["content"] += cell_text([part], "content")
        trained = {_is_trained(part, is_answer=True) for part in parts}
        if len(trained) > 1:
            raise BadRow("reading.row.partly_trained")
        return turn if True in trained else turn | {"train": False}

    def _prompts(self, role: str, content: Any) -> list[Turn]:
        """Return a turn that is not the assistant's. Each tool result among its parts becomes a turn of its own."""
        if isinstance(content, str):
            return [{"role": role, "content": str(content)}]
        parts = content if isinstance(content, list) else []
        results = [self._result(part) for part in parts if _type_of(part) in _RESULT_PARTS]
        if results:
            rest = [part for part in parts if _type_of(part) not in _RESULT_PARTS]
            return results + (self._prompts(role, rest) if rest else [])
        content, media = with_marks(content, self._media)
        turn: Turn = {
            "role": role,
            "content": _result_text(content) if role == "tool" else cell_text(content, "content"),
        }
        if media:
            turn["media"] = media
        return [turn]

    def _result(self, part: dict[str, Any]) -> Turn:
        turn = self._prompts("tool", _first(part, ("content", "output", "result", "text")))[0]
        call_id = _first(part, ("tool_use_id", "tool_call_id", "call_id"))
        if not is_blank(call_id):
            turn["tool_call_id"] = cell_text(call_id, "tool_call_id")
        if not is_blank(part.get("name")):
            turn["name"] = cell_text(part["name"], "name")
        return turn


def add_reasoning(turn: Turn, text: str) -> None:
    """Add to a turn's reasoning. Tags around the whole text are removed, since the template writes its own."""
    inside, rest = split_reasoning(text)
    text = text if rest else inside
    if not is_blank(text):
        turn["reasoning_content"] = "\n\n".join(dict.fromkeys(filter(None, (turn.get("reasoning_content"), text))))


def _add_calls(turn: Turn, calls: list[dict[str, Any]]) -> None:
    if calls:
        turn["tool_calls"] = [*turn.get("tool_calls", ()), *calls]


def _reasoning_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(_reasoning_text, value)))
    if isinstance(value, dict):
        texts = (value[key] for key in _REASONING_TEXT_KEYS if not is_blank(value.get(key)))
        return _reasoning_text(next(texts, None))
    return cell_text(value, "reasoning_content")


def _is_trained(keys: dict[str, Any], is_answer: bool) -> bool:
    """Say whether a turn's flags let it be trained, and drop the row if they ask for what cannot be done."""
    verdicts = set()
    for key in sorted(_FLAGS.intersection(keys)):
        if is_blank(keys[key]):
            continue
        value = _flag_value(keys[key])
        if value not in (0, 1) or key in _SPANS:
            raise BadRow("reading.row.bad_weight", key=key, value=shown(keys[key]))
        is_trained = bool(value) != (key in _INVERTED_SWITCHES)
        if is_trained and not is_answer and key in _SWITCHES:
            raise BadRow("reading.row.trained_prompt", key=key)
        verdicts.add(is_trained)
    return False not in verdicts


def _flag_value(cell: Any) -> float | None:
    word = str(cell).strip().lower()
    try:
        return _FLAG_WORDS[word] if word in _FLAG_WORDS else float(word)
    except ValueError:
        return None


def _continues(before: Turn, turn: Turn, is_call: bool) -> bool:
    """Say whether two items are one turn: a call after the assistant's text or call, or an answer after reasoning."""
    if before["role"] != "assistant" or turn["role"] != "assistant":
        return False
    return is_call or ("reasoning_content" in before and not before["content"] and "tool_calls" not in before)


def _merged(before: Turn, turn: Turn) -> Turn:
    if before.get("train") != turn.get("train"):
        raise BadRow("reading.row.partly_trained")
    reasoning, text = split_reasoning(before["content"])
    merged = {**turn, **before, "content": "\n".join(filter(None, (text, turn["content"])))}
    for part in (reasoning, turn.get("reasoning_content", "")):
        add_reasoning(merged, part)
    if "tool_calls" in before:
        _add_calls(merged, turn.get("tool_calls", []))
    return merged


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if item.get(key) is not None:
            return item[key]
    return None


def _type_of(part: Any) -> str:
    return str(part.get("type")) if isinstance(part, dict) else ""


def _result_text(content: Any) -> str:
    """Return a tool's result, which may be any JSON value."""
    is_parts = isinstance(content, list) and any(map(is_content_part, content))
    if isinstance(content, dict | list) and not is_parts:
        return json.dumps(with_plain_numbers(content), ensure_ascii=False)
    return cell_text(content, "content")
