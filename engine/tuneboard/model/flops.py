"""Counts the floating-point operations of a model's matrix products, from its shapes and its input."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field
from typing import Any

from torch import nn
from transformers.pytorch_utils import Conv1D

from tuneboard.data.micro_batches import Batch
from tuneboard.model.layer_widths import Tower
from tuneboard.model.structure import config_value, in_any, layer_positions, names_of, transformers_model

EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts")
_WITHOUT_PAIRS = ("linear_attention", "conv", "mamba")


@dataclass(frozen=True)
class Work:
    """What some micro-batches ask of a model. Padding counts, and a shared prefix counts once."""

    tokens: float = 0
    #: The tokens that go through the head.
    trained_tokens: float = 0
    #: The pairs of a query and a key that it may see, without and with the model's sliding window.
    pairs: float = 0
    windowed_pairs: float = 0
    #: The placeholders of images and videos, or the tokens in the windows of audio.
    picture_tokens: float = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, factor: float) -> "Work":
        return Work(*(count * factor for count in astuple(self)))


@dataclass(frozen=True)
class Flops:
    """A model's multiplications and additions for each unit of `Work`, as forward and backward."""

    per_token: tuple[float, float]
    per_trained_token: tuple[float, float]
    per_pair: tuple[float, float]
    per_windowed_pair: tuple[float, float]
    per_picture_token: tuple[float, float]
    window: int | None
    tower: Tower = field(default_factory=Tower)

    @classmethod
    def of(cls, model: Any) -> "Flops":
        """Count for a model that is not sharded. It may be on the meta device."""
        top, positions = transformers_model(model), layer_positions(model)
        config, head = top.config.get_text_config(), names_of(model, top.get_output_embeddings())
        trained = [positions[name] for name, parameter in model.named_parameters() if parameter.requires_grad]
        lowest = min((position.height if position.in_decoder else 0 for position in trained), default=math.inf)
        trains_tower = any(not position.in_decoder and position.depth for position in trained)
        routed = (config_value(config, "num_experts_per_tok", "top_k_experts") or 1) / (
            config_value(config, *EXPERT_COUNTS) or 1
        )

        totals = {part: [0.0, 0.0] for part in ("layers", "head", "tower")}
        for name, elements, is_trained in _matrices(model):
            position = positions[name]
            part = "head" if in_any(name, head) else "layers" if position.in_decoder else "tower"
            forward = 2 * elements * (min(1, routed) if ".experts." in name else 1)
            is_reached = trains_tower if part == "tower" else position.height >= lowest
            totals[part][0] += forward
            totals[part][1] += forward * (is_reached + is_trained)  # the gradients of its input and of itself

        heads = config_value(config, "num_attention_heads") or 0
        width = heads * config_value(config, "head_dim") if config_value(config, "head_dim") else config.hidden_size
        window = config_value(config, "sliding_window")
        usual = "sliding_attention" if window else "full_attention"
        pairs = {False: [0.0, 0.0], True: [0.0, 0.0]}
        for height, kind in enumerate(getattr(config, "layer_types", None) or [usual] * config.num_hidden_layers, 1):
            if heads and kind not in _WITHOUT_PAIRS:  # Scores and values are two products, and four in backward.
                pairs[kind == "sliding_attention"][0] += 4 * width
                pairs[kind == "sliding_attention"][1] += 8 * width * (height >= lowest)

        tower = Tower.of(top.config)
        in_tower = [count * tower.positions for count in totals["tower"]]
        parts = (totals["layers"], totals["head"], pairs[False], pairs[True], in_tower)
        per_token, per_trained, per_pair, per_windowed, per_picture = ((part[0], part[1]) for part in parts)
        return cls(per_token, per_trained, per_pair, per_windowed, per_picture, window, tower)

    def work(self, batches: Iterable[Batch]) -> Work:
        total = Work()
        for batch in batches:
            rows, length = batch.shape
            keys = [len(tokens) for tokens in batch.sequences] if batch.packed else [length] * rows
            spans = list(zip(batch.unshared_lengths if batch.packed else keys, keys, strict=True))
            total += Work(
                tokens=rows * length,
                trained_tokens=sum(int(tokens.trained.sum()) for tokens in batch.sequences),
                pairs=sum(_pairs(end, None) - _pairs(end - own, None) for own, end in spans),
                windowed_pairs=sum(_pairs(end, self.window) - _pairs(end - own, self.window) for own, end in spans),
                picture_tokens=self.tower.tokens(batch.pictures),
            )
        return total

    def forward(self, work: Work) -> float:
        return self._count(work, 0)

    def training(self, work: Work, checkpointed_share: float = 0.0) -> float:
        """Count forward and backward, and the second forward of this share of the layers."""
        layers = self.forward(work) - work.trained_tokens * self.per_trained_token[0]
        return self.forward(work) + self._count(work, 1) + checkpointed_share * layers

    def _count(self, work: Work, direction: int) -> float:
        rates = (self.per_token, self.per_trained_token, self.per_pair, self.per_windowed_pair, self.per_picture_token)
        return sum(count * rate[direction] for count, rate in zip(astuple(work), rates, strict=True))


def _matrices(model: Any) -> Iterator[tuple[str, int, bool]]:
    """Yield the name and the elements of each weight that tokens are multiplied by, and whether it is trained."""
    for prefix, module in model.named_modules():
        for name, parameter in module.named_parameters(prefix, recurse=False):
            if isinstance(module, nn.Linear) and parameter is module.weight:  # whose numel, if quantized, is in bytes
                yield name, module.in_features * module.out_features, parameter.requires_grad
            elif parameter.ndim == 3 or (isinstance(module, Conv1D) and parameter.ndim == 2):
                yield name, parameter.numel(), parameter.requires_grad


def _pairs(length: int, window: int | None) -> int:
    """Return how many keys the first `length` tokens of a sequence see in all."""
    growing = min(length, window or length)
    return growing * (growing + 1) // 2 + (length - growing) * growing
