import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from tests.support import tiny
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import resolve
from tuneboard.data.micro_batches import Batch
from tuneboard.data.tokens import Tokens
from tuneboard.model.flops import Flops, Work
from tuneboard.model.hardware import matrix_rate
from tuneboard.model.loading import load_for_training, unwrap

CPU = torch.device("cpu")


def text(ids):
    return (Tokens(np.array(ids, np.int32), np.arange(len(ids)) > 0),)


@pytest.mark.parametrize(
    ("family", "method"),
    [("llama", "lora"), ("llama", "full"), ("llama", "freeze"), ("gpt2", "full"), ("qwen3_moe", "full")],
)
def test_the_count_is_what_torch_counts_in_the_plain_model(tmp_path, family, method):
    folder = tiny.save_model(tmp_path, family, num_hidden_layers=6)
    settings = resolve(to_settings({"model_name_or_path": str(folder), "finetuning_type": method}))
    spec = ModelSpec.from_settings(settings)
    model = load_for_training(spec, settings, torch.float32, CPU)
    unwrap(model).set_attn_implementation("eager")
    unwrap(model).set_experts_implementation("eager")
    with FlopCounterMode(display=False) as counter:
        model(input_ids=torch.arange(3, 35)[None]).logits.sum().backward()

    flops = Flops.of(load_for_training(spec, settings, torch.float32, CPU, "meta"))
    plain = Work(tokens=32, trained_tokens=32, pairs=32**2)  # It computes the masked scores too.
    assert flops.training(plain) == pytest.approx(counter.get_total_flops(), rel=0.05)


def test_work_counts_padding_and_a_shared_prefix_once():
    flops = Flops(*[(0, 0)] * 5, window=4)
    groups = [text([*range(10), 20, 21]), text([*range(10), 30])]
    assert flops.work([Batch(groups, "shared", CPU)]) == Work(13, 21, 78 + 11, 42 + 4)
    assert flops.work([Batch(groups, "padded", CPU)]) == Work(24, 21, 2 * 78, 2 * 42)


def test_measuring_the_matrix_rate_draws_no_random_numbers():
    before = torch.get_rng_state()
    assert matrix_rate(CPU, torch.float32, seconds=0) > 0
    assert torch.equal(before, torch.get_rng_state())
