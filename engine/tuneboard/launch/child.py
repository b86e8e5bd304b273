"""A helper process that serves its parent and ends with it, such as the dashboard's chat model.

The two exchange JSON objects, one a line. Work that must outlive its caller is a job, and has a supervisor instead.
"""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
import traceback
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import psutil

from tuneboard.config import workspace
from tuneboard.launch.processes import end_tree, module_command, take_pipes
from tuneboard.messages import ExplainedError, InputError, Message, first_line
from tuneboard.runs.process_id import RUN_ID_VARIABLE

Event = dict[str, Any]


class Child:
    """The parent's handle on the child process.

    `on_event` is called from a thread. Its last event is `ended`, whose value is the failure or None.
    """

    def __init__(self, module: str, log: Path, on_event: Callable[[Event], None]) -> None:
        self._id = uuid.uuid4().hex
        self._log = log
        self._ending = False
        variables = {RUN_ID_VARIABLE: self._id, "TUNEBOARD_HOME": str(workspace.root()), "PYTHONIOENCODING": "utf-8"}
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                module_command(module),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env={**os.environ, **variables},
                # Ctrl-C goes only to the parent, which then ends the child. The second option is for Windows.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self.pid = self._process.pid
        self._reader = threading.Thread(target=self._read, args=(on_event,), daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._reader.is_alive()

    def send(self, **request: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # The child has ended, which the reader reports.
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()

    def wait(self) -> None:
        while self.alive:
            self._reader.join(0.2)  # Windows delivers Ctrl-C only between waits.

    def end(self) -> None:
        """End the process and all that it started, and return when they are gone."""
        self._ending = True
        end_tree(None, self._id)
        self._process.kill()
        self.wait()

    def _read(self, on_event: Callable[[Event], None]) -> None:
        assert self._process.stdin and self._process.stdout
        failure: ExplainedError | None = None
        for line in self._process.stdout:
            if not line.endswith(b"\n"):  # The child was killed in the middle of this line.
                break
            event = json.loads(line)
            if "failed" in event:
                kind = InputError if event["bad_input"] else ExplainedError
                failure = kind("verbatim", text=Message.from_json(event["failed"]))
            else:
                on_event(event)
        if self._process.wait() and not failure and not self._ending:
            end_tree(None, self._id)
            failure = ExplainedError("child.died", code=self._process.returncode, log=self._log)
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()
        on_event({"ended": failure})


class Parent:
    """The child's handle on its parent. The child exits as soon as the parent's pipe closes."""

    def __init__(self) -> None:
        self.requests: queue.Queue[Event] = queue.Queue()
        self._input, self._output = take_pipes()
        threading.Thread(target=self._read, daemon=True).start()

    def tell(self, **event: object) -> None:
        with contextlib.suppress(OSError):  # The parent has died, which the reader deals with.
            self._output.write(json.dumps(event).encode() + b"\n")
            self._output.flush()

    def _read(self) -> None:
        try:
            for line in self._input:
                self.requests.put(json.loads(line))
        finally:
            end_tree(psutil.Process(), os.environ[RUN_ID_VARIABLE])
            os._exit(1)


def work_for_parent(work: Callable[[Parent], None]) -> NoReturn:
    """Run `work` as the `main` of a child's module, and report a failure to the parent."""
    parent, exit_code = Parent(), 0
    try:
        work(parent)
    except Exception as error:
        with contextlib.suppress(OSError):  # The log may be on the disk that is full.
            traceback.print_exc()
        parent.tell(failed=_cause(error).to_json(), bad_input=isinstance(error, InputError))
        exit_code = 1
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    os._exit(exit_code)  # Unloading torch would take seconds.


def _cause(error: Exception) -> Message:
    if isinstance(error, ExplainedError):
        return error.message
    problem = workspace.storage_problem(error)
    if problem:
        return problem.message
    return Message("child.crashed", reason=f"{type(error).__name__}: {first_line(error)}")
