"""Choose the next token of every request in a batch, each by its own options, with one wait for the device."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tuneboard.generation.requests import Generation, Token

#: Dividing logits by less than this can overflow, and gives the greedy token anyway.
LOWEST_TEMPERATURE = 1e-4


def to_device(values: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Copy a list or an array to the device without waiting for the work that is queued there."""
    tensor = torch.as_tensor(values, dtype=dtype)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def sample(logits: Tensor, batch: Sequence[Generation]) -> list[Token]:
    """Return a token for each row of `logits`, shape [batch, vocabulary]."""
    device, options = logits.device, [generation.request.sampling for generation in batch]
    random_rows = [row for row, option in enumerate(options) if option.temperature >= LOWEST_TEMPERATURE]
    logits = logits.float()
    if random_rows:
        temperatures = np.ones((len(batch), 1), np.float32)
        temperatures[random_rows, 0] = [options[row].temperature for row in random_rows]
        logits = logits / to_device(temperatures, device)
    logprobs = logits.log_softmax(-1)

    scores = _constrained(_penalized(logits, batch), batch)
    chosen = scores.max(-1).indices
    if random_rows:
        rows = to_device(random_rows, device)
        likeliest = _top_k(scores[rows], [options[row].top_k for row in random_rows])
        nucleus = _nucleus(likeliest, [options[row].top_p for row in random_rows])
        chosen[rows] = _draw(nucleus, [batch[row].random for row in random_rows])

    count = min(max(generation.request.top_logprobs for generation in batch), logits.shape[1])
    ids = torch.cat([chosen[:, None], logprobs.topk(count).indices], 1) if count else chosen[:, None]
    # The log-probabilities travel as the bits of integers, so that one copy brings everything.
    found = torch.stack([ids.int(), logprobs.gather(1, ids).view(torch.int32)]).cpu().numpy()
    tokens = []
    for generation, row_ids, values in zip(batch, found[0].tolist(), found[1].view(np.float32).tolist(), strict=True):
        top = list(zip(row_ids, values, strict=True))[1 : 1 + generation.request.top_logprobs]
        tokens.append(Token(row_ids[0], values[0], top))
    return tokens


def _penalized(logits: Tensor, batch: Sequence[Generation]) -> Tensor:
    """Apply each `repetition_penalty` to the tokens of the prompt and the completion so far, as transformers does."""
    penalties = [generation.request.sampling.repetition_penalty for generation in batch]
    seen = [(row, token) for row, each in enumerate(batch) if penalties[row] != 1 for token in set(each.ids)]
    if not seen:
        return logits
    rows, tokens = to_device(seen, logits.device).T
    found, factors = logits[rows, tokens], to_device(penalties, logits.device, logits.dtype)[rows]
    return logits.index_put((rows, tokens), torch.where(found < 0, found * factors, found / factors))


def _top_k(logits: Tensor, top_k: Sequence[int]) -> Tensor:
    """Rule out, in place, all but each row's `top_k` likeliest tokens."""
    for count in set(top_k) - {0}:
        rows = to_device([row for row, own in enumerate(top_k) if own == count], logits.device)
        scores = logits[rows]
        least = scores.topk(min(count, scores.shape[1])).values[:, -1:]
        logits[rows] = scores.masked_fill_(scores < least, -torch.inf)
    return logits


def _constrained(logits: Tensor, batch: Sequence[Generation]) -> Tensor:
    """Rule out what each grammar does not allow. On a GPU, the grammars work while the forward pass still runs."""
    if not any(generation.matcher for generation in batch):
        return logits
    vocabulary = logits.shape[1]
    bits = np.full((len(batch), math.ceil(vocabulary / 8)), 255, np.uint8)
    for row, generation in zip(bits, batch, strict=True):
        if generation.matcher:
            allowed = np.frombuffer(generation.matcher.allowed(), np.uint8)[: len(row)]
            row[: len(allowed)] = allowed
            row[len(allowed) :] = 0  # The model may have more outputs than the tokenizer has tokens.
    places = to_device(1 << np.arange(8, dtype=np.uint8), logits.device)
    is_forbidden = (to_device(bits, logits.device)[:, :, None] & places) == 0
    return logits.masked_fill(is_forbidden.flatten(1)[:, :vocabulary], -torch.inf)


def _nucleus(logits: Tensor, top_p: Sequence[float]) -> Tensor:
    """Rule out, in place, all but each row's likeliest tokens, which together have `top_p` of the probability."""
    limited = [row for row, share in enumerate(top_p) if share < 1]
    if not limited:
        return logits
    rows = to_device(limited, logits.device)
    scores = logits[rows]
    # On a CPU, numpy sorts ten times as fast.
    ascending = torch.from_numpy(np.sort(scores.numpy())) if scores.is_cpu else scores.sort().values
    tail = to_device([[1 - top_p[row]] for row in limited], logits.device, torch.float32)
    dropped = (ascending.softmax(-1).cumsum(-1)[:, :-1] <= tail).sum(-1, keepdim=True)
    logits[rows] = scores.masked_fill_(scores < ascending.gather(1, dropped), -torch.inf)
    return logits


def _draw(logits: Tensor, generators: Sequence[np.random.Generator]) -> Tensor:
    """Draw from each row's softmax with Gumbel noise: first a block of the vocabulary, and then a token in it.

    That takes a few hundred random numbers and not one for every token, so they can come from the host. Unlike a
    search of the cumulative probabilities, it hardly ever changes its choice when a batch rounds the logits otherwise.
    """
    rows, vocabulary = logits.shape
    side = math.isqrt(vocabulary - 1) + 1
    blocks = functional.pad(logits, (0, side * side - vocabulary), value=-torch.inf).view(rows, side, side)
    draws = np.stack([generator.gumbel(size=(2, side)) for generator in generators])
    noise = to_device(draws, logits.device, torch.float32)
    block = (blocks.logsumexp(-1) + noise[:, 0]).argmax(-1)
    within = blocks[torch.arange(rows, device=logits.device), block]
    return (block * side + (within + noise[:, 1]).argmax(-1)).clamp_(max=vocabulary - 1)  # in case of NaN
