"""GaLore, APOLLO, BAdam and Adam-mini: their updates against their authors' packages, and real runs with them."""

import copy
from functools import partial
from unittest.mock import patch

import apollo_torch
import badam
import galore_torch
import pytest
import torch
from adam_mini import Adam_mini
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

from tests.optim.test_updates import assert_resumes_exactly, plain_updates, rate_of
from tests.support import plain, tiny
from tests.support.ranks import train_together
from tests.support.running import DEVICES, logged, notices, recorded, train_here
from tests.training.test_out_of_memory import assert_same, failing
from tuneboard.backends.lean_steps import LayerWise
from tuneboard.compat.settings import to_settings
from tuneboard.config.combinations import check_combinations
from tuneboard.messages import ExplainedError, InputError
from tuneboard.model.scorer import TokenScorer
from tuneboard.optim import badam as our_badam
from tuneboard.optim.groups import plan_groups, trained_traits
from tuneboard.optim.low_rank import LowRank
from tuneboard.optim.optimizers import build_optimizer, lean_memory, read_state
from tuneboard.preflight.footprint import count_sizes, empty_model
from tuneboard.preflight.resident_memory import resident_memory
from tuneboard.runs.chosen_rate import ChosenRate

pytestmark = pytest.mark.filterwarnings("ignore:This implementation of AdamW", "ignore:BAdam expect")

FULL = {"finetuning_type": "full"}
GALORE = {"use_galore": True, "galore_rank": 4, "galore_update_interval": 3}
APOLLO = {"use_apollo": True, "apollo_rank": 4, "apollo_update_interval": 3}
BY_LAYER = {"use_badam": True, "badam_switch_interval": 3}
BY_RATIO = {"use_badam": True, "badam_mode": "ratio", "badam_update_ratio": 0.3}
#: The authors of GaLore, APOLLO and BAdam add epsilon before Adam's bias correction, and torch adds it afterwards.
ADAM = {"adam_beta1": 0.8, "adam_beta2": 0.9, "adam_epsilon": 1e-12}
THEIR_ADAM = {"betas": (0.8, 0.9), "eps": 1e-12}
RULES = {"layer_decay": 0.5, "weight_decay": 0.5}


@pytest.fixture
def job(job):
    steps = {"max_steps": 4, "save_steps": 2, "warmup_steps": 3, "disable_shuffling": True}
    return {**job, **FULL, **steps, **RULES, "max_grad_norm": 0}


def decay_of(name):
    return 0 if "norm" in name or "bias" in name else 0.5


def ours(model, **values):
    chosen = to_settings({**FULL, **ADAM, **values})
    groups = plan_groups(model, 1e-2, chosen)
    return build_optimizer(groups, dict(model.named_parameters()), chosen), lean_memory(groups, chosen)


def their_groups(model, target="_proj", **projection):
    return [
        {"params": [p], "lr": rate_of(name), "weight_decay": decay_of(name), **(projection if target in name else {})}
        for name, p in model.named_parameters()
    ]


def random_backward(model, step):
    """Give the same gradients to two models, through autograd so that hooks run. Their size changes with the step."""
    generator, size = torch.Generator().manual_seed(step), (1, 3, 0.2)[step % 3]
    sum((p * size * torch.randn(p.shape, generator=generator)).sum() for p in model.parameters()).backward()


def assert_same_steps(model, twin, step, their_step, steps=7, only=""):
    before = copy.deepcopy(model.state_dict())
    for number in range(steps):
        for each, take_step in ((model, step), (twin, their_step)):
            random_backward(each, number)
            take_step()
            each.zero_grad()
    assert not all(map(torch.equal, before.values(), model.state_dict().values()))
    for (name, found), expected in zip(model.named_parameters(), twin.parameters(), strict=True):
        assert only not in name or (found - expected).norm() <= 1e-4 * (expected - before[name]).norm(), name


def assert_state_as_planned(optimizer, memory):
    tensors = [value for p in optimizer.traits for value in read_state(optimizer, p).values() if value.ndim]
    assert sum(tensor.untyped_storage().nbytes() for tensor in tensors) == memory.state


@pytest.fixture
def models(tiny_model):
    model = plain.load(tiny_model)
    return model, copy.deepcopy(model)


