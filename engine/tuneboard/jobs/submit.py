"""Submits and resumes runs, and starts the supervisor of any job."""

import os
import shutil
import socket
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.compat.settings import check_inputs, merge, to_settings
from tuneboard.config import scaling, trust, workspace
from tuneboard.config.combinations import check_combinations
from tuneboard.config.dataset_options import with_moved_options, with_recorded_options
from tuneboard.config.ray import LOCAL, cluster_address
from tuneboard.config.resolve import (
    SECOND_MODEL_KEYS,
    WEIGHT_KEYS,
    fresh_folder,
    resolve,
    weight_names,
    with_relative_paths,
)
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import DATA_VERSION
from tuneboard.config.sections.execution import MegatronSection
from tuneboard.config.sections.method import ModelSection
from tuneboard.config.services import check_services
from tuneboard.config.values import changed_values, to_values
from tuneboard.config.yaml_files import write_settings
from tuneboard.launch import devices, queue
from tuneboard.launch.processes import end_tree, module_command, start_detached
from tuneboard.messages import InputError, first_line
from tuneboard.runs import llamaboard_runs, provenance, store
from tuneboard.runs.evaluation_plan import check_second_models
from tuneboard.runs.kinds import EVAL, KINDS, REWARD_TRIAL, SYNTHESIZE, TRAIN
from tuneboard.runs.process_id import RUN_ID_VARIABLE, ProcessId
from tuneboard.runs.records import settings_of
from tuneboard.runs.resuming import CHANGEABLE, MOVABLE, check_extension, refuse_fixed_changes
from tuneboard.runs.run import ACTIVE, Run, State, submission_lock
from tuneboard.runs.synthesis import loads_a_model

SUPERVISOR = "tuneboard.launch.supervisor"
#: What a run or an evaluation produces, and what a new run in the same folder removes.
_RESULTS = (
    "*checkpoint-*",
    "adapter_*",
    "model*.safetensors*",
    "config.json",
    "*_results.json",
    "generated_*.jsonl",
    "reference_log_probs.*",
    "model_changes.json",
    "*provenance.json",
    "trained_rows.json",
    "task.json",
    "learning_rate.json",
    "rollouts.jsonl",
    "row_losses.bin",
    "stream_problems.jsonl",
    "streamed_rows.bin",
    "review*.json*",
)
_RESERVE_BYTES = 2**16
_ENDPOINT_KEYS = ("judge_model", "teacher_model")


def submit(
    settings: Settings, kind: str = TRAIN, prepare: Callable[[Run], None] = lambda _: None, supervised: bool = True
) -> Run:
    """Queue a new run. `prepare` writes any further files that its folder needs.

    Pass `supervised=False` in the main process of a job that a scheduler such as torchrun has already started.
    """
    settings = resolve(settings)
    if kind == TRAIN and settings.data_version != DATA_VERSION:
        raise InputError("run.old_data_version", version=settings.data_version)
    state = _checked_state(settings, kind, supervised)
    if kind == TRAIN:
        settings = with_recorded_options(settings)
        trust.note_ray_options(settings.ray_init_kwargs)
    if kind in (TRAIN, REWARD_TRIAL):  # The settings of other jobs are partly a run's, and not the user's own word.
        trust.note_endpoints(getattr(settings, key) for key in _ENDPOINT_KEYS)
    with submission_lock():
        folder = workspace.locate(settings.output_dir) if settings.output_dir else fresh_folder(settings, kind)
        run = Run(Path(os.path.normpath(folder)))
        state = replace(state, created=time.time())
        _check_folder(run, settings)
        try:
            with _new_folder(run) as target:
                # If this process dies before the launch, the run reads as interrupted and can be resumed.
                files.write_json(target.submitter_file, asdict(ProcessId.of(os.getpid())))
                target.write_state(state)
                _write_record(target, run, settings)
                prepare(target)
            _record_trust(run, settings)
            _launch(run, state)
        finally:
            with suppress(OSError):
                run.submitter_file.unlink()
    return run


def check_submission(settings: Settings) -> None:
    """Refuse what `submit` would, except for the folder."""
    _checked_state(resolve(settings), TRAIN, supervised=True)


