"""Beam search, top-k and the repetition penalty against transformers' `generate` on one prompt at a time."""

import contextlib
import csv
import json
import math
from functools import partial
from statistics import fmean
from unittest.mock import patch

import pytest
import torch
from transformers import AutoTokenizer

from tests.support import audio, plain, tiny, vision
from tests.support.generating import distributions, engine_for, logprobs, related_prompts
from tests.support.predicting import predict_here
from tests.support.ranks import train_together
from tests.support.running import DEVICES, train_here
from tests.support.trained_runs import finished
from tuneboard import files
from tuneboard.compat.settings import merge, to_settings
from tuneboard.config.inference_options import ChatOptions, Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.tokenizer import load_tokenizer
from tuneboard.generation.engine import Beams, Engine, Request
from tuneboard.jobs.evaluation import plan_evaluation
from tuneboard.jobs.prediction import plan_prediction
from tuneboard.jobs.requests import model_and_options
from tuneboard.messages import InputError
from tuneboard.runs.attachments import user_turn

#: So many that beams end at different lengths.
STOP_IDS = list(range(2, 14))


def searched(model, prompt, limit, stop_ids, **options):
    ids = torch.tensor([prompt], device=model.device)
    options = {"max_new_tokens": limit, "eos_token_id": stop_ids, "do_sample": False, **options}
    return model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), **options)[0, len(prompt) :].tolist()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["llama", "qwen3_5_text"])
def test_batched_beams_are_generates_beside_greedy_requests(tmp_path, family, device):
    model = plain.load(tiny.save_model(tmp_path, family, **tiny.HYBRIDS.get(family, {}))).to(device)
    kinds = [None, Beams(3), Beams(3, length_penalty=0.0), Beams(2, length_penalty=2.0)]
    prompts = related_prompts(3)
    asked = [(prompt, 8 + (prompt is prompts[0]), beams) for beams in kinds for prompt in prompts]
    requests = [Request(prompt, Sampling(max_new_tokens=limit), beams=beams) for prompt, limit, beams in asked]
    completions = engine_for(model, STOP_IDS).complete(requests)

    for (prompt, limit, beams), completion in zip(asked, completions, strict=True):
        assert completion.ids == searched(model, prompt, limit, STOP_IDS, **(vars(beams) if beams else {}))
        assert completion.finish_reason == ("stop" if completion.ids[-1] in STOP_IDS else "length")
        assert completion.logprobs == pytest.approx(logprobs(model, prompt, completion.ids), abs=1e-3)
    greedy, usual, short = (completions[start : start + 3] for start in (0, 3, 6))
    assert greedy != usual != short


@pytest.mark.parametrize("device", DEVICES)
def test_a_repetition_penalty_is_generates_and_top_k_limits_the_draws(tiny_model, device):
    model, prompts = plain.load(tiny_model).to(device), related_prompts(3)
    engine = engine_for(model)
    asked = [(prompt, penalty, beams) for prompt in prompts for penalty in (1.0, 3.0) for beams in (None, Beams(2))]
    requests = [Request(p, Sampling(max_new_tokens=8, repetition_penalty=r), beams=beams) for p, r, beams in asked]
    found = [completion.ids for completion in engine.complete(requests)]
    for (prompt, penalty, beams), ids in zip(asked, found, strict=True):
        assert ids == searched(model, prompt, 8, engine.stop_ids, repetition_penalty=penalty, num_beams=1 + bool(beams))
    assert found[0::4] != found[2::4]

    likeliest = distributions(model, prompts[0], [0])[0].topk(3).indices.tolist()
    options = [Sampling(max_new_tokens=1, temperature=2, top_k=k, seed=seed) for seed in range(30) for k in (3, 1, 0)]
    drawn = [completion.ids[0] for completion in engine.complete([Request(prompts[0], each) for each in options])]
    assert (set(drawn[0::3]), set(drawn[1::3])) == (set(likeliest), {likeliest[0]})
    assert len(set(drawn[2::3])) > 10


def test_sampled_beams_depend_only_on_their_seed(tiny_model):
    engine, prompt = engine_for(plain.load(tiny_model)), related_prompts(1)[0]
    options = [Sampling(max_new_tokens=6, temperature=1.5, top_p=0.9, seed=seed) for seed in (1, 2, 1)]
    state = torch.get_rng_state()
    first, other, again = engine.complete([Request(prompt, sampling, beams=Beams(2)) for sampling in options])
    assert first == again != other
    assert torch.equal(torch.get_rng_state(), state)


