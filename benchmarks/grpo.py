"""A GRPO step in Tuneboard and in TRL's GRPOTrainer, in turns, with sampling and training timed apart.

Both get the same model, prompts, LoRA, group size and length limit. The prompts ask for stories, so completions reach
the limit, and the reward differs within every group, so that no backward pass is saved. See docs/performance.md.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SYSTEM = (
    "You write bedtime stories for children of about six years. Use short sentences and everyday words. Give the hero "
    "a name, a small problem and a friend who helps. Nothing frightening may happen, and every story ends at home."
)
HEROES = ("fox", "snail", "robot", "whale", "owl", "dragon", "kitten", "train")
REWARD = (
    "def even(completion_ids, **kwargs):\n    return [sum(t % 2 for t in ids) / len(ids) for ids in completion_ids]\n"
)
#: Each of TRL's sides has this many completions in a micro-batch. None is the whole step.
SIDES = {"tuneboard": None, "trl": 8, "trl-whole-batch": None}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--prompts", type=int, default=2, help="in each step")
    parser.add_argument("--generations", type=int, default=8)
    parser.add_argument("--new-tokens", type=int, default=32)
    parser.add_argument("--steps", type=int, default=3, help="the first is not counted")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--cpu-time", action="store_true", help="one thread's processor time, for a busy machine")
    parser.add_argument("--only", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.cpu_time:
        os.environ["OMP_NUM_THREADS"] = "1"
        time.perf_counter = time.process_time  # Both trainers' steps are timed by this clock.
    if options.only:
        with tempfile.TemporaryDirectory() as folder:
            steps = (run_tuneboard if options.only == "tuneboard" else run_trl)(options, Path(folder))
        print(json.dumps({"steps": steps[1:], "peak_gb": peak_bytes() / 1e9}))
        return

    results = {side: [] for side in options.sides}
    for _ in range(options.rounds):
        for side, found in results.items():  # Each has a process of its own, so that its peak memory is its own.
            done = subprocess.run([sys.executable, *sys.argv, "--only", side], capture_output=True, text=True)
            if done.returncode:
                print(f"{side} failed: {done.stderr[-500:]}", file=sys.stderr)
                continue
            found.append(json.loads(done.stdout.splitlines()[-1]))
            print(side, found[-1], file=sys.stderr, flush=True)
    print("| Side | Seconds a step | Sampling | Training | Tokens a completion | Peak GB |\n|---|---|---|---|---|---|")
    for side, found in results.items():
        steps = [step for run in found for step in run["steps"]]
        if steps:
            total, sampling, length = (statistics.median(column) for column in zip(*steps, strict=True))
            peak = max(run["peak_gb"] for run in found)
            print(f"| {side} | {total:.2f} | {sampling:.2f} | {total - sampling:.2f} | {length:.1f} | {peak:.2f} |")


def rows(options):
    asks = [
        f"Write a long story about a {HEROES[n % 8]} who is {n + 2} years old." for n in range(options.prompts * 99)
    ]
    chats = [[{"role": "system", "content": SYSTEM}, {"role": "user", "content": ask}] for ask in asks]
    return [{"prompt": chat} for chat in chats[: options.prompts * options.steps]]


def run_tuneboard(options, home):
    """Return each step's seconds, its seconds of sampling, and its mean completion length."""
    os.environ["TUNEBOARD_HOME"] = str(home)
    from tuneboard.compat.settings import to_settings
    from tuneboard.config.resolve import resolve
    from tuneboard.config.yaml_files import write_settings
    from tuneboard.runs.logs import read_lines
    from tuneboard.runs.progress import Reporter
    from tuneboard.runs.run import Run
    from tuneboard.training.job import run_training

    (home / "reward.py").write_text(REWARD)
    (home / "prompts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows(options)))
    values = {
        "model_name_or_path": options.model,
        "dataset": str(home / "prompts.jsonl"),
        "stage": "grpo",
        "reward_funcs": "reward.py:even",
        "global_batch_size": options.prompts,
        "num_generations": options.generations,
        "max_new_tokens": options.new_tokens,
        "max_steps": options.steps,
        "learning_rate": 1e-6,
        "compute_type": options.precision,
        "disable_shuffling": True,
        "logging_steps": 1,
    }
    run = Run(home / "saves" / "run")
    write_settings(run.settings_file, resolve(to_settings(values)))
    run_training(run, Reporter(run))
    lines = list(read_lines(run.step_log))
    starts = [0, *(line["train_seconds"] for line in lines)]
    return [
        (line["train_seconds"] - start, line["sampling_seconds"], line["completion_length"])
        for line, start in zip(lines, starts, strict=False)
    ]


def run_trl(options, home):
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import torch
    import trl
    from datasets import Dataset
    from peft import LoraConfig

    functions, steps = {}, []
    completions = options.prompts * options.generations
    micro_batch = SIDES[options.only] or completions
    exec(REWARD, functions)  # noqa: S102 - the text above

    def now():
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()

    class Timed(trl.GRPOTrainer):
        def _generate(self, prompts):
            started = now()
            generated = super()._generate(prompts)
            steps.append([started, now() - started, statistics.mean(map(len, generated[1]))])
            return generated

        def log(self, logs, *others):
            if "loss" in logs:
                steps[-1][0] = now() - steps[-1][0]

    config = trl.GRPOConfig(
        output_dir=home,
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=completions // micro_batch,
        num_generations=options.generations,
        max_completion_length=options.new_tokens,
        max_steps=options.steps,
        shuffle_dataset=False,
        gradient_checkpointing=False,
        use_cpu=not torch.cuda.is_available(),
        bf16=options.precision == "bf16",
        model_init_kwargs={"dtype": torch.bfloat16 if options.precision == "bf16" else torch.float32},
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    adapter = LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")
    dataset = Dataset.from_list(rows(options))
    Timed(options.model, functions["even"], config, train_dataset=dataset, peft_config=adapter).train()
    return steps


def peak_bytes():
    import torch

    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    main()
