"""Saves a review's decisions as new dataset files, and never writes to the originals.

The rows that `val_size` held out go into a file of their own, because a split of fewer or other rows would hold out
others, and the next run could not be compared with this one. Each file is read back before it is kept.
This module is also the process in which the dashboard has that done.
"""

import base64
import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tuneboard.config import library, workspace
from tuneboard.config.dataset_options import store_options
from tuneboard.config.datasets import Source
from tuneboard.config.resolve import scored_sources, sources
from tuneboard.config.schema import Settings
from tuneboard.data.prompts import prompt_digests
from tuneboard.data.readers import MediaFinder, column_names, column_roles, content_hash, raw_rows, read_source
from tuneboard.data.readers.cells import Number, with_plain_numbers
from tuneboard.data.records import Record, read_options
from tuneboard.launch.child import Parent, work_for_parent
from tuneboard.messages import InputError
from tuneboard.runs.records import settings_of
from tuneboard.runs.review import Review, Version, read_decisions, read_rows, row_key
from tuneboard.runs.run import Run

#: What a dataset's entry says about the meaning of its rows. The rest is about finding and decoding the original.
_KEPT_OPTIONS = ("formatting", "tags", "ranking")
_VERSIONED_NAME = re.compile(r"(.*?)(?:-v\d+)?(?:-held-out)?", re.DOTALL)
_LONGEST_STEM = 44


@dataclass
class _NewFile:
    """A file that is being written, with what each of its rows must be read as."""

    path: Path
    write: Callable[[dict[str, Any]], object]
    #: For each row: its file and number in the original, and its `_meaning`, which is None if it had none.
    expected: list[tuple[str, int, int | None]] = field(default_factory=list)


def save_version(run: Run) -> Version:
    review, decisions = Review.read(run), read_decisions(run)
    verdicts = [decision["verdict"] for decision in decisions.values()]
    if not review or not {"fix", "drop"} & set(verdicts):
        raise InputError("review.nothing_to_save")
    settings = settings_of(run)
    training = sources(settings, settings.dataset)
    held_out = {row.key for row in read_rows(run, review.tagged["held_out"])}
    changed_rows = {key for key, decision in decisions.items() if decision["verdict"] != "keep"}
    changed = {int(key.partition(":")[0]) for key in changed_rows}

    workspace.cache().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=workspace.cache()) as scratch:
        #: Each dataset of the next run: whether it is held out, and its name, or its new file and that file's options.
        parts: list[tuple[bool, str | tuple[Path, dict[str, Any]]]] = []
        unreadable = 0
        for number, source in enumerate([*training, *scored_sources(settings, training)]):
            is_scored, known = number >= len(training), review.datasets[number]
            if content_hash(source) != known["hash"]:
                raise InputError("review.data_changed", names=source.name)
            can_be_named = bool(settings.eval_dataset) if is_scored else not settings.val_size
            if number not in changed and can_be_named and not settings.max_samples:
                parts.append((is_scored, source.name))
                continue
            writer = _VersionWriter(source, number, settings, Path(scratch, str(number)))
            for is_held_out, path in writer.write(known["rows_read"], decisions, held_out, is_scored).items():
                parts.append((is_held_out, (path, writer.options)))
            unreadable += writer.unreadable
        if sum(not is_held_out for is_held_out, _ in parts) < len(training):
            raise InputError("review.all_dropped")
        names = [(is_held_out, _kept(part, settings.dataset_dir)) for is_held_out, part in parts]

    return Version(
        dataset=[name for is_held_out, name in names if not is_held_out],
        eval_dataset=[name for is_held_out, name in names if is_held_out],
        fixed=verdicts.count("fix"),
        dropped=verdicts.count("drop"),
        unreadable=unreadable,
        changes_held_out=bool(changed_rows & held_out),
    )


def _kept(part: str | tuple[Path, dict[str, Any]], dataset_dir: str) -> str:
    """Put a new file into the library, and return the dataset's name."""
    if isinstance(part, str):
        return part
    name = library.dataset_name(library.keep_upload(part[0]), dataset_dir)
    store_options(name, dataset_dir, part[1])
    return name


