"""Chat on standard input and output. When they are pipes, the output holds only the answers."""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from tuneboard.config.inference_options import ChatOptions
from tuneboard.data.records import Turn
from tuneboard.messages import ExplainedError
from tuneboard.runs.attachments import user_turn
from tuneboard.serving.chat_model import Answer, ChatModel
from tuneboard_locales import translate

# A model's output must not be able to steer the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ATTACH_COMMAND = re.compile(r"/(image|video|audio)\s+(['\"]?)(.+)\2")


def converse(model: ChatModel, options: ChatOptions) -> int:
    """Chat until the input ends, and return the exit status. In a script, the first failed message sets it."""
    system = options.default_system or model.system
    empty_chat = [{"role": "system", "content": system}] if system else []
    sides = ("tuned", "base") if options.compare else ("tuned",)
    chats: dict[str, list[Turn]] = dict.fromkeys(sides, empty_chat)
    status = 0
    print(translate("chat.terminal_ready", name=model.trained.name), file=sys.stderr)
    if system and not options.default_system:
        print(_CONTROL_CHARACTERS.sub("", translate("chat.own_system", text=system)), file=sys.stderr)
    if model.takes_media:
        print(translate("chat.terminal_media"), file=sys.stderr)
    attachments: list[tuple[str, Path]] = []
    for line in _lines():
        if line == "clear":
            chats, attachments = dict.fromkeys(sides, empty_chat), []
            continue
        command = _ATTACH_COMMAND.fullmatch(line)
        if command and model.takes_media:
            kind, _, path = command.groups()
            attachments.append((kind, Path(os.path.expanduser(path))))  # noqa: PTH111 - never raises
            continue
        asked = {side: [*chat, user_turn(line, attachments)] for side, chat in chats.items()}
        attachments = []
        try:
            answers = {side: _answer(model, chat, options, side) for side, chat in asked.items()}
        except ExplainedError as error:
            print(error, file=sys.stderr)
            status = status or error.exit_code
        else:
            chats = {side: [*asked[side], {"role": "assistant", "content": answers[side].text}] for side in sides}
    return 0 if sys.stdin.isatty() else status


def _lines() -> Iterator[str]:
    while True:
        try:
            line = input(translate("chat.terminal_prompt") if sys.stdin.isatty() else "").strip()
        except (EOFError, KeyboardInterrupt):
            return
        if line == "exit":
            return
        if line:
            yield line.encode(errors="replace").decode()


def _answer(model: ChatModel, chat: list[Turn], options: ChatOptions, side: str) -> Answer:
    """Print an answer as it is generated. Ctrl+C stops the answer, not the chat."""
    prompt = model.prompt(chat)
    if options.compare:
        _show(f"{translate(f'scores.{side}')}: ")
    interrupted = threading.Event()
    previous_handler = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        answer = model.answer(prompt, options, _show, interrupted.is_set, side)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        _show("\n")
    if answer.finish_reason != "stop":
        print(f"({translate(f'chat.ending.{answer.finish_reason}')})", file=sys.stderr)
    return answer


def _show(text: str) -> None:
    print(_CONTROL_CHARACTERS.sub("", text), end="", flush=True)
