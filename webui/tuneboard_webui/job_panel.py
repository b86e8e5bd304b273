"""A tab that runs one job at a time in a child process: its fields, Start and Abort, and the job's report."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

import gradio as gr

from tuneboard.messages import InputError
from tuneboard_webui import markup
from tuneboard_webui.page import Inputs, Page, Updates, only_changes

_REFRESH_SECONDS = 0.5


class JobPanel:
    def __init__(
        self,
        page: Page,
        tab: str,
        name: str,
        add_fields: Callable[[], Iterable[Any]],
        start: Callable[[Inputs], Any],
        report: Callable[[Any, str], str],
    ) -> None:
        """`name` is the section of the texts. A job has `child` and `abort()`; `report` gets it and the language."""
        self._name, self._start_job, self._report = name, start, report
        self._job: Any = None
        self._starting = threading.Lock()
        self._sent = gr.State({})
        self._timer = page.timer(tab, _REFRESH_SECONDS)
        with gr.Row():
            with gr.Column(scale=2, min_width=340, elem_classes="side-panel"):
                inputs = [*add_fields(), self._sent]
                self._note = page.html(f"{name}-note")
                with gr.Row():
                    self._start = page.button(f"{name}.start", variant="primary")
                    self._abort = page.button(f"{name}.abort", variant="stop", interactive=False)
            with gr.Column(scale=3, min_width=340, elem_classes="side-panel"):
                self._status = page.html(f"{name}-status")

        shown = [self._status, self._start, self._abort, self._sent]
        triggers = [page.app.load, page.tab_by_name[tab].select, self._timer.tick, page.language.change]
        page.on(triggers, self._refresh, [self._sent], shown, latest_only=True)
        page.on([self._start.click], self._begin, inputs, [*shown, self._note, self._timer], explain_in=self._note)
        page.on([self._abort.click], self._end, [self._sent], shown)

    def _begin(self, language: str, inputs: Inputs) -> Updates:
        with self._starting:
            if self._job and self._job.child.alive:
                raise InputError(f"{self._name}.busy")
            self._job = self._start_job(inputs)
        return {**self._refresh(language, inputs), self._note: "", self._timer: gr.update(active=True)}

    def _end(self, language: str, inputs: Inputs) -> Updates:
        if self._job:
            self._job.abort()
        return self._refresh(language, inputs)

    def _refresh(self, language: str, inputs: Inputs) -> Updates:
        running = bool(self._job and self._job.child.alive)
        shown = {
            self._status: self._report(self._job, language) if self._job else self._invitation(language),
            self._start: gr.update(interactive=not running),
            self._abort: gr.update(interactive=running),
        }
        return only_changes(shown, self._sent, inputs)

    def _invitation(self, language: str) -> str:
        title, text = (markup.say(f"{self._name}.{key}", language) for key in ("empty_title", "empty"))
        return f'<div class="empty"><h3>{title}</h3><p class="quiet">{text}</p></div>'
