"""Base against tuned on held-out rows. Each model is loaded from disk, so the scores are those of what was saved."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tuneboard import files
from tuneboard.config.schema import Settings
from tuneboard.data.objectives import objective_for
from tuneboard.data.prepare import PreparedData
from tuneboard.evaluate.generation import greedy_answers
from tuneboard.evaluate.loss import mean_loss
from tuneboard.evaluate.metrics import text_scores
from tuneboard.messages import ExplainedError, Message
from tuneboard.model.hardware import release_memory
from tuneboard.model.loading import load_model
from tuneboard.model.setup import set_up
from tuneboard.runs.progress import Reporter
from tuneboard.runs.worker_host import honour_stop


@dataclass(frozen=True)
class _Question:
    prompt: str
    ids: list[int]
    label: str


def score_run(base: Settings, tuned: Settings, data: PreparedData, device: torch.device, reporter: Reporter) -> None:
    questions = _questions(data, tuned)
    if cut := sum(len(data.renderer.tokenizer.tokenize(q.label)) > tuned.max_new_tokens for q in questions):
        reporter.notice(Message("scoring.labels_too_long", count=cut, limit=tuned.max_new_tokens))
    scores, answers = {}, {}
    for number, (side, settings) in enumerate({"base": base, "tuned": tuned}.items()):
        scores[side], answers[side] = _score_model(settings, data, questions, device, reporter, number)
        release_memory(device)

    rows = (
        {"prompt": question.prompt, "label": question.label, "predict": answer, "base_predict": base_answer}
        for question, answer, base_answer in zip(questions, answers["tuned"], answers["base"], strict=True)
    )
    files.write_text(reporter.run.predictions, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    files.write_json(reporter.run.eval_results, scores)


def _questions(data: PreparedData, settings: Settings) -> list[_Question]:
    """The last trained answer of each example. If there are too many, a seeded sample of them."""
    turns = data.held_out.column("answer_turn")
    chosen = np.random.RandomState(settings.seed).permutation(np.flatnonzero(turns >= 0))[: settings.max_predictions]
    questions = []
    for index in sorted(chosen):
        record, turn = data.held_out.record(index), int(turns[index])
        prompt, ids = data.renderer.prompt(record.messages[:turn], record.tools)
        questions.append(_Question(prompt, ids, data.renderer.answer_text(record.messages[: turn + 1], record.tools)))
    return questions


def _score_model(
    settings: Settings,
    data: PreparedData,
    questions: list[_Question],
    device: torch.device,
    reporter: Reporter,
    models_done: int,
) -> tuple[dict[str, Any], list[str]]:
    def on_rows(done: int) -> None:
        honour_stop(reporter.run)
        reporter.phase("scoring", models_done * len(questions) + done, 2 * len(questions))

    on_rows(0)
    setup = set_up(settings.model_copy(update={"gradient_checkpointing": False}), load_model, device, data.held_out)
    loss = mean_loss(setup, objective_for(settings), data.held_out, lambda _: on_rows(0))
    if not loss < math.log(np.finfo(np.float64).max):  # also when it is NaN
        raise ExplainedError("training.diverged", loss=loss)
    scores: dict[str, Any] = {"loss": loss, "perplexity": math.exp(loss), "rows": len(data.held_out)}
    answers = greedy_answers(setup, data.renderer, [q.ids for q in questions], settings.max_new_tokens, on_rows)
    if questions:
        scores.update(text_scores(answers, [question.label for question in questions]), predictions=len(questions))
    return scores, answers
