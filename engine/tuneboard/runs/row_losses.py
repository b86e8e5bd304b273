"""Reads and writes row_losses.bin: the loss of each example at each step that trained it, which `review` reads.

The file is a header, which holds the fingerprint of the training examples, and then one fixed-size entry for each loss.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FILE_NAME = "row_losses.bin"
#: Its last character is the format's version.
_MAGIC = b"rowloss1"
#: `example` is an index into the training examples, and `loss` is summed over that example's trained tokens.
ENTRY = np.dtype([("step", "<u4"), ("example", "<u4"), ("loss", "<f4")])


def read(folder: Path, fingerprint: str) -> NDArray[np.void]:
    """Return the entries in the order of their steps. There are none if they were recorded on other examples."""
    header = _header(fingerprint)
    try:
        content = (folder / FILE_NAME).read_bytes()
    except FileNotFoundError:
        content = b""
    if not content.startswith(header):
        return np.zeros(0, ENTRY)
    whole_entries = (len(content) - len(header)) // ENTRY.itemsize  # A killed run may have left part of one.
    return np.frombuffer(content, ENTRY, whole_entries, len(header))


def rewind(folder: Path, fingerprint: str, step: int) -> None:
    """Keep the entries up to `step`, since a run that resumes there trains the later steps again."""
    path, header = folder / FILE_NAME, _header(fingerprint)
    # A machine that loses power can leave zeros at the end of a file, and no step has the number 0.
    steps = read(folder, fingerprint)["step"]
    kept = int(np.logical_and.accumulate((steps > 0) & (steps <= step)).sum())
    if kept:
        os.truncate(path, len(header) + kept * ENTRY.itemsize)
    else:
        path.write_bytes(header)


def append(folder: Path, step: int, examples: NDArray[np.int64], losses: Sequence[float]) -> None:
    entries = np.zeros(len(examples), ENTRY)
    entries["step"], entries["example"], entries["loss"] = step, examples, losses
    with (folder / FILE_NAME).open("ab") as file:
        file.write(entries.tobytes())


def _header(fingerprint: str) -> bytes:
    return _MAGIC + fingerprint.encode()
