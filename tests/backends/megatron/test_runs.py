"""Whole runs, for what the conformance suite does not cover."""

import pytest
import torch
from safetensors.torch import load_file

from tests.backends.megatron import grids
from tests.support import plain, tiny, vision
from tests.support.ranks import train_together
from tests.support.running import DEVICES, logged, train_here, tuneboard
from tuneboard.runs.store import find_run

pytestmark = pytest.mark.parametrize("device", DEVICES)

TP = {"backend": "megatron", "num_processes": 2, "tensor_model_parallel_size": 2}
PP = {"backend": "megatron", "num_processes": 2, "pipeline_model_parallel_size": 2}
CP = {"backend": "megatron", "num_processes": 2, "context_parallel_size": 2}
EP = {"backend": "megatron", "num_processes": 2, "expert_model_parallel_size": 2}


@pytest.fixture
def job(job):
    return {**job, "finetuning_type": "full", "optim": "sgd", "momentum": 0.9, "learning_rate": 0.1, "max_steps": 3}


def saved_weights(run):
    return {name: weight for path in run.path.glob("*.safetensors") for name, weight in load_file(path).items()}


def assert_same(run, other):
    for key in ("loss", "grad_norm"):
        assert logged(run, key) == pytest.approx(logged(other, key), rel=1e-4)
    torch.testing.assert_close(saved_weights(run), saved_weights(other), rtol=0, atol=1e-5)


def write_judged(home, stage):
    chats = [row["messages"] for row in tiny.chats(12)]
    if stage == "kto":
        rows = [{"messages": chat, "label": number % 3 > 0} for number, chat in enumerate(chats)]
    else:
        pairs = zip(chats, reversed(chats), strict=True)
        rows = [{"messages": chat[:-1], "chosen": chat[-1], "rejected": other[-1]} for chat, other in pairs]
    tiny.write_rows(home / "data" / "judged.jsonl", rows)


def test_stop_at_tp2_and_resume_at_pp2_and_on_one_device(job, device):
    train_together("run", device, stop_at=1, **job, **TP)
    train_together("run", device, stop_at=2, **job, **PP)
    assert_same(train_together("run", device, **job), train_here("unbroken", device, **job))


def test_experts_resume_on_another_grid_and_on_one_device(job, home, device):
    """With one row in each micro-batch, the balancing loss does not depend on the grid."""
    # With over two layers, some are off the device while the main process measures the model.
    model = tiny.save_model(home / "moe", **grids.QWEN3_MOE, num_hidden_layers=4)
    job.update(model_name_or_path=str(model), moe_aux_loss_coef=0.5, micro_batch_tokens=1)
    train_together("run", device, stop_at=1, **job, **EP, overlap_param_gather=True)
    train_together("run", device, stop_at=2, **job, **PP)
    assert_same(train_together("run", device, **job), train_here("unbroken", device, **job))


def test_lora_with_pissa_is_its_own_reference_and_resumes_on_one_device(job, home, device):
    write_judged(home, "dpo")
    job.update(finetuning_type="lora", pissa_init=True, pissa_iter=-1, stage="dpo", dataset="judged.jsonl")
    train_together("run", device, stop_at=2, **job, **TP)
    assert_same(train_together("run", device, **job), train_here("unbroken", device, **job))


def test_a_vision_model_with_a_frozen_tower_resumes_from_one_device(job, home, device):
    model = vision.save_vision_model(home / "seeing", "qwen2_5_vl")
    rows = vision.write_dataset(home / "data", videos=True)
    job.update(model_name_or_path=str(model), dataset=rows.name, freeze_multi_modal_projector=False)
    train_together("run", device, stop_at=1, **job)
    run = train_together("run", device, **job, **TP, sequence_parallel=True)
    assert_same(run, train_here("unbroken", device, **job))


def test_multi_token_layers_survive_a_checkpoint_and_stay_out_of_the_result(job, device):
    without = train_here("without", device, **job)
    job.update(mtp_num_layers=1, mtp_loss_scaling_factor=0.5)
    train_together("run", device, stop_at=2, **job, **TP)
    run = train_together("run", device, **job, **PP)
    assert_same(run, train_together("unbroken", device, **job, backend="megatron"))

    losses, plain_losses = logged(run, "loss"), logged(without, "loss")
    assert losses[0] == pytest.approx(plain_losses[0]) and abs(losses[-1] - plain_losses[-1]) > 1e-4
    assert set(saved_weights(run)) == set(plain.load(job["model_name_or_path"]).state_dict())


@pytest.mark.parametrize(("stage", "grid"), [("dpo", CP), ("kto", PP), ("rm", TP)])
def test_other_stages_learn_what_they_do_on_one_device(job, home, stage, grid, device):
    write_judged(home, stage)
    job.update(stage=stage, dataset="judged.jsonl")
    assert_same(train_together("run", device, **job, **grid), train_here("alone", device, **job))


def test_the_command_trains_and_scores(job, device):
    job.update(val_size=2, compute_type="fp32", **({"devices": "cpu"} if device == "cpu" else {"num_processes": 1}))
    tuneboard("train", **job, backend="megatron", output_dir="saves/run")
    run = find_run("run")
    assert_same(run, train_here("alone", device, **job))
    assert run.eval_results.exists() and "Apex" not in run.output_log.read_text()
