"""The part of a synthesis that needs torch: a teacher on this machine, and the rewards."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers

from tuneboard.config import workspace
from tuneboard.config.endpoints import is_endpoint
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.rewards import NEED_ANSWERS
from tuneboard.config.schema import Settings
from tuneboard.data.reasoning import THINK
from tuneboard.data.records import Record, Turn
from tuneboard.data.rendering.replies import Reply
from tuneboard.data.tokens import Tokens
from tuneboard.generation.engine import Completion
from tuneboard.model import hardware
from tuneboard.objectives.rewards import Rewards
from tuneboard.objectives.rollouts import Rollout, number_or_none
from tuneboard.objectives.writers import LocalWriter, load_with_renderer, named_model
from tuneboard.runs import provenance
from tuneboard.runs.progress import Reporter
from tuneboard.runs.synthesis import loads_a_model
from tuneboard.serving.grammars import Grammars


class LocalModels:
    """Each is loaded when it is first used. `schema` holds the teacher's replies to a form."""

    def __init__(self, settings: Settings, schema: dict[str, Any] | None, reporter: Reporter) -> None:
        transformers.logging.disable_progress_bar()
        hardware.limit_cached_kernels()
        self._settings, self._schema, self._reporter = settings, schema, reporter
        self.device = hardware.pick_device(settings) if loads_a_model(settings) else torch.device("cpu")

    @cached_property
    def teacher(self) -> LocalWriter:
        self._reporter.phase("loading")
        writer = LocalWriter(*load_with_renderer(self._teacher_settings, self._settings, self.device, self._reporter))
        if self._schema:
            writer.constraint = Grammars(writer.renderer, writer.renderer.stop_ids).constraint(self._schema)
        self._reporter.phase("synthesizing")
        return writer

    def teacher_weights(self) -> list[str]:
        """Return what identifies the teacher. A folder counts by its content, since a run may be trained further."""
        spec = ModelSpec.from_settings(self._teacher_settings)
        named = [("model_name_or_path", spec.model_name_or_path), *(("adapter", name) for name in spec.adapters)]
        return [
            str(provenance.fingerprint(workspace.locate(name), key)) if workspace.locate(name).is_dir() else name
            for key, name in named
        ]

    def score(self, answered: Sequence[tuple[Record, Turn]]) -> list[tuple[float | None, bool]]:
        """Return each answer's reward, and whether a comparison with its row's own answer finds it wrong."""
        scores = self._rewards.score([self._rollout(*pair) for pair in answered])
        checks = [values for name, values in scores.by_name.items() if name in NEED_ANSWERS]
        return [
            (number_or_none(total), any(values[place] == 0 for values in checks))
            for place, total in enumerate(scores.totals)
        ]

    def close(self) -> None:
        if "_rewards" in vars(self):
            self._rewards.close()

    @cached_property
    def _teacher_settings(self) -> Settings:
        return named_model(self._settings.teacher_model or "", self._settings)

    @cached_property
    def _rewards(self) -> Rewards:
        rewards = Rewards(self._settings, None, self.device, self._reporter)
        rewards.load()
        return rewards

    def _rollout(self, record: Record, turn: Turn) -> Rollout:
        reply = Reply(turn["content"], turn.get("reasoning_content", ""), turn.get("tool_calls", []))
        text = (THINK.around(reply.reasoning) if reply.reasoning else "") + reply.content
        ids = []
        if not is_endpoint(self._settings.teacher_model):
            renderer = self.teacher.renderer
            ids = [*renderer.tokenizer.encode(text, add_special_tokens=False), *renderer.stop_ids[:1]]
        return Rollout(record, Tokens(np.zeros(0, np.int32), np.zeros(0, bool)), Completion(ids, "stop"), text, reply)
