"""The online stages as whole runs: the faults that other RL trainers have had, resuming, and several processes."""

import contextlib
import json
from dataclasses import replace

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.evaluation.conftest import evaluate  # noqa: F401 - a fixture
from tests.objectives.plain_stages import weights
from tests.support import online, tiny, vision
from tests.support.endpoint import scripted_endpoint
from tests.support.ranks import train_together
from tests.support.running import DEVICES, logged, notices, recorded, train_here
from tuneboard.backends.runner import Runner
from tuneboard.data.micro_batches import Batch, split_among_replicas
from tuneboard.doctor.processes import together
from tuneboard.generation.engine import Engine
from tuneboard.launch.worker_host import StopRequested
from tuneboard.messages import InputError
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import State
from tuneboard.training.job import run_training

STAGES = {
    "grpo": {"num_iterations": 2, "beta": 0.1, "max_steps": 4},
    "ppo": {"stage": "ppo", "ppo_epochs": 2, "ppo_buffer_size": 2, "ppo_score_norm": True, "global_batch_size": 2},
    "distill": {"stage": "distill"},
}


@pytest.fixture
def staged(grpo, home):
    teacher = online.save_model(home / "teacher", hidden_size=48, num_hidden_layers=1)
    return lambda stage, **values: {**grpo, "teacher_model": str(teacher), **STAGES[stage], **values}


@pytest.fixture
def updates(monkeypatch):
    """Collect the runner, the groups and the denominator of each update."""
    calls, step = [], Runner.step

    def recording(runner, groups, loss, denominator, lr_factor):
        calls.append((runner, groups, denominator))
        return step(runner, groups, loss, denominator, lr_factor)

    monkeypatch.setattr(Runner, "step", recording)
    return calls


class StoppingAtFirstStep(Reporter):
    def update(self, **changes):
        super().update(**changes)
        if changes.get("phase") == "training":
            self.run.stop_request.touch()


@pytest.mark.parametrize("precision", [{"compute_type": "bf16"}, {"quantization_bit": 4}], ids=str)
def test_the_base_is_bit_identical_after_fifty_steps(grpo, monkeypatch, precision):
    snapshots, step = [], Runner.step

    def recording(runner, *arguments):
        frozen = [weight for weight in runner.setup.scorer.parameters() if not weight.requires_grad]
        snapshots.append(b"".join(weight.data.flatten().view(torch.uint8).numpy().tobytes() for weight in frozen))
        return step(runner, *arguments)

    monkeypatch.setattr(Runner, "step", recording)
    small = {"max_steps": 50, "global_batch_size": 1, "max_new_tokens": 2, "beta": 0.1}
    run = train_here("run", **{**grpo, **small, **precision})
    assert len(snapshots) == 50 and len(set(snapshots)) == 1
    assert max(logged(run, "kl")) > 0


@pytest.mark.parametrize("offload", [None, "optimizer,weights,activations"])
def test_each_rollout_comes_from_the_current_weights(grpo, offload):
    run = train_here("run", **grpo, save_steps=1, offload=offload)
    for step in (2, 3):
        base = AutoModelForCausalLM.from_pretrained(grpo["model_name_or_path"])
        model = PeftModel.from_pretrained(base, run.path / f"checkpoint-{step - 1}")
        for line in online.rollouts(run, step):
            ids, start = torch.tensor(line["prompt_ids"] + line["completion_ids"]), len(line["prompt_ids"])

            def logprobs():
                return model(ids[None]).logits[0, start - 1 : -1].log_softmax(-1).gather(1, ids[start:, None])[:, 0]  # noqa: B023

            assert line["logprobs"] == pytest.approx(logprobs().tolist(), abs=1e-4)
            with model.disable_adapter():
                assert line["logprobs"] != pytest.approx(logprobs().tolist(), abs=1e-4)
    assert "more than rounding" not in notices(run)


def test_a_sampler_that_drifts_from_the_trainer_is_announced_once(grpo, monkeypatch):
    complete = Engine.complete

    def stale(*arguments):
        return [replace(done, logprobs=[value - 0.05 for value in done.logprobs]) for done in complete(*arguments)]

    monkeypatch.setattr(Engine, "complete", stale)
    run = train_here("run", **grpo)
    assert logged(run, "sampler_drift") == pytest.approx([0.05] * 3, abs=1e-4)
    assert notices(run).count("differ by 0.05 a token") == 1


