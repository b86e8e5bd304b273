"""DFT, ASFT and EAFT against their formulas on full logits, which agree with LLaMA-Factory 0.9.5's."""

import math
from pathlib import Path

import pytest
import torch

from tests.support import plain, tiny
from tests.support.ranks import train_together
from tests.support.running import DEVICES, logged, notices, row_losses, train_here
from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.config.combinations import check_combinations
from tuneboard.config.resolve import resolve
from tuneboard.config.values import without_effect
from tuneboard.data.prepare import prepare_data
from tuneboard.messages import InputError
from tuneboard.model.kernels import chunked_cross_entropy
from tuneboard.objectives import objective_for
from tuneboard.preflight.memory_estimate import estimate_memory

DFT, EAFT = {"use_dft_loss": True}, {"use_eaft_loss": True, "eaft_alpha": 2.0}
ASFT = {"use_asft_loss": True, "asft_alpha": 0.5}
FULL = {"finetuning_type": "full"}
ZERO3 = str(Path(__file__).parents[1] / "backends" / "zero3.json")


@pytest.fixture
def job(job):
    updates = {"optim": "sgd", "learning_rate": 0.5, "max_grad_norm": 0, "max_steps": 3}
    return {**job, **updates, "micro_batch_tokens": 130, "disable_shuffling": True}


def assert_plain(run, job, home, device):
    reference = plain.load(job.get("ref_model", job["model_name_or_path"])).to(device)

    def loss_of(batch, logits):
        trained = batch["labels"][:, 1:] != -100
        logprobs = logits[:, :-1][trained].log_softmax(-1)
        losses = -logprobs.gather(1, batch["labels"][:, 1:][trained][:, None])[:, 0]
        if "use_eaft_loss" in job:
            entropies = torch.distributions.Categorical(logits=logprobs.detach().topk(20).values).entropy()
            return (losses * (entropies / 3) ** job["eaft_alpha"]).mean()
        anchor = reference(**batch).logits.detach()[:, :-1][trained].softmax(-1)
        kl = torch.nn.functional.kl_div(logprobs, anchor, reduction="batchmean")
        return (losses * (-losses).exp().detach()).mean() + job.get("asft_alpha", 0) * kl

    model, expected = plain.train(job, home / "data" / "chats.jsonl", device, loss_of)
    assert logged(run, "loss") == pytest.approx(expected["loss"], rel=2e-4)
    assert logged(run, "grad_norm") == pytest.approx(expected["grad_norm"], rel=1e-3)
    assert row_losses(run)["loss"].tolist() == pytest.approx(expected["row_losses"], rel=1e-3)
    saved = plain.load(run.path) if "finetuning_type" in job else plain.load(job["model_name_or_path"], run.path)
    torch.testing.assert_close(saved.state_dict(), model.state_dict(), rtol=0, atol=2e-5)
    return model


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "values",
    [
        DFT,
        {**EAFT, **FULL},
        {**ASFT, **FULL},
        {**ASFT, "additional_target": "lm_head", "gradient_checkpointing": True},
    ],
    ids=["dft", "eaft", "asft", "asft-lora"],
)
def test_a_resumed_run_is_the_plain_loop_and_is_scored_by_cross_entropy(job, home, monkeypatch, values, device):
    monkeypatch.setattr(chunked_cross_entropy, "CHUNK_ELEMENTS", {"default": 2**14})  # several in each micro-batch
    held_out_file = tiny.write_rows(home / "data" / "held_out.jsonl", tiny.chats(3, seed=1))
    job.update(values, eval_dataset="held_out.jsonl", max_predictions=0, lr_scheduler_type="constant")
    train_here("run", device, **{**job, "max_steps": 2})
    run = train_here("run", device, **job)
    model = assert_plain(run, job, home, device)

    cross_entropy = model(**plain.pad(plain.read_rows(job["model_name_or_path"], held_out_file))).loss.item()
    scores = files.read_json(run.eval_results)["tuned"]
    assert [logged(run, "eval_loss")[-1], scores["loss"]] == pytest.approx([cross_entropy] * 2, abs=1e-4)
    assert scores["perplexity"] == pytest.approx(math.exp(cross_entropy), rel=1e-3)
    first = plain.pad(plain.read_rows(job["model_name_or_path"], home / "data" / "chats.jsonl")[:6])
    untrained = plain.load(job["model_name_or_path"])(**first).loss.item()
    assert logged(run, "cross_entropy")[0] == pytest.approx(untrained, abs=1e-4)
    assert "reference" not in notices(run)


def test_asft_is_anchored_to_a_named_reference_beside_streamed_weights(job, home):
    job.update(ASFT, ref_model=str(tiny.save_model(home / "other", initializer_range=0.1)), offload="weights")
    assert without_effect(to_settings(job)) == {}
    assert_plain(train_here("run", **job), job, home, "cpu")


@pytest.mark.parametrize(
    ("values", "last"),
    [
        ({**ASFT, "additional_target": "lm_head"}, {"backend": "ddp"}),
        ({**ASFT, **FULL}, {"backend": "deepspeed", "zero_stage": 2}),
        ({**EAFT, **FULL}, None),
    ],
    ids=["asft-lora", "asft", "eaft"],
)
def test_the_back_ends_give_the_plain_loop(job, home, values, last):
    job.update(values, num_processes=2)
    stations = [{"backend": "fsdp2"}, {"backend": "deepspeed", "deepspeed": ZERO3}, *filter(None, [last])]
    job["max_steps"] = len(stations) + 1
    for step, station in enumerate(stations, 2):  # The first takes two steps, so that the reference differs.
        run = train_together("run", stop_at=step if step < job["max_steps"] else None, **job, **station)
    assert_plain(run, job, home, "cpu")


def test_dft_runs_under_megatron_and_the_others_are_refused(job, home):
    job.update(FULL, backend="megatron", num_processes=2, tensor_model_parallel_size=2)
    for values in (ASFT, EAFT):
        with pytest.raises(InputError, match=f"megatron.*{next(iter(values))}"):
            check_combinations(to_settings({**job, **values}))
    assert_plain(train_together("run", **job, **DFT), job, home, "cpu")


def test_two_losses_are_refused_and_another_stage_has_none():
    with pytest.raises(InputError, match="use_dft_loss and use_eaft_loss"):
        to_settings({**DFT, **EAFT})
    settings = to_settings({**ASFT, "stage": "pt", "ref_model": "other"})
    assert set(without_effect(settings)) == {*ASFT, "ref_model"}
    assert not settings.uses_reference


def test_the_memory_estimate_counts_a_reference_that_is_a_second_model(job, home):
    job.update(compute_type="fp32", model_name_or_path=str(tiny.save_model(home / "wide", hidden_size=512)))
    job.update(global_batch_size=1, ref_model=None, **ASFT)
    size = 4 * plain.load(job["model_name_or_path"]).num_parameters()

    def needed(**values):
        settings = resolve(to_settings({**job, **values}))
        examples = prepare_data(settings, objective_for(settings).encode).train
        return estimate_memory(settings, examples, torch.device("cpu"), 2**33).needed

    assert needed(ref_model=job["model_name_or_path"]) - needed() == pytest.approx(size, rel=0.05)
    assert needed(**FULL) - needed(**FULL, use_asft_loss=False) >= size
