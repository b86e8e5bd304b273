"""Models that read and write text with a tokenizer of their own: a judge, or a teacher with another vocabulary.

Each is a run, a model or an OpenAI-style endpoint.
"""

import tempfile
from collections import Counter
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
from tuneboard.data.endpoint_writer import NO_ANSWER, EndpointWriter, Written
from tuneboard.data.examples import Examples
from tuneboard.data.records import Record, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.tokenizer import context_length, load_tokenizer
from tuneboard.data.token_store import TokenStore, TokenStoreWriter
from tuneboard.data.tokens import Example, Tokens
from tuneboard.generation.constraints import Constraint
from tuneboard.generation.engine import Engine, Request
from tuneboard.hub.models import download, report_download
from tuneboard.model.setup import Setup, set_up
from tuneboard.runs.evaluation_plan import find_subject
from tuneboard.runs.progress import Reporter

#: A second model shares these with the run. The rest of its settings are its own.
_SHARED = ("hub_name", "cache_dir", "cutoff_len", "seed")
_PROBE = "A short text, on which the fast paths of a model are compared with its own forward pass before it is used."


class Writer(Protocol):
    #: The models that it holds on this process's device.
    setups: list[Setup]
    #: The `prompt_tokens` and `completion_tokens` so far. An endpoint may not tell them.
    usage: Counter[str]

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
        self.usage: Counter[str] = Counter()
        self.renderer = renderer
        #: What every answer is held to, if anything.
        self.constraint: Constraint | None = None
        self._context = context_length(setup.scorer.config) or 2**31

    def answer(self, prompts: Sequence[Record], sampling: Sampling, seeds: Sequence[int]) -> list[Written]:
        renderer, requests, texts = self.renderer, {}, {}
        for place, (record, seed) in enumerate(zip(prompts, seeds, strict=True)):
            try:
                texts[place], ids = renderer.prompt(record.before_answer, record.tools, self._context)
            except UnusableRowError:
                continue
            limit = min(sampling.max_new_tokens, self._context - len(ids))
            if limit > 0:
                own = sampling.model_copy(update={"seed": seed, "max_new_tokens": limit})
                requests[place] = Request(ids, own, constraint=self.constraint)
        completions = Engine.from_setup(self.setups[0], renderer.stop_ids).complete(list(requests.values()))
        answers = [NO_ANSWER] * len(prompts)
        for place, completion in zip(requests, completions, strict=True):
            self.usage.update(prompt_tokens=len(requests[place].prompt), completion_tokens=len(completion.ids))
            text = renderer.tokenizer.decode(completion.text_ids)
            reply = renderer.replies.parse(texts[place], text, prompts[place].tools)
            answers[place] = reply.turn(), completion.finish_reason == "length"
        return answers

    def close(self) -> None:
        self.setups.clear()
