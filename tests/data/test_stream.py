"""A streamed run trains what an unstreamed one does, keeps little, resumes exactly and accounts for every row."""

import base64
import gzip
import json
import tracemalloc
from collections import Counter
from dataclasses import asdict
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.support import tiny, vision
from tests.support.ranks import train_together
from tests.support.running import DEVICES, flags, logged, notices, train_here
from tuneboard import files
from tuneboard.cli import main
from tuneboard.compat.settings import to_settings
from tuneboard.config.resolve import resolve, sources
from tuneboard.data.plan import StepPlan
from tuneboard.data.prepare import prepare_data
from tuneboard.data.readers import read_source
from tuneboard.data.records import Problem, read_options
from tuneboard.data.rendering.tokenizer_notes import SYSTEM, notes_in
from tuneboard.data.stream import Cursor, Position, Stream
from tuneboard.data.token_cache import TokenCache
from tuneboard.evaluation.trained_rows import TrainedRows
from tuneboard.jobs.submit import check_submission
from tuneboard.messages import InputError
from tuneboard.objectives import objective_for
from tuneboard.preflight.report import Loaded, run_preflight
from tuneboard.preflight.second_models import second_models
from tuneboard.runs.progress import Progress
from tuneboard.runs.records import settings_of

STREAMED = {"streaming": True, "buffer_size": 8}
_loaded, _names = Loaded(), count()
seeded = hypothesis_settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])


def rows(first, number):
    """Return rows of uneven lengths, each with a prompt of its own."""
    return [{"prompt": f"cat {n}", "response": "dog " * (1 + n % 5) + "runs"} for n in range(first, first + number)]


def write_dataset(home, sizes, first=0, bad=()):
    """Write a folder with a file of each size. The rows with the `bad` numbers have no answer."""
    name = f"set{next(_names)}"
    for part, size in enumerate(sizes):
        own = [row | {"response": ""} if n in bad else row for n, row in enumerate(rows(first, size), first)]
        tiny.write_rows(home / "data" / name / f"part{part}.jsonl", own)
        first += size
    return name


class Streaming:
    """The stream of a run with these settings, without its model."""

    def __init__(self, home, **values):
        self.settings = resolve(to_settings({"streaming": True, **values}))
        self.encode = objective_for(self.settings).encode
        self.data = prepare_data(self.settings, self.encode, load=_loaded.tokenizer)
        self.folder, self.problems = home / "windows", home / "problems.jsonl"

    def steps(self, position=None):
        """Yield the position of each step's stretch, its place in that, the stretch, and its rows' numbers."""
        data, names = self.data, self.settings.dataset
        cache = TokenCache(data.renderer, self.encode, data.cutoff, lambda _: None)
        held_out = data.set_aside.held_out_prompts()
        stream = Stream(sources(self.settings, names), cache, held_out, self.folder, self.problems)
        position = position or asdict(Position(Cursor.start(len(names))))
        while True:
            stretch = stream.stretch(Position.from_json(json.loads(json.dumps(position))))
            examples = stretch.examples()
            for place, indices in enumerate(stretch.steps):
                yield position, place, stretch, numbers(examples, indices)
            position = stretch.following

    def epoch(self):
        """Return the rows of each step of the first epoch, and the accounts at its end."""
        found = []
        for _, place, stretch, step in self.steps():
            found.append(step)
            if stretch.ends_epoch and place == len(stretch.steps) - 1:
                return found, Cursor.from_json(stretch.read_to).accounts
        raise AssertionError


def numbers(examples, indices):
    return [int(examples.record(index).messages[0]["content"].split()[1]) for index in indices]


batches = st.one_of(
    st.builds(dict, global_batch_size=st.integers(1, 7)),
    st.builds(dict, global_batch_size=st.none(), tokens_per_step=st.integers(10, 120)),
)
file_sizes = st.lists(st.integers(2, 9), min_size=1, max_size=3)


