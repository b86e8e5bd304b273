import json
import os
import subprocess
from collections import Counter
from contextlib import suppress

import pytest

import tuneboard
from tests.support import online, running, tiny
from tests.support.documents import fact, teach, write_manuals, write_pdf
from tests.support.endpoint import scripted_endpoint
from tests.support.running import notices
from tests.support.views import Visit
from tuneboard.compat.settings import to_settings
from tuneboard.config import library, workspace
from tuneboard.config.yaml_files import write_settings
from tuneboard.curation import teacher
from tuneboard.curation.synthesis import run_synthesis
from tuneboard.data.prepare import prepare_data
from tuneboard.jobs.synthesis import leaving_notices, plan_synthesis
from tuneboard.launch.worker_host import StopRequested
from tuneboard.messages import ExplainedError, InputError
from tuneboard.objectives import objective_for
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run
from tuneboard.runs.synthesis import SynthesisResult, set_aside_file, write_plan
from tuneboard_webui.form.draft import Draft
from tuneboard_webui.tabs.synthesize import SynthesizeView


def synthesize_here(**values):
    """Run the job in this process, which saves loading torch again. A second call goes on in the same folder."""
    settings, plan = plan_synthesis({"output": "data/qa.jsonl", **values})
    run = Run(workspace.saves() / "writing")
    write_settings(run.settings_file, settings)
    write_plan(plan, run)
    run_synthesis(run, Reporter(run))
    return run


def rows_of(name):
    return [json.loads(line) for line in workspace.locate(name).read_text(encoding="utf-8").splitlines()]


def answers_in(name):
    return [row["messages"][-1]["content"] for row in rows_of(name)]


def test_documents_become_rows_that_train_without_their_passage_and_are_scored_on_other_passages(home, tiny_model):
    folder = write_manuals(home / "manuals")
    write_pdf(folder / "scan.pdf", [None])
    (folder / "copy.md").write_text(f"# Title\n\nv2\n\n# Pump P0\n\n{fact(0)}")
    with scripted_endpoint(teach) as (url, requests):
        run = synthesize_here(documents="manuals", teacher_model=url)
    assert len(requests) == 15 and "scan.pdf is skipped" in notices(run) and "leave" not in notices(run)

    rows, held_out = rows_of("data/qa.jsonl"), rows_of("data/qa.held_out.jsonl")
    assert (len(rows), len(held_out)) == (26, 4)
    assert {row["passage"] for row in rows}.isdisjoint(row["passage"] for row in held_out)
    row = next(row for row in rows + held_out if row["messages"][1]["content"] == "Every 12 days.")
    assert (row["file"], row["page"], row["passage"]) == ("a.pdf", 3, f"# Pump P2\n\n{fact(2)}")
    assert row["written_by"] == "scripted"
    counts = {"duplicate": 15, "unsupported": 15, "skipped_file": 1, "repeated": 1, "no_substance": 1}
    result = SynthesisResult.read(run)
    assert result.set_aside == Counter(row["reason"] for row in rows_of(set_aside_file(run))) == counts
    sent = sum(len(turn["content"]) for request in requests for turn in request["messages"]) / 4
    assert result.expected["rows"] == 30 and result.expected["read"] == pytest.approx(sent, rel=0.05)

    def prepare(**values):
        settings = to_settings({"model_name_or_path": str(tiny_model), "dataset": "qa.jsonl", **values})
        return prepare_data(settings, objective_for(settings).encode)

    def passages(examples):
        return {examples.record(index).other_columns["passage"] for index in range(len(examples))}

    data = prepare()
    assert passages(data.held_out) == {row["passage"] for row in held_out}
    assert data.train.record(0).messages == rows[0]["messages"]
    assert [notice.key for notice in data.notices] == ["account.files_held_out", "data.model_written"]
    data = prepare(val_size=0.5)
    assert len(data.held_out) > 12 and passages(data.train).isdisjoint(passages(data.held_out))

    assert [float(Draft({"dataset": name}).texts["val_size"]) for name in ("qa.jsonl", "manuals")] == [0, 0.1]

    library.delete(library.find_dataset("qa.jsonl", "data"), "data")
    assert [path.name for path in (home / "data").iterdir()] == ["qa.held_out.jsonl"]


