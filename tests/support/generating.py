"""The plain twins of the engine: transformers' `generate`, and one forward pass over a whole sequence."""

import random

import pytest
import torch

from tests.support.trained_runs import END
from tuneboard.generation.engine import Engine


def engine_for(model, stop_ids=(END,), dtype=torch.float32, **options):
    """Return an engine that fails the test if it falls back to `generate`, unless it is given `on_notice`."""
    options.setdefault("on_notice", lambda notice: pytest.fail(str(notice)))
    return Engine(model, dtype, model.device, stop_ids, **options)


def related_prompts(count, seed=0, longest=20):
    """Return prompts of which most start with one of two prefixes, and some are the same."""
    chance = random.Random(seed)

    def ids(length):
        return chance.choices(range(3, 250), k=length)

    prefixes = [ids(40), ids(19), []]
    prompts = [chance.choice(prefixes) + ids(chance.randint(1, longest)) for _ in range(count)]
    return [prompts[index - 1] if index % 4 == 3 else prompt for index, prompt in enumerate(prompts)]


def generated(model, prompt, limit, stop_ids=(END,), **inputs):
    ids = torch.tensor([prompt], device=model.device)
    options = {"max_new_tokens": limit, "eos_token_id": list(stop_ids), "do_sample": False}
    output = model.generate(**{"input_ids": ids, "attention_mask": torch.ones_like(ids), **inputs}, **options)
    return output[0, len(prompt) :].tolist()


@torch.no_grad()
def distributions(model, prompt, ids, temperature=1.0):
    """Return the log-probabilities from which each of `ids` was drawn, shape [ids, vocabulary]."""
    logits = model(input_ids=torch.tensor([[*prompt, *ids]], device=model.device), use_cache=False).logits
    return (logits[0, len(prompt) - 1 : -1].float() / temperature).log_softmax(-1)


def logprobs(model, prompt, ids, temperature=1.0):
    return distributions(model, prompt, ids, temperature)[range(len(ids)), ids].tolist()


def count_tokens(model):
    """Return a list that gets the number of tokens in each of the model's forward passes from now on."""
    counts = []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0].numel()))
    return counts
