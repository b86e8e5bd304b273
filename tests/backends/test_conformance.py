"""One suite for every back end, on real processes, against a plain padded loop on one device."""

import contextlib
import math
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.model.adapters import twins
from tests.support import plain, tiny
from tests.support.ranks import train_together
from tests.support.running import DEVICES, logged, notices, row_losses, train_here
from tuneboard import files
from tuneboard.backends.runner import Runner
from tuneboard.checkpoint.store import open_checkpoint
from tuneboard.compat.settings import to_settings
from tuneboard.config.schema import Settings
from tuneboard.messages import InputError
from tuneboard.objectives import objective_for
from tuneboard.training.job import with_backend

pytestmark = pytest.mark.parametrize("device", DEVICES)

TWO = {"num_processes": 2}
BACKENDS = {
    "single-offload": {"offload": "optimizer,activations"},
    "ddp": {**TWO, "backend": "ddp"},
    "ddp-offload": {**TWO, "backend": "ddp", "offload": "optimizer,activations"},
    "fsdp2": {"num_processes": 3, "backend": "fsdp2"},
    "fsdp2-offload": {
        **TWO,
        "backend": "fsdp2",
        "offload": "optimizer,weights,activations",
        "gradient_checkpointing": True,
    },
    "zero2": {**TWO, "backend": "deepspeed", "zero_stage": 2},
    "zero2-offload": {**TWO, "backend": "deepspeed", "zero_stage": 2, "offload": "optimizer"},
    # A user's own file, under which nothing stays gathered, so that even a tiny model is really sharded.
    "zero3": {"num_processes": 3, "backend": "deepspeed", "deepspeed": str(Path(__file__).with_name("zero3.json"))},
    "zero3-offload": {**TWO, "backend": "deepspeed", "zero_stage": 3, "offload": "optimizer,weights"},
}
MEGATRON = {
    "tp": {**TWO, "backend": "megatron", "tensor_model_parallel_size": 2, "sequence_parallel": True},
    "pp": {**TWO, "backend": "megatron", "pipeline_model_parallel_size": 2},
    "cp-dp": {"num_processes": 4, "backend": "megatron", "context_parallel_size": 2},
}
EVERY = {**BACKENDS, **MEGATRON}
CASES = [(name, method) for name in EVERY for method in ("full", "lora") if name in BACKENDS or method == "full"]
FAMILIES = ["ddp", "fsdp2", "zero2", "zero3"]


@pytest.fixture
def job(job, home):
    """22 rows in steps of 7, so that the fourth step has one example for several processes. Every step is clipped."""
    tiny.write_rows(home / "data" / "held_out.jsonl", tiny.chats(3, seed=1))
    uneven = {"global_batch_size": 7, "micro_batch_tokens": 130, "max_steps": 5, "disable_shuffling": True}
    return {**job, **uneven, "max_grad_norm": 0.5, "weight_decay": 0.1, "warmup_steps": 2, "learning_rate": 3e-3}


def assert_plain(run, job, home, device, tolerance=2e-5):
    model, expected = plain.train(job, home / "data" / "chats.jsonl", device)
    assert logged(run, "loss") == pytest.approx(expected["loss"], abs=1e-4)
    assert logged(run, "grad_norm") == pytest.approx(expected["grad_norm"], rel=1e-3)
    assert min(expected["grad_norm"]) > job["max_grad_norm"]
    assert row_losses(run)["loss"].tolist() == pytest.approx(expected["row_losses"], rel=1e-3)
    full = job["finetuning_type"] == "full"
    saved = plain.load(run.path) if full else plain.load(job["model_name_or_path"], run.path)
    torch.testing.assert_close(saved.state_dict(), model.state_dict(), rtol=0, atol=tolerance)
    return model


@pytest.mark.parametrize(("backend", "method"), CASES)
def test_losses_weights_and_evaluation_are_the_plain_loops(job, home, backend, method, device):
    job.update(finetuning_type=method, eval_dataset="held_out.jsonl", eval_steps=2, max_predictions=0)
    run = train_together("run", device, **job, **EVERY[backend])
    # Adam divides by the root of a tiny gradient, so rounding shows a hundredfold in a few weights.
    model = assert_plain(run, job, home, device, tolerance=job["learning_rate"] / 10)
    held_out = plain.pad(plain.read_rows(job["model_name_or_path"], home / "data" / "held_out.jsonl"))
    assert logged(run, "eval_loss")[-1] == pytest.approx(model(**held_out).loss.item(), abs=1e-4)
    results = files.read_json(run.train_results)
    assert results["backend"] == EVERY[backend].get("backend", "single")
    assert (results["layout"], results["fused_head"]) == ("packed", True)


