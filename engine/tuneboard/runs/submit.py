"""Starting a run, or starting it again."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from tuneboard.config import workspace
from tuneboard.config.resolve import check_inputs, fresh_folder, resolve, with_weights
from tuneboard.config.resuming import refuse_fixed_changes
from tuneboard.config.schema import Settings
from tuneboard.config.values import changed_values, merge, to_settings
from tuneboard.config.yaml_files import read_map, write_settings
from tuneboard.messages import InputError, first_line
from tuneboard.runs import devices, queue, store
from tuneboard.runs.processes import RUN_ID_VARIABLE, end_tree, module_command, start_detached
from tuneboard.runs.run import Run, State

TRAINING_WORKER = "tuneboard.training.worker"
_RESULTS = ("*checkpoint-*", "adapter_*", "model*.safetensors*", "config.json", "*_results.json", "generated_*.jsonl")
_RESERVE_BYTES = 2**16


def submit(
    settings: Settings,
    worker: str = TRAINING_WORKER,
    name_prefix: str = "train",
    before_launch: Callable[[Run], None] = lambda _: None,
) -> Run:
    settings = resolve(settings)
    check_inputs(settings)
    candidates = devices.candidates(settings.devices)
    with _submission_lock():
        folder = workspace.locate(settings.output_dir) if settings.output_dir else fresh_folder(settings, name_prefix)
        run = Run(Path(os.path.normpath(folder)))
        _make_room(run, settings)
        before_launch(run)
        _launch(run, settings, State(worker=worker, devices=candidates, created=time.time()))
    return run


def resume(run: Run, changes: Mapping[str, Any] | None = None) -> None:
    with _submission_lock():
        earlier = run.require_idle()
        recorded = settings_of(run)
        settings = resolve(to_settings(merge(read_map(run.settings_file), changes or {})))
        changed = changed_values(settings, recorded)
        if earlier.status == "finished" and not {"max_steps", "num_train_epochs"} & set(changed):
            raise InputError("run.already_finished", name=run.name)
        # Without a checkpoint the run starts over, so anything but its place may change.
        refuse_fixed_changes(set(changed) if run.checkpoints() else set(changed) & {"output_dir"})
        check_inputs(settings)
        candidates = devices.candidates(settings.devices)
        if earlier.run_id:
            end_tree(None, earlier.run_id)
        worker = earlier.worker or TRAINING_WORKER
        state = State(worker=worker, devices=candidates, created=earlier.created, earlier_seconds=earlier.seconds())
        _launch(run, settings, state)


def settings_of(run: Run) -> Settings:
    return to_settings(read_map(run.settings_file))


def settings_from_weights(run: Run) -> Settings:
    """For a new run, with a fresh optimizer and schedule, that starts where this one's weights are."""
    folders = [run.path] if run.state().status == "finished" else list(run.checkpoints().values())
    if not folders:
        raise InputError("runs.no_weights", name=run.name)
    return with_weights(settings_of(run), folders[-1]).model_copy(update={"output_dir": None})


def _submission_lock() -> FileLock:
    workspace.cache().mkdir(parents=True, exist_ok=True)
    return FileLock(workspace.cache() / "submit.lock")


def _make_room(run: Run, settings: Settings) -> None:
    try:
        run.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("run.cannot_create", path=run.path, reason=error.strerror or first_line(error)) from error
    run.require_idle()
    for key in ("model_name_or_path", "adapter_name_or_path"):
        if (name := getattr(settings, key)) and workspace.locate(name).resolve().is_relative_to(run.path.resolve()):
            raise InputError("run.would_overwrite_input", key=key)
    results = [path for pattern in _RESULTS for path in run.path.glob(pattern)]
    occupied = bool(results) if run.state_file.exists() else any(run.path.iterdir())
    if occupied and not settings.overwrite_output_dir:
        raise InputError("run.folder_in_use", path=workspace.shorten(run.path))
    for path in (*results, run.step_log, run.output_log, run.progress_file):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _launch(run: Run, settings: Settings, state: State) -> None:
    # Permission to overwrite was for this once, and is not passed on to whoever reuses the record.
    record = {"output_dir": workspace.shorten(run.path), "overwrite_output_dir": False}
    write_settings(run.settings_file, settings.model_copy(update=record))
    run.stop_request.unlink(missing_ok=True)
    run.abort_request.unlink(missing_ok=True)
    run.reserve.write_bytes(os.urandom(_RESERVE_BYTES))
    store.register(run)

    run_id = uuid.uuid4().hex
    environment = {
        **os.environ,
        RUN_ID_VARIABLE: run_id,
        "TUNEBOARD_HOME": str(workspace.root()),
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8",
    }
    queue.join(run, run_id)
    command = module_command("tuneboard.runs.supervisor", str(run.path))
    root = start_detached(command, run.output_log, workspace.root(), environment)
    identity = {"status": "queued", "run_id": run_id, "pid": root.pid, "pid_started": root.started}
    run.write_state(State(**{**vars(state), **identity}))
