"""Which trained parameters share a rate and a weight decay."""

from dataclasses import dataclass
from typing import Any

from tuneboard.config.schema import Settings


@dataclass(frozen=True)
class ParameterGroup:
    #: As in `model.named_parameters()` before any back end has wrapped or sharded the model.
    names: tuple[str, ...]
    #: At the top of the schedule.
    rate: float
    weight_decay: float


def plan_groups(model: Any, settings: Settings) -> list[ParameterGroup]:
    """Reads only names, shapes and structure, so the model may be on the meta device. No group is empty."""
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    groups = [
        ParameterGroup(
            tuple(n for n, p in trained.items() if p.ndim >= 2), settings.learning_rate, settings.weight_decay
        ),
        ParameterGroup(tuple(n for n, p in trained.items() if p.ndim < 2), settings.learning_rate, 0.0),
    ]
    return [group for group in groups if group.names]
