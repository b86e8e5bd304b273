"""Estimates a run's peak memory as train_results.json would report it, and finds settings that would lower it.

The peak is what a process always holds (`resident_memory`) plus the activations of its heaviest step
(`_ProcessMemory`). benchmarks/memory_estimate.py compares the estimate with real runs.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from itertools import combinations, takewhile
from typing import Any

import numpy as np
import psutil
import torch

from tuneboard.backends.factory import sharding_refusal
from tuneboard.backends.megatron.memory import extra_saved_width
from tuneboard.compat.settings import to_settings
from tuneboard.config import scaling
from tuneboard.config.cards import Card
from tuneboard.config.combinations import check_combinations
from tuneboard.config.deepspeed import compute_type_in_user_file, takes_fp16, zero_stage
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import resolve
from tuneboard.config.schema import Settings
from tuneboard.config.sections.execution import ScalingSection
from tuneboard.config.values import to_text, to_values
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import Batch, Layout, split_among_replicas
from tuneboard.data.plan import StepPlan
from tuneboard.data.tokens import Group, Tokens
from tuneboard.messages import InputError, Message
from tuneboard.model import hardware
from tuneboard.model.kernels.chunked_cross_entropy import chunk_elements, scratch_bytes
from tuneboard.model.kernels.hybrid_layers import delta_rule_bytes, delta_rule_peak
from tuneboard.model.layer_widths import BACKWARD_SHARE, FREED_BEFORE_DELTA_RULE
from tuneboard.model.memory_budget import Budget, Needs, choose_budget, scan_chunk
from tuneboard.model.reentrancy import suits_cpu_workers
from tuneboard.preflight.footprint import Footprint, empty_model, measure
from tuneboard.preflight.resident_memory import ResidentMemory, offloaded, resident_memory
from tuneboard.preflight.second_models import second_models

#: Python, torch and transformers on a CPU; cuBLAS's workspaces on a GPU.
_BASELINE = {"cpu": 520 * 2**20, "cuda": 64 * 2**20}
#: The C heap cannot reuse every gap between activations: in a step of one micro-batch, and in one of several.
_HEAP_SLACK = (1.2, 1.5)
#: What the driver takes for a process before any tensor exists.
_CUDA_CONTEXT = 2**30
_SHORTEST_CUTOFF = 128
_SMALL_MICRO_BATCH = 1024
#: By those of the settings that a remedy may change on which they depend: `finetuning_type` and `quantization_bit`.
Footprints = dict[tuple[str, int | None], Footprint]


@dataclass(frozen=True)
class Execution:
    """How the trainer is expected to run some settings on some device."""

    #: With the back end decided.
    settings: Settings
    footprint: Footprint
    compute_type: str
    layout: Layout
    budget: Budget
    #: These are in bytes, for one process. The last is without gradient checkpointing.
    peak: int
    resident: ResidentMemory
    offloaded_bytes: float
    activation_bytes_per_token: float
    #: The weights of each second model on the device, by the setting that names it. None if they are not known.
    second_models: dict[str, float | None] = field(default_factory=dict)

    @property
    def itemsize(self) -> int:
        return hardware.DTYPES[self.compute_type].itemsize

    @property
    def all_layers(self) -> int:
        return self.footprint.config.num_hidden_layers

    @property
    def checkpointed_share(self) -> float:
        return 1 - self.budget.uncheckpointed_layers / self.footprint.layers if self.budget.checkpointing else 0.0


def shards_weights(settings: Settings) -> bool:
    backend = scaling.named_backend(settings)
    is_sharding = backend == "fsdp2" or (backend == "deepspeed" and zero_stage(settings) == 3)
    return is_sharding and scaling.world_size(settings) > 1


def _compute_type(settings: Settings, device: torch.device, card: Card | None) -> str:
    backend = scaling.named_backend(settings)
    requested = compute_type_in_user_file(settings) if backend == "deepspeed" else settings.compute_type
    if not card:
        chosen = hardware.precisions(requested, device)[0]
    elif requested == "bf16" and not card.has_bf16:
        raise InputError("setting.no_bf16", device=card.name)
    else:
        chosen = requested if requested != "auto" else "bf16" if card.has_bf16 else "fp16"
    return "fp32" if chosen == "fp16" and not takes_fp16(settings) else chosen


class _ProcessMemory:
    """Follows the trainer's own choice of micro-batches and checkpointing, to find one process's peak."""

    def __init__(
        self, settings: Settings, model: Footprint, device: torch.device, available: int, card: Card | None = None
    ) -> None:
        model = replace(model, has_flash=card.has_bf16) if card else model
        self._settings, self._model, self._device, self._available = settings, model, device, available
        self._is_packed = self._layout() != "padded"
        self._compute_type = _compute_type(settings, device, card)
        self._itemsize = hardware.DTYPES[self._compute_type].itemsize
        self._resident = resident_memory(settings, model.sizes, self._itemsize, device)
        self._offload = offloaded(settings, device)
        self._second_models, self._unread = second_models(settings)
        self._baseline = _BASELINE.get(device.type, 0) + sum(self._second_bytes(stays=True).values())

    def _second_bytes(self, stays: bool, streams: bool = True) -> dict[str, float]:
        """Return the weights on the device of the second models that stay through training, or of the others."""
        settings, device = self._settings, self._device.type
        streamed = streams and "weights" in settings.offload and scaling.offload_target(settings, device) != device
        chosen = (model for model in self._second_models if model.stays == stays)
        return {model.key: model.bytes_on_device(self._itemsize, streamed) for model in chosen}

    def execution(self, steps: list[list[Group]]) -> Execution:
        settings, longest = self._settings, max(len(tokens) for step in steps for group in step for tokens in group)
        budget, backend = self._budget(longest), scaling.named_backend(settings)
        whole = resident_memory(
            settings.model_copy(update={"offload": ()}), self._model.sizes, self._itemsize, self._device
        )
        streamed = sum(self._second_bytes(True, streams=False).values()) - sum(self._second_bytes(True).values())
        return Execution(
            settings=settings.model_copy(update={"backend": "ddp" if backend == "auto" else backend}),
            footprint=self._model,
            compute_type=self._compute_type,
            layout=self._layout(),
            budget=budget,
            peak=self._peak(steps, budget),
            resident=self._resident,
            offloaded_bytes=sum(astuple(whole)[:3]) - sum(astuple(self._resident)[:3]) + streamed,
            second_models={**self._second_bytes(True), **self._second_bytes(False), **dict.fromkeys(self._unread)},
            activation_bytes_per_token=self._model.layers * self._layer_per_token(longest),
        )

    def _peak(self, steps: list[list[Group]], budget: Budget) -> int:
        resident = self._resident
        layout, replicas = self._layout(), scaling.data_parallel_size(self._settings)
        working = 0.0
        for step in steps:
            worker_shares = budget.split_among_cpu_workers(step, layout)
            shares = worker_shares or split_among_replicas(step, layout, budget.tokens_for(step, layout), replicas)
            if budget.whole_steps:
                shares = [budget.split_whole_step(step, layout)]
            needed = [self._working_memory(share, layout, budget) for share in shares if share]
            # CPU workers share one process, and replicas each have their own.
            working = max(working, sum(needed) if worker_shares else max(needed))
        if self._settings.backend == "megatron":  # A checkpoint gathers one tensor's state at a time in each process.
            gathered = (4 + self._settings.optimizer_state_bytes) * self._model.sizes.largest_trained
            working = max(working, resident.gradients + gathered)
        held = resident.weights + max(self._loading_overhead(), resident.optimizer + working)
        spec = ModelSpec.from_settings(self._settings)
        if spec.quantization_bit:  # every process loads it whole, even if it is then sharded
            held = max(held, self._model.sizes.frozen_bytes(self._itemsize, spec))
        reference = sum(self._second_bytes(stays=False).values())
        if reference:  # The policy's weights make way for it, but ZeRO's fp32 weights and gradients do not.
            kept = 2 * resident.gradients * (scaling.named_backend(self._settings) == "deepspeed")
            longest = max(len(tokens) for step in steps for group in step for tokens in group)
            held = max(held, kept + reference + longest * self._layer_per_token(longest) + scratch_bytes(self._device))
        return int(self._baseline + held)

    def _working_memory(self, share: list[list[Group]], layout: Layout, budget: Budget) -> float:
        """Return the peak bytes of activations, copies and gradients in these micro-batches."""
        resident, micro_batches = self._resident, [Batch(groups, layout, self._device) for groups in share]
        slack = _HEAP_SLACK[len(micro_batches) > 1] if self._device.type == "cpu" and not budget.checkpointing else 1.0
        is_only = len(micro_batches) == 1
        largest = max(self._micro_batch(batch, budget, slack, is_only) for batch in micro_batches) + resident.copies
        # In the first micro-batch, gradients appear only as activations are freed. Later ones start with all of them.
        # An optimizer that holds few gradients has them from the start of backward.
        holds_few = budget.whole_steps or self._settings.use_badam
        keeps_gradients = scaling.world_size(self._settings) > 1 or self._settings.backend == "megatron"
        if len(micro_batches) > 1 or budget.checkpointing or keeps_gradients or holds_few:
            largest += resident.gradients
        return max(largest, resident.gradients + self._head_gradient())

    def _loading_overhead(self) -> int:
        """Return the bytes of the files that stay mapped while a CPU converts the weights."""
        model, settings = self._model, self._settings
        piecewise = "weights" in self._offload or scaling.named_backend(settings) in scaling.SHARDED
        converted = model.quantized or model.stored_size != (4 if model.full else self._itemsize)
        mapped = self._device.type == "cpu" and converted and not piecewise
        return model.stored_size * (model.sizes.frozen + model.sizes.trained) if mapped else 0

    def _layout(self) -> Layout:
        settings = self._settings
        if settings.layout == "padded" or not self._model.can_pack:
            return "padded"
        cannot_share = self._model.has_dropout or settings.moe_aux_loss_coef or settings.backend == "megatron"
        return "shared" if settings.share_prefixes and not cannot_share else "packed"

    def _budget(self, longest: int) -> Budget:
        checkpointed = self._per_token(longest, True) if self._model.can_checkpoint else None
        model, per_token = self._model, self._per_token(longest, False)
        reentrant = model.plain_adapter and not (model.has_dropout or model.tower.layer)
        allows_cpu_workers = reentrant and suits_cpu_workers(self._settings, self._device)
        trained_bytes, fixed = int(self._resident.gradients), self._itemsize * model.merged_elements
        needs = Needs(trained_bytes, per_token, checkpointed, model.layers, allows_cpu_workers, fixed)
        needs = replace(needs, delta_rule_bytes=max(0, self._delta_rule([longest]) - scratch_bytes(self._device)))
        if model.sizes.lean:
            needs = replace(needs, update_bytes=model.sizes.lean.on_device("optimizer" in self._settings.offload))
        free = self._available - self._baseline - self._resident.weights
        free -= self._resident.copies * shards_weights(self._settings)
        if self._settings.backend == "megatron":
            needs = replace(needs, trained_bytes=0)
            free -= self._resident.gradients + self._resident.optimizer + self._resident.copies
        return choose_budget(needs, self._settings, self._device, free, longest)

    def _per_token(self, length: int, checkpointing: bool) -> float:
        layer = self._layer_per_token(length)
        saved = self._layer_inputs() + layer if checkpointing else self._layers_present() * layer
        return saved * self._resident.activation_share + self._backward_per_token(length)

    def _layer_per_token(self, length: int) -> float:
        model = self._model
        saved = model.bytes_per_token(self._itemsize, length, self._device, self._is_packed) / model.layers
        if self._settings.backend == "megatron":
            saved += self._itemsize * extra_saved_width(model.config, self._settings)
        return saved

    def _backward_per_token(self, length: int) -> float:
        gradients = BACKWARD_SHARE * self._layer_per_token(length) + self._model.passing.size(self._itemsize)
        return gradients * self._resident.activation_share

    def _micro_batch(self, batch: Batch, budget: Budget, slack: float, is_only: bool = False) -> float:
        activations, head = slack * self._activations(batch, budget.checkpointing), self._head(batch, is_only)
        freed = FREED_BEFORE_DELTA_RULE * self._activations(batch, False) / self._model.layers
        delta_rule = max(0, self._delta_rule([len(tokens) for tokens in batch.sequences]) - freed)
        if not budget.checkpointing:
            # The head is done before gradients flow through the layers.
            backward = math.prod(batch.shape) * self._backward_per_token(_typical_length(batch))
            return activations + max(head - backward, delta_rule)
        inputs = batch.shape[0] * batch.shape[1] * self._layer_inputs()
        spared = self._activations(batch, False) * budget.uncheckpointed_layers / self._model.layers
        # The top of the model is done before a layer is recomputed.
        return max(activations + delta_rule, inputs + spared + max(head, delta_rule))

    def _delta_rule(self, lengths: list[int]) -> int:
        per_token = self._is_packed * delta_rule_bytes(self._model.config, self._itemsize, self._device)
        return delta_rule_peak(lengths, per_token, self._device)

    def _layers_present(self) -> int:
        return 1 if "activations" in self._offload else self._model.layers

    def _layer_inputs(self) -> int:
        in_fp32 = self._model.full and self._settings.backend != "megatron"
        return self._layers_present() * self._model.hidden * (4 if in_fp32 else self._itemsize)

    def _activations(self, batch: Batch, checkpointing: bool) -> float:
        typical = _typical_length(batch)
        per_token = self._per_token(typical, checkpointing)
        if self._device.type == "cpu" and not checkpointing:  # short-lived scores leave gaps that stay pinned down
            per_token += self._model.score_bytes(self._itemsize, typical, self._device, batch.packed)
        merged = self._itemsize * self._model.merged_elements / (self._model.layers if checkpointing else 1)
        rows, length = batch.shape
        chunk = 1 if batch.packed else scan_chunk(self._model.config)
        return self._with_tower(rows * math.ceil(length / chunk) * chunk * per_token + merged, batch, checkpointing)

    def _with_tower(self, text_bytes: float, batch: Batch, checkpointing: bool) -> float:
        """Add the vision or audio tower, whose forward comes before the language model's, and its backward after."""
        tower, placeholders = self._model.tower, self._model.tower.tokens(batch.pictures)
        if not self._model.trains_tower:
            return max(text_bytes, placeholders * tower.frozen.size(self._itemsize))
        layer, inputs = (placeholders * self._itemsize * width for width in (tower.layer, tower.layer_input))
        if checkpointing:
            return tower.layers * inputs + max(text_bytes, (1 + BACKWARD_SHARE) * layer)
        return tower.layers * layer + text_bytes

    def _head(self, batch: Batch, is_only: bool) -> int:
        """Return the bytes that the output head and the loss need for a micro-batch."""
        model = self._model
        trained = sum(int(tokens.trained.sum()) for tokens in batch.sequences)
        logits = min(trained * model.vocab, chunk_elements(self._device))
        if self._settings.is_anchored:  # two models' logits, in chunks of a quarter, and the head is called as a module
            logits = min(4 * trained * model.vocab, chunk_elements(self._device))
            return 12 * logits + 20 * trained * model.hidden + 2 * self._head_gradient()
        if model.trains_head and not model.full:
            per_logit = 12  # a head that trains beside an adapter is called as a module
        elif self._device.type == "cpu" and self._settings.weighted_loss != "use_eaft_loss":
            per_logit = 0  # a CPU computes the logits in slices too small to matter
        else:
            per_logit = 8
        # One process adds the head's gradient to the one that it has. A tied head's is otherwise held through backward.
        gradient = self._head_gradient() if is_only or scaling.world_size(self._settings) > 1 or not model.full else 0
        return logits * per_logit + 20 * trained * model.hidden + gradient

    def _head_gradient(self) -> int:
        """Return the bytes of one chunk's gradient of the head, before it is accumulated."""
        ranks = self._settings.tensor_model_parallel_size if self._settings.backend == "megatron" else 1
        model = self._model
        return 4 * model.vocab * model.hidden * (model.trains_head and not model.sizes.idle_head) // ranks


