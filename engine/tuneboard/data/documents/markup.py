"""Finds the blocks of Markdown and plain text. HTML and Word files are turned into Markdown first."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import mammoth
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from markdownify import MarkdownConverter

from tuneboard.data.documents.passages import Block
from tuneboard.data.readers.errors import check_unpacked
from tuneboard.data.records import ReadOptions

_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*\n(?:.*\n)*?(?:---|\.\.\.)(?:\n|$)")
_KINDS: dict[str, Any] = {"table_open": "table", "fence": "code"}
#: What a browser does not show, and what a site repeats on each of its pages.
_NOT_CONTENT = (
    "script, style, title, template, noscript, svg, nav, button, select, [hidden], [role=navigation], [role=banner], "
    "[role=contentinfo], body > footer, body > header:not(:has(h1)), a.headerlink"
)
_WORD_STYLES = "p.Title => h1:fresh\np[style-name='Title'] => h1:fresh"


def markdown_blocks(text: str) -> Iterator[Block]:
    """Yield each block as it is written. Front matter and horizontal rules are left out."""
    front_matter = _FRONT_MATTER.match(text)
    if front_matter:  # Blank lines take its place, so that the lines keep their numbers.
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]
    lines = text.split("\n")
    tokens = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"]).parse(text)
    for token, following in pairwise([*tokens, None]):
        if not token or token.level or not token.map or token.type == "hr":
            continue
        start, end = token.map
        written = "\n".join(lines[start:end]).rstrip()
        if token.type == "heading_open" and following:
            yield Block(written, "heading", int(token.tag[1]), following.content, line=start + 1)
        elif written:
            yield Block(written, _KINDS.get(token.type, "text"), line=start + 1)


def html_blocks(html: str) -> Iterator[Block]:
    page = BeautifulSoup(re.sub(r"^\s*<\?xml[^>]*>", "", html) + "<br>", "lxml")  # Bare text draws a warning.
    for element in page.select(_NOT_CONTENT):
        element.extract()
    for cell in page.select("td:has(table), td:has(h1, h2, h3)"):  # Such a table lays the page out.
        table = cell.find_parent("table")
        parts = table.select(":scope > tr, :scope > * > tr, :scope > tr > td, :scope > * > tr > td") if table else []
        for part in (table, *parts) if table and cell.name == "td" else ():
            part.name = "div"
    for image in page.select("img"):
        image.replace_with(str(image.get("alt") or ""))
    for power in page.select("sup"):  # Otherwise 10<sup>3</sup> would read as 103.
        power.insert(0, "^")
    converter = MarkdownConverter(
        heading_style="ATX",
        bullets="-",
        strip=["a"],
        table_infer_header=True,
        escape_asterisks=False,
        escape_underscores=False,
    )
    contents = page.select("main, [role=main]")
    markdown = converter.convert_soup(contents[0] if len(contents) == 1 else page)
    return (replace(block, line=None) for block in markdown_blocks("\n" + markdown))


def word_blocks(path: Path, options: ReadOptions) -> Iterator[Block]:
    """Yield the body and the notes, with tracked changes accepted. Headers, footers and comments are left out."""
    with path.open("rb") as file:
        check_unpacked(sum(part.file_size for part in zipfile.ZipFile(file).infolist()), options)
        converted = mammoth.convert_to_html(file, style_map=_WORD_STYLES, convert_image=lambda _: [])
    return html_blocks(converted.value)
