"""What a prediction and a synthesis share as jobs. Each is a run that writes a file of rows for the user.

Asking again for the same output goes on in the earlier job's folder, where the rows so far are kept.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from tuneboard.config import workspace
from tuneboard.config.datasets import Source
from tuneboard.config.schema import Settings
from tuneboard.config.values import changed_values
from tuneboard.messages import InputError
from tuneboard.runs import store
from tuneboard.runs.progress import Progress
from tuneboard.runs.records import recorded_settings
from tuneboard.runs.run import ACTIVE, Run, State


@dataclass(frozen=True)
class OutputJob(ABC):
    """The job, as its folder showed it at one moment. `progress` counts its inputs where training counts steps."""

    kind: ClassVar[str]

    run: Run
    state: State
    progress: Progress

    @classmethod
    @abstractmethod
    def read(cls, run: Run) -> Self:
        """Read the state first, so that a job that has ended comes with its result."""

    @classmethod
    def latest_first(cls) -> list[Self]:
        """Return the workspace's jobs of this kind."""
        jobs = []
        for run in store.all_runs():
            with contextlib.suppress(InputError):
                if run.recorded_state().kind == cls.kind:
                    jobs.append(cls.read(run))
        return sorted(jobs, key=lambda job: job.state.created, reverse=True)

    @property
    @abstractmethod
    def target(self) -> Path:
        """The file that the job is to write."""

    @property
    def output(self) -> Path | None:
        """The same file, once it is written."""
        return self.target if self.state.status == "finished" and self.target.is_file() else None

    @property
    def is_active(self) -> bool:
        return self.state.status in ACTIVE

    def has_settings(self, settings: Settings) -> bool:
        return set(changed_values(settings, recorded_settings(self.run))) <= {"output_dir"}

    def in_its_folder(self, settings: Settings) -> Settings:
        """Return the settings of a job that goes on in this one's folder, unless they name another."""
        if settings.output_dir and workspace.locate(settings.output_dir) != self.run.path:
            return settings
        folder = workspace.shorten(self.run.path)
        return settings.model_copy(update={"output_dir": folder, "overwrite_output_dir": True})


def checked_output(path: Path, suffixes: Sequence[str], inputs: Iterable[Source]) -> str:
    """Return the file as a plan records it, refusing one that could not be written after hours of work."""
    name = workspace.shorten(path)
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError("predict.bad_output", path=name, suffixes=", ".join(suffixes))
    if path.exists() and any(path.samefile(file) for source in inputs for file in (*source.files, *source.held_out)):
        raise InputError("predict.output_is_input", path=name)
    workspace.require_writable(path.parent)
    return name
