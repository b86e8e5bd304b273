"""Recognise what a dataset expects: labels, tool calls, JSON, maths, a choice, a short answer or open text.

The task follows from the rows alone, so every model is scored alike.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from string import ascii_uppercase

import numpy as np

from tuneboard.data.answer_checks import find_json, json_fields, parse_json
from tuneboard.data.examples import Examples
from tuneboard.data.reasoning import reasoning_of, without_reasoning
from tuneboard.data.records import Turn
from tuneboard.runs.task import Kind, Task, normalized_label

#: Up to this many distinct answers are classes if there are twice as many rows.
FEW_CLASSES = 20
#: More than that are classes only if new ones have all but stopped coming: few rows have an answer of their own.
MAX_CLASSES = 2000
_MAX_SHARE_OF_SINGLE_ANSWERS = 0.05
#: Numbers are classes as long as they could be a rating from 0 to 10.
_MAX_NUMERIC_CLASSES = 11
_MAX_CLASS_CHARACTERS = 80
#: An answer of so few words, such as a name or a date, is either right or wrong. Nearly all must be that short.
_MAX_SHORT_WORDS, _MIN_SHARE_OF_SHORT_ANSWERS = 3, 0.9
MAX_FIELDS = 20
_MAX_FIELDS_COUNTED = 1000
#: So many rows decide the kind of task. The set of labels is read from all.
ROWS_EXAMINED = 2000
#: In a chat with tools, many rows rightly have no call.
_MIN_SHARE_OF_CALLING_ROWS = 0.1

_HAN = "\u3400-\u9fff"
#: Kana, Hangul and Thai, whose words sacrebleu can find only with extra packages.
_OTHER_UNSPACED = "\u3040-\u30ff\uac00-\ud7af\u0e00-\u0e7f"
#: Accents and vowel signs, which `\w` would take for the end of a word.
_MARKS = "".join(chr(code) for code in range(0x300, 0xE00) if unicodedata.category(chr(code)).startswith("M"))
_WORD = re.compile(rf"[{_HAN}{_OTHER_UNSPACED}]|(?:[^\W_{_HAN}{_OTHER_UNSPACED}]|[{_MARKS}])+")
#: The characters that call for each of sacrebleu's tokenizers, in order of precedence.
_BLEU_TOKENIZERS = {"char": re.compile(f"[{_OTHER_UNSPACED}]"), "zh": re.compile(f"[{_HAN}]")}

#: A leading zero marks a code, such as 007, which is not equal to 7.
_NUMBER = r"[-+]?\$?(?!0\d)\d+(?:,\d{3})*(?:\.\d+)?(?:/\d+)?%?"
_IS_NUMBER = re.compile(_NUMBER)
_STATES_A_RESULT = re.compile(
    rf"\\boxed\b|(?:\A|^####|\banswer(?: is:?|:))[ \t]*\$?(?:{_NUMBER}|-?\\(?:d?frac|sqrt|pi)\S*)\$?\.?\Z", re.M | re.I
)
#: Matches a line such as "B) Paris". Its groups are the whole line, the letter and the text.
_OPTION = re.compile(r"^[ \t]*(\(?([A-Z])(?:[.):][ \t]+|[．、）：][ \t]*)(\S.*?))[ \t\r]*$", re.MULTILINE)
_STATED_LETTER = re.compile(r"\A\(?([A-Z])[.):]|(?i:answer)(?: is)?\W+([A-Z])\b(?! [a-z])")


@dataclass(frozen=True)
class Expected:
    """What one row expects."""

    #: Its last answer, without reasoning.
    label: str
    question: str = ""
    reasons: bool = False
    #: Whether any of its answers calls a tool.
    calls_tools: bool = False

    @classmethod
    def of(cls, messages: list[Turn]) -> "Expected":
        """Take a chat that ends with the expected answer."""
        *context, answer = messages
        label = without_reasoning(answer)["content"].strip()
        calls_tools = any(message.get("tool_calls") for message in messages)
        return cls(label, last_question(context), bool(reasoning_of(answer)), calls_tools)


def task_of(examples: Examples, trained: Task | None = None, kind: Kind | None = None) -> Task:
    """Recognise the task of these examples.

    `trained` is the task that the model was trained on, which knows labels that a few held-out rows lack. `kind` is
    the user's word, and overrules the rows.
    """
    answerable = examples.select(examples.column("answer_turn") >= 0)
    examined = answerable.select(np.random.RandomState(0).permutation(len(answerable))[:ROWS_EXAMINED])
    return recognise(_expected(examined), (row.label for row in _expected(answerable)), trained, kind)


def recognise(
    rows: Iterable[Expected], all_labels: Iterable[str], trained: Task | None = None, kind: Kind | None = None
) -> Task:
    """Recognise the task in bounded memory. `all_labels` is read only for as long as they could be classes."""
    characters: Counter[str] = Counter()
    fields: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    option_sets = set()
    for row in rows:
        value, options = _json_label(row.label), lettered_options(row.question, row.label)
        length = len(words(row.label))
        counts.update(
            rows=1, words=length, short=length <= _MAX_SHORT_WORDS, reasons=row.reasons, tools=row.calls_tools
        )
        counts.update(json=value is not None, choice=bool(options), math=bool(_STATES_A_RESULT.search(row.label)))
        characters.update({name: len(script.findall(row.label)) for name, script in _BLEU_TOKENIZERS.items()})
        if options:
            option_sets.add(hash(tuple(option_lines(row.question))))
        if value is not None:
            fields.update(name for name in json_fields(value) if name in fields or len(fields) < _MAX_FIELDS_COUNTED)

    def most(name: str) -> bool:
        return 2 * counts[name] >= counts["rows"] > 0

    classes = _classes(all_labels, trained.classes if trained and trained.kind == "labels" else (), kind == "labels")
    is_numeric = all(map(_IS_NUMBER.fullmatch, classes))
    are_results = is_numeric and (len(classes) > _MAX_NUMERIC_CLASSES or bool(trained and trained.kind == "math"))
    was_classifier = bool(trained and trained.kind == "labels")
    fitting: dict[Kind, bool] = {
        "tools": counts["tools"] > _MIN_SHARE_OF_CALLING_ROWS * counts["rows"],
        "json": most("json"),
        # The same options under every question are just a classifier's labels.
        "choice": most("choice") and (len(option_sets) > 1 or not classes),
        "labels": bool(classes) and (was_classifier or not are_results),
        "math": most("math"),
        "short": counts["short"] >= _MIN_SHARE_OF_SHORT_ANSWERS * counts["rows"] > 0,
        "open": True,
    }
    task = Task(
        kind=kind or next(name for name, fits in fitting.items() if fits),
        reasons=most("reasons"),
        calls_tools=counts["tools"] > 0,
        is_json=most("json") or kind == "json",
        bleu_tokenizer=next((name for name in _BLEU_TOKENIZERS if characters[name] > 0.1 * counts["words"]), "13a"),
    )
    if task.kind == "labels" or (len(classes) <= FEW_CLASSES and task.kind not in ("tools", "open")):
        task = replace(task, classes=classes)
    return replace(task, fields=tuple(name for name, _ in fields.most_common(MAX_FIELDS) if name and task.is_json))


def _json_label(label: str) -> object:
    """Return the JSON that a label is, with or without a fence. Prose with an example in it is not JSON."""
    return find_json(label) if label.startswith("```") and label.endswith("```") else parse_json(label)


def _classes(labels: Iterable[str], trained: tuple[str, ...], insist: bool) -> tuple[str, ...]:
    """Return the distinct labels, each in its commonest spelling, or none if they are not a closed set."""
    spellings: dict[str, Counter[str]] = {}
    for label in labels:
        if len(spellings) > MAX_CLASSES or (len(label) > _MAX_CLASS_CHARACTERS and not insist):
            return ()
        if label:
            spellings.setdefault(normalized_label(label), Counter())[label] += 1
    sizes = {name: spelled.total() for name, spelled in spellings.items()}
    rows, found = sum(sizes.values()), {name: spelled.most_common(1)[0][0] for name, spelled in spellings.items()}
    known = {normalized_label(label): label for label in trained}
    if 2 * sum(sizes.get(name, 0) for name in known) > rows:
        return tuple(sorted((found | known).values()))
    singles = sum(size == 1 for size in sizes.values())
    is_closed = 2 * len(found) <= rows and (len(found) <= FEW_CLASSES or singles <= _MAX_SHARE_OF_SINGLE_ANSWERS * rows)
    return tuple(sorted(found.values())) if len(found) > 1 and (is_closed or insist) else ()


def _expected(examples: Examples) -> Iterator[Expected]:
    for index, turn in enumerate(examples.column("answer_turn")):
        yield Expected.of(examples.record(index).messages[: turn + 1])


def last_question(messages: list[Turn]) -> str:
    return next((str(turn["content"]) for turn in reversed(messages) if turn["role"] == "user"), "")


def option_lines(question: str) -> list[tuple[str, str, str]]:
    """Return the whole line, the letter and the text of each of a question's lettered options."""
    lines = _OPTION.findall(question)
    # Worked examples may come first, each with options of its own.
    last_start = max((index for index, (_, letter, _) in enumerate(lines) if letter == "A"), default=0)
    lines = lines[last_start:]
    return lines if len(lines) > 1 and ascii_uppercase.startswith("".join(letter for _, letter, _ in lines)) else []


def lettered_options(question: str, label: str) -> list[str]:
    """Return the question's options in the form that the label has: whole lines, letters or texts."""
    forms = zip(*option_lines(question), strict=True)
    return next((list(dict.fromkeys(options)) for options in forms if label in options), [])


def named_option(question: str, answer: str) -> str:
    """Return the letter of the option that an answer is, or that it states as its answer. It is empty if none."""
    lines = option_lines(question)
    # A text such as "a" or "B" can be another option's letter, so the letters come first.
    for form in (1, 0, 2):
        for line in lines:
            if normalized_label(line[form]) == normalized_label(answer):
                return line[1]
    stated = ["".join(groups) for groups in _STATED_LETTER.findall(answer)]
    return stated[-1] if stated and stated[-1] in (letter for _, letter, _ in lines) else ""


def words(text: str) -> list[str]:
    """Split text of any script into lower-case words. Where a script has no spaces, each character is a word.

    English is split as the rouge-score package splits it. That package would drop the letters of other scripts.
    """
    return _WORD.findall(text.lower())
