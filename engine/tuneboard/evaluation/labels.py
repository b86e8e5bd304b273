"""Have a classifier choose its label by likelihood, so that it always answers with one. Scoring and `predict` do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tuneboard.data.rendering.renderer import Renderer
from tuneboard.generation.engine import Candidates, Engine
from tuneboard.messages import ExplainedError


@dataclass(frozen=True)
class Choice:
    label: str
    #: Its share of the probability that the model gives to all the labels together.
    confidence: float


def choose_labels(
    engine: Engine, renderer: Renderer, prompts: Sequence[list[int]], labels: Sequence[str]
) -> list[Choice]:
    """Return the likeliest label after each prompt, as `Renderer.prompt` gives its ids."""
    return choose_options(engine, renderer, prompts, [labels] * len(prompts))


def choose_options(
    engine: Engine, renderer: Renderer, prompts: Sequence[list[int]], options: Sequence[Sequence[str]]
) -> list[Choice]:
    """Do as `choose_labels` does, where each prompt has options of its own."""
    ids = {text: answer_ids(renderer, text) for text in {text for own in options for text in own}}
    questions = [Candidates(prompt, [ids[text] for text in own]) for prompt, own in zip(prompts, options, strict=True)]
    choices = []
    for own, scores in zip(options, engine.score(questions), strict=True):
        best = int(np.argmax(scores))
        if not np.isfinite(scores[best]):
            raise ExplainedError("generation.not_finite")
        choices.append(Choice(own[best], float(1 / np.exp(np.array(scores) - scores[best]).sum())))
    return choices


def answer_ids(renderer: Renderer, text: str) -> list[int]:
    """Return the tokens that training has a model write for this answer, with any empty reasoning and the end token."""
    example = renderer.conversation([{"role": "user", "content": "Hello"}, {"role": "assistant", "content": text}])[-1]
    return list(example.group[0].ids[example.answer_starts[1] : example.answer_ends[1]].tolist())
