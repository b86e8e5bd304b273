"""The batch sources of the online stages, which have each step's completions written just before they are trained.

The step plan chooses the prompts, as it chooses examples in any stage. The completions come from the trainer's own
weights, with no copy and no merge, so they cannot be stale and the base cannot drift.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tuneboard.backends.runner import ForwardRunner, Runner
from tuneboard.config import scaling
from tuneboard.config.endpoints import is_endpoint
from tuneboard.config.inference_options import Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.endpoint_writer import Written
from tuneboard.data.examples import Examples
from tuneboard.data.plan import Step, StepPlan
from tuneboard.data.prepare import PreparedData
from tuneboard.data.records import UnusableRowError
from tuneboard.data.rendering.tokenizer import load_tokenizer
from tuneboard.data.tokens import Group, Tokens
from tuneboard.distributed.context import DistContext
from tuneboard.generation.engine import Completion
from tuneboard.hub.models import download, report_download
from tuneboard.messages import ExplainedError, Message
from tuneboard.model.adapters.stacking import reference_model
from tuneboard.model.hardware import explaining_out_of_memory, free_memory
from tuneboard.model.scorer import Teacher
from tuneboard.model.setup import Setup
from tuneboard.objectives import Objective, objective_for
from tuneboard.objectives.base import chunks, encode_last_answer
from tuneboard.objectives.distill import teacher_logits
from tuneboard.objectives.frozen_model import load_frozen_model, reference_is_adapter_off, require_same_vocabulary
from tuneboard.objectives.grpo import group_advantages, has_signal
from tuneboard.objectives.ppo import PpoState, advantages_and_returns
from tuneboard.objectives.rewards import Rewards, Scores
from tuneboard.objectives.rollouts import Rollout, held_out_sample, sample_rollouts, training_sampling, with_extras
from tuneboard.objectives.sft import Sft
from tuneboard.objectives.weighted_sft import logits_without_adapter
from tuneboard.objectives.writers import Writer, named_model, open_writer
from tuneboard.offload.storage import offloaded_model, open_storage
from tuneboard.runs import rollouts as rollouts_file
from tuneboard.runs.progress import Reporter
from tuneboard.training.batch_source import BatchError, StepBatch
from tuneboard.training.validation import evaluate_sums

#: After this many batches in a row in which no prompt's completions differ in reward, the user is told.
NO_SIGNAL_BATCHES = 3
#: A sharded model is gathered for sampling if all its weights take at most this share of the free memory.
_GATHERED_SHARE = 0.5

_Result = TypeVar("_Result")


class FrozenModels:
    """What a step reads beside the policy. Rewards and a teacher that writes are in the main process only."""

    def __init__(self, settings: Settings, data: PreparedData, dist_context: DistContext, reporter: Reporter) -> None:
        self._settings = settings
        self._data = data
        self._dist_context = dist_context
        self._reporter = reporter
        self._opened = ExitStack()
        #: None where the policy with its adapter off is the reference.
        self.reference: ForwardRunner | None = None
        self.rewards: Rewards | None = None
        #: A teacher whose distribution is learned, or else one whose written answers are.
        self.teacher: ForwardRunner | None = None
        self.writer: Writer | None = None

    def load(self) -> None:
        settings, dist_context, data = self._settings, self._dist_context, self._data
        if not (settings.stage_spec.online or settings.is_anchored):
            return
        if settings.stage_spec.uses_rewards and dist_context.is_main_process:
            rewards = Rewards(settings, data.renderer, dist_context.device, self._reporter)
            self.rewards = self._opened.enter_context(closing(rewards))
            rewards.load()
        if settings.uses_reference and not reference_is_adapter_off(settings):
            require_same_vocabulary(ModelSpec.reference(settings), data.renderer)
            self.reference = self._load(ModelSpec.reference(settings))
        if "teacher" in settings.stage_spec.frozen_models:
            self._load_teacher(settings.teacher_model or "")

    def anchor(self, policy: Runner) -> None:
        """Have the policy measure its divergences from the reference, for ASFT."""
        scorer = policy.setup.scorer
        if self.reference:
            scorer.teacher = Teacher(partial(teacher_logits, self.reference.setup), beta=0)
        else:
            scorer.teacher = Teacher(partial(logits_without_adapter, scorer), beta=0)
        self._opened.callback(setattr, scorer, "teacher", None)

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def offloaded(self) -> Iterator[None]:
        """Keep the models' weights off the device for a while. Those that are streamed are off it anyway."""
        setups: list[Setup] = [runner.setup for runner in (self.reference, self.teacher) if runner]
        setups += self.rewards.setups if self.rewards else []
        device = self._dist_context.device
        storage = open_storage(scaling.offload_target(self._settings, device.type), device)
        with offloaded_model([setup.scorer for setup in setups if not setup.stream], [], storage):
            yield

    def _load_teacher(self, name: str) -> None:
        settings, reporter = self._settings, self._reporter
        if not is_endpoint(name):
            spec = ModelSpec.from_settings(named_model(name, settings))
            if load_tokenizer(spec).get_vocab() == self._data.renderer.tokenizer.get_vocab():
                self.teacher = self._load(spec)
                return
        reporter.notice(Message("online.written_teacher", name=name))
        if self._dist_context.is_main_process:
            writer = open_writer(name, settings, self._dist_context.device, reporter)
            self.writer = self._opened.enter_context(closing(writer))

    def _load(self, spec: ModelSpec) -> ForwardRunner:
        download(spec, partial(report_download, self._reporter))
        self._reporter.phase("loading")
        examples = (self._data.train, self._data.held_out)
        model = load_frozen_model(spec, self._settings, self._settings.compute_type, self._dist_context, examples)
        return self._opened.enter_context(closing(model))


