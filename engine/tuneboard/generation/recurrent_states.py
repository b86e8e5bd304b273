"""One step of the layers that hybrid models have beside attention: a short convolution, and the gated delta rule.

Each sequence goes on from its own state in the cache. `model/kernels/hybrid_layers.py` sends the layers' calls here.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from tuneboard.generation.cache import Cache
from tuneboard.generation.cached_attention import Run
from tuneboard.generation.sampling import to_device
from tuneboard.model.kernels.hybrid_layers import DELTA_RULE_CHUNK

DeltaRule = Callable[..., tuple[Tensor, Tensor]]


class StepStates:
    """The model's forward hands this to each such layer, as `tuneboard_states`."""

    def __init__(
        self,
        cache: Cache,
        runs: Sequence[Run],
        states: Sequence[int],
        restored: dict[int, int],
        saved: dict[int, int],
        device: torch.device,
    ) -> None:
        """Take each run's state, and the copies to make before and after the step, as sources by their targets."""
        self._cache = cache
        self._device = device
        self._rows, self._counts = np.array([run.row for run in runs]), np.array([run.count for run in runs])
        self._states = np.array(states)
        self._states_on_device = to_device(self._states, device)
        self._restored, self._saved = (
            to_device([list(copies), list(copies.values())], device) if copies else None for copies in (restored, saved)
        )
        self._spacings: dict[int, tuple[Tensor, Tensor, Tensor]] = {}
        self._layer = 0

    def convolve(self, convolution: Callable[[Tensor], Tensor], inputs: Tensor, reach: int) -> Tensor:
        """Convolve [1, channels, tokens], with the `reach` inputs that came before each run put back in front of it."""
        stored = self._next_layer((reach, inputs.shape[1]), inputs.dtype)
        if reach not in self._spacings:
            self._spacings[reach] = self._spacing(reach)
        sources, own_tokens, tails = self._spacings[reach]
        spaced = torch.cat([stored[self._states_on_device].flatten(0, 1), inputs[0].T]).index_select(0, sources)
        stored[self._states_on_device] = spaced[tails]
        return convolution(spaced.T[None])[0].T.index_select(0, own_tokens).T[None]

    def delta_rule(self, in_chunks: DeltaRule, for_one_token: DeltaRule, inputs: list[Tensor], l2norm: bool) -> Tensor:
        """Return [tokens, heads, head dim], for the query, key, value, decay and rate of each token."""
        _, key, value, *_ = inputs
        stored = self._next_layer((value.shape[1], key.shape[2], value.shape[2]), torch.float32)
        calls, places = self._delta_rule_calls
        outputs = []
        for states, rows, is_real in calls:
            q, k, v, g, beta = (tensor[rows] for tensor in inputs)
            # With no decay and a rate of zero, padding leaves the state as it is.
            output, final = (in_chunks if rows.shape[1] > 1 else for_one_token)(
                *(q, k, v),
                g=g * is_real,
                beta=beta * is_real,
                initial_state=stored[states],
                output_final_state=True,
                use_qk_l2norm_in_kernel=l2norm,
            )
            stored[states] = final.float()
            outputs.append(output.flatten(0, 1))
        return torch.cat(outputs).index_select(0, places)

    def save(self) -> None:
        """Make the copies from which later sequences will start. Call it after the forward pass."""
        if self._saved is not None:
            for stored in self._cache.states.tensors:
                stored[self._saved[0]] = stored[self._saved[1]]

    def _next_layer(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        stored = self._cache.states.get(self._layer, self._cache.state_rows, shape, dtype, self._device)
        self._layer += 1
        if self._restored is not None:
            stored[self._restored[0]] = stored[self._restored[1]]
        return stored

    def _spacing(self, reach: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return where each place of the spaced row comes from, and the places of the tokens and of each run's end."""
        is_token = np.concatenate([np.arange(reach + count) >= reach for count in self._counts])
        own_tokens = np.flatnonzero(is_token)
        sources = np.argsort(np.concatenate([np.flatnonzero(~is_token), own_tokens]))
        tails = np.cumsum(self._counts + reach)[:, None] + np.arange(-reach, 0)
        return to_device(sources, self._device), to_device(own_tokens, self._device), to_device(tails, self._device)

    @cached_property
    def _delta_rule_calls(self) -> tuple[list[tuple[Tensor, Tensor, Tensor]], Tensor]:
        """Return each call's states, its padded rows and which of them are real, and the places of the tokens."""
        single, longer = np.flatnonzero(self._counts == 1), np.flatnonzero(self._counts > 1)
        groups = [single, *(longer[each] for each in _similar_lengths(self._counts[longer], int(self._counts.sum())))]
        calls, all_rows = [], []
        for members in filter(len, groups):
            counts = self._counts[members, None]
            offsets = np.arange(counts.max())
            rows = self._rows[members, None] + np.minimum(offsets, counts - 1)
            all_rows.append(rows.ravel())
            states, is_real = self._states[members], (offsets < counts)[..., None]
            calls.append(
                (to_device(states, self._device), to_device(rows, self._device), to_device(is_real, self._device))
            )
        return calls, to_device(np.unique(np.concatenate(all_rows), return_index=True)[1], self._device)


def _similar_lengths(lengths: np.ndarray, most_tokens: int) -> Iterator[np.ndarray]:
    """Yield groups of sequences, the longest first, that are under half padding. Only a lone one exceeds the limit."""
    chunks = -(-lengths // DELTA_RULE_CHUNK)
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        widest = chunks[waiting[0]]
        count = min(np.sum(2 * chunks[waiting] > widest), max(1, most_tokens // (widest * DELTA_RULE_CHUNK)))
        yield waiting[:count]
        waiting = waiting[count:]
