"""The Runs tab lists the workspace's runs. Its address may also name one run, or several to compare."""

from typing import Any

from tuneboard.config import workspace
from tuneboard.config.values import to_text
from tuneboard.jobs.comparison import MAX_COMPARED, Comparison
from tuneboard.jobs.summary import Summary, summarize, summarize_all
from tuneboard.messages import InputError
from tuneboard.runs import results, store
from tuneboard.runs.run import ACTIVE
from tuneboard_locales import translate
from tuneboard_webui.components.view import FOLLOW_SECONDS, Call, View, action
from tuneboard_webui.render import curves
from tuneboard_webui.render.templates import address
from tuneboard_webui.tabs.review import ReviewView
from tuneboard_webui.tabs.run import RunView

PAGE_RUNS = 25
#: A ticked run's field is named by this and its folder.
_TICKED = "ticked "


class RunsTab(View):
    template = "runs.html"

    def __init__(self) -> None:
        self._run, self._comparison, self._review = RunView(), ComparisonView(), ReviewView()

    def route(self, call: Call) -> View:
        if call.value("@review"):
            return self._review
        return self._run if call.value("@run") else self._comparison if call.value("@compare") else self

    def context(self, call: Call) -> dict[str, Any]:
        summaries = summarize_all()
        words = call.value("@find").casefold().split()
        found = [summary for summary in summaries if not words or _matches(summary, words, call.language)]
        start = min(call.number("@page"), max(len(found) - 1, 0))
        call.draw_again(FOLLOW_SECONDS if any(summary.state.status in ACTIVE for summary in summaries) else 5)
        return {
            "has_runs": bool(summaries),
            "summaries": found[start : start + PAGE_RUNS],
            "start": start,
            "total": len(found),
            "page_runs": PAGE_RUNS,
            "ticked": _ticked(call),
            "results": results,
        }

    @action
    def compare(self, call: Call) -> None:
        call.go_to = address("runs", compare=_ticked(call))


class ComparisonView(View):
    template = "comparison.html"

    def context(self, call: Call) -> dict[str, Any]:
        names = list(dict.fromkeys(call.params["compare"]))
        if len(names) > MAX_COMPARED:
            raise InputError("runs.too_many", limit=MAX_COMPARED)
        summaries = sorted((summarize(store.find_run(name)) for name in names), key=lambda each: each.state.created)
        if any(summary.state.status in ACTIVE for summary in summaries):
            call.draw_again(FOLLOW_SECONDS)
        comparison = Comparison.of(summaries)
        return {"comparison": comparison, "curves": curves.compared(comparison, call.language), "results": results}


def _ticked(call: Call) -> list[str]:
    return [name.removeprefix(_TICKED) for name, on in call.fields.items() if name.startswith(_TICKED) and on == "true"]


def _matches(summary: Summary, words: list[str], language: str) -> bool:
    described = [to_text(summary.values.get(key)) for key in ("model_name_or_path", "dataset", "stage")]
    described += [workspace.shorten(summary.run.path), translate(f"status.{summary.state.status}", language)]
    text = " ".join(described).casefold()
    return all(word in text for word in words)
