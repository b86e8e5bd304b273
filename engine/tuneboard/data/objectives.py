"""What is learned from a record. A new stage is one class here, and the loop stays as it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from tuneboard.config.schema import Settings
from tuneboard.data.records import Record
from tuneboard.data.render import Renderer, UnusableRowError
from tuneboard.data.tokens import Example, Group

if TYPE_CHECKING:
    from torch import Tensor

    from tuneboard.data.batch import Batch


class Objective(Protocol):
    def encode(self, record: Record, renderer: Renderer) -> list[Example]:
        """Raises UnusableRowError to drop the row."""

    def weight(self, group: Group) -> int:
        """What the group adds to its step's denominator."""

    def summed_loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        """Never a mean: only a sum is the same however a step is split. `log_probs` follows `batch.targets`."""

    def sums(self, log_probs: Tensor, batch: Batch) -> Tensor:
        """The summed loss, then whatever else `curves` needs summed over a step."""

    def curves(self, other_sums: Sequence[float], denominator: int) -> dict[str, float]:
        """More for a line of the step log."""


class Supervised:
    def encode(self, record: Record, renderer: Renderer) -> list[Example]:
        if record.text is not None:
            renderer.warnings["raw_text"] += 1
            return [renderer.document(record.text)]
        if record.approved is False:
            raise UnusableRowError("unusable.thumbs_down")
        if record.rejected is not None:
            renderer.warnings["rejected_unused"] += 1
        return renderer.conversation(record.messages, record.tools)

    def weight(self, group: Group) -> int:
        return int(group[0].trained.sum())

    def summed_loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        return -log_probs.sum()

    def sums(self, log_probs: Tensor, batch: Batch) -> Tensor:
        return self.summed_loss(log_probs, batch)

    def curves(self, other_sums: Sequence[float], denominator: int) -> dict[str, float]:
        return {}


def objective_for(settings: Settings) -> Objective:
    return {"sft": Supervised}[settings.stage]()
