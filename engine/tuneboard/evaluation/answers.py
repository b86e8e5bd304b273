"""Ask a model the questions in a dataset, and score its answers against the expected ones.

Rows go through in chunks, and only a few numbers of each row stay in memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuneboard.config.inference_options import Sampling
from tuneboard.config.schema import Settings
from tuneboard.data.answer_checks import final_answer
from tuneboard.data.examples import Examples, Indices
from tuneboard.data.prompts import prompt_digests
from tuneboard.data.records import Record
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.replies import Reply
from tuneboard.data.rendering.tokenizer import context_length
from tuneboard.evaluation.labels import Choice, choose_options
from tuneboard.evaluation.metrics import AnswerScores, PlugIns
from tuneboard.evaluation.tally import Chats
from tuneboard.evaluation.task import last_question, lettered_options, task_of
from tuneboard.evaluation.trained_rows import TrainedRows
from tuneboard.generation.engine import Beams, Engine, Request
from tuneboard.model.setup import Setup
from tuneboard.runs.results import FIELD_PREFIX
from tuneboard.runs.task import Task

#: Text is held for this many rows at a time, and they are batched by length among themselves.
ROWS_AT_A_TIME = 256
#: Without max_new_tokens, an answer may be this long, or twice as long as its label.
DEFAULT_ANSWER_TOKENS = 1024
#: A label is a few words, and a model that writes this many has missed it.
_LABEL_TOKENS = 64
#: An answer that is still reasoning at the default limit is generated again with this one.
REASONING_TOKENS = 32768
#: A label with more characters than this for each token of room is too long, and need not be tokenized.
_MAX_CHARACTERS_PER_TOKEN = 64


@dataclass(frozen=True)
class Question:
    record: Record
    #: The index of the expected answer among the record's messages.
    turn: int
    prompt: str
    ids: list[int]
    label: str

    @property
    def user_text(self) -> str:
        """Return the last user message before the answer, without the template."""
        return last_question(self.record.messages[: self.turn])

    def parse(self, renderer: Renderer, text: str) -> Reply:
        """Return the calls in an answer to this question, or in its label."""
        # A row may call a tool that it does not list.
        called = self.record.messages[self.turn].get("tool_calls", [])
        return renderer.replies.parse("", text, [*called, *(self.record.tools or ())])


@dataclass(frozen=True)
class Questions:
    """The answers to ask for: each example's last trained one, and every trained one of a chat that has tools."""

    renderer: Renderer
    examples: Examples
    #: For each question, its example, and the index of its answer among that example's messages.
    indices: Indices
    turns: Indices

    @classmethod
    def sample(
        cls, renderer: Renderer, examples: Examples, settings: Settings, task: Task, seen: TrainedRows | None = None
    ) -> "Questions":
        """Draw up to `max_predictions` of the questions, by `seed`. No earlier turn that is in `seen` is asked."""
        last_turns = examples.column("answer_turn")
        indices = np.flatnonzero(last_turns >= 0)
        asked = np.stack([indices, last_turns[indices]], 1)
        if task.calls_tools and not renderer.settings.mask_history:
            asked = np.array(list(_with_earlier_turns(examples, asked, seen or TrainedRows()))).reshape(-1, 2)
        drawn = np.sort(np.random.RandomState(settings.seed).permutation(len(asked))[: settings.max_predictions])
        return cls(renderer, examples, *asked[drawn].T)

    def __len__(self) -> int:
        return len(self.indices)

    def chats(self) -> Chats:
        """Return a number for each question's chat, or None if no two are from the same one."""
        rows = self.examples.row_numbers()[self.indices]
        return rows if len(np.unique(rows)) < len(rows) else None

    def chunks(self) -> Iterator[list[Question]]:
        for start in range(0, len(self), ROWS_AT_A_TIME):
            part = slice(start, start + ROWS_AT_A_TIME)
            pairs = zip(self.indices[part], self.turns[part], strict=True)
            yield [self._question(self.examples.record(index), int(turn)) for index, turn in pairs]

    def _question(self, record: Record, turn: int) -> Question:
        prompt, ids = self.renderer.prompt(record.messages[:turn], record.tools)
        label = self.renderer.answer_text(record.messages[: turn + 1], record.tools)
        return Question(record, turn, prompt, ids, label)