def resume(run: Run, changes: Mapping[str, Any] | None = None, supervised: bool = True) -> None:
    """Queue a run again with these changes to its settings. It goes on from its newest checkpoint, if it has one."""
    changes = changes or {}
    with submission_lock():
        llamaboard_runs.refuse_change(run.path)
        earlier = run.require_idle()
        if earlier.kind not in KINDS or not KINDS[earlier.kind].is_run:
            raise InputError("run.unknown_kind", name=run.name, kind=earlier.kind)
        settings = _resumed_settings(run, earlier, changes)
        if "ray_init_kwargs" in changes:
            trust.note_ray_options(settings.ray_init_kwargs)
        if earlier.kind == TRAIN and scaling.uses_ray(settings):
            trust.require_named_ray_options(settings.ray_init_kwargs)
        state = _checked_state(settings, earlier.kind, supervised)
        trust.note_endpoints(map(changes.get, _ENDPOINT_KEYS))
        if earlier.run_id:
            end_tree(None, earlier.run_id)
        if run.plan_file.exists() and not trust.is_granted(run.path):
            files.write_json(run.plan_file, _with_trust(files.read_json(run.plan_file), settings.trust_remote_code))
        run.commit_resume()
        if earlier.kind == TRAIN and (run.checkpoints() or earlier.status == "finished"):
            run.begin_resume(earlier)
        state = replace(state, created=earlier.created, earlier_seconds=earlier.seconds())
        record = run.settings_file.read_text(encoding="utf-8")
        try:
            _write_record(run, run, settings)
            _record_trust(run, settings)
            _launch(run, state)
        except OSError:
            run.remove_leftovers()  # On a full disk, this makes room for the next line.
            files.write_text(run.settings_file, record)
            raise


def _resumed_settings(run: Run, earlier: State, changes: Mapping[str, Any]) -> Settings:
    """Return the recorded settings with the changes applied, refusing those that a resume cannot make."""
    recorded = with_relative_paths(settings_of(run))
    settings = resolve(to_settings(merge(to_values(recorded), _implied_changes(changes), changes)))
    changed = set(changed_values(settings, recorded))
    check_extension(run, settings, changed, finished=earlier.status == "finished")
    if changed & set(WEIGHT_KEYS) and "trust_remote_code" not in changes:  # It was given for the other weights.
        settings = settings.model_copy(update={"trust_remote_code": False})
    if not run.checkpoints():  # The run starts over, so anything but its folder may change.
        refuse_fixed_changes(changed & {"output_dir"})
        if earlier.kind != TRAIN:
            return settings
        # It may have failed for want of a mapping, which its dataset has been given since.
        kept = {name: own for name, own in settings.dataset_options.items() if own}
        return with_recorded_options(
            settings.model_copy(update={"data_version": DATA_VERSION, "dataset_options": kept})
        )
    refuse_fixed_changes(changed - MOVABLE.difference(SECOND_MODEL_KEYS))
    provenance.require_same_weights(run.path, settings)
    return with_moved_options(settings, recorded)


def _with_trust(stored: Any, allowed: bool) -> Any:
    """Return an evaluation's plan with this user's decision instead of each one that it came with."""
    if not isinstance(stored, dict):
        return stored
    return {
        key: allowed if key == "trust_remote_code" else _with_trust(value, allowed) for key, value in stored.items()
    }


