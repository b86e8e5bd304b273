"""`eval --endpoint` against real servers: our own, and llama.cpp's with the exported GGUF file."""

import json

import pytest

from tests.support import tiny
from tests.support.llama_cpp import llama_server, needs_llama_cpp
from tests.support.running import tuneboard, wait_until
from tests.support.trained_runs import export_here, finished
from tuneboard import files
from tuneboard.evaluation.deployed import parts_at_a_tie
from tuneboard.jobs.servers import Server, start_server
from tuneboard.runs import results, store

COLOURS = ["red", "green", "blue"]


@pytest.fixture
def classifier(home, job):
    """Return a run that has learned to answer with the colour in its question, under a system prompt."""
    rows = [
        {"prompt": f"{word} {n} {colour}", "response": colour}
        for word in tiny.WORDS[3:]
        for colour in COLOURS
        for n in "12"
    ]
    tiny.write_rows(home / "data" / "colours.jsonl", rows)
    values = {"dataset": "colours.jsonl", "finetuning_type": "full", "default_system": "dog sings", "val_size": 12}
    return finished(**{**job, **values, "max_steps": 50, "global_batch_size": 12, "learning_rate": 5e-3})


@pytest.mark.usefixtures("warm_start")
def test_our_own_server_answers_as_the_run_does_and_require_sets_the_exit_status(classifier):
    server = start_server(classifier.name, {"port": 0})
    try:
        wait_until(lambda: Server.read(server.run).status != "loading")
        done = tuneboard(
            "eval",
            classifier.name,
            "--endpoint",
            server.url,
            "--require",
            "same_answers>=1",
            "--require",
            "accuracy>1",
            expect=3,
        )
    finally:
        server.stop()
    assert "answers as the run does: 12 of 12" in done.stdout
    assert "accuracy>1" in done.stderr and "same_answers" not in done.stderr
    (check,) = (run for run in store.all_runs() if run.plan_file.exists())
    scores = files.read_json(check.eval_results)
    assert (
        scores["deployment"]["prompts_compared"] == 12
        and scores["tuned"]["accuracy"] == scores["base"]["accuracy"] > 0.5
    )


@needs_llama_cpp
def test_llama_cpp_answers_as_the_run_does_and_a_wrong_template_is_caught(classifier, evaluate, home, monkeypatch):
    export_here(classifier, home / "out", export_format="gguf", gguf_type="f32")
    (model,) = (home / "out").glob("*.gguf")

    def check(**values):
        with llama_server(model, home / "llama.log") as server:
            return evaluate(classifier.run.path, endpoint=server.url, **values)[1]

    right = check(max_new_tokens=9)  # The run's stored answers had another limit, so its model answers again.
    assert right["compute_type"] == {"base": "fp32"}
    assert (right["deployment"]["verdict"], right["tuned"]["same_answers"]) == ("same", 1)

    # The base model's template looks right, but lacks the system prompt that the run was trained with.
    (home / "base.jinja").write_text(tiny.CHATML)
    monkeypatch.setenv("LLAMA_ARG_CHAT_TEMPLATE_FILE", str(home / "base.jinja"))
    wrong = check()
    assert wrong["deployment"]["other_prompts"] == 12 and "chat template" in results.deployment_sentence(wrong)
    assert wrong["deployment"]["verdict"] == "other_prompts" and not wrong["compute_type"]


def sent(*steps):
    """Return logprobs as a server sends them. A step is a token, or a token, its runner-up and the gap between them."""
    tokens = []
    for step in steps:
        token, other, gap = step if isinstance(step, tuple) else (step, "?", 9)
        spellings = [each if isinstance(each, bytes) else each.encode() for each in (token, other)]
        top = [
            {"token": each.decode(errors="replace"), "bytes": list(each), "logprob": logprob}
            for each, logprob in zip(spellings, (-1, -1 - gap), strict=True)
        ]
        tokens.append({**top[0], "top_logprobs": top})
    return tokens


@pytest.mark.parametrize(
    ("tokens", "own", "served", "is_tie"),
    [
        (sent("A", (" dog", " cat", 0.125)), "A cat", "A dog", True),
        (sent("A", (" dog", " cat", 1.0)), "A cat", "A dog", False),
        (sent("A", (" dog", " bird", 0.0)), "A cat", "A dog", False),  # The tie is with a third token.
        (sent("A", " dog", (" runs", " sings", 0.0)), "A cat", "A dog sings", False),  # It comes too late.
        (sent(("dog", " ", 0.0)), "cat", "dog", False),
        (sent("A", ("\n", " cat", 0.0)), "A cat", "A\nB", True),
        (sent("A", (" cat", " dog", 0.0)), "A cat", "A dog", True),  # It falls the run's way when asked again.
        (sent("<call>", "f"), "<call>f", "", False),  # The server writes the call, and its parser loses it.
        (sent("A"), "A cat", "A", False),  # The server stops early.
        (sent("A", ("\n\n", "<end>", 0.0), "B"), "A", "A\n\nB", True),
        (sent("A", "<end>", "more"), "A", "A<end>more", False),  # The server does not stop at the end token.
        (sent("Hm", (" no", " yes", 0.0)), "<think>\nHm yes", "<think>\nHm no", True),
        (sent("猫".encode()[:2], ("献".encode()[2:], "猫".encode()[2:], 0.0)), "猫", "献", True),
        ([], "A cat", "A dog", False),  # The server ignores `logprobs`.
    ],
)
def test_only_a_tie_between_the_two_answers_is_put_down_to_rounding(tokens, own, served, is_tie):
    assert parts_at_a_tie(tokens, [served, own], {"<end>"}) == is_tie


@pytest.mark.usefixtures("warm_start")
def test_answers_that_part_at_a_tie_are_told_from_answers_of_other_weights(home, job, evaluate):
    # Each question is trained with two answers equally often, so the model is torn between them.
    rows = [{"prompt": f"{word} {n}", "response": each} for word in tiny.WORDS for n in "12" for each in COLOURS[:2]]
    tiny.write_rows(home / "data" / "torn.jsonl", rows)
    tiny.write_rows(home / "data" / "asked.jsonl", [{"prompt": f"{word} 3", "response": "red"} for word in tiny.WORDS])
    values = {"dataset": "torn.jsonl", "eval_dataset": "asked.jsonl", "val_size": 0, "finetuning_type": "full"}
    steps = {"max_steps": 60, "global_batch_size": len(rows), "learning_rate": 5e-3}
    torn = finished(**{**job, **values, **steps})
    lines = list(results.read_predictions(torn.run.predictions))

    def check(answer):
        """Check the server as if the run had given these answers."""
        changed = [{**line, "predict": answer(line["predict"])} for line in lines]
        torn.run.predictions.write_text("".join(json.dumps(line) + "\n" for line in changed))
        return evaluate(torn.run.path, endpoint=server.url)[1]

    server = start_server(torn.name, {"port": 0})
    try:
        wait_until(lambda: Server.read(server.run).status != "loading")
        tied, other = check({"red": "green", "green": "red"}.get), check(lambda _: "blue")
    finally:
        server.stop()
    assert (tied["deployment"]["verdict"], tied["tuned"]["same_answers"]) == ("near_ties", 0)
    assert "is close to the run" in results.deployment_sentence(tied)
    assert any(line.endswith("F1 (Run)") for line in results.report_lines(tied))
    assert (other["deployment"]["verdict"], other["deployment"]["near_ties"]) == ("other_answers", 0)
