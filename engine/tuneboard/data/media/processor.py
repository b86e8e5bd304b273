"""How one model takes images: how many placeholders stand for one, and which pixels go with them.

transformers' combined processors need torchvision, so only their Pillow image processors are used. That also keeps the
pixels the same wherever a run is resumed.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tuneboard.data.media.decoding import Clip, Limits, Source, UnreadableError, content_digest, read_clip
from tuneboard.data.media.families import FAMILIES, Family
from tuneboard.data.tokens import Picture
from tuneboard.messages import InputError

IMAGE_FILE, VIDEO_FILE, COMBINED_FILE = (
    "preprocessor_config.json",
    "video_preprocessor_config.json",
    "processor_config.json",
)


@dataclass(frozen=True)
class Description:
    """All that decides the placeholders and the pixels, as JSON. A token store keeps it."""

    model_type: str
    #: The processor's files, by name.
    files: dict[str, dict[str, Any]]
    #: From the model's config: sizes of patches, and the text of each placeholder token.
    sizes: dict[str, int]
    tokens: dict[str, str]
    limits: dict[str, Any]

    def options(self, kind: str) -> dict[str, Any]:
        """Where transformers looks for them, in its order."""
        nested = self.files.get(COMBINED_FILE, {}).get(f"{kind}_processor")
        if kind == "video":
            return nested or self.files.get(VIDEO_FILE) or self.options("image")
        return nested or self.files.get(IMAGE_FILE, {})


class Processor(ABC):
    def __init__(self, description: Description) -> None:
        self.description = description
        self.family: Family = FAMILIES[description.model_type]
        self.tokens = description.tokens
        self.limits = Limits(**description.limits)

    @abstractmethod
    def mark(self, kind: str) -> str:
        """What a chat template writes for one."""

    @abstractmethod
    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        """Its grid, its seconds a step, and the text that takes its mark's place."""

    @abstractmethod
    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """Patches or tiles, along the first axis."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self.description), sort_keys=True).encode()).hexdigest()

    def measure(self, kind: str, source: Source, name: str) -> tuple[Picture, str]:
        """Decodes all of it, so that damage shows before training. Raises UnreadableError."""
        digest = self._digest_of(kind, source)
        grid, seconds, text = self._plan(kind, read_clip(kind, source, self.limits))
        return Picture(kind, source, name, digest, grid, seconds, self), text

    def clip(self, picture: Picture) -> Clip:
        try:
            if self._digest_of(picture.kind, picture.source) == picture.digest:
                return read_clip(picture.kind, picture.source, self.limits)
        except UnreadableError:
            pass
        if not picture.origin:
            raise InputError("vision.changed_in_chat", name=picture.name)
        raise InputError("vision.changed", file=picture.origin[0], row=picture.origin[1], name=picture.name)

    def pixels(self, picture: Picture) -> np.ndarray:
        return self._pixels(picture, self.clip(picture))

    def _digest_of(self, kind: str, source: Source) -> str:
        return hashlib.sha256(f"{self.digest}{kind}{content_digest(source)}".encode()).hexdigest()[:32]
