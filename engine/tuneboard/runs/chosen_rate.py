"""Reads and writes learning_rate.json: the number that `learning_rate: auto` became in a run, and how it was chosen."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tuneboard import files
from tuneboard.messages import Message
from tuneboard.runs.run import Run
from tuneboard.runs.stored import from_known_keys

FORMAT_VERSION = 1
#: Why the rule decided without trials.
NoTrials = Literal["online", "short_run", "few_rows", "hidden_state", "no_disk"]


@dataclass(frozen=True)
class ChosenRate:
    learning_rate: float
    #: `checkpoint` means that a resume went on with a number that the user had given.
    chosen_by: Literal["trials", "rule", "checkpoint"]
    rule_rate: float | None = None
    why_no_trials: NoTrials | None = None
    #: The `learning_rate` and `loss` of each trial, by rising rate. The loss of one that diverged is None.
    trials: list[dict[str, Any]] = field(default_factory=list)
    trial_steps: int = 0
    trial_seconds: float = 0.0
    #: A hash of the settings and the tokens. A run that starts over with the same ones needs no new trials.
    chosen_for: str = ""

    @classmethod
    def read(cls, run: Run) -> "ChosenRate | None":
        stored = files.read_json(run.chosen_rate)
        if stored.get("format_version") != FORMAT_VERSION or not {"learning_rate", "chosen_by"} <= set(stored):
            return None
        return from_known_keys(cls, stored)

    @classmethod
    def in_effect(cls, run: Run, values: Mapping[str, Any]) -> "ChosenRate | None":
        """Return the choice if the run's settings still say `auto`. A resume may have given a number since."""
        return cls.read(run) if values.get("learning_rate") == "auto" else None

    def write(self, run: Run) -> None:
        files.write_json(run.chosen_rate, {"format_version": FORMAT_VERSION, **asdict(self)})

    def explanation(self) -> Message:
        rate = as_text(self.learning_rate)
        if self.chosen_by == "checkpoint":
            return Message("rate.kept", rate=rate)
        if self.chosen_by == "rule":
            return Message("rate.by_rule", rate=rate, reason=Message(f"rate.{self.why_no_trials}"))
        rule = as_text(self.rule_rate or 0.0)
        return Message("rate.by_trials", rate=rate, rule=rule, count=len(self.trials), steps=self.trial_steps)


def as_text(rate: float) -> str:
    """Return a rate as people write it, such as 2.5e-4. It reads back as the same number."""
    mantissa, _, exponent = f"{rate:.14e}".partition("e")
    return f"{float(mantissa):.15g}e{int(exponent)}"


def with_chosen_rate(run: Run, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's settings for showing, with `auto` followed by the number that it became, once there is one."""
    chosen = ChosenRate.in_effect(run, values)
    return {**values, "learning_rate": f"auto ({as_text(chosen.learning_rate)})"} if chosen else dict(values)
