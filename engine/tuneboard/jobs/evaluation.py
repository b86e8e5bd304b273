"""Plan and submit an evaluation. It is a run with a folder of its own, which also holds its plan."""

import contextlib
import math
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from tuneboard.compat.settings import check_inputs, check_weights, merge, to_settings
from tuneboard.config import trust, workspace
from tuneboard.config.endpoints import Address, is_endpoint
from tuneboard.config.fields import is_on
from tuneboard.config.inference_options import Sampling, to_options
from tuneboard.config.large_data import has_saved_held_out_rows, saved_folder
from tuneboard.config.resolve import WEIGHT_KEYS, last_weights, resolve, sources
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import ChatSection, DataSection
from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.config.sections.method import VisionSection
from tuneboard.config.sections.stage import StageSection
from tuneboard.config.sections.training import OutputSection
from tuneboard.config.stages import WEIGHTED_LOSSES
from tuneboard.config.values import refuse_unknown, to_text
from tuneboard.extras import install_command
from tuneboard.jobs import submit
from tuneboard.launch.devices import CPU
from tuneboard.messages import InputError, Message, first_line
from tuneboard.runs import evaluation_plan, provenance, store
from tuneboard.runs.evaluation_plan import MODEL_KEYS, Plan, Subject, find_subject
from tuneboard.runs.kinds import EVAL
from tuneboard.runs.requirements import Requirement
from tuneboard.runs.run import Run
from tuneboard.runs.task import Kind
from tuneboard.runs.trained import MODEL_MARKERS, START_KEYS

#: The values of `against` that are not a model's name.
OWN_BASE, NO_BASE = "base", "none"
_FILTERS = ("top_k", "repetition_penalty")
#: Only an evaluation takes these options. They are not settings, so `train` refuses them.
OPTIONS = (
    *("against", "forgetting_dataset", "temperature", "top_p", *_FILTERS, "training_rows", "task", "require"),
    *("judge_model", "judge_rubric", "endpoint", "benchmarks", "benchmark_limit"),
)
#: The settings that have an effect on an evaluation.
_USED = {
    *(*MODEL_KEYS, *DataSection.model_fields, *ChatSection.model_fields, *ExecutionSection.model_fields),
    *("backend", "num_processes", "offload", "offload_to", "hub_name", "cache_dir"),
    *StageSection.model_fields,
    *(key for key in VisionSection.model_fields if not key.startswith("freeze_")),
    *("tokenized_path", "streaming"),
    *("dataset", "trust_remote_code", "seed", "output_dir", "overwrite_output_dir"),
    *("max_new_tokens", "max_predictions", "num_beams", "length_penalty", "per_device_eval_batch_size"),
} - {"mix_strategy", "interleave_probs", "disable_shuffling", "gradient_checkpointing"}
_USED -= {*WEIGHTED_LOSSES, "asft_alpha", "eaft_alpha"}  # Rows are scored by cross-entropy.
#: These choose among a run's own rows, so they are not inherited when other rows are scored.
_OWN_ROWS = ("dataset", "eval_dataset", "val_size", "max_samples", "max_predictions", "tokenized_path", "streaming")
_FOLDER_KEYS = ("output_dir", "overwrite_output_dir")


def submit_evaluation(name: str | None, values: Mapping[str, Any]) -> Run:
    """Queue an evaluation of the named model. `values` holds settings and OPTIONS, and names the model if need be."""
    settings, plan = plan_evaluation(name, values)
    _refuse_a_models_folder(settings)
    trust.note_endpoints(map(values.get, ("judge_model", "teacher_model", "endpoint")))
    return submit.submit(settings, EVAL, prepare=plan.write)


def missing_harness() -> Message | None:
    """Say how to install lm-evaluation-harness, if it is not there."""
    return None if find_spec("lm_eval") else Message("benchmarks.needs_extra", command=install_command("lm-eval"))


