"""The pre-flight report, laid out for a terminal."""

from collections.abc import Iterator

from tuneboard.runs.check_report import Groups, Histogram, Report, ShownExample
from tuneboard_locales import translate

_LISTED_PROBLEMS = 20
_BAR_WIDTH = 40
_BINS_IN_A_LINE = 4
#: Data must not be able to drive the terminal.
_VISIBLE_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def as_text(report: Report, example: ShownExample) -> str:
    return "\n".join(_as_lines(report, example)).translate(_VISIBLE_CONTROLS)


def _as_lines(report: Report, example: ShownExample) -> Iterator[str]:
    yield example.title().text() + (f" ({translate('report.example_held_out')})" if example.held_out else "")
    yield translate("report.marked_by_brackets") + "\n"
    yield _bracketed(example.spans)
    if example.omitted_tokens:
        yield translate("report.omitted", count=example.omitted_tokens)
    if example.rejected_spans:
        yield f"\n{translate('report.rejected')}\n{_bracketed(example.rejected_spans)}"
    yield "\n" + translate("report.lengths")
    yield from _bars(report.histogram)
    if listed := report.problems[:_LISTED_PROBLEMS]:
        yield "\n" + translate("report.problems", shown=len(listed), total=report.problem_count)
    for file, row, action, reason in listed:
        yield "  " + translate(
            "report.problem", file=file, row=row, action=translate(f"report.{action}"), reason=reason
        )
    if report.groups:
        yield from _group_lines(report.groups)
    yield ""
    for name, count in report.counts().items():
        yield f"{translate(f'report.{name}'):<20}{count:,}"
    yield f"{translate('report.memory'):<20}{report.memory()} ({report.device})"
    for warning in report.warnings:
        yield "\n" + translate("report.warning", text=warning)


def _bracketed(spans: list[tuple[str, bool]]) -> str:
    return "".join(f"[[{text}]]" if trained else text for text, trained in spans).rstrip("\n")


def _group_lines(groups: Groups) -> Iterator[str]:
    yield f"\n{translate('groups.title')}: {groups.summary()}"
    yield f"{translate('groups.rate'):>10}{translate('groups.weight_decay'):>8}  {translate('groups.members')}"
    for row in groups.rows:
        notes = [f"{row.parameters:,}", *[translate("groups.by_adamw")] * row.left_to_adamw]
        yield f"{row.rate:>10.2e}{row.weight_decay:>8g}  {'; '.join(row.members)} ({', '.join(notes)})"


def _bars(histogram: Histogram) -> Iterator[str]:
    """Rows within the cutoff are drawn as #, and those over it as !."""
    firsts = range(0, len(histogram.rows), _BINS_IN_A_LINE)
    totals, over = ([sum(v[n : n + _BINS_IN_A_LINE]) for n in firsts] for v in (histogram.rows, histogram.rows_over))
    cutoff_line = min(len(firsts) - 1, (histogram.cutoff - 1) // (histogram.width * _BINS_IN_A_LINE))
    for line, first in enumerate(firsts):
        within, beyond = (-(-count * _BAR_WIDTH // max(totals)) for count in (totals[line] - over[line], over[line]))
        span = histogram.span(first, first + _BINS_IN_A_LINE - 1)
        yield f"{span:>13} {totals[line]:>8,} {'#' * within}{'!' * beyond}"
        if line == cutoff_line:
            yield f" {translate('report.cutoff', cutoff=histogram.cutoff)} ".center(_BAR_WIDTH + 23, "-")
