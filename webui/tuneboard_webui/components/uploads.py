"""Takes an uploaded file into the library, and asks what to do when its name is taken."""

from pathlib import Path

from tuneboard.config import library, workspace
from tuneboard.config.datasets import read_info
from tuneboard.config.fields import to_names
from tuneboard.jobs.summary import Summary, summarize_all
from tuneboard.messages import InputError, Message
from tuneboard.runs.run import ACTIVE
from tuneboard_webui import paths
from tuneboard_webui.components.view import Call, View, action

#: The field that holds an upload until the user has said whether it replaces the file of its name.
PENDING = "pending_upload"


class TakesUploads(View):
    def use_dataset(self, call: Call, name: str) -> None:
        """Go on with the dataset that was uploaded."""
        raise NotImplementedError

    @action
    def upload(self, call: Call) -> None:
        if library.same_name(paths.uploaded(call.argument)):
            call.fields[PENDING] = call.argument
        else:
            self._keep(call, paths.uploaded(call.argument))

    @action
    def keep_both(self, call: Call) -> None:
        self._keep(call, paths.uploaded(call.fields.pop(PENDING, "")))

    @action
    def replace_with_upload(self, call: Call) -> None:
        upload = paths.uploaded(call.fields.pop(PENDING, ""))
        path = library.same_name(upload)
        if not path:
            self._keep(call, upload)
            return
        name = library.dataset_name(path, dataset_dir(call))
        replace_dataset(call, library.find_dataset(name, dataset_dir(call)), upload)
        self.use_dataset(call, name)

    def _keep(self, call: Call, upload: Path) -> None:
        path = library.keep_upload(upload)
        call.tell(Message("library.saved", path=workspace.shorten(path)))
        self.use_dataset(call, library.dataset_name(path, dataset_dir(call)))


def dataset_dir(call: Call) -> str:
    """Return the form's data folder, which every tab takes its datasets from."""
    return call.typed.get("train", {}).get("dataset_dir", "").strip() or "data"


def replace_dataset(call: Call, dataset: library.Dataset, upload: Path) -> None:
    refuse_if_in_use(dataset, dataset_dir(call))
    kept = library.replace_file(dataset.path or Path(dataset.name), upload)
    call.tell(Message("library.replaced", name=dataset.name, path=workspace.shorten(kept)))


def runs_using(dataset: library.Dataset, folder: str) -> list[Summary]:
    """Return the runs that name the dataset, by any name that it has had or by its path."""
    names = library.names_of(dataset, read_info(workspace.locate(folder)))

    def is_it(name: str) -> bool:
        return name in names or dataset.path in (workspace.locate(name), workspace.locate(folder) / name)

    summaries = summarize_all()
    named = [{name for key in ("dataset", "eval_dataset") for name in to_names(s.values.get(key))} for s in summaries]
    own = set(filter(is_it, set().union(*named)))
    return [summary for summary, used in zip(summaries, named, strict=True) if used & own]


def refuse_if_in_use(dataset: library.Dataset, folder: str) -> None:
    active = [summary.run.name for summary in runs_using(dataset, folder) if summary.state.status in ACTIVE]
    if active:
        raise InputError("library.in_use", name=dataset.name, runs=", ".join(active))
