"""How much of the best held-out improvement of a five-point sweep `learning_rate: auto` gains, and at what cost.

python benchmarks/learning_rate.py --instructions alpaca_en_demo.json --documents c4_demo.jsonl [--model NAME]

Each of three tasks is trained with LoRA and in full, at five rates and at `auto`: 36 runs, all in this process. The
improvement is the held-out loss of the base model minus that of the tuned one. So that one CPU core can do this, rows
are short, and the model's vocabulary is cut to the tokens of the task.
"""

import argparse
import contextlib
import io
import json
import os
import tempfile
import time
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

import tuneboard.example
from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.config.resolve import resolve
from tuneboard.config.yaml_files import write_settings
from tuneboard.runs import logs
from tuneboard.runs.chosen_rate import ChosenRate
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run
from tuneboard.training.job import run_training

#: Half a decade apart. The table says so if the best rate is at an end.
SWEEPS = {"lora": (1e-4, 3e-4, 1e-3, 3e-3, 1e-2), "full": (1e-5, 3e-5, 1e-4, 3e-4, 1e-3)}
#: The page's schedule.
TRAINING = {"lr_scheduler_type": "cosine", "warmup_ratio": 0.05, "max_predictions": 0, "save_only_model": True}
TEMPLATE = "{% for m in messages %}{{ m['content'] + (eos_token if m['role'] == 'assistant' else '\n') }}{% endfor %}"
HELD_OUT_ROWS = 150


def read_rows(path: Path) -> list[dict[str, str]]:
    text = path.read_text(encoding="utf-8")
    return json.loads(text) if path.suffix == ".json" else [json.loads(line) for line in text.splitlines()]


def first_words(text: str, count: int) -> str:
    return " ".join(text.split()[:count])


def make_tasks(instructions: Path, documents: Path) -> dict[str, tuple[list[dict[str, str]], list[dict[str, str]]]]:
    """Return each task's training rows and held-out rows."""
    example = Path(tuneboard.example.__file__).parent
    sums, held_out_sums = (
        [{"instruction": row["question"], "output": row["answer"]} for row in read_rows(example / f"{name}.jsonl")]
        for name in ("arithmetic", "arithmetic_held_out")
    )
    answers = [
        {"instruction": first_words(row["instruction"], 12), "output": first_words(row["output"], 10)}
        for row in read_rows(instructions)
    ]
    # Three passages of each document. The held-out ones come from other documents.
    passages = [
        {"text": " ".join(row["text"].split()[at : at + 10])} for row in read_rows(documents) for at in (0, 10, 20)
    ]
    return {
        "arithmetic": (sums, held_out_sums),
        "instructions": (answers[HELD_OUT_ROWS:], answers[:HELD_OUT_ROWS]),
        "web": ([row for row in passages[HELD_OUT_ROWS:] if row["text"]], passages[:HELD_OUT_ROWS]),
    }