def test_the_sampled_ids_are_the_trained_ids_and_masked_completions_leave_the_denominator(grpo, updates):
    run = train_here("run", **grpo, mask_truncated_completions=True)
    tokenizer = AutoTokenizer.from_pretrained(grpo["model_name_or_path"])
    for step, (_, groups, denominator) in enumerate(updates, 1):
        ended = [line for line in online.rollouts(run, step) if line["finish_reason"] == "stop"]
        expected = [(line["prompt_ids"], line["completion_ids"]) for line in ended if line["advantage"]]
        assert [(each.ids[~each.trained].tolist(), each.ids[each.trained].tolist()) for (each,) in groups] == expected
        assert all(line["completion_ids"][-1] in online.STOP_IDS for line in ended)
        assert denominator == sum(len(line["completion_ids"]) for line in ended)
        assert 0 < len(ended) < 12
    # Tokenizing the text again would have given other ids.
    assert any(tokenizer(line["completion"]).input_ids != line["completion_ids"][:-1] for line in ended)


def test_a_prompt_without_signal_costs_no_pass_and_a_step_without_any_makes_no_update(grpo, updates):
    run = train_here("some", **{**grpo, "reward_funcs": "rewards.py:by_task"}, disable_shuffling=True)
    assert logged(run, "no_signal_share") == pytest.approx([1 / 3, 2 / 3, 1 / 3])
    assert [len({tuple(each.ids[~each.trained]) for (each,) in groups}) for _, groups, _ in updates] == [2, 1, 2]
    assert "taught nothing" not in notices(run)

    updates.clear()
    run = train_here("none", **{**grpo, "reward_funcs": "rewards.py:constant", "optim": "adamw_torch"})
    assert not updates and logged(run, "loss") == [0, 0, 0] and logged(run, "reward") == pytest.approx([0.1] * 3)
    assert not any(tensor.any() for name, tensor in weights(run).items() if "lora_B" in name)
    assert "taught nothing" in notices(run)


def test_a_prompt_is_computed_once_in_training_on_any_number_of_replicas(grpo, updates):
    run = train_here("run", **{**grpo, "global_batch_size": 4, "max_steps": 1})
    ((_, groups, _),), lines = updates, online.rollouts(run)
    once = sum(len(line["prompt_ids"]) for line in lines[::4]) + sum(len(line["completion_ids"]) for line in lines)
    for replicas in (1, 2, 4):
        shares = split_among_replicas(groups, "shared", 10_000, replicas)
        computed = [Batch(members, "shared", torch.device("cpu")).shape[1] for share in shares for members in share]
        assert len(computed) == replicas and sum(computed) <= once


FAILURES = {
    "raise KeyError('gold')": "it raised KeyError: 'gold'",
    "import time; time.sleep(60)": "it did not return within reward_timeout, 0.5 seconds",
    "import os; os._exit(3)": "it ended its process",
    "rewards[-1 - prompts[::-1].index(BAD)] = float('nan')": "it returned nan, where a finite number",
    "rewards[prompts.index(BAD)] = 'good'": "it returned 'good', where a finite number",
    "rewards.pop()": "it returned 3 rewards for 4 completions",
    "return 1.0": "it returned 1.0, which is not a list",
}


def test_a_failing_reward_is_named_with_its_row_and_the_run_resumes(grpo, home):
    def write(fault):
        (home / "own.py").write_text(
            f"BAD = {online.prompts(12)[4]['prompt']!r}\n"
            "def score(prompts, completion_ids, **kwargs):\n"
            "    print('a print does no harm')\n"
            "    rewards = [sum(ids) % 5 for ids in completion_ids]\n"
            f"    if BAD in prompts:\n        {fault}\n"
            "    return rewards\n"
        )

    settings = {**grpo, "reward_funcs": "own.py:score", "disable_shuffling": True, "reward_timeout": 0.5}
    for fault, cause in FAILURES.items():
        write(fault)
        with pytest.raises(InputError, match="resume the run") as raised:
            train_here("run", **settings)
        assert f"own.py:score failed on row 5 of prompts.jsonl: {cause}" in str(raised.value)
        assert list(recorded("run").checkpoints()) == [1]
    write("pass")
    resumed, whole = train_here("run"), train_here("whole", **settings)
    assert online.sampled(resumed) == online.sampled(whole)
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)


