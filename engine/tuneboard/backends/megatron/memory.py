"""Counts the bytes that a process holds under the Megatron back end. This module does not import megatron."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tuneboard.backends.megatron.mtp import MTP_MODULE
from tuneboard.backends.megatron.names import HEAD, INPUT, TOWER, plain_name
from tuneboard.backends.megatron.supported import head_width, sparse_layers
from tuneboard.config.schema import Settings


class Kind(NamedTuple):
    """What decides how a grid divides a parameter."""

    #: `layers` are spread over all stages, and `ends` are the tied embeddings, which both end stages hold.
    stage: Literal["first", "layers", "last", "ends"]
    split_by: Literal["tensor", "expert", "nothing"]
    is_trained: bool


@dataclass(frozen=True)
class Held:
    weights: float
    gradients: float
    #: With the fp32 master weights.
    optimizer: float

    @property
    def total(self) -> float:
        return self.weights + self.gradients + self.optimizer


def count_kinds(model: Any) -> dict[Kind, int]:
    """Return the number of elements of each kind. The model may be on the meta device."""
    names: dict[Any, list[str]] = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if ".original_module." not in name:
            names.setdefault(parameter, []).append(plain_name(name))
    counts: Counter[Kind] = Counter()
    for parameter, (name, *aliases) in names.items():
        in_tower = name.startswith(f"{TOWER}.")
        stage: Any = "layers" if ".layers." in name and not name.startswith(f"{MTP_MODULE}.") else "last"
        if in_tower or name == INPUT:
            stage = "ends" if HEAD in aliases else "first"
        is_whole = in_tower or parameter.ndim < 2 or ".lora_" in name or ".mlp.gate." in name
        split_by: Any = "expert" if ".experts." in name else "nothing" if is_whole else "tensor"
        counts[Kind(stage, split_by, parameter.requires_grad)] += parameter.numel()
    return dict(counts)


def held_bytes(kinds: dict[Kind, int], settings: Settings, processes: int, itemsize: int) -> Held:
    """Return what a process of the fullest stage holds. `itemsize` is the compute type's."""
    stages = settings.pipeline_model_parallel_size
    ranks = {"tensor": settings.tensor_model_parallel_size, "expert": settings.expert_model_parallel_size, "nothing": 1}

    def held_by(*ends: str) -> Held:
        present = trained = owned = 0.0
        for kind, elements in kinds.items():
            share = elements / ranks[kind.split_by] * (1 / stages if kind.stage == "layers" else kind.stage in ends)
            replicas = processes / stages / ranks["expert" if kind.split_by == "expert" else "tensor"]
            present += share
            trained += share * kind.is_trained
            owned += share * kind.is_trained / (max(1, replicas) if settings.use_distributed_optimizer else 1)
        return Held(itemsize * present, 4 * trained, (4 + settings.optimizer_state_bytes) * owned)

    if stages == 1:
        return held_by("first", "last", "ends")
    return max(held_by("first", "ends"), held_by("last", "ends"), key=lambda held: held.total)


def extra_saved_width(config: Any, settings: Settings) -> float:
    """Return how many more elements a layer saves for each token than the fused layers of other back ends do.

    Those compute the norms and the MLP's activation again in backward, and copy no heads. `config` is the text model's.
    """
    sparse = sum(sparse_layers(config)) / config.num_hidden_layers
    # The rows that arrive for the experts, if the router spreads them evenly.
    is_exchanged = sparse and settings.expert_model_parallel_size > 1
    arriving = config.num_experts_per_tok * config.hidden_size if is_exchanged else 0
    heads = 2 * (config.num_attention_heads + config.num_key_value_heads) * head_width(config)
    return 4 * config.hidden_size + heads + (1 - sparse) * 2 * config.intermediate_size + sparse * arriving
