"""Attention for one step of the engine, over the cache, registered with transformers' `AttentionInterface`.

A step's input is one row with the new tokens of every sequence. Each layer writes its keys and values to their slots,
and only then attends, so a sequence can use a prefix that another one computes in the same step.

Sequences with a common prefix form a *tile*, whose queries read that prefix once and are kept apart by a mask. Tiles of
about one size are padded, and go through the kernel in one *call*. The layers of a step share this plan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface

from tuneboard.generation.cache import Cache, Slots
from tuneboard.generation.sampling import to_device
from tuneboard.model.hardware import autocast_dtype
from tuneboard.model.kernels.attention import CannotPackError, require_plain_attention

IMPLEMENTATION = "tuneboard_cached"
#: As the owner of a key, this means every sequence of the tile.
_SHARED = -1
_AFTER_EVERY_QUERY = 2**40


class Run(NamedTuple):
    """The tokens of one sequence that a step computes, which are the last `count` of those in `slots`."""

    #: The place of the first of them in the step's input.
    row: int
    count: int  # type: ignore[assignment]
    slots: Slots


class Costs(NamedTuple):
    """What work costs on a device, in pairs of one query and one key, and how much of it one call may hold."""

    reading_a_key: int
    a_call: int
    most_queries: int
    most_keys: int
    most_pairs: int

    def of(self, queries: int, keys: int) -> int:
        return keys * (self.reading_a_key + queries)


#: On a CPU, a call's keys should fit in the processor's own cache. On a GPU, calls are what takes the time.
COSTS = {"cpu": Costs(6, 2_000, 128, 2**11, 2**19), "default": Costs(64, 2**20, 512, 2**16, 2**21)}


@dataclass
class _Tile:
    runs: list[Run]
    #: The length of the common prefix, and the number of queries and of keys.
    shared: int
    queries: int
    keys: int


class _Call(NamedTuple):
    rows: Tensor  # [tiles x queries]
    slots: Tensor  # [tiles x keys]
    visible: Tensor  # [tiles, 1, queries, keys]


class StepAttention:
    """The model's forward hands this to each attention layer, as `tuneboard_attention`."""

    def __init__(self, cache: Cache, runs: Sequence[Run], written_slots: Tensor) -> None:
        self._cache = cache
        self._written_slots = written_slots
        self._device = written_slots.device
        self._costs = COSTS.get(self._device.type, COSTS["default"])
        self._tiles = list(_tiles(runs, self._costs))
        self._longest = max(len(run.slots) for run in runs)
        self._plans: dict[int | None, tuple[list[_Call], Tensor]] = {}
        self._layer = 0
        self.windows_seen: set[int | None] = set()

    def attend(
        self,
        query: Tensor,  # [tokens, heads, head dim]
        key: Tensor,  # [tokens, key heads, head dim]
        value: Tensor,
        scale: float,
        window: int | None,
        softcap: float | None,
        sinks: Tensor | None,
    ) -> Tensor:
        new = torch.cat([key, value], -1).to(query.dtype)
        stored = self._cache.keys_and_values.get(
            self._layer, self._cache.slot_rows, new.shape[1:], new.dtype, new.device
        )
        stored.index_copy_(0, self._written_slots, new)
        self._layer += 1

        self.windows_seen.add(window)
        window = window if window and window < self._longest else None
        if window not in self._plans:
            self._plans[window] = _plan(self._tiles, window, self._costs, self._device)
        calls, places = self._plans[window]
        outputs = [_attend(call, query, stored, scale, softcap, sinks) for call in calls]
        return (torch.cat(outputs) if len(outputs) > 1 else outputs[0]).index_select(0, places)


