"""Trains a tiny random model in each way of running and compares it with a plain padded loop, for `doctor --verify`."""

import json
import os
import random
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig

from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import resolve
from tuneboard.config.schema import Settings
from tuneboard.config.yaml_files import write_settings
from tuneboard.data.prepare import prepare_data
from tuneboard.data.tokens import IGNORED, Tokens
from tuneboard.distributed.context import DistContext
from tuneboard.doctor.processes import together
from tuneboard.model.loading import load_for_training
from tuneboard.objectives import objective_for
from tuneboard.runs import logs
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run
from tuneboard.training.job import run_training

_WORDS = [f"w{number}" for number in range(126)]
_ROWS, _STEPS = 5, 3
#: A check that takes longer than this has hung.
SECONDS = 300
_SIZES = {
    "vocab_size": 128,
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "initializer_range": 0.1,
}
#: One for each kind of layer with a fast path. Every token goes to all experts, so that rounding changes no routing.
_ARCHITECTURES: dict[str, dict[str, Any]] = {
    "llama": {},
    "gpt_oss": {"num_local_experts": 2, "num_experts_per_tok": 2, "sliding_window": 16},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        "initializer_range": 0.03,  # Larger weights make its gates amplify rounding errors.
        **dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim"], 32),
        **dict.fromkeys(["linear_num_key_heads", "linear_num_value_heads"], 2),
    },
}


def paths(processes: int) -> Iterator[dict[str, Any]]:
    """Yield the settings of each way of running that is verified. The model is a Llama, or the `architecture`."""
    yield {"backend": "single"}
    yield {"backend": "single", "finetuning_type": "lora", "offload": "optimizer,weights,activations"}
    yield {"backend": "single", "layout": "padded"}
    lora = {"backend": "single", "finetuning_type": "lora"}
    yield {**lora, "share_prefixes": False, "gradient_checkpointing": True}
    yield from ({**lora, "architecture": name} for name in _ARCHITECTURES if name != "llama")
    yield {**lora, "quantization_bit": 4}
    yield {**lora, "quantization_bit": 8}
    several = {"num_processes": processes}
    yield {"backend": "ddp", **several}
    yield {"backend": "fsdp2", **several}
    yield {"backend": "fsdp2", **several, "offload": "optimizer"}
    yield {"backend": "deepspeed", **several, "zero_stage": 2}
    yield {"backend": "deepspeed", **several, "zero_stage": 3, "offload": "optimizer,weights"}
    yield {"backend": "megatron", **several, "tensor_model_parallel_size": 2 - processes % 2}


def tolerance(precision: str, path: dict[str, Any]) -> float:
    """Return the largest relative difference in a loss or a gradient norm that still counts as agreement."""
    # 8-bit layers also round their inputs, by scales that depend on the micro-batch.
    return 1e-3 if precision == "fp32" and path.get("quantization_bit") != 8 else 0.05


def write_tasks(folder: Path) -> dict[str, dict[str, Any]]:
    """Write a tiny model of each architecture, and return for each the settings that train it."""
    configs = {name: AutoConfig.for_model(name, **_SIZES | own) for name, own in _ARCHITECTURES.items()}
    tasks = {name: write_task(folder / name, config, _ROWS, longest=30) for name, config in configs.items()}
    chosen = {"finetuning_type": "full", "max_steps": _STEPS, "micro_batch_tokens": 100}
    return {name: task | chosen for name, task in tasks.items()}


def write_task(folder: Path, config: Any, rows: int, longest: int) -> dict[str, Any]:
    """Write a random model, and rows of uneven lengths with a common prefix, and return settings that train them.

    Each step trains all the rows. A prompt and a response have up to `longest` tokens each, after the prefix.
    """
    transformers.logging.disable_progress_bar()
    words = Tokenizer(models.WordLevel({word: id_ for id_, word in enumerate(["<unk>", "</s>", *_WORDS])}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>").save_pretrained(folder / "model")
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder / "model")
    rng = random.Random(0)
    texts = [" ".join(rng.choices(_WORDS, k=rng.randint(2, longest))) for _ in range(2 * rows)]
    pairs = [{"prompt": " ".join([*_WORDS[:12], texts.pop()]), "response": texts.pop()} for _ in range(rows)]
    (folder / "rows.json").write_text(json.dumps(pairs), encoding="utf-8")
    inputs = {"model_name_or_path": str(folder / "model"), "dataset": str(folder / "rows.json")}
    steps = {"global_batch_size": rows, "lr_scheduler_type": "constant", "logging_steps": 1}
    return {**inputs, **steps, "learning_rate": 1e-3}


def difference(values: dict[str, Any], run: Run, device_type: str) -> float:
    """Train with these settings, and return the largest relative difference from the plain loop in fp32 on the CPU."""
    settings = train(values, run, device_type)
    found = torch.tensor([[line["loss"], line["grad_norm"]] for line in logs.read_lines(run.step_log)])
    expected = torch.tensor(list(plain_steps(settings, torch.float32, torch.device("cpu"), _ROWS)))
    return (found / expected - 1).abs().max().item()


def train(values: dict[str, Any], run: Run, device_type: str) -> Settings:
    """Train with Tuneboard's own loop, in new processes."""
    settings = resolve(to_settings(values))
    write_settings(run.settings_file, settings)
    together(settings.num_processes or 1, device_type, _train, run, seconds=SECONDS)
    return settings


def _train(dist_context: DistContext, run: Run) -> None:
    transformers.logging.set_verbosity_error()
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # noqa: PTH123
        run_training(run, Reporter(run, writes=dist_context.is_main_process), dist_context)


def plain_steps(
    settings: Settings, dtype: torch.dtype, device: torch.device, rows_per_batch: int
) -> Iterator[tuple[float, float]]:
    """Train with padded batches and the model's own forward, and yield each step's loss and gradient norm."""
    examples = prepare_data(settings, objective_for(settings).encode).train
    rows = [examples.group(index)[0] for index in range(len(examples))]
    batches = [_padded(rows[start : start + rows_per_batch], device) for start in range(0, len(rows), rows_per_batch)]
    trained_tokens = sum(int(row.trained.sum()) for row in rows)
    model = load_for_training(ModelSpec.from_settings(settings), settings, dtype, device)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, settings.peak_rate, weight_decay=0.0)
    # From this scale no step overflows, and so none is skipped.
    scaler = torch.amp.GradScaler(device.type, init_scale=1024, enabled=dtype == torch.float16)
    for _ in range(settings.max_steps or 0):
        loss = torch.zeros((), device=device)
        for inputs in batches:
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                share = model(**inputs, num_items_in_batch=trained_tokens, use_cache=False).loss
            scaler.scale(share).backward()
            loss += share.detach()
        scaler.unscale_(optimizer)
        grad_norm = torch.nn.utils.clip_grad_norm_(trained, settings.max_grad_norm)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        yield loss.item(), grad_norm.item()


def _padded(rows: list[Tokens], device: torch.device) -> dict[str, torch.Tensor]:
    inputs = {
        "input_ids": pad_sequence([torch.tensor(row.ids).long() for row in rows], batch_first=True),
        "attention_mask": pad_sequence([torch.ones(len(row)).long() for row in rows], batch_first=True),
        "labels": pad_sequence([torch.tensor(row.labels()) for row in rows], True, IGNORED),
    }
    return {name: tensor.to(device) for name, tensor in inputs.items()}
