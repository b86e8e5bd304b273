"""Turns the values of a config file and its overrides into a job or a model, for the commands and the Python API."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tuneboard.compat.keys import ACTIONS, SAMPLING, Review, only_scores, review, sampling
from tuneboard.compat.settings import to_settings
from tuneboard.config import workspace
from tuneboard.config.fields import is_blank, is_on, means
from tuneboard.config.inference_options import ChatOptions, Options, ServeOptions, to_options
from tuneboard.config.resolve import anchor_paths
from tuneboard.config.schema import Settings
from tuneboard.config.sections.training import OutputSection
from tuneboard.config.values import to_values, validate
from tuneboard.jobs import submit
from tuneboard.jobs.evaluation import OPTIONS, outbound_notices, submit_evaluation
from tuneboard.jobs.follow import print_notices
from tuneboard.messages import InputError
from tuneboard.runs import llamaboard_runs, records, store
from tuneboard.runs.provenance import Provenance
from tuneboard.runs.run import RESUMABLE, Run
from tuneboard.runs.trained import CORRECTIONS, Trained

_COMPUTE_TYPES = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32"}


def start(values: Mapping[str, Any], config: Path | None = None, supervised: bool = True) -> Run:
    """Submit what the values ask for: a new run, a resume of the run in `output_dir`, or an evaluation.

    `config` is the file that the values are from.
    """
    if only_scores(values):
        if not supervised:
            raise InputError("setting.either", first="torchrun", second="do_predict, do_eval")
        return evaluate(None, values, config)
    settings = to_settings(beside_own_record(values, config))
    run = _run_to_resume(settings, values)
    if run:
        recorded = records.settings_of(run)
        unchanged = {"output_dir": recorded.output_dir, "data_version": recorded.data_version}
        submit.resume(run, {**to_values(settings), **unchanged}, supervised=supervised)
        return run
    # A run that starts from another's record is told how its weights, data or libraries differ from the original's.
    original = None
    if config and config == Run(config.parent).settings_file:
        original = Provenance.read(config.parent)

    def copy_provenance(new: Run) -> None:
        if original:
            original.write(new.path, new.repeated_provenance.name)

    return submit.submit(settings, prepare=copy_provenance, supervised=supervised)


def evaluate(name: str | None, values: Mapping[str, Any], config: Path | None = None) -> Run:
    """Submit an evaluation. `values` holds settings, an evaluation's options and LLaMA-Factory's keys."""
    values = beside_own_record(values, config)
    found = review_for_scoring(values)
    found.require_supported()
    options = {key: values[key] for key in OPTIONS if key in values}
    if only_scores(values):
        generates = any(is_on(key, values.get(key)) for key in ("do_predict", "predict_with_generate"))
        if generates:
            options |= sampling(values)
        else:
            found.values.setdefault("max_predictions", 0)
    print_notices(outbound_notices(options))
    return submit_evaluation(name, {**found.values, **options})


def review_for_scoring(values: Mapping[str, Any]) -> Review:
    return review(values, own=OPTIONS)


def beside_own_record(values: Mapping[str, Any], config: Path | None) -> dict[str, Any]:
    """Drop `output_dir` if `config` is the record of the run there, so that the repeat gets a folder of its own."""
    folder = values.get("output_dir")
    replaces = means(values.get("overwrite_output_dir"), "true")
    if config and isinstance(folder, str) and not replaces:
        is_record = config.resolve() == Run(workspace.locate(folder)).settings_file.resolve()
        return {key: value for key, value in values.items() if key != "output_dir" or not is_record}
    return dict(values)


def model_and_options(name: str | None, values: Mapping[str, Any], kind: type[Options]) -> tuple[Trained, Options]:
    """Return the model and the options for chat, serve or export. Without a run's name, the values name the model."""
    if name:
        corrections = anchor_paths({key: value for key, value in values.items() if key in CORRECTIONS})
        options = to_options(kind, {key: value for key, value in values.items() if key not in CORRECTIONS})
        return Trained.find(name, corrections), options
    found = review_for_model(values, kind)
    found.require_supported()
    beams = found.values.get("num_beams")
    if kind in (ChatOptions, ServeOptions) and not is_blank(beams) and not means(beams, "1"):  # They stream tokens.
        raise InputError("llamafactory.refused", key="num_beams", instead="tuneboard predict")
    own = {key: value for key, value in values.items() if key in kind.model_fields}
    if "default_system" in own:
        found.values["default_system"] = own["default_system"]
    dtype = str(values.get("infer_dtype"))
    if "infer_dtype" not in own and dtype in _COMPUTE_TYPES:
        found.values["compute_type"] = _COMPUTE_TYPES[dtype]
    if kind is ChatOptions:
        own |= sampling(values)
    options = to_options(kind, own)
    return Trained.named_by(validate(Settings, found.values)), options


def review_for_model(values: Mapping[str, Any], kind: type[Options]) -> Review:
    sampling_keys = SAMPLING if kind is ChatOptions else ()
    return review(values, own=(*kind.model_fields, *ACTIONS, "infer_dtype", *sampling_keys))


def _run_to_resume(settings: OutputSection, values: Mapping[str, Any]) -> Run | None:
    """Return the run in `output_dir` if it has a checkpoint and may not be overwritten, as LLaMA-Factory does."""
    wanted = values.get("resume_from_checkpoint")
    asked = not is_blank(wanted) and not means(wanted, "false")
    if not asked and (settings.overwrite_output_dir or not settings.output_dir):
        return None
    run = Run(Path(os.path.normpath(workspace.locate(settings.output_dir or ""))))
    llamaboard_runs.refuse_change(run.path)
    checkpoints = list(run.checkpoints().values()) if store.is_run(run.path) else []
    if not checkpoints:
        if asked:
            raise InputError("llamafactory.not_resumable")
        return None
    if asked and not means(wanted, "true") and workspace.locate(str(wanted)).resolve() != checkpoints[-1].resolve():
        raise InputError("llamafactory.not_resumable")
    # Only LLaMA-Factory's files, which have `do_train`, expect a finished run to be trained further.
    return run if asked or "do_train" in values or run.state().status in RESUMABLE else None
