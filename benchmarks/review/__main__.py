"""How many planted wrong answers `review` puts at the top of its ranking, beside cleanlab on the same rows.

python benchmarks/review --folder DIR [--cleanlab PYTHON] [--model NAME] [--tasks ...] [--runs ...] [--seeds N]

5% of all rows get a wrong answer, held-out rows included. `found` is the share of them in the top 7.5%. Runs that are
already in the folder are reviewed again, and not trained again.
"""

import argparse
import csv
import json
import os
import subprocess
from pathlib import Path
from statistics import fmean

import tasks
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from tuneboard.compat.settings import to_settings
from tuneboard.config import workspace
from tuneboard.config.resolve import resolve
from tuneboard.config.yaml_files import write_settings
from tuneboard.curation.review import run_review
from tuneboard.runs.progress import Reporter
from tuneboard.runs.review import SUSPECT, read_rows
from tuneboard.runs.run import Run, State
from tuneboard.training.job import run_training

WRONG, TOP = 0.05, 0.075
COMMON = {"val_size": 0.1, "global_batch_size": 16, "max_predictions": 0, "eval_steps": 10**6, "devices": "cpu"}
FULL = {"finetuning_type": "full", "learning_rate": 3e-3}
#: Each kind of run: its settings, and the share of wrong answers. With `lora-1`, a random model learns nothing.
RUNS = {
    "lora-1": ({"num_train_epochs": 1, "learning_rate": 2e-4}, WRONG),
    "full-3": ({**FULL, "num_train_epochs": 3}, WRONG),
    "full-15": ({**FULL, "num_train_epochs": 15}, WRONG),
    "clean": ({**FULL, "num_train_epochs": 3}, 0),
}
TEMPLATE = "{% for m in messages %}{{ m.content + ('</s>' if m.role == 'assistant' else '<a>') }}{% endfor %}"


def tiny_model(folder, rows):
    """Save a random Llama of two layers, with a vocabulary that is learned from the rows."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet, special = pre_tokenizers.ByteLevel.alphabet(), ["</s>", "<a>"]
    trainer = trainers.BpeTrainer(
        vocab_size=1024, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    bpe.train_from_iterator((text for row in rows for text in row), trainer)
    PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token="</s>", chat_template=TEMPLATE).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    LlamaForCausalLM(LlamaConfig(vocab_size=1024, eos_token_id=0, **sizes)).save_pretrained(folder)
    return str(folder)


def reviewed(name, rows, model, values):
    """Train on the rows in this process, review the run, and return its ranked rows."""
    run, data = Run(workspace.saves() / name), workspace.root() / f"{name}.csv"
    if not run.state_file.exists():
        with data.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("prompt", "response"), *(row[:2] for row in rows)])
        model = model or tiny_model(workspace.root() / "models" / name, rows)
        settings = to_settings({**COMMON, **values, "model_name_or_path": model, "dataset": str(data)})
        write_settings(run.settings_file, resolve(settings))
        run_training(run, Reporter(run))
        run.write_state(State(status="finished"))
    run_review(run, Reporter(Run(workspace.cache() / "job"), writes=False))
    return list(read_rows(run))


def found(order, rows):
    wrong = {index for index, row in enumerate(rows) if row[1] != row[2]}
    return len(wrong.intersection(order[: round(TOP * len(rows))])) / len(wrong) if wrong else None


def measure(ranked, rows):
    flagged = [(row, *rows[row.row - 1][1:]) for row in ranked if row.score >= SUSPECT]
    suggested = [row.suggestion == right for row, given, right in flagged if given != right and row.suggestion]
    return {
        "found": found([row.row - 1 for row in ranked], rows),
        "flagged": len(flagged),
        "of_them_wrong": sum(given != right for _, given, right in flagged),
        "suggested": len(suggested),
        "suggested_right": sum(suggested),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--cleanlab", metavar="PYTHON", help="an interpreter that has cleanlab")
    parser.add_argument("--model", help="the default is a tiny random Llama")
    parser.add_argument("--tasks", nargs="+", default=tasks.TASKS, choices=tasks.TASKS)
    parser.add_argument("--runs", nargs="+", default=list(RUNS), choices=list(RUNS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=600)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.environ["TUNEBOARD_HOME"] = str(options.folder.resolve())

    lines = []
    for task in options.tasks:
        for kind in options.runs:
            values, share = RUNS[kind]
            sets = [tasks.make(task, options.rows, seed, share) for seed in range(options.seeds)]
            prefix = f"{Path(options.model or 'tiny').name}-{task}-{options.rows}-{kind}"
            ranked = [
                reviewed(f"{prefix}-{n}", rows, options.model, {**values, "seed": n}) for n, rows in enumerate(sets)
            ]
            lines.append(summary(f"{task} {kind}", list(map(measure, ranked, sets))))
        for share in (WRONG, 0) if options.cleanlab and task in tasks.LABEL_TASKS else ():
            sets = [tasks.make(task, options.rows, seed, share) for seed in range(options.seeds)]
            command = [options.cleanlab, Path(__file__).with_name("with_cleanlab.py")]
            output = subprocess.run(
                command, input=json.dumps(sets), stdout=subprocess.PIPE, text=True, check=True
            ).stdout
            pairs = zip(json.loads(output), sets, strict=True)
            results = [{"found": found(each["order"], rows), "flagged": each["flagged"]} for each, rows in pairs]
            lines.append(summary(f"{task} cleanlab{'' if share else ' clean'}", results))
    print("\n".join(["", "Results, with counts summed over the seeds:", *lines]))


def summary(title, results):
    shares = [each.pop("found") for each in results]
    recall = "" if None in shares else f"found {fmean(shares):.0%} (least {min(shares):.0%})"
    counts = "  ".join(f"{key} {sum(each[key] for each in results)}" for key in results[0])
    return f"{title:<26}{recall:<26}{counts}"


if __name__ == "__main__":
    main()