def _with_earlier_turns(examples: Examples, asked: Indices, seen: TrainedRows) -> Iterator[tuple[int, int]]:
    """Yield each example and turn, after those of its chat's earlier answers, which is where most calls are."""
    rows = examples.row_numbers()
    # A template may have made an example of each answer already.
    covered = {(rows[index], turn) for index, turn in asked}
    for index, last_turn in asked:
        record = examples.record(index)
        has_tools = record.tools or any(message.get("tool_calls") for message in record.messages)
        for turn, digest in prompt_digests(record).items() if has_tools else ():
            is_trained = 0 < turn < last_turn and record.messages[turn].get("train", True)
            if is_trained and (rows[index], turn) not in covered and not seen.has_prompt(digest):
                covered.add((rows[index], turn))
                yield index, turn
        yield index, last_turn


@dataclass(frozen=True)
class Answer:
    text: str
    #: False if the model was still writing when it reached its limit.
    ended: bool
    #: What a server has parsed, which counts in place of any calls in the text.
    reply: Reply | None = None


@dataclass(frozen=True)
class Answerer:
    """Gives each question room for its answer, and scores the answers. A subclass says who writes them."""

    settings: Settings
    scores: AnswerScores
    #: Called with the number of rows done.
    on_rows: Callable[[int], None]
    #: Only its temperature and top-p count. Each row gets a limit and a seed of its own.
    sampling: Sampling
    #: The length of the model's context, if it is known.
    context: int | None

    def answer(self, renderer: Renderer, chunk: list[Question], done: int) -> list[dict[str, Any]]:
        """Answer the questions, add the answers to `scores`, and return a line of the predictions file for each.

        `done` is the number of questions before this chunk.
        """
        chosen_limit = self.settings.max_new_tokens
        rooms = [self._room(question) for question in chunk]
        label_lengths = [_label_length(renderer, q.label, room) for q, room in zip(chunk, rooms, strict=True)]
        limits = {}
        for index, (label_length, room) in enumerate(zip(label_lengths, rooms, strict=True)):
            default_limit = _default_limit(label_length if label_length <= room else 0, self.scores.task)
            limits[index] = min(room, chosen_limit or default_limit)
        answers = self._ask(renderer, chunk, limits, done)

        if not chosen_limit:
            higher_limits = {}
            for index, question in enumerate(chunk):
                limit = min(rooms[index], REASONING_TOKENS)
                if limit > limits[index] and _ran_out_while_reasoning(question, answers[index]):
                    higher_limits[index] = limit
            answers |= self._ask(renderer, chunk, higher_limits, done)
            limits |= higher_limits

        choices = self._choose(renderer, {i: q for i, q in enumerate(chunk) if label_lengths[i] < rooms[i]})
        return [
            self._score(renderer, question, answers[index], choices.get(index), label_lengths[index] <= limits[index])
            for index, question in enumerate(chunk)
        ]

    def _generate(
        self, renderer: Renderer, asked: list[tuple[Question, Sampling]], on_rows: Callable[[int], None]
    ) -> list[Answer]:
        raise NotImplementedError

    def _choose(self, renderer: Renderer, questions: dict[int, Question]) -> dict[int, Choice]:
        """Return the likeliest label or option of those questions that are answered so."""
        return {}

    def _score(
        self, renderer: Renderer, question: Question, answer: Answer, choice: Choice | None, label_fits: bool
    ) -> dict[str, Any]:
        # The label's length decides, not the answer's. Leaving out only answers that ran on would favour some models.
        cut_off = not label_fits or (_ran_out_while_reasoning(question, answer) and not choice)
        calls = None
        if self.scores.task.calls_tools:
            # The label is read back too, since some formats cannot tell the number 7 from the text 7.
            expected, recorded = question.parse(renderer, question.label), question.record.messages[question.turn]
            if len(expected.tool_calls) != len(recorded.get("tool_calls", [])):
                expected = Reply("", tool_calls=recorded.get("tool_calls", []))
            is_label = final_answer(answer.text) == final_answer(question.label)
            calls = answer.reply or (expected if is_label else question.parse(renderer, answer.text)), expected
        scored = answer.text, question.label, question.user_text, choice.label if choice else None, calls
        outcome = self.scores.skip() if cut_off else self.scores.add(*scored)
        return {
            "row": question.record.row,
            "turn": question.turn,
            "question": question.user_text,
            "prompt": question.prompt,
            "label": question.label,
            "predict": answer.text,
            **({"chosen": choice.label, "confidence": round(choice.confidence, 4)} if choice else {}),
            "cut_off": cut_off,
            "right": outcome.right,
            "rank": outcome.rank,
        }

    def _room(self, question: Question) -> int:
        """Return how many tokens the model's context leaves for the answer."""
        return max(1, self.context - len(question.ids)) if self.context else np.iinfo(np.int32).max

    def _ask(self, renderer: Renderer, chunk: list[Question], limits: dict[int, int], done: int) -> dict[int, Answer]:
        """Answer the questions whose indices in the chunk are the keys of `limits`."""
        asked = []
        for index, limit in limits.items():
            seed = np.random.SeedSequence([self.settings.seed, done + index]).generate_state(1).item()
            asked.append((chunk[index], self.sampling.model_copy(update={"max_new_tokens": limit, "seed": seed})))
        finished = done + len(chunk) - len(limits)
        answers = self._generate(renderer, asked, lambda rows: self.on_rows(finished + rows))
        return dict(zip(limits, answers, strict=True))


