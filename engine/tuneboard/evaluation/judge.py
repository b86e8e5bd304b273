"""Have a judge compare the base's and the tuned model's answer to each question, in both orders.

Judges favour the answer that comes first, or last. So an answer wins only if it is preferred in both places.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from tuneboard.config import workspace
from tuneboard.config.inference_options import Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.answer_checks import final_answer
from tuneboard.data.judging import VERDICT_LINES, comparison_prompt, read_verdict
from tuneboard.data.records import Turn
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.tokenizer import context_length, load_tokenizer
from tuneboard.evaluation.labels import choose_labels
from tuneboard.evaluation.model_evaluation import ModelEvaluation
from tuneboard.evaluation.tally import Tally
from tuneboard.generation.engine import DEFAULT_BATCH_SIZE, Engine, Request
from tuneboard.hub.endpoints import Endpoint, RequestRefusedError, text_of
from tuneboard.messages import InputError, Message
from tuneboard.model.hardware import precisions
from tuneboard.model.setup import place

#: Takes the judge's prompts and a function that is told how many are done. It returns a reply to each.
Ask = Callable[[list[list[Turn]], Callable[[int], None]], list[str]]

#: A local judge's three sentences fit in this many tokens, and one that thinks first gets the second number.
_REASONS_TOKENS, _THINKING_TOKENS = 200, 2048
_VERDICT_REQUEST: Turn = {"role": "user", "content": 'Now write only the line "Verdict:" followed by A, B or tie.'}
_VERDICT_TOKENS = 64
_POINTS = {"tuned": 1.0, "tie": 0.5, "base": 0.0}


@dataclass(frozen=True)
class Judgements:
    #: The `judge` entry of eval_results.json.
    summary: dict[str, Any]
    file: Path

    def lines(self) -> Iterator[dict[str, Any]]:
        """Yield each question's `winner`, and the judge's `reasons` with the tuned answer as B and then as A."""
        with self.file.open("rb") as file:
            yield from map(json.loads, file)


class Judge:
    def __init__(self, name: str, rubric: str) -> None:
        self._name = name
        self._rubric = rubric

    def _asking(self) -> AbstractContextManager[Ask]:
        raise NotImplementedError

    def compare(self, base: ModelEvaluation, tuned: ModelEvaluation, on_rows: Callable[[int], None]) -> Judgements:
        """Judge the answers that both have written, and give each its `judge_win_rate`. A tie is half a win."""
        counts: Counter[str | None] = Counter()
        tallies, path = (Tally(), Tally()), tuned.answers_file.with_name("judge.jsonl")
        on_rows(0)
        with self._asking() as ask, path.open("w", encoding="utf-8") as file:
            for judgement in self._judgements(ask, base, tuned, on_rows):
                file.write(json.dumps(judgement) + "\n")
                winner = judgement["winner"]
                counts[winner] += 1
                counts["flipped"] += judgement["flipped"]
                tallies[0].add((1 - _POINTS[winner], 1) if winner else (0, 0))
                tallies[1].add((_POINTS[winner], 1) if winner else (0, 0))
        judgements = Judgements(self._summary(counts), path)
        # Ties between equal answers need no judge, and must not hide that it gave no verdict at all.
        asked = (line for line in judgements.lines() if line["reasons"])
        first = next(asked, None)
        if first and not first["winner"] and not any(line["winner"] for line in asked):
            raise InputError("judge.no_verdicts", name=self._name, reply=" ".join(first["reasons"][0].split())[:300])
        base.question_tallies["judge_win_rate"], tuned.question_tallies["judge_win_rate"] = tallies
        return judgements

    def _summary(self, counts: Counter[str | None]) -> dict[str, Any]:
        names = {"wins": "tuned", "losses": "base", "ties": "tie", "flipped": "flipped", "unjudged": None}
        return {"model": self._name, "rubric": self._rubric, **{key: counts[name] for key, name in names.items()}}

    def _judgements(
        self, ask: Ask, base: ModelEvaluation, tuned: ModelEvaluation, on_rows: Callable[[int], None]
    ) -> Iterator[dict[str, Any]]:
        pairs, done = zip(base.lines(), tuned.lines(), strict=True), 0
        for chunk in tuned.questions.chunks():
            prompts: list[list[Turn]] = []
            settled: dict[int, str | None] = {}
            for index, (question, lines) in enumerate(zip(chunk, islice(pairs, len(chunk)), strict=True)):
                first, second = (final_answer(line["predict"]) for line in lines)
                if any(line["cut_off"] for line in lines):
                    settled[index] = None
                elif first == second:
                    settled[index] = "tie"
                else:
                    context = question.record.messages[: question.turn]
                    for order in ((first, second), (second, first)):
                        prompts.append(comparison_prompt(context, *order, self._rubric, question.label))

            def on_replies(count: int, before: int = done + len(settled)) -> None:
                on_rows(before + count // 2)

            replies = iter(ask(prompts, on_replies))
            for index in range(len(chunk)):
                if index in settled:
                    yield {"winner": settled[index], "flipped": False, "reasons": []}
                else:
                    yield _judgement(next(replies), next(replies))
            done += len(chunk)


def _judgement(tuned_second: str, tuned_first: str) -> dict[str, Any]:
    one = {"A": "base", "B": "tuned", "tie": "tie", None: None}[read_verdict(tuned_second)]
    other = {"A": "tuned", "B": "base", "tie": "tie", None: None}[read_verdict(tuned_first)]
    winner = None if None in (one, other) else one if one == other else "tie"
    reasons = [final_answer(tuned_second), final_answer(tuned_first)]
    return {"winner": winner, "flipped": {one, other} == {"base", "tuned"}, "reasons": reasons}


class EndpointJudge(Judge):
    """A judge behind an endpoint. Its replies are kept in the workspace, so a second try pays only for the rest."""

    def __init__(self, address: str, rubric: str) -> None:
        workspace.cache().mkdir(parents=True, exist_ok=True)
        self._endpoint = Endpoint(address, workspace.cache() / "judge_replies.jsonl")
        super().__init__(self._endpoint.model, rubric)

    def _asking(self) -> AbstractContextManager[Ask]:
        return nullcontext(self._ask)

    def _ask(self, prompts: list[list[Turn]], on_replies: Callable[[int], None]) -> list[str]:
        replies = self._endpoint.chat_many([{"messages": prompt, "temperature": 0} for prompt in prompts], on_replies)
        # OpenAI's reasoning models refuse any temperature but their own.
        if any(isinstance(reply, RequestRefusedError) and "temperature" in str(reply) for reply in replies):
            replies = self._endpoint.chat_many([{"messages": prompt} for prompt in prompts], on_replies)
        return [str(reply) if isinstance(reply, RequestRefusedError) else text_of(reply) for reply in replies]


class LocalJudge(Judge):
    """A judge that is loaded here, once the models that it judges are gone. `settings` name it."""

    def __init__(self, name: str, rubric: str, settings: Settings, device: torch.device) -> None:
        super().__init__(name, rubric)
        self._settings, self._device = settings, device
        self._spec = ModelSpec.from_settings(settings)
        self._renderer = Renderer(load_tokenizer(self._spec), settings)

    @contextmanager
    def _asking(self) -> Iterator[Ask]:
        compute_type = precisions(self._settings.compute_type, self._device)[0]
        scorer = place(self._spec, self._settings, compute_type, self._device).scorer
        scorer.eval().use_own_attention()
        batch_size = self._settings.per_device_eval_batch_size or DEFAULT_BATCH_SIZE
        engine = Engine(scorer.model, scorer.dtype, self._device, self._renderer.stop_ids, batch_size)
        context = context_length(scorer.config)
        yield lambda prompts, on_replies: self._ask(engine, context, prompts, on_replies)
        engine.close()

    def _ask(
        self, engine: Engine, context: int | None, prompts: list[list[Turn]], on_replies: Callable[[int], None]
    ) -> list[str]:
        renderer = self._renderer
        limit = _THINKING_TOKENS if renderer.settings.enable_thinking else _REASONS_TOKENS
        rendered = dict(enumerate(renderer.prompt(prompt, limit=context) for prompt in prompts))
        rooms = {
            index: min(limit, context - len(ids) - _VERDICT_TOKENS) if context else limit
            for index, (_, ids) in rendered.items()
        }
        fitting = [index for index, room in rooms.items() if room > 0]
        requests = [Request(rendered[index][1], Sampling(max_new_tokens=rooms[index])) for index in fitting]
        replies = {}
        for index, completion in zip(fitting, engine.complete(requests, on_replies), strict=True):
            text = renderer.tokenizer.decode(completion.text_ids, clean_up_tokenization_spaces=False)
            reply = renderer.replies.parse(rendered[index][0], text, calls=False)
            replies[index] = reply.content or reply.reasoning

        # A small model often gives reasons and forgets the verdict. It is asked again, and has to choose one.
        undecided = [index for index in fitting if read_verdict(replies[index]) is None]
        chats = [[*prompts[i], {"role": "assistant", "content": replies[i]}, _VERDICT_REQUEST] for i in undecided]
        choices = choose_labels(
            engine, renderer, [renderer.prompt(chat)[1] for chat in chats], [*VERDICT_LINES.values()]
        )
        for index, choice in zip(undecided, choices, strict=True):
            replies[index] += f"\n{choice.label}"
        too_long = Message("judge.too_long", context=context).text()
        return [replies.get(index, too_long) for index in range(len(prompts))]
