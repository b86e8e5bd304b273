"""Chooses the columns of a file that make up each question, so that the model is asked as it was in training."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from tuneboard.config.datasets import Source
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_text
from tuneboard.data.readers import UnmappedColumnsError, column_roles
from tuneboard.data.readers.cells import is_blank
from tuneboard.data.readers.errors import BadRow, Notify, Row, listed, shown
from tuneboard.data.readers.file_reader import FileReader, names_in
from tuneboard.data.readers.selectors import select
from tuneboard.data.readers.sources import rows_by_file
from tuneboard.data.records import ReadOptions, excerpt_of, read_options
from tuneboard.messages import InputError, Message

#: Each role's column, field or template, as in the setting `columns`.
Roles = dict[str, str]
_TEXT_ROLES, _MEDIA_ROLES = ("prompt", "messages", "query"), ("images", "videos", "audios")
#: The roles of the columns that make up a question. An answer that the file may have is never shown to the model.
_QUESTION_ROLES = ("system", *_TEXT_ROLES, "choices", "history", "tools", *_MEDIA_ROLES)
#: A column's name has no more words than this. A longer one is the first row of a file that has no header.
_MOST_WORDS_IN_A_NAME = 3


@dataclass(frozen=True)
class QuestionColumns:
    roles: Roles
    #: The cells that were the same in all training rows, such as an instruction or the tools, by column.
    constants: dict[str, Any] = field(default_factory=dict)
    #: The file's own name for a column of `roles`, where that is another.
    renamed: dict[str, str] = field(default_factory=dict)

    def cells(self, row: Row, names: tuple[str, ...]) -> Row:
        """Return only the cells that are asked, so that no other is taken for a picture. A missing one is blank."""
        if isinstance(row, BadRow):
            return row
        filled = (
            dict.fromkeys(names) | self.constants | row | {name: row.get(own) for name, own in self.renamed.items()}
        )
        asked = {name: filled[name] for name in _columns(self.roles, tuple(filled))}
        if self.constants and all(is_blank(cell) for name, cell in asked.items() if name not in self.constants):
            return dict.fromkeys(asked)  # An instruction that was filled in does not make a blank row a question.
        return asked


def trained_columns(training: Settings) -> list[QuestionColumns]:
    """Return the columns of the question in each of the run's datasets, as far as that can still be told."""
    found = []
    for name in training.dataset:
        roles = _question_part(training.dataset_options.get(name, {}).get("columns") or training.columns)
        constants: dict[str, Any] = {}
        with suppress(InputError, OSError):  # The file may be gone, and a dataset on a hub is not fetched for this.
            (source,) = sources(training, (name,))
            if source.files:
                roles = _question_part(column_roles(source, read_options(training))) or roles
                constants = _constants(source, read_options(training), roles)
        found.append(QuestionColumns(roles, constants))
    return [columns for columns in found if _asks(columns.roles)]


def choose_columns(
    source: Source,
    file: str,
    head: list[Row],
    options: ReadOptions,
    trained: list[QuestionColumns],
    takes_media: bool,
    notify: Notify,
) -> QuestionColumns:
    """Return the columns that the user names, else the run's, else a guess, and tell `notify` which they are."""
    names = tuple(names_in(head))
    given = _question_part(source.columns)
    if _missing(given, names):
        cause = Message("reading.columns.missing", column=listed(_missing(given, names)))
        raise UnmappedColumnsError(file, list(names), cause)
    chosen = None if given else _as_trained(file, names, trained, notify)
    if not chosen:
        roles = FileReader(file, head, replace(source, columns=given or source.columns), options).roles
        chosen = QuestionColumns(_checked_guess(file, names, roles, given, takes_media))
        if trained and not given:
            chosen = _under_another_name(file, names, chosen, trained[0], notify)

    if not chosen.renamed:
        notify(Message("predict.columns", file=file, mapping=to_text(chosen.roles)))
    for name, own in chosen.renamed.items():
        notify(Message("predict.column_renamed", column=own, trained=name))
    for name, cell in chosen.constants.items():
        if not is_blank(cell):
            notify(Message("predict.column_filled", file=file, column=name, text=excerpt_of(cell)))
    return chosen


