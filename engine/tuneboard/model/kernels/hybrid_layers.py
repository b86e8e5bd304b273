"""Keeps a pack's sequences apart in the layers that hybrid models have beside attention.

Those are a short causal convolution (LFM2, Qwen3.5, Qwen3-Next) and the gated delta rule (the two Qwens). transformers
computes each in a function that gets the forward's extra arguments, and which takes flash-linear-attention's or
causal-conv1d's kernel if it can. The wrappers here rearrange a pack for it, or for `delta_rule`. They hand a step of
the generation engine, which comes as `tuneboard_states`, to that object, and pass any other call on.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers.utils.import_utils import is_flash_linear_attention_available

from tuneboard.data.micro_batches import Segments
from tuneboard.model.kernels import delta_rule
from tuneboard.model.kernels.attention import Pack
from tuneboard.model.kernels.chunked_cross_entropy import scratch_bytes
from tuneboard.model.kernels.recomputation import Part, compute_in_parts

#: The delta rule works in chunks of this many tokens, and fills up each sequence's last one.
DELTA_RULE_CHUNK = delta_rule.CHUNK


def teach_packing(model: nn.Module) -> None:
    """Wrap those two functions in the source files of this model's layers. transformers has no registry for them."""
    for source in {sys.modules.get(type(module).__module__) for module in model.modules()}:
        for name, wrapper in (("causal_conv1d_forward", _convolve), ("torch_chunk_gated_delta_rule", _delta_rule)):
            own = getattr(source, name, None)
            if own and not isinstance(own, partial):
                setattr(source, name, partial(wrapper, own))


def has_fla(device: torch.device) -> bool:
    return device.type == "cuda" and is_flash_linear_attention_available()


def delta_rule_bytes(config: Any, itemsize: int, device: torch.device) -> int:
    """Return what one layer's delta rule holds for each token in backward. It is 0 for a model that has none."""
    heads = getattr(config, "linear_num_value_heads", None)
    return (
        heads * _bytes_per_head(config.linear_key_head_dim, config.linear_value_head_dim, itemsize, device)
        if heads
        else 0
    )


