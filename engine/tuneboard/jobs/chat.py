"""Manages the dashboard's child process that holds a model for chatting."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tuneboard.config import workspace
from tuneboard.config.inference_options import Sampling
from tuneboard.launch.child import Child, Event
from tuneboard.messages import InputError, Message
from tuneboard.runs.trained import Trained

IDLE_SECONDS = 600.0


@dataclass
class Reply:
    """An answer, which grows while the model writes. Both dicts have the keys `tuned` and `base`, or one of them."""

    texts: dict[str, str]
    #: Each side's finish reason (stop, length or stopped), once that side has ended.
    endings: dict[str, str] = field(default_factory=dict)
    problem: Message | None = None
    done: bool = False
    #: Previews of what was attached to the question.
    pictures: list[dict[str, Any]] = field(default_factory=list)


class ChatSession:
    """Starts the child with the first question. The child exits by itself when it is idle or a run needs its device."""

    def __init__(self, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._loaded_from: object = None
        self._reply = Reply({}, done=True)
        self.child: Child | None = None
        self.name = ""
        #: Where the model is, once it has loaded.
        self.device: str | None = None
        #: The system prompt that the model gets when a chat has none.
        self.system: str | None = None
        #: Why the process ended by itself.
        self.exit_reason: Message | None = None

    @property
    def alive(self) -> bool:
        return bool(self.child and self.child.alive)

    @property
    def answering(self) -> bool:
        return not self._reply.done

    def ask(
        self, trained: Trained, devices: Sequence[str], chats: Mapping[str, list[dict[str, Any]]], sampling: Sampling
    ) -> Reply:
        """Start an answer, loading the model if need be. `chats` has each side's own conversation."""
        with self._lock:
            if self.answering:
                raise InputError("chat.busy")
            # A run that was resumed or overwritten has other weights in the same folder.
            source = (trained.folder, trained.run.recorded_state().run_id, tuple(devices))
            if self.child and source != self._loaded_from:
                self.child.end()
            reply = self._reply = Reply(dict.fromkeys(chats, ""))
            if not (self.child and self.child.alive):
                self._loaded_from, self.name = source, trained.name
                self.device = self.exit_reason = None
                self.child = Child("tuneboard.serving.worker", workspace.cache() / "chat.log", self._on_event)
                self.child.send(trained=trained.to_json(), devices=list(devices), idle_seconds=self._idle_seconds)
            self.child.send(chats=chats, sampling=sampling.model_dump(include=set(Sampling.model_fields)))
            return reply

    def stop(self) -> None:
        if self.child and self.answering:
            if self.device:
                self.child.send(stop=True)
            else:  # The child is still loading, and reads no request until that is done.
                self.unload()

    def unload(self) -> None:
        with self._lock:
            if self.child:
                self.child.end()
            self.exit_reason = None

    def _on_event(self, event: Event) -> None:
        reply = self._reply
        match event:
            case {"loaded_on": device, "system": system}:
                self.device, self.system = device, system
            case {"side": side, "text": text}:
                reply.texts[side] += text
            case {"side": side, "ending": ending}:
                reply.endings[side] = ending
            case {"pictures": pictures}:
                reply.pictures = pictures
            case {"answered": problem}:
                reply.problem = Message.from_json(problem) if problem else None
                reply.done = True
            case {"leaving": reason}:
                self.exit_reason = Message.from_json(reason)
            case {"ended": failure}:
                self.device = None
                if not reply.done:
                    reply.endings = {**dict.fromkeys(reply.texts, "stopped"), **reply.endings}
                    reply.problem = failure.message if failure else self.exit_reason
                    reply.done = True
                elif failure:
                    self.exit_reason = failure.message