class OnlineBatches(ABC):
    """The base of these batch sources. All processes share the sampling, and each gets all the completions."""

    def __init__(
        self,
        settings: Settings,
        plan: StepPlan,
        data: PreparedData,
        policy: Runner,
        frozen: FrozenModels,
        reporter: Reporter,
    ) -> None:
        self.total_steps = plan.total_steps
        self.steps_per_epoch = plan.steps_per_epoch
        self.objective: Objective = objective_for(settings)
        self.held_out = held_out_sample(data.held_out, settings)
        self._settings = settings
        self._plan = plan
        self._data = data
        self._policy = policy
        self._frozen = frozen
        self._reporter = reporter
        self._dist_context = policy.dist_context
        self._temperature = settings.online.temperature
        self._steps_done = 0
        self._remaining = plan.steps()
        self._has_rewound = False
        self._noticed: set[str] = set()
        self._gathers = self._can_gather()

    def next_batch(self) -> StepBatch:
        if self._reporter.writes and not self._has_rewound:
            rollouts_file.rewind(self._reporter.run.rollouts, self._steps_done)
            self._has_rewound = True
        step = next(self._remaining)
        batch = self._batch_for(step)
        self._steps_done = step.number
        return batch

    def state_dict(self) -> dict[str, Any]:
        return {"steps_done": self._steps_done}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._steps_done = state["steps_done"]
        self._remaining = self._plan.steps(after=self._steps_done)

    @abstractmethod
    def validate(self, on_rows: Callable[[int], None]) -> dict[str, float]:
        """Measure the policy on `held_out`, and return the values of a validation line."""

    @abstractmethod
    def _batch_for(self, step: Step) -> StepBatch: ...

    def _sample(self, examples: Examples, count: int, sampling: Sampling, step: int) -> list[Rollout]:
        """Sample from the policy as it is now. The engine's cache is gone again when this returns."""
        settings, policy, scorer = self._settings, self._policy, self._policy.setup.scorer
        with ExitStack() as stack:
            stack.enter_context(explaining_out_of_memory("online.out_of_memory"))
            if settings.offload:
                stack.enter_context(policy.backend.offloaded_model(weights=False))
                stack.enter_context(self._frozen.offloaded())
            stack.enter_context(policy.backend.sampling(self._gathers))
            stack.callback(setattr, scorer, "in_lockstep", scorer.in_lockstep)
            scorer.in_lockstep = scorer.in_lockstep and not self._gathers
            return sample_rollouts(
                policy.setup,
                self._data.renderer,
                examples,
                count,
                sampling,
                (settings.seed, step),
                self._dist_context,
                lambda _: self._dist_context.watchdog.beat(),
                settings.per_device_eval_batch_size,
                self._notice_once,
            )

    def _notice_once(self, message: Message) -> None:
        """Pass on the first notice of each kind. Every step would give it again."""
        if message.key not in self._noticed:
            self._reporter.notice(message)
        self._noticed.add(message.key)

    def _sample_to_train(self, examples: Examples, step: Step) -> tuple[list[Rollout], dict[str, float]]:
        """Return a step's rollouts, and what is logged about them."""
        settings, started = self._settings, time.perf_counter()
        rollouts = self._sample(examples, settings.completions_per_prompt, training_sampling(settings), step.number)
        completions = [rollout.completion for rollout in rollouts]
        return rollouts, {
            "completion_length": float(np.mean([len(completion.ids) for completion in completions])),
            "cut_off_share": float(np.mean([completion.finish_reason == "length" for completion in completions])),
            # The mean surprise of sampled tokens estimates the entropy, and needs no pass over the vocabulary.
            "entropy": -float(np.concatenate([completion.logprobs for completion in completions]).mean()),
            "sampling_seconds": time.perf_counter() - started,
        }

    def _greedy(self) -> Sampling:
        return Sampling(max_new_tokens=self._settings.online.max_new_tokens)

    def _record(self, lines: Iterator[dict[str, Any]]) -> None:
        if self._reporter.writes:
            rollouts_file.append(self._reporter.run.rollouts, lines)

    def _in_main_process(self, work: Callable[[], _Result]) -> _Result:
        """Do the work in the main process. Every process gets its result, which must suit JSON, or its failure."""
        result, failure = None, None
        if self._dist_context.is_main_process:
            try:
                result = work()
            except ExplainedError as error:
                failure = error.message.to_json()
        shared: _Result
        shared, failure = self._dist_context.broadcast([result, failure])
        if failure:
            raise BatchError("online.can_resume", reason=Message.from_json(failure))
        return shared

    def _can_gather(self) -> bool:
        scorer = self._policy.setup.scorer
        if self._settings.backend not in scaling.SHARDED:
            return True
        if "weights" in self._settings.offload:  # whoever offloads them has no room for them all
            return False
        elements = sum(getattr(weight, "ds_numel", None) or weight.numel() for weight in scorer.parameters())
        too_large = elements * scorer.dtype.itemsize > _GATHERED_SHARE * free_memory(scorer.device)
        return not self._dist_context.any(too_large)


