"""Carries pandas DataFrames to the processes that do the work, and a prediction's answers back."""

import base64
import datetime
import hashlib
import io
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.messages import InputError
from tuneboard.runs.outputs import first_free_name
from tuneboard.runs.predictions import CONFIDENCE, ERROR, PREDICTION, REASONING

_ROWS_AT_A_TIME = 4096


def is_dataframe(value: object) -> bool:
    pandas = sys.modules.get("pandas")  # Whoever has a DataFrame has imported it.
    return pandas is not None and isinstance(value, pandas.DataFrame)


def store_dataframe(frame: Any, folder: Path | None = None) -> Path:
    """Write the frame as a JSON file that is named after its content, by default in data/dataframes/.

    A run reads its data again when it is resumed or scored, so the file has to stay. The index is not written.
    """
    names = [str(name) for name in frame.columns]
    repeated = [name for name in names if names.count(name) > 1]
    if repeated:
        raise InputError("predict.repeated_column", column=repeated[0])
    if frame.empty:
        raise InputError("predict.empty_dataframe")
    digest = hashlib.sha256()
    for piece in _json_pieces(frame, names):
        digest.update(piece)
    path = (folder or workspace.root() / "data" / "dataframes") / f"dataframe-{digest.hexdigest()[:16]}.json"
    with files.atomic_write(path) as draft, draft.open("wb") as file:
        file.writelines(_json_pieces(frame, names))
    return path


def with_answers(frame: Any, answers_file: Path) -> Any:
    """Return a copy of the frame with the columns that a prediction adds. Its own columns keep their types."""
    import pandas as pd

    with answers_file.open(encoding="utf-8") as lines:
        next(lines)  # The first line says what the answers are for.
        answers = pd.DataFrame(map(json.loads, lines), columns=["text", "confidence", "reasoning", "error"])
    answered = frame.iloc[: len(answers)].copy()  # `max_samples` leaves out the last rows.
    answers["confidence"] = answers["confidence"].astype(float)
    for name, key in ((PREDICTION, "text"), (CONFIDENCE, "confidence"), (REASONING, "reasoning"), (ERROR, "error")):
        if name in (PREDICTION, CONFIDENCE) or answers[key].notna().any():
            answered[first_free_name(name, list(frame.columns))] = answers[key].array
    return answered


def _json_pieces(frame: Any, names: list[str]) -> Iterator[bytes]:
    """Yield a JSON array with each row on a line of its own, so that a message's line number is the row's."""
    # pandas turns whole numbers into floats if one is missing, and the label 1 must not be learned as 1.0.
    whole = [_holds_whole_numbers(frame.iloc[:, index]) for index in range(len(names))]
    separator = "["
    for start in range(0, len(frame), _ROWS_AT_A_TIME):
        chunk = frame.iloc[start : start + _ROWS_AT_A_TIME]
        columns = [
            chunk.iloc[:, index].astype("Int64") if is_whole else chunk.iloc[:, index]
            for index, is_whole in enumerate(whole)
        ]
        for cells in zip(*(map(_json_value, column.array) for column in columns), strict=True):
            yield (separator + json.dumps(dict(zip(names, cells, strict=True)))).encode()
            separator = ",\n"
    yield b"]\n"


def _holds_whole_numbers(column: Any) -> bool:
    return column.dtype.kind == "f" and bool(
        column.hasnans and (column.dropna() % 1 == 0).all() and not (column.abs() > 2**53).any()
    )


def _json_value(cell: Any) -> Any:
    import numpy as np
    import pandas as pd
    from PIL.Image import Image

    if isinstance(cell, str):
        return cell
    if isinstance(cell, dict):
        if isinstance(cell.get("bytes"), bytes):  # This is how the `datasets` library holds an image.
            return _json_value(cell["bytes"])
        return {str(key): _json_value(item) for key, item in cell.items()}
    if isinstance(cell, list | tuple | np.ndarray):
        return [_json_value(item) for item in cell]
    if isinstance(cell, Image):
        with io.BytesIO() as buffer:
            cell.convert("RGBA" if cell.has_transparency_data else "RGB").save(buffer, "PNG")
            return _json_value(buffer.getvalue())
    if isinstance(cell, bytes):
        return f"data:application/octet-stream;base64,{base64.b64encode(cell).decode()}"
    if pd.isna(cell) is True or (isinstance(cell, np.floating) and np.isnan(cell)):
        return None
    if isinstance(cell, float | np.floating):
        # By way of text, a float32's 0.1 stays 0.1.
        return float(str(cell)) if math.isfinite(cell) else str(cell)
    if isinstance(cell, int | np.integer | np.bool_):
        return cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time() and not cell.tzinfo:
        return cell.date().isoformat()
    return str(cell)
