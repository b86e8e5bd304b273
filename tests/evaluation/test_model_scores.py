"""Scores against plain transformers and peft, one row at a time."""

import gc
import sys
import tracemalloc
from statistics import fmean

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support import tiny
from tests.support.running import DEVICES, logged
from tuneboard import files
from tuneboard.data.records import Record
from tuneboard.evaluation.answers import Question
from tuneboard.evaluation.choices import wrong_answers
from tuneboard.generation.engine import Engine
from tuneboard.model.kernels.chunked_cross_entropy import LogitTransform
from tuneboard.runs.results import read_predictions
from tuneboard.runs.task import Task


def pairs(count, answers=tiny.WORDS):
    asked = (row["messages"][0]["content"] for row in tiny.chats(count, system=None))
    return [{"prompt": f"{words} {n}", "response": answers[n % len(answers)]} for n, words in enumerate(asked)]


class Plain:
    def __init__(self, folder, adapter=None):
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        model = AutoModelForCausalLM.from_pretrained(folder)
        self.model = (PeftModel.from_pretrained(model, adapter, torch_device="cpu") if adapter else model).eval()

    @torch.no_grad()
    def read(self, prompt, answer):
        """Return the log-probability of each of the answer's tokens, and whether it is the likeliest."""
        start, ids = (
            len(self.tokenizer(prompt)["input_ids"]),
            self.tokenizer(f"{prompt}{answer}<|im_end|>")["input_ids"],
        )
        log_probs = self.model(input_ids=torch.tensor([ids])).logits[0, start - 1 : -1].log_softmax(-1)
        targets = torch.tensor(ids[start:])
        return log_probs.gather(1, targets[:, None])[:, 0], log_probs.argmax(-1) == targets

    def answer(self, prompt):
        ids = self.tokenizer(prompt, return_tensors="pt")["input_ids"]
        written = self.model.generate(input_ids=ids, max_new_tokens=6, do_sample=False)[0, ids.shape[1] :]
        return self.tokenizer.decode(written).removesuffix("<|im_end|>").strip()


@pytest.mark.parametrize("device", DEVICES)
def test_every_score_of_a_model_equals_the_plain_loop(device, home, tiny_model, train):
    labels = ["red", "blue dog", "blue"]
    tiny.write_rows(home / "data" / "labels.jsonl", pairs(60, labels))
    run = train(device=device, dataset="labels.jsonl", val_size=24, max_steps=20, additional_target="lm_head")
    scores, rows = files.read_json(run.eval_results), list(read_predictions(run.predictions))
    assert len(rows) == 24 and 0 < scores["tuned"]["token_accuracy"] < 1
    for side, key, plain in (
        ("base", "base_predict", Plain(tiny_model)),
        ("tuned", "predict", Plain(tiny_model, run.path)),
    ):
        log_probs, hits = map(torch.cat, zip(*(plain.read(r["prompt"], r["label"]) for r in rows), strict=True))
        assert scores[side]["loss"] == pytest.approx(-log_probs.mean().item(), rel=1e-4)
        assert scores[side]["perplexity"] == pytest.approx((-log_probs.mean()).exp().item(), rel=1e-3)
        assert scores[side]["token_accuracy"] == pytest.approx(hits.float().mean().item())
        assert [row[key] for row in rows] == [plain.answer(row["prompt"]) for row in rows]
        chosen = [max(labels, key=lambda label: plain.read(row["prompt"], label)[0].sum()) for row in rows]
        assert scores[side]["choice_accuracy"] == fmean(c == r["label"] for c, r in zip(chosen, rows, strict=True))
        assert scores[side]["accuracy"] == scores[side]["choice_accuracy"]
        assert [row[key.replace("predict", "chosen")] for row in rows] == chosen
        assert sum(map(sum, scores["confusion"][side])) == 24
    assert scores["differences"]["loss"]["verdict"] == "better"
    for row in rows:
        assert (row["right"], row["base_right"]) == (row["chosen"] == row["label"], row["base_chosen"] == row["label"])
        assert row["change"] == ("same", "improved", "regressed")[row["right"] - row["base_right"]]
    shares = torch.stack([plain.read(rows[0]["prompt"], label)[0].sum() for label in labels]).softmax(0)
    assert rows[0]["confidence"] == pytest.approx(shares.max().item(), abs=1e-3)
    assert Task.read(run.path).labels == tuple(sorted(labels)) and scores["headline"]["metric"] == "accuracy"