@pytest.mark.parametrize(("stage", "method"), [("grpo", "lora"), ("ppo", "lora"), ("ppo", "full"), ("distill", "lora")])
def test_stop_and_resume_repeats_the_same_rollouts(staged, stage, method):
    settings = staged(stage, finetuning_type=method, optim="adamw_torch", learning_rate=0.01)
    whole, run = train_here("whole", **settings), recorded("run", **settings)
    with pytest.raises(StopRequested):
        run_training(run, StoppingAtFirstStep(run))
    run.stop_request.unlink()
    with run.rollouts.open("a") as file:  # what a crash after the checkpoint would have left
        file.write(json.dumps(online.rollouts(whole)[-1]) + '\n{"step": 4, "gro')
    train_here("run")
    assert run.rollouts.read_text() == whole.rollouts.read_text()
    assert logged(run, "loss") == logged(whole, "loss")
    torch.testing.assert_close(weights(run), weights(whole), rtol=0, atol=0)


def test_a_run_does_not_resume_with_another_teacher(staged, home):
    run = recorded("run", **staged("distill"))
    with pytest.raises(StopRequested):
        run_training(run, StoppingAtFirstStep(run))
    run.stop_request.unlink()
    file = home / "teacher" / "model.safetensors"
    original = file.read_bytes()
    online.save_model(file.parent, hidden_size=48, num_hidden_layers=1, initializer_range=0.1)
    with pytest.raises(InputError, match="began to use it as teacher_model"):
        train_here("run")
    file.write_bytes(original)
    assert logged(train_here("run"), "loss") == logged(train_here("whole", **staged("distill")), "loss")


def test_other_methods_and_layouts_sample_and_learn_alike(staged):
    for method in ({"finetuning_type": "freeze"}, {"finetuning_type": "oft", "oft_block_size": 8}, {"use_dora": True}):
        run = train_here(str(method.values()), **staged("grpo", **method, max_steps=3, lora_dropout=0.5))
        assert max(logged(run, "sampler_drift")) < 1e-4 and logged(run, "kl")[0] < 1e-6 < logged(run, "kl")[2]
    for stage in STAGES:
        fast = train_here(stage, **staged(stage, max_steps=2))
        plain = {"layout": "padded", "micro_batch_tokens": 1, "gradient_checkpointing": True, "offload": "optimizer"}
        twin = train_here(f"{stage}-twin", **staged(stage, max_steps=2), **plain)
        assert online.sampled(twin) == online.sampled(fast)
        torch.testing.assert_close(weights(twin), weights(fast), rtol=0, atol=1e-5)


def _train_each(dist_context, runs):
    """Each run is stopped after its first step and resumed."""
    for run in runs:
        with contextlib.suppress(StopRequested):
            run_training(run, StoppingAtFirstStep(run, writes=dist_context.is_main_process), dist_context)
        dist_context.wait()
        run.stop_request.unlink(missing_ok=True)
        dist_context.wait()
        run_training(run, Reporter(run, writes=dist_context.is_main_process), dist_context)
        dist_context.wait()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", ["ddp", "fsdp2", "deepspeed"])
def test_two_processes_whose_completions_end_at_different_times_learn_the_same(staged, backend, device):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("too few GPUs")
    # With offloaded weights, a sharded model is not gathered, and the processes decode in lockstep.
    cases = [("grpo", "lora", None), ("ppo", "full", None), ("distill", "lora", None)]
    cases += [("grpo", "full", "optimizer,weights")] if backend != "ddp" else []
    scaling = {"backend": backend, "num_processes": 2, **({"zero_stage": 3} if backend == "deepspeed" else {})}
    alone, runs = [], []
    for number, (stage, method, offload) in enumerate(cases):
        settings = staged(stage, finetuning_type=method, learning_rate=0.01, max_steps=3, val_size=1, eval_steps=3)
        alone.append(train_here(f"alone-{number}", device, **settings))
        runs.append(recorded(f"two-{number}", device, **settings, **scaling, offload=offload, offload_to="cpu"))
    together(2, device, _train_each, runs)
    for run, twin in zip(runs, alone, strict=True):
        assert online.sampled(run) == online.sampled(twin) and min(logged(run, "grad_norm")) > 0.01
        for key in ("loss", "grad_norm", "eval_loss"):
            assert logged(run, key) == pytest.approx(logged(twin, key), rel=2e-4, abs=2e-5), (run.name, key)
        torch.testing.assert_close(weights(run), weights(twin), rtol=1e-4, atol=2e-5)


def test_a_failing_reward_ends_every_process_with_its_message(grpo, home):
    (home / "own.py").write_text("def score(**kwargs):\n    raise ValueError('no')\n")
    train_together("run", **{**grpo, "reward_funcs": "own.py:score"}, num_processes=2, within=_failing_with_the_name)


def _failing_with_the_name(_):
    return pytest.raises(InputError, match=r"own\.py:score failed on row")


