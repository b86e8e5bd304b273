"""The command `check`, and the pre-flight report laid out for a terminal."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tuneboard.cli.parsing import Parser
from tuneboard.cli.terminal import print_as_text
from tuneboard.compat.settings import check_inputs, to_settings
from tuneboard.config.cards import find_card
from tuneboard.config.resolve import resolve, sources
from tuneboard.config.schema import Settings
from tuneboard.messages import InputError, first_line
from tuneboard.preflight.foreground import as_json, run_with_progress
from tuneboard.runs.preflight_report import Groups, Histogram, Report, ShownExample
from tuneboard.runs.quote import Quote, duration, remedy_effect, remedy_text
from tuneboard_locales import translate

if TYPE_CHECKING:
    from tuneboard.preflight.report import Preflight

_LISTED_PROBLEMS = 20
_BAR_WIDTH = 40
_BINS_IN_A_LINE = 4


def check(words: list[str]) -> int:
    parser = Parser("check", takes_settings=True)
    parser.add_switch("json")
    parser.add_argument("--dump", metavar="FILE", type=Path, help=translate("option.dump"))
    parser.add_argument("--example", metavar="N", type=int, default=1, help=translate("option.example"))
    parser.add_argument("--gpu", metavar="NAME", help=translate("quote.option_gpu"))
    options, values = parser.parse_with_settings(words)
    card = None if options.gpu is None else find_card(options.gpu)
    settings = to_settings(values)
    check_inputs(resolve(settings))  # This comes before torch is loaded, so that a typo is answered at once.
    if options.dump:
        _refuse_dump_over_input(options.dump, settings)
    preflight = run_with_progress(settings, card, exits_soon=True)
    example = preflight.preview.show(options.example)
    if options.dump:
        _dump(preflight, options.dump)
    if options.json:
        print(json.dumps(as_json(preflight), indent=2))
    else:
        print_as_text("\n".join(_as_lines(preflight.report, example)))
    return 0


def _refuse_dump_over_input(dump: Path, settings: Settings) -> None:
    found = sources(settings, (*settings.dataset, *settings.eval_dataset))
    inputs = [path for source in found for path in (*source.files, *source.held_out)]
    if dump.exists() and any(map(dump.samefile, inputs)):
        raise InputError("preflight.dump_over_input", path=dump)


def _dump(preflight: "Preflight", path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="\n") as file:
            preflight.preview.dump(file)
    except OSError as error:
        raise InputError("preflight.dump_unwritable", path=path, reason=error.strerror or first_line(error)) from error


def _as_lines(report: Report, example: ShownExample) -> Iterator[str]:
    yield example.title().text() + (f" ({translate('report.example_held_out')})" if example.held_out else "")
    yield translate("report.marked_by_brackets") + "\n"
    yield _bracketed(example.spans)
    if example.omitted_tokens:
        yield translate("report.omitted", count=example.omitted_tokens)
    if example.rejected_spans:
        yield f"\n{translate('report.rejected')}\n{_bracketed(example.rejected_spans)}"
    for dataset, lists in report.columns_by_use().items():
        yield "\n" + translate("report.columns", name=dataset)
        yield from (f"  {translate(f'report.column_{use}'):<10}{names}" for use, names in lists.items())
    yield "\n" + translate("report.lengths")
    yield from _bars(report.histogram)
    listed = report.problems[:_LISTED_PROBLEMS]
    if listed:
        yield "\n" + translate("report.problems", shown=len(listed), total=report.problem_count)
    for problem in listed:
        values = {**vars(problem), "action": translate(f"report.{problem.action}")}
        yield "  " + translate("report.problem_on_line" if problem.line else "report.problem", **values)
        if problem.excerpt:
            yield f"    {problem.excerpt}"
    if report.groups:
        yield from _group_lines(report.groups)
    yield ""
    if report.sampled_rows:
        yield translate("stream.sample", count=f"{report.sampled_rows:,}")
    for name, count in report.counts().items():
        yield f"{translate(f'report.{name}'):<20}{count:,}"
    yield f"{translate('report.memory'):<20}{report.memory()} ({report.device})"
    if report.quote:
        yield from _quote_lines(report.quote)
    for warning in report.warnings:
        yield "\n" + translate("report.warning", text=warning)


def _quote_lines(quote: Quote) -> Iterator[str]:
    yield f"{translate('quote.disk'):<20}{quote.disk()}"
    if quote.seconds_range:
        how = f"{quote.processes} × {quote.device}, {quote.backend}, {quote.compute_type}"
        yield f"{translate('quote.fits'):<20}{translate('quote.fits_yes' if quote.fits else 'quote.fits_no')} ({how})"
        yield f"{translate('quote.time'):<20}{quote.time()}. {translate('quote.is_estimate')}"
    elif quote.phases:
        parts = (f"{translate(f'quote.phase_{name}')} {duration(seconds)}" for name, seconds in quote.phases.items())
        yield f"{translate('quote.time'):<20}{quote.time()} ({', '.join(parts)})"
    if quote.remedy:
        yield f"{translate('quote.fits_with'):<20}{remedy_text(quote.remedy)}. {remedy_effect(quote.remedy)}"
    if quote.remedied:
        yield f"{translate('quote.time_then'):<20}{quote.remedied.time()}"
    yield from map(str, (quote.remedied or quote).notes)


def _bracketed(spans: list[tuple[str, bool]]) -> str:
    return "".join(f"[[{text}]]" if trained else text for text, trained in spans).rstrip("\n")


def _group_lines(groups: Groups) -> Iterator[str]:
    yield f"\n{translate('groups.title')}: {groups.summary()}"
    yield f"{translate('groups.rate'):>10}{translate('groups.weight_decay'):>8}  {translate('groups.members')}"
    for row in groups.rows:
        notes = [f"{row.parameters:,}"]
        if row.left_to_adamw:
            notes.append(translate("groups.by_adamw"))
        yield f"{row.rate:>10.2e}{row.weight_decay:>8g}  {'; '.join(row.members)} ({', '.join(notes)})"


def _bars(histogram: Histogram) -> Iterator[str]:
    """Yield the histogram's lines. Rows within the cutoff are drawn as #, and those over it as !."""
    firsts = range(0, len(histogram.rows), _BINS_IN_A_LINE)
    totals = [sum(histogram.rows[first : first + _BINS_IN_A_LINE]) for first in firsts]
    over = [sum(histogram.rows_over[first : first + _BINS_IN_A_LINE]) for first in firsts]
    cutoff_line = min(len(firsts) - 1, (histogram.cutoff - 1) // (histogram.width * _BINS_IN_A_LINE))
    for line, first in enumerate(firsts):
        within = math.ceil((totals[line] - over[line]) * _BAR_WIDTH / max(totals))
        beyond = math.ceil(over[line] * _BAR_WIDTH / max(totals))
        span = histogram.span(first, first + _BINS_IN_A_LINE - 1)
        yield f"{span:>13} {totals[line]:>8,} {'#' * within}{'!' * beyond}"
        if line == cutoff_line:
            yield f" {translate('report.cutoff', cutoff=histogram.cutoff)} ".center(_BAR_WIDTH + 23, "-")
