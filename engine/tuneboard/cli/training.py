"""train, demo and resume."""

import argparse
from typing import Any

from tuneboard.cli.following import follow
from tuneboard.cli.joining import join_larger_job
from tuneboard.cli.parsing import Parser
from tuneboard.cli.terminal import tell
from tuneboard.config.arguments import config_file
from tuneboard.config.llamafactory.keys import review
from tuneboard.config.presets import over_preset
from tuneboard.config.scaling import under_torchrun
from tuneboard.messages import InputError
from tuneboard.runs import starting, store, submit, sweep
from tuneboard.runs.run import Run
from tuneboard_locales import translate


def train(words: list[str]) -> int:
    options, values = _parser("train").parse_with_settings(words)
    return _start(values, options)


def demo(words: list[str]) -> int:
    options, values = _parser("demo").parse_with_settings(words)
    return _start(over_preset(values), options)


def resume(words: list[str]) -> int:
    parser = Parser("resume", takes_settings=True)
    parser.add_run()
    parser.add_switch("detach")
    options, changes = parser.parse_with_settings(words)
    if (status := join_larger_job(changes, options.run)) is not None:
        return status
    run = store.find_run(options.run)
    submit.resume(run, changes)
    tell(review(changes).notices())
    return _report([run], options.detach)


def _parser(command: str) -> Parser:
    parser = Parser(command, takes_settings=True)
    parser.add_switch("detach")
    parser.add_argument("--sweep", metavar="LISTS", help=translate("option.sweep"))
    return parser


def _start(values: dict[str, Any], options: argparse.Namespace) -> int:
    if options.sweep and under_torchrun():
        raise InputError("setting.either", first="torchrun", second="--sweep")
    if (status := join_larger_job(values)) is not None:
        return status
    config = config_file(options.rest)
    if options.sweep:
        lists = sweep.parse_sweep(options.sweep)
        runs = sweep.submit_grid(sweep.grid(starting.beside_own_record(values, config), lists))
    else:
        runs = [starting.start(values, config)]
    tell(review(values).notices())
    return _report(runs, options.detach)


def _report(runs: list[Run], detach: bool) -> int:
    if detach:
        print(*(run.path for run in runs), sep="\n")
        return 0
    return follow(runs)
