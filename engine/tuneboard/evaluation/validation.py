"""What is measured on the held-out rows while training goes on."""

from collections.abc import Callable

from tuneboard.backends.runner import Runner
from tuneboard.config.schema import Settings
from tuneboard.data.objectives import objective_for
from tuneboard.data.prepare import PreparedData
from tuneboard.evaluation.answering import Answering
from tuneboard.evaluation.feed import Feed
from tuneboard.evaluation.loss import MAX_LOSS, summed_loss
from tuneboard.evaluation.metrics import AnswerScores
from tuneboard.evaluation.plug_ins import PlugIns
from tuneboard.evaluation.questions import ROWS_AT_A_TIME, Questions
from tuneboard.evaluation.task import Task
from tuneboard.runs.results import FIELD_PREFIX


def validate(
    runner: Runner, feed: Feed, data: PreparedData, settings: Settings, on_rows: Callable[[int], None]
) -> dict[str, float]:
    """A line of the step log. It always has `eval_loss`."""
    objective, total, denominator = objective_for(settings), 0.0, 0
    for start in range(0, len(data.held_out), ROWS_AT_A_TIME):
        on_rows(start)
        groups = feed.held_out(range(start, min(start + ROWS_AT_A_TIME, len(data.held_out))))
        total += summed_loss(runner, objective, groups)
        denominator += sum(map(objective.weight, groups))
    line = {"eval_loss": total / denominator}
    if settings.predict_with_generate and line["eval_loss"] < MAX_LOSS:
        questions = Questions.sample(data.renderer, data.held_out, settings)
        scores = AnswerScores(Task.of(questions.labels()), PlugIns(print))
        answering = Answering(runner.setup, settings, scores, on_rows)
        with runner.generating():
            for number, chunk in enumerate(questions.chunks()):
                answering.answer(data.renderer, chunk, number * ROWS_AT_A_TIME)
        for name, tally in scores.tallies().items():
            if not name.startswith(FIELD_PREFIX) and (score := tally.score()) is not None:
                line[f"eval_{name}"] = score
    return line
