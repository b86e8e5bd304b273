"""Has a teacher answer prompts and a reward score the answers, and keeps both so that nothing is paid for twice.

Each result is appended to a file in the job's folder, under a hash of all that decides it. So an interrupted job goes
on where it was, and a new document or another reward costs only what is new.
"""

import hashlib
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuneboard import files
from tuneboard.config.endpoints import Address, is_endpoint
from tuneboard.config.inference_options import Sampling, SynthesisOptions
from tuneboard.config.rewards import BUILT_IN, UserFunction, read_rubric, read_schema
from tuneboard.config.schema import Settings
from tuneboard.data.documents.passages import estimate_tokens
from tuneboard.data.endpoint_writer import EndpointWriter, Written
from tuneboard.data.reasoning import CHANNELS, with_reasoning_apart
from tuneboard.data.records import Record, Turn
from tuneboard.hub.endpoints import Endpoint, RequestRefusedError
from tuneboard.importing import heavy_imports
from tuneboard.runs.progress import Reporter

if TYPE_CHECKING:
    from tuneboard.curation.local_models import LocalModels
    from tuneboard.objectives.writers import Writer

#: The limit of an answer unless the user sets one, and of the second try of one that was cut off while it reasoned.
_ANSWER_TOKENS, _REASONING_TOKENS = 1024, 8192
#: How many answers are asked for at a time. A local teacher loses at most these in an interruption.
_AT_A_TIME = {"cpu": 8, "other": 64}


@dataclass(frozen=True)
class Answer:
    turn: Turn
    is_cut_off: bool
    #: The tokens that the teacher read and wrote for it.
    tokens_read: float
    tokens_written: float

    @property
    def is_whole(self) -> bool:
        return not self.is_cut_off and bool(self.turn["content"].strip() or self.turn.get("tool_calls"))


