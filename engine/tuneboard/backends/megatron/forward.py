"""The forward pass of any pipeline stage, packed or padded, from masked or jagged input."""

import math
from collections.abc import Callable, Mapping

import torch
from megatron.core import tensor_parallel
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tuneboard.backends.megatron.experts import balancing_loss
from tuneboard.backends.megatron.model import PipelineStage
from tuneboard.backends.megatron.packing import Alignment, Placement, Sequences
from tuneboard.backends.megatron.vision import Pictures
from tuneboard.model.kernels.chunked_cross_entropy import chunk_elements

Results = dict[str, Tensor]
#: Computes per-token results. It takes this rank's fp32 columns of the logits, [tokens, vocabulary / ranks], which it
#: may overwrite, then the labels, [tokens], and any named arguments, [tokens, ...]. Each result is [tokens, ...], and
#: is equal on all tensor-parallel ranks.
PerToken = Callable[..., Results]


def log_probs(logits: Tensor, labels: Tensor) -> Results:
    return {"log_probs": -tensor_parallel.vocab_parallel_cross_entropy(logits, labels)}


def forward(
    stage: PipelineStage,
    input_ids: Tensor,
    mask: Tensor | None = None,
    *,
    packed: bool,
    trained: Tensor | None = None,
    pictures: Pictures | None = None,
    per_token: PerToken = log_probs,
    arguments: Mapping[str, Tensor] | None = None,
) -> Tensor | list[Results]:
    """Run one stage. Every rank of a replica passes the same whole sequences.

    `trained` and `arguments` are shaped like `input_ids`. A stage before the last returns its hidden states. The last
    returns a list of results, shaped like `input_ids`, in each of its ranks. Item k is about predicting, at each token,
    the one k + 1 further on, and is zero where that one is not trained. Items after the first come from multi-token
    prediction, in training only. A model with a value head returns `values`. In training with a load-balancing loss,
    the first item also holds that number, as `balance`.
    """
    config, context = stage.config, stage.cp_group
    sequences = Sequences(input_ids, mask)
    alignment = Alignment(stage.tp_group.size(), context.size(), bool(config.fp8))
    placement = Placement(sequences.lengths, packed, alignment, context.rank(), input_ids.device)
    ids = sequences.flatten(input_ids)
    hidden, routing = stage(ids, placement, pictures)
    if not stage.post_process:
        return hidden

    def in_hidden_order(flat: Tensor, ahead: int = 0) -> Tensor:
        return placement.pack(flat, ahead).transpose(0, 1).flatten(0, 1)

    def unpack(values: Tensor, rows: Tensor) -> Tensor:
        sources = placement.sources.T.flatten()[rows]
        local = values.new_zeros(placement.total, *values.shape[1:]).index_copy(0, sources, values)
        # Each context-parallel rank then computes the whole loss, and takes the gradient of its own tokens.
        return sequences.restore(tensor_parallel.reduce_from_tensor_model_parallel_region(local, context))

    everywhere = torch.ones_like(ids, dtype=torch.bool)
    if stage.value_head is not None:
        rows = in_hidden_order(everywhere).nonzero()[:, 0]
        return [{"values": unpack(stage.value_head(_gather(stage, hidden)[rows]).float()[:, 0], rows)}]

    wanted = everywhere if trained is None else sequences.flatten(trained).bool()
    packed_arguments = {key: in_hidden_order(sequences.flatten(values)) for key, values in (arguments or {}).items()}
    depths = 1 + (config.mtp_num_layers or 0) * stage.training
    results = []
    for ahead, states in enumerate(hidden.chunk(depths), 1):
        rows = in_hidden_order(wanted, ahead).nonzero()[:, 0]
        at_rows = {key: values[rows] for key, values in packed_arguments.items()}
        labels = in_hidden_order(ids, ahead)[rows]
        computed = _through_head(stage, _gather(stage, states)[rows], labels, per_token, at_rows)
        results.append({key: unpack(values, rows) for key, values in computed.items()})
    if routing is not None:
        results[0]["balance"] = balancing_loss(routing)
    return results


def _gather(stage: PipelineStage, hidden: Tensor) -> Tensor:
    """Return all hidden states, [positions x sequences, hidden], on each tensor-parallel rank.

    Where the head is split among the ranks, their gradients are summed.
    """
    split_head = stage.value_head is None
    if stage.config.sequence_parallel:
        hidden = tensor_parallel.gather_from_sequence_parallel_region(hidden, split_head, stage.tp_group)
    elif split_head:
        hidden = tensor_parallel.copy_to_tensor_model_parallel_region(hidden, stage.tp_group)
    return hidden.flatten(0, 1)


def _through_head(
    stage: PipelineStage, hidden: Tensor, labels: Tensor, per_token: PerToken, arguments: Results
) -> Results:
    """Apply the head a chunk at a time, and again in backward, so that the full logits never exist."""
    weight = stage.output_layer.weight
    real_columns = max(0, stage.real_vocab_size - stage.tp_group.rank() * len(weight))

    def one_chunk(hidden: Tensor, labels: Tensor, *values: Tensor) -> Results:
        logits = nn.functional.linear(hidden, weight).float()
        if real_columns < len(weight):
            logits[:, real_columns:] = -torch.inf
        return per_token(logits, labels, **dict(zip(arguments, values, strict=True)))

    count = max(1, math.ceil(len(labels) * len(weight) / chunk_elements(hidden.device)))
    chunks = zip(*(tensor.tensor_split(count) for tensor in (hidden, labels, *arguments.values())), strict=True)
    computed = [checkpoint(one_chunk, *chunk, use_reentrant=False) for chunk in chunks]
    return {key: torch.cat([part[key] for part in computed]) for key in computed[0]}
