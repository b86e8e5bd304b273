"""Turns a row's cells into a record: raw text, a conversation, a preference pair or a rated answer."""

import re
from typing import Any

from tuneboard.config.datasets import Source
from tuneboard.data.column_account import ColumnAccount
from tuneboard.data.readers.cells import cell_text, feedback_label, is_blank, parse_nested, prompt_text, structured
from tuneboard.data.readers.choices import Choices, read_choices
from tuneboard.data.readers.columns import Layout
from tuneboard.data.readers.errors import BadRow, shown
from tuneboard.data.readers.media import MediaFinder, attach_media
from tuneboard.data.readers.streams import UNDECODABLE
from tuneboard.data.readers.tools import Tools, are_calls, tool_calls, tool_definitions, without_tool_text
from tuneboard.data.readers.transcripts import common_prompt, is_transcript, transcript_turns
from tuneboard.data.readers.turns import TurnReader, add_reasoning, is_turn
from tuneboard.data.records import ReadOptions, Turn
from tuneboard.messages import Message
from tuneboard.runs.attachments import MARKS

_SURROGATE = re.compile("[\ud800-\udfff]")
#: How a list of turns starts when a table's cell holds it as JSON, or as Python prints it.
_WRITTEN_TURNS = re.compile(r"""\[\s*\{\s*["'](?:role|from|content|value)["']""")


