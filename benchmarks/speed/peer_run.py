"""Runs in a peer's environment: one training by that peer, as job.json in the current folder describes it."""

import json
import sys
import time
from pathlib import Path

from workloads import messages

JOB = json.loads(Path("job.json").read_bytes())


def main():
    if JOB["peer"] == "unsloth":
        import unsloth  # noqa: F401 - it patches transformers, so it comes first
    import torch
    from transformers import TrainerCallback

    marks = {}

    class Clock(TrainerCallback):
        def on_train_begin(self, *_, **__):
            marks["begin"] = time.time()

        def on_log(self, *_, logs=None, **__):
            if "loss" in logs:
                marks.setdefault("first", time.time())
                marks.update(last=time.time(), loss=float(logs["loss"]))

    shared = {
        "output_dir": "out",
        "per_device_train_batch_size": JOB["batch"],
        "gradient_accumulation_steps": JOB["step_rows"] // JOB["batch"],
        "num_train_epochs": 1,
        "learning_rate": 5e-5,
        "lr_scheduler_type": "linear",
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "bf16": JOB["precision"] == "bf16",
        "use_cpu": not torch.cuda.is_available(),
    }
    (llamafactory if JOB["peer"] == "llamafactory" else trl)(shared, Clock())
    report(marks["last"] - marks["begin"], marks["first"], marks["loss"])


def report(seconds, first_loss_at, last_loss):
    import resource

    import torch

    rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peak = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else rss
    result = {"seconds": seconds, "first_loss_at": first_loss_at, "last_loss": last_loss, "peak": peak}
    Path("result.json").write_text(json.dumps(result))


def llamafactory(shared, clock):
    from llamafactory.train.tuner import run_exp

    pairs = JOB["stage"] == "dpo"
    answers = {"chosen": "response", "rejected": "rejected"} if pairs else {"response": "response"}
    columns = {
        "prompt": "prompt",
        "query": None,
        **answers,
        **({"system": "system"} if "system" in JOB["rows"][0] else {}),
    }
    Path("dataset_info.json").write_text(
        json.dumps({"rows": {"file_name": "rows.json", "ranking": pairs, "columns": columns}})
    )
    own = {
        "model_name_or_path": JOB["model"],
        "stage": JOB["stage"],
        "do_train": True,
        "finetuning_type": JOB["method"],
        "template": JOB["template"],
        "dataset": "rows",
        "dataset_dir": ".",
        "cutoff_len": JOB["cutoff"],
        "disable_shuffling": True,
        "disable_gradient_checkpointing": not JOB["checkpointing"],
    }
    if JOB["packing"]:
        own.update(packing=True, neat_packing=True, cutoff_len=1024)
    run_exp({**shared, **own}, [clock])


def trl(shared, clock):
    import torch
    import trl
    from datasets import Dataset
    from peft import LoraConfig

    options = {**shared, "max_length": JOB["cutoff"], "gradient_checkpointing": JOB["checkpointing"]}
    options.update(train_sampling_strategy="sequential", use_liger_kernel=JOB["peer"] == "liger")
    lora = LoraConfig(r=8, lora_alpha=16, target_modules="all-linear") if JOB["method"] == "lora" else None
    model = JOB["model"]
    if JOB["peer"] == "unsloth":
        from unsloth import FastLanguageModel

        model, _ = FastLanguageModel.from_pretrained(model, JOB["cutoff"], load_in_4bit=False, full_finetuning=not lora)
        if lora:
            model = FastLanguageModel.get_peft_model(model, r=8, lora_alpha=16, use_gradient_checkpointing=False)
        lora = None
    else:
        half = JOB["precision"] == "bf16" and lora
        options["model_init_kwargs"] = {"dtype": torch.bfloat16 if half else torch.float32}
    answers = {"chosen": "response", "rejected": "rejected"} if JOB["stage"] == "dpo" else {"completion": "response"}
    rows = [
        {"prompt": messages(row)[:-1], **{key: messages(row, answer)[-1:] for key, answer in answers.items()}}
        for row in JOB["rows"]
    ]
    trainer, config = (trl.DPOTrainer, trl.DPOConfig) if JOB["stage"] == "dpo" else (trl.SFTTrainer, trl.SFTConfig)
    trainer(
        model, args=config(**options), train_dataset=Dataset.from_list(rows), peft_config=lora, callbacks=[clock]
    ).train()


if __name__ == "__main__":
    main()
