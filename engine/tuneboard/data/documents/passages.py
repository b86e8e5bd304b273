"""Splits a document into passages: at each heading and page, and between paragraphs where a section is too long."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

#: Where a text that is too long is cut, the best place first: a line's end, a sentence's end, a space, anywhere.
_CUTS = tuple(map(re.compile, (r"(?<=\n)", r"(?<=[.!?] )|(?<=[。！？])", r"(?<= )", r"(?<=.)")))
_TABLE_HEAD = re.compile(r".*\n *\|?[ :|-]*-[ :|-]*\n")
_FENCED = re.compile(r"( *(`{3,}|~{3,}).*\n)((?s:.*))\n *\2")


@dataclass(frozen=True)
class Block:
    """A heading, paragraph, list, table or piece of code, as Markdown."""

    text: str
    kind: Literal["text", "heading", "table", "code"] = "text"
    #: For a heading, its depth from 1 and its words.
    level: int = 0
    title: str = ""
    #: Where it starts: the page in a PDF, and the line in a Markdown or text file.
    page: int | None = None
    line: int | None = None


@dataclass(frozen=True)
class Passage:
    text: str
    #: The headings that it stands under, the outermost first.
    headings: tuple[str, ...] = ()
    page: int | None = None
    line: int | None = None


def estimate_tokens(text: str) -> float:
    """Return about how many tokens a text has: one for four letters of English, or for each character of Chinese."""
    extra_bytes = len(text.encode(errors="replace")) - len(text)
    return (len(text) + 1.5 * extra_bytes) / 4


def split_passages(blocks: Iterable[Block], limit: int) -> Iterator[Passage]:
    """Yield passages of about `limit` tokens at most, which hold all of the text in order.

    A heading stays with the text after it, and does not count towards the limit.
    """
    trail: list[Block] = []
    headings: list[Block] = []
    body: list[Block] = []
    size = 0.0

    def passage() -> Passage:
        parts = [*headings, *body]
        titles = tuple(heading.title for heading in trail)
        return Passage("\n\n".join(part.text for part in parts), titles, (body or parts)[0].page, parts[0].line)

    for block in (piece for whole in blocks for piece in _pieces(whole, limit)):
        tokens = estimate_tokens(block.text)
        if body and (block.kind == "heading" or block.page != body[0].page or size + tokens > limit):
            yield passage()
            headings, body, size = [], [], 0.0
        if block.kind == "heading":
            trail = [*(outer for outer in trail if outer.level < block.level), block]
            headings.append(block)
        else:
            body.append(block)
            size += tokens
    if headings or body:
        yield passage()


def _pieces(block: Block, limit: int) -> Iterator[Block]:
    """Cut a block that is too long. Each piece of a table gets its header, and each piece of code its fences."""
    if block.kind == "heading" or estimate_tokens(block.text) <= limit:
        yield block
        return
    before, text, after = "", block.text, ""
    head = _TABLE_HEAD.match(text) if block.kind == "table" else None
    fenced = _FENCED.fullmatch(text) if block.kind == "code" else None
    if head and estimate_tokens(head[0]) < limit / 2:
        before, text = head[0], text[head.end() :]
    elif fenced and estimate_tokens(fenced[1]) < limit / 4:
        before, text, after = fenced[1], fenced[3], "\n" + fenced[2]
    room = limit - estimate_tokens(before + after)
    # Pieces of equal size, so that the last is not a few words.
    wanted = estimate_tokens(text) / math.ceil(estimate_tokens(text) / room) if text else room
    lines_before = 0
    for piece in _packed(_parts(text, room), wanted, room):
        if piece.strip():
            line = block.line and block.line + lines_before
            yield replace(block, text=before + piece.rstrip() + after, line=line)
        lines_before += piece.count("\n")


def _parts(text: str, limit: float, depth: int = 0) -> Iterator[str]:
    if estimate_tokens(text) <= limit or depth == len(_CUTS):
        yield text
        return
    for part in _CUTS[depth].split(text):
        yield from _parts(part, limit, depth + 1)


def _packed(parts: Iterable[str], wanted: float, limit: float) -> Iterator[str]:
    held: list[str] = []
    size = 0.0
    for part in parts:
        tokens = estimate_tokens(part)
        if held and (size >= wanted or size + tokens > limit):
            yield "".join(held)
            held, size = [], 0.0
        held.append(part)
        size += tokens
    yield "".join(held)
