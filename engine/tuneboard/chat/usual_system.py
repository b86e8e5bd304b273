"""The system prompt that a run's data has, without which its model may not do what it learned."""

from itertools import chain

from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.data.reading import MediaFinder, read_source
from tuneboard.data.records import Record, read_limits
from tuneboard.messages import InputError

_ROWS = 200


def usual_system(settings: Settings) -> str | None:
    """The one that the first rows of every dataset share. None if they differ, or the files are not here."""
    try:
        found = sources(settings, settings.dataset)
        if not all(source.files for source in found):
            return None
        limit = min(_ROWS, settings.max_samples or _ROWS)
        reading = (read_source(s, read_limits(settings), limit, MediaFinder.of(settings, s)) for s in found)
        rows = chain.from_iterable(reading)
        openings = [row.messages[0] for row in rows if isinstance(row, Record) and row.messages]
    except (InputError, OSError):
        return None
    prompts = {turn["content"] if turn["role"] == "system" and "media" not in turn else None for turn in openings}
    return prompts.pop() if len(prompts) == 1 else None
