"""Puts a model on its device and decides how it runs: compute type, layout, micro-batch size and checkpointing.

`set_up` is for a frozen model and `set_up_for_training` for the policy. Both run the parity check on the way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

import torch

from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.scaling import Scaling, offload_target
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import Batch, Layout, split_step
from tuneboard.data.tokens import Group, Tokens
from tuneboard.messages import InputError, Message
from tuneboard.model.flops import Flops
from tuneboard.model.hardware import DTYPES, free_memory, precisions, release_memory
from tuneboard.model.loading import Placement, load_model, unwrap
from tuneboard.model.memory_budget import Budget, Needs, choose_budget, inference_budget, measure_needs
from tuneboard.model.parity_check import NotFiniteError, choose_fast_paths
from tuneboard.model.reentrancy import is_reentrant, suits_cpu_workers
from tuneboard.model.regularization import NoDropout
from tuneboard.model.scorer import RewardScorer, TokenScorer, scorer_for
from tuneboard.model.structure import block_stacks
from tuneboard.offload.storage import open_storage
from tuneboard.offload.streaming import WeightStream

#: Loads a model anew, such as `partial(load_for_training, spec, settings)`.
Loader = Callable[[torch.dtype, torch.device, Placement], Any]
#: After memory has run out in this many steps in a row, later steps start with the smaller budget.
_TIGHT_STEPS_TO_STAY_SMALL = 3


@dataclass
class Setup:
    """A loaded model, with every decision about how it runs."""

    scorer: TokenScorer
    compute_type: str
    layout: Layout = "alone"
    budget: Budget = field(default_factory=lambda: Budget(1, False))
    #: Tell the user which fast paths were given up, and why.
    notices: list[Message] = field(default_factory=list)
    needs: Needs = field(default_factory=lambda: Needs(0, 1.0, None))
    #: The tokens in the longest example that the model will see.
    longest: int = 0
    stream: WeightStream | None = None
    #: Counted for the policy before a back end shards it.
    flops: Flops | None = None
    #: The budget before memory ran out in this step, if it has, and how many steps in a row it has run out in.
    _roomy_budget: Budget | None = None
    _tight_steps: int = 0

    def micro_batches(self, groups: list[Group]) -> list[Batch]:
        parts = split_step(groups, self.layout, self.budget.tokens_for(groups, self.layout))
        return [Batch(members, self.layout, self.scorer.device) for members in parts]

    def apply_budget(self, settings: Settings, free_bytes: float) -> None:
        """Choose the micro-batch size for training, and turn on gradient checkpointing if it is needed or asked for."""
        if settings.gradient_checkpointing is True and not self.scorer.can_checkpoint:
            raise InputError("setting.no_checkpointing")
        self.budget = choose_budget(self.needs, settings, self.scorer.device, free_bytes, self.longest)
        if self.budget.checkpointing:
            self.scorer.set_checkpointing(self.budget.uncheckpointed_layers)

    def shrink(self, groups: list[Group], may_checkpoint: bool, may_split: bool = True) -> bool:
        """Use less memory, after running out of it on these groups. Return False if nothing is left to try."""
        self._roomy_budget = self._roomy_budget or self.budget
        batches = self.micro_batches(groups)
        if self.budget.split_among_cpu_workers(groups, self.layout):
            self.budget = replace(self.budget, cpu_workers=1)
        elif may_split and any(len(batch.groups) > 1 for batch in batches):
            largest = max(prod(batch.shape) for batch in batches)
            tokens = min(self.budget.tokens_for(groups, self.layout), largest) // 2
            self.budget = replace(self.budget, tokens=tokens, most_tokens=tokens, cpu_workers=1)
        elif may_checkpoint and self._checkpointed_layers < self.needs.layers and self.scorer.can_checkpoint:
            self.scorer.set_checkpointing()
            self.budget = replace(self.budget, checkpointing=True, uncheckpointed_layers=0, cpu_workers=1)
        else:
            return False
        release_memory(self.scorer.device)
        return True

    def end_step(self) -> bool:
        """Undo this step's `shrink`, since one long row may have been the cause, unless step after step needs it.

        Return whether the smaller budget was just made the usual one.
        """
        roomy, self._roomy_budget = self._roomy_budget, None
        self._tight_steps = self._tight_steps + 1 if roomy else 0
        if not roomy:
            return False
        if self._tight_steps >= _TIGHT_STEPS_TO_STAY_SMALL:
            self._tight_steps = 0
            return True
        checkpointed_for_this_step = self._checkpointed_layers
        self.budget = roomy
        if self._checkpointed_layers != checkpointed_for_this_step:
            self.scorer.set_checkpointing(self.needs.layers - self._checkpointed_layers)
            self.budget = replace(roomy, cpu_workers=1)  # Two workers are not used on a model that has checkpointed.
        return False

    def training_flops(self, batches: Sequence[Batch]) -> float:
        """Count the matrix products of forward and backward. What checkpointing computes again is no useful work."""
        return self.flops.training(self.flops.work(batches)) if self.flops else 0.0

    def choices(self) -> dict[str, Any]:
        """Return what each `auto` became, under the keys of `train_results.json`."""
        return {
            "device": str(self.scorer.device),
            "compute_type": self.compute_type,
            "layout": "packed" if self.layout in ("shared", "packed") else "padded",
            "share_prefixes": self.layout == "shared",
            "fused_head": self.scorer.fused_head,
            "fast_layers": self.scorer.fast_layers.in_use,
            "micro_batch_tokens": 1 if self.layout == "alone" else self.budget.tokens,
            "lanes": self.budget.cpu_workers,
            "gradient_checkpointing": self.budget.checkpointing,
            "checkpointed_layers": self._checkpointed_layers,
        }

    @property
    def _checkpointed_layers(self) -> int:
        return self.needs.layers - self.budget.uncheckpointed_layers if self.budget.checkpointing else 0


def set_up(
    spec: ModelSpec,
    execution: Scaling,
    device: torch.device,
    *data: Examples,
    compute_type: str | None = None,
    layout: str | None = None,
    share_prefixes: bool = True,
    stream_weights: bool | None = None,
    completion_tokens: int = 0,
) -> Setup:
    """Load a frozen model into this process, for forward passes over `data`. The keywords overrule `execution`.

    The sequences that it sees may be longer than those of `data` by `completion_tokens`.
    """

    def load_as(compute_type: str) -> Setup:
        placed = place(spec, execution, compute_type, device, data, stream_weights)
        return replace(placed, longest=placed.longest + completion_tokens)

    setup = _load_and_check(
        load_as,
        spec,
        device,
        data,
        compute_type=compute_type or execution.compute_type,
        layout=layout or execution.layout,
        share_prefixes=share_prefixes and execution.share_prefixes,
        trains=False,
    )
    setup.needs = measure_needs(setup.scorer, setup.layout, setup.longest, **_media_in(data))
    setup.budget = inference_budget(setup.needs, execution, device, free_memory(device))
    return setup


def place(
    spec: ModelSpec,
    execution: Scaling,
    compute_type: str,
    device: torch.device,
    data: Sequence[Examples] = (),
    stream_weights: bool | None = None,
) -> Setup:
    """Load a frozen model without the parity check. It then runs one sequence at a time."""
    dtype = DTYPES[compute_type]
    model, stream = load_or_stream(partial(load_model, spec), execution, dtype, device, stream_weights)
    scorer = (RewardScorer if spec.reward_head else TokenScorer)(model, dtype, device)
    scorer.no_dropout = NoDropout(model)  # or its idle dropout layers would rule out shared prefixes
    scorer.fast_layers.use(True)
    return Setup(scorer, compute_type, longest=_longest(data), stream=stream)


def set_up_for_training(
    settings: Settings,
    load: Loader,
    device: torch.device,
    data: Sequence[Examples],
    *,
    compute_type: str | None = None,
    share_prefixes: bool = True,
    stream_weights: bool | None = None,
) -> Setup:
    """Load the policy, choose its fast paths and measure its memory needs. The keywords overrule `settings`.

    The caller then calls `apply_budget`, once it knows how much memory each rank has left.
    """

    def load_as(compute_type: str) -> Setup:
        model, stream = load_or_stream(load, settings, DTYPES[compute_type], device, stream_weights)
        return replace(unchecked_setup(settings, model, compute_type, device, data), stream=stream)

    setup = _load_and_check(
        load_as,
        ModelSpec.from_settings(settings),
        device,
        data,
        compute_type=compute_type or settings.compute_type,
        layout=settings.layout,
        share_prefixes=share_prefixes and may_share_prefixes(settings),
        trains=True,
    )
    allows_cpu_workers = suits_cpu_workers(settings, device) and is_reentrant(setup.scorer, setup.layout)
    needs = measure_needs(setup.scorer, setup.layout, setup.longest, training=True, **_media_in(data))
    setup.needs = replace(needs, allows_cpu_workers=allows_cpu_workers)
    return setup


def unchecked_setup(
    settings: Settings, model: Any, compute_type: str, device: torch.device, data: Sequence[Examples]
) -> Setup:
    """Wrap the policy without the parity check, for a rank that is told the result by the main process."""
    scorer = scorer_for(model, settings, DTYPES[compute_type], device)
    scorer.fast_layers.use(True)
    return Setup(scorer, compute_type, longest=_longest(data) + settings.completion_tokens, flops=Flops.of(model))


def may_share_prefixes(settings: Settings) -> bool:
    """Return whether a run may compute a common prefix once.

    The MoE auxiliary loss would count a shared token once, and NEFTune would give it one noise for all examples.
    """
    return settings.share_prefixes and not settings.moe_aux_loss_coef and not settings.neftune_noise_alpha


def blocks_of(model: Any) -> list[torch.nn.Module]:
    """Return the transformer blocks, which are the units in which weights are streamed or gathered."""
    return [block for stack in block_stacks(model).values() for block in stack]


def load_or_stream(
    load: Loader, execution: Scaling, dtype: torch.dtype, device: torch.device, stream_weights: bool | None
) -> tuple[Any, WeightStream | None]:
    """Load the model onto the device, or keep it off the device and stream its blocks through."""
    if stream_weights is None:
        stream_weights = "weights" in execution.offload
    if not stream_weights:
        return load(dtype, device, "device"), None
    model = load(dtype, device, "mapped")
    storage = open_storage(offload_target(execution, device.type), device)
    return model, WeightStream(model, blocks_of(model), dtype, device, storage)


def _load_and_check(
    load_as: Callable[[str], Setup],
    spec: ModelSpec,
    device: torch.device,
    data: Sequence[Examples],
    compute_type: str,
    layout: str,
    share_prefixes: bool,
    trains: bool,
) -> Setup:
    """Load the model in the best compute type in which it does not overflow, and run the parity check on it."""
    notices: list[Message] = []
    samples = _samples(data)
    for candidate in precisions(compute_type, device):
        setup = load_as(candidate)
        _check_vocabulary(setup.scorer, spec, data)
        try:
            result = choose_fast_paths(
                setup.scorer, samples, setup.longest, spec.quantization_bit, layout, share_prefixes, trains
            )
        except NotFiniteError:
            notices.append(Message("comparison.overflows", compute_type=candidate))
        else:
            return replace(setup, layout=result.layout, notices=notices + result.notices)
        del setup
        release_memory(device)
    raise InputError("comparison.not_finite", compute_type=candidate)


def _samples(data: Sequence[Examples]) -> list[Tokens]:
    """Return sequences for the parity check: the first two of each set, and some with each kind of media."""
    first = [examples.group(index)[0] for examples in data for index in range(min(2, len(examples)))]
    with_pictures = [tokens for examples in data for store in examples.stores for tokens in store.picture_samples()]
    return first + with_pictures


def _media_in(data: Sequence[Examples]) -> dict[str, Any]:
    """Return what `measure_needs` must know of the data's images and audio."""
    windows = [store.tally.windows_per_token for examples in data for store in examples.stores]
    has_pictures = any(tokens.pictures for tokens in _samples(data))
    return {"has_pictures": has_pictures, "windows_per_token": max(windows, default=0.0)}


def _longest(data: Sequence[Examples]) -> int:
    return max((int(each.column("tokens").max(initial=each.longest_unread)) for each in data), default=0)


def _check_vocabulary(scorer: TokenScorer, spec: ModelSpec, data: Sequence[Examples]) -> None:
    """Refuse token ids beyond the embeddings, which on a GPU would fail an assertion deep in a kernel."""
    rows = len(unwrap(scorer.model).get_input_embeddings().weight)
    largest = max(store.tally.largest_id for examples in data for store in examples.stores)
    if largest >= rows:
        raise InputError("model.tokenizer_mismatch", name=spec.model_name_or_path, id=largest, rows=rows)
