"""What every stage provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from tuneboard.config.schema import Settings
from tuneboard.data.batch import Batch
from tuneboard.data.records import Record
from tuneboard.data.render import Renderer
from tuneboard.data.tokens import Example, Group

#: A lead below this is rounding, as between a model and itself as the reference.
_TIE = 1e-4


class Objective(ABC):
    #: The curves that are also scores of held-out rows.
    scores: tuple[str, ...] = ()

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def encode(self, record: Record, renderer: Renderer) -> list[Example]:
        """Raises UnusableRowError to drop the row."""

    @abstractmethod
    def sums(self, outputs: Tensor, batch: Batch) -> Tensor:
        """The summed loss, then whatever `curves` needs. `outputs` is the scorer's, and follows `batch.targets`.

        Never a mean: only a sum is the same however a step is split.
        """

    def summed_loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return self.sums(outputs, batch)[0]

    def weight(self, group: Group) -> int:
        """What the group adds to its step's denominator."""
        return 1

    def imitated(self, group: Group) -> int:
        """How many of the group's first outputs are log-probabilities of text that the model should write."""
        return int(group[0].trained.sum())

    def curves(self, other_sums: Sequence[float], denominator: int) -> dict[str, float]:
        """More for a line of the step log."""
        return {}


def sequence_sums(outputs: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """[sequences] each: the sum over the trained tokens, and their number."""
    parts = batch.unpack_trained(outputs)
    return torch.stack([part.sum() for part in parts]), outputs.new_tensor([len(part) for part in parts])


def given(name: str, batch: Batch, like: Tensor) -> Tensor:
    """[sequences]"""
    return like.new_tensor([tokens.given[name] for tokens in batch.sequences])


def wins(lead: Tensor) -> Tensor:
    """1 where ahead, 0 where behind, and a half for a tie."""
    return (lead.detach().sign() * (lead.abs() > _TIE) + 1) / 2
