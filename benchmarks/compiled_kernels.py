"""Times the element-wise regions of one micro-batch, plain and compiled, on a Llama and a Gemma with random weights."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import torch
import transformers
from speed import random_models

from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import resolve
from tuneboard.model import hardware
from tuneboard.model.compiling import Trial
from tuneboard.model.loading import load_for_training
from tuneboard.model.setup import unchecked_setup


def measure(folder, tokens):
    settings = resolve(to_settings({"model_name_or_path": str(folder)}))
    device = hardware.pick_device(settings)
    compute_type = hardware.precisions("auto", device)[0]
    model = load_for_training(ModelSpec.from_settings(settings), settings, hardware.DTYPES[compute_type], device)
    setup = unchecked_setup(settings, model, compute_type, device, [])
    setup.layout, setup.longest = "packed", 160
    trial = Trial(setup, tokens)

    def seconds_of(method):
        started = time.perf_counter()
        trial.run(method)
        assert not trial.failure, trial.failure
        return time.perf_counter() - started

    start_up = seconds_of(trial.compile_and_compare)
    shares, speed_ups = [], []
    for _ in range(3):
        whole = seconds_of(trial.time_plain)
        shares.append(trial.plain_seconds / whole)
        trial.run(trial.compile_and_compare)  # Each call is timed plain and then compiled.
        speed_ups.append(trial.plain_seconds / trial.compiled_seconds)
    spread = f"{statistics.median(speed_ups):.1f} ({min(speed_ups):.1f} to {max(speed_ups):.1f})"
    return f"{statistics.median(shares):.1%} | {spread} | {start_up:.0f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=random_models.SIZES, default="small")
    parser.add_argument("--tokens", type=int, default=640)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine; omits the compiler")
    options = parser.parse_args()
    if options.cpu_time:
        time.perf_counter = time.process_time
    transformers.logging.disable_progress_bar()
    hardware.keep_freed_memory()
    print("| Model | The regions' share of a micro-batch | Their speed-up | The compiling pass |\n|---|---|---|---|")
    for family in ("llama", "gemma"):
        with tempfile.TemporaryDirectory() as folder:
            random_models.save(Path(folder), family, random_models.SIZES[options.size], torch.bfloat16)
            print(f"| {family} | {measure(folder, options.tokens)} |", flush=True)


if __name__ == "__main__":
    main()
