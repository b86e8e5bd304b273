"""Sorts the trained parameters into groups, each with its own learning rate and weight decay.

A parameter's rate is `learning_rate`, times its LoRA+ ratio and `lr_multipliers` (`base_rate`), times `layer_decay` to
the power of its depth (`parameter_rate`). `optimizers.build_optimizer` hands the groups to the optimizer.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from math import prod
from typing import Any

from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from tuneboard.config.lean_optimizers import ADAMW
from tuneboard.config.schema import Settings
from tuneboard.config.sections.training import OptimizerSection
from tuneboard.messages import InputError
from tuneboard.model.structure import LayerPosition, is_within, layer_positions, names_of, transformers_model

_ADDED_BY_PEFT = re.compile(r"^base_model\.model\.|\.(base_layer|modules_to_save\.\w+|default)(?=\.|$)")
_NAMES_SUGGESTED = 30
_QUERY_OR_KEY = re.compile(r"\.(q_proj|k_proj|wq|wk|query|key)\.(?!lora_A)")


@dataclass(frozen=True)
class Traits:
    """What the rules for rates and weight decay need to know about one trained parameter."""

    #: As in `model.named_parameters()`.
    name: str
    #: As the user knows it, without peft's wrappers. A tied parameter has several.
    plain_names: tuple[str, ...]
    shape: tuple[int, ...]
    place: LayerPosition
    #: False for norms, biases, gains, and what the model itself lists.
    decays: bool
    is_embedding: bool
    #: The matrix of a linear layer other than the head.
    is_hidden_matrix: bool
    in_head: bool
    #: How many rows belong to one attention head, in a matrix of queries or keys. It is 1 in others.
    rows_per_head: int
    #: Whether the model trains a LoRA adapter. LoRA+ then also applies to its parameters outside the adapter.
    beside_lora: bool

    @property
    def elements(self) -> int:
        return prod(self.shape)

    @property
    def dimensions(self) -> int:
        return len(self.shape)

    @property
    def block(self) -> str | None:
        """The name of the transformer block that it is in."""
        stack = self.place.stack
        return f"{stack}.{self.place.height - 1}" if stack and is_within(self.name, stack) else None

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
                shape=tuple(parameter.shape),
                place=max((positions[name] for name in names), key=lambda position: position.depth),
                decays=not is_listed and _is_weight(names[0], parameter, owner),
                is_embedding=isinstance(owner, nn.Embedding),
                is_hidden_matrix=is_linear and not in_head and min(parameter.shape) > 1,
                in_head=in_head,
                rows_per_head=_rows_per_head(model, names[0], parameter) if is_linear else 1,
                beside_lora=beside_lora,
            )
        )
    return traits


def _rows_per_head(model: Any, name: str, matrix: nn.Parameter) -> int:
    found = _QUERY_OR_KEY.search(name)
    rows = getattr(model.get_submodule(name[: found.start()]), "head_dim", 1) if found else 1
    return rows if matrix.shape[0] % rows == 0 else 1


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
    #: Muon, 8-bit AdamW, GaLore or APOLLO was chosen and does not suit these, so plain AdamW takes them.
    left_to_adamw: bool
    #: In the order of `names`.
    members: tuple[Traits, ...]

    @property
    def traits(self) -> Traits:
        """Those of one member, from which the group's rate for another `learning_rate` follows."""
        return self.members[0]

    def for_optimizer(self, parameters: Mapping[str, Tensor]) -> dict[str, Any]:
        """Return it as one of an optimizer's `param_groups`, with those of its parameters that are given."""
        return {
            "params": [parameters[name] for name in self.names if name in parameters],
            "lr": self.rate,
            "weight_decay": self.weight_decay,
            "traits": self.traits,
            "left_to_adamw": self.left_to_adamw,
        }


def plan_groups(model: Any, learning_rate: float, options: Settings) -> list[ParameterGroup]:
    """Return the model's parameter groups. It reads only names and shapes, so the model may be on the meta device."""
    return group_by_traits(trained_traits(model), learning_rate, options)


