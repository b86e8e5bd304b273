"""A chat message with images and videos, in the form that a dataset's turns have."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

MARKS = {"image": "<image>", "video": "<video>"}
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".flv", ".ogv", ".wmv")


def kind_of(path: Path) -> str:
    return "video" if path.suffix.lower() in VIDEO_SUFFIXES else "image"


def user_turn(text: str, files: Sequence[tuple[str, Path]] = ()) -> dict[str, Any]:
    """Each file, with its kind, takes the next mark of that kind. Those without a mark go before the text."""
    free = {kind: [match.start() for match in re.finditer(mark, text)] for kind, mark in MARKS.items()}
    places = [free[kind].pop(0) if free[kind] else None for kind, _ in files]
    shift = sum(len(MARKS[kind]) for (kind, _), place in zip(files, places, strict=True) if place is None)
    opening, media = "", []
    for (kind, path), place in zip(files, places, strict=True):
        at = len(opening) if place is None else shift + place
        opening += MARKS[kind] if place is None else ""
        media.append({"kind": kind, "source": str(path.absolute()), "name": path.name, "at": at})
    turn = {"role": "user", "content": opening + text}
    return {**turn, "media": sorted(media, key=lambda own: own["at"])} if media else turn
