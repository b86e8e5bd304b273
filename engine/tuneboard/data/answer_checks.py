"""Say whether one answer is right. Scoring and the rewards of reinforcement learning use the same checks.

Each check of text takes the answer and the label as they were written, and skips any reasoning in think tags.
"""

import json
import os
import re
import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any

_FENCE = re.compile(r"```[\w+-]*[ \t]*\r?\n?(.*?)```", re.S)
#: GSM8K and the datasets that follow it end a worked solution with this mark and the result.
_RESULT_MARK = re.compile(r"^####[ \t]*(.+)\Z", re.M)
_MATH_SECONDS = 5


def final_answer(text: str) -> str:
    """Return the text after any reasoning, which is not scored."""
    return text.rpartition("</think>")[2].strip()


def exact_match(answer: str, label: str) -> bool:
    return final_answer(answer) == final_answer(label)


def math_match(answer: str, label: str) -> bool | None:
    """Say whether both come to the same result, by math-verify. Return None if the label has no result to be found."""
    from math_verify import parse, verify  # It takes a second to import.

    # math-verify keeps its time limit with SIGALRM, which only the main thread has, and not on Windows.
    seconds = _MATH_SECONDS if os.name == "posix" and threading.current_thread() is threading.main_thread() else None
    expected = parse(_marked_result(label), parsing_timeout=seconds)
    if not expected:
        return None
    return bool(verify(expected, parse(_marked_result(answer), parsing_timeout=seconds), timeout_seconds=seconds))


def _marked_result(text: str) -> str:
    """Return text in which math-verify finds the result. It reads LaTeX only between delimiters."""
    text = final_answer(text)
    marked = _RESULT_MARK.search(text)
    text = marked[1] if marked else text
    has_words = re.search(r"(?<![\\A-Za-z])[A-Za-z]{3}|[^\x00-\x7f]", re.sub(r"\\[a-z]+\{[A-Za-z ]*\}", "", text))
    has_delimiters = any(mark in text for mark in ("$", r"\(", r"\[", r"\boxed", "\n"))
    is_bare_formula = re.search(r"[\\^A-Za-z(]", text) and not has_words and not has_delimiters
    return f"${text.rstrip('.')}$" if is_bare_formula else text


def parse_json(text: str) -> Any:
    """Return the object or array that the whole text is, or None. A code fence or a word around it makes it None."""
    try:
        value = json.loads(final_answer(text), parse_constant=refuse_constant)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def find_json(text: str) -> Any:
    """Return the object or array that the text is or has in its first code fence, or None."""
    value = parse_json(text)
    fence = _FENCE.search(final_answer(text)) if value is None else None
    return parse_json(fence[1]) if fence else value


def matches_schema(text: str, schema: dict[str, Any]) -> bool:
    """Say whether the whole text is JSON that satisfies the JSON schema."""
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        value = json.loads(final_answer(text), parse_constant=refuse_constant)
    except (ValueError, RecursionError):
        return False
    # With an empty registry, a `$ref` to an address is an error and not a download.
    return bool(validator_for(schema)(schema, registry=Registry()).is_valid(value))


def json_fields(value: Any, path: str = "") -> dict[str, str]:
    """Return each value of parsed JSON by its dotted path, in `canonical` form. An array counts as one value."""
    if not isinstance(value, dict) or not value:
        return {path: canonical(value)}
    fields: dict[str, str] = {}
    for key, item in value.items():
        fields |= json_fields(item, f"{path}.{key}" if path else key)
    return fields


def canonical(value: Any) -> str:
    """Return a text that equal JSON values share. The order of keys does not count, 1.0 is 1, and true is not 1."""
    whole = json.loads(json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return json.dumps(whole, sort_keys=True)


def same_calls(calls: Sequence[dict[str, Any]], expected: Sequence[dict[str, Any]], arguments: bool = True) -> bool:
    """Say whether two turns' `tool_calls` have the same names and arguments, in any order. Ids do not count."""

    def counted(turn_calls: Sequence[dict[str, Any]]) -> Counter[tuple[str, str]]:
        functions = [call["function"] for call in turn_calls]
        return Counter((item["name"], canonical(item["arguments"]) if arguments else "") for item in functions)

    return counted(calls) == counted(expected)


def refuse_constant(constant: str) -> None:
    """As `parse_constant`, this makes the json module refuse NaN and Infinity."""
    raise ValueError(f"{constant} is not JSON")
