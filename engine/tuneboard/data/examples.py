"""An ordered selection of examples from token stores, such as the training set or the held-out set.

A row of a dataset usually gives one example. It gives several when a template needs one for each answer.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tuneboard.config.model_written import PASSAGE_ID, WRITTEN_BY
from tuneboard.data.prompts import HeldOutPrompts, Prompts, among
from tuneboard.data.records import Record
from tuneboard.data.token_store import TokenStore
from tuneboard.data.tokens import Group
from tuneboard.messages import InputError

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Examples:
    stores: Sequence[TokenStore]
    #: For each example, which store it is in, and where.
    store_index: Indices
    index_in_store: Indices
    #: If these are only the first examples of a stream, the most tokens that a later one can have.
    longest_unread: int = 0

    @classmethod
    def concatenate(cls, stores: Sequence[TokenStore]) -> "Examples":
        sizes = [len(store) for store in stores]
        indices = np.concatenate([np.arange(size) for size in (0, *sizes)])
        return cls(stores, np.repeat(np.arange(len(sizes)), np.array(sizes, np.int64)), indices)

    def __len__(self) -> int:
        return len(self.store_index)

    def group(self, index: int) -> Group:
        return self.stores[self.store_index[index]].group(self.index_in_store[index])

    def record(self, index: int) -> Record:
        return self.stores[self.store_index[index]].record(self.index_in_store[index])

    def column(self, name: str) -> Indices:
        """Return one of the stores' columns for these examples, shape [examples].

        The columns include `tokens`, `trained_tokens` and `answer_turn`, which is the index of the last trained answer
        in the messages, or -1.
        """
        values = np.zeros(len(self), np.int64)
        for number, store in enumerate(self.stores):
            in_store = self.store_index == number
            values[in_store] = store.columns[name][self.index_in_store[in_store]]
        return values

    def rows(self) -> "Examples":
        """Return one example for each row, however many the template or the mixing made of it."""
        return self.select(np.unique(self._row_keys(), return_index=True)[1])

    def row_numbers(self) -> Indices:
        """Return for each example the index of its row in `rows()`."""
        return np.unique(self._row_keys(), return_inverse=True)[1]

    def prompts(self) -> Prompts:
        """Return the prompts of `rows()`, by which the same question is recognised in other rows."""
        rows = self.rows()
        keys = rows._row_keys()
        # Rows can differ as text and still be the same to the model, where the template or the cutoff drops the
        # difference. So a row's tokens count as one more of its prompts.
        parts = [(np.arange(len(rows)), rows.column("row_digest"), np.ones(len(rows), np.bool_))]
        for number, store in enumerate(self.stores):
            offsets, _, digests, is_last = store.prompts.T
            prompt_keys = offsets * len(self.stores) + number
            in_store = among(prompt_keys, keys)
            parts.append((np.searchsorted(keys, prompt_keys[in_store]), digests[in_store], is_last[in_store] > 0))
        return Prompts(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def held_out_prompts(self) -> HeldOutPrompts:
        prompts = self.prompts()
        return HeldOutPrompts(frozenset(prompts.digest.tolist()), frozenset(prompts.digest[prompts.is_last].tolist()))

    def without(self, held_out: HeldOutPrompts) -> "Examples":
        """Return these examples less those of the rows for which `held_out.has_row` holds."""
        prompts = self.prompts()
        is_last_prompt = prompts.is_last & np.isin(prompts.digest, np.fromiter(held_out.every, np.int64))
        is_held_out = is_last_prompt | np.isin(prompts.digest, np.fromiter(held_out.last, np.int64))
        return self.select(~np.isin(self.row_numbers(), prompts.row[is_held_out]))

    def answers_any(self, digests: Indices) -> NDArray[np.bool_]:
        """Return for each example whether its last trained answer is to one of these sorted prompts.

        That need not be its row's last answer: a chat may be truncated, or be one example for each answer.
        """
        found = np.zeros(len(self), np.bool_)
        offsets, turns = self.column("record_offset"), self.column("answer_turn")
        for number, store in enumerate(self.stores):
            known = store.prompts[among(store.prompts[:, 2], digests)]
            # Each pair of offset and turn becomes one number. A turn can be -1.
            stride = max(turns.max(initial=0), known[:, 1].max(initial=0)) + 2
            in_store = self.store_index == number
            found[in_store] = np.isin(offsets[in_store] * stride + turns[in_store], known[:, 0] * stride + known[:, 1])
        return found

    def _row_keys(self) -> Indices:
        """Return for each example a number that only the examples of its row share."""
        return self.column("record_offset") * len(self.stores) + self.store_index

    def select(self, chosen: Indices | NDArray[np.bool_]) -> "Examples":
        return Examples(self.stores, self.store_index[chosen], self.index_in_store[chosen])

    def followed_by(self, other: "Examples") -> "Examples":
        store_index = np.concatenate([self.store_index, other.store_index + len(self.stores)])
        return Examples(
            [*self.stores, *other.stores], store_index, np.concatenate([self.index_in_store, other.index_in_store])
        )

    def fingerprint(self) -> str:
        """Return a hash of the tokens and their order. Checkpoints store it, so it must not change."""
        contents = "".join(store.tally.fingerprint for store in self.stores).encode()
        return hashlib.sha256(contents + self.store_index.tobytes() + self.index_in_store.tobytes()).hexdigest()

    def split(
        self, size: float, seed: int, by_prompt: bool = True, by_passage: bool = True
    ) -> tuple["Examples", "Examples"]:
        """Return the training and the held-out examples. `size` is a share of the rows, or a number of rows.

        The turns of one chat never land on both sides. With `by_prompt`, neither do rows that have the same prompt, so
        if all rows have the same one, none is held out. With `by_passage`, neither do rows that a teacher wrote from
        the same passage.
        """
        row_of = self.row_numbers()
        rows = int(row_of.max()) + 1
        count = int(size) if size >= 1 else math.ceil(round(size * rows, 6))
        if count >= rows:
            raise InputError("setting.val_size_takes_all", value=f"{size:g}", rows=rows)
        group_of = np.arange(rows)
        if by_prompt:
            prompts = self._with_passages(self.prompts()) if by_passage else self.prompts()
            group_of = prompts.groups(max_sharing_prefix=count)
        chosen = _fill_with_groups(group_of, np.random.RandomState(seed).permutation(rows), count)
        held_out = np.isin(group_of[row_of], chosen)
        return self.select(~held_out), self.select(held_out)

    def _with_passages(self, prompts: Prompts) -> Prompts:
        """Add the passage of each row that a teacher wrote as one more of its prompts, so that it joins its rows."""
        marks = {WRITTEN_BY, PASSAGE_ID}
        written = [
            n for n, store in enumerate(self.stores) if len(store) and marks <= set(store.record(0).other_columns)
        ]
        if not written:
            return prompts
        rows = self.rows()
        numbers = np.flatnonzero(np.isin(rows.store_index, written))
        passages = [str(rows.record(number).other_columns.get(PASSAGE_ID) or number) for number in numbers.tolist()]
        # Small numbers stand for the passages. A prompt's digest has 64 random bits, so it is none of them.
        digests = np.unique(passages, return_inverse=True)[1]
        is_last = np.r_[prompts.is_last, np.ones(len(numbers), np.bool_)]
        return Prompts(np.r_[prompts.row, numbers], np.r_[prompts.digest, digests], is_last)

    def interleave(self, weights: Sequence[float], repeat: bool) -> "Examples":
        """Mix the stores by weight until the first runs out, or with `repeat`, until the last does."""
        members = [np.flatnonzero(self.store_index == number) for number in range(len(self.stores))]
        weighted = [(indices, weight) for indices, weight in zip(members, weights, strict=True) if len(indices)]
        scale = (max if repeat else min)(len(indices) / weight for indices, weight in weighted)
        drawn = [np.resize(indices, max(1, round(weight * scale))) for indices, weight in weighted]
        # Each store's examples are spread evenly over [0, 1], and then all are merged in that order.
        times = np.concatenate([(np.arange(len(indices)) + 0.5) / len(indices) for indices in drawn])
        return self.select(np.concatenate(drawn)[np.argsort(times, kind="stable")])

    def interleave_once(self, weights: Sequence[float]) -> "Examples":
        """Mix the stores by weight, and go on with the others when one runs out, so that each example comes once."""
        times = np.zeros(len(self))
        for number, weight in enumerate(weights):
            in_store = self.store_index == number
            times[in_store] = (np.arange(in_store.sum()) + 0.5) / weight
        return self.select(np.argsort(times, kind="stable"))


def _fill_with_groups(group_of: Indices, order: Indices, count: int) -> list[int]:
    """Return groups, in the order of their first rows, up to `count` rows in all.

    A group that does not fit is skipped. If none fits, the smallest is taken, unless it is the only one.
    """
    sizes = np.bincount(group_of)
    groups = order[group_of[order] == order]
    chosen, room = [], count
    for group in map(int, groups):
        if sizes[group] <= room:
            chosen.append(group)
            room -= sizes[group]
        if not room:
            break
    if not chosen and len(groups) > 1:
        return [int(groups[sizes[groups].argmin()])]
    return chosen
