"""Measure one model on one dataset: its loss, its generated answers, and its multiple-choice accuracy.

A model with another tokenizer or chat template gets the same examples, tokenized again one for one.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tuneboard.config.inference_options import Sampling
from tuneboard.config.schema import Settings
from tuneboard.data.answer_checks import final_answer
from tuneboard.data.examples import Examples
from tuneboard.data.records import Record, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.tokenizer import context_length
from tuneboard.data.token_store import TokenStore, TokenStoreWriter
from tuneboard.data.tokens import Example
from tuneboard.evaluation.answers import ROWS_AT_A_TIME, Answerer, ModelAnswerer, Question, Questions
from tuneboard.evaluation.choices import choice_statistics
from tuneboard.evaluation.loss import loss_tallies
from tuneboard.evaluation.metrics import AnswerScores, PlugIns
from tuneboard.evaluation.tally import Chats, Tally
from tuneboard.messages import InputError, Message
from tuneboard.model.setup import Setup
from tuneboard.objectives import Objective, ObjectiveDataset
from tuneboard.runs.task import Task, normalized_label


@dataclass
class ModelEvaluation:
    questions: Questions
    task: Task
    #: The examples that `questions` is drawn from, as the objective takes them.
    dataset: ObjectiveDataset
    #: The answers wait here, as JSON lines, until they are joined with the other model's.
    answers_file: Path
    #: It is False if the target tokens are not those of the model that this one is compared with.
    measures_loss: bool = True
    #: It is False if this model is compared with a server, which can only write its answers.
    reads_likelihoods: bool = True
    answer_scores: AnswerScores = field(init=False)
    #: More tallies with a row for each question, such as a judge's.
    question_tallies: dict[str, Tally] = field(init=False, default_factory=dict)
    _loss_tallies: dict[str, Tally] = field(init=False, default_factory=dict)

    def measure(
        self, setup: Setup, settings: Settings, sampling: Sampling, plug_ins: PlugIns, on_rows: Callable[[int], None]
    ) -> None:
        """Run the model over the dataset. `on_rows` is told how many questions have been answered."""
        if self.measures_loss and self.reads_likelihoods:
            self._loss_tallies = loss_tallies(setup, self.dataset, lambda _: on_rows(0))
        scores, context = AnswerScores(self.task, plug_ins), context_length(setup.scorer.config)
        answerer = ModelAnswerer(settings, scores, on_rows, sampling, context, setup, self.reads_likelihoods)
        choices = Tally()

        def score_choices(chunk: list[Question], lines: list[dict[str, Any]]) -> None:
            others = [question for question, line in zip(chunk, lines, strict=True) if "chosen" not in line]
            statistics = iter(choice_statistics(setup, self.questions.renderer, others, self.task, self.dataset.cutoff))
            for line in lines:
                is_label = normalized_label(line.get("chosen", "")) == normalized_label(final_answer(line["label"]))
                choices.add((is_label, 1) if "chosen" in line else next(statistics))

        for chunk, lines in self.answer(answerer):
            if self.reads_likelihoods:
                score_choices(chunk, lines)
                self.question_tallies["choice_accuracy"] = choices

    def answer(self, answerer: Answerer) -> Iterator[tuple[list[Question], list[dict[str, Any]]]]:
        """Write the answers file, and yield each chunk of questions with its lines."""
        self.answer_scores = answerer.scores
        with self.answers_file.open("w", encoding="utf-8") as file:
            for number, chunk in enumerate(self.questions.chunks()):
                lines = answerer.answer(self.questions.renderer, chunk, number * ROWS_AT_A_TIME)
                file.writelines(json.dumps(line) + "\n" for line in lines)
                yield chunk, lines

    def lines(self) -> Iterator[dict[str, Any]]:
        """Yield what `answer` wrote for each question."""
        with self.answers_file.open("rb") as file:
            yield from map(json.loads, file)

    def tallies(self) -> dict[str, Tally]:
        return {**self._loss_tallies, **self.question_tallies, **self.answer_scores.tallies()}

    def chats(self, metric: str) -> Chats:
        return None if metric in self._loss_tallies else self.questions.chats()

    def scores(self) -> dict[str, Any]:
        """Return this model's part of eval_results.json."""
        values = {name: tally.score() for name, tally in self.tallies().items()}
        scores: dict[str, Any] = {name: value for name, value in values.items() if value is not None}
        scores["rows"] = len(self.questions.examples)
        if len(self.questions):
            scores.update(predictions=len(self.questions), bleu_tokenizer=self.task.bleu_tokenizer)
            if self.answer_scores.cut_off:
                scores["cut_off"] = self.answer_scores.cut_off
        return scores

    def use_renderer(
        self, renderer: Renderer, context: int | None, names: dict[str, str], folder: Path
    ) -> Message | None:
        """Tokenize the examples again with this model's own renderer, into `folder`.

        Return a notice if its loss can then not be compared. `names` holds the names that messages show.
        """
        original, stage = self.questions, self.dataset.objective.settings.stage_spec
        same_vocabulary = renderer.tokenizer.get_vocab() == original.renderer.tokenizer.get_vocab()
        if stage.rows == "text":  # No template is involved, and the loss is the only score.
            if not same_vocabulary:
                raise InputError("stage.other_vocabulary", **names)
            return None
        examples = _retokenize(self.dataset, renderer, context or np.iinfo(np.int32).max, names["base"], folder)
        self.questions = replace(original, renderer=renderer, examples=examples)
        self.dataset = replace(self.dataset, examples=examples)
        if not stage.trains_reward_model:
            self.measures_loss = same_vocabulary and _have_same_targets(examples, original.examples)
        return None if self.measures_loss else Message("evaluation.other_tokens", **names)


