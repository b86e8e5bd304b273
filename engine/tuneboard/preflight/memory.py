"""A run's peak memory as train_results.json would report it, and the settings that would lower it.

benchmarks/memory_estimate.py compares this with real runs.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, takewhile
from typing import Any

import psutil
import torch

from tuneboard.config import scaling
from tuneboard.config.combinations import check_combinations
from tuneboard.config.resolve import resolve
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_settings, to_text, to_values
from tuneboard.data.examples import Examples
from tuneboard.data.plan import StepPlan
from tuneboard.data.tokens import Group
from tuneboard.messages import InputError, Message
from tuneboard.model import hardware
from tuneboard.preflight.empty_model import empty_model
from tuneboard.preflight.footprint import measure
from tuneboard.preflight.peak import Process
from tuneboard.runs.check_report import gibibytes

#: What the driver takes for a process before any tensor exists.
_CUDA_CONTEXT = 2**30
_SHORTEST_CUTOFF = 128


@dataclass(frozen=True)
class MemoryEstimate:
    """For each process."""

    needed: int
    available: int
    #: Changes of settings that would make it fit. Empty if it fits already, or if none would.
    remedy: dict[str, Any]

    def warning(self) -> Message | None:
        if self.needed <= self.available:
            return None
        sizes = {"needed": gibibytes(self.needed), "available": gibibytes(self.available)}
        typed = {key: ",".join(v) if isinstance(v, tuple) else to_text(v) for key, v in self.remedy.items()}
        changes = ", ".join(f"{key}: {value}" for key, value in typed.items())
        return Message("preflight.memory_remedy" if changes else "preflight.memory_hopeless", changes=changes, **sizes)


def available_memory(settings: Settings, device: torch.device) -> int:
    """For each process. A run waits until its GPU is free, so all of that counts. This makes no CUDA context."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory - _CUDA_CONTEXT
    if device.type != "cpu":
        return hardware.free_memory(device)
    return (hardware.free_memory(device) + psutil.Process().memory_info().rss) // scaling.local_processes(settings)


def fits_one_device(settings: Settings, train: Examples, device: torch.device) -> bool:
    """Whether each process can hold a whole copy of the model and its optimizer, as plain data parallelism needs."""
    available = available_memory(settings, device)
    try:
        return _Estimator(settings, train, device, available).peak({"backend": "ddp"}) <= available
    except InputError:
        raise
    except Exception:  # a model that the estimate cannot follow gets the back end that asks least of it
        return True


def estimate_memory(
    settings: Settings, train: Examples, device: torch.device, available: int, model: Any = None
) -> MemoryEstimate:
    """`model` is `empty_model(settings)`, if the caller has built it already."""
    estimator = _Estimator(settings, train, device, available, model)
    if (needed := estimator.peak({})) <= available:
        return MemoryEstimate(needed, available, {})
    remedy = next(filter(estimator.fits, _remedies(settings, estimator.longest)), {})
    for key in list(remedy):  # an earlier change may be needless beside a later one
        if estimator.fits(without := {other: value for other, value in remedy.items() if other != key}):
            remedy = without
    return MemoryEstimate(needed, available, remedy)


class _Estimator:
    def __init__(
        self, settings: Settings, train: Examples, device: torch.device, available: int, model: Any = None
    ) -> None:
        self._settings, self._device, self._available = settings, device, available
        self._steps = _heaviest_steps(settings, train)
        self._footprints = {settings.finetuning_type: measure(model or empty_model(settings), settings)}
        self.longest = max(len(tokens) for step in self._steps for group in step for tokens in group)

    def peak(self, changes: dict[str, Any]) -> int:
        changed = resolve(self._settings.model_copy(update=changes))
        if (method := changed.finetuning_type) not in self._footprints:
            self._footprints[method] = measure(empty_model(changed), changed)
        cut = [[tuple(tokens.head(changed.cutoff_len) for tokens in group) for group in step] for step in self._steps]
        peak = Process(changed, self._footprints[method], self._device, self._available).peak(cut)
        if peak > self._available and scaling.named_backend(changed) == "auto":
            return min(peak, self._peak_if_allowed({**changes, "backend": "fsdp2"}) or peak)
        return peak

    def fits(self, changes: dict[str, Any]) -> bool:
        peak = self._peak_if_allowed(changes)
        return peak is not None and peak <= self._available

    def _peak_if_allowed(self, changes: dict[str, Any]) -> int | None:
        try:
            check_combinations(to_settings({**to_values(self._settings), **changes}))
            return self.peak(changes)
        except InputError:
            return None


def _remedies(settings: Settings, longest: int) -> Iterator[dict[str, Any]]:
    """Those that do not change what is learned come first."""
    changes: dict[str, Any] = {}
    for key in ("micro_batch_tokens", "gradient_checkpointing", "compute_type", "backend"):
        if getattr(settings, key) != "auto" and (key != "backend" or settings.backend == "ddp"):
            yield (changes := {**changes, key: "auto"})
    yield from _with_offload(settings, changes)
    if not settings.uses_adapter:
        yield (changes := {**changes, "finetuning_type": "lora"})
        yield from _with_offload(settings, changes)
    if not settings.quantization_bit:
        yield {**changes, "quantization_bit": 4}
    cutoff = 2 ** (longest - 1).bit_length()
    while (cutoff := cutoff // 2) >= _SHORTEST_CUTOFF:
        yield {**changes, "cutoff_len": cutoff}
        yield from _with_offload(settings, {**changes, "cutoff_len": cutoff})


def _with_offload(settings: Settings, changes: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One more kind, then several."""
    kinds = [kind for kind in ("optimizer", "activations", "weights") if kind not in settings.offload]
    for count in range(1, len(kinds) + 1):
        for added in combinations(kinds, count):
            yield {**changes, "offload": (*settings.offload, *added)}


def _heaviest_steps(settings: Settings, train: Examples) -> list[list[Group]]:
    """Of the first epoch: the steps with the most tokens, and the one with the longest example."""
    lengths = train.column("tokens")
    steps = [step.examples for step in takewhile(lambda step: step.epoch <= 1, StepPlan(lengths, settings).steps())]
    chosen = heapq.nlargest(2, steps, key=lambda examples: lengths[examples].sum())
    chosen.append(max(steps, key=lambda examples: lengths[examples].max()))
    return [[train.group(index) for index in examples] for examples in chosen]
