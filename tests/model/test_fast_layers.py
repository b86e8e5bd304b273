"""The fast linear, feed-forward, norm and rotary layers against the model's own."""

from unittest.mock import patch

import pytest
import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from transformers.models.gemma3.modeling_gemma3 import Gemma3RMSNorm
from transformers.models.lfm2.modeling_lfm2 import Lfm2Config, Lfm2MLP
from transformers.models.llama.modeling_llama import LlamaConfig, LlamaMLP, LlamaRMSNorm
from transformers.models.olmo2.modeling_olmo2 import Olmo2RMSNorm

from tests.support import plain, tiny
from tests.support.counting import LiveBytes
from tests.support.running import DEVICES
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.model.kernels import elementwise
from tuneboard.model.kernels.fused_layers import FastLayers, mlp_forward, norm_forward
from tuneboard.model.loading import load_for_training, load_model
from tuneboard.model.scorer import TokenScorer

PRECISIONS = [(torch.float32, 1e-5), (torch.bfloat16, 2e-2), (torch.float16, 2e-3)]


def with_lora(module, targets=("gate_proj", "up_proj", "down_proj"), **options):
    config = LoraConfig(r=4, lora_alpha=6, target_modules=targets, init_lora_weights=False, **options)
    return get_peft_model(module, config).get_base_model()


def block(kind=LlamaMLP, **config):
    return kind(LlamaConfig(hidden_size=32, intermediate_size=80, num_attention_heads=2, **config))


def outcome(module, inputs, grad_output):
    """Return the output, every gradient, and the bytes saved for backward that grow with the tokens."""
    saved = {}

    def record(tensor):
        if tensor.numel() >= inputs.numel() and not isinstance(tensor, torch.nn.Parameter):
            saved[tensor.data_ptr()] = tensor.nbytes
        return tensor

    inputs = inputs.detach().requires_grad_()
    torch.manual_seed(1)  # for dropout
    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
        output = module(inputs)
    leaves = [inputs, *(parameter for parameter in module.parameters() if parameter.requires_grad)]
    return [output, *torch.autograd.grad(output, leaves, grad_output.to(output.dtype))], sum(saved.values())


def assert_same_and_leaner(module, dtype, tolerance, device):
    inputs, grad_output = torch.randn(2, 2, 100, 32, device=device).to(dtype)
    module.to(device, dtype)
    _, own_bytes = outcome(module, inputs, grad_output)
    fast = FastLayers(module)
    fast.use(True)
    found, fast_bytes = outcome(module, inputs, grad_output)
    with fast.set_aside():
        expected, _ = outcome(module.float(), inputs.float(), grad_output)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.dtype == dtype
        assert (ours - theirs).norm() < tolerance * theirs.norm()
    assert fast_bytes < 0.7 * own_bytes


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("config", [{}, {"hidden_act": "gelu_pytorch_tanh", "mlp_bias": True}], ids=str)
def test_the_gated_block_equals_the_models_own(config, dtype, tolerance, device):
    torch.manual_seed(0)
    assert_same_and_leaner(with_lora(block(**config)), dtype, tolerance, device)


def after_a_norm(module):
    norm = LlamaRMSNorm(32, eps=0.1)
    torch.nn.init.normal_(norm.weight)
    return torch.nn.Sequential(norm, module)


BLOCKS = {
    "trained": lambda: block(mlp_bias=True),
    "one adapter": lambda: with_lora(block(), ["down_proj"]),
    "dropout": lambda: with_lora(block(), lora_dropout=0.3).train(),
    "other names": lambda: Lfm2MLP(Lfm2Config(hidden_size=32, intermediate_size=80, block_auto_adjust_ff_dim=False)),
    "after a norm": lambda: after_a_norm(with_lora(block(), lora_dropout=0.3).train()),
    "one layer after a norm": lambda: after_a_norm(with_lora(torch.nn.Sequential(torch.nn.Linear(32, 32)), ["0"])),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", BLOCKS)
def test_other_kinds_of_block_equal_the_models_own(kind, device):
    torch.manual_seed(0)
    assert_same_and_leaner(BLOCKS[kind](), torch.float32, 1e-5, device)


def test_a_norms_output_that_was_changed_in_place_is_saved_as_it_is():
    module = after_a_norm(with_lora(block()))
    module[0].register_forward_hook(lambda _module, _inputs, output: output.mul_(3))
    assert_same_and_leaner(module, torch.float32, 1e-5, "cpu")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("bits", [4, 8])
def test_a_quantized_model_equals_its_dequantized_twin(tiny_model, bits, device):
    settings = to_settings({"model_name_or_path": str(tiny_model), "quantization_bit": bits})
    spec, device = ModelSpec.from_settings(settings), torch.device(device)
    model = load_for_training(spec, settings, torch.float32, device)
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.1)
    twin = get_peft_model(load_model(spec, torch.float32, device, plain=True), model.active_peft_config)
    set_peft_model_state_dict(twin, get_peft_model_state_dict(model))
    FastLayers(model).use(True)
    assert_same_gradients(model, twin)
    assert (
        "GatedMlp"
        in model.model.model.layers[0].mlp(torch.ones(1, 32, device=device)).grad_fn.next_functions[0][0].name()
    )


