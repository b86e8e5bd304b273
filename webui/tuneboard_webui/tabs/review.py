"""The review of a run's rows: go through the ranking, keep, fix or drop each row, and train again on the result."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tuneboard.config import workspace
from tuneboard.jobs import review as jobs
from tuneboard.launch import control
from tuneboard.messages import InputError, Message
from tuneboard.runs import review as stored
from tuneboard.runs import store
from tuneboard.runs.progress import Progress
from tuneboard.runs.review import Review, ReviewedRow
from tuneboard.runs.run import ACTIVE, Run
from tuneboard_webui.components.frame import ONE_ACTION
from tuneboard_webui.components.view import FOLLOW_SECONDS, Call, View, action
from tuneboard_webui.render.templates import address

PAGE_ROWS = 10
_ALL = "all"
#: So many labels get a button, each with a digit as its key.
_OFFERED_LABELS = 9


class ReviewView(View):
    """The field `at` is the current row's place in the list that the address chooses."""

    template = "review.html"

    def context(self, call: Call) -> dict[str, Any]:
        run = _run(call)
        review = Review.read(run)
        if not review:
            job = stored.job_of(run)
            state = job.state()
            call.draw_again(FOLLOW_SECONDS)
            return {
                "run": run,
                "review": None,
                "state": state,
                "is_active": state.status in ACTIVE,
                "progress": Progress.read(job),
            }

        ranks, at = _place(call, review)
        start = at - at % PAGE_ROWS
        rows = list(stored.read_rows(run, ranks[start : start + PAGE_ROWS]))
        decisions = stored.read_decisions(run)
        return {
            "run": run,
            "review": review,
            "shown": _shown(call, review),
            "rows": rows,
            "start": start,
            "at": at,
            "total": len(ranks),
            "page_rows": PAGE_ROWS,
            "current": rows[at - start] if rows else None,
            "labels": review.labels if len(review.labels) <= _OFFERED_LABELS else [],
            "decisions": decisions,
            "tally": Counter(decision["verdict"] for decision in decisions.values()),
            "saved": stored.read_saved(run),
        }

    @action
    def start(self, call: Call) -> None:
        jobs.submit_review(_run(call))

    @action
    def abort(self, call: Call) -> None:
        control.abort(stored.job_of(_run(call)))

    @action
    def move(self, call: Call) -> None:
        _move(call, -1 if call.argument == "up" else 1)

    @action
    def keep(self, call: Call) -> None:
        _decide(call, {"verdict": "keep"})

    @action
    def drop(self, call: Call) -> None:
        _decide(call, {"verdict": "drop"})

    @action
    def accept(self, call: Call) -> None:
        suggestion = _current(call).suggestion
        if suggestion:
            _fix(call, suggestion)

    @action
    def choose_label(self, call: Call) -> None:
        _fix(call, call.argument)

    @action
    def edit(self, call: Call) -> None:
        row = _current(call)
        _fix(call, call.value("answer", stored.read_decisions(_run(call)).get(row.key, {}).get("answer", row.answer)))

    @action
    def undo(self, call: Call) -> None:
        """Take back the current row's decision. If it has none, that of the row before was just made."""
        run = _run(call)
        if _current(call).key not in stored.read_decisions(run):
            _move(call, -1)
        stored.decide(run, _current(call).key, None)

    @action
    def save(self, call: Call) -> None:
        run = _run(call)
        with ONE_ACTION[run.path]:
            jobs.save_version(run)

    @action
    def train_again(self, call: Call) -> None:
        run = _run(call)
        with ONE_ACTION[run.path]:
            version = stored.read_saved(run) or jobs.save_version(run)
            second = jobs.train_again(run, version)
        for message in version.messages():
            call.tell(message)
        if version.changes_held_out:
            call.tell(Message("review.held_out_changed"))
        call.go_to = address("runs", compare=[workspace.shorten(each.path) for each in (run, second)])


def _run(call: Call) -> Run:
    return store.find_run(call.value("@review"))


def _shown(call: Call, review: Review) -> str:
    shown = call.value("@show", "suspect" if review.tagged["suspect"] else _ALL)
    return shown if shown in review.tagged else _ALL


def _place(call: Call, review: Review) -> tuple[Sequence[int], int]:
    """Return the ranks of the listed rows, and the current row's place among them."""
    ranks = review.tagged.get(_shown(call, review), range(review.rows))
    return ranks, max(0, min(call.number("at"), len(ranks) - 1))


def _review(call: Call) -> Review:
    review = Review.read(_run(call))
    if not review:  # The run has been resumed since the page was drawn.
        raise InputError("review.ended")
    return review


def _current(call: Call) -> ReviewedRow:
    ranks, at = _place(call, _review(call))
    if not ranks:
        raise InputError("review.none_here")
    return next(stored.read_rows(_run(call), [ranks[at]]))


def _move(call: Call, step: int) -> None:
    ranks, at = _place(call, _review(call))
    call.fields["at"] = str(max(0, min(at + step, len(ranks) - 1)))
    call.fields.pop("answer", None)


def _decide(call: Call, decision: dict[str, str]) -> None:
    stored.decide(_run(call), _current(call).key, decision)
    _move(call, 1)


def _fix(call: Call, answer: str) -> None:
    row, answer = _current(call), answer.strip()
    if not row.is_editable:
        return
    if not answer:
        raise InputError("review.empty_fix")
    _decide(call, {"verdict": "keep"} if answer == row.answer else {"verdict": "fix", "answer": answer})
