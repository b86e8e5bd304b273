"""Datasets whose right answers are known, and the planting of wrong ones. The wording is model-written.

`docstrings` alone is real text: it is read from the standard library of the Python that runs the benchmark.
"""

import ast
import json
import random
import sysconfig
from pathlib import Path

from tuneboard.example.make_tickets import COMPLAINTS, ITEMS, _ticket

GOOD = ["great", "lovely", "excellent", "friendly", "quick", "tasty", "clean", "fair", "superb", "pleasant"]
BAD = ["awful", "rude", "slow", "dirty", "bland", "noisy", "poor", "dreadful", "cramped", "stale"]
THINGS = ["food", "room", "staff", "service", "coffee", "pool", "lobby", "breakfast", "bar", "garden"]
TOPICS = {
    "sport": "match goal coach league striker referee stadium trophy penalty season",
    "money": "bank shares profit loan market budget tax investor interest wages",
    "health": "doctor vaccine clinic nurse patient surgery virus therapy diet fever",
    "travel": "flight hotel beach passport cruise luggage airport island tour visa",
    "food": "recipe oven garlic chef pasta dessert flour sauce menu bakery",
    "music": "album guitar singer concert band chorus piano lyrics drummer melody",
    "law": "court judge lawyer trial verdict appeal jury contract witness prison",
    "weather": "storm rain frost forecast flood drought wind snow thunder heatwave",
    "school": "teacher exam pupil lesson campus homework degree tutor library essay",
    "space": "rocket orbit planet comet galaxy telescope launch astronaut moon satellite",
}
FILLERS = [
    "new",
    "big",
    "local",
    "report",
    "says",
    "today",
    "after",
    "city",
    "people",
    "plan",
    "week",
    "first",
    "more",
    "over",
    "talks",
    "year",
]


def _any_ticket(rng):
    issue = rng.choice(list(COMPLAINTS))
    return _ticket(
        issue,
        rng.choice([*COMPLAINTS[issue][0], *COMPLAINTS[issue][1]]),
        ",".join(ITEMS),
        rng.randrange(1000, 10000),
        rng,
    )


def tickets(rng):
    """Five even labels."""
    ticket = _any_ticket(rng)
    return ticket["instruction"], json.loads(ticket["output"])["issue"]


def sentiment(rng):
    """Two labels. The clause after "but" decides, and "not" reverses a word, so single words do not give it away."""

    def clause(is_good):
        is_negated = rng.random() < 0.2
        return f"the {rng.choice(THINGS)} was {'not ' * is_negated}{rng.choice(GOOD if is_good != is_negated else BAD)}"

    is_good = rng.random() < 0.5
    first = f"{clause(not is_good)} but" if rng.random() < 0.25 else f"{clause(is_good)} and"
    return f"{first} {clause(is_good)}", "positive" if is_good else "negative"


def topics(rng):
    """Ten labels, the commonest four times as common as the rarest. Each text has a word of another topic."""
    topic = rng.choices(list(TOPICS), [1 / (3 + rank) for rank in range(len(TOPICS))])[0]
    words = [*rng.sample(TOPICS[topic].split(), 3), rng.choice(" ".join(TOPICS.values()).split())]
    words += rng.sample(FILLERS, 4)
    return " ".join(rng.sample(words, len(words))), topic


def extraction(rng):
    """Free text: a ticket's issue, item and order number as JSON."""
    ticket = _any_ticket(rng)
    return ticket["instruction"], ticket["output"]


def _docstrings():
    """Free text: the first line of a function's docstring, from its name and the start of its code."""
    rows = {}
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            summary = (ast.get_docstring(node) or "").partition("\n")[0] if isinstance(node, ast.FunctionDef) else ""
            if 30 < len(summary) < 80 and len(node.body) > 1:
                code = " ".join(ast.unparse(node.body[1:]).split())[:120]
                rows[summary] = f"{path.stem}: {node.name.replace('_', ' ')}({ast.unparse(node.args)[:40]}) {code}"
    return [(prompt, summary) for summary, prompt in rows.items()]


LABEL_TASKS = {"tickets": tickets, "sentiment": sentiment, "topics": topics}
TASKS = [*LABEL_TASKS, "extraction", "docstrings"]


def make(task, count, seed, wrong_share):
    """Return the rows, each with its prompt, its given answer and its right answer. No prompt occurs twice."""
    rng, right = random.Random(seed), {}
    if task == "docstrings":
        right = dict(rng.sample(_docstrings(), count))
    while len(right) < count:
        right.update([LABEL_TASKS.get(task, extraction)(rng)])
    rows = [[prompt, answer, answer] for prompt, answer in right.items()]
    planted = rng.sample(rows, round(wrong_share * count))
    labels = sorted(set(right.values()))
    for row, before in zip(planted, planted[-1:] + planted[:-1], strict=True):
        row[1] = rng.choice([label for label in labels if label != row[2]]) if task in LABEL_TASKS else before[2]
    return rows
