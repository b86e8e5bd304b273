"""Two CPU workers give the update of one micro-batch at a time."""

import math
import threading
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers.models.llama.modeling_llama import LlamaMLP

from tests.support import tiny
from tests.support.micro_batches import on_training_micro_batches
from tests.support.running import logged, notices, train_here
from tests.training.test_parity import assert_same_training
from tests.training.test_resume import assert_same_weights
from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.data.micro_batches import Batch
from tuneboard.data.tokens import Tokens
from tuneboard.model import memory_budget
from tuneboard.model.memory_budget import Budget
from tuneboard.model.reentrancy import suits_cpu_workers


@pytest.fixture
def job(job, monkeypatch):
    """Two threads, and steps that need several micro-batches."""
    monkeypatch.setitem(memory_budget.MAX_TOKENS, "default", 100)
    monkeypatch.setattr(memory_budget, "_BUSIEST_WORKER_SHARE", 0.7)
    torch.set_num_threads(2)
    yield {**job, "global_batch_size": 11, "max_steps": 3, "disable_shuffling": True, "learning_rate": 3e-3}
    assert torch.get_num_threads() == 2
    torch.set_num_threads(1)


def train_watching(name, **settings):
    """Return the run, and torch's thread count in each thread that ran a micro-batch."""
    counts = {}
    with on_training_micro_batches(lambda *_: counts.update({threading.current_thread(): torch.get_num_threads()})):
        return train_here(name, **settings), counts


def in_second_worker():
    return threading.current_thread() is not threading.main_thread()


@pytest.mark.parametrize("layout", ["auto", "padded"])
def test_cpu_workers_match_the_plain_loop(job, home, layout):
    run, counts = train_watching("run", **job, layout=layout)
    assert len(counts) > 1
    assert set(counts.values()) == {1}
    assert files.read_json(run.train_results)["lanes"] == 2
    assert_same_training(run, job, home / "data" / "chats.jsonl", "cpu")


@pytest.mark.parametrize(
    ("family", "config", "settings"),
    [("mixtral", {"num_local_experts": 4}, {}), ("llama", {}, {"quantization_bit": 4})],
)
def test_experts_and_quantized_layers_learn_the_same_on_two_workers(job, tmp_path, family, config, settings):
    job.update(model_name_or_path=str(tiny.save_model(tmp_path, family, **config)), **settings)
    run, counts = train_watching("run", **job)
    assert len(counts) > 1
    alone = train_here("alone", **job, micro_batch_tokens=100)
    for key in ("loss", "grad_norm"):
        assert logged(run, key) == pytest.approx(logged(alone, key), abs=1e-4)


def test_a_machine_with_many_threads_takes_one_worker(job):
    torch.set_num_threads(10)
    suits = suits_cpu_workers(to_settings(job), torch.device("cpu"))
    torch.set_num_threads(2)
    assert not suits and suits_cpu_workers(to_settings(job), torch.device("cpu"))


def test_the_result_is_the_same_to_the_bit_whichever_worker_is_ahead(job):
    def hold_up(second):
        return on_training_micro_batches(
            lambda *_: threading.Event().wait(0.05 * (in_second_worker() == second)) or None
        )

    with hold_up(second=True):
        run = train_here("run", **job)
    with hold_up(second=False):
        assert_same_weights(run, train_here("other", **job))


def test_running_out_of_memory_in_a_worker_repeats_the_step_with_one(job):
    roomy = train_here("roomy", **job)
    with on_training_micro_batches(lambda *_: torch.empty(2**46) if in_second_worker() else None):
        run = train_here("run", **job)
    assert "Memory ran out" in notices(run)
    assert files.read_json(run.train_results)["lanes"] == 1
    assert logged(run, "loss") == pytest.approx(logged(roomy, "loss"), abs=1e-4)


@pytest.mark.parametrize(
    ("family", "config", "settings"),
    [
        ("llama", {}, {"micro_batch_tokens": 100}),
        ("llama", {}, {"finetuning_type": "full"}),
        ("llama", {}, {"lora_dropout": 0.1}),
        ("llama", {}, {"neftune_noise_alpha": 5}),
        ("llama", {}, {"gradient_checkpointing": True}),
        ("llama", {"attention_dropout": 0.1}, {}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, {}),
        ("llama", {}, {"use_dora": True}),
        ("mixtral", {"num_local_experts": 4, "router_jitter_noise": 0.1}, {"lora_target": "q_proj"}),
    ],
    ids=str,
)
def test_what_is_random_or_keeps_state_runs_on_one_worker(job, tmp_path, family, config, settings):
    job.update(model_name_or_path=str(tiny.save_model(tmp_path, family, **config)), max_steps=1)
    run, counts = train_watching("run", **job, **settings)
    assert counts == {threading.main_thread(): 2}
    assert files.read_json(run.train_results)["lanes"] == 1


def test_a_module_that_remembers_its_input_is_noticed(job):
    def remember(module, arguments):
        if isinstance(module, LlamaMLP):
            module.last_input = arguments[0].detach()

    with torch.nn.modules.module.register_module_forward_pre_hook(remember):
        assert files.read_json(train_here("run", **job).train_results)["lanes"] == 1


def rows(lengths, prefix=0):
    made = [np.array([*range(prefix), *[1000 + number] * n], np.int32) for number, n in enumerate(lengths)]
    return [(Tokens(ids, np.arange(len(ids)) > 0),) for ids in made]


@given(st.lists(st.integers(2, 900), min_size=1, max_size=24), st.sampled_from([0, 20]), st.integers(1000, 3000))
def test_the_workers_hold_every_example_once_and_fit_in_memory_together(lengths, prefix, most):
    groups = rows(lengths, prefix)
    shares = Budget(500, False, most, cpu_workers=2).split_among_cpu_workers(groups, "shared")
    found = Counter(group[0].ids[-1] for share in shares for members in share for group in members)
    assert not shares or found == Counter(group[0].ids[-1] for group in groups)
    sizes = [[math.prod(Batch(members, "shared", torch.device("cpu")).shape) for members in share] for share in shares]
    assert sum(map(max, sizes)) <= most


def test_two_workers_are_used_only_where_they_pay():
    split = Budget(1280, False, 10**6, cpu_workers=2).split_among_cpu_workers
    assert list(map(len, split(rows([220] * 16), "shared"))) == [4, 4]
    assert not split(rows([30] * 16), "shared")
    assert not split(rows([3000, 200, 200]), "shared")
    assert not split(rows([60] * 16, prefix=400), "shared")
