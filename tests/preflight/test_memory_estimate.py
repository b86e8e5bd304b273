import numpy as np
import pytest
import torch
from transformers import AutoConfig

from tests.support import tiny, vision
from tests.support.running import DEVICES
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import resolve
from tuneboard.data.micro_batches import Batch
from tuneboard.data.prepare import prepare_data
from tuneboard.data.tokens import Tokens
from tuneboard.model.loading import load_for_training
from tuneboard.model.scorer import TokenScorer
from tuneboard.objectives import objective_for
from tuneboard.optim.groups import plan_groups
from tuneboard.optim.optimizers import build_optimizer, read_state
from tuneboard.preflight import footprint as footprints
from tuneboard.preflight.footprint import empty_model
from tuneboard.preflight.memory_estimate import estimate_memory, fits_one_device
from tuneboard.preflight.report import warnings_for
from tuneboard.preflight.resident_memory import resident_memory

CPU = torch.device("cpu")
GIB = 2**30


def measure(settings):
    return footprints.measure(empty_model(settings), settings)


def saved_for_backward(scorer, length):
    storages = {}

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.detach()

    tokens = Tokens(np.zeros(length, np.int32), np.arange(length) == length - 1)
    with torch.autograd.graph.saved_tensors_hooks(note, lambda _: None):
        scorer(Batch([(tokens,)], "packed", scorer.device), ["logprobs"])
    return sum(tensor.untyped_storage().nbytes() for tensor in storages.values())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("method", ["lora", "full"])
@pytest.mark.parametrize("family", ["llama", "qwen3", "phi3", "gpt_neox"])
def test_the_footprint_is_near_what_a_loaded_model_holds(tmp_path, family, method, dtype, device):
    assert_near_a_loaded_model(tmp_path, family, dtype, device, finetuning_type=method)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "method",
    [
        {"finetuning_type": "freeze", "freeze_trainable_layers": 2},
        {"finetuning_type": "freeze", "freeze_trainable_layers": -2},
        {"finetuning_type": "oft"},
        {"use_dora": True},
    ],
    ids=str,
)
def test_the_footprint_follows_the_method(tmp_path, method, device):
    assert_near_a_loaded_model(tmp_path, "llama", torch.float32, device, **method)


def assert_near_a_loaded_model(tmp_path, family, dtype, device, **method):
    sizes = {"hidden_size": 64, "intermediate_size": 192, "num_hidden_layers": 6, "head_dim": 16}
    sizes |= {"num_key_value_heads": 4} if family == "gpt_neox" else {}
    folder = tiny.save_model(tmp_path / "model", family, **sizes)
    settings = resolve(to_settings({"model_name_or_path": str(folder), **method}))
    footprint = measure(settings)
    model = load_for_training(ModelSpec.from_settings(settings), settings, dtype, torch.device(device))
    assert footprint.sizes.trained == sum(p.numel() for p in model.parameters() if p.requires_grad)
    assert footprint.sizes.frozen == sum(p.numel() for p in model.parameters() if not p.requires_grad)
    scorer = TokenScorer(model, dtype).train()
    scorer.fast_layers.use(True)
    # The difference between two lengths leaves out what is saved whatever the length.
    measured = saved_for_backward(scorer, 128) - saved_for_backward(scorer, 64)
    long, short = (n * footprint.bytes_per_token(dtype.itemsize, n, torch.device(device)) for n in (128, 64))
    assert long - short == pytest.approx(measured, rel=0.2)


