"""export."""

from tuneboard.cli.run_options import parse_run_options
from tuneboard.cli.terminal import sigterm_as_ctrl_c, tell
from tuneboard.config.shipping import ExportOptions
from tuneboard.messages import ExplainedError
from tuneboard.runs.exports import ExportJob
from tuneboard_locales import translate


def export(words: list[str]) -> int:
    trained, options = parse_run_options("export", ExportOptions, words)
    job = ExportJob(trained, options, lambda message: tell([message]))
    with sigterm_as_ctrl_c():
        try:
            job.child.wait()
        except KeyboardInterrupt:
            job.abort()
    if job.written:
        print(translate("export.done", name=job.name, path=job.target))
    if job.aborted:
        raise ExplainedError("export.upload_aborted" if job.written else "export.aborted")
    if job.failure:
        raise job.failure
    return 0
