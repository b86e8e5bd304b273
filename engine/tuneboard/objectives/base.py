"""The interface of an objective, the dataset that gives its sequences their extras, and helpers that stages share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tuneboard.backends.runner import ForwardRunner
from tuneboard.config.sections.stage import StageSection
from tuneboard.data.examples import Examples, Indices
from tuneboard.data.micro_batches import Batch
from tuneboard.data.records import Record, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.tokens import Example, Group
from tuneboard.messages import ExplainedError
from tuneboard.model.scorer import OutputName, TokenOutputs
from tuneboard.objectives.frozen_model import FrozenModel

#: Outside a training step, this many examples are in memory at a time, and progress is reported between chunks.
ROWS_PER_CHUNK = 256
#: A margin below this is rounding, as between a model and itself as the reference.
_TIE = 1e-4


class Objective(ABC):
    """Turns records into groups of sequences, and the model's outputs for them into a summed loss.

    A step's loss is the sum of `loss_sums(...)[0]` over its micro-batches, divided by the sum of its groups' `weight`.
    """

    #: The per-token outputs that `loss_sums` reads. The model computes no others.
    outputs: tuple[OutputName, ...] = ("logprobs",)

    def __init__(self, settings: StageSection, data_version: int) -> None:
        self.settings = settings
        #: A run keeps the rules that it began with.
        self.data_version = data_version

    @abstractmethod
    def encode(self, record: Record, renderer: Renderer) -> list[Example]:
        """Tokenize a record, or raise `UnusableRowError` to drop it."""

    @abstractmethod
    def loss_sums(self, outputs: TokenOutputs, batch: Batch) -> Tensor:
        """Return a vector of sums over the batch: the loss, then whatever `metrics` needs.

        Each output has shape [trained tokens], in the order of `batch.targets`. The sequences' extras are in the batch.
        Never return a mean: only a sum is the same however a step is split.
        """

    def weight(self, group: Group) -> int:
        """Return what the group adds to its step's denominator."""
        return 1

    def has_gradient(self, group: Group) -> bool:
        """Return False for a group whose loss is 0 whatever the model computes. It then costs no forward pass."""
        return True

    def metrics(self, metric_sums: Sequence[float], denominator: int) -> dict[str, float]:
        """Return what to log beside the loss, from the sums that follow it in `loss_sums`."""
        return {}

    def for_scoring(self) -> "Objective":
        """Return the objective that scores rows. It is another where this one's loss is no measure of the model."""
        return self

    def num_target_tokens(self, group: Group) -> int:
        """Return how many of the group's first trained tokens are text that the model should learn to write."""
        return int(group[0].trained.sum())

    def dataset(self, examples: Examples, cutoff: int) -> "ObjectiveDataset":
        """Wrap examples in the dataset that adds the extras which `loss_sums` reads."""
        return ObjectiveDataset(self, examples, cutoff, np.empty((0, 2)))

    def group_sums(self, group: Group, outputs: TokenOutputs) -> Tensor:
        """Return `loss_sums` in float64 for one group, from outputs on the CPU."""
        doubles = {name: values.double() for name, values in outputs.items()}
        return self.loss_sums(doubles, Batch([group], "alone", torch.device("cpu")))


