"""Which of a repository's files a model needs, and fetching them with a count of the bytes."""

import contextlib
import shutil
import threading
from collections.abc import Callable, Container, Iterable, Mapping
from concurrent.futures import Future, wait
from pathlib import Path, PurePosixPath

from tuneboard import files
from tuneboard.data.hub_clients import Repository
from tuneboard.messages import InputError

#: Takes the bytes done and to do. It may raise, which ends the wait.
OnProgress = Callable[[int, int], None]
MEGABYTE = 10**6
#: As transformers and peft prefer them. A repository often holds the same weights in several forms.
_WEIGHTS = (
    *("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"),
    *("adapter_model.safetensors", "adapter_model.bin"),
)
_DESCRIPTIONS = (".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")
_REPORT_EVERY_SECONDS = 0.2


def descriptions(names: Iterable[str]) -> list[str]:
    """Configs, tokenizer, templates and code: all but the weights."""
    paths = map(PurePosixPath, names)
    return [str(p) for p in paths if p.suffix in _DESCRIPTIONS and str(p.parent) in (".", "additional_chat_templates")]


def has_weights(folder: Path) -> bool:
    present = {path.name for path in folder.iterdir() if path.is_file()}
    wanted = _weights(folder, present)
    return bool(wanted) and present.issuperset(wanted)


def fetch_weights(repository: Repository, sizes: Mapping[str, int], marker: str, on_progress: OnProgress) -> Path:
    folder = repository.fetch([*(name for name in _WEIGHTS if name.endswith(".json") and name in sizes), marker])
    # Only what the hub lists: an index is somebody else's text, and may name any path.
    wanted = [name for name in _weights(folder, sizes) if name in sizes]
    total = sum(sizes[name] for name in wanted if not (folder / name).is_file())
    if total > (free := shutil.disk_usage(folder).free):
        amounts = {"needed": f"{total // MEGABYTE:,}", "free": f"{free // MEGABYTE:,}"}
        raise InputError("model.no_room", name=repository.name, path=folder, **amounts)
    if not total:
        return repository.fetch([*wanted, marker])
    # The disk is watched, not the client, because another process of the run may be the one that downloads.
    home = folder.parents[1] if folder.parent.name == "snapshots" else folder
    before, done = _bytes_in(home), 0
    fetched = _in_background(lambda: repository.fetch([*wanted, marker]))
    while not fetched.done():
        on_progress(done, total)
        wait([fetched], _REPORT_EVERY_SECONDS)
        done = max(done, min(total, _bytes_in(home) - before))
    folder = fetched.result()
    on_progress(total, total)
    return folder


def _weights(folder: Path, available: Container[str]) -> list[str]:
    for name in _WEIGHTS:
        if name in available:
            shards = files.read_json(folder / name).get("weight_map") if name.endswith(".json") else None
            return sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else [name]
    return []


def _bytes_in(folder: Path) -> int:
    sizes = {}
    with contextlib.suppress(OSError):  # a file was renamed just now, and the next look will count it
        for path in folder.rglob("*"):
            if path.is_file():
                status = path.stat()
                sizes[status.st_ino or path] = status.st_size  # a link and its file count once
    return sum(sizes.values())


def _in_background(work: Callable[[], Path]) -> "Future[Path]":
    """Unlike an executor's, this thread does not keep the process from ending."""
    future: Future[Path] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future
