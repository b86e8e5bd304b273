"""LoRA on experts through its factors, against peft's own forward."""

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import ParamWrapper
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoConfig, AutoModelForCausalLM

from tests.support import tiny
from tests.support.counting import LiveBytes
from tests.support.running import DEVICES
from tuneboard.data.micro_batches import Batch
from tuneboard.data.tokens import Tokens
from tuneboard.model.kernels.fused_layers import FastLayers
from tuneboard.model.scorer import TokenScorer

pytestmark = pytest.mark.parametrize("device", DEVICES)

BOTH = ["experts.gate_up_proj", "experts.down_proj"]
QWEN = {"num_experts": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
UNGATED = {"layers_block_type": ["moe"], "n_routed_experts": 4, "moe_intermediate_size": 16, "num_experts_per_tok": 2}
#: The family, its config, the adapted parameters and the rank.
CASES = {
    "qwen3_moe": ("qwen3_moe", QWEN, BOTH, 8),
    "only down": ("mixtral", {"num_local_experts": 4}, BOTH[1:], 3),
    "transposed, with biases": ("gpt_oss", tiny.HYBRIDS["gpt_oss"], BOTH, 4),
    "without a gate": ("nemotron_h", UNGATED, ["experts.up_proj", "experts.down_proj"], 4),
}


def lora_on(targets, rank):
    return LoraConfig(
        r=rank, lora_alpha=rank // 2, target_modules=[], target_parameters=targets, init_lora_weights=False
    )


def adapted(family, config, targets, rank, dtype=torch.float32):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **{**tiny.SIZES, **config}), dtype=dtype)
    for name, parameter in model.named_parameters():
        if name.endswith("proj_bias"):
            torch.nn.init.normal_(parameter)
    return get_peft_model(model, lora_on(targets, rank))


def outcome(model, dtype):
    """Return the first experts' output and gradients, for a routing that leaves some experts without a token."""
    layer = next(module for module in model.modules() if isinstance(module, ParamWrapper))
    torch.manual_seed(1)
    hidden, grad_output = torch.randn(2, 30, 32, device=model.device).to(dtype)
    weights, chosen = torch.rand(30, 3, device=model.device).topk(2)
    leaves = [hidden.requires_grad_(), weights.requires_grad_(), *(p for p in layer.parameters() if p.requires_grad)]
    output = layer(hidden, chosen + (chosen > 0), weights)
    return [output, *torch.autograd.grad(output, leaves, grad_output)]


def assert_equals_peft(model, dtype=torch.float32, tolerance=1e-5):
    fast = FastLayers(model)
    fast.use(True)
    with torch.autocast(model.device.type, dtype, enabled=dtype != torch.float32):
        found = outcome(model, dtype)
    assert any("forward" in vars(module) for module in model.modules() if isinstance(module, ParamWrapper))
    fast.use(False)
    for ours, theirs in zip(found, outcome(model.float(), torch.float32), strict=True):
        assert (ours - theirs).norm() < tolerance * theirs.norm()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-2), (torch.float16, 4e-3)])
@pytest.mark.parametrize("case", CASES)
def test_the_output_and_gradients_are_those_of_peft(case, dtype, tolerance, device):
    assert_equals_peft(adapted(*CASES[case], dtype).to(device), dtype, tolerance)


def test_adapters_add_up_and_can_be_switched_off(device):
    model = adapted(*CASES["qwen3_moe"])
    model.add_adapter("second", lora_on(BOTH, 4))
    model.base_model.set_adapter(["default", "second"])
    assert_equals_peft(model.to(device))
    with model.disable_adapter():
        assert_equals_peft(model)


def test_a_step_adds_under_a_quarter_of_the_weights(device):
    """The adapter counts with its gradients and AdamW's moments. The experts are a third as wide as Qwen3-30B-A3B's."""
    sizes = {**QWEN, "hidden_size": 768, "moe_intermediate_size": 256, "num_hidden_layers": 2, "head_dim": 16}
    model = adapted("qwen3_moe", sizes, BOTH, 8).to(device)
    weights = sum(parameter.nbytes for parameter in model.parameters() if not parameter.requires_grad)
    adapter = sum(parameter.nbytes for parameter in model.parameters() if parameter.requires_grad)
    scorer = TokenScorer(model, torch.float32).train()
    batch = Batch([(Tokens(np.arange(16, dtype=np.int32), np.arange(16) > 0),)], "packed", torch.device(device))

    def added(fast_layers):
        scorer.fast_layers.use(fast_layers)
        model.zero_grad()
        with LiveBytes() as live:
            scorer(batch, ["logprobs"])["logprobs"].sum().backward()
        return (3 * adapter + live.peak) / weights

    assert added(True) < 0.25
    assert added(False) > 0.75  # which shows that the count sees peft's merged copies


@pytest.mark.parametrize("case", CASES)
def test_trained_experts_equal_their_own_forward_and_compute_no_wide_product_twice(case, device):
    model = adapted(*CASES[case]).unload().to(device).requires_grad_()
    experts = next(module for module in model.modules() if hasattr(module, "has_post_expert_norm"))
    hidden = torch.randn(30, 32, device=device, requires_grad=True)
    weights, chosen = torch.rand(30, 3, device=device).topk(2)
    leaves = [hidden, weights.requires_grad_(), *experts.parameters()]
    expected = torch.autograd.grad(experts(hidden, chosen, weights).square().sum(), leaves)
    FastLayers(model).use(True)
    products = []

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            products.append("grouped_mm" in str(function))
            return function(*arguments, **options or {})

    with Counting():
        found = torch.autograd.grad(experts(hidden, chosen, weights).square().sum(), leaves)
    assert sum(products) == 6
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() < 1e-5 * theirs.norm()


def test_lora_on_a_router_equals_peft_and_leaves_the_router_as_it_is(device):
    model = adapted("qwen3_moe", QWEN, ["mlp.gate.weight"], 4).to(device)
    layer = next(module for module in model.modules() if isinstance(module, ParamWrapper))
    hidden = torch.randn(30, 32, device=device, requires_grad=True)
    leaves = [hidden, *(parameter for parameter in layer.parameters() if parameter.requires_grad)]
    stored = layer.get_param().clone()

    def routed():
        logits, weights, chosen = layer(hidden)
        return logits, weights, chosen, *torch.autograd.grad(logits.square().sum() + weights[:, 0].sum(), leaves)

    expected = routed()
    FastLayers(model).use(True)
    assert "forward" in vars(layer)
    torch.testing.assert_close(routed(), expected)
    with model.disable_adapter():
        torch.testing.assert_close(layer(hidden)[0], hidden @ stored.T)