@seeded
@given(st.lists(file_sizes, min_size=1, max_size=2), batches, st.integers(1, 12), st.booleans(), st.integers(0, 1))
def test_the_steps_are_those_of_the_plain_plan(job, home, datasets, batch, buffer_size, shuffles, val_size):
    """That holds for any buffer if nothing is shuffled, and else for one that takes all the data."""
    names = [write_dataset(home, sizes, 100 * number) for number, sizes in enumerate(datasets)]
    values = {
        **job,
        **batch,
        "dataset": names,
        "max_steps": 25,
        "val_size": val_size,
        "disable_shuffling": not shuffles,
    }
    if buffer_size % 2:
        values |= {"mix_strategy": "interleave_once", "interleave_probs": [0.3, 0.7][: len(names)]}
    streaming = Streaming(home, **values, buffer_size=buffer_size + 54 * shuffles)
    plain = Streaming(home, **values, streaming=False)
    plan = StepPlan(plain.data.train.column("tokens"), plain.settings)
    expected = [numbers(plain.data.train, step.examples) for step in plan.steps()]
    assert [step for *_, step in islice(streaming.steps(), 25)] == expected


@seeded
@given(
    st.lists(file_sizes, min_size=2, max_size=2),
    batches,
    st.integers(1, 12),
    st.sampled_from(["concat", "interleave_under", "interleave_over", "interleave_once"]),
    st.integers(0, 19),
)
def test_a_stream_goes_on_alike_from_any_step(job, home, datasets, batch, buffer_size, strategy, stop):
    names = [write_dataset(home, sizes, 100 * n, bad=[1, 103]) for n, sizes in enumerate(datasets)]
    mixing = {"mix_strategy": strategy, "interleave_probs": None if strategy == "concat" else "0.7,0.3"}
    streaming = Streaming(home, **{**job, **batch, **mixing, "dataset": names, "buffer_size": buffer_size})
    whole = list(islice(streaming.steps(), 20))
    problems = streaming.problems.read_text()
    position, place, *_ = whole[stop]
    assert list(islice(streaming.steps(position), place, place + 20 - stop)) == whole[stop:]
    assert streaming.problems.read_text() == problems