@pytest.fixture
def large(home, tmp_path):
    """The settings and data of a model that has a config and no weights."""

    def large(hidden=2048, **changes):
        sizes = {"hidden_size": hidden, "intermediate_size": 4 * hidden, "num_hidden_layers": 16}
        config = AutoConfig.for_model("llama", max_position_embeddings=8192, eos_token_id=2, dtype="float32", **sizes)
        config.save_pretrained(tmp_path)
        tiny.make_tokenizer().save_pretrained(tmp_path)
        rows = [{"prompt": word, "response": "cat " * 4000} for word in tiny.WORDS[:2]]
        values = {"model_name_or_path": str(tmp_path), "cutoff_len": 4096, "compute_type": "fp32", "max_steps": 50}
        values["dataset"] = str(tiny.write_rows(home / "long.jsonl", rows))
        settings = resolve(to_settings({**values, **changes}))
        return settings, prepare_data(settings, objective_for(settings).encode)

    return large


@pytest.mark.parametrize(
    ("changes", "remedy", "memory"),
    [
        ({"gradient_checkpointing": False}, {"gradient_checkpointing": "auto"}, 15),
        ({"finetuning_type": "full"}, {"finetuning_type": "lora"}, 8),
        ({"finetuning_type": "full"}, {"offload": ("optimizer",)}, 15),
        ({"finetuning_type": "full", "backend": "ddp", "num_processes": 8}, {"backend": "auto"}, 10),
        ({}, {"offload": ("weights",)}, 4),
        ({"gradient_checkpointing": True, "micro_batch_tokens": 8192}, {"micro_batch_tokens": "auto"}, 7),
    ],
    ids=str,
)
def test_the_remedy_makes_it_fit(large, changes, remedy, memory):
    settings, data = large(**changes)
    estimate = estimate_memory(settings, data.train, CPU, memory * GIB)
    assert estimate.remedy == remedy
    assert estimate.remedied.peak <= memory * GIB < estimate.needed
    settings, data = large(**{**changes, **remedy})
    assert estimate_memory(settings, data.train, CPU, memory * GIB).needed <= memory * GIB


@pytest.mark.parametrize(("has_bf16", "tight", "enough"), [(True, 1.4, 1.8), (False, 1.8, 3)])
def test_shorter_rows_are_the_last_resort(large, monkeypatch, has_bf16, tight, enough):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bf16})
    settings, data = large()
    cutting, keeping = (estimate_memory(settings, data.train, CPU, int(size * GIB)).remedy for size in (tight, enough))
    assert cutting["cutoff_len"] < 4000 and ("compute_type" in cutting) == has_bf16
    assert keeping and "cutoff_len" not in keeping


def test_each_way_of_scaling_divides_what_it_should(large):
    settings, _ = large(finetuning_type="full")
    sizes = measure(settings).sizes

    def bytes_a_parameter(**changes):
        held = resident_memory(settings.model_copy(update=changes), sizes, 2, torch.device("cuda"))
        return pytest.approx([part / sizes.trained for part in (held.weights, held.gradients, held.optimizer)])

    eight = {"num_processes": 4, "nnodes": 2}
    assert bytes_a_parameter(backend="ddp", **eight) == [4, 4, 8]
    assert bytes_a_parameter(backend="fsdp2", **eight) == [0.5, 0.5, 1]
    assert bytes_a_parameter(backend="fsdp2", **eight, offload=("weights",)) == [0, 0, 0]
    assert bytes_a_parameter(backend="deepspeed", zero_stage=2, **eight) == [2, 0.5, 1.5]
    assert bytes_a_parameter(backend="deepspeed", zero_stage=3, **eight) == [0.25, 0.5, 1.5]
    assert bytes_a_parameter(backend="megatron", **eight) == [2, 4, 1.5]
    assert bytes_a_parameter(backend="megatron", use_distributed_optimizer=False, **eight) == [2, 4, 12]


def test_fsdp2_pads_a_parameter_that_has_fewer_rows_than_there_are_processes(large):
    settings, _ = large(backend="fsdp2", lora_rank=8, lora_target="q_proj")
    sizes = measure(settings).sizes
    held = resident_memory(settings.model_copy(update={"num_processes": 64}), sizes, 2, torch.device("cuda"))
    # Half of the adapter is in matrices of 8 rows, and a process that has a row holds an eighth of such a matrix.
    assert held.gradients == pytest.approx(4 * sizes.trained * (1 / 8 + 1 / 64) / 2)


