"""What the trainers share: the job that each is given, and the result that it leaves. Both lie in the current folder.

A result has `steps`, each with its `seconds`, `loss` and `grad_norm`. It also has the number of `tokens`, the number
of `trainable` parameters, the `peak` memory, and when the first loss was known.
"""

import json
import re
import sys
import time
from pathlib import Path
from types import SimpleNamespace

LORA_RANK, LORA_ALPHA = 8, 16


def read_job():
    return SimpleNamespace(**json.loads(Path("job.json").read_bytes()))


def write_result(result):
    Path("result.json").write_text(json.dumps(result))


class Steps:
    """Times the steps, from when it is made."""

    def __init__(self):
        self._steps, self._first_loss_at, self._last = [], None, time.perf_counter()

    def add(self, loss, grad_norm):
        values = {"loss": float(loss), "grad_norm": float(grad_norm)}  # this waits for a GPU
        now = time.perf_counter()
        self._steps.append({"seconds": now - self._last, **values})
        self._first_loss_at, self._last = self._first_loss_at or time.time(), now

    def result(self, model):
        trainable = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
        return {"steps": self._steps, "first_loss_at": self._first_loss_at, "trainable": trainable, "peak": _peak()}


def _peak():
    import torch

    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated()
    if sys.platform == "linux":  # where `ru_maxrss` starts at the peak of the process that launched this one
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    from resource import RUSAGE_SELF, getrusage

    return getrusage(RUSAGE_SELF).ru_maxrss


def lora_config(job):
    """Return the adapter that Tuneboard trains by default, which leaves out a vision tower and its projector."""
    from peft import LoraConfig

    targets = r".*text_model\..*_proj" if job.name == "vision" else "all-linear"
    return None if job.name == "full" else LoraConfig(r=LORA_RANK, lora_alpha=LORA_ALPHA, target_modules=targets)


def load_model(job):
    """Load the base model with transformers. Weights that are trained are held in fp32."""
    import torch
    import transformers

    dtype = torch.bfloat16 if job.precision == "bf16" and job.name != "full" else torch.float32
    options = {"dtype": dtype, "device_map": {"": "cuda" if torch.cuda.is_available() else "cpu"}}
    if job.name == "qlora":
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
        )
    auto_class = transformers.AutoModelForImageTextToText if job.name == "vision" else transformers.AutoModelForCausalLM
    return auto_class.from_pretrained(job.model, **options)