@seeded
@given(st.integers(4, 40), st.integers(4, 40), st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_datasets_are_mixed_by_weight_until_the_first_or_last_runs_out(job, home, a, b, weight_a, weight_b, over):
    names = [write_dataset(home, [a], bad=[2]), write_dataset(home, [b], 100)]
    mixing = {"mix_strategy": f"interleave_{'over' if over else 'under'}", "interleave_probs": [weight_a, weight_b]}
    steps, accounts = Streaming(home, **{**job, **mixing, "dataset": names, "disable_shuffling": True}).epoch()
    order = np.concatenate(steps)
    from_a = np.cumsum(order < 100)
    assert np.abs(from_a - np.arange(1, len(order) + 1) * weight_a / (weight_a + weight_b)).max() <= 1
    is_whole = [len(set(order[order < 100])) == a - 1, len(set(order[order >= 100])) == b]
    assert all(is_whole) if over else any(is_whole) and len(set(order)) == len(order)
    if over:  # A row that is read again is not counted again.
        assert [(account.rows["read"], account.rows["dropped"]) for account in accounts] == [(a, 1), (b, 0)]


def test_no_row_with_a_held_out_prompt_is_trained_however_late_it_comes(job, home, monkeypatch):
    monkeypatch.setattr("tuneboard.config.large_data._SAMPLE_ROWS", 4)
    again = [{"prompt": f" cat  {n}", "response": "bird"} for n in range(60)]
    tiny.write_rows(home / "data" / "twice.jsonl", rows(0, 60) + again)
    tiny.write_rows(home / "data" / "scored.jsonl", rows(2, 1) + rows(50, 2))
    for held_out in ({"val_size": 3}, {"eval_dataset": "scored.jsonl"}):
        streaming = Streaming(home, **{**job, **STREAMED, **held_out, "dataset": "twice.jsonl"})
        data = streaming.data
        held = set(numbers(data.set_aside, range(3)))
        steps, (account,) = streaming.epoch()
        assert Counter(np.concatenate(steps).tolist()) == dict.fromkeys(set(range(60)) - held, 2)
        assert account.rows["held_out"] == 6
        assert not TrainedRows.of(data.train).seen(data.set_aside).any()


def test_memory_and_disk_do_not_grow_with_the_rows(job, home, monkeypatch):
    monkeypatch.setattr("tuneboard.config.large_data._SAMPLE_ROWS", 4)
    wide = [row | {"note": "x" * 4000, "more": "y" * 4000, "most": "z" * 4000} for row in rows(0, 600)]
    size = tiny.write_rows(home / "data" / "wide.jsonl", wide).stat().st_size
    streaming = Streaming(home, **{**job, "dataset": "wide.jsonl", "buffer_size": 20, "global_batch_size": 20})
    held, on_disk = [], []
    tracemalloc.start()
    for _ in islice(streaming.steps(), 29):
        held.append(tracemalloc.get_traced_memory()[0])
        on_disk.append(sum(path.stat().st_size for path in streaming.folder.rglob("*")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size * 2 / 3
    assert min(held[-8:]) - min(held[4:12]) < size / 30
    assert max(on_disk) < size / 10


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_equals_the_unstreamed_one_and_resumes_exactly(job, device):
    values = {**job, "disable_shuffling": True, "val_size": 3, "max_predictions": 1}
    plain, streamed = train_here("plain", device, **values), train_here("streamed", device, **values, **STREAMED)
    assert logged(streamed, "loss") == pytest.approx(logged(plain, "loss"), rel=1e-5)
    assert logged(streamed, "eval_loss") == pytest.approx(logged(plain, "eval_loss"), rel=1e-5)
    assert not streamed.windows.exists()

    values = {**job, **STREAMED, "lr_scheduler_type": "constant"}
    whole = train_here("whole", device, **values)
    train_here("cut", device, **{**values, "max_steps": 2})
    resumed = logged(train_here("cut", device, max_steps=6), "loss")
    assert resumed == pytest.approx(logged(whole, "loss"), rel=1e-5 if device == "cuda" else 0, abs=0)


def test_a_run_resumes_on_another_number_of_processes(job):
    values = {**job, **STREAMED}
    train_together("cut", stop_at=2, **values, num_processes=2, backend="ddp")
    resumed = train_here("cut", num_processes=None, backend=None)
    assert logged(resumed, "loss") == pytest.approx(logged(train_here("whole", **values), "loss"), rel=1e-4)


@pytest.mark.parametrize(("stage", "method"), [("dpo", "full"), ("kto", "lora"), ("sft", "lora")])
def test_a_stage_with_a_reference_model_equals_its_unstreamed_run(job, home, stage, method):
    pairs = [{"prompt": row["prompt"], "chosen": row["response"], "rejected": "bird"} for row in rows(0, 10)]
    feedback = [row | {"kto_tag": n % 3 > 0} for n, row in enumerate(rows(0, 10))]
    tiny.write_rows(home / "data" / "liked.jsonl", {"dpo": pairs, "kto": feedback, "sft": rows(0, 10)}[stage])
    values = {**job, "dataset": "liked.jsonl", "stage": stage, "finetuning_type": method, "max_steps": 3}
    values |= {"learning_rate": 1e-3, "use_asft_loss": stage == "sft"}
    streamed = train_here("streamed", **values, streaming=True)
    assert logged(streamed, "loss") == pytest.approx(logged(train_here("plain", **values), "loss"), rel=1e-4)
    assert len(second_models(settings_of(streamed))[0]) == (method == "full")


def test_the_check_sees_a_sample_and_the_run_accounts_for_the_later_rows(job, home, monkeypatch, capsys):
    monkeypatch.setattr("tuneboard.config.large_data._SAMPLE_ROWS", 10)
    later = [*rows(10, 10), {"prompt": "cat", "response": ""}, {"prompt": "cat", "response": "dog " * 99}, *rows(20, 8)]
    later.append({"prompt": "cat 99", "response": "dog", "id": 7})
    tiny.write_rows(home / "data" / "late.jsonl", [row | {"system": "red"} for row in rows(0, 10)] + later)
    values = {**job, **STREAMED, "dataset": "late.jsonl", "cutoff_len": 64, "max_steps": 7}
    assert main(["check", *flags(values)]) == 0
    assert "a sample of the first 10 rows" in capsys.readouterr().out
    assert main(["check", "--json", *flags(values)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["is_sample"], report["rows_read"], report["rows_dropped"]) == (True, 10, 0)
    wide = {**values, "model_name_or_path": str(tiny.save_model(home / "wide", intermediate_size=8192))}
    short, long = (run_preflight(to_settings({**wide, "cutoff_len": n})).report.memory_bytes for n in (64, 512))
    assert long > short  # A later row may be as long as the cutoff.

    train_here("run", **{**values, "max_steps": 3})
    run = train_here("run", max_steps=7)
    counts = {"rows_read": 31, "rows_held_out": 0, "rows_dropped": 1, "rows_truncated": 1, "rows_repaired": 0}
    assert files.read_json(run.train_results)["streamed"] == {"late.jsonl": counts}
    listed = map(json.loads, run.stream_problems.read_text().splitlines())
    assert [(problem["row"], problem["action"]) for problem in listed] == [(21, "dropped"), (22, "truncated")]
    assert notices(run).count("rows were left out") == 1
    assert "1 of 31 rows were left out. The first is row 21" in notices(run)
    assert "account.unused_columns" in [message.key for message in Progress.read(run).messages()]
    assert not notes_in(run.path).get(SYSTEM)
    whole = Streaming(home, **{**values, "streaming": False}).data.train
    assert TrainedRows.read(run.path).seen(whole).all()

    tiny.write_rows(home / "data" / "late.jsonl", [row | {"system": "red"} for row in rows(0, 10)] + later[1:])
    with pytest.raises(InputError, match="not those that this run was trained on"):
        train_here("run", max_steps=9)


def test_a_large_file_is_not_limited_by_its_unpacked_size_and_its_encoding_is_not_guessed(home, monkeypatch):
    monkeypatch.setattr("tuneboard.data.readers.encoding.HEAD_BYTES", 512)
    text = "".join(json.dumps(row) + "\n" for row in rows(0, 40))
    last = '{"prompt": "café", "response": "thé"}\n'

    def read(content, **values):
        (home / "rows.jsonl.gz").write_bytes(gzip.compress(content))
        settings = to_settings({"dataset": "rows.jsonl.gz", "streaming": True, "max_unpacked_mb": 1e-3, **values})
        return list(read_source(sources(settings, settings.dataset)[0], read_options(settings)))

    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read((text + last).encode(encoding))[-1].answer["content"] == "thé"
    assert isinstance(read((text + last).encode("cp1252"))[-1], Problem)
    with pytest.raises(InputError, match="Set encoding"):
        read((last + text).encode("cp1252"))
    assert read((last + text).encode("cp1252"), encoding="cp1252")[0].answer["content"] == "thé"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"max_steps": -1}, "needs max_steps"),
        ({"val_size": 0.1}, "number of rows"),
        ({"save_steps": "epoch"}, "Set save_steps"),
        ({"stage": "distill", "teacher_model": "some/teacher"}, "cannot stream"),
        ({"tokenized_path": "tokens"}, "a stream cannot be saved"),
    ],
)
def test_what_cannot_be_streamed_is_refused_at_submission(job, values, cause):
    with pytest.raises(InputError, match=cause):
        check_submission(to_settings({**job, **STREAMED, **values}))


