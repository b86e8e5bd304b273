"""Loads this process's shard of each transformers tensor, and keeps fp32 master weights for what it updates.

megatron-core's own optimizer gives a fused parameter one learning rate, and stores its state by bucket. Here the
masters follow the transformers tensors, so that the usual parameter groups, optimizers and checkpoints apply.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
from megatron.core import parallel_state
from torch import Tensor, distributed, nn

from tuneboard.backends.megatron.buffers import Buffers
from tuneboard.backends.megatron.model import PipelineStage
from tuneboard.backends.megatron.names import EMBEDDING, TOWER, Location, is_tied, plain_name
from tuneboard.backends.weight_source import WeightSource
from tuneboard.config.sections.execution import MegatronSection

Index = tuple[slice | Tensor, ...]


@dataclass(frozen=True)
class _Piece:
    """An unbroken run of a shard's elements that this process updates."""

    master: nn.Parameter
    #: Where it lies in the flattened shard, and in Megatron's flattened parameter.
    in_shard: slice
    in_fused: slice


@dataclass(frozen=True)
class _Shard:
    """The part of a transformers tensor with which this process computes."""

    fused: Any
    #: Where it lies in the whole transformers tensor, and in Megatron's parameter.
    in_whole: Index
    in_fused: Index
    location: Location
    #: True in exactly one of the processes that update or hold the same values, so that they are counted once.
    is_primary: bool
    pieces: list[_Piece] = field(default_factory=list)


class Shards(nn.Module):
    """The master weights of one process. All methods but `masters` and `cut` must be called in every process."""

    def __init__(self, stage: PipelineStage, original: Any, source: WeightSource, settings: MegatronSection) -> None:
        super().__init__()
        self._source, self._device = source, stage.device
        self._sequence_parallel = settings.sequence_parallel
        self._shapes = {name: p.shape for name, p in original.named_parameters()}
        self._trained = {name for name, p in original.named_parameters() if p.requires_grad}
        local = _local_parameters(stage, is_tied(original))
        # With a tied head or multi-token prediction, the last stage has the embeddings too.
        self._two_embeddings = is_tied(original) or bool(stage.config.mtp_num_layers)
        stage.requires_grad_(False)
        for name in self._trained & local.keys():
            local[name].requires_grad = True
            # Megatron's mark for a bucket of its own, in which the replicas of both stages own the same ranges.
            local[name].shared_embedding = self._two_embeddings and stage.locations[name].target == EMBEDDING
        self.exchange = Buffers(stage, settings)

        self._shards: dict[str, _Shard] = {}
        for name, location in stage.locations.items():
            whole = source.take(name)
            if name in local:
                self._shards[name] = self._load(name, whole, location, local[name], stage)
        for name, _ in original.named_buffers():
            if plain_name(name).startswith(f"{TOWER}."):
                whole = source.take(name, keep=True)
                stage.copies.tensors.get(name, whole).copy_(whole)
        self._pieces = [(shard, piece) for shard in self._shards.values() for piece in shard.pieces]
        self._registered = nn.ParameterList(piece.master for _, piece in self._pieces)  # so that offloading finds them

    def masters(self, name: str) -> list[nn.Parameter]:
        """Return the flat pieces of a tensor that this process updates. There may be none."""
        return [piece.master for piece in self._shards[name].pieces] if name in self._shards else []

    @torch.no_grad()
    def update_stage(self) -> None:
        """Copy the master weights into the parameters that compute."""
        with self.exchange.updating_weights():
            for shard, piece in self._pieces:
                shard.fused.view(-1)[piece.in_fused] = piece.master

    def finish_gradients(self) -> float:
        """Give the masters their gradients, summed over all processes. Return this one's part of the squared norm."""
        self.exchange.sum_gradients()
        summed = ("always", "if_sequence_parallel") if self._sequence_parallel else ("always",)
        partial, embeddings, counted = [], [], []
        for shard, piece in self._pieces:
            piece.master.grad = gradient = shard.fused.main_grad.view(-1)[piece.in_fused]
            partial += [gradient] * (shard.location.summed in summed)
            embeddings += [gradient] * shard.fused.shared_embedding
            counted += [gradient] * shard.is_primary
        # The ranks of either group own the same ranges.
        _all_reduce_joined(partial, parallel_state.get_tensor_model_parallel_group())
        for gradient in embeddings:
            distributed.all_reduce(gradient, group=parallel_state.get_embedding_group())
        return torch.nn.utils.get_total_norm(counted).item() ** 2

    def cut(self, name: str, whole: Tensor) -> list[Tensor]:
        """Return the pieces that match `masters(name)`, of a tensor that is shaped like the parameter."""
        shard = self._shards[name]
        flat = whole[tuple(part.to(whole.device) if isinstance(part, Tensor) else part for part in shard.in_whole)]
        flat = flat.flatten()
        return [flat[piece.in_shard] for piece in shard.pieces]

    @torch.no_grad()
    def join(self, name: str, pieces: Sequence[Tensor]) -> Tensor:
        """Assemble the whole tensor from each process's `cut`."""
        whole = torch.zeros(self._shapes[name], device=self._device)
        if pieces and self._shards[name].is_primary:
            shard = self._shards[name]
            values = whole[shard.in_whole].contiguous()
            for piece, piece_values in zip(shard.pieces, pieces, strict=True):
                values.view(-1)[piece.in_shard] = piece_values
            whole[shard.in_whole] = values
        distributed.all_reduce(whole)
        return whole

    @torch.no_grad()
    def weight(self, name: str) -> Tensor:
        if name in self._trained:
            return self.join(name, self.masters(name))
        whole = torch.zeros(self._shapes[name], dtype=self._source.dtype(name), device=self._device)
        shard = self._shards.get(name)
        if shard and shard.is_primary:
            whole[shard.in_whole] = shard.fused[shard.in_fused]
        distributed.all_reduce(whole)
        return whole

    @torch.no_grad()
    def _load(self, name: str, whole: Tensor, location: Location, fused: Tensor, stage: PipelineStage) -> _Shard:
        if location.experts:
            rank = parallel_state.get_expert_model_parallel_rank()
            replica = parallel_state.get_expert_data_parallel_rank()
        else:
            rank, replica = stage.tp_group.rank(), parallel_state.get_data_parallel_rank(with_context_parallel=True)
        in_whole: Index = (slice(None),)
        in_fused, runs, dimension = in_whole, [range(fused.numel())], location.dimension
        if dimension is not None:
            rows = location.rows_of_rank(whole.shape[dimension], fused.shape[dimension], rank)
            in_whole, in_fused = ((*[slice(None)] * dimension, _as_index(indices, whole.device)) for indices in rows)
            runs = _flat_runs(rows[1], fused[0].numel()) if dimension == 0 else runs
        values = whole[in_whole].contiguous()
        fused[in_fused] = values.to(fused.dtype)

        is_trained = name in self._trained
        is_primary = (
            (dimension is not None or rank == 0)
            and (replica == 0 or (is_trained and self.exchange.is_distributed))
            and (location.target != EMBEDDING or stage.pre_process)
        )
        shard = _Shard(fused, in_whole, in_fused, location, is_primary)
        owned, before = self.exchange.owned(fused) if is_trained else range(0), 0
        for run in runs:
            start, stop = max(run.start, owned.start), min(run.stop, owned.stop)
            if start < stop:
                in_shard = slice(before + start - run.start, before + stop - run.start)
                master = nn.Parameter(values.view(-1)[in_shard].clone())
                shard.pieces.append(_Piece(master, in_shard, slice(start, stop)))
            before += len(run)
        return shard


