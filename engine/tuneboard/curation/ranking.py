"""Turns the evidence about each row into a score from 0 to 1 for how likely its answer is to be wrong.

Each kind of evidence is a log-odds in favour of a wrong answer, and they are added up.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tuneboard.data.examples import Indices

Floats = NDArray[np.float64]

#: The share of wrong answers that is assumed until the evidence says otherwise.
EXPECTED_WRONG = 0.05
#: A loss is compared with those of about so many examples that were trained at the same stage of the run.
_PEERS = 64
_MIN_LABEL_PEERS = 5
#: Once most rows are learned, their losses hardly differ, and a hair's breadth must not count as far out.
_LEAST_SPREAD = 0.25
_MAX_DEVIATION = 8.0
#: The log-odds for each standard deviation by which a row's loss stands out, and for a loss that does not.
_LOSS_SLOPE, _LOSS_OFFSET = 1.5, -2.0
#: No one kind of evidence has the last word. The probe reads only words, and the final model may have memorised a row.
_MAX_DOUBT, _MAX_PROBE_TRUST, _MAX_GAIN_TRUST = 7.0, 4.0, 2.0
_OUTVOTED, _TIED = 6.0, 3.0
_LEAST_SHARE, _LARGEST_SHARE = 0.002, 0.2


@dataclass(frozen=True)
class Losses:
    """Losses in the order in which they were measured. Each array has a value for each measurement."""

    example: Indices
    #: Summed over the example's trained tokens.
    loss: Floats


def loss_deviations(passes: list[Losses], tokens: Indices, labels: Indices | None) -> Floats:
    """Return by how many standard deviations each example's loss stood above its peers', over the course of the run.

    `passes` holds each epoch, and then the final model's losses. A pass counts by how far it sets some rows apart from
    the rest. So neither one in which nothing is learned yet, nor one in which all is memorised, drowns the others.
    """
    totals, weights = np.zeros(len(tokens)), np.zeros(len(tokens))
    for measured in passes:
        deviations = _deviations(
            measured, tokens[measured.example], None if labels is None else labels[measured.example]
        )
        weight = np.mean(np.maximum(deviations, 0) ** 2) + 1e-6
        np.add.at(totals, measured.example, weight * deviations)
        np.add.at(weights, measured.example, weight)
    return totals / np.maximum(weights, 1e-12)


def _deviations(measured: Losses, tokens: Indices, labels: Indices | None) -> Floats:
    blocks = np.array_split(np.arange(len(tokens)), max(1, len(tokens) // _PEERS))
    excess = np.zeros(len(tokens))
    for block in blocks:
        per_token = measured.loss[block] / tokens[block]
        # The noise of a sum grows with the root of its length.
        excess[block] = (per_token - np.median(per_token)) * np.sqrt(tokens[block])
    # A rare label has a high loss in every row, right or wrong.
    for label in () if labels is None else np.flatnonzero(np.bincount(labels) >= _MIN_LABEL_PEERS):
        members = np.flatnonzero(labels == label)
        for part in np.array_split(members, max(1, len(members) // _PEERS)):
            excess[part] -= np.median(excess[part])
    for block in blocks:
        excess[block] /= np.hypot(1.48 * np.median(np.abs(excess[block])), _LEAST_SPREAD)
    return excess.clip(-_MAX_DEVIATION, _MAX_DEVIATION)


def learned_share(passes: list[Losses], tokens: Indices) -> float:
    """Return the probability that the model gave a typical trained token, on average over the run."""
    typical = [np.median(measured.loss / tokens[measured.example]) for measured in passes]
    return float(np.exp(-np.array(typical)).mean()) if passes else 0.0


def doubt_from_losses(deviations: Floats, learned: float) -> Floats:
    """A loss counts as far as the model has learned. Where all losses are high, a higher one is just a harder row."""
    return np.log(1 - learned + learned * np.exp(_LOSS_SLOPE * np.maximum(deviations, -1) + _LOSS_OFFSET))


def doubt_from_gains(gains: Floats) -> Floats:
    """Judge by how much likelier each answer is after its own prompt than after another row's.

    That is about 0 for an answer which belongs elsewhere, and about the median for a right one. The log-odds are those
    between two normal distributions with these centres, so they vanish for a model that ignores its prompts.
    """
    if not np.isfinite(gains).any():
        return np.zeros(len(gains))
    typical = max(np.nanmedian(gains), 0)
    # The upper half is left out, since an answer that its prompt explains unusually well says nothing of the doubtful.
    spread = np.hypot(typical - np.nanpercentile(gains, 16), _LEAST_SPREAD)
    return np.nan_to_num(typical / spread**2 * (typical / 2 - gains)).clip(-_MAX_GAIN_TRUST, _MAX_DOUBT)


def doubt_from_probe(fit: Floats) -> Floats:
    """Words say nothing of some right rows. The more answers the probe rejects, the less each rejection means."""
    blind_share = max(float((fit < 0).mean()) - EXPECTED_WRONG, 0)
    return -np.log(blind_share + (1 - blind_share) * np.exp(fit.clip(-_MAX_DOUBT, _MAX_PROBE_TRUST)))


def doubt_from_conflicts(is_in_conflict: NDArray[np.bool_], outvoted_by: Indices, has_one_answer: bool) -> Floats:
    """An open question can have several good answers, so there a conflict is only a hint."""
    doubts = np.select([outvoted_by > 0, is_in_conflict & (outvoted_by == 0)], [_OUTVOTED, _TIED], 0.0)
    return doubts if has_one_answer else doubts / 4


def scores(log_odds: Floats) -> Floats:
    """Return each row's score. The share of wrong rows is estimated with them, so a clean dataset scores low."""
    share = EXPECTED_WRONG
    for _ in range(20):  # expectation-maximisation
        posterior = 1 / (1 + (1 - share) / share * np.exp(-log_odds))
        share = float(np.clip(posterior.mean(), _LEAST_SHARE, _LARGEST_SHARE))
    return posterior
