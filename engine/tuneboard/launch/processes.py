"""Starts detached processes and ends whole process trees, without ever signalling an unrelated process."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import psutil

from tuneboard.runs.process_id import ProcessId, belongs_to, is_alive

TERMINATE_GRACE_SECONDS = 3.0

_DETACH = """
import subprocess, sys
windows = sys.platform == "win32"
flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP if windows else 0
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr, start_new_session=not windows, creationflags=flags)
print(child.pid)
"""


def module_command(module: str, *arguments: str) -> list[str]:
    # With -P, a folder in the workspace that is named like a library is not imported instead of it.
    return [sys.executable, "-P", "-m", module, *arguments]


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Return this process's standard input and output, after moving them out of reach of code that reads or prints."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def start_detached(command: Sequence[str], log: Path, cwd: Path, env: Mapping[str, str]) -> ProcessId:
    """Start the command through an intermediate process that exits, so that it outlives the caller."""
    with log.open("ab") as output:
        started = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _DETACH, *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=output,
            cwd=cwd,
            env=env,
            check=True,
        )
    return ProcessId.of(int(started.stdout))


def end_tree(root: psutil.Process | None, run_id: str) -> None:
    """End the root, its descendants and every process with this run id, children first.

    The caller and its ancestors are spared. On Windows a virtual environment's python.exe is a parent of the real
    interpreter, has the same run id, and takes the interpreter with it when it is ended.
    """
    members = _members(root, run_id)
    if not members:
        return
    _signal(members, kill=False)
    _wait(members, TERMINATE_GRACE_SECONDS)
    for _ in range(10):  # Each round also finds what was started in the meantime.
        candidates = dict.fromkeys([*_members(root, run_id), *members])
        members = list(filter(is_alive, candidates))
        if not members:
            return
        _signal(members, kill=True)
        _wait(members, 1.0)


def _members(root: psutil.Process | None, run_id: str) -> list[psutil.Process]:
    """Return the living processes of the tree, deepest first."""
    caller = psutil.Process()
    found = {process for process in psutil.process_iter() if belongs_to(process, run_id)} - set(caller.parents())
    parents = [*found, root] if root else list(found)
    for parent in parents:
        with contextlib.suppress(psutil.Error):
            found.update([*parent.children(recursive=True), parent])
    others = [process for process in found if process != caller and is_alive(process) and not _is_console(process)]
    return sorted(others, key=_depth, reverse=True)


def _is_console(process: psutil.Process) -> bool:
    """Recognize the host of a Windows console. Ending it would end the caller too, and it leaves by itself."""
    try:
        return process.name() == "conhost.exe"
    except psutil.Error:
        return False


def _depth(process: psutil.Process) -> int:
    try:
        return len(process.parents())
    except psutil.Error:
        return 0


def _signal(processes: list[psutil.Process], kill: bool) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # psutil itself refuses a PID that has been reused.
            if kill:
                process.kill()
            else:
                process.terminate()


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and any(map(is_alive, processes)):
        time.sleep(0.05)