def _typical_length(batch: Batch) -> int:
    """Return the length of the sequence that the average token is in, padding included."""
    lengths = np.array([len(tokens) for tokens in batch.sequences])
    return int(np.average(lengths, weights=lengths)) if batch.packed else batch.shape[1]


@dataclass(frozen=True)
class MemoryEstimate:
    """The bytes that each process needs and has."""

    execution: Execution
    available: int
    #: Changes of settings that would make it fit. Empty if it fits already, or if none would.
    remedy: dict[str, Any] = field(default_factory=dict)
    remedied: Execution | None = None
    #: Why a card cannot run the settings at all. `execution` is then in the compute type that it can.
    refusal: Message | None = None

    @property
    def needed(self) -> int:
        return self.execution.peak

    def typed_remedy(self) -> dict[str, str]:
        return {key: ",".join(v) if isinstance(v, tuple) else to_text(v) for key, v in self.remedy.items()}


def available_memory(settings: Settings, device: torch.device, card: Card | None = None) -> int:
    """Return the bytes that each process can use, without creating a CUDA context.

    A run waits until its GPU is free, so all of a GPU's memory counts.
    """
    if card:
        return max(0, card.mebibytes * 2**20 - _CUDA_CONTEXT)
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory - _CUDA_CONTEXT
    if device.type != "cpu":
        return hardware.free_memory(device)
    return (hardware.free_memory(device) + psutil.Process().memory_info().rss) // scaling.local_processes(settings)


