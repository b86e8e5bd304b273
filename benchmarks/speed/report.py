"""Prints the tables for a file of results, which may be from a benchmark that was cut short."""

import argparse
import json
import statistics
from pathlib import Path

_COLUMNS = (
    "Side",
    "Rounds",
    "Tokens a second",
    "Tuneboard's speed-up",
    "Share of the matrix rate",
    "Peak GB",
    "First loss, s",
    "Last loss",
)


def print_tables(path, warmup_steps=None, began=None):
    """Print a table for each workload of each benchmark in the file, or only of the one that `began` then."""
    tables = {}
    for record in map(json.loads, path.read_text().splitlines()):
        if began in (None, record["began"]):
            tables.setdefault((record["began"], record["workload"]), {}).setdefault(record["side"], []).append(record)
    for by_side in tables.values():
        _print_table(by_side, warmup_steps)


def _print_table(by_side, warmup_steps):
    records = [record for runs in by_side.values() for record in runs]
    first = records[0]
    timed = slice(first["warmup_steps"] if warmup_steps is None else warmup_steps, None)
    tokens, flops = sum(first["step_tokens"][timed]), sum(first["step_flops"][timed])
    rates = {record["round"]: record["matrix_rate"] / 1e9 for record in records}
    print(f"\n{first['workload']}: {tokens:,} timed tokens in {first['precision']}.", end=" ")
    print(f"The matrix rate was {_spread(rates.values(), ',.0f')} GFLOP/s.\n")
    print(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")

    faults = {record["side"]: "; ".join(record["faults"]) for record in records if record["faults"]}
    seconds = {
        side: {run["round"]: sum(step["seconds"] for step in run["steps"][timed]) for run in runs}
        for side, runs in by_side.items()
        if side not in faults
    }
    for side, by_round in seconds.items():
        runs, own = by_side[side], {} if side == "tuneboard" else seconds.get("tuneboard", {})
        cells = [
            side,
            str(len(runs)),
            _spread([tokens / taken for taken in by_round.values()], ",.0f"),
            _spread([taken / own[number] for number, taken in by_round.items() if number in own], ".2f"),
            _spread([flops / taken / rates[number] / 1e9 for number, taken in by_round.items()], ".0%"),
            _spread([run["peak"] / 1e9 for run in runs], ".2f"),
            _spread([run["first_loss"] for run in runs if "first_loss" in run], ".0f"),
            f"{statistics.median(run['steps'][-1]['loss'] for run in runs):.4f}",
        ]
        print(f"| {' | '.join(cells)} |")
    for side, fault in faults.items():
        print(f"\n{side} does not count: {fault}")
    if any(record.get("shows_learning") is False for record in records):
        print("\nThe plain loop learned too little to show whether the others update their weights. Raise --rows.")


def _spread(values, form):
    """Return the median, and the range if there is one."""
    if not values:
        return ""
    low, middle, high = (f"{value:{form}}" for value in (min(values), statistics.median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--warmup-steps", type=int, help="leave out this many steps; default: as in the benchmark")
    options = parser.parse_args()
    print_tables(options.results, options.warmup_steps)
