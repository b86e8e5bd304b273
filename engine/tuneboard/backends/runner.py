"""Runs a model on whole lists of groups, hiding how they are split into micro-batches and among processes.

Every process makes each call, with the same arguments, and gets the same answer.
"""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import torch
from torch import Tensor

from tuneboard.backends.interface import Backend, Loss, MicroBatch, MicroBatchOutOfMemoryError, StepResult, retryable
from tuneboard.data.micro_batches import Batch, split_among_replicas
from tuneboard.data.tokens import Group
from tuneboard.distributed.context import DistContext
from tuneboard.model.hardware import release_memory
from tuneboard.model.scorer import OutputName, TokenOutputs
from tuneboard.model.setup import Setup


class ForwardRunner:
    """Runs forward passes, without dropout or gradients, on a model that every process holds whole."""

    def __init__(self, setup: Setup, dist_context: DistContext | None = None) -> None:
        self.setup = setup
        self.dist_context = dist_context or DistContext(setup.scorer.device)
        self._replica, self._replicas = self.dist_context.rank, self.dist_context.size

    def compute_logprobs(self, groups: Sequence[Group]) -> list[Tensor]:
        """Return each group's log-probabilities, shape [its trained tokens], on the CPU."""
        return [outputs["logprobs"] for outputs in self.compute_outputs(groups, ("logprobs",))]

    def compute_outputs(self, groups: Sequence[Group], names: Sequence[OutputName]) -> list[TokenOutputs]:
        """Return each group's named outputs, each of shape [its trained tokens], on the CPU.

        If memory runs out, all processes try again with smaller micro-batches, unless the model is sharded.
        """
        while True:
            try:
                return self._compute_outputs(groups, names)
            except MicroBatchOutOfMemoryError:
                pass
            # Outside the handler, the traceback no longer holds the micro-batch's tensors.
            if not self.setup.shrink(list(groups), may_checkpoint=False):
                raise torch.OutOfMemoryError("out of memory in a micro-batch of one example")

    def close(self) -> None:
        """Let go of the model and free its memory, even if someone still refers to this runner."""
        del self.setup
        release_memory(self.dist_context.device)

    def _compute_outputs(self, groups: Sequence[Group], names: Sequence[OutputName]) -> list[TokenOutputs]:
        # Splitting reorders the groups. These copies are distinct objects, so each can be found again by its identity.
        copies = [tuple(replace(tokens.through_last_trained()) for tokens in group) for group in groups]
        sizes = [_count_trained(group) for group in copies]
        joined = torch.zeros(len(names), sum(sizes))  # each process fills in its own groups
        slots = joined.split(sizes, dim=1)
        slot_of = {id(group[0]): slot for group, slot in zip(copies, slots, strict=True)}

        with nullcontext() if self.setup.scorer.in_lockstep else retryable(self.dist_context):
            for micro_batch in self._micro_batches(copies):
                batch = micro_batch.batch
                outputs = self._forward(batch, names)
                if outputs is None or not micro_batch.weight:
                    continue
                stacked = torch.stack([outputs[name].cpu() for name in names])
                parts = stacked.split([_count_trained(group) for group in batch.groups], dim=1)
                for group, part in zip(batch.groups, parts, strict=True):
                    slot_of[id(group[0])].copy_(part)

        self.dist_context.all_reduce(joined)
        return [dict(zip(names, slot, strict=True)) for slot in slots]

    @torch.no_grad()
    def _forward(self, batch: Batch, names: Sequence[OutputName]) -> TokenOutputs | None:
        return self.setup.scorer.eval()(batch, names)

    def _micro_batches(self, groups: Sequence[Group]) -> list[MicroBatch]:
        """Return this replica's micro-batches, with fillers so that it has as many as the busiest replica."""
        layout, device = self.setup.layout, self.dist_context.device
        shares = split_among_replicas(groups, layout, self.setup.budget.tokens_for(groups, layout), self._replicas)
        micro_batches = [MicroBatch(Batch(members, layout, device)) for members in shares[self._replica]]
        missing = max(map(len, shares)) - len(micro_batches)
        if missing:
            cheapest = min(groups, key=lambda group: sum(map(len, group)))
            micro_batches += [MicroBatch(Batch([cheapest], layout, device), weight=0.0)] * missing
        return micro_batches


class Runner(ForwardRunner):
    """Runs the model in training through its back end, and also takes optimizer steps."""

    def __init__(self, setup: Setup, backend: Backend, dist_context: DistContext) -> None:
        super().__init__(setup, dist_context)
        self.backend = backend
        self._replica, self._replicas = backend.replica, backend.replicas
        #: This process's share of the FLOPs in the steps that it has taken since it started, and their time.
        self.step_flops = self.step_seconds = 0.0

    def step(self, groups: Sequence[Group], loss: Loss, denominator: int, lr_factor: float) -> StepResult:
        """Take one optimizer step on these groups. See `Backend.step`."""
        started = time.perf_counter()
        if self.setup.budget.whole_steps:
            layout, device = self.setup.layout, self.dist_context.device
            parts = self.setup.budget.split_whole_step(groups, layout)
            micro_batches = [MicroBatch(Batch(members, layout, device)) for members in parts]
        else:
            micro_batches = self._micro_batches_for_cpu_workers(groups) or self._micro_batches(groups)
        result = self.backend.step(micro_batches, loss, denominator, lr_factor)
        flops = self.setup.training_flops([each.batch for each in micro_batches if each.weight])
        self.step_flops += flops * self._replicas / self.dist_context.size
        self.step_seconds += time.perf_counter() - started
        return result

    def generating(self) -> AbstractContextManager[None]:
        """Return a context in which the model can be called directly, if every process gives it the same prompts."""
        return self.backend.offloaded_model(weights=False)

    def _forward(self, batch: Batch, names: Sequence[OutputName]) -> TokenOutputs | None:
        return self.backend.compute_outputs(batch, names)

    def _micro_batches_for_cpu_workers(self, groups: Sequence[Group]) -> list[MicroBatch]:
        """Return the micro-batches of two CPU workers, or none where one worker is faster."""
        layout, device = self.setup.layout, self.dist_context.device
        return [
            MicroBatch(Batch(members, layout, device), cpu_worker=worker)
            for worker, share in enumerate(self.setup.budget.split_among_cpu_workers(groups, layout))
            for members in share
        ]


def _count_trained(group: Group) -> int:
    return sum(int(tokens.trained.sum()) for tokens in group)
