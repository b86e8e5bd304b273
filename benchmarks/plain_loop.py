"""The loop that Tuneboard is measured against: transformers and peft, one row a pass, 16 rows a step."""

import argparse
import json
import time
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--step-rows", type=int, required=True)
    parser.add_argument("--precision", choices=["bf16", "fp32"], required=True)
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cuda.enable_cudnn_sdp(False)  # as Tuneboard does: it plans anew for every length
    half = options.precision == "bf16"
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.bfloat16 if half else torch.float32)
    torch.manual_seed(42)
    model = get_peft_model(model, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")).to(device).train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=5e-5, weight_decay=0.0)
    rows = [encode(row, tokenizer) for row in json.loads(options.data.read_bytes())[: options.rows]]
    steps = [rows[start : start + options.step_rows] for start in range(0, len(rows), options.step_rows)]
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / len(steps))

    losses = []
    started = time.perf_counter()
    for step in steps:
        count = sum(int((labels != -100).sum()) for _, labels in step)
        total = torch.zeros((), device=device)
        for ids, labels in step:
            with torch.autocast(device, torch.bfloat16, enabled=half):
                inputs = {"input_ids": ids.to(device), "labels": labels.to(device)}
                loss = model(**inputs, num_items_in_batch=count, use_cache=False).loss
            loss.backward()
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(total.item())
    seconds = time.perf_counter() - started
    print(json.dumps({"seconds": seconds, "tokens": sum(ids.numel() for ids, _ in rows), "last_loss": losses[-1]}))


def encode(row, tokenizer):
    question = [{"role": "user", "content": "\n".join(filter(None, [row["instruction"], row.get("input")]))}]
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True)["input_ids"]
    ids = tokenizer.apply_chat_template([*question, {"role": "assistant", "content": row["output"]}])["input_ids"]
    end = len(ids) - ids[::-1].index(tokenizer.eos_token_id)
    labels = [token if len(prompt) <= place < end else -100 for place, token in enumerate(ids)]
    return torch.tensor([ids]), torch.tensor([labels])


if __name__ == "__main__":
    main()
