"""What every tab shows: the header, and the runs that are running or queued."""

import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from tuneboard.config import user
from tuneboard.jobs.summary import summarize
from tuneboard.launch import control, queue
from tuneboard.runs import store
from tuneboard.runs.run import Run
from tuneboard_locales import languages
from tuneboard_webui.components.view import FOLLOW_SECONDS, Call, View, action

#: A run reads as aborted a few seconds before Abort has tidied up, which would undo a Resume clicked in between.
ONE_ACTION: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


class Header(View):
    template = "header.html"

    def context(self, call: Call) -> dict[str, Any]:
        call.tell(user.set_aside_if_broken(), "warning")
        return {"languages": languages()}

    @action
    def choose_language(self, call: Call) -> None:
        if call.argument in languages():
            call.language = call.argument
            call.tell(user.remember(lang=call.language), "warning")

    @action
    def dismiss(self, call: Call) -> None:
        """Do nothing, since every action clears the notes."""


class RunControls(View):
    """Stop and Abort, for a view whose buttons have a run's folder as their argument."""

    @action
    def stop(self, call: Call) -> None:
        run = self.named_run(call)
        with ONE_ACTION[run.path]:
            control.request_stop(run)

    @action
    def abort(self, call: Call) -> None:
        run = self.named_run(call)
        with ONE_ACTION[run.path]:
            control.abort(run)

    def named_run(self, call: Call) -> Run:
        return store.find_run(call.argument)


class ActiveRuns(RunControls):
    template = "active_runs.html"

    def context(self, call: Call) -> dict[str, Any]:
        call.draw_again(FOLLOW_SECONDS)
        active = [(run, state) for run, state in queue.active() if store.is_run(run.path)]
        waiting = [state for _, state in active if state.status == "queued"]
        summaries = [summarize(run, waiting) for run, _ in active]
        return {"summaries": sorted(summaries, key=lambda summary: summary.state.status != "running")}
