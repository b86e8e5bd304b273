"""Many widgets' values as one input.

Once a component has been an input of a request, Gradio searches the page for it twice at every later event. With the
whole form among them, each refresh of a run took the browser a third of a second.
"""

import json
from collections.abc import Iterable
from typing import Any

import gradio as gr

_TAKING = {"js": "(...values) => JSON.stringify(values)", "api_visibility": "private"}


class Snapshot:
    def __init__(self, widgets: Iterable[Any]) -> None:
        self.widgets = list(widgets)
        #: Blank until the first is taken. Its `change` fires once, however many widgets changed together.
        self.box = gr.Textbox(visible=False)

    def take_on(self, triggers: Iterable[Any]) -> Any:
        """In the browser, with no request."""
        return gr.on(list(triggers), None, self.widgets, self.box, **_TAKING)

    def take_after(self, event: Any) -> None:
        event.then(None, self.widgets, self.box, **_TAKING)

    def read(self, inputs: dict[Any, Any]) -> dict[Any, Any]:
        return dict(zip(self.widgets, json.loads(inputs[self.box]), strict=True))
