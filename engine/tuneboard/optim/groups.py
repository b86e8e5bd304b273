"""Which trained parameters share a rate and a weight decay."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from tuneboard.config.schema import Settings
from tuneboard.messages import InputError
from tuneboard.optim.traits import Traits, trained_traits

_NAMES_SUGGESTED = 30


@dataclass(frozen=True)
class ParameterGroup:
    #: As in `model.named_parameters()` before any back end has wrapped or sharded the model.
    names: tuple[str, ...]
    #: At the top of the schedule.
    rate: float
    weight_decay: float
    #: Muon or 8-bit AdamW was chosen and does not suit these, so plain AdamW takes them.
    left_to_adamw: bool = False


def plan_groups(model: Any, settings: Settings) -> list[ParameterGroup]:
    """Reads only names, shapes and structure, so the model may be on the meta device. No group is empty."""
    return group_by_traits(trained_traits(model), settings)


def group_by_traits(trained: Sequence[Traits], settings: Settings) -> list[ParameterGroup]:
    _check_patterns(trained, settings)
    if settings.optim == "muon" and not any(traits.is_hidden_matrix for traits in trained):
        raise InputError("optimizer.nothing_for_muon")
    members: dict[tuple[float, float, bool], list[str]] = {}
    for traits in trained:
        rate = base_rate(traits, settings) * settings.layer_decay ** scaled_depth(traits, settings)
        treatment = (rate, _weight_decay(traits, settings), _left_to_adamw(traits, settings))
        members.setdefault(treatment, []).append(traits.name)
    return [ParameterGroup(tuple(names), *treatment) for treatment, names in members.items()]


def base_rate(traits: Traits, settings: Settings) -> float:
    """Before layer decay."""
    rate = settings.learning_rate
    if settings.finetuning_type == "lora" and settings.loraplus_lr_ratio:
        if traits.matches("lora_embedding_B"):
            rate = settings.loraplus_lr_embedding
        elif traits.matches("lora_B") or traits.dimensions == 1:  # vectors too, as in LLaMA-Factory and peft
            rate *= settings.loraplus_lr_ratio
    return rate * prod(factor for pattern, factor in settings.lr_multipliers.items() if traits.matches(pattern))


def scaled_depth(traits: Traits, settings: Settings) -> int:
    return 0 if any(map(traits.matches, settings.no_layer_decay)) else traits.place.depth


def _weight_decay(traits: Traits, settings: Settings) -> float:
    if not traits.decays or any(map(traits.matches, settings.no_weight_decay)):
        return 0.0
    if traits.place.in_decoder and settings.decoder_weight_decay is not None:
        return settings.decoder_weight_decay
    return settings.weight_decay


def _left_to_adamw(traits: Traits, settings: Settings) -> bool:
    if settings.optim == "muon":
        return not traits.is_hidden_matrix
    # The rows of rare tokens have moments too small to survive 8 bits beside those of common ones.
    return settings.optim == "adamw_8bit" and traits.is_embedding


def _check_patterns(trained: Sequence[Traits], settings: Settings) -> None:
    for key in ("no_weight_decay", "no_layer_decay", "lr_multipliers"):
        for pattern in getattr(settings, key):
            if not any(traits.matches(pattern) for traits in trained):
                parts = (part for traits in trained for name in traits.plain_names for part in name.split("."))
                known = [part for part in dict.fromkeys(parts) if not part.isdigit()][:_NAMES_SUGGESTED]
                raise InputError("optimizer.no_match", key=key, pattern=pattern, known=", ".join(known))
