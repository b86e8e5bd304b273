"""What a trial of the rewards writes: a few prompts' completions with each reward, and warnings about them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.messages import Message
from tuneboard.runs import rollouts
from tuneboard.runs.run import Run

FORMAT_VERSION = 1
DEFAULT_PROMPTS = 4
#: A trial's lines in rollouts.jsonl have this step.
STEP = 0


def trials_folder() -> Path:
    return workspace.cache() / "reward_trials"


def request_file(run: Run) -> Path:
    return run.path / "reward_trial_request.json"


@dataclass(frozen=True)
class RewardTrial:
    prompts: list[rollouts.PromptRollouts]
    #: For each prompt, the `reward` and the `rewards` by name of the row's own answer, or None if it has none.
    answers: list[dict[str, Any] | None]
    warnings: list[Message]

    @classmethod
    def read(cls, run: Run) -> "RewardTrial | None":
        """Return None until the trial has finished."""
        stored = files.read_json(run.path / "reward_trial.json")
        if not stored:
            return None
        warnings = list(map(Message.from_json, stored["warnings"]))
        return cls(rollouts.read_step(run.rollouts, STEP), stored["answers"], warnings)

    @staticmethod
    def write(run: Run, answers: list[dict[str, Any] | None], warnings: list[Message]) -> None:
        content = {"answers": answers, "warnings": [warning.to_json() for warning in warnings]}
        files.write_json(run.path / "reward_trial.json", {"format_version": FORMAT_VERSION, **content})
