import json
import os
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock

from tests.support import templates, tiny
from tuneboard.compat.settings import to_settings
from tuneboard.data.prepare import prepare_data
from tuneboard.jobs.submit import submit
from tuneboard.messages import InputError
from tuneboard.objectives import objective_for


@pytest.fixture
def prepare(job):
    def prepare(on_row=lambda _: None, **changes):
        settings = to_settings({**job, **changes})
        return prepare_data(settings, objective_for(settings).encode, on_row)

    return prepare


@pytest.fixture
def is_rebuilt(prepare):
    def is_rebuilt(**changes):
        rows = []
        prepare(rows.append, **changes)
        return bool(rows)

    return is_rebuilt


def pairs(home, name, *rows):
    return tiny.write_rows(home / "data" / name, [{"prompt": p, "response": r} for p, r in rows]).name


def file_rows(examples):
    return [(examples.record(index).file, examples.record(index).row) for index in range(len(examples))]


def text(data, index=0):
    return data.renderer.tokenizer.decode(data.train.group(index)[0].ids)


def notices(data):
    return " ".join(map(str, data.notices))


@pytest.mark.parametrize(("overlong", "long_answer"), [("truncate", "truncated"), ("drop", "dropped")])
def test_long_rows_are_accounted_for(prepare, home, overlong, long_answer):
    name = pairs(home, "long.jsonl", ("red", "cat"), ("red " * 99, "cat"), ("red", "cat " * 99))
    data = prepare(dataset=name, cutoff_len=32, overlong=overlong)
    assert all(problem.line and problem.excerpt for problem in data.stores[0].problems())
    assert [(problem.row, problem.action) for problem in data.stores[0].problems()] == [
        (2, "dropped"),
        (3, long_answer),
    ]
    assert data.stores[0].tally.rows_read == 3
    if overlong == "truncate":
        assert len(data.train.group(1)[0]) == 32
        assert text(data, 1).endswith("cat")


def test_no_rows_left_is_a_refusal(prepare):
    with pytest.raises(InputError, match=r"None of the 22 rows of chats.jsonl.*cutoff_len 4"):
        prepare(cutoff_len=4)


def test_the_models_context_limits_the_cutoff(prepare, home):
    data = prepare(dataset=pairs(home, "long.jsonl", ("red", "cat " * 600)))
    assert len(data.train.group(0)[0]) == data.cutoff == 512
    assert "at most 512 tokens" in notices(data)


def test_raw_text_pairs_and_thumbs(prepare, home):
    rows = [
        {"text": "red cat"},
        {"prompt": "red", "chosen": "dog", "rejected": "bird"},
        {"prompt": "red", "response": "bird", "kto_tag": False},
    ]
    data = prepare(dataset=tiny.write_rows(home / "data" / "mixed.jsonl", rows).name)
    assert text(data) == "red cat<|im_end|>"
    assert "dog" in text(data, 1) and len(data.train) == 2
    assert all(words in notices(data) for words in ("raw text", "preference pairs", "marked as bad"))


def test_a_base_model_gets_the_plain_template_and_its_own_eos(prepare, tmp_path, home):
    base = tiny.save_model(tmp_path / "base", tokenizer=tiny.make_tokenizer(None, eos_token="<|endoftext|>"))
    data = prepare(model_name_or_path=str(base), dataset=pairs(home, "one.jsonl", ("red", "cat")))
    assert text(data) == "### User:\nred\n\n### Assistant:\ncat<|endoftext|>"
    assert "no chat template" in notices(data)


def test_a_template_file_is_used_and_editing_it_rebuilds(prepare, home):
    for word in ("first", "second"):
        (home / "own.jinja").write_text(word + tiny.CHATML, encoding="utf-8-sig")
        assert text(prepare(template="own.jinja")).startswith(f"{word}<|im_start|>")


