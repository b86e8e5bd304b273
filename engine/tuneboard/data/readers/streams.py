"""Opens a file as bytes or as text, and unpacks it on the way if it is gzipped."""

import codecs
import gzip
import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from tuneboard.data.readers.errors import byte_size, check_size, check_unpacked
from tuneboard.data.records import ReadOptions
from tuneboard.hub.datasets import RemoteFile

#: Stands for bytes that are not text in the file's encoding, so that only their row is lost. No decoder produces it.
UNDECODABLE = "\udc00\udfff\udc00"
#: White space, the byte-order marks left by joining files, and the end-of-file mark of old Windows programs.
FILLER = " \t\r\n\ufeff\x1a\x00"
#: Comments, and the fence around text that was pasted from a chat.
COMMENT_STARTS = ("```", "//", "#")
#: How much of a streamed file stands for all of it, where any other file would be read whole.
HEAD_BYTES = 2**20
_MARK_UNDECODABLE = "tuneboard.mark_undecodable"

DataFile = Path | RemoteFile


class _LimitedGzip(io.RawIOBase):
    """A gzipped file that stops unpacking once it exceeds `max_unpacked_mb`."""

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        self._file = file
        self._packed = gzip.GzipFile(fileobj=file)
        self._options = options

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._packed.readinto(buffer)
        if not self._options.is_streamed:
            check_unpacked(self._packed.tell(), self._options)
        return count

    def close(self) -> None:
        self._packed.close()
        self._file.close()
        super().close()


def open_bytes(path: DataFile, options: ReadOptions) -> IO[bytes]:
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return io.BufferedReader(_LimitedGzip(path.open("rb"), options)) if gzipped else path.open("rb")


@contextmanager
def open_seekable(path: DataFile, options: ReadOptions) -> Iterator[IO[bytes]]:
    """Open a file whose index is at its end, through a temporary copy if it is gzipped."""
    with open_bytes(path, replace(options, is_streamed=False)) as stream:
        if stream.seekable():
            yield stream
            return
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(stream, unpacked)
            unpacked.seek(0)
            yield unpacked


def open_text(path: DataFile, encoding: str, options: ReadOptions) -> IO[str]:
    """Open a file as text, with a line feed for every line end and UNDECODABLE for bytes that are not text."""
    codecs.register_error(_MARK_UNDECODABLE, _mark_undecodable)
    return io.TextIOWrapper(open_bytes(path, options), encoding, errors=_MARK_UNDECODABLE)


def bounded_lines(text: IO[str], options: ReadOptions) -> Iterator[str]:
    """Yield each line, and refuse one that exceeds `max_record_mb` without reading all of it."""
    while line := text.readline(options.record_bytes + 1):
        check_size(byte_size(line), options)
        yield line


def _mark_undecodable(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return UNDECODABLE, error.end
