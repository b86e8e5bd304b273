import random
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support import tiny
from tuneboard.compat.settings import to_settings
from tuneboard.evaluation.similar_rows import NONE, _conflicts
from tuneboard.preflight.report import run_preflight


def test_the_pre_flight_names_near_duplicates_conflicts_and_near_leaks(job, home):
    rng = random.Random(0)
    instruction = "Read the message below with care, and say in one word which of our teams should answer it. " * 2
    texts = [" ".join(f"w{rng.randrange(999)}" for _ in range(30)) for _ in range(60)]
    rows = [{"prompt": instruction + text, "response": "red"} for text in texts]

    def warnings(train, held_out):
        tiny.write_rows(home / "data" / "chats.jsonl", train)
        tiny.write_rows(home / "data" / "scored.jsonl", held_out)
        found = run_preflight(to_settings({**job, "eval_dataset": "scored.jsonl"})).report.warnings
        return {each.key: each.values for each in found if each.key.startswith("review.")}

    assert warnings(rows[:50], rows[50:]) == {}
    shouted = {"prompt": rows[4]["prompt"].upper() + "!", "response": "Red."}
    reworded = {"prompt": rows[6]["prompt"] + " thanks", "response": "red"}
    contradicted = {**rows[8], "response": "blue"}
    other_question = {"prompt": rows[9]["prompt"] + " no", "response": "blue"}
    found = warnings([*rows[:50], shouted, contradicted, other_question], [*rows[50:], reworded, rows[1]])
    assert {key: [values[name] for name in ("count", "row", "first_row")] for key, values in found.items()} == {
        "review.near_duplicates": ["1", "51", "5"],
        "review.conflicts": ["2", "9", "52"],
        "review.near_leaks": ["1", "11", "7"],
    }


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 2)), min_size=1, max_size=25))
def test_conflicts_are_those_of_counting_by_hand(rows):
    prompts, answers = zip(*rows, strict=True)
    rivals, leads = _conflicts(np.array(prompts), np.array(answers, np.uint32))
    votes = Counter(rows)
    for row, rival, lead in zip(rows, rivals, leads, strict=True):
        others = [count for other, count in votes.items() if other[0] == row[0] and other != row]
        if others:
            assert rows[rival][0] == row[0] and rows[rival] != row and votes[rows[rival]] == max(others)
            assert lead == max(others) - votes[row]
        else:
            assert (rival, lead) == (NONE, 0)
