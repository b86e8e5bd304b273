"""What the engine remembers of the tokens that it has computed, and how it finds a prefix again.

Each cached token has a *slot*, which is its row in every attention layer's tensor of keys and values. The tokens form
a tree, so sequences that start alike hold the same slots. A recurrent layer has no row for each token. It has one
*state* for each running sequence, and a few copies of states at places where sequences part.
"""

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Slots = NDArray[np.int64]
#: What comes before a token: the slot of the token before it, or at the start the name of the adapter.
Parent = int | str | None
#: Slot 0 belongs to no token, and takes what is computed again. State 0 stays zero, as before the first token.
SPARE = 0
#: Unused prefixes are kept until the cache has this many slots, or twice as many as are in use.
_FIRST_CAPACITY = 4096


class LayerTensors:
    """A tensor for each layer, in the order in which a forward pass asks. Each gets its shape from its first use."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []

    def get(self, layer: int, rows: int, shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
        """Return the layer's tensor with at least this many rows. Layers grow one by one, which keeps the peak low."""
        if layer == len(self.tensors):
            self.tensors.append(torch.zeros(1, *shape, dtype=dtype, device=device))
        old = self.tensors[layer]
        if len(old) < rows:
            self.tensors[layer] = old.new_empty(rows, *shape)
            self.tensors[layer][: len(old)] = old
        return self.tensors[layer]

    @property
    def row_bytes(self) -> int:
        return sum(tensor[0].nbytes for tensor in self.tensors)


class Cache:
    def __init__(self, most_tokens: int, most_states: int, most_saved_states: int) -> None:
        self.keys_and_values = LayerTensors()
        self.states = LayerTensors()
        #: The rows that those tensors need, with the spare one.
        self.slot_rows = self.state_rows = 1
        self._most_tokens, self._most_states, self._most_saved = most_tokens, most_states, most_saved_states
        self._slot_of: dict[tuple[Parent, int], int] = {}
        self._edge_of: dict[int, tuple[Parent, int]] = {}
        self._free_slots: list[int] = []
        self._free_states: list[int] = []
        #: For each slot: the sequences that hold it, and when it was let go. A token goes before those that it follows.
        self._holders = np.zeros(1, np.int64)
        self._released = np.zeros(1, np.int64)
        self._clock = 0
        #: The state after the token in a slot, the longest unused first.
        self.saved_states: OrderedDict[int, int] = OrderedDict()

    def find(self, parent: Parent, token: int) -> int | None:
        return self._slot_of.get((parent, token))

    def add(self, parent: Parent, token: int) -> int:
        """Give a token a slot, after `make_room`. The caller must hold the slot, and have this step compute it."""
        slot = self._free_slots.pop()
        self._slot_of[parent, token], self._edge_of[slot] = slot, (parent, token)
        return slot

    def hold(self, slots: Slots) -> None:
        self._holders[slots] += 1

    def let_go(self, slots: Slots) -> None:
        """Let go of a whole sequence. Its tokens can still be found, until their slots are needed."""
        self._holders[slots] -= 1
        self._clock += len(slots)
        self._released[slots] = self._clock - np.arange(len(slots))

    def make_room(self, count: int) -> bool:
        """Free this many slots, by growing or by forgetting the longest unused tokens. Return False if neither does."""
        if len(self._free_slots) >= count:
            return True
        needed = int(np.count_nonzero(self._holders)) + count
        if needed > self._most_tokens:
            return False
        capacity = self.slot_rows - 1
        if capacity < 1.25 * needed:
            self._grow(min(self._most_tokens, max(_FIRST_CAPACITY, 2 * needed)) - capacity)
        if len(self._free_slots) < count:
            self._evict(max(count - len(self._free_slots), capacity // 16))  # many, so that the search is rare
        return True

    def new_state(self) -> int:
        if not self._free_states:
            rows = min(2 * self.state_rows, 1 + self._most_states + self._most_saved)
            self._free_states, self.state_rows = list(range(self.state_rows, rows)), rows
        return self._free_states.pop()

    def free_state(self, state: int) -> None:
        self._free_states.append(state)

    def save_state(self, slot: int) -> int:
        """Return the state into which the one after this slot's token is to be copied."""
        if slot not in self.saved_states:
            is_full = len(self.saved_states) == self._most_saved
            self.saved_states[slot] = self.saved_states.popitem(last=False)[1] if is_full else self.new_state()
        return self.saved_states[slot]

    def _grow(self, count: int) -> None:
        self._free_slots += range(self.slot_rows + count - 1, self.slot_rows - 1, -1)
        self.slot_rows += count
        self._holders, self._released = (np.pad(array, (0, count)) for array in (self._holders, self._released))

    def _evict(self, count: int) -> None:
        cached = np.fromiter(self._edge_of, np.int64)
        unused = cached[self._holders[cached] == 0]
        for slot in unused[np.argsort(self._released[unused])[:count]].tolist():
            del self._slot_of[self._edge_of.pop(slot)]
            self._free_slots.append(slot)
            if slot in self.saved_states:
                self.free_state(self.saved_states.pop(slot))