class Journal:
    """Values by key, in a file to which they are only appended."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.values: dict[str, Any] = {}
        with suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # An interruption may have cut it short.
                    self.values.update(json.loads(line))

    def add(self, values: dict[str, Any]) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(values))  # The line break comes first, to close a line that was cut short.
            files.flush_to_disk(file)
        self.values.update(values)


class Teacher:
    """It loads its models only when the journal lacks something. `schema` holds a local teacher's replies to a form."""

    def __init__(
        self, settings: Settings, plan: SynthesisOptions, schema: dict[str, Any] | None, reporter: Reporter
    ) -> None:
        self._settings, self._plan, self._schema, self._reporter = settings, plan, schema, reporter
        self._journal = Journal(reporter.run.path / "written.jsonl")
        self._count = plan.num_generations or 1
        given = settings.teacher_model or ""
        is_slow = not is_endpoint(given) and self._local.device.type == "cpu"
        self.prompts_at_a_time = math.ceil(_AT_A_TIME["cpu" if is_slow else "other"] / self._count)
        #: What the rows call it.
        self.name = Endpoint(given).model if is_endpoint(given) else given
        decoding = [plan.temperature, plan.top_p, plan.max_new_tokens, schema]
        model = [Address.parse(given).base_url, self.name] if is_endpoint(given) else self._local.teacher_weights()
        self._identity = [model, decoding]

    def answers(self, prompts: Sequence[Record]) -> list[list[Answer]]:
        """Return `num_generations` answers to each prompt."""
        wanted = {self._key(record, sample): record for record in prompts for sample in range(self._count)}
        missing = {key: record for key, record in wanted.items() if key not in self._journal.values}
        if missing:
            written = self._write(list(missing.values()), [int(key[:7], 16) for key in missing])
            self._journal.add({key: vars(answer) for key, answer in zip(missing, written, strict=True)})
        stored = self._journal.values
        return [[Answer(**stored[self._key(record, n)]) for n in range(self._count)] for record in prompts]

    def rewards(self, answered: Sequence[tuple[Record, Answer]]) -> list[tuple[float | None, bool]]:
        """Return each answer's reward, and whether it is known to be wrong because it differs from its row's own."""
        keys = [
            _digest([self._reward_identity, record.messages, record.tools, record.other_columns, answer.turn])
            for record, answer in answered
        ]
        missing = {key: pair for key, pair in zip(keys, answered, strict=True) if key not in self._journal.values}
        if missing:
            scored = self._local.score([(record, answer.turn) for record, answer in missing.values()])
            self._journal.add(dict(zip(missing, scored, strict=True)))
        return [self._journal.values[key] for key in keys]

    def close(self) -> None:
        if "_local" in vars(self):
            self._local.close()

    def _key(self, record: Record, sample: int) -> str:
        return _digest([self._identity, record.before_answer, record.tools, self._settings.seed, sample])

    @cached_property
    def _reward_identity(self) -> str:
        settings = self._settings
        functions = filter(None, map(UserFunction.parse, settings.reward_names))
        code = [hashlib.sha256(function.path.read_bytes()).hexdigest() for function in functions]
        own = [getattr(settings, key) for keys in BUILT_IN.values() for key in keys]
        read = [read_schema(settings), read_rubric(settings)]
        return _digest([settings.reward_names, settings.reward_weights, code, own, read])

    @cached_property
    def _local(self) -> "LocalModels":
        with heavy_imports():  # An endpoint's rows are there in less time than torch takes to import.
            from tuneboard.curation.local_models import LocalModels

        return LocalModels(self._settings, self._schema, self._reporter)

    @cached_property
    def _writer(self) -> "Writer":
        name = self._settings.teacher_model or ""
        if is_endpoint(name):
            return EndpointWriter(name, self._reporter.run.path / "endpoint_answers.jsonl")
        return self._local.teacher

    def _write(self, prompts: list[Record], seeds: list[int]) -> list[Answer]:
        writer, plan = self._writer, self._plan
        before = writer.usage.copy()

        def ask(places: Sequence[int], limit: int) -> list[Written]:
            sampling = Sampling(temperature=plan.temperature or 0.0, top_p=plan.top_p, max_new_tokens=limit)
            return writer.answer([prompts[place] for place in places], sampling, [seeds[place] for place in places])

        written = ask(range(len(prompts)), plan.max_new_tokens or _ANSWER_TOKENS)
        again = [place for place, (turn, is_cut_off) in enumerate(written) if is_cut_off and _was_reasoning(turn)]
        if again and not plan.max_new_tokens:
            with suppress(RequestRefusedError):  # The server's context may be too short for that.
                for place, second in zip(again, ask(again, _REASONING_TOKENS), strict=True):
                    written[place] = second if second[0]["content"] else written[place]

        # The batch's true counts, where the teacher gives them, are shared out by the lengths of the texts.
        used = writer.usage - before
        read = _scaled([prompt_tokens(record) for record in prompts], used["prompt_tokens"])
        lengths = [estimate_tokens(turn["content"] + turn.get("reasoning_content", "")) + 1 for turn, _ in written]
        counts = zip(written, read, _scaled(lengths, used["completion_tokens"]), strict=True)
        return [Answer(with_reasoning_apart(turn), is_cut_off, *tokens) for (turn, is_cut_off), *tokens in counts]


def prompt_tokens(record: Record) -> float:
    return 1 + sum(estimate_tokens(turn["content"]) for turn in record.before_answer)


def _was_reasoning(turn: Turn) -> bool:
    """Say whether the turn reasons. A server that hides the reasoning sends no words at all when it is cut off."""
    words = turn["content"].lstrip()
    openings = tuple(channel.opening.strip() for channel in CHANNELS)
    return bool(turn.get("reasoning_content")) or not words or words.startswith(openings)


def _scaled(estimates: list[float], total: int) -> list[float]:
    return [estimate * total / sum(estimates) for estimate in estimates] if total else estimates


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]