def test_token_accuracy_is_the_same_from_a_models_own_logits(home, tiny_model, train, evaluate, monkeypatch):
    run = train(max_steps=12)
    fused = files.read_json(run.eval_results)["tuned"]
    monkeypatch.setattr(LogitTransform, "of", lambda _: LogitTransform(scale=2))
    again, scores = evaluate(run.path, against="none", max_predictions=0)
    assert "full logits" in again.progress_file.read_text()
    assert scores["tuned"]["token_accuracy"] == fused["token_accuracy"] > 0


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("family", "temperature"), [("llama", 0), ("llama", 0.8), ("gpt2", 0), ("lfm2", 0)])
def test_batch_size_changes_no_score(device, family, temperature, job, tmp_path, evaluate):
    layers = {"layer_types": ["conv", "full_attention"]} if family == "lfm2" else {}
    model = tiny.save_model(tmp_path / family, family, **layers)
    values = {"device": device, "dataset": job["dataset"], "max_new_tokens": 6, "temperature": temperature}
    alone, expected = evaluate(model, per_device_eval_batch_size=1, micro_batch_tokens=1, **values)
    together, found = evaluate(model, **values)
    assert together.predictions.read_text() == alone.predictions.read_text()
    for rounded in ("loss", "perplexity"):
        assert found["tuned"].pop(rounded) == pytest.approx(expected["tuned"].pop(rounded), rel=1e-4)
    assert found["tuned"] == expected["tuned"]
    if temperature:
        greedy, _ = evaluate(model, **{**values, "temperature": 0})
        assert greedy.predictions.read_text() != alone.predictions.read_text()


def test_a_batch_that_does_not_fit_is_halved(job, tiny_model, evaluate):
    def refuse_wide(module, arguments):
        if isinstance(module, torch.nn.Embedding) and len(arguments[0]) > 5:
            raise torch.OutOfMemoryError

    values = {"dataset": job["dataset"], "max_new_tokens": 4}
    expected, _ = evaluate(tiny_model, **values)
    with torch.nn.modules.module.register_module_forward_pre_hook(refuse_wide):
        found, _ = evaluate(tiny_model, **values)
    assert found.predictions.read_text() == expected.predictions.read_text()


def test_memory_is_flat_in_the_number_of_rows(home, tiny_model, evaluate, monkeypatch):
    monkeypatch.setattr("tuneboard.evaluation.answers.ROWS_AT_A_TIME", 8)
    monkeypatch.setattr("tuneboard.objectives.base.ROWS_PER_CHUNK", 8)
    question = "red cat " * 150
    rows = [{"prompt": f"{n:03} {question}", "response": "a dog"} for n in range(64)]
    tiny.write_rows(home / "data" / "rows.jsonl", rows)
    widths, held, tensors = [], [], []
    complete = Engine.complete

    def note_memory(engine, requests, on_progress):
        if requests:
            widths.append(len(requests))
            if len(widths) == 1:
                tracemalloc.start()
            if len(widths) in (3, 8):
                sys._clear_type_cache()  # It keeps thousands of the names that torch has looked up.
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])
                tensors.append(sum(item.nbytes for item in gc.get_objects() if type(item) is torch.Tensor))
        return complete(engine, requests, on_progress)

    monkeypatch.setattr(Engine, "complete", note_memory)
    evaluate(tiny_model, dataset="rows.jsonl", max_new_tokens=1)
    tracemalloc.stop()
    assert widths == [8] * 8
    assert tensors[1] <= tensors[0]
    assert held[1] - held[0] < 40 * len(question)  # less than the text of the rows between


@pytest.mark.parametrize("device", DEVICES)
def test_scoring_answers_while_training_changes_nothing_that_is_learned(device, train):
    values = {"device": device, "eval_steps": 1, "lora_dropout": 0.1, "gradient_checkpointing": True}
    silent, scored = train("silent", **values), train("scored", predict_with_generate=True, **values)
    weights = [load_file(run.path / "adapter_model.safetensors") for run in (silent, scored)]
    torch.testing.assert_close(*weights, **({"rtol": 0, "atol": 0} if device == "cpu" else {}))
    assert not logged(silent, "eval_chrf") and len(logged(scored, "eval_chrf")) == 3
    assert logged(scored, "eval_chrf")[-1] == files.read_json(scored.eval_results)["tuned"]["chrf"] > 0


@pytest.mark.parametrize(
    ("asked", "label", "wrong"),
    [
        ("Capital?\nA. Rome\nB. Paris\nC. Oslo", "B", ["A", "C"]),
        ("Capital?\n(A) Rome\n(B) Paris", "Paris", ["Rome"]),
        ("Sum?\nA) 1\nB) 2\nAnswer: B\nCapital?\nA) Rome\nB) Paris", "A) Rome", ["B) Paris"]),
        ("首都？\nA、罗马\nB、巴黎", "A", ["B"]),
        ("A. Smith wrote to\nJ. Doe", "A", []),
    ],
)
def test_the_options_of_a_question_are_found(asked, label, wrong):
    record = Record("", 1, [{"role": "user", "content": asked}, {"role": "assistant", "content": label}])
    found = wrong_answers(Question(record, 1, "", [], label), Task())
    assert [turn["content"] for turn in found] == wrong


def test_a_preference_pair_is_a_choice_of_two(home, tiny_model, evaluate):
    rows = [{"prompt": f"cat {n}", "chosen": "red", "rejected": f"blue dog sings slowly {n}"} for n in range(4)]
    tiny.write_rows(home / "data" / "pairs.jsonl", rows)
    assert evaluate(tiny_model, dataset="pairs.jsonl", max_new_tokens=1)[1]["tuned"]["choice_accuracy"] == 1
