"""export."""

import signal
import sys

from tuneboard.cli.run_options import parse_run_options
from tuneboard.config.shipping import ExportOptions
from tuneboard.messages import ExplainedError
from tuneboard.runs.exports import ExportJob
from tuneboard_locales import translate


def export(words: list[str]) -> int:
    trained, options = parse_run_options("export", ExportOptions, words)
    job = ExportJob(trained, options, lambda message: print(message, file=sys.stderr))
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        job.child.wait()
    except KeyboardInterrupt:
        job.abort()
    finally:
        signal.signal(signal.SIGTERM, before)
    if job.written:
        print(translate("export.done", name=job.name, path=job.target))
    if job.aborted:
        raise ExplainedError("export.upload_aborted" if job.written else "export.aborted")
    if job.failure:
        raise job.failure
    return 0
