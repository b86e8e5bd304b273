"""The process that adds blocks to a model. Its supervisor starts it with the job's folder."""

from functools import partial

from tuneboard.config.model_spec import ModelSpec
from tuneboard.importing import heavy_imports
from tuneboard.launch.worker_host import host_conversion
from tuneboard.runs.conversions import Conversion
from tuneboard.runs.progress import Reporter


def _work(conversion: Conversion, reporter: Reporter) -> None:
    with heavy_imports():
        from tuneboard.hub.models import report_download
        from tuneboard.reshard.expansion import expand

    spec, num_expand = ModelSpec.from_json(conversion.arguments["spec"]), conversion.arguments["num_expand"]
    on_download, on_write = partial(report_download, reporter), partial(reporter.phase, "writing")
    for notice in expand(spec, conversion.target, num_expand, on_download, on_write):
        reporter.notice(notice)


if __name__ == "__main__":
    host_conversion(_work)
