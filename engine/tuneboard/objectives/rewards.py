"""Computes the rewards of completions: the built-in ones, a reward model's, a judge's and the user's own functions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tuneboard.backends.runner import ForwardRunner
from tuneboard.config.inference_options import Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.rewards import NEED_ANSWERS, UserFunction, check_rewards, read_rubric, read_schema, short_names
from tuneboard.config.schema import Settings
from tuneboard.config.stages import RM
from tuneboard.data import answer_checks, judging
from tuneboard.data.examples import Examples
from tuneboard.data.records import Record, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.replies import Reply
from tuneboard.data.rendering.tokenizer import context_length, load_config
from tuneboard.data.tokens import Group, Tokens
from tuneboard.launch.reward_functions import FunctionError, RewardProcess
from tuneboard.messages import InputError, Message, first_line
from tuneboard.model.setup import Setup
from tuneboard.objectives.base import encode_last_answer
from tuneboard.objectives.rollouts import Rollout
from tuneboard.objectives.writers import Writer, load_with_renderer, named_model, open_writer
from tuneboard.runs.logs import REWARD_PREFIX
from tuneboard.runs.progress import Reporter

#: A judge is asked for three sentences, and may reason before them.
_JUDGE_TOKENS = 1024
_ROWS_SEARCHED_FOR_AN_ANSWER = 1000
_ROWS_NAMED = 8
#: TRL keeps these names for what it passes itself.
_RESERVED_COLUMNS = ("prompt", "completion", "completion_ids")

Values = list[float | None]


@dataclass
class Scores:
    """The rewards of some completions. None means that a reward did not apply to one."""

    by_name: dict[str, Values]
    weights: list[float]
    #: What the user's functions gave to `log_metric`.
    logged: dict[str, float] = field(default_factory=dict)

    @cached_property
    def totals(self) -> NDArray[np.float64]:
        """The weighted sums, shape [completions]. A sum is NaN where no reward applied."""
        table = np.array(list(self.by_name.values()), np.float64)  # [rewards, completions]
        sums = np.nansum(table * np.array(self.weights)[:, None], 0)
        return np.where(np.isnan(table).all(0), np.nan, sums)

    def of(self, place: int) -> dict[str, Any]:
        """Return one completion's entries in rollouts.jsonl."""
        return {"reward": self.totals[place], "rewards": {name: each[place] for name, each in self.by_name.items()}}

    def metrics(self) -> dict[str, float]:
        """Return the means to log. Each is over the completions that it applied to."""
        columns = {"reward": self.totals} | {REWARD_PREFIX + name: each for name, each in self.by_name.items()}
        scored = {key: np.ma.masked_invalid(np.array(each, np.float64)) for key, each in columns.items()}
        metrics = {key: float(values.mean()) for key, values in scored.items() if values.count()}
        if "reward" in metrics:
            metrics["reward_std"] = float(scored["reward"].std())
        return metrics | {f"logged/{name}": value for name, value in self.logged.items()}


def require_answers(settings: Settings, examples: Examples) -> None:
    """Refuse a reward that compares with the row's own answer, if the rows have none."""
    needy = [name for name in settings.reward_names if name in NEED_ANSWERS and settings.stage_spec.uses_rewards]
    indices = np.linspace(0, len(examples) - 1, min(len(examples), _ROWS_SEARCHED_FOR_AN_ANSWER), dtype=np.int64)
    if needy and not any(examples.record(index).answer for index in indices):
        raise InputError("online.needs_answers", name=needy[0])


