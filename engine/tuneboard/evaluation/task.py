"""What kind of answers a dataset expects. It follows from the labels alone, so every model is scored alike."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tuneboard.evaluation.overlap import bleu_tokenizer, count_scripts

MAX_CLASSES = 20
MAX_FIELDS = 20
_MAX_CLASS_CHARACTERS = 48
_MAX_FIELDS_COUNTED = 1000


@dataclass(frozen=True)
class Task:
    bleu_tokenizer: str
    #: The labels, where there is a small set of them.
    classes: tuple[str, ...]
    is_json: bool
    #: The commonest fields of the JSON labels.
    fields: tuple[str, ...]

    @classmethod
    def of(cls, labels: Iterable[str]) -> "Task":
        scripts: Counter[str] = Counter()
        fields: Counter[str] = Counter()
        classes: dict[str, str] = {}
        rows = json_rows = longest = 0
        for label in map(final_answer, labels):
            rows += 1
            longest = max(longest, len(label))
            scripts += count_scripts(label)
            if len(classes) <= MAX_CLASSES:
                classes.setdefault(_plain(label), label)
            if (own := json_fields(label)) is not None:
                json_rows += 1
                fields.update(name for name in own if name in fields or len(fields) < _MAX_FIELDS_COUNTED)
        few = 2 <= len(classes) <= min(MAX_CLASSES, rows / 2) and longest <= _MAX_CLASS_CHARACTERS
        is_json = 2 * json_rows >= rows > 0
        commonest = tuple(name for name, _ in fields.most_common(MAX_FIELDS) if name and is_json)
        return cls(bleu_tokenizer(scripts), tuple(sorted(classes.values())) if few else (), is_json, commonest)

    def class_of(self, text: str) -> int:
        """Its place among the classes; one past them if it is none."""
        names = list(map(_plain, self.classes))
        return names.index(_plain(text)) if _plain(text) in names else len(names)


def final_answer(text: str) -> str:
    """Reasoning is not scored. Templates with a thinking mode write an empty block of it even into a plain label."""
    return text.rpartition("</think>")[2].strip()


def json_fields(text: str) -> dict[str, Any] | None:
    """The values of a JSON object by dotted path; an array is one value. None for any other text."""
    try:
        value = json.loads(text, parse_constant=_refuse)
        return _flatten(value, "") if isinstance(value, dict | list) else None
    except (ValueError, RecursionError):
        return None


def _flatten(value: Any, path: str) -> dict[str, Any]:
    if not isinstance(value, dict) or not value:
        return {path: _comparable(value)}
    parts = (_flatten(item, f"{path}.{key}" if path else key) for key, item in value.items())
    return {name: leaf for part in parts for name, leaf in part.items()}


def _comparable(value: Any) -> Any:
    """Python takes true for 1."""
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    return (value,) if isinstance(value, bool) else value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _plain(text: str) -> str:
    return text.casefold().strip().rstrip(".。") or text
