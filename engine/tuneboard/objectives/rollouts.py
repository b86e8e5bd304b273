"""What the online stages share: prompts as examples, the completions that are sampled for them, and their sequences."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tuneboard.config.inference_options import Sampling
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import Batch
from tuneboard.data.records import Record, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.replies import Reply
from tuneboard.data.rendering.tokenizer import context_length
from tuneboard.data.tokens import Example, Prompt, Tokens
from tuneboard.distributed.context import DistContext
from tuneboard.generation.engine import Completion, Engine, Request
from tuneboard.messages import Message
from tuneboard.model.setup import Setup
from tuneboard.objectives.base import Objective


@dataclass(frozen=True, eq=False)
class Rollout:
    """One completion of a row's prompt."""

    record: Record
    prompt: Tokens
    completion: Completion
    #: The completion without special tokens. It is for rewards and for people, and is never tokenized again.
    text: str
    #: Its parts, where another model wrote it and they are known without reading its tokens.
    reply: Reply | None = None

    def sequence(self, temperature: float, **extras: Any) -> Tokens:
        """Return the prompt and the very ids that were sampled, which are the trained ones."""
        ids = np.concatenate([self.prompt.ids, np.array(self.completion.ids, np.int32)])
        extras |= {"temperature": temperature, "sampled_logprobs": np.array(self.completion.logprobs, np.float32)}
        return Tokens(ids, np.arange(len(ids)) >= len(self.prompt), extras, self.prompt.pictures)

    def line(self, step: int, group: int, reward: float = math.nan, **more: Any) -> dict[str, Any]:
        """Return its line of rollouts.jsonl. `group` numbers the step's prompts."""
        record = self.record
        return {
            "step": step,
            "group": group,
            "file": record.file,
            "row": record.row,
            "prompt": record.before_answer[-1]["content"],
            "answer": record.answer["content"] if record.answer else None,
            "completion": self.text,
            "finish_reason": self.completion.finish_reason,
            "reward": number_or_none(reward),
            "rewards": {},
            "advantage": None,
            **more,
            "prompt_ids": self.prompt.ids.tolist(),
            "completion_ids": self.completion.ids,
            "logprobs": [round(logprob, 7) for logprob in self.completion.logprobs],
        }


class OnlineObjective(Objective):
    """The base of the stages that train on completions. A stored example is only a prompt."""

    settings: Settings

    def encode(self, record: Record, renderer: Renderer) -> list[Example]:
        if record.text is not None:
            raise UnusableRowError("online.raw_text")
        _, ids = renderer.prompt(record.before_answer, record.tools, renderer.cutoff)
        if renderer.cutoff and len(ids) >= renderer.cutoff:
            raise UnusableRowError("unusable.prompt_fills_cutoff", length=len(ids), cutoff=renderer.cutoff)
        return [Example((Tokens(np.array(ids, np.int32), np.zeros(len(ids), np.bool_), pictures=ids.pictures),), {})]


def sample_rollouts(
    setup: Setup,
    renderer: Renderer,
    examples: Examples,
    count: int,
    sampling: Sampling,
    seed: Sequence[int],
    dist_context: DistContext | None = None,
    on_progress: Callable[[int], None] = lambda _: None,
    batch_size: int | None = None,
    on_notice: Callable[[Message], None] = print,
) -> list[Rollout]:
    """Return `count` completions of each example's prompt, one prompt after another, in every process.

    Each completion has a random stream of its own, which follows from `seed` and its place alone. The processes take
    equal shares, so how many there are does not matter.
    """
    dist_context = dist_context or DistContext(setup.scorer.device)
    prompts = [_prompt_of(examples.group(index)[0]) for index in range(len(examples))]
    context = context_length(setup.scorer.config) or math.inf
    seeds = np.random.SeedSequence(list(seed)).generate_state(len(prompts) * count).tolist()
    requests = []
    for place in np.array_split(np.arange(len(seeds)), dist_context.size)[dist_context.rank].tolist():
        prompt = prompts[place // count]
        own = {"seed": seeds[place], "max_new_tokens": int(min(sampling.max_new_tokens, context - len(prompt)))}
        requests.append(Request(Prompt(prompt.ids.tolist(), prompt.pictures), sampling.model_copy(update=own)))

    # A new engine has no cache, so nothing that earlier weights computed can reach these completions.
    local = Engine.from_setup(setup, renderer.stop_ids, batch_size, on_notice=on_notice).complete(requests, on_progress)
    shares = dist_context.gather([(done.ids, done.finish_reason, done.logprobs) for done in local])
    completions = [Completion(*fields) for share in shares for fields in share]
    records = [examples.record(index) for index in range(len(examples))]
    texts = renderer.tokenizer.batch_decode([done.text_ids for done in completions], skip_special_tokens=True)
    return [
        Rollout(records[place // count], prompts[place // count], completion, texts[place])
        for place, completion in enumerate(completions)
    ]


def training_sampling(settings: Settings) -> Sampling:
    online = settings.online
    return Sampling(temperature=online.temperature, top_p=online.top_p, max_new_tokens=online.max_new_tokens)


def held_out_sample(examples: Examples, settings: Settings) -> Examples:
    """Draw up to `max_predictions` of the held-out prompts, by `seed`."""
    drawn = np.random.RandomState(settings.seed).permutation(len(examples))[: settings.max_predictions]
    return examples.select(np.sort(drawn))


def token_extra(name: str, batch: Batch, like: Tensor) -> Tensor:
    """Return an extra for every trained token, with the device and dtype of `like`. A sequence's number is repeated."""
    parts = [np.broadcast_to(tokens.extras[name], int(tokens.trained.sum())) for tokens in batch.sequences]
    return torch.from_numpy(np.concatenate(parts)).to(like)


def with_extras(tokens: Tokens, **extras: Any) -> Tokens:
    return replace(tokens, extras={**tokens.extras, **extras})


def number_or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _prompt_of(tokens: Tokens) -> Tokens:
    """Cut off the answer, where the example has one."""
    return tokens.head(int(tokens.trained.argmax())) if tokens.trained.any() else tokens
