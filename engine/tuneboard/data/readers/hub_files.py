"""Reads a split of a hub dataset with the readers of local files, and fetches each file when it is reached."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import PurePath

from tuneboard.config.datasets import TRAIN, Source
from tuneboard.data.readers.arrow import batch_rows, with_label_names
from tuneboard.data.readers.errors import Notify, NumberedRow, ignore, listed, shown
from tuneboard.data.readers.formats import file_rows
from tuneboard.data.records import ReadOptions
from tuneboard.hub.datasets import HubDataset
from tuneboard.messages import InputError, Message

_SPLIT = re.compile(r"([\w.-]+)(\[-?[\d_]*%?:-?[\d_]*%?\](?:\(\w+\))?)?")
NamedRows = tuple[str, Iterator[NumberedRow]]


def hub_files(source: Source, options: ReadOptions, notify: Notify) -> Iterator[NamedRows]:
    """Yield the name and the rows of each file of the chosen split. Nothing is fetched until its rows are read."""
    dataset = HubDataset.of(source)
    if not dataset.splits:
        raise InputError("reading.hub_unreachable", name=dataset.name)
    wanted = str(source.entry.get("split") or TRAIN).replace(" ", "")
    parts = [_SPLIT.fullmatch(part) for part in (dataset.splits if wanted == "all" else wanted.split("+"))]
    chosen = [part for part in parts if part and part[1] in dataset.splits]
    if len(chosen) < len(parts):
        raise InputError("reading.no_such_split", name=dataset.name, split=shown(wanted), splits=listed(dataset.splits))
    unread = [split for split in dataset.splits if split not in {part[1] for part in chosen}]
    if unread:
        notify(Message("reading.splits_skipped", name=dataset.name, split=wanted, others=listed(unread)))
    for part in chosen:
        split, is_sliced = part[1], bool(part[2])
        if is_sliced:
            if source.is_streamed and set(part[2]) & set("%-"):
                raise InputError("stream.slice_needs_count", name=dataset.name, split=part[0])
            start, stop = _bounds(part[0], _split_files(dataset, split, source, options, ignore))
            rows = chain.from_iterable(rows for _, rows in _split_files(dataset, split, source, options, notify))
            yield f"{dataset.name} {part[0]}", islice(rows, start, stop)
        else:
            yield from _split_files(dataset, split, source, options, notify)


def _bounds(sliced_split: str, files: Iterator[NamedRows]) -> tuple[int, int]:
    """Return the rows that a slice such as train[:10%] covers. Only a share or a negative bound needs every file."""
    from datasets import ReadInstruction

    split, _, bounds = sliced_split.partition("[")
    count = sum(1 for _, rows in files for _ in rows) if "%" in bounds or "-" in bounds else sys.maxsize
    try:
        (absolute,) = ReadInstruction.from_spec(sliced_split).to_absolute({split: count})
    except ValueError:
        raise InputError("reading.bad_slice", split=sliced_split) from None
    return absolute.from_, absolute.to


def _split_files(
    dataset: HubDataset, split: str, source: Source, options: ReadOptions, notify: Notify
) -> Iterator[NamedRows]:
    def own_rows(file: str, name: str) -> Iterator[NumberedRow]:
        # A card's `field` names the array of rows in a JSON object, as `split` does for a local file.
        entry = {"encoding": dataset.options.get("encoding"), **source.entry, "split": dataset.options.get("field")}
        for path, inner_name in [dataset.streamed(file)] if source.is_streamed else dataset.fetch_unpacked(file):
            own_name = name.removesuffix(PurePath(file).name) + inner_name
            yield from file_rows(path, own_name, replace(source, entry=entry), options, notify)

    def library_rows() -> Iterator[NumberedRow]:
        yield from batch_rows(dataset.library_batches(split), options)

    if dataset.needs_library:
        if source.is_streamed:
            raise InputError("stream.needs_download", name=dataset.name)
        yield dataset.name, with_label_names(library_rows(), dataset.labels)
        return
    for file in dataset.splits[split]:
        name = f"{dataset.name}/{file}" if dataset.commit else file
        yield name, with_label_names(own_rows(file, name), dataset.labels)
