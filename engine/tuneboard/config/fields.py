"""The kinds of value that settings take, and how to read a value that may be text or typed."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

import yaml
from pydantic import BeforeValidator, Field

from tuneboard.messages import InputError, Message

COLUMN_ROLES = (
    "prompt",
    "query",
    "response",
    "history",
    "messages",
    "system",
    "tools",
    "chosen",
    "rejected",
    "kto_tag",
    "images",
    "videos",
    "audios",
    "choices",
    "reasoning",
    "tool_calls",
)
#: The keys of a dataset's entry that the Datasets tab can change, and that a run therefore records.
DATASET_OPTIONS = ("columns", "sheet", "encoding", "subset", "split")
NULL_WORDS = ("null", "None", "~")
_SWITCH_WORDS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


@dataclass(frozen=True)
class OnlyWith:
    """Marks a field that matters only while another field has one of these values."""

    key: str
    values: tuple[str, ...]
    #: A switch that makes the field matter whatever `key` is.
    or_switch: str | None = None
    #: Whether the field matters with every value but these.
    negated: bool = False


def _split_commas(value: Any) -> Any:
    """Split text at commas. A list in brackets is taken as it is, for names that hold a comma."""
    if not isinstance(value, str):
        return value
    if value.startswith("[") and value.endswith("]"):
        return parse_yaml(value)
    return [part.strip() for part in value.split(",") if part.strip()]


def to_names(value: Any) -> list[str]:
    """Return the names in a list setting as it was stored or typed, without validating it."""
    names = _split_commas(value)
    return [str(name) for name in names if not is_blank(name)] if isinstance(names, list | tuple) else []


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


def parse_yaml(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return yaml.load(value, yaml.BaseLoader)  # noqa: S506 - builds only text, lists and maps
    except yaml.YAMLError:
        return value


def _parse_columns(value: Any) -> Any:
    columns = parse_yaml(value)
    is_map = isinstance(columns, dict) and not any(isinstance(column, dict | list) for column in columns.values())
    if not is_map or not set(columns) <= set(COLUMN_ROLES):
        raise InputError("setting.bad_columns", value=value, roles=", ".join(COLUMN_ROLES))
    return columns


def _parse_dataset_options(value: Any) -> Any:
    datasets = parse_yaml(value)
    if not isinstance(datasets, dict) or not all(map(_are_dataset_options, datasets.values())):
        raise InputError("setting.bad_dataset_options", value=value, keys=", ".join(DATASET_OPTIONS))
    return {
        str(name): {key: option if key == "columns" else str(option) for key, option in options.items() if option}
        for name, options in datasets.items()
    }


def _are_dataset_options(options: Any) -> bool:
    if not isinstance(options, dict) or not set(options) <= set(DATASET_OPTIONS):
        return False
    columns = options.get("columns") or {}
    return isinstance(columns, dict) and all(isinstance(column, str) for column in columns.values())


def fixed_choices(annotation: Any) -> list[str]:
    """Return the values that a setting of this type takes, or an empty list if it takes free text."""
    found: list[str] = []
    for option in [annotation] if get_origin(annotation) is Literal else get_args(annotation):
        if get_origin(option) is not Literal and option is not bool:
            return []
        found += ["true", "false"] if option is bool else map(str, get_args(option))
    return found


Names = Annotated[tuple[str, ...], BeforeValidator(_split_commas)]
Weights = Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_split_commas)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_listed), BeforeValidator(_split_commas)]
Columns = Annotated[dict[str, str], BeforeValidator(_parse_columns)]
DatasetOptions = Annotated[dict[str, dict[str, Any]], BeforeValidator(_parse_dataset_options)]
Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Auto = Literal["auto"]


def is_blank(value: Any) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and value.strip() in ("", *NULL_WORDS))


def word(value: Any) -> str:
    """Return the value as lower-case text, which is empty if the value is blank."""
    return "" if is_blank(value) else str(value).strip().lower()


def is_on(key: str, value: Any) -> bool:
    if word(value) not in ("", *_SWITCH_WORDS):
        raise InputError("setting.invalid", key=key, value=value, expected=Message("expected.boolean"))
    return _SWITCH_WORDS.get(word(value), False)


def number(value: Any) -> float | None:
    try:
        return float(word(value))
    except ValueError:
        return None


def means(value: Any, text: str) -> bool:
    """Say whether the value is that word, number or boolean, however it is spelt."""
    if text in ("true", "false"):
        return _SWITCH_WORDS.get(word(value)) == _SWITCH_WORDS[text]
    return word(value) == text or (number(text) is not None and number(value) == number(text))
