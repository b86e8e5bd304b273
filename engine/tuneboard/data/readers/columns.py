"""Works out which column plays which role, such as prompt or response, from the mapping and else by a guess."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tuneboard.config.fields import COLUMN_ROLES
from tuneboard.config.model_written import ORIGIN_COLUMNS, WRITTEN_BY
from tuneboard.data.readers.choices import AnswerForm, answer_form
from tuneboard.data.readers.errors import listed, shown
from tuneboard.data.readers.guessing import Guess, is_complete
from tuneboard.data.readers.names import canonical, is_known
from tuneboard.data.readers.selectors import Selector, select
from tuneboard.data.records import ReadOptions
from tuneboard.messages import Message

_MEDIA_ROLES = {"images": "image", "videos": "video", "audios": "audio"}
_MEDIA_NAME = re.compile(r"(image|video|audio)s?(_(url|path|file)s?)?")
_ESSENTIAL_ROLES = ("prompt", "response", "messages", "chosen", "rejected")
_FOR_HEADERS = ReadOptions()


@dataclass(frozen=True)
class Layout:
    """Says which of a row's columns are read, and as what."""

    #: What each role reads. The role `text` stands alone, and means raw text.
    roles: dict[str, Selector]
    #: The kind of each media column: image, video or audio.
    media: dict[str, str]
    #: The columns that no role reads whole.
    others: tuple[str, ...] = ()
    #: How the answer names one of the choices, if there are any.
    answer_form: AnswerForm | None = None


def count_known(names: Iterable[str], mapping: dict[str, str]) -> int:
    """Count the names that have a known role or that `mapping` mentions."""
    short = tuple(name for name in names if 0 < len(name) < 200)
    fields = [field for written in mapping.values() if written for field in select(str(written), short).fields]
    wanted = {canonical(column) for field in fields for column in (field.written, *field.columns)} - {""}
    return sum(is_known(name) or canonical(name) in wanted for name in short)


def names_a_shape(names: list[str], mapping: dict[str, str]) -> bool:
    """Say whether columns with these names make a complete example."""
    return isinstance(find_layout(tuple(names), mapping, _FOR_HEADERS), Layout)


def find_layout(
    names: tuple[str, ...], mapping: dict[str, str], options: ReadOptions, samples: Sequence[dict[str, Any]] = ()
) -> Layout | Message:
    """Return the layout of a row with these columns, or a message that says why it has none.

    `mapping` is the user's choice of columns. If it does not make a complete example, a guess completes it. `samples`
    are rows of the same file, whose values settle what the names leave open.
    """
    media_matches = {name: _MEDIA_NAME.fullmatch(canonical(name)) for name in names}
    media = {name: match[1] for name, match in media_matches.items() if match}
    roles: dict[str, Selector] = {}
    for role, written in mapping.items():
        selector = select(str(written or ""), names if written else ())
        unclear = [field.columns for field in selector.fields if len(field.columns) > 1]
        if role in _MEDIA_ROLES:
            if selector.lines or selector.fields[0].path:  # media are taken from whole columns only
                return Message("reading.columns.missing", column=shown(written))
            others = {name: kind for name, kind in media.items() if kind != _MEDIA_ROLES[role]}
            media = others | dict.fromkeys(selector.fields[0].columns, _MEDIA_ROLES[role])
        elif unclear:
            return Message("reading.columns.several", role=role, columns=listed(unclear[0]))
        elif selector.columns and role in (*COLUMN_ROLES, "text"):
            roles[role] = selector
        elif written and role in _ESSENTIAL_ROLES:
            return Message("reading.columns.missing", column=shown(selector.fields[0].written))

    if options.rows == "text" and set(roles) == {"prompt"}:
        roles = {"text": roles["prompt"]}
    elif not (is_complete(roles, options.rows) and roles.keys() & {"prompt", "messages", "text"}):
        given = {role: selector.columns for role, selector in roles.items()}
        taken = {*media, *(column for columns in given.values() for column in columns)}
        if WRITTEN_BY in names and "messages" in names:  # A teacher's rows name their passage, but do not depend on it.
            taken.update(ORIGIN_COLUMNS)
        alike = [row for row in samples if row.keys() >= set(names)]
        guess = Guess(names, [name for name in names if name not in taken], mapping, given, alike, options).mapping()
        if isinstance(guess, Message):
            return guess
        roles = {role: select(written, names) for role, written in guess.items()}
    return _conflict(roles) or _layout(roles, media, names, samples, options)


def _conflict(roles: dict[str, Selector]) -> Message | None:
    """Return a message if the mapping gives one part of an example two roles."""
    rivals = [("response", "chosen"), ("reasoning", "chosen"), ("tool_calls", "chosen")]
    if "response" in roles:
        rivals.append(("prompt", "messages"))
    for role, rival in rivals:
        if role in roles and rival in roles:
            return Message(
                "reading.columns.several", role=role, columns=listed([roles[role].written, roles[rival].written])
            )
    return None


def _layout(
    roles: dict[str, Selector],
    media: dict[str, str],
    names: tuple[str, ...],
    samples: Sequence[dict[str, Any]],
    options: ReadOptions,
) -> Layout:
    if "text" in roles:
        roles = {"text": roles["text"]}
    elif "messages" in roles:  # a conversation has its own prompt and history
        roles = {role: selector for role, selector in roles.items() if role not in ("prompt", "history")}
    fields = [field for selector in roles.values() for field in selector.fields]
    read_whole = {*media, *(column for field in fields if not field.path for column in field.columns)}
    form = None
    if "choices" in roles and "response" in roles:
        form = answer_form(roles["choices"], roles["response"], samples, options)
    return Layout(roles, media, tuple(name for name in names if name not in read_whole), form)
