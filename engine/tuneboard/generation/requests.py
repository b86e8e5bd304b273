"""What the engine is asked, what it answers, and the state of a request in between."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from tuneboard.config.inference_options import Sampling
from tuneboard.config.sections.training import OutputSection
from tuneboard.generation.constraints import Constraint
from tuneboard.messages import ExplainedError

#: The model sampled a stop token, the completion reached `max_new_tokens`, or the caller stopped it.
FinishReason = Literal["stop", "length", "stopped"]
#: As a request's `adapter`, this switches every adapter off.
BASE = "__base__"


@dataclass(frozen=True)
class Beams:
    """The options of beam search, under transformers' names."""

    num_beams: int
    length_penalty: float = 1.0

    @classmethod
    def of(cls, settings: OutputSection) -> "Beams | None":
        return cls(settings.num_beams, settings.length_penalty) if settings.num_beams > 1 else None


@dataclass(frozen=True)
class Request:
    #: Token ids. A `Prompt` also carries the images and videos that its placeholder tokens stand for.
    prompt: list[int]
    sampling: Sampling
    #: The name of one of the model's peft adapters, or `BASE`. None leaves the model as it is.
    adapter: str | None = None
    #: Holds the completion to a JSON schema or a grammar.
    constraint: Constraint | None = None
    #: How many of the likeliest tokens to report at each position.
    top_logprobs: int = 0
    #: These end the completion as the engine's own stop tokens do.
    stop_ids: Collection[int] = ()
    #: Beam search gives its tokens only at the end, and takes neither a constraint nor `top_logprobs`.
    beams: Beams | None = None


@dataclass(frozen=True)
class Candidates:
    """Continuations of one prompt whose likelihoods are wanted, such as a classifier's labels."""

    prompt: list[int]
    #: The token ids of each. End them with the stop token, or a label is never less likely than one that extends it.
    continuations: Sequence[Sequence[int]]
    adapter: str | None = None


@dataclass(frozen=True)
class Token:
    id: int
    #: At the sampling temperature, or at 1 where decoding is greedy. No other option or constraint changes it.
    logprob: float
    #: The likeliest ids with their log-probabilities, the likeliest first.
    top: list[tuple[int, float]]


@dataclass(frozen=True)
class Completion:
    #: The sampled tokens, including the stop token if there was one.
    ids: list[int]
    finish_reason: FinishReason
    #: The `logprob` and the `top` of each token in `ids`. Their rounding depends on the batch, so `==` ignores them.
    logprobs: list[float] = field(default_factory=list, compare=False)
    top_logprobs: list[list[tuple[int, float]]] = field(default_factory=list, compare=False)
    #: How many tokens of the prompt had been computed already, for another request.
    cached_tokens: int = field(default=0, compare=False)

    @property
    def text_ids(self) -> list[int]:
        """Return the tokens to decode, which are those before the stop token."""
        return self.ids[:-1] if self.finish_reason == "stop" else self.ids


#: Gets each token but the stop token. By returning True it ends the completion there, as "stopped".
OnToken = Callable[[Token], bool | None]


class Job(Future[Any]):
    """A sequence that the engine works on. To its caller it is a future, which `asyncio.wrap_future` can await."""

    def __init__(self, prompt: list[int], adapter: str | None) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self.prompt = prompt
        self.adapter = adapter
        #: The model's input so far. The engine can forget all else about a job, and start again from these.
        self.ids = list(prompt)
        #: The first position whose logits have not been used yet.
        self.position = len(prompt) - 1
        self.cached_tokens: int | None = None
        self.is_unwanted = False

    def cancel(self) -> bool:
        """Have the engine end this at its next step, as "stopped" and with the tokens so far. Any thread may call it.

        It returns False as every running future does, since there will still be a result.
        """
        self.is_unwanted = True
        return False

    def finish(self, reason: FinishReason) -> None:
        raise NotImplementedError


class Continuation(Job):
    """One of the `Candidates`. Its result is the log-probability of each of its tokens."""

    def __init__(self, prompt: list[int], targets: Sequence[int], adapter: str | None) -> None:
        super().__init__(prompt, adapter)
        self.ids += targets[:-1]
        self._targets = targets
        self._logprobs: list[float] = []

    def target_at(self, position: int) -> int:
        return self._targets[position + 1 - len(self.prompt)]

    def accept(self, logprob: float) -> None:
        self._logprobs.append(logprob)
        self.position += 1
        if self.position == len(self.ids):
            self.finish("length")

    def finish(self, reason: FinishReason) -> None:
        self.set_result(self._logprobs)


class Generation(Job):
    """A request under way. Its result is a `Completion`."""

    def __init__(self, request: Request, stop_ids: Collection[int], on_token: OnToken | None = None) -> None:
        super().__init__(request.prompt, request.adapter)
        self.request = request
        #: With a generator of its own, a completion depends neither on its batch nor on any global random state.
        self.random = np.random.default_rng(request.sampling.seed)
        self.matcher = request.constraint.start() if request.constraint else None
        self.stop_ids = {*stop_ids, *request.stop_ids}
        self._on_token = on_token
        self._sampled: list[Token] = []

    def result(self, timeout: float | None = None) -> Completion:
        return super().result(timeout)

    @property
    def tokens_left(self) -> int:
        return self.request.sampling.max_new_tokens - len(self._sampled)

    def accept(self, token: Token) -> None:
        """Add a sampled token, and finish if it is the last. A failure here is this request's alone."""
        self.ids.append(token.id)
        self.position += 1
        self._sampled.append(token)
        try:
            if not np.isfinite(token.logprob):
                raise ExplainedError("generation.not_finite")
            if self.matcher:
                self.matcher.consume(token.id)
            is_stop = token.id in self.stop_ids
            if not is_stop and self._on_token and self._on_token(token):
                self.is_unwanted = True
        except Exception as error:
            self.set_exception(error)
            return
        if is_stop:
            self.finish("stop")
        elif not self.tokens_left:
            self.finish("length")
        elif self.is_unwanted:
            self.finish("stopped")

    def finish(self, reason: FinishReason) -> None:
        tokens = self._sampled
        ids, logprobs, top = [t.id for t in tokens], [t.logprob for t in tokens], [t.top for t in tokens]
        self.set_result(Completion(ids, reason, logprobs, top, self.cached_tokens or 0))
