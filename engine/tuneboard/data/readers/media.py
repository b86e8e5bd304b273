"""Pairs a row's media with the `<image>`, `<video>` and `<audio>` marks in its prompts, and finds their files."""

import base64
import hashlib
import re
import struct
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.datasets import Source
from tuneboard.config.schema import Settings
from tuneboard.data.readers.cells import cell_text, is_blank
from tuneboard.data.readers.errors import BadRow, shown
from tuneboard.data.records import Turn
from tuneboard.hub.datasets import Download
from tuneboard.messages import Message
from tuneboard.runs.attachments import MARKS, audio_data_url

_PART_KINDS = {name: kind for kind in MARKS for name in (kind, f"{kind}_url", f"input_{kind}")}
_WEB_ADDRESS = re.compile(r"(?!file:)[a-z]{2,}://", re.IGNORECASE)
#: Decoded samples lie between -1 and 1, which a lossy format overshoots a little.
_LOUDEST_SAMPLE = 4
_AU_FLOATS = 6


@dataclass(frozen=True)
class MediaFinder:
    """Finds the file of an image, a video or audio that a row names or embeds. Nothing is fetched from the web."""

    folders: Sequence[Path]
    #: This is called with every path that is looked at, whether or not it exists.
    note: Callable[[Path], None] = lambda _: None
    #: The download of a dataset from a hub, which may name no file outside it.
    download: Download | None = None
    #: This returns the folder to which embedded media is written.
    embedded_folder: Callable[[], Path] = lambda: workspace.cache() / "media"
    #: A row with any other kind of media is dropped.
    kinds: tuple[str, ...] = tuple(MARKS)

    @classmethod
    def of(cls, settings: Settings, source: Source, note: Callable[[Path], None] = lambda _: None) -> "MediaFinder":
        named = workspace.locate(settings.media_dir or settings.dataset_dir)
        beside = [] if settings.media_dir else [path.parent for path in source.files[:1]]
        media_dir = named.absolute() if settings.media_dir else None
        # A run of data_version 1 was not confined to the download, and must resume on the rows that it began with.
        download = Download.of(source, media_dir) if settings.data_version > 1 else None
        if download:
            folders = [*([media_dir] if media_dir else beside), *download.snapshots()]
            return cls(list(dict.fromkeys(path.absolute() for path in folders)), note, download)
        return cls(list(dict.fromkeys(path.absolute() for path in (named, *beside, workspace.root()))), note)

    def find(self, kind: str, value: Any) -> dict[str, Any]:
        """Return {"source": a path, "name": what messages call it}. For frames, `source` and `names` are lists."""
        if kind == "video" and isinstance(value, list) and value:
            frames = [self.find("image", frame) for frame in value]
            names = [frame["name"] for frame in frames]
            return {"source": [frame["source"] for frame in frames], "name": names[0], "names": names}
        if isinstance(value, dict) and isinstance(value.get("bytes"), bytes):
            return self._store_embedded(value["bytes"], shown(value.get("path") or kind))
        if kind == "audio" and isinstance(value, dict) and value.get("array") is not None:
            return self._store_embedded(_samples_as_file(value), shown(value.get("path") or kind))
        if kind == "audio" and isinstance(value, dict) and isinstance(value.get("data"), str):  # OpenAI's input_audio
            return self._store_embedded(_decode_data_url(audio_data_url(value["data"])), kind)
        if isinstance(value, dict):
            value = value.get("path") or value.get("url")
        if isinstance(value, bytes):
            return self._store_embedded(value, kind)
        if not isinstance(value, str) or is_blank(value):
            raise BadRow("reading.row.media_malformed", name=shown(value))
        if value.startswith("data:"):
            return self._store_embedded(_decode_data_url(value), kind)
        name = value.strip().encode(errors="replace").decode()[-200:]
        if _WEB_ADDRESS.match(value):
            raise BadRow("reading.row.media_remote", name=shown(value.partition("?")[0]))
        return {"source": self._locate(value.strip().removeprefix("file://"), name), "name": name}

    def _locate(self, written: str, name: str) -> str:
        """Return the file's path. Also try other systems' spellings: backslashes, and macOS's accents."""
        forms = [written, *(unicodedata.normalize(form, written.replace("\\", "/")) for form in ("NFC", "NFD"))]
        paths = [folder / form for folder in self.folders or [Path()] for form in dict.fromkeys(forms)]
        if self.download:
            paths = [path for path in paths if self.download.holds(path)]
            if not paths:
                raise BadRow("reading.row.media_outside", name=name)
        for path in paths:
            self.note(path)
            if file_state(path):
                return str(path)
        raise BadRow("reading.row.media_missing", name=name, folders=", ".join(map(str, self.folders)))

    def _store_embedded(self, content: bytes, name: str) -> dict[str, Any]:
        """Write media that is embedded in the data to a file in the cache, so that records stay small."""
        path = (self.embedded_folder() / hashlib.sha256(content).hexdigest()).absolute()
        if not path.is_file() or path.read_bytes() != content:
            with files.atomic_write(path) as draft:
                draft.write_bytes(content)
        self.note(path)
        return {"source": str(path), "name": name}


