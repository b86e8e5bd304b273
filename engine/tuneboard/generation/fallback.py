"""Generate and score with transformers' `generate` and the model's own cache, which suit every model and input."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, GenerationConfig, LogitsProcessorList

from tuneboard.generation.requests import Candidates, Generation
from tuneboard.generation.sampling import sample, to_device
from tuneboard.model.vision import processor_inputs


def generate(
    model: Any,
    device: torch.device,
    batch: Sequence[Generation],
    pad_id: int,
    in_lockstep: bool,
    after_token: Callable[[], None],
) -> None:
    """Run a batch to its end. `generate` only drives the model: the engine's sampler chooses each token."""
    width = max(len(generation.ids) for generation in batch)
    # Both have shape [batch, width], and are padded on the left.
    input_ids = to_device([[pad_id] * (width - len(each.ids)) + each.ids for each in batch], device)
    mask = to_device([[0] * (width - len(each.ids)) + [1] * len(each.ids) for each in batch], device)

    def choose(_: Tensor, logits: Tensor) -> Tensor:
        rows = [row for row, generation in enumerate(batch) if not generation.done()]
        chosen = [[pad_id] for _ in batch]
        if rows:
            for row, token in zip(rows, sample(logits[to_device(rows, device)], [batch[r] for r in rows]), strict=True):
                batch[row].accept(token)
                chosen[row] = [token.id]
        return torch.zeros_like(logits).scatter_(1, to_device(chosen, device), 1.0)

    def have_ended(*_: object, **__: object) -> Tensor:
        after_token()
        return to_device([generation.done() for generation in batch], device)

    # The config is replaced whole. Otherwise the model's own sampling and repetition penalty would still apply.
    original_config = model.generation_config
    model.generation_config = GenerationConfig(max_new_tokens=max(generation.tokens_left for generation in batch))
    try:
        model.generate(
            input_ids=input_ids,
            attention_mask=mask,
            logits_processor=LogitsProcessorList([choose]),
            stopping_criteria=[have_ended],
            synced_gpus=in_lockstep,
            **processor_inputs(model, input_ids, [generation.request.prompt for generation in batch]),
        )
    finally:
        model.generation_config = original_config


def score(model: Any, device: torch.device, candidates: Candidates, most_tokens: int) -> list[float]:
    """Return each continuation's log-likelihood. The prompt runs once, and its cache is copied for each batch."""
    prompt, continuations = candidates.prompt, candidates.continuations
    ids = to_device([prompt], device)
    if hasattr(model.base_model, "rope_deltas"):  # Qwen-VL keeps the offset of the last prompt that had pictures.
        model.base_model.rope_deltas = None
    output = model(input_ids=ids, use_cache=True, logits_to_keep=1, **processor_inputs(model, ids, [prompt]))
    cache = next(value for value in output.values() if isinstance(value, Cache))
    totals = output.logits[0, -1].float().log_softmax(-1)[to_device([each[0] for each in continuations], device)]

    longer = [index for index, each in enumerate(continuations) if len(each) > 1]
    longer.sort(key=lambda index: -len(continuations[index]))
    while longer:
        width = len(continuations[longer[0]])
        size = max(1, most_tokens // (len(prompt) + width))
        indices, longer = longer[:size], longer[size:]
        # Padding on the right changes nothing before it, even in a recurrent layer.
        rows = to_device([[*continuations[index], *[-1] * width][:width] for index in indices], device)
        copies = copy.deepcopy(cache)
        copies.reorder_cache(torch.zeros(len(indices), dtype=torch.long, device=device))
        logits = model(input_ids=rows[:, :-1].clamp(min=0), use_cache=True, cache=copies).logits
        losses = torch.nn.functional.cross_entropy(logits.float().mT, rows[:, 1:], ignore_index=-1, reduction="none")
        totals[to_device(indices, device)] -= losses.sum(1)
    return totals.tolist()
