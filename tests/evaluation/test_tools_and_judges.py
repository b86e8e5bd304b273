"""Tool callers, deployed models and judges, scored against servers whose replies are scripted."""

import json

import pytest

from tests.support import tiny
from tests.support.endpoint import scripted_endpoint
from tuneboard import files
from tuneboard.jobs import evaluation
from tuneboard.messages import InputError
from tuneboard.runs import results
from tuneboard.runs.results import read_predictions
from tuneboard.runs.run import Run

TOOL = {"name": "f", "description": "", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}


def calling(number, as_text=False):
    arguments = json.dumps({"n": number}) if as_text else {"n": number}
    return {"content": "", "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": arguments}}]}


def test_every_calling_turn_counts_and_not_only_the_closing_words(home, tmp_path, evaluate):
    def chat(number):
        turns = [
            {"role": "user", "content": str(number)},
            {"role": "assistant", **calling(number)},
            {"role": "tool", "content": "ok"},
            {"role": "assistant", "content": "done"},
        ]
        return {"messages": turns, "tools": [TOOL]}

    def reply(request):
        """Give 6 right calls, 2 with a wrong argument, 1 as text, 1 refusal, and 2 calls where words are due."""
        number = int(request["messages"][0]["content"])
        if request["messages"][-1]["role"] == "tool":
            assert request["messages"][-1]["tool_call_id"] == request["messages"][1]["tool_calls"][0]["id"]
            return calling(0, True) if number < 2 else "done"
        unparsed = '<tool_call>\n{"name": "f", "arguments": {"n": 8}}\n</tool_call>'
        return {6: calling(0, True), 7: calling(0, True), 8: unparsed, 9: 400}.get(number, calling(number, True))

    tiny.write_rows(home / "data" / "calls.jsonl", map(chat, range(10)))
    model = tiny.save_model(tmp_path / "model", max_position_embeddings=1024)
    with scripted_endpoint(reply) as (url, requests):
        run, scores = evaluate(model, dataset="calls.jsonl", endpoint=url, against="none")
    assert len(requests) == 20 and all(request["tools"][0]["function"] == TOOL for request in requests)
    found = [scores["tuned"][name] for name in ("tool_call_accuracy", "tool_name_accuracy", "false_call_rate")]
    assert found == [0.6, 0.8, 0.2] and scores["deployment"]["refused"] == 1
    headline = results.headline(scores)
    assert (scores["task"], headline.metric, headline.tuned, headline.rows) == ("tools", "tool_call_accuracy", 0.6, 10)
    assert results.count_answers(run.predictions) == {"all": 20, "right": 14, "wrong": 6, "improved": 0, "regressed": 0}

    # A model that runs here is asked the same turns.
    run, scores = evaluate(model, dataset="calls.jsonl", max_new_tokens=64, max_predictions=6)
    assert {row["turn"] for row in read_predictions(run.predictions)} == {1, 3}
    assert scores["tuned"]["tool_call_accuracy"] == scores["tuned"]["false_call_rate"] == 0


def test_multiple_choice_is_chosen_among_each_questions_own_options(home, tiny_model, evaluate):
    rows = [{"prompt": f"Which?\nA. {word}\nB. {word} {n}", "response": word} for n, word in enumerate(tiny.WORDS)]
    tiny.write_rows(home / "data" / "quiz.jsonl", rows)
    run, scores = evaluate(tiny_model, dataset="quiz.jsonl", max_new_tokens=4)
    answers = list(read_predictions(run.predictions))
    assert scores["task"] == "choice" and all(row["chosen"].startswith(row["label"]) for row in answers)
    assert scores["tuned"]["accuracy"] == sum(row["chosen"] == row["label"] for row in answers) / len(rows) > 0.5
    assert scores["tuned"]["exact_match"] == 0 and any("writes freely" in line for line in results.remarks(scores))


def section(request, name):
    return request["messages"][0]["content"].partition(f"<{name}>\n")[2].partition(f"\n</{name}>")[0]


