"""Renders the templates. Every value is escaped, so text from users, files and models stays text."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tuneboard.config import workspace
from tuneboard.config.fields import is_blank
from tuneboard.config.values import to_text
from tuneboard.messages import Message
from tuneboard.runs.quote import duration, remedy_effect, remedy_text, size
from tuneboard.runs.run import Run
from tuneboard_locales import translate
from tuneboard_webui import paths
from tuneboard_webui.form.errors import label_of, with_labels
from tuneboard_webui.render import charts


def address(tab: str, /, **params: Any) -> str:
    """Return the address of a view. A parameter that is None or empty is left out, and a list repeats it."""
    query = urlencode({name: value for name, value in params.items() if value}, doseq=True, safe="/")
    return f"#/{tab}?{query}" if query else f"#/{tab}"


def run_address(run: Run) -> str:
    return address("runs", run=workspace.shorten(run.path))


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals.update(
    address=address,
    run_address=run_address,
    charts=charts,
    Message=Message,
    translate=translate,
    MAX_UPLOAD_MB=paths.MAX_UPLOAD_MB,
)
_ENVIRONMENT.filters.update(
    clock=clock,
    size=size,
    duration=duration,
    remedy_text=remedy_text,
    remedy_effect=remedy_effect,
    count="{:,}".format,
    date=lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}" if seconds else "",
    short=workspace.shorten,
    text=lambda value: "" if is_blank(value) else to_text(value),
    last_part=lambda name: Path(name).name or name,
)


def compile_all() -> None:
    for name in _ENVIRONMENT.list_templates():
        _ENVIRONMENT.get_template(name)


def render(template: str, **context: Any) -> str:
    """Render a template, in which `say` gives a locale's text, `explain` a message's and `label` a setting's."""
    language = context["call"].language

    def labelled(names: Iterable[str], section: str = "") -> list[tuple[str, str]]:
        """Return the choices of a select, with their labels from this section of the locale."""
        return [(name, translate(f"{section}.{name}", language) if section else name) for name in names]

    return _ENVIRONMENT.get_template(template).render(
        say=lambda key, /, **values: translate(key, language, **values),
        explain=partial(with_labels, language=language),
        label=lambda key: label_of(key, language) or key,
        labelled=labelled,
        **context,
    )
