"""Answers rows: with the likeliest of a classifier's labels, or with generated text."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from tuneboard.config.inference_options import Sampling
from tuneboard.config.schema import Settings
from tuneboard.data.records import Record
from tuneboard.data.rendering.replies import Reply
from tuneboard.data.tokens import Prompt
from tuneboard.evaluation.answers import DEFAULT_ANSWER_TOKENS, REASONING_TOKENS
from tuneboard.evaluation.labels import answer_ids, choose_labels
from tuneboard.generation.engine import Completion, Request
from tuneboard.messages import InputError, Message
from tuneboard.runs.predictions import PredictionPlan
from tuneboard.serving.chat_model import ChatModel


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


class Answerer:
    def __init__(self, model: ChatModel, settings: Settings, plan: PredictionPlan, labels: Sequence[str]) -> None:
        self._model = model
        self._settings = settings
        self._plan = plan
        self._labels = labels
        self._longest_label = max((len(answer_ids(model.renderer, label)) for label in labels), default=0)
        self._constraint = model.grammars.constraint(plan.json_schema) if plan.json_schema else None

    def answer(self, rows: Sequence[Record | Message], start: int, on_rows: Callable[[int], None]) -> list[RowAnswer]:
        """Answer the rows from number `start` on. A message stands for a row that has no question, and says why.

        `on_rows` is told from time to time how many of them are done.
        """
        answers: dict[int, RowAnswer] = {}
        questions = []
        for index, row in enumerate(rows, start):
            question = row if isinstance(row, Message) else self._question(index, row)
            if isinstance(question, Message):
                answers[index] = RowAnswer(error=question.text())
            else:
                questions.append(question)
        found = self._classify(questions) if self._labels else self._generate(questions, on_rows)
        answers.update(zip((question.index for question in questions), found, strict=True))
        return [answers[index] for index in sorted(answers)]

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
        if self._model.room(ids, self._longest_label) < self._longest_label:
            return Message("predict.too_long", length=len(ids) + self._longest_label, context=self._model.context)
        return _Question(index, record, text, ids)

    def _classify(self, questions: list[_Question]) -> list[RowAnswer]:
        prompts: list[list[int]] = [question.ids for question in questions]
        choices = choose_labels(self._model.engine, self._model.renderer, prompts, self._labels)
        return [RowAnswer(choice.label, _rounded(choice.confidence)) for choice in choices]

    def _generate(self, questions: list[_Question], on_rows: Callable[[int], None]) -> list[RowAnswer]:
        chosen_limit, engine = self._settings.max_new_tokens, self._model.engine
        requests = [self._request(question, chosen_limit or DEFAULT_ANSWER_TOKENS) for question in questions]
        completions = engine.complete(requests, on_rows)
        if not chosen_limit:  # As in scoring, the default limit does not cut reasoning off.
            places = [
                place
                for place, (question, completion) in enumerate(zip(questions, completions, strict=True))
                if completion.finish_reason == "length" and self._reply(question, completion).reasoning
            ]
            longer = [self._request(questions[place], REASONING_TOKENS) for place in places]
            again = engine.complete(longer, lambda done: on_rows(len(questions) - len(places) + done))
            for place, completion in zip(places, again, strict=True):
                completions[place] = completion
        return list(map(self._row_answer, questions, completions))

    def _request(self, question: _Question, limit: int) -> Request:
        # Each row has a seed of its own, so that its answer does not depend on where an interruption fell.
        seed = np.random.SeedSequence([self._settings.seed, question.index]).generate_state(1).item()
        room = self._model.room(question.ids, limit)
        sampling = Sampling(temperature=self._plan.temperature, top_p=self._plan.top_p, max_new_tokens=room, seed=seed)
        return Request(question.ids, sampling, constraint=self._constraint)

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