class Rewards:
    """The rewards that `reward_funcs` names. Call `load` before `score`, and `close` at the end."""

    def __init__(self, settings: Settings, renderer: Renderer | None, device: torch.device, reporter: Reporter) -> None:
        """`renderer` reads the completions. Without one, each rollout must have its `reply`."""
        check_rewards(settings)
        self._settings = settings
        self._renderer = renderer
        self._device = device
        self._reporter = reporter
        self._schema = read_schema(settings)
        self._process = RewardProcess(settings.reward_timeout)
        self._reward_model: tuple[Setup, Renderer] | None = None
        self._judge: Writer | None = None
        self._reported: set[str] = set()

    @property
    def setups(self) -> list[Setup]:
        """The models that the rewards hold on the device."""
        return ([self._reward_model[0]] if self._reward_model else []) + (self._judge.setups if self._judge else [])

    def load(self) -> None:
        """Import the user's files and load the models, the quickest to fail first."""
        settings = self._settings
        if self._schema is not None:
            try:
                answer_checks.matches_schema("{}", self._schema)
            except Exception as error:  # jsonschema fails in many ways on a schema that is none
                raise InputError("online.bad_value", key="reward_schema", reason=first_line(error)) from error
        if "tool_call" in settings.reward_names and self._renderer and not self._renderer.replies.reads_calls:
            raise InputError("online.calls_unreadable", name=settings.model_name_or_path)
        for function in filter(None, map(UserFunction.parse, settings.reward_names)):
            self._process.load(function)
        if settings.judge_model:
            self._judge = open_writer(settings.judge_model, settings, self._device, self._reporter)
        if settings.reward_model:
            own = reward_model_settings(settings)
            self._reward_model = load_with_renderer(own, settings, self._device, self._reporter)

    def close(self) -> None:
        self._process.close()
        self._reward_model = self._judge = None

    def score(self, rollouts: Sequence[Rollout], trainer_state: dict[str, Any] | None = None) -> Scores:
        """Return every reward of every rollout. `trainer_state` is what a user's function gets under that name."""
        names = self._settings.reward_names
        scores = Scores({}, list(self._settings.reward_weights or [1.0] * len(names)))
        state = trainer_state or {"global_step": 0, "max_steps": 1, "epoch": 0.0}
        for written, name in zip(names, short_names(names), strict=True):
            function = UserFunction.parse(written)
            if function:
                scores.by_name[name], logged = self._call(written, function, rollouts, state)
                scores.logged |= logged
            else:
                scores.by_name[name] = self._built_in(name, rollouts)
        unscored = np.flatnonzero(np.isnan(scores.totals))
        if len(unscored):
            record = rollouts[unscored[0]].record
            self._notice_once(Message("online.unscored", row=record.row, file=record.file))
        return scores

    def _built_in(self, name: str, rollouts: Sequence[Rollout]) -> Values:
        if name == "reward_model":
            return self._by_reward_model(rollouts)
        if name == "judge":
            return self._by_judge(rollouts)
        checks: dict[str, Callable[[Rollout], float | None]] = {
            "exact_match": lambda rollout: answer_checks.exact_match(self._reply(rollout).content, _label(rollout)),
            "math": lambda rollout: answer_checks.math_match(self._reply(rollout).content, _label(rollout)),
            "regex": lambda rollout: bool(re.search(self._settings.reward_pattern or "", rollout.text, re.DOTALL)),
            "json_schema": self._is_json,
            "tool_call": self._has_right_calls,
            "length": self._brevity,
            "reasoning_format": self._reasons_then_answers,
        }
        found = [checks[name](each) if each.record.answer or name not in NEED_ANSWERS else None for each in rollouts]
        return [None if value is None else float(value) for value in found]

    def _reply(self, rollout: Rollout) -> Reply:
        """Split a completion into its words, its reasoning and, if the row offers or expects any, its tool calls."""
        if rollout.reply:
            return rollout.reply
        assert self._renderer
        decode, record = self._renderer.tokenizer.decode, rollout.record
        may_call = bool(record.tools or (record.answer or {}).get("tool_calls"))
        prompt_end = decode(rollout.prompt.ids[-16:].tolist())  # enough to see whether it opens the reasoning
        return self._renderer.replies.parse(prompt_end, decode(rollout.completion.text_ids), record.tools, may_call)

    def _is_json(self, rollout: Rollout) -> bool:
        schema = {"type": ["object", "array"]} if self._schema is None else self._schema
        return answer_checks.matches_schema(self._reply(rollout).content, schema)

    def _has_right_calls(self, rollout: Rollout) -> bool:
        reply, expected = self._reply(rollout), (rollout.record.answer or {}).get("tool_calls", [])
        return not reply.has_malformed_call and answer_checks.same_calls(reply.tool_calls, expected)

    def _brevity(self, rollout: Rollout) -> float:
        """Return 1 up to `reward_length` tokens, and then the share of the completion that is within it."""
        completion = rollout.completion
        if completion.finish_reason == "length":  # nobody knows how long it would have been
            return 0.0
        return min(1.0, (self._settings.reward_length or 0) / max(1, len(completion.text_ids)))

    def _reasons_then_answers(self, rollout: Rollout) -> bool:
        reply = self._reply(rollout)
        has_answer = bool(reply.content or reply.tool_calls) and "</think>" not in reply.content
        return bool(reply.reasoning) and has_answer and rollout.completion.finish_reason == "stop"

    def _by_reward_model(self, rollouts: Sequence[Rollout]) -> Values:
        """Score each chat in the reward model's own format, at its last token, as the `rm` stage trains it."""
        assert self._reward_model
        setup, renderer = self._reward_model
        context = context_length(setup.scorer.config) or 2**31
        groups: dict[int, Group] = {}
        for place, rollout in enumerate(rollouts):
            turn = self._reply(rollout).turn()
            if not (turn["content"] or turn.get("tool_calls")):  # It cannot be rendered, yet must not escape a score.
                turn["content"] = "…"
            chat = replace(rollout.record, messages=[*rollout.record.before_answer, turn])
            try:
                ids = encode_last_answer(chat, renderer).group[0].ids[-context:]
            except UnusableRowError:
                continue
            groups[place] = (Tokens(ids, np.arange(len(ids)) == len(ids) - 1),)
        outputs = ForwardRunner(setup).compute_outputs(list(groups.values()), ("rewards",)) if groups else []
        found = {place: each["rewards"].item() for place, each in zip(groups, outputs, strict=True)}
        for place, value in found.items():
            if not np.isfinite(value):
                raise _failure("reward_model", [rollouts[place]], Message("online.cause.not_a_number", value=value))
        return [found.get(place) for place in range(len(rollouts))]

    def _by_judge(self, rollouts: Sequence[Rollout]) -> Values:
        assert self._judge
        rubric = read_rubric(self._settings)
        questions = [
            Record("", 0, judging.grading_prompt(each.record.before_answer, each.text, rubric, _label(each)))
            for each in rollouts
        ]
        replies = self._judge.answer(questions, Sampling(max_new_tokens=_JUDGE_TOKENS), [0] * len(questions))
        grades = [judging.read_grade(turn["content"]) for turn, _ in replies]
        if None in grades:
            self._notice_once(Message("online.no_grade", count=grades.count(None), total=len(grades)))
        return grades

    def _call(
        self, written: str, function: UserFunction, rollouts: Sequence[Rollout], state: dict[str, Any]
    ) -> tuple[Values, dict[str, float]]:
        """Call a user's function on all the rollouts. If it fails, find the row by calling it for one row at a time."""
        try:
            return self._process.call(function, self._columns(rollouts), state)
        except FunctionError as error:
            failure = error
        if failure.position is not None:
            raise _failure(written, [rollouts[failure.position]], failure.message)
        rows = [list(members) for _, members in groupby(rollouts, lambda each: (each.record.file, each.record.row))]
        for members in rows if len(rows) > 1 else ():
            try:
                self._process.call(function, self._columns(members), state)
            except FunctionError as error:
                raise _failure(written, members, error.message) from None
        raise _failure(written, rollouts, failure.message)

    def _columns(self, rollouts: Sequence[Rollout]) -> dict[str, list[Any]]:
        """Return the keyword arguments that TRL would give a reward function, each with a value for each rollout."""
        rows = [{**each.record.read_columns, **each.record.other_columns} for each in rollouts]
        names = dict.fromkeys(name for row in rows for name in row if name not in _RESERVED_COLUMNS)
        columns = {name: [row.get(name) for row in rows] for name in names}
        columns |= {"prompts": [], "completions": [], "completion_ids": [each.completion.ids for each in rollouts]}
        for rollout in rollouts:
            record = rollout.record
            if record.has_message_list:
                reply = self._reply(rollout) if record.tools else Reply("")
                turn = reply.turn() if reply.tool_calls else {"role": "assistant", "content": rollout.text}
                columns["prompts"].append(record.before_answer)
                columns["completions"].append([turn])
            else:
                columns["prompts"].append(record.before_answer[-1]["content"])
                columns["completions"].append(rollout.text)
        return columns

    def _notice_once(self, message: Message) -> None:
        if message.key not in self._reported:
            self._reporter.notice(message)
        self._reported.add(message.key)


