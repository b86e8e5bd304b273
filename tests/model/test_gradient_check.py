"""The parity check gives up a path whose backward pass alone is wrong, and no path that only rounds differently."""

import numpy as np
import pytest
import torch
from transformers import AttentionInterface

from tests.support import tiny
from tests.support.running import DEVICES
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.data.tokens import Tokens
from tuneboard.messages import InputError
from tuneboard.model.kernels import attention, chunked_cross_entropy, linear_layers, rotary
from tuneboard.model.loading import load_for_training
from tuneboard.model.parity_check import choose_fast_paths
from tuneboard.model.scorer import TokenScorer

pytestmark = pytest.mark.parametrize("device", DEVICES)
PRECISIONS = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])


def policy(folder, dtype, device, **values):
    settings = to_settings({"model_name_or_path": str(folder), **values})
    model = load_for_training(ModelSpec.from_settings(settings), settings, dtype, torch.device(device))
    scorer = TokenScorer(model, dtype)
    scorer.fast_layers.use(True)
    return scorer


def check(scorer, seed=0, layout="auto", trains=True):
    ids = np.random.default_rng(seed).integers(3, tiny.VOCAB_SIZE, (2, 30), np.int32)
    samples = [Tokens(row, np.arange(30) > 0) for row in ids]
    return choose_fast_paths(scorer, samples, 30, None, layout, True, trains)


def spoil_backward(monkeypatch, function, position):
    """Make one of an autograd function's gradients twice what it should be."""
    backward = function.backward

    def wrong(ctx, grad_output):
        gradients = list(backward(ctx, grad_output))
        gradients[position] = gradients[position] * 2
        return tuple(gradients)

    monkeypatch.setattr(function, "backward", staticmethod(wrong))


@PRECISIONS
@pytest.mark.parametrize(
    ("function", "position", "method", "notice"),
    [
        (chunked_cross_entropy._SlicedHead, 0, "lora", "comparison.own_head"),
        (chunked_cross_entropy._SlicedHead, 1, "full", "comparison.own_head"),
        (linear_layers.FusedLinear, 5, "lora", "comparison.own_layers"),  # A's, which is zero in a new adapter
        (linear_layers.GatedMlp, -1, "lora", "comparison.own_layers"),
        (rotary._Rotary, 0, "full", "comparison.own_layers"),
    ],
)
def test_a_layer_with_a_wrong_backward_is_not_used(
    tiny_model, monkeypatch, function, position, method, notice, dtype, device
):
    spoil_backward(monkeypatch, function, position)
    scorer = policy(tiny_model, dtype, device, finetuning_type=method)
    result = check(scorer)
    assert result.layout == "shared"
    assert [message.key for message in result.notices] == [notice]
    assert "gradients differ" in str(result.notices[0])
    assert (scorer.fused_head, scorer.fast_layers.in_use) == ("head" not in notice, "layers" not in notice)


@PRECISIONS
def test_attention_with_a_wrong_backward_is_not_used(tiny_model, monkeypatch, dtype, device):
    def loses_the_keys_gradient(module, query, key, *others, **options):
        return attention.packed_attention(module, query, key.detach() + 0 * key, *others, **options)

    monkeypatch.setitem(AttentionInterface._global_mapping, attention.IMPLEMENTATION, loses_the_keys_gradient)
    scorer = policy(tiny_model, dtype, device)
    assert check(scorer, trains=False).layout == "shared"
    assert check(scorer).layout == "padded"
    with pytest.raises(InputError, match="gradients differ"):
        check(scorer, layout="packed")


@PRECISIONS
# The true gradient of Qwen2's key bias is nearly zero, and rounding changes the choices of Mixtral's routers.
@pytest.mark.parametrize("family", ["qwen2", "mixtral"])
def test_rounding_is_not_taken_for_a_wrong_gradient_and_the_check_changes_nothing(tmp_path, family, dtype, device):
    folder = tiny.save_model(tmp_path, family, num_hidden_layers=4)
    for method in ("lora", "full"):
        scorer = policy(folder, dtype, device, finetuning_type=method)
        weights = {name: value.clone() for name, value in scorer.state_dict().items()}
        random_state = torch.get_rng_state()
        for seed in range(4):
            result = check(scorer, seed)
            assert not any("gradients" in str(notice) for notice in result.notices)
            assert result.layout == "shared" or (family == "mixtral" and dtype != torch.float32)
        torch.testing.assert_close(scorer.state_dict(), weights, rtol=0, atol=0)
        assert torch.equal(torch.get_rng_state(), random_state)
        assert all(parameter.grad is None for parameter in scorer.parameters())
