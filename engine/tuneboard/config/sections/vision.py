"""Images and video, for the models that see them."""

from tuneboard.config.fields import Count, Positive
from tuneboard.config.sections.base import Section


class VisionSection(Section):
    freeze_vision_tower: bool = True
    freeze_multi_modal_projector: bool = True
    freeze_language_model: bool = False
    media_dir: str | None = None
    image_max_pixels: Count = 768 * 768
    image_min_pixels: Count = 32 * 32
    video_max_pixels: Count = 256 * 256
    video_min_pixels: Count = 16 * 16
    video_fps: Positive = 2.0
    video_maxlen: Count = 128
