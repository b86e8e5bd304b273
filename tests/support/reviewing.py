"""A classification set with planted wrong labels, and a review without the cost of a launch."""

import csv
import random

from tests.support.running import train_here
from tuneboard.curation.review import run_review
from tuneboard.runs.progress import Reporter
from tuneboard.runs.review import Review, job_of, read_rows
from tuneboard.runs.run import State

CUES = {"red": ("runs", "fast"), "green": ("sleeps", "slowly"), "blue": ("sings", "bird")}
LEARNING = {"finetuning_type": "full", "learning_rate": 1e-2, "global_batch_size": 16, "max_new_tokens": 4}


def planted_rows(count, wrong, seed=0):
    """Return rows of an id, a text and a label, and the right label of each wrong row by its number."""
    rng, rows, right = random.Random(seed), [], {}
    for number in range(1, count + 1):
        label = rng.choice(list(CUES))
        fillers = rng.choices(["cat", "dog", "here", "today"], k=2)
        rows.append({"id": f"{number:04}", "text": " ".join([str(number), *fillers, *CUES[label]]), "label": label})
    for number in rng.sample(range(1, count + 1), wrong):
        right[number] = rows[number - 1]["label"]
        rows[number - 1]["label"] = rng.choice([label for label in CUES if label != right[number]])
    return rows, right


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    return path


def review_here(run):
    run_review(run, Reporter(job_of(run), writes=False))
    return Review.read(run), list(read_rows(run))


def train_and_review(name, **values):
    run = train_here(name, **values)
    run.write_state(State(status="finished"))
    return run, *review_here(run)