def cached_attention(
    module: Any,
    query: Tensor,  # [1, heads, tokens, head dim]
    key: Tensor,  # [1, key heads, tokens, head dim]
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,  # [heads], the sinks
    tuneboard_attention: StepAttention | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Return the attention's output, shape [1, tokens, heads, head dim]."""
    if tuneboard_attention is None:
        raise CannotPackError("comparison.no_boundaries")
    require_plain_attention(module, attention_mask, others)
    dtype = autocast_dtype(query.device, value.dtype)
    query, key, value = (states[0].transpose(0, 1) for states in (query.to(dtype), key, value))
    scale = scaling or query.shape[-1] ** -0.5
    return tuneboard_attention.attend(query, key, value, scale, sliding_window, softcap, s_aux)[None], None


def _attend(
    call: _Call, query: Tensor, stored: Tensor, scale: float, softcap: float | None, sinks: Tensor | None
) -> Tensor:
    """Return [tiles x queries, heads, head dim]."""
    tiles, _, queries, keys = call.visible.shape
    key_heads, head_dim = stored.shape[1], query.shape[2]
    group = query.shape[1] // key_heads
    # The heads that share a key head count as more queries, so that no kernel needs copies of the keys.
    q = query.index_select(0, call.rows).view(tiles, queries, key_heads, group, head_dim).transpose(1, 2).flatten(2, 3)
    read = stored.index_select(0, call.slots).view(tiles, keys, key_heads, -1).transpose(1, 2)
    k, v = read[..., :head_dim], read[..., head_dim:]
    visible = call.visible if queries == 1 else call.visible.repeat_interleave(group, 2)
    if softcap or sinks is not None:
        scores = (q * scale) @ k.mT
        scores = torch.tanh(scores / softcap) * softcap if softcap else scores
        scores = torch.where(visible, scores, -torch.inf)
        if sinks is not None:  # A sink takes its share of the softmax, and has no value.
            by_query = sinks.view(key_heads, group, 1).repeat(1, queries, 1).expand(tiles, -1, -1, -1)
            scores = torch.cat([scores, by_query], -1)
        output = scores.softmax(-1, torch.float32)[..., :keys].to(v.dtype) @ v
    else:
        output = functional.scaled_dot_product_attention(q, k, v, visible, scale=scale)
    return output.unflatten(2, (queries, group)).transpose(1, 2).reshape(tiles * queries, key_heads * group, -1)


def _tiles(runs: Sequence[Run], costs: Costs) -> Iterator[_Tile]:
    """Cut long runs into blocks of queries, and join neighbours where reading their prefix once saves work."""
    tile = None
    # Sequences with the same slot a little way in start alike, so this makes neighbours of them.
    for run in sorted(runs, key=lambda run: run.slots[:32][-1]):
        for block in _blocks(run, costs):
            length = len(block.slots)
            if tile:
                most = min(tile.shared, length)
                shared = int(np.count_nonzero(tile.runs[0].slots[:most] == block.slots[:most]))
                queries = tile.queries + block.count
                keys = tile.keys + (len(tile.runs) - 1) * (tile.shared - shared) + length - shared
                apart = costs.of(tile.queries, tile.keys) + costs.of(block.count, length)
                fits = queries <= costs.most_queries and queries * keys <= costs.most_pairs
                if fits and costs.of(queries, keys) < apart:
                    tile.runs.append(block)
                    tile.shared, tile.queries, tile.keys = shared, queries, keys
                    continue
                yield tile
            tile = _Tile([block], length, block.count, length)
    if tile:
        yield tile


def _blocks(run: Run, costs: Costs) -> Iterator[Run]:
    size = max(1, min(costs.most_queries, costs.most_pairs // len(run.slots)))
    for start in range(0, run.count, size):
        end = min(start + size, run.count)
        yield Run(run.row + start, end - start, run.slots[: len(run.slots) - run.count + end])


def _plan(tiles: Sequence[_Tile], window: int | None, costs: Costs, device: torch.device) -> tuple[list[_Call], Tensor]:
    """Return the calls, and the place of each of the step's tokens among their outputs."""
    calls, rows = [], []
    for members in _similar_sizes([_lay_out(tile, window) for tile in tiles], costs):
        # Each has shape [3, tiles, length]. Padding repeats a tile's last query, and its last key made invisible.
        queries = np.empty((3, len(members), max(q.shape[1] for q, _ in members)), np.int64)
        keys = np.empty((3, len(members), max(k.shape[1] for _, k in members)), np.int64)
        for index, (q, k) in enumerate(members):
            for padded, own in ((queries, q), (keys, k)):
                padded[:, index, : own.shape[1]], padded[:, index, own.shape[1] :] = own, own[:, -1:]
            keys[2, index, k.shape[1] :] = _AFTER_EVERY_QUERY
        rows.append(queries[0].ravel())
        query_rows, asker, position = to_device(queries, device)[..., None]
        slots, owner, key_position = to_device(keys, device)[:, :, None]
        visible = ((owner == _SHARED) | (owner == asker)) & (key_position <= position)
        if window:
            visible &= key_position > position - window
        calls.append(_Call(query_rows.flatten(), slots.flatten(), visible[:, None]))
    return calls, to_device(np.unique(np.concatenate(rows), return_index=True)[1], device)


def _lay_out(tile: _Tile, window: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the row, sequence and position of each query, and the slot, sequence and position of each key."""

    def describe(places: np.ndarray, owner: int, start: int) -> np.ndarray:
        table = np.empty((3, len(places)), np.int64)
        table[0], table[1], table[2] = places, owner, np.arange(start, start + len(places))
        return table

    starts = [len(run.slots) - run.count for run in tile.runs]
    first_seen = [max(0, start + 1 - window) if window else 0 for start in starts]
    keys = [describe(tile.runs[0].slots[min(first_seen) : tile.shared], _SHARED, min(first_seen))]
    queries = []
    for owner, (run, start, first) in enumerate(zip(tile.runs, starts, first_seen, strict=True)):
        queries.append(describe(np.arange(run.row, run.row + run.count), owner, start))
        first = max(first, tile.shared)
        if first < len(run.slots):
            keys.append(describe(run.slots[first:], owner, first))
    return np.concatenate(queries, 1), np.concatenate(keys, 1)


def _similar_sizes(
    tiles: list[tuple[np.ndarray, np.ndarray]], costs: Costs
) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
    """Yield groups of tiles whose padding costs less than another call would."""
    members: list[tuple[np.ndarray, np.ndarray]] = []
    queries = keys = useful = 0
    for tile in sorted(tiles, key=lambda tile: (-tile[0].shape[1].bit_length(), -tile[1].shape[1])):
        own_queries, own_keys, count = tile[0].shape[1], tile[1].shape[1], len(members) + 1
        own_cost = costs.of(own_queries, own_keys)
        queries, keys, useful = max(queries, own_queries), max(keys, own_keys), useful + own_cost
        fits = count * keys <= costs.most_keys and count * queries * keys <= costs.most_pairs
        if members and not (fits and count * costs.of(queries, keys) - useful <= costs.a_call):
            yield members
            members, queries, keys, useful = [], own_queries, own_keys, own_cost
        members.append(tile)
    yield members


AttentionInterface.register(IMPLEMENTATION, cached_attention)
