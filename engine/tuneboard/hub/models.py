"""Finds a model's or an adapter's files on disk or on a hub, downloads them, and explains failures."""

import pickle
import shutil
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path, PurePosixPath
from typing import Any

from tuneboard import files
from tuneboard.config import catalog, workspace
from tuneboard.config.hub_refusals import error_chain, explain_refusals
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import model_location
from tuneboard.config.services import DEFAULT_HUB, cache_folder, chosen_hub, require_extra
from tuneboard.hub.clients import HUBS, Repository
from tuneboard.launch.worker_host import raise_if_stop_requested
from tuneboard.messages import ExplainedError, InputError, Message, first_line
from tuneboard.runs.progress import Reporter

#: Called with the bytes downloaded and the total. It may raise, which ends the wait for the download.
OnProgress = Callable[[int, int], None]

MEGABYTE = 10**6
_REPORT_EVERY_SECONDS = 0.2
#: The marker of a folder is the file which shows that it holds a model, or an adapter.
_MODEL_MARKER = "config.json"
_ADAPTER_MARKER = "adapter_config.json"
#: In the order in which transformers and peft prefer them. A repository often holds the same weights in several forms.
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "adapter_model.safetensors",
    "adapter_model.bin",
)
_METADATA_SUFFIXES = (".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")
_METADATA_FOLDERS = (".", "additional_chat_templates")
#: The hub clients' exceptions, by name because two of the clients are optional. The first match is the cause.
_ERRORS_BY_CAUSE = {
    "gated": {"GatedRepoError"},
    "no_revision": {"RevisionNotFoundError"},
    "not_found": {"RepositoryNotFoundError", "NotExistError", "AuthenticationError"},
    "unreachable": {
        "LocalEntryNotFoundError",
        "ConnectionError",
        "Timeout",
        "TransportError",
        "HfHubHTTPError",
        "OmHubHTTPError",
        "HubError",
    },
}
#: The folders that this process has fetched, by repository and `weights`. A run opens its model many times.
_fetched: dict[tuple[Repository, bool], Path] = {}


def model_source(spec: ModelSpec, weights: bool = False) -> dict[str, Any]:
    """Return the arguments with which `from_pretrained` finds the base model.

    Call it inside `explain_loading_errors`. Without `weights`, only the configs and the tokenizer may be there.
    """
    location = model_location(spec.model_name_or_path)
    hub_arguments = {}
    if not _is_folder(location):
        hub, repository = _repository(spec, location, spec.model_revision)
        if hub == DEFAULT_HUB:
            location = repository.name  # by name, which an adapter then records as its base
            hub_arguments = {"revision": repository.revision, "cache_dir": repository.cache_dir}
        else:
            location = str(_local_folder(hub, repository, _MODEL_MARKER, weights))
    return {"pretrained_model_name_or_path": location, "trust_remote_code": spec.trust_remote_code, **hub_arguments}


def adapter_location(spec: ModelSpec, name: str) -> str:
    """Return the folder of an adapter, downloading it if need be. `model_revision` applies only to the base model."""
    location = model_location(name, _ADAPTER_MARKER)
    if _is_folder(location):
        return location
    hub, repository = _repository(spec, location, "main")
    return str(_local_folder(hub, repository, _ADAPTER_MARKER, weights=True))


def download(spec: ModelSpec, on_progress: OnProgress) -> None:
    """Download the base model's weights and report the progress, which loading would not do."""
    location = model_location(spec.model_name_or_path)
    if _is_folder(location):
        return
    hub, repository = _repository(spec, location, spec.model_revision)
    if hub != DEFAULT_HUB:
        _local_folder(hub, repository, _MODEL_MARKER, weights=True, on_progress=on_progress)
        return
    with explain_loading_errors(repository.name):
        if _has_weights(repository.fetch([_MODEL_MARKER])):
            return
        _require_online()
        try:
            sizes = repository.sizes()
        except Exception:  # Not every mirror lists files. Loading needs no list, and explains its own failure.
            return
        _fetch_weights(repository, sizes, _MODEL_MARKER, on_progress)


def complete_folder(spec: ModelSpec, on_progress: OnProgress) -> Path:
    """Return a folder with the base model's weights and all its configs and tokenizer files, downloading if need be."""
    location = model_location(spec.model_name_or_path)
    if _is_folder(location):
        return Path(location)
    hub, repository = _repository(spec, location, spec.model_revision)
    return _local_folder(hub, repository, _MODEL_MARKER, weights=True, on_progress=on_progress)


def has_weights(spec: ModelSpec) -> bool:
    """Say whether the base model needs no download. This asks no hub."""
    location = model_location(spec.model_name_or_path)
    if _is_folder(location):
        return True
    cached = _repository(spec, location, spec.model_revision)[1].cached(_MODEL_MARKER)
    return cached is not None and _has_weights(cached)


def report_download(reporter: Reporter, done: int, total: int) -> None:
    """Show a download as the run's phase, and end it if the user has asked the run to stop."""
    raise_if_stop_requested(reporter.run)
    reporter.phase("downloading", ceil(done / MEGABYTE), ceil(total / MEGABYTE))


@contextmanager
def explain_loading_errors(name: str, hub: str = DEFAULT_HUB) -> Iterator[None]:
    """Turn the errors of the hub clients, transformers and peft into messages that name the model and the cause."""
    from huggingface_hub import is_offline_mode
    from safetensors import SafetensorError

    try:
        with explain_refusals(name, hub, HUBS[hub].token_variable):
            yield
    except ExplainedError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError("model.unsafe_pickle", name=name) from error
    except Exception as error:
        if files.is_disk_full(error):
            raise
        if "custom code" in str(error) and isinstance(error, OSError | ValueError):
            raise InputError("model.needs_remote_code", name=name) from error
        cause = _hub_error_cause(error)
        if cause:
            key = "model.offline" if cause == "unreachable" and is_offline_mode() else f"model.{cause}"
            variables = {"token": HUBS[hub].token_variable, "mirror": HUBS[hub].mirror_variable}
            raise InputError(key, name=name, hub=Message(f"choice.{hub}"), **variables) from error
        if isinstance(error, OSError | ValueError | SafetensorError):
            raise InputError("model.unloadable", name=name, reason=first_line(error)) from error
        raise


