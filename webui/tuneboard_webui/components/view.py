"""A view is a part of the page that Python draws whole, from the address, what was typed, and the workspace.

Each is a Gradio HTML component with one server function, which static/page.js calls after every click or edit. The
browser holds what was typed and the address, and the server holds nothing, so a page outlives a restart. A view costs
Gradio one component however many fields it has, which is what keeps the page quick.
"""

import hashlib
import traceback
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import gradio as gr
from pydantic import BaseModel

from tuneboard.config import user, workspace
from tuneboard.messages import ExplainedError, Message, first_line
from tuneboard_locales import FALLBACK_LANGUAGE, languages
from tuneboard_webui import paths
from tuneboard_webui.components.pickers import Option, matching
from tuneboard_webui.form.errors import setting_at_fault
from tuneboard_webui.render.templates import address, render

Tone = Literal["error", "warning", "info"]
Action = TypeVar("Action", bound=Callable[..., None])
#: How often a view is drawn again while it waits for a quick answer, and while it follows a job.
SOON_SECONDS, FOLLOW_SECONDS = 0.1, 1.5


class Note(BaseModel):
    """A message about the last action. The browser sends it back, so that it stays and follows the language."""

    tone: Tone
    stored: dict[str, Any]
    #: The field that it is shown at, if the view has that field.
    field: str = ""

    @property
    def message(self) -> Message:
        return Message.from_json(self.stored)


class Call(BaseModel):
    """One request from a view in the browser. The view changes it in place, and the changes are the reply."""

    view: str
    #: It tells one browser tab from another.
    page_id: str
    language: str = ""
    #: The parameters in the view's address. A field whose name starts with @ is one of them.
    params: dict[str, list[str]] = {}
    #: What was typed or chosen, by view and field. A field that was not touched has no entry.
    typed: dict[str, dict[str, str]] = {}
    action: str = ""
    argument: str = ""
    notes: list[Note] = []
    #: The field that is being typed into, whose value may be half a name.
    typing: str = ""
    #: The field whose list of options is open, and the text that narrows it.
    open_list: str = ""
    list_filter: str = ""
    #: A hash of the HTML that the browser shows, which is then not sent again.
    shown: str = ""

    go_to: str = ""
    download: str = ""
    again_in: float | None = None

    @property
    def fields(self) -> dict[str, str]:
        return self.typed.setdefault(self.view, {})

    def value(self, name: str, default: str = "") -> str:
        if name.startswith("@"):
            return next(iter(self.params.get(name[1:], ())), default)
        return self.fields.get(name, default)

    def number(self, name: str, default: int = 0) -> int:
        text = self.value(name)
        return int(text) if text.isdecimal() and len(text) < 10 else default

    def given(self, names: Iterable[str]) -> dict[str, str]:
        """Return those of the fields that are not blank."""
        return {name: self.value(name) for name in names if self.value(name).strip()}

    def link(self, **changes: object) -> str:
        """Return this view's address with other parameters. None removes one."""
        return address(self.view, **{**self.params, **changes})

    def tell(self, message: Message | None, tone: Tone = "info", field: str = "") -> None:
        if message:
            self.notes.append(Note(tone=tone, stored=message.to_json(), field=field))

    def offer(self, path: Path) -> None:
        """Have the browser download a file from `paths.new_download`."""
        self.download = paths.url_of(path)

    def draw_again(self, seconds: float) -> None:
        self.again_in = min(seconds, self.again_in or seconds)


def action(method: Action) -> Action:
    """Let a button or a form call this method, by naming it in `data-action`."""
    method.is_action = True  # type: ignore[attr-defined]
    return method


class View:
    #: A file in render/templates.
    template = ""
    #: The fields at which an action's error is shown, if it names one of them.
    field_names: Sequence[str] = ()

    def route(self, call: Call) -> "View":
        """Return the view that this address stands for."""
        return self

    def context(self, call: Call) -> dict[str, Any]:
        """Return what the template needs, beside `call`."""
        return {}

    def options(self, call: Call, field: str) -> Iterable[Option]:
        """Return what this field's list offers."""
        return ()


def mount(name: str, view: View) -> Any:
    def answer(request: dict[str, Any]) -> dict[str, Any]:
        return respond(view, Call(**request, view=name))

    start = f"tuneboard.mount('{name}', {{element, server, upload, trigger}})"
    return gr.HTML(elem_id=f"{name}-view", js_on_load=start, server_functions=[answer], apply_default_css=False)


def respond(tab: View, call: Call) -> dict[str, Any]:
    """Do the call's action if it has one, draw the view, and return the reply."""
    if call.language not in languages():
        remembered = user.load().lang
        call.language = remembered if remembered and remembered in languages() else FALLBACK_LANGUAGE
    view = tab.route(call)
    if call.action:
        _act(view, call)
    html = None if call.go_to else _draw(view, call)
    shown = call.shown if html is None else hashlib.sha256(html.encode(errors="replace")).hexdigest()
    reply = call.model_dump(include={"language", "params", "typed", "notes", "go_to", "download", "again_in"})
    # A file's name or a model's answer may hold half a surrogate pair, which JSON in UTF-8 cannot carry.
    changed = html.encode(errors="replace").decode() if html is not None and shown != call.shown else None
    return {**reply, "html": changed, "shown": shown}


def _act(view: View, call: Call) -> None:
    call.notes = []
    method = getattr(view, call.action, None)
    if not method or not getattr(method, "is_action", False):  # The address changed while the click was on its way.
        return
    try:
        method(call)
    except Exception as error:
        cause = cause_of(error)
        field = setting_at_fault(cause)
        call.tell(cause, "error", field if field in view.field_names else "")


def _draw(view: View, call: Call) -> str:
    try:
        options = matching(view.options(call, call.open_list), call.list_filter) if call.open_list else []
        return render(view.template, call=call, options=options, **view.context(call))
    except Exception as error:
        if isinstance(error, ExplainedError | OSError):  # A missing run or file may yet appear.
            call.draw_again(FOLLOW_SECONDS)
        return render("problem.html", call=call, options=[], problem=cause_of(error))


def cause_of(error: Exception) -> Message:
    """Return what to tell the user. Without a reply, the page would say that the dashboard is gone."""
    known = error if isinstance(error, ExplainedError) else workspace.storage_problem(error)
    if known or isinstance(error, OSError):
        return known.message if known else Message("page.file_error", reason=error)
    traceback.print_exception(error)
    return Message("page.crashed", reason=f"{type(error).__name__}: {first_line(error)}")
