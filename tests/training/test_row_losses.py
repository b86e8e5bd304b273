"""The recording of each row's loss. The parity and conformance tests compare its values with a plain loop's."""

import shutil

import pytest

from tests.support.running import logged, row_losses, train_here
from tuneboard.runs.row_losses import FILE_NAME


def test_a_resume_from_an_earlier_checkpoint_records_each_step_once(job):
    run = train_here("run", **job, save_steps=3, save_total_limit=5)
    unbroken = row_losses(run).copy()
    assert unbroken["step"].tolist() == [1] * 6 + [2] * 6 + [3] * 6 + [4] * 4 + [5] * 6 + [6] * 6
    assert sorted(unbroken["example"][:22]) == list(range(22))

    shutil.rmtree(run.checkpoints()[6])
    with (run.path / FILE_NAME).open("ab") as file:
        file.write(bytes(17))  # what a power cut may leave
    resumed = row_losses(train_here("run"))
    assert resumed[["step", "example"]].tolist() == unbroken[["step", "example"]].tolist()
    assert resumed["loss"] == pytest.approx(unbroken["loss"], abs=1e-3)
    assert len(logged(run, "loss")) == 6
