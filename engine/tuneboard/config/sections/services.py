"""Where models come from, and who else hears of a run."""

from typing import Literal

from tuneboard.config.fields import Names
from tuneboard.config.sections.base import Section


class ServicesSection(Section):
    hub_name: Literal["auto", "huggingface", "modelscope", "openmind"] = "auto"
    model_revision: str = "main"
    cache_dir: str | None = None
    report_to: Names = ()
    run_name: str | None = None
