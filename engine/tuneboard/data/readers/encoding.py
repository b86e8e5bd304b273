"""Chooses the encoding in which a text file is read, and refuses a file that it would garble."""

import codecs
import io
import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator

from tuneboard.data.readers.errors import Notify, shown
from tuneboard.data.readers.streams import HEAD_BYTES, DataFile, open_bytes
from tuneboard.data.records import ReadOptions
from tuneboard.messages import InputError, Message

#: These are written in ASCII, so chardet would take a formula such as `a~{bc~}` for a sign of them.
_NEVER_DETECTED = ("hz", "utf-7")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
#: A closing brace also ends a line, because a JSON file may have all of its rows on one.
_LINE = re.compile(rb"[^\r\n}]+")
#: ftfy is slow, and a wrong code page shows in the first lines that are not ASCII.
_LINES_FOR_FTFY = 1000


def choose_encoding(path: DataFile, file: str, given: str | None, options: ReadOptions, notify: Notify) -> str:
    """Return the encoding that was given, or else what chardet detects, and name any that is not UTF-8."""
    if not given:
        return _detect(path, file, options, notify)
    if codecs.lookup(given).name.startswith("utf-8"):
        return "utf-8-sig"  # unlike utf-8, it skips a byte-order mark
    notify(Message("reading.encoding_given", file=file, encoding=given))
    return given


def _detect(path: DataFile, file: str, options: ReadOptions, notify: Notify) -> str:
    """Detect the encoding, with the whole file in memory, or the start of one that is streamed."""
    import chardet

    with open_bytes(path, options) as stream, io.BytesIO() as buffer:
        if options.is_streamed:
            buffer.write(stream.read(HEAD_BYTES))
        else:
            shutil.copyfileobj(stream, buffer)  # read() would hold a gzipped file's content twice
        data = buffer.getvalue()
        if stream.read(1):
            return _unicode_encoding(data, file)
    evidence = _without_ascii_lines(data)
    encoding = chardet.detect(
        evidence,
        max_bytes=len(evidence) or 1,
        prefer_superset=True,
        compat_names=False,
        exclude_encodings=_NEVER_DETECTED,
    )["encoding"]

    if options.data_version == 1:
        # A stored run is never refused, and must get the rows that it had: it read damaged UTF-8 as UTF-8.
        return encoding if encoding and not _is_damaged_utf8(data, encoding) else "utf-8"
    if encoding is None:
        raise InputError("reading.not_text", file=file)
    garbled = _first_garbled_line(data, encoding)
    if garbled:
        line = data.count(b"\n", 0, garbled.start()) + 1
        text = _excerpt(garbled[0], encoding)
        raise InputError("reading.garbled", file=file, encoding=encoding, line=line, text=text)
    sample = next(_code_page_lines(data, encoding), None)
    if sample:  # a code page is a guess, which the user can check by its letters
        notify(Message("reading.encoding_guessed", file=file, encoding=encoding, text=_excerpt(sample[0], encoding)))
    elif encoding.startswith(("utf-16", "utf-32", "iso2022")):
        notify(Message("reading.encoding_given", file=file, encoding=encoding))
    return encoding


def _unicode_encoding(head: bytes, file: str) -> str:
    """Return the encoding of a file of which only the start is known, or refuse to guess at a code page.

    A later row that does not decode is then dropped and counted, where a wrong code page would garble it unnoticed.
    """
    encoding = json.detect_encoding(head)  # by a byte-order mark, or by where the NULs are
    try:
        codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeDecodeError:
        raise InputError("stream.needs_encoding", file=file) from None
    if encoding == "utf-8" and b"\x1b$" in head:  # ISO-2022 is written in ASCII
        raise InputError("stream.needs_encoding", file=file)
    return encoding


def _without_ascii_lines(data: bytes) -> bytes:
    """Return the lines that tell encodings apart. chardet scores only its first 16 KB, which ASCII would use up."""
    # UTF-16 and UTF-32, which have NULs, cannot be split into lines as bytes.
    first = None if data.isascii() or b"\0" in data else _NOT_ASCII.search(data)
    if not first:
        return data
    with io.BytesIO(data) as lines, io.BytesIO() as evidence:
        lines.seek(max(data.rfind(end, 0, first.start()) for end in (b"\r", b"\n", b"}")) + 1)
        evidence.writelines(line for line in lines if not line.isascii())
        return evidence.getvalue()


def _first_garbled_line(data: bytes, encoding: str) -> re.Match[bytes] | None:
    """Return a line that comes out garbled, as a UTF-8 file's do if one of its rows is in Windows-1252."""
    for count, line in enumerate(_code_page_lines(data, encoding)):
        # Deep in a file, only a row that was pasted from UTF-8 is worth ftfy's time.
        if count < _LINES_FOR_FTFY or _is_utf8(line[0]):
            from ftfy.badness import is_bad

            if is_bad(line[0].decode(encoding, errors="replace")):
                return line
    # ftfy knows what UTF-8 looks like in the common code pages, but chardet may name a rare one, such as cp737.
    if _is_damaged_utf8(data, encoding):
        return next(line for line in _code_page_lines(data, encoding) if _is_utf8(line[0]))
    return None


def _code_page_lines(data: bytes, encoding: str) -> Iterator[re.Match[bytes]]:
    """Yield the lines that a wrong code page could garble.

    A file in UTF-8, UTF-16 or UTF-32 has none: any mojibake in it is what the file says, as in scraped text.
    """
    if not encoding.startswith("utf") and not data.isascii():
        yield from (line for line in _LINE.finditer(data) if not line[0].isascii())


def _is_damaged_utf8(data: bytes, encoding: str) -> bool:
    """Say whether at least half of those lines are valid UTF-8, which text in a code page seldom is by chance."""
    counts = Counter(_is_utf8(line[0]) for line in _code_page_lines(data, encoding))
    return counts[True] >= max(1, counts[False])


def _is_utf8(line: bytes) -> bool:
    try:
        line.decode()
    except UnicodeDecodeError:
        return False
    return True


def _excerpt(line: bytes, encoding: str) -> str:
    first_non_ascii = next(index for index, byte in enumerate(line) if byte > 127)
    return shown(line[max(0, first_non_ascii - 20) :].decode(encoding, errors="replace"))
