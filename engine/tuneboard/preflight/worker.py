"""The child process that runs pre-flights for the dashboard, and sends each result as soon as it has it.

It stays for the next request, so that a change to the form does not load torch again.
"""

import json
import math
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NoReturn

from tuneboard.compat.settings import to_settings
from tuneboard.config.cards import find_card
from tuneboard.config.dataset_options import own_options
from tuneboard.config.large_data import saved_folder
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.data.readers import column_names, column_roles, parts_offered, raw_rows
from tuneboard.data.readers.cells import with_plain_numbers
from tuneboard.data.records import read_options
from tuneboard.importing import heavy_imports
from tuneboard.launch.child import Parent, work_for_parent
from tuneboard.messages import ExplainedError, InputError, Message, first_line
from tuneboard.runs.preflight_report import RowPage, log_file
from tuneboard.runs.quote import DEVICE_BUSY, SupersededError

if TYPE_CHECKING:
    from tuneboard.preflight.report import Loaded, Preflight

_PROGRESS_SECONDS = 0.2
_SETTLE_SECONDS = 1.5
#: Datasets of more than this many bytes get a report on their first rows before the full one.
_SAMPLED_BYTES = 2**17
#: Beyond this, a change to the form would start minutes of work or a large download that nobody asked for.
_READ_UNASKED_BYTES = 2**25
SAMPLE_ROWS = 200
_CELL_CHARACTERS = 20_000


