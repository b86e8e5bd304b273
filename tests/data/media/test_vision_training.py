import json
from itertools import product
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from tests.support import tiny, vision
from tests.support.running import DEVICES, logged, notices, train_here
from tests.support.unseen import reworded_copy
from tuneboard.compat.settings import to_settings
from tuneboard.data.micro_batches import Batch
from tuneboard.data.prepare import prepare_data
from tuneboard.messages import InputError
from tuneboard.model import vision as vision_inputs
from tuneboard.model.memory_budget import measure_needs
from tuneboard.model.scorer import TokenScorer
from tuneboard.objectives import objective_for

THAWED = {"freeze_vision_tower": False, "freeze_multi_modal_projector": False}
CPU = torch.device("cpu")


def examples_of(values):
    settings = to_settings(values)
    return prepare_data(settings, objective_for(settings).encode).train


def plain_steps(folder, data, steps, rate, support=vision):
    """Each row alone through the model's own forward, positions and loss."""
    model, losses = support.load(folder), []
    rows = [support.plain_inputs(folder, row, data.parent) for row in vision.read_rows(data)]
    counts = [int((row["labels"] != -100).sum()) for row in rows]
    optimizer = torch.optim.SGD([p for name, p in model.named_parameters() if "embed_positions" not in name], rate)
    for _ in range(steps):
        loss = sum(model(**row, use_cache=False).loss * n for row, n in zip(rows, counts, strict=True)) / sum(counts)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return model, losses


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", vision.FAMILIES)
def test_every_layout_learns_what_the_models_own_forward_does(family, device, seeing_job, home):
    plainly = {"optim": "sgd", "lr_scheduler_type": "constant", "max_grad_norm": 0, "finetuning_type": "full"}
    job = seeing_job(family, **THAWED, **plainly)
    expected, losses = plain_steps(job["model_name_or_path"], home / "data" / "seen.jsonl", 2, 1e-2)
    ways = {
        ("packed", True): {},
        ("packed", False): {"share_prefixes": False, "gradient_checkpointing": True, "micro_batch_tokens": 100},
        ("padded", False): {"layout": "padded"},
    }
    if family in vision.GEMMAS:  # Its images attend in both directions, so it pads without being told to.
        ways = {("padded", False): {"gradient_checkpointing": True}}
    for number, (way, options) in enumerate(ways.items()):
        run = train_here(f"run{number}", device, **job, **options)
        chosen = json.loads(run.train_results.read_text())
        assert (chosen["layout"], chosen["share_prefixes"], chosen["fused_head"]) == (*way, True), notices(run)
        assert logged(run, "loss") == pytest.approx(losses, rel=1e-5)
        torch.testing.assert_close(vision.load(run.path).state_dict(), expected.state_dict(), atol=1e-5, rtol=1e-4)


def test_a_prefix_is_shared_only_as_far_as_its_images_are_the_same(seeing_job):
    examples = examples_of(seeing_job("qwen3_vl"))
    (first,), (same,), (other,) = map(examples.group, range(3))
    start, end = first.pictures[0].start, first.pictures[0].end
    assert (first.ids[:end] == other.ids[:end]).all()
    batch = Batch([(first,), (same,), (other,)], "shared", CPU)
    assert batch.pictures == [first.pictures[0], other.pictures[0]]
    assert batch.segments.query_lengths[1] < len(same) - end and batch.segments.query_lengths[2] == len(other) - start


@pytest.mark.parametrize(
    ("family", "layout"),
    [*product(["idefics3", "qwen2_5_vl", "qwen3_vl_moe"], ["shared", "padded"]), *product(vision.GEMMAS, ["padded"])],
)
def test_in_lockstep_every_micro_batch_uses_the_same_modules_in_the_same_order(family, layout, seeing_job):
    job = seeing_job(family)
    examples, model = examples_of(job), vision.load(job["model_name_or_path"])
    scorer, called = TokenScorer(model, torch.float32), []
    batches = [Batch([examples.group(row) for row in rows], layout, CPU) for rows in ([3, 7], [0], [4, 5, 6])]
    free = [scorer(batch, ["logprobs"])["logprobs"] for batch in batches]
    for name, module in model.named_modules():
        module.register_forward_pre_hook(lambda *_, name=name: called[-1].append(name))
    scorer.in_lockstep = True
    for batch, expected in zip(batches, free, strict=True):
        called.append([])
        model.zero_grad()
        found = scorer(batch, ["logprobs"])["logprobs"]
        found.sum().backward()
        torch.testing.assert_close(found, expected)
        assert all(parameter.grad is not None for parameter in model.parameters())
    assert called[0] == called[1] == called[2]


@pytest.mark.parametrize(
    ("family", "method", "options", "expected"),
    [
        ("qwen2_5_vl", "lora", {}, {"language"}),
        ("qwen3_vl", "lora", THAWED, {"tower", "projector", "language"}),
        ("qwen3_vl_moe", "full", {"freeze_multi_modal_projector": False}, {"projector", "language"}),
        ("qwen2_5_vl", "full", {"freeze_vision_tower": False, "freeze_language_model": True}, {"tower"}),
        ("gemma3", "full", {"freeze_multi_modal_projector": False}, {"projector", "language"}),
        ("gemma4", "lora", THAWED, {"tower", "projector", "language"}),
        ("gemma4", "lora", {"lora_target": "q_proj"}, {"language"}),
        ("idefics3", "lora", {"lora_target": "q_proj"}, {"language"}),
        ("idefics3", "lora", {"freeze_multi_modal_projector": False, "freeze_language_model": True}, {"projector"}),
    ],
)
def test_only_the_parts_that_are_not_frozen_change(family, method, options, expected, seeing_job):
    job = seeing_job(family, finetuning_type=method, **options)
    run, base = train_here("run", **job), job["model_name_or_path"]
    tuned = vision.load(base, run.path).merge_and_unload() if method == "lora" else vision.load(run.path)
    before = vision.load(base).state_dict()
    changed = [name for name, weight in tuned.state_dict().items() if not torch.equal(weight, before[name])]

    def part(name):
        is_projector = any(word in name for word in (".merger.", "connector", "projector", "embed_vision"))
        return "projector" if is_projector else "tower" if "vis" in name else "language"

    assert set(map(part, changed)) == expected


