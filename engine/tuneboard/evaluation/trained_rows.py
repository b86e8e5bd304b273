"""Track which rows a model was trained on, by its own run and by every run that it was built on.

A run stores digests of these rows in its folder before its first step, its ancestors' included. They stay true when the
data changes or a parent is deleted. For a run without that file, the rows are worked out from its recorded settings.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.config import workspace
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.config.values import recorded_values
from tuneboard.config.yaml_files import read_map
from tuneboard.data.examples import Examples, Indices
from tuneboard.data.prepare import PreparedData, choose_rows, find_training_stores, prepare_data
from tuneboard.data.prompts import among, prompt_digests
from tuneboard.data.readers import MediaFinder, read_source
from tuneboard.data.records import Record, read_options
from tuneboard.data.token_cache import cached_stores
from tuneboard.messages import InputError, Message
from tuneboard.objectives import objective_for
from tuneboard.runs import llamaboard_runs
from tuneboard.runs.run import Run

FILE_NAME = "trained_rows.json"
#: A streamed run learns its rows as it goes, and appends them here: pairs of int64, a digest and 1 if it is in `last`.
STREAMED_FILE_NAME = "streamed_rows.bin"
FORMAT_VERSION = 1
#: Folders inside a run that hold its weights.
_PART_OF_A_RUN = re.compile(r"checkpoint-\d+|pissa_converted")
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
#: A file of an export, and the text by which it shows that a fine-tune wrote it.
_EXPORT_MARKS = {"README.md": b"\n- tuneboard\n", "Modelfile": b"by llamafactory"}

OnRow = Callable[[int], None]


def _no_digests() -> Indices:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class TrainedRows:
    """A set of trained prompts, held as digests. `|` gives the union of two."""

    #: Sorted digests of each row's last prompt, and of the earlier prompts of chats. See `data.prompts`.
    last: Indices = field(default_factory=_no_digests)
    earlier: Indices = field(default_factory=_no_digests)
    #: The names of the fine-tunes in the model's history whose rows are not known for certain.
    unknown: tuple[str, ...] = ()

    @classmethod
    def of(cls, examples: Examples) -> "TrainedRows":
        prompts = examples.prompts()
        return cls(_distinct(prompts.digest[prompts.is_last]), _distinct(prompts.digest[~prompts.is_last]))

    def __or__(self, other: "TrainedRows") -> "TrainedRows":
        unknown = tuple(dict.fromkeys([*self.unknown, *other.unknown]))
        return TrainedRows(_distinct(self.last, other.last), _distinct(self.earlier, other.earlier), unknown)

    def seen(self, examples: Examples) -> NDArray[np.bool_]:
        """Return for each example whether its own prompt is trained, or its row asks what a trained one does."""
        prompts = examples.prompts()
        is_trained_row = among(prompts.digest, self.last)
        is_inside_trained_chat = prompts.is_last & among(prompts.digest, self.earlier)
        same_question = np.isin(examples.row_numbers(), prompts.row[is_trained_row | is_inside_trained_chat])
        return same_question | examples.answers_any(self.earlier)

    def has_prompt(self, digest: int) -> bool:
        return any(among(np.array([digest]), digests)[0] for digests in (self.last, self.earlier))

    def write(self, folder: Path) -> None:
        digests = {"last": _encoded(self.last), "earlier": _encoded(self.earlier)}
        files.write_json(folder / FILE_NAME, {"format_version": FORMAT_VERSION, "unknown": self.unknown, **digests})

    def append_streamed(self, folder: Path) -> None:
        is_last = np.arange(len(self.last) + len(self.earlier)) < len(self.last)
        pairs = np.stack([np.concatenate([self.last, self.earlier]), is_last], 1).astype("<i8")
        with (folder / STREAMED_FILE_NAME).open("ab") as file:
            file.truncate(file.tell() - file.tell() % 16)  # A killed run may have left part of a pair.
            file.write(pairs.tobytes())
            files.flush_to_disk(file)

    @classmethod
    def read(cls, folder: Path) -> "TrainedRows | None":
        """Return the rows that are stored in the folder, or None if the file is absent or damaged."""
        at_start, streamed = cls.read_at_start(folder), folder / STREAMED_FILE_NAME
        if not (at_start and streamed.is_file()):
            return at_start
        digests, is_last = np.fromfile(streamed, "<i8", streamed.stat().st_size // 16 * 2).reshape(-1, 2).T
        return at_start | cls(digests[is_last > 0], digests[is_last == 0])

    @classmethod
    def read_at_start(cls, folder: Path) -> "TrainedRows | None":
        """Return the stored rows without those that a stream has added."""
        stored = files.read_json(folder / FILE_NAME)
        try:
            version = int(stored["format_version"])
            if version <= FORMAT_VERSION:
                return cls(_decoded(stored["last"]), _decoded(stored["earlier"]), tuple(map(str, stored["unknown"])))
        except (KeyError, TypeError, ValueError):
            return None
        raise InputError("file.newer_format", path=folder / FILE_NAME, version=version)


def inherited_rows(spec: ModelSpec, on_row: OnRow = lambda _: None) -> TrainedRows:
    """Return the rows that the model and its adapters were trained on."""
    return _Ancestry(on_row).of_model(spec)


def upload_record(repository: str) -> Path:
    """Return the folder that keeps the trained rows of a model that was uploaded from here, since the hub gets none."""
    name = hashlib.sha256(repository.lower().encode()).hexdigest()[:32]
    return workspace.cache() / "uploads" / name


def write_trained_rows(spec: ModelSpec, folder: Path) -> None:
    """Record in `folder`, such as an export's, the rows that the model was trained on."""
    inherited_rows(spec).write(folder)


