"""The page: a header, four tabs, and the runs that are under way."""

from typing import Any

import gradio as gr

from tuneboard.config import user
from tuneboard.jobs.preflight import Preflights
from tuneboard_locales import translate
from tuneboard_webui.components.frame import ActiveRuns, Header
from tuneboard_webui.components.view import mount
from tuneboard_webui.tabs.datasets import DatasetsTab
from tuneboard_webui.tabs.models import ModelsTab
from tuneboard_webui.tabs.runs import RunsTab
from tuneboard_webui.tabs.train import TrainTab

_DAY_SECONDS = 24 * 3600


def build_app() -> gr.Blocks:
    preflights = Preflights()
    views = {
        "train": TrainTab(preflights),
        "datasets": DatasetsTab(preflights),
        "runs": RunsTab(),
        "models": ModelsTab(),
    }
    served_files_kept = (_DAY_SECONDS, _DAY_SECONDS)
    with gr.Blocks(title="Tuneboard", analytics_enabled=False, fill_width=True, delete_cache=served_files_kept) as app:
        header = mount("header", Header())
        tabs = {}
        with gr.Tabs(elem_id="tabs"):
            for name, view in views.items():
                label = translate(f"page.{name}_tab", user.load().lang or "")
                with gr.Tab(label, id=name, elem_id=f"{name}-tab") as tabs[name]:
                    mount(name, view)
        mount("active", ActiveRuns())

        def relabel(event: gr.EventData) -> list[Any]:
            return [gr.Tab(translate(f"page.{name}_tab", str(event.language))) for name in tabs]

        header.select(relabel, None, list(tabs.values()), queue=False, show_progress="hidden", api_visibility="private")
    return app