def outbound_notices(values: Mapping[str, Any]) -> list[Message]:
    """Say which rows an evaluation with these values would send to another machine. Show this before it starts."""
    judge = _text(values, "judge_model")
    return evaluation_plan.outbound_notices(judge if is_endpoint(judge) else "", _text(values, "endpoint"))


def plan_evaluation(name: str | None, values: Mapping[str, Any]) -> tuple[Settings, Plan]:
    """Return the evaluation's settings and its plan, having checked both. The arguments are `submit_evaluation`'s."""
    overrides = {key: value for key, value in values.items() if key not in OPTIONS and to_text(value).strip()}
    refuse_unknown(overrides, (*Settings.model_fields, "format_version"))
    # An evaluation always generates, so `predict_with_generate` is not worth a notice.
    without_effect = [key for key in overrides if key not in _USED and key != "predict_with_generate"]
    overrides = {key: value for key, value in overrides.items() if key in _USED}

    tuned, start = _named_model(name, overrides) if name else _described_model(overrides)
    if name and start:  # The override said where the base is now, and `tuned` has taken that in.
        overrides.pop("model_name_or_path", None)
    wants_training_rows = is_on("training_rows", values.get("training_rows"))
    recorded = tuned.training if name else {}
    benchmarks = _benchmarks(values)
    if benchmarks:
        kept = {key: value for key, value in recorded.items() if key in _USED - {*_OWN_ROWS, *_FOLDER_KEYS}}
        settings, own_rows = resolve(to_settings(merge(kept, tuned.model, overrides))), False
    else:
        settings, own_rows = _with_rows(tuned, recorded, overrides, wants_training_rows)
    check = check_weights if benchmarks else check_inputs
    check(settings)

    against, endpoint = _text(values, "against"), _text(values, "endpoint")
    has_beams = settings.num_beams > 1
    if has_beams and (endpoint or benchmarks or not settings.stage_spec.has_expected_answers):
        if "num_beams" in overrides:
            other = "endpoint" if endpoint else "benchmarks" if benchmarks else f"stage: {settings.stage}"
            raise InputError("setting.either", first="num_beams", second=other)
        settings = settings.model_copy(update={"num_beams": 1})  # The run's own choice gives way.
    if not has_beams and "length_penalty" in overrides and settings.length_penalty != 1:
        without_effect.append("length_penalty")
    is_other_model = against not in ("", OWN_BASE)
    base = None
    if against.lower() != NO_BASE:
        base = find_subject(against) if is_other_model else start
    own_base = bool(base) and not is_other_model
    if endpoint:
        Address.parse(endpoint)
        if against.lower() not in ("", NO_BASE):
            raise InputError("setting.either", first="endpoint", second="against")
        base = None if against else Subject.of(settings, tuned.name)
        own_base = bool(base)
        if "devices" not in overrides:  # The server is likely to have the GPU.
            settings = settings.model_copy(update={"devices": (CPU,)})
    if name and tuned.training:
        _require_unchanged_start(
            tuned, own_base and not endpoint, settings.uses_reference and "ref_model" not in overrides
        )
    if base:
        base = _with_chat_format(base, own_base, settings, overrides)
        check(base.settings_over(settings))

    forgetting = to_settings({"dataset": values.get("forgetting_dataset")}).dataset
    sources(settings, forgetting)  # This refuses a dataset that does not exist.
    temperature = _temperature(_text(values, "temperature"))
    top_p = _top_p(_text(values, "top_p"))
    if top_p < 1 and not temperature:
        without_effect.append("top_p")
    filters = to_options(Sampling, {key: values.get(key) for key in _FILTERS})
    if filters.top_k and not temperature:
        without_effect.append("top_k")
    for key in _FILTERS if endpoint or benchmarks else ():  # The OpenAI API has neither.
        if getattr(filters, key) != Sampling.model_fields[key].default:
            raise InputError("setting.either", first=key, second="endpoint" if endpoint else "benchmarks")
    needs_reference = settings.uses_reference and not settings.stage_spec.online and not endpoint
    is_greedy = not temperature and not has_beams and "num_beams" not in overrides
    plan = Plan(
        tuned=tuned,
        base=base,
        own_base=own_base,
        forgetting_dataset=list(forgetting),
        temperature=temperature,
        columns_inherited="columns" not in overrides,
        without_effect=without_effect,
        reference=_reference(tuned, settings, overrides) if needs_reference else None,
        top_p=top_p,
        top_k=filters.top_k,
        repetition_penalty=filters.repetition_penalty,
        own_rows=own_rows,
        task=_task(_text(values, "task")),
        endpoint=endpoint,
        recalls_answers=bool(name and is_greedy and not overrides.keys() & {*MODEL_KEYS, "max_new_tokens"}),
        benchmarks=benchmarks,
        benchmark_limit=_benchmark_limit(values),
        require=[str(Requirement.parse(text)) for text in _listed(values, "require")],
    )
    plan = _with_judge(plan, _text(values, "judge_model"), _text(values, "judge_rubric"))
    stage = settings.stage_spec
    needs_answers = next((key for key in ("judge_model", "endpoint", "task") if _text(values, key)), None)
    if (needs_answers and (stage.rows == "text" or stage.trains_reward_model)) or (
        benchmarks and stage.trains_reward_model
    ):
        raise InputError("evaluation.no_answers", key=needs_answers or "benchmarks", stage=stage.name)
    if needs_answers and stage.uses_rewards:
        raise InputError("online.scored_by_reward", key=needs_answers, stage=stage.name)
    if wants_training_rows:
        plan = replace(plan, training_rows="only")
    elif _names_training_data(tuned, settings, overrides):
        plan = replace(plan, training_rows="if_all_are")
    return settings, plan


