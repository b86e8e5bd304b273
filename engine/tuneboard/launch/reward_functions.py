"""Runs a user's reward functions in a process of their own, so that a hang or a crash does not take the run along.

The two processes exchange lines of JSON. A function is called as TRL calls it, in the main thread, where it may use
signals. Whatever it prints goes to the run's log.
"""

import asyncio
import importlib.util
import inspect
import json
import math
import queue
import subprocess
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil

from tuneboard.config.rewards import UserFunction
from tuneboard.launch.processes import module_command, take_pipes
from tuneboard.messages import ExplainedError, InputError, Message, first_line

#: Importing a file may load libraries and models, so it gets at least this long.
_IMPORT_SECONDS = 600


class FunctionError(ExplainedError):
    """A call failed. `position` is that of the completion which it failed on, where that is known."""

    position: int | None = None


class RewardProcess:
    """Starts when it is first called, and again after a call that it did not survive."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._imported: set[UserFunction] = set()

    def load(self, function: UserFunction) -> None:
        """Import the function's file, unless that has been done."""
        if function not in self._imported:
            try:
                self._ask(function, {}, max(self._timeout, _IMPORT_SECONDS))
            except FunctionError as error:
                raise InputError("online.cannot_import", path=function.path, reason=error.message) from error
            self._imported.add(function)

    def call(
        self, function: UserFunction, columns: dict[str, list[Any]], trainer_state: dict[str, Any]
    ) -> tuple[list[float | None], dict[str, float]]:
        """Return a reward or None for each completion, and the means of what the function gave to `log_metric`."""
        self.load(function)
        reply = self._ask(function, {"columns": columns, "trainer_state": trainer_state}, self._timeout)
        return reply["rewards"], reply["metrics"]

    def close(self) -> None:
        """End the process, and any that a function has started."""
        process, self._process = self._process, None
        self._imported.clear()
        if process:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
            process.wait()

    def _ask(self, function: UserFunction, call: dict[str, Any], timeout: float) -> dict[str, Any]:
        if self._process is None:
            self._start()
        assert self._process and self._process.stdin
        request = {"path": str(function.path), "name": function.name, **call}
        with suppress(OSError):  # It has died, which the missing reply shows.
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        try:
            line = self._replies.get(timeout=timeout)
        except queue.Empty:
            self.close()
            raise FunctionError("online.cause.hung", seconds=f"{timeout:g}") from None
        if not line:
            self.close()
            raise FunctionError("online.cause.exited")
        reply: dict[str, Any] = json.loads(line)
        if "problem" in reply:
            problem = Message.from_json(reply["problem"])
            error = FunctionError(problem.key, **problem.values)
            error.position = reply["position"]
            raise error
        return reply

    def _start(self) -> None:
        process = subprocess.Popen(module_command(__name__), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()

        def read() -> None:
            with suppress(OSError), process:
                for line in process.stdout or ():
                    replies.put(line)
            replies.put(b"")

        threading.Thread(target=read, daemon=True).start()
        self._process, self._replies = process, replies


def _serve() -> None:
    requests, replies = take_pipes()
    with asyncio.Runner() as runner:  # one loop for all calls, since a function may keep a client that belongs to it
        for line in requests:
            try:
                reply = _answer(json.loads(line), runner)
            except FunctionError as error:
                reply = {"problem": error.message.to_json(), "position": error.position}
            except Exception as error:
                traceback.print_exc()
                problem = Message("online.cause.raised", error=f"{type(error).__name__}: {first_line(error)}")
                reply = {"problem": problem.to_json(), "position": None}
            sys.stdout.flush()
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()


def _answer(request: dict[str, Any], runner: asyncio.Runner) -> dict[str, Any]:
    function: Callable[..., Any] = getattr(_import(request["path"]), request["name"])
    if "columns" not in request:
        return {}
    count = len(request["columns"]["completions"])
    logged: dict[str, list[float]] = defaultdict(list)
    arguments = {
        **request["columns"],
        "trainer_state": SimpleNamespace(**request["trainer_state"]),
        "log_metric": lambda name, value: logged[str(name)].append(float(value)),
        "log_extra": lambda column, values: None,
    }
    parameters = inspect.signature(function).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        arguments = {name: value for name, value in arguments.items() if name in parameters}
    returned = function(**arguments)
    if inspect.iscoroutine(returned):
        returned = runner.run(returned)
    metrics = {name: sum(values) / len(values) for name, values in logged.items()}
    return {"rewards": _checked(returned, count), "metrics": metrics}


@cache
def _import(path: str) -> Any:
    sys.path.append(str(Path(path).parent))  # so that it can import the files beside it
    name = Path(path).stem
    spec = importlib.util.spec_from_file_location(f"user_{name}" if name in sys.modules else name, path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _checked(returned: Any, count: int) -> list[float | None]:
    """Return plain numbers. NaN is refused: None is the way to say that a reward does not apply."""
    values = returned.tolist() if hasattr(returned, "tolist") else returned
    if not isinstance(values, list | tuple):
        raise FunctionError("online.cause.not_a_list", value=repr(returned)[:80])
    if len(values) != count:
        raise FunctionError("online.cause.wrong_count", returned=len(values), count=count)
    for position, value in enumerate(values):
        if value is not None and not (hasattr(value, "__float__") and math.isfinite(value)):
            error = FunctionError("online.cause.not_a_number", value=repr(value)[:80])
            error.position = position
            raise error
    return [None if value is None else float(value) for value in values]


if __name__ == "__main__":
    _serve()
