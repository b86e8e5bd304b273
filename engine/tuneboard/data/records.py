"""The records that the readers make of a user's file, whatever its format, and the options for reading it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import DATA_VERSION
from tuneboard.messages import InputError, Message

#: One turn as chat templates take it: `role` (system, user, assistant or tool) and text `content`, and where the data
#: has them `tool_calls` (with `arguments` parsed to a map), `tool_call_id`, `name` and `reasoning_content`.
#: An assistant turn with `train: False` is context only.
#: `media` lists its images, videos and audio, each with `kind`, `source`, `name` and `at`: its mark's index.
Turn = dict[str, Any]
Action = Literal["dropped", "truncated", "repaired"]

EXCERPT_CHARACTERS = 120
_EXCERPT_CELLS = 4
#: These keys of a turn or of a content part hold the same few words in every row.
_NOT_IN_EXCERPTS = ("role", "from", "type")


class UnusableRowError(InputError):
    """Raised while a record is tokenized, to drop its row and go on with the others."""


@dataclass(frozen=True)
class Record:
    """One row of a dataset, as a conversation or as raw text."""

    file: str
    #: Counts records from 1, without headers and blank lines.
    row: int
    #: A conversation that ends in an assistant turn. In a preference pair that turn is the chosen answer.
    #: It may lack that turn only if the reader was asked for prompts.
    messages: list[Turn] = field(default_factory=list)
    #: JSON schemas of functions, each as {"type": "function", "function": {...}}.
    tools: list[dict[str, Any]] | None = None
    #: The other answer of a preference pair.
    rejected: Turn | None = None
    #: A thumbs-up or thumbs-down on the last answer.
    approved: bool | None = None
    #: Raw text, in place of a conversation.
    text: str | None = None
    #: The line on which an editor or a spreadsheet shows the row's start. None in a format without lines.
    line: int | None = None
    #: The row's columns that are not part of the example, as JSON values.
    #: Binary cells are left out, and so are very long ones unless the reader was asked for prompts.
    other_columns: dict[str, Any] = field(default_factory=dict)
    #: Only if the reader was asked for prompts, for the sake of reward functions: the columns that are part of the
    #: example, as JSON values, and whether the row gave its prompt as a list of messages.
    read_columns: dict[str, Any] = field(default_factory=dict, compare=False)
    has_message_list: bool = field(default=False, compare=False)

    @property
    def answer(self) -> Turn | None:
        """The last turn, unless the conversation ends in an open question."""
        return self.messages[-1] if self.messages and self.messages[-1]["role"] == "assistant" else None

    @property
    def before_answer(self) -> list[Turn]:
        return self.messages[:-1] if self.answer else self.messages

    def problem(self, action: Action, reason: Message) -> "Problem":
        """Return a problem that points at this row."""
        texts = [turn["content"] for turn in self.messages if turn["role"] != "system"]
        return Problem(self.file, self.row, action, reason, self.line, excerpt_of(self.text or texts))


@dataclass(frozen=True)
class Problem:
    """What was done to a row that could not be trained as it stands, and why."""

    file: str
    row: int
    action: Action
    reason: Message
    line: int | None = None
    #: The start of the row, by which the user can recognise it.
    excerpt: str = ""

    def explanation(self) -> Message:
        """Return the reason, followed by what helps to find the row: its line and its excerpt."""
        if self.line:
            return Message("report.on_line", reason=self.reason, line=self.line, excerpt=self.excerpt)
        return Message("report.starts", reason=self.reason, excerpt=self.excerpt) if self.excerpt else self.reason


def excerpt_of(value: Any) -> str:
    """Return the start of a text, or of each of the first texts in a row, as one short and printable line."""
    texts = list(islice(_texts_in(value), _EXCERPT_CELLS))
    # Each text gets its share, or a long system prompt would make all rows look alike.
    return " | ".join(shortened(text, EXCERPT_CHARACTERS // len(texts)) for text in texts)


def shortened(text: str, length: int) -> str:
    line = " ".join(text[: 4 * length].split()).encode(errors="replace").decode()
    return line if len(line) <= length else line[: length - 1] + "…"


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in _NOT_IN_EXCERPTS]
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif value is not None and not isinstance(value, bytes) and str(value).strip():
        yield str(value)


@dataclass(frozen=True)
class ReadOptions:
    """The settings that the readers need: the limits past which a file is refused, and how text is decoded."""

    #: What the stage needs of a row. A caller that asks for `prompts` also gets rows without an answer.
    rows: Literal["answers", "text", "pairs", "feedback", "prompts"] = "answers"
    record_bytes: int = 16 * 2**20
    record_depth: int = 64
    unpacked_bytes: int = 8192 * 2**20
    #: None leaves the choice to chardet.
    encoding: str | None = None
    data_version: int = DATA_VERSION
    #: None leaves the choice to the reader of workbooks.
    sheet: str | None = None
    #: Whether a file may be of any size. `unpacked_bytes` then limits only what is unpacked at once.
    is_streamed: bool = False


def read_options(settings: Settings) -> ReadOptions:
    return ReadOptions(
        rows=settings.stage_spec.rows,
        record_bytes=int(settings.max_record_mb * 2**20),
        record_depth=settings.max_record_depth,
        unpacked_bytes=int(settings.max_unpacked_mb * 2**20),
        encoding=settings.encoding,
        data_version=settings.data_version,
        sheet=settings.sheet,
    )
