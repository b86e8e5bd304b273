"""What the readers make of a user's file, whatever its format."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tuneboard.config.schema import Settings
from tuneboard.messages import InputError, Message

#: One turn as chat templates take it: `role` (system, user, assistant or tool) and text `content`, and where the data
#: has them `tool_calls` (with `arguments` parsed to a map), `tool_call_id`, `name` and `reasoning_content`.
#: `media` lists its images and videos, each with `kind`, `source`, `name` and `at`: where its mark is in the content.
Turn = dict[str, Any]


class UnusableRowError(InputError):
    """This row is dropped; the others may be fine."""


@dataclass(frozen=True)
class Record:
    file: str
    #: Counts records from 1, without headers and blank lines.
    row: int
    #: A conversation that ends in an assistant turn. In a preference pair that turn is the chosen answer.
    messages: list[Turn] = field(default_factory=list)
    #: JSON schemas of functions, each as {"type": "function", "function": {...}}.
    tools: list[dict[str, Any]] | None = None
    #: The other answer of a preference pair.
    rejected: Turn | None = None
    #: A thumbs-up or thumbs-down on the last answer.
    approved: bool | None = None
    #: Raw text, in place of a conversation.
    text: str | None = None


@dataclass(frozen=True)
class Problem:
    file: str
    row: int
    action: Literal["dropped", "truncated", "repaired"]
    reason: Message


@dataclass(frozen=True)
class ReadLimits:
    record_bytes: int = 16 * 2**20
    record_depth: int = 64
    unpacked_bytes: int = 8192 * 2**20


def read_limits(settings: Settings) -> ReadLimits:
    return ReadLimits(
        record_bytes=int(settings.max_record_mb * 2**20),
        record_depth=settings.max_record_depth,
        unpacked_bytes=int(settings.max_unpacked_mb * 2**20),
    )
