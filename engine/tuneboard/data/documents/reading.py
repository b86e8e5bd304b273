"""Reads one document into passages, or says why it is skipped."""

from collections.abc import Iterator
from pathlib import Path

from tuneboard.config.datasets import DOCUMENT_SUFFIXES, Source
from tuneboard.data.documents.markup import html_blocks, markdown_blocks, word_blocks
from tuneboard.data.documents.passages import Block, Passage, split_passages
from tuneboard.data.documents.pdf import pdf_blocks
from tuneboard.data.readers.encoding import choose_encoding
from tuneboard.data.readers.errors import BadRow, LimitExceeded, Notify, NumberedRow, listed
from tuneboard.data.readers.streams import FILLER, UNDECODABLE, open_text
from tuneboard.data.records import ReadOptions
from tuneboard.messages import InputError, Message, first_line

#: The size of a passage for pre-training. It leaves room under the default `cutoff_len` for a wasteful tokenizer.
TRAINING_TOKENS = 1000
#: Word keeps a file that has a password in this container, as it did every file before 2007.
_OLE = b"\xd0\xcf\x11\xe0"


def read_passages(
    path: Path, source: Source, options: ReadOptions, limit: int, notify: Notify
) -> list[Passage] | Message:
    """Return the file's passages of about `limit` tokens at most, or the reason why it has none."""
    try:
        blocks = _blocks(path, source, options, notify)
    except InputError as error:
        return error.message
    except LimitExceeded as exceeded:
        return Message(exceeded.key, file=source.file_name(path), row=1, limit=exceeded.limit)
    except Exception as error:  # PDFium, zipfile and the parsers report damage with many unrelated classes
        return Message("documents.broken", reason=first_line(error).rstrip("."))
    return list(split_passages(blocks, limit)) or Message("documents.empty")


def document_rows(path: Path, source: Source, options: ReadOptions, notify: Notify) -> Iterator[NumberedRow]:
    """Yield a row for each passage. A file that is skipped counts as one row that is dropped."""
    passages = read_passages(path, source, options, TRAINING_TOKENS, notify)
    if isinstance(passages, Message):
        notify(Message("documents.skipped", file=source.file_name(path), reason=passages))
        yield None, BadRow(passages.key, **passages.values)
        return
    for passage in passages:
        yield (
            passage.line,
            {"text": passage.text, "file": source.file_name(path)} | ({"page": passage.page} if passage.page else {}),
        )


def _blocks(path: Path, source: Source, options: ReadOptions, notify: Notify) -> list[Block]:
    file, suffix = source.file_name(path), path.suffix.lower()
    if suffix not in DOCUMENT_SUFFIXES:
        raise InputError("documents.other_format")
    with path.open("rb") as stream:
        start = stream.read(8)
    if not start:
        return []
    if suffix == ".pdf" or start.startswith(b"%PDF-"):
        blocks, scanned = pdf_blocks(path)
        if scanned and not blocks:
            raise InputError("documents.scanned")
        if scanned:
            notify(Message("documents.scanned_pages", file=file, pages=listed(scanned)))
        return blocks
    if start.startswith(_OLE):
        raise InputError("documents.locked_word")
    if suffix == ".docx":
        return list(word_blocks(path, options))
    encoding = choose_encoding(path, file, source.entry.get("encoding") or options.encoding, options, notify)
    with open_text(path, encoding, options) as stream:
        text = stream.read().replace("\ufeff", "").rstrip(FILLER)
    if UNDECODABLE in text:
        raise InputError(
            "documents.undecodable", encoding=encoding, line=text.count("\n", 0, text.find(UNDECODABLE)) + 1
        )
    return list(html_blocks(text) if suffix in (".html", ".htm") else markdown_blocks(text))
