"""Asks for the pre-flight that the Train and the Datasets tab show."""

from dataclasses import dataclass, field
from typing import Any

from tuneboard.config import user
from tuneboard.config.schema import Settings
from tuneboard.jobs.preflight import Findings, Preflights
from tuneboard.messages import Message
from tuneboard.runs.preflight_report import ListedProblem, ShownExample
from tuneboard_webui.components.view import SOON_SECONDS, Call

#: These would be about the sample's small size, and not about the data.
_ONLY_OF_THE_SAMPLE = ("preflight.few_steps", "account.held_out_is_cut", "account.mixing_leaves_out")


@dataclass
class ShownCheck:
    findings: Findings = field(default_factory=Findings)
    example: ShownExample | None = None
    #: The problem whose row is open, and that row once it is read.
    problem: ListedProblem | None = None
    row: dict[str, Any] | None = None
    #: With this as `whole` in the address, these datasets are read to their end, however large they are.
    datasets: str = ""
    #: Whether any of this is still to come.
    is_waiting: bool = False

    @property
    def warnings(self) -> list[Message]:
        found = self.findings.report.warnings if self.findings.report else []
        return [each for each in found if not (self.findings.is_sample and each.key in _ONLY_OF_THE_SAMPLE)]


def shown_check(preflights: Preflights, call: Call, settings: Settings) -> ShownCheck:
    """Return the report so far, with the example and the problem row that the user has chosen."""
    settings = with_local_folder(settings)  # Findings are kept by the settings, and another folder has others.
    whole = call.value("@whole") == ",".join(settings.dataset)
    findings = preflights.check(call.page_id, settings, whole=whole)
    shown = ShownCheck(findings, findings.example, datasets=",".join(settings.dataset))
    waiting = findings.busy
    report = findings.report
    if report and not waiting and call.number("@example", 1) > 1:
        other = preflights.check(call.page_id, settings, call.number("@example"), whole)
        shown.example, waiting = other.example or shown.example, other.busy
    if report and not waiting:
        opened = call.value("@problem")
        shown.problem = next((each for each in report.problems if f"{each.row} {each.file}" == opened), None)
    if shown.problem:
        read = preflights.rows(call.page_id, settings, shown.problem.row - 1, 1, shown.problem.file)
        shown.row, waiting = next(iter(read.page.rows), None) if read.page else None, read.busy
    shown.is_waiting = waiting
    if waiting:
        call.draw_again(SOON_SECONDS if not findings.is_sample else 4 * SOON_SECONDS)
    return shown


def with_local_folder(settings: Settings) -> Settings:
    """Return the settings with the folder that the user has chosen for their model, if there is one."""
    folder = user.path_override(settings.model_name_or_path)
    return settings.model_copy(update={"model_name_or_path": folder}) if folder else settings
