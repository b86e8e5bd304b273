"""A model, prompts and rewards for runs of the online stages."""

import json
import random

from tests.support import tiny

#: A random model draws one of these in about one token of seven, so completions end at many lengths.
STOP_IDS = [2, *range(300, 350)]
REWARDS = '''
def even(completion_ids, **kwargs):
    return [sum(token % 2 == 0 for token in ids) / len(ids) for ids in completion_ids]


def first(completion_ids, task, **kwargs):
    """It does not apply to every row."""
    return [ids[0] / 384 if kind == "a" else None for ids, kind in zip(completion_ids, task)]


def by_task(completion_ids, task, **kwargs):
    """Half of the prompts get equal rewards, whose mean cannot be computed exactly."""
    return [sum(ids) % 7 if kind == "a" else 0.1 for ids, kind in zip(completion_ids, task)]


def constant(completions, **kwargs):
    return [0.1] * len(completions)
'''


def save_model(folder, **config):
    tokenizer = tiny.make_tokenizer(pad_token="<|endoftext|>")
    return tiny.save_model(folder, tokenizer=tokenizer, eos_token_id=STOP_IDS, **config)


def prompts(count):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(tiny.WORDS, k=rng.randint(3, 9))) for _ in range(count)]
    return [{"prompt": text, "task": "ab"[number % 2]} for number, text in enumerate(texts)]


def write_workspace(home, model):
    """Write the prompts and the rewards, and return the settings of a short GRPO run."""
    tiny.write_rows(home / "data" / "prompts.jsonl", prompts(12))
    (home / "rewards.py").write_text(REWARDS)
    return {
        "model_name_or_path": str(model),
        "dataset": "prompts.jsonl",
        "stage": "grpo",
        "reward_funcs": "rewards.py:even",
        "num_generations": 4,
        "global_batch_size": 3,
        "max_new_tokens": 8,
        "max_steps": 3,
        "optim": "sgd",
        "learning_rate": 0.05,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0,
    }


def rollouts(run, step=None):
    lines = map(json.loads, run.rollouts.read_text().splitlines())
    return [line for line in lines if step in (None, line["step"])]


def sampled(run):
    return [(line["step"], line["row"], line["completion_ids"]) for line in rollouts(run)]
