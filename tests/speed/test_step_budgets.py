"""What a training step costs on a GPU, in counts that do not depend on the clock."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
#: The most that Tuneboard may take: saved bytes a token, operations a step and host syncs a step.
BUDGETS = {
    "lora": (14_200, 690, 1),
    "qlora": (14_200, 765, 1),
    "full": (16_100, 555, 1),
    "moe": (20_200, 910, 1),
    "gemma": (18_100, 1305, 1),
    "hybrid": (26_600, 2020, 1),
}
#: It runs in a process of its own, since torch goes on believing that CUDA has started.
KNOWN_COSTS = """
import sys
sys.path.insert(0, "benchmarks/speed")
import torch
from pretend_gpu import pretend_gpu

CASES = {
    "x.sum().item()": 1, "x.tolist()": 1, "bool(x[0])": 1, "x.nonzero()": 1, "x[x > 1]": 1, "x.cpu()": 1,
    "x[[0, 1]]": 1, "x.unique()": 1, "h.to('cuda')": 1, "h.copy_(x)": 1, "torch.tensor([1], device=x.device)": 1,
    "torch.ones(2, device=x.device).tolist()": 1, "x.cpu().tolist()": 1, "torch.equal(x, x)": 1,
    "h.sum().item()": 0, "h.tolist()": 0, "h[h > 1]": 0, "h.to('cuda', non_blocking=True)": 0, "x.to(x.device)": 0,
    "x[x.long()]": 0, "x.masked_fill(x > 1, 0)": 0, "x.repeat_interleave(x.long(), output_size=6)": 0,
}
with pretend_gpu() as gpu:
    h, x = torch.arange(4.0), torch.arange(4.0, device="cuda")
    assert (h.device.type, x.device.type, (x + 1).is_cuda, x.cpu().is_cuda) == ("cpu", "cuda", True, False)
    for case, syncs in CASES.items():
        with gpu.counting() as counts:
            eval(case)
        assert counts.syncs.total() == syncs, (case, counts.syncs)

    weight = torch.ones(1000, device="cuda", requires_grad=True)
    with gpu.counting() as counts:
        h.exp(), weight.view(10, 100), weight.exp()
    assert counts.operations == {"exp": 1}
    with gpu.counting() as counts:
        (weight + 1).exp().sum().backward()  # keeps the result of exp, and the loss
    assert counts.saved.total() == 4000 + 4
"""


def test_a_step_stays_within_its_budgets(tmp_path):
    command = [sys.executable, ROOT / "benchmarks/speed/counts.py", "--where", "tuneboard", "--json", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / "out").read_bytes())

    assert figures.keys() == BUDGETS.keys()
    for name, budgets in BUDGETS.items():
        own, plain = figures[name]["tuneboard"], figures[name]["plain"]
        for (measure, count), budget in zip(own.items(), budgets, strict=True):
            assert 0 < count <= budget, f"{name}: {measure}\n{done.stdout}"
        assert own["saved_bytes"] < plain["saved_bytes"], name


def test_the_counter_tells_the_gpu_from_the_host():
    done = subprocess.run([sys.executable, "-c", KNOWN_COSTS], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
