"""What the dashboard opens on and `tuneboard demo` runs."""

from collections.abc import Mapping
from typing import Any

from tuneboard.config.values import merge

EXAMPLE_DATASET = "support_tickets"

_COMMON: dict[str, Any] = {
    "model_name_or_path": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "global_batch_size": 8,
    "lr_scheduler_type": "cosine",
    "warmup_ratio": 0.05,
    "logging_steps": 1,
    "max_predictions": 200,
    "save_total_limit": 2,
}
_EXAMPLE_DATA: dict[str, Any] = {
    "eval_dataset": "support_tickets_held_out",
    "val_size": 0.0,
    "num_train_epochs": 1.0,
    "max_new_tokens": 48,
}
_OWN_DATA: dict[str, Any] = {"eval_dataset": None, "val_size": 0.1, "num_train_epochs": 3.0, "max_new_tokens": 512}


def preset(dataset: str = EXAMPLE_DATASET, finetuning_type: str = "lora") -> dict[str, Any]:
    """Good starting values. The example's held-out rows and high rate would mislead on other data."""
    example = dataset == EXAMPLE_DATASET
    rate = (1e-3 if example else 2e-4) if finetuning_type == "lora" else (1e-4 if example else 2e-5)
    chosen = {"dataset": dataset, "finetuning_type": finetuning_type, "learning_rate": rate}
    return {**_COMMON, **(_EXAMPLE_DATA if example else _OWN_DATA), **chosen}


def over_preset(values: Mapping[str, Any]) -> dict[str, Any]:
    return merge(preset(values.get("dataset", EXAMPLE_DATASET), values.get("finetuning_type", "lora")), values)
