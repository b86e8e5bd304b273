"""train, demo and resume."""

from pathlib import Path
from typing import Any

from tuneboard.cli.following import follow
from tuneboard.cli.parsing import Parser
from tuneboard.config import workspace
from tuneboard.config.arguments import config_file
from tuneboard.config.presets import over_preset
from tuneboard.config.values import to_settings
from tuneboard.runs import store, submit, sweep
from tuneboard.runs.run import Run
from tuneboard_locales import translate


def train(words: list[str]) -> int:
    options, values = _parser("train").parse_with_settings(words)
    if _is_own_record(config_file(options.rest), values):
        del values["output_dir"]  # training from a run's record repeats the run beside it
    return _start(values, options.sweep, options.detach)


def demo(words: list[str]) -> int:
    options, values = _parser("demo").parse_with_settings(words)
    return _start(over_preset(values), options.sweep, options.detach)


def resume(words: list[str]) -> int:
    parser = Parser("resume", takes_settings=True)
    parser.add_run()
    parser.add_switch("detach")
    options, changes = parser.parse_with_settings(words)
    run = store.find_run(options.run)
    submit.resume(run, changes)
    return _report([run], options.detach)


def _parser(command: str) -> Parser:
    parser = Parser(command, takes_settings=True)
    parser.add_switch("detach")
    parser.add_argument("--sweep", metavar="LISTS", help=translate("option.sweep"))
    return parser


def _is_own_record(config: Path | None, values: dict[str, Any]) -> bool:
    folder = values.get("output_dir")
    if not config or not isinstance(folder, str) or to_settings(values).overwrite_output_dir:
        return False
    return config.resolve() == Run(workspace.locate(folder)).settings_file.resolve()


def _start(values: dict[str, Any], lists: str | None, detach: bool) -> int:
    if lists:
        return _report(sweep.submit_grid(sweep.grid(values, sweep.parse_sweep(lists))), detach)
    return _report([submit.submit(to_settings(values))], detach)


def _report(runs: list[Run], detach: bool) -> int:
    if detach:
        print(*(run.path for run in runs), sep="\n")
        return 0
    return follow(runs)
