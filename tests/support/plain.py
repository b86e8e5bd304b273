"""The plain twin of training: padded batches through transformers' own forward and loss, with torch's optimizers."""

import json
import re

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, get_scheduler


def encode(messages, tokenizer):
    """Return the ids and labels in ChatML, encoded a piece at a time and so independently of Tuneboard's renderer."""
    ids, labels = [], []
    for turn in messages:
        pieces = [(f"<|im_start|>{turn['role']}\n", False), (f"{turn['content']}<|im_end|>", True), ("\n", False)]
        for text, is_content in pieces:
            piece = tokenizer(text, add_special_tokens=False)["input_ids"]
            ids += piece
            labels += piece if is_content and turn["role"] == "assistant" else [-100] * len(piece)
    return ids, labels


def pad(rows, device="cpu"):
    width = max(len(ids) for ids, _ in rows)
    return {
        "input_ids": torch.tensor([ids + [0] * (width - len(ids)) for ids, _ in rows], device=device),
        "attention_mask": torch.tensor([[1] * len(ids) + [0] * (width - len(ids)) for ids, _ in rows], device=device),
        "labels": torch.tensor([labels + [-100] * (width - len(labels)) for _, labels in rows], device=device),
    }


def read_rows(model_folder, data_file):
    tokenizer = AutoTokenizer.from_pretrained(model_folder)
    return [encode(json.loads(line)["messages"], tokenizer) for line in data_file.read_text().splitlines()]


def load(model_folder, adapter=None):
    model = AutoModelForCausalLM.from_pretrained(model_folder, dtype=torch.float32, attn_implementation="eager")
    return PeftModel.from_pretrained(model, adapter).eval() if adapter else model


def _depth(name, layers):
    """Return how many layers below the head a parameter lies, by Llama's names."""
    block = re.search(r"layers\.(\d+)\.", name)
    if block:
        return layers - int(block[1])
    return layers + 1 if "embed_tokens" in name else 0


def train(settings, data_file, device="cpu", loss_of=None):
    """Train without shuffling. Return the model, and each step's loss, gradient norm and rate, and each row's loss.

    `loss_of` takes a batch and its logits, and stands in for the model's own loss.
    """
    model = load(settings["model_name_or_path"])
    if settings.get("finetuning_type", "lora") == "lora":
        torch.manual_seed(42)
        extra = settings["additional_target"].split(",") if "additional_target" in settings else None
        config = LoraConfig(
            r=8, lora_alpha=16, target_modules="all-linear", modules_to_save=extra, task_type="CAUSAL_LM"
        )
        model = get_peft_model(model, config)
    model.to(device).train()
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    layers, decay = model.config.num_hidden_layers, settings.get("layer_decay", 1)
    groups = [
        {
            "params": [parameter],
            "weight_decay": 0 if "norm" in name or name.endswith("bias") else settings.get("weight_decay", 0),
            "lr": settings["learning_rate"] * decay ** _depth(name, layers),
        }
        for name, parameter in reversed(trained.items())
    ]
    optimizer = (torch.optim.SGD if settings.get("optim") == "sgd" else torch.optim.AdamW)(
        groups, settings["learning_rate"]
    )
    steps, size = settings["max_steps"], settings["global_batch_size"]
    schedule = get_scheduler(
        settings.get("lr_scheduler_type", "linear"), optimizer, settings.get("warmup_steps", 0), steps
    )

    rows = read_rows(settings["model_name_or_path"], data_file)
    epoch = [rows[start : start + size] for start in range(0, len(rows), size)]
    log = {"loss": [], "grad_norm": [], "lr": []}
    row_losses = []
    for step in range(steps):
        batch = pad(epoch[step % len(epoch)], device)
        output = model(**batch, use_cache=False)
        loss, logits = output.loss, output.logits.detach()[:, :-1].mT
        if loss_of:
            loss = loss_of(batch, output.logits)
        row_losses += (
            torch.nn.functional.cross_entropy(logits, batch["labels"][:, 1:], reduction="none").sum(1).tolist()
        )
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(trained.values(), settings.get("max_grad_norm", 1.0) or float("inf"))
        for key, value in zip(
            log,
            (loss.item(), norm.item(), schedule.get_last_lr()[0] / decay ** _depth(list(trained)[-1], layers)),
            strict=True,
        ):
            log[key].append(value)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return model.cpu().eval(), {**log, "row_losses": row_losses}
