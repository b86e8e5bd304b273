"""The same turn in the forms that different chat templates expect."""

import json
import re

from tuneboard.data.records import Turn

_THOUGHT = re.compile(r"\A\s*<think>(.*?)</think>\s*", re.DOTALL)


def reasoning_of(turn: Turn) -> str:
    inline = _THOUGHT.match(turn["content"]) if turn["role"] == "assistant" else None
    return (turn.get("reasoning_content") or (inline[1] if inline else "")).strip()


def without_reasoning(turn: Turn) -> Turn:
    if turn["role"] != "assistant":
        return turn
    kept = {key: value for key, value in turn.items() if key != "reasoning_content"}
    return {**kept, "content": _THOUGHT.sub("", turn["content"])}


def with_reasoning_apart(turn: Turn) -> Turn:
    """A template that writes its own thinking block would put a second one before the one in the text."""
    if turn["role"] != "assistant" or turn.get("reasoning_content") or not _THOUGHT.match(turn["content"]):
        return turn
    return {**without_reasoning(turn), "reasoning_content": reasoning_of(turn)}


def with_arguments_as_text(turn: Turn) -> Turn:
    """As OpenAI's API sends them."""
    calls = [
        {**call, "function": {**function, "arguments": json.dumps(function["arguments"], ensure_ascii=False)}}
        for call in turn.get("tool_calls") or ()
        for function in [call["function"]]
    ]
    return {**turn, "tool_calls": calls} if calls else turn
