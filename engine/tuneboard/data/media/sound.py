"""Decodes an audio file into one channel at a model's sampling rate, and encodes such samples again.

A clip is read whole or not at all. As for video, no format is read that can refer to other files.
"""

import io
import itertools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from tuneboard.data.media.decoding import UnreadableError, import_av, opened
from tuneboard.data.records import UnusableRowError

_FORMATS = "wav,w64,mp3,flac,ogg,mov,matroska,aac,aiff,au,caf,asf,amr"
#: Encoders pad a clip at both ends. One that lacks more than this of the length that it states was cut off.
_SECONDS_OF_PADDING = 0.2
#: A program that writes WAV to a pipe does not know the size, and states about 2 or 4 GB.
_UNKNOWN_WAV_SIZE = 0x7F000000


def read_sound(source: str, name: str, rate: int, most_seconds: float) -> np.ndarray:
    """Return the mean of the file's channels, shape [samples]. A clip that is too long is refused, and never cut."""
    av = import_av()
    with opened(source) as file:
        _require_whole_wav(file)
        with av.open(file, "r", options={"format_whitelist": _FORMATS}, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise UnreadableError("no audio stream")
            stated, pieces, count = _stated_seconds(container), [np.zeros(0, np.float32)], 0
            for piece in _resampled(container, rate):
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


def _resampled(container: Any, rate: int) -> Iterator[np.ndarray]:
    # The channels are averaged here, because FFmpeg's own mix of two equal ones is 3 dB louder than either.
    resampler = import_av().AudioResampler("flt", rate=rate)
    for frame in itertools.chain(container.decode(audio=0), [None]):  # None flushes the resampler
        for piece in resampler.resample(frame):
            yield piece.to_ndarray().reshape(piece.samples, -1).mean(1)


def _stated_seconds(container: Any) -> float:
    """Return the length in the file's header, or 0 where FFmpeg has none, or only guesses it from the bit rate."""
    stream, form = container.streams.audio[0], container.format.name
    has_header = form.startswith(("flac", "mov", "aiff")) or (form == "mp3" and stream.start_time)
    return float(stream.duration * stream.time_base) if has_header and stream.duration else 0.0


def _require_whole_wav(file: Any) -> None:
    """Refuse an empty file, and a WAV file that was cut off, of which FFmpeg would read what is there."""
    header, size = file.read(8), file.seek(0, os.SEEK_END)
    file.seek(0)
    if not size:
        raise UnreadableError("the file is empty")
    stated = int.from_bytes(header[4:], "little")
    if header.startswith(b"RIFF") and size < stated < _UNKNOWN_WAV_SIZE:
        raise UnreadableError(f"only {size} of its {stated + 8} bytes are there")
