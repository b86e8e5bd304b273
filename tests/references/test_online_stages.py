"""The same rollouts give the same update: GRPO against TRL's trainer, and PPO and distillation against plain loops.

Each reference replays the run's rollouts.jsonl. With plain SGD, equal weights after each run mean equal gradients.
"""

import runpy

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from tests.objectives import plain_stages
from tests.references.test_trainer_and_trl import load, starting_model, trl_trainer
from tests.support import online, tiny
from tests.support.running import logged, train_here
from tuneboard.model.kernels.chunked_cross_entropy import CHUNK_ELEMENTS

pytestmark = pytest.mark.usefixtures("no_outside_host", "hub")

CLOSE = {"rel": 1e-5, "abs": 1e-5}


def assert_same_run(run, losses, norms, model, start):
    assert logged(run, "loss") == pytest.approx(losses, **CLOSE)
    assert logged(run, "grad_norm") == pytest.approx(norms, rel=1e-4, abs=1e-5)
    is_adapter = isinstance(model, PeftModel)
    ours = PeftModel.from_pretrained(load(start, "sft"), run.path) if is_adapter else load(run.path, "sft")
    theirs = {name: tensor for name, tensor in model.state_dict().items() if ".ref." not in name}  # TRL's reference
    torch.testing.assert_close(ours.state_dict(), theirs, rtol=0, atol=1e-5)
    assert sum(norm > 0.01 for norm in norms) >= 3


