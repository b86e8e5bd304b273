import random
from statistics import fmean

import numpy as np
import pytest
import sacrebleu
from scipy.stats import binomtest

from tests.support.tiny import WORDS
from tuneboard.data.rendering.replies import Reply
from tuneboard.evaluation import metrics
from tuneboard.evaluation.metrics import AnswerScores, PlugIns
from tuneboard.evaluation.tally import Tally, compare, full_scale, interval
from tuneboard.evaluation.task import Expected, recognise, words
from tuneboard.runs import results
from tuneboard.runs.task import Task


def task_for(labels, **options):
    return recognise(map(Expected, labels), labels, **options)


def gather(answers, labels):
    scores = AnswerScores(task_for(labels), PlugIns(print))
    for answer, label in zip(answers, labels, strict=True):
        scores.add(answer, label, "")
    return scores


def score(answers, labels):
    return {name: tally.score() for name, tally in gather(answers, labels).tallies().items()}


def sentences(seed, count=40):
    chance = random.Random(seed)
    pieces = [*WORDS[:5], "It's", "3.5", "well-known", "Dog,", "snake_case", "(end)."]
    return [" ".join(chance.choices(pieces, k=chance.randint(1, 90))) for _ in range(count)]


ENGLISH = ["The cat sat on the mat.", "It is raining, again!"]
CHINESE = ["今天天气很好，我们去公园。", "他喜欢喝绿茶。"]


@pytest.mark.parametrize(
    ("answers", "labels", "tokenizer"),
    [
        (sentences(1), sentences(2), "13a"),
        (["The cat sat on a mat.", ""], ENGLISH, "13a"),
        (["", ""], ENGLISH, "13a"),
        (["今天天气不错，我们去公园。", ""], CHINESE, "zh"),
        (["The cat sat on a mat.", "It rains", "今天天气不错", ""], ENGLISH + CHINESE, "zh"),
        (["きょうはいい天気ですね"], ["きょうはいい天気です"], "char"),
    ],
)
def test_bleu_and_chrf_equal_sacrebleu_with_the_tokenizer_that_suits(answers, labels, tokenizer):
    assert task_for(labels).bleu_tokenizer == tokenizer
    found = score(answers, labels)
    assert found["bleu"] == pytest.approx(sacrebleu.corpus_bleu(answers, [labels], tokenize=tokenizer).score)
    assert found["chrf"] == pytest.approx(sacrebleu.corpus_chrf(answers, [labels]).score)


def test_rouge_equals_rouge_score():
    scorer = pytest.importorskip("rouge_score.rouge_scorer").RougeScorer
    answers, labels = [*sentences(1), "", "..."], [*sentences(2), "a cat", "?"]
    names = {"rouge_1": "rouge1", "rouge_2": "rouge2", "rouge_l": "rougeL"}
    expected = list(map(scorer(list(names.values())).score, labels, answers))
    found = score(answers, labels)
    for ours, theirs in names.items():
        assert found[ours] == pytest.approx(100 * fmean(row[theirs].fmeasure for row in expected))


def test_words_of_other_scripts_count():
    assert metrics.rouge_l("他喜欢茶", "他喜欢绿茶") == pytest.approx(8 / 9)
    assert words("Привет, नमस्ते दुनिया। café") == ["привет", "नमस्ते", "दुनिया", "café"]


def test_exact_match_and_token_f1():
    found = score(["the red cat", "Blue", "", "<think>hm</think>\n\ndog"], ["a red dog", "blue", "A", "dog"])
    assert found["exact_match"] == 1 / 4
    assert found["token_f1"] == pytest.approx((0.5 + 1 + 0 + 1) / 4)
    assert found["accuracy"] == 2 / 4 and not {"macro_f1", "json_valid"} & set(found)


def test_json_is_judged_by_value_and_by_field():
    label = '{"ok": true, "who": {"name": "Ann", "age": 3}}'
    answers = [
        '{"who":{"age":3.0,"name":"Ann"},"ok":true}',
        '{"ok": 1, "who": {"name": "Ann"}}',
        '{"ok": NaN}',
        f"```json\n{label}\n```",
        "[" * 100_000,
        "anything",
    ]
    found = score(answers, [*[label] * 5, "not JSON"])
    assert (found["json_valid"], found["field_accuracy"]) == (
        2 / 5,
        7 / 15,
    )  # The fence spoils the validity, and not the fields.
    assert [found[f"field.{name}"] for name in ("ok", "who.name", "who.age")] == [2 / 5, 3 / 5, 2 / 5]
    assert found["accuracy"] == 2 / 6


