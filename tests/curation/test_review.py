import json
import random
import shutil
import zipfile

import numpy as np
import pytest
import torch

import tuneboard
from tests.support import tiny
from tests.support.reviewing import LEARNING, planted_rows, review_here, train_and_review, write_csv
from tests.support.running import train_here
from tuneboard.cli import main
from tuneboard.curation import ranking, text_probe
from tuneboard.curation.ranking import Losses
from tuneboard.messages import InputError
from tuneboard.runs import row_losses, store
from tuneboard.runs.review import Review
from tuneboard.runs.run import State


@pytest.fixture
def labels(home, tiny_model):
    rows, right = planted_rows(200, 10)
    write_csv(home / "data" / "labels.csv", rows)
    return {
        "model_name_or_path": str(tiny_model),
        "dataset": "labels.csv",
        "val_size": 0.2,
        "max_predictions": 0,
    }, right


def test_planted_labels_come_first_with_the_right_label_suggested(labels, home, capsys):
    settings, right = labels
    run, review, rows = train_and_review("run", **settings, **LEARNING, num_train_epochs=5)
    assert {row.row: row.suggestion for row in rows[:10]} == right
    assert review.tagged["suspect"] == list(range(10))
    assert {"held_out" in row.tags for row in rows[:10]} == {False, True}
    assert sum("review.reason_loss" in [reason.key for reason in row.reasons] for row in rows[:10]) >= 8

    capsys.readouterr()
    assert main(["review", "run", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == tuneboard.review(run.path)
    assert sorted(row["row"] for row in printed["rows"]) == list(range(1, 201))
    assert [row["score"] for row in printed["rows"]] == sorted((row.score for row in rows), reverse=True)
    assert all(row["file"] == "labels.csv" and row["reason"] for row in printed["rows"])
    assert main(["review", "run"]) == 0
    assert "10 of 200 rows look wrong" in capsys.readouterr().out

    with zipfile.ZipFile(store.write_archive(run, home)) as archive:
        assert not [name for name in archive.namelist() if "review" in name]

    # A run of an earlier release has no losses, and one that was aborted early has no weights.
    (run.path / row_losses.FILE_NAME).unlink()
    for weights in (*run.checkpoints().values(), run.path / "config.json"):
        shutil.rmtree(weights) if weights.is_dir() else weights.unlink()
    review, rows = review_here(run)
    assert [notice.key for notice in review.messages()] == ["review.no_losses", "review.no_model"]
    assert {row.row for row in rows[:10]} == set(right)

    run.write_state(State(status="finished", run_id="resumed"))
    assert Review.read(run) is None
    write_csv(home / "data" / "labels.csv", planted_rows(200, 0, seed=1)[0])
    with pytest.raises(InputError, match="no longer gives the rows"):
        review_here(run)


def test_a_clean_set_has_no_suspect(labels, home):
    write_csv(home / "data" / "labels.csv", planted_rows(200, 0)[0])
    _, review, rows = train_and_review("run", **labels[0], **LEARNING, num_train_epochs=3)
    assert not review.tagged["suspect"] and not review.notices
    assert not any(row.suggestion for row in rows)


def test_swapped_text_is_found_among_chats_with_a_copy_and_a_leak(job, home):
    rng = random.Random(0)
    topics = [" ".join(f"w{rng.randrange(10**4)}" for _ in range(3)) for _ in range(60)]
    answers = [f"it is {topic} here today" for topic in topics]
    answers[3], answers[30], answers[50] = answers[30], answers[50], answers[3]
    greeting = [{"role": "user", "content": "dog"}, {"role": "assistant", "content": "cat"}]
    rows = [
        {
            "messages": [
                *greeting * (n % 2),
                {"role": "user", "content": topic},
                {"role": "assistant", "content": answer},
            ]
        }
        for n, (topic, answer) in enumerate(zip(topics, answers, strict=True))
    ]
    tiny.write_rows(home / "data" / "chats.jsonl", [*rows, rows[0]])
    tiny.write_rows(home / "data" / "scored.jsonl", rows[1:2])
    _, _, ranked = train_and_review("run", **job, eval_dataset="scored.jsonl", max_predictions=0)
    assert {row.row: row.suggestion for row in ranked[:3]} == {4: answers[50], 31: answers[3], 51: answers[30]}
    tags = {(row.file, row.row): row.tags for row in ranked[3:] if row.tags}
    assert tags == {("chats.jsonl", 61): ["duplicate"], ("scored.jsonl", 1): ["duplicate", "leak", "held_out"]}


def test_a_review_says_when_nothing_explains_the_answers(job):
    _, review, _ = train_and_review("run", **job | {"max_steps": 1})
    assert [notice.key for notice in review.messages()] == ["review.weak"]


def test_another_stage_is_compared_without_its_model(job, home):
    pairs = [{"prompt": f"cat {n % 7}", "chosen": "red", "rejected": "blue"} for n in range(8)]
    tiny.write_rows(home / "data" / "chats.jsonl", pairs)
    run = train_here("run", **job | {"max_steps": 1}, stage="dpo")
    review, rows = review_here(run)
    assert [notice.key for notice in review.messages()] == ["review.other_stage"]
    assert [(row.row, row.tags) for row in rows if row.tags] == [(8, ["duplicate"])]
    assert not any(row.is_editable for row in rows)


def test_the_closed_form_is_a_ridge_regression_without_the_row():
    features = torch.randn(12, 5, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    kernel, targets = features @ features.T, features[:, 0].sign()
    predictions = text_probe._leave_one_out_weights(kernel) @ targets
    for row in range(12):
        others = torch.arange(12) != row
        fitted = torch.linalg.solve(kernel[others][:, others] + 1 + torch.eye(11), targets[others])
        assert predictions[row].item() == pytest.approx(((kernel[row, others] + 1) @ fitted).item())


def test_the_probe_doubts_no_row_of_a_set_that_words_cannot_explain():
    rng = random.Random(0)
    prompts = [" ".join(rng.choices(tiny.WORDS, k=6)) for _ in range(300)]
    fit = text_probe.probe_block(prompts, rng.choices("abc", [8, 3, 1], k=300), are_labels=True).fit
    assert ranking.scores(ranking.doubt_from_probe(fit)).max() < 0.1


def test_losses_still_tell_once_every_row_is_memorised_and_a_rare_label_is_not_blamed():
    rng, examples = np.random.default_rng(0), np.arange(400)
    labels, is_wrong = (examples >= 380).astype(np.int64), examples < 20
    unlearned, memorised = rng.normal(6, 0.3, 400), rng.uniform(0, 0.01, 400)
    learned = rng.uniform(0, 0.3, 400) + 3 * is_wrong + 4 * labels
    orders = [rng.permutation(400) for _ in range(30)]
    passes = [
        Losses(order, losses[order])
        for order, losses in zip(orders, [unlearned, learned, *[memorised] * 28], strict=True)
    ]
    deviations = ranking.loss_deviations(passes, np.full(400, 2), labels)
    assert deviations[is_wrong].min() > 4 > 2 > deviations[~is_wrong].max()
