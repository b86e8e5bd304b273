"""Records what a run was made from: its starting weights, data, libraries and hardware, and the runs it was built on.

The training process writes provenance.json. Everything that uses the run later checks the weights against it. A run
without that file passes every check.
"""

import contextlib
import hashlib
import os
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.resolve import WEIGHT_KEYS, checkpoint_folders, weight_names, weights_folder
from tuneboard.config.schema import Settings
from tuneboard.messages import InputError, Message, first_line
from tuneboard.runs.stored import read_versioned

FILE_NAME = "provenance.json"
FORMAT_VERSION = 1
MODEL_KEYS = ("model_name_or_path", "ref_model")
#: These are in the order in which transformers and peft look. Only the first kind that a folder has is loaded.
_MODEL_FILES = ("model*.safetensors", "pytorch_model*.bin", "*.safetensors")
_ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")
_HASHING_THREADS = 8


class Weights(BaseModel):
    #: The setting that named them.
    key: str
    name: str
    fingerprint: str
    #: It is false for a name on a hub.
    is_folder: bool
    #: It is known only for Hugging Face.
    commit: str | None = None


class Environment(BaseModel):
    #: The first step that ran in it.
    step: int
    versions: dict[str, str]
    hardware: str


class Provenance(BaseModel):
    format_version: int = FORMAT_VERSION
    weights: list[Weights] = []
    #: The fingerprints of a local reward model, judge or teacher and of its adapters, by the setting that names it.
    second_models: dict[str, list[str]] = {}
    #: The SHA-256 of each dataset, by name.
    data: dict[str, str] = {}
    #: The folders of the runs whose weights this one started from, as they were called then. The nearest is first.
    built_on: list[str] = []
    #: There is one for the start, and one more for each resume in another environment.
    environments: list[Environment] = []
    #: It is equal for two runs of which one repeats the other.
    settings_hash: str = ""

    @classmethod
    def read(cls, run_folder: Path, name: str = FILE_NAME) -> "Provenance | None":
        path = run_folder / name
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            return None
        read_versioned(path, FORMAT_VERSION)  # A newer file is refused as newer, and not as damaged.
        try:
            return cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            raise InputError("file.unreadable", path=path, reason=first_line(error)) from error

    def write(self, run_folder: Path, name: str = FILE_NAME) -> None:
        files.write_json(run_folder / name, self.model_dump())

    def weights_of(self, key: str) -> list[Weights]:
        return [weights for weights in self.weights if weights.key == key]


def owning_run(folder: Path) -> Path:
    """Return the run's folder for one of its checkpoints, and any other folder as it is."""
    return folder.parent if folder.name.startswith("checkpoint-") else folder


def pin_revision(run_folder: Path, settings: Settings) -> Settings:
    """Return settings that load the commit that the run started from, wherever the hub's branch has moved since."""
    recorded = Provenance.read(run_folder)
    for weights in recorded.weights_of("model_name_or_path") if recorded else ():
        if weights.commit and weights.name == settings.model_name_or_path:
            return settings.model_copy(update={"model_revision": weights.commit})
    return settings


def changed_weights(run_folder: Path, settings: Settings, keys: Collection[str] = WEIGHT_KEYS) -> Message | None:
    """Say why the folders that these settings name are not what the run started from, if they are not.

    A name on a hub is not checked here, because that would need a download. Loading the model checks it.
    """
    recorded = Provenance.read(run_folder)
    if recorded is None:
        return None
    for key in keys:
        names, expected = weight_names(settings, key), recorded.weights_of(key)
        if len(names) != len(expected):
            return Message("run.cannot_change", keys=key)
        for name, weights in zip(names, expected, strict=True):
            folder = workspace.locate(name)
            if os.path.isdir(folder):  # noqa: PTH112 - never raises
                if fingerprint(weights_folder(folder), key) != weights.fingerprint:
                    return explain_change(run_folder, name, weights)
            elif weights.is_folder:
                return Message("provenance.moved", run=run_folder.name, name=name, key=key)
    return None


def require_same_weights(run_folder: Path, settings: Settings, keys: Collection[str] = WEIGHT_KEYS) -> None:
    problem = changed_weights(run_folder, settings, keys)
    if problem:
        raise InputError(problem.key, **problem.values)


def explain_change(run_folder: Path, name: str, expected: Weights) -> Message:
    """Say that `name` holds other weights now, and where the right ones are if that is known."""
    values = {"run": run_folder.name, "name": name, "key": expected.key}
    if expected.commit and not workspace.locate(name).is_dir():
        return Message("provenance.changed_on_hub", **values, commit=expected.commit)
    for checkpoint in checkpoint_folders(workspace.locate(name)).values():
        if fingerprint(checkpoint, expected.key) == expected.fingerprint:
            return Message("provenance.trained_further", **values, path=workspace.shorten(checkpoint))
    return Message("provenance.changed", **values)


def holds_model(folder: Path) -> bool:
    """Return whether the folder has a whole model's weights, whatever adapter may lie beside them."""
    return any(any(folder.glob(pattern)) for pattern in _MODEL_FILES[:2])


def fingerprint(folder: Path, key: str) -> str:
    """Return a SHA-256 of the weight files of a model or an adapter, which does not depend on where they are."""
    patterns = _MODEL_FILES if key in MODEL_KEYS else _ADAPTER_FILES
    matches = (sorted(folder.glob(pattern)) for pattern in patterns)
    paths = next(filter(None, matches), [])
    with ThreadPoolExecutor(_HASHING_THREADS) as pool:
        return hashlib.sha256("".join(pool.map(file_hash, paths)).encode()).hexdigest()


def file_hash(path: Path) -> str:
    """Return the file's SHA-256. A model has gigabytes, so it is read again only after the file has been touched."""
    status = path.stat()
    # Unlike the modification time, the change time cannot be set back by a tool that copies it.
    identity = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    cache_file = workspace.cache() / "hashes" / f"{name}.json"
    known = files.read_json(cache_file)
    if known.get("identity") == identity:
        return str(known["sha256"])
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with contextlib.suppress(OSError):  # In a read-only workspace, the file is only read again next time.
        files.write_json(cache_file, {"identity": identity, "sha256": digest})
    return digest


def other_second_models(earlier: Provenance, now: dict[str, list[str]]) -> list[str]:
    """Return the settings whose reward model, judge or teacher is not the one that was recorded."""
    return [key for key, found in now.items() if earlier.second_models.get(key, found) != found]


def differences(earlier: Provenance, now: Provenance) -> Iterator[Message]:
    """Yield each way in which a repeat or a resume differs from the earlier run, other than in its settings."""
    for key in WEIGHT_KEYS:
        for before, weights in zip(earlier.weights_of(key), now.weights_of(key), strict=False):
            if before.fingerprint != weights.fingerprint:
                yield Message("provenance.other_weights", name=weights.name)
    for key in other_second_models(earlier, now.second_models):
        yield Message("provenance.other_weights", name=key)
    for name, digest in now.data.items():
        if digest not in earlier.data.values():
            yield Message("provenance.other_data", name=name)
    old, new = earlier.environments[-1], now.environments[-1]
    for package, version in new.versions.items():
        if old.versions.get(package, version) != version:
            yield Message("provenance.other_version", name=package, old=old.versions[package], new=version)
    if old.hardware != new.hardware:
        yield Message("provenance.other_hardware", old=old.hardware, new=new.hardware)


def hash_of_settings(values: dict[str, Any]) -> str:
    repeatable = {key: value for key, value in values.items() if key not in ("output_dir", "trust_remote_code")}
    return files.json_digest(repeatable)
