"""The worker's job on real processes, without the cost of a launch."""

import contextlib

import pytest
import torch

from tests.support.running import recorded
from tuneboard.config.combinations import check_combinations
from tuneboard.config.sections.execution import MegatronSection, ScalingSection
from tuneboard.doctor.processes import together
from tuneboard.launch.worker_host import StopRequested
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import settings_of
from tuneboard.training.job import run_training

_UNSET = dict.fromkeys(key for key in (*ScalingSection.model_fields, *MegatronSection.model_fields) if "mtp" not in key)


def train_together(name, device="cpu", stop_at=None, within=contextlib.nullcontext, **values):
    """Train on several processes, each inside `within(dist_context)`. An existing run resumes on this back end."""
    size = values.get("num_processes", 1)
    if device == "cuda" and torch.cuda.device_count() < size:
        pytest.skip("too few GPUs")
    run = recorded(name, device, **{**_UNSET, **values})
    check_combinations(settings_of(run))
    together(size, device, _train, run, stop_at, within)
    run.stop_request.unlink(missing_ok=True)
    return run


def _train(dist_context, run, stop_at, within):
    class Stopping(Reporter):
        def update(self, **changes):
            super().update(**changes)
            if changes.get("phase") == "training" and self.progress.current_steps + 1 == stop_at:
                run.stop_request.touch()

    with within(dist_context), pytest.raises(StopRequested) if stop_at else contextlib.nullcontext():
        run_training(run, Stopping(run, writes=dist_context.is_main_process), dist_context)
