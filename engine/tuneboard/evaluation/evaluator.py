"""Score a tuned model, and usually its base, on the same rows, and write eval_results.json and the predictions.

Each model is loaded from disk, one at a time, so the scores are those of what was saved.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import repeat
from operator import or_
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from tuneboard import files
from tuneboard.backends.runner import ForwardRunner
from tuneboard.config.inference_options import Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.prepare import PreparedData
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.tokenizer import context_length, load_config
from tuneboard.distributed.context import DistContext
from tuneboard.evaluation.answers import Questions
from tuneboard.evaluation.deployed import Deployment
from tuneboard.evaluation.judge import Judge, Judgements
from tuneboard.evaluation.metrics import PlugIns
from tuneboard.evaluation.model_evaluation import ModelEvaluation
from tuneboard.evaluation.rewards import RewardEvaluation
from tuneboard.evaluation.tally import compare, full_scale, interval
from tuneboard.evaluation.task import task_of
from tuneboard.evaluation.trained_rows import TrainedRows, inherited_rows
from tuneboard.generation.engine import Beams
from tuneboard.launch.worker_host import raise_if_stop_requested
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.model.hardware import free_memory, release_memory
from tuneboard.model.loading import count_parameters
from tuneboard.model.setup import may_share_prefixes, set_up
from tuneboard.objectives import ObjectiveDataset, scored_objective
from tuneboard.objectives.frozen_model import FrozenModel, load_frozen_model, require_same_vocabulary
from tuneboard.runs import results
from tuneboard.runs.progress import Phase, Reporter
from tuneboard.runs.task import Kind, Task

#: The share of free memory that fp32 weights may take. The rest is for the key-value cache.
_WEIGHTS_SHARE = 0.6

#: The evaluations of one dataset, by side: `tuned`, and `base` if there is one.
Sides = dict[str, ModelEvaluation]


@dataclass(frozen=True)
class EvaluatedModel:
    name: str
    spec: ModelSpec
    #: Its own tokenizer and template. It is None if they are those with which the rows were read.
    renderer: Renderer | None = None
    trained_on: TrainedRows = field(default_factory=TrainedRows)


@dataclass(frozen=True)
class RowSet:
    """A dataset to score on, before the rows that a model was trained on are left out."""

    name: str
    renderer: Renderer
    examples: Examples
    cutoff: int
    #: `max_samples`, if it cut these rows short.
    cut_at: int | None = None
    #: Whether the rows that the tuned model was trained on are the ones to score.
    training_rows: Literal["never", "if_all_are", "only"] = "never"
    #: The task that the tuned model was trained on, if these rows may be of it, and the kind that the user named.
    trained_task: Task | None = None
    kind: Kind | None = None

    @classmethod
    def held_out(cls, name: str, data: PreparedData, max_samples: int | None) -> "RowSet":
        return cls(name, data.renderer, data.set_aside, data.cutoff, max_samples if data.held_out_is_cut else None)


def score_finished_run(settings: Settings, data: PreparedData, device: torch.device, reporter: Reporter) -> None:
    """Score the model that a training run has just saved against the one that it started from."""
    base = ModelSpec.from_settings(settings)
    tuned = ModelSpec.from_weights(settings, reporter.run.path)
    models = {
        "base": EvaluatedModel(results.model_name(base), base),
        "tuned": EvaluatedModel(reporter.run.name, tuned, None, TrainedRows.of(data.train) | inherited_rows(tuned)),
    }
    reference = ModelSpec.reference(settings) if settings.uses_reference else None
    rows = RowSet.held_out(", ".join(settings.eval_dataset or settings.dataset), data, settings.max_samples)
    rows = replace(rows, trained_task=Task.read(reporter.run.path))
    Evaluator(models, settings, device, reporter, reference).evaluate([rows])


@dataclass
class Evaluator:
    #: By side: `tuned`, and `base` if there is one.
    models: Mapping[str, EvaluatedModel]
    #: They say how the models run, how many rows are answered and at what length, but not which models are loaded.
    settings: Settings
    device: torch.device
    reporter: Reporter
    #: The model against which DPO and KTO measure both sides.
    reference: ModelSpec | None = None
    sampling: Sampling = field(default_factory=Sampling)
    #: More entries for eval_results.json.
    notes: Mapping[str, Any] = field(default_factory=dict)
    judge: Judge | None = None
    #: A server that answers in place of `tuned`. `base` is then the same model, run here.
    deployment: Deployment | None = None
    _judge_failure: ExplainedError | None = field(init=False, default=None)

    def evaluate(self, row_sets: Sequence[RowSet]) -> None:
        """Write the run's scores and predictions. A second row set is the one that shows forgetting."""
        selected = [self._select_rows(rows) for rows in row_sets]
        parts = [part for _, part in selected]
        scorable = {number: rows for number, (rows, _) in enumerate(selected) if len(rows.examples)}
        scores, execution = self._score(scorable) if scorable else ({}, {})
        for number, part_scores in scores.items():
            parts[number].update(part_scores)

        beams = Beams.of(self.settings) if self.settings.stage_spec.has_expected_answers else None
        content = {
            "format_version": results.FORMAT_VERSION,
            "models": {side: model.name for side, model in self.models.items()},
            "temperature": self.sampling.temperature,
            **(vars(beams) if beams else {}),
            **execution,
            **self.notes,
            **parts[0],
        }
        if len(parts) > 1:
            content["forgetting"] = parts[1]
        files.write_json(self.reporter.run.eval_results, content)
        if self._judge_failure:
            raise self._judge_failure

    def _select_rows(self, rows: RowSet) -> tuple[RowSet, dict[str, Any]]:
        """Return the rows to score, and the entries of eval_results.json that say which they are."""
        seen = {side: model.trained_on.seen(rows.examples) for side, model in self.models.items()}
        unknown = list(dict.fromkeys(name for model in self.models.values() for name in model.trained_on.unknown))
        if rows.training_rows == "only" or (rows.training_rows == "if_all_are" and seen["tuned"].all()):
            scored_on, selected = "training", seen["tuned"]
            if not selected.any():
                raise InputError("evaluation.no_training_rows", name=self.models["tuned"].name, dataset=rows.name)
        else:
            scored_on = "unverified" if unknown else "unseen"
            selected = ~np.any(list(seen.values()), axis=0)

        stage = rows.renderer.settings.stage_spec
        if stage.online and not stage.uses_rewards:  # A student is scored on the rows that have an answer.
            has_answer = rows.examples.column("answer_turn") >= 0
            if not has_answer.all():
                self.reporter.notice(Message("online.open_rows_unscored", count=int((~has_answer).sum())))
            rows, selected = replace(rows, examples=rows.examples.select(has_answer)), selected[has_answer]
            seen = {side: mask[has_answer] for side, mask in seen.items()}

        def count_rows(mask: NDArray[np.bool_]) -> int:
            return len(rows.examples.select(mask).rows())

        trained_sides = [side for side in seen if side == "tuned" or seen[side].any()]
        part = {
            "dataset": rows.name,
            "scored_on": scored_on,
            "rows_left_out": count_rows(~selected),
            "trained_rows": {side: count_rows(seen[side] & selected) for side in trained_sides},
            "unverified_models": unknown,
            "max_samples": rows.cut_at,
        }
        return replace(rows, examples=rows.examples.select(selected)), part

    def _score(self, row_sets: dict[int, RowSet]) -> tuple[dict[int, dict[str, Any]], dict[str, Any]]:
        """Write the predictions. Return the scores of each row set, by its number, and how the models ran."""
        run = self.reporter.run
        scratch = run.path / ".scoring"
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            evaluations = {number: self._prepare(rows, scratch / str(number)) for number, rows in row_sets.items()}
            plug_ins = PlugIns(self.reporter.notice)
            compute_type = self._compute_type()
            self._run_separate_reference([sides["tuned"] for sides in evaluations.values()], compute_type)
            compute_types = {}
            for side in self.models:
                of_side = [sides[side] for sides in evaluations.values()]
                if self.deployment:
                    if side == "tuned" or self.deployment.recall(of_side, self.settings, plug_ins):
                        continue
                    self.reporter.notice(Message("deployed.runs_here", device=self.device.type))
                compute_types[side] = self._measure(side, of_side, plug_ins, compute_type)
                release_memory(self.device)
            scores = {number: self._conclude(number, sides, plug_ins) for number, sides in evaluations.items()}
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        return scores, {"compute_type": compute_types, "plug_ins": list(plug_ins.working)}

    def _conclude(self, number: int, sides: Sides, plug_ins: PlugIns) -> dict[str, Any]:
        """Ask any server and judge about one row set, write its predictions, and return its scores."""
        notes: dict[str, Any] = {}
        if self.deployment:
            on_rows = partial(self._report, "asking", total=len(sides["tuned"].questions))
            notes["deployment"] = self.deployment.check(sides, self.settings, self.sampling, plug_ins, on_rows)
        judgements = None
        if self.judge and len(sides["tuned"].questions):
            try:
                on_rows = partial(self._report, "judging", total=len(sides["tuned"].questions))
                judgements = self.judge.compare(sides["base"], sides["tuned"], on_rows)
                notes["judge"] = judgements.summary
            except ExplainedError as failure:  # The other scores took long, and are written first.
                self._judge_failure = failure
        _write_predictions(sides, judgements, results.predictions_file(self.reporter.run, forgetting=number > 0))
        return {**self._compare(sides, shows_forgetting=number > 0), **notes}

    def _prepare(self, rows: RowSet, folder: Path) -> Sides:
        """Draw the questions, recognise the task, and give each side its tokens. No model is loaded yet."""
        task = task_of(rows.examples, rows.trained_task, rows.kind)
        if task.kind == "labels" and not task.classes:
            raise InputError("evaluation.no_labels", dataset=rows.name)
        seen = reduce(or_, (model.trained_on for model in self.models.values()))
        is_unseen = not seen.seen(rows.examples).any()
        questions = Questions.sample(rows.renderer, rows.examples, self.settings, task, seen if is_unseen else None)
        folder.mkdir(parents=True)
        dataset = scored_objective(rows.renderer.settings).dataset(rows.examples, rows.cutoff)
        by_reward = rows.renderer.settings.stage_spec.uses_rewards
        kind = partial(RewardEvaluation, reporter=self.reporter) if by_reward else ModelEvaluation
        sides = {side: kind(questions, task, dataset, folder / f"{side}.jsonl") for side in self.models}
        for evaluation in sides.values():
            evaluation.reads_likelihoods = not self.deployment
        base = self.models.get("base")
        if base and base.renderer:
            names = {"base": base.name, "tuned": self.models["tuned"].name, "dataset": rows.name}
            context = context_length(load_config(base.spec))
            notice = sides["base"].use_renderer(base.renderer, context, names, folder / "tokens")
            if notice:
                self.reporter.notice(notice)
        return sides

    def _compute_type(self) -> str:
        """Resolve `auto` to fp32 wherever that fits. In 16 bits, a batch's shape can flip a near tie of two tokens."""
        if self.settings.compute_type != "auto":
            return self.settings.compute_type
        largest = max(count_parameters(model.spec) for model in self.models.values())
        return "fp32" if 4 * largest <= _WEIGHTS_SHARE * free_memory(self.device) else "auto"

    def _run_separate_reference(self, evaluations: list[ModelEvaluation], compute_type: str) -> None:
        """Load the reference and compute its log-probabilities, unless it is the base, which is loaded anyway."""
        datasets = [evaluation.dataset for evaluation in evaluations]
        if not self.reference or not any(len(dataset.missing_reference()) for dataset in datasets):
            return
        base = self.models.get("base")
        if base and not base.renderer and base.spec == self.reference:
            return
        require_same_vocabulary(self.reference, evaluations[0].questions.renderer)
        examples = [dataset.examples for dataset in datasets]
        model = load_frozen_model(self.reference, self.settings, compute_type, DistContext(self.device), examples)
        with closing(model):
            self._compute_reference(model, datasets)

    def _compute_reference(self, model: FrozenModel, datasets: list[ObjectiveDataset]) -> None:
        """Fill in the reference log-probabilities that are still missing."""
        for dataset in datasets:
            missing = dataset.missing_reference()
            if self.reference and len(missing):
                dataset.compute_reference(model, missing, partial(self._report, "reference", total=len(missing)))

    def _measure(self, side: str, evaluations: list[ModelEvaluation], plug_ins: PlugIns, compute_type: str) -> str:
        """Load one side's model, measure it on every row set, and return the compute type that it ran in."""
        questions_per_side = sum(len(evaluation.questions) for evaluation in evaluations)
        answered = list(self.models).index(side) * questions_per_side

        def on_rows(done: int) -> None:
            self._report("scoring", answered + done, len(self.models) * questions_per_side)

        on_rows(0)
        setup = set_up(
            self.models[side].spec,
            self.settings,
            self.device,
            *(evaluation.dataset.examples for evaluation in evaluations),
            compute_type=compute_type,
            share_prefixes=may_share_prefixes(self.settings),
        )
        for notice in setup.notices:
            self.reporter.notice(notice)
        # Log-probabilities are missing here only if the reference is the base, which is measured first.
        self._compute_reference(ForwardRunner(setup), [evaluation.dataset for evaluation in evaluations])
        for evaluation in evaluations:
            evaluation.measure(setup, self.settings, self.sampling, plug_ins, on_rows)
            answered += len(evaluation.questions)
        return setup.compute_type

    def _compare(self, sides: Sides, shows_forgetting: bool) -> dict[str, Any]:
        """Return each side's scores, their differences, and the confusion matrices of a classification task."""
        scores: dict[str, Any] = {side: evaluation.scores() for side, evaluation in sides.items()}
        tuned, seed = sides["tuned"], self.settings.seed
        scores["task"] = tuned.task.kind
        if "base" in sides:
            base = sides["base"].tallies()
            shared = {name: tally for name, tally in tuned.tallies().items() if name in base}
            differences = {
                name: compare(base[name], tally, seed, tuned.chats(name), full_scale(name))
                for name, tally in shared.items()
            }
            scores["differences"] = {name: difference for name, difference in differences.items() if difference}
        metric = results.headline_metric(scores, shows_forgetting)
        if metric:
            scores["headline"] = {"metric": metric, **interval(tuned.tallies()[metric], seed, tuned.chats(metric))}
        if tuned.task.classes and len(tuned.questions):
            scores["confusion"] = _confusion(sides)
        return scores

    def _report(self, phase: Phase, done: int, total: int) -> None:
        raise_if_stop_requested(self.reporter.run)
        self.reporter.phase(phase, done, total)


