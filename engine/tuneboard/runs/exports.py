"""Starting an export and following it. It runs in a child process, in a hidden folder that is renamed at the end."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import psutil

from tuneboard.config import workspace
from tuneboard.config.shipping import OWN_GGUF_TYPES, ExportOptions
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.runs.child import Child, Event
from tuneboard.runs.trained import Trained

QUANTIZER = "llama-quantize"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_DRAFT = ".export-draft-"


class ExportJob:
    def __init__(self, trained: Trained, options: ExportOptions, show: Callable[[Message], None] | None = None) -> None:
        self.name = trained.name
        self.target = check_export(trained, options)
        self.phase = "loading"
        #: What the comparison measured, and what else the user should know.
        self.notices: list[Message] = []
        #: True once the folder is in place. An upload can still fail after that.
        self.written = False
        self.failure: ExplainedError | None = None
        self.aborted = False
        self._show = show or (lambda _: None)
        self.child = Child("tuneboard.exporting.worker", workspace.cache() / "export.log", self._note)
        self.child.send(**trained.to_json(), options=options.model_dump())

    def abort(self) -> None:
        if self.child.alive:
            self.aborted = True
            self.child.end()

    def _note(self, event: Event) -> None:
        match event:
            case {"phase": phase}:
                self.phase = phase
                self._show(Message(f"export.phase.{phase}"))
            case {"notice": notice}:
                self.notices.append(Message.from_json(notice))
                self._show(self.notices[-1])
            case {"written": _}:
                self.written = True
            case {"ended": failure}:
                self.failure = failure
                remove_dead_drafts(self.target)


def check_export(trained: Trained, options: ExportOptions) -> Path:
    """All that can be refused without opening the model. Gives the folder to write."""
    if not options.export_dir:
        raise InputError("export.no_dir")
    if options.export_format == "adapter" and not (trained.uses_adapter and trained.folder.is_dir()):
        raise InputError("export.no_adapter", name=trained.name)
    if options.gguf_type not in OWN_GGUF_TYPES and not shutil.which(QUANTIZER):
        raise InputError("export.no_quantizer", type=options.gguf_type, program=QUANTIZER)
    if (repository := options.export_hub_model_id) and not _REPOSITORY.fullmatch(repository):
        raise InputError("export.bad_repository", name=repository)
    if repository and not os.environ.get("HF_TOKEN"):
        raise InputError("export.no_token")
    target = workspace.locate(options.export_dir).resolve()
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir()) or os.path.ismount(target)):
            raise InputError("export.exists", path=workspace.shorten(target))
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("export.cannot_create", path=target, reason=error.strerror) from error
    return target


def own_draft(target: Path) -> Path:
    return target.with_name(f"{_DRAFT}{os.getpid()}")


def remove_dead_drafts(target: Path) -> None:
    """What an export beside this one left when it was killed."""
    for draft in target.parent.glob(f"{_DRAFT}*"):
        if (pid := draft.name.removeprefix(_DRAFT)).isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(draft, ignore_errors=True)