def test_a_model_fits_one_device_or_does_not(large):
    for hidden, fits in ((64, True), (2**17, False)):
        settings, data = large(hidden, num_processes=2)
        assert fits_one_device(settings, data.train, CPU) == fits


@pytest.mark.parametrize("optim", ["adam", "sgd", "adamw_8bit", "muon"])
def test_the_optimizers_state_is_what_it_really_keeps(tmp_path, optim):
    folder = tiny.save_model(tmp_path, hidden_size=128, intermediate_size=128, num_hidden_layers=1)
    settings = to_settings({"model_name_or_path": str(folder), "finetuning_type": "full", "optim": optim})
    model = load_for_training(ModelSpec.from_settings(settings), settings, torch.float32, CPU)
    parameters = dict(model.named_parameters())
    optimizer = build_optimizer(plan_groups(model, settings.learning_rate, settings), parameters, settings)
    for parameter in parameters.values():
        parameter.grad = torch.ones_like(parameter)
    optimizer.step()
    state_bytes = sum(tensor.nbytes for p in parameters.values() for tensor in read_state(optimizer, p).values())
    assert measure(settings).sizes.optimizer_bytes == pytest.approx(state_bytes, rel=0.05)


@pytest.mark.parametrize("bits", [4, 8])
def test_quantized_weights_count_for_what_they_take(tmp_path, bits):
    folder = tiny.save_model(tmp_path, hidden_size=128, intermediate_size=256)
    settings = resolve(to_settings({"model_name_or_path": str(folder), "quantization_bit": bits}))
    held = sum(
        p.nbytes
        for p in load_for_training(ModelSpec.from_settings(settings), settings, torch.float32, CPU).parameters()
        if not p.requires_grad
    )
    assert measure(settings).sizes.frozen_bytes(4, ModelSpec.from_settings(settings)) == pytest.approx(held, rel=0.02)


@pytest.mark.parametrize("device", DEVICES)
def test_a_starting_run_hears_of_a_model_that_cannot_fit(large, device):
    (warning,) = warnings_for(*large(hidden=2**17), torch.device(device))
    assert "Choose a smaller model" in warning.text()


def test_an_existing_adapter_is_counted_by_its_own_rank(job, tmp_path):
    settings = resolve(to_settings({**job, "lora_rank": 3}))
    load_for_training(ModelSpec.from_settings(settings), settings, torch.float32, CPU).save_pretrained(tmp_path)
    assert measure(resolve(to_settings({**job, "adapter_name_or_path": str(tmp_path)}))) == measure(settings)


@pytest.mark.parametrize("family", ["idefics3", "qwen3_vl"])
def test_a_trained_tower_needs_more_than_a_frozen_one(tmp_path, family):
    values = {"model_name_or_path": str(vision.save_vision_model(tmp_path / "model", family))}
    values["dataset"] = str(vision.write_dataset(tmp_path, videos=False))
    frozen, trained = (resolve(to_settings({**values, "freeze_vision_tower": choice})) for choice in (True, False))
    assert (measure(frozen).trains_tower, measure(trained).trains_tower) == (False, True)
    assert measure(frozen).all_inputs == measure(trained).all_inputs  # its patches are not the text's tokens
    train = prepare_data(frozen, objective_for(frozen).encode).train
    assert estimate_memory(frozen, train, CPU, GIB).needed < estimate_memory(trained, train, CPU, GIB).needed


def test_sizes_that_differ_by_layer_are_added_up(tmp_path):
    shape = {"head_dim": 8, "global_head_dim": 16, "layer_types": ["sliding_attention", "full_attention"]}
    tiny.save_model(tmp_path, "gemma4_text", **shape, hidden_size_per_layer_input=0)
    footprint = measure(resolve(to_settings({"model_name_or_path": str(tmp_path)})))
    assert footprint.query_width == footprint.heads * (8 + 16)
