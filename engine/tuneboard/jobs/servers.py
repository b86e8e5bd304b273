"""Starts, lists and stops the servers of the dashboard. Each is a durable job, so it outlives the dashboard."""

import json
import os
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tuneboard.config.inference_options import ServeOptions
from tuneboard.jobs import requests, submit
from tuneboard.launch import control
from tuneboard.launch.listening import API_KEY_VARIABLE
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.runs.kinds import SERVE
from tuneboard.runs.progress import Progress
from tuneboard.runs.run import ACTIVE, Run, State, remove_ended, submission_lock
from tuneboard.runs.servers import ServerRequest, read_address, server_jobs, servers_folder

#: How many folders of ended servers stay, for the sake of their logs.
MAX_ENDED_SERVERS = 5
_ADMISSION_SECONDS, _STOP_SECONDS = 60.0, 8.0


@dataclass(frozen=True)
class Server:
    """A server, as its folder showed it at one moment."""

    run: Run
    request: ServerRequest
    state: State
    status: Literal["loading", "serving", "stopped", "failed"]
    #: The base URL for a client. It is None only until `start_server` has returned.
    url: str | None

    @classmethod
    def read(cls, run: Run) -> "Server":
        state = run.state()
        status: Literal["loading", "serving", "stopped", "failed"]
        if state.status in ACTIVE:
            status = "serving" if Progress.read(run).phase == "serving" else "loading"
        else:
            status = "stopped" if state.status in ("stopped", "aborted") else "failed"
        return cls(run, ServerRequest.read(run), state, status, read_address(run))

    @property
    def name(self) -> str:
        """The name by which clients ask for the model."""
        return self.request.name

    @property
    def is_active(self) -> bool:
        return self.state.status in ACTIVE

    def problem(self) -> Message | None:
        """Say why the server ended, if nobody stopped it."""
        if self.status != "failed":
            return None
        return self.state.cause() or Message("job.interrupted", log=self.run.output_log)

    def stop(self) -> "Server":
        """End the server, and return once its port and its device are free. Answers under way get a few seconds."""
        if Server.read(self.run).status == "serving":
            control.request_stop(self.run)
            control.wait(self.run, _STOP_SECONDS)
        control.abort(self.run)
        return Server.read(self.run)

    def snippet(self, kind: Literal["python", "curl"] = "python", question: str = "Hello") -> str:
        """Return code that asks this server the question. It names the variable that holds the key, never the key."""
        messages = [{"role": "user", "content": question}]
        if kind == "curl":
            body = json.dumps({"model": self.name, "messages": messages}, ensure_ascii=False)
            key_header = [f'-H "Authorization: Bearer ${API_KEY_VARIABLE}"'] if self.request.needs_key else []
            url = shlex.quote(f"{self.url}/chat/completions")
            lines = [f"curl {url}", '-H "Content-Type: application/json"', *key_header, f"-d {shlex.quote(body)}"]
            return " \\\n  ".join(lines) + "\n"
        key = f'os.environ["{API_KEY_VARIABLE}"]' if self.request.needs_key else '"unused"'
        lines = [
            *(["import os", ""] if self.request.needs_key else []),
            "from openai import OpenAI",
            "",
            f'client = OpenAI(base_url="{self.url}", api_key={key})',
            "reply = client.chat.completions.create(",
            f"    model={json.dumps(self.name, ensure_ascii=False)},",
            f"    messages={json.dumps(messages, ensure_ascii=False)},",
            ")",
            "print(reply.choices[0].message.content)",
        ]
        return "\n".join(lines) + "\n"


def start_server(name: str | None, values: Mapping[str, Any]) -> Server:
    """Serve the named run. `values` holds the options of `tuneboard serve`, and names the model if need be.

    It returns once the server has its port and its device, and raises if one is taken. The model is then loading.
    """
    trained, options = requests.model_and_options(name, values, ServeOptions)
    trained.require_language_model("serve")
    needs_key = bool(os.environ.get(API_KEY_VARIABLE, "").strip())
    with submission_lock():
        remove_ended(server_jobs(), MAX_ENDED_SERVERS)
        run = Run(servers_folder() / f"{time.time_ns():020d}")
        ServerRequest(trained.name, trained.to_json(), options, needs_key).write(run)
        submit.start_supervisor(run, State(kind=SERVE, created=time.time(), device_count=0))

    deadline = time.monotonic() + _ADMISSION_SECONDS
    server = Server.read(run)
    while server.is_active and not server.url and time.monotonic() < deadline:
        time.sleep(0.05)
        server = Server.read(run)
    if not server.url:
        problem = server.stop().problem() or Message("job.interrupted", log=run.output_log)
        kind = InputError if server.state.exit_code == InputError.exit_code else ExplainedError
        raise kind("verbatim", text=problem)
    return server


def servers() -> list[Server]:
    """Return the running servers and the last few that have ended, the latest first."""
    found = [Server.read(run) for run in reversed(server_jobs())]
    return [server for server in found if server.url]


def running_servers() -> list[Server]:
    return [server for server in servers() if server.is_active]