def test_a_judge_is_asked_in_both_orders_and_never_twice(home, train, evaluate, tmp_path):
    run = train(max_steps=8, max_new_tokens=20)
    before = list(read_predictions(run.predictions))
    assert all(row["right"] is row["base_right"] is None for row in before)
    tuned_answers, kinds = {row["predict"] for row in before}, {row["label"]: n for n, row in enumerate(before)}
    assert len(kinds) == 12 and not tuned_answers & {row["base_predict"] for row in before}
    state = {"budget": 9}

    def reply(request):
        """Prefer the tuned answer in 8 rows, the base's in 1, the first in 2, and give no verdict in 1."""
        state["budget"] -= 1
        if state["budget"] < 0:
            return 401
        kind, (tuned, base) = kinds[section(request, "reference")], "AB"
        if section(request, "answer_a") not in tuned_answers:
            tuned, base = base, tuned
        return "No idea." if kind == 11 else f"Because.\nVerdict: {tuned if kind < 8 else base if kind == 8 else 'A'}"

    (tmp_path / "rubric.txt").write_text("Short is good.")
    with scripted_endpoint(reply) as (url, requests):
        values = {"judge_model": url, "judge_rubric": str(tmp_path / "rubric.txt")}
        with pytest.raises(InputError, match="OPENAI_API_KEY"):
            evaluate(run.path, **values)
        assert "rouge_l" in files.read_json(Run(home / "saves" / "evaluation-1").eval_results)["tuned"]
        requests.clear()
        state["budget"] = 100
        judged, scores = evaluate(run.path, **values)
    assert len(requests) == 24 - 9 and section(requests[0], "rubric") == "Short is good."
    assert [scores["judge"][key] for key in ("wins", "losses", "ties", "flipped", "unjudged")] == [8, 1, 2, 2, 1]
    headline = results.headline(scores)
    assert (headline.metric, headline.tuned, headline.rows) == ("judge_win_rate", 9 / 11, 11)
    rows = list(read_predictions(judged.predictions))
    assert [row["change"] for row in rows] == [*["improved"] * 8, "regressed", "same", "same", None]
    assert [row["right"] for row in rows] == [*[True] * 8, False, None, None, None]
    assert rows[0]["judge"]["reasons"] == ["Because.\nVerdict: B", "Because.\nVerdict: A"]

    with scripted_endpoint(lambda _: "Hm.") as (url, _), pytest.raises(InputError, match=r"no verdict.*Hm\."):
        evaluate(run.path, judge_model=url, max_predictions=2)

    # A random model writes no verdict, so it has to choose one.
    judge = tiny.save_model(tmp_path / "judge", max_position_embeddings=4096)
    judged, scores = evaluate(run.path, judge_model=str(judge), max_predictions=2)
    assert scores["judge"]["unjudged"] == 0 and scores["judge"]["model"] == "judge"
    assert all(
        "\nVerdict: " in text for row in read_predictions(judged.predictions) for text in row["judge"]["reasons"]
    )


def test_it_is_known_beforehand_whether_rows_would_leave_the_machine():
    assert not evaluation.outbound_notices({"judge_model": "org/model", "endpoint": "http://127.0.0.1:8000/v1"})
    notices = evaluation.outbound_notices({"judge_model": "https://a.example/v1#m", "endpoint": "http://b.example"})
    assert [notice.values["host"] for notice in notices] == ["a.example", "b.example"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"judge_rubric": "Be fair."}, "judge_model"),
        ({"judge_model": "http://127.0.0.1/v1"}, "only one"),
        ({"endpoint": "localhost:8000"}, "base URL"),
        ({"endpoint": "http://127.0.0.1/v1", "against": "base"}, "cannot both"),
        ({"task": "sentiment"}, "labels, tools"),
        ({"require": "accuracy"}, "in quotes"),
        ({"require": "acuracy>=0.9"}, "no score called"),
        ({"require": "accuracy>=90"}, "90%"),
        ({"benchmark_limit": 5}, "benchmarks"),
        ({"benchmarks": "piqa"}, "cannot both"),
    ],
)
def test_options_that_cannot_work_are_refused_before_anything_runs(job, tiny_model, values, cause):
    with pytest.raises(InputError, match=cause):
        evaluation.plan_evaluation(str(tiny_model), {"dataset": job["dataset"], **values})
