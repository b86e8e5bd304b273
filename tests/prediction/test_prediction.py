import csv
import json
import math
import os
import random
import signal

import pandas as pd
import pytest
import torch

import tuneboard
from tests.support import tiny
from tests.support.predicting import predict_here
from tests.support.running import notices, process_tree, wait_until
from tests.support.trained_runs import END, finished, greedy_text, plain_model
from tuneboard.cli import main
from tuneboard.data.answer_checks import matches_schema
from tuneboard.jobs.prediction import PredictionJob, submit_prediction
from tuneboard.launch.worker_host import StopRequested
from tuneboard.messages import InputError
from tuneboard.runs import store
from tuneboard.runs.predictions import PredictionResult, answers_file
from tuneboard.runs.progress import Reporter

SYSTEM = "bird sings"
LABELS = {"cat": "red", "dog": "red fast", "bird": "blue"}


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def texts(count):
    return [row["messages"][-2]["content"] for row in tiny.chats(count, seed=1)]


def questions(home, count, name="new.jsonl"):
    return tiny.write_rows(home / "data" / name, [{"id": n, "text": text} for n, text in enumerate(texts(count))])


@pytest.fixture
def classifier(job, home):
    """The settings of a run that learns which animal is named, under a system prompt and from oddly named columns."""
    rows = [
        {"a": f"{word} {animal}", "b": label, "system": SYSTEM}
        for word in tiny.WORDS[6:]
        for animal, label in LABELS.items()
    ]
    tiny.write_rows(home / "data" / "animals.jsonl", rows)
    columns = "{prompt: a, response: b, system: system}"
    return {**job, "dataset": "animals.jsonl", "columns": columns, "finetuning_type": "full", "max_steps": 40}


def test_answers_are_the_models_own_and_rows_that_fail_keep_their_places(job, home):
    trained = finished(**job, default_system=SYSTEM)
    rows = [{"text": "red cat", "confidence": "high"}, {"text": " "}, {"text": "cat " * 600}, {"text": "dog", "id": 4}]
    tiny.write_rows(home / "data" / "new.jsonl", rows)
    run = predict_here("tuned", dataset="new.jsonl", output="out.jsonl", learning_rate=1)
    lines = read_lines(home / "out.jsonl")
    assert [list(line) for line in lines] == [[*row, "prediction", "confidence_2", "prediction_error"] for row in rows]
    for line in lines[0], lines[3]:
        chat = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": line["text"]}]
        assert line["prediction"] == greedy_text(trained, chat, job["max_new_tokens"]).strip()
        assert 0 < line["confidence_2"] < 1 and "cut off after 6 tokens" in line["prediction_error"]
    assert lines[0]["confidence"] == "high" and [line["prediction"] for line in lines[1:3]] == [None, None]
    assert "empty" in lines[1]["prediction_error"] and "reads at most 512" in lines[2]["prediction_error"]
    assert all(
        words in notices(run) for words in ("new one is confidence_2", "no effect on this prediction: learning_rate")
    )
    result = PredictionResult.read(run)
    assert (result.rows, result.errors, result.first_rows[3][:3]) == (4, 4, ["dog", "", "4"])


def test_a_classifier_answers_with_its_likeliest_label(classifier, home):
    trained = finished(**classifier)
    (home / "data" / "animals.jsonl").unlink()
    asked = ["fast cat", "here dog", "today bird", "green green"]
    tiny.write_rows(home / "data" / "new.jsonl", [{"text": "dog", "a": text, "b": "blue"} for text in asked])
    run = predict_here("tuned", dataset="new.jsonl", output="out.jsonl")
    lines = read_lines(home / "out.jsonl")
    assert [line["prediction"] for line in lines[:3]] == list(LABELS.values())
    assert sum(PredictionResult.read(run).label_counts.values()) == 4

    model, tokenizer = plain_model(trained), tiny.make_tokenizer()

    @torch.no_grad()
    def likelihood(text, label):
        chat = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True).input_ids
        ids = torch.tensor(prompt + tokenizer.encode(label) + [END])
        logprobs = model(ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])
        return math.exp(logprobs[len(prompt) - 1 :].sum())

    hundreds = [f"{first} {second}" for first in tiny.WORDS for second in tiny.WORDS] + tiny.WORDS
    (home / "labels.txt").write_text("\n".join(hundreds))
    predict_here("tuned", dataset="new.jsonl", output="many.jsonl", labels="labels.txt")
    for line, labels in [(lines[3], list(LABELS.values())), (read_lines(home / "many.jsonl")[3], hundreds)]:
        shares = {label: likelihood(line["a"], label) for label in labels}
        assert line["prediction"] == max(shares, key=shares.get)
        assert line["confidence"] == pytest.approx(max(shares.values()) / sum(shares.values()), rel=1e-3)


