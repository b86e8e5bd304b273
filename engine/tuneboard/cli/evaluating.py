"""eval."""

from pathlib import Path

from tuneboard.cli.following import follow
from tuneboard.cli.parsing import Parser
from tuneboard.config.arguments import config_file, parse_arguments
from tuneboard.config.resolve import anchor_paths
from tuneboard.runs.evaluation import OPTIONS, submit_evaluation
from tuneboard_locales import translate


def eval(words: list[str]) -> int:
    parser = Parser("eval", takes_settings=True)
    parser.usage = "%(prog)s [RUN] [SETTINGS] [options]"
    parser.description = f"{parser.description}\n\nRUN: {translate('option.eval_run')}"
    parser.add_switch("detach")
    parser.add_argument("--against", metavar="RUN", help=translate("option.against"))
    parser.add_argument("--forgetting_dataset", metavar="NAMES", help=translate("option.forgetting_dataset"))
    parser.add_argument("--temperature", metavar="T", help=translate("option.eval_temperature"))
    options, rest = parser.parse_known_args(words)
    name = rest.pop(0) if _starts_with_run(rest) else None
    flagged = {key: value for key in OPTIONS if (value := getattr(options, key)) is not None}
    values = anchor_paths({**parse_arguments(rest), **flagged})
    if second := values.get("forgetting_dataset"):
        values["forgetting_dataset"] = anchor_paths({"dataset": second})["dataset"]
    run = submit_evaluation(name, values)
    if options.detach:
        print(run.path)
        return 0
    return follow([run])


def _starts_with_run(words: list[str]) -> bool:
    if not words or words[0].startswith("--") or config_file(words):
        return False
    key, equals, _ = words[0].partition("=")
    return not (equals and key.replace("-", "_").isidentifier()) or (len(words[0]) < 255 and Path(words[0]).is_dir())