class RewardedBatches(OnlineBatches):
    """The base of the stages that learn from rewards."""

    def validate(self, on_rows: Callable[[int], None]) -> dict[str, float]:
        """Score greedy completions. The loss is the negative reward, so that the best step has the lowest."""
        totals = []
        for chunk in chunks(np.arange(len(self.held_out)), on_rows):
            totals.append(self._score(self._sample(self.held_out.select(chunk), 1, self._greedy(), 0), 0.0).totals)
        reward = float(np.ma.filled(np.ma.masked_invalid(np.concatenate(totals)).mean(), 0.0))
        return {"eval_loss": -reward, "eval_reward": reward}

    def _score(self, rollouts: list[Rollout], epoch: float) -> Scores:
        def score() -> dict[str, Any]:
            assert self._frozen.rewards
            trainer_state = {"global_step": self._steps_done, "max_steps": self.total_steps, "epoch": epoch}
            return asdict(self._frozen.rewards.score(rollouts, trainer_state))

        return Scores(**self._in_main_process(score))

    def _reference_logprobs(self, groups: Sequence[Group]) -> list[NDArray[np.float32]]:
        if self._frozen.reference:
            return [values.numpy() for values in self._frozen.reference.compute_logprobs(groups)]
        with reference_model(self._policy.setup.scorer.model):
            return [values.numpy() for values in self._policy.compute_logprobs(groups)]


