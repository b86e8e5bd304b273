"""What is measured on the held-out rows while training goes on."""

from collections.abc import Callable

from tuneboard.config.schema import Settings
from tuneboard.data.objectives import objective_for
from tuneboard.data.prepare import PreparedData
from tuneboard.evaluate.loss import mean_loss
from tuneboard.model.setup import Setup


def validate(setup: Setup, data: PreparedData, settings: Settings, on_rows: Callable[[int], None]) -> dict[str, float]:
    """A line of the step log. It always has `eval_loss`."""
    return {"eval_loss": mean_loss(setup, objective_for(settings), data.held_out, on_rows)}
