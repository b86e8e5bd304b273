"""What is decided before any process starts."""

import json
import shlex
import subprocess

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig

from tests.support import tiny
from tuneboard.compat.config_files import parse_arguments
from tuneboard.compat.settings import to_settings
from tuneboard.config import combinations, deepspeed
from tuneboard.config.resolve import resolve
from tuneboard.data.micro_batches import cost, split_among_replicas
from tuneboard.data.prepare import prepare_data
from tuneboard.data.tokens import Tokens
from tuneboard.distributed.context import DistContext, backend_for
from tuneboard.jobs import submit
from tuneboard.launch import commands, devices, queue
from tuneboard.launch.watchdog import RankReports, Report
from tuneboard.messages import InputError, Message
from tuneboard.objectives import objective_for
from tuneboard.preflight import memory_estimate
from tuneboard.runs.run import Run, State
from tuneboard.training.job import with_backend


def settings(**values):
    return resolve(to_settings(values))


@pytest.mark.parametrize(("has_nccl", "expected"), [(True, "cpu:gloo,cuda:nccl"), (False, "gloo")])
def test_gpus_talk_by_nccl_only_where_torch_has_it(monkeypatch, has_nccl, expected):
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    assert backend_for(torch.device("cuda", 0)) == expected
    assert backend_for(torch.device("cpu")) == "gloo"


@given(
    st.lists(st.integers(2, 300), min_size=1, max_size=30),
    st.integers(1, 5),
    st.integers(1, 600),
    st.sampled_from(["shared", "packed", "padded"]),
)
def test_shares_hold_every_example_once_and_cost_about_the_same(lengths, replicas, budget, layout):
    groups = [(Tokens(np.full(n, number, np.int32), np.arange(n) > 0),) for number, n in enumerate(lengths)]
    shares = [
        [group for members in share for group in members]
        for share in split_among_replicas(groups, layout, budget, replicas)
    ]
    assert sorted(group[0].ids[0] for share in shares for group in share) == list(range(len(groups)))
    loads = [sum(map(cost, share)) for share in shares]
    assert max(loads) - min(loads) <= max(map(cost, groups)) + 1e-6


@pytest.mark.parametrize(
    ("values", "examples"),
    [
        ({"num_processes": 3}, 24),
        ({"devices": "0,1", "nnodes": 2}, 32),
        ({"devices": "0,1", "num_processes": 1}, 8),
        ({"backend": "megatron", "finetuning_type": "full", "num_processes": 4, "tensor_model_parallel_size": 2}, 16),
    ],
)
def test_the_default_step_grows_with_the_data_parallel_size(values, examples):
    assert settings(**values).global_batch_size == examples


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"backend": "single", "num_processes": 2}, "backend: single.*num_processes: 2"),
        ({"zero_stage": 3, "quantization_bit": 8}, "cannot shard 8-bit.*backend to fsdp2"),
        ({"zero_stage": 3, "quantization_bit": 4, "use_dora": True}, "under DoRA.*zero_stage to 2"),
        ({"zero_stage": 3, "optim": "muon"}, "backend: deepspeed.*optim: muon"),
        ({"zero_stage": 2, "offload": "weights"}, "offload: weights.*zero_stage: 2"),
        ({"offload": "weights", "finetuning_type": "full"}, "finetuning_type: full"),
        ({"backend": "fsdp2", "offload": "optimizer", "offload_to": "disk"}, "offload_to: disk"),
        ({"offload": "gradients"}, "optimizer, weights, activations"),
        ({"nnodes": 2}, "master_addr"),
        ({"deepspeed": "absent.json"}, "absent.json does not exist"),
    ],
)
def test_an_impossible_combination_is_refused_before_launch(job, home, values, words):
    with pytest.raises(InputError, match=words):
        submit.submit(to_settings({**job, **values}))
    assert not (home / "saves").exists()


def test_a_missing_extra_is_refused_with_the_install_command(job, monkeypatch):
    monkeypatch.setitem(combinations.EXTRAS, "deepspeed", "a_module_that_is_not_installed")
    with pytest.raises(InputError, match=r"install '?deepspeed"):
        submit.submit(to_settings({**job, "backend": "deepspeed"}))


@pytest.mark.parametrize(("room", "backend"), [(2**40, "ddp"), (1, "fsdp2")])
def test_auto_shards_only_a_model_that_does_not_fit(job, monkeypatch, room, backend):
    monkeypatch.setattr(memory_estimate, "available_memory", lambda *_: room)
    chosen = settings(**job, num_processes=2)
    train = prepare_data(chosen, objective_for(chosen).encode).train
    assert with_backend(chosen, train, DistContext(torch.device("cpu"))).backend == backend


def test_a_quantized_model_must_fit_one_device_however_many_will_share_it(job, tmp_path):
    sizes = {"hidden_size": 8192, "intermediate_size": 32768, "num_hidden_layers": 80}
    AutoConfig.for_model("llama", **sizes, eos_token_id=2).save_pretrained(tmp_path)
    tiny.make_tokenizer().save_pretrained(tmp_path)
    job.update(model_name_or_path=str(tmp_path), quantization_bit=4, compute_type="fp32")
    chosen = settings(**job, num_processes=64, backend="fsdp2")
    train = prepare_data(chosen, objective_for(chosen).encode).train
    packed_bytes = 80 * (4 * 8192**2 + 3 * 8192 * 32768) / 2
    needed = memory_estimate.estimate_memory(chosen, train, torch.device("cpu"), available=2**50).needed
    assert packed_bytes < needed < 1.2 * packed_bytes


