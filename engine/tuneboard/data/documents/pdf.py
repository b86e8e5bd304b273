"""Finds the blocks of a PDF.

PDFium gives the characters in reading order, each with its place and its font. A PDF does not say what is a heading,
a paragraph or a running header, so those are told from sizes and gaps.
"""

import ctypes
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from tuneboard.data.documents.passages import Block
from tuneboard.messages import InputError

#: PDFium puts one of these in place of a hyphen and the line break after it.
_LINE_END_HYPHENS = "\x02\ufffe"
_LINE = re.compile(f"[^\\r\\n{_LINE_END_HYPHENS}]+[{_LINE_END_HYPHENS}]?")
#: Ligatures, and the radicals that some programs write for the Chinese characters that look like them.
_LOOK_ALIKES = re.compile("[\ufb00-\ufb06\u2f00-\u2fdf]")
_NO_SPACES = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_LIST_ITEM = re.compile(r"[•◦▪●■–*-] |\(?\d{1,2}[.)] ")
_PAGE_NUMBER = re.compile(r"\W*(page )?(#|[ivx]+)( ?(/|of) ?#)?\W*|第 ?# ?页", re.IGNORECASE)
_SENTENCE_ENDS = tuple('.!?:。！？："”')
#: The share of a page's height, at its top and at its bottom, in which a header or a footer may stand.
_MARGIN = 0.12
_LONGEST_HEADING = 120
#: A page with a picture and fewer characters than this is a scan, perhaps with a stamp on it.
_FEWEST_CHARACTERS = 20


@dataclass(frozen=True)
class _Line:
    text: str
    page: int
    #: In points, from the page's lower left corner. `y` is the baseline.
    left: float
    right: float
    y: float
    size: float
    is_bold: bool
    is_code: bool
    #: Whether wide gaps divide it into cells.
    is_row: bool
    is_in_margin: bool


def pdf_blocks(path: Path) -> tuple[list[Block], list[int]]:
    """Return the blocks, and the numbers of the pages that are pictures or whose text cannot be read."""
    try:
        document = pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise InputError("documents.encrypted") from error
        raise
    pages, scanned = [], []
    with closing(document):
        for number in range(1, len(document) + 1):
            with closing(document[number - 1]) as page:
                lines = list(_lines(page, number))
                is_scan = _is_scan(page, lines)
            pages.append([] if is_scan else lines)
            scanned += [number] * is_scan
    if not any(pages):
        return [], scanned
    sizes: Counter[float] = Counter()
    for line in (line for lines in pages for line in lines):
        sizes[line.size] += 1 if line.is_code or line.is_row else len(line.text)
    body_size = sizes.most_common(1)[0][0]
    return list(_Layout(_without_running_text(pages, body_size), body_size).blocks()), scanned


def _is_scan(page: pdfium.PdfPage, lines: list[_Line]) -> bool:
    text = "".join(line.text for line in lines)
    # A font without a table of its characters gives control codes or private ones.
    unreadable = sum(unicodedata.category(character) in ("Cc", "Co") or character == "\ufffd" for character in text)
    if 3 * unreadable > len(text):
        return True
    return len(text) < _FEWEST_CHARACTERS and any(True for _ in page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE]))