def test_embedded_images_are_removed_with_their_window(job, home, monkeypatch):
    monkeypatch.setattr("tuneboard.config.large_data._SAMPLE_ROWS", 2)
    pictured = []
    for number, row in enumerate(rows(0, 12)):
        vision.write_image(home / "image.png", number)
        url = "data:image/png;base64," + base64.b64encode((home / "image.png").read_bytes()).decode()
        pictured.append(row | {"prompt": row["prompt"] + " <image>", "images": [url]})
    tiny.write_rows(home / "data" / "pictured.jsonl", pictured)
    model = {"model_name_or_path": str(vision.save_vision_model(home / "vision", "qwen2_vl"))}
    values = {**job, **model, "dataset": "pictured.jsonl", "buffer_size": 2, "global_batch_size": 2}
    streaming, position = Streaming(home, **values), None
    for _ in range(2):  # The second time, it has to get past earlier rows.
        for start, _, stretch, _ in islice(streaming.steps(position), 3):
            position, examples = start, stretch.examples()
            assert all(Path(examples.group(n)[0].pictures[0].source).is_file() for n in range(len(examples)))
            assert len(list(streaming.folder.glob("*/*media/*"))) <= 4
    assert len(list(home.glob("llamaboard_cache/media/*"))) == 2


def test_a_chat_that_loses_its_oldest_turns_counts_once_in_a_warning(job, home):
    turns = [{"role": role, "content": "cat 1 <|im_end|> dog"} for role in ("user", "assistant") * 6]
    tiny.write_rows(home / "data" / "long.jsonl", [{"messages": turns}])
    values = {**job, "dataset": "long.jsonl", "mask_history": True, "cutoff_len": 100, "max_steps": 1}
    _, (account,) = Streaming(home, **values).epoch()
    assert (account.rows["truncated"], account.warnings) == (1, {"control_text": 1})
