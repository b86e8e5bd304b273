"""Chat with a model, beside its base. The model lives in a child process, and each browser tab has its conversation."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuneboard.config.inference_options import ChatOptions, to_options
from tuneboard.jobs.chat import ChatSession, Reply
from tuneboard.messages import Message
from tuneboard.runs.attachments import kind_of, user_turn
from tuneboard_webui import paths
from tuneboard_webui.components.model_view import ModelView
from tuneboard_webui.components.view import FOLLOW_SECONDS, SOON_SECONDS, Call, action

_KEPT_CONVERSATIONS = 32
_OPTIONS = (
    "default_system",
    "temperature",
    "top_p",
    "top_k",
    "repetition_penalty",
    "max_new_tokens",
    "seed",
    "devices",
)


@dataclass
class Round:
    question: str
    files: list[Path]
    reply: Reply

    @property
    def is_unanswered(self) -> bool:
        reply = self.reply
        has_failed = reply.problem or reply.endings.get("tuned") == "stopped"
        return reply.done and bool(has_failed) and not any(reply.texts.values())


@dataclass
class Conversation:
    model: str
    rounds: list[Round] = field(default_factory=list)
    #: The files that go with the next message.
    attached: list[Path] = field(default_factory=list)
    #: False for a plain model, which has nothing to be compared with.
    has_base: bool = True
    used: float = 0.0


class ChatView(ModelView):
    template = "chat.html"
    field_names = _OPTIONS

    def __init__(self) -> None:
        self._session = ChatSession()
        self._conversations: dict[str, Conversation] = {}

    def context(self, call: Call) -> dict[str, Any]:
        conversation, session = self._conversation(call), self._session
        rounds = conversation.rounds
        if rounds and rounds[-1].is_unanswered:
            # The question goes back into the box. Its files do not, since they may be the reason.
            unanswered = rounds.pop()
            call.fields["message"] = call.value("message") or unanswered.question
            call.tell(unanswered.reply.problem, "error")
        is_writing = bool(rounds) and not rounds[-1].reply.done
        if session.alive or is_writing:
            call.draw_again(SOON_SECONDS if is_writing else FOLLOW_SECONDS)
        compares = call.value("compare", "true") == "true" and conversation.has_base
        return super().context(call) | {
            "conversation": conversation,
            "sides": ("base", "tuned") if compares else ("tuned",),
            "is_writing": is_writing,
            "session": session,
            "status": self._status(),
            "defaults": ChatOptions(),
        }

    @action
    def send(self, call: Call) -> None:
        conversation, question = self._conversation(call), call.value("message").strip()
        if not question and not conversation.attached:
            return
        options, trained = to_options(ChatOptions, call.given(_OPTIONS)), self.trained(call)
        conversation.has_base = trained.has_base
        sides = ("tuned", "base") if call.value("compare", "true") == "true" and trained.has_base else ("tuned",)
        asked = _turn(question, conversation.attached)
        chats = {side: [*_history(options.default_system, conversation.rounds, side), asked] for side in sides}
        reply = self._session.ask(trained, options.devices, chats, options)
        conversation.rounds.append(Round(question, conversation.attached, reply))
        conversation.attached = []
        call.fields["message"] = ""

    @action
    def attach(self, call: Call) -> None:
        self._conversation(call).attached.append(paths.uploaded(call.argument))

    @action
    def stop(self, call: Call) -> None:
        self._session.stop()

    @action
    def clear(self, call: Call) -> None:
        self._conversations.pop(call.page_id, None)

    @action
    def unload(self, call: Call) -> None:
        self._session.unload()

    def _conversation(self, call: Call) -> Conversation:
        """Return this browser tab's conversation, which starts over with each model."""
        model, known = self.model_name(call), self._conversations
        conversation = known.get(call.page_id)
        if not conversation or (conversation.model != model and call.typing != "@model"):
            conversation = known[call.page_id] = Conversation(model)
        conversation.used = time.monotonic()
        if len(known) > _KEPT_CONVERSATIONS:
            known.pop(min(list(known.items()), key=lambda item: item[1].used)[0], None)
        return conversation

    def _status(self) -> Message:
        session = self._session
        if not session.alive:
            return session.exit_reason or Message("chat.not_loaded")
        if session.device:
            return Message("chat.loaded", name=session.name, device=session.device)
        return Message("chat.loading", name=session.name)


def _turn(question: str, files: list[Path]) -> dict[str, Any]:
    return user_turn(question, [(kind_of(path), path) for path in files])


def _history(system: str | None, rounds: list[Round], side: str) -> list[dict[str, Any]]:
    """Return one side's conversation, with its own answers. The base gets the tuned ones from before it was shown."""
    turns = [{"role": "system", "content": system}] if system else []
    for earlier in rounds:
        answer = earlier.reply.texts.get(side, earlier.reply.texts["tuned"])
        turns += [_turn(earlier.question, earlier.files), {"role": "assistant", "content": answer}]
    return turns
