"""Writes a planned checkpoint one shard at a time, into a hidden folder that is renamed at the end."""

import contextlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file

from tuneboard import files
from tuneboard.messages import ExplainedError, InputError, Message, first_line
from tuneboard.reshard.reading import LazyStateDict, materialize, size_of
from tuneboard.runs.conversions import own_draft, remove_dead_drafts
from tuneboard.runs.provenance import owning_run

#: These files are copied along with the weights. Checksums and most of a run's records would be wrong there.
_COPIED_FILES = (
    "tokenizer*",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
    "*.tiktoken",
    "chat_template.*",
    "additional_chat_templates/*.jinja",
    "generation_config.json",
    "*processor_config.json",
    "*.py",
    "LICENSE*",
    "NOTICE*",
    "USE_POLICY*",
    "README*",
)
#: These records of a run stay true of its weights. Without them, later scores would take trained rows for unseen ones.
_TRAINED_ROWS = ("trained_rows.json", "streamed_rows.bin")


@dataclass
class Output:
    """All that a conversion will write."""

    #: The weight files and the JSON files, each by its name.
    shards: dict[str, LazyStateDict]
    documents: dict[str, Any]
    notices: list[Message] = field(default_factory=list)
    #: A tokenizer of transformers that the source did not have.
    tokenizer: Any = None
    #: It gets the whole folder before that has its name, and raises if it is wrong.
    verify: Callable[[Path], None] = lambda _: None


def write(output: Output, source: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """Create `target` whole or not at all. `progress` is called with the work done and the work in all."""
    work_folder = own_draft(target)
    try:
        remove_dead_drafts(target)
        work_folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("reshard.cannot_create", path=target, reason=error.strerror) from error
    try:
        with files.atomic_write(target, draft=work_folder / target.name) as draft:
            draft.mkdir()
            _fill(draft, output, source, progress)
            output.verify(draft)
    except (OSError, RuntimeError, SafetensorError) as error:
        cause = error.__context__ if isinstance(error.__context__, OSError) else error  # torch adds an error of its own
        if files.is_disk_full(cause):
            raise ExplainedError("child.disk_full") from error
        raise ExplainedError("reshard.failed", path=target, reason=first_line(cause)) from error
    finally:
        with contextlib.suppress(OSError):
            work_folder.rmdir()


def _fill(draft: Path, output: Output, source: Path, progress: Callable[[int, int], None]) -> None:
    needed, free = sum(map(size_of, output.shards.values())), shutil.disk_usage(draft).free
    if needed > free:
        raise InputError(
            "reshard.no_room", path=draft.parents[1], needed=f"{needed / 1e9:.2f}", free=f"{free / 1e9:.2f}"
        )
    done = 0

    def count(size: int) -> None:
        nonlocal done
        done += size
        progress(done, 2 * needed)  # each byte is read, and later written

    count(0)
    copied = [path for pattern in _COPIED_FILES for path in source.glob(pattern) if path.is_file()]
    for path in copied:
        copy = draft / path.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(path, copy)
    for path in filter(Path.is_file, (owning_run(source) / name for name in _TRAINED_ROWS)):
        shutil.copyfile(path, draft / path.name)
    if output.tokenizer is not None:
        output.tokenizer.save_pretrained(draft)
    for name, document in output.documents.items():
        files.write_text(draft / name, json.dumps(document, indent=2) + "\n")  # some configs hold Infinity
    for name, state_dict in output.shards.items():
        _save(materialize(state_dict, count), draft / name)
        count(size_of(state_dict))


def _save(state: dict[str, Any], path: Path) -> None:
    with path.open("wb") as file:  # given a path, torch would not say why a write failed
        if path.suffix == ".pth":
            torch.save(state, file)
            return
    mode = path.stat().st_mode
    save_file(state, path, {"format": "pt"})
    path.chmod(mode)  # safetensors makes the file private
