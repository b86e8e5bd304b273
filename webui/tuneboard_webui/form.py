"""The form: a widget for each field of the schema."""

from collections.abc import Callable, Mapping
from typing import Any

import gradio as gr

from tuneboard.config import catalog, user
from tuneboard.config.datasets import dataset_names
from tuneboard.config.schema import SECTIONS, Settings, condition
from tuneboard.config.values import applies, to_settings
from tuneboard.messages import InputError, Message
from tuneboard.runs import devices
from tuneboard_locales import FALLBACK_LANGUAGE, texts, translate
from tuneboard_webui import form_values, markup
from tuneboard_webui.form_values import PICKED_LISTS, PRESET_KEY
from tuneboard_webui.page import Inputs, Label, Page, Updates

_FOLDED_SECTIONS = [name for name in SECTIONS if name != "basic"]
_CONDITIONAL = list(filter(condition, Settings.model_fields))


class Form:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._first = form_values.first_widgets()
        self.widgets: dict[str, Any] = {PRESET_KEY: gr.Textbox(self._first[PRESET_KEY], visible="hidden")}
        #: Where a wrong value is explained: under Start, and again in the section that holds it.
        self._notes: dict[str, Any] = {}
        self._folds: dict[str, Any] = {}
        # A fixed key and secret, or the draft would not outlive a restart. It holds nothing secret.
        self._draft = gr.BrowserState(storage_key="tuneboard-draft", secret="tuneboard")

    def add_basics(self) -> None:
        for key in SECTIONS["basic"].model_fields:
            self._add_widget(key)

    def add_notes(self) -> None:
        self._notes["basic"] = self._page.html("form-note")

    def add_sections(self, extras: Mapping[str, Callable[[], object]]) -> None:
        """`extras` adds more to the end of a section."""
        for name in _FOLDED_SECTIONS:
            with self._page.folded(f"section.{name}", visible=_has_fields(name, self._first)) as self._folds[name]:
                self._notes[name] = self._page.html(f"{name}-note")
                if name == "model":
                    labels: dict[str, Label] = {"label": "page.model_folder", "info": "page.model_folder_help"}
                    self._model_folder = self._page.make(gr.Textbox, labels, elem_id="model-folder", max_lines=1)
                for key in SECTIONS[name].model_fields:
                    self._add_widget(key)
                if name in extras:
                    extras[name]()

    @property
    def parts(self) -> list[Any]:
        """The inputs of an event that reads the form, and the outputs of one that fills it."""
        return list(self.widgets.values())

    @property
    def changes(self) -> list[Any]:
        """The triggers of an event that follows the form."""
        return [self._page.language.change, *(widget.change for widget in self.parts)]

    def values(self, inputs: Inputs) -> dict[str, Any]:
        return form_values.to_page_values(self._read(inputs))

    def settings(self, inputs: Inputs) -> Settings:
        return to_settings(self.values(inputs))

    def fill(self, settings: Settings, inputs: Inputs) -> tuple[Updates, Message | None]:
        """Settings from a file never switch on remote code. The message says so if they asked for it."""
        asks = settings.trust_remote_code and not inputs[self.widgets["trust_remote_code"]]
        shown = form_values.to_widgets(settings.model_copy(update={"trust_remote_code": False}) if asks else settings)
        return self._show(shown), Message("page.remote_code_off") if asks else None

    def wire(self) -> None:
        page, widgets = self._page, self.widgets
        model = widgets["model_name_or_path"]
        page.on([page.app.load], self._open, [self._draft], [self._draft, *self.parts])
        page.on(self.changes, self._check, self.parts, [self._draft, *self._notes.values()], latest_only=True)
        switches = {needed.key for key in Settings.model_fields if (needed := condition(key))}
        revealed = [*(widgets[key] for key in _CONDITIONAL), *self._folds.values()]
        page.on([widgets[key].change for key in switches], self._reveal, self.parts, revealed, latest_only=True)
        choosing = [widgets[key].change for key in ("dataset", "finetuning_type", "stage")]
        page.on(choosing, self._follow_preset, self.parts, self.parts, latest_only=True)
        lists = [widgets[key] for key in (*PICKED_LISTS, "devices")]
        relist = [page.app.load, page.language.change, widgets["dataset_dir"].change, *(w.focus for w in lists)]
        page.on(relist, self._list_choices, [widgets["dataset_dir"]], lists, latest_only=True)
        page.on([page.app.load, model.change], self._show_model_folder, [model], [self._model_folder], latest_only=True)
        page.on([model.input], self._remember_model, [model], latest_only=True)
        page.on(
            [self._model_folder.blur, self._model_folder.submit], self._remember_folder, [model, self._model_folder]
        )

    def _add_widget(self, key: str) -> None:
        def info(language: str) -> str:
            return translate(f"field.{key}.help", language) + (
                "" if key in SECTIONS["basic"].model_fields else f" `{key}`"
            )

        labels: dict[str, Label] = {"label": f"field.{key}.label", "info": info}
        options: dict[str, Any] = {"value": self._first[key], "elem_id": key, "interactive": True}
        kind = gr.Dropdown
        if form_values.is_switch(key):
            kind = gr.Checkbox
        elif fixed := form_values.choices(key):
            labels["choices"] = lambda language: [(choice_label(choice, language), choice) for choice in fixed]
            options.update(filterable=False)
        elif key in (*PICKED_LISTS, "model_name_or_path", "devices"):
            if key == "model_name_or_path":
                labels["choices"] = catalog.choices
            options.update(allow_custom_value=True, multiselect=key in PICKED_LISTS)
        else:
            kind = gr.Textbox  # numbers too: Gradio's own reject a value before we can say what is wrong with it
            options.update(max_lines=8 if key == "default_system" else 1)
        self.widgets[key] = self._page.make(kind, labels, visible=applies(key, self._first), **options)

    def _read(self, inputs: Inputs) -> dict[str, Any]:
        return {key: inputs[widget] for key, widget in self.widgets.items()}

    def _show(self, shown: Mapping[str, Any]) -> Updates:
        return {self.widgets[key]: gr.update(value=value) for key, value in shown.items()}

    def _open(self, _: str, inputs: Inputs) -> Updates:
        fresh = form_values.first_widgets(user.load().last_model)
        wanted = form_values.restore_draft(inputs[self._draft], fresh)
        differing = {key: value for key, value in wanted.items() if value != self._first[key]}  # each takes time
        return {**self._show(differing), self._draft: wanted}

    def _check(self, language: str, inputs: Inputs) -> Updates:
        notes = dict.fromkeys(self._notes, "")
        try:
            self.settings(inputs)
        except InputError as error:
            named = {str(value) for value in error.message.values.values()}
            at_fault = [name for name, section in SECTIONS.items() if named & set(section.model_fields)]
            notes.update(dict.fromkeys(["basic", *at_fault], markup.note(error.message, language)))
        return {self._draft: self._read(inputs), **{self._notes[name]: html for name, html in notes.items()}}

    def _reveal(self, _: str, inputs: Inputs) -> Updates:
        current = self._read(inputs)
        fields = {self.widgets[key]: gr.update(visible=_visibility(key, current)) for key in _CONDITIONAL}
        return {**fields, **{fold: gr.update(visible=_has_fields(name, current)) for name, fold in self._folds.items()}}

    def _follow_preset(self, _: str, inputs: Inputs) -> Updates:
        current = self._read(inputs)
        return self._show({k: value for k, value in form_values.follow_preset(current).items() if value != current[k]})

    def _list_choices(self, language: str, inputs: Inputs) -> Updates:
        try:
            names = dataset_names(inputs[self.widgets["dataset_dir"]] or "data")
        except InputError:  # Start explains it, if the file is needed at all
            names = []
        gpus: list[Any] = [(_gpu_label(gpu, language), gpu.index) for gpu in devices.gpus()]
        gpus += [",".join(index for _, index in gpus)] if len(gpus) > 1 else []
        offered = {**dict.fromkeys(PICKED_LISTS, names), "devices": [("auto", ""), *gpus, devices.CPU]}
        return {self.widgets[key]: gr.update(choices=choices) for key, choices in offered.items()}

    def _show_model_folder(self, _: str, inputs: Inputs) -> Updates:
        return {self._model_folder: user.path_override(inputs[self.widgets["model_name_or_path"]]) or ""}

    def _remember_model(self, language: str, inputs: Inputs) -> None:
        remember(language, last_model=inputs[self.widgets["model_name_or_path"]] or None)

    def _remember_folder(self, language: str, inputs: Inputs) -> None:
        paths = {
            **(user.load().path_dict or {}),
            inputs[self.widgets["model_name_or_path"]]: inputs[self._model_folder],
        }
        remember(language, path_dict={name: path.strip() for name, path in paths.items() if name and path.strip()})


def remember(language: str, **changes: Any) -> None:
    if report := user.remember(**changes):
        gr.Warning(markup.text(report.text(language)), duration=None)


def _visibility(key: str, widgets: Mapping[str, Any]) -> bool | str:
    """Opening a fold shows what was visible at first and is now False, and what was "hidden" from the start."""
    return applies(key, widgets) or "hidden"


def _has_fields(section: str, widgets: Mapping[str, Any]) -> bool:
    return any(applies(key, widgets) for key in SECTIONS[section].model_fields)


def choice_label(choice: str, language: str) -> str:
    return translate(f"choice.{choice}", language) if f"choice.{choice}" in texts(FALLBACK_LANGUAGE) else choice


def _gpu_label(gpu: devices.Gpu, language: str) -> str:
    free = "?" if gpu.free_bytes is None else markup.size(gpu.free_bytes)
    return translate("page.free_memory", language, index=gpu.index, name=gpu.name, free=free)
