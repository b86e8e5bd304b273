"""Tuneboard, a plain loop and the peers, in turns on the same rows. See docs/performance.md."""

import argparse
import json
import math
import re
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import peers
import random_models
import report
import torch
import transformers
import verdict
import workloads
from sides import PACKAGES, Runner, Side, SideFailedError

from tuneboard.model.hardware import DTYPES, has_native_bf16, matrix_rate, release_memory

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def parse(words=None):
    parser = argparse.ArgumentParser(prog="python benchmarks/speed", description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=workloads.NAMES, default=workloads.NAMES)
    add(
        "--sides",
        nargs="+",
        help=f"of {', '.join(PACKAGES)}; default: those installed. A name may go on with :ROWS for the rows"
        " in a micro-batch, :packed for no padding, or :defaults. tuneboard:unshared turns off share_prefixes",
    )
    add("--data", type=Path, help="a JSON array of Alpaca rows; default: generated ones")
    add("--pairs", type=Path, help="a JSON array of ShareGPT preference pairs; default: generated ones")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help=f"for {', '.join(workloads.PUBLISHED)}")
    add("--template", default="smollm2", help="LLaMA-Factory's name for that model's template")
    add("--size", choices=random_models.SIZES, default="small", help="of the other workloads' random models")
    add("--response-tokens", nargs=2, type=int, default=[10, 170], help="the least and the most, for random models")
    add("--rows", type=int, default=64)
    add("--skip", type=int, default=0, help="rows to pass over first")
    add("--step-rows", type=int, default=16)
    add("--warmup-steps", type=int, default=0, help="steps that are not timed")
    add("--rounds", type=int, default=3)
    add("--precision", choices=["bf16", "fp32"], default="bf16" if has_native_bf16(DEVICE) else "fp32")
    add(
        "--start",
        choices=["launch", "fork", "together"],
        default="launch",
        help="only a launch times the first loss. fork pays for each side's imports once, on a CPU under Linux."
        " together has all sides do their imports at once before each round",
    )
    add("--cpu-time", action="store_true", help="time by the processor's clock, for one thread on a busy machine")
    add("--peers", type=Path, default=peers.HOME, help="the folder of their environments")
    add("--results", type=Path, default=Path("speed.jsonl"), help="each run is added to this file when it ends")
    options = parser.parse_args(words)

    if options.start == "fork" and (DEVICE.type != "cpu" or sys.platform != "linux"):
        parser.error("--start fork needs a CPU and Linux; use --start together")
    if options.cpu_time and options.start == "launch":
        parser.error("--cpu-time needs --start fork or --start together")
    if options.rows % options.step_rows or options.rows <= options.warmup_steps * options.step_rows:
        parser.error("--rows must be a multiple of --step-rows, and give more steps than --warmup-steps")
    options.sides = options.sides or ["tuneboard", *installed(peers.PACKAGES, options.peers)]
    try:
        _sides(options.sides)
    except ValueError as error:
        parser.error(f"--sides: there is no side {error}")
    return options


def installed(names, folder):
    return [name for name in names if peers.python_of(name, folder)]


def _sides(names):
    """Return the sides in the order of their turns. The plain loop comes first, since it is the others' standard."""
    plain = next((name for name in names if name.partition(":")[0] == "plain"), "plain")
    return [Side.named(name) for name in dict.fromkeys([plain, *names])]


def compare(all_options, seconds=math.inf):
    """Run the benchmarks that these options describe, within `seconds`, and print their tables.

    The first options say how processes start and where results go. Every workload has a round before any has the next.
    """
    first, deadline = all_options[0], time.monotonic() + seconds
    transformers.logging.disable_progress_bar()
    began = time.strftime("%Y-%m-%d %H:%M:%S")
    with tempfile.TemporaryDirectory() as scratch, closing(Runner(first, Path(scratch), deadline)) as runner:
        contests = [
            _Contest(workloads.build(name, options, Path(scratch)), options, runner, began)
            for options in all_options
            for name in options.workloads
        ]
        with suppress(TimeoutError):
            for number in range(first.rounds):
                for contest in contests:
                    contest.run_round(number)
    if first.results.exists():
        report.print_tables(first.results, began=began)
    if time.monotonic() >= deadline:
        print("\nThe time ran out, so some sides have had fewer rounds.")


class _Contest:
    """The sides that are still in, on one workload."""

    def __init__(self, workload, options, runner, began):
        self._workload, self._options, self._runner = workload, options, runner
        self._sides, self._plain = _sides(options.sides), None
        self._facts = {"began": began, "workload": workload.title, "precision": options.precision}
        self._facts.update(step_tokens=workload.tokens, step_flops=workload.flops, warmup_steps=options.warmup_steps)

    def run_round(self, number):
        self._runner.prepare(self._sides)
        rate = matrix_rate(DEVICE, DTYPES[self._options.precision], seconds=0.6)
        release_memory(DEVICE)
        for side in list(self._sides):
            started = time.monotonic()
            result = self._run(side)
            record = {**self._facts, "side": side.name, "round": number, "matrix_rate": rate, **result}
            with self._options.results.open("a") as file:
                file.write(json.dumps(record) + "\n")
            outcome = (
                "; ".join(result["faults"]) or f"{sum(step['seconds'] for step in result['steps']):.1f} s in steps"
            )
            taken = time.monotonic() - started
            print(f"{self._workload.title}, round {number + 1}, {side.name}, {taken:.0f} s: {outcome}", file=sys.stderr)
            if result["faults"]:
                self._sides.remove(side)
            if not self._plain:  # so no side can be judged
                self._sides = []
                return

    def _run(self, side):
        is_dpo = self._workload.name == "dpo"
        try:
            result = self._runner.run(side, self._workload, wants_untrained_loss=not self._plain)
        except SideFailedError as error:
            print(error, file=sys.stderr)
            # A progress bar may come after the exception's line.
            causes = re.findall(r"^[\w.]+(?:Error|Exception): .*", str(error), re.MULTILINE)
            return {"faults": (causes or str(error).splitlines())[-1:]}
        if not self._plain:
            self._plain = result
            result["shows_learning"] = verdict.shows_learning(result, is_dpo)
        return {**result, "faults": verdict.faults(result, self._plain, sum(map(len, self._workload.examples)), is_dpo)}
