"""Answers rows: with the likeliest of a classifier's labels, or with generated text."""

import json
import math
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from statistics import fmean

import numpy as np

from tuneboard.config.inference_options import Sampling
from tuneboard.config.schema import Settings
from tuneboard.data.records import Record
from tuneboard.data.rendering.replies import Reply
from tuneboard.data.tokens import Prompt
from tuneboard.evaluation.answers import DEFAULT_ANSWER_TOKENS, REASONING_TOKENS
from tuneboard.evaluation.labels import answer_ids, choose_options
from tuneboard.generation.engine import Beams, Completion, Generation, Request
from tuneboard.messages import InputError, Message
from tuneboard.prediction.labels import LabelRule
from tuneboard.runs.predictions import PredictionPlan
from tuneboard.serving.chat_model import ChatModel

#: A classifier's chunk of rows grows from the first size to the second, while it takes less than the seconds.
_FIRST_CHUNK_ROWS, _MOST_CHUNK_ROWS, _CHUNK_SECONDS = 8, 512, 3.0
_BATCHES_AHEAD = 8
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class RowAnswer:
    """A row that was not answered has only `error`. One whose answer was cut off has that beside its text."""

    text: str | None = None
    confidence: float | None = None
    reasoning: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class _Question:
    #: The row's place in the whole input, from 0.
    index: int
    record: Record
    text: str
    ids: Prompt
    options: Sequence[str]


@dataclass(frozen=True)
class _Running:
    question: _Question
    limit: int
    generation: Generation


class Answerer:
    def __init__(self, model: ChatModel, settings: Settings, plan: PredictionPlan, labels: LabelRule) -> None:
        self._model = model
        self._settings = settings
        self._plan = plan
        self._labels = labels
        self._label_length = lru_cache(maxsize=2**16)(lambda label: len(answer_ids(model.renderer, label)))
        self._constraint = model.grammars.constraint(plan.json_schema) if plan.json_schema else None

    def answers(self, rows: Iterable[Record | Message], start: int) -> Generator[list[RowAnswer]]:
        """Yield the answers to the rows from number `start` on, in order. A message is a row that has no question.

        While the model works, this also yields empty lists, so that the caller can stop.
        """
        questions = (
            row if isinstance(row, Message) else self._question(index, row) for index, row in enumerate(rows, start)
        )
        return self._classified(questions) if self._labels else self._generated(questions)

    def _question(self, index: int, record: Record) -> _Question | Message:
        messages, system = record.messages, self._settings.default_system
        if system and messages[0]["role"] != "system":
            messages = [{"role": "system", "content": system}, *messages]
        try:
            text, ids = self._model.rendered(messages, record.tools)
        except InputError as error:
            if error.message.key == "chat.too_long":
                return Message("predict.too_long", **error.message.values)
            return error.message
        options = self._labels.options(record)
        if self._labels and not options:
            return Message("predict.no_options")
        longest = max(map(self._label_length, options), default=0)
        if self._model.room(ids, longest) < longest:
            return Message("predict.too_long", length=len(ids) + longest, context=self._model.context)
        return _Question(index, record, text, ids, options)

    def _classified(self, questions: Iterator[_Question | Message]) -> Generator[list[RowAnswer]]:
        size = _FIRST_CHUNK_ROWS
        while chunk := list(islice(questions, size)):
            started = time.monotonic()
            asked = [row for row in chunk if isinstance(row, _Question)]
            prompts, options = [row.ids for row in asked], [row.options for row in asked]
            choices = choose_options(self._model.engine, self._model.renderer, prompts, options)
            answers = (RowAnswer(choice.label, _rounded(choice.confidence)) for choice in choices)
            yield [RowAnswer(error=row.text()) if isinstance(row, Message) else next(answers) for row in chunk]
            if time.monotonic() - started < _CHUNK_SECONDS:
                size = min(2 * size, _MOST_CHUNK_ROWS)

    def _generated(self, questions: Iterator[_Question | Message]) -> Generator[list[RowAnswer]]:
        """Keep several batches of rows in the engine, so that one long answer does not leave its batch empty."""
        window: deque[RowAnswer | _Running] = deque()
        width = _BATCHES_AHEAD * self._model.engine.max_batch_size
        limit = self._settings.max_new_tokens or DEFAULT_ANSWER_TOKENS
        try:
            while True:
                for row in islice(questions, width - len(window)):
                    window.append(RowAnswer(error=row.text()) if isinstance(row, Message) else self._start(row, limit))
                if not window:
                    return
                if isinstance(window[0], _Running):
                    wait([window[0].generation], _POLL_SECONDS)
                for place, entry in enumerate(list(window)):
                    if isinstance(entry, _Running) and entry.generation.done():
                        window[place] = self._ended(entry)
                ready = []
                while window and isinstance(first := window[0], RowAnswer):
                    ready.append(first)
                    window.popleft()
                yield ready
        finally:
            self._model.engine.close()

    def _start(self, question: _Question, limit: int) -> RowAnswer | _Running:
        try:
            return _Running(question, limit, self._model.engine.submit(self._request(question, limit)))
        except InputError as error:
            return RowAnswer(error=str(error))

    def _ended(self, row: _Running) -> RowAnswer | _Running:
        try:
            completion = row.generation.result()
        except InputError as error:  # This row alone is too long for the memory, or for the schema's parser.
            return RowAnswer(error=str(error))
        answer = self._row_answer(row.question, completion)
        # As in scoring, the default limit does not cut reasoning off.
        was_reasoning = completion.finish_reason == "length" and answer.reasoning
        if was_reasoning and not self._settings.max_new_tokens and len(completion.ids) == row.limit < REASONING_TOKENS:
            return self._start(row.question, REASONING_TOKENS)
        return answer

    def _request(self, question: _Question, limit: int) -> Request:
        # Each row has a seed of its own, so that its answer does not depend on where an interruption fell.
        seed = np.random.SeedSequence([self._settings.seed, question.index]).generate_state(1).item()
        room = self._model.room(question.ids, limit)
        options = {key: getattr(self._plan, key) for key in ("temperature", "top_p", "top_k", "repetition_penalty")}
        sampling = Sampling(**options, max_new_tokens=room, seed=seed)
        return Request(question.ids, sampling, constraint=self._constraint, beams=Beams.of(self._settings))

    def _reply(self, question: _Question, completion: Completion) -> Reply:
        text = self._model.decode(completion.text_ids)
        return self._model.renderer.replies.parse(question.text, text, question.record.tools, not self._constraint)

    def _row_answer(self, question: _Question, completion: Completion) -> RowAnswer:
        reply, error = self._reply(question, completion), None
        text = reply.content
        if reply.tool_calls:
            calls = json.dumps([call["function"] for call in reply.tool_calls], ensure_ascii=False)
            text = f"{text}\n{calls}" if text else calls
        if completion.finish_reason != "stop":
            error = Message("predict.cut_off", tokens=len(completion.ids)).text()
        elif reply.has_malformed_call:
            error = Message("predict.malformed_call").text()
        # The geometric mean of the tokens' probabilities, which unlike their product does not shrink with the length.
        return RowAnswer(text, _rounded(math.exp(fmean(completion.logprobs))), reply.reasoning or None, error)


def _rounded(probability: float) -> float:
    """Keep as many digits as fp32 gives, which still tells sure rows from very sure ones."""
    return float(f"{probability:.6g}")