@pytest.mark.parametrize(
    ("method", "rewards", "options"),
    [
        ("lora", "by_task", {}),
        ("full", "even", {"loss_type": "grpo", "beta": 0.3, "temperature": 0.7, "mask_truncated_completions": True}),
        ("lora", "even,first", {"loss_type": "dr_grpo", "scale_rewards": "none", "reward_weights": [1.0, -2.0]}),
        ("lora", "first,even", {"num_iterations": 2, "beta": 0.1, "epsilon": 0.05, "epsilon_high": 0.1}),
        ("full", "by_task", {"num_iterations": 2, "importance_sampling_level": "sequence", "epsilon": 0.02}),
        ("lora", "first", {"scale_rewards": "batch", "mask_truncated_completions": True}),
    ],
)
def test_grpo_equals_trl(grpo, home, method, rewards, options):
    names, folder = rewards.split(","), grpo["model_name_or_path"]
    shared = {"max_steps": 4, "learning_rate": 0.05 if method == "lora" else 0.01, **options}
    own = {"finetuning_type": method, "reward_funcs": [f"rewards.py:{name}" for name in names]}
    run = train_here("run", **{**grpo, **shared, **own}, disable_shuffling=True, micro_batch_tokens=60)
    assert {line["finish_reason"] for line in online.rollouts(run)} == {"stop", "length"}

    def replay(prompts, trainer):
        lines = online.rollouts(run, trainer.state.global_step + 1)
        return {key: [line[key] for line in lines] for key in ("prompt_ids", "completion_ids", "logprobs")}

    arguments = {
        **{key: grpo[key] for key in ("num_generations", "optim", "lr_scheduler_type", "max_grad_norm")},
        **shared,
        "output_dir": home / "reference",
        "per_device_train_batch_size": grpo["global_batch_size"] * grpo["num_generations"],
        "max_completion_length": grpo["max_new_tokens"],
        "shuffle_dataset": False,
        "gradient_checkpointing": False,
        "use_cpu": True,
        "bf16": False,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    functions = [runpy.run_path(home / "rewards.py")[name] for name in names]
    model = starting_model(folder, method)
    trainer = trl_trainer(
        "GRPO", model, folder, online.prompts(12), arguments, reward_funcs=functions, rollout_func=replay
    )
    trainer.train()

    history = [line for line in trainer.state.log_history if "loss" in line]
    assert_same_run(run, [line["loss"] for line in history], [line["grad_norm"] for line in history], model, folder)
    if "beta" in options:
        assert logged(run, "kl") == pytest.approx([line["kl"] for line in history], **CLOSE)
    if "num_iterations" in options:
        assert max(logged(run, "clip_share")) > 0
    assert max(logged(run, "sampler_drift")) < 1e-5


def forward(model, prompt, completion, temperature):
    """Return the log-probabilities of the whole vocabulary and the last hidden state, before each completion token."""
    output = model(torch.tensor([prompt + completion]), output_hidden_states=True)
    before = slice(len(prompt) - 1, -1)
    return (output.logits[0, before] / temperature).log_softmax(-1), output.hidden_states[-1][0, before]


def sgd_step(loss, parameters, rate):
    gradients = torch.autograd.grad(loss, parameters)
    with torch.no_grad():
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter -= rate * gradient
    return torch.cat([gradient.flatten() for gradient in gradients]).norm().item()


@pytest.mark.parametrize(("method", "normalizes"), [("lora", False), ("full", True)])
def test_ppo_equals_a_plain_loop(grpo, home, method, normalizes):
    folder, rate, temperature, epochs = grpo["model_name_or_path"], 0.03, 0.95, 3
    tiny.write_rows(home / "data" / "pairs.jsonl", plain_stages.pairs(6))
    scorer = train_here("rm", **{**grpo, "stage": "rm", "dataset": "pairs.jsonl", "finetuning_type": method})
    settings = {**grpo, "stage": "ppo", "reward_funcs": None, "reward_model": "saves/rm", "learning_rate": rate}
    switches = {"ppo_score_norm": normalizes, "ppo_whiten_rewards": normalizes}
    run = train_here("run", **settings, **switches, finetuning_type=method, ppo_epochs=epochs)

    tokenizer = AutoTokenizer.from_pretrained(folder)
    judge = AutoModelForSequenceClassification.from_pretrained(
        folder if method == "lora" else scorer.path, num_labels=1
    )
    judge = PeftModel.from_pretrained(judge, scorer.path) if method == "lora" else judge
    model, reference = starting_model(folder, method), load(folder, "sft")
    head = torch.nn.Linear(tiny.SIZES["hidden_size"], 1)
    torch.nn.init.zeros_(head.weight), torch.nn.init.zeros_(head.bias)
    parameters = [parameter for parameter in (*model.parameters(), *head.parameters()) if parameter.requires_grad]

    def logprobs_and_values(of, lines):
        passes = [forward(of, line["prompt_ids"], line["completion_ids"], temperature) for line in lines]
        targets = torch.tensor([token for line in lines for token in line["completion_ids"]])
        logprobs, hidden = (torch.cat(parts) for parts in zip(*passes, strict=True))
        return logprobs.gather(1, targets[:, None])[:, 0], head(hidden)[:, 0]

    coefficient, seen, losses, norms = 0.2, [], [], []
    for step in (1, 2, 3):
        lines = online.rollouts(run, step)
        for line in lines:
            chat = [{"role": "user", "content": line["prompt"]}]
            chat.append({"role": "assistant", "content": line["completion"].strip() or "…"})
            ids = tokenizer.apply_chat_template(chat, return_tensors="pt")["input_ids"]
            assert line["reward"] == pytest.approx(judge(ids).logits.item(), abs=1e-4)
        scores = torch.tensor([line["reward"] for line in lines])
        seen = torch.cat([torch.as_tensor(seen), scores])
        scores = (scores - seen.mean()) / seen.std() if normalizes else scores
        ends = torch.tensor([len(line["completion_ids"]) for line in lines]).cumsum(0) - 1
        with torch.no_grad():
            old, old_values = logprobs_and_values(model, lines)
            kl = old - logprobs_and_values(reference, lines)[0]
        rewards = (-coefficient * kl).index_add(0, ends, scores)
        if normalizes:
            rewards = (rewards - rewards.mean()) * (rewards.var() + 1e-8).rsqrt() + rewards.mean()
        advantages = torch.zeros_like(rewards)
        for at in reversed(range(len(rewards))):
            later = 0 if at in ends else old_values[at + 1] + 0.95 * advantages[at + 1]
            advantages[at] = rewards[at] + later - old_values[at]
        returns = advantages + old_values
        advantages = (advantages - advantages.mean()) * (advantages.var() + 1e-8).rsqrt()

        updates = []
        for _ in range(epochs):
            logprobs, values = logprobs_and_values(model, lines)
            ratio = (logprobs - old).exp()
            policy_loss = torch.max(-advantages * ratio, -advantages * ratio.clamp(0.8, 1.2)).mean()
            clipped = old_values + (values - old_values).clamp(-0.2, 0.2)
            loss = policy_loss + 0.1 * 0.5 * torch.max((values - returns) ** 2, (clipped - returns) ** 2).mean()
            updates.append((loss.item(), sgd_step(loss, parameters, rate)))
        for means, values in zip((losses, norms), zip(*updates, strict=True), strict=True):
            means.append(sum(values) / epochs)
        assert logged(run, "kl_coefficient")[step - 1] == pytest.approx(coefficient, rel=1e-9)
        coefficient *= 1 + (kl.sum() / len(lines) / 6 - 1).clamp(-0.2, 0.2).double().item() * len(lines) / 10_000

    assert_same_run(run, losses, norms, model, folder)
    assert max(logged(run, "clip_share")) > 0 and head.weight.any()
    assert not (run.path / "value_head.safetensors").exists()


@pytest.mark.parametrize(("method", "beta", "lmbda"), [("lora", 0.0, 0), ("full", 0.3, 1), ("lora", 1.0, 1)])
def test_distillation_equals_trls_divergence_on_whole_logits(grpo, home, method, beta, lmbda, monkeypatch):
    from trl.experimental.gkd import GKDTrainer

    monkeypatch.setitem(CHUNK_ELEMENTS, "default", 6000)
    folder, temperature = grpo["model_name_or_path"], 1.5
    teacher_folder = online.save_model(home / "teacher", hidden_size=48, num_hidden_layers=1)
    rows = [{"prompt": row["prompt"], "completion": row["prompt"][::-1]} for row in online.prompts(12)]
    tiny.write_rows(home / "data" / "prompts.jsonl", rows)
    settings = {**grpo, "stage": "distill", "teacher_model": str(teacher_folder), "finetuning_type": method}
    run = train_here("run", **settings, beta=beta, lmbda=lmbda, temperature=temperature, disable_shuffling=True)

    tokenizer, teacher = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(teacher_folder)
    model, losses, norms = starting_model(folder, method), [], []
    for step in (1, 2, 3):
        sequences = [(line["prompt_ids"], line["completion_ids"]) for line in online.rollouts(run, step)]
        assert len(sequences) == 3 * lmbda
        for row in [] if lmbda else rows[3 * step - 3 : 3 * step]:
            prompt = tokenizer.apply_chat_template(
                [{"role": "user", "content": row["prompt"]}], add_generation_prompt=True
            )
            sequences.append((prompt["input_ids"], tokenizer(row["completion"] + "<|im_end|>").input_ids))
        student, taught = (torch.cat([forward(of, *each, 1.0)[0] for each in sequences]) for of in (model, teacher))
        loss = GKDTrainer.generalized_jsd_loss(student, taught.detach(), beta=beta, temperature=temperature)
        losses.append(loss.item())
        norms.append(sgd_step(loss, [each for each in model.parameters() if each.requires_grad], grpo["learning_rate"]))
    assert_same_run(run, losses, norms, model, folder)
