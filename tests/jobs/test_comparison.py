import json

import pytest

from tuneboard import files
from tuneboard.config.yaml_files import dump_map
from tuneboard.jobs import summary
from tuneboard.jobs.comparison import Comparison, sign_test
from tuneboard.runs.run import Run, State


@pytest.fixture
def scored(home):
    """Return a function that stores a run with these answers right and wrong, or with this gain in perplexity."""

    def store(name, right=(), gain=None, first_row=0, scored_on="unseen", **values):
        run = Run(home / "saves" / name)
        run.write_state(State(status="finished", run_id=name, ended=1.0))
        run.settings_file.write_text(dump_map({"model_name_or_path": "base", "dataset": "rows.csv", **values}))
        scores = {"scored_on": scored_on, "tuned": {"accuracy": sum(right) / (len(right) or 1), "rows": len(right)}}
        if gain:
            found = {"difference": sum(gain) / 2, "low": gain[0], "high": gain[1], "verdict": "better", "rows": 50}
            tuned = {"perplexity": 20 + found["difference"], "rows": 50}
            scores |= {"base": {"perplexity": 20}, "tuned": tuned, "differences": {"perplexity": found}}
        files.write_json(run.eval_results, scores)
        rows = [{"question": f"q{n}", "label": "a", "right": bool(is_so)} for n, is_so in enumerate(right, first_row)]
        run.predictions.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return summary.summarize(run)

    return store


def test_the_sign_test_has_the_binomial_tails():
    assert [sign_test(*counts) for counts in ((6, 0), (5, 0), (9, 1), (3, 3), (0, 9))] == [
        1 / 32,
        1 / 16,
        22 / 1024,
        1,
        1,
    ]
    assert 0.04 < sign_test(5100, 4900) < 0.05


def test_a_run_is_the_best_only_if_it_is_clearly_ahead_of_every_other(scored):
    best, close, poor = (scored(f"r{count}", [1] * count + [0] * (50 - count), seed=count) for count in (45, 42, 20))
    found = Comparison.of([poor, best])
    assert found.best is best and str(found.verdict).startswith("r45 is the best: Accuracy is 90.0% on 50")
    assert (found.differences, found.label(poor)) == ({"seed": ["20", "45"]}, "r20 · seed 20")
    found = Comparison.of([poor, close, best])
    assert found.best is None and "90.0% for r45 and 84.0% for r42" in str(found.verdict)


def test_scores_on_other_rows_or_on_trained_rows_name_no_best(scored):
    poor = scored("poor", [0] * 50)
    for other in (scored("moved", [1] * 50, first_row=10), scored("seen", [1] * 50, scored_on="training")):
        assert Comparison.of([poor, other]).verdict.key == "compare.not_comparable"


def test_other_measures_are_compared_by_their_intervals_from_the_same_start(scored):
    low, near, far = scored("low", gain=(-9, -7)), scored("near", gain=(-8, -6)), scored("far", gain=(-3, -1))
    assert Comparison.of([far, low]).best is low
    assert Comparison.of([near, low]).verdict.key == "compare.no_clear_difference"
    assert Comparison.of([scored("tuned", gain=(-3, -1), adapter_name_or_path="x"), low]).best is None


def test_a_stream_and_saved_tokens_hold_out_other_rows(scored):
    low = scored("low", gain=(-9, -7), val_size=50)
    for name, value in (("streaming", True), ("tokenized_path", "tokens")):
        other = scored(name, gain=(-3, -1), val_size=50, **{name: value})
        assert Comparison.of([other, low]).verdict.key == "compare.not_comparable"


def test_a_setting_that_an_older_record_lacks_counts_as_its_default(scored):
    old, new = scored("old", gain=(-9, -7)), scored("new", gain=(-3, -1), streaming=False, num_beams=1, use_galore=True)
    found = Comparison.of([old, new])
    assert found.differences == {"use_galore": ["false", "true"]}
    assert found.best is old and found.label(old) == "old · use_galore false"


def test_lineage_follows_runs_and_checkpoints_and_the_list_sees_a_change(scored, home, monkeypatch):
    parent, _ = scored("parent"), scored("parent2", model_name_or_path="saves/parent2x")
    child = scored("child", adapter_name_or_path="saves/parent/checkpoint-3")
    assert summary.lineage(child) == ([("base", None), ("parent/checkpoint-3", parent.run)], [])
    assert [each.run.name for each in summary.lineage(parent)[1]] == ["child"]

    monkeypatch.setattr(summary, "_CLOCK_SECONDS", 0)
    first = {each.run: each for each in summary.summarize_all()}
    assert all(each is first[each.run] for each in summary.summarize_all())
    changed_at = child.run.path.stat().st_ctime_ns
    while child.run.path.stat().st_ctime_ns == changed_at:
        child.run.write_state(State(status="failed"))
    assert {each.run.name: each.state.status for each in summary.summarize_all()}["child"] == "failed"
