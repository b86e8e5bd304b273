"""Summarises the optimizer's parameter groups that a run would use, briefly enough to be read."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from tuneboard.config.schema import Settings
from tuneboard.model.structure import is_within
from tuneboard.optim.groups import Traits, base_rate, group_by_traits, plain_name, scaled_depth, trained_traits
from tuneboard.optim.rate_rule import starting_rate
from tuneboard.runs.preflight_report import GroupRow, Groups, RateCurve

_KINDS_LISTED = 8


def describe_groups(model: Any, settings: Settings) -> Groups:
    """Return the groups, the highest learning rate first, and each stack's rate by layer."""
    trained = {traits.name: traits for traits in trained_traits(model)}
    learning_rate = starting_rate(settings, model)
    rows = []
    points: dict[tuple[str, float, bool], dict[int, float]] = {}
    for group in group_by_traits(list(trained.values()), learning_rate, settings):
        members = [trained[name] for name in group.names]
        count = sum(traits.elements for traits in members)
        rows.append(GroupRow(_summarize_names(members), count, group.rate, group.weight_decay, group.left_to_adamw))
        for traits in members:
            rate = base_rate(traits, learning_rate, settings)
            factor = rate / learning_rate if learning_rate else 1.0
            curve = (_short(traits.place.stack), factor, scaled_depth(traits, settings) == traits.place.depth)
            points.setdefault(curve, {})[traits.place.height] = group.rate
    rows.sort(key=lambda row: (-row.rate, -row.weight_decay))
    curves = []
    for curve, rates in points.items():
        curves.append(RateCurve(*curve, [list(point) for point in sorted(rates.items())]))
    rule_rate = learning_rate if settings.learning_rate == "auto" else None
    return Groups(rows, curves, sum(parameter.numel() for parameter in model.parameters()), rule_rate)


def _summarize_names(members: Sequence[Traits]) -> list[str]:
    """Return lines such as `embed_tokens = lm_head` and `layers.0-11: q_proj, v_proj`."""
    outside: list[str] = []
    stacks: dict[str, list[Traits]] = {}
    for traits in members:
        if is_within(traits.name, traits.place.stack):
            stacks.setdefault(traits.place.stack, []).append(traits)
        else:
            outside.append(" = ".join(_short(name.removesuffix(".weight")) for name in traits.plain_names))
    lines = [_listed(outside)] if outside else []
    for stack, inside in stacks.items():
        kinds = (traits.plain_names[0].removesuffix(".weight").rpartition(".")[2] for traits in inside)
        lines.append(f"{_short(stack)}.{_ranges(traits.place.height - 1 for traits in inside)}: {_listed(kinds)}")
    return lines


def _short(name: str) -> str:
    return plain_name(name).removeprefix("model.")


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:_KINDS_LISTED] + ["..."] * (len(distinct) > _KINDS_LISTED))


def _ranges(numbers: Iterable[int]) -> str:
    """Return the numbers as ranges, such as `0-3,7`."""
    runs = groupby(enumerate(sorted(set(numbers))), key=lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
