"""Counts a training step's costs on a GPU without one, for Tuneboard and a plain loop. See docs/performance.md."""

import argparse
import json
import os
import random
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[2]))
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the counts are the same on a machine that has a real one

from tuneboard.importing import import_bitsandbytes_offline

import_bitsandbytes_offline()

# ruff: noqa: E402
import random_models
import torch
import transformers
from peft import LoraConfig, get_peft_model
from pretend_gpu import CUDA, pretend_gpu

from tests.support.running import recorded
from tuneboard.distributed.context import DistContext
from tuneboard.runs.progress import Reporter
from tuneboard.training.job import run_training
from tuneboard.training.loop import Trainer

#: Each workload's family, and its settings.
WORKLOADS = {
    "lora": ("llama", {}),
    "qlora": ("llama", {"quantization_bit": 4}),
    "full": ("llama", {"finetuning_type": "full"}),
    "moe": ("moe", {}),
    "gemma": ("gemma", {}),
    "hybrid": ("hybrid", {}),
}
#: The rows are all as long, so the plain loop takes a step in one batch and pays for no padding.
_STEP_ROWS, _PROMPT_WORDS, _RESPONSE_WORDS = 4, 24, 94
#: The second step is counted, because the first also creates the optimizer's state.
_COUNTED_STEP = 2


class _Counted(Exception):
    """Ends a run that has been counted."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--where", nargs="+", choices=["tuneboard", "plain"], default=[], help="list their sources")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()

    results = {}
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        folder = Path(scratch)
        os.environ["TUNEBOARD_HOME"] = scratch
        rows, ids, labels = _rows()
        (folder / "rows.json").write_text(json.dumps(rows))
        for family in {WORKLOADS[name][0] for name in options.workloads}:
            random_models.save(folder / family, family, random_models.SIZES["tiny"], torch.bfloat16)
        with pretend_gpu() as gpu:
            # The plain loop goes first, since Tuneboard wraps some of transformers' functions for good.
            for name in options.workloads:
                results[name] = {"plain": _count_plain(gpu, folder, ids, labels, *WORKLOADS[name])}
            for name in options.workloads:
                results[name]["tuneboard"] = _count_tuneboard(gpu, folder, name, *WORKLOADS[name])

    tokens = ids[:_STEP_ROWS].numel()
    figures = {
        name: {side: _figures(counts, tokens) for side, counts in by_side.items()} for name, by_side in results.items()
    }
    if options.json:
        options.json.write_text(json.dumps(figures))
    for name, by_side in results.items():
        for side in options.where:
            _print_sources(f"{name}, {side}", by_side[side], tokens)
    _print_table(figures, tokens)


def _rows():
    """Return the rows of three steps, and their ids and labels."""
    chance, tokenizer = random.Random(0), random_models.make_tokenizer()

    def turn(role, words):
        return {"role": role, "content": " ".join(chance.choices(random_models.WORDS, k=words))}

    chats = [[turn("user", _PROMPT_WORDS), turn("assistant", _RESPONSE_WORDS)] for _ in range(3 * _STEP_ROWS)]
    ids = torch.tensor(tokenizer.apply_chat_template(chats)["input_ids"])[:, :-1]  # without the last line break
    labels = ids.clone()
    labels[:, : -_RESPONSE_WORDS - 1] = -100
    return [{"messages": chat} for chat in chats], ids, labels


def _count_tuneboard(gpu, folder, name, family, settings):
    """Count a step of a whole run on default settings, with its logging."""
    values = {"model_name_or_path": str(folder / family), "dataset": str(folder / "rows.json"), **settings}
    run = recorded(name, "cuda", compute_type="bf16", global_batch_size=_STEP_ROWS, num_train_epochs=1, **values)
    step, found = Trainer._step_validate_and_save, []

    def counted_step(trainer):
        with gpu.counting() as counts:
            step(trainer)
        found.append(counts)
        if len(found) == _COUNTED_STEP:
            raise _Counted

    with patch.object(Trainer, "_step_validate_and_save", counted_step), suppress(_Counted):
        run_training(run, Reporter(run), DistContext(CUDA))
    return found[-1]


def _count_plain(gpu, folder, ids, labels, family, settings):
    is_full = settings.get("finetuning_type") == "full"
    options = {"dtype": torch.float32 if is_full else torch.bfloat16, "device_map": {"": CUDA}}
    if "quantization_bit" in settings:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=torch.bfloat16,
        )
    model = transformers.AutoModelForCausalLM.from_pretrained(folder / family, **options)
    if not is_full:
        model = get_peft_model(model, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
    trained = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=5e-5, fused=True)
    for step in range(_COUNTED_STEP):
        with gpu.counting() as counts:
            batch = [values.split(_STEP_ROWS)[step].to(CUDA, non_blocking=True) for values in (ids, labels)]
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(input_ids=batch[0], labels=batch[1], use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
    return counts


def _figures(counts, tokens):
    return {
        "saved_bytes": round(counts.saved.total() / tokens),
        "operations": counts.operations.total(),
        "syncs": counts.syncs.total(),
    }


def _print_sources(title, counts, tokens):
    print(f"\n{title}\n  Syncs:")
    for source, times in counts.syncs.most_common():
        print(f"  {times:8} {source}")
    print("  Most saved bytes a token:")
    for source, size in counts.saved.most_common(14):
        print(f"  {size / tokens:8,.0f} {source}")
    print("  Most operations:", ", ".join(f"{name} {times}" for name, times in counts.operations.most_common(14)))


def _print_table(figures, tokens):
    print(f"\nOne step of {tokens} tokens in bf16. Each cell gives Tuneboard's figure, then the plain loop's.\n")
    print("| Workload | Saved bytes a token | Operations a step | Host syncs a step |\n|---|---|---|---|")
    for name, by_side in figures.items():
        pairs = zip(by_side["tuneboard"].values(), by_side["plain"].values(), strict=True)
        saved, operations, syncs = pairs
        cells = [f"{own:,}; {plain:,} ({own / plain:.0%})" for own, plain in (saved, operations)]
        print(f"| {name} | {' | '.join(cells)} | {syncs[0]}; {syncs[1]} |")


if __name__ == "__main__":
    main()
