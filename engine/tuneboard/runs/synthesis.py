"""The files of a synthesis, in which a teacher writes a dataset: what it was asked to do, and what came of it.

A synthesis is a run. Its `training_args.yaml` names the teacher, the input and the rewards, and the rest is in
`synthesis.json`.
"""

from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.endpoints import Address, is_endpoint
from tuneboard.config.inference_options import SynthesisOptions
from tuneboard.config.model_written import held_out_file
from tuneboard.config.schema import Settings
from tuneboard.messages import Message
from tuneboard.runs.outputs import OutputResult, file_stamp, stored_plan
from tuneboard.runs.run import Run

FORMAT_VERSION = 1
PREVIEW_ROWS = 5
_PLAN_FILE = "synthesis.json"


def read_plan(run: Run) -> SynthesisOptions:
    return SynthesisOptions(**stored_plan(run.path / _PLAN_FILE, FORMAT_VERSION))


def write_plan(plan: SynthesisOptions, run: Run) -> None:
    files.write_json(run.path / _PLAN_FILE, {"format_version": FORMAT_VERSION, **plan.model_dump()})


def output_path(plan: SynthesisOptions) -> Path:
    return workspace.locate(plan.output or "")


def output_stamp(path: Path) -> list[int]:
    """Return a value that changes when somebody edits the rows or the held-out rows. It is empty if neither exists."""
    return [number for file in (path, held_out_file(path)) if file.exists() for number in file_stamp(file)]


def set_aside_file(run: Run) -> Path:
    return run.path / "set_aside.jsonl"


def loads_a_model(settings: Settings) -> bool:
    """Say whether the job needs a device. If not, it must not wait for one, which its teacher's server may hold."""
    names = (settings.teacher_model, settings.judge_model, settings.reward_model)
    return any(name and not is_endpoint(name) for name in names)


def outbound_notices(models: list[str | None], has_documents: bool) -> list[Message]:
    """Say which other machines are sent the documents or the prompts."""
    addresses = [Address.parse(name or "") for name in models if is_endpoint(name)]
    key = "synthesis.documents_leave" if has_documents else "synthesis.prompts_leave"
    return [Message(key, host=host) for host in dict.fromkeys(each.host for each in addresses if each.is_remote)]


@dataclass(frozen=True)
class SynthesisResult(OutputResult):
    file_name, format_version = "synthesis_results.json", FORMAT_VERSION

    #: The passages or prompts in all, and those that the counts below are of.
    total: int = 0
    asked: int = 0
    rows: int = 0
    held_out: int = 0
    #: How many rows or passages were left out, by reason.
    set_aside: dict[str, int] = field(default_factory=dict)
    #: The first rows that were kept and set aside, each with `question`, `answer`, `place`, `passage` and `reason`.
    first_rows: list[dict[str, str]] = field(default_factory=list)
    first_set_aside: list[dict[str, str]] = field(default_factory=list)
    #: What the whole job is expected to give, and the tokens that the teacher is expected to read and to write for it.
    expected: dict[str, int] = field(default_factory=dict)

    def forecast(self) -> Message | None:
        figures = {name: f"{number:,}" for name, number in {"total": self.total, **self.expected}.items()}
        return Message("synthesis.forecast", **figures) if self.expected else None

    def preview(self) -> list[Message]:
        """Return the first rows and the forecast, for a terminal."""
        forecast = self.forecast()
        return [*(Message("synthesis.row", **row) for row in self.first_rows), forecast] if forecast else []

    def reasons(self) -> Message | int:
        """Return the counts of what was set aside as one message, or 0."""
        parts = [
            Message("synthesis.counted", reason=Message(f"set_aside.{reason}"), count=count)
            for reason, count in self.set_aside.items()
        ]
        return (
            reduce(lambda first, second: Message("synthesis.both", first=first, second=second), parts) if parts else 0
        )