def test_nothing_is_asked_twice_after_a_preview_a_failure_or_a_new_document(home, monkeypatch):
    monkeypatch.setitem(teacher._AT_A_TIME, "other", 4)
    folder, answered, limit = write_manuals(home / "manuals"), [], 9

    def reply(request):
        if len(answered) >= limit:
            return 401
        answered.append(request["messages"][-1]["content"])
        return teach(request)

    with scripted_endpoint(reply) as (url, _):
        values = {"documents": "manuals", "teacher_model": url, "preview": True}
        with pytest.raises(StopRequested):
            synthesize_here(**values)
        run = Run(home / "saves" / "writing")
        assert (len(SynthesisResult.read(run).first_rows), len(answered)) == (5, 3)
        with pytest.raises(ExplainedError, match="OPENAI_API_KEY"):
            synthesize_here(**values)
        assert not (home / "data" / "qa.jsonl").exists()
        with (run.path / "written.jsonl").open("a") as journal:
            journal.write('\n{"cut": {"tu')
        limit = 99
        synthesize_here(**values)
        (folder / "new.md").write_text(fact(50))
        synthesize_here(**values)
        assert len(answered) == len(set(answered)) == 16
        assert len(rows_of("data/qa.jsonl") + rows_of("data/qa.held_out.jsonl")) == 32

        (home / "data" / "qa.jsonl").write_text("edited")
        with pytest.raises(InputError, match="exists already"):
            synthesize_here(**values)
        assert (home / "data" / "qa.jsonl").read_text() == "edited"


def test_thoughts_are_not_rows_and_a_teacher_without_usable_rows_is_not_asked_about_everything(home):
    write_manuals(home / "manuals", sections=4)
    draft = '[{"question": "Which motor?", "answer": "The filter is rinsed."}]'
    with scripted_endpoint(lambda request: f"<think>{draft}</think>\n{teach(request)[:-3]}") as (url, _):
        synthesize_here(documents="manuals/c.md", teacher_model=url, val_size=0, include_passage=True)
    assert answers_in("data/qa.jsonl")[:2] == ["Every 18 days.", "The motor must be switched off."]
    assert all(row["messages"][0]["content"].startswith(row["passage"]) for row in rows_of("data/qa.jsonl"))
    assert not (home / "data" / "qa.held_out.jsonl").exists()
    with scripted_endpoint(lambda _: "No.") as (url, requests), pytest.raises(InputError, match="replies: 12"):
        synthesize_here(documents="manuals", teacher_model=url)
    assert len(requests) == 12


def test_a_teacher_gets_more_room_to_think_and_half_an_answer_is_no_row(home):
    (home / "a.md").write_text(fact(1))

    def reply(request):
        whole = teach(request)
        text = "<think>Hm" if request["max_tokens"] == 1024 else whole[: whole.index("switched off") + 8]
        return {"content": text, "finish_reason": "length"}

    with scripted_endpoint(reply) as (url, requests):
        run = synthesize_here(documents="a.md", teacher_model=url)
    assert [request["max_tokens"] for request in requests] == [1024, 8192]
    assert (answers_in("data/qa.jsonl"), SynthesisResult.read(run).set_aside) == (["Every 11 days."], {"cut_off": 1})


def test_the_best_answer_to_each_prompt_is_kept_and_another_reward_asks_nothing_again(home):
    (home / "sums.csv").write_text("question,answer\nOne?,1\nTwo?,2\nNine?,9\nOne?,1\n,5\n")
    (home / "mine.py").write_text("def large(completions, **_):\n    return [float(each[-1]) for each in completions]")
    said = {question: iter("0123") for question in ("One?", "Two?", "Nine?")}

    def reply(request):
        return {"content": next(said[request["messages"][-1]["content"]]), "reasoning_content": "Hm."}

    with scripted_endpoint(reply) as (url, requests):
        values = {"dataset": "sums.csv", "teacher_model": url, "val_size": 0, "default_system": "Count."}
        run = synthesize_here(**values, reward_funcs="exact_match")
        assert rows_of("data/qa.jsonl")[1] == {
            "messages": [
                {"role": "system", "content": "Count."},
                {"role": "user", "content": "Two?"},
                {"role": "assistant", "content": "2", "reasoning_content": "Hm."},
            ],
            **{"reward": 1.0, "file": "sums.csv", "row": 2, "written_by": "scripted"},
        }
        assert SynthesisResult.read(run).set_aside == {"wrong": 1, "repeated": 1, "bad_row": 1}
        synthesize_here(**values, reward_funcs="mine.py:large", min_reward=3)
        assert answers_in("data/qa.jsonl") == ["3"] * 3
        with pytest.raises(InputError, match="min_reward: 3"):
            synthesize_here(**values, reward_funcs="mine.py:large", min_reward=4)
    assert len({request["seed"] for request in requests}) == len(requests) == 12


