"""Where a stopped run goes on: its devices and back end may change, and a blank field keeps what the run had."""

from typing import Any

import gradio as gr

from tuneboard_locales import translate
from tuneboard_webui import form_values
from tuneboard_webui.form import choice_label
from tuneboard_webui.page import Inputs, Page, Updates

_TYPED = ("devices", "num_processes", "zero_stage", "offload")


class ResumePanel:
    def __init__(self, page: Page, name: str) -> None:
        def field(key: str, kind: Any, labels: dict[str, Any], **more: object) -> Any:
            options = {"value": "", "elem_id": f"{name}-resume-{key}", "min_width": 130, "interactive": True}
            return page.make(kind, {"label": f"field.{key}.label", **labels}, **options, **more)

        labels = {"label": "view.resume_elsewhere"}
        self.fold = page.make(gr.Accordion, {**labels}, open=False, visible=False, elem_id=f"{name}-resume-elsewhere")
        with self.fold, gr.Row():
            self.fields = {
                "backend": field("backend", gr.Dropdown, {"choices": _backends}, filterable=False),
                **{key: field(key, gr.Textbox, {"placeholder": "view.as_before"}, max_lines=1) for key in _TYPED},
            }

    def changes(self, inputs: Inputs) -> dict[str, str]:
        return {key: text for key, field in self.fields.items() if (text := (inputs[field] or "").strip())}

    def cleared(self) -> Updates:
        return dict.fromkeys(self.fields.values(), "")


def _backends(language: str) -> list[tuple[str, str]]:
    named = [(choice_label(name, language), name) for name in form_values.choices("backend")]
    return [(translate("view.as_before", language), ""), *named]