@pytest.mark.parametrize("kind", ["labels", "choice"])
def test_held_out_rows_get_the_answers_that_they_were_scored_by(kind, job, home):
    draw = random.Random(0)
    options = [draw.sample(tiny.WORDS, 3) for _ in range(30)]
    rows = [{"question": text, "answer": own[1]} for text, own in zip(texts(30), options, strict=True)]
    for row, own in zip(rows, options, strict=True):
        row |= {"choices": own} if kind == "choice" else {"answer": draw.choice(list(LABELS.values()))}
    tiny.write_rows(home / "data" / "seen.jsonl", rows[:20])
    tiny.write_rows(home / "data" / "unseen.jsonl", rows[20:])
    trained = finished(**{**job, "dataset": "seen.jsonl", "eval_dataset": "unseen.jsonl", "max_steps": 2})
    scored = read_lines(trained.run.predictions)
    if kind == "labels":
        (trained.folder / "task.json").unlink()  # A run of an earlier release has none.
    predict_here("tuned", dataset="unseen.jsonl", output="out.jsonl")
    lines = read_lines(home / "out.jsonl")
    assert len(scored) > 5
    for expected in scored:
        line = lines[expected["row"] - 1]
        assert line["prediction"] == expected["chosen"]
        assert line["confidence"] == pytest.approx(expected["confidence"], abs=1e-3)


