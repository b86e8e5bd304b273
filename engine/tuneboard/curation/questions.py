"""Asks for questions and answers about a passage, reads them from an untidy reply, and checks them.

The checks compare words. They need no second model and cost nothing, but they cannot tell when an answer puts the
passage's own words together wrongly.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import json_repair

from tuneboard.data.records import Turn

_RULES = """\
You write questions and answers from documents, for someone who cannot see the document.
- Each question asks for a different fact and names the thing that it is about. None is answered with yes or no.
- Each answer is a full sentence, or a few. It says only what the document says, with its terms and numbers.
- Write in the language of the document. If it has too few facts, write fewer questions.
- Reply with a JSON list and nothing else.{instructions}"""
_REQUEST = "Document: {title}\n\n{passage}\n\nWrite {count} with answers."
#: A small teacher follows an example where it does not follow rules.
_EXAMPLE_TITLE = "Harbor Library > Loans"
_EXAMPLE_PASSAGE = (
    "Members may borrow up to 8 books for 21 days. Late books cost 30 cents a day. Maps stay in the building."
)
_EXAMPLE_PAIRS = (
    ("How many books can a member of Harbor Library borrow?", "A member may borrow up to 8 books."),
    ("What does a late book cost at Harbor Library?", "A late book costs 30 cents a day."),
    ("Which items cannot be taken out of Harbor Library?", "Maps stay in the building."),
)
#: It may also carry these words of the example over into its own questions.
_EXAMPLE_WORDS = "Harbor member borrow"
_QUESTION_KEYS = ("question", "q", "instruction", "prompt", "问题", "質問", "질문", "вопрос")
_ANSWER_KEYS = ("answer", "a", "output", "response", "答案", "回答", "답변", "ответ")
_FENCED = re.compile(r"^```(?:json)?\n(\s*[\[{].*?)^```", re.DOTALL | re.MULTILINE)
_LABEL = r"^[\s*#>\d.)-]*(?:{}) ?\d*\**[:：]\**"
_LABELLED = re.compile(
    "{0}(.+?){1}(.+?)(?={0}|\\Z)".format(*(_LABEL.format("|".join(keys)) for keys in (_QUESTION_KEYS, _ANSWER_KEYS))),
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_THE_PASSAGE = r"(?:the|this) (?:given |provided |above )?(?:passage|text|excerpt|context|document)"
_CITATION = re.compile(
    rf"^(?:according to|based on|in) {_THE_PASSAGE}, |,? (?:according to|based on) {_THE_PASSAGE}(?=[?.])"
    r"|^根据(?:上文|原文|文章|本文|这段文字)[，,]",
    re.IGNORECASE,
)
_MENTION = re.compile(
    rf"\b(?:the|this) (?:passage|excerpt)\b(?! of)|\b{_THE_PASSAGE}(?=[?.]| about| says?| mentions?| states?)"
    r"|上文|这段文字|この文章|이 글|в (?:этом )?(?:тексте|отрывке)",
    re.IGNORECASE,
)
#: Scripts that have no spaces, or that join endings to a word, are compared by pairs of characters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TERM = re.compile(rf"([{_UNSPACED}]+)|(\d+(?:[.,]\d+)*)|([^\W\d_{_UNSPACED}]+)")
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven")
_COMMON_WORDS = frozenset(
    """the and are was were been being has have had does did can could may might must shall should will would that this
    these those there then than they them their its you your our with from into onto for but not any all each also
    about which what when where who why how such only very just one yes use used using need needs because""".split()  # noqa: SIM905
)
#: Words are compared by this many of their first letters, which ignores most endings.
_STEM = 5
#: The share of an answer's own words that its passage must have.
_SUPPORTED_SHARE = 0.6
#: Questions with the same answer are duplicates if they have this share of their words in common.
_SAME_QUESTION_SHARE = 0.7


def request(passage: str, title: str, count: int, instructions: str | None) -> list[Turn]:
    def asking(title: str, passage: str, count: int) -> Turn:
        wanted = "1 question" if count == 1 else f"{count} questions"
        return {"role": "user", "content": _REQUEST.format(title=title, passage=passage, count=wanted)}

    example = [{"question": question, "answer": answer} for question, answer in _EXAMPLE_PAIRS[:count]]
    first = asking(_EXAMPLE_TITLE, _EXAMPLE_PASSAGE, len(example))
    # Some templates take no system prompt.
    rules = _RULES.format(instructions=f"\n- {instructions.strip()}" if instructions else "")
    first["content"] = f"{rules}\n\n{first['content']}"
    return [first, {"role": "assistant", "content": json.dumps(example)}, asking(title, passage, count)]


def reply_schema(count: int) -> dict[str, Any]:
    texts = {"question": {"type": "string"}, "answer": {"type": "string"}}
    pair = {"type": "object", "properties": texts, "required": list(texts), "additionalProperties": False}
    return {"type": "array", "items": pair, "minItems": 1, "maxItems": count}


def read_pairs(reply: str) -> list[tuple[str, str]]:
    """Return the questions and answers in a reply, which may be broken JSON among other words, or labelled lines."""
    # A teacher that thinks aloud may write a draft first.
    text = [reply, *_FENCED.findall(reply)][-1]
    start = re.search(r"[\[{]", text)
    if start and start[0] == "{":  # Of objects that follow one another outside a list, json_repair keeps the last.
        text = "[" + text[start.start() :]
    pairs: list[tuple[str, str]] = []
    with suppress(ValueError, RecursionError):
        pairs = list(_pairs_in(json_repair.loads(text)))
    return [(_uncited(question), _uncited(answer)) for question, answer in pairs or _LABELLED.findall(reply)]


def _pairs_in(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        cells = {str(key).strip().lower(): cell for key, cell in value.items()}
        question = next((cells[key] for key in _QUESTION_KEYS if key in cells), None)
        if isinstance(question, str):
            yield question, _as_text(next((cells[key] for key in _ANSWER_KEYS if key in cells), None))
            return
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _pairs_in(item)


def _as_text(answer: Any) -> str:
    if isinstance(answer, list):
        return "\n".join(map(_as_text, answer))
    return answer if isinstance(answer, str) else "" if answer is None else json.dumps(answer, ensure_ascii=False)


def _uncited(text: str) -> str:
    """Remove "according to the passage", since the model that is trained on the row will not be given one."""
    text = text.strip()
    rest = _CITATION.sub("", text)
    return rest[:1].upper() + rest[1:] if _CITATION.match(text) else rest


def mentions_passage(text: str) -> bool:
    return bool(_MENTION.search(text))


def is_supported(question: str, answer: str, passage: str) -> bool:
    """Say whether the passage has the answer's numbers and names, and most of what the answer adds to its question."""
    known, said = _terms(passage), _terms(answer)
    added = said - _terms(question)
    if not added and not (said and _terms(question) - said):  # It is a bare yes, or the question again.
        return False
    names = re.findall(r"(?<=[^\W\d_] )[^\W\d_]+", answer)
    exact = {term for term in said if term[0].isdigit()} | _terms(" ".join(filter(lambda n: n[0].isupper(), names)))
    exact |= _terms(question) & _terms(_EXAMPLE_WORDS)
    checked = added or said
    return exact <= known and len(checked & known) >= _SUPPORTED_SHARE * len(checked)


