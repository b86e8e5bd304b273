"""What the Chat and Export tabs share."""

from typing import Any

import gradio as gr

from tuneboard.messages import InputError
from tuneboard.runs import store
from tuneboard.runs.trained import Trained
from tuneboard_webui.page import Page


def option_field(page: Page, tab: str, key: str, kind: Any, labels: dict[str, Any] | None = None, **more: Any) -> Any:
    own = {"label": f"run_option.{key}.label", "info": f"run_option.{key}.help"}
    return page.make(kind, {**own, **(labels or {})}, elem_id=f"{tab}-{key}", **more)


def picked(name: str | None) -> Trained:
    if not name:
        raise InputError("trained.none_chosen")
    return Trained.of(store.find_run(name))


def while_open(page: Page, tab: str, seconds: float) -> Any:
    """A timer that ticks only while this tab is the open one."""
    timer, place = gr.Timer(seconds, active=False), list(page.tab_by_name).index(tab)
    page.on([page.tabs.select], lambda _, __, event: {timer: gr.update(active=event.index == place)}, [], [timer])
    return timer
