"""The starting values of the dashboard's form and of `tuneboard demo`."""

from typing import Any

from tuneboard.config.schema import Settings
from tuneboard.config.stages import SFT, STAGES

EXAMPLE_DATASET = SFT.example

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
_OWN_DATA: dict[str, Any] = {"eval_dataset": None, "val_size": 0.1, "num_train_epochs": 3.0, "max_new_tokens": None}
#: The example of the stages that learn from a reward: a right result, and an answer that ends soon.
_REWARDED_EXAMPLE: dict[str, Any] = {
    "eval_dataset": "arithmetic_held_out",
    "val_size": 0.0,
    "reward_funcs": "math,length",
    "reward_length": 8,
    "max_new_tokens": 16,
    "global_batch_size": 4,
    "max_steps": 20,
    "eval_steps": 10,
}


def preset(dataset: str = EXAMPLE_DATASET, finetuning_type: str = "lora", stage: str = "sft") -> dict[str, Any]:
    """Return good starting values for this dataset, method and stage.

    EXAMPLE_DATASET stands for the example of whichever stage is chosen. Other data gets other values, because the
    example's held-out rows and high learning rate would mislead there.
    """
    stage_spec = STAGES.get(stage, SFT)
    is_example = dataset in (EXAMPLE_DATASET, stage_spec.example)
    dataset = stage_spec.example if is_example else dataset
    values = {**_COMMON, **(_EXAMPLE_DATA if dataset == EXAMPLE_DATASET else _OWN_DATA)}
    if Settings.model_construct(finetuning_type=finetuning_type).uses_adapter:
        rate = 1e-3 if is_example else 2e-4
    else:
        rate = 1e-4 if is_example else 2e-5
    # Preferences are learned in one epoch, at a fraction of the supervised rate.
    if is_example or not stage_spec.is_supervised:
        values["num_train_epochs"] = 1.0
    if is_example and stage_spec.uses_rewards:
        values |= _REWARDED_EXAMPLE
    if not stage_spec.is_supervised:
        divisor = 2 if is_example else stage_spec.rate_divisor
        rate = float(f"{rate / divisor:g}")
    return {**values, "dataset": dataset, "finetuning_type": finetuning_type, "stage": stage, "learning_rate": rate}
