"""Tuneboard on its default settings against the plain loop, taking turns on the same rows. See docs/performance.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a JSON array of Alpaca rows")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rows", type=int, default=64)
    parser.add_argument("--step-rows", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", choices=["bf16", "fp32"], help="the plain loop's; default: what Tuneboard picks")
    options = parser.parse_args()

    ratios = []
    for number in range(1, options.rounds + 1):
        ours = run_tuneboard(options)
        precision = options.precision or ours["compute_type"]
        plain = run_plain_loop(options, precision)
        if ours["tokens"] != plain["tokens"]:
            sys.exit(f"The two sides saw different data: {ours['tokens']} and {plain['tokens']} tokens.")
        ratios.append(plain["seconds"] / ours["seconds"])
        print(
            f"round {number}, {ours['tokens']} tokens:"
            f" Tuneboard ({ours['compute_type']}) {ours['seconds']:.2f} s, last loss {ours['last_loss']:.4f};"
            f" plain loop ({precision}) {plain['seconds']:.2f} s, last loss {plain['last_loss']:.4f};"
            f" ratio {ratios[-1]:.2f}",
            flush=True,
        )
    print(f"median ratio {statistics.median(ratios):.2f} (from {min(ratios):.2f} to {max(ratios):.2f})")


def run_tuneboard(options):
    settings = {
        "model_name_or_path": Path(options.model).resolve() if Path(options.model).exists() else options.model,
        "dataset": options.data.resolve(),
        "max_samples": options.rows,
        "global_batch_size": options.step_rows,
        "num_train_epochs": 1,
        "disable_shuffling": True,
        "output_dir": "run",
    }
    command = [sys.executable, "-m", "tuneboard", "train", *(f"{key}={value}" for key, value in settings.items())]
    with tempfile.TemporaryDirectory() as home:
        output_of(command, env={**os.environ, "TUNEBOARD_HOME": home})
        results = json.loads(Path(home, "run", "train_results.json").read_bytes())
        last = json.loads(Path(home, "run", "trainer_log.jsonl").read_text().splitlines()[-1])
    return {**results, "seconds": last["train_seconds"], "tokens": last["total_tokens"], "last_loss": last["loss"]}


def run_plain_loop(options, precision):
    flags = [f"--rows={options.rows}", f"--step-rows={options.step_rows}", f"--precision={precision}"]
    script = Path(__file__).with_name("plain_loop.py")
    return json.loads(output_of([sys.executable, script, options.model, options.data, *flags]).splitlines()[-1])


def output_of(command, env=None):
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


if __name__ == "__main__":
    main()
