"""A command's own options, and the settings that follow them."""

import argparse
from typing import Any, NoReturn

from tuneboard.config.arguments import parse_arguments
from tuneboard.config.resolve import anchor_paths
from tuneboard.config.schema import SECTIONS
from tuneboard.messages import InputError
from tuneboard_locales import translate


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, takes_settings: bool = False) -> None:
        super().__init__(
            prog=f"tuneboard {command}",
            description=translate(f"command.{command}"),
            epilog=_settings_help() if takes_settings else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def add_run(self) -> None:
        self.add_argument("run", metavar="RUN", help=translate("option.run"))

    def add_switch(self, name: str) -> None:
        self.add_argument(f"--{name}", action="store_true", help=translate(f"option.{name}"))

    def parse_with_settings(self, words: list[str]) -> tuple[argparse.Namespace, dict[str, Any]]:
        options, rest = self.parse_known_args(words)
        options.rest = rest
        return options, anchor_paths(parse_arguments(rest))

    def error(self, message: str) -> NoReturn:
        raise InputError("cli.usage", command=self.prog, reason=message)


def _settings_help() -> str:
    keys = (key for section in SECTIONS.values() for key in section.model_fields)
    return translate(
        "cli.settings_help", settings="\n".join(f"  --{k:<29}{translate(f'field.{k}.label')}" for k in keys)
    )