def _terms(text: str) -> set[str]:
    terms: set[str] = set()
    for unspaced, number, word in _TERM.findall(unicodedata.normalize("NFKC", text).casefold()):
        if unspaced:
            pairs = (unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1)))
            # Hiragana spell Japanese grammar, which differs between any two sentences.
            terms.update(pair for pair in pairs if not re.search("[\u3040-\u309f]", pair))
        elif number:
            terms.add(re.sub(r",(?=\d{3}(?!\d))", "", number).replace(",", "."))
        elif word in _NUMBER_WORDS and word not in _COMMON_WORDS:
            terms.add(str(_NUMBER_WORDS.index(word)))
        elif len(word) > 2 and word not in _COMMON_WORDS:
            terms.add(re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word)[:_STEM])
    return terms


def plain(text: str) -> str:
    """Return the text without its case, its spacing and the punctuation of sentences and of Markdown."""
    return re.sub(r"[\s?!,:;\"'“”‘’`*#|。、]+|\.(?!\d)", "", unicodedata.normalize("NFKC", text).casefold())


class SeenQuestions:
    """Recognises a question that was asked before, or asked in other words and given the same answer."""

    def __init__(self) -> None:
        self._questions: set[str] = set()
        self._by_answer: dict[frozenset[str], list[set[str]]] = defaultdict(list)

    def is_new(self, question: str, answer: str) -> bool:
        """Say whether it is new, and remember it if so."""
        words = _terms(question)
        earlier = self._by_answer[frozenset(_terms(answer))]
        if plain(question) in self._questions or any(_is_same(words, other) for other in earlier):
            return False
        self._questions.add(plain(question))
        earlier.append(words)
        return True


def _is_same(words: set[str], other: set[str]) -> bool:
    """Where each has a word that the other lacks, they may be about two products with the same figure."""
    return (words <= other or other <= words) and len(words & other) >= _SAME_QUESTION_SHARE * len(words | other)
