"""Imports the libraries once, and forks a worker for each stand-in that connects to its standard input, a socket."""

import contextlib
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import time
from pathlib import Path

from sitecustomize import show_in_proc

#: Every worker that trains imports these. One that only some need, such as DeepSpeed, is left to them.
LIBRARIES = (
    "transformers.models.llama.modeling_llama",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "peft",
    "torch.distributed.run",
    "torch._dynamo.repro.after_dynamo",
    "torch._inductor.compile_fx",  # bitsandbytes imports these two, and peft imports it
    "sacrebleu",
    "pydantic.main",
)
IDLE_SECONDS = 600


def accept_in_a_fork(listener, folder):
    """Return a connection, in a new process for each. The server itself exits when it is idle or the tests are over."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    last_asked = time.monotonic()
    while folder.exists() and time.monotonic() - last_asked < IDLE_SECONDS:
        if select.select([listener], [], [], 1)[0]:
            connection, last_asked = listener.accept()[0], time.monotonic()
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return connection
            connection.close()
    os._exit(0)


def watch(worker, connection):
    """Tell the stand-in the worker's id and then its exit code. If the stand-in is killed, so is the worker."""
    with contextlib.suppress(OSError):
        connection.sendall(b"%d\n" % worker)
    if connection in select.select([connection, os.pidfd_open(worker)], [], [])[0]:
        os.kill(worker, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    with contextlib.suppress(OSError):
        connection.sendall(b"%d\n" % exit_code)
    os._exit(0)


def become(streams, command, variables, folder):
    """Take the place of the process that was started with this command, and run its module."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    show_in_proc("cmdline", command)
    show_in_proc("environ", map("=".join, variables.items()))
    # Each new process has random numbers of its own, which a resumed run must not depend on.
    sys.modules["torch"].seed()
    sys.modules["numpy"].random.seed()
    sys.orig_argv, sys.argv = command, command[3:]
    runpy.run_module(command[3], run_name="__main__", alter_sys=True)


def main():
    if os.fork():  # The server must be no descendant of the job that happened to start it.
        os._exit(0)
    given = dict(os.environ)
    gc.disable()
    for name in LIBRARIES:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    set_by_libraries = dict(os.environ.items() - given.items())

    with socket.socket(fileno=0) as listener:
        connection = accept_in_a_fork(listener, Path(sys.argv[1]))
        streams = socket.recv_fds(connection, 1, 3)[1]
    with connection, connection.makefile("rb") as lines:
        request = json.loads(lines.readline())
        if worker := os.fork():
            for stream in streams:
                os.close(stream)
            watch(worker, connection)
    become(streams, request["command"], request["variables"] | set_by_libraries, request["folder"])


if __name__ == "__main__":
    main()
