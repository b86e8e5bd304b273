"""Runs pre-flights and reads datasets' rows in a child process, for a caller that must not load torch."""

import json
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tuneboard.config import workspace
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_values
from tuneboard.launch import devices
from tuneboard.launch.child import Child, Event
from tuneboard.messages import Message
from tuneboard.runs.preflight_report import Report, RowPage, ShownExample, log_file
from tuneboard.runs.quote import DEVICE_BUSY, Quote

_WORKER = "tuneboard.preflight.worker"
IDLE_SECONDS = 120.0
_KEPT_ANSWERS = 64
#: A request that nobody has asked about for this long no longer holds up the requests of other pages.
_ABANDONED_SECONDS = 2.0


@dataclass(frozen=True)
class Findings:
    """What one request has found so far."""

    busy: bool = True
    rows_read: int = 0
    page: RowPage | None = None
    report: Report | None = None
    example: ShownExample | None = None
    #: Whether the report is of the first rows only.
    is_sample: bool = False
    error: Message | None = None
    quotes: tuple[Quote, ...] = ()


class Preflights:
    """Answers with what is known so far, and never waits. Ask again until the findings are no longer `busy`.

    One child serves every open page. It starts with the first request, and ends once it has been idle for a while.
    Findings are kept by the settings and the state of the files, so asking again starts nothing. `asker` names the
    page, whose newer request replaces its older one.
    """

    def __init__(self, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._known: dict[str, Findings] = {}
        #: The request that the child is working on, who wants it, and when they last asked about it.
        self._current: tuple[str, str, float] | None = None
        #: It grows with each request, so that the answers to earlier ones can be ignored.
        self._request_id = 0
        self.child: Child | None = None
        self._lock = threading.RLock()

    def check(self, asker: str, settings: Settings, example: int = 1, whole: bool = False) -> Findings:
        """Return the pre-flight's report, and the example with this number.

        Of very large data and of a hub's, the report stays that of a sample unless `whole` is set.
        """
        return self._ask(asker, settings, example=example, whole=whole)

    def rows(self, asker: str, settings: Settings, start: int, count: int, file: str | None = None) -> Findings:
        """Return the columns of the first dataset, and `count` of its rows from `start` on, as the file has them.

        With `file`, the rows are that file's, in whichever of the datasets it is.
        """
        return self._ask(asker, settings, rows={"start": start, "count": count, "file": file})

    def quotes(self, asker: str, settings: Settings, cards: Sequence[str] = ()) -> Findings:
        """Return the quote for each of these cards, or with none the calibrated one for this machine.

        Ask only once `check` has given the report of the whole dataset. While a job wants the device, the error is
        `quote.busy`, and asking again later calibrates.
        """
        return self._ask(asker, settings, cards=list(cards))

    def forget(self) -> None:
        """Drop what is known, and the child with the models that it has loaded, since either may be out of date."""
        with self._lock:
            self._known.clear()
            self.close()

    def close(self) -> None:
        with self._lock:
            child, self.child, self._current = self.child, None, None
            self._request_id += 1
        if child:  # This needs a thread, because its last events need the lock that the caller may hold.
            threading.Thread(target=child.end, daemon=True).start()

    def _ask(self, asker: str, settings: Settings, **wanted: object) -> Findings:
        values = to_values(settings) | {"output_dir": None}
        request = {"settings": values, "files": _file_states(settings), **wanted}
        key = json.dumps(request, sort_keys=True)
        with self._lock:
            known = self._known[key] = self._known.pop(key, Findings())
            if len(self._known) > _KEPT_ANSWERS:
                del self._known[next(iter(self._known))]
            if not known.busy:
                if known.error == DEVICE_BUSY:
                    del self._known[key]
                return known
            if self._current and self._current[0] == key:
                self._current = (key, asker, time.monotonic())
            elif wanted.get("cards") == [] and devices.is_wanted(devices.candidates(settings.devices)[0]):
                return Findings(busy=False, error=DEVICE_BUSY)  # Even starting the child would slow that job.
            elif self._may_interrupt(asker, known, is_quote="cards" in wanted):
                self._current = (key, asker, time.monotonic())
                self._request_id += 1
                self.child = self.child or self._start()
                self.child.send(number=self._request_id, **request)
            return known

    def _may_interrupt(self, asker: str, known: Findings, is_quote: bool) -> bool:
        """Let each page get a first answer before any page gets its whole dataset read, or a quote."""
        if not self._current:
            return True
        key, owner, asked_at = self._current
        has_sample = self._known.get(key, Findings()).is_sample
        is_abandoned = time.monotonic() - asked_at > _ABANDONED_SECONDS
        if owner == asker or is_abandoned:
            return True
        return not is_quote and ("cards" in json.loads(key) or (has_sample and not known.is_sample))

    def _start(self) -> Child:
        def on_event(event: Event) -> None:
            with self._lock:
                if event.get("number") == self._request_id:
                    self._apply(event)
                elif "ended" in event and child is self.child:
                    self.child = None
                    self._apply({"error": Message("preflight.ended", log=log_file()).to_json()})

        child = Child(_WORKER, log_file(), on_event)
        return child

    def _apply(self, event: Event) -> None:
        if not self._current:
            return
        key = self._current[0]
        if "rows_read" in event:
            found = replace(self._known.get(key, Findings()), rows_read=event["rows_read"])
        elif "report" in event:
            report, example = Report.from_json(event["report"]), ShownExample(**event["example"])
            found = Findings(busy=event["goes_on"], report=report, example=example, is_sample=event["is_sample"])
        elif "quotes" in event:
            found = Findings(busy=event["goes_on"], quotes=tuple(map(Quote.from_json, event["quotes"])))
        else:
            page = RowPage(**event["page"]) if event.get("page") else None
            found = Findings(busy=False, page=page, error=event.get("error") and Message.from_json(event["error"]))
        self._known[key] = found
        if not found.busy:
            self._current = None
            timer = threading.Timer(self._idle_seconds, self._close_if_idle, (self._request_id,))
            timer.daemon = True
            timer.start()

    def _close_if_idle(self, request_id: int) -> None:
        with self._lock:
            if self._request_id == request_id:
                self.close()


def _file_states(settings: Settings) -> dict[str, Any]:
    """Return what changes when a dataset, its options, or a local model or template does."""

    def changed_at(name: object) -> int | None:
        try:
            return workspace.locate(str(name)).stat().st_ctime_ns
        except (OSError, ValueError):
            return None

    found = sources(settings, (*settings.dataset, *settings.eval_dataset))
    named = filter(None, (settings.model_name_or_path, *settings.adapter_names, settings.template))
    return {
        "data": [[source.entry, *map(changed_at, (*source.files, *source.held_out))] for source in found],
        "tokens": settings.tokenized_path and changed_at(settings.tokenized_path),
        "model": list(map(changed_at, named)),
    }
