"""The clients of TensorBoard, Weights & Biases and MLflow, behind one interface. Each imports its library when made."""

import os
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from tuneboard.config import workspace
from tuneboard.config.values import to_text

Metrics = dict[str, float]
#: Metrics, each with its step.
Points = list[tuple[int, Metrics]]
PROJECT = "tuneboard"


@dataclass(frozen=True)
class TrackedRun:
    """What a client needs to know about the run."""

    folder: Path
    name: str
    settings: dict[str, Any]
    #: The tracker's own id for this run, from before a resume.
    earlier_id: str | None
    #: The tracker has the steps up to this one. Any later ones that it has are about to be repeated.
    sent_steps: int


class Client(Protocol):
    #: The tracker's own id for the run.
    id: str
    #: Where the user finds the run.
    location: str
    #: False if this is a new run in the tracker, which then needs every step from the first.
    continues: bool

    def log(self, points: Points) -> None: ...

    def close(self, outcome: str) -> None: ...


class TensorBoard:
    def __init__(self, tracked: TrackedRun) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        folder = tracked.folder / "tensorboard"
        self.id, self.location = folder.name, workspace.shorten(folder)
        self.continues = any(folder.glob("events.*"))
        self._writer = EventFileWriter(str(folder))
        # Tells the reader to forget what it has from this step on.
        restart = SessionLog(status=SessionLog.START)
        first_step = tracked.sent_steps + 1 if self.continues else 1
        self._writer.add_event(Event(wall_time=time.time(), step=first_step, session_log=restart))

    def log(self, points: Points) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.compat.proto.summary_pb2 import Summary

        for step, metrics in points:
            summary = Summary(value=[Summary.Value(tag=key, simple_value=value) for key, value in metrics.items()])
            self._writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))
        self._writer.flush()

    def close(self, outcome: str) -> None:
        self._writer.close()


class WeightsAndBiases:
    _STEP = "train/global_step"
    #: These probes would describe this process, not the one that trains, and query a cloud's metadata address.
    _NO_PROBES = dict.fromkeys(("x_disable_meta", "x_disable_stats", "x_disable_machine_info"), True)

    def __init__(self, tracked: TrackedRun) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        folder = Path(os.environ.get("WANDB_DIR") or tracked.folder)
        start = partial(
            wandb.init,
            project=os.environ.get("WANDB_PROJECT") or PROJECT,
            name=tracked.name,
            dir=folder,
            config=tracked.settings,
            allow_val_change=True,
            settings=wandb.Settings(console="off", disable_git=True, save_code=False, **self._NO_PROBES),
        )
        # Offline there is no server to ask, and the earlier run is there as long as its folder is.
        offline = wandb.setup().settings.mode in ("offline", "dryrun")
        earlier = None
        if tracked.earlier_id and (not offline or any(folder.glob(f"wandb/*run-*-{tracked.earlier_id}"))):
            with suppress(wandb.Error):  # it was deleted, and the server never takes that id again
                earlier = start(id=tracked.earlier_id, resume="must")
        self._run = earlier or start(id=uuid.uuid4().hex[:12], resume="never")
        self.id, self.continues = self._run.id, earlier is not None
        # Its own step cannot go back, as ours does when a run resumes from an older checkpoint.
        self._run.define_metric("*", step_metric=self._STEP)
        self.location = workspace.shorten(Path(self._run.dir).parent) if self._run.offline else str(self._run.url)

    def log(self, points: Points) -> None:
        for step, metrics in points:
            self._run.log({**metrics, self._STEP: step})

    def close(self, outcome: str) -> None:
        self._run.finish(exit_code=int(outcome == "failed"))


class MLflow:
    def __init__(self, tracked: TrackedRun) -> None:
        os.chdir(workspace.root())  # it makes folders beside a local store
        from mlflow.entities import Param, RunTag
        from mlflow.tracking import MlflowClient

        self.location = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{workspace.root().as_posix()}/mlflow.db"
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or PROJECT
        with workspace.lock("mlflow"):  # two runs must not both create the store or the experiment
            self._client = client = MlflowClient(self.location)
            experiment = self._experiment(name)
        run = self._earlier(tracked.earlier_id) or client.create_run(experiment, run_name=tracked.name)
        self.id = run.info.run_id
        self.continues = self.id == tracked.earlier_id
        client.update_run(self.id, status="RUNNING", name=tracked.name)
        # A parameter can never change, so what a resume changes becomes a tag.
        values = {key: to_text(value) for key, value in tracked.settings.items()}
        fixed = run.data.params
        params = [Param(key, value) for key, value in values.items() if key not in fixed]
        tags = [RunTag(f"resumed.{key}", value) for key, value in values.items() if fixed.get(key, value) != value]
        client.log_batch(self.id, params=params, tags=tags, synchronous=True)

    def log(self, points: Points) -> None:
        from mlflow.entities import Metric

        now = int(1000 * time.time())
        metrics = [Metric(key, value, now, step) for step, values in points for key, value in values.items()]
        self._client.log_batch(self.id, metrics=metrics, synchronous=True)

    def close(self, outcome: str) -> None:
        self._client.set_terminated(self.id, {"finished": "FINISHED", "stopped": "KILLED"}.get(outcome, "FAILED"))

    def _experiment(self, name: str) -> str:
        """Return the experiment's id. A deleted one keeps its name and takes no runs, so NAME-2 stands in for it."""
        candidate, number = name, 1
        while True:
            known = self._client.get_experiment_by_name(candidate)
            if known is None:
                return str(self._client.create_experiment(candidate))
            if known.lifecycle_stage == "active":
                return str(known.experiment_id)
            number += 1
            candidate = f"{name}-{number}"

    def _earlier(self, run_id: str | None) -> Any:
        """Return the run to continue, or None if there is none, it was deleted, or it is in another store."""
        from mlflow.exceptions import MlflowException

        try:
            run = self._client.get_run(run_id) if run_id else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return run if run and run.info.lifecycle_stage == "active" else None


CLIENTS: dict[str, Callable[[TrackedRun], Client]] = {
    "tensorboard": TensorBoard,
    "wandb": WeightsAndBiases,
    "mlflow": MLflow,
}
