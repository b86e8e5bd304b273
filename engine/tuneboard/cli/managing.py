"""runs, stop and abort."""

import json

from tuneboard.cli.parsing import Parser
from tuneboard.runs import control, store
from tuneboard.runs.run import ACTIVE, Run
from tuneboard.runs.summary import Summary, summarize_all
from tuneboard_locales import translate


def runs(words: list[str]) -> int:
    parser = Parser("runs")
    parser.add_switch("json")
    as_json = parser.parse_args(words).json
    listed = [_describe(summary) for summary in summarize_all()]
    if as_json:
        print(json.dumps(listed, indent=2))
    elif not listed:
        print(translate("runs.none"))
    else:
        width = max(len(str(run["name"])) for run in listed)
        for run in listed:
            steps = f"{run['current_steps']}/{run['total_steps']}"
            print(f"{run['name']:<{width}}  {run['status']:<11}  {steps:>13}  {run['path']}")
    return 0


def stop(words: list[str]) -> int:
    run = _chosen_run("stop", words)
    control.request_stop(run)
    return _say(run, control.wait(run).status)


def abort(words: list[str]) -> int:
    run = _chosen_run("abort", words)
    return _say(run, control.abort(run).status)


def _chosen_run(command: str, words: list[str]) -> Run:
    parser = Parser(command)
    parser.add_run()
    return store.find_run(parser.parse_args(words).run)


def _say(run: Run, status: str) -> int:
    print(translate(f"cli.ended.{status}", path=run.path))
    return 0


def _describe(summary: Summary) -> dict[str, object]:
    return {
        "name": summary.run.name,
        "path": str(summary.run.path),
        "status": summary.state.status,
        "current_steps": summary.progress.current_steps,
        "total_steps": summary.progress.total_steps,
        "pid": summary.state.pid if summary.state.status in ACTIVE else None,
    }