def rows_of_run(run: Run, settings: Settings, train: Examples, on_row: OnRow, began_with: str = "") -> TrainedRows:
    """Return what a run that is starting or resuming will have been trained on. `began_with` is as for its data."""
    # Without a checkpoint the run starts over, perhaps on other data, and what it stored before is void.
    stored = TrainedRows.read_at_start(run.path) if run.checkpoints() else None
    rows = TrainedRows.of(train) | (stored or inherited_rows(ModelSpec.from_settings(settings), on_row))
    # Corrected rules may keep other rows, and `val_size` then holds out some that the run has already trained.
    was_split_otherwise = settings.val_size and began_with and not began_with.startswith(train.fingerprint())
    return rows | _unknown(run.path) if was_split_otherwise and not stored else rows


def leave_out_trained(data: PreparedData, trained: TrainedRows) -> PreparedData:
    """Keep only unseen rows for validation and scoring, and say what that leaves out."""
    if not len(data.set_aside):
        return data
    seen = trained.seen(data.set_aside)
    notices = [Message("report.unverified", names=", ".join(trained.unknown))] if trained.unknown else []
    if seen.any():
        first = data.set_aside.record(int(seen.argmax()))
        counts = {"count": len(data.set_aside.select(seen).rows()), "rows": len(data.set_aside.rows())}
        key = "account.none_unseen" if seen.all() else "account.trained_left_out"
        notices.append(Message(key, **counts, file=first.file, row=first.row))
    return replace(data, held_out=data.set_aside.select(~seen), notices=[*data.notices, *notices])


@dataclass(frozen=True)
class _Ancestry:
    """Follows a model back through the runs that made it."""

    on_row: OnRow
    #: The folders on the way from the model to here, since a record may name the folder that holds it.
    descendants: tuple[Path, ...] = ()
    #: When the run that was built on these weights began, if that is known.
    used_at: float = 0.0

    def of_model(self, spec: ModelSpec) -> TrainedRows:
        base = self._of_weights(spec.model_name_or_path, is_adapter=False)
        found = [base, *(self._of_weights(name, is_adapter=True) for name in spec.adapters)]
        if spec.adapters and _stored(workspace.locate(spec.adapters[-1])):
            # The adapter's file has what was known about its base when it was trained, which is more than a guess now.
            found = [*(rows for rows in found[:-1] if not rows.unknown), found[-1]]
        return reduce(or_, found)

    def _of_weights(self, name: str, is_adapter: bool) -> TrainedRows:
        """Return the rows behind one model or adapter, from the best evidence that its folder has."""
        folder = workspace.locate(name).resolve()
        if not folder.is_dir():
            uploaded = TrainedRows.read(upload_record(name))
            if uploaded:
                return uploaded
            is_published = _HUB_NAME.fullmatch(name) and not name.startswith("saves/")
            return TrainedRows() if is_published and not is_adapter else _unknown(folder)
        if folder in self.descendants:
            return TrainedRows()
        run = Run(_run_folder(folder))
        created = run.recorded_state().created
        is_llamaboard_run = llamaboard_runs.is_llamaboard_run(run.path)
        if self.used_at and created > self.used_at and not is_llamaboard_run:
            return _unknown(run.path)  # Another run has taken the folder since.
        stored = _stored(folder)
        if stored:
            return stored
        parents = _Ancestry(self.on_row, (*self.descendants, folder), 0.0 if is_llamaboard_run else created)
        if is_llamaboard_run:
            settings = llamaboard_runs.settings(run.path)
            return _rows_of_llamaboard_run(run, settings) | parents.of_model(ModelSpec.from_settings(settings))
        record = _record(folder)
        if record:
            settings, fingerprint = record
            return self._rows_from_record(run.path, settings, fingerprint) | parents.of_model(
                ModelSpec.from_settings(settings)
            )
        was_trained = is_adapter or run.settings_file.is_file() or (folder / FILE_NAME).exists() or _is_export(folder)
        return _unknown(folder) if was_trained else TrainedRows()

    def _rows_from_record(self, folder: Path, settings: Settings, fingerprint: str) -> TrainedRows:
        """Choose the rows again as the run did. Its fingerprint shows whether they are the same ones."""
        train = None
        with suppress(InputError):
            only_training = settings.model_copy(update={"eval_dataset": ()})
            train = prepare_data(only_training, objective_for(settings).encode, self.on_row).train
        with suppress(InputError):
            if train is not None and fingerprint.startswith(train.fingerprint()):
                return TrainedRows.of(train)
            cached = _from_token_cache(settings, fingerprint)
            if cached is not None:
                return TrainedRows.of(cached)
        return _unknown(folder) if train is None else _unknown(folder) | TrainedRows.of(train)


