"""The `tuneboard` command. Each subcommand parses its words, calls `jobs`, and returns the exit status."""

import importlib
import sys
from collections.abc import Sequence

from tuneboard.config.workspace import explaining_storage_errors
from tuneboard.messages import ExplainedError, InputError
from tuneboard_locales import translate

#: Each command's module, which is imported only when it is called and has a function of the command's name.
COMMANDS = {
    "webui": "manage",
    "demo": "train",
    "train": "train",
    "check": "check",
    "reward": "reward",
    "config": "manage",
    "runs": "manage",
    "stop": "manage",
    "abort": "manage",
    "resume": "train",
    "eval": "inference",
    "predict": "inference",
    "synthesize": "synthesize",
    "review": "review",
    "chat": "inference",
    "serve": "inference",
    "export": "convert",
    "reshard": "convert",
    "expand": "convert",
    "doctor": "doctor",
}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with explaining_storage_errors():
            return _dispatch(words)
    except ExplainedError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 1


def _dispatch(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"], ["help"]):
        listing = "\n".join(f"  {name:<10} {translate(f'command.{name}')}" for name in COMMANDS)
        print(translate("cli.help", commands=listing))
        return 0
    if words[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"tuneboard {version('tuneboard')}")
        return 0
    name = words.pop(0) if words and not words[0].startswith("-") else "webui"
    if name not in COMMANDS:
        raise InputError("cli.unknown_command", name=name, commands=", ".join(COMMANDS))
    command = getattr(importlib.import_module(f"{__name__}.{COMMANDS[name]}"), name)
    return int(command(words))
