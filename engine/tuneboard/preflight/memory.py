"""A run's peak memory as train_results.json would report it, and the settings that would lower it.

benchmarks/memory_estimate.py compares this with real runs.
"""

import heapq
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np
import psutil
import torch

from tuneboard.config.resolve import resolve
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_text
from tuneboard.data.batch import Batch, Layout
from tuneboard.data.examples import Examples
from tuneboard.data.micro_batches import split_step
from tuneboard.data.plan import StepPlan
from tuneboard.data.tokens import Group
from tuneboard.messages import Message
from tuneboard.model import hardware
from tuneboard.model.budget import Budget, Needs, choose_budget
from tuneboard.model.head import chunk_elements
from tuneboard.preflight.footprint import Footprint, measure
from tuneboard.runs.check_report import gibibytes

#: Python, torch and transformers on a CPU; cuBLAS's workspaces on a GPU.
_BASELINE = {"cpu": 520 * 2**20, "cuda": 64 * 2**20}
#: The C heap cannot reuse every gap between activations: in a step of one pass, and in one of several.
_HEAP_SLACK = (1.2, 1.5)
#: What the driver takes for a process before any tensor exists.
_CUDA_CONTEXT = 2**30
_SHORTEST_CUTOFF = 128


@dataclass(frozen=True)
class MemoryEstimate:
    needed: int
    available: int
    #: Changes of settings that would make it fit. Empty if it fits already, or if none would.
    remedy: dict[str, Any]

    def warning(self) -> Message | None:
        if self.needed <= self.available:
            return None
        sizes = {"needed": gibibytes(self.needed), "available": gibibytes(self.available)}
        changes = ", ".join(f"{key}: {to_text(value)}" for key, value in self.remedy.items())
        return Message("preflight.memory_remedy" if changes else "preflight.memory_hopeless", changes=changes, **sizes)


