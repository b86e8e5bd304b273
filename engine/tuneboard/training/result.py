"""The model that a run leaves at the top of its folder, and the check that it is the one that was trained."""

import numpy as np
import torch

from tuneboard.checkpoint import store
from tuneboard.checkpoint.store import Position
from tuneboard.checkpoint.weights import copy_weights
from tuneboard.config.resolve import with_weights
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.tokens import Tokens
from tuneboard.messages import ExplainedError, Message
from tuneboard.model.comparison import TOLERANCES
from tuneboard.model.loading import load_model
from tuneboard.model.setup import place
from tuneboard.runs.progress import Reporter

_PROBE_LENGTH = 24


def probe_tokens(train: Examples) -> Tokens:
    """Each checkpoint notes what the model in training made of these."""
    ids = np.resize(train.group(0)[0].closing_text()[-_PROBE_LENGTH:], _PROBE_LENGTH)
    return Tokens(ids, np.arange(len(ids)) > 0)


def publish(settings: Settings, position: Position, train: Examples, device: torch.device, reporter: Reporter) -> int:
    """Copies the last or the best checkpoint's model to the top of the run's folder, and says which."""
    step = (position.best_step if settings.load_best_model_at_end else None) or position.step
    reporter.phase("saving")
    checkpoint = store.open_checkpoint(reporter.run.path / f"checkpoint-{step}")
    if checkpoint is None:
        raise ExplainedError("checkpoint.result_damaged", name=f"checkpoint-{step}")
    if expected := checkpoint.position.probe:
        reloaded = with_weights(settings, checkpoint.folder)
        scorer = place(reloaded, load_model, checkpoint.position.compute_type, device, ()).scorer
        difference = (scorer.plain_output(probe_tokens(train)).cpu() - torch.tensor(expected)).abs().mean().item()
        if not difference <= TOLERANCES[scorer.dtype]:
            raise ExplainedError(
                "checkpoint.reloads_otherwise", name=f"checkpoint-{step}", difference=f"{difference:.2g}"
            )
    copy_weights(checkpoint.model_files(), reporter.run.path)
    if step != position.step:
        reporter.notice(Message("checkpoint.best_kept", step=step))
    return step