@pytest.mark.parametrize(("stage", "offload"), [(2, ""), (2, "optimizer"), (3, ""), (3, "optimizer,weights")])
def test_the_four_zero_configurations_are_concrete(stage, offload):
    config = deepspeed.deepspeed_config(settings(zero_stage=stage, offload=offload, max_grad_norm=0.3), "bf16", "cuda")
    zero = config["zero_optimization"]
    assert "auto" not in json.dumps(config)
    assert (zero["stage"], config["gradient_clipping"], config["bf16"]["enabled"]) == (stage, 0.3, True)
    assert ("offload_optimizer" in zero, "offload_param" in zero) == (bool(offload), "weights" in offload)


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ({"gradient_clipping": 5}, "gradient_clipping to 5.*max_grad_norm"),
        ({"optimizer": {"type": "AdamW", "params": {"lr": 0.1}}}, "learning_rate"),
        ({"optimizer": {"type": "Lamb"}}, "optim"),
        ({"scheduler": {"type": "WarmupLR", "params": {"warmup_num_steps": 9}}}, "lr_scheduler_type"),
        ({"scheduler": {"type": "WarmupLR", "params": {"warmup_num_steps": "auto"}}}, "scheduler in .* is not the one"),
        ({"fp16": {"enabled": True}, "bf16": {"enabled": True}}, "bf16.enabled to True"),
        ({"fp16": {"enabled": True, "fp16_master_weights_and_grads": True}}, "fp16_master_weights_and_grads"),
        ({"fp16": {"initial_scale_power": "high"}}, "fp16.initial_scale_power"),
        ({"fp16": {"min_loss_scale": 0}}, "fp16.min_loss_scale"),
        ({"fp16": True}, "not a DeepSpeed configuration"),
        ({"zero_optimization": {"stage": 2, "offload_optimizer": {"device": "nvme"}}}, "only in ZeRO stage 3"),
        ({"zero_optimization": {"stage": 3, "offload_param": {"device": "nvme", "nvme_path": 3}}}, "nvme_path"),
        ({"zero_optimization": {"stage": 3, "offload_optimizer": {"device": "nvme", "pipeline_read": True}}}, "pipel"),
        ({"zero_optimization": {"stage": 3, "zero_quantized_weights": True}}, "zero_quantized_weights"),
        ({"zero_optimization": {"stage": 7}}, "not a DeepSpeed configuration"),
        ({"zero_optimization": {"stage": 2, "offload_optimizer": "cpu"}}, "not a DeepSpeed configuration"),
        ({"steps_per_print": "auto"}, "steps_per_print"),
        ([], "not a DeepSpeed configuration"),
    ],
)
def test_a_deepspeed_file_that_would_change_the_run_is_refused_by_key(home, own, words):
    (home / "own.json").write_text(json.dumps(own))
    with pytest.raises(InputError, match=words):
        deepspeed.check_user_file(settings(deepspeed="own.json"))


def test_the_commands_for_each_node_and_for_slurm_carry_the_settings():
    values = {"model_name_or_path": "my model; $HOME", "nnodes": 3, "master_addr": "first", "num_processes": 4}
    nodes = commands.node_commands(to_settings(values)).replace("\\\n", " ").split("\n\n")
    read = [to_settings(parse_arguments(shlex.split(node, comments=True)[2:])) for node in nodes]
    assert [(own.node_rank, own.nnodes, own.num_processes) for own in read] == [(0, 3, 4), (1, 3, 4), (2, 3, 4)]
    script = commands.sbatch_script(to_settings(values))
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    assert "--nodes=3" in script
    assert "--nproc-per-node=4" in script
    assert read[0].model_name_or_path == shlex.split(script, comments=True)[-1] == "my model; $HOME"


def test_the_slurm_script_takes_nothing_from_the_programs_path(monkeypatch):
    monkeypatch.setattr(commands, "_program", lambda: "/home/me/LLM training/.venv/bin/tuneboard")
    script = commands.sbatch_script(to_settings({"model_name_or_path": "base", "nnodes": 2}))
    words = shlex.split(script.replace("\\\n", " "), comments=True)
    assert words[-4:] == ["tuneboard", "train", "--model_name_or_path", "base"]


def test_a_run_waits_for_all_of_its_gpus_and_holds_none_meanwhile():
    wanted = State(run_id="pair", devices=["a", "b"], device_count=2)
    _, held = queue.try_lock(["b"])
    tries = iter([False, True])
    with queue.wait_for_devices(wanted, lambda: next(tries)) as refused:
        assert refused is None
        queue.try_lock(["a"])[1].release()
    held.release()
    with queue.wait_for_devices(wanted, lambda: False) as taken:
        assert devices.environment(*taken) == {"CUDA_VISIBLE_DEVICES": "a,b"}
        assert queue.try_lock(["a", "b"]) is None
    with pytest.raises(InputError, match="3 processes need as many GPUs"):
        devices.needed(["a", "b"], 3)


FULL = Message("run.disk_full", path="there").to_json()


@pytest.mark.parametrize(
    ("reports", "words"),
    [
        ([Report("stalled", 9), Report("stalled", 7), Report("stalled", 9)], "Rank 1 made no progress"),
        ([Report("stalled", 9)] * 3, "No process made progress"),
        ([Report("lost"), Report("called_off"), Report("failed", error=FULL)], "Rank 2 failed. The disk is full"),
        ([Report("lost"), Report("lost")], "Rank 2 ended without a word"),
    ],
)
def test_the_ranks_reports_name_the_cause(tmp_path, reports, words):
    board = RankReports(Run(tmp_path), "id", 3)
    for rank, report in enumerate(reports):
        board.post(rank, report)
    assert words in str(board.outcome(5).cause)
