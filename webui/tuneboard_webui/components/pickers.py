"""What the lists under the model and dataset fields offer. Any other name can be typed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from tuneboard.config import catalog, library, workspace
from tuneboard.jobs.summary import summarize_all
from tuneboard.messages import InputError
from tuneboard.runs.kinds import TRAIN
from tuneboard.runs.quote import size
from tuneboard.runs.run import ACTIVE
from tuneboard_locales import translate

_LISTED = 100


@dataclass(frozen=True)
class Option:
    #: What goes into the field.
    value: str
    label: str = ""
    detail: str = ""


def matching(options: Iterable[Option], text: str) -> list[Option]:
    """Return the first options that hold every word of the text."""
    words = text.casefold().split()

    def matches(option: Option) -> bool:
        searched = f"{option.value} {option.label} {option.detail}".casefold()
        return all(word in searched for word in words)

    return list(islice(filter(matches, options), _LISTED))


def trained_models(language: str) -> Iterator[Option]:
    """Yield each run that has weights, newest first and followed by its checkpoints."""
    for summary in summarize_all():
        run, status = summary.run, summary.state.status
        if summary.state.kind != TRAIN or status in ACTIVE:
            continue
        checkpoints = run.checkpoints()
        if status == "finished" or checkpoints:
            yield Option(workspace.shorten(run.path), run.name, translate(f"status.{status}", language))
        for path in reversed(checkpoints.values()):
            yield Option(workspace.shorten(path), f"{run.name} / {path.name}", translate("page.checkpoint", language))


def plain_models(language: str) -> Iterator[Option]:
    for model in catalog.models():
        images = f" · {translate('page.sees_images', language)}" if model.images else ""
        yield Option(model.huggingface, detail=f"{model.family} · {model.size}{images}")


def all_models(language: str) -> Iterator[Option]:
    yield from trained_models(language)
    yield from plain_models(language)


def datasets(language: str, dataset_dir: str) -> Iterator[Option]:
    try:
        listed = library.list_datasets(dataset_dir)
    except InputError:  # The pre-flight explains a broken list, if the run needs it at all.
        return
    for dataset in listed:
        yield Option(dataset.name, detail=dataset_detail(dataset, language))


def dataset_detail(dataset: library.Dataset, language: str) -> str:
    if dataset.is_built_in or dataset.hub_name:
        return translate("library.built_in" if dataset.is_built_in else "library.on_hub", language)
    return "" if dataset.size is None else size(dataset.size)