class GrpoBatches(RewardedBatches):
    """Samples `num_generations` completions of each prompt, which then serve for `num_iterations` steps."""

    #: The batch that the next step trains on again, if it does.
    _reused: StepBatch | None = None
    #: The same, as a checkpoint stores it. Sampling it again would need the weights of an earlier step.
    _stored: dict[str, Any] | None = None
    _batches_without_signal = 0

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "reused": self._stored, "without_signal": self._batches_without_signal}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._stored, self._batches_without_signal = state["reused"], state["without_signal"]

    def _batch_for(self, step: Step) -> StepBatch:
        if self._stored and not self._reused:  # The run has just resumed.
            self._reused = self._restored(step, self._stored)
        batch = self._reused or self._new_batch(step)
        if step.number % self._settings.num_iterations:
            self._reused = replace(batch, metrics={**batch.metrics, "sampling_seconds": 0.0})
            self._stored = self._stored or _to_json(self._reused)
        else:
            self._reused = self._stored = None
        return replace(batch, epoch=step.epoch)

    def _new_batch(self, step: Step) -> StepBatch:
        settings, count = self._settings, self._settings.num_generations
        rollouts, metrics = self._sample_to_train(self._data.train.select(step.examples), step)
        scores = self._score(rollouts, step.epoch)
        rewards = scores.totals.reshape(-1, count)
        advantages = group_advantages(rewards, settings.scale_rewards).ravel().tolist()
        self._record(
            rollout.line(step.number, place // count, **scores.of(place), advantage=advantages[place])
            for place, rollout in enumerate(rollouts)
        )

        groups: list[Group] = []
        for rollout, advantage in zip(rollouts, advantages, strict=True):
            masked = settings.mask_truncated_completions and rollout.completion.finish_reason == "length"
            groups.append((rollout.sequence(self._temperature, advantage=advantage, masked=masked),))
        useful = list(filter(self.objective.has_gradient, groups))
        if useful and settings.uses_reference:
            for (tokens,), logprobs in zip(useful, self._reference_logprobs(useful), strict=True):
                tokens.extras["reference_logprobs"] = logprobs
        if useful and settings.num_iterations > 1:
            for (tokens,), values in zip(useful, self._policy.compute_logprobs(useful), strict=True):
                tokens.extras["old_logprobs"] = values.numpy()

        self._note_signal(step, any(group[0].extras["advantage"] for group in useful))
        metrics["no_signal_share"] = 1 - float(has_signal(rewards).mean())
        return StepBatch(groups, step.epoch, {**scores.metrics(), **metrics})

    def _note_signal(self, step: Step, found: bool) -> None:
        self._batches_without_signal = 0 if found else self._batches_without_signal + 1
        if self._batches_without_signal == NO_SIGNAL_BATCHES:
            self._reporter.notice(Message("online.no_signal", count=NO_SIGNAL_BATCHES))

    def _restored(self, step: Step, stored: dict[str, Any]) -> StepBatch:
        groups: list[Group] = []
        for place, entry in enumerate(stored["completions"]):
            (prompt,) = self._data.train.group(step.examples[place // self._settings.num_generations])
            extras = {
                key: np.array(value, np.float32) if type(value) is list else value
                for key, value in entry["extras"].items()
            }
            ids = np.concatenate([prompt.ids, np.array(entry["ids"], np.int32)])
            groups.append((Tokens(ids, np.arange(len(ids)) >= len(prompt), extras, prompt.pictures),))
        return StepBatch(groups, step.epoch, stored["metrics"])


def _to_json(batch: StepBatch) -> dict[str, Any]:
    completions = [
        {
            "ids": tokens.ids[tokens.trained].tolist(),
            "extras": {key: np.asarray(value).tolist() for key, value in tokens.extras.items()},
        }
        for (tokens,) in batch.groups
    ]
    return {"completions": completions, "metrics": batch.metrics}


class PpoBatches(RewardedBatches):
    """Samples one completion of each prompt. A step goes over them `ppo_epochs` times, as LLaMA-Factory's does."""

    def __init__(self, settings: Settings, *others: Any) -> None:
        super().__init__(settings, *others)
        self._state = PpoState(settings.online.beta)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "ppo": asdict(self._state)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._state = PpoState(**state["ppo"])

    def _batch_for(self, step: Step) -> StepBatch:
        settings, state = self._settings, self._state
        rollouts, metrics = self._sample_to_train(self._data.train.select(step.examples), step)
        scores = self._score(rollouts, step.epoch)
        self._record(rollout.line(step.number, place, **scores.of(place)) for place, rollout in enumerate(rollouts))
        metrics = {**scores.metrics(), **metrics}
        scored = np.flatnonzero(~np.isnan(scores.totals))
        if not len(scored):
            return StepBatch([], step.epoch, metrics)

        groups: list[Group] = [(rollouts[place].sequence(self._temperature),) for place in scored]
        outputs = self._policy.compute_outputs(groups, ("logprobs", "values"))
        logprobs, values = ([each[name].double().numpy() for each in outputs] for name in self.objective.outputs)
        reference = self._reference_logprobs(groups) if settings.uses_reference else logprobs
        kl = [own - frozen for own, frozen in zip(logprobs, reference, strict=True)]

        # Every token pays for its divergence from the reference, and the last also gets the completion's reward.
        rewards = state.normalized(scores.totals[scored]) if settings.ppo_score_norm else scores.totals[scored]
        token_rewards = [-state.kl_coefficient * divergences for divergences in kl]
        for by_token, reward in zip(token_rewards, rewards, strict=True):
            by_token[-1] += reward
        advantages, returns = advantages_and_returns(token_rewards, values, settings.ppo_whiten_rewards)
        columns = {"old_logprobs": logprobs, "old_values": values, "advantages": advantages, "returns": returns}
        for index, (tokens,) in enumerate(groups):
            tokens.extras.update({name: column[index] for name, column in columns.items()})

        if settings.uses_reference:
            metrics |= {"kl": float(np.concatenate(kl).mean()), "kl_coefficient": state.kl_coefficient}
            state.adapt(float(np.mean([each.sum() for each in kl])), settings.ppo_target, len(groups))
        return StepBatch(groups, step.epoch, metrics, list(self._minibatches(groups, step)))

    def _minibatches(self, groups: list[Group], step: Step) -> Iterator[list[Group]]:
        size = self._settings.global_batch_size or len(groups)
        for epoch in range(self._settings.ppo_epochs):
            order = np.random.RandomState([self._settings.seed, step.number, epoch]).permutation(len(groups))
            for start in range(0, len(groups), size):
                yield [groups[index] for index in sorted(order[start : start + size])]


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

    def validate(self, on_rows: Callable[[int], None]) -> dict[str, float]:
        def groups_of(examples: Examples) -> list[Group]:
            return [(tokens,) for _, tokens in self._answered(examples)]

        return _validation_loss(self, self._policy, groups_of, on_rows)

    def _batch_for(self, step: Step) -> StepBatch:
        answered = self._answered(self._data.train.select(step.examples))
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


def online_batches(
    settings: Settings, plan: StepPlan, data: PreparedData, policy: Runner, frozen: FrozenModels, reporter: Reporter
) -> OnlineBatches:
    """Return the batch source of the run's stage."""
    stage = settings.stage_spec
    kind: type[OnlineBatches]
    if stage.uses_rewards:
        kind = PpoBatches if stage.has_value_head else GrpoBatches
    else:
        kind = DistillBatches if frozen.teacher else WrittenBatches
    return kind(settings, plan, data, policy, frozen, reporter)
