import pytest
import torch

from tests.backends.megatron.twin import make_rows
from tuneboard.backends.interface import MicroBatch
from tuneboard.backends.megatron.experts import attach_routing, detach_routing
from tuneboard.backends.megatron.packing import fill_pipeline
from tuneboard.data.micro_batches import Batch


@pytest.mark.parametrize("layout", ["packed", "padded"])
def test_too_few_micro_batches_are_split_and_every_row_keeps_its_weight(layout):
    rows = make_rows(50, lengths=range(8, 24))
    micro_batches = [
        MicroBatch(Batch([(row,) for row in members], layout, torch.device("cpu")), weight)
        for members, weight in ((rows[1:], 1.0), (rows[:1], 0.0))
    ]
    assert fill_pipeline(micro_batches, stages=1) == micro_batches
    filled = fill_pipeline(micro_batches, stages=4)
    assert len(filled) >= 8
    found = sorted((len(row), part.weight) for part in filled for row in part.batch.sequences)
    assert found == [(8, 0.0), *((length, 1.0) for length in range(9, 24))]


@pytest.mark.parametrize("shape", [(5, 1, 32), (3, 2, 8), (1, 7, 64)])
def test_bf16_carries_exact_counts_to_the_next_stage_and_their_gradient_back(shape):
    torch.manual_seed(0)
    hidden = torch.randn(shape).bfloat16()
    routing = torch.randint(2**16, (2, 20)).float().requires_grad_()
    received_hidden, received = detach_routing(attach_routing(hidden, routing), experts=20)
    assert torch.equal(received_hidden, hidden) and torch.equal(received, routing)
    gradient = torch.randn(2, 20).bfloat16().float()
    received.backward(gradient)
    assert torch.equal(routing.grad, gradient)
