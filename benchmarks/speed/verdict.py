"""Decides whether a side has really trained, by comparing its result with the plain loop's."""

import math

#: Each step's loss may be off by this share. In DPO, rounding to 16 bits alone moves it by some hundredths.
_LOSS_TOLERANCE, _DPO_LOSS_TOLERANCE = 0.02, 0.15
#: It may also be off by this share of how far the plain loop's has moved, since each side draws its own adapter.
_DRIFT = 0.25
#: The first gradient's norm may be off by this factor, for the same reason.
_NORM_FACTOR = 1.5
#: A side must gain this much of what the plain loop gains over the untrained model on the last step's rows.
_LEAST_GAIN = 0.5
#: A gain below this share of the loss tolerance could be rounding, and shows nothing.
_VISIBLE_GAIN = 0.25


def faults(result, plain, sequences, is_dpo=False):
    """Return the reasons for which the result does not count. `plain` is a result that has `untrained_loss`."""
    found = []
    # Some trainers keep the line break after a sequence's end token.
    if not 0 <= result["tokens"] - plain["tokens"] <= sequences:
        found.append(f"it trained on {result['tokens']:,} tokens, not {plain['tokens']:,}")
    if result["trainable"] != plain["trainable"]:
        found.append(f"it trained {result['trainable']:,} parameters, not {plain['trainable']:,}")
    steps, expected = result["steps"], plain["steps"]
    if len(steps) != len(expected):
        return [*found, f"it took {len(steps)} steps, not {len(expected)}"]

    first_norm, expected_norm = steps[0]["grad_norm"], expected[0]["grad_norm"]
    if not all(0 < step["grad_norm"] < math.inf for step in steps):
        found.append("a gradient was zero or not finite")
    elif not expected_norm / _NORM_FACTOR <= first_norm <= expected_norm * _NORM_FACTOR:
        found.append(f"its first gradient had the norm {first_norm:.3g}, not {expected_norm:.3g}")

    tolerance = _DPO_LOSS_TOLERANCE if is_dpo else _LOSS_TOLERANCE
    for number, (step, wanted) in enumerate(zip(steps, expected, strict=True), 1):
        moved = abs(wanted["loss"] - expected[0]["loss"])
        if not abs(step["loss"] - wanted["loss"]) <= tolerance * wanted["loss"] + _DRIFT * moved:
            return [*found, f"its loss at step {number} was {step['loss']:.4f}, not {wanted['loss']:.4f}"]
    if shows_learning(plain, is_dpo):
        gain = plain["untrained_loss"] - expected[-1]["loss"]
        offset = steps[0]["loss"] - expected[0]["loss"]  # before any update, so it is not from learning
        own_gain = plain["untrained_loss"] + offset - steps[-1]["loss"]
        if own_gain < _LEAST_GAIN * gain:
            found.append(f"its updates lowered the loss by {own_gain:.4f}, and the plain loop's by {gain:.4f}")
    return found


def shows_learning(plain, is_dpo=False):
    """Return whether the plain loop has learned enough that a side that made no update would be found out."""
    tolerance = _DPO_LOSS_TOLERANCE if is_dpo else _LOSS_TOLERANCE
    return plain["untrained_loss"] - plain["steps"][-1]["loss"] > _VISIBLE_GAIN * tolerance * plain["untrained_loss"]