@pytest.mark.parametrize("backend", [*FAMILIES, "zero2-offload", "pp"])
def test_group_rates_hold_through_warm_up_and_resume(job, home, backend, device):
    job.update(finetuning_type="full", optim="sgd", layer_decay=0.5, learning_rate=0.5, weight_decay=0.01)
    train_together("run", device, stop_at=3, **job, **EVERY[backend])
    assert_plain(train_together("run", device, **job, **EVERY[backend]), job, home, device)


@pytest.mark.parametrize(
    ("backend", "method"), [*zip(FAMILIES * 2, ["full"] * 4 + ["lora"] * 4, strict=True), ("tp", "full")]
)
def test_bf16_follows_fp32_and_keeps_fp32_weights(job, home, backend, method, device):
    job.update(finetuning_type=method, max_steps=3, warmup_steps=0, learning_rate=1e-3)
    run = train_together("run", device, **job, **EVERY[backend], compute_type="bf16")
    _, expected = plain.train(job, home / "data" / "chats.jsonl", device)
    assert logged(run, "loss") == pytest.approx(expected["loss"], rel=0.01)
    assert logged(run, "grad_norm") == pytest.approx(expected["grad_norm"], rel=0.05)
    weights = [weight for path in run.path.glob("*.safetensors") for weight in load_file(path).values()]
    assert all(weight.dtype == torch.float32 and not weight.equal(weight.bfloat16().float()) for weight in weights)


@pytest.mark.parametrize("method", ["full", "lora"])
def test_a_run_moves_through_every_back_end_and_process_count(job, method, device):
    """Saved on 2 processes and resumed on 1 and on 3, among others, with shuffling on."""
    stations = ["ddp", "single-offload", "zero2", "fsdp2", "zero3-offload", "zero3", "fsdp2-offload", "zero2-offload"]
    stations += ["tp", "pp", "single-offload"] if method == "full" else []
    job.update(finetuning_type=method, max_steps=len(stations) + 1, disable_shuffling=False, learning_rate=1e-3)
    for step, station in enumerate(stations, 1):
        train_together("run", device, stop_at=step, **job, **{"gradient_checkpointing": None, **EVERY[station]})
    runs = [train_together("run", device, **job), train_here("unbroken", device, **job)]
    assert logged(runs[0], "total_tokens") == logged(runs[1], "total_tokens")
    assert logged(runs[0], "loss") == pytest.approx(logged(runs[1], "loss"), abs=1e-4)
    weights = [load_file(next(run.path.glob("*.safetensors"))) for run in runs]
    torch.testing.assert_close(*weights, rtol=0, atol=job["learning_rate"] / 10)
    states = [dict(open_checkpoint(run.checkpoints()[job["max_steps"]]).optimizer_state()) for run in runs]
    torch.testing.assert_close(*states, rtol=1e-3, atol=1e-6)


def through(stations, device, job, **options):
    """Train two steps on each of these back ends in turn, as one run."""
    job = {**job, "max_steps": 2 * len(stations)}
    for number, station in enumerate(stations, 1):
        stop_at = 2 * number if number < len(stations) else None
        run = train_together("run", device, stop_at=stop_at, **options, **{**job, **EVERY[station]})
    return run


@pytest.fixture
def method_job(job, home):
    tiny.write_rows(home / "data" / "chats.jsonl", tiny.chats(48))
    return {**job, **twins.TRAINING, "warmup_steps": 0, "weight_decay": 0, "max_grad_norm": 1}