@dataclass(frozen=True, eq=False)
class ObjectiveDataset:
    """Examples as an objective takes them. This class adds no extras; those of DPO and KTO do."""

    objective: Objective
    examples: Examples
    cutoff: int
    #: [examples, 2] the reference model's summed log-probability of each of an example's `reference_sequences`, NaN
    #: until it is computed. It has no rows if the objective has no reference.
    reference_logprobs: NDArray[np.float64]

    def groups(self, indices: Iterable[int], policy: ForwardRunner) -> list[Group]:
        """Return these examples' groups, with their extras, some of which may be computed with the `policy`."""
        return [self.examples.group(index) for index in indices]

    def reference_sequences(self, index: int) -> Group:
        """Return the sequences that the reference model scores for an example."""
        return self.examples.group(index)

    def missing_reference(self) -> Indices:
        """Return the examples that need `compute_reference` before `groups` can return them."""
        return np.flatnonzero(np.isnan(self.reference_logprobs).any(1))

    def compute_reference(self, reference: FrozenModel, indices: Indices, on_rows: Callable[[int], None]) -> None:
        """Fill in `reference_logprobs` for these examples. `on_rows` is told how many are done."""
        for chunk in chunks(indices, on_rows):
            groups = [self.reference_sequences(index) for index in chunk]
            totals = sequence_logprobs(groups, reference.compute_logprobs(groups))
            self.reference_logprobs[chunk] = totals
            not_finite = chunk[~np.isfinite(totals).all(1)]
            if len(not_finite):
                record = self.examples.record(not_finite[0])
                raise ExplainedError("stage.reference_not_finite", row=record.row, file=record.file)


def chunks(indices: Indices, on_rows: Callable[[int], None]) -> Iterator[Indices]:
    """Yield the indices a chunk at a time, and before each tell `on_rows` how many are done."""
    for start in range(0, len(indices), ROWS_PER_CHUNK):
        on_rows(start)
        yield indices[start : start + ROWS_PER_CHUNK]


def sequence_logprobs(groups: Sequence[Group], logprobs: Sequence[Tensor]) -> NDArray[np.float64]:
    """Sum each group's per-token log-probabilities by sequence, to shape [groups, sequences in a group]."""
    totals = []
    for group, values in zip(groups, logprobs, strict=True):
        parts = values.split([int(tokens.trained.sum()) for tokens in group])
        totals.append([part.double().sum().item() for part in parts])
    return np.array(totals)


def sequence_sums(values: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return each sequence's sum over its trained tokens, and their number. Both have shape [sequences]."""
    parts = batch.unpack_trained(values)
    return torch.stack([part.sum() for part in parts]), values.new_tensor([len(part) for part in parts])


def sequence_extra(name: str, batch: Batch, like: Tensor) -> Tensor:
    """Return one extra value per sequence, shape [sequences], with the device and dtype of `like`."""
    return like.new_tensor([tokens.extras[name] for tokens in batch.sequences])


def margin(pairs: Tensor) -> Tensor:
    """Return chosen minus rejected, from shape [pairs, 2] to [pairs]."""
    return pairs[:, 0] - pairs[:, 1]


def wins(margins: Tensor) -> Tensor:
    """Return 1 for a positive margin, 0 for a negative one and 0.5 for a tie. Their mean is an accuracy."""
    return (margins.detach().sign() * (margins.abs() > _TIE) + 1) / 2


def encode_last_answer(record: Record, renderer: Renderer) -> Example:
    """Tokenize a chat with only its last answer trained, since a label or a preference is about that one."""
    example = renderer.conversation(record.messages, record.tools)[-1]
    turn = len(record.messages) - 1
    if turn not in example.answer_starts:
        raise UnusableRowError("unusable.no_answer_rendered")
    (tokens,) = example.group
    start, end = example.answer_starts[turn], example.answer_ends[turn]
    return Example((tokens.trained_from(start),), {turn: start}, {turn: end})


def encode_pair(record: Record, renderer: Renderer) -> Example:
    """Tokenize a preference pair into one group: the chosen answer, then the rejected one."""
    if record.rejected is None:
        raise UnusableRowError("unusable.not_a_pair")
    before = renderer.warnings.copy()
    chosen = encode_last_answer(record, renderer)
    rejected = encode_last_answer(replace(record, messages=[*record.messages[:-1], record.rejected]), renderer)
    for kind in renderer.warnings - before:  # warnings count rows, and this one was rendered twice
        renderer.warnings[kind] = before[kind] + 1
    if not chosen.group[0].partial and np.array_equal(chosen.group[0].ids, rejected.group[0].ids):
        raise UnusableRowError("unusable.same_tokens")
    return replace(chosen, group=chosen.group + rejected.group)
