"""Loads a model and settles every `auto` in how it runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from tuneboard.config.schema import Settings
from tuneboard.data.batch import Batch, Layout
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import split_step
from tuneboard.data.tokens import Group
from tuneboard.messages import InputError, Message
from tuneboard.model.budget import Budget, choose_budget, measure_needs
from tuneboard.model.comparison import NotFiniteError, choose_paths
from tuneboard.model.fast_lora import speed_up_lora
from tuneboard.model.hardware import DTYPES, free_memory, precisions, release_memory
from tuneboard.model.loading import unwrap
from tuneboard.model.scorer import Scorer
from tuneboard.model.scorers import scorer_for

Loader = Callable[[Settings, torch.dtype, torch.device], Any]


@dataclass
class Setup:
    scorer: Scorer
    compute_type: str
    layout: Layout
    budget: Budget
    notices: list[Message]

    def micro_batches(self, groups: list[Group]) -> list[Batch]:
        passes = split_step(groups, self.layout, self.budget.tokens)
        return [Batch(members, self.layout, self.scorer.device) for members in passes]

    def shrink(self, groups: list[Group], may_checkpoint: bool) -> bool:
        """After running out of memory on these groups. False if nothing is left to try."""
        largest = max(self.micro_batches(groups), key=lambda batch: batch.shape[0] * batch.shape[1])
        if any(len(batch.groups) > 1 for batch in self.micro_batches(groups)):
            tokens = min(self.budget.tokens, largest.shape[0] * largest.shape[1]) // 2
            self.budget = replace(self.budget, tokens=tokens)
        elif may_checkpoint and not self.budget.checkpointing and self.scorer.can_checkpoint:
            self.scorer.set_checkpointing()
            self.budget = replace(self.budget, checkpointing=True)
        else:
            return False
        release_memory(self.scorer.device)
        return True

    def choices(self) -> dict[str, Any]:
        """What each `auto` became."""
        return {
            "device": str(self.scorer.device),
            "compute_type": self.compute_type,
            "layout": "packed" if self.layout in ("shared", "packed") else "padded",
            "share_prefixes": self.layout == "shared",
            "fused_head": self.scorer.fused_head,
            "micro_batch_tokens": 1 if self.layout == "alone" else self.budget.tokens,
            "gradient_checkpointing": self.budget.checkpointing,
        }


def set_up(settings: Settings, load: Loader, device: torch.device, *data: Examples) -> Setup:
    """`data` is every set of examples that the model will see."""
    notices: list[Message] = []
    for compute_type in precisions(settings.compute_type, device):
        try:
            setup = _set_up_in(compute_type, settings, load(settings, DTYPES[compute_type], device), device, data)
            return replace(setup, notices=notices + setup.notices)
        except NotFiniteError:
            notices.append(Message("comparison.overflows", compute_type=compute_type))
        release_memory(device)
    raise InputError("comparison.not_finite", compute_type=compute_type)


def _set_up_in(
    compute_type: str, settings: Settings, model: Any, device: torch.device, data: tuple[Examples, ...]
) -> Setup:
    scorer = scorer_for(model, settings, DTYPES[compute_type], device)
    _check_vocabulary(scorer, settings, data)
    speed_up_lora(model)
    samples = [examples.group(index)[0] for examples in data for index in range(min(2, len(examples)))]
    longest = max(int(examples.column("tokens").max(initial=0)) for examples in data)
    verdict = choose_paths(scorer, settings, samples, longest)
    if settings.gradient_checkpointing is True and not scorer.can_checkpoint:
        raise InputError("setting.no_checkpointing")
    needs = measure_needs(scorer, verdict.layout)
    budget = choose_budget(needs, settings, scorer.device, free_memory(scorer.device), longest)
    if budget.checkpointing:
        scorer.set_checkpointing()
    return Setup(scorer, compute_type, verdict.layout, budget, verdict.notices)


def _check_vocabulary(scorer: Scorer, settings: Settings, data: tuple[Examples, ...]) -> None:
    """On a GPU, an id beyond the embeddings is an assertion deep in a kernel."""
    rows = len(unwrap(scorer.model).get_input_embeddings().weight)
    largest = max(store.tally.largest_id for examples in data for store in examples.stores)
    if largest >= rows:
        raise InputError("model.tokenizer_mismatch", name=settings.model_name_or_path, id=largest, rows=rows)
