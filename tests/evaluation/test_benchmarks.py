import pytest
import yaml

from tests.evaluation.test_model_scores import Plain
from tests.support import tiny
from tuneboard.messages import InputError
from tuneboard.runs import results

pytest.importorskip("lm_eval")


def likelihood(plain, prompt, answer):
    return plain.read(prompt, answer)[0][:-1].sum()  # The harness scores no end token.


def test_a_task_file_scores_base_and_tuned_as_a_plain_loop_does(home, tiny_model, train, evaluate, tmp_path):
    options = ["red", "dog", "here"]
    rows = [{"text": f"{word} {n}", "gold": n % 3} for n, word in enumerate(tiny.WORDS * 3)]
    task = {
        "task": "words",
        "dataset_path": "json",
        "dataset_kwargs": {
            "data_files": {"test": str(tiny.write_rows(tmp_path / "rows.jsonl", rows))},
            "cache_dir": str(tmp_path / "cache"),
        },
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "{{text}}",
        "doc_to_choice": options,
        "doc_to_target": "gold",
        "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
    }
    (home / "words.yaml").write_text(yaml.safe_dump(task))
    run = train(val_size=0, max_steps=10)
    (home / "data" / "chats.jsonl").unlink()  # Benchmarks need none of the run's rows.
    _, scores = evaluate(run.path, benchmarks="words.yaml", benchmark_limit=30)

    marks = {}
    for side, plain in (("base", Plain(tiny_model)), ("tuned", Plain(tiny_model, run.path))):
        chosen = [max(range(3), key=lambda n: likelihood(plain, row["text"], f" {options[n]}")) for row in rows[:30]]
        marks[side] = [choice == row["gold"] for choice, row in zip(chosen, rows, strict=False)]
        assert scores[side]["benchmark.words.acc"] == pytest.approx(sum(marks[side]) / 30)
    assert marks["base"] != marks["tuned"]
    headline = results.headline(scores)
    assert (headline.row.label, headline.rows) == ("words (acc)", 30) and headline.low < headline.high
    assert any("first 30 examples" in line for line in results.report_lines(scores))

    (home / "broken.yaml").write_text("task: broken\n")
    for name, cause in (("missing.yaml", "neither a task"), ("broken.yaml", "cannot be loaded")):
        with pytest.raises(InputError, match=cause):
            evaluate(run.path, benchmarks=name)