def delta_rule_peak(lengths: Sequence[int], bytes_per_token: int, device: torch.device) -> int:
    """Return the bytes of the largest call that the delta rule makes for a pack of sequences this long."""
    if not bytes_per_token:
        return 0
    filled = _in_whole_chunks(np.array(lengths))
    calls = _longest_first(np.array(lengths), scratch_bytes(device) // bytes_per_token)
    return int(max(filled[members].sum() for members in calls)) * bytes_per_token


def _bytes_per_head(key: int, value: int, itemsize: int, device: torch.device) -> int:
    state = key * value // DELTA_RULE_CHUNK  # one is kept for each chunk
    if has_fla(device):
        return itemsize * (4 * (key + value) + DELTA_RULE_CHUNK + 2 * state)
    return 4 * (8 * key + 6 * value + 4 * DELTA_RULE_CHUNK + 2 * state)  # fitted to counted tensors


def _convolve(
    own: Callable[..., Tensor],
    conv1d: nn.Conv1d,
    states: Tensor,  # [1, channels, tokens]
    *arguments: Any,
    tuneboard_pack: Pack | None = None,
    tuneboard_states: Any = None,
    **options: Any,
) -> Tensor:
    """Put before each sequence what the filter should see there, which is zeros or the end of its shared prefix."""
    reach = (conv1d.kernel_size[0] - 1) * conv1d.dilation[0]
    if tuneboard_states is not None:
        return tuneboard_states.convolve(lambda inputs: own(conv1d, inputs, *arguments, **options), states, reach)
    if tuneboard_pack is None:
        return own(conv1d, states, *arguments, **options)
    sources, is_gap, own_tokens = _with_context(tuneboard_pack.segments, reach)
    spaced = states.squeeze(0).T.index_select(0, sources).masked_fill_(is_gap, 0)  # [tokens and context, channels]
    output = own(conv1d, spaced.T[None], *arguments, **options)
    return output.squeeze(0).T.index_select(0, own_tokens).T[None]


@lru_cache(maxsize=4)  # every layer asks again
def _with_context(segments: Segments, reach: int) -> tuple[Tensor, Tensor, Tensor]:
    """Lay out a row with `reach` tokens of context before each sequence's own.

    Return each place's token in the pack, whether it is to be zero instead, and the places of the pack's tokens.
    """
    own_lengths, lengths = segments.query_lengths, segments.key_lengths
    positions = [np.arange(length - own - reach, length) for own, length in zip(own_lengths, lengths, strict=True)]
    starts = np.cumsum([0, *lengths[:-1]])
    sources = np.concatenate([start + each.clip(0) for start, each in zip(starts, positions, strict=True)])
    own_tokens = np.flatnonzero(np.concatenate([np.arange(reach + own) >= reach for own in own_lengths]))
    is_gap = np.concatenate(positions)[:, None] < 0
    return _in_pack(segments, sources), _tensor(segments, is_gap), _tensor(segments, own_tokens)


def _delta_rule(
    own: Callable[..., tuple[Tensor, Tensor | None]],
    query: Tensor,  # [1, tokens, heads, head dim]
    key: Tensor,
    value: Tensor,
    *,
    g: Tensor,  # [1, tokens, heads]
    beta: Tensor,
    tuneboard_pack: Pack | None = None,
    tuneboard_states: Any = None,
    **options: Any,
) -> tuple[Tensor, Tensor | None]:
    """Run each sequence from an empty state, a shared prefix included, and keep the outputs of its own tokens.

    It runs again in backward, since without a kernel it would save more than all the rest of the layer.
    """
    if tuneboard_states is not None:
        for_one_token = sys.modules[own.__module__].torch_recurrent_gated_delta_rule
        inputs = [states.squeeze(0) for states in (query, key, value, g, beta)]
        return tuneboard_states.delta_rule(own, for_one_token, inputs, options["use_qk_l2norm_in_kernel"])[None], None
    if tuneboard_pack is None:
        return own(query, key, value, g=g, beta=beta, **options)

    def compute(call: _Call, *inputs: Tensor) -> Tensor:
        query, key, value, g, beta = inputs
        if call.edges is None:
            normalizes = options.get("use_qk_l2norm_in_kernel", False)
            output = delta_rule.gated_delta_rule(query, key, value, g, beta, call.counts, normalizes)
        else:
            arguments = {**options, "g": g[None], "beta": beta[None], "cu_seqlens": call.edges}
            output = own(query[None], key[None], value[None], **arguments)[0].squeeze(0)
        return output.index_select(0, call.own_places)

    inputs = [states.squeeze(0) for states in (query, key, value, g, beta)]
    heads, device = value.shape[2], value.device
    per_token = heads * _bytes_per_head(key.shape[-1], value.shape[-1], value.element_size(), device)
    calls = _delta_rule_calls(tuneboard_pack.segments, has_fla(device), scratch_bytes(device) // per_token)
    parts = [Part(partial(compute, call), [call.reads] * len(inputs), call.writes) for call in calls]
    return compute_in_parts(parts, *inputs)[None], None


class _Call(NamedTuple):
    """The sequences that go through the delta rule together."""

    #: The pack's token for each place of the call, and the pack's tokens that get the outputs at `own_places`.
    reads: Tensor
    writes: Tensor
    own_places: Tensor
    #: For flash-linear-attention, the edges between the sequences. Without it, the counts of `delta_rule.Chunks`.
    edges: Tensor | None
    counts: list[int]


@lru_cache(maxsize=4)
def _delta_rule_calls(segments: Segments, end_to_end: bool, most_tokens: int) -> list[_Call]:
    """Lay the sequences out end to end for flash-linear-attention, or else chunk by chunk."""
    lengths, own_lengths = np.array(segments.key_lengths), np.array(segments.query_lengths)
    starts = lengths.cumsum() - lengths
    calls = []
    for members in _longest_first(lengths, most_tokens):
        counts: list[int] = []
        if end_to_end:
            sequence = np.repeat(members, lengths[members])
            position = np.concatenate([np.arange(length) for length in lengths[members]])
        else:
            member, position, counts = delta_rule.Chunks.of(lengths[members])
            sequence = members[member]
        length = lengths[sequence]
        reads = _in_pack(segments, starts[sequence] + np.minimum(position, length - 1))
        is_own = (position >= length - own_lengths[sequence]) & (position < length)
        own_places = _tensor(segments, np.flatnonzero(is_own))
        edges = _tensor(segments, np.cumsum([0, *lengths[members]])) if end_to_end else None
        calls.append(_Call(reads, reads[own_places], own_places, edges, counts))
    return calls


def _longest_first(lengths: np.ndarray, most_tokens: int) -> Iterator[np.ndarray]:
    """Yield groups of sequences, in descending order of length. Only a lone one exceeds the limit."""
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        count = max(1, int((_in_whole_chunks(lengths[waiting]).cumsum() <= most_tokens).sum()))
        yield waiting[:count]
        waiting = waiting[count:]


def _in_whole_chunks(lengths: np.ndarray) -> np.ndarray:
    return -(-lengths // DELTA_RULE_CHUNK) * DELTA_RULE_CHUNK


def _in_pack(segments: Segments, indices: np.ndarray) -> Tensor:
    """Translate indices into the whole sequences, laid end to end, to indices into the pack."""
    on_device = _tensor(segments, indices)
    return on_device if segments.key_token_indices is None else segments.key_token_indices[on_device]


def _tensor(segments: Segments, values: np.ndarray) -> Tensor:
    device = segments.cu_seqlens_q.device
    return torch.from_numpy(values).to(device, non_blocking=device.type == "cuda")
