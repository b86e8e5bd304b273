"""Converts between settings and the plain values that files, flags and form fields hold."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tuneboard.config.fields import is_blank
from tuneboard.config.schema import Settings, condition
from tuneboard.messages import InputError, Message

FORMAT_VERSION = 1
Model = TypeVar("Model", bound=BaseModel)


def recorded_values(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that a run or a checkpoint stored, with what an older release left unsaid filled in."""
    if "data_version" in stored:
        return dict(stored)
    # Such a record holds the default of its day as if the user had chosen it.
    default_limit = {"max_new_tokens": None} if str(stored.get("max_new_tokens")) == "1024" else {}
    return {"data_version": 1, **stored, **default_limit}


def validate(kind: type[Model], values: Mapping[str, Any]) -> Model:
    """Build a pydantic model from the values, and turn its first complaint into a message for the user."""
    try:
        return kind(**{key: value for key, value in values.items() if not is_blank(value)})
    except ValidationError as error:
        raise _explain(error.errors(), values) from error


def refuse_unknown(keys: Iterable[str], known: Collection[str]) -> None:
    others = [key for key in keys if key not in known]
    if others:
        raise InputError("setting.unknown", **unknown(others[0], known).values)


def to_values(settings: Settings) -> dict[str, Any]:
    """Return every setting in the form that YAML and JSON hold."""
    return {key: _join(value) if isinstance(value, tuple) else value for key, value in settings}


def changed_values(settings: Settings, reference: Settings | None = None) -> dict[str, Any]:
    """Return the settings that differ from `reference`, or from the defaults."""
    before = to_values(reference or Settings())
    return {key: value for key, value in to_values(settings).items() if value != before[key]}


def applies(key: str, values: Mapping[str, Any]) -> bool:
    """Say whether the setting has an effect, given the others."""
    needed = condition(key)
    switch = needed.or_switch if needed else None
    if switch and to_text(values.get(switch)).strip() == "true" and applies(switch, values):
        return True
    if needed is None:
        return True
    is_listed = to_text(values.get(needed.key)).strip() in needed.values
    return is_listed != needed.negated and applies(needed.key, values)


def without_effect(settings: Settings) -> dict[str, Message]:
    """Return the settings that were changed although another one makes them irrelevant, each with the reason."""
    values = to_values(settings)
    reasons = {}
    for key in changed_values(settings):
        needed = condition(key)
        if needed and not applies(key, values):
            reasons[key] = Message("setting.without_effect", key=key, other=needed.key, value=values[needed.key])
    if settings.global_batch_size == settings.per_device_train_batch_size * settings.gradient_accumulation_steps:
        reasons = {key: why for key, why in reasons.items() if why.values["other"] != "global_batch_size"}
    return reasons


def to_text(value: Any) -> str:
    """Return a value as it is typed after a flag or into a field."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        # YAML would fold a line break in a template of `columns` into a space.
        pairs = ", ".join(f"{_as_key(key)}: {_as_item(item)}" for key, item in value.items()).replace("\n", "\\n")
        return f"{{{pairs}}}" if value else ""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_quote, value))}]" if value else ""
    return str(value)


def _as_key(key: object) -> str:
    return str(key) if str(key).isidentifier() else _quote(key)


def _as_item(item: object) -> str:
    if isinstance(item, list):
        return f"[{', '.join(map(_as_item, item))}]"
    return to_text(item) or "{}" if isinstance(item, dict) else _quote(item)


def _quote(value: object) -> str:
    # YAML's single quotes, because Windows PowerShell drops double quotes on the way to a program.
    return "'" + str(value).replace("'", "''") + "'"


def _join(items: tuple[Any, ...]) -> str | list[str] | None:
    """Join a list with commas, as LLaMA-Factory writes lists, unless it would not read back the same."""
    texts = [str(item) for item in items]
    if any("," in text or text != text.strip() or text.startswith("[") or is_blank(text) for text in texts):
        return texts
    return ",".join(texts) or None


def _explain(errors: list[ErrorDetails], given: Mapping[str, Any]) -> InputError:
    cause = errors[0].get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    key = str(errors[0]["loc"][0])
    # A field with alternatives, such as "auto" or a number, fails once for each.
    wanted, *others = (_expectation(error) for error in errors if error["loc"][:2] and error["loc"][0] == key)
    if others and others[0] != wanted:
        wanted = Message("expected.either", first=wanted, second=others[0])
    return InputError("setting.invalid", key=key, value=to_text(given[key]), expected=wanted)


def _expectation(error: ErrorDetails) -> Message:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "literal_error":
        return Message("verbatim", text=context["expected"].replace("'", "").replace(" or ", ", "))
    if kind in ("greater_than", "greater_than_equal", "less_than", "less_than_equal"):
        return Message(f"expected.{kind}", limit=f"{next(iter(context.values())):.10g}")
    family = kind.partition("_")[0]
    by_family = {"int": "whole_number", "float": "number", "finite": "number", "bool": "boolean", "string": "text"}
    return Message(f"expected.{by_family.get(family, 'names')}")


def unknown(key: str, known: Iterable[str]) -> Message:
    close = difflib.get_close_matches(key, sorted(known), n=1, cutoff=0.75)
    return Message("setting.unknown", key=key, hint=Message("did_you_mean", name=close[0]) if close else "")