def _confusion(sides: Sides) -> dict[str, Any]:
    """Return each side's counts, for the classes that were expected or answered at all."""
    matrices = {side: evaluation.answer_scores.confusion for side, evaluation in sides.items()}
    total = np.sum(list(matrices.values()), axis=0)
    kept = np.flatnonzero(total.sum(1) + total.sum(0)[:-1])
    counts = {side: matrix[kept][:, [*kept, -1]].tolist() for side, matrix in matrices.items()}
    return {"labels": [sides["tuned"].task.classes[index] for index in kept], **counts}


def _write_predictions(sides: Sides, judgements: Judgements | None, target: Path) -> None:
    """Join the answers of both sides, line by line, and say for each row whether tuning improved it."""
    draft = sides["tuned"].answers_file.with_name("joined.jsonl")
    base_lines = sides["base"].lines() if "base" in sides else repeat(None)
    judged = judgements.lines() if judgements else repeat(None)
    with files.atomic_write(target, draft), draft.open("w", encoding="utf-8", newline="\n") as file:
        for line, base, judgement in zip(sides["tuned"].lines(), base_lines, judged, strict=False):
            file.write(json.dumps(_joined(line, base, judgement), ensure_ascii=False) + "\n")


def _joined(line: dict[str, Any], base: dict[str, Any] | None, judgement: dict[str, Any] | None) -> dict[str, Any]:
    rank = line.pop("rank")
    line.update(base_predict=None, base_right=None, change=None)
    if not base:
        return line
    shown = ("predict", "chosen", "cut_off", "right", "reward")
    line.update({f"base_{key}": base[key] for key in shown if key in base})
    if judgement:
        line["judge"] = judgement
    if line["cut_off"] or base["cut_off"]:
        return line
    if line["right"] is not None:
        line["change"] = _change(base["right"], line["right"])
    elif not judgement:
        line["change"] = _change(base["rank"], rank)
    elif judgement["winner"] == "tie":
        line["change"] = "same"
    elif judgement["winner"]:
        won = judgement["winner"] == "tuned"
        line.update(right=won, base_right=not won, change=_change(not won, won))
    return line


def _change(base: Any, tuned: Any) -> str:
    if tuned == base:
        return "same"
    return "improved" if tuned > base else "regressed"
