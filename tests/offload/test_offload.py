"""Each kind of offload frees what it says, and changes no result."""

import pytest
import torch
from safetensors.torch import load_file

from tests.support import tiny
from tests.support.running import DEVICES, logged, notices, train_here
from tuneboard.offload.activations import offloading_activations
from tuneboard.offload.optimizer_state import OffloadedState
from tuneboard.offload.storage import open_storage
from tuneboard.offload.streaming import WeightStream

pytestmark = pytest.mark.parametrize("device", DEVICES)
TARGETS = pytest.mark.parametrize("offload_to", ["disk", "cpu"])


def resident(tensors):
    return sum(bool(tensor.untyped_storage().nbytes()) for tensor in tensors)


@pytest.mark.parametrize(
    "variant",
    [
        {"offload": "weights", "gradient_checkpointing": False, "offload_to": "disk"},
        {"offload": "weights,activations,optimizer", "offload_to": "cpu", "val_size": 2, "predict_with_generate": True},
        {"offload": "weights,activations", "finetuning_type": "freeze", "freeze_trainable_layers": -1},
        {"offload": "weights,activations,optimizer", "compute_type": "bf16", "max_steps": 2},
        {"offload": "optimizer", "optim": "adafactor"},
        {"offload": "optimizer", "optim": "adamw_8bit", "finetuning_type": "full"},
    ],
)
def test_a_run_with_offload_equals_one_without(job, tmp_path, variant, device):
    job.update({"model_name_or_path": str(tiny.save_model(tmp_path, num_hidden_layers=4)), "max_steps": 3, **variant})
    runs = [train_here("run", device, **job), train_here("resident", device, **{**job, "offload": None})]
    assert logged(runs[0], "loss") == pytest.approx(logged(runs[1], "loss"), abs=1e-5)
    saved = ({k: v for path in run.path.glob("*.safetensors") for k, v in load_file(path).items()} for run in runs)
    torch.testing.assert_close(*saved, rtol=0, atol=0 if device == "cpu" else 1e-3)
    assert ("saves nothing" in notices(runs[0])) == (device == "cpu" and variant.get("offload_to") == "cpu")


@TARGETS
def test_two_blocks_are_on_the_device_at_a_time(offload_to, device):
    blocks = torch.nn.Sequential(*(torch.nn.Linear(8, 8, bias=False) for _ in range(6))).requires_grad_(False)
    inputs = torch.randn(3, 8, requires_grad=True)
    (expected,) = torch.autograd.grad(blocks(inputs).square().sum(), inputs)
    device, counts = torch.device(device), []
    WeightStream(blocks, list(blocks), torch.float32, device, open_storage(offload_to, device))
    for block in blocks:
        block.register_forward_hook(lambda *_: counts.append(resident(blocks.parameters())))
        block.register_full_backward_hook(lambda *_: counts.append(resident(blocks.parameters())))
    torch.testing.assert_close(torch.autograd.grad(blocks(inputs.to(device)).square().sum(), inputs)[0], expected)
    assert counts == [2] * 12


@TARGETS
def test_activations_are_freed_after_the_forward_pass(offload_to, device):
    weight = torch.nn.Parameter(torch.randn(64, 64, device=device) / 8)
    (expected,) = torch.autograd.grad((weight @ weight).tanh()[:, ::2].T.sin().sum(), weight)
    with offloading_activations(open_storage(offload_to, weight.device)):
        hidden = (weight @ weight).tanh()
        loss = hidden[:, ::2].T.sin().sum()
    storage = torch.multiprocessing.reductions.StorageWeakRef(hidden.untyped_storage())
    del hidden
    assert storage.expired()
    torch.testing.assert_close(torch.autograd.grad(loss, weight)[0], expected, rtol=0, atol=0)


@TARGETS
def test_optimizer_state_is_off_the_device_between_steps(offload_to, device):
    torch.manual_seed(0)
    start = [torch.randn(2**21, device=device) for _ in range(3)]
    twins = [[torch.nn.Parameter(tensor.clone()) for tensor in start] for _ in range(2)]
    plain, inner = (torch.optim.AdamW(parameters, fused=True) for parameters in twins)
    offloaded = OffloadedState(inner, open_storage(offload_to, start[0].device))
    for step in range(3):
        for parameters, optimizer in zip(twins, (plain, offloaded), strict=True):
            for parameter in parameters:
                parameter.grad = (parameter.detach() + step).sin()
            optimizer.step()
        assert not resident(state[key] for state in inner.state.values() for key in ("exp_avg", "exp_avg_sq"))
    torch.testing.assert_close(*twins, rtol=0, atol=0)


def test_activations_are_moved_although_tensors_name_the_device_otherwise(device):
    """A run on Apple's GPU has the device `mps`, while its tensors say `mps:0`."""
    weight = torch.nn.Parameter(torch.randn(64, 64, device=device))
    with offloading_activations(open_storage("disk", torch.device("cpu:0" if device == "cpu" else device))):
        hidden = (weight @ weight).tanh()
        loss = hidden.sum()
    storage = torch.multiprocessing.reductions.StorageWeakRef(hidden.untyped_storage())
    del hidden
    assert storage.expired()
    loss.backward()
