"""Where models come from, and who else hears of a run."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from tuneboard.config.fields import Names
from tuneboard.config.sections.base import Section
from tuneboard.messages import InputError

TRACKERS = ("tensorboard", "wandb", "mlflow")


def _check_trackers(names: tuple[str, ...]) -> tuple[str, ...]:
    if "none" in names:
        return ()
    for name in names:
        if name not in (*TRACKERS, "all"):
            raise InputError("tracker.unknown", name=name, known=", ".join(TRACKERS))
    return tuple(dict.fromkeys(names))


class ServicesSection(Section):
    hub_name: Literal["auto", "huggingface", "modelscope", "openmind"] = "auto"
    model_revision: str = "main"
    cache_dir: str | None = None
    report_to: Annotated[Names, AfterValidator(_check_trackers)] = ()
    run_name: str | None = None
