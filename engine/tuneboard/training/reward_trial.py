"""Tries a run's rewards before the run: samples a few prompts as its first step would, and scores the completions."""

from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import transformers

from tuneboard import files
from tuneboard.config.model_spec import ModelSpec
from tuneboard.data.prepare import prepare_data
from tuneboard.data.records import UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.generation.engine import Completion
from tuneboard.hub.models import download, report_download
from tuneboard.launch.worker_host import raise_if_stop_requested, report_row
from tuneboard.messages import Message
from tuneboard.model import hardware
from tuneboard.model.setup import set_up
from tuneboard.objectives import objective_for
from tuneboard.objectives.base import encode_last_answer
from tuneboard.objectives.grpo import has_signal
from tuneboard.objectives.rewards import Rewards, Scores, require_answers
from tuneboard.objectives.rollouts import Rollout, number_or_none, sample_rollouts, training_sampling
from tuneboard.runs import rollouts as rollouts_file
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import settings_of
from tuneboard.runs.reward_trial import STEP, RewardTrial, request_file
from tuneboard.runs.run import Run

#: PPO samples one completion of a prompt, which would show nothing about how the reward ranks them.
_FEWEST_COMPLETIONS = 4


def run_trial(run: Run, reporter: Reporter) -> None:
    settings = settings_of(run)
    device, spec = hardware.pick_device(settings), ModelSpec.from_settings(settings)
    transformers.logging.disable_progress_bar()
    reporter.phase("reading")
    data = prepare_data(settings, objective_for(settings).encode, partial(report_row, reporter))
    require_answers(settings, data.train)
    rows = data.train.rows()
    drawn = np.random.RandomState(settings.seed).permutation(len(rows))[: files.read_json(request_file(run))["prompts"]]
    examples = rows.select(np.sort(drawn))
    count = settings.completions_per_prompt if settings.completions_per_prompt > 1 else _FEWEST_COMPLETIONS

    def on_progress(done: int) -> None:
        raise_if_stop_requested(run)
        reporter.phase("sampling", done, len(examples) * count)

    rewards = Rewards(settings, data.renderer, device, reporter)
    with closing(rewards), hardware.explaining_out_of_memory("evaluation.out_of_memory"):
        rewards.load()
        download(spec, partial(report_download, reporter))
        reporter.phase("loading")
        setup = set_up(spec, settings, device, examples, completion_tokens=settings.completion_tokens)
        sampling, seed = training_sampling(settings), (settings.seed, STEP)
        rollouts = sample_rollouts(setup, data.renderer, examples, count, sampling, seed, on_progress=on_progress)
        scores = rewards.score(rollouts)
        answers = [_score_answer(first, data.renderer, rewards) for first in rollouts[::count]]

    rollouts_file.rewind(run.rollouts, STEP - 1)
    lines = (rollout.line(STEP, place // count, **scores.of(place)) for place, rollout in enumerate(rollouts))
    rollouts_file.append(run.rollouts, lines)
    RewardTrial.write(run, answers, _warnings(rollouts, scores, answers, sampling.max_new_tokens))


def _score_answer(rollout: Rollout, renderer: Renderer, rewards: Rewards) -> dict[str, Any] | None:
    """Return the rewards that the row's own answer would get, had the model written it."""
    if not rollout.record.answer:
        return None
    try:
        (tokens,) = encode_last_answer(rollout.record, renderer).group
    except UnusableRowError:
        return None
    completion = Completion(tokens.ids[tokens.trained].tolist(), "stop")
    text = renderer.tokenizer.decode(completion.text_ids, skip_special_tokens=True)
    found = rewards.score([Rollout(rollout.record, rollout.prompt, completion, text)]).of(0)
    return {**found, "reward": number_or_none(found["reward"])}


def _warnings(
    rollouts: list[Rollout], scores: Scores, answers: list[dict[str, Any] | None], limit: int
) -> list[Message]:
    warnings = []
    by_prompt = scores.totals.reshape(len(answers), -1)
    if not has_signal(by_prompt).any():
        warnings.append(Message("trial.all_equal"))
    cut_off = sum(rollout.completion.finish_reason == "length" for rollout in rollouts)
    if 2 * cut_off > len(rollouts):
        warnings.append(Message("trial.cut_off", count=cut_off, total=len(rollouts), limit=limit))

    # An answer does badly if it earns less than the untrained model's mean, or nothing where no completion earns less.
    scored = {place: each["reward"] for place, each in enumerate(answers) if each and each["reward"] is not None}
    bad = []
    for place, reward in scored.items():
        others = by_prompt[place][~np.isnan(by_prompt[place])]
        if len(others) and (reward < others.mean() - 1e-9 or reward <= min(0, others.min())):
            bad.append(rollouts[place * by_prompt.shape[1]].record)
    if bad and 2 * len(bad) >= len(scored):
        warnings.append(
            Message("trial.bad_answers", count=len(bad), total=len(scored), row=bad[0].row, file=bad[0].file)
        )
    return warnings