def _run_folder(folder: Path) -> Path:
    return folder.parent if _PART_OF_A_RUN.fullmatch(folder.name) else folder


def _stored(folder: Path) -> TrainedRows | None:
    return TrainedRows.read(folder) or TrainedRows.read(_run_folder(folder))


def _unknown(folder: Path) -> TrainedRows:
    return TrainedRows(unknown=(folder.name,))


def _record(folder: Path) -> tuple[Settings, str] | None:
    """Return the settings that trained a run or a checkpoint, and the fingerprint of its data if one is left."""
    run = Run(folder)
    checkpoint = [folder, *run.checkpoints().values()][-1]
    train_state: Any = files.read_json(checkpoint / "checkpoint.json").get("position", {})
    with suppress(InputError, KeyError, TypeError):
        values = read_map(run.settings_file) if run.settings_file.is_file() else train_state["settings"]
        # A folder may come from anyone, so its word is not enough to run a model's own code.
        settings = to_settings({**recorded_values(values), "trust_remote_code": False})
        return settings, str(train_state.get("data_fingerprint", ""))
    return None


def _from_token_cache(settings: Settings, fingerprint: str) -> Examples | None:
    """Look for the run's rows in the cache, which keeps them for a while after their file has changed or gone."""
    entries = cached_stores() if fingerprint else []
    stores = find_training_stores([entries] * len(settings.dataset), settings, fingerprint)
    return choose_rows(stores, settings)[0] if stores else None


def _rows_of_llamaboard_run(run: Run, settings: Settings) -> TrainedRows:
    """Return every row of the run's datasets, since LLaMA-Factory's `val_size` and `num_samples` choose differently.

    LLaMA-Factory stores no fingerprint, so only a file's date can show that the file is the one that was trained on.
    """
    rows = TrainedRows()
    try:
        # LLaMA-Factory reads every file of a folder, as version 1 of our own rules does.
        found = sources(settings.model_copy(update={"data_version": 1}), settings.dataset)
        for source in found:
            whole = replace(source, entry={**source.entry, "num_samples": None})
            limit = None if source.entry.get("num_samples") else settings.max_samples
            items = read_source(whole, read_options(settings), limit, MediaFinder.of(settings, source))
            rows |= _of_records(item for item in items if isinstance(item, Record))
    except InputError:
        return rows | _unknown(run.path)
    ended = run.recorded_state().ended or 0.0
    changed = any(path.stat().st_mtime > ended for source in found for path in source.files)
    return rows | _unknown(run.path) if changed or not found else rows


def _of_records(records: Iterable[Record]) -> TrainedRows:
    last, earlier = [], []
    for record in records:
        *before, final = prompt_digests(record).values()
        last.append(final)
        earlier += before
    return TrainedRows(_distinct(np.array(last, np.int64)), _distinct(np.array(earlier, np.int64)))


def _is_export(folder: Path) -> bool:
    for name, mark in _EXPORT_MARKS.items():
        with suppress(OSError), (folder / name).open("rb") as file:
            if mark in file.read(1024):
                return True
    return False


def _distinct(*parts: Indices) -> Indices:
    """Return the sorted union of the arrays. `np.unique` would build a hash table of several times their size."""
    ordered = np.concatenate(parts)
    ordered.sort()
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def _encoded(digests: Indices) -> str:
    return base64.b64encode(digests.astype("<i8").tobytes()).decode()


def _decoded(text: str) -> Indices:
    return _distinct(np.frombuffer(base64.b64decode(text, validate=True), "<i8").astype(np.int64))
