"""Has a teacher write a dataset from documents or prompts. The job is a run, so its rows are shown in its own view."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tuneboard.config import library
from tuneboard.config.datasets import find_documents, is_document
from tuneboard.config.fields import to_names
from tuneboard.config.rewards import BUILT_IN, find_reward_functions
from tuneboard.config.values import to_text, to_values
from tuneboard.jobs.summary import summarize_all
from tuneboard.jobs.synthesis import plan_synthesis, submit_synthesis
from tuneboard.messages import InputError, Message
from tuneboard.runs import records, results, store
from tuneboard.runs.kinds import SYNTHESIZE
from tuneboard.runs.synthesis import outbound_notices, read_plan
from tuneboard_webui import paths
from tuneboard_webui.components import pickers
from tuneboard_webui.components.pickers import Option
from tuneboard_webui.components.uploads import TakesUploads, dataset_dir
from tuneboard_webui.components.view import Call, action
from tuneboard_webui.render.templates import run_address

_COMMON = ("teacher_model", "val_size", "max_samples", "temperature", "max_new_tokens")
_FIELDS = {
    "documents": ("documents", "questions_per_passage", "passage_tokens", "include_passage", "instructions"),
    "prompts": ("dataset", "reward_funcs", "num_generations", "min_reward", "default_system", "columns"),
}
#: The field that names the folder which this form's uploads go to.
_UPLOADS = "uploads_folder"


class SynthesizeView(TakesUploads):
    template = "synthesize.html"
    field_names = (*_COMMON, *(key for keys in (*_FIELDS.values(), *BUILT_IN.values()) for key in keys))

    def context(self, call: Call) -> dict[str, Any]:
        values = self._values(call)
        leaving: list[Message] = []
        found = 0
        with suppress(InputError):  # Half an address or half a path is no mistake yet.
            leaving = outbound_notices([values.get("teacher_model"), values.get("judge_model")], "documents" in values)
        with suppress(InputError, OSError):
            # The folders on the way to the one that is meant may hold a whole disk.
            if values.get("documents") and call.typing != "documents":
                found = len(find_documents(values["documents"], dataset_dir(call)).files)
        return {
            "kind": _kind(call),
            "values": values,
            "reward_keys": [key for key in values if any(key in own for own in BUILT_IN.values())],
            "leaving": leaving,
            "found": found,
            "results": results,
            "earlier": [summary for summary in summarize_all() if summary.state.kind == SYNTHESIZE],
        }

    def options(self, call: Call, field: str) -> Iterable[Option]:
        if field == "reward_funcs":
            return map(Option, (*BUILT_IN, *find_reward_functions()))
        if field == "documents":
            listed = library.list_datasets(dataset_dir(call))
            return [
                Option(each.name) for each in listed if each.path and (each.path.is_dir() or is_document(each.path))
            ]
        if field == "dataset":
            return pickers.datasets(call.language, dataset_dir(call))
        return pickers.all_models(call.language)

    def use_dataset(self, call: Call, name: str) -> None:
        call.fields["dataset"] = name

    @action
    def upload_document(self, call: Call) -> None:
        upload = paths.uploaded(call.argument)
        if not call.value(_UPLOADS) or call.value(_UPLOADS) != call.value("documents"):
            call.fields["documents"] = call.fields[_UPLOADS] = library.new_document_folder(dataset_dir(call))
        library.keep_document(upload, library.find_dataset(call.value(_UPLOADS), dataset_dir(call)))

    @action
    def start(self, call: Call) -> None:
        values = self._values(call) | {"dataset_dir": dataset_dir(call), "preview": True}
        call.go_to = run_address(submit_synthesis(*plan_synthesis(values)).run)

    def _values(self, call: Call) -> dict[str, str]:
        """Return what each field shows: what was typed, or else what the dataset or the job in the address gives."""
        own = _FIELDS[_kind(call)]
        start = {own[0]: call.value("@source")}
        if call.value("@like"):
            run = store.find_run(call.value("@like"))
            recorded = to_values(records.recorded_settings(run)) | read_plan(run).model_dump()
            start = {key: to_text(value) for key, value in recorded.items() if value not in (None, (), [], {})}
        shown = start | call.fields
        rewards = to_names(shown.get("reward_funcs")) if "reward_funcs" in own else ()
        keys = (*own, *_COMMON, *(key for name in rewards for key in BUILT_IN.get(name, ())))
        values = {key: shown.get(key, "") for key in keys}
        if "documents" in values:
            values["documents"] = values["documents"].strip().strip('"')  # Windows copies a path with quotes.
        return values


def _kind(call: Call) -> str:
    return "prompts" if call.value("@write") == "prompts" else "documents"
