"""`RUN [--key value | key=value]...`, for the commands that use a trained run."""

from itertools import pairwise

from tuneboard.cli.parsing import Parser
from tuneboard.config.arguments import parse_arguments
from tuneboard.config.shipping import Options, to_options
from tuneboard.messages import InputError
from tuneboard.runs import store
from tuneboard.runs.trained import Trained
from tuneboard_locales import translate


def parse_run_options(command: str, kind: type[Options], words: list[str]) -> tuple[Trained, Options]:
    parser = Parser(command)
    parser.add_run()
    listing = "\n".join(f"  --{key:<21}{translate(f'run_option.{key}.help')}" for key in kind.model_fields)
    parser.epilog = translate("run_option.listing", options=listing)
    parsed, rest = parser.parse_known_args(words)
    if words[0] != parsed.run:  # or an option's value would be taken for the run
        parser.error(translate("run_option.run_first"))
    for place, (word, following) in enumerate(pairwise([*rest, "--"])):
        field = kind.model_fields.get(word[2:]) if word.startswith("--") else None
        if field and field.annotation is bool and "=" in following:
            rest[place] += "=true"  # what follows is the next option, not this one's value
        elif field and field.annotation is not bool and following.startswith("--"):
            raise InputError("setting.no_value", key=word[2:])
    options = to_options(kind, parse_arguments(rest))
    return Trained.of(store.find_run(parsed.run)), options
