"""One training by Tuneboard. Only the model, the rows and what is to be learned are set."""

import json
import math
import sys
import time
from pathlib import Path

from safetensors import safe_open


def launch(job, folder, start):
    """Have `start` run the command as a user does. Return its exit code, and when its first loss appeared."""
    log = folder / "run" / "trainer_log.jsonl"
    words = (f"{key}={value}" for key, value in _settings(job, folder).items())
    process = start([sys.executable, "-m", "tuneboard", "train", *words])
    while process.poll() is None and not (log.exists() and log.stat().st_size):
        time.sleep(0.05)
    first_loss_at = time.time()
    return process.wait(), first_loss_at


def train(job):
    """Do in this process what the command's worker does."""
    from tuneboard.compat.settings import to_settings
    from tuneboard.config.resolve import resolve
    from tuneboard.config.yaml_files import write_settings
    from tuneboard.runs.progress import Reporter
    from tuneboard.runs.run import Run
    from tuneboard.training.job import run_training

    run = Run(Path.cwd() / "run")
    write_settings(run.settings_file, resolve(to_settings(_settings(job, Path.cwd()))))
    run_training(run, Reporter(run))
    return read_result(Path.cwd())


def _settings(job, folder):
    columns = {"chosen": "response", "rejected": "rejected"} if job.name == "dpo" else {"response": "response"}
    columns.update({key: key for key in ("prompt", "system", "images") if key in job.rows[0]})
    return {
        "model_name_or_path": job.model,
        "dataset": str(folder / "rows.json"),
        "columns": json.dumps(columns),
        "stage": "dpo" if job.name == "dpo" else "sft",
        "finetuning_type": "full" if job.name == "full" else "lora",
        **({"quantization_bit": 4} if job.name == "qlora" else {}),
        **({"share_prefixes": False} if job.unshared else {}),
        "cutoff_len": job.cutoff,
        "global_batch_size": job.step_rows,
        "learning_rate": job.learning_rate,
        "num_train_epochs": 1,
        "disable_shuffling": True,
        "logging_steps": 1,
        "compute_type": job.precision,
        "output_dir": str(folder / "run"),
    }


def read_result(folder):
    run = folder / "run"
    results = json.loads((run / "train_results.json").read_bytes())
    lines = [json.loads(line) for line in (run / "trainer_log.jsonl").read_text().splitlines()]
    # The other sides run DPO's reference model inside their steps.
    reference = results["reference_seconds"] / len(lines)
    starts = [0.0, *(line["train_seconds"] for line in lines)]
    steps = [
        {"seconds": line["train_seconds"] - start + reference, "loss": line["loss"], "grad_norm": line["grad_norm"]}
        for line, start in zip(lines, starts, strict=False)
    ]
    trainable = 0
    for path in run.glob("*model*.safetensors"):
        with safe_open(path, "numpy") as weights:
            trainable += sum(math.prod(weights.get_slice(name).get_shape()) for name in weights.keys())  # noqa: SIM118
    return {
        "steps": steps,
        "tokens": results["total_tokens"],
        "trainable": trainable,
        "peak": results["peak_memory_bytes"],
    }