def _implied_changes(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings to reset, because they described the devices or the back end that the run is leaving."""
    implied: dict[str, Any] = {}
    if "devices" in changes or changes.get("backend") == "single":
        implied["num_processes"] = None
    if changes.get("backend") == "single":
        implied.update(nnodes=None, ray_num_workers=None, ray_init_kwargs=None)
    if changes.get("backend", "auto") not in ("auto", "deepspeed") or "zero_stage" in changes:
        implied.update(deepspeed=None, zero_stage=None)
    if changes.get("backend", "megatron") != "megatron" or any(key.endswith("parallel_size") for key in changes):
        implied.update(dict.fromkeys(CHANGEABLE & set(MegatronSection.model_fields)))
    return implied


def _checked_state(settings: Settings, kind: str, supervised: bool) -> State:
    """Check the settings, and return the run's first state with the devices that it needs."""
    _refuse_weights_in_training(settings)
    if kind == SYNTHESIZE:  # It has a teacher in place of a model, and may have documents in place of a dataset.
        if not loads_a_model(settings):
            return State(kind=kind, devices=[], device_count=0)
    elif settings.dataset or kind != EVAL:  # Benchmarks bring their own rows.
        check_inputs(settings)
    check_services(settings)
    trains = kind == TRAIN
    if trains:
        check_combinations(settings)
        check_second_models(settings)
    if not supervised:
        return State(kind=kind, host=socket.gethostname())
    if settings.node_rank:  # Such a machine joins a run from the command line, and submits none.
        raise InputError("ranks.no_first_node")
    if trains and scaling.uses_ray(settings) and cluster_address(settings) != LOCAL:
        return State(kind=kind, devices=[], device_count=0)  # It waits in Ray's queue, for the cluster's devices.
    candidates = devices.candidates(settings.devices)
    count = devices.needed(candidates, scaling.local_processes(settings) if trains else 1)
    return State(kind=kind, devices=candidates, device_count=count)


def _refuse_weights_in_training(settings: Settings) -> None:
    """Refuse to start from a run that is still training, because its weights change at each checkpoint."""
    for key in WEIGHT_KEYS:
        for name in weight_names(settings, key):
            parent = Run(workspace.locate(name))
            if store.is_run(parent.path) and parent.state().status in ACTIVE and not parent.train_results.exists():
                raise InputError("run.is_active", name=parent.name)


def _check_folder(run: Run, settings: Settings) -> None:
    """Refuse an output_dir that is in use, holds the run's own inputs, or may not be overwritten."""
    if not os.path.isdir(run.path):  # noqa: PTH112 - never raises
        return
    state = run.require_idle()
    for key in (*WEIGHT_KEYS, *SECOND_MODEL_KEYS):
        if any(store.place_in(run, key, name) for name in weight_names(settings, key, used_only=False)):
            raise InputError("run.would_overwrite_input", key=key)
    if any(run.path.iterdir()) and not settings.overwrite_output_dir and not _was_refused(run, state):
        raise InputError("run.folder_in_use", path=workspace.shorten(run.path))


def _was_refused(run: Run, state: State) -> bool:
    """Return whether bad input ended the run before it did anything, so that a corrected one may take its name."""
    is_empty = not any(any(run.path.glob(pattern)) for pattern in (*_RESULTS, run.step_log.name))
    return state.status == "failed" and state.exit_code == InputError.exit_code and is_empty


@contextmanager
def _new_folder(run: Run) -> Iterator[Run]:
    """Yield the folder to fill. A new one is filled under a hidden name, so that it appears whole or not at all."""
    if os.path.isdir(run.path):  # noqa: PTH112 - never raises
        _clear(run)
        yield run
        return
    try:
        with files.atomic_write(run.path, draft=run.path.with_name(store.DRAFT_NAME)) as draft:
            draft.mkdir()
            yield Run(draft)
    except OSError as error:
        cannot_create = InputError("run.cannot_create", path=run.path, reason=error.strerror or first_line(error))
        raise workspace.storage_problem(error) or cannot_create from error


def _clear(run: Run) -> None:
    """Remove what an earlier run left in the folder. A refused run's log stays, with its settings appended."""
    outdated = [path for pattern in _RESULTS for path in run.path.glob(pattern) if not store.is_run(path)]
    outdated += [run.step_log, run.progress_file, run.deepspeed_config, run.out_of_memory_steps, run.quote_file]
    if _was_refused(run, run.state()) and run.settings_file.is_file():
        with run.output_log.open("ab") as log:
            log.write(b"The attempt above had these settings:\n" + run.settings_file.read_bytes() + b"\n")
    else:
        outdated.append(run.output_log)
    run.commit_resume()
    for path in outdated:
        files.remove(path)


def _write_record(target: Run, run: Run, settings: Settings) -> None:
    # Permission to overwrite was for this once, and is not passed on to whoever reuses the record.
    record = {"output_dir": workspace.shorten(run.path), "overwrite_output_dir": False}
    write_settings(target.settings_file, settings.model_copy(update=record))


def _record_trust(run: Run, settings: ModelSection) -> None:
    if settings.trust_remote_code:
        trust.grant(run.path)
    else:
        trust.revoke(run.path)


def _launch(run: Run, state: State) -> None:
    run.remove_leftovers()
    shutil.rmtree(run.rank_reports, ignore_errors=True)
    run.reserve.write_bytes(os.urandom(_RESERVE_BYTES))
    if KINDS[state.kind].is_listed:
        store.register(run)
    plan = files.read_json(run.plan_file) if state.kind == EVAL else {}
    if state.devices == [devices.CPU] and (plan.get("endpoint") or plan.get("judge_endpoint")):
        # The server that it asks may be one of ours, which holds the device until it is stopped.
        state = replace(state, devices=[], device_count=0)
    if state.host:
        _record_own_process(run, state)
    else:
        start_supervisor(run, state)


def _record_own_process(run: Run, state: State) -> None:
    """Record this process, which a scheduler started, as the one that stands for the run."""
    own = ProcessId.of(os.getpid())
    run.heartbeat.touch()
    state = replace(state, status="running", run_id=uuid.uuid4().hex, started=time.time())
    run.write_state(replace(state, pid=own.pid, pid_started=own.started))


def start_supervisor(run: Run, state: State) -> None:
    """Start the detached supervisor of a job of any kind, and hand state.json over to it."""
    run_id = uuid.uuid4().hex
    if KINDS[state.kind].is_run:
        queue.join(run, run_id)
        state = replace(state, status="queued")
    else:
        state = replace(state, status="running", started=time.time())
    environment = {
        **os.environ,
        RUN_ID_VARIABLE: run_id,
        "TUNEBOARD_HOME": str(workspace.root()),
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8",
    }
    cwd = workspace.root() if workspace.root().is_dir() else run.path.parent  # A reshard needs no workspace.
    supervisor = start_detached(module_command(SUPERVISOR, str(run.path)), run.output_log, cwd, environment)
    run.write_state(replace(state, run_id=run_id, pid=supervisor.pid, pid_started=supervisor.started))