def fits_one_device(settings: Settings, train: Examples, device: torch.device) -> bool:
    """Say whether each process can hold a whole copy of the model and its optimizer, as DDP needs."""
    available = available_memory(settings, device)
    try:
        return _Estimator(settings, train, device, available).execution({"backend": "ddp"}).peak <= available
    except InputError:
        raise
    except Exception:  # a model that the estimate cannot follow gets the back end that asks least of it
        return True


def estimate_memory(
    settings: Settings,
    train: Examples,
    device: torch.device,
    available: int,
    footprints: Footprints | None = None,
    card: Card | None = None,
) -> MemoryEstimate:
    """Return the peak, and a remedy if it does not fit. With a `card`, nothing is asked of the device itself.

    `footprints` holds those that are measured already, and gets the new ones.
    """
    estimator = _Estimator(settings, train, device, available, footprints, card)
    refusal = None
    if card and settings.compute_type == "bf16" and not card.has_bf16:
        refusal = Message("setting.no_bf16", device=card.name)
    execution = estimator.execution({"compute_type": "auto"} if refusal else {})
    if execution.peak <= available and not refusal:
        return MemoryEstimate(execution, available)
    remedy = next(filter(estimator.fits, _remedies(settings, estimator.longest)), {})
    for key in list(remedy):  # an earlier change may be needless beside a later one
        without = {other: value for other, value in remedy.items() if other != key}
        if estimator.fits(without):
            remedy = without
    return MemoryEstimate(execution, available, remedy, estimator.execution(remedy) if remedy else None, refusal)


