"""Carry out a submitted evaluation: read its plan and its rows, fetch its models, and score them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import transformers

from tuneboard.config import workspace
from tuneboard.config.inference_options import Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import last_weights
from tuneboard.config.schema import Settings
from tuneboard.config.stages import SFT
from tuneboard.data.prepare import prepare_data
from tuneboard.data.readers import UnmappedColumnsError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.tokenizer import context_length, load_config, load_tokenizer
from tuneboard.evaluation.benchmarks import run_benchmarks
from tuneboard.evaluation.deployed import Deployment
from tuneboard.evaluation.evaluator import EvaluatedModel, Evaluator, RowSet
from tuneboard.evaluation.judge import EndpointJudge, Judge, LocalJudge
from tuneboard.evaluation.task import task_of
from tuneboard.evaluation.trained_rows import inherited_rows
from tuneboard.hub.models import download, report_download
from tuneboard.launch.worker_host import report_row
from tuneboard.messages import InputError, Message
from tuneboard.model import hardware
from tuneboard.objectives import objective_for
from tuneboard.objectives.rewards import is_reward_model
from tuneboard.runs.evaluation_plan import Plan
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run
from tuneboard.runs.task import Task


def run_evaluation(run: Run, reporter: Reporter) -> None:
    settings, plan = settings_of(run), Plan.read(run)
    device = hardware.pick_device(settings)
    transformers.logging.disable_progress_bar()
    if plan.without_effect:
        reporter.notice(Message("evaluation.without_effect", keys=", ".join(plan.without_effect)))

    if plan.benchmarks:
        run_benchmarks(settings, plan, device, reporter)
        return
    for notice in plan.outbound_notices():
        reporter.notice(notice)
    # A server that does not answer should say so before the models have run.
    judge = _judge(settings, plan, device, reporter)
    deployment = _deployment(settings, plan) if plan.endpoint else None

    reporter.phase("reading")
    row_sets = [_main_rows(settings, plan, reporter)]
    if plan.forgetting_dataset:
        # A run's rewards are about its own task, so what it has forgotten is measured on plain answers.
        reading = settings.model_copy(update={"stage": SFT.name}) if settings.stage_spec.online else settings
        row_sets.append(_read_rows(_as_eval_dataset(reading, plan.forgetting_dataset), reporter, True))

    models = _models(settings, plan, reporter)
    reference = plan.reference.spec(settings) if plan.reference else None
    for spec in filter(None, [*(model.spec for model in models.values()), reference]):
        download(spec, partial(report_download, reporter))

    # The plan has been validated, and unlike chat it allows a temperature above 2.
    filters: dict[str, Any] = {"top_p": plan.top_p, "top_k": plan.top_k, "repetition_penalty": plan.repetition_penalty}
    sampling = Sampling.model_construct(temperature=plan.temperature, **filters)
    notes = {"own_base": plan.own_base, **filters}
    with hardware.explaining_out_of_memory("evaluation.out_of_memory"):
        Evaluator(models, settings, device, reporter, reference, sampling, notes, judge, deployment).evaluate(row_sets)


def _deployment(settings: Settings, plan: Plan) -> Deployment:
    stored = Run(workspace.locate(last_weights(settings))).predictions if plan.recalls_answers else None
    return Deployment(plan.endpoint, context_length(load_config(ModelSpec.from_settings(settings))), stored)


def _judge(settings: Settings, plan: Plan, device: torch.device, reporter: Reporter) -> Judge | None:
    if plan.judge_endpoint:
        return EndpointJudge(plan.judge_endpoint, plan.judge_rubric)
    if not plan.judge:
        return None
    # The judge writes text, whatever the stage of the models that it judges.
    own = plan.judge.settings_over(settings).model_copy(update={"stage": SFT.name})
    download(ModelSpec.from_settings(own), partial(report_download, reporter))
    return LocalJudge(plan.judge.name, plan.judge_rubric, own, device)


def _models(settings: Settings, plan: Plan, reporter: Reporter) -> dict[str, EvaluatedModel]:
    """Return the models to score by side, the base first."""
    on_row = partial(report_row, reporter)
    models = {}
    if plan.base and plan.own_base:
        # It reads the tuned model's tokens, and the tuned model's trained rows include its own.
        models["base"] = EvaluatedModel(plan.base.name, plan.base.spec(settings))
    elif plan.base:
        spec = plan.base.spec(settings)
        renderer = Renderer(load_tokenizer(spec), plan.base.settings_over(settings))
        models["base"] = EvaluatedModel(plan.base.name, spec, renderer, inherited_rows(spec, on_row))
        _check_head(models["base"])
    tuned = ModelSpec.from_settings(settings)
    models["tuned"] = EvaluatedModel(plan.endpoint or plan.tuned.name, tuned, None, inherited_rows(tuned, on_row))
    _check_head(models["tuned"])
    return models


def _check_head(model: EvaluatedModel) -> None:
    """Refuse a reward model in place of a language model, or the reverse. Either would load and give nonsense."""
    if model.spec.adapters:  # These are checked when they are loaded.
        return
    has_reward_head = is_reward_model(model.spec)
    if has_reward_head != model.spec.reward_head:
        raise InputError("stage.reward_model_compared" if has_reward_head else "stage.no_rewards", name=model.name)


def _main_rows(settings: Settings, plan: Plan, reporter: Reporter) -> RowSet:
    training_split = plan.training_rows == "only"
    if not (settings.val_size or plan.own_rows or training_split):
        settings = _as_eval_dataset(settings, settings.dataset)
    rows = _read_rows(settings, reporter, plan.columns_inherited, training_split)
    trained_task = Task.read(workspace.locate(last_weights(settings))) or rows.trained_task
    return replace(rows, training_rows=plan.training_rows, trained_task=trained_task, kind=plan.task)


def _as_eval_dataset(settings: Settings, names: Sequence[str]) -> Settings:
    """Read these datasets as a run reads `eval_dataset`, so that a folder stands for its validation and test files."""
    return settings.model_copy(update={"dataset": (), "eval_dataset": tuple(names), "val_size": 0.0})


def _read_rows(settings: Settings, reporter: Reporter, columns_inherited: bool, training_split: bool = False) -> RowSet:
    """Tokenize the rows to score: the held-out ones, or with `training_split` the others."""
    try:
        data = prepare_data(settings, objective_for(settings).encode, partial(report_row, reporter))
    except UnmappedColumnsError:
        if not (columns_inherited and settings.columns):
            raise
        # The columns were named for another file.
        return _read_rows(settings.model_copy(update={"columns": {}}), reporter, False, training_split)
    except InputError as error:
        stage = settings.stage_spec
        if error.message.key != "account.no_rows_left" or stage.rows == SFT.rows or stage.trains_reward_model:
            raise
        # What a preference run has forgotten is measured on plain answers.
        rows = _read_rows(settings.model_copy(update={"stage": SFT.name}), reporter, columns_inherited, training_split)
        reporter.notice(Message("stage.scored_as_sft", dataset=rows.name, stage=settings.stage))
        return rows

    for notice in data.notices:
        reporter.notice(notice)
    name = ", ".join(settings.dataset or settings.eval_dataset)
    if training_split:
        if data.sampled_rows:
            reporter.notice(Message("stream.scores_sample", name=name, count=data.sampled_rows))
        return RowSet(name, data.renderer, data.train, data.cutoff)
    if not len(data.set_aside):
        raise InputError("account.one_prompt")
    # Runs of earlier releases stored no task, but the rows that were not held out show it too.
    trained_task = task_of(data.train) if len(data.train) else None
    return replace(RowSet.held_out(name, data, settings.max_samples), trained_task=trained_task)
