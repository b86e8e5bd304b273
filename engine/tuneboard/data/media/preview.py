"""Makes an example's images, videos and audio small enough to show on a page."""

import base64
import io
import re
from collections.abc import Sequence
from typing import Any

from PIL import Image

from tuneboard.data.media.sound import encode_sound
from tuneboard.data.tokens import Picture, Tokens

_SIDE, _MOST_PICTURES, _MOST_FRAMES = 192, 12, 4


def previews(pictures: Sequence[Picture]) -> list[dict[str, Any]]:
    """Return for each picture its `name`, `kind`, `tokens` and `frames`, and `thumbnails` as data URLs.

    Audio has its `seconds` instead, and as `sound` a data URL of what the model hears.
    """
    return [_preview(picture) for picture in pictures[:_MOST_PICTURES]]


def collapse_placeholders(text: str, tokens: Tokens) -> str:
    """Replace each run of one placeholder with that placeholder and a count."""
    for token in {picture.processor.tokens[picture.kind] for picture in tokens.pictures}:
        text = re.sub(f"({re.escape(token)}){{2,}}", lambda run: f"{run[1]}×{len(run[0]) // len(run[1])}", text)
    return text


def _preview(picture: Picture) -> dict[str, Any]:
    clip = picture.processor.clip(picture)
    facts = {"name": picture.name, "kind": picture.kind, "tokens": picture.end - picture.start}
    if picture.kind == "audio":
        sound = base64.b64encode(encode_sound(clip.samples, clip.sampling_rate, "mp3")).decode()
        seconds = round(len(clip.samples) / clip.sampling_rate, 1)
        return {**facts, "seconds": seconds, "sound": f"data:audio/mpeg;base64,{sound}"}
    frames = clip.frames
    shown = sorted({round(number * (len(frames) - 1) / (_MOST_FRAMES - 1)) for number in range(_MOST_FRAMES)})
    return {**facts, "frames": len(frames), "thumbnails": [_thumbnail(frames[number]) for number in shown]}


def _thumbnail(frame: Image.Image) -> str:
    frame.thumbnail((_SIDE, _SIDE))
    encoded = io.BytesIO()
    frame.save(encoded, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
