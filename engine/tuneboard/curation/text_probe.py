"""Judges each row's answer by the other rows alone, with a ridge regression on the words of the prompts.

Its leave-one-out predictions have a closed form, so no row is ever judged by a model that has seen it, and nothing is
trained twice. It works however little the fine-tuned model has learned, and on held-out rows too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tuneboard.curation.ranking import EXPECTED_WRONG
from tuneboard.data.examples import Indices
from tuneboard.evaluation.similar_rows import word_hashes, word_pairs

#: Rows are judged among about this many others. Time grows with its cube, and memory with its square.
BLOCK_ROWS = 3000
_MIN_ROWS = 20
_MAX_FEATURES = 16384
_RIDGE = 1.0
#: The weights of the scores are fitted on at most so many pairs of a row and a candidate answer.
_MAX_FITTED_PAIRS = 2**19
_FIT_PENALTY = 2e-4


@dataclass(frozen=True)
class Probe:
    """Each array has a value for each row."""

    #: The log of how much likelier the row's answer is after its prompt than after any prompt. 0 says nothing.
    fit: NDArray[np.float64]
    #: A row whose answer is the likeliest for this prompt, and that answer's probability.
    likeliest: Indices
    confidence: NDArray[np.float64]


def probe_block(prompts: Sequence[str], answers: Sequence[str], are_labels: bool) -> Probe:
    """Choose among all the answers for each prompt. Labels are either equal or not, while other texts can be alike."""
    distinct: dict[str, int] = {}
    own = torch.tensor([distinct.setdefault(answer, len(distinct)) for answer in answers])
    count = len(prompts)
    if count < _MIN_ROWS or len(distinct) < 2:
        return Probe(np.zeros(count), np.arange(count), np.zeros(count))

    features = _tf_idf([*prompts, *distinct])
    prompt_features, answer_features = features[:count], features[count:]
    weights = _leave_one_out_weights(_similarities(prompt_features, prompt_features))  # [rows, rows]
    votes = torch.zeros(count, len(distinct)).index_add_(1, own, weights)  # [rows, answers]
    if are_labels:
        scores = [votes]
    else:
        # An answer fits if it is like those of similar prompts, or if it takes up the prompt's own words.
        like_others = votes @ _similarities(answer_features, answer_features)
        scores = [like_others, _similarities(prompt_features, answer_features)]
    stacked = torch.stack([(score - score.mean(0)) / score.std().clamp(min=1e-6) for score in scores], -1)

    log_prior = (own.bincount() / count).log()
    logprobs = (stacked @ _fit_weights(stacked, log_prior, own) + log_prior).log_softmax(1)
    fit = (logprobs - log_prior).gather(1, own[:, None])[:, 0]
    best = logprobs.max(1)
    first_row_with = np.unique(own.numpy(), return_index=True)[1]
    return Probe(fit.double().numpy(), first_row_with[best.indices.numpy()], best.values.exp().double().numpy())


def _tf_idf(texts: Sequence[str]) -> Tensor:
    """Return unit vectors over the words and word pairs that several texts have, shape [texts, features]."""
    hashed = list(map(word_hashes, texts))
    pairs, pair_owners = word_pairs(hashed)
    singles = np.fromiter((word for text in hashed for word in text), np.uint64)
    owners = np.concatenate([np.repeat(np.arange(len(texts)), list(map(len, hashed))), pair_owners])
    terms = np.unique(np.concatenate([singles, pairs]), return_inverse=True)[1]
    terms, owners = np.divmod(np.unique(terms * len(texts) + owners), len(texts))  # Each counts once in a text.

    frequency = np.bincount(terms)
    commonest = np.argsort(-frequency, kind="stable")[: min(_MAX_FEATURES, int((frequency > 1).sum()))]
    column = np.full(len(frequency), -1)
    column[commonest] = np.arange(len(commonest))
    terms, owners = terms[column[terms] >= 0], owners[column[terms] >= 0]
    features = torch.zeros(len(texts), len(commonest))
    features[owners, column[terms]] = torch.from_numpy(np.log(len(texts) / frequency[terms])).float()
    return features.div_(features.norm(dim=1, keepdim=True).clamp(min=1e-9))


def _similarities(first: Tensor, second: Tensor) -> Tensor:
    return torch.sparse.mm(first.to_sparse(), second.T.contiguous())


def _leave_one_out_weights(kernel: Tensor) -> Tensor:
    """Return how much each other row's answer counts in the prediction for a row. The diagonal is 0.

    For kernel ridge regression with G = (K + ridge * I)^-1, leaving out row i predicts y_i - (G y)_i / G_ii.
    """
    kernel = kernel + 1  # an intercept
    kernel.diagonal().add_(_RIDGE)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    return (inverse / -inverse.diagonal()[:, None]).fill_diagonal_(0)


def _fit_weights(scores: Tensor, log_prior: Tensor, own: Tensor) -> Tensor:
    """Return the weights that make the rows' own answers likeliest, from scores of shape [rows, answers, kinds].

    A kind of score that cannot tell the answers apart gets a weight near 0, and so casts no doubt on any row.
    """
    rows = _MAX_FITTED_PAIRS // scores.shape[1]
    scores, own = scores[:rows], own[:rows]
    weights = torch.ones(scores.shape[-1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=20, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        right = (scores @ weights + log_prior).log_softmax(1).gather(1, own[:, None])[:, 0].exp()
        # Without this allowance, the wrong answers would flatten all the probabilities.
        likelihood = (1 - EXPECTED_WRONG) * right + EXPECTED_WRONG * log_prior[own].exp()
        loss = -likelihood.log().mean() + _FIT_PENALTY * weights.square().sum()
        loss.backward()
        return loss

    with torch.enable_grad():
        optimizer.step(closure)
    # Leaving a row out tips the prediction slightly against its own answer, which a negative weight would exploit.
    return weights.detach().clamp(min=0)
