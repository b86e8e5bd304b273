import json

import pytest

from tests.support import tiny
from tests.support.page import csv_rows
from tests.support.reviewing import planted_rows, train_and_review, write_csv
from tests.support.running import train_here
from tests.support.views import Visit
from tuneboard.compat.settings import to_settings
from tuneboard.config.datasets import Source
from tuneboard.curation.dataset_version import _VersionWriter, save_version
from tuneboard.messages import InputError
from tuneboard.runs import results
from tuneboard.runs.review import decide, read_decisions, row_key
from tuneboard_webui.tabs.runs import RunsTab


def test_a_csv_keeps_its_columns_and_its_held_out_rows(job, home):
    rows, right = planted_rows(100, 5)
    original = write_csv(home / "data" / "labels.csv", rows)
    before = original.read_bytes()
    job.update(dataset="labels.csv", max_steps=1, max_predictions=5, max_new_tokens=2)
    run, _, ranked = train_and_review("run", **job, val_size=0.2)
    trained = [row for row in ranked if "held_out" not in row.tags]
    with pytest.raises(InputError, match="Fix or drop"):
        save_version(run)

    visit = Visit(RunsTab(), "runs", "review=run&show=all").ask("accept").ask("keep").ask("undo")
    assert read_decisions(run) == {ranked[0].key: {"verdict": "fix", "answer": right[ranked[0].row]}}
    assert "Type the right answer" in visit.ask("edit", answer=" ").text
    assert "0 kept, 2 fixed, 1 dropped" in visit.ask("edit", answer="cat").ask("drop").text
    for row in ranked[:3]:
        decide(run, row.key, None)

    typed = 'a "new", <b>label</b>\nné'
    decide(run, trained[0].key, {"verdict": "fix", "answer": typed})
    decide(run, trained[1].key, {"verdict": "drop"})
    version = save_version(run)
    assert (version.dataset, version.eval_dataset) == (["labels-v2.csv"], ["labels-v2-held-out.csv"])
    assert (version.fixed, version.dropped, version.changes_held_out) == (1, 1, False)
    assert original.read_bytes() == before
    rows[trained[0].row - 1]["label"] = typed
    kept = sorted(row.row for row in trained if row is not trained[1])
    assert csv_rows(home / "data" / "labels-v2.csv") == [rows[number - 1] for number in kept]

    second = train_here("second", **job | {"dataset": version.dataset, "eval_dataset": version.eval_dataset})
    asked = [
        [(row["prompt"], row["label"]) for row in results.read_predictions(each.predictions)] for each in (run, second)
    ]
    assert asked[0] == asked[1]
    assert save_version(run).dataset == ["labels-v3.csv"]

    write_csv(original, rows)
    with pytest.raises(InputError, match="no longer gives the rows"):
        save_version(run)


def test_chats_and_numbers_are_fixed_in_place_and_what_cannot_be_is_refused(job, home):
    chats = [{**row, "note": n} for n, row in enumerate(tiny.chats(8))]
    path = tiny.write_rows(home / "data" / "chats.jsonl", chats)
    path.write_text(path.read_text() + "{not json\n")
    tiny.write_rows(home / "data" / "stars.jsonl", [{"prompt": f"cat {n}", "response": n % 3} for n in range(6)])
    quiz = [{"question": f"dog {n}", "choices": ["red", "blue"], "answer": n % 2} for n in range(4)]
    tiny.write_rows(home / "data" / "quiz.jsonl", quiz)
    job.update(dataset="chats.jsonl,quiz.jsonl", eval_dataset="stars.jsonl", max_steps=1, max_predictions=0)
    run, _, ranked = train_and_review("run", **job)
    key = {(row.file, row.row): row.key for row in ranked}

    decide(run, key["chats.jsonl", 4], {"verdict": "fix", "answer": "green"})
    decide(run, key["stars.jsonl", 2], {"verdict": "fix", "answer": "2"})
    version = save_version(run)
    assert (version.dataset, version.eval_dataset) == (["chats-v2.jsonl", "quiz.jsonl"], ["stars-v2-held-out.jsonl"])
    assert (version.unreadable, version.changes_held_out) == (1, True)
    chats[3]["messages"][-1]["content"] = "green"
    assert list(map(json.loads, (home / "data" / "chats-v2.jsonl").read_text().splitlines())) == chats

    decide(run, key["quiz.jsonl", 1], {"verdict": "fix", "answer": "7"})
    before = set((home / "data").iterdir())
    with pytest.raises(InputError, match=r"Row 1 of quiz\.jsonl would be read differently"):
        save_version(run)
    assert set((home / "data").iterdir()) == before


@pytest.mark.parametrize("kind", ["image", "audio"])
def test_embedded_media_stays_embedded_and_a_named_file_gets_its_path(job, home, kind):
    def row(file):
        asked = {"role": "user", "content": [{"type": kind}, {"type": "text", "text": "What is this?"}]}
        return {"messages": [asked, {"role": "assistant", "content": "cat"}], f"{kind}s": [file], "category": kind}

    embedded = "data:application/octet-stream;base64,AAAA"
    path = tiny.write_rows(home / "data" / "media.jsonl", [row(embedded), row("cat.bin"), row(embedded)])
    path.with_name("cat.bin").write_bytes(b"cat")
    writer = _VersionWriter(Source(path.name, (path,)), 0, to_settings(job), home / "new")
    written = writer.write(3, {row_key(0, path.name, 3): {"verdict": "drop"}}, set(), is_scored=False)
    rows = list(map(json.loads, written[False].read_text().splitlines()))
    assert rows == [row(embedded), row(str(path.with_name("cat.bin")))]


def test_each_frame_of_a_video_gets_its_path(job, home):
    def row(frames):
        turns = [{"role": "user", "content": "<video>What moves?"}, {"role": "assistant", "content": "a cat"}]
        return {"messages": turns, "videos": [frames]}

    embedded = "data:application/octet-stream;base64,AAAA"
    path = tiny.write_rows(home / "data" / "clips.jsonl", [row(["a.png", "b.png", embedded, "a.png"]), row(["b.png"])])
    first, second = path.with_name("a.png"), path.with_name("b.png")
    first.write_bytes(b"first")
    second.write_bytes(b"second")
    writer = _VersionWriter(Source(path.name, (path,)), 0, to_settings(job), home / "new")
    written = writer.write(2, {row_key(0, path.name, 2): {"verdict": "drop"}}, set(), is_scored=False)
    assert json.loads(written[False].read_text()) == row([str(first), str(second), embedded, str(first)])
