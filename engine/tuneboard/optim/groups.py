"""Sorts the trained parameters into groups, each with its own learning rate and weight decay.

A parameter's rate is `learning_rate`, times its LoRA+ ratio and `lr_multipliers` (`base_rate`), times `layer_decay` to
the power of its depth (`parameter_rate`). `optimizers.build_optimizer` hands the groups to the optimizer.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from math import prod
from typing import Any

from torch import nn
from transformers.pytorch_utils import Conv1D

from tuneboard.config.sections import OptimizerSection
from tuneboard.messages import InputError
from tuneboard.model.structure import LayerPosition, is_within, layer_positions, names_of, transformers_model

_ADDED_BY_PEFT = re.compile(r"^base_model\.model\.|\.(base_layer|modules_to_save\.\w+|default)(?=\.|$)")
_NAMES_SUGGESTED = 30


@dataclass(frozen=True)
class Traits:
    """What the rules for rates and weight decay need to know about one trained parameter."""

    #: As in `model.named_parameters()`.
    name: str
    #: As the user knows it, without peft's wrappers. A tied parameter has several.
    plain_names: tuple[str, ...]
    elements: int
    dimensions: int
    place: LayerPosition
    #: False for norms, biases, gains, and what the model itself lists.
    decays: bool
    is_embedding: bool
    #: The matrix of a linear layer other than the head.
    is_hidden_matrix: bool
    #: Whether the model trains a LoRA adapter. LoRA+ then also applies to its parameters outside the adapter.
    beside_lora: bool

    def matches(self, pattern: str) -> bool:
        """Match a pattern of one or more whole parts of a dotted name, in which * stands for anything."""
        return any(fnmatchcase(f".{name}.", f"*.{pattern}.*") for name in self.plain_names)


def plain_name(name: str) -> str:
    """Return a parameter's name without the parts that peft adds."""
    return _ADDED_BY_PEFT.sub("", name)


def trained_traits(model: Any) -> list[Traits]:
    positions = layer_positions(model)
    heads = names_of(model, transformers_model(model).get_output_embeddings())
    listed = list(_listed_by_the_model(model))
    aliases: dict[nn.Parameter, list[str]] = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if parameter.requires_grad:
            aliases.setdefault(parameter, []).append(name)
    beside_lora = any(".lora_" in names[0] for names in aliases.values())
    traits = []
    for parameter, names in aliases.items():
        owner = model.get_submodule(names[0].rpartition(".")[0])
        plain_names = tuple(map(plain_name, names))
        is_linear = isinstance(owner, nn.Linear | Conv1D) and parameter.ndim == 2
        in_head = any(is_within(name, head) for name in names for head in heads)
        is_listed = any(is_within(name, entry) for name in plain_names for entry in listed)
        traits.append(
            Traits(
                name=names[0],
                plain_names=plain_names,
                elements=parameter.numel(),
                dimensions=parameter.ndim,
                place=max((positions[name] for name in names), key=lambda position: position.depth),
                decays=not is_listed and _is_weight(names[0], parameter, owner),
                is_embedding=isinstance(owner, nn.Embedding),
                is_hidden_matrix=is_linear and not in_head and min(parameter.shape) > 1,
                beside_lora=beside_lora,
            )
        )
    return traits


def _is_weight(name: str, parameter: nn.Parameter, owner: nn.Module) -> bool:
    """Tell a weight, which decays, from a bias, a norm's parameter or a gain."""
    if parameter.ndim < 2 or "bias" in name or "Norm" in type(owner).__name__:
        return False
    # A gain is often stored as [1, 1, width], to be broadcast. A layer with one output has a weight all the same.
    is_gain = sum(size > 1 for size in parameter.shape) < 2 and not name.endswith(".weight")
    return not is_gain and not getattr(parameter, "_no_weight_decay", False)  # the mark that Mamba's authors use


def _listed_by_the_model(model: Any) -> Iterator[str]:
    """Yield the names that a module exempts in a method `no_weight_decay()`, which is timm's convention."""
    for prefix, module in model.named_modules():
        if hasattr(type(module), "no_weight_decay"):  # on the class, since peft's wrappers pass attributes through
            yield from (plain_name(f"{prefix}.{name}".lstrip(".")) for name in module.no_weight_decay())


