"""Each fast module against its plain twin."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from tests.support import gpu_kernels, plain, tiny
from tests.support.running import DEVICES
from tuneboard.data.micro_batches import Batch
from tuneboard.data.tokens import Tokens
from tuneboard.model.hardware import precisions
from tuneboard.model.kernels import chunked_cross_entropy
from tuneboard.model.kernels.attention import Pack, packed_attention
from tuneboard.model.scorer import TokenScorer

pytestmark = pytest.mark.parametrize("device", DEVICES)


def groups_of(*id_lists):
    return [(Tokens(np.array(ids, np.int32), np.arange(len(ids)) > 0),) for ids in id_lists]


def relative_error(found, expected):
    return ((found.double() - expected).norm() / expected.norm()).item()


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked_cross_entropy, "CHUNK_ELEMENTS", {"default": 2000})
    monkeypatch.setattr(chunked_cross_entropy, "_SLICE_ELEMENTS", {})


@pytest.mark.parametrize(("trained", "wrapped"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize(
    "transform", [chunked_cross_entropy.LogitTransform(), chunked_cross_entropy.LogitTransform(0.5, 3.0)]
)
def test_chunked_head_equals_full_logits(small_chunks, transform, trained, wrapped, device):
    torch.manual_seed(0)
    layer = torch.nn.Linear(16, 301, device=device).requires_grad_(trained)
    layer = torch.nn.Sequential(layer) if wrapped else layer
    hidden = (8 * torch.randn(37, 16, device=device)).requires_grad_()
    targets, grad_output = torch.randint(301, (37,), device=device), torch.randn(37, device=device)
    targets[:3] = torch.tensor([0, 300, 64])
    leaves = [hidden, *(layer.parameters() if trained else ())]

    found = chunked_cross_entropy.token_log_probs(hidden, targets, layer, transform, 301)
    expected = transform(layer(hidden)).log_softmax(-1)[torch.arange(37), targets]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, leaves, grad_output), torch.autograd.grad(expected, leaves, grad_output)
    )


def test_the_head_adds_to_a_gradient_in_place_what_autograd_would(small_chunks, device):
    torch.manual_seed(0)
    head = torch.nn.Linear(16, 301, device=device)
    micro_batches = [(torch.randn(20, 16, device=device), torch.randint(301, [20], device=device)) for _ in range(3)]
    total = sum(head(hidden).log_softmax(-1).gather(1, targets[:, None]).sum() for hidden, targets in micro_batches)
    expected = torch.autograd.grad(total, [head.weight, head.bias])

    through_autograd = []
    head.weight.register_hook(lambda gradient: through_autograd.append(gradient is not None))
    for hidden, targets in micro_batches:
        transform = chunked_cross_entropy.LogitTransform()
        chunked_cross_entropy.token_log_probs(hidden, targets, head, transform, 301, accumulates=True).sum().backward()
    torch.testing.assert_close((head.weight.grad, head.bias.grad), expected)
    assert sum(through_autograd) == 1  # the first, when there is no gradient to add to


@pytest.mark.parametrize("trained", [False, True])
def test_full_logits_never_exist(small_chunks, tmp_path, trained, device):
    class Largest(TorchDispatchMode):
        elements = 0

        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **options or {})
            self.elements = max(self.elements, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    model = plain.load(tiny.save_model(tmp_path, vocab_size=2000)).to(device)
    model.lm_head.requires_grad_(trained)
    batch = Batch(groups_of(*[range(40)] * 5), "packed", torch.device(device))
    with Largest() as largest:
        TokenScorer(model, torch.float32)(batch, ["logprobs"])["logprobs"].sum().backward()
    assert 0 < largest.elements <= model.lm_head.weight.numel() < len(batch.targets) * 2000 / 5


@pytest.fixture(params=["as it is", "small blocks", "flash", "efficient"])
def attention_branch(request, monkeypatch):
    if request.param == "small blocks":
        monkeypatch.setattr(chunked_cross_entropy, "CHUNK_ELEMENTS", {"default": 40_000})
    stand_ins = {"flash": gpu_kernels.flash_on_cpu, "efficient": gpu_kernels.efficient_attention_on_cpu}
    with stand_ins.get(request.param, nullcontext)():
        yield


@pytest.mark.parametrize("layout", ["packed", "shared"])
@pytest.mark.parametrize("window", [None, 5, 30, 150])
@pytest.mark.parametrize("has_sinks", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2), (torch.float16, 2e-3)])
def test_packed_attention_equals_dense_attention_on_each_sequence(
    attention_branch, layout, window, has_sinks, dtype, tolerance, device
):
    torch.manual_seed(0)
    common = list(range(20))
    sequences = ([1], [*common, *range(130)], [*common, 7, 8], [*common[:9], *range(140)], common[:9], [5, 5, 5])
    batch = Batch(groups_of(*sequences), layout, torch.device(device))
    tokens = batch.shape[1]
    leaves = [torch.randn(1, heads, tokens, 16, device=device, dtype=dtype, requires_grad=True) for heads in (4, 2, 2)]
    sinks = torch.linspace(-1, 3, 4, device=device).requires_grad_() if has_sinks else None

    output, _ = packed_attention(
        None, *leaves, None, scaling=0.3, sliding_window=window, s_aux=sinks, tuneboard_pack=Pack(batch.segments)
    )
    found = torch.cat(batch.unpack(output))
    expected = []
    for query, key, value in zip(*(batch.unpack(leaf.double().transpose(1, 2)) for leaf in leaves), strict=True):
        distance = torch.arange(len(query), device=device)[:, None] - torch.arange(len(query), device=device)
        scores = 0.3 * torch.einsum("qhd,khd->hqk", query, key.repeat_interleave(2, 1))
        scores = scores.masked_fill((distance < 0) | (distance >= (window or 1000)), -torch.inf)
        total = scores.exp().sum(-1, keepdim=True) + (sinks.exp()[:, None, None] if has_sinks else 0)
        expected.append(torch.einsum("hqk,khd->qhd", scores.exp() / total, value.repeat_interleave(2, 1)))
    expected = torch.cat(expected)
    leaves += [sinks] * has_sinks

    assert relative_error(found, expected) < tolerance
    grad_output = torch.randn_like(found)
    gradients = (
        torch.autograd.grad(found, leaves, grad_output),
        torch.autograd.grad(expected, leaves, grad_output.double()),
    )
    for ours, theirs in zip(*gradients, strict=True):
        assert relative_error(ours, theirs.double()) < tolerance


def test_a_long_sequence_in_bf16_equals_dense_attention(device):
    torch.manual_seed(0)
    pack = Pack(Batch(groups_of(range(1100)), "packed", torch.device(device)).segments)
    leaves = [torch.randn(1, 2, 1100, 8, device=device).bfloat16().requires_grad_() for _ in range(3)]
    found = packed_attention(None, *leaves, None, tuneboard_pack=pack)[0].transpose(1, 2)
    expected = torch.nn.functional.scaled_dot_product_attention(*(leaf.double() for leaf in leaves), is_causal=True)
    grad_output = torch.randn_like(found)
    gradients = (
        torch.autograd.grad(found, leaves, grad_output),
        torch.autograd.grad(expected, leaves, grad_output.double()),
    )
    for ours, theirs in [(found, expected), *zip(*gradients, strict=True)]:
        assert relative_error(ours, theirs.double()) < 1e-2


def test_attention_costs_the_sum_of_the_squared_lengths(device):
    def operations(sequences):
        batch = Batch(groups_of(*[range(32)] * sequences), "packed", torch.device(device))
        states = [torch.randn(1, 2, 32 * sequences, 8, device=device)] * 3
        with (
            torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            packed_attention(None, *states, None, tuneboard_pack=Pack(batch.segments))
        return counter.get_total_flops()

    assert operations(8) == 8 * operations(1) > 0


@pytest.mark.parametrize("layout", ["shared", "packed", "padded"])
@pytest.mark.parametrize("training", [False, True])
def test_changing_one_sample_leaves_the_other_untouched(tiny_model, layout, training, device):
    scorer = TokenScorer(plain.load(tiny_model).to(device), torch.float32).train(training)

    def scores(first):
        batch = Batch(groups_of([*range(10), *first], range(30)), layout, torch.device(device))
        return batch.unpack_trained(scorer(batch, ["logprobs"])["logprobs"])

    (first, second), (changed_first, same_second) = scores([50, 51, 52]), scores([90, 80, 70])
    assert not torch.equal(first, changed_first)
    assert torch.equal(second, same_second)


def test_outputs_are_named_and_one_that_the_model_lacks_is_refused(tiny_model, device):
    scorer = TokenScorer(plain.load(tiny_model).to(device), torch.float32)
    ((tokens,),) = groups = groups_of(range(12))
    batch = Batch(groups, "packed", torch.device(device))
    torch.testing.assert_close(scorer(batch, ["logprobs"]), {"logprobs": scorer.plain_output(tokens)})
    with pytest.raises(ValueError, match="rewards"):
        scorer(batch, ["rewards"])


def test_auto_precision_is_native_and_ends_in_fp32(device):
    options = precisions("auto", torch.device(device))
    assert options[-1] == "fp32"
    if device == "cpu":
        features = torch.cpu.get_capabilities()
        assert options[0] == ("bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "fp32")
    else:
        assert options[0] == ("bf16" if torch.cuda.get_device_capability()[0] >= 8 else "fp16")
