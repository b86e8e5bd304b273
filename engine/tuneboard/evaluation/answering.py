"""One model answers the questions. Only a few numbers of each row stay in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tuneboard.config.schema import Settings
from tuneboard.data.render import Renderer
from tuneboard.evaluation.generation import MAX_ROWS, Sampling, write_answers
from tuneboard.evaluation.metrics import AnswerScores
from tuneboard.evaluation.questions import Question
from tuneboard.model.setup import Setup


@dataclass(frozen=True)
class Answering:
    setup: Setup
    settings: Settings
    scores: AnswerScores
    #: Called with the number of rows done.
    on_rows: Callable[[int], None]
    #: None for greedy answers.
    sampling: Sampling | None = None

    def answer(self, renderer: Renderer, chunk: list[Question], done: int) -> list[dict[str, Any]]:
        """Scores the answers and returns a line about each. `done` questions came before these."""
        settings = self.settings
        seeds = [np.random.SeedSequence([settings.seed, done + n]).generate_state(1).item() for n in range(len(chunk))]
        answers = write_answers(
            self.setup,
            renderer,
            [question.ids for question in chunk],
            settings.max_new_tokens,
            lambda rows: self.on_rows(done + rows),
            settings.per_device_eval_batch_size or MAX_ROWS,
            self.sampling and replace(self.sampling, seeds=seeds),
        )
        return [
            {
                "row": question.record.row,
                "question": question.asked,
                "prompt": question.prompt,
                "label": question.label,
                "predict": answer,
                "rank": self.scores.add(answer, question.label, question.asked),
            }
            for question, answer in zip(chunk, answers, strict=True)
        ]
