"""The Datasets tab is the library: the list on the left, and one dataset's columns, rows and preview on the right."""

from contextlib import suppress
from typing import Any

from tuneboard.config import library
from tuneboard.config.dataset_options import store_options
from tuneboard.config.datasets import Source, find_source
from tuneboard.config.fields import COLUMN_ROLES, to_names
from tuneboard.config.schema import Settings
from tuneboard.config.stages import PT, STAGES
from tuneboard.config.values import to_text
from tuneboard.jobs.preflight import Findings, Preflights
from tuneboard.messages import InputError, Message
from tuneboard_webui import paths
from tuneboard_webui.components.pickers import dataset_detail
from tuneboard_webui.components.preflight import ShownCheck, shown_check
from tuneboard_webui.components.uploads import TakesUploads, dataset_dir, refuse_if_in_use, replace_dataset, runs_using
from tuneboard_webui.components.view import SOON_SECONDS, Call, View, action
from tuneboard_webui.form.draft import Draft
from tuneboard_webui.render.templates import address
from tuneboard_webui.tabs.synthesize import SynthesizeView

PAGE_ROWS = 10
_ENCODINGS = ["utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "cp1254", "cp1257", "cp932", "cp949", "gb18030", "big5"]
#: The roles that are offered first, by what a stage needs of a row.
_MAIN_ROLES = {
    "text": ("prompt",),
    "pairs": ("prompt", "chosen", "rejected"),
    "feedback": ("prompt", "response", "kto_tag"),
}
#: The form's settings that are about its own data, or about how long it is trained, and so not about this dataset.
_NOT_PREVIEWED = (
    *("eval_dataset", "interleave_probs", "mix_strategy", "dataset_options", "max_samples", "output_dir"),
    "tokenized_path",
)
#: The settings that the rows depend on. They are read again only when one of these changes.
_READING = (
    *("dataset", "dataset_dir", "columns", "encoding", "sheet", "stage", "cache_dir", "hub_name"),
    *("max_record_mb", "max_record_depth", "max_unpacked_mb", "streaming"),
)


class DatasetsTab(TakesUploads):
    template = "datasets.html"

    def __init__(self, preflights: Preflights) -> None:
        self._preflights = preflights
        self._synthesize = SynthesizeView()

    def route(self, call: Call) -> View:
        return self._synthesize if call.value("@write") else self

    def context(self, call: Call) -> dict[str, Any]:
        listed = library.list_datasets(dataset_dir(call))
        context: dict[str, Any] = {"listed": listed, "detail": dataset_detail, "dataset": None}
        if not call.value("@name"):
            return context
        try:
            dataset = self._dataset(call)
            settings, problem = self._settings(call, dataset)
            rows = self._rows(call, settings)
        except InputError as error:
            return context | {"missing": error.message}

        if rows.busy:
            call.draw_again(SOON_SECONDS)
        can_preview = not (rows.busy or rows.error or problem)
        check = shown_check(self._preflights, call, settings) if can_preview else ShownCheck()
        mapped = rows.page.roles if rows.page else {}
        first_roles = _MAIN_ROLES.get(settings.stage_spec.rows, ("prompt", "response"))
        asks_to_delete = call.value("asking") == "delete"
        return context | {
            "dataset": dataset,
            "source": self._source(call, dataset),
            "settings": settings,
            "stages": STAGES,
            "rows": rows,
            "page_rows": PAGE_ROWS,
            "check": check,
            "problem": rows.error or problem or check.findings.error,
            "main_roles": list(dict.fromkeys((*first_roles, *mapped))),
            "all_roles": COLUMN_ROLES,
            "encodings": _ENCODINGS,
            "users": runs_using(dataset, dataset_dir(call)) if asks_to_delete else [],
            "deletes_file": asks_to_delete and library.deletes_file(dataset, dataset_dir(call)),
        }

    def use_dataset(self, call: Call, name: str) -> None:
        call.go_to = address("datasets", name=name)

    @action
    def add(self, call: Call) -> None:
        self.use_dataset(call, library.add_named(call.value("named").strip(), dataset_dir(call)))

    @action
    def replace(self, call: Call) -> None:
        replace_dataset(call, self._dataset(call), paths.uploaded(call.argument))

    @action
    def rename(self, call: Call) -> None:
        dataset, name = self._dataset(call), call.value("new_name").strip()
        if name and name != dataset.name:
            library.rename(dataset, name, dataset_dir(call))
        call.fields.clear()
        self.use_dataset(call, name or dataset.name)

    @action
    def delete(self, call: Call) -> None:
        dataset = self._dataset(call)
        refuse_if_in_use(dataset, dataset_dir(call))
        library.delete(dataset, dataset_dir(call))
        call.tell(Message("library.deleted", name=dataset.name))
        call.go_to = address("datasets")

    @action
    def choose(self, call: Call) -> None:
        """Store the column of a role, or another option, from a select whose values are `KEY=VALUE`."""
        key, _, value = call.argument.partition("=")
        dataset = self._dataset(call)
        page = self._rows(call, self._settings(call, dataset)[0]).page
        changes: dict[str, Any] = {key: value}
        if key in COLUMN_ROLES:
            stored = find_source(dataset.name, dataset_dir(call)).columns or (page.roles if page else {})
            changes = {"columns": {role: column for role, column in (stored | changes).items() if column}}
        elif key in ("sheet", "subset"):
            changes["columns"] = {}  # It has other columns.
        elif key not in ("split", "encoding"):
            return
        store_options(dataset.name, dataset_dir(call), changes)
        # The options that a copied run brought into the form would hide the stored ones.
        call.typed.get("train", {}).pop("dataset_options", None)

    @action
    def train_on(self, call: Call) -> None:
        form, name = call.typed.setdefault("train", {}), self._dataset(call).name
        others = to_names(form.get("dataset")) if call.argument == "also" else []
        form["dataset"] = _as_field(list(dict.fromkeys([*others, name])))
        form["stage"] = self._settings(call, self._dataset(call))[0].stage
        call.go_to = address("train")

    def _dataset(self, call: Call) -> library.Dataset:
        return library.find_dataset(call.value("@name"), dataset_dir(call))

    def _source(self, call: Call, dataset: library.Dataset) -> Source:
        with suppress(InputError):  # Reading its rows reports that.
            return find_source(dataset.name, dataset_dir(call))
        return Source(dataset.name)

    def _rows(self, call: Call, settings: Settings) -> Findings:
        reading = {key: getattr(settings, key) for key in _READING}
        return self._preflights.rows(call.page_id, Settings(**reading), call.number("@start"), PAGE_ROWS)

    def _settings(self, call: Call, dataset: library.Dataset) -> tuple[Settings, Message | None]:
        """Return the form's settings for this dataset alone, and what keeps them from giving a preview."""
        typed = {key: text for key, text in call.typed.get("train", {}).items() if key not in _NOT_PREVIEWED}
        typed |= {"dataset": _as_field([dataset.name]), "eval_dataset": ""}
        shown_by = [name for name, stage in STAGES.items() if stage.example == dataset.name]
        if call.value("@stage") in STAGES:
            typed["stage"] = call.value("@stage")
        elif shown_by and typed.get("stage") not in shown_by:  # A built-in example opens with its own goal.
            typed["stage"] = shown_by[0]
        elif self._source(call, dataset).is_documents:
            typed["stage"] = PT.name
        problems = Draft(typed).problems()
        if not problems:
            return Draft(typed).runs()[0], None
        return Settings(dataset=(dataset.name,), dataset_dir=dataset_dir(call)), next(iter(problems.values()))


def _as_field(names: list[str]) -> str:
    return to_text(names) if any("," in name for name in names) else ", ".join(names)