def _lines(page: pdfium.PdfPage, number: int) -> Iterator[_Line]:
    _, bottom, _, top = page.get_bbox()
    with closing(page.get_textpage()) as characters:
        codes = (pdfium_c.FPDFText_GetUnicode(characters, index) for index in range(characters.count_chars()))
        text = "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)
        for line in _LINE.finditer(text):
            words = list(re.compile(r"\S+").finditer(text, *line.span()))
            if not words:
                continue
            ends = words[0].start(), words[-1].end() - 1
            samples = (*ends, words[len(words) // 2].start())
            size, y = max(_size_and_baseline(characters, index) for index in samples)
            fonts = [_font_name(characters, index) for index in samples]
            is_code = all(re.search("mono|courier|consol|menlo|cmtt", font) for font in fonts)
            parts = [words[0][0]]
            for before, word in pairwise(words):
                gap = _box(characters, word.start())[0] - _box(characters, before.end() - 1)[2]
                parts += [" | " if gap > 1.2 * size and not is_code and _is_cell(parts) else " ", word[0]]
            yield _Line(
                _plain("".join(parts)),
                number,
                left=_box(characters, ends[0])[0],
                right=_box(characters, ends[1])[2],
                y=y,
                size=size,
                is_bold=all(re.search("bold|black|cmbx", font) for font in fonts),
                is_code=is_code,
                is_row=" | " in parts,
                is_in_margin=min(y - bottom, top - y) < _MARGIN * (top - bottom),
            )


def _is_cell(parts: list[str]) -> bool:
    """Say whether these words can be a table's cell. A bullet or a section's number also has a gap after it."""
    return len(parts) > 1 or not re.fullmatch(r"\W|\d+[.)]|\d+(\.\d+)+\.?", parts[0])


def _box(characters: pdfium.PdfTextPage, index: int) -> tuple[float, ...]:
    return tuple(characters.get_charbox(index, loose=True))


def _size_and_baseline(characters: pdfium.PdfTextPage, index: int) -> tuple[float, float]:
    matrix, x, y = pdfium_c.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    pdfium_c.FPDFText_GetMatrix(characters, index, matrix)
    pdfium_c.FPDFText_GetCharOrigin(characters, index, x, y)
    size = abs(pdfium_c.FPDFText_GetFontSize(characters, index) * complex(matrix.c, matrix.d))
    return max(1.0, round(2 * size) / 2), y.value


def _font_name(characters: pdfium.PdfTextPage, index: int) -> str:
    name = ctypes.create_string_buffer(256)
    pdfium_c.FPDFText_GetFontInfo(characters, index, name, len(name), None)
    return name.value.decode(errors="replace").lower()


def _plain(text: str) -> str:
    text = text.encode("utf-16", errors="surrogatepass").decode("utf-16", errors="replace")
    text = re.sub(f"[{_LINE_END_HYPHENS}]", "-", text).replace("\uf0b7", "•")  # That is the bullet in Word's lists.
    return _LOOK_ALIKES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def _without_running_text(pages: list[list[_Line]], body_size: float) -> list[_Line]:
    """Leave out page numbers, and the lines that several pages have in the same place in a margin."""

    def pattern(line: _Line) -> tuple[str, int]:
        return re.sub(r"\d+", "#", line.text), round(line.y / 4)

    def stands_apart(line: _Line, page: list[_Line]) -> bool:
        """The first line of the text may reach into the margin, but has the next one close by."""
        return not any(not other.is_in_margin and abs(other.y - line.y) < 2 * body_size for other in page)

    candidates = {
        line
        for page in pages
        for line in page
        if line.is_in_margin and line.size <= 1.1 * body_size and stands_apart(line, page)
    }
    seen = Counter(found for found, _ in {(pattern(line), line.page) for line in candidates})
    enough = 3 if len(pages) > 3 else 2
    running = {line for line in candidates if seen[pattern(line)] >= enough or _PAGE_NUMBER.fullmatch(pattern(line)[0])}
    # A short chapter's header is seldom repeated, but stands where the others do and has the page's number.
    heights = {pattern(line)[1] for line in running}
    running |= {line for line in candidates if pattern(line)[1] in heights and re.search(r"^\d|\d$", line.text)}
    lines = [line for page in pages for line in page]
    return [line for line in lines if line not in running] or lines


class _Layout:
    """Groups a document's lines into blocks."""

    def __init__(self, lines: list[_Line], body_size: float) -> None:
        self._lines = lines
        self._body_size = body_size
        steps = [(above.y - below.y) / below.size for above, below in pairwise(lines) if below.size == body_size]
        usual = sorted(step for step in steps if step > 0.5)
        #: The distance between the lines of a paragraph, in font sizes.
        self._spacing = min(usual[len(usual) // 4], 2.0) if usual else 1.2
        self._heading_sizes = sorted({line.size for line in lines if self._is_large(line)}, reverse=True)
        self._words = {word for line in lines for word in re.findall(r"\w+", line.text.lower())}
        self._mostly_bold = median_low([line.is_bold for line in lines])

    def blocks(self) -> Iterator[Block]:
        group = self._lines[:1]
        for above, line in pairwise(self._lines):
            if not self._continues(above, line):
                yield self._block(group)
                group = []
            group.append(line)
        yield self._block(group)

    def _is_large(self, line: _Line) -> bool:
        return line.size > 1.1 * self._body_size

    def _continues(self, above: _Line, line: _Line) -> bool:
        if (above.size, above.is_bold, above.is_code) != (line.size, line.is_bold, line.is_code):
            return above.is_row and line.is_row and above.page == line.page
        step = (above.y - line.y) / line.size
        if above.page != line.page or step < -1:  # A sentence may go on in the next page or column.
            is_cut = not above.text.endswith(_SENTENCE_ENDS) and not (above.is_row or line.is_row or line.is_code)
            return is_cut and (line.text[0].islower() or bool(_NO_SPACES.match(line.text) and len(above.text) > 20))
        return step < (3 if line.is_code or (above.is_row and line.is_row) else 1.25 * self._spacing)

    def _block(self, lines: list[_Line]) -> Block:
        first = lines[0]
        if first.is_code:
            margin, letter = min(line.left for line in lines), 0.6 * first.size
            code = "\n".join(" " * round((line.left - margin) / letter) + line.text for line in lines)
            return Block(code, page=first.page)
        text = self._joined(lines)
        stands_out = first.is_bold and not self._mostly_bold and not first.is_row and not text.endswith(_SENTENCE_ENDS)
        if len(text) > _LONGEST_HEADING or not (self._is_large(first) or stands_out):
            return Block(text, page=first.page)
        title = " ".join(text.replace(" | ", " ").split())
        level = min(6, 1 + sum(size > first.size for size in self._heading_sizes))
        return Block(f"{'#' * level} {title}", "heading", level, title, first.page)

    def _joined(self, lines: list[_Line]) -> str:
        """Join the lines that ended only because they were full."""
        width = max(line.right - line.left for line in lines)
        parts = [lines[0].text]
        for above, line in pairwise(lines):
            has_no_spaces = _NO_SPACES.match(above.text[-1]) or _NO_SPACES.match(line.text)
            is_full = above.right - above.left > max(0.8 * width, 15 * above.size)
            broken = re.search(r"(\w+)-\n(\w+)", f"{above.text}\n{line.text}")
            if (above.is_row and not line.text[0].islower()) or line.is_row or _LIST_ITEM.match(line.text):
                parts.append("\n")
            elif broken:  # The hyphen may belong to the word, so it stays unless the document also does without it.
                is_one_word = (broken[1] + broken[2]).lower() in self._words
                parts[-1] = parts[-1][:-1] if is_one_word else parts[-1]
            elif is_full or line.text[0].islower():
                parts.append("" if has_no_spaces else " ")
            else:
                parts.append("\n")
            parts.append(line.text)
        return "".join(parts)
