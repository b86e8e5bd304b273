"""A mixture of experts whose experts are divided among the expert-parallel ranks, and its load-balancing loss.

The router and the experts are transformers' own modules, so that they route, take LoRA and are stored as on every other
back end. Megatron's `MoELayer` balances each layer on its own, where transformers balances all layers together.
"""

import math
from typing import Any

import torch
from megatron.core import parallel_state, tensor_parallel
from torch import Tensor, nn

from tuneboard.model.kernels.experts import experts_forward, router_forward


class Mixture(nn.Module):
    """Takes the place of a layer's MLP. Each tensor-parallel rank routes its own share of the tokens."""

    def __init__(self, block: Any, experts: int, sequence_parallel: bool, fast_layers: bool) -> None:
        """`block` is a copy of transformers' sparse block, with this rank's share of the `experts`."""
        super().__init__()
        self.gate, self.experts = block.gate, block.experts
        self._count, self._sequence_parallel = experts, sequence_parallel
        self._group = parallel_state.get_expert_model_parallel_group()
        for module in self.experts.modules():
            if "num_experts" in vars(module):
                module.num_experts = experts // self._group.size()
        for parameter in self.experts.parameters():
            parameter.allreduce = False  # Megatron's mark for gradients that are summed among the experts' replicas
        for module, find_forward in ((self.gate, router_forward), (self.experts, experts_forward)):
            leaner = find_forward(module) if fast_layers else None
            if leaner:
                module.forward = leaner
        self._routing: Tensor | None = None

    def forward(self, hidden: Tensor, padding_mask: Tensor | None = None) -> tuple[Tensor, None]:
        """Return the output and no bias. Given the mask of this rank's padding, also note how it routed the rest."""
        own = hidden if self._sequence_parallel else tensor_parallel.scatter_to_sequence_parallel_region(hidden)
        tokens = own.flatten(0, 1)
        logits, weights, chosen = self.gate(tokens)
        if padding_mask is not None:
            real = (~padding_mask).flatten()[:, None].float()
            counts = real.new_zeros(self._count).index_add(0, chosen.flatten(), real.expand_as(chosen).flatten())
            self._routing = torch.stack([counts, (logits.float().softmax(-1) * real).sum(0)])
        run = self.experts if self._group.size() == 1 else self._run_on_all_ranks
        output = run(tokens, chosen, weights).view_as(own)
        if not self._sequence_parallel:
            output = tensor_parallel.gather_from_sequence_parallel_region(output, tensor_parallel_output_grad=False)
        return output, None

    def take_routing(self) -> Tensor:
        """Return the last forward's *routing*, [2, experts]: each expert's tokens, and its summed probability."""
        routing, self._routing = self._routing, None
        assert routing is not None
        return routing

    def _run_on_all_ranks(self, tokens: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
        """Send a row for each token and expert to the rank that has the expert, and sum the rows that come back."""
        group, ranks = self._group, self._group.size()
        expert_of_row, order = chosen.flatten().sort(stable=True)
        sent = torch.bincount(expert_of_row, minlength=self._count)
        received = tensor_parallel.all_to_all(group, sent)  # by rank, and then by local expert
        sent_sizes, received_sizes = torch.stack([sent, received]).view(2, ranks, -1).sum(2).tolist()
        local_experts = torch.arange(self._count, device=tokens.device) % (self._count // ranks)
        local_experts = local_experts.repeat_interleave(received, output_size=sum(received_sizes))

        rows = tokens.index_select(0, order // chosen.shape[1])
        rows = tensor_parallel.all_to_all(group, rows, received_sizes, sent_sizes)
        row_weights = tensor_parallel.all_to_all(group, weights.flatten()[order], received_sizes, sent_sizes)
        inputs = [rows, local_experts[:, None], row_weights[:, None]]
        if not len(rows):  # The other ranks wait for this one in backward too, so it computes a row of zeros.
            inputs = [nn.functional.pad(tensor, (0, 0, 0, 1)) for tensor in inputs]
        outputs = self.experts(*inputs)
        returned = tensor_parallel.all_to_all(group, outputs if len(rows) else outputs[:0], sent_sizes, received_sizes)
        return returned.index_select(0, order.argsort()).unflatten(0, chosen.shape).sum(1)


def balancing_loss(routing: Tensor) -> Tensor:
    """Return transformers' load-balancing loss, from the routing of this rank's tokens summed over all layers."""
    group = parallel_state.get_tensor_and_context_parallel_group()
    counts, probabilities = tensor_parallel.reduce_from_tensor_model_parallel_region(routing.clone(), group)
    return len(counts) * (counts.detach() * probabilities).sum() / probabilities.detach().sum() ** 2


def attach_routing(hidden: Tensor, routing: Tensor) -> Tensor:
    """Append the routing so far to a stage's output, which is all that a pipeline hands on and differentiates."""
    rounded = routing.to(hidden.dtype)
    flat = torch.cat([rounded, (routing - rounded).detach().to(hidden.dtype)]).flatten()  # bf16 counts only to 256
    flat = nn.functional.pad(flat, (0, -len(flat) % hidden[0].numel()))
    return torch.cat([hidden, flat.view(-1, *hidden.shape[1:])])


def detach_routing(received: Tensor, experts: int) -> tuple[Tensor, Tensor]:
    """Return the hidden states and the routing that `attach_routing` has joined."""
    extra = math.ceil(4 * experts / received[0].numel())
    return received[:-extra], received[-extra:].flatten()[: 4 * experts].view(2, 2, experts).float().sum(0)
