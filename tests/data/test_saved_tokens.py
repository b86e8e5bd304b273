"""`tokenized_path` is written once and then loaded, and its tokens train only the model that they were made for."""

import json
import shutil

import datasets
import pytest

from tests.evaluation.conftest import evaluate  # noqa: F401 - a fixture
from tests.support import tiny
from tests.support.running import logged, notices, train_here
from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.data.prepare import prepare_data
from tuneboard.jobs.submit import check_submission
from tuneboard.messages import InputError
from tuneboard.objectives import objective_for
from tuneboard.preflight.report import Loaded, run_preflight
from tuneboard.runs.run import State

SAVED = {"tokenized_path": "tokens"}


@pytest.fixture
def prepare(job):
    loaded = Loaded()

    def prepare(**changes):
        settings = to_settings({**job, **SAVED, **changes})
        return prepare_data(settings, objective_for(settings).encode, load=loaded.tokenizer, saves=True)

    return prepare


def said(data):
    return " ".join(map(str, data.notices))


def test_a_run_saves_its_tokens_and_a_later_one_trains_on_them_without_the_files(job, home, evaluate):  # noqa: F811
    values = {**job, "val_size": 3, "max_steps": 3, "max_predictions": 1}
    assert "will save" in str(run_preflight(to_settings({**values, **SAVED})).report.warnings)
    assert not (home / "tokens").exists()
    plain, writing = train_here("plain", **values), train_here("writing", **values, **SAVED)

    shutil.rmtree(home / "data")
    shutil.rmtree(home / "llamaboard_cache")
    (home / "tokens").rename(home / "moved")
    check_submission(to_settings({**values, "tokenized_path": "moved"}))
    loading = train_here("loading", **values, tokenized_path="moved")
    for key in ("loss", "eval_loss"):
        assert logged(loading, key) == logged(writing, key) == logged(plain, key)
    assert "loaded from moved" in notices(loading)
    assert "differs" not in notices(train_here("writing", tokenized_path="moved", max_steps=4))

    loading.write_state(State(status="finished"))
    _, scored = evaluate(loading.path)
    assert scored["tuned"]["loss"] == pytest.approx(files.read_json(loading.eval_results)["tuned"]["loss"])


def test_tokens_that_other_settings_or_another_tokenizer_would_not_give_are_refused(prepare, home):
    first = prepare(val_size=3)
    assert prepare(val_size=3, seed=7).fingerprint() == first.fingerprint()
    tokenizer = tiny.make_tokenizer()
    tokenizer.add_tokens(["red cat"])
    other = tiny.save_model(home / "other", tokenizer=tokenizer)
    same_family = tiny.save_model(home / "wider", hidden_size=64)
    assert prepare(val_size=3, model_name_or_path=str(same_family)).fingerprint() == first.fingerprint()
    tiny.write_rows(home / "data" / "more.jsonl", tiny.chats(9, seed=1))
    changes = {"cutoff_len": 30, "mask_history": True, "default_system": "dog", "val_size": 0, "max_samples": 9}
    for key, value in (changes | {"dataset": "more.jsonl", "stage": "pt"}).items():
        with pytest.raises(InputError, match=f"were made with {key}: "):
            prepare(**{"val_size": 3, key: value})
    with pytest.raises(InputError, match="with a tokenizer"):
        prepare(val_size=3, model_name_or_path=str(other))
    with pytest.raises(InputError, match="with a chat template"):
        prepare(val_size=3, template="plain")

    tiny.write_rows(home / "data" / "chats.jsonl", tiny.chats(9, seed=1))
    stale = prepare(val_size=3)
    assert stale.fingerprint() == first.fingerprint()
    assert "chats.jsonl has changed" in said(stale)
    (home / "tokens" / "0" / "ids.bin").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        prepare(val_size=3)


def test_a_folder_with_other_content_is_left_alone(job):
    for path in ("data", "data/chats.jsonl"):
        with pytest.raises(InputError, match="something other than saved tokens"):
            check_submission(to_settings({**job, "tokenized_path": path}))


# The rows below have the columns and the layout that LLaMA-Factory 0.9.5 writes with `template: chatml`.


def encoded(messages, tokenizer):
    ids, labels = [], []
    for turn in messages:
        is_answer = turn["role"] == "assistant"
        opening = "" if is_answer else f"<|im_start|>{turn['role']}\n"
        closing = "<|im_start|>assistant\n" if turn["role"] == "user" else ""
        piece = tokenizer.encode(f"{opening}{turn['content']}<|im_end|>\n{closing}")
        ids, labels = ids + piece, labels + (piece if is_answer else [-100] * len(piece))
    return {"input_ids": ids, "attention_mask": [1] * len(ids), "labels": labels, "images": None}


