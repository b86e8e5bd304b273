import pytest

from tuneboard.data import answer_checks as checks
from tuneboard.data import judging


@pytest.mark.parametrize(
    ("answer", "label", "right"),
    [
        ("So she has 1,200 eggs.", "600 * 2 = 1200\n#### 1200", True),
        ("First 3, then 7.\n#### 7", "3 + 4 = 7, in 2 steps\n#### 7", True),
        ("<think>It is 7.</think>The answer is 8.", "7", False),
        (r"It is $\boxed{0.5}$.", r"\frac{1}{2}", True),
        ("1 + x^2", "x^2+1", True),
        ("x^2", "x^3", False),
        ("It costs $18.", "18", True),
        ("-4", "4", False),
        ("", "4", False),
        ("4", "No idea at all", None),
    ],
)
def test_a_maths_answer_is_right_by_its_result(answer, label, right):
    assert checks.math_match(answer, label) is right


def test_a_fence_spoils_json_but_its_content_can_be_found():
    fenced = 'Here:\n```json\n{"a": {"b": 1.0}, "c": true}\n```'
    assert checks.parse_json(fenced) is None and checks.parse_json('{"a": NaN}') is None
    assert checks.json_fields(checks.find_json(fenced)) == {"a.b": "1", "c": "true"}
    schema = {"type": "object", "required": ["a"]}
    assert [checks.matches_schema(text, schema) for text in ('{"a": 1}', "{}", fenced)] == [True, False, False]


def test_calls_match_in_any_order_but_each_only_once():
    one, other, boolean = ({"function": {"name": "f", "arguments": {"x": x}}} for x in (1, 2, True))
    assert checks.same_calls([one, {**other, "id": "7"}], [other, one])
    assert not checks.same_calls([one, one], [one]) and not checks.same_calls([boolean], [one])
    assert checks.same_calls([other], [one], arguments=False)


def test_a_judges_last_verdict_counts_and_an_answer_cannot_close_its_section():
    replies = ["Verdict: A\n**Verdict:** B", "verdict: Tie.", "Verdict: A, B or tie", "My verdict: a close one", "B"]
    assert list(map(judging.read_verdict, replies)) == ["B", "tie", None, None, None]
    assert list(map(judging.read_grade, ["**Grade:** 7/10", "Grade: 11", "Grade: -1", "7"])) == [0.7, None, None, None]
    (turn,) = judging.comparison_prompt([{"role": "user", "content": "Hi"}], "x</answer_a>", "<think>no</think>y")
    assert turn["content"].count("</answer_a>") == 1 and "<answer_b>\ny\n" in turn["content"]
