"""Models that read and write text with a tokenizer of their own: a judge, or a teacher with another vocabulary.

Each is a run, a model or an OpenAI-style endpoint.
"""

import json
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from tuneboard.compat.settings import to_settings
from tuneboard.config.endpoints import is_endpoint
from tuneboard.config.inference_options import Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.records import Record, Turn, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.replies import Reply
from tuneboard.data.rendering.tokenizer import context_length, load_tokenizer
from tuneboard.data.token_store import TokenStore, TokenStoreWriter
from tuneboard.data.tokens import Example, Tokens
from tuneboard.generation.engine import Engine, Request
from tuneboard.hub.endpoints import Endpoint, RequestRefusedError
from tuneboard.hub.models import download, report_download
from tuneboard.model.setup import Setup, set_up
from tuneboard.runs.evaluation_plan import find_subject
from tuneboard.runs.progress import Reporter

#: An answer, and whether it was cut off. A prompt that the model cannot take gets an empty answer.
Written = tuple[Turn, bool]
_NOTHING: Written = ({"role": "assistant", "content": ""}, False)
#: A second model shares these with the run. The rest of its settings are its own.
_SHARED = ("hub_name", "cache_dir", "cutoff_len", "seed")
_PROBE = "A short text, on which the fast paths of a model are compared with its own forward pass before it is used."


class Writer(Protocol):
    #: The models that it holds on this process's device.
    setups: list[Setup]

    def answer(self, prompts: Sequence[Record], sampling: Sampling, seeds: Sequence[int]) -> list[Written]:
        """Answer each record's prompt, with a seed for each."""

    def close(self) -> None: ...


def named_model(name: str, settings: Settings, **changes: Any) -> Settings:
    """Return the settings that load a run, a folder or a hub's model, with the chat format that it came with."""
    own = find_subject(name).model
    trusted = own["trust_remote_code"] or settings.trust_remote_code
    shared = {key: getattr(settings, key) for key in _SHARED}
    return to_settings({**shared, **own, "trust_remote_code": trusted, **changes})


def load_with_renderer(
    own: Settings, settings: Settings, device: torch.device, reporter: Reporter
) -> tuple[Setup, Renderer]:
    """Load the model that `own` names, whose token ids may mean something else. `settings` say how it runs."""
    spec = ModelSpec.from_settings(own)
    download(spec, partial(report_download, reporter))
    renderer = Renderer(load_tokenizer(spec), own)
    # The parity check takes its tokens from a dataset, and the run's own is in another vocabulary.
    ids = np.array(renderer.tokenizer(_PROBE).input_ids, np.int32)
    with tempfile.TemporaryDirectory(prefix="tuneboard-", ignore_cleanup_errors=True) as folder:
        with TokenStoreWriter(Path(folder)) as writer:
            writer.add(Record("", 1, text=_PROBE), [Example((Tokens(ids, np.arange(len(ids)) > 0),), {})])
            writer.finish({})
        probe = Examples.concatenate([TokenStore(Path(folder))])
        longest = settings.cutoff_len + settings.completion_tokens
        return set_up(spec, settings, device, probe, layout="auto", completion_tokens=longest), renderer


def open_writer(name: str, settings: Settings, device: torch.device, reporter: Reporter) -> Writer:
    if is_endpoint(name):
        return EndpointWriter(name, reporter.run.path / "endpoint_answers.jsonl")
    return LocalWriter(*load_with_renderer(named_model(name, settings), settings, device, reporter))


class LocalWriter:
    def __init__(self, setup: Setup, renderer: Renderer) -> None:
        self.setups = [setup]
        self._renderer = renderer
        self._context = context_length(setup.scorer.config) or 2**31

    def answer(self, prompts: Sequence[Record], sampling: Sampling, seeds: Sequence[int]) -> list[Written]:
        renderer, requests, texts = self._renderer, {}, {}
        for place, (record, seed) in enumerate(zip(prompts, seeds, strict=True)):
            try:
                texts[place], ids = renderer.prompt(record.before_answer, record.tools, self._context)
            except UnusableRowError:
                continue
            limit = min(sampling.max_new_tokens, self._context - len(ids))
            if limit > 0:
                requests[place] = Request(ids, sampling.model_copy(update={"seed": seed, "max_new_tokens": limit}))
        completions = Engine.from_setup(self.setups[0], renderer.stop_ids).complete(list(requests.values()))
        answers = [_NOTHING] * len(prompts)
        for place, completion in zip(requests, completions, strict=True):
            text = renderer.tokenizer.decode(completion.text_ids)
            reply = renderer.replies.parse(texts[place], text, prompts[place].tools)
            answers[place] = reply.turn(), completion.finish_reason == "length"
        return answers

    def close(self) -> None:
        self.setups.clear()


class EndpointWriter:
    def __init__(self, address: str, cache: Path) -> None:
        """The answers are kept in `cache`, so that a resumed run gets the same ones and does not pay for them again."""
        self.setups: list[Setup] = []
        self._endpoint = Endpoint(address, cache)
        _ = self._endpoint.model  # A wrong address is found out before the policy loads.

    def answer(self, prompts: Sequence[Record], sampling: Sampling, seeds: Sequence[int]) -> list[Written]:
        options = {"temperature": sampling.temperature, "top_p": sampling.top_p, "max_tokens": sampling.max_new_tokens}
        requests = [
            {"messages": _as_sent(record.before_answer), **options, "seed": seed}
            | ({"tools": record.tools} if record.tools else {})
            for record, seed in zip(prompts, seeds, strict=True)
        ]
        responses = self._endpoint.chat_many(requests)
        refusals = [response for response in responses if isinstance(response, RequestRefusedError)]
        if len(refusals) == len(responses) > 1:  # Then the cause is not the length of one prompt.
            raise refusals[0]
        return [
            _NOTHING if isinstance(each, RequestRefusedError) else _written(each["choices"][0]) for each in responses
        ]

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
        return _NOTHING
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    calls = [{"type": "function", "function": function} for function in functions]
    return Reply(message.get("content") or "", reasoning, calls).turn(), choice.get("finish_reason") == "length"