def save_like_llamafactory(home, **splits):
    shutil.rmtree(home / "tokens", ignore_errors=True)
    parts = {name: datasets.Dataset.from_list(rows) for name, rows in splits.items()}
    datasets.DatasetDict(parts).save_to_disk(home / "tokens")


@pytest.fixture
def their_rows():
    tokenizer = tiny.make_tokenizer()
    return [encoded(row["messages"], tokenizer) for row in tiny.chats(12)]


def stored(examples):
    return [(tokens.ids.tolist(), tokens.labels()) for n in range(len(examples)) for tokens in examples.group(n)]


def test_llamafactorys_tokens_are_trained_as_they_are_and_their_chats_are_scored(job, home, prepare, their_rows):
    save_like_llamafactory(home, train=their_rows[:9], validation=their_rows[9:])
    data = prepare(val_size=0.5)
    assert stored(data.train) == [(row["input_ids"], row["labels"]) for row in their_rows[:9]]
    assert [data.held_out.record(n).messages for n in range(3)] == [row["messages"] for row in tiny.chats(12)[9:]]
    assert "serve would send" not in said(data)
    assert "serve would send" in said(prepare(default_system="bird"))

    run = train_here("run", **{**job, **SAVED, "max_steps": 2, "dataset": "gone"})
    labels = [json.loads(line)["label"] for line in run.predictions.read_text().splitlines()]
    assert labels == [row["messages"][-1]["content"] for row in tiny.chats(12)[9:]]


def test_llamafactorys_packed_rows_pairs_feedback_and_text_are_read(home, prepare, their_rows):
    first, second = their_rows[1:3]
    expected = [(row["input_ids"], row["labels"]) for row in (first, second)]
    packed = {key: first[key] + second[key] + [pad] * 3 for key, pad in (("input_ids", 2), ("labels", -100))}
    packed["position_ids"] = [*range(len(first["labels"])), *range(len(second["labels"])), 0, 0, 0]
    save_like_llamafactory(home, train=[packed])
    assert stored(prepare().train) == expected

    sides = {"chosen": first, "rejected": second}
    save_like_llamafactory(home, train=[{f"{side}_{key}": row[key] for side, row in sides.items() for key in row}])
    assert stored(prepare(stage="dpo").train) == expected

    save_like_llamafactory(home, train=[first | {"kto_tags": True}, second | {"kto_tags": False}])
    assert (prepare(stage="kto").train.column("answer_turn") >= 0).tolist() == [True, False]

    history = their_rows[0]
    last_start = max(n for n, label in enumerate(history["labels"]) if label == -100) + 1
    save_like_llamafactory(home, train=[history | {"labels": [-100] * last_start + history["labels"][last_start:]}])
    assert prepare().train.record(0).messages == tiny.chats(1)[0]["messages"]

    ids = tiny.make_tokenizer().encode("red cat sings here<|im_end|>")
    save_like_llamafactory(home, train=[{"input_ids": ids, "attention_mask": [1] * len(ids)}])
    assert stored(prepare(stage="pt").train) == [(ids, [-100, *ids[1:]])]


def test_llamafactorys_tokens_are_refused_for_another_model_stage_or_length(home, prepare, their_rows):
    def renumbered(change):
        return [
            {key: [n if n < 0 else change(n) for n in row[key]] for key in ("input_ids", "labels")}
            for row in their_rows
        ]

    refused = [
        (their_rows, {"stage": "dpo"}, "for stage: sft"),
        (their_rows, {"cutoff_len": 20}, "Set cutoff_len"),
        (their_rows, {"eval_dataset": "chats.jsonl"}, "no validation rows"),
        ([row | {"images": ["a.png"]} for row in their_rows], {}, "has an image"),
        ([row | {"labels": row["labels"][1:]} for row in their_rows], {}, "damaged"),
        (renumbered(lambda n: n + 300), {}, "not in its vocabulary"),
        (renumbered(lambda n: max(n, 3)), {}, "lack its control tokens"),
        (renumbered(lambda n: n if n < 3 else 3 + n * 7 % 290), {}, "split their text"),
    ]
    for rows, changes, cause in refused:
        save_like_llamafactory(home, train=rows)
        with pytest.raises(InputError, match=cause):
            prepare(**changes)
