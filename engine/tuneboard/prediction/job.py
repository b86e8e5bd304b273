"""Carries out a submitted prediction, in three passes over its input: count the rows, answer them, and write them out.

Answers are appended to a file in the job's folder as they come. That file starts with a fingerprint of all that
decides an answer, so a later start goes on from its last line only if it would have given the same answers.
"""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.checkpoint.chat_format import trained_renderer
from tuneboard.config import workspace
from tuneboard.config.schema import Settings
from tuneboard.data.readers.errors import listed
from tuneboard.data.records import Record
from tuneboard.hub.models import download, report_download
from tuneboard.launch.worker_host import raise_if_stop_requested, report_row
from tuneboard.messages import InputError, Message
from tuneboard.model import hardware
from tuneboard.prediction.answers import Answerer, RowAnswer
from tuneboard.prediction.inputs import InputFiles, InputRow
from tuneboard.prediction.labels import LabelRule, learned_labels
from tuneboard.prediction.outputs import WORKBOOK_CELL, WORKBOOK_ROWS, OutputRow, Table, as_text, write_output
from tuneboard.runs import provenance, store
from tuneboard.runs.outputs import file_stamp, first_free_name
from tuneboard.runs.predictions import (
    CONFIDENCE,
    ERROR,
    PREDICTION,
    PREVIEW_ROWS,
    REASONING,
    PredictionPlan,
    PredictionResult,
    answers_file,
)
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import recorded_settings, settings_of
from tuneboard.runs.run import Run
from tuneboard.runs.trained import Trained
from tuneboard.serving.chat_model import ChatModel

_PREVIEW_CHARACTERS = 2000
_LABELS_LISTED = 12


def run_prediction(run: Run, reporter: Reporter) -> None:
    settings, plan = settings_of(run), PredictionPlan.read(run)
    trained = _trained(plan, settings)
    training = _training_settings(trained)

    reporter.phase("reading")
    inputs = InputFiles(settings, training, takes_media=trained_renderer(trained).processor is not None)
    columns, total = _survey(inputs, plan.output_path, reporter)
    labels = _labels(settings, plan, trained, training, reporter)
    fingerprint = _fingerprint(inputs, trained, settings, plan, labels)
    log = _AnswerLog(answers_file(run), fingerprint, counts_labels=bool(labels.labels))
    if log.was_outdated:
        reporter.notice(Message("predict.starts_over"))
    elif log.rows:
        reporter.notice(Message("predict.goes_on", done=log.rows, rows=total))
    reporter.update(current_steps=log.rows, total_steps=total)
    output = _Output(run, inputs, columns, log)

    if log.rows < total:
        download(trained.tuned_spec, partial(report_download, reporter))
        reporter.phase("loading")
        batch_size = settings.per_device_eval_batch_size
        model = ChatModel(trained, settings.devices, batch_size, settings.compute_type, reporter.notice)
        with hardware.explaining_out_of_memory("predict.out_of_memory"):
            _answer_rows(Answerer(model, settings, plan, labels), output, total, reporter)

    reporter.phase("saving")
    if _fingerprint(inputs, trained, settings, plan, labels) != fingerprint:
        raise InputError("predict.input_changed")
    output.write(plan, reporter)


def _trained(plan: PredictionPlan, settings: Settings) -> Trained:
    """Return the model. Whether its code may run is this user's decision, and not that of the folder's author."""
    trained = Trained.from_json(plan.model)
    is_trusted = settings.trust_remote_code
    described = trained.described and replace(trained.described, trust_remote_code=is_trusted)
    own_settings = trained.settings.model_copy(update={"trust_remote_code": is_trusted})
    return replace(trained, settings=own_settings, described=described)


def _training_settings(trained: Trained) -> Settings | None:
    """Return the settings of the run that made the weights, also where they were named by their folder."""
    run = Run(provenance.owning_run(trained.folder))
    return recorded_settings(run) if store.is_run(run.path) else None