def assert_same_gradients(model, twin, tolerance=1e-4):
    ids = torch.arange(3, 43, device=model.device)[None]
    found, expected = (
        torch.autograd.grad(each(input_ids=ids, labels=ids).loss, [p for p in each.parameters() if p.requires_grad])
        for each in (model, twin)
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() <= tolerance * theirs.norm()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("family", "is_fused"), [("llama", True), ("qwen3", True), ("gemma2", True), ("cohere", False)]
)
def test_the_rotary_embedding_is_fused_in_one_model_only(tmp_path, family, is_fused, device):
    model, twin = (plain.load(tiny.save_model(tmp_path, family)).to(device) for _ in range(2))
    twin.load_state_dict(model.state_dict())
    FastLayers(model).use(True)
    assert_same_gradients(model, twin)
    for each, expected in ((model, is_fused), (twin, False)):
        with patch.object(elementwise, "rotate", wraps=elementwise.rotate) as rotate:
            each(torch.arange(5, device=device)[None])
        assert rotate.called == expected


@pytest.mark.parametrize("device", DEVICES)
def test_a_trained_layer_keeps_no_copy_of_its_weight_under_autocast(device):
    module = after_a_norm(torch.nn.Linear(32, 4000)).to(device)
    inputs = torch.randn(3, 32, device=device, requires_grad=True)

    def run():
        with LiveBytes() as live, torch.autocast(device, torch.bfloat16):
            output = module(inputs)
        return live.now, torch.autograd.grad(output.square().sum(), [inputs, *module.parameters()])

    own_bytes, expected = run()
    FastLayers(module).use(True)
    fast_bytes, found = run()
    assert fast_bytes < 2 * module[1].weight.numel() < own_bytes
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() < 1e-2 * theirs.norm()


@pytest.mark.parametrize("kind", [LlamaRMSNorm, Gemma3RMSNorm, Olmo2RMSNorm])
def test_a_norm_with_an_fp32_weight_gives_the_dtype_that_its_own_forward_gives(kind):
    norm, inputs = kind(32), torch.randn(5, 32).bfloat16()
    torch.testing.assert_close(norm_forward(norm)(inputs), norm(inputs), atol=0.02, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("kind", [LlamaRMSNorm, Gemma3RMSNorm])
def test_the_norm_equals_the_models_own(kind, dtype, tolerance, device):
    torch.manual_seed(0)
    norm = kind(32, eps=0.1)
    torch.nn.init.normal_(norm.weight)
    assert_same_and_leaner(norm, dtype, tolerance, device)


class Clamped(LlamaMLP):
    def forward(self, x):
        return self.down_proj(self.act_fn(self.gate_proj(x).clamp(max=7)) * self.up_proj(x))


class Swapped(LlamaMLP):
    def forward(self, x):
        return self.down_proj(self.act_fn(self.up_proj(x)) * self.gate_proj(x))


class Dropping(LlamaMLP):
    def forward(self, x):
        return torch.nn.functional.dropout(super().forward(x), 0.1, self.training)


def test_a_block_that_computes_something_else_keeps_its_own_forward():
    assert mlp_forward(with_lora(block()))
    others = [with_lora(block(kind)).eval() for kind in (Clamped, Swapped, Dropping)]
    others += [with_lora(block(hidden_act=name)) for name in ("relu", "gelu", "prelu")]
    others += [with_lora(block(), use_dora=True)]
    random_state = torch.get_rng_state()
    assert not any(map(mlp_forward, others))
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize(("family", "is_rms"), [("llama", True), ("olmo2", True), ("gemma", True), ("cohere", False)])
def test_norms_are_told_apart_by_what_they_compute(tmp_path, family, is_rms):
    norm = plain.load(tiny.save_model(tmp_path, family)).model.norm
    assert bool(norm_forward(norm.to("meta"))) == is_rms


def test_they_stay_in_use_when_the_mode_changes(tiny_model):
    scorer = TokenScorer(plain.load(tiny_model), torch.float32)
    scorer.fast_layers.use(True)
    for training in (True, False):
        output = scorer.train(training).model.model.norm(torch.ones(1, 1, scorer.config.hidden_size))
        assert "RmsNorm" in output.grad_fn.name()


def test_a_switched_off_adapter_adds_nothing():
    module, inputs = block(), torch.randn(1, 5, 32)
    expected = module(inputs)
    FastLayers(with_lora(module)).use(True)
    assert not torch.allclose(module(inputs), expected)
    for layer in (module.gate_proj, module.up_proj, module.down_proj):
        layer.enable_adapters(False)
    assert torch.equal(module(inputs), expected)
