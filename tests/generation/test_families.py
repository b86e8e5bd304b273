"""Continuous batching against `generate` on every family, and the fall-back for what it cannot serve."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from tests.support import architectures, tiny
from tests.support.generating import count_tokens, engine_for, generated, logprobs, related_prompts
from tests.support.running import DEVICES
from tuneboard.config.inference_options import Sampling
from tuneboard.data.tokens import Prompt
from tuneboard.generation.engine import Candidates, Request
from tuneboard.model.vision import VisionInputs, processor_inputs

SHAPES = {name: (name, {}) for name in architectures.ARCHITECTURES} | architectures.VARIANTS
LABELS = [[7], [8], [7, 9, 2], [7, 9, 11, 2], [30, 31]]


def assert_equals_plain(engine, model, prompts):
    limits = [4 + index % 5 for index in range(len(prompts))]
    requests = [Request(ids, Sampling(max_new_tokens=limit)) for ids, limit in zip(prompts, limits, strict=True)]
    for prompt, limit, completion in zip(prompts, limits, engine.complete(requests), strict=True):
        assert completion.ids == generated(model, prompt, limit)
        assert completion.logprobs == pytest.approx(logprobs(model, prompt, completion.ids), abs=1e-4)
    expected = [pytest.approx([sum(logprobs(model, ids, label)) for label in LABELS], abs=1e-4) for ids in prompts[:2]]
    assert engine.score([Candidates(ids, LABELS) for ids in prompts[:2]]) == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", SHAPES)
def test_greedy_output_equals_generate(shape, device, tmp_path):
    family, config = SHAPES[shape]
    model = architectures.load(family, architectures.save(tmp_path, family, **config)).to(device)
    assert_equals_plain(engine_for(model, max_batch_size=4, max_batch_tokens=32), model, related_prompts(6))


@pytest.mark.parametrize("family", ["llama", "lfm2", "qwen3_next"])
def test_a_prefix_is_computed_once(family, tmp_path):
    model = architectures.load(family, architectures.save(tmp_path, family))
    engine, counts = engine_for(model, stop_ids=[0], keep_cache=True), count_tokens(model)
    system, questions = list(range(3, 103)), [list(range(start, start + 20)) for start in (110, 140, 170)]
    # A recurrent layer needs a state for each sequence, so each computes its last token of the prompt again.
    again = 0 if family == "llama" else 1

    group = [Sampling(max_new_tokens=1, temperature=1, seed=seed) for seed in range(8)]
    engine.complete([Request(system + question, sampling) for question in questions[:2] for sampling in group])
    later = engine.complete([Request(system + questions[2], group[0])])
    assert sum(counts) == 100 + 3 * 20 + again * 2 * 7
    assert later[0].cached_tokens == 100

    counts.clear()
    labels = [[first, second, 2] for first in range(200, 220) for second in range(15)]
    engine.score([Candidates(list(range(250, 150, -1)), labels)])
    # Logits are not cached, so the labels of the second step need those of two tokens again.
    assert sum(counts) == (100 + 20 + 300 + 2 if family == "llama" else 99 + 3 * 300)


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("bloom", {}),
        (
            "falcon_h1",
            {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_head": 8, "mamba_d_state": 8, "mamba_chunk_size": 8},
        ),
    ],
)
def test_another_family_falls_back_to_generate_and_says_so(family, config, tmp_path):
    model, notices = AutoModelForCausalLM.from_pretrained(tiny.save_model(tmp_path, family, **config)), []
    assert_equals_plain(engine_for(model, on_notice=notices.append), model, related_prompts(4))
    assert [notice.key for notice in notices] == ["generation.fallback"]


def test_a_sequence_that_outgrows_longrope_goes_on_in_generate(tmp_path):
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    rope = {"rope_type": "longrope", "rope_theta": 100.0, "original_max_position_embeddings": 30, **factors}
    folder = tiny.save_model(tmp_path, "phi3", rope_parameters=rope, original_max_position_embeddings=30)
    model, notices = AutoModelForCausalLM.from_pretrained(folder), []
    prompts = [list(range(3, 3 + length)) for length in (5, 27, 40)]
    completions = engine_for(model, on_notice=notices.append).complete(
        [Request(prompt, Sampling(max_new_tokens=8)) for prompt in prompts]
    )
    for prompt, completion in zip(prompts, completions, strict=True):
        last_logits = [model(torch.tensor([prompt + completion.ids[:n]])).logits[0, -1] for n in range(8)]
        one_by_one = [row.log_softmax(-1)[token].item() for row, token in zip(last_logits, completion.ids, strict=True)]
        assert completion.logprobs == pytest.approx(one_by_one, abs=1e-4)
    assert len(notices) == 1


@pytest.mark.parametrize("family", ["smolvlm", "qwen3_5", "gemma3"])
def test_a_picture_goes_to_generate_while_text_is_batched_beside_it(family, tmp_path):
    model, notices, order = architectures.load(family, architectures.save(tmp_path, family)), [], []
    image = VisionInputs(model).blank_image(4)
    prompts = [Prompt([5, *image.ids.tolist(), *ending], image.pictures) for ending in ([6], [7, 8, 9])]
    engine = engine_for(model, stop_ids=[0], on_notice=notices.append)
    text = Request([5, 6, 7], Sampling(max_new_tokens=3))

    def inputs_for(ids):
        return processor_inputs(model, torch.tensor([ids]), prompts[:1])

    def on_token(_):
        if not order:
            engine.submit(text).add_done_callback(lambda future: order.append(future.result().ids))
        order.append("token")

    assert engine.submit(Request(prompts[0], Sampling(max_new_tokens=6)), on_token).result()
    assert order[-1] == "token" and generated(model, text.prompt, 3, [0]) in order
    completions = engine.complete([Request(prompt, Sampling(max_new_tokens=6)) for prompt in prompts])
    assert [each.ids for each in completions] == [generated(model, p, 6, [0], **inputs_for(p)) for p in prompts]
    assert ["images" in str(notice) for notice in notices] == [True]

    expected = []
    for label in LABELS:
        ids = [*prompts[0], *label]
        rows = model(input_ids=torch.tensor([ids]), **inputs_for(ids)).logits[0, len(prompts[0]) - 1 : -1]
        expected.append(rows.log_softmax(-1)[range(len(label)), label].sum().item())
    assert engine.score([Candidates(prompts[0], LABELS)]) == [pytest.approx(expected, abs=1e-4)]
    engine.close()
