"""Compares Tuneboard on a GPU with a plain loop and whichever of Liger, Unsloth and Axolotl are installed.

It trains LoRA at the shape of a 1B model and QLoRA at that of an 8B model, on random weights, and downloads nothing.
Other options are those of `python benchmarks/speed`, and apply to both.
"""

import argparse
from pathlib import Path

import peers
from comparison import DEVICE, compare, installed, parse

#: The rows are nearly equal in length, so that padding costs a peer little. The untimed steps compile the kernels.
_SHARED = "--start together --warmup-steps 2"
_ON_GPU = (
    "--workloads lora --size 1b --rows 128 --step-rows 16 --response-tokens 440 480",
    "--workloads qlora --size 8b --rows 40 --step-rows 8 --response-tokens 440 480",
)
_REHEARSAL = tuple(f"--workloads {name} --size tiny --rows 12 --step-rows 4" for name in ("lora", "qlora"))
#: What is kept back for this program's own imports and for its tables.
_RESERVED_SECONDS = 25


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on tiny models, which a CPU can train")
    parser.add_argument("--minutes", type=float, default=10, help="what has been measured by then is reported")
    parser.add_argument("--peers", type=Path, default=peers.HOME, help="the folder of their environments")
    options, others = parser.parse_known_args()
    if DEVICE.type != "cuda" and not options.rehearse:
        parser.error("torch sees no GPU. --rehearse runs the same comparison on tiny models.")
    sides = ["tuneboard", *installed(("liger", "unsloth", "axolotl"), options.peers)]
    shared = [*_SHARED.split(), "--peers", str(options.peers), "--sides", *sides]
    parts = _REHEARSAL if options.rehearse else _ON_GPU
    compare([parse([*part.split(), *shared, *others]) for part in parts], 60 * options.minutes - _RESERVED_SECONDS)


if __name__ == "__main__":
    main()
