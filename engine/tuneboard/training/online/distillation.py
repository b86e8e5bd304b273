"""The batch sources of distillation, from a teacher's distribution or from the answers that it writes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tuneboard.backends.runner import Runner
from tuneboard.config.schema import Settings
from tuneboard.data.endpoint_writer import Written
from tuneboard.data.examples import Examples
from tuneboard.data.plan import Step
from tuneboard.data.records import UnusableRowError
from tuneboard.data.tokens import Group, Tokens
from tuneboard.generation.engine import Completion
from tuneboard.messages import InputError, Message
from tuneboard.model.scorer import Teacher
from tuneboard.objectives.base import chunks, encode_last_answer
from tuneboard.objectives.distill import teacher_logits
from tuneboard.objectives.rollouts import Rollout, training_sampling, with_extras
from tuneboard.objectives.sft import Sft
from tuneboard.training.batch_source import StepBatch
from tuneboard.training.online.batches import OnlineBatches
from tuneboard.training.validation import evaluate_sums

#: A run ends if the teacher has no usable answer to this many prompts at its start.
_FRUITLESS_PROMPTS = 32


class DistillBatches(OnlineBatches):
    """Takes the student's own samples in a share `lmbda` of the steps, and otherwise the rows' answers.

    A row that has no answer is always sampled for.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        assert self._frozen.teacher
        logits = partial(teacher_logits, self._frozen.teacher.setup)
        self._policy.setup.scorer.teacher = Teacher(logits, self._settings.online.beta)

    def validate(self, on_rows: Callable[[int], None]) -> dict[str, float]:
        def groups_of(examples: Examples) -> list[Group]:
            is_open = examples.column("answer_turn") < 0
            rollouts = self._sample(examples.select(is_open), 1, self._greedy(), 0) if is_open.any() else []
            return self._groups(examples.select(~is_open), rollouts)

        return _validation_loss(self, self._policy, groups_of, on_rows)

    def _batch_for(self, step: Step) -> StepBatch:
        examples = self._data.train.select(step.examples)
        on_policy = np.random.RandomState([self._settings.seed, step.number]).random_sample() < self._settings.lmbda
        is_sampled = (examples.column("answer_turn") < 0) | on_policy
        rollouts, metrics = self._sample_to_train(examples.select(is_sampled), step) if is_sampled.any() else ([], {})
        self._record(rollout.line(step.number, place) for place, rollout in enumerate(rollouts))
        return StepBatch(self._groups(examples.select(~is_sampled), rollouts), step.epoch, metrics)

    def _groups(self, answered: Examples, rollouts: list[Rollout]) -> list[Group]:
        extras = {"temperature": self._temperature, "sampled_logprobs": math.nan}
        sequences = [with_extras(answered.group(index)[0], **extras) for index in range(len(answered))]
        sequences += [rollout.sequence(self._temperature) for rollout in rollouts]
        return [(tokens,) for tokens in sequences]


class WrittenBatches(OnlineBatches):
    """Has the teacher answer each prompt, and trains on that text as supervised fine-tuning does.

    A prompt is answered once and its answer is kept, since an endpoint may charge for each.
    """

    def __init__(self, settings: Settings, *others: Any) -> None:
        super().__init__(settings, *others)
        self.objective = Sft(settings, settings.data_version)
        #: By the digest of a row's tokens.
        self._answers: dict[int, Written] = {}
        #: The prompts tried since the first step. None once one has got an answer, and in a resumed run.
        self._fruitless: int | None = None

    def validate(self, on_rows: Callable[[int], None]) -> dict[str, float]:
        def groups_of(examples: Examples) -> list[Group]:
            return [(tokens,) for _, tokens in self._answered(examples)]

        return _validation_loss(self, self._policy, groups_of, on_rows)

    def _batch_for(self, step: Step) -> StepBatch:
        answered = self._answered(self._data.train.select(step.examples))
        tried = 0 if step.number == 1 else self._fruitless
        self._fruitless = None if answered or tried is None else tried + len(step.examples)
        if self._fruitless and self._fruitless >= min(_FRUITLESS_PROMPTS, len(self._data.train)):
            raise InputError("online.no_usable_answers", count=self._fruitless)
        self._record(rollout.line(step.number, place) for place, (rollout, _) in enumerate(answered))
        unanswered = {"unanswered_share": 1 - len(answered) / len(step.examples)}
        return StepBatch([(tokens,) for _, tokens in answered], step.epoch, unanswered)

    def _answered(self, examples: Examples) -> list[tuple[Rollout, Tokens]]:
        """Return the teacher's answer to each example, in the student's tokens."""
        digests = examples.column("row_digest").tolist()
        records = {digest: examples.record(index) for index, digest in enumerate(digests)}
        new = [digest for digest in records if digest not in self._answers]

        def write() -> list[Written]:
            assert self._frozen.writer
            # The seed follows from the prompt, so that a resumed run gets the answer that the first start kept.
            seeds = [(digest + self._settings.seed) % 2**31 for digest in new]
            return self._frozen.writer.answer(
                [records[digest] for digest in new], training_sampling(self._settings), seeds
            )

        self._answers.update(zip(new, self._in_main_process(write), strict=True))
        answered = []
        for index, digest in enumerate(digests):
            record, (turn, is_cut_off) = examples.record(index), self._answers[digest]
            try:
                example = encode_last_answer(
                    replace(record, messages=[*record.before_answer, turn]), self._data.renderer
                )
            except UnusableRowError:
                self._notice_once(Message("online.unusable_answer", row=record.row, file=record.file))
                continue
            whole = example.group[0].through_last_trained()
            # An answer that was cut off must not teach the model to stop there.
            tokens = whole.head(min(len(whole) - is_cut_off, self._data.cutoff))
            completion = Completion(tokens.ids[tokens.trained].tolist(), "stop" if tokens is whole else "length")
            if completion.ids:
                prompt = tokens.head(int(tokens.trained.argmax()))
                answered.append((Rollout(record, prompt, completion, turn["content"]), tokens))
        return answered


def _validation_loss(
    source: OnlineBatches, policy: Runner, groups_of: Callable[[Examples], list[Group]], on_rows: Callable[[int], None]
) -> dict[str, float]:
    loss_sum, denominator = 0.0, 0
    for chunk in chunks(np.arange(len(source.held_out)), on_rows):
        groups = groups_of(source.held_out.select(chunk))
        loss_sum += evaluate_sums(policy, source.objective, groups)[0].item() if groups else 0.0
        denominator += sum(map(source.objective.weight, groups))
    return {"eval_loss": loss_sum / max(1, denominator)}
