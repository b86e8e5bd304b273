"""transformers and peft with one sequence a pass, on the job in job.json."""

import time

import torch
from peer_run import JOB, report
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer
from workloads import messages

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def main():
    torch.backends.cuda.enable_cudnn_sdp(False)  # as Tuneboard does: it plans anew for every length
    half, lora = JOB["precision"] == "bf16", JOB["method"] == "lora"
    tokenizer = AutoTokenizer.from_pretrained(JOB["model"])
    model = AutoModelForCausalLM.from_pretrained(JOB["model"], dtype=torch.bfloat16 if half and lora else torch.float32)
    torch.manual_seed(42)
    if lora:
        model = get_peft_model(model, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
    trained = [parameter for parameter in model.to(DEVICE).train().parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=5e-5, weight_decay=0.0)
    answers = ("response", "rejected") if JOB["stage"] == "dpo" else ("response",)
    rows = [[encode(messages(row, answer), tokenizer) for answer in answers] for row in JOB["rows"]]
    steps = [rows[start : start + JOB["step_rows"]] for start in range(0, len(rows), JOB["step_rows"])]
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / len(steps))

    def log_prob(ids, labels):
        with torch.autocast(DEVICE, torch.bfloat16, enabled=half):
            return -model(
                input_ids=ids.to(DEVICE), labels=labels.to(DEVICE), num_items_in_batch=1, use_cache=False
            ).loss

    def pair_loss(chosen, rejected):
        with torch.no_grad(), model.disable_adapter():
            reference = log_prob(*chosen) - log_prob(*rejected)
        return -torch.nn.functional.logsigmoid(0.1 * (log_prob(*chosen) - log_prob(*rejected) - reference))

    started, losses = time.time(), []
    for step in steps:
        count = len(step) if len(answers) == 2 else sum(int((row[0][1] != -100).sum()) for row in step)
        total = torch.zeros((), device=DEVICE)
        for row in step:
            loss = (pair_loss(*row) if len(answers) == 2 else -log_prob(*row[0])) / count
            loss.backward()
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append((total.item(), time.time()))
    report(losses[-1][1] - started, losses[0][1], losses[-1][0])


def encode(turns, tokenizer):
    prompt = tokenizer.apply_chat_template(turns[:-1], add_generation_prompt=True)["input_ids"]
    ids = tokenizer.apply_chat_template(turns)["input_ids"]
    end = len(ids) - ids[::-1].index(tokenizer.eos_token_id)
    labels = [token if len(prompt) <= place < end else -100 for place, token in enumerate(ids)]
    return torch.tensor([ids]), torch.tensor([labels])


if __name__ == "__main__":
    main()
