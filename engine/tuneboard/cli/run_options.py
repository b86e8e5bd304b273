"""`RUN [--key value | key=value]...` or `SETTINGS`, for the commands that use a trained model."""

from itertools import pairwise

from tuneboard.cli.parsing import Parser, starts_with_run
from tuneboard.cli.terminal import tell
from tuneboard.config.arguments import parse_arguments
from tuneboard.config.resolve import anchor_paths
from tuneboard.config.shipping import Options
from tuneboard.messages import InputError
from tuneboard.runs import starting
from tuneboard.runs.trained import Trained
from tuneboard_locales import translate


def parse_run_options(command: str, kind: type[Options], words: list[str]) -> tuple[Trained, Options]:
    parser = Parser(command)
    parser.take_run_or_settings("option.trained")
    listing = "\n".join(f"  --{key:<21}{translate(f'run_option.{key}.help')}" for key in kind.model_fields)
    parser.epilog = translate("run_option.listing", options=listing)
    rest = parser.parse_known_args(words)[1]
    name = rest.pop(0) if starts_with_run(rest) else None
    for place, (word, following) in enumerate(pairwise([*rest, "--"])):
        field = kind.model_fields.get(word[2:]) if word.startswith("--") else None
        if field and field.annotation is bool and "=" in following:
            rest[place] += "=true"  # what follows is the next option, not this one's value
        elif field and field.annotation is not bool and following.startswith("--"):
            raise InputError("setting.no_value", key=word[2:])
    if not name and words and words[0].startswith("--") and not any("model_name_or_path" in word for word in words):
        parser.error(translate("run_option.run_first"))
    values = parse_arguments(rest)
    chosen = starting.model_and_options(name, values if name else anchor_paths(values), kind)
    tell([] if name else starting.review_for_model(values, kind).notices())
    return chosen
