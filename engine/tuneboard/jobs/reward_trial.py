"""Submits a trial of a run's rewards. It waits for a device as a run does, but trains nothing and is not listed."""

import time

from tuneboard import files
from tuneboard.config.schema import Settings
from tuneboard.jobs import submit
from tuneboard.messages import InputError, Message
from tuneboard.runs.kinds import REWARD_TRIAL
from tuneboard.runs.reward_trial import DEFAULT_PROMPTS, request_file, trials_folder
from tuneboard.runs.run import Run, remove_ended

#: How many folders of ended trials stay.
_MAX_ENDED_TRIALS = 10


def submit_reward_trial(settings: Settings, prompts: int = DEFAULT_PROMPTS) -> Run:
    """Queue a trial of the run that these settings describe. `RewardTrial.read` gives its result."""
    if not settings.stage_spec.uses_rewards:
        raise InputError("trial.no_rewards", stage=settings.stage)
    if prompts < 1:
        expected = Message("expected.greater_than_equal", limit=1)
        raise InputError("setting.invalid", key="--prompts", value=prompts, expected=expected)
    submit.check_submission(settings)
    remove_ended(reward_trials(), _MAX_ENDED_TRIALS)
    own = {"output_dir": str(trials_folder() / f"{time.time_ns():020d}"), "report_to": ()}

    def write_request(run: Run) -> None:
        files.write_json(request_file(run), {"prompts": prompts})

    return submit.submit(settings.model_copy(update=own), REWARD_TRIAL, prepare=write_request)


def reward_trials() -> list[Run]:
    """Return the trials of this workspace, oldest first."""
    return [Run(path.parent) for path in sorted(trials_folder().glob("[0-9]*/state.json"))]