@dataclass(frozen=True)
class ModelAnswerer(Answerer):
    """Has a loaded model write the answers."""

    setup: Setup
    #: Whether a label or an option is also chosen by likelihood, where the task allows that.
    chooses: bool = True

    def _engine(self, renderer: Renderer) -> Engine:
        return Engine.from_setup(self.setup, renderer.stop_ids, self.settings.per_device_eval_batch_size)

    def _generate(
        self, renderer: Renderer, asked: list[tuple[Question, Sampling]], on_rows: Callable[[int], None]
    ) -> list[Answer]:
        requests = [Request(question.ids, sampling, beams=Beams.of(self.settings)) for question, sampling in asked]
        answers = []
        for (question, _), completion in zip(asked, self._engine(renderer).complete(requests, on_rows), strict=True):
            text = renderer.tokenizer.decode(completion.text_ids, clean_up_tokenization_spaces=False)
            text = renderer.template.readable(question.prompt, text)
            answers.append(Answer(text.strip(), ended=completion.finish_reason == "stop"))
        return answers

    def _choose(self, renderer: Renderer, questions: dict[int, Question]) -> dict[int, Choice]:
        task = self.scores.task
        if not self.chooses or task.reasons or task.kind not in ("labels", "choice"):
            return {}
        options = {i: task.labels or lettered_options(q.user_text, final_answer(q.label)) for i, q in questions.items()}
        options = {index: own for index, own in options.items() if own}
        prompts = [questions[index].ids for index in options]
        choices = choose_options(self._engine(renderer), renderer, prompts, list(options.values()))
        return dict(zip(options, choices, strict=True))


def score_answers(
    setup: Setup, renderer: Renderer, examples: Examples, settings: Settings, on_rows: Callable[[int], None]
) -> dict[str, float]:
    """Answer some examples without sampling, and return each metric's score. Single JSON fields are left out."""
    task = task_of(examples)
    scores = AnswerScores(task, PlugIns(print))
    answerer = ModelAnswerer(settings, scores, on_rows, Sampling(), context_length(setup.scorer.config), setup)
    for number, chunk in enumerate(Questions.sample(renderer, examples, settings, task).chunks()):
        answerer.answer(renderer, chunk, number * ROWS_AT_A_TIME)
    values = {name: tally.score() for name, tally in scores.tallies().items() if not name.startswith(FIELD_PREFIX)}
    return {name: value for name, value in values.items() if value is not None}


def _label_length(renderer: Renderer, label: str, room: int) -> int:
    """Return the label's length in tokens, or just a number above `room` if it is plainly longer than that."""
    if len(label) > _MAX_CHARACTERS_PER_TOKEN * room:
        return room + 1
    return len(renderer.tokenizer.tokenize(label))


def _default_limit(label_length: int, task: Task) -> int:
    """Return a limit of at least twice the label."""
    limit = min(_LABEL_TOKENS, DEFAULT_ANSWER_TOKENS) if task.labels else DEFAULT_ANSWER_TOKENS
    while limit < 2 * label_length:
        limit *= 2
    return limit


def _ran_out_while_reasoning(question: Question, answer: Answer) -> bool:
    """Say whether reasoning, which is not scored, used up the room that the answer after it needed."""
    # Some templates open the thinking block in the prompt.
    has_reasoning = answer.text.startswith("<think>") or question.prompt.rstrip().endswith("<think>")
    if answer.ended or not has_reasoning:
        return False
    return "</think>" not in answer.text or len(final_answer(answer.text)) < len(final_answer(question.label))
