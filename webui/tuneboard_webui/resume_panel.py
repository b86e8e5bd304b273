"""Where a stopped run goes on: its devices and back end may change, and a blank field keeps what the run had."""

from typing import Any

import gradio as gr

from tuneboard_locales import translate
from tuneboard_webui.form_widgets import labelled_choices
from tuneboard_webui.page import Inputs, Page, Updates

_TYPED = ("devices", "num_processes", "zero_stage", "offload")
#: The help of the others says what a blank means in the form, which is not what it means here.
_EXPLAINED = ("zero_stage", "offload")


class ResumePanel:
    def __init__(self, page: Page, name: str) -> None:
        def field(key: str, kind: Any, labels: dict[str, Any], **more: object) -> Any:
            options = {"value": "", "elem_id": f"{name}-resume-{key}", "min_width": 240, "interactive": True}
            return page.make(kind, {"label": f"field.{key}.label", **labels}, **options, **more)

        labels = {"label": "view.resume_elsewhere"}
        self.fold = page.make(gr.Accordion, {**labels}, open=False, visible=False, elem_id=f"{name}-resume-elsewhere")
        with self.fold:
            page.fixed_text(f"{name}-resume-help", "view.resume_help", '<p class="quiet">{}</p>')
            with gr.Row():
                self.fields = {"backend": field("backend", gr.Dropdown, {"choices": _backends}, filterable=False)}
                for key in _TYPED:
                    hint = {"info": f"field.{key}.help"} if key in _EXPLAINED else {}
                    self.fields[key] = field(key, gr.Textbox, {"placeholder": "view.as_before", **hint}, max_lines=1)

    def changes(self, inputs: Inputs) -> dict[str, str]:
        return {key: text for key, field in self.fields.items() if (text := (inputs[field] or "").strip())}

    def cleared(self) -> Updates:
        return dict.fromkeys(self.fields.values(), "")


def _backends(language: str) -> list[tuple[str, str]]:
    return [(translate("view.as_before", language), ""), *labelled_choices("backend", language)]
