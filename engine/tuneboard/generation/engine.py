"""Generate completions: token ids and sampling options go in; ids, log-probabilities and a finish reason come out.

The engine knows nothing of text, chat templates or runs. It samples from the model that it is given, so during
training it reads the trainer's own weights.

Any thread may call any method, and all requests share the model's steps. `complete`, `stream` and `score` take those
steps in the caller's thread, and `submit` leaves them to a thread of the engine's.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from tuneboard.config.inference_options import Sampling
from tuneboard.data.tokens import Prompt
from tuneboard.generation import fallback
from tuneboard.generation.adapters import Adapters
from tuneboard.generation.cache import Cache
from tuneboard.generation.forward import Forward
from tuneboard.generation.requests import (
    BASE,
    Beams,
    Candidates,
    Completion,
    Continuation,
    FinishReason,
    Generation,
    Job,
    OnToken,
    Request,
    Token,
)
from tuneboard.generation.scheduler import Scheduler, Step
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.model.hardware import free_memory, is_out_of_memory, release_memory
from tuneboard.model.loading import unwrap
from tuneboard.model.setup import Setup
from tuneboard.model.vision import VisionInputs

__all__ = ["BASE", "Beams", "Candidates", "Completion", "Engine", "FinishReason", "Generation", "Request", "Token"]

DEFAULT_BATCH_SIZE = 64
DEFAULT_BATCH_TOKENS = 16384
#: Prefill keeps no activations for backward, so it can take this many times the tokens of a training micro-batch.
_PREFILL_FACTOR = 8
#: A longer step is no faster, and keeps the sequences that are being decoded waiting.
_STEP_TOKENS = {"cpu": 512, "default": 8192}
#: Of the memory that is free. The cache takes it only as sequences need it.
_CACHE_SHARE = 0.5
#: A hybrid model's recurrent state is kept for this many prefixes.
_SAVED_STATES = 16
#: Each holds a copy of its prompt.
_CONTINUATIONS_AT_A_TIME = 4096
_POLL_SECONDS = 0.02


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

        While a request is under way, nothing else may use the model.

        - `max_batch_size` requests are decoded together, and a forward pass has at most `max_batch_tokens`.
        - `cache_bytes` bounds the cache of keys and values. By default it is a share of the memory that is free.
        - `keep_cache` keeps prefixes for requests that come after a pause, and promises that the weights never change.
          Without it the cache is freed whenever the engine has no work, so weights may change between two calls.
        - `can_pad` lets `generate` put prompts of different lengths in one batch.
        - `in_lockstep` is for a sharded model. Every process then calls `complete` at the same time, each with its own
          requests or with none. Beam searches must be the same in all of them.
        - `on_notice` is told, once for each reason, that `generate` is used in place of continuous batching.
        """
        self.model = model
        self.dtype = dtype
        self.device = device
        self.stop_ids = list(stop_ids)
        self._keep_cache = keep_cache
        self._in_lockstep = in_lockstep
        self._on_notice = on_notice
        self._announced: list[Message] = []
        self._adapters = Adapters(model)
        self._last_adapter: str | None = None
        self._vocabulary = unwrap(model).config.get_text_config().vocab_size
        #: Whoever holds this uses the model, the scheduler and the fallback.
        self._turn = threading.RLock()
        self._thread = ThreadPoolExecutor(1, "generation")
        self._arrived: deque[Job] = deque()
        self._is_closed = False

        self._forward = Forward(unwrap(model), dtype, device)
        self._longest = self._forward.longest_sequence
        with self._computing():
            found = self._forward.check()
        room = int(_CACHE_SHARE * free_memory(device)) if cache_bytes is None else cache_bytes
        # Processes that split each layer between them must plan the same steps.
        has_problem, least_room = self._highest(bool(found.problem), -room)
        room = -least_room
        self._problem = found.problem or (Message("comparison.differs", difference="?") if has_problem else None)

        # Recurrent states get up to half of the room.
        states = max(2, room // 2 // found.state_bytes) if found.state_bytes else 2 * (max_batch_size + _SAVED_STATES)
        self._saved_states = min(_SAVED_STATES, states // 2)
        self.max_batch_size = min(max_batch_size, states - self._saved_states)
        room -= (1 + self.max_batch_size + self._saved_states) * found.state_bytes
        #: The most tokens that the cache holds, and so the longest that a prompt and its completion can be.
        self.cache_tokens = max(0, room // found.token_bytes - 1)
        self._step_tokens = min(max_batch_tokens, _STEP_TOKENS.get(device.type, _STEP_TOKENS["default"]))
        self._scheduler = Scheduler(self._new_cache(), self.max_batch_size, self._step_tokens, bool(found.state_bytes))
        self._fallback = fallback.Fallback(
            unwrap(model),
            device,
            self._adapters,
            pad_id=self.stop_ids[0],
            max_batch_size=max_batch_size,
            max_batch_tokens=max_batch_tokens,
            most_cached_tokens=self.cache_tokens,
            can_pad=(can_pad or not self._problem) and self._longest == math.inf,
            in_lockstep=in_lockstep,
        )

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
            max_batch_tokens=_PREFILL_FACTOR * max(32, setup.budget.tokens),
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
        self._finish([generation])
        return generation.result()

    def submit(self, request: Request, on_token: OnToken | None = None) -> Generation:
        """Start a request beside those that are running, and return at once with a future that can be cancelled.

        `on_token` and the future's callbacks run between two steps of the model, so they must not block.
        """
        assert not self._in_lockstep, "the other processes would not know of this request"
        generation = self._generation(request, on_token)
        self._arrived.append(generation)
        self._thread.submit(self._work)
        return generation

    def score(self, questions: Sequence[Candidates]) -> list[list[float]]:
        """Return the log-likelihood of each continuation of each prompt, summed over its tokens.

        A prompt is computed once, and so are the tokens with which several continuations start. The processes of a
        sharded model must all ask the same.
        """
        for each in questions:
            self._check(each.adapter, each.prompt, *each.continuations)
        scores: list[list[float]] = [[] for _ in questions]
        jobs: list[tuple[int, Continuation]] = []

        def finish() -> None:
            self._finish([job for _, job in jobs])
            for index, job in jobs:
                scores[index].append(sum(job.result()))
            jobs.clear()

        for index, each in enumerate(questions):
            if not each.continuations:
                continue
            if self._needs_fallback(each.prompt, len(each.prompt) + max(map(len, each.continuations)) - 1):
                with self._turn, self._computing():
                    scores[index] = self._fallback.score(each)
            else:
                jobs += [(index, Continuation(each.prompt, ids, each.adapter)) for ids in each.continuations]
            if len(jobs) >= _CONTINUATIONS_AT_A_TIME:
                finish()
        finish()
        if any(math.isnan(score) for row in scores for score in row):
            raise ExplainedError("generation.not_finite")
        return scores

    def release(self) -> None:
        """Forget every cached prefix, and give the cache's memory back. Requests under way compute theirs again."""
        with self._turn:
            self._scheduler.start_over(self._new_cache())
            release_memory(self.device)

    def close(self) -> None:
        """Cancel every request, wait for the engine's thread to end, and free the cache."""
        self._is_closed = True
        self._thread.shutdown()
        self.release()

    def _generation(self, request: Request, on_token: OnToken | None = None) -> Generation:
        assert not (request.beams and (request.constraint or request.top_logprobs))
        self._check(request.adapter, request.prompt)
        return Generation(request, self.stop_ids, on_token)

    def _check(self, adapter: str | None, *sequences: Sequence[int]) -> None:
        """Refuse what would fail a whole batch. On a GPU, an id beyond the embeddings would end the process."""
        self._adapters.check(adapter)
        if not all(ids and min(ids) >= 0 and max(ids) < self._vocabulary for ids in sequences):
            raise InputError("generation.bad_ids", vocabulary=self._vocabulary)

    @contextmanager
    def _computing(self) -> Iterator[None]:
        """Hold this over many steps, because autocast keeps its copies of trained weights only while it lasts."""
        with torch.no_grad(), torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            yield

    def _new_cache(self) -> Cache:
        return Cache(self.cache_tokens, self.max_batch_size, self._saved_states)

    def _highest(self, *values: int) -> list[int]:
        """Return the highest of each value among the processes that are in lockstep."""
        if not self._in_lockstep:
            return list(values)
        tensor = torch.tensor(values, device=self.device)
        torch.distributed.all_reduce(tensor, torch.distributed.ReduceOp.MAX)
        return tensor.tolist()

    def _finish(self, jobs: Sequence[Job], on_progress: Callable[[int], None] = lambda _: None) -> None:
        """Take steps until these jobs are done or one has failed. In lockstep, go on until no process has work."""
        ended: list[Job] = []
        for job in jobs:
            job.add_done_callback(ended.append)  # type: ignore[arg-type]
        # Sequences that start alike should run together, while their prefix is in the cache.
        self._arrived.extend(sorted(jobs, key=lambda job: (str(job.adapter), job.ids)))
        reported, is_busy = 0, True
        try:
            on_progress(0)
            with self._computing():
                while is_busy if self._in_lockstep else reported < len(jobs):
                    # While another thread has the turn, its steps serve these jobs too.
                    if self._turn.acquire(timeout=_POLL_SECONDS):
                        try:
                            is_busy = self._step()
                        finally:
                            self._turn.release()
                    news = ended[reported:]
                    if news:
                        if not self._in_lockstep:
                            for job in news:
                                job.result()  # raises if it failed
                        reported += len(news)
                        on_progress(reported)
        finally:
            for job in jobs:
                job.cancel()
            if self._turn.acquire(blocking=False):  # Otherwise the thread that has the turn does it.
                try:
                    self._tidy()
                finally:
                    self._turn.release()

    def _work(self) -> None:
        with self._computing():
            while True:
                with self._turn:
                    try:
                        if not self._step():
                            return
                    except Exception as error:  # Nobody else would see it, and the callers would wait for ever.
                        self._fail(self._jobs(), error)
                        self._scheduler.start_over(self._new_cache())

    def _step(self) -> bool:
        """Run a step of continuous batching, or a batch of `generate`. Return False if there was nothing to do."""
        self._tidy()
        scheduler, batch = self._scheduler, self._fallback.next_batch()
        has_pictures = any(map(fallback.has_pictures, batch))
        any_pictures, any_batch, any_job = self._highest(
            has_pictures, bool(batch), bool(scheduler.waiting or scheduler.running)
        )
        # Every process of a sharded model must call the same modules, so one that has no such work makes some up.
        if any_batch:
            if not batch or has_pictures != any_pictures:
                batch = [self._filler(with_picture=bool(any_pictures))]
            self._run_fallback(batch)
        elif any_job:
            if not (scheduler.waiting or scheduler.running):
                scheduler.waiting.append(self._filler(with_picture=False))
            self._run_scheduled()
        return bool(any_batch or any_job)

    def _filler(self, with_picture: bool) -> Generation:
        prompt = self.stop_ids[:1]
        if with_picture:
            blank = VisionInputs(unwrap(self.model)).blank_image(1)
            prompt = Prompt([*blank.ids.tolist(), *prompt], blank.pictures)
        return Generation(Request(prompt, Sampling(max_new_tokens=1), self._last_adapter), ())

    def _tidy(self) -> None:
        """Take in new jobs and end the cancelled ones. With none left, undo what running out of memory did."""
        scheduler = self._scheduler
        while self._arrived:
            job = self._arrived.popleft()
            self._last_adapter = job.adapter
            try:
                if not self._set_aside(job):
                    scheduler.waiting.append(job)
            except Exception as error:  # from `on_notice`
                job.set_exception(error)
        unwanted = {job for job in self._jobs() if job.is_unwanted or self._is_closed}
        for job in unwanted:
            if not job.done():
                job.finish("stopped")
        scheduler.remove(unwanted)
        self._fallback.drop_ended()
        if not (scheduler.waiting or scheduler.running):
            scheduler.max_batch_size, scheduler.max_batch_tokens = self.max_batch_size, self._step_tokens
            if not self._keep_cache:
                scheduler.start_over(self._new_cache())

    def _jobs(self) -> list[Job]:
        return [*self._scheduler.running, *self._scheduler.waiting, *self._fallback.waiting]

    def _set_aside(self, job: Job) -> bool:
        """Hand a job to `generate` or fail it, if continuous batching cannot go on with it. Return whether it did."""
        if isinstance(job, Generation) and (job.request.beams or self._needs_fallback(job.prompt, len(job.ids))):
            self._fallback.waiting.append(job)
        elif len(job.ids) > self.cache_tokens:
            job.set_exception(InputError("generation.too_long", tokens=len(job.ids), capacity=self.cache_tokens))
        else:
            return False
        return True

    def _needs_fallback(self, prompt: list[int], length: int) -> bool:
        """Say so, once for each reason, if a sequence cannot be served by continuous batching."""
        reason = self._problem
        if not reason and isinstance(prompt, Prompt) and prompt.pictures:
            reason = Message("generation.has_pictures")
        if not reason and length > self._longest:
            reason = Message("comparison.uses", feature="rope_scaling")
        if reason and reason not in self._announced:
            self._announced.append(reason)
            self._on_notice(Message("generation.fallback", reason=reason))
        return bool(reason)

    def _run_scheduled(self) -> None:
        scheduler = self._scheduler
        step = scheduler.next_step()
        if step is None:
            return
        if self._attempt(partial(self._run, step), step.jobs, can_shrink=len(step.ids) > 1):
            scheduler.remove({job for job in step.jobs if job.done() or self._set_aside(job)})
        else:
            scheduler.shrink(step)

    def _run(self, step: Step) -> None:
        with self._adapters.using(step.adapter):
            self._forward.run(step, self._scheduler.cache)

    def _run_fallback(self, batch: list[Generation]) -> None:
        def run() -> None:
            self._fallback.generate(batch, after_token)

        def after_token() -> None:
            """Keep the other requests moving."""
            self._tidy()
            if not self._in_lockstep:
                self._run_scheduled()

        if not self._attempt(run, batch, can_shrink=len(batch) > 1):
            self._fallback.fitting_batch_size = len(batch) // 2

    def _attempt(self, work: Callable[[], None], jobs: Sequence[Job], can_shrink: bool) -> bool:
        """Do the work or fail its jobs. Return False if it ran out of memory, and is to be tried with less."""
        try:
            work()
            return True
        except BaseException as error:
            # The cache lists tokens that were never computed.
            self._scheduler.start_over(self._new_cache())
            # The other processes of a sharded model would not know that this one starts again.
            if self._in_lockstep or not isinstance(error, Exception):
                raise
            if not (can_shrink and is_out_of_memory(error)):
                self._fail(jobs, error)
                return True
        # Only outside the handler has the traceback let go of the step's tensors.
        release_memory(self.device)
        return False

    def _fail(self, jobs: Sequence[Job], error: Exception) -> None:
        for job in jobs:
            if not job.done():
                job.set_exception(error)
        self._scheduler.remove(set(jobs))
