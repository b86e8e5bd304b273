"""From a file to RGB frames. Nothing is fetched, and no format that refers to other files or runs a program is read."""

import base64
import hashlib
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from tuneboard.messages import ExplainedError, InputError, first_line

Source = str | list[str]
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM")
_VIDEO_FORMATS = "mov,matroska,avi,gif,mpeg,mpegts,flv,ogg,asf"
#: With fewer, the file was cut off.
_SHARE_OF_STATED_FRAMES = 0.9


class UnreadableError(Exception):
    """Its text says why."""


@dataclass(frozen=True)
class Limits:
    image_max_pixels: int
    image_min_pixels: int
    video_max_pixels: int
    video_min_pixels: int
    video_fps: float
    video_maxlen: int


@dataclass(frozen=True)
class Clip:
    """An image is a clip of one frame."""

    frames: list[Image.Image]
    #: Of each frame, in seconds.
    times: list[float]
    frames_per_second: float


def content_digest(source: Source) -> str:
    digest = hashlib.sha256()
    for part in [source] if isinstance(source, str) else source:
        with _opened(part) as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def read_clip(kind: str, source: Source, limits: Limits) -> Clip:
    if isinstance(source, list):
        places = _spread(len(source), limits.video_maxlen)
        frames = [_read_image(source[place], limits.video_min_pixels, limits.video_max_pixels) for place in places]
        rate = limits.video_fps * len(places) / len(source)
        return Clip(frames, [place / limits.video_fps for place in places], rate)
    if kind == "image":
        return Clip([_read_image(source, limits.image_min_pixels, limits.image_max_pixels)], [0.0], 1.0)
    return _read_video(source, limits)


@contextmanager
def _opened(source: str) -> Iterator[Any]:
    try:
        is_data = source.startswith("data:")
        with io.BytesIO(base64.b64decode(source.partition(",")[2])) if is_data else Path(source).open("rb") as file:
            yield file
    except (ExplainedError, MemoryError):
        raise
    except Image.UnidentifiedImageError as error:
        raise UnreadableError(f"not one of {', '.join(_IMAGE_FORMATS)}") from error
    except Exception as error:  # the decoders have no common class for a damaged file
        raise UnreadableError(getattr(error, "strerror", None) or first_line(error)) from error


def _read_image(source: str, fewest: int, most: int) -> Image.Image:
    with _opened(source) as file, Image.open(file, formats=_IMAGE_FORMATS) as image:
        return _within(_as_rgb(ImageOps.exif_transpose(image)), fewest, most)


def _as_rgb(image: Image.Image) -> Image.Image:
    """A plain conversion would turn a 16-bit image white, and a dark drawing on nothing black."""
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _within(image: Image.Image, fewest: int, most: int) -> Image.Image:
    area = image.width * image.height
    if fewest <= area <= most:
        return image
    factor = math.sqrt((most if area > most else fewest) / area)
    return image.resize((max(1, int(image.width * factor)), max(1, int(image.height * factor))))


def _read_video(source: str, limits: Limits) -> Clip:
    try:
        import av
    except ImportError as error:
        raise InputError("vision.needs_av") from error

    @contextmanager
    def container_of(file: Any) -> Iterator[Any]:
        file.seek(0)
        with av.open(file, "r", options={"format_whitelist": _VIDEO_FORMATS}) as container:
            yield container

    with _opened(source) as file:
        with container_of(file) as container:
            total, seconds = _length(container)
        for _ in range(2):  # again if some packets turn out to hold no frame of their own
            places = _spread(total, min(limits.video_maxlen, max(1, math.floor(seconds * limits.video_fps))))
            with container_of(file) as container:
                frames, decoded = _frames_at(container, set(places), limits)
            if frames and decoded == total:
                return Clip(frames, [place * seconds / total for place in places], len(places) / seconds)
            total = decoded
    raise UnreadableError("no frames")


def _length(container: Any) -> tuple[int, float]:
    """In frames and in seconds. Packets are counted, because not every container states a number."""
    if not container.streams.video:
        raise UnreadableError("no video stream")
    stream = container.streams.video[0]
    shown = [not packet.is_discard for packet in container.demux(stream) if packet.size]
    if len(shown) < _SHARE_OF_STATED_FRAMES * stream.frames:
        raise UnreadableError(f"only {len(shown)} of its {stream.frames} frames are there")
    timed = stream.duration and stream.time_base
    return sum(shown), float(stream.duration * stream.time_base if timed else sum(shown) / stream.guessed_rate)


def _frames_at(container: Any, places: set[int], limits: Limits) -> tuple[list[Image.Image], int]:
    """And how many there are in all."""
    frames, count = [], 0
    for count, frame in enumerate(container.decode(video=0), 1):
        if count - 1 in places:
            upright = frame.to_image().rotate(frame.rotation, expand=True)
            frames.append(_within(upright, limits.video_min_pixels, limits.video_max_pixels))
    return frames, count


def _spread(total: int, most: int) -> list[int]:
    return np.linspace(0, total - 1, min(total, most)).astype(int).tolist()
