"""Lists, finds, renames, deletes and archives the workspace's runs."""

import contextlib
import hashlib
import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.config import trust, workspace
from tuneboard.config.resolve import SECOND_MODEL_KEYS, WEIGHT_KEYS
from tuneboard.config.values import recorded_values, to_values
from tuneboard.config.yaml_files import dump_map, read_map, write_settings
from tuneboard.messages import InputError, Message
from tuneboard.runs import llamaboard_runs, predictions
from tuneboard.runs.conversions import Conversion, conversion_jobs
from tuneboard.runs.run import ACTIVE, Run, submission_lock

#: One path component that is legal on every system.
_NAME = re.compile(r'[^\x00-\x1f<>:"/\\|?*. ]([^\x00-\x1f<>:"/\\|?*]*[^\x00-\x1f<>:"/\\|?*. ])?')
_SEARCH_DEPTH = 4
#: A new run's folder has this name until it is complete.
DRAFT_NAME = ".new-run.draft"
#: A run of ours or of LlamaBoard's has at least one of these.
_RUN_FILES = {"state.json", *llamaboard_runs.MARKERS}
#: The keys that hold a whole path: peft's, which knows nothing of the workspace, and those of `Trained.to_json`.
_ABSOLUTE_KEYS = ("base_model_name_or_path", "run", "folder")
#: All the keys that may lead to weights. `adapters` is a model spec's.
_PATH_KEYS = (*WEIGHT_KEYS, *SECOND_MODEL_KEYS, *_ABSOLUTE_KEYS, "adapters")


def all_runs() -> list[Run]:
    """Return the runs under saves/, and those that were registered because their output_dir is elsewhere."""
    entries = _registry().glob("*.json")
    registered = [workspace.locate(files.read_json(entry).get("path", entry)) for entry in entries]
    paths = [*_run_folders(workspace.saves(), _SEARCH_DEPTH), *filter(is_run, registered)]
    return [Run(path) for path in dict.fromkeys(paths)]


def register(run: Run) -> None:
    """Remember a run that a search of saves/ would not find."""
    depth = len(run.path.parents) - len(workspace.saves().parents)
    if not is_in_saves(run.path) or depth > _SEARCH_DEPTH:
        name = hashlib.sha256(os.fsencode(run.path)).hexdigest()[:16]
        files.write_json(_registry() / f"{name}.json", {"path": workspace.shorten(run.path)})


def find_run(name: str) -> Run:
    """Return the run with this folder or this name."""
    for path in (Path(name).absolute(), workspace.locate(name), workspace.saves() / name):
        if is_run(path):
            return Run(Path(os.path.normpath(path)))
    matches = [run for run in all_runs() if run.name == name]
    if len(matches) > 1:
        raise InputError("run.ambiguous", name=name, paths=", ".join(workspace.shorten(run.path) for run in matches))
    if not matches:
        raise InputError("run.unknown", name=name)
    return matches[0]


def is_run(path: Path) -> bool:
    """Return whether the folder holds one of our runs, or one of LlamaBoard's."""
    is_own = all(map(os.path.isfile, (Run(path).state_file, Run(path).settings_file)))  # isfile never raises.
    return is_own or llamaboard_runs.is_llamaboard_run(path)


def check_name(name: str) -> str:
    """Return the name, refusing one that is not a single folder's name on every system."""
    if not _NAME.fullmatch(name) or len(name.encode()) > 200:
        raise InputError("run.bad_name", name=name)
    return name


def is_in_saves(path: Path) -> bool:
    return workspace.saves().resolve() in path.resolve().parents


def lies_in(name: str, run: Run) -> bool:
    """Return whether the path from a setting is the run's folder, or anything inside it."""
    return workspace.locate(name).resolve().is_relative_to(run.path.resolve())


def place_in(run: Run, key: str, name: str) -> Path | None:
    """Return the path within the run's folder of the weights that a setting names, or None if they are elsewhere."""
    if lies_in(name, run):
        return workspace.locate(name).resolve().relative_to(run.path.resolve())
    if key not in SECOND_MODEL_KEYS or os.path.exists(workspace.locate(name)):  # noqa: PTH110 - never raises
        return None
    in_saves = workspace.saves() / name  # These are the other ways in which `find_run` takes a name.
    return Path() if in_saves == run.path or (name == run.name and not is_run(in_saves)) else None


def nested_runs(run: Run) -> list[Run]:
    """Return the runs whose folders are inside this one's, and so are deleted with it."""
    inside = [*map(Run, _run_folders(run.path, _SEARCH_DEPTH)), *all_runs()]
    return [other for other in dict.fromkeys(inside) if run.path in other.path.parents]


def dependents(run: Run) -> list[Run]:
    """Return the other runs and evaluations that load this run's weights."""
    found = []
    for other in all_runs():
        with contextlib.suppress(InputError):
            is_theirs = llamaboard_runs.is_llamaboard_run(other.path)
            values = llamaboard_runs.given_values(other.path) if is_theirs else read_map(other.settings_file)
            stored = [values, files.read_json(other.plan_file)]
            names_run = _repointed(stored, run, run.path / "elsewhere") != stored
            if other != run and names_run:
                found.append(other)
    return found


