"""Reads the rows of Parquet and Arrow files, and gives class labels their names."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any

from tuneboard.config.dataset_card import LabelNames, labels_in_features
from tuneboard.data.readers.cells import Number, decode_at
from tuneboard.data.readers.errors import NumberedRow, check_unpacked, check_value
from tuneboard.data.readers.tables import distinct_names
from tuneboard.data.records import ReadOptions

_BATCH_ROWS = 128
_JSON = "arrow.json"


class _ClassName(str):
    """A class label's name. A file's own metadata and its dataset's card may both give one."""


def parquet_rows(stream: IO[bytes], options: ReadOptions) -> Iterator[NumberedRow]:
    import pyarrow.parquet

    stored = _size(stream)
    file = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
    declared = [file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)]
    check_unpacked(max(declared, default=0) if options.is_streamed else sum(declared), options)
    batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
    yield from batch_rows(_within_limit(batches, stored, options), options)


def arrow_rows(stream: IO[bytes], options: ReadOptions) -> Iterator[NumberedRow]:
    import pyarrow.ipc

    stored = _size(stream)
    is_stream = stream.read(6) != b"ARROW1"
    stream.seek(0)
    if is_stream:
        batches = pyarrow.ipc.open_stream(stream)
    else:
        file = pyarrow.ipc.open_file(stream)
        batches = map(file.get_batch, range(file.num_record_batches))
    yield from batch_rows(_within_limit(batches, stored, options), options)


def _size(stream: IO[bytes]) -> int:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    return size


def _within_limit(batches: Iterable[Any], stored_bytes: int, options: ReadOptions) -> Iterator[Any]:
    """Pass the batches on, and apply `max_unpacked_mb` once they have grown larger than their file."""
    unpacked = 0
    for batch in batches:
        unpacked = batch.nbytes + (0 if options.is_streamed else unpacked)
        if unpacked > stored_bytes:
            check_unpacked(unpacked, options)
        yield batch


def batch_rows(batches: Iterable[Any], options: ReadOptions) -> Iterator[NumberedRow]:
    """Yield the rows of Arrow batches, with JSON decoded and class labels by their names."""
    for batch in batches:
        yield from with_label_names(_rows(batch, options), _stored_labels(batch.schema))


def with_label_names(rows: Iterator[NumberedRow], labels: LabelNames) -> Iterator[NumberedRow]:
    """Replace the number of each class label by its name."""
    if not labels:
        return rows
    return ((line, _named(row, labels)) for line, row in rows)


def _named(value: Any, labels: Any) -> Any:
    if isinstance(value, list):
        return [_named(item, labels) for item in value]
    if isinstance(labels, dict):
        if isinstance(value, dict):
            value.update({key: _named(value[key], labels[key]) for key in labels if key in value})
        return value
    if isinstance(value, _ClassName):  # a name may be a number too
        return value
    number = str(value).strip().removesuffix(".0")
    if number == "-1" and number not in labels:  # the library's mark for a row that has no label
        return None
    is_label = number.isdecimal() and len(number) < 10 and int(number) < len(labels)
    return _ClassName(labels[int(number)]) if is_label else value


def _stored_labels(schema: Any) -> LabelNames:
    """Return the label names that the `datasets` library keeps in a file's metadata."""
    return _labels_in_metadata((schema.metadata or {}).get(b"huggingface", b"{}"))


@lru_cache(maxsize=8)
def _labels_in_metadata(metadata: bytes) -> LabelNames:
    return labels_in_features(json.loads(metadata).get("info", {}).get("features")) or {}


def _rows(batch: Any, options: ReadOptions) -> Iterator[NumberedRow]:
    names = distinct_names(batch.schema.names)
    json_columns = {name: kind for name, kind in zip(names, batch.schema.types, strict=True) if _JSON in str(kind)}
    for start in range(0, batch.num_rows, _BATCH_ROWS):
        columns = [_values(column) for column in batch.slice(start, _BATCH_ROWS).columns]
        for cells in zip(*columns, strict=True):
            check_value(cells, options)
            row = dict(zip(names, map(_without_padding, cells), strict=True))
            for name, kind in json_columns.items():
                row[name] = _decoded(row[name], kind, options)
            yield None, row


def _decoded(value: Any, kind: Any, options: ReadOptions) -> Any:
    """Parse the JSON texts in a value of this Arrow type. Objects whose keys differ are stored as such."""
    if isinstance(value, list) and hasattr(kind, "value_type"):
        return [_decoded(item, kind.value_type, options) for item in value]
    if isinstance(value, dict):
        is_map = hasattr(kind, "item_type")
        return {
            key: _decoded(item, kind.item_type if is_map else kind.field(key).type, options)
            for key, item in value.items()
        }
    if isinstance(value, str) and getattr(kind, "extension_name", None) == _JSON:
        with suppress(json.JSONDecodeError):
            parsed, end = decode_at(value.strip(), 0, options)
            return parsed if end == len(value.strip()) else value
    return value


def _values(column: Any) -> list[Any]:
    import pyarrow

    if pyarrow.types.is_floating(column.type):
        # Arrow prints the shortest spelling at the column's own precision: 0.1, not 0.10000000149.
        texts = column.cast(pyarrow.string()).to_pylist()
        return [None if text in (None, "nan") else text if "inf" in text else Number(text) for text in texts]
    return list(column.to_pylist(maps_as_pydicts="lossy"))


def _without_padding(value: Any) -> Any:
    """Remove the null keys that Arrow adds to make objects alike, which a tool call must not learn."""
    if isinstance(value, dict):
        return {key: _without_padding(item) for key, item in value.items() if item is not None}
    return [_without_padding(item) for item in value] if isinstance(value, list) else value
