"""Writes the input's rows with the answers beside them, a row at a time, in the format that the file's suffix names."""

import base64
import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.data.readers.cells import FormulaError, Number
from tuneboard.data.readers.streams import UNDECODABLE
from tuneboard.messages import InputError

#: A row's cells from the input, and the cells that are added to it.
OutputRow = tuple[dict[str, Any], dict[str, Any]]

_TABLE_SUFFIXES = (".csv", ".tsv")
#: A spreadsheet takes text for a formula if it starts like this, unless all of it is a number or a lone sign.
_FORMULA = re.compile(r"\s*(?![+-]?[\d.,]*\Z)[=+\-@]")
_SURROGATE = re.compile("[\ud800-\udfff]")
#: XML cannot hold these characters, so a workbook spells each as _xHHHH_. Text that looks like that is escaped too.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
#: What Excel can hold: rows below the header, characters in a cell, and digits in a number.
WORKBOOK_ROWS, WORKBOOK_CELL, _WORKBOOK_DIGITS = 2**20 - 1, 2**15 - 1, 15
_PARQUET_ROWS = 1024


@dataclass(frozen=True)
class Table:
    """What has to be known about the whole output before its first row is written."""

    input_columns: list[str]
    #: The names of the added columns, each with the type of its values.
    added_columns: dict[str, type]
    input_paths: list[Path]
    #: Whether a CSV file starts with a byte order mark, without which Excel garbles all but ASCII.
    marks_encoding: bool

    @property
    def header(self) -> list[str]:
        """Return the names as they were written. The readers add its position to a blank or a repeated one."""
        bare = [name.removesuffix(f"#{position}") for position, name in enumerate(self.input_columns, 1)]
        pairs = zip(bare, self.input_columns, strict=True)
        return [*(own if not own or bare.count(own) > 1 else name for own, name in pairs), *self.added_columns]

    def cells(self, row: OutputRow) -> list[Any]:
        return [*map(row[0].get, self.input_columns), *map(row[1].get, self.added_columns)]


def write_output(path: Path, table: Table, rows: Iterable[OutputRow], draft: Path) -> None:
    """Write the file under the name `draft`, and rename it when it is whole."""
    with files.atomic_write(path, draft):
        _WRITERS[path.suffix.lower()](draft, table, iter(rows))


def as_text(cell: Any) -> str:
    """Return a cell as a table shows it. A list or an object is written as JSON."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bytes):
        return base64.b64encode(cell).decode()
    text = _json_text(cell) if isinstance(cell, dict | list | tuple | bool) else str(cell)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text.replace(UNDECODABLE, "\ufffd"))


def _write_delimited(path: Path, table: Table, rows: Iterator[OutputRow], separator: str) -> None:
    # A cell that was in such a file already stays as it is. Any other text must not turn into a formula.
    kept = len(table.input_columns) if _all_have_suffix(table.input_paths, _TABLE_SUFFIXES) else 0

    def texts(cells: list[Any]) -> list[str]:
        found = list(map(as_text, cells))
        return found[:kept] + [f"'{text}" if _FORMULA.match(text) else text for text in found[kept:]]

    with path.open("w", encoding="utf-8-sig" if table.marks_encoding else "utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(texts(table.header))
        writer.writerows(texts(table.cells(row)) for row in rows)


def _write_workbook(path: Path, table: Table, rows: Iterator[OutputRow]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    sheet.freeze_panes = "A2"

    def workbook_cell(value: Any, row: int) -> Any:
        text = as_text(value)
        if not text or isinstance(value, bool):
            return value if text else None
        number = _exact_number(text) if isinstance(value, Number | int | float) else None
        if number is not None:
            return number
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        if len(text) > WORKBOOK_CELL:  # openpyxl would cut it without a word.
            raise InputError("predict.cell_too_long", row=row, limit=WORKBOOK_CELL)
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # Otherwise openpyxl makes a formula of text that starts with =.
        return cell

    sheet.append([workbook_cell(name, 0) for name in table.header])
    for number, row in enumerate(rows, 1):
        sheet.append([workbook_cell(value, number) for value in table.cells(row)])
    book.save(path)


def _exact_number(text: str) -> int | float | None:
    """Return the number, if a spreadsheet would show it just as it is written."""
    if not re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*[1-9]|\.0)?", text) or sum(map(str.isdigit, text)) > _WORKBOOK_DIGITS:
        return None
    return float(text) if "." in text else int(text)


def _write_json_lines(path: Path, table: Table, rows: Iterator[OutputRow]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{_json_row(table, row)}\n" for row in rows)


def _write_json(path: Path, table: Table, rows: Iterator[OutputRow]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("[")
        file.writelines(f"{',' if index else ''}\n{_json_row(table, row)}" for index, row in enumerate(rows))
        file.write("\n]\n")


def _json_row(table: Table, row: OutputRow) -> str:
    text = _json_text(row[0] | {name: row[1].get(name) for name in table.added_columns})
    if text.isascii():
        return text
    # Half of a surrogate pair has no UTF-8, but JSON can spell it.
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace(UNDECODABLE, "\ufffd"))


def _json_text(value: Any) -> str:
    """Return JSON in which every number keeps the spelling that it was read with."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json_text(str(key))}: {_json_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json_text, value)) + "]"
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, bytes | FormulaError):
        return json.dumps(as_text(value))
    return json.dumps(value, ensure_ascii=False, default=str)


def _write_parquet(path: Path, table: Table, rows: Iterator[OutputRow]) -> None:
    """Write the columns of Parquet files with their own types, and those of any other format as text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schemas = list(map(pq.read_schema, table.input_paths)) if _all_have_suffix(table.input_paths, (".parquet",)) else []
    is_typed = bool(schemas) and all(schema == schemas[0] for schema in schemas)
    schema = schemas[0] if is_typed else pa.schema([(name, pa.string()) for name in table.input_columns])
    for name, kind in table.added_columns.items():
        schema = schema.append(pa.field(name, pa.float64() if kind is float else pa.string()))

    def batches() -> Iterator[tuple[list[Any], list[OutputRow]]]:
        """Yield the input's columns for some rows, and those rows."""
        for input_path in table.input_paths if is_typed else ():
            for batch in pq.ParquetFile(input_path).iter_batches(_PARQUET_ROWS):
                chunk = list(islice(rows, len(batch)))
                yield batch.slice(0, len(chunk)).columns, chunk
        for chunk in iter(lambda: list(islice(rows, _PARQUET_ROWS)), []):
            columns = ([cells.get(name) for cells, _ in chunk] for name in table.input_columns)
            yield [[None if cell is None else as_text(cell) for cell in column] for column in columns], chunk

    with pq.ParquetWriter(path, schema) as writer:
        for columns, chunk in batches():
            added = [[row[1].get(name) for row in chunk] for name in table.added_columns]
            if chunk:
                writer.write_table(pa.table([*columns, *added], schema=schema))


def _all_have_suffix(paths: list[Path], suffixes: tuple[str, ...]) -> bool:
    return bool(paths) and all(path.suffix.lower() in suffixes for path in paths)


_WRITERS: dict[str, Callable[[Path, Table, Iterator[OutputRow]], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": _write_workbook,
    ".jsonl": _write_json_lines,
    ".json": _write_json,
    ".parquet": _write_parquet,
}