def save_cut_model(name: str, texts: list[str], folder: Path) -> None:
    """Save the model with only the tokens that the texts use, and those from which BPE merges them."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    stored = json.loads(tokenizer.backend_tokenizer.to_str())
    bpe = stored["model"]
    used = {tokenizer.eos_token, *(token for text in texts for token in tokenizer.tokenize(text))} & set(bpe["vocab"])
    kept = used | {token for token in bpe["vocab"] if len(token) == 1}
    for left, right in reversed(bpe["merges"]):
        if left + right in kept:
            kept |= {left, right}
    old_ids = sorted(bpe["vocab"][token] for token in kept)
    bpe["vocab"] = {token: new for new, token in enumerate(sorted(kept, key=bpe["vocab"].get))}
    bpe["merges"] = [pair for pair in bpe["merges"] if {*pair, "".join(pair)} <= kept]
    stored |= {"added_tokens": [], "post_processor": None}
    end = tokenizer.eos_token
    cut = Tokenizer.from_str(json.dumps(stored))
    PreTrainedTokenizerFast(tokenizer_object=cut, eos_token=end, chat_template=TEMPLATE).save_pretrained(folder)

    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    for weight in {model.get_input_embeddings().weight, model.get_output_embeddings().weight}:
        weight.data = weight.data[old_ids]
    model.config.vocab_size = len(old_ids)
    for config in (model.config, model.generation_config):
        config.bos_token_id = config.eos_token_id = config.pad_token_id = bpe["vocab"][end]
    model.save_pretrained(folder)


def prepare(model: str, train: list[dict[str, str]], held_out: list[dict[str, str]], folder: Path) -> dict[str, object]:
    """Write a task's model and rows, and return the settings that name them."""
    save_cut_model(model, [text for row in train + held_out for text in row.values()], folder / "model")
    for name, rows in (("train", train), ("held_out", held_out)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return {
        "model_name_or_path": str(folder / "model"),
        "dataset": str(folder / "train.jsonl"),
        "eval_dataset": str(folder / "held_out.jsonl"),
        "stage": "pt" if "text" in train[0] else "sft",
    }


def train(values: dict[str, object], folder: Path) -> tuple[dict[str, float], ChosenRate | None]:
    """Return the last line of a run's log, which has its held-out loss, and what `auto` became."""
    run = Run(folder)
    write_settings(run.settings_file, resolve(to_settings(values)))
    with contextlib.redirect_stdout(io.StringIO()):
        run_training(run, Reporter(run))
    last_line, chosen = list(logs.read_lines(run.step_log))[-1], ChosenRate.read(run)
    files.remove(folder)
    return last_line, chosen


def compare(values: dict[str, object], rates: tuple[float, ...], folder: Path) -> str:
    """Train at each rate and at `auto`, and return the cells of a row of the table."""
    base_loss = train({**values, "learning_rate": 0, "max_steps": 1}, folder)[0]["eval_loss"]
    gains = {rate: base_loss - train({**values, "learning_rate": rate}, folder)[0]["eval_loss"] for rate in rates}
    last_line, chosen = train({**values, "learning_rate": "auto"}, folder)
    gain, best = base_loss - last_line["eval_loss"], max(gains, key=gains.__getitem__)
    cells = [
        ", ".join(f"{each:.3f}" for each in gains.values()),
        f"{best:g}" + (" (at an end)" if best in (rates[0], rates[-1]) else ""),
        f"{chosen.learning_rate:g}",
        f"{gain:.3f}",
        f"{gain / gains[best]:.1%}",
        f"{chosen.trial_seconds / last_line['train_seconds']:.1%}",
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--instructions", type=Path, required=True, help="rows with instruction and output")
    parser.add_argument("--documents", type=Path, required=True, help="rows with text")
    parser.add_argument("--model", default="EleutherAI/pythia-14m", help="one with a byte-level BPE tokenizer")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--task", help="only this one")
    parser.add_argument("--method", choices=SWEEPS, help="only this one")
    parser.add_argument("--cpu_time", action="store_true", help="time by this process's CPU clock, on a busy machine")
    options = parser.parse_args()
    if options.cpu_time:
        time.perf_counter = time.process_time  # Runs time their trials and their steps by it.
    common = {"max_steps": options.steps, "eval_steps": options.steps, "global_batch_size": options.batch}

    print("| Task | Method | Improvement at each rate | Best rate | `auto` | Its improvement | Share | Added time |")
    print("|---" * 8 + "|")
    for task, rows in make_tasks(options.instructions, options.documents).items():
        if options.task not in (None, task):
            continue
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TUNEBOARD_HOME"] = folder
            values = {**TRAINING, **common, "seed": options.seed, **prepare(options.model, *rows, Path(folder))}
            for method in [options.method] if options.method else SWEEPS:
                cells = compare({**values, "finetuning_type": method}, SWEEPS[method], Path(folder, "run"))
                print(f"| {task} | {method} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
