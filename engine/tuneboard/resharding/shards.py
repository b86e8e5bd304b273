"""A model in Meta's names over some number of ranks: checked against itself, then shared out over any other number."""

from pathlib import Path
from typing import Any, NamedTuple

from tuneboard.messages import InputError
from tuneboard.resharding.layouts import COLUMNS, EMBEDDING, EXTRA_STATE, Layout, is_named, layout_of
from tuneboard.resharding.lazy import Lazy, Plan, same
from tuneboard.resharding.params import Params
from tuneboard.resharding.split import Split, describe_split


class Shard(NamedTuple):
    path: Path
    plan: Plan


class ShardSet:
    def __init__(self, shards: dict[int, Shard], size: int, params: Params, hidden_split: bool) -> None:
        """`shards` are by rank, in order. `hidden_split` says that embeddings are split on the hidden size."""
        self._shards, self.size, self.params, self.hidden_split = shards, size, params, hidden_split
        self._first = next(iter(shards.values()))
        for shard in shards.values():
            self._require_alike(shard)
        #: A `Split`, or the value that every rank holds.
        self.entries = {name: self._entry(name) for name in self._first.plan}

    def for_rank(self, rank: int, size: int) -> Plan:
        plan = dict(self.entries)
        for name, entry in self.entries.items():
            if isinstance(entry, Split):
                entry.require_fit(size)
                plan[name] = entry.share(rank, size)
        return plan

    def _require_alike(self, shard: Shard) -> None:
        first = self._first
        for one, other in ((first, shard), (shard, first)):
            if absent := next((name for name in one.plan if name not in other.plan), None):
                raise InputError("reshard.lacks_tensor", path=other.path, name=absent, other=one.path.name)
        for name, value in shard.plan.items():
            found, expected = _outline(value), _outline(first.plan[name])
            if found != expected and not is_named(name, EXTRA_STATE):
                details = {"found": found, "expected": expected, "other": first.path.name}
                raise InputError("reshard.other_shape", path=shard.path, name=name, **details)

    def _entry(self, name: str) -> Any:
        value, layout = self._first.plan[name], layout_of(name)
        if layout and layout.parts and isinstance(value, Lazy) and value.nbytes:
            return self._split(name, COLUMNS if self.hidden_split and is_named(name, EMBEDDING) else layout)
        for shard in [] if is_named(name, EXTRA_STATE) else list(self._shards.values())[1:]:
            if not same(value, shard.plan[name]):
                key = "reshard.copies_differ" if layout else "reshard.unknown_tensor"
                raise InputError(key, path=shard.path, name=name, other=self._first.path.name)
        return value

    def _split(self, name: str, layout: Layout) -> Split:
        held = {rank: shard.plan[name] for rank, shard in self._shards.items()}
        split = describe_split(name, layout, held, self.size, self.params)
        if split is None:
            found = _outline(self._first.plan[name])
            raise InputError("reshard.against_params", path=self._first.path, name=name, found=found, shards=self.size)
        if ranks := split.differing_copies():
            other, path = (self._shards[rank].path for rank in ranks)
            raise InputError("reshard.copies_differ", path=path, name=name, other=other.name)
        return split


def unknown_tensors(plan: Plan) -> list[str]:
    return [name for name, value in plan.items() if isinstance(value, Lazy) and layout_of(name) is None]


def _outline(value: Any) -> str:
    if isinstance(value, Lazy):
        return f"{list(value.shape)} {str(value.dtype).removeprefix('torch.')}"
    return type(value).__name__
