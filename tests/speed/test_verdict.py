"""The speed benchmark counts a side only if it has really trained."""

import math
import runpy
from pathlib import Path

import pytest

VERDICT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/speed/verdict.py"))
SEQUENCES = 32


def result(losses=(2.0, 1.9), norms=(1.0, 0.8), **changes):
    steps = [{"seconds": 1.0, "loss": loss, "grad_norm": norm} for loss, norm in zip(losses, norms, strict=True)]
    return {"steps": steps, "tokens": 4000, "trainable": 50_000, **changes}


#: Without its update, the second step's loss would have been only 1.6% higher.
PLAIN = result(untrained_loss=1.93)


@pytest.mark.parametrize(
    "honest",
    [
        result(),
        result(tokens=4000 + SEQUENCES),  # with the line break after each end token
        result(losses=(2.02, 1.92)),  # which is also trained
        result(losses=(2.0, 1.905), norms=(0.9, 0.85)),  # from another random adapter
    ],
)
def test_a_side_that_trains_counts(honest):
    assert VERDICT["faults"](honest, PLAIN, SEQUENCES) == []


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (result(tokens=3999), "3,999 tokens, not 4,000"),
        (result(tokens=4001 + SEQUENCES), "4,033 tokens"),
        (result(trainable=20_000), "20,000 parameters, not 50,000"),
        (result(losses=[2.0], norms=[1.0]), "1 steps, not 2"),
        (result(norms=(1.0, 0.0)), "zero or not finite"),
        (result(norms=(math.nan, 1.0)), "zero or not finite"),
        (result(norms=(1.0, math.inf)), "zero or not finite"),
        (result(norms=(0.3, 0.3)), "norm 0.3, not 1"),  # as if backward reached only some layers
        (result(losses=(2.2, 2.1)), "step 1 was 2.2000"),
        (result(losses=(2.0, 1.8)), "step 2 was 1.8000"),
        (result(losses=(2.0, math.nan)), "step 2 was nan"),
        (result(losses=(2.0, 1.93)), "lowered the loss by 0.0000"),  # no update, yet within the tolerance
        (result(losses=(1.97, 1.9)), "lowered the loss by"),  # no update, hidden by a loss that is lower throughout
    ],
)
def test_a_side_that_does_less_is_left_out_with_the_reason(other, reason):
    (fault,) = VERDICT["faults"](other, PLAIN, SEQUENCES)
    assert reason in fault


def test_a_gain_that_could_be_rounding_convicts_nobody():
    plain = result(untrained_loss=1.901)
    assert VERDICT["shows_learning"](PLAIN) and not VERDICT["shows_learning"](plain)
    assert VERDICT["faults"](result(losses=(2.0, 1.902)), plain, SEQUENCES) == []