@pytest.mark.parametrize("device", running.DEVICES)
def test_a_local_teacher_samples_for_a_reward_and_is_held_to_json_for_documents(home, device):
    stopping_model = online.save_model(home / "model", max_position_embeddings=2048)
    (home / "prompts.txt").write_text("\n".join(tiny.WORDS[:6]))
    own = {"teacher_model": str(stopping_model), "devices": "cpu" if device == "cpu" else None, "max_new_tokens": 24}
    values = {**own, "dataset": "prompts.txt", "val_size": 0, "reward_funcs": "length", "reward_length": 1}
    rewards = []
    for count in (1, 8):
        synthesize_here(**values, num_generations=count)
        rewards.append({row["row"]: row["reward"] for row in rows_of("data/qa.jsonl")})
    assert all(rewards[1][row] >= reward for row, reward in rewards[0].items()) and rewards[0] != rewards[1]

    (home / "a.md").write_text(fact(1))
    with pytest.raises(InputError, match="no row that can be used"):
        synthesize_here(**own | {"max_new_tokens": 150}, documents="a.md")
    last = json.loads((home / "saves" / "writing" / "written.jsonl").read_text().splitlines()[-1])
    assert ["".join(answer["turn"]["content"].split())[:13] for answer in last.values()] == ['[{"question":']


def test_mistakes_are_refused_and_another_machine_is_named_before_anything_is_sent(home):
    (home / "a.md").write_text(fact(1))
    (home / "p.csv").write_text("question\nWhy?")
    url = "https://teacher.invalid/v1"  # Nothing is submitted.
    documents, prompts = {"documents": "a.md", "teacher_model": url}, {"dataset": "p.csv", "teacher_model": url}
    mistakes = [
        ({"teacher_model": url}, "Name the documents"),
        ({"documents": "a.md"}, "teacher_model"),
        (documents | {"documents": "some/where"}, "no file, folder or dataset"),
        (documents | {"documents": "p.csv"}, "not a document"),
        (documents | {"dataset": "p.csv"}, "cannot both"),
        (documents | {"output": "qa.csv"}, ".jsonl"),
        (documents | {"reward_funcs": "math"}, "only with dataset"),
        (documents | {"lora_rank": 4}, "lora_rank"),
        (documents | {"teacher_model": "absent"}, "no run called"),
        (prompts | {"num_generations": 4}, "only with reward_funcs"),
        (prompts | {"reward_funcs": "math", "temperature": 0}, "temperature"),
        (prompts | {"reward_funcs": "length", "reward_length": 4}, "counts tokens"),
    ]
    for values, said in mistakes:
        with pytest.raises(InputError, match=said):
            plan_synthesis(values)
    said = "The text of your documents will leave this machine: it is sent to teacher.invalid."
    assert list(map(str, leaving_notices(*plan_synthesis(documents)))) == [said]
    assert said in Visit(SynthesizeView(), "datasets", "write=documents", **documents).ask().text
    form = Visit(SynthesizeView(), "datasets", "write=prompts", **prompts, reward_funcs="regex").ask("start")
    assert form.notes and 'name="reward_pattern"' in form.reply["html"]


def test_the_command_shows_five_rows_and_the_function_goes_on_from_them(home):
    write_manuals(home / "manuals")
    with scripted_endpoint(teach) as (url, requests):
        words = ["--documents", home / "manuals", "--teacher_model", url, "--output", home / "qa.json"]
        done = running.tuneboard("synthesize", *words, "--preview")
        assert done.stderr.count("  Q: ") == 5 and "about 30 rows" in done.stderr and len(requests) == 3
        output = tuneboard.synthesize(documents=home / "manuals", teacher_model=url, output=home / "qa.json")
    assert len(json.loads(output.read_text())) == 26 and len(requests) == 15
    assert "Earlier jobs" in Visit(SynthesizeView(), "datasets", "write=documents").ask().text


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="no pseudo-terminals")
def test_a_terminal_is_asked_before_the_whole_job(home):
    write_manuals(home / "manuals")
    with scripted_endpoint(teach) as (url, requests):
        for said, asked in (("n", 3), ("y", 15)):
            keyboard, terminal = os.openpty()
            os.write(keyboard, f"{said}\n".encode())
            command = [*running.TUNEBOARD, "synthesize", "documents=manuals", f"teacher_model={url}"]
            with subprocess.Popen(command, stdin=terminal, stderr=terminal) as process:
                os.close(terminal)
                with suppress(OSError):  # The terminal is read until the command closes it, or it would fill up.
                    while os.read(keyboard, 4096):
                        pass
            os.close(keyboard)
            assert (process.returncode, len(requests)) == (0, asked)
            assert (home / "data" / "manuals_qa.jsonl").exists() == (said == "y")
