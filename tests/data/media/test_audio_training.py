import base64
import io
import json

import pytest
import torch
from fastapi.testclient import TestClient

from tests.data.media.test_vision_training import THAWED, examples_of, plain_steps
from tests.support import audio, tiny, vision
from tests.support.predicting import predict_here
from tests.support.running import DEVICES, logged, notices, train_here
from tests.support.trained_runs import export_here, finished, run_the_cards_code
from tests.support.unseen import reworded_copy
from tuneboard.config.inference_options import ChatOptions
from tuneboard.data.micro_batches import Batch
from tuneboard.messages import InputError
from tuneboard.model.scorer import TokenScorer
from tuneboard.serving.chat_model import ChatModel
from tuneboard.serving.http_api import build_api
from tuneboard.serving.terminal import converse


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", audio.FAMILIES)
def test_every_layout_learns_what_the_models_own_forward_does(family, device, seeing_job, home, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # for the tower's convolutions
    plainly = {"optim": "sgd", "lr_scheduler_type": "constant", "max_grad_norm": 0, "finetuning_type": "full"}
    job = seeing_job(family, **THAWED, **plainly)
    expected, losses = plain_steps(job["model_name_or_path"], home / "data" / "seen.jsonl", 2, 1e-2, audio)
    ways = {("packed", True): {}, ("padded", False): {"layout": "padded"}}
    if family == "qwen2_audio":  # Micro-batches this small include one of only text, which gets a blank clip.
        ways["packed", False] = {"share_prefixes": False, "gradient_checkpointing": True, "micro_batch_tokens": 60}
    for number, (way, options) in enumerate(ways.items()):
        run = train_here(f"run{number}", device, **job, **options)
        chosen = json.loads(run.train_results.read_text())
        assert (chosen["layout"], chosen["share_prefixes"], chosen["fused_head"]) == (*way, True), notices(run)
        assert logged(run, "loss") == pytest.approx(losses, rel=1e-5)
        torch.testing.assert_close(audio.load(run.path).state_dict(), expected.state_dict(), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("family", audio.FAMILIES)
def test_in_lockstep_text_gets_a_blank_clip_that_changes_nothing(family, seeing_job):
    job = seeing_job(family)
    examples, model = examples_of(job), audio.load(job["model_name_or_path"])
    scorer, batch = TokenScorer(model, torch.float32), Batch([examples.group(3)], "shared", torch.device("cpu"))
    free = scorer(batch, ["logprobs"])["logprobs"]
    scorer.in_lockstep = True
    found = scorer(batch, ["logprobs"])["logprobs"]
    found.sum().backward()
    torch.testing.assert_close(found, free)
    assert all(parameter.grad is not None for parameter in model.parameters() if parameter.requires_grad)


@pytest.mark.parametrize(
    ("family", "method", "options", "expected"),
    [
        ("qwen2_audio", "lora", {"lora_target": "q_proj"}, {"language"}),
        ("audioflamingo3", "lora", THAWED, {"tower", "projector", "language"}),
        ("glmasr", "full", {"freeze_vision_tower": False, "freeze_language_model": True}, {"tower"}),
        ("qwen2_audio", "freeze", {"freeze_multi_modal_projector": False}, {"projector", "language"}),
    ],
)
def test_only_the_parts_that_are_not_frozen_change(family, method, options, expected, seeing_job):
    job = seeing_job(family, finetuning_type=method, max_steps=1, **options)
    run, base = train_here("run", **job), job["model_name_or_path"]
    tuned = audio.load(base, run.path).merge_and_unload() if method == "lora" else audio.load(run.path)
    before = audio.load(base).state_dict()
    changed = [name for name, weight in tuned.state_dict().items() if not torch.equal(weight, before[name])]
    assert {next((part for part in ("tower", "projector") if part in name), "language") for name in changed} == expected


@pytest.mark.parametrize("method", ["lora", "full"])
def test_resume_is_exact_and_refuses_a_changed_clip(method, seeing_job, home):
    job = seeing_job("qwen2_audio", **THAWED, global_batch_size=3, lr_scheduler_type="constant", finetuning_type=method)
    whole = train_here("whole", **{**job, "max_steps": 4})
    train_here("parts", **job)
    audio.write_sound(home / "data" / "1.wav", seed=9)
    with pytest.raises(InputError, match=r"seen\.jsonl"):
        train_here("parts", max_steps=4)
    audio.write_sound(home / "data" / "1.wav", seed=1)
    parts = train_here("parts", max_steps=4)
    assert logged(parts, "loss") == logged(whole, "loss")
    assert len({next(run.path.glob("*model*.safetensors")).read_bytes() for run in (whole, parts)}) == 1


@pytest.mark.parametrize("family", audio.FAMILIES)
def test_held_out_rows_and_exports_hear_as_the_models_own_forward_does(family, seeing_job, home, monkeypatch):
    job = seeing_job(family, eval_dataset="reworded.jsonl", **THAWED)
    base, data = job["model_name_or_path"], reworded_copy(home / "data" / "seen.jsonl")
    trained, rows = finished(**job), vision.read_rows(data)
    base_loss = plain_steps(base, data, 1, 0.0, audio)[1][0]
    assert json.loads(trained.run.eval_results.read_text())["base"]["loss"] == pytest.approx(base_loss, rel=1e-5)
    model = audio.load(base, trained.folder)
    asked = [audio.plain_inputs(base, row, data.parent, ask=True) for row in rows]
    expected = [vision.greedy_text(model, base, inputs, 5).strip() for inputs in asked]
    assert [line["predict"] for line in vision.read_rows(trained.run.predictions)] == expected
    assert expected[0] != expected[2]  # they differ only in their clip

    loss = model(**audio.plain_inputs(base, rows[5], data.parent)).loss.item()
    for form in ("merged", "adapter") if family == "qwen2_audio" else ("merged",):
        export_here(trained, home / form, export_format=form)
        exported = run_the_cards_code(home / form, monkeypatch)
        monkeypatch.chdir(home)
        found = exported(**audio.plain_inputs(home / form, rows[5], data.parent)).loss.item()
        assert found == pytest.approx(loss, rel=1e-5)


def test_both_answers_of_a_preference_pair_hear_its_clip(seeing_job, home):
    job = seeing_job("qwen2_audio", stage="dpo", pref_loss="simpo", simpo_gamma=0, pref_beta=1, dataset="pairs.jsonl")
    rows = [{"prompt": "<audio>red", "chosen": "cat", "rejected": "dog runs", "audios": [f"{n}.wav"]} for n in range(2)]
    tiny.write_rows(home / "data" / "pairs.jsonl", rows)
    base = job["model_name_or_path"]

    def mean_log_prob(row, side):
        turns = [{"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": row[side]}]
        return -audio.load(base)(**audio.plain_inputs(base, {**row, "messages": turns}, home / "data")).loss

    margins = torch.stack([mean_log_prob(row, "chosen") - mean_log_prob(row, "rejected") for row in rows])
    expected = -torch.nn.functional.logsigmoid(margins).mean().item()
    assert logged(train_here("run", **job), "loss")[0] == pytest.approx(expected, rel=1e-5)


def test_the_terminal_the_api_and_predict_take_audio(seeing_job, home, monkeypatch, capsys):
    trained = finished(**seeing_job("qwen2_audio", max_steps=1))
    model, data, base = ChatModel(trained), home / "data", trained.settings.model_name_or_path
    asked = audio.plain_inputs(base, vision.read_rows(data / "seen.jsonl")[2], data, ask=True)
    expected = vision.greedy_text(audio.load(base, trained.folder), base, asked, 6)

    audio.write_sound(data / "long.wav", 0, audio.WINDOW + 0.1)
    lines = [f"/audio {data}/long.wav", "red", f"/image {data}/1.png", "red", f"/audio {data}/1.wav", "red bird"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    capsys.readouterr()
    assert converse(model, ChatOptions(max_new_tokens=6)) == 2
    printed = capsys.readouterr()
    assert "long.wav lasts 2.10 seconds" in printed.err and "takes audio, but no images" in printed.err
    assert printed.out.strip() == "".join(c for c in expected if c.isprintable() or c in "\n\t").strip()

    def post(kind, **sent):
        parts = [{"type": kind, kind: sent}, {"type": "text", "text": "red bird"}]
        body = {"messages": [vision.SYSTEM, {"role": "user", "content": parts}], "max_tokens": 6}
        return TestClient(build_api(model, None), "http://127.0.0.1").post("/v1/chat/completions", json=body)

    encoded = base64.b64encode((data / "1.wav").read_bytes()).decode()
    for answer in (post("input_audio", data=encoded, format="wav"), post("audio_url", url=f"data:;base64,{encoded}")):
        assert answer.json()["choices"][0]["message"]["content"].strip() == expected.strip()
    for refusal in (post("input_audio", data="AAAA"), post("input_audio"), post("audio_url", url=str(data / "1.wav"))):
        assert refusal.status_code == 400 and "messages[1]" in refusal.text

    (data / "new.csv").write_text("instruction,audio\n<audio>red bird,1.wav\n<audio>red bird,long.wav\n")
    predict_here("tuned", dataset="new.csv", output="answers.jsonl", max_new_tokens=6)
    answered, refused = (list(row.values()) for row in vision.read_rows(home / "answers.jsonl"))
    assert expected.strip() in answered and "long.wav lasts 2.10 seconds" in str(refused)
