"""Every run of the workspace: one is opened, several are compared."""

import gradio as gr

from tuneboard.runs import store, sweep
from tuneboard.runs.summary import summarize_all
from tuneboard_webui import runs_markup
from tuneboard_webui.page import Inputs, Page, Updates, only_changes
from tuneboard_webui.run_actions import RunActions
from tuneboard_webui.run_view import RunView
from tuneboard_webui.train_tab import TrainTab

_REFRESH_SECONDS = 2.0
_REPORT_TICKS = """
element.addEventListener('change', () => trigger('select', {
    paths: [...element.querySelectorAll('input:checked')].map(box => box.value),
}));
"""


class RunsTab:
    def __init__(self, page: Page, train: TrainTab) -> None:
        tabs, own_tab = page.tabs, page.tab_by_name["runs"]
        self._tabs, self._train = tabs, train
        self._ticked = gr.State([])
        self._sent = gr.State({})
        self._timer = page.timer("runs", _REFRESH_SECONDS)
        self._list = page.html("run-list", js_on_load=_REPORT_TICKS)
        self._comparison = page.html("comparison")
        with gr.Row():
            with gr.Column(scale=3, min_width=340):
                self._view = RunView(page, "runs")
            self._actions = RunActions(page, train, self._ticked)

        page.on([self._list.select], self._tick, outputs=[self._ticked], latest_only=True)
        outputs = [self._list, self._comparison, self._view.chosen, self._actions.panel, self._sent]
        for triggers in ([own_tab.select, self._timer.tick, page.language.change], [self._ticked.change]):
            page.on(triggers, self._refresh, [self._ticked, self._sent], outputs, latest_only=True)
        opening = [tabs, self._ticked, train.sweep_note]
        inputs = [train.sweep_lists, *train.form.parts]
        page.on([train.start_sweep.click], self._start_sweep, inputs, opening, explain_in=train.sweep_note)

    def _tick(self, _language: str, _inputs: Inputs, event: gr.EventData) -> Updates:
        """The browser's word counts only for folders that are in the list."""
        listed = {str(run.path) for run in store.all_runs()}
        return {self._ticked: [path for path in map(str, event.paths) if path in listed]}

    def _refresh(self, language: str, inputs: Inputs) -> Updates:
        summaries = summarize_all()
        ticked = [summary for summary in reversed(summaries) if str(summary.run.path) in inputs[self._ticked]]
        shown = {
            self._list: runs_markup.run_list(summaries, inputs[self._ticked], language),
            self._comparison: runs_markup.comparison(ticked, language) if len(ticked) > 1 else "",
            self._actions.panel: gr.update(visible=len(ticked) == 1),
        }
        return {
            **only_changes(shown, self._sent, inputs),
            self._view.chosen: ticked[0].run if len(ticked) == 1 else None,
        }

    def _start_sweep(self, _: str, inputs: Inputs) -> Updates:
        lists = sweep.parse_sweep(inputs[self._train.sweep_lists] or "")
        runs = sweep.submit_grid(sweep.grid(self._train.form.values(inputs), lists))
        return {
            self._train.sweep_note: "",
            self._ticked: [str(run.path) for run in runs],
            self._tabs: gr.update(selected="runs"),
        }
