"""Shows, before a run starts, which parameters would learn at what rate."""

import gradio as gr

from tuneboard.config.schema import SECTIONS
from tuneboard.messages import InputError, Message
from tuneboard.runs.checker import Checker, Findings
from tuneboard_webui import groups_markup
from tuneboard_webui.form import Form
from tuneboard_webui.page import Inputs, Page, Updates

_REFRESH_SECONDS = 0.5
#: An open panel follows these as they are typed.
_FOLLOWED = (*SECTIONS["optimizer"].model_fields, "learning_rate")
#: These close it, because following them could ask a hub for every half-typed name.
_CLOSING = tuple(key for name in ("basic", "method", "model", "vision") for key in SECTIONS[name].model_fields)


class GroupsPanel:
    def __init__(self, page: Page, form: Form) -> None:
        self._page, self._form = page, form
        #: One for each page on which the panel is open.
        self._checker = gr.State(None, delete_callback=lambda checker: checker and checker.close())
        self._timer = gr.Timer(_REFRESH_SECONDS, active=False)
        self._button = page.button("groups.show", size="sm")
        self._shown = page.html("groups")

    def wire(self) -> None:
        """Call once the whole form exists."""
        page, widgets = self._page, self._form.widgets
        inputs, outputs = [self._checker, *self._form.parts], [self._shown, self._button, self._timer]
        page.on([self._button.click], self._open, inputs, [*outputs, self._checker])
        page.on([widgets[key].change for key in _FOLLOWED], self._follow, inputs, outputs, latest_only=True)
        closing = [widgets[key].change for key in (*_CLOSING, "stage")]
        page.on(closing, self._close, [self._checker], [*outputs, self._checker], latest_only=True)
        page.on([self._timer.tick, page.language.change], self._draw, [self._checker], outputs)

    def _open(self, language: str, inputs: Inputs) -> Updates:
        opened = {self._checker: inputs[self._checker] or Checker()}
        return {**self._follow(language, {**inputs, **opened}), **opened}

    def _follow(self, language: str, inputs: Inputs) -> Updates:
        if not (checker := inputs[self._checker]):
            return {}
        try:
            checker.plan_groups(self._form.settings(inputs))
        except InputError as error:
            checker.refuse(error.message, keep_child=True)
        except OSError as error:
            checker.refuse(Message("page.file_error", reason=error))
        return self._draw(language, inputs)

    def _close(self, language: str, inputs: Inputs) -> Updates:
        if not (checker := inputs[self._checker]):
            return {}
        checker.close()
        return {**self._draw(language, {self._checker: None}), self._checker: None}

    def _draw(self, language: str, inputs: Inputs) -> Updates:
        findings = inputs[self._checker].findings if inputs[self._checker] else Findings()
        return {
            self._shown: groups_markup.panel(findings, language),
            self._button: gr.update(visible=not (findings.busy or findings.groups)),
            self._timer: gr.update(active=findings.busy),
        }
