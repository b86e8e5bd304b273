"""What can be refused about a resharding without opening a weight, and a resharding in a child process."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from tuneboard.config import workspace
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.runs.child import Child, Event
from tuneboard.runs.exports import remove_dead_drafts

Format = Literal["meta", "hf"]
Experts = Literal["stacked", "separate"]
PARAMS, CONFIG = "params.json", "config.json"


@dataclass(frozen=True)
class Request:
    source: Path
    source_format: Format
    target: Path
    to: Format
    shards: int | None
    experts: Experts | None


def check_request(
    source: str | Path, destination: str | Path, to: Format, shards: int | None, experts: Experts | None
) -> Request:
    for name, value, choices in (("to", to, get_args(Format)), ("experts", experts or "stacked", get_args(Experts))):
        if value not in choices:
            raise InputError("reshard.bad_choice", name=name, value=value, choices=", ".join(choices))
    if shards is not None and (not isinstance(shards, int) or shards < 1):
        raise InputError("reshard.bad_shards", value=shards)
    try:
        source, target = (Path(path).expanduser().resolve() for path in (source, destination))
        source_format = _format_of(source)
        if target.is_relative_to(source):
            raise InputError("reshard.inside_source", path=target)
        if target.exists() and (not target.is_dir() or any(target.iterdir()) or os.path.ismount(target)):
            raise InputError("reshard.exists", path=target)
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError) as error:  # the last two for an unknown ~user and a null character
        raise InputError("reshard.bad_path", reason=error) from error
    if experts and (source_format, to) != ("hf", "hf"):
        raise InputError("reshard.experts_need_hf")
    return Request(source, source_format, target, to, shards, experts)


def _format_of(folder: Path) -> Format:
    if not folder.exists():
        raise InputError("file.missing", path=folder)
    if folder.is_dir() and any(folder.glob("consolidated.*.pth")):
        return "meta"
    if (folder / CONFIG).exists():
        return "hf"
    if (folder / PARAMS).exists():
        return "meta"
    is_adapter = (folder / "adapter_config.json").exists()
    raise InputError("reshard.adapter" if is_adapter else "reshard.not_checkpoint", path=folder)


class ReshardJob:
    def __init__(self, request: Request) -> None:
        self.target = request.target
        #: From 0 to 1, once the source has been checked.
        self.share: float | None = None
        self.notices: list[Message] = []
        self.failure: ExplainedError | None = None
        self._written = False
        self.child = Child("tuneboard.resharding.worker", workspace.cache() / "reshard.log", self._note)
        paths = {"source": str(request.source), "destination": str(request.target)}
        self.child.send(**paths, to=request.to, shards=request.shards, experts=request.experts)

    @property
    def status(self) -> str:
        if self.child.alive:
            return "running"
        if self.failure:
            return "failed"
        # The folder is the proof: an abort may come just after it was put in place.
        return "finished" if self._written else "aborted"

    def abort(self) -> None:
        if self.child.alive:
            self.child.end()

    def _note(self, event: Event) -> None:
        match event:
            case {"share": share}:
                self.share = share
            case {"notices": notices}:
                self.notices = [Message.from_json(notice) for notice in notices]
            case {"ended": failure}:
                self.failure, self._written = failure, any(self.target.glob("*"))
                remove_dead_drafts(self.target)
