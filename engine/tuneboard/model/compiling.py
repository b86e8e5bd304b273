"""Compiles the element-wise regions of `kernels.elementwise`, if timing on this device shows that the run gains by it.

A trial micro-batch goes through the model as it is, which says how long the regions take. If that is enough to repay
the compiler, a second one compiles each region for the arguments that it gets, and compares the result with the plain
function's. Nothing is compiled later: a call with other arguments runs as written.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tuneboard.data.micro_batches import Batch
from tuneboard.distributed.context import DistContext
from tuneboard.messages import Message, first_line
from tuneboard.model.hardware import is_out_of_memory, keeping_random_state, release_memory
from tuneboard.model.kernels.elementwise import REGIONS, Region
from tuneboard.model.setup import Setup

#: About what compiling takes with an empty cache, and the share of the regions' time that it is expected to save.
_COMPILE_SECONDS = 60.0
_EXPECTED_SAVING = 0.4
#: The timing costs two micro-batches, so a run with fewer than this many is not timed.
_FEWEST_MICRO_BATCHES = 100
#: How far a compiled result may lie from the plain one, relative to its norm, by the coarsest dtype in the call.
_TOLERANCES = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}
#: Each region is compiled for each combination of widths and dtypes. A model has only a few.
_MOST_VARIANTS = 32
_DIFFERENT_TOKENS = 31


def use_plain_regions() -> None:
    for region in REGIONS:
        region.replacement = None


def compile_regions(
    setup: Setup, dist_context: DistContext, step_tokens: float, steps: int, is_required: bool
) -> Message | None:
    """Compile for `steps` steps of this many tokens in each process. Return None, or why nothing was compiled.

    Every process calls this, and all decide alike. `is_required` leaves out the question whether it pays.
    """
    # Half a micro-batch is large enough to be timed, and leaves memory for the comparison.
    tokens = max(2, min(setup.budget.tokens // 2, round(step_tokens)))
    micro_batches = steps * step_tokens / tokens
    if not is_required and steps * max(1, step_tokens / setup.budget.tokens) < _FEWEST_MICRO_BATCHES:
        return Message("speed.too_short")
    trial = Trial(setup, tokens)
    workers = setup.budget.cpu_workers

    if not is_required:
        trial.run(trial.time_plain)  # A GPU loads its kernels at their first use.
        trial.run(trial.time_plain)
        saving = _EXPECTED_SAVING * trial.plain_seconds * micro_batches / workers
        if dist_context.any(saving < _COMPILE_SECONDS):
            return Message("speed.too_short")

    trial.run(trial.compile_and_compare)
    if not trial.failure and not is_required and trial.compiled_seconds >= trial.plain_seconds:
        trial.failure = Message("speed.no_faster")
    failure = next(filter(None, dist_context.gather(trial.failure and trial.failure.to_json())), None)
    if failure:
        return Message.from_json(failure)
    for region in REGIONS:
        region.replacement = partial(_call_compiled, torch._dynamo.run(region.function))
    return None


def _drop_gradient(parameter: torch.Tensor) -> None:
    parameter.grad = None


class Trial:
    """Runs forward and backward on made-up tokens, with each region's call handed to a method that measures it."""

    def __init__(self, setup: Setup, tokens: int) -> None:
        self._scorer, self._workers = setup.scorer, setup.budget.cpu_workers
        sequence = self._scorer.heaviest_tokens(max(2, min(setup.longest, tokens)))
        if not sequence.pictures:  # Equal tokens would have equal states, on which a wrong index does not show.
            sequence = replace(sequence, ids=np.arange(len(sequence), dtype=np.int32) % _DIFFERENT_TOKENS)
        copies = 1 if setup.layout == "alone" else max(1, tokens // len(sequence))
        layout = "packed" if setup.layout == "shared" else setup.layout  # or the copies would be computed once
        self._batch = Batch([(sequence,)] * copies, layout, self._scorer.device)
        self.plain_seconds = self.compiled_seconds = 0.0
        self.failure: Message | None = None
        # An optimizer that saves memory may have been chosen because all gradients together do not fit.
        self._drops_gradients = setup.needs.update_bytes is not None

    def run(self, measure: Callable[..., Any]) -> None:
        scorer, device = self._scorer, self._scorer.device
        self.plain_seconds = self.compiled_seconds = 0.0
        for region in REGIONS:
            region.replacement = partial(measure, region)
        dropped = [parameter for parameter in scorer.parameters() if parameter.requires_grad and self._drops_gradients]
        hooks = [parameter.register_post_accumulate_grad_hook(_drop_gradient) for parameter in dropped]
        try:
            with _as_one_worker(self._workers), keeping_random_state(device):
                scorer.train()(self._batch, [scorer.output])[scorer.output].sum().backward()
        except Exception as error:
            if not is_out_of_memory(error) or scorer.in_lockstep:
                raise
            self.failure = Message("speed.compiler_failed", reason=first_line(error))
        finally:
            for hook in hooks:
                hook.remove()
            use_plain_regions()
            scorer.eval().zero_grad()
        release_memory(device)

    def time_plain(self, region: Region, *arguments: Any) -> Any:
        result, seconds = self._timed(region.function, arguments)
        self.plain_seconds += seconds
        return result

    def compile_and_compare(self, region: Region, *arguments: Any) -> Any:
        expected = self.time_plain(region, *arguments)
        if self.failure:
            return expected
        try:
            found = _compile_and_call(region, arguments)
        except Exception as error:  # There is no compiler, or it cannot build for this device.
            self.failure = Message("speed.compiler_failed", reason=first_line(error))
            return expected
        if not _agree(found, expected, arguments):
            self.failure = Message("speed.compiled_differs", name=region.function.__name__)
        self.compiled_seconds += self._timed(partial(_call_compiled, torch._dynamo.run(region.function)), arguments)[1]
        return expected

    def _timed(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, float]:
        synchronize = torch.get_device_module(self._scorer.device).synchronize
        synchronize()
        started = time.perf_counter()
        result = function(*arguments)
        synchronize()
        return result, time.perf_counter() - started


@contextmanager
def _as_one_worker(workers: int) -> Iterator[None]:
    """A CPU kernel is compiled for a number of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads // workers)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _compile_and_call(region: Region, arguments: tuple[Any, ...]) -> Any:
    compiled = torch.compile(region.function, fullgraph=True, dynamic=False, options={"compile_threads": 1})

    def with_dynamic_dims(*plain: Any) -> Any:
        for tensor in _tensors(plain):
            for dim in range(region.dynamic_dims if tensor.ndim > 1 else 0):
                torch._dynamo.maybe_mark_dynamic(tensor, dim)
        return compiled(*plain)

    with torch._dynamo.config.patch(recompile_limit=_MOST_VARIANTS):
        return _call_compiled(with_dynamic_dims, *arguments)


def _call_compiled(compiled: Callable[..., Any], *arguments: Any) -> Any:
    """Compiled code serves only tensors with the strides and flags that it was made for, so these are made uniform."""
    return compiled(*(each.detach().contiguous() if isinstance(each, Tensor) else each for each in arguments))


def _agree(found: Any, expected: Any, arguments: tuple[Any, ...]) -> bool:
    tolerance = max(_TOLERANCES[tensor.dtype] for tensor in (*_tensors(arguments), *_tensors(expected)))

    def is_close(ours: Tensor, plain: Tensor) -> bool:
        difference = torch.linalg.vector_norm(ours - plain, dtype=torch.float32)
        return bool(difference <= tolerance * torch.linalg.vector_norm(plain, dtype=torch.float32))

    return all(is_close(*pair) for pair in zip(_tensors(found), _tensors(expected), strict=True))


def _tensors(values: Any) -> list[Tensor]:
    return [value for value in (values if isinstance(values, tuple) else (values,)) if isinstance(value, Tensor)]
