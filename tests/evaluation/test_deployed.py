"""`eval --endpoint` against real servers: our own, and llama.cpp's with the exported GGUF file."""

import pytest

from tests.support import tiny
from tests.support.llama_cpp import llama_server, needs_llama_cpp
from tests.support.running import tuneboard, wait_until
from tests.support.trained_runs import export_here, finished
from tuneboard import files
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