@pytest.mark.parametrize("kind", ["std", "reverse_std", "right", "left", "full"])
def test_galore_takes_its_authors_steps(models, kind):
    optimizer, memory = ours(models[0], **GALORE, **RULES, galore_proj_type=kind, galore_scale=0.5)
    groups = their_groups(models[1], rank=4, update_proj_gap=3, scale=0.5, proj_type=kind)
    assert_same_steps(*models, optimizer.step, galore_torch.GaLoreAdamW(groups, **THEIR_ADAM).step, only="_proj")
    assert_state_as_planned(optimizer, memory)


def test_galore_over_adafactor_takes_its_authors_steps_on_the_layers_named(models):
    optimizer, _ = ours(models[0], **GALORE, layer_decay=0.5, optim="adafactor", galore_target="mlp")
    groups = their_groups(models[1], "mlp", rank=4, update_proj_gap=3, scale=2.0, proj_type="std")
    groups = [{**group, "weight_decay": 0} for group in groups]
    theirs = galore_torch.GaLoreAdafactor(groups, scale_parameter=False, relative_step=False)
    assert_same_steps(*models, optimizer.step, theirs.step)


@pytest.mark.parametrize(("projection", "scaling"), [("svd", "channel"), ("random", "channel"), ("random", "tensor")])
def test_apollo_takes_its_authors_steps(models, projection, scaling):
    optimizer, memory = ours(models[0], **APOLLO, **RULES, apollo_proj=projection, apollo_scale_type=scaling)
    options = {"rank": 4, "update_proj_gap": 3, "scale": 32.0, "proj_type": "std"}
    groups = their_groups(models[1], **options, proj=projection, scale_type=scaling)
    theirs = apollo_torch.APOLLOAdamW(groups, **THEIR_ADAM)
    ours_by_theirs = dict(zip(models[1].parameters(), models[0].parameters(), strict=True))
    drawn = []

    def our_noise(shape, **_):
        """Their generator is seeded otherwise, so they are given the numbers that ours drew, in their own order."""
        matrices = [ours_by_theirs[group["params"][0]] for group in groups if "rank" in group]
        state = optimizer.state[matrices[len(drawn) % len(matrices)]]
        drawn.append(2 * (state["left"] if "left" in state else state["right"].T))
        assert drawn[-1].shape == shape
        return drawn[-1]

    with patch("apollo_torch.random_projector.stable_randn", our_noise):
        assert_same_steps(*models, optimizer.step, theirs.step, only="_proj")
    assert_state_as_planned(optimizer, memory)
    if projection == "random":
        assert len({float(noise.sum()) for noise in drawn}) == 3 * 14
        assert torch.cat([noise.flatten() for noise in drawn]).std() == pytest.approx(1, abs=0.05)


def test_apollo_goes_on_after_a_gradient_of_zero(models):
    optimizer, _ = ours(models[0], **APOLLO)
    matrix = models[0].model.layers[0].mlp.up_proj.weight
    before = matrix.detach().clone()
    for gradient in (torch.zeros_like(matrix), torch.randn_like(matrix)):
        matrix.grad = gradient
        optimizer.step()
    assert 1e-3 < (matrix - before).abs().mean() < 1


def adam_mini_for(named_parameters):
    with patch("torch.cuda.device_count", return_value=1):  # It takes each GPU that it sees for a process.
        return Adam_mini(named_parameters, **THEIR_ADAM, dim=32, n_heads=4, n_kv_heads=2, verbose=False)


def test_adam_mini_takes_its_authors_steps(tmp_path):
    model = plain.load(tiny.save_model(tmp_path, "qwen2"))  # which has biases
    twin = copy.deepcopy(model)
    optimizer, memory = ours(model, use_adam_mini=True, **RULES)
    theirs = adam_mini_for(twin.named_parameters())
    for group in theirs.param_groups:
        group.update(lr=rate_of(group["name"]), weight_decay=decay_of(group["name"]))
    assert_same_steps(model, twin, optimizer.step, theirs.step)
    assert_state_as_planned(optimizer, memory)