class _VersionWriter:
    """Writes one dataset's new version with the original's columns: as CSV if it was that, else as JSON Lines."""

    def __init__(self, source: Source, number: int, settings: Settings, folder: Path) -> None:
        self._source, self._number, self._settings, self._folder = source, number, settings, folder
        self._reading = read_options(settings)
        # Columns are detected from a file's first rows, which are about to change, so the mapping is fixed now.
        self._roles = column_roles(source, self._reading)
        self.options = {key: source.entry[key] for key in _KEPT_OPTIONS if key in source.entry}
        self.options |= {"columns": source.columns or self._roles, "encoding": "utf-8"}
        self._is_table = [path.suffix.lower() for path in source.files] in ([".csv"], [".tsv"])
        self._embedded_folder = MediaFinder.of(settings, source).embedded_folder().absolute()
        #: How many rows could not even be split into cells, and so are not in the new version.
        self.unreadable = 0

    def write(
        self, rows: int, decisions: dict[str, dict[str, str]], held_out: set[str], is_scored: bool
    ) -> dict[bool, Path]:
        """Write the first `rows` rows, and return the new files by whether they hold held-out rows."""
        self._folder.mkdir()
        stem, written = self._free_stem(), dict[bool, _NewFile]()
        with ExitStack() as stack:
            for file, row, cells, record in self._rows(rows):
                key = row_key(self._number, file, row)
                decision = decisions.get(key, {"verdict": "keep"})
                self.unreadable += not isinstance(cells, dict)
                if decision["verdict"] == "drop" or not isinstance(cells, dict):
                    continue
                if record:
                    cells, record = self._edited(cells, record, decision.get("answer"))
                is_held_out = is_scored or key in held_out
                if is_held_out not in written:
                    written[is_held_out] = self._open(stem + "-held-out" * is_held_out, stack)
                written[is_held_out].write(cells)
                written[is_held_out].expected.append((file, row, _meaning(record) if record else None))
        for new in written.values():
            self._check(new)
        return {is_held_out: new.path for is_held_out, new in written.items()}

    def _rows(self, rows: int) -> Iterator[tuple[str, int, Any, Record | None]]:
        """Yield each row's file, number and cells, and the record that it is read as."""
        raw = islice(raw_rows(self._source, self._reading), rows)
        for (file, row, _, cells), record in zip(raw, self._records(self._source, rows), strict=True):
            yield file, row, cells, record

    def _records(self, source: Source, rows: int | None = None) -> Iterator[Record | None]:
        for item in read_source(source, self._reading, rows, MediaFinder.of(self._settings, source)):
            if isinstance(item, Record) or item.action == "dropped":
                yield item if isinstance(item, Record) else None

    def _edited(self, cells: dict[str, Any], record: Record, answer: str | None) -> tuple[dict[str, Any], Record]:
        """Return the cells with the new answer in them, if there is one, and what they should then be read as."""
        for item in (item for turn in record.messages for item in turn.get("media", ())):
            frames = zip(item["names"], item["source"], strict=True) if "names" in item else None
            for name, path in frames or [(item["name"], item["source"])]:
                # The new file may be in another folder, so a file is named by its whole path. Embedded media stays.
                if Path(path).parent != self._embedded_folder:
                    cells = _replace_last(cells, name, path)
        if answer is None or not record.answer:
            return cells, record
        column = self._roles.get("response", "")
        if isinstance(cells.get(column), str | int | float):
            cells = {**cells, column: answer}
        else:
            cells = _replace_last(cells, record.answer["content"], answer)
        return cells, replace(record, messages=[*record.before_answer, {**record.answer, "content": answer}])

    def _free_stem(self) -> str:
        name = (
            self._source.files[0].name.partition(".")[0]
            if len(self._source.files) == 1
            else Path(self._source.name).name
        )
        match = _VERSIONED_NAME.fullmatch(name)
        assert match
        base = re.sub(r"[^\w .()-]", "_", match[1][:_LONGEST_STEM])
        stems = (f"{base}-v{number}" for number in count(2))
        return next(stem for stem in stems if not any((workspace.root() / "data").glob(f"{stem}[.-]*")))

    def _open(self, stem: str, stack: ExitStack) -> _NewFile:
        path = self._folder / (stem + (".csv" if self._is_table else ".jsonl"))
        # Excel takes a CSV for UTF-8 only if it starts with a byte order mark.
        encoding = "utf-8-sig" if self._is_table else "utf-8"
        file = stack.enter_context(path.open("w", encoding=encoding, errors="replace", newline=""))
        if not self._is_table:
            return _NewFile(path, lambda cells: file.write(json.dumps(_json_value(cells), ensure_ascii=False) + "\n"))
        table = csv.DictWriter(file, column_names(self._source, self._reading), extrasaction="ignore")
        table.writeheader()
        return _NewFile(path, table.writerow)

    def _check(self, new: _NewFile) -> None:
        """Refuse a file in which any row would be read as something else than was decided."""
        records = self._records(Source(new.path.name, (new.path,), columns=self.options["columns"], entry=self.options))
        for file, row, meaning in new.expected:
            record = next(records, None)
            if meaning is not None and (not record or _meaning(record) != meaning):
                raise InputError("review.cannot_write_row", file=file, row=row)


def _meaning(record: Record) -> int:
    """Return a hash of what the row teaches."""
    answer = record.answer and {**record.answer, "content": record.answer["content"].strip()}
    taught = [list(prompt_digests(record).values()), answer, record.rejected, record.approved, record.tools]
    return hash(json.dumps(taught, sort_keys=True))


def _replace_last(value: Any, old: str, new: Any) -> Any:
    """Return a nested value with the last text that equals `old` replaced, or the value itself if it has none."""
    if isinstance(value, str):
        if value.strip() == old.strip():
            return new
        # A table's cell may hold a list of messages as JSON.
        for is_ascii in (False, True):
            before, found, after = value.rpartition(json.dumps(old, ensure_ascii=is_ascii))
            if found and value.lstrip().startswith(("[", "{")):
                return before + json.dumps(new, ensure_ascii=is_ascii) + after
    keys: Sequence[Any] = (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in reversed(keys):
        replaced = _replace_last(value[key], old, new)
        if replaced is not value[key]:
            value = value.copy()
            value[key] = replaced
            return value
    return value


def _json_value(value: Any) -> Any:
    """Return a cell in a form that JSON can hold, and that is read as the same. Embedded media becomes a URL."""
    if isinstance(value, dict) and isinstance(value.get("bytes"), bytes):
        value = value["bytes"]
    if isinstance(value, bytes):
        return f"data:application/octet-stream;base64,{base64.b64encode(value).decode()}"
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_json_value, value))
    plain = with_plain_numbers(value)
    # A number such as 1.50 becomes text, which keeps its spelling.
    return value if isinstance(value, Number) and json.dumps(plain) != value else plain


def _work(parent: Parent) -> None:
    parent.tell(version=vars(save_version(Run(Path(parent.requests.get()["run"])))))


if __name__ == "__main__":
    work_for_parent(_work)
