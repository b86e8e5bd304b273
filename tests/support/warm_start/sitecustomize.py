"""Python runs this at the start of each process of a test. In a worker, it has server.py do the work instead."""

import os
import sys

FOLDER_VARIABLE = "TUNEBOARD_TEST_WARM_FOLDER"
#: The modules that begin by importing torch and transformers.
WORKERS = {
    "tuneboard.curation.review_worker",
    "tuneboard.curation.synthesis_worker",
    "tuneboard.evaluation.worker",
    "tuneboard.export.verification_worker",
    "tuneboard.export.worker",
    "tuneboard.prediction.worker",
    "tuneboard.preflight.calibration_worker",
    "tuneboard.preflight.worker",
    "tuneboard.serving.server",
    "tuneboard.serving.worker",
    "tuneboard.training.rank",
    "tuneboard.training.reward_trial_worker",
    "tuneboard.training.worker",
}
#: No library reads these while it is imported. Workers that differ in any other variable get different servers.
READ_LATER = (
    "TUNEBOARD_",
    "PYTEST_",
    "TORCHELASTIC_",
    "RANK",
    "LOCAL_",
    "GROUP_",
    "ROLE_",
    "WORLD_SIZE",
    "MASTER_",
    "RAY_",
)


def show_in_proc(field, words):
    """Overwrite what /proc shows as this process's `cmdline` or `environ`, which is where psutil reads them."""
    import ctypes

    with open("/proc/self/stat") as file:  # noqa: PTH123 - pathlib would slow the start of every process
        addresses = file.read().rpartition(")")[2].split()[45:49]
    start, end = map(int, addresses[:2] if field == "cmdline" else addresses[2:])
    content = b"\0".join(map(os.fsencode, words))
    assert len(content) < end - start
    ctypes.memmove(start, content.ljust(end - start, b"\0"), end - start)


def connect(folder):
    """Connect to the server for this process's variables, after starting it if there is none."""
    import fcntl
    import hashlib
    import socket
    import subprocess

    variables = {name: value for name, value in sorted(os.environ.items()) if not name.startswith(READ_LATER)}
    address = folder / hashlib.sha256(repr((sys.executable, variables)).encode()).hexdigest()[:16]
    connection = socket.socket(socket.AF_UNIX)
    with (folder / "log").open("a") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        if connection.connect_ex(str(address)):
            address.unlink(missing_ok=True)
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(address))
                listener.listen()
                room = " " * 8192  # for show_in_proc
                server = __file__.replace("sitecustomize.py", "server.py")
                subprocess.run(
                    [sys.executable, "-P", server, folder, room],
                    stdin=listener,
                    stdout=log,
                    stderr=log,
                    env=variables | {"TUNEBOARD_TEST_ROOM": room},
                    cwd=folder,
                    start_new_session=True,
                )
                connection.connect(str(address))
        fcntl.flock(log, fcntl.LOCK_UN)  # The server keeps the log open.
    return connection


def stand_in():
    """Have the server fork this worker, and end as it ends. If this returns, the worker starts as usual."""
    import contextlib
    import json
    import signal
    import socket
    from pathlib import Path

    folder = Path(os.environ[FOLDER_VARIABLE])
    if not (folder / "on").exists():
        return
    request = {"command": sys.orig_argv, "variables": dict(os.environ), "folder": str(Path.cwd())}
    with connect(folder) as connection, connection.makefile("rb") as answers:
        try:
            socket.send_fds(connection, [b"\n"], [0, 1, 2])
            connection.sendall(json.dumps(request).encode() + b"\n")
            worker = int(answers.readline())
        except (OSError, ValueError):  # The server was just ending.
            return

        def pass_on(number, _):
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, number)

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, pass_on)
        show_in_proc("environ", [])  # A search for the job's id must find the worker, and not this process too.
        note = folder / f"{os.getpid()}.worker"
        note.with_suffix(".draft").write_text(str(worker))
        note.with_suffix(".draft").rename(note)
        exit_code = int(answers.readline())
    note.unlink(missing_ok=True)
    if exit_code < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler.
            signal.signal(-exit_code, signal.SIG_DFL)
        os.kill(os.getpid(), -exit_code)
    os._exit(exit_code)


if sys.orig_argv[1:3] == ["-P", "-m"] and sys.orig_argv[3] in WORKERS and FOLDER_VARIABLE in os.environ:
    stand_in()