def _labels(
    settings: Settings, plan: PredictionPlan, trained: Trained, training: Settings | None, reporter: Reporter
) -> LabelRule:
    """Return what the model chooses among, and say so. Also name the settings that then change nothing."""
    labels = learned_labels(trained, training) if plan.labels is None else LabelRule(plan.labels)
    if labels.labels:
        shown = listed(labels.labels, _LABELS_LISTED)
        reporter.notice(Message("predict.labels", count=len(labels.labels), labels=shown))
    elif labels:
        reporter.notice(Message("predict.options"))
    unused = ["temperature"] * bool(labels and plan.temperature)
    unused += ["num_beams"] * bool(labels and settings.num_beams > 1)
    unused += ["top_p"] * bool(plan.top_p < 1 and (labels or not plan.temperature))
    unused += ["top_k"] * bool(plan.top_k and (labels or not plan.temperature))
    unused += ["repetition_penalty"] * bool(labels and plan.repetition_penalty != 1)
    if unused or plan.without_effect:
        reporter.notice(Message("predict.without_effect", keys=", ".join([*plan.without_effect, *unused])))
    return labels


def _survey(inputs: InputFiles, output: Path, reporter: Reporter) -> tuple[list[str], int]:
    """Return the input's columns and its number of rows. Refuse now what would fail when all is answered."""
    columns: dict[str, None] = {}
    first: InputRow | None = None
    total, has_question, is_workbook = 0, False, output.suffix.lower() == ".xlsx"
    for total, row in enumerate(inputs.rows(reporter.notice), 1):
        report_row(reporter, total)
        columns.update(dict.fromkeys(row.cells))
        first = first or row
        has_question = has_question or isinstance(row.question, Record)
        if is_workbook and total > WORKBOOK_ROWS:
            raise InputError("predict.too_many_rows", limit=WORKBOOK_ROWS)
        if is_workbook and any(len(as_text(cell)) > WORKBOOK_CELL for cell in row.cells.values()):
            raise InputError("predict.cell_too_long", row=total, limit=WORKBOOK_CELL)
    assert first  # An empty file is refused when it is read.
    if not has_question:
        raise InputError("predict.no_questions", file=first.file, reason=first.question)
    return list(columns), total


def _fingerprint(
    inputs: InputFiles, trained: Trained, settings: Settings, plan: PredictionPlan, labels: LabelRule
) -> str:
    """Return a hash of what decides the answers. Weights count by their content, so a run may be renamed or moved."""
    spec = trained.tuned_spec
    named = [("model_name_or_path", spec.model_name_or_path), *(("adapter", name) for name in spec.adapters)]
    weights = [
        provenance.fingerprint(workspace.locate(name), key) if workspace.locate(name).is_dir() else name
        for key, name in named
    ]
    model = replace(spec, model_name_or_path="", adapters=(), trust_remote_code=False, cache_dir=None).to_json()
    chat = [trained.settings.default_system, trained.settings.enable_thinking, settings.default_system]
    decoding = [asdict(labels), plan.json_schema, plan.temperature, plan.top_p, settings.max_new_tokens, settings.seed]
    # These count only where they are used, so that a stored prediction without them keeps its hash.
    decoding += [{"top_k": plan.top_k}] * bool(plan.top_k) + [plan.repetition_penalty] * (plan.repetition_penalty != 1)
    decoding += [settings.num_beams, settings.length_penalty] * (settings.num_beams > 1)
    parts = [inputs.fingerprint(), weights, model, chat, decoding]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _answer_rows(answerer: Answerer, output: "_Output", total: int, reporter: Reporter) -> None:
    log = output.log
    remaining = (row.question for row in islice(output.inputs.rows(), log.rows, None))
    done_before, started = log.rows, time.monotonic()
    previewed = 0
    reporter.phase("predicting")
    with closing(answerer.answers(remaining, log.rows)) as chunks:
        for answers in chunks:
            if answers:
                log.append(answers)
                seconds_a_row = (time.monotonic() - started) / (log.rows - done_before)
                reporter.update(current_steps=log.rows, seconds_left=(total - log.rows) * seconds_a_row)
            # A preview opens the input again, so one is written only when it is twice as long as the last.
            if previewed < PREVIEW_ROWS and log.rows > 2 * previewed:
                output.result().write(reporter.run)
                previewed = log.rows
            if log.rows < total:
                raise_if_stop_requested(reporter.run)


