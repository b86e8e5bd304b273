"""The command `reward`, which tries a run's rewards on a few prompts and trains nothing."""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

from tuneboard.cli.parsing import Parser
from tuneboard.cli.terminal import follow_or_detach, print_as_text
from tuneboard.compat.settings import to_settings
from tuneboard.jobs.reward_trial import submit_reward_trial
from tuneboard.runs.reward_trial import DEFAULT_PROMPTS, RewardTrial
from tuneboard_locales import translate


def reward(words: list[str]) -> int:
    parser = Parser("reward", takes_settings=True)
    parser.add_switch("json")
    parser.add_argument("--prompts", metavar="N", type=int, default=DEFAULT_PROMPTS, help=translate("option.prompts"))
    options, values = parser.parse_with_settings(words)
    run = submit_reward_trial(to_settings({"stage": "grpo", **values}), options.prompts)
    with redirect_stdout(sys.stderr):
        status = follow_or_detach([run], detach=False)
    trial = RewardTrial.read(run)
    if trial and options.json:
        pairs = zip(trial.prompts, trial.answers, strict=True)
        prompts = [{**asdict(prompt), "answer_scores": answer} for prompt, answer in pairs]
        print(json.dumps({"prompts": prompts, "warnings": list(map(str, trial.warnings))}, indent=2))
    elif trial:
        print_as_text("\n".join(_lines(trial)))
    return status


def _lines(trial: RewardTrial) -> Iterator[str]:
    for prompt, answer in zip(trial.prompts, trial.answers, strict=True):
        yield translate("trial.prompt", row=prompt.row, file=prompt.file, prompt=prompt.prompt)
        if answer:
            yield _scored(answer, translate("trial.own_answer", answer=prompt.answer))
        for line in prompt.completions:
            is_cut_off = line["finish_reason"] == "length"
            yield _scored(line, translate("trial.cut", text=line["completion"]) if is_cut_off else line["completion"])
        yield ""
    yield from map(str, trial.warnings)


def _scored(scores: dict[str, Any], text: str) -> str:
    def shown(value: float | None) -> str:
        return "–" if value is None else f"{value:.2f}"

    parts = ", ".join(f"{name} {shown(value)}" for name, value in scores["rewards"].items())
    return f"{shown(scores['reward']):>7}  ({parts})  " + text.replace("\n", "\n" + " " * 9)
