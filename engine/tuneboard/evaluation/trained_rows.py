"""Finds the scored rows that a model was trained on."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator

from tuneboard.data.examples import Examples


def count_trained(scored: Examples, trained: Examples) -> int:
    """By content, so a copy of a row in another file or format counts too."""
    unmatched = Counter(_digests(scored))
    return sum(unmatched.pop(digest, 0) for digest in _digests(trained))


def _digests(examples: Examples) -> Iterator[bytes]:
    for record in map(examples.record, range(len(examples))):
        turns = [
            (
                turn["role"],
                turn["content"].split(),
                turn.get("tool_calls"),
                [m["source"] for m in turn.get("media", ())],
            )
            for turn in record.messages
        ]
        yield hashlib.blake2b(json.dumps([turns, record.text], sort_keys=True).encode(), digest_size=8).digest()
