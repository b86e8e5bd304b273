"""config."""

import json

import yaml

from tuneboard.cli.parsing import Parser
from tuneboard.config.resolve import resolve
from tuneboard.config.values import to_settings, to_values, unknown_keys, without_effect
from tuneboard.messages import InputError, Message


def config(words: list[str]) -> int:
    parser = Parser("config", takes_settings=True)
    parser.add_switch("json")
    options, given = parser.parse_with_settings(words)
    unknown = unknown_keys(given)
    unsupported = {key: Message("setting.unknown", key=key, hint=hint).text() for key, hint in unknown.items()}
    settings = to_settings({key: value for key, value in given.items() if key not in unknown})
    values = to_values(resolve(settings))
    ignored = {key: message.text() for key, message in without_effect(settings).items()}
    if options.json:
        print(json.dumps({"settings": values, "ignored": ignored, "unsupported": unsupported}, indent=2))
    elif not unsupported:
        print(yaml.safe_dump(values, sort_keys=False, allow_unicode=True), end="")
        print(*(f"# {reason}\n" for reason in ignored.values()), sep="", end="")
    if unsupported:
        raise InputError("verbatim", text="\n".join(unsupported.values()))
    return 0