def group_by_traits(trained: Sequence[Traits], learning_rate: float, options: Settings) -> list[ParameterGroup]:
    """Put the parameters that are treated alike into one group. No group is empty."""
    if options.use_badam:
        trained = _trained_by_badam(trained, options)
    _check_patterns(trained, options)
    _check_low_rank_targets(trained, options)
    if options.optim == "muon" and not any(traits.is_hidden_matrix for traits in trained):
        raise InputError("optimizer.nothing_for_muon")
    members: dict[tuple[float, float, bool], list[Traits]] = {}
    for traits in trained:
        rate = parameter_rate(traits, learning_rate, options)
        treatment = (rate, _weight_decay(traits, options), _left_to_adamw(traits, options))
        members.setdefault(treatment, []).append(traits)
    return [
        ParameterGroup(tuple(traits.name for traits in alike), *treatment, tuple(alike))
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


def is_projected(traits: Traits, options: Settings) -> bool:
    """Say whether GaLore or APOLLO works on this parameter."""
    return any(_is_target(traits, target) for target in _low_rank_targets(options))


def _low_rank_targets(options: Settings) -> tuple[str, ...]:
    return options.galore_target if options.use_galore else options.apollo_target if options.use_apollo else ()


def _is_target(traits: Traits, target: str) -> bool:
    """As in LLaMA-Factory, a target is any part of a linear layer's name, and `all` leaves out the head."""
    if target == "all":
        return traits.is_hidden_matrix
    is_matrix = traits.is_hidden_matrix or (traits.in_head and traits.dimensions == 2)
    return is_matrix and any(target in name.removesuffix(".weight") for name in traits.plain_names)


def _check_low_rank_targets(trained: Sequence[Traits], options: Settings) -> None:
    for target in _low_rank_targets(options):
        if not any(_is_target(traits, target) for traits in trained):
            layers = (traits.plain_names[0].split(".")[-2] for traits in trained if traits.is_hidden_matrix)
            known = ", ".join(dict.fromkeys(layers)) or "-"
            raise InputError("optimizer.no_target", key=f"{options.low_rank_method}_target", name=target, known=known)


def takes_turns(traits: Traits, options: Settings) -> bool:
    """Say whether BAdam trains this parameter only in its turn, or a share at a time."""
    if traits.block:
        return True
    return options.badam_mode == "ratio" and traits.place.in_decoder and not (traits.is_embedding or traits.in_head)


def blocks_in(trained: Iterable[Traits]) -> list[str]:
    """Return the names of the transformer blocks that hold these parameters, in their order."""
    return list(dict.fromkeys(traits.block for traits in trained if traits.block))


def _trained_by_badam(trained: Sequence[Traits], options: Settings) -> list[Traits]:
    """Leave out what lies around the decoder's blocks, as BAdam's authors do, unless the user has asked for it.

    A head for rewards or values and a projector are no part of the decoder, and stay.
    """
    blocks = blocks_in(trained)
    if not blocks:
        raise InputError("optimizer.nothing_for_badam")
    if options.badam_mode == "layer" and (options.badam_start_block or 0) >= len(blocks):
        raise InputError("optimizer.no_such_block", block=options.badam_start_block, last=len(blocks) - 1)
    has_new_tokens = options.add_tokens or options.add_special_tokens or options.resize_vocab

    def is_asked_for(traits: Traits) -> bool:
        is_vocabulary = traits.is_embedding or traits.in_head
        return options.finetuning_type == "freeze" or bool(has_new_tokens and is_vocabulary)

    return [each for each in trained if takes_turns(each, options) or not each.place.in_decoder or is_asked_for(each)]


def _left_to_adamw(traits: Traits, options: Settings) -> bool:
    if options.low_rank_method and options.optim in ADAMW:
        return not is_projected(traits, options)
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
