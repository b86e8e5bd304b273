"""Compares the pre-flight's quote with the run that is started right after it, for five different short runs.

    python benchmarks/quote.py [NAME]...

The workspace is new, so each quote includes its calibration. It takes under four minutes on two cores.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from tuneboard import cli
from tuneboard.runs.quote import promises
from tuneboard.runs.run import Run

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RUNS = {
    "lora-scored": f"model_name_or_path={SMOL} dataset=support_tickets global_batch_size=4 max_steps=5 "
    "max_samples=40 val_size=4 max_new_tokens=8",
    "full": f"model_name_or_path={SMOL} dataset=support_tickets finetuning_type=full global_batch_size=2 max_steps=5",
    "dpo": f"model_name_or_path={SMOL} dataset=ticket_pairs stage=dpo global_batch_size=4 max_steps=4",
    "checkpointed": f"model_name_or_path={SMOL} dataset=arithmetic gradient_checkpointing=true lora_rank=32 "
    "global_batch_size=8 max_steps=7",
    "gpt2-text": "model_name_or_path=distilbert/distilgpt2 dataset=shop_handbook stage=pt cutoff_len=256 "
    "global_batch_size=4 max_steps=7",
}


def check(*words):
    """Run the command in this process, so that torch is imported once for all five."""
    with redirect_stdout(io.StringIO()) as printed:
        assert cli.main(["check", "--json", *words]) == 0
    return json.loads(printed.getvalue())


def train(*words):
    done = subprocess.run([sys.executable, "-m", "tuneboard", "train", *words], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def main():
    errors = []
    print("| Run | Check, s | Quoted, s | Actual, s | Error | Steps alone | Peak memory | Disk |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["TUNEBOARD_HOME"] = home
        for name in sys.argv[1:] or RUNS:
            started = time.monotonic()
            quote = check(*RUNS[name].split())
            checking = time.monotonic() - started
            run = Run(Path(home, "saves", name))
            train(*RUNS[name].split(), f"output_dir={run.path}")

            outcome = {promise.name: promise.outcome for promise in promises(run, quote["total_steps"])}
            steps = json.loads(run.train_results.read_text())["train_seconds"]
            pairs = [
                (quote["estimated_seconds"], outcome["time"]),
                (quote["seconds_by_phase"]["training"], steps),
                (quote["memory_bytes"], outcome["memory"]),
                (quote["disk_bytes"], outcome["disk"]),
            ]
            errors.append([quoted / actual - 1 for quoted, actual in pairs])
            cells = [f"{seconds:.1f}" for seconds in (checking, *pairs[0])] + [f"{e:+.0%}" for e in errors[-1]]
            print(f"| {name} | {' | '.join(cells)} |", *quote["notes"], flush=True)
    medians = (f"{statistics.median(map(abs, column)):.0%}" for column in zip(*errors, strict=True))
    print(f"| Median size of the error | | | | {' | '.join(medians)} |")


if __name__ == "__main__":
    main()