@pytest.mark.parametrize(("mode", "start"), [("ascending", None), ("descending", None), ("fixed", 1)])
def test_badam_by_layer_takes_its_authors_steps(models, mode, start):
    model, twin = models
    optimizer, memory = ours(model, **BY_LAYER, badam_switch_mode=mode, badam_start_block=start)
    base = torch.optim.AdamW(twin.parameters(), 1e-2, **THEIR_ADAM, weight_decay=0)
    theirs = badam.BlockOptimizer(base, list(twin.named_parameters()), None, 3, start, mode)
    theirs.global_step = -1  # or the first block's turn would be a step short

    def step():
        active = optimizer.active()
        for parameter in model.parameters():
            parameter.grad = parameter.grad if parameter in active else None
        optimizer.step()

    assert_same_steps(model, twin, step, theirs.step)
    assert_state_as_planned(optimizer, memory)


def test_badam_by_ratio_takes_its_authors_steps(models, monkeypatch):
    model, twin = models
    monkeypatch.setattr(our_badam.BAdamByRatio, "_steps_per_turn", 2)
    optimizer, memory = ours(model, **BY_RATIO, layer_decay=0.5)
    options = {"update_ratio": 0.3, "switch_every": 2, "keep_mask": False, "preserve_threshold": 0}
    theirs = badam.BlockOptimizerRatio(their_groups(twin), list(twin.named_parameters()), **options, **THEIR_ADAM)

    def step():
        for parameter in optimizer.active():
            optimizer.keep_share(parameter)
        optimizer.step()
        optimizer.zero_grad()

    # In the fourth turn a share goes round the end of its parameter.
    assert_same_steps(model, twin, step, theirs.step, only="_proj")
    assert torch.equal(model.lm_head.weight, twin.lm_head.weight)
    assert_state_as_planned(optimizer, memory)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 9), st.integers(0, 8), st.integers(0, 99), st.sampled_from(["ascending", "descending", "random"]))
def test_each_round_of_badam_has_every_block_once(blocks, start, seed, mode):
    chosen = to_settings({"badam_switch_mode": mode, "badam_start_block": start % blocks, "seed": seed})
    order = [our_badam.block_of_turn(turn, blocks, chosen) for turn in range(2 * blocks)]
    assert order[0] == start % blocks
    assert sorted(order[:blocks]) == sorted(order[blocks:]) == list(range(blocks))


