"""Compute a planned step with the model's own forward, and check once for each model that the results are right."""

import math
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from tuneboard.generation import cached_attention
from tuneboard.generation.cache import Cache
from tuneboard.generation.recurrent_states import StepStates
from tuneboard.generation.requests import Continuation, Generation
from tuneboard.generation.sampling import sample, to_device
from tuneboard.generation.scheduler import Scheduler, Step
from tuneboard.messages import ExplainedError, Message, first_line
from tuneboard.model.hardware import is_out_of_memory
from tuneboard.model.kernels.hybrid_layers import teach_packing
from tuneboard.model.parity_check import feature_beyond_probe, rounding_tolerance
from tuneboard.model.vision import VisionInputs, sees_images

#: Such steps end within each sequence, and one of them has a single token of the first, as in decoding.
_PROBE_LENGTH, _PROBE_STEP = 23, 11


@dataclass(frozen=True)
class Suitability:
    #: Why the model cannot be served by continuous batching, if it cannot.
    problem: Message | None
    #: What the cache holds for each token, and for each state of the recurrent layers.
    token_bytes: int = 1
    state_bytes: int = 0


_CHECKED: WeakKeyDictionary[Any, Suitability] = WeakKeyDictionary()


class Forward:
    def __init__(self, model: Any, dtype: torch.dtype, device: torch.device) -> None:
        """Take a transformers model without its peft wrapper."""
        self._model = model
        self._dtype = dtype
        self._device = device
        self._config = VisionInputs(model).text_config if sees_images(model.config) else model.config
        self._windows_seen: set[int | None] = set()

    def run(self, step: Step, cache: Cache) -> None:
        """Compute the step, and give each job its next token or the log-probabilities that it asked for."""
        logits = self._logits(step, cache)
        # Jobs get nothing until all is computed, so that a step which runs out of memory leaves them as they were.
        scored = [(job, position, row) for job, position, row in step.readers if isinstance(job, Continuation)]
        logprobs = []
        if scored:
            rows, targets = to_device([[row, job.target_at(at)] for job, at, row in scored], self._device).T
            logprobs = logits.float().log_softmax(-1)[rows, targets].tolist()
        batch = {job: row for job, _, row in step.readers if isinstance(job, Generation)}
        if batch:
            if list(batch.values()) != list(range(len(logits))):
                logits = logits[to_device(list(batch.values()), self._device)]
            for generation, token in zip(batch, sample(logits, list(batch)), strict=True):
                generation.accept(token)
        for (job, _, _), logprob in zip(scored, logprobs, strict=True):
            job.accept(logprob)

    def check(self) -> Suitability:
        """Compare a few steps with the model's plain forward, unless that has been done for this model."""
        if self._model not in _CHECKED:
            teach_packing(self._model)
            try:
                _CHECKED[self._model] = self._compare()
            except ExplainedError as error:
                _CHECKED[self._model] = Suitability(error.message)
            except Exception as error:  # An unknown model can fail in any way, and each means the same.
                if is_out_of_memory(error):
                    raise
                reason = Message("verbatim", text=f"{type(error).__name__}: {first_line(error)}")
                _CHECKED[self._model] = Suitability(reason)
        return _CHECKED[self._model]

    @property
    def longest_sequence(self) -> float:
        """Return the length beyond which the rotary frequencies of a whole batch depend on its longest sequence."""
        config = self._config.get_text_config()
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            return rope.get("original_max_position_embeddings", 0)
        return config.max_position_embeddings if rope.get("rope_type") == "dynamic" else math.inf

    def _logits(self, step: Step, cache: Cache) -> Tensor:
        """Return the logits of `step.logit_rows`, shape [rows, vocabulary]."""
        ids, positions, written_slots = to_device([step.ids, step.positions, step.written_slots], self._device)
        attention = cached_attention.StepAttention(cache, step.runs, written_slots)
        states = StepStates(cache, step.runs, step.states, step.restored, step.saved, self._device)
        rows = to_device(list(step.logit_rows) or [0], self._device)
        own_attention = self._config._attn_implementation
        self._config._attn_implementation = cached_attention.IMPLEMENTATION
        try:
            output = self._model(
                input_ids=ids[None],
                position_ids=positions[None],
                use_cache=False,
                logits_to_keep=rows,
                tuneboard_attention=attention,
                tuneboard_states=states,
            )
        finally:
            self._config._attn_implementation = own_attention
        states.save()
        self._windows_seen |= attention.windows_seen
        logits = output.logits[0]
        return logits[rows] if len(logits) > len(rows) else logits  # Qwen2-Audio ignores `logits_to_keep`.

    def _compare(self) -> Suitability:
        """Score two sequences in several steps, so that a leak between them or a lost state shows."""
        config = self._config.get_text_config()
        first = getattr(config, "bos_token_id", None) or 0
        prompt = [first if first < config.vocab_size else 0]
        ids = [(11 * n + 5) % min(config.vocab_size, 200) for n in range(2 * _PROBE_LENGTH)]
        jobs = [Continuation(prompt, ids[start::2], None) for start in (0, 1)]
        plain_input = to_device([prompt + ids[start::2] for start in (0, 1)], self._device)
        plain_logits = self._model(input_ids=plain_input, use_cache=False).logits[:, :-1]
        expected = plain_logits.float().log_softmax(-1).gather(2, plain_input[:, 1:, None])[..., 0].cpu()

        scheduler = Scheduler(Cache(4 * _PROBE_LENGTH, 2, 1), 2, _PROBE_STEP, is_recurrent=True)
        scheduler.waiting += jobs
        while step := scheduler.next_step():
            self.run(step, scheduler.cache)
            scheduler.remove({job for job in step.jobs if job.done()})

        difference = (torch.tensor([job.result() for job in jobs]) - expected).abs().mean().item()
        bits = 8 if getattr(self._model, "is_loaded_in_8bit", False) else None
        problem = feature_beyond_probe(config, self._windows_seen, math.inf)
        if not problem and not difference <= rounding_tolerance(self._dtype, bits):  # true for NaN too
            problem = Message("comparison.differs", difference=f"{difference:.2g}")
        return Suitability(problem, max(1, scheduler.cache.keys_and_values.row_bytes), scheduler.cache.states.row_bytes)