def test_answers_can_be_held_to_a_schema_and_a_model_named_by_settings(tiny_model, home):
    fields = {"size": {"enum": ["S", "M"]}, "sure": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    values = {"model_name_or_path": str(tiny_model), "dataset": str(questions(home, 5)), "output": "out.jsonl"}
    predict_here(None, **values, json_schema=json.dumps(schema))
    lines = read_lines(home / "out.jsonl")
    assert len(lines) == 5 and all(matches_schema(line["prediction"], schema) for line in lines)
    assert list(lines[0]) == ["id", "text", "prediction", "confidence"]


def test_an_interrupted_prediction_gives_what_an_unbroken_one_does_unless_something_changed(job, home):
    finished(**job)
    values = {"dataset": str(questions(home, 60)), "output": "out.jsonl", "temperature": 1}
    values["per_device_eval_batch_size"] = 2
    run = predict_here("tuned", **values)
    unbroken = read_lines(home / "out.jsonl")
    answers_file(run).unlink()
    (home / "out.jsonl").unlink()

    class Stopping(Reporter):
        def update(self, **changes):
            super().update(**changes)
            if self.progress.current_steps >= 16:
                self.run.stop_request.touch()

    with pytest.raises(StopRequested):
        predict_here("tuned", Stopping, **values)
    assert not (home / "out.jsonl").exists()
    run.stop_request.unlink()
    with answers_file(run).open("a") as file:
        file.write('{"text": "half a li')
    kept = len(answers_file(run).read_text().splitlines()) - 2
    assert 16 <= kept < 40 and f"{kept} of 60 rows were answered earlier" in notices(predict_here("tuned", **values))
    assert [line["prediction"] for line in read_lines(home / "out.jsonl")] == [line["prediction"] for line in unbroken]

    assert "answered again" in notices(predict_here("tuned", **values, seed=1))
    assert "60 of 60" in notices(predict_here("tuned", **values, seed=1))
    tiny.write_rows(home / "data" / "new.jsonl", read_lines(home / "data" / "new.jsonl")[::-1])
    assert "answered again" in notices(predict_here("tuned", **values, seed=1))
    finished(**{**job, "max_steps": 8})
    assert "answered again" in notices(predict_here("tuned", **values, seed=1))


def test_what_cannot_work_is_refused_before_anything_starts(job, home, capsys):
    finished(**job)
    rows, taken = questions(home, 2), home / "taken.csv"
    taken.write_text("mine")
    for words, message in [
        ([], "Name the rows"),
        (["--dataset", "gone.csv"], "gone.csv"),
        (["--dataset", rows, "--output", "out.docx"], "ends in one of"),
        (["--dataset", rows, "--output", rows, "--overwrite_output"], "is the file that is being answered"),
        (["--dataset", rows, "--output", taken], "exists already"),
        (["--dataset", rows, "--labels", "one"], "two or more labels"),
        (["--dataset", rows, "--json_schema", "{"], "must be a JSON object"),
        (["--dataset", rows, "--temprature", "1"], "Did you mean temperature"),
    ]:
        assert main(["predict", "tuned", *map(str, words)]) == 2
        assert message in capsys.readouterr().err
    assert PredictionJob.latest_first() == [] and taken.read_text() == "mine"
    tiny.write_rows(rows, [{"text": ""}] * 9)
    with pytest.raises(InputError, match="No row can be answered"):
        predict_here("tuned", dataset=str(rows), output="out.csv")


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.usefixtures("warm_start")
def test_the_same_command_goes_on_after_a_kill(job, home, monkeypatch, capsys):
    trained = finished(**job)
    values = {"dataset": str(questions(home, 150)), "output": str(home / "out.csv"), "per_device_eval_batch_size": 2}
    started = submit_prediction("tuned", values)
    assert submit_prediction("tuned", values).run == started.run
    with pytest.raises(InputError, match="with other settings"):
        submit_prediction("tuned", {**values, "seed": 1})
    assert store.dependents(trained.run) == [started.run]
    wait_until(lambda: PredictionJob.read(started.run).result.first_rows)
    for process in process_tree(started.run):
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not PredictionJob.read(started.run).is_active)
    assert PredictionJob.read(started.run).output is None and not (home / "out.csv").exists()

    monkeypatch.chdir(home / "data")
    assert main(["predict", "tuned", "--dataset", "new.jsonl", "--output", "../out.csv"]) == 0
    printed = capsys.readouterr()
    assert "of 150 rows were answered earlier" in printed.err and "Wrote 150 rows to out.csv" in printed.out
    (done,) = PredictionJob.latest_first()
    with done.output.open(encoding="utf-8", newline="") as file:
        assert [row["id"] for row in csv.DictReader(file)] == list(map(str, range(150)))

    done.output.write_text("corrected by somebody")
    with pytest.raises(InputError, match="exists already"):
        submit_prediction("tuned", values)


@pytest.mark.usefixtures("warm_start")
def test_python_trains_on_a_dataframe_and_returns_one(classifier, home):
    rows = pd.read_json(home / "data" / "animals.jsonl", lines=True)
    run = tuneboard.train(**{**classifier, "dataset": rows[3:], "eval_dataset": rows[:3]}, compute_type="fp32")
    assert run.eval_results["tuned"]["exact_match"] == 1
    new = pd.DataFrame({"n": [3, 2, 1], "a": ["fast cat", None, "here bird"]}, index=["x", "x", "z"])
    answered = tuneboard.predict(run, new)
    pd.testing.assert_frame_equal(answered[["n", "a"]], new)
    assert list(answered.columns) == ["n", "a", "prediction", "confidence", "prediction_error"]
    assert answered["prediction"].fillna("").tolist() == ["red", "", "blue"]
    assert (answered["confidence"] > 0.5).tolist() == [True, False, True]
    assert PredictionJob.latest_first() == [] and not list((home / "llamaboard_cache" / "dataframes").iterdir())