def test_a_run_scores_and_predicts_with_its_beams(job, home):
    rows = [{"question": word, "answer": f"{word} sings"} for word in tiny.WORDS]
    tiny.write_rows(home / "data" / "table.jsonl", rows)
    job.update(dataset="table.jsonl", val_size=3, max_steps=1, finetuning_type="full", learning_rate=1e-4)
    run = finished(**job, eval_num_beams=3, length_penalty=0.5).run
    model, tokenizer = plain.load(run.path), AutoTokenizer.from_pretrained(run.path)

    def answer(prompt, **beams):
        prompt = tokenizer.encode(prompt)
        ids = searched(model, prompt, job["max_new_tokens"], [tokenizer.eos_token_id], **beams)
        text = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()
        return text, math.exp(fmean(logprobs(model, prompt, ids)))

    lines = [json.loads(line) for line in run.predictions.read_text().splitlines()]
    expected = [answer(line["prompt"], num_beams=3, length_penalty=0.5) for line in lines]
    assert [line["predict"] for line in lines] == [text for text, _ in expected]
    assert expected != [answer(line["prompt"]) for line in lines]
    assert files.read_json(run.eval_results)["num_beams"] == 3

    tiny.write_rows(home / "data" / "new.jsonl", [{"question": line["question"]} for line in lines])
    asking = {"dataset": "new.jsonl", "output": "out.csv", "labels": "none"}
    predict_here(run.name, **asking)
    with (home / "out.csv").open(encoding="utf-8-sig") as file:
        confidences = [float(row["confidence"]) for row in csv.DictReader(file)]
    assert confidences == pytest.approx([confidence for _, confidence in expected], rel=1e-3)

    predict_here(run.name, **asking, num_beams=1, repetition_penalty=0.2)
    with (home / "out.csv").open(encoding="utf-8-sig") as file:
        confidences = [float(row["confidence"]) for row in csv.DictReader(file)]
    assert confidences == pytest.approx([answer(line["prompt"], repetition_penalty=0.2)[1] for line in lines], rel=1e-3)

    # Where beams cannot be used, the run's give way and given ones are refused.
    schema, endpoint = {**asking, "json_schema": "{}"}, {"endpoint": "http://127.0.0.1:8000/v1"}
    for plan, values in ((plan_prediction, schema), (plan_evaluation, endpoint)):
        assert plan(run.name, values)[0].num_beams == 1
        with pytest.raises(InputError, match="num_beams and"):
            plan(run.name, {**values, "num_beams": 2})
    assert not plan_evaluation(run.name, endpoint)[1].recalls_answers


@contextlib.contextmanager
def comparing_with_generate(folder, _dist_context):
    model, complete, compared = plain.load(folder), Engine.complete, []

    def compare(engine, requests, on_progress):
        completions = complete(engine, requests, on_progress)
        for request, completion in zip(requests, completions, strict=True):
            assert completion.ids == searched(model, request.prompt, 3, engine.stop_ids, num_beams=2)
            compared.append(engine._in_lockstep)
        return completions

    with patch.object(Engine, "complete", compare):
        yield
    assert any(compared)


def test_a_sharded_model_validates_with_the_same_beams(job):
    job.update(val_size=2, max_steps=1, learning_rate=0, predict_with_generate=True, num_beams=2, max_new_tokens=3)
    within = partial(comparing_with_generate, job["model_name_or_path"])
    train_together("run", within=within, **job, backend="fsdp2", num_processes=2)


def test_beams_see_images(job, home):
    vision.write_dataset(home / "data" / "media", videos=False)
    model = vision.save_vision_model(home / "model", "qwen2_vl")
    job.update(model_name_or_path=str(model), dataset="media/seen.jsonl", val_size=3, max_steps=1)
    answers = []
    for name, size in (("together", 8), ("alone", 1)):
        run = train_here(name, **job, num_beams=2, per_device_eval_batch_size=size)
        answers.append([json.loads(line)["predict"] for line in run.predictions.read_text().splitlines()])
    assert len(answers[0]) == 3
    assert answers[0] == answers[1]


@pytest.mark.parametrize("family", [*audio.FAMILIES, "smolvlm", "qwen3_vl", "gemma3"])
def test_every_beam_gets_its_prompts_media_in_order(tmp_path, family):
    if family in audio.FAMILIES:
        folder = audio.save_audio_model(tmp_path / "model", family)
        model = audio.load(folder)
        media = [("audio", audio.write_sound(tmp_path / f"{n}.wav", n, 0.4 + n / 5)) for n in range(3)]
    else:
        folder = vision.save_vision_model(tmp_path / "model", family)
        model = vision.load(folder)
        media = [("image", vision.write_image(tmp_path / f"{n}.png", n)) for n in range(3)]
    settings = to_settings({"model_name_or_path": str(folder)})
    renderer = Renderer(load_tokenizer(ModelSpec.from_settings(settings)), settings)
    prompts = [renderer.prompt([user_turn("red", own)])[1] for own in (media[:2], [], media[2:])]
    engine = engine_for(model, can_pad=True, on_notice=lambda _: None)
    steps = []
    model.register_forward_hook(lambda _, __, output: steps.append(output.logits[:, -1]))

    for prompt in prompts:
        engine.complete([Request(prompt, Sampling(max_new_tokens=1))])
    expected = torch.cat(steps)
    steps.clear()
    engine.complete([Request(prompt, Sampling(max_new_tokens=1), beams=Beams(2)) for prompt in prompts])
    # Each prompt is computed for both beams and once more for the best one, in an order that the engine chooses.
    found = torch.cat(steps)
    nearest = torch.cdist(found, expected).argmin(1)
    assert nearest.bincount().tolist() == [3, 3, 3]
    torch.testing.assert_close(found, expected[nearest], rtol=0, atol=1e-4)


def test_llama_factorys_names(tiny_model):
    assert to_settings({"generation_num_beams": 2}).num_beams == 2
    both = {"eval_num_beams": 3, "generation_num_beams": 2, "num_beams": 1}
    assert to_settings(both).num_beams == 3
    assert to_settings(merge(both, {"num_beams": 5})).num_beams == 5
    filters = {"top_k": 5, "repetition_penalty": 1.2}
    chat = model_and_options(None, {"model_name_or_path": str(tiny_model), **filters}, ChatOptions)[1]
    assert (chat.top_k, chat.repetition_penalty) == (5, 1.2)
    with pytest.raises(InputError, match="repetition_penalty is not supported"):
        to_settings(filters)
    with pytest.raises(InputError, match="num_beams is not supported"):
        model_and_options(None, {"model_name_or_path": str(tiny_model), "num_beams": 2}, ChatOptions)
