"""The Python API: the commands as functions. Its names and their meanings stay the same from release to release."""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tuneboard import files
from tuneboard.compat import keys
from tuneboard.compat.config_files import config_file, over_config
from tuneboard.compat.settings import check_inputs, to_settings
from tuneboard.config import workspace
from tuneboard.config.cards import find_card
from tuneboard.config.inference_options import ExpandOptions, ExportOptions
from tuneboard.config.resolve import anchor_paths, resolve
from tuneboard.config.workspace import explaining_storage_errors
from tuneboard.jobs import requests
from tuneboard.jobs.conversions import ConversionJob, submit_expansion, submit_export, submit_reshard
from tuneboard.jobs.dataframes import is_dataframe, store_dataframe, with_answers
from tuneboard.jobs.follow import follow_conversion, follow_run, print_notices
from tuneboard.jobs.prediction import PredictionJob, anchor_output, submit_prediction
from tuneboard.jobs.review import review_as_json, wait_for_review
from tuneboard.jobs.synthesis import SynthesisJob, anchor_documents, leaving_notices, plan_synthesis, submit_synthesis
from tuneboard.launch import control
from tuneboard.messages import InputError, Message
from tuneboard.preflight.foreground import as_json, run_with_progress
from tuneboard.runs import requirements, store
from tuneboard.runs.conversions import check_reshard
from tuneboard.runs.evaluation_plan import Plan
from tuneboard.runs.predictions import answers_file
from tuneboard.runs.run import Run, State

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class RunResult:
    """A run that has ended. It can be given wherever its folder can."""

    path: Path
    #: `stopped` if somebody stopped it, from the dashboard or with `tuneboard stop`.
    status: Literal["finished", "stopped"]
    #: What train_results.json and eval_results.json hold; empty where the run has none.
    train_results: dict[str, Any]
    eval_results: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)


@explaining_storage_errors()
def train(config: PathLike | None = None, /, **settings: Any) -> RunResult:
    """Train as `tuneboard train` does, and return when the run has ended. The settings override the config file."""
    file = _config(config)
    values = _values(file, settings)
    run = requests.start(values, file)
    print_notices(keys.review(values).notices())
    return _wait_for_run(run)


@explaining_storage_errors()
def check(config: PathLike | None = None, /, *, gpu: str | None = None, **settings: Any) -> dict[str, Any]:
    """Return the pre-flight report, as `tuneboard check --json` prints it. Nothing is trained.

    With `gpu`, a name such as `H100` or a size such as `24GB`, the cost is that on such a device.
    """
    card = None if gpu is None else find_card(str(gpu))
    chosen = to_settings(_values(_config(config), settings))
    check_inputs(resolve(chosen))
    return as_json(run_with_progress(chosen, card))


@explaining_storage_errors()
def evaluate(run: PathLike | None = None, /, **settings: Any) -> RunResult:
    """Score a run, or the model that a config file or the settings name, as `tuneboard eval` does."""
    name, file = _run_or_config(run)
    values = _values(file, settings)
    started = requests.evaluate(name, values, file)
    print_notices(requests.review_for_scoring(values).notices())
    result = _wait_for_run(started)
    requirements.enforce(started, Plan.read(started).require)
    return result


@explaining_storage_errors()
def predict(run: PathLike | None = None, /, dataset: Any = None, **settings: Any) -> Any:
    """Answer rows as `tuneboard predict` does.

    For a DataFrame, return a copy of it with the columns `prediction` and `confidence`. For a file, return the path of
    the output.
    """
    name, file = _run_or_config(run)
    if not is_dataframe(dataset):
        values = _values(file, settings if dataset is None else {**settings, "dataset": dataset})
        return _wait_for_prediction(submit_prediction(name, anchor_output(values))).plan.output_path

    # The same call finds the same files again, and so goes on after an interruption.
    call = hashlib.sha256(repr((run and os.fspath(run), sorted(settings.items()))).encode()).hexdigest()[:16]
    rows = store_dataframe(dataset, workspace.cache() / "dataframes" / call)
    scratch = rows.with_suffix(".answered.jsonl")
    values = _values(file, {"output": scratch, **settings, "dataset": [rows]})
    job = _wait_for_prediction(submit_prediction(name, anchor_output(values)))
    assert job.result.rows == min(len(dataset), int(values.get("max_samples") or len(dataset))), "rows were misread"
    answered = with_answers(dataset, answers_file(job.run))
    for leftover in (rows, scratch, *(() if values.get("output_dir") else (job.run.path,))):
        files.remove(leftover)
    with contextlib.suppress(OSError):  # Another call may be using it.
        rows.parent.rmdir()
    return answered


