"""The GPUs that a run can be quoted for without having one, and how `--gpu` names them."""

import re
from dataclasses import dataclass, replace
from typing import Self

from tuneboard.messages import InputError


@dataclass(frozen=True)
class Card:
    """A GPU by its maker's figures. The rates are for dense products that are summed in fp32."""

    name: str
    #: As nvidia-smi shows it.
    mebibytes: int
    capability: float
    teraflops_16_bit: float
    teraflops_fp32: float
    #: In GB/s: to its own memory, and one way to another GPU of the same machine.
    bandwidth: float
    link: float
    #: For a size that names no card, the fastest card of about that size. The fields above are the slowest's.
    fastest: Self | None = None

    @property
    def has_bf16(self) -> bool:
        """Whether it computes in bf16. The same cards have flash attention."""
        return self.capability >= 8


#: The first of a model's sizes is the one that its bare name stands for.
CARDS = (
    Card("T4", 15360, 7.5, 65, 8.1, 320, 12),
    Card("V100 16GB", 16384, 7.0, 125, 15.7, 900, 150),
    Card("V100 32GB", 32768, 7.0, 125, 15.7, 900, 150),
    Card("RTX 3060", 12288, 8.6, 25.5, 12.7, 360, 12),
    Card("RTX 3090", 24576, 8.6, 71, 35.6, 936, 12),
    Card("RTX 4060", 8188, 8.9, 30, 15.1, 272, 12),
    Card("RTX 4070", 12282, 8.9, 58, 29.1, 504, 12),
    Card("RTX 4080", 16376, 8.9, 97, 48.7, 717, 12),
    Card("RTX 4090", 24564, 8.9, 165, 82.6, 1008, 12),
    Card("RTX 5080", 16303, 12.0, 112, 56.3, 960, 25),
    Card("RTX 5090", 32607, 12.0, 209, 104.8, 1792, 25),
    Card("L4", 23034, 8.9, 121, 30.3, 300, 25),
    Card("A10", 23028, 8.6, 125, 31.2, 600, 25),
    Card("A10G", 23028, 8.6, 70, 35, 600, 25),
    Card("A40", 46068, 8.6, 150, 37.4, 696, 25),
    Card("RTX A6000", 49140, 8.6, 155, 38.7, 768, 25),
    Card("L40S", 46068, 8.9, 362, 91.6, 864, 25),
    Card("A100 40GB", 40960, 8.0, 312, 19.5, 1555, 300),
    Card("A100 80GB", 81920, 8.0, 312, 19.5, 2039, 300),
    Card("H100", 81559, 9.0, 989, 67, 3350, 450),
    Card("H100 PCIe", 81559, 9.0, 756, 51, 2000, 50),
    Card("H200", 143771, 9.0, 989, 67, 4800, 450),
    Card("B200", 183359, 10.0, 2250, 75, 7700, 900),
)
#: Those that the page shows side by side.
COMMON = ("T4", "L4", "RTX 4090", "L40S", "A100 40GB", "A100 80GB", "H100", "H200")

_SIZE = re.compile(r"(?<![a-z\d.])(\d{1,4}(?:\.\d+)?) ?gi?b\b")
_DECORATION = re.compile(r"nvidia|geforce|tesla|rtx|sxm\d?|hbm\de?|[\s_-]")
#: A card's memory is within this share of the size that it is sold as.
_SIZE_TOLERANCE = 0.1


def find_card(name: str) -> Card:
    """Return the card for a name such as `rtx4090` or `NVIDIA A100-SXM4-80GB`, or for a size such as `24GB`."""
    model, gibibytes = _parse(name)
    if gibibytes and not model:
        return _of_size(gibibytes)
    for wanted in (model, model.removesuffix("pcie")):
        for card in CARDS:
            if _parse(card.name)[0] == wanted and (gibibytes is None or _distance(card, gibibytes) <= _SIZE_TOLERANCE):
                return card
    raise InputError("quote.unknown_gpu", name=name, known=", ".join(card.name for card in CARDS))


def _parse(name: str) -> tuple[str, float | None]:
    size = _SIZE.search(name.lower())
    return _DECORATION.sub("", _SIZE.sub("", name.lower())), float(size[1]) if size else None


def _distance(card: Card, gibibytes: float) -> float:
    return abs(card.mebibytes / 1024 - gibibytes) / max(gibibytes, 1)


def _of_size(gibibytes: float) -> Card:
    """Stand for any card with bf16 that has this much memory, with the speeds of those that are nearest in size."""
    recent = [card for card in CARDS if card.has_bf16]
    nearest = min(recent, key=lambda card: _distance(card, gibibytes))
    alike = [card for card in recent if _distance(card, nearest.mebibytes / 1024) <= _SIZE_TOLERANCE]
    alike.sort(key=lambda card: card.teraflops_16_bit)
    return replace(alike[0], name=f"{gibibytes:g}GB", mebibytes=round(1024 * gibibytes), fastest=alike[-1])
