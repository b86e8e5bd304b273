"""Images and video, for the models that see them."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tuneboard.config.fields import Count, Positive
from tuneboard.config.sections.base import Section
from tuneboard.messages import InputError

_AREA = re.compile(r"\s*(\d{1,9})\s*[*x×]\s*(\d{1,9})\s*")


def _multiply_sides(value: Any) -> Any:
    sides = _AREA.fullmatch(value) if isinstance(value, str) else None
    return int(sides[1]) * int(sides[2]) if sides else value


Pixels = Annotated[int, Field(ge=1), BeforeValidator(_multiply_sides)]


class VisionSection(Section):
    freeze_vision_tower: bool = True
    freeze_multi_modal_projector: bool = True
    freeze_language_model: bool = False
    media_dir: str | None = None
    image_max_pixels: Pixels = 768 * 768
    image_min_pixels: Pixels = 32 * 32
    do_image_splitting: bool = True
    video_max_pixels: Pixels = 256 * 256
    video_min_pixels: Pixels = 16 * 16
    video_fps: Positive = 2.0
    video_maxlen: Count = 128

    @model_validator(mode="after")
    def _check_vision(self) -> Self:
        for low, high in (("image_min_pixels", "image_max_pixels"), ("video_min_pixels", "video_max_pixels")):
            if getattr(self, low) > getattr(self, high):
                raise InputError("vision.limits_crossed", key=high, low=low, least=getattr(self, low))
        if self.freeze_vision_tower and self.freeze_multi_modal_projector and self.freeze_language_model:
            raise InputError("vision.all_frozen", key="freeze_language_model")
        return self