@pytest.mark.parametrize("mask", ["adjacent", "scatter"])
def test_the_shares_of_badam_reach_every_element_before_any_twice(models, mask):
    chosen = to_settings({**FULL, **BY_RATIO, "badam_mask_mode": mask})
    traits = next(traits for traits in trained_traits(models[0]) if "up_proj" in traits.name)
    shares = [our_badam.share_of_turn(turn, traits, chosen, torch.device("cpu")) for turn in range(4)]
    assert sorted(torch.cat(shares)[: traits.elements].tolist()) == list(range(traits.elements))
    assert len((shares[0] // traits.shape[1]).unique()) == (64 if mask == "scatter" else 20)


# Real runs

adamw = partial(torch.optim.AdamW, **THEIR_ADAM)


def galore(groups):
    options = {"rank": 4, "update_proj_gap": 200, "scale": 2.0, "proj_type": "std"}
    is_projected = "_proj" in groups[0]["name"]
    return galore_torch.GaLoreAdamW([groups[0] | options], **THEIR_ADAM) if is_projected else adamw(groups)


def apollo(groups):
    options = {"rank": 4, "update_proj_gap": 200, "scale": 32.0, "proj_type": "std", "proj": "svd"}
    options["scale_type"] = "channel"
    is_projected = "_proj" in groups[0]["name"]
    return apollo_torch.APOLLOAdamW([groups[0] | options], **THEIR_ADAM) if is_projected else adamw(groups)


def adam_mini(groups):
    (group,) = groups
    optimizer = adam_mini_for([(group["name"], *group["params"])])
    optimizer.param_groups[0].update(lr=group["lr"], weight_decay=group["weight_decay"])
    return optimizer


class InItsTurn(torch.optim.AdamW):
    """BAdam by layer for four steps: three for the first block, and one for the second."""

    def __init__(self, groups):
        super().__init__(groups, **THEIR_ADAM)
        self.blocks = iter([0, 0, 0, 1])

    def step(self):
        if f"layers.{next(self.blocks)}." in self.param_groups[0]["name"]:
            super().step()


# After a second SVD the result depends on the signs of the singular vectors, which rounding may turn.
RUNS = {
    "galore": ({**GALORE, "galore_update_interval": 200, "galore_layerwise": True}, galore),
    "apollo": ({**APOLLO, "apollo_update_interval": 200, "apollo_proj": "svd", "offload": "optimizer"}, apollo),
    "badam": ({**BY_LAYER, "gradient_checkpointing": True, "micro_batch_tokens": 100}, InItsTurn),
    "adam-mini": ({"use_adam_mini": True}, adam_mini),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_the_plain_loops_with_layer_decay_and_resumes_exactly(job, home, name, device):
    values, twin = RUNS[name]
    run = train_here("run", device, **job, **values, **ADAM)
    before, after = plain_updates(plain.load(job["model_name_or_path"]), job, home, twin, rate_of, decay_of, device)
    saved = load_file(run.path / "model.safetensors")
    for key, found in saved.items():
        assert (found - after[key]).norm() <= 1e-2 * (after[key] - before[key]).norm(), key
    assert_resumes_exactly(run, device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "values",
    [
        {**GALORE, "galore_rank": 128, "optim": "adamw_8bit", "galore_target": "all,lm_head"},
        {**APOLLO, "apollo_layerwise": True, "compute_type": "bf16", "gradient_checkpointing": True},
        {**BY_LAYER, "badam_switch_mode": "random", "compute_type": "bf16", "optim": "adafactor"},
        {**BY_RATIO, "badam_mask_mode": "scatter", "compute_type": "fp16", "max_grad_norm": 0.5},
    ],
    ids=["galore-8-bit", "apollo-bf16", "badam-bf16", "badam-ratio-fp16"],
)
def test_a_resume_makes_the_same_projectors_and_turns(job, values, device, monkeypatch):
    monkeypatch.setattr(our_badam.BAdamByRatio, "_steps_per_turn", 3)
    run = train_here("run", device, **{**job, **values})
    assert all(0 < norm < 100 for norm in logged(run, "grad_norm"))
    assert_resumes_exactly(run, device)


@pytest.mark.parametrize(
    ("family", "values"),
    [("llama", {"layout": "padded"}), ("qwen3_5_moe_text", {"gradient_checkpointing": True})],
    ids=["tied", "hybrid-experts"],
)
def test_updates_during_backward_are_those_after_it_and_hold_few_gradients(job, tmp_path, family, values):
    config = tiny.HYBRIDS.get(family, {"tie_word_embeddings": True})
    job.update(APOLLO, **values, model_name_or_path=str(tiny.save_model(tmp_path / "m", family, **config)), max_steps=3)
    held, update = [], LowRank.update

    def counting(self, parameter):
        held.append(sum(each.grad is not None for each in self.traits))
        update(self, parameter)

    with patch.object(LowRank, "update", counting):
        run = train_here("run", **{**job, "max_grad_norm": 1}, apollo_layerwise=True, micro_batch_tokens=50)
    assert set(held) == {1}
    assert "max_grad_norm has no effect" in notices(run)
    twin = train_here("twin", **job)
    assert_same(run, twin)
    assert logged(run, "grad_norm") == pytest.approx(logged(twin, "grad_norm"), rel=1e-4)


def test_out_of_memory_is_retried_before_a_layer_wise_update_and_resumed_after_one(job):
    job.update(APOLLO, apollo_layerwise=True)
    twin = train_here("twin", **job)
    in_third_step = 2 * len(load_file(twin.path / "model.safetensors")) + 5
    with (
        failing(LayerWise, "_forward", {1}),
        failing(LowRank, "update", {in_third_step}),
        pytest.raises(ExplainedError, match=r"at step 3\. Resume"),
    ):
        train_here("run", **job)
    assert list(recorded("run").checkpoints()) == [2]
    assert_same(train_here("run", **job), twin)


def test_a_layer_wise_step_keeps_what_is_not_finite_out_of_the_weights(job):
    forward, steps = TokenScorer.forward, []

    def spoiling(self, *arguments):
        outputs = forward(self, *arguments)
        if self.training:
            steps.append(outputs)
            if len(steps) == 1:
                outputs["logprobs"].register_hook(lambda gradient: gradient * torch.nan)
            elif len(steps) == 3:
                return {"logprobs": outputs["logprobs"] * torch.inf}
        return outputs

    with patch.object(TokenScorer, "forward", spoiling):
        run = train_here("run", **job, **GALORE, galore_layerwise=True, compile_kernels=False)
    assert logged(run, "skipped") == [True, True]
    assert all(weight.isfinite().all() for weight in load_file(run.path / "model.safetensors").values())


@pytest.mark.parametrize("values", [BY_LAYER, APOLLO], ids=["badam", "apollo"])
def test_two_processes_train_as_one_does(job, values):
    job.update(values, max_grad_norm=0.5, learning_rate=1e-3)
    assert_same(train_together("run", **job, num_processes=2, backend="ddp"), train_here("twin", **job))


def test_the_trials_of_the_automatic_rate_leave_badam_at_its_first_turn(job, monkeypatch):
    monkeypatch.setattr("tuneboard.training.rate_trials._RUN_STEPS_PER_TRIAL_STEP", 1)
    job.update(BY_LAYER, max_steps=5, global_batch_size=2, save_steps=5)
    run = train_here("run", **{**job, "learning_rate": "auto"})
    chosen = ChosenRate.read(run)
    assert len(chosen.trials) == 3
    assert_same(run, train_here("twin", **{**job, "learning_rate": chosen.learning_rate}))


@pytest.mark.parametrize(
    ("values", "also"),
    [
        ({}, set()),
        ({"badam_mode": "ratio"}, {"model.norm.weight"}),
        ({"stage": "rm"}, {"score.weight"}),
        ({"stage": "rm", "badam_mode": "ratio"}, {"model.norm.weight", "score.weight"}),
        ({"add_tokens": "<new>"}, {"model.embed_tokens.weight", "lm_head.weight"}),
        ({"finetuning_type": "freeze", "freeze_extra_modules": "lm_head"}, {"lm_head.weight"}),
    ],
)
def test_what_badam_trains_outside_the_blocks(job, values, also):
    chosen = to_settings({**job, **BY_LAYER, **values})
    names = {name for group in plan_groups(empty_model(chosen), 1, chosen) for name in group.names}
    assert {name for name in names if "layers" not in name} == also


def test_the_memory_plan_counts_each_method(job):
    def planned(**values):
        chosen = to_settings({**job, **values})
        memory = resident_memory(chosen, count_sizes(empty_model(chosen), chosen), 4, torch.device("cpu"))
        return memory.gradients, memory.optimizer

    (gradients, state), block = planned(), 32 * (32 + 16 + 16 + 32 + 3 * 64 + 2)
    assert planned(**BY_LAYER) == (4 * block, 8 * block)
    assert planned(use_adam_mini=True) == (gradients, pytest.approx(state / 2, rel=0.05))
    assert planned(**GALORE)[1] == planned(**APOLLO)[1] < state - 12 * block
    assert planned(**APOLLO, apollo_layerwise=True)[0] < gradients / 3


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({**GALORE, "finetuning_type": "lora"}, "use_galore works only with finetuning_type: full"),
        ({**GALORE, **BY_LAYER}, "use_galore cannot be combined with use_badam"),
        ({**APOLLO, "optim": "adafactor"}, "use_apollo works only with optim: adamw_torch"),
        ({**BY_RATIO, "optim": "sgd"}, "badam_mode: ratio works only with"),
        ({"use_adam_mini": True, "backend": "fsdp2"}, "backend: fsdp2 does not work together with use_adam_mini"),
        ({**BY_LAYER, "zero_stage": 3}, "backend: deepspeed does not work together with use_badam"),
        ({**GALORE, "galore_layerwise": True, "num_processes": 2}, "galore_layerwise: true .* num_processes: 2"),
        ({**APOLLO, "apollo_layerwise": True, "compute_type": "fp16"}, "apollo_layerwise: true .* fp16"),
        ({**APOLLO, "apollo_layerwise": True, "offload": "optimizer"}, "offload: optimizer"),
        ({**BY_RATIO, "devices": "0,1"}, "badam_mode: ratio .* devices: 0,1"),
        ({**GALORE, "galore_target": "mlp,embed"}, "galore_target names embed, .* q_proj"),
        ({**BY_LAYER, "badam_start_block": 2}, "from 0 to 1"),
    ],
)
def test_what_cannot_work_is_refused_before_any_weight_is_loaded(job, values, words):
    with pytest.raises(InputError, match=words):
        chosen = to_settings({**job, **values})
        check_combinations(chosen)
        plan_groups(empty_model(chosen), 1, chosen)