def rename(run: Run, name: str) -> Run:
    """Rename the run's folder, and point the runs that load its weights at the new name."""
    with submission_lock():
        _require_changeable(run)
        renamed = Run(run.path.with_name(check_name(name)))
        if renamed.path.exists():
            raise InputError("run.name_taken", name=name)
        users = dependents(run)
        for other in users:
            llamaboard_runs.refuse_change(other.path)
            if other.state().status == "running":  # It has read its paths, and will open them again at its end.
                raise InputError("run.in_use", name=run.name, others=other.name)
        moving = [run, *nested_runs(run)]
        trusted = [other for other in moving if trust.is_granted(other.path)]
        run.path.rename(renamed.path)
        for other in dict.fromkeys([*moving, *users]):
            updated = Run(renamed.path / other.path.relative_to(run.path)) if other in moving else other
            _repoint_files(updated, run, renamed.path)
            register(updated)
            if other in trusted:
                trust.revoke(other.path)
                trust.grant(updated.path)
        return renamed


def affected_by_delete(run: Run) -> list[Run]:
    return list(dict.fromkeys([*nested_runs(run), *dependents(run)]))


def delete(run: Run, confirmed: Collection[Run] = ()) -> None:
    """Delete the run. Each run inside it or built on it must be in `confirmed`, as one that the user was told of."""
    with submission_lock():
        _require_changeable(run)
        affected = affected_by_delete(run)
        active = [other.name for other in affected if other.state().status in ACTIVE]
        if active:
            raise InputError("run.in_use", name=run.name, others=", ".join(active))
        unconfirmed = [workspace.shorten(other.path) for other in affected if other not in confirmed]
        if unconfirmed:
            raise InputError("run.has_dependents", name=run.name, others=", ".join(unconfirmed))
        trust.revoke(run.path)
        shutil.rmtree(run.path)


def _require_changeable(run: Run) -> None:
    llamaboard_runs.refuse_change(run.path)
    run.require_idle()
    if not is_in_saves(run.path):
        raise InputError("run.outside_saves", path=run.path)
    for other in nested_runs(run):
        llamaboard_runs.refuse_change(other.path)
        other.require_idle()
    _refuse_running_conversions(run)


def _refuse_running_conversions(run: Run) -> None:
    """Refuse to change a run while a conversion reads from its folder or writes into it."""
    for job in conversion_jobs():
        state = job.state()
        if state.status not in ACTIVE:
            continue
        conversion = Conversion.read(job)
        if any(lies_in(str(path), run) for path in (*conversion.inputs, conversion.target)):
            user = Message(f"job.{state.kind}_to", path=workspace.shorten(conversion.target))
            raise InputError("run.in_use", name=run.name, others=user)


def _repoint_files(run: Run, old: Run, new: Path) -> None:
    """Rewrite a run's paths into `old`. Its checkpoints are left alone, since they are checksummed."""
    values = _repointed(recorded_values(read_map(run.settings_file)), old, new)
    write_settings(run.settings_file, to_settings({**values, "output_dir": workspace.shorten(run.path)}))
    for path in (run.plan_file, run.path / predictions.PLAN_FILE, run.path / "adapter_config.json"):
        stored = files.read_json(path)
        repointed = _repointed(stored, old, new)
        if repointed != stored:
            files.write_json(path, repointed)


def _repointed(stored: Any, old: Run, new: Path, key: str = "") -> Any:
    """Return stored settings, at any depth of nesting, with each path to weights in `old` leading to `new`."""
    if isinstance(stored, dict):
        return {name: _repointed(value, old, new, name) for name, value in stored.items()}
    if isinstance(stored, list):
        return [_repointed(value, old, new, key) for value in stored]
    if key not in _PATH_KEYS or not stored or not isinstance(stored, str):
        return stored
    if "adapter" in key and "," in stored and "," not in str(old.path):
        return ",".join(_repointed(part, old, new, key) for part in stored.split(","))
    place = place_in(old, key, stored.strip())
    if place is None:
        return stored
    return str(new / place) if key in _ABSOLUTE_KEYS else workspace.shorten(new / place)


def _run_folders(folder: Path, depth: int) -> Iterator[Path]:
    """Yield the runs up to `depth` levels below `folder`, and the runs inside those."""
    return _runs_among(_entries(folder), depth)


def _runs_among(entries: list[os.DirEntry[str]], depth: int) -> Iterator[Path]:
    for child in entries:
        if child.name == DRAFT_NAME or not child.is_dir(follow_symlinks=False):
            continue
        inside = _entries(child)
        # Most folders are checkpoints, and their names alone show that they are no runs.
        if any(entry.name in _RUN_FILES for entry in inside) and is_run(Path(child)):
            yield Path(child)
            yield from _runs_among(inside, _SEARCH_DEPTH)
        elif depth > 1:
            yield from _runs_among(inside, depth - 1)


def _entries(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _registry() -> Path:
    return workspace.cache() / "runs"


def write_archive(run: Run, folder: Path) -> Path:
    """Write a zip file of the run's model or adapter, settings, logs and scores into `folder`, and return its path.

    Checkpoints and the runs inside this one are left out, and so is its review, which quotes the training rows.
    """
    if run.state().status != "finished":
        raise InputError("runs.no_result", name=run.name)
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{run.name}.zip"
    private = llamaboard_runs.PRIVATE_FILES if llamaboard_runs.is_llamaboard_run(run.path) else ()
    nested = {other.path for other in nested_runs(run)}
    with zipfile.ZipFile(target, "w") as archive:  # Weights do not compress, so they are only stored.
        if private:
            without_secrets = dump_map(to_values(llamaboard_runs.settings(run.path)))
            archive.writestr(f"{run.name}/{run.settings_file.name}", without_secrets)
        for path in sorted(run.path.rglob("*")):
            relative = path.relative_to(run.path)
            is_internal = relative.parts[0].startswith((".", "checkpoint-", "damaged-", "review"))
            if is_internal or path.name in private or not nested.isdisjoint(path.parents):
                continue
            if path.is_file() and not path.is_symlink():
                archive.write(path, run.name / relative)
    return target