class _Estimator:
    """Estimates the peak of one run's heaviest steps under trial changes to its settings."""

    def __init__(
        self,
        settings: Settings,
        train: Examples,
        device: torch.device,
        available: int,
        footprints: Footprints | None = None,
        card: Card | None = None,
    ) -> None:
        self._settings, self._device, self._available, self._card = settings, device, available, card
        self._steps = _heaviest_steps(settings, train)
        self._footprints = {} if footprints is None else footprints
        self.longest = max(len(tokens) for step in self._steps for group in step for tokens in group)

    def execution(self, changes: dict[str, Any]) -> Execution:
        changed = resolve(self._settings.model_copy(update=changes))
        method = (changed.finetuning_type, changed.quantization_bit)
        if method not in self._footprints:
            self._footprints[method] = measure(empty_model(changed), changed)
        cut = [[tuple(tokens.head(changed.cutoff_len) for tokens in group) for group in step] for step in self._steps]
        memory = _ProcessMemory(changed, self._footprints[method], self._device, self._available, self._card)
        execution = memory.execution(cut)
        if execution.peak > self._available and scaling.named_backend(changed) == "auto":
            sharded = self._if_allowed({**changes, "backend": "fsdp2"})
            if sharded and sharded.peak < execution.peak and not sharding_refusal(changed, "fsdp2"):
                return sharded
        return execution

    def fits(self, changes: dict[str, Any]) -> bool:
        execution = self._if_allowed(changes)
        return execution is not None and execution.peak <= self._available

    def _if_allowed(self, changes: dict[str, Any]) -> Execution | None:
        try:
            check_combinations(to_settings({**to_values(self._settings), **changes}), elsewhere=bool(self._card))
            return self.execution(changes)
        except InputError:
            return None