class _Worker:
    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._request_id = 0
        self._progress_sent = 0.0
        #: The last full pre-flight, with the settings and the files that it was of.
        self._last: tuple[object, Preflight] | None = None
        #: What was loaded, with the state of a local model's files at that time.
        self._loaded: tuple[object, Loaded] | None = None

    def serve(self) -> NoReturn:
        while True:
            request = self._parent.requests.get()
            if not self._parent.requests.empty():
                continue
            self._request_id = request["number"]
            try:
                settings = to_settings(request["settings"])
                if not settings.dataset:
                    raise InputError("dataset.none_chosen")
                if "rows" in request:
                    self._send_rows(settings, **request["rows"])
                elif "cards" in request:
                    self._send_quotes(settings, request)
                else:
                    self._check(settings, request)
            except SupersededError:
                pass
            except ExplainedError as error:
                self._send(error=error.message.to_json())
            except Exception as error:
                traceback.print_exc()
                reason = f"{type(error).__name__}: {first_line(error)}"
                self._send(error=Message("preflight.crashed", reason=reason, log=log_file()).to_json())

    def _check(self, settings: Settings, request: dict[str, Any]) -> None:
        subject, example = (request["settings"], request["files"]), request["example"]
        if self._last and self._last[0] == subject:
            self._send_report(self._last[1], example)
            return
        self._last = None
        run, size = self._runner(request["files"]["model"]), _bytes_to_read(settings)
        if size > _SAMPLED_BYTES:
            # The whole dataset may be fine where its first rows are not, as with `val_size: 1000`.
            with suppress(InputError):
                sample = run(settings.model_copy(update={"max_samples": SAMPLE_ROWS}))
                goes_on = request["whole"] or size <= _READ_UNASKED_BYTES or sample.report.rows_read < SAMPLE_ROWS
                self._send_report(sample, example, is_sample=True, goes_on=goes_on)
                if not goes_on:
                    return
        self._last = (subject, run(settings))
        self._send_report(self._last[1], example)

    def _send_quotes(self, settings: Settings, request: dict[str, Any]) -> None:
        """Send the quote for each of the cards as soon as it is known, or with no cards that for this machine."""
        subject = (request["settings"], request["files"])
        if not self._last or self._last[0] != subject:
            self._last = (subject, self._runner(request["files"]["model"])(settings))
        quoter, quotes = self._last[1].quoter, []
        assert quoter
        if not request["cards"]:
            # Loading the stand-in cannot be interrupted, so it waits until the user has stopped changing the form.
            settled = time.monotonic() + _SETTLE_SECONDS * quoter.here().wants_calibration
            while time.monotonic() < settled:
                self._give_way()
                time.sleep(0.05)
            quote = quoter.calibrated(quoter.is_on_cpu, self._give_way)
            if DEVICE_BUSY in quote.notes:
                raise ExplainedError(DEVICE_BUSY.key)
            quotes.append(quote.to_json())
        for name in request["cards"]:
            self._give_way()
            self._send(quotes=quotes, goes_on=True)
            quotes.append(quoter.on(find_card(name)).to_json())
        self._send(quotes=quotes, goes_on=False)

    def _runner(self, model_files: object) -> Callable[[Settings], "Preflight"]:
        with nullcontext() if self._loaded else heavy_imports():  # This comes late, as reading rows needs no torch.
            from tuneboard.preflight.report import Loaded, run_preflight

        if not self._loaded or self._loaded[0] != model_files:
            self._loaded = (model_files, Loaded())
        return partial(run_preflight, on_row=self._on_row, loaded=self._loaded[1])

    def _send_report(
        self, preflight: "Preflight", example: int, is_sample: bool = False, goes_on: bool = False
    ) -> None:
        shown = preflight.preview.show(max(1, min(example, len(preflight.preview.examples))))
        self._send(report=preflight.report.to_json(), example=vars(shown), is_sample=is_sample, goes_on=goes_on)

    def _send_rows(self, settings: Settings, start: int, count: int, file: str | None) -> None:
        """Send some rows. A dataset that cannot be read is described too, as the cure may be to choose its sheet."""
        limits = read_options(settings)
        found = sources(settings, (*settings.dataset, *settings.eval_dataset) if file else settings.dataset[:1])
        source = found[0]
        page = RowPage(parts=parts_offered(source, limits), options=own_options(source.entry))
        try:
            rows = chain.from_iterable(raw_rows(each, limits, file) for each in found)
            for number, (name, row, line, cells) in enumerate(islice(rows, start + count + 1)):
                self._on_row(number)
                if number == start + count:
                    page.has_more = True
                elif number >= start:
                    page.rows.append({"file": name, "row": row, "line": line, "cells": _as_texts(cells)})
            if not file:
                page.names, page.roles = column_names(source, limits), column_roles(source, limits)
        except InputError as error:
            self._send(page=asdict(page), error=error.message.to_json())
        else:
            self._send(page=asdict(page))

    def _on_row(self, rows: int) -> None:
        self._give_way()
        if time.monotonic() - self._progress_sent > _PROGRESS_SECONDS:
            self._send(rows_read=rows)
            self._progress_sent = time.monotonic()

    def _give_way(self) -> None:
        if not self._parent.requests.empty():
            raise SupersededError

    def _send(self, **event: object) -> None:
        self._parent.tell(number=self._request_id, **event)


def _bytes_to_read(settings: Settings) -> float:
    """Return the size of the data. That of a hub dataset is not known, and may be anything."""
    if settings.is_streamed or saved_folder(settings) or (settings.max_samples or math.inf) <= SAMPLE_ROWS:
        return 0
    found = sources(settings, (*settings.dataset, *settings.eval_dataset))
    if any(source.hub_name for source in found):
        return math.inf
    return sum(path.stat().st_size for source in found for path in (*source.files, *source.held_out))


def _as_texts(row: Any) -> dict[str, str]:
    """Return a row's cells as text. A row without columns, such as a damaged line, is one cell with no name."""

    def as_text(cell: Any) -> str:
        if isinstance(cell, dict | list):
            cell = json.dumps(with_plain_numbers(cell), ensure_ascii=False, default=lambda _: "…")
        text = "" if cell is None else "…" if isinstance(cell, bytes) else str(cell)
        return text[:_CELL_CHARACTERS].encode(errors="replace").decode() + "…" * (len(text) > _CELL_CHARACTERS)

    cells = row if isinstance(row, dict) else {"": row.excerpt}
    return {str(name): as_text(cell) for name, cell in cells.items()}


if __name__ == "__main__":
    work_for_parent(lambda parent: _Worker(parent).serve())
