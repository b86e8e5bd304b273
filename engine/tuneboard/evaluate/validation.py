"""What is measured on the held-out rows while training goes on."""

from collections.abc import Callable

from tuneboard.config.schema import Settings
from tuneboard.data.objectives import objective_for
from tuneboard.data.prepare import PreparedData
from tuneboard.evaluate.answering import Answering
from tuneboard.evaluate.loss import MAX_LOSS, mean_loss
from tuneboard.evaluate.metrics import AnswerScores
from tuneboard.evaluate.plug_ins import PlugIns
from tuneboard.evaluate.questions import ROWS_AT_A_TIME, Questions
from tuneboard.evaluate.task import Task
from tuneboard.model.setup import Setup
from tuneboard.runs.results import FIELD_PREFIX


def validate(setup: Setup, data: PreparedData, settings: Settings, on_rows: Callable[[int], None]) -> dict[str, float]:
    """A line of the step log. It always has `eval_loss`."""
    line = {"eval_loss": mean_loss(setup, objective_for(settings), data.held_out, on_rows)}
    if settings.predict_with_generate and line["eval_loss"] < MAX_LOSS:
        questions = Questions.sample(data.renderer, data.held_out, settings)
        scores = AnswerScores(Task.of(questions.labels()), PlugIns(print))
        answering = Answering(setup, settings, scores, on_rows)
        for number, chunk in enumerate(questions.chunks()):
            answering.answer(data.renderer, chunk, number * ROWS_AT_A_TIME)
        for name, tally in scores.tallies().items():
            if not name.startswith(FIELD_PREFIX) and (score := tally.score()) is not None:
                line[f"eval_{name}"] = score
    return line
