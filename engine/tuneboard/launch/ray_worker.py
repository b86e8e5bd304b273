"""The Ray actor that holds one device of a run, and runs one rank as its child process.

Ray is sent this module's code, and it imports no part of Tuneboard, so that it can report a node that lacks Tuneboard.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

#: A network file system may show a new file on another machine only after a while.
_SHARING_SECONDS = 5.0
_EXIT_SECONDS = 5.0
#: This runs in a process of its own, which finds the modules that a rank will. Ray adds to an actor's search path.
_VERSIONS = """
import json, sys
from importlib import metadata, util
found = {}
for name in filter(util.find_spec, sys.argv[1:]):
    found[name] = next((package.version for package in metadata.distributions(name=name)), "")
print(json.dumps(found))
"""


class Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._output: deque[bytes] = deque()

    def survey(self, modules: list[str], marked_files: list[str], mark: str) -> dict[str, Any]:
        """Describe this node: which of the modules it has, and which of the files it does not see with the mark."""
        import ray

        context = ray.get_runtime_context()
        versions = subprocess.run([sys.executable, "-P", "-c", _VERSIONS, *modules], capture_output=True, check=True)
        deadline = time.monotonic() + _SHARING_SECONDS
        while (unseen := [name for name in marked_files if not _holds(name, mark)]) and time.monotonic() < deadline:
            time.sleep(0.5)
        return {
            "node": context.get_node_id(),
            "address": ray.util.get_node_ip_address(),
            "gpus": context.get_accelerator_ids().get("GPU", []),
            "python": sys.executable,
            "versions": json.loads(versions.stdout),
            "unseen": unseen,
        }

    def free_port(self) -> int:
        with socket.socket() as probe:
            probe.bind(("", 0))
            return int(probe.getsockname()[1])

    def start(self, arguments: list[str], folder: str, variables: dict[str, str], address: str) -> None:
        """Start the rank. It exits when its standard input closes, so it cannot outlive this process."""
        import psutil

        # By itself gloo listens where the machine's name resolves to, which is often loopback.
        interfaces = psutil.net_if_addrs().items()
        own = [name for name, entries in interfaces if any(entry.address == address for entry in entries)]
        self._process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env={**({"GLOO_SOCKET_IFNAME": own[0]} if own else {}), **os.environ, **variables},
        )
        self._reader = threading.Thread(target=self._output.extend, args=(self._process.stdout,), daemon=True)
        self._reader.start()

    def poll(self) -> tuple[bytes, int | None]:
        """Return the lines that the rank has printed since the last call, and its exit code once it has ended."""
        assert self._process
        code = self._process.poll()
        if code is not None:
            self._reader.join(0.2)
        return b"".join(self._output.popleft() for _ in range(len(self._output))), code

    def end(self) -> tuple[bytes, int | None]:
        """End the rank if it is still running, and poll it for the last time."""
        assert self._process and self._process.stdin
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        return self.poll()


def _holds(name: str, mark: str) -> bool:
    try:
        return mark in Path(name).read_text(encoding="utf-8") and os.access(Path(name).parent, os.W_OK)
    except OSError:
        return False
