"""Decodes an audio file into one channel at a model's sampling rate, and encodes such samples again.

A clip is read whole or not at all. As for video, no format is read that can refer to other files.
"""

import io
import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from tuneboard.data.media.decoding import UnreadableError, import_av, opened
from tuneboard.data.records import UnusableRowError

_FORMATS = "wav,mp3,flac,ogg,mov,matroska,aac,aiff,au,asf,amr"
#: Encoders pad a clip at both ends. One that lacks more than this of the length that it states was cut off.
_SECONDS_OF_PADDING = 0.2
#: A program that writes WAV to a pipe does not know the size, and states about 2 or 4 GB.
_UNKNOWN_WAV_SIZE = 0x7F000000
_LONGEST_OGG_PAGE = 2**16


def read_sound(source: str, name: str, rate: int, most_seconds: float) -> np.ndarray:
    """Return the mean of the file's channels, shape [samples]. A clip that is too long is refused, and never cut."""
    av = import_av()
    with opened(source) as file:
        _require_whole(file)
        try:
            container = av.open(file, "r", options={"format_whitelist": _FORMATS}, metadata_errors="ignore")
        except av.ArgumentError as error:
            raise UnreadableError(f"not one of {_FORMATS.replace(',', ', ')}") from error
        with container:
            if not container.streams.audio:
                raise UnreadableError("no audio stream")
            stated, pieces, count = _stated_seconds(container), [np.zeros(0, np.float32)], 0
            for piece in _resampled(container, rate, knows_length=bool(stated)):
                pieces.append(piece)
                count += len(piece)
                if count > (most_seconds + 1) * rate:  # The rest may be hours long.
                    break
            samples = np.concatenate(pieces)
            if stated and container.format.name.startswith("mov") and count / rate < stated + _SECONDS_OF_PADDING:
                samples = samples[: round(stated * rate)]  # AAC fills its last frame up with silence.
    seconds = len(samples) / rate
    if seconds > most_seconds:
        raise UnusableRowError("audio.too_long", name=name, seconds=f"{max(seconds, stated):.2f}", most=most_seconds)
    if seconds < stated - _SECONDS_OF_PADDING:
        raise UnreadableError(f"only {seconds:.1f} of its {stated:.1f} seconds are there")
    if not np.isfinite(samples).all():
        raise UnreadableError("some samples are not numbers")
    return samples


def encode_sound(samples: np.ndarray, rate: int, form: str) -> bytes:
    """Return the samples as a "wav" file, or as a small "mp3" file."""
    av, file = import_av(), io.BytesIO()
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = rate
    with av.open(file, "w", format=form) as container:
        stream = container.add_stream({"wav": "pcm_s16le", "mp3": "mp3"}[form], rate, layout="mono", bit_rate=32000)
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


def _resampled(container: Any, rate: int, knows_length: bool) -> Iterator[np.ndarray]:
    """Yield the samples piece by piece. Junk, which many an MP3 ends in, is skipped only if a loss would show."""
    av = import_av()
    resampler = av.AudioResampler("flt", rate=rate)

    def mixed(frame: Any) -> Iterator[np.ndarray]:
        # FFmpeg's own mix of two equal channels is 3 dB louder than either.
        return (piece.to_ndarray().reshape(piece.samples, -1).mean(1) for piece in resampler.resample(frame))

    for packet in container.demux(audio=0):
        with suppress(av.InvalidDataError) if knows_length else nullcontext():
            for frame in packet.decode():
                yield from mixed(frame)
    yield from mixed(None)  # what the resampler has held back


def _stated_seconds(container: Any) -> float:
    """Return the length that the file states, or 0 where FFmpeg has none, or only guesses it from the bit rate."""
    stream, form = container.streams.audio[0], container.format.name.partition(",")[0]
    if form == "matroska" and len(container.streams) == 1:
        return float((container.duration or 0) / import_av().time_base)
    is_stated = form in ("flac", "mov", "aiff", "ogg", "au") or (form == "mp3" and stream.start_time)
    return float(stream.duration * stream.time_base) if is_stated and stream.duration else 0.0


def _require_whole(file: Any) -> None:
    """Refuse an empty file, and a WAV or Ogg file that was cut off, for which FFmpeg states the length that is left."""
    header, size = file.read(8), file.seek(0, os.SEEK_END)
    if not size:
        raise UnreadableError("the file is empty")
    stated = int.from_bytes(header[4:], "little")
    if header.startswith(b"RIFF") and size < stated < _UNKNOWN_WAV_SIZE:
        raise UnreadableError(f"only {size} of its {stated + 8} bytes are there")
    if header.startswith(b"OggS"):
        file.seek(max(0, size - _LONGEST_OGG_PAGE))
        page = b"".join(file.read().rpartition(b"OggS\0")[1:])
        # A page has a header of 27 bytes that ends in its number of segments, a byte for the size of each, and those.
        if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
            raise UnreadableError("its end is missing")
    file.seek(0)
