"""What sharding could get wrong in a model's weights: loading, saving, offloading and generating with them."""

import contextlib

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch.distributed.fsdp import fully_shard

from tests.support import plain, tiny
from tests.support.ranks import train_together
from tests.support.running import DEVICES, logged, train_here
from tuneboard import files
from tuneboard.backends import weight_source
from tuneboard.checkpoint import weights
from tuneboard.doctor.processes import together
from tuneboard.messages import ExplainedError
from tuneboard.offload.storage import offloaded_model, open_storage
from tuneboard.training import checkpointing

pytestmark = pytest.mark.parametrize("device", DEVICES)

SHARDED = {
    "fsdp2": {"num_processes": 2, "backend": "fsdp2"},
    "zero3": {
        "num_processes": 2,
        "backend": "deepspeed",
        "deepspeed": __file__.replace("test_sharded_models.py", "zero3.json"),
    },
}


def logits(job, home, model):
    return model(**plain.pad(plain.read_rows(job["model_name_or_path"], home / "data" / "chats.jsonl")[:3])).logits


@pytest.mark.parametrize("backend", SHARDED)
def test_an_adapter_with_a_trained_embedding_is_saved_whole_and_generates_in_training(job, home, backend, device):
    job.update(additional_target="embed_tokens,lm_head", optim="sgd", learning_rate=0.5, max_steps=3)
    job.update(val_size=3, eval_steps=2, predict_with_generate=True)
    runs = [train_together("run", device, **job, **SHARDED[backend]), train_here("alone", device, **job)]
    torch.testing.assert_close(*(load_file(run.path / "adapter_model.safetensors") for run in runs))
    torch.testing.assert_close(
        *(logits(job, home, plain.load(job["model_name_or_path"], run.path)) for run in runs), rtol=0, atol=1e-4
    )
    assert logged(runs[0], "eval_rouge_l") == logged(runs[1], "eval_rouge_l") != []


@pytest.mark.parametrize("backend", SHARDED)
def test_4_bit_weights_generate_in_training_beside_an_offloaded_optimizer(job, backend, device):
    job.update(quantization_bit=4, optim="sgd", learning_rate=0.5, max_steps=3, offload="optimizer")
    job.update(val_size=3, eval_steps=2, predict_with_generate=True)
    runs = [train_together("run", device, **job, **SHARDED[backend]), train_here("alone", device, **job)]
    torch.testing.assert_close(*(load_file(run.path / "adapter_model.safetensors") for run in runs))
    assert logged(runs[0], "eval_rouge_l") == logged(runs[1], "eval_rouge_l") != []


@contextlib.contextmanager
def only_the_main_process_has_weights(dist_context):
    original = weight_source.WeightSource.__init__

    def note(self, model, *arguments):
        assert all(parameter.is_meta != dist_context.is_main_process for parameter in model.parameters())
        original(self, model, *arguments)

    weight_source.WeightSource.__init__ = note
    yield


@pytest.mark.parametrize("backend", SHARDED)
def test_tied_moe_weights_come_out_in_parallel_under_per_expert_names(job, home, tmp_path, backend, device):
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16, "tie_word_embeddings": True}
    job.update(model_name_or_path=str(tiny.save_model(tmp_path, "qwen3_moe", **experts)), finetuning_type="full")
    job.update(optim="sgd", learning_rate=0.3, max_steps=3)
    job.update(moe_aux_loss_coef=0.1, micro_batch_tokens=1)  # the auxiliary loss depends on the split
    train_together("run", device, stop_at=1, within=only_the_main_process_has_weights, **job, **SHARDED[backend])
    run = train_together("run", device, **job, **SHARDED[backend])
    weight_map = files.read_json(run.path / "model.safetensors.index.json")["weight_map"]
    assert len(set(weight_map.values())) >= 2
    with safe_open(tmp_path / "model.safetensors", "pt") as original:
        assert set(weight_map) == set(original.keys()) > {"model.layers.1.mlp.experts.3.gate_proj.weight"}
    alone = train_here("alone", device, **job)
    torch.testing.assert_close(*(logits(job, home, plain.load(each.path)) for each in (run, alone)), rtol=0, atol=1e-4)


def test_a_difference_that_the_models_own_rounding_explains_does_not_stop_publishing(job, monkeypatch, device):
    """Pythia magnifies rounding beyond the usual tolerance. A tiny model does so only beyond a tolerance of nothing."""
    monkeypatch.setattr(checkpointing, "rounding_tolerance", lambda *_: -1)
    assert (train_here("run", device, **job, compute_type="fp32").path / "adapter_model.safetensors").exists()


def test_a_saved_model_that_is_not_the_trained_one_is_not_published(job, monkeypatch, device):
    original = weights.save_adapter
    monkeypatch.setattr(
        weights, "save_adapter", lambda model, own, folder: original(model, {k: v * 0 for k, v in own.items()}, folder)
    )
    with pytest.raises(ExplainedError, match="answers otherwise"):
        train_here("run", device, **job)


def offload_and_go_on(dist_context):
    def trained(offloads):
        torch.manual_seed(0)
        model = torch.nn.Sequential(*(torch.nn.Linear(5, 5) for _ in range(3))).to(dist_context.device)
        for module in (*model, model):
            fully_shard(module, reshard_after_forward=False)
        optimizers = [torch.optim.AdamW(part.parameters()) for part in model]
        for _ in range(3):
            model(torch.ones(2, 5, device=dist_context.device)).square().sum().backward()
            for optimizer in optimizers[:2]:  # the third keeps an empty state
                optimizer.step()
            model.zero_grad()
            with torch.no_grad():
                model(torch.ones(2, 5, device=dist_context.device))  # leaves the blocks gathered
            with (
                offloaded_model([model], optimizers, open_storage("disk", dist_context.device))
                if offloads
                else contextlib.nullcontext()
            ):
                states = [state for optimizer in optimizers for state in optimizer.state.values()]
                held = [*model.parameters(), *(state["exp_avg"] for state in states)]
                assert not offloads or not any(tensor._local_tensor.untyped_storage().nbytes() for tensor in held)
                assert all(state["step"] > 0 for state in states) and not optimizers[2].state
        for module in (*model, model):
            module.reshard()
        return [parameter.full_tensor() for parameter in model.parameters()]

    torch.testing.assert_close(trained(True), trained(False), rtol=0, atol=0)


def test_a_sharded_model_and_a_group_of_optimizers_are_offloaded_and_come_back(device):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("too few GPUs")
    together(2, device, offload_and_go_on)
