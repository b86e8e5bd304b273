import json
import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, TopPLogitsWarper

from tests.support import tiny
from tests.support.running import DEVICES
from tests.support.trained_runs import END, greedy_ids
from tuneboard.config.inference_options import Sampling
from tuneboard.generation.constraints import Constraints
from tuneboard.generation.engine import Candidates, Completion, Engine, Generation, Request
from tuneboard.generation.sampling import sample
from tuneboard.generation.text_stream import TextStream

TOKENIZER = tiny.make_tokenizer()


def make_engine(folder, device="cpu"):
    model = AutoModelForCausalLM.from_pretrained(folder).to(device).eval()
    return Engine(model, torch.float32, torch.device(device), [END], 4, 64, can_pad=True)


def make_prompts(count):
    chance = random.Random(0)
    return [chance.choices(range(3, 250), k=chance.randint(1, 20)) for _ in range(count)]


def stream(engine, request):
    tokens = []
    completion = engine.stream(request, tokens.append, lambda: False)
    assert tokens == completion.text_ids
    return completion


@pytest.mark.parametrize("can_pad", [True, False])
def test_greedy_completions_equal_a_plain_loop(tiny_model, can_pad):
    engine, prompts = make_engine(tiny_model), make_prompts(12)
    stop_ids = [END, greedy_ids(engine.model, prompts[1], 3)[-1]]
    engine = Engine(engine.model, torch.float32, engine.device, stop_ids, 4, 64, can_pad=can_pad)
    engine.model.generation_config.repetition_penalty = 5.0
    limits = [3 + 3 * (index % 2) for index in range(len(prompts))]
    requests = [Request(ids, Sampling(max_new_tokens=limit)) for ids, limit in zip(prompts, limits, strict=True)]

    completions = engine.complete(requests)
    for prompt, limit, completion in zip(prompts, limits, completions, strict=True):
        expected = greedy_ids(engine.model, prompt, limit, stop_ids)
        assert completion.text_ids == expected
        assert completion.finish_reason == ("length" if len(expected) == limit else "stop")
    assert (completions[1].finish_reason, completions[1].ids[-1]) == ("stop", stop_ids[1])
    assert engine.model.generation_config.repetition_penalty == 5.0


@pytest.mark.parametrize("device", DEVICES)
def test_a_seed_gives_the_same_completion_batched_and_streamed(tiny_model, device):
    engine = make_engine(tiny_model, device)
    requests = [
        Request(prompt, Sampling(max_new_tokens=6, temperature=0.5 * (seed % 3), top_p=0.9, seed=seed))
        for seed, prompt in enumerate(make_prompts(9))
    ]
    random_state = torch.get_rng_state()
    assert engine.complete(requests) == [stream(engine, request) for request in requests]
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("top_p", [1.0, 0.7])
def test_tokens_are_drawn_from_the_distribution_that_transformers_draws_from(top_p):
    logits, draws = 2 * torch.randn(1, 23, generator=torch.Generator().manual_seed(0)), 20_000
    batch = [Generation(Request([1], Sampling(temperature=1.3, top_p=top_p, seed=seed)), []) for seed in range(draws)]
    counts = torch.tensor([token.id for token in sample(logits.expand(draws, -1), batch)]).bincount(minlength=23)
    expected = draws * TopPLogitsWarper(top_p)(None, logits / 1.3).softmax(-1)[0]
    assert torch.equal(counts > 0, expected > 0)
    assert ((counts - expected).abs() <= 4 * expected.sqrt()).all()


def test_candidates_get_the_likelihood_that_the_model_gives_them(tiny_model):
    engine, (prompt, *continuations) = make_engine(tiny_model), [*make_prompts(9), [7]]
    expected = []
    for ids in continuations:
        logprobs = engine.model(torch.tensor([prompt + ids])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        expected.append(logprobs[range(len(ids)), ids].sum().item())
    assert engine.score([Candidates(prompt, continuations)]) == [pytest.approx(expected, abs=1e-4)]


def test_a_submitted_request_is_held_to_its_schema(tiny_model):
    engine = make_engine(tiny_model)
    schema = {"properties": {"a": {"enum": ["x", 3]}}, "required": ["a"], "additionalProperties": False}
    constraint = Constraints(TOKENIZER, [END]).json({"type": "object", **schema})
    futures = [engine.submit(Request([5], Sampling(temperature=1, seed=n), constraint=constraint)) for n in range(6)]
    assert {json.loads(TOKENIZER.decode(future.result().text_ids))["a"] for future in futures} == {"x", 3}
    engine.close()


def test_completions_without_a_seed_differ(tiny_model):
    request = Request([5, 6], Sampling(max_new_tokens=8, temperature=2))
    assert len({tuple(completion.ids) for completion in make_engine(tiny_model).complete([request] * 4)}) > 1


def test_the_caller_can_stop_a_stream(tiny_model):
    engine, tokens = make_engine(tiny_model), []
    completion = engine.stream(Request([5, 6], Sampling()), tokens.append, lambda: len(tokens) == 2)
    assert completion == Completion(greedy_ids(engine.model, [5, 6], 2), "stopped")


@given(st.text("ab é你🙂", max_size=20), st.lists(st.text("ab你", min_size=1, max_size=3), max_size=1))
def test_streamed_text_has_whole_characters_and_no_stop_text(text, stops):
    pieces = []
    stream = TextStream(TOKENIZER, stops, pieces.append)
    for token in TOKENIZER(text)["input_ids"]:
        if not stream.met_stop_text:
            stream.add(token)
    stream.finish()
    assert "".join(pieces) == (text.split(stops[0])[0] if stops else text)
