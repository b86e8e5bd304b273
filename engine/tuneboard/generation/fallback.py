"""Generate and score with transformers' `generate` and the model's own cache, where continuous batching cannot.

That includes all beam search.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Cache, GenerationConfig, LogitsProcessorList

from tuneboard.data.tokens import Prompt
from tuneboard.generation.adapters import Adapters
from tuneboard.generation.requests import Candidates, Generation, Token
from tuneboard.generation.sampling import LOWEST_TEMPERATURE, sample, to_device
from tuneboard.model.hardware import keeping_random_state
from tuneboard.model.vision import processor_inputs

#: This many tokens' logits are in fp32 at a time.
_RESCORED_ROWS = 256


def has_pictures(generation: Generation) -> bool:
    return isinstance(generation.prompt, Prompt) and bool(generation.prompt.pictures)


def _samples(generation: Generation) -> bool:
    return generation.request.sampling.temperature >= LOWEST_TEMPERATURE


def _can_share_a_batch(first: Generation, other: Generation) -> bool:
    if (first.adapter, first.request.beams) != (other.adapter, other.request.beams):
        return False
    # A batch of beam searches has one limit and one set of stop tokens.
    is_alike = (first.tokens_left, first.stop_ids) == (other.tokens_left, other.stop_ids)
    return not first.request.beams or (is_alike and not (_searches_alone(first) or _searches_alone(other)))


def _searches_alone(generation: Generation) -> bool:
    """Say whether other prompts in its batch would change this beam search.

    A batch has one random generator, a repetition penalty would count its padding, and `generate` would hand some beams
    of SmolVLM the images of another prompt.
    """
    return _samples(generation) or generation.request.sampling.repetition_penalty != 1 or has_pictures(generation)


@dataclass
class Fallback:
    #: A transformers model without its peft wrapper.
    model: Any
    device: torch.device
    adapters: Adapters
    pad_id: int
    max_batch_size: int
    #: The most tokens of a batch at its start and at its end, padding included. A sequence with more runs alone.
    max_batch_tokens: int
    most_cached_tokens: int
    can_pad: bool
    in_lockstep: bool
    #: The batch that is running is among them.
    waiting: list[Generation] = field(default_factory=list)
    #: Set when a batch has run out of memory, for as long as requests wait.
    fitting_batch_size: int | None = None

    def drop_ended(self) -> None:
        self.waiting = [generation for generation in self.waiting if not generation.done()]
        if not self.waiting:
            self.fitting_batch_size = None

    def next_batch(self) -> list[Generation]:
        """Return the oldest request, and those nearest to it in length that can run with it."""
        if not self.waiting:
            return []
        first, *others = self.waiting
        batch, width, growth = [first], len(first.ids), first.tokens_left
        beams = first.request.beams.num_beams if first.request.beams else 1
        for each in sorted(others, key=lambda each: abs(len(each.ids) - len(first.ids))):
            if not _can_share_a_batch(first, each) or not (self.can_pad or len(each.ids) == width):
                continue
            width, growth, size = max(width, len(each.ids)), max(growth, each.tokens_left), len(batch) + 1
            rows = size * beams
            fits = rows * width <= self.max_batch_tokens and rows * (width + growth) <= self.most_cached_tokens
            if size > (self.fitting_batch_size or self.max_batch_size) or not fits:
                break
            batch.append(each)
        return batch

    def generate(self, batch: Sequence[Generation], after_token: Callable[[], None]) -> None:
        """Run a batch to its end. `generate` only drives the model: the engine's sampler chooses each token."""
        if batch[0].request.beams:
            self._search_beams(batch, after_token)
            return
        device = self.device

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            unfinished = {row: generation for row, generation in enumerate(batch) if not generation.done()}
            chosen = [[self.pad_id] for _ in batch]
            if unfinished:
                tokens = sample(logits[to_device(list(unfinished), device)], list(unfinished.values()))
                for row, token in zip(unfinished, tokens, strict=True):
                    batch[row].accept(token)
                    chosen[row] = [token.id]
            return torch.zeros_like(logits).scatter_(1, to_device(chosen, device), 1.0)

        def have_ended(*_: object, **__: object) -> Tensor:
            after_token()
            return to_device([generation.done() for generation in batch], device)

        with self._configured(batch[0].adapter, max_new_tokens=max(each.tokens_left for each in batch)):
            self._generate(batch, logits_processor=LogitsProcessorList([choose]), stopping_criteria=[have_ended])

    def _search_beams(self, batch: Sequence[Generation], after_token: Callable[[], None]) -> None:
        """Run transformers' beam search, and give each request the tokens of its best beam."""
        first, device = batch[0], self.device
        beams, sampling = first.request.beams, first.request.sampling
        assert beams
        options: dict[str, Any] = {"max_new_tokens": first.tokens_left, "do_sample": _samples(first), **vars(beams)}
        options["repetition_penalty"] = sampling.repetition_penalty
        if _samples(first):
            options.update(temperature=sampling.temperature, top_p=sampling.top_p, top_k=sampling.top_k)

        def are_cancelled(candidates: Tensor, *_: object, **__: object) -> Tensor:
            after_token()
            return torch.full((len(candidates),), all(each.done() for each in batch), device=device)

        def with_audio_in_order(_: object, args: Any, inputs: dict[str, Any]) -> tuple[Any, dict[str, Any]] | None:
            """Give each beam all of the prompt's audio. `generate` repeats windows A and B as A, A, B, B."""
            if inputs.get("input_features") is None:
                return None
            return args, inputs | processor_inputs(self.model, inputs["input_ids"], [first.prompt] * beams.num_beams)

        with self._configured(first.adapter, eos_token_id=sorted(first.stop_ids), pad_token_id=self.pad_id, **options):
            with (
                keeping_random_state(device),
                self.model.register_forward_pre_hook(with_audio_in_order, with_kwargs=True),
            ):
                torch.manual_seed(int(first.random.integers(2**63)))
                found = self._generate(batch, stopping_criteria=[are_cancelled]).tolist()
            # The requests get nothing until all is computed, so that running out of memory leaves them as they were.
            tokens = {each: self._rescore(each, ids) for each, ids in zip(batch, found, strict=True) if not each.done()}
        for generation, own in tokens.items():
            for token in own:
                if not generation.done():
                    generation.accept(token)

    def _rescore(self, generation: Generation, padded: list[int]) -> list[Token]:
        """Return a beam's tokens with their log-probabilities. For those, `generate` would keep every beam's logits."""
        ids = padded[: next((end for end, token in enumerate(padded, 1) if token in generation.stop_ids), None)]
        inputs = to_device([generation.ids + ids[:-1]], self.device)
        media = processor_inputs(self.model, inputs, [generation.prompt])
        logits = self.model(input_ids=inputs, use_cache=False, logits_to_keep=len(ids), **media).logits[0, -len(ids) :]
        temperature = generation.request.sampling.temperature if _samples(generation) else 1.0
        parts = zip(logits.split(_RESCORED_ROWS), to_device(ids, self.device).split(_RESCORED_ROWS), strict=True)
        losses = [functional.cross_entropy(rows.float() / temperature, own, reduction="none") for rows, own in parts]
        return [Token(token, -loss, []) for token, loss in zip(ids, torch.cat(losses).tolist(), strict=True)]

    @contextmanager
    def _configured(self, adapter: str | None, **options: Any) -> Iterator[None]:
        """Replace the generation config whole, or the model's own sampling and repetition penalty would still apply."""
        original_config = self.model.generation_config
        self.model.generation_config = GenerationConfig(**options)
        try:
            with self.adapters.using(adapter):
                yield
        finally:
            self.model.generation_config = original_config

    def _generate(self, batch: Sequence[Generation], **callbacks: Any) -> Tensor:
        """Call `generate`, and return the new tokens, shape [batch, longest completion]."""
        width = max(len(generation.ids) for generation in batch)
        # Both have shape [batch, width], and are padded on the left.
        input_ids = to_device([[self.pad_id] * (width - len(each.ids)) + each.ids for each in batch], self.device)
        mask = to_device([[0] * (width - len(each.ids)) + [1] * len(each.ids) for each in batch], self.device)
        media = processor_inputs(self.model, input_ids, [generation.prompt for generation in batch])
        options = {"synced_gpus": self.in_lockstep, **callbacks, **media}
        return self.model.generate(input_ids=input_ids, attention_mask=mask, **options)[:, width:]

    def score(self, candidates: Candidates) -> list[float]:
        """Return each continuation's log-likelihood. The prompt runs once, and its cache is copied for each batch."""
        model, device, prompt, continuations = self.model, self.device, candidates.prompt, candidates.continuations
        longer = [index for index, each in enumerate(continuations) if len(each) > 1]
        longer.sort(key=lambda index: -len(continuations[index]))
        ids = to_device([prompt], device)
        if hasattr(model.base_model, "rope_deltas"):  # Qwen-VL keeps the offset of the last prompt that had pictures.
            model.base_model.rope_deltas = None
        with self.adapters.using(candidates.adapter):
            output = model(input_ids=ids, use_cache=True, logits_to_keep=1, **processor_inputs(model, ids, [prompt]))
            name, cache = next((name, value) for name, value in output.items() if isinstance(value, Cache))
            first_tokens = to_device([each[0] for each in continuations], device)
            totals = output.logits[0, -1].float().log_softmax(-1)[first_tokens]
            while longer:
                width = len(continuations[longer[0]])
                size = max(1, min(self.max_batch_size, self.max_batch_tokens // (len(prompt) + width)))
                indices, longer = longer[:size], longer[size:]
                # Padding on the right changes nothing before it, even in a recurrent layer.
                rows = to_device([[*continuations[index], *[-1] * width][:width] for index in indices], device)
                copies = copy.deepcopy(cache)
                copies.reorder_cache(torch.zeros(len(indices), dtype=torch.long, device=device))
                logits = model(input_ids=rows[:, :-1].clamp(min=0), use_cache=True, **{name: copies}).logits
                losses = functional.cross_entropy(logits.float().mT, rows[:, 1:], ignore_index=-1, reduction="none")
                totals[to_device(indices, device)] -= losses.sum(1)
        return totals.tolist()