def _text(values: Mapping[str, Any], key: str) -> str:
    return to_text(values.get(key)).strip()


def _listed(values: Mapping[str, Any], key: str) -> list[str]:
    given = values.get(key)
    parts = given if isinstance(given, list | tuple) else [_text(values, key)]
    return list(dict.fromkeys(name.strip() for part in parts for name in str(part).split(",") if name.strip()))


def _task(text: str) -> Kind | None:
    kinds: dict[str, Kind | None] = {"auto": None, **{kind: kind for kind in get_args(Kind)}}
    if (text or "auto") not in kinds:
        raise InputError("setting.invalid", key="task", value=text, expected=", ".join(kinds))
    return kinds[text or "auto"]


def _with_judge(plan: Plan, name: str, rubric: str) -> Plan:
    """Add the judge to the plan. The rubric is its text, or the path of a file that holds it."""
    if not name:
        if rubric:
            raise InputError("setting.needs", key="judge_rubric", other="judge_model")
        return plan
    if not plan.base:
        raise InputError("judge.needs_base")
    if rubric:
        path = next((path for path in (Path(rubric), workspace.locate(rubric)) if os.path.isfile(path)), None)  # noqa: PTH113 - never raises
        if path or (rubric.endswith((".txt", ".md")) and len(rubric.split()) == 1):
            try:
                rubric = (path or Path(rubric)).read_text(encoding="utf-8-sig").strip()
            except (OSError, UnicodeError) as error:
                raise InputError("file.unreadable", path=rubric, reason=first_line(error)) from error
        plan = replace(plan, judge_rubric=rubric)
    if is_endpoint(name):
        Address.parse(name)
        return replace(plan, judge_endpoint=name)
    return replace(plan, judge=find_subject(name))


