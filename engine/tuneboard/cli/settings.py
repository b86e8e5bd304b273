"""config."""

import json

import yaml

from tuneboard.cli.parsing import Parser
from tuneboard.config.llamafactory.keys import review
from tuneboard.config.resolve import resolve
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_values, validate, without_effect
from tuneboard.messages import InputError


def config(words: list[str]) -> int:
    parser = Parser("config", takes_settings=True)
    parser.add_switch("json")
    options, given = parser.parse_with_settings(words)
    found = review(given)
    try:
        settings = validate(Settings, found.values)
    except InputError:
        found.require_supported()  # what is left may be wrong only because something was refused
        raise
    values = to_values(resolve(settings))
    reasons = {
        "translated": found.translated,
        "ignored": found.ignored | without_effect(settings),
        "unsupported": found.unsupported,
    }
    if options.json:
        texts = {kind: {key: message.text() for key, message in own.items()} for kind, own in reasons.items()}
        print(json.dumps({"settings": values, **texts}, indent=2))
    elif not found.unsupported:
        print(yaml.safe_dump(values, sort_keys=False, allow_unicode=True), end="")
        print(*(f"# {reason}\n" for own in reasons.values() for reason in own.values()), sep="", end="")
    found.require_supported()
    return 0