def _local_parameters(stage: PipelineStage, tied: bool) -> dict[str, Any]:
    """Return the parameter that holds each of the stage's transformers tensors, by the name of that tensor."""
    by_target = {name: p for name, p in stage.named_parameters() if not name.startswith("decoder.layers.")}
    for layer in stage.decoder.layers:
        by_target.update(layer.named_parameters(f"decoder.layers.{layer.layer_number - 1}"))
    if tied and stage.post_process:
        by_target[EMBEDDING] = stage.output_layer.weight
    found = {name: by_target.get(at.target, stage.copies.tensors.get(name)) for name, at in stage.locations.items()}
    return {name: parameter for name, parameter in found.items() if parameter is not None}


def _as_index(ascending: Tensor, device: torch.device) -> slice | Tensor:
    """Turn the indices into a slice where possible, since a slice needs no copy."""
    is_contiguous = len(ascending) and ascending[-1] - ascending[0] + 1 == len(ascending)
    return slice(int(ascending[0]), int(ascending[-1]) + 1) if is_contiguous else ascending.to(device)


def _flat_runs(rows: Tensor, row_size: int) -> list[range]:
    """Return the flat indices of these ascending rows, as few ranges as possible."""
    ends = [0, *((rows.diff() > 1).nonzero()[:, 0] + 1).tolist(), len(rows)] if len(rows) else []
    return [range(int(rows[first]) * row_size, (int(rows[end - 1]) + 1) * row_size) for first, end in pairwise(ends)]


def _all_reduce_joined(flat_tensors: list[Tensor], group: Any) -> None:
    """Sum many small tensors in one collective."""
    if flat_tensors and group.size() > 1:
        joined = torch.cat(flat_tensors)
        distributed.all_reduce(joined, group=group)
        torch._foreach_copy_(flat_tensors, joined.split(list(map(len, flat_tensors))))
