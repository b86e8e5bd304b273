"""Finds the system prompt that all of a run's rows share. Without it, the model may not do what it learned."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from tuneboard.config.large_data import sample_rows
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import ChatSection
from tuneboard.data.examples import Examples
from tuneboard.data.readers import MediaFinder, read_source
from tuneboard.data.records import Record, read_options
from tuneboard.data.rendering.tokenizer_notes import SYSTEM, add_note
from tuneboard.messages import InputError


def note_system(tokenizer: Any, train: Examples, settings: ChatSection) -> None:
    """Store the run's system prompt in the tokenizer, which is saved with the weights."""
    add_note(tokenizer, SYSTEM, shared_system(train) or settings.default_system)


def shared_system(train: Examples) -> str | None:
    rows = train.rows()
    return _shared(rows.record(index) for index in range(len(rows)))


def system_of(record: Record) -> str | None:
    """Return a chat's system prompt, if it has one that is only text."""
    first = record.messages[0]
    return first["content"] if first["role"] == "system" and "media" not in first else None


def system_in_files(settings: Settings) -> str | None:
    """Read the shared prompt from the data, for a run that stored none."""
    return _shared(training_records(settings))


def training_records(settings: Settings) -> Iterable[Record]:
    """Yield the rows of a run's datasets, without tokenizing them. Files that are gone are skipped."""

    def records(name: str) -> Iterable[Record]:
        try:
            (source,) = sources(settings, (name,))
            if source.files:  # a dataset on a hub is not fetched for this
                finder = MediaFinder.of(settings, source)
                limit = sample_rows(settings) if source.is_streamed else settings.max_samples
                rows = read_source(source, read_options(settings), limit, finder)
                yield from (row for row in rows if isinstance(row, Record))
        except (InputError, OSError):
            return

    return chain.from_iterable(map(records, settings.dataset))


def _shared(records: Iterable[Record]) -> str | None:
    shared = None
    for system in (system_of(record) for record in records if record.messages):
        if system is None or shared not in (None, system):
            return None
        shared = system
    return shared
