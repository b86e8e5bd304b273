"""Sends records to an OpenAI-style endpoint, and reads its replies as turns. It needs no torch."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tuneboard.config.inference_options import Sampling
from tuneboard.data.records import Record, Turn
from tuneboard.data.rendering.replies import Reply
from tuneboard.hub.endpoints import Endpoint, RequestRefusedError

#: An answer, and whether it was cut off. A prompt that the model cannot take gets an empty answer.
Written = tuple[Turn, bool]
NO_ANSWER: Written = ({"role": "assistant", "content": ""}, False)


class EndpointWriter:
    def __init__(self, address: str, cache: Path) -> None:
        """The answers are kept in `cache`, so that a resumed run gets the same ones and does not pay for them again."""
        self.setups: list[Any] = []
        self.usage: Counter[str] = Counter()
        self._endpoint = Endpoint(address, cache)
        _ = self._endpoint.model  # A wrong address is found out before the policy loads.

    def answer(self, prompts: Sequence[Record], sampling: Sampling, seeds: Sequence[int]) -> list[Written]:
        """Answer each record's prompt. Only text is sent, so one with media gets no answer, as from a text model."""
        options = {"temperature": sampling.temperature, "top_p": sampling.top_p, "max_tokens": sampling.max_new_tokens}
        requests = {
            place: {"messages": _as_sent(record.before_answer), **options, "seed": seed}
            | ({"tools": record.tools} if record.tools else {})
            for place, (record, seed) in enumerate(zip(prompts, seeds, strict=True))
            if not any(turn.get("media") for turn in record.before_answer)
        }
        responses = self._endpoint.chat_many(list(requests.values()))
        refusals = [response for response in responses if isinstance(response, RequestRefusedError)]
        if len(refusals) == len(responses) > 1:  # Then the cause is not the length of one prompt.
            raise refusals[0]
        answers = [NO_ANSWER] * len(prompts)
        for place, response in zip(requests, responses, strict=True):
            if not isinstance(response, RequestRefusedError):
                usage = response.get("usage") or {}
                self.usage.update({key: usage.get(key) or 0 for key in ("prompt_tokens", "completion_tokens")})
                answers[place] = _written(response["choices"][0])
        return answers

    def close(self) -> None:
        pass


def _as_sent(messages: Sequence[Turn]) -> list[dict[str, Any]]:
    """Return the turns as the API takes them: a call has an id, which its result repeats, and arguments as text."""
    sent: list[dict[str, Any]] = []
    unanswered: list[str] = []
    for number, turn in enumerate(messages):
        message = {"role": turn["role"], "content": turn["content"]}
        for place, call in enumerate(turn.get("tool_calls") or ()):
            unanswered.append(call.get("id") or f"call_{number}_{place}")
            function = {**call["function"], "arguments": json.dumps(call["function"]["arguments"])}
            message.setdefault("tool_calls", []).append(
                {"id": unanswered[-1], "type": "function", "function": function}
            )
        if turn["role"] == "tool":
            oldest = unanswered.pop(0) if unanswered else ""
            message["tool_call_id"] = turn.get("tool_call_id") or oldest
        sent.append(message)
    return sent


def _written(choice: dict[str, Any]) -> Written:
    message = choice["message"]
    try:
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        functions = [{"name": each["name"], "arguments": json.loads(each["arguments"])} for each in functions]
    except (ValueError, LookupError, TypeError):
        return NO_ANSWER
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    calls = [{"type": "function", "function": function} for function in functions]
    return Reply(message.get("content") or "", reasoning, calls).turn(), choice.get("finish_reason") == "length"
