"""Exports or expands a model, or reshards a checkpoint, into the workspace's exports/ folder, one at a time.

The views hold no state. They read the job's folder, so a reloaded or restarted page finds the job again.
"""

import threading
from typing import Any, get_args

from tuneboard.config import workspace
from tuneboard.config.inference_options import (
    FORMAT_OF,
    ExpandOptions,
    ExportDtype,
    ExportFormat,
    ExportOptions,
    GgufType,
    to_options,
)
from tuneboard.jobs.conversions import latest_job, submit_expansion, submit_export, submit_reshard
from tuneboard.messages import InputError
from tuneboard.runs.conversions import Experts, Format, check_reshard
from tuneboard.runs.kinds import EXPAND, EXPORT, RESHARD
from tuneboard_webui import paths
from tuneboard_webui.components.model_view import ModelView
from tuneboard_webui.components.view import Call, action

_REFRESH_SECONDS = 0.5
#: The notices that are shown as warnings.
_WARNINGS = (
    *("export.training_lost", "export.training_unmeasured", "export.audience_public"),
    *("export.needs_quantized_base", "export.needs_rope", "expand.normalized_output"),
)


class ConversionView(ModelView):
    #: The kind of job, which is also the section of its texts.
    kind = ""

    def __init__(self) -> None:
        self._starting = threading.Lock()

    def submit(self, call: Call) -> None:
        raise NotImplementedError

    def context(self, call: Call) -> dict[str, Any]:
        job = latest_job(self.kind)
        call.draw_again(_REFRESH_SECONDS if job and job.is_active else 5)
        written = sorted(job.conversion.target.glob("*")) if job and job.is_written else []
        files = [(path.name, path.lstat().st_size) for path in written]
        return super().context(call) | {"kind": self.kind, "job": job, "files": files, "warnings": _WARNINGS}

    @action
    def start(self, call: Call) -> None:
        with self._starting:
            job = latest_job(self.kind)
            if job and job.is_active:
                raise InputError(f"{self.kind}.busy")
            self.submit(call)

    @action
    def abort(self, call: Call) -> None:
        job = latest_job(self.kind)
        if job and job.is_active:
            job.abort()


class ExportView(ConversionView):
    template, kind = "export.html", EXPORT
    field_names = tuple(ExportOptions.model_fields)

    def context(self, call: Call) -> dict[str, Any]:
        choices = {"formats": get_args(ExportFormat), "dtypes": get_args(ExportDtype), "gguf_types": get_args(GgufType)}
        return super().context(call) | choices | {"defaults": ExportOptions()}

    def submit(self, call: Call) -> None:
        chosen = call.value("export_format", ExportOptions().export_format)
        shown = [key for key in self.field_names if FORMAT_OF.get(key, chosen) == chosen]
        options, trained = to_options(ExportOptions, call.given(shown)), self.trained(call)
        name = (options.export_dir or "").strip()
        name = name or paths.free_export_name(f"{trained.name.replace('/', '-')}-{options.export_format}")
        submit_export(trained, options.model_copy(update={"export_dir": str(paths.in_exports(name))}))


class ReshardView(ConversionView):
    template, kind = "reshard.html", RESHARD

    def context(self, call: Call) -> dict[str, Any]:
        return super().context(call) | {"formats": get_args(Format), "experts": get_args(Experts)}

    def submit(self, call: Call) -> None:
        shards, name = call.value("shards").strip(), call.value("name").strip()
        to: Any = call.value("to", "meta")  # `check_reshard` refuses any other than its choices.
        if shards and not (shards.isdecimal() and len(shards) < 10):
            raise InputError("reshard.bad_shards", value=shards)
        folder = workspace.locate(self.required_name(call))
        target = paths.in_exports(name or f"{folder.name}-{to}{shards}")
        experts: Any = call.value("experts") if to == "hf" else ""
        submit_reshard(check_reshard(folder, target, to, int(shards) if shards else None, experts or None))


class ExpandView(ConversionView):
    template, kind = "expand.html", EXPAND
    field_names = ("num_expand",)

    def submit(self, call: Call) -> None:
        trained = self.trained(call)
        name = call.value("name").strip() or paths.free_export_name(f"{trained.name.rpartition('/')[2]}-pro")
        values = call.given(self.field_names) | {"output_dir": str(paths.in_exports(name))}
        submit_expansion(trained, to_options(ExpandOptions, values))