def _remedies(settings: Settings, longest: int) -> Iterator[dict[str, Any]]:
    """Yield ever larger sets of changes that save memory. Those that do not change what is learned come first."""
    changes: dict[str, Any] = {}
    for key in ("micro_batch_tokens", "gradient_checkpointing", "compute_type", "backend"):
        if getattr(settings, key) != "auto" and (key != "backend" or settings.backend == "ddp"):
            changes = {**changes, key: "auto"}
            yield changes
    yield {**changes, "gradient_checkpointing": True, "micro_batch_tokens": _SMALL_MICRO_BATCH}
    yield from _with_offload(settings, changes)
    if not settings.uses_adapter:
        changes = {**changes, "finetuning_type": "lora"}
        if settings.lean_switch and not settings.use_adam_mini:  # the others do not take an adapter
            changes[settings.lean_switch] = False
        yield changes
        yield from _with_offload(settings, changes)
    quantized = {**changes, "quantization_bit": 4}
    if settings.quantization_bit != 4:
        yield quantized
        yield from _with_offload(settings, quantized)
    cutoff = 2 ** (longest - 1).bit_length() // 2  # the largest power of two below the longest example
    while cutoff >= _SHORTEST_CUTOFF:
        yield {**changes, "cutoff_len": cutoff}
        yield from _with_offload(settings, {**changes, "cutoff_len": cutoff})
        if settings.quantization_bit != 4:
            yield {**quantized, "cutoff_len": cutoff}
        cutoff //= 2


