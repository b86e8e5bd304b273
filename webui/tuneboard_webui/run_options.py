"""What the Chat and Export tabs share."""

from typing import Any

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
