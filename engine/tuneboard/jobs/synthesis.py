"""Submits a synthesis, in which a teacher writes a dataset from documents or prompts, and reads back how it is doing.

It is a run, so it can be stopped and resumed.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from tuneboard.compat.settings import to_settings
from tuneboard.config import trust, workspace
from tuneboard.config.datasets import find_documents
from tuneboard.config.endpoints import is_endpoint
from tuneboard.config.inference_options import SynthesisOptions, to_options
from tuneboard.config.resolve import resolve, sources
from tuneboard.config.rewards import BUILT_IN, check_rewards
from tuneboard.config.schema import Settings
from tuneboard.config.values import refuse_unknown, to_text
from tuneboard.jobs import submit
from tuneboard.jobs.output_jobs import OutputJob, checked_output
from tuneboard.messages import InputError, Message
from tuneboard.runs.evaluation_plan import find_subject
from tuneboard.runs.kinds import SYNTHESIZE
from tuneboard.runs.outputs import first_free_name, safe_stem
from tuneboard.runs.progress import Progress
from tuneboard.runs.records import recorded_settings
from tuneboard.runs.run import Run
from tuneboard.runs.synthesis import (
    SynthesisResult,
    outbound_notices,
    output_path,
    output_stamp,
    read_plan,
    write_plan,
)
from tuneboard.runs.trained import START_KEYS

OPTIONS = tuple(SynthesisOptions.model_fields)
REWARD_KEYS = ("reward_funcs", "reward_weights", "reward_timeout", *(key for own in BUILT_IN.values() for key in own))
_FOR_DOCUMENTS = ("questions_per_passage", "passage_tokens", "include_passage", "instructions")
_FOR_PROMPTS = ("columns", "sheet", "default_system", "num_generations", "min_reward", *REWARD_KEYS)
#: The settings that have an effect here. Any other is refused.
_SETTINGS = (
    *("teacher_model", "dataset", "dataset_dir", "encoding", "max_samples", "val_size", "seed", "output_dir"),
    *("devices", "compute_type", "trust_remote_code", "hub_name", "cache_dir"),
    *("max_record_mb", "max_record_depth", "max_unpacked_mb"),
    *(key for key in _FOR_PROMPTS if key not in OPTIONS),
)
_OUTPUT_SUFFIXES = (".jsonl", ".json")
_HELD_OUT_SHARE = 0.1
_GENERATIONS_WITH_A_REWARD = 4
#: A question should keep to its passage, while several answers to one prompt have to differ.
_TEMPERATURE_FOR_DOCUMENTS, _TEMPERATURE_FOR_PROMPTS = 0.3, 0.7


@dataclass(frozen=True)
class SynthesisJob(OutputJob):
    kind = SYNTHESIZE

    plan: SynthesisOptions
    result: SynthesisResult

    @classmethod
    def read(cls, run: Run) -> Self:
        return cls(run, run.state(), Progress.read(run), read_plan(run), SynthesisResult.read(run))

    @property
    def target(self) -> Path:
        return output_path(self.plan)

    @property
    def awaits_approval(self) -> bool:
        """Whether it has stopped after its first rows, as `preview` asks. Resuming it then writes the rest."""
        has_only_begun = self.plan.preview and self.progress.current_steps <= self.result.asked
        return self.state.status == "stopped" and has_only_begun and bool(self.result.expected)

    def outcome(self) -> Message | None:
        """Say in a sentence how the job ended, if it has."""
        if self.is_active:
            return None
        result = self.result
        if self.state.status == "finished":
            counts = {"rows": result.rows, "held_out": result.held_out, "set_aside": result.reasons()}
            return Message("synthesis.done", path=workspace.shorten(self.target), **counts)
        if self.awaits_approval:
            return Message("synthesis.previewed", name=self.run.name)
        done = {"done": self.progress.current_steps, "total": self.progress.total_steps}
        return self.state.cause() or Message("synthesis.unfinished", name=self.run.name, **done)


def submit_synthesis(settings: Settings, plan: SynthesisOptions) -> SynthesisJob:
    """Queue what `plan_synthesis` returned. If the same job is under way already, return that one."""
    earlier = next((job for job in SynthesisJob.latest_first() if job.plan.output == plan.output), None)
    if earlier and earlier.is_active:
        aside = {"overwrite_output", "preview"}
        has_plan = earlier.plan.model_dump(exclude=aside) == plan.model_dump(exclude=aside)
        if not (has_plan and earlier.has_settings(settings)):
            raise InputError("synthesis.output_in_use", path=plan.output, name=earlier.run.name)
        return earlier
    stamp = output_stamp(output_path(plan))
    if stamp and not plan.overwrite_output:
        # The files of an earlier synthesis may go, unless somebody has worked on them since.
        if not (earlier and earlier.result.stamp == stamp):
            raise InputError("predict.output_exists", path=plan.output)
        plan = plan.model_copy(update={"overwrite_output": True})
    if earlier:
        settings = earlier.in_its_folder(settings)
    trust.note_endpoints([settings.teacher_model, settings.judge_model])
    return SynthesisJob.read(submit.submit(settings, SYNTHESIZE, prepare=partial(write_plan, plan)))


def anchor_documents(values: Mapping[str, Any]) -> dict[str, Any]:
    """Make `documents` absolute if it is a path from the current folder, for a caller in a terminal or a script."""
    name = os.path.expanduser(str(values.get("documents") or ""))  # noqa: PTH111 - never raises
    return {**values, "documents": str(Path(name).resolve())} if os.path.exists(name) else dict(values)  # noqa: PTH110


def leaving_notices(settings: Settings, plan: SynthesisOptions) -> list[Message]:
    return outbound_notices([settings.teacher_model, settings.judge_model], bool(plan.documents))


def plan_synthesis(values: Mapping[str, Any]) -> tuple[Settings, SynthesisOptions]:
    """Return the job's settings and its options, having checked both and filled in their defaults."""
    given = {key: value for key, value in values.items() if value is not None and to_text(value).strip()}
    refuse_unknown(given, dict.fromkeys((*OPTIONS, *_SETTINGS)))
    plan = to_options(SynthesisOptions, {key: given[key] for key in OPTIONS if key in given})
    _check_input(given, plan)
    record = {"val_size": _HELD_OUT_SHARE} | {key: given[key] for key in _SETTINGS if key in given}
    teacher = str(record["teacher_model"])
    if not is_endpoint(teacher):  # The record names it, so that a run is not deleted from under its job unannounced.
        model = find_subject(teacher).model
        record |= {key: model[key] for key in START_KEYS}
    settings = resolve(to_settings(record | ({"dataset": [plan.documents]} if plan.documents else {})))
    leaving_notices(settings, plan)  # This refuses a bad address.

    if plan.documents:
        found = [find_documents(settings.dataset[0], settings.dataset_dir)]
    else:
        found = sources(settings, settings.dataset)
    output = workspace.locate(plan.output).resolve() if plan.output else _default_output(plan, settings)
    has_reward = any(key in given for key in REWARD_KEYS)
    filled = {
        "num_generations": plan.num_generations or (_GENERATIONS_WITH_A_REWARD if has_reward else 1),
        "temperature": _TEMPERATURE_FOR_DOCUMENTS if plan.documents else _TEMPERATURE_FOR_PROMPTS,
        **({} if plan.temperature is None else {"temperature": plan.temperature}),
        "output": checked_output(output, _OUTPUT_SUFFIXES, found),
    }
    plan = plan.model_copy(update=filled)
    _check_choosing(settings, plan, has_reward)
    return settings, plan