def test_a_small_set_of_labels_gets_accuracy_macro_f1_and_a_confusion_matrix():
    labels = ["yes", "yes", "yes", "no", "no", "maybe"]
    answers = ["Yes.", "yes", "no", "no", "no idea", "yes"]
    found = score(answers, labels)
    assert found["accuracy"] == 3 / 6
    assert found["macro_f1"] == pytest.approx((0 + 1 / 2 + 2 / 3) / 3)
    assert gather(answers, labels).confusion.tolist() == [[0, 0, 1, 0], [0, 1, 0, 1], [0, 1, 2, 0]]


@pytest.mark.parametrize("classes", [3, 300])
def test_class_scores_equal_scikit_learn(classes):
    from sklearn import metrics as reference

    chance, names = random.Random(0), [f"class {number:03}" for number in range(classes)]
    labels = names * 2 + chance.choices(names, k=100)
    answers = [label if chance.random() < 0.6 else chance.choice([*names[1:], "unsure"]) for label in labels]
    scores = gather(answers, labels)
    found = {name: tally.score() for name, tally in scores.tallies().items()}
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(labels, answers))
    assert found["macro_f1"] == pytest.approx(reference.f1_score(labels, answers, labels=names, average="macro"))
    matrix = reference.confusion_matrix(labels, answers, labels=[*names, "unsure"])
    assert scores.confusion.tolist() == matrix[:-1].tolist()
    table = results.class_table({"confusion": {"labels": names, "tuned": scores.confusion.tolist()}})
    expected = reference.precision_recall_fscore_support(labels, answers, labels=names, zero_division=0)
    np.testing.assert_allclose(
        [(own.precision, own.recall, own.f1, own.support) for own in table], np.transpose(expected)
    )


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["yes", "No", "no."] * 2, "labels"),
        (list("12345") * 4, "labels"),
        ([str(n % 19) for n in range(200)], "math"),
        ([f"Add them.\n#### {n},000" for n in range(1, 9)], "math"),
        ([rf"So $\boxed{{{n}x}}$." for n in range(9)], "math"),
        ([f"00{n}" for n in range(9)], "short"),
        ([f"2024-01-1{n}" for n in range(9)], "short"),
        ([f'```json\n{{"n": {n}}}\n```' for n in range(9)], "json"),
        (['{"ok": true}', '{"ok": false}'] * 5, "json"),
        ([f"city {n}" for n in range(30)] + ["unknown"] * 70, "short"),
        (ENGLISH + CHINESE, "open"),
    ],
)
def test_the_task_is_recognised(labels, kind):
    task = task_for(labels)
    assert task.kind == kind and bool(task.labels) == (kind == "labels")


def test_a_few_held_out_rows_are_scored_on_the_labels_of_training():
    trained = Task("labels", ("a", "b", "c"))
    assert task_for(["A", "b", "new"], trained=trained).labels == ("a", "b", "c", "new")
    assert task_for(ENGLISH, trained=trained).kind == "open"
    assert task_for(["1", "2"] * 3, trained=Task("math")).kind == "math"
    assert task_for(["x", "y", "z"], kind="labels").labels == ("x", "y", "z")


def test_maths_and_written_choices_are_right_by_what_they_come_to():
    assert score(["It makes 1,000.", "I get 3", "0.5"], ["So:\n#### 1000", "4", "1/2"])["accuracy"] == 2 / 3
    scores, asked = AnswerScores(Task("choice"), PlugIns(print)), "Capital?\nA. Rome\nB. Paris"
    answers = ["paris", "B", "B. It is.", "So the answer is (B).", "A", "Answer: A", "Both", ""]
    assert [scores.add(answer, "Paris", asked).right for answer in answers] == [True] * 4 + [False] * 4