@pytest.mark.parametrize("family", vision.GEMMAS)
def test_gemma_stays_packed_on_text_even_with_the_blank_image_of_a_tower_that_trains(family, job, model_of):
    job = {**job, **THAWED, "model_name_or_path": str(model_of(family)), "max_steps": 2, "val_size": 0}
    packed, padded = train_here("packed", **job), train_here("padded", **job, layout="padded")
    assert json.loads(packed.train_results.read_text())["share_prefixes"], notices(packed)
    assert logged(packed, "loss") == pytest.approx(logged(padded, "loss"), rel=1e-5)


def test_the_memory_budget_counts_images_that_are_longer_than_its_probe(model_of):
    config = AutoConfig.from_pretrained(model_of("gemma3"), mm_tokens_per_image=256)
    config.vision_config.image_size = 128
    model = AutoModelForImageTextToText.from_config(config)
    thawed = measure_needs(TokenScorer(model, torch.float32), "padded").per_token
    model.model.vision_tower.requires_grad_(False)
    model.model.multi_modal_projector.requires_grad_(False)
    assert thawed > measure_needs(TokenScorer(model, torch.float32), "padded").per_token


@pytest.mark.parametrize("family", ["idefics3", "qwen2_5_vl", "gemma4"])
def test_the_memory_budget_counts_a_tower_that_trains(family, model_of):
    model = vision.load(model_of(family))
    thawed = measure_needs(TokenScorer(model, torch.float32), "packed").per_token
    for name, parameter in model.named_parameters():
        parameter.requires_grad_("vis" not in name and "connector" not in name)
    assert thawed > 1.5 * measure_needs(TokenScorer(model, torch.float32), "packed").per_token


def test_freezing_that_leaves_nothing_is_refused(job):
    with pytest.raises(InputError, match="nothing is left to train"):
        train_here("all", **job, freeze_language_model=True)
    with pytest.raises(InputError, match="trained on text only"):
        train_here("text", **job, **THAWED, freeze_language_model=True)


def test_the_start_up_comparison_sees_wrong_positions(seeing_job, monkeypatch):
    counting = lambda _, tokens: torch.arange(len(tokens))[:, None].expand(-1, 3).numpy()  # noqa: E731
    monkeypatch.setattr(vision_inputs._Qwen, "_positions", counting)
    with pytest.raises(InputError, match="With an image"):
        train_here("run", **seeing_job("qwen3_vl"))


def test_resume_is_exact_and_refuses_a_changed_image(seeing_job, home):
    job = seeing_job("qwen3_vl", **THAWED, global_batch_size=3, lr_scheduler_type="constant", lora_dropout=0.1)
    whole = train_here("whole", **{**job, "max_steps": 5})
    train_here("parts", **job)
    vision.write_image(home / "data" / "1.png", seed=9)
    with pytest.raises(InputError, match=r"seen\.jsonl"):
        train_here("parts", max_steps=5)
    vision.write_image(home / "data" / "1.png", seed=1)
    parts = train_here("parts", max_steps=5)
    assert logged(parts, "loss") == logged(whole, "loss")
    assert len({(run.path / "adapter_model.safetensors").read_bytes() for run in (whole, parts)}) == 1


@pytest.mark.parametrize("family", ["idefics3", "qwen2_5_vl", "qwen3_vl"])
def test_held_out_rows_are_scored_and_answered_with_their_pictures(family, seeing_job, home):
    job = seeing_job(family, eval_dataset="reworded.jsonl")
    base, data = job["model_name_or_path"], reworded_copy(home / "data" / "seen.jsonl")
    run = train_here("run", **job)
    first_loss = logged(train_here("on_those", **seeing_job(family, dataset=data.name, max_steps=1)), "loss")[0]
    assert json.loads(run.eval_results.read_text())["base"]["loss"] == pytest.approx(first_loss, rel=1e-5)
    model = vision.load(base, run.path)
    asked = [vision.plain_inputs(base, row, data.parent, ask=True) for row in vision.read_rows(data)]
    expected = [vision.greedy_text(model, base, inputs, 5).strip() for inputs in asked]
    assert [line["predict"] for line in vision.read_rows(run.predictions)] == expected
    assert expected[0] != expected[2]  # they differ only in their image


def test_both_answers_of_a_preference_pair_see_its_image(seeing_job, home):
    job = seeing_job("qwen2_5_vl", stage="dpo", pref_loss="simpo", simpo_gamma=0, pref_beta=1, dataset="pairs.jsonl")
    rows = [{"prompt": "<image>red", "chosen": "cat", "rejected": "dog runs", "images": [f"{n}.png"]} for n in range(2)]
    tiny.write_rows(home / "data" / "pairs.jsonl", rows)
    base = Path(job["model_name_or_path"])

    def mean_log_prob(row, side):
        turns = [{"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": row[side]}]
        return -vision.load(base)(**vision.plain_inputs(base, {**row, "messages": turns}, home / "data")).loss

    margins = torch.stack([mean_log_prob(row, "chosen") - mean_log_prob(row, "rejected") for row in rows])
    expected = -torch.nn.functional.logsigmoid(margins).mean().item()
    assert logged(train_here("run", **job), "loss")[0] == pytest.approx(expected, rel=1e-5)
