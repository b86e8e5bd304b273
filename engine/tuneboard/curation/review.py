"""Reviews a run: gathers the evidence about each of its rows, ranks them, and says why."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import transformers
from numpy.typing import NDArray

from tuneboard import files
from tuneboard.config.resolve import scored_sources, sources
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import DATA_VERSION
from tuneboard.curation import ranking, text_probe
from tuneboard.curation.model_evidence import ModelEvidence, Report, gather_model_evidence, model_answers
from tuneboard.data.examples import Examples
from tuneboard.data.prepare import PreparedData, prepare_data
from tuneboard.data.readers import content_hash
from tuneboard.data.reasoning import reasoning_of
from tuneboard.data.records import Record
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.evaluation.labels import Choice
from tuneboard.evaluation.similar_rows import NONE, SimilarRows, answer_text, find_similar_rows, prompt_text
from tuneboard.evaluation.task import task_of
from tuneboard.evaluation.trained_rows import TrainedRows
from tuneboard.hub.models import report_download
from tuneboard.launch.worker_host import raise_if_stop_requested, report_row
from tuneboard.messages import InputError, Message
from tuneboard.objectives import objective_for
from tuneboard.runs import provenance
from tuneboard.runs.progress import Phase, Reporter
from tuneboard.runs.records import settings_of
from tuneboard.runs.resuming import MANIFEST
from tuneboard.runs.review import SUSPECT, TAGS, Review, ReviewedRow
from tuneboard.runs.run import Run
from tuneboard.runs.task import Task, normalized_label

#: Another answer is suggested for rows with at least this score, and only if it is likelier than not.
_SUGGESTED_FROM, _MIN_CONFIDENCE = 0.2, 0.5
#: The model answers only the most doubtful rows, since writing is slow.
_MAX_ANSWERED = 200
_SHOWN_CHARACTERS = 2000
#: Evidence of so many log-odds is named as a reason.
_WORTH_NAMING = 1.0


@dataclass
class Evidence:
    """What is known about each of `similar.rows`."""

    similar: SimilarRows
    probe: text_probe.Probe
    model: ModelEvidence
    #: Whether it is a held-out row whose prompt is trained.
    is_leak: NDArray[np.bool_]
    has_one_answer: bool
    suggestions: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        in_conflict = self.similar.conflicts_with != NONE
        self.from_probe = ranking.doubt_from_probe(self.probe.fit)
        from_conflicts = ranking.doubt_from_conflicts(in_conflict, self.similar.outvoted_by, self.has_one_answer)
        log_odds = self.from_probe + from_conflicts + self.model.from_losses + self.model.from_gains
        self.scores = ranking.scores(log_odds)
        #: The log-odds still differ where the scores have reached 1.
        self.order = np.argsort(-log_odds, kind="stable")

    def is_weak(self) -> bool:
        """Say whether neither the model nor the probe knows the answers well, so that few suspects prove nothing."""
        return bool(self.model.learned < 0.5 and (self.probe.fit <= 0).mean() > 2 * ranking.EXPECTED_WRONG)


def run_review(run: Run, reporter: Reporter) -> None:
    """Write the review of `run` into its folder. `reporter` is that of the review's own job."""
    run_id, settings = run.require_idle().run_id, provenance.pin_revision(run.path, settings_of(run))
    transformers.logging.disable_progress_bar()
    reporter.phase("reading")
    data = _read_data(run, settings, reporter)
    similar = find_similar_rows(data.train, data.set_aside, settings.stage_spec)
    task = task_of(data.train)
    probe = _probe(similar.rows, task, settings, reporter)

    is_leak = np.zeros(len(similar.rows), np.bool_)
    if len(data.set_aside):
        is_leak[similar.training_rows :] = TrainedRows.of(data.train).seen(data.set_aside.rows())

    report = partial(_report, reporter)
    if settings.stage_spec.rows == "answers":
        model = gather_model_evidence(run, settings, data, task, report, partial(report_download, reporter))
    else:
        nothing, notice = np.zeros(len(similar.rows)), Message("review.other_stage", stage=settings.stage)
        model = ModelEvidence(nothing, nothing, nothing, None, [notice])

    evidence = Evidence(similar, probe, model, is_leak, has_one_answer=task.kind != "open")
    evidence.suggestions = _suggestions(evidence, data.renderer, task, report)
    reporter.phase("saving")
    _write(run, run_id, settings, evidence, task)


