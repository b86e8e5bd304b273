"""A real dashboard process."""

import os
import socket
import subprocess

import httpx
import psutil

from tests.support.running import TUNEBOARD, survivors


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Dashboard:
    def __init__(self, log, program=TUNEBOARD, variables=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = log
        self._program = program
        self._variables = variables or {}
        self.process = None

    def start(self):
        command = [*self._program, "webui", "--no-browser", "--port", str(self.port)]
        variables = {**os.environ, **self._variables}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=variables)
        assert self.url in self.process.stdout.readline(), self.log.read_text()
        return self

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def drawn(self, view):
        """Return a view's HTML, having asked for it as the page's script does."""
        with httpx.Client(base_url=self.url, timeout=60) as client:
            components = client.get("/config").json()["components"]
            (number,) = (each["id"] for each in components if each["props"].get("elem_id") == f"{view}-view")
            call = {"session_hash": "test", "component_id": number, "fn_name": "answer", "data": {"page_id": "test"}}
            return client.post("/gradio_api/component_server", json=call).json()["html"]

    def chat_workers(self):
        children = survivors(psutil.Process(self.process.pid).children())
        return [child for child in children if any(word.startswith("tuneboard.serving") for word in child.cmdline())]

    def memory(self):
        return psutil.Process(self.process.pid).memory_info().rss

    def kill(self):
        self.process.kill()
        self.process.communicate()