def test_calls_are_scored_by_name_and_arguments_and_false_calls_apart():
    def calling(name, value=1):
        return Reply("", tool_calls=[{"function": {"name": name, "arguments": {"x": value}}}])

    words_only, broken = Reply("Hi"), Reply("<tool_call>{", has_malformed_call=True)
    pairs = [(made, calling("f")) for made in (calling("f"), calling("f", 2), calling("g"), words_only)]
    pairs += [(made, words_only) for made in (Reply("Hello"), calling("f"), broken)]
    scores = AnswerScores(Task("tools", calls_tools=True), PlugIns(print))
    assert [scores.add("", "", "", calls=pair).right for pair in pairs] == [
        True,
        False,
        False,
        False,
        True,
        False,
        False,
    ]
    found = [scores.tallies()[name].score() for name in ("tool_call_accuracy", "tool_name_accuracy", "false_call_rate")]
    assert found == [1 / 4, 2 / 4, 2 / 3] and not scores.tallies()["false_call_rate"].higher_is_better


def tally(values, higher_is_better=True):
    made = Tally(higher_is_better=higher_is_better)
    for value in values:
        made.add((value, 1))
    return made


def test_the_interval_is_paired_and_as_wide_as_theory_says():
    chance = np.random.RandomState(0)
    base = chance.normal(0, 100, 400)  # unpaired, this spread would drown the gain
    gain = chance.normal(0.5, 1, 400)
    found = compare(tally(base), tally(base + gain), seed=1)
    margin = 1.96 * gain.std() / 20
    assert found["difference"] == pytest.approx(gain.mean())
    assert [found["low"], found["high"]] == pytest.approx([gain.mean() - margin, gain.mean() + margin], abs=margin / 8)
    assert found["verdict"] == "better"
    assert compare(tally(base, False), tally(base + gain, False), seed=1)["verdict"] == "worse"


@pytest.mark.parametrize(
    ("base", "tuned", "verdict"),
    [
        ([0] * 3, [1] * 3, "unclear"),
        ([0] * 45, [1] * 4 + [0] * 41, "unclear"),
        ([0, 1] * 20, [1, 0] * 20, "unclear"),
        ([0, 1] * 20, [0, 1] * 20, "same"),
        ([1] * 20, [0] * 20, "worse"),
    ],
)
def test_verdicts(base, tuned, verdict):
    assert compare(tally(base), tally(tuned), seed=0)["verdict"] == verdict


def test_equal_models_are_seldom_told_apart():
    chance = np.random.RandomState(0)
    pairs = (chance.randint(2, size=(2, 40)) for _ in range(100))
    assert sum(compare(tally(a), tally(b), 0)["verdict"] in ("better", "worse") for a, b in pairs) <= 10


def test_turns_of_one_chat_do_not_count_as_independent_rows():
    base, tuned = np.random.RandomState(0).randint(2, size=(2, 30))
    once = compare(tally(base), tally(tuned), 0)
    repeated = compare(tally(base.repeat(5)), tally(tuned.repeat(5)), 0, np.arange(30).repeat(5))
    assert (repeated["low"], repeated["high"], repeated["rows"]) == (once["low"], once["high"], 150)


@pytest.mark.parametrize("right", [0, 13, 20])
def test_the_interval_of_one_share_is_wilsons(right):
    found = interval(tally([1] * right + [0] * (20 - right)), 0)
    assert (found["low"], found["high"]) == pytest.approx(binomtest(right, 20).proportion_ci(method="wilson"), abs=1e-6)


@pytest.mark.parametrize(("metric", "scale"), [("accuracy", 1), ("rouge_l", 100), ("loss", 0)])
def test_agreeing_on_twelve_rows_is_no_certainty(metric, scale):
    found = compare(tally([0, 1] * 6), tally([0, 1] * 6), seed=0, scale=full_scale(metric))
    most = scale * binomtest(0, 12).proportion_ci(method="exact").high
    assert (found["low"], found["difference"], found["high"]) == pytest.approx((-most, 0, most))
    assert found["verdict"] == "same"


def test_twenty_gains_in_twenty_rows_are_no_certainty():
    base, tuned = Tally(), Tally()
    for _ in range(20):
        base.add((0, 1))
        tuned.add((1, 1))
    found = compare(base, tuned, seed=0)
    assert (found["low"], found["high"]) == pytest.approx(binomtest(20, 20).proportion_ci(method="exact"))
    assert (found["verdict"], compare(tuned, base, seed=0)["high"]) == ("better", -found["low"])