def _read_data(run: Run, settings: Settings, reporter: Reporter) -> PreparedData:
    """Return the rows that the run read, and refuse if its datasets now hold others."""
    states = [files.read_json(folder / MANIFEST).get("position", {}) for folder in run.checkpoints().values()]
    state: dict[str, Any] = next(filter(None, reversed(states)), {})
    fingerprint, has_todays_rules = state.get("data_fingerprint", ""), state.get("tokens_version") == DATA_VERSION
    on_row = partial(report_row, reporter)
    data = prepare_data(settings, objective_for(settings).encode, on_row, "" if has_todays_rules else fingerprint)
    if has_todays_rules:
        is_same = fingerprint == data.fingerprint()
    else:  # Without a checkpoint, or with tokens that were corrected since, only the prompts can tell.
        trained = TrainedRows.read(run.path)
        is_same = not trained or trained.seen(data.train).all()
    if not is_same:
        raise InputError("review.data_changed", names=", ".join((*settings.dataset, *settings.eval_dataset)))
    return data


def _probe(rows: Examples, task: Task, settings: Settings, reporter: Reporter) -> text_probe.Probe:
    probe = text_probe.Probe(np.zeros(len(rows)), np.arange(len(rows)), np.zeros(len(rows)))
    if settings.stage_spec.rows not in ("answers", "prompts"):
        return probe
    # A file may be sorted by label, so each block is drawn from all over it.
    order, done = np.random.RandomState(0).permutation(len(rows)), 0
    for block in np.array_split(order, -(-len(rows) // text_probe.BLOCK_ROWS)):
        _report(reporter, "comparing", done, len(rows))
        records = [rows.record(index) for index in block]
        answers = [normalized_label(answer_text(record)) for record in records]
        found = text_probe.probe_block(list(map(prompt_text, records)), answers, task.kind == "labels")
        probe.fit[block], probe.confidence[block] = found.fit, found.confidence
        probe.likeliest[block] = block[found.likeliest]
        done += len(block)
    return probe


def _suggestions(evidence: Evidence, renderer: Renderer, task: Task, report: Report) -> dict[int, str]:
    """Return another answer for the doubtful rows: that of most rows with their prompt, the model's, or the probe's.

    A model that has memorised a row repeats its answer, and the probe's is then what is left.
    """
    similar, probe = evidence.similar, evidence.probe
    doubtful = evidence.order[evidence.scores[evidence.order] >= _SUGGESTED_FROM].tolist()
    records = {index: similar.rows.record(index) for index in doubtful}
    # Another result under the old reasoning would be no fix.
    records = {index: record for index, record in records.items() if _editable_answer(record) == answer_text(record)}
    asked = dict(islice(records.items(), _MAX_ANSWERED))
    by_model, setup = {}, evidence.model.setup
    if setup and asked:
        by_model = dict(zip(asked, model_answers(setup, renderer, list(asked.values()), task, report), strict=True))

    suggestions = {}
    for index, record in records.items():
        by_probe = Choice(answer_text(similar.rows.record(probe.likeliest[index])), probe.confidence[index])
        choices = [by_probe, by_model.get(index, by_probe)]
        if similar.outvoted_by[index] > 0:
            choices.append(Choice(answer_text(similar.rows.record(similar.conflicts_with[index])), math.inf))
        own = normalized_label(answer_text(record))
        others = [each for each in choices if normalized_label(each.label) not in (own, "")]
        best = max(others, key=lambda choice: choice.confidence, default=None)
        if best and best.confidence > _MIN_CONFIDENCE:
            suggestions[index] = best.label
    return suggestions


def _editable_answer(record: Record) -> str | None:
    """Return the row's answer, if another text can simply take its place."""
    answer = record.answer
    is_plain = answer and not (answer.get("tool_calls") or reasoning_of(answer) or record.rejected)
    return answer["content"].strip() if answer and is_plain and record.approved is None else None


def _write(run: Run, run_id: str, settings: Settings, evidence: Evidence, task: Task) -> None:
    similar = evidence.similar
    training = sources(settings, settings.dataset)
    read = [*training, *scored_sources(settings, training)]
    # The rows' stores are the training datasets, then those again if `val_size` splits them, then the scored ones.
    dataset_of_store = [*range(len(training)), *range(0 if settings.val_size else len(training), len(read))]
    rows_read = dict(zip(dataset_of_store, (store.tally.rows_read for store in similar.rows.stores), strict=True))
    datasets = [
        {"name": source.name, "hash": content_hash(source), "rows_read": rows_read[number]}
        for number, source in enumerate(read)
    ]
    is_held_out = np.arange(len(similar.rows)) >= similar.training_rows
    has_tag = {
        "suspect": evidence.scores >= SUSPECT,
        "conflict": similar.conflicts_with != NONE,
        "duplicate": (similar.duplicate_of != NONE) | (similar.near_duplicate_of != NONE),
        "leak": evidence.is_leak | (is_held_out & similar.resembles_training_row()),
        "held_out": is_held_out,
    }

    def reviewed(index: int) -> ReviewedRow:
        record = similar.rows.record(index)
        return ReviewedRow(
            dataset=dataset_of_store[similar.rows.store_index[index]],
            file=record.file,
            row=record.row,
            line=record.line,
            score=float(f"{evidence.scores[index]:.6g}"),
            reasons=list(_reasons(evidence, index)) or [Message("review.reason_none")],
            suggestion=evidence.suggestions.get(index),
            tags=[tag for tag in TAGS if has_tag[tag][index]],
            prompt=_shown(prompt_text(record)),
            answer=answer_text(record),
            is_editable=_editable_answer(record) is not None,
        )

    tagged = {tag: np.flatnonzero(has_tag[tag][evidence.order]).tolist() for tag in TAGS}
    labels = list(task.classes) if task.kind == "labels" else []
    is_weak = settings.stage_spec.rows == "answers" and evidence.is_weak()
    notices = [notice.to_json() for notice in (*evidence.model.notices, *[Message("review.weak")] * is_weak)]
    review = Review(run_id, len(similar.rows), datasets, tagged, labels, notices)
    review.write(run, map(reviewed, evidence.order.tolist()))


def _reasons(evidence: Evidence, index: int) -> Iterator[Message]:
    similar = evidence.similar

    def naming(key: str, other: int) -> Message:
        record = similar.rows.record(other)
        return Message(f"review.reason_{key}", file=record.file, row=record.row)

    if similar.conflicts_with[index] != NONE:
        yield naming("outvoted" if similar.outvoted_by[index] > 0 else "conflict", similar.conflicts_with[index])
    least = 0 if evidence.scores[index] >= _SUGGESTED_FROM else _WORTH_NAMING
    if evidence.model.from_losses[index] > least:
        yield Message("review.reason_loss", deviations=f"{evidence.model.loss_deviation[index]:.1f}")
    if evidence.model.from_gains[index] > least:
        yield Message("review.reason_gain")
    if evidence.from_probe[index] > least:
        yield Message("review.reason_probe")
    if evidence.is_leak[index]:
        yield Message("review.reason_leak")
    if similar.duplicate_of[index] != NONE:
        yield naming("duplicate", similar.duplicate_of[index])
    if similar.near_duplicate_of[index] != NONE:
        is_leak = index >= similar.training_rows > similar.near_duplicate_of[index]
        yield naming("near_leak" if is_leak else "near_duplicate", similar.near_duplicate_of[index])


def _shown(text: str) -> str:
    half = _SHOWN_CHARACTERS // 2
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:half]} […] {text[-half:]}"


def _report(reporter: Reporter, phase: Phase, done: int, total: int) -> None:
    raise_if_stop_requested(reporter.run)
    reporter.phase(phase, done, total)
