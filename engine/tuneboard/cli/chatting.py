"""chat and serve."""

import contextlib
import os
import sys
import threading
import time

from tuneboard.chat.listening import API_KEY_VARIABLE, listen
from tuneboard.cli.run_options import parse_run_options
from tuneboard.cli.terminal import sigterm_as_ctrl_c
from tuneboard.config.shipping import ChatOptions, Options, ServeOptions
from tuneboard.runs.borrowing import borrow, waiting_for
from tuneboard.runs.trained import Trained
from tuneboard_locales import translate

_LOOK_EVERY_SECONDS = 3.0


def chat(words: list[str]) -> int:
    trained, options = _parse("chat", ChatOptions, words)
    chosen = options.devices or trained.base.devices
    with borrow(chosen, "chat", trained.name) as device:
        from tuneboard.chat.model import ChatModel
        from tuneboard.chat.terminal import converse

        threading.Thread(target=_mention_waiting_runs, args=(device,), daemon=True).start()
        return converse(ChatModel(trained, chosen), options)


def serve(words: list[str]) -> int:
    trained, options = _parse("serve", ServeOptions, words)
    chosen = options.devices or trained.base.devices
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    with listen(options.host, options.port, api_key) as listener, borrow(chosen, "serve", trained.name) as device:
        import uvicorn

        from tuneboard.chat.api import build_api
        from tuneboard.chat.model import ChatModel

        threading.Thread(target=_mention_waiting_runs, args=(device,), daemon=True).start()
        app = build_api(ChatModel(trained, chosen), api_key)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))
        host = f"[{options.host}]" if ":" in options.host else options.host
        # uvicorn shuts down, then raises the signal again.
        with sigterm_as_ctrl_c(), contextlib.suppress(KeyboardInterrupt):
            url = f"http://{host}:{listener.getsockname()[1]}/v1"
            print(translate("api.ready", name=trained.name, url=url), flush=True)
            server.run([listener])
    return 0


def _parse(command: str, kind: type[Options], words: list[str]) -> tuple[Trained, Options]:
    trained, options = parse_run_options(command, kind, words)
    trained.require_writing(command)
    return trained, options


def _mention_waiting_runs(device: str) -> None:
    """Only the user can end this command, so they must hear that it is in the way."""
    earlier = mentioned = None
    while True:
        time.sleep(_LOOK_EVERY_SECONDS)
        waiting = waiting_for(device)
        if waiting and waiting == earlier and waiting != mentioned:
            print(translate("borrowing.in_the_way", name=waiting.name), file=sys.stderr)
            mentioned = waiting
        earlier = waiting
