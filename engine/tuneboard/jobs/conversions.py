"""Submits exports, reshards and expansions as durable jobs, and reads back how they are doing.

All are conversions: they need no device, so they start at once, and they write one folder or nothing.
"""

import contextlib
import re
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tuneboard.config import workspace
from tuneboard.config.inference_options import OWN_GGUF_TYPES, ExpandOptions, ExportOptions
from tuneboard.config.resolve import WEIGHT_KEYS, weight_names
from tuneboard.jobs import submit
from tuneboard.launch import control
from tuneboard.messages import InputError, Message
from tuneboard.runs.conversions import (
    QUANTIZER,
    Conversion,
    Request,
    conversion_jobs,
    is_occupied,
    jobs_folder,
    remove_dead_drafts,
)
from tuneboard.runs.kinds import EXPAND, EXPORT, RESHARD
from tuneboard.runs.progress import Progress
from tuneboard.runs.run import ACTIVE, Run, State, remove_ended, submission_lock
from tuneboard.runs.trained import Trained

#: How many folders of ended jobs stay, for the sake of their logs.
MAX_ENDED_JOBS = 20
_REPOSITORY_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class ConversionJob:
    """An export, a reshard or an expansion, as its folder showed it at one moment."""

    run: Run
    conversion: Conversion
    state: State
    progress: Progress

    @classmethod
    def read(cls, run: Run) -> "ConversionJob":
        state = run.state()  # This is read first, so that a job that has ended comes with its last progress.
        return cls(run, Conversion.read(run), state, Progress.read(run))

    @property
    def is_active(self) -> bool:
        return self.state.status in ACTIVE

    @property
    def is_written(self) -> bool:
        """Whether the output folder is in place. An upload can still fail or be aborted after that."""
        return self.state.status == "finished" or self.progress.phase == "uploading"

    def export_activity(self) -> Message:
        phase = "loading" if self.progress.phase == "starting" else self.progress.phase
        return Message(f"export.phase.{phase}")

    def problem(self) -> Message | None:
        """Say why the job ended without finishing, if it did."""
        if self.state.status == "aborted":
            return Message("export.upload_aborted" if self.is_written else f"{self.state.kind}.aborted")
        if self.state.status in ("failed", "interrupted"):
            return self.state.cause() or Message("job.interrupted", log=self.run.output_log)
        return None

    def abort(self) -> "ConversionJob":
        """End the job's processes, and return it as it ended."""
        control.abort(self.run)
        remove_dead_drafts(self.conversion.target)  # The supervisor does this too, unless it had to be killed.
        return ConversionJob.read(self.run)


def submit_export(trained: Trained, options: ExportOptions) -> ConversionJob:
    target = _check_export(trained, options)
    names = [name for key in WEIGHT_KEYS for name in weight_names(trained.settings, key)]
    names += [trained.tuned_spec.model_name_or_path, *trained.tuned_spec.adapters]
    inputs = [trained.folder, *map(workspace.locate, names)]
    conversion = Conversion(
        target=target,
        inputs=inputs,
        arguments={"trained": trained.to_json(), "options": options.model_dump()},
        uploads=bool(options.export_hub_model_id),  # The token reaches the worker only through the environment.
    )
    return _submit_in_workspace(EXPORT, conversion)


def submit_reshard(request: Request) -> ConversionJob:
    """Start a reshard. It needs nothing from the workspace, so it also works where that cannot hold its job folder."""
    arguments = {"source": str(request.source), "to": request.to, "shards": request.shards, "experts": request.experts}
    conversion = Conversion(request.target, [request.source], arguments)
    # The workspace is the current folder by default, which may be the source or the destination itself.
    if not any(map(jobs_folder().is_relative_to, (request.source, request.target))):
        with contextlib.suppress(OSError):
            return _submit_in_workspace(RESHARD, conversion)
    return _start(RESHARD, conversion, Path(tempfile.mkdtemp(prefix="tuneboard-reshard-")))


def submit_expansion(trained: Trained, options: ExpandOptions) -> ConversionJob:
    """Start writing the model with LLaMA Pro's new blocks."""
    if not (options.output_dir and options.num_expand):
        raise InputError("form.is_needed", key="num_expand" if options.output_dir else "output_dir")
    spec = trained.tuned_spec
    if spec.adapters:
        raise InputError("expand.adapter", name=trained.name)
    source = workspace.locate(spec.model_name_or_path)
    target = _new_folder(options.output_dir, "expand.exists")
    if target.is_relative_to(source.resolve()):
        raise InputError("reshard.inside_source", path=target)
    arguments = {"spec": spec.to_json(), "num_expand": options.num_expand}
    return _submit_in_workspace(EXPAND, Conversion(target, [source], arguments))


def latest_job(kind: str) -> ConversionJob | None:
    """Return the newest job of this kind that is still running, or else the newest that has ended."""
    runs = [run for run in conversion_jobs() if run.recorded_state().kind == kind]
    active = [run for run in runs if run.state().status in ACTIVE]
    return ConversionJob.read((active or runs)[-1]) if runs else None


def job_writing(*targets: Path) -> ConversionJob | None:
    """Return the running job whose output folder is one of these."""
    for run in conversion_jobs():
        if run.state().status in ACTIVE and Conversion.read(run).target in targets:
            return ConversionJob.read(run)
    return None


def _check_export(trained: Trained, options: ExportOptions) -> Path:
    """Refuse all that can be refused without opening the model, and return the folder to write."""
    if not options.export_dir:
        raise InputError("export.no_dir")
    if options.export_format == "adapter" and not (trained.uses_adapter and trained.folder.is_dir()):
        raise InputError("export.no_adapter", name=trained.name)
    if options.gguf_type not in OWN_GGUF_TYPES and not shutil.which(QUANTIZER):
        raise InputError("export.no_quantizer", type=options.gguf_type, program=QUANTIZER)
    repository = options.export_hub_model_id
    if repository and not _REPOSITORY_NAME.fullmatch(repository):
        raise InputError("export.bad_repository", name=repository)
    if repository:
        from huggingface_hub import get_token

        if not get_token():
            raise InputError("export.no_token")
    return _new_folder(options.export_dir, "export.exists")


def _new_folder(name: str, occupied_key: str) -> Path:
    target = workspace.locate(name).resolve()
    try:
        if is_occupied(target):
            raise InputError(occupied_key, path=workspace.shorten(target))
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("export.cannot_create", path=target, reason=error.strerror) from error
    return target


def _submit_in_workspace(kind: str, conversion: Conversion) -> ConversionJob:
    with submission_lock():
        if job_writing(conversion.target):
            raise InputError("job.target_in_use", path=workspace.shorten(conversion.target))
        remove_ended(conversion_jobs(), MAX_ENDED_JOBS)
        return _start(kind, conversion, jobs_folder() / f"{time.time_ns():020d}-{kind}")


def _start(kind: str, conversion: Conversion, folder: Path) -> ConversionJob:
    run = Run(folder)
    try:
        conversion.write(run)
        submit.start_supervisor(run, State(kind=kind, created=time.time(), device_count=0))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # A supervisor that was started gives up without its state.json.
        raise
    return ConversionJob.read(run)
