"""The command `synthesize`, which has a teacher write a dataset."""

import sys

from tuneboard.cli.parsing import Parser
from tuneboard.cli.terminal import follow_or_detach
from tuneboard.jobs import submit
from tuneboard.jobs.follow import print_notices
from tuneboard.jobs.prediction import anchor_output
from tuneboard.jobs.synthesis import (
    OPTIONS,
    SynthesisJob,
    anchor_documents,
    leaving_notices,
    plan_synthesis,
    submit_synthesis,
)
from tuneboard_locales import translate


def synthesize(words: list[str]) -> int:
    parser = Parser("synthesize")
    parser.add_switch("detach")
    parser.add_argument("--yes", action="store_true", help=translate("synthesis_option.agree"))
    keys = ("teacher_model", "dataset", *OPTIONS, "reward_funcs", "val_size", "max_samples")
    listing = "\n".join(f"  --{key:<23}{translate(f'synthesis_option.{key}')}" for key in keys)
    parser.epilog = translate("run_option.listing", options=listing)
    options, values = parser.parse_with_settings(words)
    settings, plan = plan_synthesis(anchor_output(anchor_documents(values)))
    leaving = leaving_notices(settings, plan)
    print_notices(leaving)
    asks = sys.stdin.isatty() and sys.stderr.isatty() and not (options.yes or options.detach or plan.preview)
    if asks and leaving and not _agrees():
        return 0
    job = submit_synthesis(settings, plan.model_copy(update={"preview": True}) if asks else plan)
    status = follow_or_detach([job.run], options.detach)
    if asks and SynthesisJob.read(job.run).awaits_approval and _agrees():
        submit.resume(job.run)
        return follow_or_detach([job.run], detach=False)
    return status


def _agrees() -> bool:
    print(translate("synthesis.go_on"), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
