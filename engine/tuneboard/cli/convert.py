"""The commands `export`, `reshard` and `expand`."""

import sys
from typing import get_args

from tuneboard.cli.parsing import Parser, parse_run_options
from tuneboard.cli.terminal import sigterm_as_ctrl_c
from tuneboard.config.inference_options import ExpandOptions, ExportOptions
from tuneboard.jobs.conversions import ConversionJob, submit_expansion, submit_export, submit_reshard
from tuneboard.jobs.follow import ConversionInterrupted, follow_conversion
from tuneboard.runs.conversions import Experts, Format, check_reshard
from tuneboard_locales import translate


def export(words: list[str]) -> int:
    trained, options = parse_run_options("export", ExportOptions, words)
    return _follow(submit_export(trained, options), "export.done", name=trained.name)


def reshard(words: list[str]) -> int:
    parser = Parser("reshard")
    parser.add_argument("source", metavar="SRC", help=translate("reshard.source.help"))
    parser.add_argument("destination", metavar="DST", help=translate("reshard.destination_help"))
    parser.add_argument("--to", required=True, choices=get_args(Format), help=translate("reshard.to.help"))
    parser.add_argument("--shards", type=int, metavar="N", help=translate("reshard.shards.help"))
    parser.add_argument("--experts", choices=get_args(Experts), help=translate("reshard.experts.help"))
    request = check_reshard(**vars(parser.parse_args(words)))
    return _follow(submit_reshard(request), "reshard.done")


def expand(words: list[str]) -> int:
    return _follow(submit_expansion(*parse_run_options("expand", ExpandOptions, words)), "reshard.done")


def _follow(job: ConversionJob, done_key: str, **values: str) -> int:
    """Show the job until it ends, say how it ended, and return the exit status. Ctrl-C or SIGTERM aborts it."""
    try:
        with sigterm_as_ctrl_c():
            job = follow_conversion(job)
    except ConversionInterrupted as interruption:
        job = interruption.job
    if job.is_written:
        print(translate(done_key, path=job.conversion.target, **values))
    problem = job.problem()
    if problem is None:
        return 0
    print(problem, file=sys.stderr)
    return job.state.exit_code or 1