def _benchmarks(values: Mapping[str, Any]) -> list[str]:
    """Return the harness's tasks, with each task file as a whole path. Refuse the options that are about rows."""
    tasks = _listed(values, "benchmarks")
    if not tasks:
        return []
    about_rows = ("dataset", "eval_dataset", "forgetting_dataset", "judge_model", "endpoint", "task", "temperature")
    for key in (*about_rows, "max_predictions", "max_new_tokens"):
        if _text(values, key):
            raise InputError("setting.either", first="benchmarks", second=key)
    if is_on("training_rows", values.get("training_rows")):
        raise InputError("setting.either", first="benchmarks", second="training_rows")
    missing = missing_harness()
    if missing:
        raise InputError("verbatim", text=missing)

    def located(task: str) -> str:
        if not task.endswith((".yaml", ".yml")):
            return task
        path = next((path for path in (Path(task).absolute(), workspace.locate(task)) if path.is_file()), None)
        if not path:
            raise InputError("benchmarks.unknown", name=task)
        return workspace.shorten(path)

    return list(map(located, tasks))


def _benchmark_limit(values: Mapping[str, Any]) -> int | None:
    text = _text(values, "benchmark_limit").removesuffix(".0")
    if not text:
        return None
    if not _listed(values, "benchmarks"):
        raise InputError("setting.needs", key="benchmark_limit", other="benchmarks")
    if not (text.isdecimal() and int(text)):
        expected = Message("expected.greater_than_equal", limit=1)
        raise InputError("setting.invalid", key="benchmark_limit", value=text, expected=expected)
    return int(text)


def _require_unchanged_start(tuned: Subject, loads_base: bool, loads_reference: bool) -> None:
    """Refuse to load what a run started from, as its base or its reference, if those weights have changed."""
    keys: Collection[str] = START_KEYS if loads_base else ()
    if loads_reference:
        keys = WEIGHT_KEYS
    provenance.require_same_weights(provenance.owning_run(_weights(tuned)), to_settings(tuned.training), keys)


def _with_chat_format(base: Subject, own_base: bool, settings: Settings, overrides: Mapping[str, Any]) -> Subject:
    """Prompt the base as the tuned model is prompted, unless it is another run, which brings its own chat format."""
    model = dict(base.model)
    if "trust_remote_code" in overrides:
        model["trust_remote_code"] = settings.trust_remote_code
    if own_base or not base.training:
        model |= {key: getattr(settings, key) for key in MODEL_KEYS if key in ChatSection.model_fields}
        if not own_base:  # The tuned model's template may not suit another model.
            model["template"] = None
    return replace(base, model=model)


def _names_training_data(subject: Subject, settings: Settings, overrides: Mapping[str, Any]) -> bool:
    """Say whether the rows were named as training data. A held-out file that only repeats trained rows was not."""
    if settings.val_size or "eval_dataset" not in overrides:
        return "dataset" in overrides and not settings.val_size
    with contextlib.suppress(InputError):
        trained = to_settings(subject.training)
        return _dataset_files(settings) <= _dataset_files(trained)
    return False


def _dataset_files(settings: Settings) -> set[object]:
    return {(source.hub_name, source.files) for source in sources(settings, settings.dataset)}


def _reference(tuned: Subject, settings: Settings, overrides: Mapping[str, Any]) -> Subject:
    """Return the reference model that a preference stage measures against."""
    if settings.ref_model:
        # The permission that a run has is for the models that it was trained with.
        is_allowed = settings.trust_remote_code and ("ref_model" not in overrides or "trust_remote_code" in overrides)
        start = settings.model_copy(update={"trust_remote_code": is_allowed})
    elif tuned.training:
        start = to_settings({**tuned.training, "trust_remote_code": settings.trust_remote_code})
    elif settings.adapter_name_or_path:  # The last adapter is taken for the one that was trained.
        start = settings.model_copy(update={"adapter_name_or_path": ",".join(settings.adapter_names[:-1]) or None})
    else:
        raise InputError("stage.no_reference", name=tuned.name)
    return Subject.reference_of(start)


