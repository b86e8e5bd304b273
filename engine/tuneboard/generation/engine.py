"""Generate completions: token ids and sampling options go in; ids, log-probabilities and a finish reason come out.

The engine knows nothing of text, chat templates or runs. It samples from the model that it is given, so during
training it reads the trainer's own weights.

Any thread may call any method, and all requests share the model's steps. `complete`, `stream` and `score` take those
steps in the caller's thread, and `submit` leaves them to a thread of the engine's.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from tuneboard.config.inference_options import Sampling
from tuneboard.generation import fallback
from tuneboard.generation.adapters import Adapters
from tuneboard.generation.requests import (
    BASE,
    Candidates,
    Completion,
    FinishReason,
    Generation,
    OnToken,
    Request,
    Token,
)
from tuneboard.messages import InputError, Message
from tuneboard.model.hardware import is_out_of_memory, release_memory
from tuneboard.model.loading import unwrap
from tuneboard.model.setup import Setup

__all__ = ["BASE", "Candidates", "Completion", "Engine", "FinishReason", "Generation", "Request", "Token"]

DEFAULT_BATCH_SIZE = 64
DEFAULT_BATCH_TOKENS = 8192
#: Prefill keeps no activations for backward, so it can take this many times the tokens of a training micro-batch.
_PREFILL_FACTOR = 8


class Engine:
    def __init__(
        self,
        model: Any,
        dtype: torch.dtype,
        device: torch.device,
        stop_ids: Sequence[int],
        max_batch_size: int = DEFAULT_BATCH_SIZE,
        max_batch_tokens: int = DEFAULT_BATCH_TOKENS,
        *,
        cache_bytes: int | None = None,
        keep_cache: bool = False,
        can_pad: bool = False,
        in_lockstep: bool = False,
        on_notice: Callable[[Message], None] = print,
    ) -> None:
        """Take a transformers model in eval mode, with or without a peft wrapper and with all its adapters loaded.

        - `max_batch_size` requests are decoded together, and a forward pass has at most `max_batch_tokens`.
        - `cache_bytes` bounds the cache of keys and values. By default it is a share of the memory that is free.
        - `keep_cache` keeps prefixes for requests that come after a pause, and promises that the weights never change.
          Without it the cache is freed whenever the engine has no work, so weights may change between two calls.
        - `can_pad` lets `generate` put prompts of different lengths in one batch.
        - `in_lockstep` is for a sharded model. Every process then calls `complete` at the same time, each with its own
          requests or with none.
        - `on_notice` is told, once for each reason, that `generate` is used in place of continuous batching.
        """
        self.model = model
        self.dtype = dtype
        self.device = device
        self.stop_ids = list(stop_ids)
        self.max_batch_size = max_batch_size
        self.max_batch_tokens = max_batch_tokens
        self._can_pad = can_pad
        self._in_lockstep = in_lockstep
        self._adapters = Adapters(model)
        self._vocabulary = unwrap(model).config.get_text_config().vocab_size
        #: Whoever holds this uses the model.
        self._turn = threading.RLock()
        self._thread = ThreadPoolExecutor(1, "generation")
        self._waiting: list[Generation] = []

    @classmethod
    def from_setup(
        cls, setup: Setup, stop_ids: Sequence[int], max_batch_size: int | None = None, **options: Any
    ) -> "Engine":
        """Return an engine over a model that was set up for training or scoring, which also stops at the model's EOS.

        This puts the model in eval mode, so make a new engine after a training step. That costs next to nothing.
        """
        scorer = setup.scorer
        scorer.eval().use_own_attention()
        eos = unwrap(scorer.model).generation_config.eos_token_id
        eos_ids = eos if isinstance(eos, list) else [eos]
        return cls(
            scorer.model,
            scorer.dtype,
            scorer.device,
            stop_ids=[token for token in dict.fromkeys([*stop_ids, *eos_ids]) if token is not None],
            max_batch_size=max_batch_size or DEFAULT_BATCH_SIZE,
            max_batch_tokens=_PREFILL_FACTOR * setup.budget.tokens,
            # A model that cannot pack may have recurrent layers, which would read the padding too.
            can_pad=setup.layout in ("shared", "packed"),
            in_lockstep=scorer.in_lockstep,
            **options,
        )

    def complete(
        self, requests: Sequence[Request], on_progress: Callable[[int], None] = lambda _: None
    ) -> list[Completion]:
        """Return a completion for each request, in order. `on_progress` gets the number done, whenever it grows."""
        generations = [self._generation(request) for request in requests]
        self._finish(generations, on_progress)
        return [generation.result() for generation in generations]

    def stream(self, request: Request, on_token: Callable[[int], None], should_stop: Callable[[], bool]) -> Completion:
        """Complete one request, and pass each token but the stop token to `on_token` as soon as it is sampled.

        `should_stop` is asked after every token.
        """

        def after_token(token: Token) -> bool:
            on_token(token.id)
            return should_stop()

        generation = self._generation(request, after_token)
        self._finish([generation], lambda _: None)
        return generation.result()

    def submit(self, request: Request, on_token: OnToken | None = None) -> Generation:
        """Start a request beside those that are running, and return at once with a future that can be cancelled.

        `on_token` and the future's callbacks run between two steps of the model, so they must not block.
        """
        assert not self._in_lockstep, "the other processes would not know of this request"
        generation = self._generation(request, on_token)
        self._waiting.append(generation)
        self._thread.submit(self._work)
        return generation

    def score(self, questions: Sequence[Candidates]) -> list[list[float]]:
        """Return the log-likelihood of each continuation of each prompt, summed over its tokens."""
        for each in questions:
            self._check(each.adapter, each.prompt, *each.continuations)
        scores = []
        for each in questions:
            with self._turn, self._computing(), self._adapters.using(each.adapter):
                scores.append(fallback.score(unwrap(self.model), self.device, each, self.max_batch_tokens))
        return scores

    def release(self) -> None:
        """Forget every cached prefix, and give the cache's memory back. Requests under way compute theirs again."""
        with self._turn:
            release_memory(self.device)

    def close(self) -> None:
        """Cancel every request, wait for the engine's thread to end, and free the cache."""
        for generation in list(self._waiting):
            generation.cancel()
        self._thread.shutdown()
        self.release()

    def _generation(self, request: Request, on_token: OnToken | None = None) -> Generation:
        self._check(request.adapter, request.prompt)
        return Generation(request, self.stop_ids, on_token)

    def _check(self, adapter: str | None, *sequences: Sequence[int]) -> None:
        """Refuse what would fail a whole batch. On a GPU, an id beyond the embeddings would end the process."""
        self._adapters.check(adapter)
        if not all(ids and min(ids) >= 0 and max(ids) < self._vocabulary for ids in sequences):
            raise InputError("generation.bad_ids", vocabulary=self._vocabulary)

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with torch.no_grad(), torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            yield

    def _finish(self, generations: list[Generation], on_progress: Callable[[int], None]) -> None:
        self._waiting.extend(sorted(generations, key=lambda generation: -len(generation.ids)))
        try:
            with self._computing():
                while True:
                    on_progress(sum(generation.done() for generation in generations))
                    if not self._step() or (not self._in_lockstep and all(each.done() for each in generations)):
                        break
        finally:
            for generation in generations:
                generation.cancel()

    def _work(self) -> None:
        with self._computing():
            while self._step():
                pass

    def _sweep(self) -> None:
        for generation in list(self._waiting):
            if generation.is_unwanted and not generation.done():
                generation.finish("stopped")
            if generation.done():
                self._waiting.remove(generation)

    def _step(self) -> bool:
        with self._turn:
            self._sweep()
            batch = self._next_batch()
            if self._in_lockstep:
                has_work = torch.tensor(len(batch), device=self.device)
                torch.distributed.all_reduce(has_work)
                if has_work and not batch:
                    batch = [self._generation(Request(self.stop_ids[:1], Sampling(max_new_tokens=1)))]
            if not batch:
                return False
            try:
                self._run(batch)
                return True
            except Exception as error:
                if self._in_lockstep:
                    raise
                if not is_out_of_memory(error) or len(batch) == 1:
                    for generation in batch:
                        if not generation.done():
                            generation.set_exception(error)
                    return True
            # Only outside the handler has the traceback let go of the batch's tensors.
            release_memory(self.device)
            self.max_batch_size = len(batch) // 2
            return True

    def _next_batch(self) -> list[Generation]:
        batch = self._waiting[:1]
        for generation in self._waiting[1:]:
            first, width = batch[0], max(len(each.ids) for each in (*batch, generation))
            if len(batch) == self.max_batch_size or (len(batch) + 1) * width > self.max_batch_tokens:
                break
            fits = self._can_pad or len(generation.ids) == len(first.ids)
            if fits and generation.request.adapter == first.request.adapter:
                batch.append(generation)
        return batch

    def _run(self, batch: list[Generation]) -> None:
        with self._adapters.using(batch[0].request.adapter):
            fallback.generate(unwrap(self.model), self.device, batch, self.stop_ids[0], self._in_lockstep, self._sweep)