def _check_input(given: Mapping[str, Any], plan: SynthesisOptions) -> None:
    if plan.documents and "dataset" in given:
        raise InputError("setting.either", first="documents", second="dataset")
    if not plan.documents and "dataset" not in given:
        raise InputError("synthesis.no_input", key="documents")
    if "teacher_model" not in given:
        raise InputError("synthesis.no_teacher", key="teacher_model")
    unused, needed = (_FOR_PROMPTS, "dataset") if plan.documents else (_FOR_DOCUMENTS, "documents")
    for key in filter(given.__contains__, unused):
        raise InputError("setting.needs", key=key, other=needed)


def _check_choosing(settings: Settings, plan: SynthesisOptions, has_reward: bool) -> None:
    if not has_reward:
        if plan.num_generations != 1 or plan.min_reward is not None:
            key = "min_reward" if plan.num_generations == 1 else "num_generations"
            raise InputError("setting.needs", key=key, other="reward_funcs")
        return
    check_rewards(settings)
    if plan.num_generations != 1 and not plan.temperature:
        raise InputError("setting.needs", key="num_generations", other="temperature > 0")
    if "length" in settings.reward_names and is_endpoint(settings.teacher_model):
        raise InputError("synthesis.no_tokens", key="reward_funcs")
    for name in (settings.judge_model, settings.reward_model):
        if name and not is_endpoint(name):
            find_subject(name)


def _default_output(plan: SynthesisOptions, settings: Settings) -> Path:
    """Return a file in the data folder that does not exist, and that no job for another input is about to write."""
    stem = safe_stem(Path(settings.dataset[0])) + ("_qa" if plan.documents else "_answered")
    folder = workspace.locate(settings.dataset_dir)
    others = [job for job in SynthesisJob.latest_first() if recorded_settings(job.run).dataset != settings.dataset]
    taken = [path.stem for path in (*folder.glob("*.jsonl"), *(job.target for job in others))]
    return folder / f"{first_free_name(stem, taken)}.jsonl"
