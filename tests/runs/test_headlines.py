"""Headlines, filters and requirements, read from results as this release and earlier ones stored them."""

from pathlib import Path

import pytest

from tests.support.tiny import write_rows
from tuneboard import files
from tuneboard.runs import requirements, results
from tuneboard.runs.run import Run

STORED = Path(__file__).parents[1] / "stored_formats" / "format_1" / "saves" / "model" / "lora" / "lora"


def test_a_result_of_the_first_format_has_a_headline_and_its_answers():
    scores = files.read_json(Run(STORED).eval_results)
    found = results.headline(scores)
    assert (found.metric, found.base, found.tuned, found.rows, found.low) == ("rouge_l", 0, 0, 2, 0)
    assert found.sentence.startswith("Too few rows to tell: ROUGE-L") and found.sentence in results.report_lines(scores)
    assert results.count_answers(Run(STORED).predictions) == {**dict.fromkeys(results.FILTERS, 0), "all": 2}


@pytest.mark.parametrize(
    ("tuned", "metric"),
    [
        ({"loss": 1, "rouge_l": 5, "accuracy": 0.5, "predictions": 7}, "accuracy"),
        ({"loss": 1, "accuracy": 0.5, "field_accuracy": 0.7, "predictions": 7}, "field_accuracy"),
        ({"loss": 1, "perplexity": 2.7, "rows": 7}, "perplexity"),
        ({"bleu-4 (LLaMA-Factory)": 3, "rows": 7}, "bleu-4 (LLaMA-Factory)"),
    ],
)
def test_a_result_that_names_no_task_gets_the_best_measure_that_it_has(tuned, metric):
    found = results.headline({"tuned": tuned})
    assert (found.metric, found.tuned, found.base, found.rows) == (metric, tuned[metric], None, 7)
    assert results.headline({"scored_on": "unseen"}) is None


@pytest.mark.parametrize(
    ("verdicts", "forgetting", "otherwise"),
    [
        ({"rouge_l": "better", "perplexity": "worse"}, "perplexity", "rouge_l"),
        ({"rouge_l": "worse", "perplexity": "worse"}, "rouge_l", "rouge_l"),
        ({"rouge_l": "better", "perplexity": "unclear"}, "rouge_l", "rouge_l"),
        ({"accuracy": "better", "rouge_l": "better", "perplexity": "worse"}, "accuracy", "accuracy"),
    ],
)
def test_word_overlap_does_not_hide_forgetting(verdicts, forgetting, otherwise):
    differences = {name: {"verdict": verdict} for name, verdict in verdicts.items()}
    part = {"tuned": dict.fromkeys(verdicts, 1), "differences": differences}
    assert results.headline_metric(part, shows_forgetting=True) == forgetting
    assert results.headline_metric(part) == otherwise
    assert results.headline_metric({**part, "headline": {"metric": forgetting}}) == forgetting


def test_answers_are_filtered_and_searched(tmp_path):
    marks = [{"a": True, "b": False, "c": True, "d": True}, {"d": None, "b": True, "a": True, "e": False}]
    paths = [
        write_rows(
            tmp_path / f"{n}.jsonl", [{"question": key, "label": "x", "right": right} for key, right in own.items()]
        )
        for n, own in enumerate(marks)
    ]
    assert [row["question"] for row in results.read_predictions(paths[0], "right", search="C")] == ["c"]
    assert results.read_page(paths[1], "wrong", 0, 9) == ([{"question": "e", "label": "x", "right": False}], 1)


def test_a_requirement_is_met_at_its_bound_and_never_by_a_missing_score(tmp_path):
    run = Run(tmp_path)
    files.write_json(run.eval_results, {"tuned": {"accuracy": 0.57, "loss": 2.0}})
    requirements.enforce(run, ["accuracy>=0.57", "accuracy >= 57%", "loss<2.5"])
    for unmet in ("accuracy>0.57", "loss<=1", "macro_f1>=0"):
        with pytest.raises(requirements.ShortfallError) as shortfall:
            requirements.enforce(run, ["loss<3", unmet])
        assert shortfall.value.exit_code == 3 and "loss<3" not in str(shortfall.value)