@dataclass(frozen=True)
class ParameterGroup:
    #: As in `model.named_parameters()` before any back end has wrapped or sharded the model.
    names: tuple[str, ...]
    #: The peak learning rate, which the schedule multiplies.
    rate: float
    weight_decay: float
    #: Muon or 8-bit AdamW was chosen and does not suit these, so plain AdamW takes them.
    left_to_adamw: bool
    #: Those of one member, from which the group's rate for another `learning_rate` follows.
    traits: Traits


def plan_groups(model: Any, learning_rate: float, options: OptimizerSection) -> list[ParameterGroup]:
    """Return the model's parameter groups. It reads only names and shapes, so the model may be on the meta device."""
    return group_by_traits(trained_traits(model), learning_rate, options)


def group_by_traits(trained: Sequence[Traits], learning_rate: float, options: OptimizerSection) -> list[ParameterGroup]:
    """Put the parameters that are treated alike into one group. No group is empty."""
    _check_patterns(trained, options)
    if options.optim == "muon" and not any(traits.is_hidden_matrix for traits in trained):
        raise InputError("optimizer.nothing_for_muon")
    members: dict[tuple[float, float, bool], list[Traits]] = {}
    for traits in trained:
        rate = parameter_rate(traits, learning_rate, options)
        treatment = (rate, _weight_decay(traits, options), _left_to_adamw(traits, options))
        members.setdefault(treatment, []).append(traits)
    return [
        ParameterGroup(tuple(traits.name for traits in alike), *treatment, alike[0])
        for treatment, alike in members.items()
    ]


def parameter_rate(traits: Traits, learning_rate: float, options: OptimizerSection) -> float:
    """Return a parameter's learning rate at the top of the schedule."""
    return base_rate(traits, learning_rate, options) * options.layer_decay ** scaled_depth(traits, options)


def base_rate(traits: Traits, learning_rate: float, options: OptimizerSection) -> float:
    """Return a parameter's learning rate before layer decay."""
    rate = learning_rate
    if options.loraplus_lr_ratio and traits.beside_lora:
        if traits.matches("lora_embedding_B"):
            rate = options.loraplus_lr_embedding
        elif traits.matches("lora_B") or traits.dimensions == 1:  # vectors too, as in LLaMA-Factory and peft
            rate *= options.loraplus_lr_ratio
    return rate * prod(factor for pattern, factor in options.lr_multipliers.items() if traits.matches(pattern))


def scaled_depth(traits: Traits, options: OptimizerSection) -> int:
    """Return the power to which `layer_decay` is raised for a parameter."""
    return 0 if any(map(traits.matches, options.no_layer_decay)) else traits.place.depth


def _weight_decay(traits: Traits, options: OptimizerSection) -> float:
    if not traits.decays or any(map(traits.matches, options.no_weight_decay)):
        return 0.0
    if traits.place.in_decoder and options.decoder_weight_decay is not None:
        return options.decoder_weight_decay
    return options.weight_decay


def _left_to_adamw(traits: Traits, options: OptimizerSection) -> bool:
    if options.optim == "muon":
        return not traits.is_hidden_matrix
    # The rows of rare tokens have moments too small to survive 8 bits beside those of common ones.
    return options.optim == "adamw_8bit" and traits.is_embedding


def _check_patterns(trained: Sequence[Traits], options: OptimizerSection) -> None:
    """Refuse a pattern that matches no trained parameter, and suggest names that would."""
    for setting in ("no_weight_decay", "no_layer_decay", "lr_multipliers"):
        for pattern in getattr(options, setting):
            if not any(traits.matches(pattern) for traits in trained):
                parts = (part for traits in trained for name in traits.plain_names for part in name.split("."))
                known = [part for part in dict.fromkeys(parts) if not part.isdigit()][:_NAMES_SUGGESTED]
                raise InputError("optimizer.no_match", key=setting, pattern=pattern, known=", ".join(known))
