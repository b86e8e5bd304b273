"""All text that Tuneboard shows, in one YAML file a language."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

FALLBACK_LANGUAGE = "en"
_FOLDER = Path(__file__).parent
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def languages() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


@cache
def texts(language: str) -> dict[str, str]:
    """One language's texts by dotted key, without any fall-back."""
    if language not in languages():
        return {}
    return dict(_flatten(yaml.load((_FOLDER / f"{language}.yaml").read_bytes(), _Loader)))  # noqa: S506


def translate(key: str, language: str = FALLBACK_LANGUAGE, /, **values: object) -> str:
    template = texts(language).get(key) or texts(FALLBACK_LANGUAGE)[key]
    return template.format(**values)


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
