"""Builds a chat message with images, videos and audio, in the form that a dataset's turns have."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

#: The placeholder that stands for each kind of file in a message's text.
MARKS = {"image": "<image>", "video": "<video>", "audio": "<audio>"}
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".flv", ".ogv", ".wmv")
AUDIO_SUFFIXES = (
    *(".wav", ".mp3", ".m4a", ".aac", ".flac", ".ogg", ".oga", ".opus"),
    *(".mka", ".weba", ".aif", ".aiff", ".au", ".wma", ".amr"),
)


def kind_of(path: Path) -> str:
    suffix = path.suffix.lower()
    return "video" if suffix in VIDEO_SUFFIXES else "audio" if suffix in AUDIO_SUFFIXES else "image"


def audio_data_url(data: str) -> str:
    """Return the `data` of OpenAI's `input_audio` part, which is bare base64 or already a data URL, as a data URL."""
    return data if data.startswith("data:") else f"data:;base64,{data}"


def user_turn(text: str, files: Sequence[tuple[str, Path]] = ()) -> dict[str, Any]:
    """Return a user's turn with these files, each given as its kind and its path.

    Each file takes the next placeholder of its kind in the text. Files without one get theirs in front of the text.
    """
    unused = {kind: [match.start() for match in re.finditer(mark, text)] for kind, mark in MARKS.items()}
    prefix = ""
    in_prefix: list[dict[str, Any]] = []
    in_text: list[dict[str, Any]] = []
    for kind, path in files:
        item: dict[str, Any] = {"kind": kind, "source": str(path.absolute()), "name": path.name}
        if unused[kind]:
            in_text.append({**item, "at": unused[kind].pop(0)})
        else:
            in_prefix.append({**item, "at": len(prefix)})
            prefix += MARKS[kind]
    for item in in_text:
        item["at"] += len(prefix)
    media = sorted([*in_prefix, *in_text], key=lambda item: item["at"])
    turn = {"role": "user", "content": prefix + text}
    return {**turn, "media": media} if media else turn
