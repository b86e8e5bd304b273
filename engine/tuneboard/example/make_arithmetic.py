"""Writes the example of the stages that learn from a reward: small sums, each with its result.

Only the results are given, never a worded answer. No pair of numbers is both trained and held out, in either order.
"""

import json
import random
from itertools import combinations_with_replacement
from pathlib import Path

HELD_OUT_PAIRS = 20
WORDINGS = ("What is {} + {}?", "What is {} plus {}?", "Add {} and {}.", "How much is {} + {}?")


def make_files() -> dict[str, str]:
    """Return each file's content by its name."""
    rng = random.Random(0)
    pairs = list(combinations_with_replacement(range(1, 13), 2))
    rng.shuffle(pairs)
    parts = {"arithmetic.jsonl": (pairs[HELD_OUT_PAIRS:], 3), "arithmetic_held_out.jsonl": (pairs[:HELD_OUT_PAIRS], 2)}
    contents = {}
    for name, (own_pairs, wordings_each) in parts.items():
        rows = [
            {"question": wording.format(*rng.sample(pair, 2)), "answer": str(sum(pair))}
            for pair in own_pairs
            for wording in rng.sample(WORDINGS, wordings_each)
        ]
        contents[name] = "".join(json.dumps(row) + "\n" for row in rows)
    return contents


if __name__ == "__main__":
    for file_name, content in make_files().items():
        Path(__file__).with_name(file_name).write_text(content, encoding="utf-8", newline="\n")
