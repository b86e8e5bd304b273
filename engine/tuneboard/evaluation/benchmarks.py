"""Run tasks of lm-evaluation-harness on the tuned model and its base, to show what tuning made it forget.

The harness gets each model as we load it, adapters and quantization included. Its scores are stored like our own.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from numbers import Real
from statistics import fmean
from typing import Any

import torch

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.rendering.tokenizer import load_tokenizer
from tuneboard.evaluation.tally import Tally, compare, full_scale, interval
from tuneboard.hub.models import download, report_download
from tuneboard.launch.worker_host import raise_if_stop_requested
from tuneboard.messages import ExplainedError, InputError, first_line
from tuneboard.model import hardware
from tuneboard.model.setup import place
from tuneboard.runs import results
from tuneboard.runs.evaluation_plan import Plan
from tuneboard.runs.progress import Reporter

#: The harness's `auto` searches for a batch size by running out of memory, which only a GPU survives.
_CPU_BATCH_SIZE = 8


def run_benchmarks(settings: Settings, plan: Plan, device: torch.device, reporter: Reporter) -> None:
    reporter.phase("reading")
    manager, tasks = _load_tasks(plan.benchmarks)
    subjects = {"base": plan.base, "tuned": plan.tuned}
    specs = {side: subject.spec(settings) for side, subject in subjects.items() if subject}
    specs["tuned"] = ModelSpec.from_settings(settings)

    outputs = {}
    for number, (side, spec) in enumerate(specs.items()):
        download(spec, partial(report_download, reporter))

        def on_forward(done: int = number) -> None:
            raise_if_stop_requested(reporter.run)
            reporter.phase("benchmarks", done, len(specs))

        with hardware.explaining_out_of_memory("evaluation.out_of_memory"):
            outputs[side] = _run(spec, settings, device, manager, tasks, plan.benchmark_limit, on_forward)
        hardware.release_memory(device)

    content = {
        "format_version": results.FORMAT_VERSION,
        "models": {side: subject.name for side, subject in subjects.items() if subject},
        "own_base": plan.own_base,
        "compute_type": {side: output["compute_type"] for side, output in outputs.items()},
        "dataset": ", ".join(plan.benchmarks),
        "scored_on": "benchmarks",
        "benchmark_limit": plan.benchmark_limit,
        **_scores(outputs, settings.seed),
    }
    files.write_json(reporter.run.eval_results, content)


def _load_tasks(names: list[str]) -> tuple[Any, list[str]]:
    """Return the harness's index and the tasks as it takes them, having fetched their rows before any model."""
    from lm_eval.tasks import TaskManager

    is_file = {name: name.endswith((".yaml", ".yml")) for name in names}
    # Indexing the harness's own thousands of task files takes a while.
    manager = TaskManager(include_defaults=not all(is_file.values()))
    tasks = [str(workspace.locate(name)) if is_file[name] else name for name in names]
    for name, task in zip(names, tasks, strict=True):
        if not is_file[name] and name not in manager.all_tasks:
            raise InputError("benchmarks.unknown", name=name)
        try:
            loaded = manager.load([task])["tasks"]
        except Exception as error:  # A task is a user's file or a download, and either fails in many ways.
            raise InputError("benchmarks.unusable", name=name, reason=first_line(error)) from error
        if any(getattr(each, "UNSAFE_CODE", False) for each in loaded.values()):
            raise InputError("benchmarks.runs_code", name=name)
    return manager, tasks


def _run(
    spec: ModelSpec,
    settings: Settings,
    device: torch.device,
    manager: Any,
    tasks: list[str],
    limit: int | None,
    on_forward: Callable[[], None],
) -> dict[str, Any]:
    from lm_eval import simple_evaluate
    from lm_eval.models.huggingface import HFLM

    on_forward()
    setup = place(spec, settings, hardware.precisions(settings.compute_type, device)[0], device)
    scorer = setup.scorer
    scorer.eval().use_own_attention()
    scorer.model.get_input_embeddings().register_forward_pre_hook(lambda *_: on_forward())
    scorer.model.register_forward_hook(_refuse_overflow)
    model = HFLM(
        scorer.model,
        backend="causal",
        tokenizer=load_tokenizer(spec),
        batch_size=settings.per_device_eval_batch_size or ("auto" if device.type == "cuda" else _CPU_BATCH_SIZE),
        softmax_dtype=torch.float32,
        mixed_precision_dtype=None if scorer.dtype == torch.float32 else scorer.dtype,
    )
    output = simple_evaluate(model, tasks=tasks, limit=limit, task_manager=manager, bootstrap_iters=0)
    return {**output, "compute_type": setup.compute_type}


def _refuse_overflow(_model: object, _inputs: object, output: Any) -> None:
    """Some models overflow in fp16, and the harness would score that as an answer."""
    if output.logits.isnan().any():
        raise ExplainedError("generation.not_finite")


def _scores(outputs: dict[str, dict[str, Any]], seed: int) -> dict[str, Any]:
    """Return each side's scores, and an interval for each score that is a mean over the examples."""
    scores: dict[str, Any] = {side: {} for side in outputs}
    tallies: dict[str, dict[str, Tally]] = defaultdict(dict)
    lower_is_better = set()
    for side, output in outputs.items():
        # A group such as mmlu is shown as one score, without its dozens of tasks.
        children = {child for names in output["group_subtasks"].values() for child in names}
        scored = {task: own for task, own in output["results"].items() if any("," in key for key in own)}
        shown = {task: own for task, own in scored.items() if task not in children} or scored
        for task, own in shown.items():
            samples = _samples(output, task)
            for key, value in own.items():
                metric, _, filter_name = key.partition(",")
                if not filter_name or metric.endswith("_stderr") or not isinstance(value, float | int):
                    continue
                name = f"{results.BENCHMARK_PREFIX}{task}.{metric}" + (
                    f"/{filter_name}" if filter_name != "none" else ""
                )
                scores[side][name] = float(value)
                higher_is_better = output["higher_is_better"].get(task, {}).get(metric) is not False
                if not higher_is_better:
                    lower_is_better.add(name)
                numbers: list[Any] = [sample.get(metric) for sample in samples if sample["filter"] == filter_name]
                is_mean = numbers and all(isinstance(n, Real) for n in numbers) and math.isclose(fmean(numbers), value)
                if is_mean:
                    tallies[name][side] = tally = Tally(higher_is_better=higher_is_better)
                    for number in numbers:
                        tally.add((number, 1))
        scores[side]["rows"] = sum(counts["effective"] for counts in output["n-samples"].values())

    if "base" in outputs:
        paired = {name: sides for name, sides in tallies.items() if len(sides) == 2}
        scores["differences"] = {
            name: compare(sides["base"], sides["tuned"], seed, scale=full_scale(name)) for name, sides in paired.items()
        }
    first = results.headline_metric(scores)
    if first and "tuned" in tallies[first]:
        scores["headline"] = {"metric": first, **interval(tallies[first]["tuned"], seed)}
    return {**scores, "lower_is_better": sorted(lower_is_better)}


def _samples(output: dict[str, Any], task: str) -> list[dict[str, Any]]:
    """Return the scored examples of a task, or of all the tasks in a group, in an order that both models share."""
    children = output["group_subtasks"].get(task)
    if children:
        return [sample for child in sorted(children) for sample in _samples(output, child)]
    return sorted(output["samples"].get(task, []), key=lambda sample: sample["doc_id"])