@contextlib.contextmanager
def four_bit_weights_are_sharded(dist_context):
    """After a step under FSDP2 or ZeRO-3, a process holds only its share of the 4-bit weights."""
    step = Runner.step

    def checked(self, *arguments):
        result = step(self, *arguments)
        layers = [module for module in self.setup.scorer.modules() if getattr(module, "quant_state", None)]
        if type(self.backend).__name__ == "Fsdp2" or getattr(self.backend, "_shards_weights", False):
            shards = [getattr(each.weight, "_local_tensor", getattr(each.weight, "ds_tensor", None)) for each in layers]
            whole = sum(layer.in_features * layer.out_features // 2 for layer in layers)
            assert 0 < sum(shard.nbytes for shard in shards) < 1.05 * whole / dist_context.size
        return result

    Runner.step = checked
    yield


@pytest.mark.parametrize(
    ("name", "stations"),
    [("nf4", FAMILIES), ("dora", FAMILIES), ("freeze_bottom", FAMILIES), ("fp4_dora", ["zero2", "fsdp2"])],
)
def test_qlora_dora_and_freeze_are_the_plain_loop_on_every_back_end(
    method_job, home, monkeypatch, name, stations, device
):
    method, base = twins.METHODS[name], method_job["model_name_or_path"]
    within = four_bit_weights_are_sharded if method.loading else contextlib.nullcontext
    run = through(stations, device, {**method_job, **method.settings}, within=within)

    monkeypatch.setattr(twins, "STEPS", 2 * len(stations))
    rows = twins.read_rows(base, method_job, home)
    expected = twins.train(twins.prepare(twins.load(base, device=device, **method.loading), method.twin), rows, device)
    assert logged(run, "loss") == pytest.approx(expected["loss"], abs=1e-4)
    assert logged(run, "grad_norm") == pytest.approx(expected["grad_norm"], rel=1e-3)
    folders = (run.path,) if name == "freeze_bottom" else (base, run.path)
    twins.assert_close(
        twins.logits(twins.load(*folders, device=device, **method.loading), rows), expected["logits"][-1]
    )


def test_8_bit_weights_train_as_on_one_process(method_job, device):
    method_job.update(quantization_bit=8, micro_batch_tokens=1, max_steps=4)  # the outliers depend on the micro-batch
    run, twin = through(["fsdp2", "zero2"], device, method_job), train_here("twin", device, **method_job)
    assert logged(run, "grad_norm") == pytest.approx(logged(twin, "grad_norm"), rel=0.01)
    assert logged(run, "loss") == pytest.approx(logged(twin, "loss"), rel=0.002)


def test_a_checkpoint_that_comes_in_4_bits_is_sharded_in_bf16(method_job, tmp_path, device):
    quantization = twins.four_bits("nf4", True)["quantization_config"]
    quantization.bnb_4bit_compute_dtype = torch.bfloat16
    base = method_job["model_name_or_path"]
    twins.load(base, device=device, quantization_config=quantization).save_pretrained(tmp_path)
    tiny.make_tokenizer().save_pretrained(tmp_path)
    method_job.update(model_name_or_path=str(tmp_path), compute_type="bf16", max_steps=4)
    run = through(["zero3", "fsdp2"], device, {**method_job, "gradient_checkpointing": True})
    twin = train_here("twin", device, **method_job)
    assert logged(run, "loss") == pytest.approx(logged(twin, "loss"), rel=0.01)
    assert logged(run, "grad_norm") == pytest.approx(logged(twin, "grad_norm"), rel=0.05)


@pytest.mark.parametrize(
    ("stored", "backend", "words"),
    [
        ({"quant_method": "gptq", "bits": 4}, "fsdp2", "gptq format.*backend to ddp"),
        ({"quant_method": "bitsandbytes", "load_in_8bit": True}, "zero3", "backend to fsdp2"),
    ],
)
def test_a_stored_format_that_cannot_be_sharded_is_refused_without_its_weights(
    job, tmp_path, stored, backend, words, device
):
    config = files.read_json(Path(job["model_name_or_path"], "config.json"))
    files.write_json(tmp_path / "config.json", {**config, "quantization_config": stored})
    with pytest.raises(InputError, match=words):
        with_backend(to_settings({**job, **EVERY[backend], "model_name_or_path": str(tmp_path)}), None, None)


def test_a_continued_dora_adapter_on_4_bits_is_refused_under_zero3(job, tmp_path, device):
    twins.prepare(twins.load(job["model_name_or_path"]), twins.lora(use_dora=True)).save_pretrained(tmp_path)
    settings = to_settings({**job, **EVERY["zero3"], "quantization_bit": 4, "adapter_name_or_path": str(tmp_path)})
    with pytest.raises(InputError, match="under DoRA"):
        with_backend(settings, None, None)


@contextlib.contextmanager
def spoiled_second_step(dist_context):
    """The last process alone gets a gradient that is not finite."""
    kind, seeds = type(objective_for(Settings())), []
    honest = kind.loss_sums

    def loss_sums(self, outputs, batch):
        seeds.append(torch.initial_seed())
        if len(set(seeds)) == 2 and dist_context.rank == dist_context.size - 1:
            outputs["logprobs"].register_hook(lambda gradient: gradient * math.nan)
        return honest(self, outputs, batch)

    kind.loss_sums = loss_sums
    yield


@pytest.mark.parametrize("backend", [*FAMILIES, "zero2-offload", "zero3-offload", "pp"])
def test_a_gradient_that_is_not_finite_in_one_process_skips_the_step_in_all(job, backend, device):
    job.update(finetuning_type="full", max_steps=3, warmup_steps=0, save_steps=1)
    run = train_together("run", device, within=spoiled_second_step, **job, **EVERY[backend])
    twin = train_together("twin", device, within=spoiled_second_step, **job)
    assert "Step 2" in notices(run)
    assert logged(run, "skipped") == [True]
    torch.testing.assert_close(*(plain.load(each.path).state_dict() for each in (run, twin)), rtol=0, atol=3e-4)
