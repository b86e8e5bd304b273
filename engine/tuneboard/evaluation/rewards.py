"""Measure one model on held-out prompts by the rewards of its run, in place of a comparison with expected answers."""

import json
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tuneboard.config.inference_options import Sampling
from tuneboard.config.schema import Settings
from tuneboard.evaluation.metrics import PlugIns
from tuneboard.evaluation.model_evaluation import ModelEvaluation
from tuneboard.evaluation.tally import Chats, Tally
from tuneboard.model.setup import Setup
from tuneboard.objectives.base import chunks
from tuneboard.objectives.rewards import Rewards
from tuneboard.objectives.rollouts import held_out_sample, sample_rollouts
from tuneboard.runs.logs import REWARD_PREFIX
from tuneboard.runs.progress import Reporter


@dataclass
class RewardEvaluation(ModelEvaluation):
    """Writes one completion of each prompt. Its scores are `reward` and, if there are several, each reward's own."""

    reporter: Reporter = field(kw_only=True)
    _rewards: dict[str, Tally] = field(init=False, default_factory=lambda: defaultdict(Tally))
    _completions: int = field(init=False, default=0)

    def measure(
        self, setup: Setup, settings: Settings, sampling: Sampling, plug_ins: PlugIns, on_rows: Callable[[int], None]
    ) -> None:
        renderer, examples = self.questions.renderer, held_out_sample(self.dataset.examples, settings)
        sampling = sampling.model_copy(update={"max_new_tokens": settings.online.max_new_tokens})
        self._completions = len(examples)
        rewards = Rewards(settings, renderer, setup.scorer.device, self.reporter)
        with closing(rewards), self.answers_file.open("w", encoding="utf-8") as file:
            rewards.load()
            for number, chunk in enumerate(chunks(np.arange(len(examples)), lambda _: on_rows(0))):
                seed, batch_size = (settings.seed, 0, number), settings.per_device_eval_batch_size
                rollouts = sample_rollouts(
                    setup, renderer, examples.select(chunk), 1, sampling, seed, batch_size=batch_size
                )
                scores = rewards.score(rollouts)
                for place, rollout in enumerate(rollouts):
                    line = rollout.line(0, place, **scores.of(place))
                    self._add(line)
                    prompt = renderer.tokenizer.decode(line["prompt_ids"])
                    file.write(json.dumps(_prediction(line, prompt)) + "\n")

    def tallies(self) -> dict[str, Tally]:
        return dict(self._rewards)

    def chats(self, metric: str) -> Chats:
        return None

    def scores(self) -> dict[str, Any]:
        values = {name: tally.score() for name, tally in self._rewards.items()}
        scores = {name: value for name, value in values.items() if value is not None}
        return {**scores, "rows": len(self.dataset.examples), "predictions": self._completions}

    def _add(self, line: dict[str, Any]) -> None:
        parts = line["rewards"] if len(line["rewards"]) > 1 else {}
        for name, value in {"reward": line["reward"], **{REWARD_PREFIX + key: parts[key] for key in parts}}.items():
            self._rewards[name].add((value or 0.0, value is not None))


def _prediction(line: dict[str, Any], prompt: str) -> dict[str, Any]:
    """Return a rollout as a line of the predictions file. A cut-off completion has a reward as any other has."""
    return {
        "row": line["row"],
        "question": line["prompt"],
        "prompt": prompt,
        "label": line["answer"] or "",
        "predict": line["completion"],
        "cut_off": False,
        "right": None,
        "finish_reason": line["finish_reason"],
        "reward": line["reward"],
        "rank": [-math.inf if line["reward"] is None else line["reward"]],
    }