def available_memory(device: torch.device) -> int:
    """A run waits until its GPU is free, so all of that counts. Asking this way makes no CUDA context."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory - _CUDA_CONTEXT
    return hardware.free_memory(device) + (psutil.Process().memory_info().rss if device.type == "cpu" else 0)


def estimate_memory(settings: Settings, train: Examples, device: torch.device, available: int) -> MemoryEstimate:
    steps = _heaviest_steps(settings, train)
    footprint = lru_cache(lambda method: measure(resolve(settings.model_copy(update={"finetuning_type": method}))))

    def peak(changes: dict[str, Any]) -> int:
        changed = settings.model_copy(update=changes)
        cut = [[tuple(tokens.head(changed.cutoff_len) for tokens in group) for group in step] for step in steps]
        return _Run(changed, footprint(changed.finetuning_type), device, available).peak(cut)

    if (needed := peak({})) <= available:
        return MemoryEstimate(needed, available, {})
    longest = max(len(tokens) for step in steps for group in step for tokens in group)
    remedy = next((changes for changes in _remedies(settings, longest) if peak(changes) <= available), {})
    for key in list(remedy):  # an earlier change may be needless beside a later one
        if peak(without := {other: value for other, value in remedy.items() if other != key}) <= available:
            remedy = without
    return MemoryEstimate(needed, available, remedy)


def _remedies(settings: Settings, longest: int) -> Iterator[dict[str, Any]]:
    """Each adds to the one before. Those that do not change what is learned come first."""
    changes: dict[str, Any] = {}
    wanted = dict.fromkeys(("micro_batch_tokens", "gradient_checkpointing", "compute_type"), "auto")
    for key, value in {**wanted, "finetuning_type": "lora"}.items():
        if getattr(settings, key) != value:
            yield (changes := {**changes, key: value})
    cutoff = 2 ** (longest - 1).bit_length()
    while (cutoff := cutoff // 2) >= _SHORTEST_CUTOFF:
        yield {**changes, "cutoff_len": cutoff}


def _heaviest_steps(settings: Settings, train: Examples) -> list[list[Group]]:
    """Of the first epoch: the steps with the most tokens, and the one with the longest example."""
    lengths = train.column("tokens")
    steps = [step.examples for step in takewhile(lambda step: step.epoch <= 1, StepPlan(lengths, settings).steps())]
    chosen = heapq.nlargest(2, steps, key=lambda examples: lengths[examples].sum())
    chosen.append(max(steps, key=lambda examples: lengths[examples].max()))
    return [[train.group(index) for index in examples] for examples in chosen]


class _Run:
    def __init__(self, settings: Settings, model: Footprint, device: torch.device, available: int) -> None:
        self._settings, self._model, self._device, self._available = settings, model, device, available
        self._cuda = device.type == "cuda"
        self._size = hardware.DTYPES[hardware.precisions(settings.compute_type, device)[0]].itemsize
        self._weights = self._size * model.frozen + 4 * model.trained
        self._baseline = _BASELINE.get(device.type, 0)

    def peak(self, steps: list[list[Group]]) -> int:
        model = self._model
        longest = max(len(tokens) for step in steps for group in step for tokens in group)
        budget, checkpointing = astuple(self._budget(longest))
        layout = self._layout()
        gradients, moments = 4 * model.trained, 0 if self._settings.optim == "sgd" else 8 * model.trained
        working = 0.0
        for step in steps:
            passes = [Batch(groups, layout, self._device) for groups in split_step(step, layout, budget)]
            slack = _HEAP_SLACK[len(passes) > 1] if self._device.type == "cpu" and not checkpointing else 1.0
            largest = max(self._pass(batch, checkpointing, slack) for batch in passes)
            largest += self._size * model.trained_matrices if self._size < 4 else 0  # autocast's copies
            # In a lone pass, gradients appear only as activations go. Later passes start with all of them in place.
            together = len(passes) > 1 or checkpointing
            working = max(working, largest + gradients if together else max(largest, gradients + self._head_gradient()))
        if self._device.type != "cpu":
            return int(self._baseline + self._weights + moments + working)
        # A converted model's files stay mapped beside it until it is loaded.
        converted = model.stored_size != (4 if model.full else self._size)
        loading = converted * model.stored_size * (model.frozen + model.trained)
        return int(self._baseline + self._weights + max(loading, moments + working))

    def _layout(self) -> Layout:
        if self._settings.layout == "padded":
            return "padded"
        has_dropout = self._model.dropout_width or self._model.attention_dropout
        return "shared" if self._settings.share_prefixes and not has_dropout else "packed"

    def _budget(self, longest: int) -> Budget:
        checkpointed = self._per_token(longest, True) if self._model.can_checkpoint else None
        needs = Needs(4 * self._model.trained, self._per_token(longest, False), checkpointed)
        free = self._available - self._baseline - self._weights
        return choose_budget(needs, self._settings, self._device, free, longest)

    def _per_token(self, length: int, checkpointing: bool) -> float:
        model = self._model
        layer = model.bytes_per_token(self._size, length, self._cuda) / model.layers
        kept = self._layer_inputs() + layer if checkpointing else model.layers * layer
        return kept + layer / 2  # and the gradients that pass through one layer

    def _pass(self, batch: Batch, checkpointing: bool, slack: float) -> float:
        activations, head = slack * self._activations(batch, checkpointing), self._head(batch)
        if not checkpointing:
            return activations + head
        inputs = batch.shape[0] * batch.shape[1] * self._layer_inputs()
        return max(activations, inputs + head)  # the head is done before a layer is recomputed

    def _layer_inputs(self) -> int:
        return self._model.layers * self._model.hidden * (4 if self._model.full else self._size)

    def _activations(self, batch: Batch, checkpointing: bool) -> float:
        lengths = np.array([len(tokens) for tokens in batch.sequences])
        typical = int(np.average(lengths, weights=lengths))
        per_token = self._per_token(typical, checkpointing)
        if self._device.type == "cpu" and not checkpointing:  # short-lived scores leave gaps that stay pinned down
            per_token += self._model.score_bytes(typical, cuda=False)
        return batch.shape[0] * batch.shape[1] * per_token

    def _head(self, batch: Batch) -> int:
        model = self._model
        trained = sum(int(tokens.trained.sum()) for tokens in batch.sequences)
        logits = min(trained * model.vocab, chunk_elements(self._device))
        # A CPU takes a frozen head in slices too small to matter.
        per_logit = 12 if model.trains_head else 0 if self._device.type == "cpu" else 10
        return logits * per_logit + 20 * trained * model.hidden + self._head_gradient()

    def _head_gradient(self) -> int:
        """A chunk's share, before it is added to the sum."""
        return 4 * self._model.vocab * self._model.hidden * self._model.trains_head
