"""A finished run's answers: the page of them that the address asks for, with their differences marked."""

import difflib
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from tuneboard.runs import results
from tuneboard.runs.run import Run
from tuneboard_locales import translate
from tuneboard_webui import paths
from tuneboard_webui.components.view import Call

PAGE_ROWS = 25
_CELL_CHARACTERS = 1200
#: A word, or any other single character. In scripts without spaces each character is a word.
_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|.", re.DOTALL)
#: Some text, and whether it is marked as different.
Pieces = list[tuple[str, bool]]


@dataclass(frozen=True)
class Answers:
    rows: list[dict[str, Any]]
    start: int
    total: int
    #: The value and the label of each filter that means something for these answers.
    filters: list[tuple[str, str]]
    page_rows: int = PAGE_ROWS


def shown_answers(call: Call, run: Run, scores: dict[str, Any]) -> Answers | None:
    path, chosen, search = _selection(call, run)
    if not scores or not path.is_file():
        return None
    changed_at, start = path.stat().st_ctime_ns, call.number("@page")
    counts = _counts(path, changed_at)
    if not counts["all"]:
        return None
    marks = ("right", "wrong") if counts["right"] or counts["wrong"] else ()
    names = ("all", *marks, *(results.CHANGES if "base" in scores else ()))
    labels = [f"{translate(f'answers.{name}', call.language)} {counts[name]:,}" for name in names]
    rows, total = _page(path, changed_at, chosen, search, start)
    return Answers(rows, start, total, list(zip(("", *names[1:]), labels, strict=True)))


def write_shown(call: Call, run: Run) -> Path:
    path, chosen, search = _selection(call, run)
    return results.write_csv(path, chosen, paths.new_download() / f"{run.name}-{chosen or 'all'}.csv", search)


def differences(expected: str, answer: str) -> tuple[Pieces, Pieces]:
    """Return both texts in pieces, in which the words that the other text lacks are marked."""
    words = _WORD.findall(expected), _WORD.findall(answer)
    pieces: tuple[Pieces, Pieces] = ([], [])
    for tag, *ends in difflib.SequenceMatcher(None, *words).get_opcodes():
        for side in (0, 1):
            text = "".join(words[side][ends[2 * side] : ends[2 * side + 1]])
            pieces[side].extend([(text, tag != "equal")] if text else [])
    return pieces


def _selection(call: Call, run: Run) -> tuple[Path, str | None, str]:
    """Return the file, the filter and the text to search for."""
    chosen = call.value("@show") if call.value("@show") in results.FILTERS else None
    return results.predictions_file(run, call.value("@rows") == "forgetting"), chosen, call.value("@find").strip()


# These two read the whole file, and the view is drawn again every few seconds.
@lru_cache(maxsize=16)
def _counts(path: Path, _changed_at: int) -> dict[str, int]:
    return results.count_answers(path)


@lru_cache(maxsize=16)
def _page(
    path: Path, _changed_at: int, chosen: str | None, search: str, start: int
) -> tuple[list[dict[str, Any]], int]:
    rows, total = results.read_page(path, chosen, start, PAGE_ROWS, search)
    return list(map(_marked, rows)), total


def _marked(row: dict[str, Any]) -> dict[str, Any]:
    """Add `pieces` to the row. The expected answer is marked where the tuned one differs."""
    question, label = (row.get("question") or row["prompt"]).strip(), _start_of(row["label"] or "")
    pieces: dict[str, Any] = {
        "question": question if len(question) <= _CELL_CHARACTERS else "…" + question[-_CELL_CHARACTERS:]
    }
    for side, prefix in (("base", "base_"), ("tuned", "")):
        # A classifier is scored on the label that it finds likeliest, which need not be what it writes.
        written = row.get(f"{prefix}predict") or ""
        answer = row.get(f"{prefix}chosen") or written
        pieces[f"{side}_wrote"] = written if written != answer else ""
        if row.get(f"{prefix}right") or not label:
            pieces["label"], pieces[side] = [(label, False)], [(_start_of(answer), False)]
        else:
            pieces["label"], pieces[side] = differences(label, _start_of(answer))
    return {**row, "pieces": pieces}


def _start_of(text: str) -> str:
    return text if len(text) <= _CELL_CHARACTERS else text[:_CELL_CHARACTERS] + "…"
