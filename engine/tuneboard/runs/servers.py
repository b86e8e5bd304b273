"""The folder of a server that the dashboard started. It is in the workspace's cache, since it holds no result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.inference_options import ServeOptions
from tuneboard.runs.run import Run

FORMAT_VERSION = 1
_ADDRESS_FILE = "address.json"


@dataclass(frozen=True)
class ServerRequest:
    """What request.json in a server's folder holds. The API key reaches the server only through the environment."""

    #: The name by which clients ask for the model.
    name: str
    #: The model, as `Trained.to_json` gives it.
    model: dict[str, Any]
    options: ServeOptions
    needs_key: bool

    def write(self, run: Run) -> None:
        stored = {**vars(self), "options": self.options.model_dump()}
        files.write_json(run.request_file, {"format_version": FORMAT_VERSION, **stored})

    @classmethod
    def read(cls, run: Run) -> "ServerRequest":
        stored = files.read_json(run.request_file)
        return cls(stored["name"], stored["model"], ServeOptions(**stored["options"]), stored["needs_key"])


def servers_folder() -> Path:
    return workspace.cache() / "servers"


def server_jobs() -> list[Run]:
    """Return the folders of the workspace's servers, oldest first."""
    runs = [Run(state_file.parent) for state_file in sorted(servers_folder().glob("*/state.json"))]
    return [run for run in runs if files.read_json(run.request_file).get("format_version") == FORMAT_VERSION]


def write_address(run: Run, url: str) -> None:
    files.write_json(run.path / _ADDRESS_FILE, {"format_version": FORMAT_VERSION, "url": url})


def read_address(run: Run) -> str | None:
    """Return the server's base URL, once it has its port and its device."""
    return files.read_json(run.path / _ADDRESS_FILE).get("url")
