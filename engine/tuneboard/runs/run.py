"""A job's folder and its state.json. Each file in the folder has one writer at a time, and everyone else only reads.

Training runs and evaluations use all of it. Other jobs have only a part, with files of their own beside it.
"""

import shutil
import socket
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import psutil
from filelock import FileLock

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.resolve import checkpoint_folders, weights_folder
from tuneboard.messages import InputError, Message
from tuneboard.runs import llamaboard_runs
from tuneboard.runs.kinds import EVAL, TRAIN
from tuneboard.runs.process_id import ProcessId
from tuneboard.runs.stored import from_known_keys

#: Format 2 has `kind` where format 1 had `worker`, which named a module.
FORMAT_VERSION = 2
Status = Literal["queued", "running", "finished", "stopped", "aborted", "failed", "interrupted"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
RESUMABLE: tuple[Status, ...] = ("stopped", "aborted", "failed", "interrupted")
#: A run on another machine counts as dead once its heartbeat is this old.
_HEARTBEAT_TIMEOUT_SECONDS = 120.0
#: What format 1 recorded as `worker`.
_KIND_OF_WORKER = {
    "": TRAIN,
    "tuneboard.train.worker": TRAIN,
    "tuneboard.training.worker": TRAIN,
    "tuneboard.evaluate.worker": EVAL,
    "tuneboard.evaluation.worker": EVAL,
}


def submission_lock() -> FileLock:
    """Return the workspace's lock, which is held while a job is submitted, resumed, renamed, deleted or started."""
    return workspace.lock("submit")


@dataclass(frozen=True)
class State:
    """What state.json holds. The submitter writes it first, and from then on only the supervisor does."""

    status: Status = "interrupted"
    format_version: int = FORMAT_VERSION
    #: A key of `KINDS`. The supervisor starts nothing else.
    kind: str = TRAIN
    #: New at each start or resume. It marks the processes, and tells current files from stale ones.
    run_id: str = ""
    pid: int | None = None
    pid_started: float = 0.0
    #: The devices that the run may use, and how many of them it needs.
    devices: list[str] = field(default_factory=list)
    device_count: int = 1
    #: Set only for a run that a scheduler started: the machine of its main process, which acts as its supervisor.
    host: str = ""
    created: float = 0.0
    started: float | None = None
    ended: float | None = None
    #: Time spent running before the latest resume.
    earlier_seconds: float = 0.0
    exit_code: int | None = None
    error: dict[str, Any] | None = None
    #: Why the latest resume was refused. Everything else then describes the run as it was before.
    refusal: dict[str, Any] | None = None

    def supervisor(self) -> psutil.Process | None:
        return ProcessId(self.pid, self.pid_started).find(self.run_id) if self.pid else None

    def cause(self) -> Message | None:
        return Message.from_json(self.error) if self.error else None

    def seconds(self) -> float:
        """Return the time spent running, over all resumes."""
        if not self.started:
            return self.earlier_seconds
        return self.earlier_seconds + (self.ended or time.time()) - self.started


@dataclass(frozen=True)
class Run:
    """The paths in a job's folder, and its state."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def settings_file(self) -> Path:
        return self.path / "training_args.yaml"

    @property
    def state_file(self) -> Path:
        return self.path / "state.json"

    @property
    def progress_file(self) -> Path:
        return self.path / "progress.json"

    @property
    def plan_file(self) -> Path:
        """What an evaluation compares. Other jobs have no such file."""
        return self.path / "evaluation.json"

    @property
    def request_file(self) -> Path:
        """What a conversion or a server was asked to do. Other jobs have no such file."""
        return self.path / "request.json"

    @property
    def step_log(self) -> Path:
        return self.path / "trainer_log.jsonl"

    @property
    def output_log(self) -> Path:
        return self.path / "running_log.txt"

    @property
    def train_results(self) -> Path:
        return self.path / "train_results.json"

    @property
    def chosen_rate(self) -> Path:
        return self.path / "learning_rate.json"

    @property
    def quote_file(self) -> Path:
        """What the run was expected to cost when it started."""
        return self.path / "quote.json"

    @property
    def eval_results(self) -> Path:
        return self.path / "eval_results.json"

    @property
    def predictions(self) -> Path:
        return self.path / "generated_predictions.jsonl"

    @property
    def rollouts(self) -> Path:
        return self.path / "rollouts.jsonl"

    @property
    def stream_problems(self) -> Path:
        """Lists the streamed rows that were dropped, truncated or repaired."""
        return self.path / "stream_problems.jsonl"

    @property
    def windows(self) -> Path:
        """Holds the tokens of the streamed rows that are being trained."""
        return self.path / ".windows"

    @property
    def stop_request(self) -> Path:
        return self.path / ".stop"

    @property
    def abort_request(self) -> Path:
        return self.path / ".abort"

    @property
    def reserve(self) -> Path:
        """A file that holds some space, so that a run can still report that the disk is full."""
        return self.path / ".reserve"

    @property
    def deepspeed_config(self) -> Path:
        return self.path / "deepspeed_config.json"

    @property
    def rank_reports(self) -> Path:
        return self.path / ".ranks"

    @property
    def out_of_memory_steps(self) -> Path:
        return self.path / ".out_of_memory.json"

    @property
    def heartbeat(self) -> Path:
        """A file that a scheduler's run touches, because other machines cannot see its processes."""
        return self.path / ".heartbeat"

    @property
    def repeated_provenance(self) -> Path:
        """The provenance of the run whose record started this one."""
        return self.path / ".repeated_provenance.json"

    @property
    def submitter_file(self) -> Path:
        """Names the process that is submitting a new run, until that has started the supervisor."""
        return self.path / ".submitter.json"

    @property
    def _before_resume(self) -> Path:
        return self.path / ".before_resume.json"

    def remove_leftovers(self) -> None:
        for leftover in (self.reserve, self.stop_request, self.abort_request, self.heartbeat):
            leftover.unlink(missing_ok=True)

    def begin_resume(self, state: State) -> None:
        """Back up what a resume overwrites, because the worker may still refuse it once it has read the data."""
        backup = {
            "state": asdict(state),
            "progress": files.read_json(self.progress_file),
            "settings": self.settings_file.read_text(encoding="utf-8"),
        }
        files.write_json(self._before_resume, backup)

    def commit_resume(self) -> None:
        """Drop the backup. Call this before the first change to the run's results, which cannot be undone."""
        self._before_resume.unlink(missing_ok=True)

    def record_end(self, state: State) -> None:
        """Write the final state. A resume that was refused is undone, and so is an extension that never began."""
        self.remove_leftovers()
        state = replace(state, ended=time.time(), pid=None)
        before = files.read_json(self._before_resume)
        refused = state.status == "failed" and state.exit_code == InputError.exit_code
        if before and state.status != "finished" and (refused or before["state"]["status"] == "finished"):
            files.write_text(self.settings_file, before["settings"])
            files.write_json(self.progress_file, before["progress"])
            state = replace(State(**before["state"]), pid=None, refusal=state.error)
        self.commit_resume()
        self.write_state(state)

    def checkpoints(self) -> dict[int, Path]:
        """Return the checkpoints' folders by step, oldest first."""
        return checkpoint_folders(self.path)

    def weights(self) -> Path:
        """Return the folder with the weights that this run stands for: its own, or its newest checkpoint."""
        folder = weights_folder(self.path)
        if llamaboard_runs.is_llamaboard_run(self.path) and self.state().status != "finished":
            folder = [self.path, *self.checkpoints().values()][-1]
        if not any((folder / marker).is_file() for marker in ("config.json", "adapter_config.json")):
            raise InputError("runs.no_weights", name=self.name)
        return folder

    def recorded_state(self) -> State:
        """Return the state as it is stored, without looking for its processes."""
        stored = files.read_json(self.state_file) or llamaboard_runs.state(self.path)
        if "worker" in stored:
            stored["kind"] = _KIND_OF_WORKER.get(str(stored["worker"]), stored["worker"])
        return from_known_keys(State, stored)

    def state(self) -> State:
        """Return the recorded state, corrected to interrupted or aborted if its processes are gone."""
        submitter = files.read_json(self.submitter_file)  # It is removed after the handover, so it is read first.
        state = self.recorded_state()
        if not state.run_id and submitter and ProcessId(**submitter).find():
            return replace(state, status="queued")
        if state.status not in ACTIVE or self._is_alive(state):
            return state
        state = self.recorded_state()  # It may have recorded its end just now.
        if state.status not in ACTIVE or self._is_alive(state):
            return state
        last_progress = self.progress_file.stat().st_mtime if self.progress_file.exists() else 0.0
        status: Status = "aborted" if self.abort_request.exists() else "interrupted"
        return replace(state, status=status, ended=max(last_progress, state.started or 0.0))

    def _is_alive(self, state: State) -> bool:
        if state.host in ("", socket.gethostname()):
            return bool(state.supervisor())
        try:
            return time.time() - self.heartbeat.stat().st_mtime < _HEARTBEAT_TIMEOUT_SECONDS
        except OSError:
            return False

    def write_state(self, state: State) -> None:
        files.write_json(self.state_file, asdict(state))

    def require_idle(self) -> State:
        """Return the state, refusing a run that is queued or running, or that a newer release wrote."""
        state = self.state()
        if state.status in ACTIVE:
            raise InputError("run.is_active", name=self.name)
        if state.format_version > FORMAT_VERSION:
            raise InputError("file.newer_format", path=self.state_file, version=state.format_version)
        return state


def remove_ended(jobs: Iterable[Run], keep: int) -> None:
    """Delete the folders of those jobs that have ended, except for the last `keep`. `jobs` has the oldest first."""
    ended = [job for job in jobs if job.state().status not in ACTIVE]
    for job in ended[:-keep]:
        shutil.rmtree(job.path, ignore_errors=True)
