"""Submits the review of a run, saves what the user decided as new datasets, and trains on those."""

from itertools import count
from typing import Any

from tuneboard import files
from tuneboard.config import trust, workspace
from tuneboard.config.endpoints import Address, is_endpoint
from tuneboard.config.sections.data import DATA_VERSION
from tuneboard.jobs import submit
from tuneboard.jobs.follow import follow_run
from tuneboard.launch import control
from tuneboard.launch.child import Child, Event
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.runs import llamaboard_runs, provenance, store
from tuneboard.runs.chosen_rate import ChosenRate
from tuneboard.runs.kinds import REVIEW, TRAIN
from tuneboard.runs.records import recorded_settings, settings_of
from tuneboard.runs.review import Review, Version, decisions_lock, job_of, read_rows, request_file, write_saved
from tuneboard.runs.run import ACTIVE, Run

_VERSION_WRITER = "tuneboard.curation.dataset_version"


def has_rows_to_review(run: Run) -> bool:
    """Say whether the run read its files whole. A stream and saved tokens leave no rows to go back to."""
    settings = recorded_settings(run)
    return not (settings.streaming or settings.tokenized_path)


def submit_review(run: Run) -> Run:
    """Queue the run's review, unless that is under way, and return its job. It waits for a device, as a run does."""
    if llamaboard_runs.is_llamaboard_run(run.path) or run.require_idle().kind != TRAIN:
        raise InputError("review.not_a_training_run", name=run.name)
    if not has_rows_to_review(run):
        raise InputError("stream.no_review", name=run.name)
    job = job_of(run)
    if job.state().status in ACTIVE:
        return job
    own = {"output_dir": str(job.path), "overwrite_output_dir": True, "report_to": ()}
    request = {"run": workspace.shorten(run.path)}
    settings = settings_of(run).model_copy(update=own)
    return submit.submit(settings, REVIEW, prepare=lambda new: files.write_json(request_file(new), request))


def wait_for_review(run: Run) -> Review:
    """Return the run's review, and first make it if need be. Ctrl-C ends the job."""
    review = Review.read(run)
    if review:
        return review
    job = submit_review(run)
    try:
        state = follow_run(job)
    except KeyboardInterrupt:
        control.abort(job)
        raise
    review = Review.read(run)
    if not review:
        kind = InputError if state.exit_code == InputError.exit_code else ExplainedError
        raise kind("verbatim", text=state.cause() or Message("review.ended"))
    return review


def review_as_json(run: Run, review: Review) -> dict[str, Any]:
    """Return what `review --json` prints."""
    counts = {tag: len(ranks) for tag, ranks in review.tagged.items()}
    rows = [row.public() for row in read_rows(run)]
    return {"rows": rows, "counts": counts, "notices": list(map(str, review.messages()))}


def save_version(run: Run) -> Version:
    """Write the new datasets in a child process, since the dashboard itself reads no user's file."""
    events: Event = {}
    with decisions_lock():
        child = Child(_VERSION_WRITER, workspace.cache() / "review.log", events.update)
        child.send(run=str(run.path))
        child.wait()
        if events["ended"]:
            raise events["ended"]
        version = Version(**events["version"])
        write_saved(run, version)
    return version


def train_again(run: Run, version: Version) -> Run:
    """Queue a run that differs from this one only in its data, and so starts from the same weights."""
    settings = provenance.pin_revision(run.path, settings_of(run))
    # Submitting counts as naming these, and the user has not been shown them.
    trust.require_named_ray_options(settings.ray_init_kwargs)
    for name in (settings.judge_model, settings.teacher_model):
        if name and is_endpoint(name):
            trust.require_named(Address.parse(name))
    names = (*version.dataset, *version.eval_dataset)
    folders = (run.path.with_name(f"{run.name}-v{number}") for number in count(2))
    changes: dict[str, Any] = {
        "dataset": tuple(version.dataset),
        "eval_dataset": tuple(version.eval_dataset),
        "val_size": 0.0,
        "dataset_options": {name: own for name, own in settings.dataset_options.items() if name in names},
        "data_version": DATA_VERSION,
        "output_dir": next(str(path) for path in folders if not path.exists()) if store.is_in_saves(run.path) else None,
    }
    chosen = ChosenRate.read(run) if settings.learning_rate == "auto" else None
    if chosen:
        changes["learning_rate"] = chosen.learning_rate
    return submit.submit(settings.model_copy(update=changes))
