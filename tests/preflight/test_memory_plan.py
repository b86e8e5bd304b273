"""The run's memory plan and the pre-flight's estimate, against the tensors that a micro-batch really holds at its peak.

Both are for a GPU in bf16. The model runs on the CPU, through the flash branch with a stand-in for its kernel.
"""

import math

import numpy as np
import pytest
import torch

from tests.support import audio, gpu_kernels, tiny, vision
from tests.support.counting import LiveBytes
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import resolve
from tuneboard.data.micro_batches import Batch
from tuneboard.data.prepare import prepare_data
from tuneboard.data.tokens import Tokens
from tuneboard.model import hardware
from tuneboard.model.kernels import chunked_cross_entropy
from tuneboard.model.loading import load_for_training
from tuneboard.model.memory_budget import Budget, Needs, choose_budget, measure_needs
from tuneboard.model.scorer import scorer_for
from tuneboard.objectives import objective_for
from tuneboard.preflight.footprint import empty_model, measure
from tuneboard.preflight.memory_estimate import _ProcessMemory

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
SIZES = {"hidden_size": 128, "intermediate_size": 384, "num_hidden_layers": 4, "num_attention_heads": 8, "head_dim": 16}
EXPERTS = {"num_experts": 8, "num_experts_per_tok": 4, "moe_intermediate_size": 64}
DELTA_NET = {
    "layer_types": ["linear_attention"] * 3 + ["full_attention"],
    "linear_num_key_heads": 1,
    "linear_num_value_heads": 2,
    "linear_key_head_dim": 64,
    "linear_value_head_dim": 64,
}
GPT_OSS = {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 128, "sliding_window": 32}
MAMBA_2 = {"mamba_n_heads": 4, "mamba_d_state": 64, "mamba_chunk_size": 64, "attn_layer_indices": [3]}
FULL, PADDED = {"finetuning_type": "full"}, {"layout": "padded"}
#: The family, its config and the settings.
CASES = {
    "dense": ("qwen3", {}, {}),
    "dense in full": ("llama", {}, FULL),
    "dense with dropout": ("llama", {}, {"lora_dropout": 0.1}),
    "4-bit": ("llama", {}, {"quantization_bit": 4}),
    "experts": ("qwen3_moe", EXPERTS, {}),
    "experts in full": ("qwen3_moe", EXPERTS, FULL),
    "sinks": ("gpt_oss", GPT_OSS, {}),
    "eager": ("gpt_oss", GPT_OSS, PADDED),
    "delta rule": ("qwen3_5_text", DELTA_NET, {}),
    "delta rule padded": ("qwen3_5_text", DELTA_NET, PADDED),
    "delta rule and experts": ("qwen3_next", {**DELTA_NET, **EXPERTS, "shared_expert_intermediate_size": 64}, {}),
    "convolutions": ("lfm2", {"layer_types": ["conv"] * 3 + ["full_attention"]}, {}),
    "mamba": ("mamba", {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 16}, {"lora_target": "in_proj"}),
    "mamba 2": ("bamba", MAMBA_2, {}),
}


def dropout_with_a_boolean_mask(inputs, p=0.5, training=True, inplace=False):
    return torch.native_dropout(inputs, p, True)[0] if training and p else inputs


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    own = torch.is_autocast_enabled  # peft asks without naming a device, which means CUDA
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device="cpu": own(device))
    monkeypatch.setattr(torch.nn.functional, "dropout", dropout_with_a_boolean_mask)
    monkeypatch.setattr(hardware, "has_native_bf16", lambda _: True)
    # The head and the blocks of attention have a reserve of their own, which would dwarf a tiny model.
    monkeypatch.setattr(chunked_cross_entropy, "CHUNK_ELEMENTS", {"default": 2**13})
    monkeypatch.setattr(chunked_cross_entropy, "_SLICE_ELEMENTS", {})
    with gpu_kernels.flash_on_cpu():
        yield


def texts(prefix, own_lengths):
    rng = np.random.default_rng(0)
    common = rng.integers(3, 300, prefix)
    rows = [np.concatenate([common, rng.integers(3, 300, length)]).astype(np.int32) for length in own_lengths]
    return [(Tokens(ids, np.arange(len(ids)) >= max(1, prefix)),) for ids in rows]


def errors(folder, changes, groups):
    """Return planned and estimated bytes over counted ones, less 1, without and with gradient checkpointing."""
    settings = resolve(to_settings({"model_name_or_path": str(folder), "compute_type": "bf16", **changes}))
    estimator = _ProcessMemory(settings, measure(empty_model(settings), settings), CUDA, 2**40)
    model = load_for_training(ModelSpec.from_settings(settings), settings, torch.bfloat16, CPU)
    scorer = scorer_for(model, settings, torch.bfloat16, CPU)
    scorer.fast_layers.use(True)
    layout = estimator._layout()
    batch = Batch(groups, layout, CPU)
    media = {
        "has_pictures": bool(batch.pictures),
        "windows_per_token": max(map(Tokens.windows_per_token, batch.sequences)),
    }
    needs = measure_needs(scorer, layout, max(map(len, batch.sequences)), training=True, **media)
    for parameter in scorer.train().parameters():  # as in every micro-batch but a step's first
        parameter.grad = torch.zeros_like(parameter) if parameter.requires_grad else None

    found = {}
    for checkpointing in (False, True):
        if checkpointing:
            scorer.set_checkpointing()
        with LiveBytes() as live:
            scorer(batch, ["logprobs"])["logprobs"].sum().backward()
        present = 1 / needs.layers if checkpointing else 1
        planned = needs.bytes_for(math.prod(batch.shape), needs.layers * checkpointing)
        copies = present * estimator._resident.copies  # of trained weights in 16 bits, which both count apart
        estimated = estimator._micro_batch(batch, Budget(1, checkpointing), slack=1.0)
        found[checkpointing] = [(size + copies) / live.peak - 1 for size in (planned, estimated)]
    return [*found[False], *found[True]]


