"""Greedy answers to many prompts, batched by length."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

import torch
from transformers import GenerationConfig

from tuneboard.data.render import Renderer
from tuneboard.data.tokenizer import context_length
from tuneboard.model.hardware import is_out_of_memory, release_memory
from tuneboard.model.loading import unwrap
from tuneboard.model.setup import Setup

MAX_ROWS = 64
#: Reading the prompts keeps nothing for backward, so a pass can be this many times as wide as in training.
_PROMPT_WIDENING = 8


def greedy_answers(
    setup: Setup,
    renderer: Renderer,
    prompts: Sequence[list[int]],
    max_new_tokens: int,
    on_rows: Callable[[int], None],
    max_rows: int = MAX_ROWS,
) -> list[str]:
    context = context_length(setup.scorer.config)
    limits = [max(1, min(max_new_tokens, context - len(prompt))) if context else max_new_tokens for prompt in prompts]
    answers: dict[int, str] = {}
    for members in _batches(setup, prompts, limits, max_rows):
        on_rows(len(answers))
        written = _generate(setup, [prompts[i] for i in members], limits[members[0]], renderer.stop_ids)
        for index, ids in zip(members, written, strict=True):
            answers[index] = renderer.tokenizer.decode(ids, clean_up_tokenization_spaces=False).strip()
    return [answers[index] for index in range(len(prompts))]


def _batches(setup: Setup, prompts: Sequence[list[int]], limits: list[int], max_rows: int) -> Iterator[list[int]]:
    # A model that cannot pack may have recurrent layers, which would read the padding too.
    may_pad = setup.layout in ("shared", "packed")
    members: list[int] = []
    for index in sorted(range(len(prompts)), key=lambda index: -len(prompts[index])):
        if members:
            width = len(prompts[members[0]])
            alike = limits[index] == limits[members[0]] and (may_pad or len(prompts[index]) == width)
            full = len(members) >= max_rows or (len(members) + 1) * width > _PROMPT_WIDENING * setup.budget.tokens
            if full or not alike:
                yield members
                members = []
        members.append(index)
    if members:
        yield members


def _generate(setup: Setup, prompts: list[list[int]], limit: int, stop_ids: list[int]) -> list[list[int]]:
    try:
        return _generate_at_once(setup, prompts, limit, stop_ids)
    except Exception as error:
        if not is_out_of_memory(error) or len(prompts) == 1:
            raise
    release_memory(setup.scorer.device)
    halves = (prompts[: len(prompts) // 2], prompts[len(prompts) // 2 :])
    return [answer for half in halves for answer in _generate(setup, half, limit, stop_ids)]


@torch.no_grad()
def _generate_at_once(setup: Setup, prompts: list[list[int]], limit: int, stop_ids: list[int]) -> list[list[int]]:
    scorer, model = setup.scorer, unwrap(setup.scorer.model)
    shipped = model.generation_config
    own_stops = shipped.eos_token_id if isinstance(shipped.eos_token_id, list) else [shipped.eos_token_id]
    stops = [stop for stop in dict.fromkeys([*stop_ids, *own_stops]) if stop is not None]
    width = max(map(len, prompts))
    ids = torch.tensor([[stops[0]] * (width - len(p)) + p for p in prompts], device=scorer.device)
    mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=scorer.device)
    scorer.eval().use_own_attention()
    # Replaced whole, or the sampling and repetition penalty that a model ships with would still apply.
    model.generation_config = GenerationConfig(max_new_tokens=limit, eos_token_id=stops, pad_token_id=stops[0])
    try:
        with scorer.autocast():
            output = model.generate(input_ids=ids, attention_mask=mask)
    finally:
        model.generation_config = shipped
    return [list(takewhile(lambda token: token not in stops, row)) for row in output[:, width:].tolist()]
