import numpy as np
import pytest
import torch
from transformers import AutoConfig

from tests.support import tiny
from tests.support.running import DEVICES
from tuneboard.config.resolve import resolve
from tuneboard.config.values import to_settings
from tuneboard.data.batch import Batch
from tuneboard.data.objectives import objective_for
from tuneboard.data.prepare import prepare_data
from tuneboard.data.tokens import Tokens
from tuneboard.model.fast_lora import speed_up_lora
from tuneboard.model.loading import load_for_training
from tuneboard.model.scorer import Scorer
from tuneboard.preflight.footprint import measure
from tuneboard.preflight.memory import estimate_memory
from tuneboard.preflight.report import warnings_for

CPU = torch.device("cpu")
GIB = 2**30


def kept_for_backward(scorer, length):
    storages = {}

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.detach()

    tokens = Tokens(np.zeros(length, np.int32), np.arange(length) == length - 1)
    with torch.autograd.graph.saved_tensors_hooks(note, lambda _: None):
        scorer(Batch([(tokens,)], "packed", scorer.device))
    return sum(tensor.untyped_storage().nbytes() for tensor in storages.values())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("method", ["lora", "full"])
@pytest.mark.parametrize("family", ["llama", "qwen3", "phi3", "gpt_neox"])
def test_the_footprint_is_near_what_a_loaded_model_holds(tmp_path, family, method, dtype, device):
    sizes = {"hidden_size": 64, "intermediate_size": 192, "num_hidden_layers": 6, "head_dim": 16}
    sizes |= {"num_key_value_heads": 4} if family == "gpt_neox" else {}
    folder = tiny.save_model(tmp_path / "model", family, **sizes)
    settings = resolve(to_settings({"model_name_or_path": str(folder), "finetuning_type": method}))
    footprint = measure(settings)
    model = load_for_training(settings, dtype, torch.device(device))
    speed_up_lora(model)
    assert footprint.trained == sum(p.numel() for p in model.parameters() if p.requires_grad)
    assert footprint.frozen == sum(p.numel() for p in model.parameters() if not p.requires_grad)
    scorer = Scorer(model, dtype).train()
    measured = (kept_for_backward(scorer, 128) - kept_for_backward(scorer, 64)) / 64
    assert footprint.bytes_per_token(dtype.itemsize, 128, device == "cuda") == pytest.approx(measured, rel=0.2)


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
        ({"finetuning_type": "full"}, {"finetuning_type": "lora"}, 15),
        ({"gradient_checkpointing": True, "micro_batch_tokens": 8192}, {"micro_batch_tokens": "auto"}, 8),
    ],
    ids=str,
)
def test_the_remedy_makes_it_fit(large, changes, remedy, memory):
    settings, data = large(**changes)
    estimate = estimate_memory(settings, data.train, CPU, memory * GIB)
    assert estimate.remedy == remedy
    assert f"It would fit with {next(iter(remedy))}" in estimate.warning().text()
    settings, data = large(**{**changes, **remedy})
    assert estimate_memory(settings, data.train, CPU, memory * GIB).warning() is None


def test_shorter_rows_are_the_last_resort(large):
    settings, data = large()
    assert estimate_memory(settings, data.train, CPU, 6 * GIB).remedy["cutoff_len"] < 4000


@pytest.mark.parametrize("device", DEVICES)
def test_a_starting_run_hears_of_a_model_that_cannot_fit(large, device):
    (warning,) = warnings_for(*large(hidden=2**17), torch.device(device))
    assert "Choose a smaller model" in warning.text()


def test_an_existing_adapter_is_counted_by_its_own_rank(job, tmp_path):
    settings = resolve(to_settings({**job, "lora_rank": 3}))
    load_for_training(settings, torch.float32, CPU).save_pretrained(tmp_path)
    assert measure(resolve(to_settings({**job, "adapter_name_or_path": str(tmp_path)}))) == measure(settings)