def file_state(path: Path) -> tuple[int, ...]:
    """Return a value that changes whenever the file's content may have, or () if there is no such file."""
    try:
        status = path.stat()
        return (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino) if path.is_file() else ()
    except (OSError, ValueError):
        return ()


def with_marks(content: Any, taken: Sequence[str]) -> tuple[Any, list[dict[str, Any]]]:
    """Return content parts as text with a mark for each file of the kinds `taken`, and a list of those media.

    Each has `kind`, `at` (its mark's index in the text) and `value`, which is None if a column names the file.
    """
    parts = content if isinstance(content, list) else [content]
    kinds = [_PART_KINDS.get(str(part.get("type"))) if isinstance(part, dict) else None for part in parts]
    kinds = [kind if kind in taken else None for kind in kinds]
    if not any(kinds):
        return content, []
    text, media = "", []
    for part, kind in zip(parts, kinds, strict=True):
        if kind:
            candidates = [part.get(key) for key in (kind, f"{kind}_url", f"input_{kind}", "url", "path")]
            value = next((candidate for candidate in candidates if not is_blank(candidate)), None)
            media.append({"kind": kind, "at": len(text), "value": value})
        text += MARKS[kind] if kind else cell_text([part], "content")
    return text, media


def attach_media(messages: list[Turn], cells: dict[str, list[Any]], finder: MediaFinder) -> list[Message]:
    """Fill in each turn's `media`, and return what had to be repaired. `cells` has the row's media files by kind."""
    prompts = [turn for turn in messages if turn["role"] != "assistant"]
    if not any(turn["role"] == "user" for turn in prompts):
        raise BadRow("reading.row.empty_prompt")
    repairs = []
    for kind in finder.kinds:
        mark, values = MARKS[kind], cells.get(kind, [])
        # In data without a column of this kind, a mark is just text.
        if kind in cells and not _marks_without_file(prompts, kind):
            _register_marks(prompts, kind)
        if values and not _marks_without_file(prompts, kind) and not any(mark in turn["content"] for turn in messages):
            first = next(turn for turn in prompts if turn["role"] == "user")
            first["content"] = mark * len(values) + first["content"]
            for media in first.get("media", ()):
                media["at"] += len(mark) * len(values)
            _register_marks([first], kind)
            repairs.append(Message("reading.repair.media_unmarked", mark=mark))
        unpaired = _marks_without_file(prompts, kind)
        if len(unpaired) != len(values):
            raise BadRow("reading.row.media_count", marks=len(unpaired), mark=mark, files=len(values))
        for media, value in zip(unpaired, values, strict=True):
            media["value"] = value
    for turn in prompts:
        for media in turn.get("media", ()):
            media.update(finder.find(media["kind"], media.pop("value")))
    return repairs


def _marks_without_file(turns: list[Turn], kind: str) -> list[dict[str, Any]]:
    return [item for turn in turns for item in turn.get("media", ()) if item["kind"] == kind and item["value"] is None]


def _register_marks(turns: list[Turn], kind: str) -> None:
    """Add an entry without a file to a turn's `media` for each mark in its text that has no entry."""
    for turn in turns:
        media = {item["at"]: item for item in turn.get("media", ())}
        for match in re.finditer(MARKS[kind], turn["content"]):
            media.setdefault(match.start(), {"kind": kind, "at": match.start(), "value": None})
        if media:
            turn["media"] = [media[at] for at in sorted(media)]


def _samples_as_file(cell: dict[str, Any]) -> bytes:
    """Return audio as the `datasets` library decodes it, an `array` and a `sampling_rate`, as an AU file of floats."""
    import numpy as np  # here, since reading text needs no package

    try:
        samples, rate = np.atleast_2d(np.asarray(cell["array"], ">f4")), int(cell["sampling_rate"])
        channels, length = samples.shape
        # Whole numbers have no known scale, and more channels than samples mean that the axes are the other way round.
        if np.abs(samples).max() <= _LOUDEST_SAMPLE and channels <= length:
            return struct.pack(">4s5I", b".snd", 24, samples.nbytes, _AU_FLOATS, rate, channels) + samples.T.tobytes()
    except (KeyError, TypeError, ValueError, OverflowError, struct.error):
        pass
    raise BadRow("audio.bad_samples")


def _decode_data_url(url: str) -> bytes:
    try:
        return base64.b64decode(url.partition(";base64,")[2], validate=True)
    except ValueError:
        raise BadRow("reading.row.media_malformed", name=shown(url)) from None
