"""Submits a prediction, which answers the rows of a file and writes them to another, and reads back how it is doing.

It is a run, so it waits for a device and can be stopped and resumed.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from tuneboard.compat.keys import review
from tuneboard.compat.settings import to_settings
from tuneboard.config import workspace
from tuneboard.config.inference_options import PredictOptions, to_options
from tuneboard.config.resolve import last_weights, resolve, sources
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_text, to_values
from tuneboard.jobs import submit
from tuneboard.jobs.output_jobs import OutputJob, checked_output
from tuneboard.messages import InputError, Message, first_line
from tuneboard.runs.evaluation_plan import MODEL_KEYS
from tuneboard.runs.kinds import PREDICT
from tuneboard.runs.outputs import file_stamp
from tuneboard.runs.predictions import OUTPUT_SUFFIXES, PredictionPlan, PredictionResult, default_output
from tuneboard.runs.progress import Progress
from tuneboard.runs.records import recorded_settings
from tuneboard.runs.run import Run
from tuneboard.runs.trained import START_KEYS, Trained

#: Only a prediction takes these options. They are not settings.
OPTIONS = tuple(PredictOptions.model_fields)
#: These say what is read and where the job's folder is, so a run's own values for them are not used.
_OWN_KEYS = (
    *("dataset", "columns", "encoding", "sheet", "dataset_options", "max_samples", "default_system"),
    *("compute_type", "output_dir"),
)
#: These are the run's unless they are given.
_INHERITED_KEYS = (
    *("dataset_dir", "media_dir", "max_record_mb", "max_record_depth", "max_unpacked_mb", "hub_name", "cache_dir"),
    *("devices", "seed", "max_new_tokens", "num_beams", "length_penalty", "per_device_eval_batch_size"),
)
_CORRECTIONS = (*START_KEYS, "trust_remote_code")
_AUTO, _NONE = "auto", "none"


@dataclass(frozen=True)
class PredictionJob(OutputJob):
    kind = PREDICT

    plan: PredictionPlan
    result: PredictionResult

    @classmethod
    def read(cls, run: Run) -> Self:
        return cls(run, run.state(), Progress.read(run), PredictionPlan.read(run), PredictionResult.read(run))

    @property
    def target(self) -> Path:
        return self.plan.output_path

    def outcome(self) -> Message | None:
        """Say in a sentence how the job ended, if it has."""
        if self.is_active:
            return None
        if self.state.status == "finished":
            result, path = self.result, workspace.shorten(self.plan.output_path)
            if result.errors:
                counts = {"rows": result.rows, "errors": result.errors}
                return Message("predict.done_with_errors", **counts, path=path, column=result.columns[-1])
            return Message("predict.done", rows=result.rows, path=path)
        rows = {"done": self.progress.current_steps, "rows": self.progress.total_steps}
        return self.state.cause() or Message("predict.unfinished", **rows)


def submit_prediction(name: str | None, values: Mapping[str, Any]) -> PredictionJob:
    """Queue a prediction by the named run. `values` holds settings and OPTIONS, and names the model if need be.

    If the same prediction is under way already, return that one.
    """
    settings, plan = plan_prediction(name, values)
    earlier = next((job for job in PredictionJob.latest_first() if job.plan.output == plan.output), None)
    if earlier and earlier.is_active:
        if not earlier.has_settings(settings) or replace(earlier.plan, overwrite_output=plan.overwrite_output) != plan:
            raise InputError("predict.output_in_use", path=plan.output, name=earlier.run.name)
        return earlier
    if plan.output_path.exists() and not plan.overwrite_output:
        # The file of an earlier prediction may go, unless somebody has worked on it since.
        if not (earlier and earlier.result.stamp == file_stamp(plan.output_path)):
            raise InputError("predict.output_exists", path=plan.output)
        plan = replace(plan, overwrite_output=True)
    if earlier and last_weights(recorded_settings(earlier.run)) == last_weights(settings):
        settings = earlier.in_its_folder(settings)
    return PredictionJob.read(submit.submit(settings, PREDICT, prepare=plan.write))


def anchor_output(values: Mapping[str, Any]) -> dict[str, Any]:
    """Make `output` absolute, for a caller in a terminal or a script, who means it from the current folder."""
    output = values.get("output")
    if not (isinstance(output, str) and output.strip()):
        return dict(values)
    return {**values, "output": os.path.abspath(os.path.expanduser(output))}  # noqa: PTH100, PTH111 - never raises


def plan_prediction(name: str | None, values: Mapping[str, Any]) -> tuple[Settings, PredictionPlan]:
    """Return the prediction's settings and its plan, having checked both. The arguments are `submit_prediction`'s."""
    found = review(values, own=OPTIONS)
    found.require_supported()
    given = {key: value for key, value in found.values.items() if to_text(value).strip()}
    options = to_options(PredictOptions, {key: value for key, value in values.items() if key in OPTIONS})
    used = {*_OWN_KEYS, *_INHERITED_KEYS, *_CORRECTIONS}
    if name:
        trained = Trained.find(name, {key: given[key] for key in _CORRECTIONS if key in given})
    else:
        trained = Trained.named_by(to_settings({key: given[key] for key in given if key != "output_dir"}))
        used.update(MODEL_KEYS)
    trained.require_language_model("predict")
    if not given.get("dataset"):
        raise InputError("predict.no_dataset")

    # The record names the weights, so that a run is not renamed or deleted from under its prediction unannounced.
    spec = trained.tuned_spec
    inherited = to_values(trained.settings)
    record = {key: inherited[key] for key in (*_INHERITED_KEYS, "finetuning_type", "trust_remote_code")}
    record |= {"model_name_or_path": spec.model_name_or_path, "adapter_name_or_path": ",".join(spec.adapters)}
    record |= {key: given[key] for key in (*_OWN_KEYS, *_INHERITED_KEYS) if key in given}
    settings = resolve(to_settings(record))

    labels, schema = _labels(options.labels), _json_schema(options.json_schema)
    if labels and schema:
        raise InputError("setting.either", first="labels", second="json_schema")
    if schema and settings.num_beams > 1:
        if "num_beams" in given:
            raise InputError("setting.either", first="num_beams", second="json_schema")
        settings = settings.model_copy(update={"num_beams": 1})  # The run's own choice gives way.
    inputs = sources(settings, settings.dataset)
    output = workspace.locate(options.output).resolve() if options.output else default_output(settings.dataset[0])
    plan = PredictionPlan(
        model=json.loads(json.dumps(trained.to_json())),  # It is compared with plans that were read from a file.
        output=checked_output(output, OUTPUT_SUFFIXES, inputs),
        overwrite_output=options.overwrite_output,
        labels=[] if schema else labels,
        json_schema=schema,
        temperature=options.temperature,
        top_p=options.top_p,
        top_k=options.top_k,
        repetition_penalty=options.repetition_penalty,
        without_effect=[key for key in given if key not in used],
    )
    return settings, plan


def _labels(given: tuple[str, ...]) -> list[str] | None:
    """Return the labels as a plan holds them. A single name is `auto`, `none`, or a file with a label on each line."""
    if given in ((), (_AUTO,)):
        return None
    if given == (_NONE,):
        return []
    lines = _read_text(given[0], "labels").splitlines() if len(given) == 1 else given
    labels = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    if len(labels) < 2:
        raise InputError("predict.few_labels")
    return labels


def _json_schema(given: str | dict[str, Any] | None) -> dict[str, Any] | None:
    if not isinstance(given, str):
        return given
    text = given if given.lstrip().startswith("{") else _read_text(given, "json_schema")
    try:
        schema = json.loads(text)
    except ValueError as error:
        raise InputError("predict.bad_schema", reason=first_line(error)) from error
    if not isinstance(schema, dict):
        raise InputError("predict.bad_schema", reason=type(schema).__name__)
    return schema or {"type": "object"}


def _read_text(name: str, key: str) -> str:
    path = Path(name) if os.path.isfile(name) else workspace.locate(name)  # noqa: PTH113 - never raises
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"predict.unreadable_{key}", path=name, reason=first_line(error)) from error