def _with_offload(settings: ScalingSection, changes: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the changes with one more kind of offload, and then with several more."""
    kinds = [kind for kind in ("optimizer", "activations", "weights") if kind not in settings.offload]
    for count in range(1, len(kinds) + 1):
        for added in combinations(kinds, count):
            yield {**changes, "offload": (*settings.offload, *added)}


def _heaviest_steps(settings: Settings, train: Examples) -> list[list[Group]]:
    """Return the first epoch's two steps with the most tokens, and the step with its longest example."""
    lengths = train.column("tokens")
    steps = [step.examples for step in takewhile(lambda step: step.epoch <= 1, StepPlan(lengths, settings).steps())]
    chosen = heapq.nlargest(2, steps, key=lambda examples: lengths[examples].sum())
    chosen.append(max(steps, key=lambda examples: lengths[examples].max()))
    steps_of_groups = [[train.group(index) for index in examples] for examples in chosen]
    if train.longest_unread:  # A stream may bring a longer example than its sample has.
        first, *others = steps_of_groups[0]
        steps_of_groups.append([tuple(_stretched(each, train.longest_unread // len(first)) for each in first), *others])
    if settings.stage_spec.online:
        prompts = [groups[: settings.global_batch_size] for groups in steps_of_groups]
        return [[*longest_completions(groups, settings), *groups] for groups in prompts]
    return steps_of_groups


def _stretched(tokens: Tokens, length: int) -> Tokens:
    """Lengthen a sequence with trained copies of its last token."""
    added = (0, length - len(tokens))
    trained = np.pad(tokens.trained, added, constant_values=True)
    return replace(tokens, ids=np.pad(tokens.ids, added, "edge"), trained=trained)


def longest_completions(prompts: list[Group], settings: Settings) -> list[Group]:
    """Stand in for the completions of an online stage by the longest that it may sample, each unlike the others."""
    length = settings.completion_tokens
    groups: list[Group] = []
    for (tokens,) in prompts:
        prompt_length = int(tokens.trained.argmax()) or len(tokens)
        for number in range(settings.completions_per_prompt):
            ids = np.concatenate([tokens.ids[:prompt_length], np.full(length, number, np.int32)])
            groups.append((replace(tokens, ids=ids, trained=np.arange(len(ids)) >= prompt_length),))
    return groups