@explaining_storage_errors()
def synthesize(config: PathLike | None = None, /, **settings: Any) -> Path | list[dict[str, str]]:
    """Have a teacher write a dataset as `tuneboard synthesize` does, and return its file.

    With `preview=True`, return only the first rows. The same call without it then goes on from them.
    """
    chosen, plan = plan_synthesis(anchor_output(anchor_documents(_values(_config(config), settings))))
    print_notices(leaving_notices(chosen, plan))
    run = submit_synthesis(chosen, plan).run
    _follow_or_stop(run)
    job = SynthesisJob.read(run)
    if plan.preview and job.awaits_approval:
        return job.result.first_rows
    outcome = job.outcome()
    assert outcome
    if not job.output:
        raise _failure(outcome, job.state.exit_code)
    print_notices([outcome])
    return job.output


@explaining_storage_errors()
def review(run: PathLike, /) -> dict[str, Any]:
    """Return the run's rows, the most suspect first, as `tuneboard review --json` prints them."""
    found = store.find_run(os.fspath(run))
    return review_as_json(found, wait_for_review(found))


@explaining_storage_errors()
def export(run: PathLike | None = None, /, **options: Any) -> Path:
    """Write and verify a deployable model in `export_dir`, as `tuneboard export` does, and return that folder."""
    name, file = _run_or_config(run)
    values = _values(file, options)
    trained, chosen = requests.model_and_options(name, values, ExportOptions)
    if not name:
        print_notices(requests.review_for_model(values, ExportOptions).notices())
    return _wait_for_conversion(submit_export(trained, chosen))


@explaining_storage_errors()
def reshard(
    source: PathLike,
    destination: PathLike,
    *,
    to: Literal["meta", "hf"],
    shards: int | None = None,
    experts: Literal["stacked", "separate"] | None = None,
) -> Path:
    """Write a checkpoint in another layout or size, as `tuneboard reshard` does, and return the new folder."""
    request = check_reshard(Path(source), Path(destination), to, shards, experts)
    return _wait_for_conversion(submit_reshard(request))


@explaining_storage_errors()
def expand(model: PathLike, /, *, output_dir: PathLike, num_expand: int, **corrections: Any) -> Path:
    """Write the model with LLaMA Pro's new blocks, as `tuneboard expand` does, and return the new folder."""
    values = {"output_dir": os.fspath(output_dir), "num_expand": num_expand, **corrections}
    return _wait_for_conversion(submit_expansion(*requests.model_and_options(os.fspath(model), values, ExpandOptions)))


def load_rank_state_dict(folder: PathLike, *, rank: int | None = None, world_size: int | None = None) -> dict[str, Any]:
    """Return one rank's tensors from a Meta checkpoint of any model-parallel size. The default rank is fairscale's."""
    from tuneboard.reshard import meta_folder

    return meta_folder.load_rank_state_dict(Path(folder), rank=rank, world_size=world_size)


def _config(given: PathLike | None) -> Path | None:
    if given is None:
        return None
    return config_file([os.fspath(given)]) or Path(given)


def _run_or_config(given: PathLike | None) -> tuple[str | None, Path | None]:
    """Return the argument as a run's name or as a config file, with None for the other."""
    if given is None:
        return None, None
    name = os.fspath(given)
    file = config_file([name])
    return (None, file) if file else (name, None)


def _values(config: Path | None, given: Mapping[str, Any]) -> dict[str, Any]:
    return anchor_paths(over_config(config, {key: _plain(value) for key, value in given.items()}))


def _plain(value: Any) -> Any:
    """Return the value as a config file would hold it. A DataFrame becomes a file in the workspace."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if is_dataframe(value):
        return workspace.shorten(store_dataframe(value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _follow_or_stop(run: Run) -> State:
    try:
        return follow_run(run)
    except KeyboardInterrupt:
        _stop(run)
        raise


def _wait_for_run(run: Run) -> RunResult:
    state = _follow_or_stop(run)
    if state.refusal:
        raise InputError("verbatim", text=Message.from_json(state.refusal))
    if state.status not in ("finished", "stopped"):
        cause = state.cause() or Message(f"cli.ended.{state.status}", path=run.path)
        raise _failure(cause, state.exit_code)
    status: Literal["finished", "stopped"] = "finished" if state.status == "finished" else "stopped"
    return RunResult(run.path, status, files.read_json(run.train_results), files.read_json(run.eval_results))


def _wait_for_prediction(job: PredictionJob) -> PredictionJob:
    """Return the job once it has finished. One that was stopped has nothing to return, so that raises too."""
    _follow_or_stop(job.run)
    job = PredictionJob.read(job.run)
    if job.state.status != "finished":
        outcome = job.outcome()
        assert outcome
        raise _failure(outcome, job.state.exit_code)
    return job


def _wait_for_conversion(job: ConversionJob) -> Path:
    job = follow_conversion(job)
    problem = job.problem()
    if problem:
        raise _failure(problem, job.state.exit_code)
    return job.conversion.target


def _stop(run: Run) -> None:
    """Stop the run at a checkpoint, or abort it if a second Ctrl-C comes first."""
    print_notices([Message("cli.stopping")])
    try:
        control.request_stop(run)
        control.wait(run)
    except KeyboardInterrupt:
        control.abort(run)


def _failure(cause: Message, exit_code: int | None) -> Exception:
    return InputError("verbatim", text=cause) if exit_code == InputError.exit_code else RuntimeError(cause.text())