@dataclass
class _AnswerLog:
    """The answers so far, on disk, and the few counts of them that are needed."""

    path: Path
    fingerprint: str
    counts_labels: bool
    rows: int = 0
    errors: int = 0
    has_reasoning: bool = False
    label_counts: Counter[str] = field(default_factory=Counter)
    #: Whether the file held answers to something else.
    was_outdated: bool = False

    def __post_init__(self) -> None:
        """Take up the file's whole lines, and cut off what an interruption left after them."""
        header = (json.dumps({"fingerprint": self.fingerprint}) + "\n").encode()
        self.path.touch()
        with self.path.open("rb+") as file:
            first_line = file.readline()
            end = len(header) if first_line == header else 0
            self.was_outdated = not end and bool(file.readline())
            for line in file if end else ():
                answer = _parsed(line)
                if not answer:
                    break
                self._count(answer)
                end += len(line)
            file.seek(end)
            file.truncate()
            file.write(b"" if end else header)

    def __iter__(self) -> Iterator[RowAnswer]:
        with self.path.open("rb") as file:
            yield from (RowAnswer(**json.loads(line)) for line in islice(file, 1, None))

    def append(self, answers: list[RowAnswer]) -> None:
        with self.path.open("a", encoding="utf-8", newline="\n") as file:
            file.writelines(json.dumps(asdict(answer)) + "\n" for answer in answers)
            files.flush_to_disk(file)
        for answer in answers:
            self._count(answer)

    def _count(self, answer: RowAnswer) -> None:
        self.rows += 1
        self.errors += answer.error is not None
        self.has_reasoning = self.has_reasoning or answer.reasoning is not None
        if self.counts_labels and answer.text is not None:
            self.label_counts[answer.text] += 1


def _parsed(line: bytes) -> RowAnswer | None:
    try:
        return RowAnswer(**json.loads(line)) if line.endswith(b"\n") else None
    except (ValueError, TypeError):
        return None


@dataclass(frozen=True)
class _Output:
    """Joins the input's rows with their answers."""

    run: Run
    inputs: InputFiles
    input_columns: list[str]
    log: _AnswerLog

    def write(self, plan: PredictionPlan, reporter: Reporter) -> None:
        path = plan.output_path
        if path.exists() and not plan.overwrite_output and PredictionResult.read(self.run).stamp != file_stamp(path):
            raise InputError("predict.output_exists", path=plan.output)
        for name, used in self._names().items():
            if used != name:
                reporter.notice(Message("predict.column_taken", column=name, used=used))
        write_output(path, self._table(), self._rows(), draft=path.with_name(f".{path.name}.draft"))
        replace(self.result(), stamp=file_stamp(path)).write(self.run)

    def result(self) -> PredictionResult:
        table = self._table()
        first_rows = [table.cells(row) for row in islice(self._rows(), PREVIEW_ROWS)]
        texts = [[as_text(cell)[:_PREVIEW_CHARACTERS] for cell in cells] for cells in first_rows]
        counts = dict(self.log.label_counts.most_common())
        return PredictionResult(self.log.rows, self.log.errors, counts, list(map(as_text, table.header)), texts)

    def _names(self) -> dict[str, str]:
        """Return the name in the output of each column that is added."""
        is_added = {PREDICTION: True, CONFIDENCE: True, REASONING: self.log.has_reasoning, ERROR: self.log.errors}
        return {name: first_free_name(name, self.input_columns) for name in is_added if is_added[name]}

    def _table(self) -> Table:
        added: dict[str, type] = {used: float if name == CONFIDENCE else str for name, used in self._names().items()}
        return Table(self.input_columns, added, self.inputs.paths, marks_encoding=not self.inputs.is_plain_utf8)

    def _rows(self) -> Iterator[OutputRow]:
        names = self._names()
        for answer, cells in zip(self.log, self.inputs.cells(), strict=False):
            values: dict[str, Any] = {
                PREDICTION: answer.text,
                CONFIDENCE: answer.confidence,
                REASONING: answer.reasoning,
                ERROR: answer.error,
            }
            yield cells, {used: values[name] for name, used in names.items()}
