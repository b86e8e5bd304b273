import pytest
import torch
from megatron.core.pipeline_parallel import schedules

from tests.backends.megatron import cases, grids
from tests.support.running import DEVICES
from tuneboard.backends.megatron.cpu_shim import cpu_shim
from tuneboard.doctor.processes import together


@pytest.mark.timeout(900)
@pytest.mark.parametrize("device", DEVICES)
def test_every_grid_gives_the_plain_result(device):
    """One launch for all of `grids.py`. A failure names its case."""
    if device == "cuda" and torch.cuda.device_count() < 4:
        pytest.skip("too few GPUs")
    together(4, device, cases.run_all, grids.CASES, seconds=850)


@pytest.mark.parametrize("device", DEVICES)
def test_each_feature_gives_the_plain_result_in_one_process(device):
    together(1, device, cases.run_all, grids.ALONE)


def test_the_shim_changes_nothing_for_a_gpu():
    with cpu_shim(torch.device("cuda")):
        assert schedules.torch is torch
    with cpu_shim(torch.device("cpu")):
        assert schedules.torch.cuda.current_device() == "cpu"
        assert torch.cuda.current_device.__module__ == "torch.cuda"
