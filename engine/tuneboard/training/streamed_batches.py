"""The batch source of a run with `streaming`. The main process reads, and every process maps the windows it writes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from tuneboard.backends.runner import Runner
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.prepare import PreparedData
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.data.rendering.tokenizer_notes import SYSTEM, add_note
from tuneboard.data.shared_system import shared_system
from tuneboard.data.stream import Cursor, Position, Stream, Stretch, account_notices
from tuneboard.data.token_cache import TokenCache
from tuneboard.evaluation.trained_rows import TrainedRows
from tuneboard.messages import InputError, Message
from tuneboard.objectives import Objective, ObjectiveDataset
from tuneboard.objectives.frozen_model import open_reference
from tuneboard.runs.progress import Reporter
from tuneboard.training.batch_source import BatchError, StepBatch

#: Progress is reported after this many rows.
_ROWS_PER_REPORT = 256


class StreamedBatches:
    def __init__(
        self, settings: Settings, objective: Objective, data: PreparedData, policy: Runner, reporter: Reporter
    ) -> None:
        #: The length of an epoch is not known, and the settings that would need it are refused.
        self.total_steps = self.steps_per_epoch = settings.max_steps
        self._settings = settings
        self._objective = objective
        self._data = data
        self._policy = policy
        self._reporter = reporter
        self._dist_context = policy.dist_context
        self._stream: Stream | None = None
        if self._dist_context.is_main_process:
            cache, run = TokenCache(data.renderer, objective.encode, data.cutoff, self._on_row), reporter.run
            found = sources(settings, settings.dataset)
            self._stream = Stream(found, cache, data.set_aside.held_out_prompts(), run.windows, run.stream_problems)

        self._largest_id = max(store.tally.largest_id for store in data.stores)
        self._steps_done = 0
        #: Where the current stretch starts, and how many of its steps are done.
        self._position = Position(Cursor.start(len(settings.dataset), shared_system(data.train)))
        self._done_in_stretch = 0
        self._stretch: Stretch | None = None
        self._dataset: ObjectiveDataset | None = None
        self._fingerprint = ""
        self._has_reference = False

    def next_batch(self) -> StepBatch:
        try:
            if not self._stretch:
                self._open(self._position)
            elif self._done_in_stretch == len(self._stretch.steps):
                self._open(Position.from_json(self._stretch.following))
        except InputError as error:
            raise BatchError("stream.can_resume", reason=error.message) if self._steps_done else error from None
        stretch, dataset = self._stretch, self._dataset
        assert stretch and dataset
        if self._settings.uses_reference and not (self._has_reference or self._settings.is_anchored):
            self._compute_reference(dataset, stretch.steps[self._done_in_stretch :])
        indices = stretch.steps[self._done_in_stretch]
        self._done_in_stretch += 1
        self._steps_done += 1
        ends_epoch = stretch.ends_epoch and self._done_in_stretch == len(stretch.steps)
        return StepBatch(dataset.groups(indices, self._policy), float(self._position.cursor.epoch + ends_epoch))

    def state_dict(self) -> dict[str, Any]:
        stretch = {"position": asdict(self._position), "steps_done": self._done_in_stretch, "tokens": self._fingerprint}
        return {"steps_done": self._steps_done, "stretch": stretch}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Read the current windows again, and refuse to go on if they do not hold the tokens that they held."""
        self._open(Position.from_json(state["stretch"]["position"]), state["stretch"]["tokens"])
        self._steps_done, self._done_in_stretch = state["steps_done"], state["stretch"]["steps_done"]

    def results(self) -> dict[str, Any]:
        """Return what became of each dataset's rows, for train_results.json."""
        assert self._stretch
        accounts = zip(self._settings.dataset, Cursor.from_json(self._stretch.read_to).accounts, strict=True)
        counts = {name: {f"rows_{kind}": count for kind, count in account.rows.items()} for name, account in accounts}
        return {"streamed": counts}

    def close(self) -> None:
        self._dataset = None
        if self._stream:
            self._stream.close()

    def _open(self, position: Position, expected_tokens: str = "") -> None:
        self._dataset = None  # Its files are about to be removed.
        self._dist_context.wait()
        stretch = self._read_in_main_process(position)
        examples = stretch.examples()
        if expected_tokens and examples.fingerprint() != expected_tokens:
            raise InputError("checkpoint.data_changed", names=", ".join(self._settings.dataset))
        self._check_vocabulary(examples)
        self._position, self._stretch, self._done_in_stretch = position, stretch, 0
        self._dataset, self._has_reference = self._objective.dataset(examples, self._data.cutoff), False
        self._fingerprint = examples.fingerprint()
        if self._stream:
            self._record(position, stretch, examples, self._stream.notices)

    def _read_in_main_process(self, position: Position) -> Stretch:
        def read() -> dict[str, Any]:
            assert self._stream
            return vars(self._stream.stretch(position))

        stretch = self._dist_context.in_main_process(read)
        self._reporter.phase("training")
        return Stretch(**stretch)

    def _on_row(self, rows: int) -> None:
        if rows % _ROWS_PER_REPORT == 0:
            self._reporter.phase("reading", rows)

    def _check_vocabulary(self, examples: Examples) -> None:
        """Refuse a token that the sample lacked and the embeddings lack too, which a GPU would not survive."""
        largest = max(store.tally.largest_id for store in examples.stores)
        spec = ModelSpec.from_settings(self._settings)
        if largest > self._largest_id and not (spec.changes_vocabulary or spec.adapters):  # These may add embeddings.
            rows = load_config(spec).get_text_config().vocab_size
            if largest >= rows:
                raise InputError("model.tokenizer_mismatch", name=spec.model_name_or_path, id=largest, rows=rows)
            self._largest_id = rows - 1

    def _compute_reference(self, dataset: ObjectiveDataset, steps: Sequence[list[int]]) -> None:
        """Score the stretch's steps with the reference model, each by itself so that a resume gets the same numbers."""
        steps, data = steps[: self.total_steps - self._steps_done], (dataset.examples,)
        with open_reference(self._settings, self._policy, self._data.renderer, data, False) as reference:
            for done, indices in enumerate(steps):
                self._reporter.phase("reference", done, len(steps))
                dataset.compute_reference(reference, np.array(indices), lambda _: None)
        self._reporter.phase("training")
        self._has_reference = True

    def _record(self, position: Position, stretch: Stretch, examples: Examples, said: list[Message]) -> None:
        """Keep with the run what the stretch has added to the account of its rows."""
        settings, reporter, read_to = self._settings, self._reporter, Cursor.from_json(stretch.read_to)
        if position.cursor.epoch == 0:  # Later epochs have the same rows.
            # The first window of a stretch has been recorded with the stretch before, unless none of it is taken.
            is_new = examples.store_index >= bool(position.taken)
            TrainedRows.of(examples.select(is_new)).append_streamed(reporter.run.path)
        add_note(self._data.renderer.tokenizer, SYSTEM, read_to.system or settings.default_system)
        while said:
            reporter.notice_once(said.pop(0))
        for name, account in zip(settings.dataset, read_to.accounts, strict=True):
            for notice in account_notices(name, account, reporter.run.stream_problems.name):
                reporter.update_notice(notice)