def _retokenize(dataset: ObjectiveDataset, renderer: Renderer, context: int, name: str, folder: Path) -> Examples:
    """Refuse a row that the model cannot take, because leaving it out of one side would unpair the rest."""
    cutoffs = (min(dataset.cutoff, context), context)
    folder.mkdir(parents=True)
    with TokenStoreWriter(folder) as writer:
        for index, turn in enumerate(dataset.examples.column("answer_turn").tolist()):
            record = dataset.examples.record(index)
            try:
                writer.add(record, [_encode(dataset.objective, record, turn, renderer, cutoffs)])
            except UnusableRowError as error:
                where = {"name": name, "row": record.row, "file": record.file}
                raise InputError("evaluation.row_unusable", **where, reason=error.message) from error
        writer.finish({})
    return Examples.concatenate([TokenStore(folder)])


def _encode(objective: Objective, record: Record, turn: int, renderer: Renderer, cutoffs: tuple[int, int]) -> Example:
    """Tokenize the record up to the answer at `turn`, cut at the first of `cutoffs` that leaves some of that answer."""
    through_answer = replace(record, messages=record.messages[: turn + 1]) if turn >= 0 else record
    whole = objective.encode(through_answer, renderer)[-1]
    if max(whole.answer_starts, default=-1) != turn:
        raise UnusableRowError("unusable.no_answer_rendered")
    for cutoff in cutoffs:
        truncated = whole if max(map(len, whole.group)) <= cutoff else whole.truncated(cutoff)
        if truncated and max(truncated.answer_starts, default=-1) == turn:
            return truncated
    raise UnusableRowError("unusable.prompt_fills_cutoff", cutoff=cutoffs[-1], length=len(whole.group[0]))


def _have_same_targets(first: Examples, second: Examples) -> bool:
    """Say whether both train the same token ids. Their prompts may differ."""

    def targets(examples: Examples, index: int) -> list[bytes]:
        return [tokens.ids[tokens.trained].tobytes() for tokens in examples.group(index)]

    return all(targets(first, index) == targets(second, index) for index in range(len(first)))