def _hub_error_cause(error: BaseException) -> str | None:
    class_names = set()
    for link in error_chain(error):
        class_names |= {cls.__name__ for cls in type(link).__mro__}
        response = getattr(link, "response", None)
        if getattr(response, "status_code", None) in (401, 404):
            class_names.add("RepositoryNotFoundError")  # as a mirror says it, without the hub's own headers
    return next((cause for cause, known in _ERRORS_BY_CAUSE.items() if class_names & known), None)


def _is_folder(location: str) -> bool:
    return workspace.locate(location).is_dir()


def _repository(spec: ModelSpec, name: str, revision: str) -> tuple[str, Repository]:
    """Return the name of the chosen hub, and the repository on it."""
    hub = chosen_hub(spec)
    require_extra("hub_name", hub)
    cache = cache_folder(spec)
    if cache:
        try:
            Path(cache).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError("model.cache_unwritable", name=name, path=cache, reason=error.strerror) from error
    return hub, HUBS[hub](catalog.id_on(hub, name), revision, cache)


def _local_folder(
    hub: str, repository: Repository, marker: str, weights: bool, on_progress: OnProgress = lambda *_: None
) -> Path:
    if (repository, weights) not in _fetched:
        with explain_loading_errors(repository.name, hub):
            _fetched[repository, weights] = _fetch(repository, marker, weights, on_progress)
    return _fetched[repository, weights]


def _fetch(repository: Repository, marker: str, weights: bool, on_progress: OnProgress) -> Path:
    """Return a folder with the hub's current files, or with the cached ones if the hub cannot be asked."""
    try:
        _require_online()
        sizes = repository.sizes()
    except Exception:
        cached = repository.cached(marker)
        if cached and (not weights or _has_weights(cached)):
            return cached
        raise
    if marker not in sizes:
        raise InputError("model.not_a_model_folder", path=repository.name, marker=marker)
    metadata = [name for name in _metadata_files(sizes) if name != marker]
    folder = repository.fetch([*metadata, marker])  # The marker comes last, so a folder that has it has the rest.
    return _fetch_weights(repository, sizes, marker, on_progress) if weights else folder


def _require_online() -> None:
    """Apply Hugging Face's offline switch to every hub."""
    from huggingface_hub import is_offline_mode

    if is_offline_mode():
        raise ConnectionError


def _metadata_files(names: Iterable[str]) -> list[str]:
    """Return the configs, tokenizer files, templates and code among a repository's files."""
    paths = map(PurePosixPath, names)
    return [str(path) for path in paths if path.suffix in _METADATA_SUFFIXES and str(path.parent) in _METADATA_FOLDERS]


def _weight_files(folder: Path, available: Container[str]) -> list[str]:
    """Return the files of the preferred form of the weights. An index among them must be in `folder` already."""
    for name in _WEIGHT_FILES:
        if name in available:
            shards = files.read_json(folder / name).get("weight_map") if name.endswith(".json") else None
            return sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else [name]
    return []


def _has_weights(folder: Path) -> bool:
    present = {path.name for path in folder.iterdir() if path.is_file()}
    wanted = _weight_files(folder, present)
    return bool(wanted) and present.issuperset(wanted)


def _fetch_weights(repository: Repository, sizes: Mapping[str, int], marker: str, on_progress: OnProgress) -> Path:
    """Download one form of the weights, if the disk has room for it. `sizes` lists the repository's files."""
    indexes = [name for name in _WEIGHT_FILES if name.endswith(".json") and name in sizes]
    folder = repository.fetch([*indexes, marker])
    # An index is somebody else's text and may name any path, so only files that the hub lists are fetched.
    wanted = [name for name in _weight_files(folder, sizes) if name in sizes]
    total = sum(sizes[name] for name in wanted if not (folder / name).is_file())
    free = shutil.disk_usage(folder).free
    if total > free:
        amounts = {"needed": f"{total // MEGABYTE:,}", "free": f"{free // MEGABYTE:,}"}
        raise InputError("model.no_room", name=repository.name, path=folder, **amounts)
    if not total:
        return repository.fetch([*wanted, marker])

    # Progress is read from the disk, not from the client, because another rank may be the one that downloads.
    watched = folder.parents[1] if folder.parent.name == "snapshots" else folder
    bytes_before = _bytes_in(watched)
    done = 0
    fetching = _in_background(lambda: repository.fetch([*wanted, marker]))
    while not fetching.done():
        on_progress(done, total)
        wait([fetching], _REPORT_EVERY_SECONDS)
        done = max(done, min(total, _bytes_in(watched) - bytes_before))
    folder = fetching.result()
    on_progress(total, total)
    return folder


def _bytes_in(folder: Path) -> int:
    sizes = {}
    with suppress(OSError):  # A file was renamed just now, and the next call will count it.
        for path in folder.rglob("*"):
            if path.is_file():
                status = path.stat()
                sizes[status.st_ino or path] = status.st_size  # a link and its file count once
    return sum(sizes.values())


def _in_background(work: Callable[[], Path]) -> "Future[Path]":
    """Run `work` in a daemon thread. An executor's thread would keep a stopped process from ending."""
    future: Future[Path] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
