"""The plain twin of each stage: the papers' formulas over padded batches, through transformers' own forward."""

import copy
import random

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from tests.support import plain, tiny


def pairs(count):
    chance = random.Random(1)
    rows = []
    for chat in tiny.chats(count):
        *context, chosen = chat["messages"]
        # Some start like the chosen answer, so that a shared prefix reaches into the trained tokens.
        prefix = chosen["content"].split()[: chance.choice([0, 3])]
        rejected = " ".join([*prefix, *chance.choices(tiny.WORDS, k=chance.randint(1, 9)), "no"])
        rows.append({"messages": context, "chosen": chosen["content"], "rejected": rejected})
    return rows


def feedback(count):
    return [{**chat, "kto_tag": number % 5 < 3} for number, chat in enumerate(tiny.chats(count))]


def said(text):
    return {"role": "assistant", "content": text}


def encode(context, answer, tokenizer):
    ids, labels = plain.encode([*context, said(answer)], tokenizer)
    before = len(plain.encode(context, tokenizer)[0])
    return ids, [-100] * before + labels[before:]


def log_probs(model, tokenizer, asked, whole=10**9, alpha=1):
    """Return the summed and the mean log-probability of each answer, from (context, answer) pairs.

    The tokens after the first `whole` of an answer count `alpha` times.
    """
    batch = plain.pad([encode(*own, tokenizer) for own in asked], model.device)
    labels = batch.pop("labels")[:, 1:]
    each = model(**batch).logits[:, :-1].log_softmax(-1).gather(2, labels.clamp(min=0)[..., None])[..., 0]
    each = torch.where((labels != -100).cumsum(1) > whole, alpha * each, each)
    total = (each * (labels != -100)).sum(1)
    return total, total / (labels != -100).sum(1)


def sides(rows):
    return [[(row["messages"], row[side]) for row in rows] for side in ("chosen", "rejected")]


def dpo(model, reference, tokenizer, rows, _, settings):
    lengths = [[sum(label != -100 for label in encode(*own, tokenizer)[1]) for own in side] for side in sides(rows)]
    weighting = torch.tensor(lengths, device=model.device).amin(0)[:, None], settings.get("ld_alpha", 1)
    (won, won_mean), (lost, lost_mean) = (log_probs(model, tokenizer, own, *weighting) for own in sides(rows))
    with torch.no_grad():
        (was_won, was_won_mean), (was_lost, was_lost_mean) = (log_probs(reference, tokenizer, s) for s in sides(rows))
    kind, beta = settings.get("pref_loss", "sigmoid"), settings.get("pref_beta", 0.1)
    margin = beta * (won - was_won) - beta * (lost - was_lost)
    if kind == "sigmoid":
        noise = settings.get("dpo_label_smoothing", 0)
        losses = -(1 - noise) * margin.sigmoid().log() - noise * (1 - margin.sigmoid()).log()
    elif kind == "hinge":
        losses = (1 - margin).clamp(min=0)
    elif kind == "ipo":
        margin = beta * (won_mean - was_won_mean - lost_mean + was_lost_mean)
        losses = (margin / beta - 0.5 / beta) ** 2
    elif kind == "simpo":
        margin = beta * won_mean - beta * lost_mean
        losses = -(margin - settings.get("simpo_gamma", 0.5)).sigmoid().log()
    else:
        margin = beta * won_mean - beta * lost_mean
        odds = [mean.exp() / (1 - mean.exp()) for mean in (won_mean, lost_mean)]
        losses = -won_mean - beta * (odds[0] / odds[1]).log().sigmoid().log()
    loss = (losses - settings.get("pref_ftx", 0) * won_mean).mean()
    return {"loss": loss, "reward_margin": margin.mean(), "sft_loss": -won_mean.mean()}


def kto(model, reference, tokenizer, rows, rows_before, settings):
    own, crossed = (
        [(row["messages"][:-1], other["messages"][-1]["content"]) for row, other in zip(rows, others, strict=True)]
        for others in (rows, rows_before)
    )
    total, mean = log_probs(model, tokenizer, own)
    with torch.no_grad():
        was = log_probs(reference, tokenizer, own)[0]
        kl = (log_probs(model, tokenizer, crossed)[0] - log_probs(reference, tokenizer, crossed)[0]).mean().clamp(min=0)
    beta, losses = settings.get("pref_beta", 0.1), []
    for row, ratio, per_token in zip(rows, total - was, mean, strict=True):
        if row["kto_tag"]:
            loss = settings.get("kto_chosen_weight", 1) * (1 - (beta * (ratio - kl)).sigmoid())
            losses.append(loss - settings.get("pref_ftx", 0) * per_token)
        else:
            losses.append(settings.get("kto_rejected_weight", 1) * (1 - (beta * (kl - ratio)).sigmoid()))
    return {"loss": torch.stack(losses).mean(), "kl": kl}


def rewards(model, tokenizer, asked):
    """Compute rewards as a user of the saved model would."""
    texts = [tokenizer.apply_chat_template([*context, said(answer)], tokenize=False) for context, answer in asked]
    return torch.cat([model(**tokenizer(text, return_tensors="pt").to(model.device)).logits[0] for text in texts])


def rm(model, _, tokenizer, rows, __, ___):
    won, lost = (rewards(model, tokenizer, own) for own in sides(rows))
    loss = -(won - lost).sigmoid().log().mean()
    return {"loss": loss, "reward_chosen": won.mean(), "pair_accuracy": (won > lost).float().mean()}


def load_classifier(folder):
    return AutoModelForSequenceClassification.from_pretrained(folder, num_labels=1, attn_implementation="eager")


def weights(run):
    paths = list(run.path.glob("*model*.safetensors"))
    assert paths
    return {name: tensor.clone() for path in paths for name, tensor in load_file(path).items()}


def train(settings, rows, device="cpu"):
    """Run unshuffled SGD at a constant rate. Return the model, and each step's metrics."""
    name, stage = settings["model_name_or_path"], settings["stage"]
    tokenizer, model = AutoTokenizer.from_pretrained(name), (load_classifier if stage == "rm" else plain.load)(name)
    reference = (plain.load(settings["ref_model"]) if "ref_model" in settings else copy.deepcopy(model)).to(device)
    if settings.get("finetuning_type", "lora") == "lora":
        torch.manual_seed(42)
        task = "SEQ_CLS" if stage == "rm" else "CAUSAL_LM"
        model = get_peft_model(model, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type=task))
    trained = [parameter for parameter in model.to(device).parameters() if parameter.requires_grad]
    optimizer = torch.optim.SGD(trained, settings["learning_rate"])
    size, log = settings["global_batch_size"], {}
    starts = range(0, len(rows), size)
    for step in range(settings["max_steps"]):
        start = starts[step % len(starts)]
        own = slice(start, start + size)
        before = [rows[-1], *rows[:-1]][own]
        measures = {"dpo": dpo, "kto": kto, "rm": rm}[stage](model, reference, tokenizer, rows[own], before, settings)
        measures["loss"].backward()
        measures["grad_norm"] = torch.nn.utils.clip_grad_norm_(trained, 1.0)
        for key, value in measures.items():
            log.setdefault(key, []).append(value.item())
        optimizer.step()
        optimizer.zero_grad()
    return model.cpu(), log