def test_the_cache_follows_content_and_not_file_times(prepare, is_rebuilt, home):
    name = pairs(home, "one.jsonl", ("red", "cat"))
    before = (home / "data" / name).stat()
    assert is_rebuilt(dataset=name)
    assert not is_rebuilt(dataset=name, learning_rate=1, seed=7)
    pairs(home, name, ("red", "dog"))
    os.utime(home / "data" / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "dog" in text(prepare(dataset=name))


def test_swapping_the_tokenizer_in_place_rebuilds(prepare, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    before = prepare(model_name_or_path=str(model)).train.fingerprint()
    tokenizer = tiny.make_tokenizer()
    tokenizer.add_tokens(["red cat"])
    tokenizer.save_pretrained(model)
    assert prepare(model_name_or_path=str(model)).train.fingerprint() != before


@pytest.mark.parametrize(
    "change",
    [
        {"cutoff_len": 64},
        {"overlong": "drop"},
        {"max_samples": 5},
        {"default_system": "red"},
        {"enable_thinking": False},
        {"train_on_prompt": True},
        {"mask_history": True},
        {"template": "plain"},
        {"columns": {"messages": "messages"}},
    ],
    ids=str,
)
def test_settings_that_shape_tokens_rebuild(is_rebuilt, change):
    assert [is_rebuilt(), is_rebuilt(**change), is_rebuilt()] == [True, True, False]


def test_a_damaged_or_interrupted_cache_is_rebuilt(prepare, is_rebuilt):
    def interrupt(rows):
        if rows == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare(interrupt)
    (store,) = prepare().stores
    assert store.tally.rows_kept == 22
    (store.folder / "records.jsonl").write_bytes(b"")
    assert is_rebuilt()


def test_garbled_text_is_refused_until_encoding_is_set_but_not_for_a_stored_run(prepare, home):
    sound = "question,answer\nWo ist die Küche?,Schräg gegenüber.\nUnd das Büro?,Darüber.\n"
    (home / "data" / "pasted.csv").write_bytes(sound.encode() + "Where?,The café.\n".encode("cp1252"))
    stored = prepare(dataset="pasted.csv", data_version=1)
    with pytest.raises(InputError, match=r"pasted\.csv .* line 2 .* Set encoding"):
        prepare(dataset="pasted.csv")
    assert file_rows(stored.train) == file_rows(prepare(dataset="pasted.csv", encoding="utf-8").train)
    assert len(stored.train) == 2
    assert len(prepare(dataset="pasted.csv", encoding="cp1252", data_version=1).train) == 3


def left_for(days, data):
    (store,) = data.stores
    for path in store.folder.iterdir():
        os.utime(path, (time.time() - days * 86400,) * 2)
    return store.folder


def test_an_entry_unused_for_a_month_is_removed_and_comes_back_the_same(prepare, home):
    (home / "dated.jinja").write_text("{{ strftime_now('%d') }}" + tiny.CHATML)
    choices = ({}, {"max_samples": 2}, {"max_samples": 3}, {"max_samples": 4}, {"template": "dated.jinja"})
    first, *others = [prepare(**changes) for changes in choices]
    old, recent, used_again, locked, dated = map(left_for, (31, 29, 31, 31, 31), (first, *others))
    with FileLock(locked.with_suffix(".lock")):
        prepare(max_samples=3)
    assert not old.exists()
    assert all(folder.exists() for folder in (recent, used_again, locked, dated))
    assert prepare().train.fingerprint() == first.train.fingerprint()


def test_a_run_that_lasts_for_months_keeps_its_entry(prepare, job):
    entry = left_for(60, prepare())
    run = submit(to_settings(job), supervised=False)  # this process stands for its supervisor
    try:
        run.write_state(replace(run.state(), created=time.time() - 60 * 86400))
        prepare(max_samples=2)
        assert entry.exists()
    finally:
        run.write_state(replace(run.state(), status="stopped", pid=None))
    prepare(max_samples=2)
    assert not entry.exists()


def test_a_file_that_changes_while_read_is_not_cached(prepare, home):
    def append(rows):
        if rows == 1:
            with (home / "data" / "chats.jsonl").open("a") as file:
                file.write(json.dumps(tiny.chats(1)[0]) + "\n")

    with pytest.raises(InputError, match="changed while it was being read"):
        prepare(append)
    assert prepare().stores[0].tally.rows_kept == 23


@pytest.mark.parametrize(("val_size", "rows"), [(0.1, 3), (0.5, 11), (1, 1), (21, 21)])
def test_the_split_keeps_a_chats_turns_together(prepare, home, val_size, rows):
    (home / "thinking.jinja").write_text(templates.THINKING)
    data, again = (prepare(template="thinking.jinja", val_size=val_size) for _ in range(2))
    train, held_out = set(file_rows(data.train)), set(file_rows(data.held_out))
    assert len(data.train) + len(data.held_out) == 30
    assert len(held_out) == rows and len(train) == 22 - rows and not train & held_out
    assert file_rows(again.held_out) == file_rows(data.held_out)


def test_the_split_follows_the_seed_and_leaves_rows_to_train(prepare):
    assert file_rows(prepare(val_size=5, seed=1).held_out) != file_rows(prepare(val_size=5, seed=2).held_out)
    with pytest.raises(InputError, match="all 22 rows"):
        prepare(val_size=22)


@pytest.mark.parametrize(
    ("strategy", "weights", "counts"),
    [
        ("concat", None, (22, 4)),
        ("interleave_under", None, (4, 4)),
        ("interleave_under", "0.75,0.25", (12, 4)),
        ("interleave_over", "2,1", (22, 11)),
        ("interleave_once", "2,1", (22, 4)),
    ],
)
def test_mixing(prepare, home, strategy, weights, counts):
    small = pairs(home, "small.jsonl", *((word, "cat") for word in tiny.WORDS[:4]))
    data = prepare(dataset=f"chats.jsonl,{small}", mix_strategy=strategy, interleave_probs=weights)
    assert tuple(np.bincount(data.train.store_index)) == counts
    assert (f"leaves out {22 - counts[0]} of 26" in notices(data)) == (counts[0] < 22)


def test_repeated_rows_never_land_on_both_sides(prepare, home):
    small = pairs(home, "small.jsonl", *((word, "cat") for word in tiny.WORDS[:6]))
    data = prepare(dataset=f"chats.jsonl,{small}", mix_strategy="interleave_over", val_size=0.5)
    assert not set(file_rows(data.train)) & set(file_rows(data.held_out))


def test_with_mask_history_a_long_chat_loses_its_oldest_turns(prepare, home):
    rounds = [{"role": role, "content": word} for word in tiny.WORDS for role in ("user", "assistant")]
    system = {"role": "system", "content": "red cat"}
    tiny.write_rows(home / "data" / "long.jsonl", [{"messages": [system, *rounds]}])
    data = prepare(dataset="long.jsonl", mask_history=True, cutoff_len=50)
    kept, (tokens,) = data.train.record(0).messages, data.train.group(0)
    assert kept == [system, *rounds[1 - len(kept) :]] and kept[1]["role"] == "user"
    assert data.renderer.tokenizer.decode(tokens.ids[tokens.trained]) == "today<|im_end|>"
    one_more = data.renderer.conversation([system, *rounds[-1 - len(kept) :]])[0]
    assert len(tokens) <= 50 < len(one_more.group[0])
    assert "oldest turns" in " ".join(map(str, data.notices))


def test_a_run_that_would_lose_most_rows_to_its_template_is_refused(prepare, home):
    (home / "one.jinja").write_text(templates.TOOLS.replace("m.tool_calls or []", "(m.tool_calls or [])[:1]"))
    call = {"function": {"name": "look_up", "arguments": {}}}

    def write(*counts):
        chats = [[{"role": "user", "content": "red"}, {"role": "assistant", "tool_calls": [call] * n}] for n in counts]
        tiny.write_rows(home / "data" / "calls.jsonl", [{"messages": chat} for chat in chats])

    write(1, 2, 1)
    data = prepare(dataset="calls.jsonl", template="one.jinja")
    assert len(data.train) == 2 and "all but the first" in " ".join(map(str, data.notices))
    write(1, 2, 2)
    with pytest.raises(InputError, match="cannot express 2 of the 3 rows"):
        prepare(dataset="calls.jsonl", template="one.jinja")