def _named_model(name: str, overrides: Mapping[str, Any]) -> tuple[Subject, Subject | None]:
    """Return the named model and what it started from. `model_name_or_path` may say where that is now."""
    corrections = {key: value for key, value in overrides.items() if key in ("model_name_or_path", "trust_remote_code")}
    subject = find_subject(name, corrections)
    has_base = subject.training or subject.model["adapter_name_or_path"]
    fixed_keys = ["adapter_name_or_path", "finetuning_type"]
    if not has_base:
        fixed_keys.append("model_name_or_path")
    for key in fixed_keys:
        if key in overrides and overrides[key] != subject.model[key]:
            raise InputError("evaluation.weights_are_given", key=key, name=subject.name)
    if not has_base:
        return subject, None
    start = resolve(to_settings(subject.training or {**subject.model, "adapter_name_or_path": None}))
    return subject, Subject.of(start)


def _described_model(overrides: Mapping[str, Any]) -> tuple[Subject, Subject | None]:
    """Return the model that the settings describe, and the same model without its adapters if it has any."""
    described = resolve(to_settings({key: overrides[key] for key in MODEL_KEYS if key in overrides}))
    if not described.model_name_or_path:
        raise InputError("evaluation.nothing_chosen")
    subject = Subject.of(described)
    # If a run made these weights, its record says which data they were trained on. Its settings are not inherited.
    with contextlib.suppress(InputError):
        found = find_subject(str(_weights(subject)))
        subject = replace(subject, training=found.training, data_fingerprint=found.data_fingerprint)
    if not described.adapter_name_or_path:
        return subject, None
    start = described.model_copy(update={"adapter_name_or_path": None})
    return subject, Subject.of(start)


def _with_rows(
    subject: Subject, recorded: Mapping[str, Any], overrides: Mapping[str, Any], training_rows: bool
) -> tuple[Settings, bool]:
    """Return settings whose `dataset` is the one to score, and whether only its held-out part is meant."""
    other_rows = "dataset" in overrides or "eval_dataset" in overrides
    dropped = set(_FOLDER_KEYS)
    if other_rows:
        dropped.update(_OWN_ROWS)
    if training_rows and not recorded.get("tokenized_path"):
        dropped.update(("eval_dataset", "val_size"))
    inherited = {key: value for key, value in recorded.items() if key in _USED - dropped}
    settings = resolve(to_settings(merge(inherited, subject.model, overrides)))
    if saved_folder(settings):
        if not (training_rows or settings.val_size or has_saved_held_out_rows(settings)):
            raise InputError("evaluation.no_rows", name=subject.name)
        return settings, not training_rows
    if settings.eval_dataset:
        whole = {"dataset": settings.eval_dataset, "eval_dataset": (), "streaming": False, "tokenized_path": None}
        return settings.model_copy(update=whole), False
    if other_rows or training_rows:
        return settings, False
    if not (settings.val_size or any(source.held_out for source in sources(settings, settings.dataset))):
        raise InputError("evaluation.no_rows", name=subject.name)
    return settings, True


def _weights(subject: Subject) -> Path:
    """Return the folder of the model's last adapter, or of the model if it has none."""
    named = {key: subject.model[key] for key in START_KEYS}
    return workspace.locate(last_weights(Settings(**named)))


def _temperature(text: str) -> float:
    with contextlib.suppress(ValueError):
        temperature = float(text or 0)
        if 0 <= temperature < math.inf:
            return temperature
    expected = Message("expected.greater_than_equal", limit=0)
    raise InputError("setting.invalid", key="temperature", value=text, expected=expected)


def _top_p(text: str) -> float:
    with contextlib.suppress(ValueError):
        top_p = float(text or 1)
        if 0 < top_p <= 1:
            return top_p
    raise InputError("setting.invalid", key="top_p", value=text, expected=Message("evaluation.top_p_range"))


def _refuse_a_models_folder(settings: OutputSection) -> None:
    """Refuse an `output_dir` that holds weights or another kind of job, which an evaluation must not overwrite."""
    if settings.output_dir:
        run = Run(workspace.locate(settings.output_dir))
        other_job = store.is_run(run.path) and run.recorded_state().kind != EVAL
        if other_job or run.checkpoints() or any((run.path / marker).exists() for marker in MODEL_MARKERS):
            raise InputError("evaluation.holds_a_model", path=workspace.shorten(run.path))