class RowReader:
    """Reads rows into the fields of a Record. `repairs` says what was changed in the row last read."""

    def __init__(
        self, source: Source, options: ReadOptions, finder: MediaFinder | None, account: ColumnAccount
    ) -> None:
        self._finder = finder
        self._source = source
        self._options = options
        self._turns = TurnReader(source, options, account, finder.kinds if finder else ())
        self._cells: dict[str, Any] = {}
        self._layout = Layout({}, {})
        self.repairs: list[Message] = []

    def read(self, row: dict[str, Any], layout: Layout) -> dict[str, Any]:
        media = self._media_cells(row, layout)
        self._layout = layout
        # In a mapping, an audio column stands for its marks, so that rows of only a clip and its text can get a prompt.
        heard = [column for column, kind in layout.media.items() if kind == "audio"]
        row = row | {column: MARKS["audio"] * len(media["audio"]) for column in heard} if heard else row
        self._cells = {role: selector.value(row, self._options) for role, selector in layout.roles.items()}
        if "choices" in layout.roles:
            self._cells["choices"] = layout.roles["choices"].items(row, self._options)
        self.repairs = []
        fields = self._raw_text() if "text" in self._cells else self._conversation(media)
        if _has_surrogate(fields):
            self.repairs.append(Message("reading.repair.surrogate"))
            return dict(_without_surrogates(fields))
        return fields

    def has_message_list(self) -> bool:
        """Say whether the row last read gave its prompt as a list of messages, rather than as text."""
        return "messages" in self._cells or self._turns_in("prompt") is not None

    def _media_cells(self, row: dict[str, Any], layout: Layout) -> dict[str, list[Any]]:
        """Return the row's files for each kind of media that has a column."""
        cells: dict[str, list[Any]] = {}
        for column, kind in layout.media.items():
            cell = row[column]
            is_empty = is_blank(cell) or cell == "[]"
            is_taken = self._finder and kind in self._finder.kinds
            if not is_empty and is_taken and kind == "audio" and "text" in layout.roles:
                raise BadRow("audio.no_prompt", audio=shown(column), text=shown(layout.roles["text"].written))
            if not is_empty and (not is_taken or "text" in layout.roles):
                raise BadRow("reading.row.media", kind=shown(column))
            if isinstance(cell, str) and cell.lstrip().startswith("[") and cell.rstrip().endswith("]"):
                cell = parse_nested(cell, column, self._options)
            # Beside `image`, a column such as `image_url` says where the same image came from.
            if not cells.get(kind):
                values = cell if isinstance(cell, list) else [cell]
                cells[kind] = [] if is_empty else values
        return cells

    def _raw_text(self) -> dict[str, Any]:
        text = self._text("text")
        if is_blank(text):
            raise BadRow("reading.row.empty_text")
        return {"text": text}

    def _conversation(self, media: dict[str, list[Any]]) -> dict[str, Any]:
        cells, options = self._cells, self._options
        tools = tool_definitions(cells["tools"], self._name("tools"), options) if "tools" in cells else None
        choices = read_choices(cells["choices"], self._name("choices"), options) if "choices" in cells else None
        approved = feedback_label(cells["kto_tag"], self._name("kto_tag")) if "kto_tag" in cells else None
        messages, rejected = self._context(choices), None
        if "rejected" in cells:
            messages, rejected = self._pair(messages)
        else:
            messages = self._with_answer(messages, choices, tools)
        messages = self._with_system(messages)
        if rejected is not None:
            rejected = without_tool_text([*messages[:-1], rejected], tools, options)[0][-1]
        messages, tools = without_tool_text(messages, tools, options)
        if self._finder:
            self.repairs += attach_media(messages, media, self._finder)
        # A preference or a thumb is about the last answer, so no earlier one can stand in for it.
        is_judged = rejected is not None or approved is not None
        messages = self._up_to_last_answer(messages, is_judged)
        if rejected and rejected.get("train") is False:
            raise BadRow("reading.row.nothing_trained")
        _check_turns([*messages, rejected] if rejected else messages)
        return {"messages": messages, "rejected": rejected, "tools": tools, "approved": approved}

    def _context(self, choices: Choices | None) -> list[Turn]:
        """Return the turns of `messages`, or else those of the history and the prompt."""
        if "messages" in self._cells:
            history, turns = [], self._messages()
        else:
            history, turns = self._history(), self._prompt_turns()
        texts = (self._text("query"), choices.lines() if choices else self._text("choices"))
        additions = [text for text in texts if text and not text.isspace()]
        # A passage joins the first question, so that every answer can draw on it.
        question = next((turn for turn in turns if turn["role"] == "user"), None) if additions else None
        if question:
            asked = [] if is_blank(question["content"]) else [question["content"]]
            if not asked and is_blank(texts[0]):  # choices alone ask nothing
                raise BadRow("reading.row.empty_prompt")
            question["content"] = "\n".join(asked + additions)
        return history + turns

    def _messages(self) -> list[Turn]:
        cell = self._cells["messages"]
        turns = transcript_turns(cell) if isinstance(cell, str) else []
        return turns or self._turns.read_all(self._nested("messages") or [], self._name("messages"))

    def _prompt_turns(self) -> list[Turn]:
        turns = self._turns_in("prompt")
        if turns is not None:
            return turns
        text = self._text("prompt")
        if not text.rstrip().endswith("Assistant:"):
            return [{"role": "user", "content": text}]
        # Such a prompt may be a transcript that stops where the answer begins.
        turns = transcript_turns(text)[:-1]
        for role in ("response", "chosen", "rejected") if turns else ():
            if isinstance(self._cells.get(role), str):
                self._cells[role] = self._cells[role].lstrip()
        return turns or [{"role": "user", "content": text}]

    def _history(self) -> list[Turn]:
        if "history" not in self._cells:
            return []
        history, name = self._nested("history") or [], self._name("history")
        if not isinstance(history, list):
            raise BadRow("reading.row.bad_history", column=shown(name))
        if history and is_turn(history[0], self._source):
            return self._turns.read_all(history, name)
        if not all(isinstance(pair, list) and len(pair) == 2 for pair in history):
            raise BadRow("reading.row.bad_history", column=shown(name))
        return [
            {"role": role, "content": cell_text(cell, name)}
            for pair in history
            for role, cell in zip(("user", "assistant"), pair, strict=True)
        ]

    def _with_answer(self, messages: list[Turn], choices: Choices | None, tools: Tools | None) -> list[Turn]:
        """Add the answer that the columns of the response, the calls and the reasoning make up."""
        cells = self._cells
        if "response" in cells or "tool_calls" in cells:
            answer = self._response(choices, tools)
            # Some sets repeat the prompt's turns in front of the answer.
            messages = answer if answer[: len(messages)] == messages else messages + answer
        if not messages or messages[-1]["role"] != "assistant":
            return messages
        if "tool_calls" in cells:
            calls = tool_calls(cells["tool_calls"], self._name("tool_calls"), self._options)
            if calls:
                messages[-1]["tool_calls"] = calls
        if "reasoning" in cells:
            steps = structured(cells["reasoning"], self._options)  # a table holds a list of steps as JSON
            is_list = isinstance(steps, list) and all(type(step) is str for step in steps)
            add_reasoning(messages[-1], "\n".join(steps) if is_list else self._text("reasoning"))
        return messages

    def _response(self, choices: Choices | None, tools: Tools | None) -> list[Turn]:
        cell, form = self._cells.get("response"), self._layout.answer_form
        if choices and form and self._turns_in("response") is None:
            return [{"role": "assistant", "content": choices.answer(cell, form, self._name("response"))}]
        if tools and are_calls(structured(cell, self._options), tools):
            calls = tool_calls(cell, self._name("response"), self._options)
            return [{"role": "assistant", "content": "", "tool_calls": calls}]
        return self._answer_turns("response")

    def _answer_turns(self, role: str) -> list[Turn]:
        """Return the turns in an answer's cell. Text, JSON and content parts become one turn by the assistant."""
        turns, cell = self._turns_in(role), self._cells.get(role)
        if turns is not None:
            return turns
        if not isinstance(cell, list | dict):
            return [{"role": "assistant", "content": self._text(role)}]
        # An empty list is a JSON answer, such as "no entities", unless this dataset's cells are lists of turns.
        if not cell and "messages" not in self._cells and not isinstance(self._cells.get("prompt"), list):
            return [{"role": "assistant", "content": "[]" if isinstance(cell, list) else "{}"}]
        return [self._turns.answer(cell)]

    def _pair(self, context: list[Turn]) -> tuple[list[Turn], Turn]:
        """Return the conversation through the chosen answer, and the rejected answer."""
        (*before_chosen, chosen), (*before_rejected, rejected) = self._sides(context)
        if before_chosen != before_rejected or {chosen["role"], rejected["role"]} != {"assistant"}:
            raise BadRow("reading.row.uneven_pair")
        if chosen == rejected:
            raise BadRow("reading.row.same_answers")
        # Some sets repeat the whole conversation in both columns.
        repeats_context = any(turn["role"] == "user" for turn in before_chosen)
        prefix = [] if repeats_context else context
        return [*prefix, *before_chosen, chosen], rejected

    def _sides(self, context: list[Turn]) -> list[list[Turn]]:
        """Return the turns of the chosen side and of the rejected side."""
        cells = self._cells
        if "chosen" not in cells:  # ms-swift's conversation ends in the chosen answer
            if not context:
                raise BadRow("reading.row.no_answer")
            return [context, context[:-1] + self._answer_turns("rejected")]
        texts = [cells["chosen"], cells["rejected"]]
        sides = [self._answer_turns("chosen"), self._answer_turns("rejected")]
        if not all(isinstance(text, str) for text in texts):
            return sides
        transcripts = [transcript_turns(text) for text in texts]
        if all(transcripts):
            return transcripts
        prompt = "" if cells.keys() & {"prompt", "messages"} or len(sides[0]) > 1 else common_prompt(*texts)
        if is_blank(prompt):
            return sides
        asked = {"role": "user", "content": prompt.strip()}
        return [[asked, {"role": "assistant", "content": text[len(prompt) :].lstrip()}] for text in texts]

    def _with_system(self, messages: list[Turn]) -> list[Turn]:
        """Put the system column's prompt first, unless the conversation has one of its own."""
        messages = [turn for turn in messages if turn["role"] != "system" or not is_blank(turn["content"])]
        if "system" not in self._cells:
            return messages
        system = self._text("system")
        if system.startswith("SYSTEM: ") and is_transcript(self._cells.get("messages")):
            system = system.removeprefix("SYSTEM: ").strip()
        if is_blank(system):
            return messages
        if not messages or messages[0]["role"] != "system":
            return [{"role": "system", "content": system}, *messages]
        if messages[0]["content"] != system:
            self.repairs.append(Message("reading.repair.two_systems"))
        return messages

    def _up_to_last_answer(self, messages: list[Turn], is_judged: bool) -> list[Turn]:
        """Leave out what follows the last trained answer. A caller that wants prompts gets an open question whole."""
        if self._options.rows == "prompts" and messages:
            is_open = messages[-1] == {"role": "assistant", "content": ""}
            return messages[:-1] if is_open else messages
        answers = [at for at, turn in enumerate(messages, 1) if turn["role"] == "assistant"]
        if not answers:
            raise BadRow("reading.row.no_answer")
        trained = [at for at in answers if "train" not in messages[at - 1]]
        if not trained or (is_judged and trained[-1] != answers[-1]):
            raise BadRow("reading.row.nothing_trained")
        if trained[-1] < answers[-1]:
            self.repairs.append(Message("reading.repair.untrained_end"))
        elif answers[-1] < len(messages):
            self.repairs.append(Message("reading.repair.unanswered"))
        return messages[: trained[-1]]

    def _turns_in(self, role: str) -> list[Turn] | None:
        """Return the turns in a role's cell, or None if it holds something else."""
        cell = self._cells.get(role)
        if isinstance(cell, str):
            if not _WRITTEN_TURNS.match(cell):
                return None
            cell = structured(cell, self._options)
        items = cell if isinstance(cell, list) else [cell]
        if not any(is_turn(item, self._source) for item in items):
            return None
        # A JSON answer may have keys such as `from` and `text` too.
        is_prompt = role == "prompt" and isinstance(self._cells[role], list)
        if not is_prompt and not any(map(self._turns.has_known_speaker, items)):
            return None
        return self._turns.read_all(cell, self._name(role))

    def _name(self, role: str) -> str:
        return self._layout.roles[role].written

    def _text(self, role: str) -> str:
        cell = self._cells.get(role)
        if isinstance(cell, str):
            return str(cell)
        return "" if cell is None else prompt_text(cell, self._name(role))

    def _nested(self, role: str) -> Any:
        cell = self._cells.get(role)
        return None if is_blank(cell) else parse_nested(cell, self._name(role), self._options)


def _check_turns(turns: list[Turn]) -> None:
    for turn in turns:
        if is_blank(turn["content"]) and turn["role"] != "tool" and "tool_calls" not in turn:
            raise BadRow("reading.row.empty_answer" if turn["role"] == "assistant" else "reading.row.empty_prompt")
    if not any(turn["role"] == "user" for turn in turns):
        raise BadRow("reading.row.empty_prompt")


def _has_surrogate(fields: dict[str, Any]) -> bool:
    pending: list[Any] = list(filter(None, fields.values()))
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            if not value.isascii() and _SURROGATE.search(value):
                return True
        elif isinstance(value, dict):
            pending.append("".join(value))
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return False


def _without_surrogates(value: Any) -> Any:
    """Replace lone surrogates, which no tokenizer takes, and drop a row that has undecodable bytes."""
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_surrogates(item) for item in value]
    if not isinstance(value, str):
        return value
    if UNDECODABLE in value:
        raise BadRow("reading.row.undecodable")
    return _SURROGATE.sub("\ufffd", value)