def save(folder, family, config):
    return tiny.save_model(folder, family, **{**SIZES, **config})


@pytest.mark.parametrize("case", CASES)
def test_the_plan_and_the_estimate_are_within_a_fifth(tmp_path, case):
    family, config, changes = CASES[case]
    found = errors(
        save(tmp_path / case, family, config),
        changes,
        texts(0, [128, 125, 120, 128] if family != "mamba" else [24, 24, 20, 24] * 4),
    )
    assert max(map(abs, found)) < 0.2


@pytest.mark.parametrize("case", ["dense", "sinks", "delta rule"])
def test_a_shared_prefix_counts_once(tmp_path, case):
    family, config, changes = CASES[case]
    found = errors(save(tmp_path / case, family, config), changes, texts(96, [32] * 13))
    assert max(map(abs, found)) < 0.2


def test_the_delta_rule_counts_where_it_is_the_peak(tmp_path):
    folder = save(tmp_path, "qwen3_5_text", {**DELTA_NET, "linear_key_head_dim": 128, "linear_value_head_dim": 128})
    assert max(map(abs, errors(folder, {}, texts(0, [256])))) < 0.2


def test_merged_copies_of_experts_count_as_a_fixed_cost(tmp_path):
    settings = resolve(to_settings({"model_name_or_path": str(save(tmp_path, "qwen3_moe", EXPERTS))}))
    model = load_for_training(ModelSpec.from_settings(settings), settings, torch.float32, CPU)
    experts = sum(weight.nbytes for weight in model.parameters() if weight.ndim == 3)
    scorer = scorer_for(model, settings, torch.float32, CPU)
    assert measure_needs(scorer, "packed").fixed_bytes > experts
    scorer.fast_layers.use(True)
    assert measure_needs(scorer, "packed").fixed_bytes < experts / 4


@pytest.mark.parametrize("seed", range(20))
def test_the_budget_is_the_most_that_fits(seed):
    rng = np.random.default_rng(seed)
    per_token, fixed, delta_rule = rng.uniform(1e5, 1e6), *rng.integers(0, 1e9, 2).tolist()
    needs = Needs(0, per_token, per_token / 10, 24, fixed_bytes=fixed, delta_rule_bytes=delta_rule)
    longest = int(rng.integers(100, 4000))
    room = needs.bytes_for(longest, 24) * rng.uniform(1, 5)
    budget = choose_budget(
        needs, to_settings({}), CUDA, room / 0.7 + chunked_cross_entropy.scratch_bytes(CUDA), longest
    )
    checkpointed = budget.checkpointing * (24 - budget.uncheckpointed_layers)
    assert budget.checkpointing == (needs.bytes_for(longest) > room)
    assert budget.most_tokens >= longest
    assert (
        needs.bytes_for(budget.most_tokens, checkpointed)
        <= room
        < needs.bytes_for(budget.most_tokens + 1, checkpointed)
    )


@pytest.mark.parametrize("frozen", [True, False])
def test_images_count(home, tmp_path, frozen):
    text = {**SIZES, "rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}}
    tower = {"depth": 4, "hidden_size": 64, "intermediate_size": 256, "out_hidden_size": 128}
    folder = vision.save_vision_model(tmp_path / "model", "qwen3_vl", tower=tower, **text)
    images = [vision.write_image(tmp_path / f"{seed}.png", seed, 128, 112).name for seed in range(3)]
    rows = [{"prompt": "<image>", "response": "red cat", "images": [image]} for image in images]
    changes = {"dataset": str(tiny.write_rows(tmp_path / "rows.jsonl", rows)), "freeze_vision_tower": frozen}
    settings = resolve(to_settings({"model_name_or_path": str(folder), **changes}))
    train = prepare_data(settings, objective_for(settings).encode).train
    assert max(map(abs, errors(folder, changes, [train.group(index) for index in range(3)]))) < 0.2


@pytest.mark.parametrize(("family", "frozen"), [("qwen2_audio", True), ("qwen2_audio", False), ("glmasr", False)])
def test_a_short_clip_counts_as_a_whole_window(home, tmp_path, family, frozen):
    folder = audio.save_audio_model(tmp_path / "model", family, window=10, width=64, **SIZES)
    clips = [audio.write_sound(tmp_path / f"{seed}.wav", seed).name for seed in range(4)]
    rows = [{"prompt": "<audio>", "response": "red cat", "audios": [clip]} for clip in clips]
    changes = {"dataset": str(tiny.write_rows(tmp_path / "rows.jsonl", rows)), "freeze_vision_tower": frozen}
    settings = resolve(to_settings({"model_name_or_path": str(folder), "template": "empty", **changes}))
    train = prepare_data(settings, objective_for(settings).encode).train
    groups = [train.group(index) for index in range(4)]
    assert train.stores[0].tally.windows_per_token == 1 / len(groups[0][0])
    found = errors(folder, changes, groups)
    assert max(map(abs, found)) < 0.2, found