def _as_trained(
    file: str, names: tuple[str, ...], trained: list[QuestionColumns], notify: Notify
) -> QuestionColumns | None:
    """Return the run's columns, less the roles that this file lacks, or None if it has none of their texts.

    A file with only a part of the run's prompt is refused, because the model would be asked another question.
    """
    for own in sorted(trained, key=lambda own: len(_missing(own.roles, names))):
        telling = {role: own.roles[role] for role in _TEXT_ROLES if role in own.roles}
        if not _missing(telling, tuple(own.constants)):  # One question was asked of every picture.
            telling |= {role: own.roles[role] for role in _MEDIA_ROLES if role in own.roles}
        if not _columns(telling, names):
            continue
        constants = {name: cell for name, cell in own.constants.items() if _missing({"": name}, names)}
        available = (*names, *constants)
        present = {role: written for role, written in own.roles.items() if not _missing({role: written}, available)}
        lacking = listed(_missing(own.roles, available))
        if not _asks(present) or any(role in own.roles and role not in present for role in _MEDIA_ROLES):
            values = {"file": file, "lacking": lacking, "mapping": to_text(own.roles)}
            raise InputError("predict.columns_differ", **values, columns=listed(names))
        if lacking:
            notify(Message("predict.columns_lacking", file=file, columns=lacking))
        return QuestionColumns(present, constants)
    return None


def _checked_guess(file: str, names: tuple[str, ...], roles: Roles, given: Roles, takes_media: bool) -> Roles:
    question = _question_part(roles)
    if not _asks(question):  # The question is inside the answers of a pair.
        return roles
    guessed = {role: written for role, written in question.items() if role not in given}
    for name in _columns(guessed, names):
        if len(name.split()) > _MOST_WORDS_IN_A_NAME:
            raise InputError("predict.no_header", file=file, name=shown(name))
    unusable = () if takes_media else guessed.keys() & set(_MEDIA_ROLES)
    return {role: written for role, written in question.items() if role not in unusable}


def _under_another_name(
    file: str, names: tuple[str, ...], guess: QuestionColumns, trained: QuestionColumns, notify: Notify
) -> QuestionColumns:
    """Put a file's only text where the training rows had theirs, between whatever was the same in all of them."""
    varying = _missing(trained.roles, tuple(trained.constants))
    if list(guess.roles) == ["prompt"] and guess.roles["prompt"] in names and len(varying) == 1:
        is_text = _missing(
            {role: trained.roles.get(role, "") for role in ("prompt", "query")}, tuple(trained.constants)
        )
        if varying[0] in is_text and "." not in varying[0]:
            return replace(trained, renamed={varying[0]: guess.roles["prompt"]})
    # A conversation has its own passages and history, but like any other question it may lack these two.
    added = {
        role: trained.roles[role] for role in ("system", "tools") if role in trained.roles and role not in guess.roles
    }
    filled = {role: written for role, written in added.items() if written in trained.constants and written not in names}
    lacking = [written for role, written in added.items() if role not in filled]
    if "query" in trained.roles and not guess.roles.keys() & {"query", "messages"}:
        lacking.append(trained.roles["query"])
    if lacking:
        notify(Message("predict.columns_lacking", file=file, columns=listed(lacking)))
    return QuestionColumns(guess.roles | filled, {name: trained.constants[name] for name in filled.values()})


def _constants(source: Source, options: ReadOptions, roles: Roles) -> dict[str, Any]:
    rows = (row for _, rows in rows_by_file(source, options) for _, row in rows if isinstance(row, dict))
    first = next(rows, {})
    constants = {name: first[name] for name in _columns(roles, tuple(first))}
    count = 1
    for row in rows:
        count += 1
        constants = {name: cell for name, cell in constants.items() if row.get(name) == cell}
        if not constants:
            break
    return constants if count > 1 else {}


def _question_part(roles: Roles) -> Roles:
    roles = {"prompt" if role == "text" else role: written for role, written in roles.items() if written}
    return {role: roles[role] for role in _QUESTION_ROLES if role in roles}


def _asks(roles: Roles) -> bool:
    return "prompt" in roles or "messages" in roles


def _columns(roles: Roles, names: tuple[str, ...]) -> list[str]:
    return [name for written in roles.values() for name in select(written, names).columns]


def _missing(roles: Roles, names: tuple[str, ...]) -> list[str]:
    return [part.written for written in roles.values() for part in select(written, names).fields if not part.columns]
