"""How many words an answer has in common with the expected one, in any script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable

_HAN = "\u3400-\u9fff"
#: Kana, Hangul and Thai, whose words sacrebleu can find only with extra packages.
_OTHER_UNSPACED = "\u3040-\u30ff\uac00-\ud7af\u0e00-\u0e7f"
#: Accents and vowel signs, which `\w` would take for the end of a word.
_MARKS = "".join(chr(code) for code in range(0x300, 0xE00) if unicodedata.category(chr(code)).startswith("M"))
_WORD = re.compile(rf"[{_HAN}{_OTHER_UNSPACED}]|(?:[^\W_{_HAN}{_OTHER_UNSPACED}]|[{_MARKS}])+")
_SCRIPTS = {"char": re.compile(f"[{_OTHER_UNSPACED}]"), "zh": re.compile(f"[{_HAN}]")}
_ARTICLES = ("a", "an", "the")


def words(text: str) -> list[str]:
    """As the rouge-score package splits English. That package would drop every other letter."""
    return _WORD.findall(text.lower())


def count_scripts(text: str) -> Counter[str]:
    return Counter({"words": len(words(text)), **{name: len(sign.findall(text)) for name, sign in _SCRIPTS.items()}})


def bleu_tokenizer(scripts: Counter[str]) -> str:
    return next((name for name in _SCRIPTS if scripts[name] > 0.1 * scripts["words"]), "13a")


def token_f1(answer: str, label: str) -> float:
    found, wanted = ([word for word in words(text) if word not in _ARTICLES] for text in (answer, label))
    # An expected "A" or "?" has no words left, and neither has an empty answer.
    return _f1(found, wanted) if wanted else float(answer.lower() == label.lower())


def rouge_n(answer: str, label: str, order: int) -> float:
    found, wanted = (zip(*(own[i:] for i in range(order)), strict=False) for own in (words(answer), words(label)))
    return _f1(found, wanted)


def rouge_l(answer: str, label: str) -> float:
    found, wanted = words(answer), words(label)
    if not found or not wanted:
        return 0.0
    return 2 * _common_subsequence_length(found, wanted) / (len(found) + len(wanted))


def _f1(found: Iterable[Hashable], wanted: Iterable[Hashable]) -> float:
    first, second = Counter(found), Counter(wanted)
    return 2 * (first & second).total() / (first.total() + second.total() or 1)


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
