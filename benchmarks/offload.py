"""What each kind of offload saves and costs, on a Llama of 2.2 GB with random weights. See docs/scaling.md."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHAPE = {
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 36,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
}
#: Each offload is compared with the first case of its group.
GROUPS = {
    "LoRA": ({}, ["", "activations", "weights", "weights,activations,optimizer"]),
    "Top 12 layers": ({"finetuning_type": "freeze", "freeze_trainable_layers": 12}, ["", "optimizer"]),
}
_BARE = "import psutil, tuneboard.training.job; print(psutil.Process().memory_info().rss)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as scratch:  # a temporary folder elsewhere may be memory
        home = Path(scratch).resolve()
        os.environ["TUNEBOARD_HOME"] = str(home)
        weights = write_task(home)
        bare = 0 if torch.cuda.is_available() else int(subprocess.check_output([sys.executable, "-c", _BARE]))
        print(f"Weights {weights / 1e9:.2f} GB; the interpreter with its libraries {bare / 1e9:.2f} GB\n")
        print("| Trained | Offload | Peak above that, GB | Share of the weights | Time |\n|---|---|---|---|---|")
        for name in options.groups:
            settings, kinds = GROUPS[name]
            runs = [[train(home, {**settings, "offload": kind}) for kind in kinds] for _ in range(options.rounds)]
            for place, kind in enumerate(kinds):
                peak = statistics.median(turn[place]["peak_memory_bytes"] for turn in runs) - bare
                cost = statistics.median(turn[place]["train_seconds"] / turn[0]["train_seconds"] for turn in runs)
                assert abs(runs[0][place]["train_loss"] - runs[0][0]["train_loss"]) < 1e-3
                print(
                    f"| {name} | {kind or 'none'} | {peak / 1e9:.2f} | {peak / weights:.0%} | {cost:.2f} |", flush=True
                )


def write_task(home):
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(
            LlamaConfig(vocab_size=len(tokenizer), tie_word_embeddings=True, **SHAPE)
        )
    model.to_empty(device="cpu").tie_weights()
    for parameter in model.requires_grad_(False).parameters():
        parameter.uniform_(-0.03, 0.03) if parameter.ndim == 2 else parameter.fill_(1)
    for part in (tokenizer, model):
        part.save_pretrained(home / "model")
    chance, words = random.Random(0), ["red", "cat", "sings", "here", "today", "slowly"]
    rows = [
        {"prompt": " ".join(chance.choices(words, k=20)), "response": " ".join(chance.choices(words, k=90))}
        for _ in range(4)
    ]
    (home / "rows.json").write_text(json.dumps(rows))
    return (home / "model" / "model.safetensors").stat().st_size


def train(home, settings):
    task = {"model_name_or_path": "model", "dataset": home / "rows.json", "global_batch_size": 4, "max_steps": 2}
    flags = (
        f"{key}={value}" for key, value in {**task, **settings, "compute_type": "fp32", "output_dir": "run"}.items()
    )
    subprocess.run(
        [sys.executable, "-m", "tuneboard", "train", *flags, "overwrite_output_dir=true"],
        check=True,
        capture_output=True,
    )
    return json.loads((home / "run" / "train_results.json").read_bytes())


if __name__ == "__main__":
    main()