def test_the_verdict_compares_base_and_tuned_reward_on_held_out_prompts(grpo, home):
    tiny.write_rows(home / "data" / "prompts.jsonl", online.prompts(40))
    fast = {"optim": "adamw_torch", "learning_rate": 0.02, "max_steps": 16, "num_generations": 16, "eval_steps": 16}
    fast |= {"finetuning_type": "full", "max_new_tokens": 2, "global_batch_size": 8}
    run = train_here("run", **{**grpo, **fast, "reward_funcs": "rewards.py:even,rewards.py:constant"}, val_size=16)
    scores = json.loads(run.eval_results.read_text())
    found = scores["differences"]["reward"]
    assert found["verdict"] == "better" and 0 < found["low"] < found["difference"] < found["high"]
    assert found["difference"] == pytest.approx(scores["tuned"]["reward"] - scores["base"]["reward"])
    assert scores["tuned"]["reward"] == pytest.approx(scores["tuned"]["rewards/even"] + 0.1)
    assert (
        scores["tuned"]["reward"] == pytest.approx(logged(run, "eval_reward")[-1]) and scores["scored_on"] == "unseen"
    )
    held_out = {json.loads(line)["row"] for line in run.predictions.read_text().splitlines()}
    assert len(held_out) == 16 and not held_out & {line["row"] for line in online.rollouts(run)}


def test_a_rewarded_run_is_scored_against_any_model_and_as_supervised_on_request(grpo, home, tiny_model, evaluate):  # noqa: F811
    tiny.write_rows(home / "data" / "prompts.jsonl", [{**row, "answer": "cat"} for row in online.prompts(12)])
    run = train_here("run", **{**grpo, "max_steps": 1, "beta": 0.1}, val_size=4)
    run.write_state(State(status="finished"))
    assert set(evaluate(str(run.path), against=str(tiny_model))[1]["differences"]) == {"reward"}
    assert "exact_match" in evaluate(str(run.path), stage="sft")[1]["differences"]


def test_prompts_with_images_are_sampled_and_trained_alike(grpo, home):
    model = vision.save_vision_model(home / "seeing", "idefics3")
    vision.write_dataset(home / "data" / "stills", videos=False)
    seeing = {"model_name_or_path": str(model), "dataset": "stills/seen.jsonl", "max_steps": 2, "max_new_tokens": 3}
    run = train_here("run", **{**grpo, **seeing})
    assert max(logged(run, "sampler_drift")) < 1e-4 and min(logged(run, "grad_norm")) > 0


def test_an_endpoint_teaches_as_its_answers_would_in_a_file(grpo, home, no_outside_host):
    rows = [{"prompt": row["prompt"], "completion": row["prompt"].upper()} for row in online.prompts(12)]
    tiny.write_rows(home / "data" / "answers.jsonl", rows)
    supervised = train_here("sft", **{**grpo, "stage": "sft", "dataset": "answers.jsonl", "max_steps": 6})
    with scripted_endpoint(lambda request: request["messages"][-1]["content"].upper()) as (url, requests):
        run = train_here("run", **{**grpo, "stage": "distill", "max_steps": 6}, teacher_model=url)
    assert len(requests) == 12 and "teaches by its written answers" in notices(run)
    torch.testing.assert_close(weights(run), weights(supervised), rtol=0, atol=1e-6)


def test_a_teacher_that_answers_nothing_ends_the_run(grpo, no_outside_host):
    with scripted_endpoint(lambda _: "") as (url, _), pytest.raises(InputError, match="any of the first 12 prompts"):
        train_here("run", **{**grpo, "stage": "distill", "max_steps": 6}, teacher_model=url)


def test_a_teacher_with_another_vocabulary_teaches_by_its_written_answers(grpo, home, updates):
    tokenizer = tiny.make_tokenizer()
    tokenizer.add_tokens(["another"])
    teacher = tiny.save_model(home / "teacher", tokenizer=tokenizer)
    run = train_here("run", **{**grpo, "stage": "distill"}, teacher_model=str(teacher), val_size=2)
    own = AutoTokenizer.from_pretrained(grpo["model_name_or_path"])
    trained = [own.decode(tokens.ids[tokens.trained]) for _, groups, _ in updates for (tokens,) in groups]
    lines = online.rollouts(run)
    # A random teacher never ends its answers, so no end token is trained.
    assert trained == [line["completion"] for line in lines] and len(lines) == 9
    assert len(logged(run, "eval_loss")) == 3 and "no answer to compare with" in notices(run)
