"""Scores of written answers against the expected ones."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from sacrebleu.metrics import BLEU

_HAN = "\u3400-\u9fff"
#: Kana, Hangul and Thai, whose words sacrebleu can find only with extra packages.
_OTHER_UNSPACED = "\u3040-\u30ff\uac00-\ud7af\u0e00-\u0e7f"
_WORD = re.compile(rf"[{_HAN}{_OTHER_UNSPACED}]|[^\W_{_HAN}{_OTHER_UNSPACED}]+")


def text_scores(answers: Sequence[str], labels: Sequence[str]) -> dict[str, Any]:
    pairs = list(zip(answers, labels, strict=True))
    tokenizer = bleu_tokenizer(labels)
    return {
        "exact_match": fmean(answer.strip() == label.strip() for answer, label in pairs),
        "bleu": min(100.0, BLEU(tokenize=tokenizer, force=True).corpus_score(list(answers), [list(labels)]).score),
        "bleu_tokenizer": tokenizer,
        "rouge_l": 100 * fmean(rouge_l(answer, label) for answer, label in pairs),
    }


def bleu_tokenizer(labels: Sequence[str]) -> str:
    """Chosen from the labels alone, so that base and tuned are scored alike."""
    words = _WORD.findall(" ".join(labels))
    for name, script in (("char", _OTHER_UNSPACED), ("zh", _HAN)):
        if sum(bool(re.match(f"[{script}]", word)) for word in words) > 0.1 * len(words):
            return name
    return "13a"


def rouge_l(answer: str, label: str) -> float:
    """F1 of the longest common subsequence of words. The rouge-score package would drop every non-Latin letter."""
    found, wanted = _WORD.findall(answer.lower()), _WORD.findall(label.lower())
    if not found or not wanted:
        return 0.0
    return 2 * _common_subsequence_length(found, wanted) / (len(found) + len(wanted))


def _common_subsequence_length(first: list[str], second: list[str]) -> int:
    """A row of the usual table is held as the bits of one integer, each set where the row steps up."""
    places: dict[str, int] = {}
    for place, word in enumerate(second):
        places[word] = places.get(word, 0) | 1 << place
    row = 0
    for word in first:
        candidates = places.get(word, 0) | row
        row = candidates & ~(candidates - (row << 1 | 1))
    return row.bit_count()
