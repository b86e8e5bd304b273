"""Starts a test's workers in a second instead of ten, by forking them from a process that has imported the libraries.

A worker is still a process of its own, which imports all of Tuneboard afresh and has its own arguments, variables,
folder and streams. The process that Tuneboard starts stands in for it: it passes signals on, and ends as the worker
does. `sitecustomize.py` is that stand-in, and `server.py` forks.

A test asks for this with the `warm_start` fixture. It should not if it is about what happens during the imports, or
needs the time that they take.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import torch

from tests.support.warm_start.sitecustomize import FOLDER_VARIABLE


@pytest.fixture(scope="session", autouse=True)
def warm_folder():
    """Set the variables for the whole session, since the dashboard that tests share inherits them only once."""
    folder = Path(tempfile.mkdtemp(prefix="warm-"))  # pytest's own folders are too deep for a socket's name
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_VARIABLE, str(folder))
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        yield folder
    shutil.rmtree(folder)  # which ends the servers


@pytest.fixture
def warm_start(warm_folder):
    # With a GPU, the order of choosing it and importing torch is part of what a test checks.
    if sys.platform == "linux" and not torch.cuda.is_available():
        (warm_folder / "on").touch()
    yield
    (warm_folder / "on").unlink(missing_ok=True)


@pytest.fixture
def cold_start(warm_start, warm_folder):
    """Undo `warm_start`, which the `dashboard` fixture asks for."""
    (warm_folder / "on").unlink(missing_ok=True)


def working_processes(process):
    """Return a process and its descendants, with each stand-in replaced by the worker that it stands for."""
    try:
        note = Path(os.environ[FOLDER_VARIABLE], f"{process.pid}.worker")
        worker = psutil.Process(int(note.read_text())) if note.exists() else process
        return [worker, *(each for child in worker.children() for each in working_processes(child))]
    except (psutil.NoSuchProcess, FileNotFoundError):  # it has just ended
        return []