def reward_model_settings(settings: Settings) -> Settings:
    """Return the settings that load `reward_model`. A language model is refused, or it would get a random head."""
    name, adapters = settings.reward_model or "", settings.reward_model_adapters
    on_top = {"adapter_name_or_path": adapters, "finetuning_type": "lora"} if adapters else {}
    own = named_model(name, settings, stage=RM.name, create_new_adapter=False, **on_top)
    spec = ModelSpec.from_settings(own)
    if not spec.adapters and not is_reward_model(spec):
        raise InputError("online.not_a_reward_model", name=name)
    return own


def is_reward_model(spec: ModelSpec) -> bool:
    """Say whether the base model was saved with a reward head. Its adapters are not looked at."""
    return any("SequenceClassification" in name for name in load_config(spec).architectures or ())


def _label(rollout: Rollout) -> str:
    return str(rollout.record.answer["content"]) if rollout.record.answer else ""


def _failure(name: str, rollouts: Sequence[Rollout], cause: Message) -> InputError:
    first = rollouts[0].record
    rows = list(dict.fromkeys(str(each.record.row) for each in rollouts if each.record.file == first.file))
    listed = ", ".join(rows[:_ROWS_NAMED]) + (", …" if len(rows) > _ROWS_NAMED else "")
    return InputError("online.reward_failed", name=name, row=listed, file=first.file, cause=cause)
