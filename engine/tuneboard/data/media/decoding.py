"""Decodes an image or a video into RGB frames.

Nothing is fetched, and no format is read that can refer to other files or run a program.
"""

import base64
import hashlib
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from tuneboard.extras import install_command
from tuneboard.messages import ExplainedError, InputError, first_line

#: A path or a data URL, or a list of those for a video's frames.
MediaSource = str | list[str]
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM")
_VIDEO_FORMATS = "mov,matroska,avi,gif,mpeg,mpegts,flv,ogg,asf"
#: A video with less than this share of the frames that it states was cut off.
_SHARE_OF_STATED_FRAMES = 0.9


class UnreadableError(Exception):
    """Raised for a file that cannot be decoded. Its text says why."""


@dataclass(frozen=True)
class Limits:
    """The settings that bound the size of images, and the size and number of a video's frames."""

    image_max_pixels: int
    image_min_pixels: int
    video_max_pixels: int
    video_min_pixels: int
    video_fps: float
    video_maxlen: int


@dataclass(frozen=True)
class Clip:
    """The sampled frames of a video. An image is a clip of one frame, and audio one with samples and no frames."""

    frames: list[Image.Image]
    #: Each frame's time in seconds.
    times: list[float]
    frames_per_second: float
    samples: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    sampling_rate: int = 0


def content_digest(source: MediaSource) -> str:
    digest = hashlib.sha256()
    for part in [source] if isinstance(source, str) else source:
        with opened(part) as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def read_clip(kind: str, source: MediaSource, limits: Limits) -> Clip:
    """Decode an image or a video. Audio is decoded by `sound.read_sound`."""
    if isinstance(source, list):
        indices = _evenly_spaced(len(source), limits.video_maxlen)
        frames = [_read_image(source[index], limits.video_min_pixels, limits.video_max_pixels) for index in indices]
        rate = limits.video_fps * len(indices) / len(source)
        return Clip(frames, [index / limits.video_fps for index in indices], rate)
    if kind == "image":
        return Clip([_read_image(source, limits.image_min_pixels, limits.image_max_pixels)], [0.0], 1.0)
    return _read_video(source, limits)


@contextmanager
def opened(source: str) -> Iterator[Any]:
    """Open a path or a data URL, and turn whatever a decoder raises into an UnreadableError."""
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


def _read_image(source: str, min_pixels: int, max_pixels: int) -> Image.Image:
    with opened(source) as file, Image.open(file, formats=_IMAGE_FORMATS) as image:
        return _resize_within(_as_rgb(ImageOps.exif_transpose(image)), min_pixels, max_pixels)


def _as_rgb(image: Image.Image) -> Image.Image:
    """Convert to RGB. Pillow alone would turn a 16-bit image white, and a transparent background black."""
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _resize_within(image: Image.Image, min_pixels: int, max_pixels: int) -> Image.Image:
    area = image.width * image.height
    if min_pixels <= area <= max_pixels:
        return image
    target = max_pixels if area > max_pixels else min_pixels
    factor = math.sqrt(target / area)
    return image.resize((max(1, int(image.width * factor)), max(1, int(image.height * factor))))


def import_av() -> Any:
    try:
        import av
    except ImportError as error:
        raise InputError("vision.needs_av", command=install_command("video")) from error
    return av


def _read_video(source: str, limits: Limits) -> Clip:
    av = import_av()

    @contextmanager
    def container_of(file: Any) -> Iterator[Any]:
        file.seek(0)
        with av.open(file, "r", options={"format_whitelist": _VIDEO_FORMATS}) as container:
            yield container

    with opened(source) as file:
        with container_of(file) as container:
            total, seconds = _length(container)
        for _ in range(2):  # again if some packets turn out to hold no frame of their own
            wanted = max(1, math.floor(seconds * limits.video_fps))
            indices = _evenly_spaced(total, min(limits.video_maxlen, wanted))
            with container_of(file) as container:
                frames, decoded = _frames_at(container, set(indices), limits)
            if frames and decoded == total:
                return Clip(frames, [index * seconds / total for index in indices], len(indices) / seconds)
            total = decoded
    raise UnreadableError("no frames")


def _length(container: Any) -> tuple[int, float]:
    """Return a video's frames and seconds. Packets are counted, because not every container states a number."""
    if not container.streams.video:
        raise UnreadableError("no video stream")
    stream = container.streams.video[0]
    shown = [not packet.is_discard for packet in container.demux(stream) if packet.size]
    if len(shown) < _SHARE_OF_STATED_FRAMES * stream.frames:
        raise UnreadableError(f"only {len(shown)} of its {stream.frames} frames are there")
    timed = stream.duration and stream.time_base
    return sum(shown), float(stream.duration * stream.time_base if timed else sum(shown) / stream.guessed_rate)


def _frames_at(container: Any, indices: set[int], limits: Limits) -> tuple[list[Image.Image], int]:
    """Return the frames at these indices, and how many frames the video has in all."""
    frames, count = [], 0
    for count, frame in enumerate(container.decode(video=0), 1):
        if count - 1 in indices:
            upright = frame.to_image().rotate(frame.rotation, expand=True)
            frames.append(_resize_within(upright, limits.video_min_pixels, limits.video_max_pixels))
    return frames, count


def _evenly_spaced(total: int, most: int) -> list[int]:
    return np.linspace(0, total - 1, min(total, most)).astype(int).tolist()
