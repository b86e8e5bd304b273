"""Runs the pre-flight in the calling process, for `tuneboard check` and `tuneboard.check`.

Importing this module loads no torch, so that a mistyped setting is refused at once.
"""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from tuneboard.config.cards import Card
from tuneboard.config.schema import Settings
from tuneboard.importing import heavy_imports
from tuneboard.runs.progress import redraw_seconds
from tuneboard.runs.quote import Quote, changes_learning
from tuneboard_locales import translate

if TYPE_CHECKING:
    from tuneboard.preflight.report import Preflight


def run_with_progress(settings: Settings, card: Card | None = None, exits_soon: bool = False) -> "Preflight":
    """Run the pre-flight with a count of the rows read on standard error, and calibrate if that is wanted.

    A process that `exits_soon` calibrates by itself, which saves importing torch in another.
    """
    interval = redraw_seconds()
    activity, unit = translate("report.reading"), translate("report.rows_unit")
    bar = tqdm(mininterval=interval, delay=interval, leave=False, desc=activity, unit=unit)

    def on_row(rows: int) -> None:
        bar.update(rows - bar.n)

    with bar, redirect_stdout(sys.stderr):  # Some libraries print when they are imported.
        with heavy_imports():
            from tuneboard.preflight.report import run_preflight

        preflight = run_preflight(settings, on_row, card=card)
        bar.close()
        if preflight.quoter and preflight.report.quote and preflight.report.quote.wants_calibration:
            if sys.stderr.isatty():
                print(translate("quote.measuring"))
            quote = preflight.quoter.calibrated(own_process=exits_soon)
            preflight = replace(preflight, report=replace(preflight.report, quote=quote))
        return preflight


def as_json(preflight: "Preflight") -> dict[str, Any]:
    """Return the report as `tuneboard check --json` prints it."""
    report = preflight.report
    return {
        **report.counts(),
        "rows_left_out": report.rows_left_out,
        "is_sample": report.sampled_rows is not None,
        "memory_bytes": report.memory_bytes,
        "available_bytes": report.available_bytes,
        **_quote_as_json(report.quote),
        "columns": [vars(column) for column in report.columns],
        "parameter_groups": report.groups and [asdict(row) for row in report.groups.rows],
        "warnings": [warning.text() for warning in report.warnings],
        "problems": [{**vars(problem), "reason": problem.reason.text()} for problem in preflight.problems()],
    }


def _quote_as_json(quote: Quote | None) -> dict[str, Any]:
    if not quote:
        return {"estimated_seconds": None, "fits": None}
    remedy = None
    if quote.remedy:
        remedy = {"settings": quote.remedy, "changes_what_is_learned": changes_learning(quote.remedy)}
    return {
        "device": quote.device,
        "processes": quote.processes,
        "backend": quote.backend,
        "compute_type": quote.compute_type,
        **({"fits": quote.fits} if quote.seconds_range else {}),
        "remedy": remedy,
        "estimated_seconds": quote.seconds,
        "estimated_seconds_range": quote.seconds_range,
        "seconds_by_phase": quote.phases,
        "time_source": "estimate" if quote.seconds_range else "calibration" if quote.phases else None,
        "disk_bytes": quote.disk_bytes,
        "download_bytes": quote.download_bytes,
        "notes": [note.text() for note in quote.notes],
    }
