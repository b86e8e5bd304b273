"""Reads the folders that LlamaBoard or LLaMA-Factory's command left, as runs. Nothing here writes."""

import contextlib
import math
import os
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.compat.keys import only_scores, review
from tuneboard.config import workspace
from tuneboard.config.resolve import with_weights
from tuneboard.config.schema import Settings
from tuneboard.config.values import validate
from tuneboard.config.yaml_files import read_map
from tuneboard.messages import InputError

#: These files hold the keys as they were given, secrets included, so they are left out of an archive.
PRIVATE_FILES = ("training_args.yaml", "llamaboard_config.yaml", "training_args.bin")
_RECORD, _RESULTS, _STEP_LOG = "training_args.yaml", "all_results.json", "trainer_log.jsonl"
_KEYS_FOR_LOADING = (
    "model_name_or_path",
    "finetuning_type",
    "template",
    "default_system",
    "enable_thinking",
    "dataset",
)
#: A run of theirs has at least one of these files.
MARKERS = (_STEP_LOG, _RESULTS, "llamaboard_config.yaml")


def is_llamaboard_run(folder: Path) -> bool:
    """Return whether LlamaBoard or LLaMA-Factory wrote this folder."""

    def has(*names: str) -> bool:
        return any(os.path.isfile(folder / name) for name in names)  # noqa: PTH113 - never raises

    if has("state.json", "progress.json") or not has(*MARKERS):
        return False
    with contextlib.suppress(OSError):  # One of our runs may have been unpacked without its state.json.
        return not (folder / _RECORD).read_bytes().startswith(b"format_version:")
    return True


def refuse_change(folder: Path) -> None:
    if is_llamaboard_run(folder):
        raise InputError("llamafactory.read_only", path=workspace.shorten(folder))


def state(folder: Path) -> dict[str, Any]:
    """Return what state.json would hold for such a run, or nothing for any other folder."""
    if not is_llamaboard_run(folder):
        return {}
    results = files.read_json(folder / _RESULTS)
    paths = [folder / name for name in (_RECORD, _STEP_LOG, _RESULTS)]
    times = [path.stat().st_mtime for path in paths if path.exists()]
    ended = max(times, default=0.0)
    seconds = sum(value for key, value in results.items() if key.endswith("_runtime") and is_number(value))
    started = ended - seconds if seconds else min(times, default=0.0)
    trains = "train_runtime" in results if results else not _was_scoring(folder)
    return {
        "status": "finished" if results else "interrupted",
        "kind": "train" if trains else "eval",
        "created": started,
        "started": started,
        "ended": ended,
    }


def given_values(folder: Path) -> dict[str, Any]:
    """Return the keys that the run was given. A run from the command line has no record, so its weights must tell."""
    with contextlib.suppress(InputError):
        return read_map(folder / _RECORD)
    adapter = files.read_json(folder / "adapter_config.json")
    if adapter:
        method = "oft" if adapter.get("peft_type") == "OFT" else "lora"
        return {"model_name_or_path": adapter.get("base_model_name_or_path"), "finetuning_type": method}
    is_model = (folder / "config.json").is_file()
    return {"model_name_or_path": workspace.shorten(folder), "finetuning_type": "full"} if is_model else {}


def settings(folder: Path) -> Settings:
    """Return the run's settings. Keys that Tuneboard cannot train with are dropped, so that the result is usable."""
    # LlamaBoard's form switches remote code on for every run. The same val_size would hold out other rows here.
    values = {**given_values(folder), "trust_remote_code": False, "output_dir": workspace.shorten(folder)}
    values.pop("do_train", None)  # It would ask for every GPU of this machine.
    if "val_size" in values:
        values |= dict.fromkeys(("val_size", "early_stopping_steps", "load_best_model_at_end", "predict_with_generate"))
    for attempt in (values, {key: values.get(key) for key in _KEYS_FOR_LOADING}):
        with contextlib.suppress(InputError):
            return validate(Settings, review(attempt).values)
    return Settings()


def with_result(base: Settings, folder: Path) -> Settings:
    """Return settings that load what the run trained, including the adapters that were merged in before its own."""
    converted = folder / "pissa_converted"
    loading = with_weights(base, converted if converted.is_dir() else folder)
    earlier = base.adapter_names if base.create_new_adapter else base.adapter_names[:-1]
    if not earlier:
        return loading
    adapters = ",".join((*earlier, loading.adapter_name_or_path or ""))
    return loading.model_copy(update={"adapter_name_or_path": adapters, "create_new_adapter": False})


def scores(folder: Path) -> dict[str, Any]:
    """Return the scores in the form of eval_results.json. Its BLEU and ROUGE differ from ours, and are named so."""
    found: dict[str, Any] = {}
    for key, value in files.read_json(folder / _RESULTS).items():
        kind, _, name = key.partition("_")
        if kind in ("eval", "predict") and is_number(value) and not name.endswith(("time", "_per_second")):
            found["loss" if name == "loss" else f"{name} (LLaMA-Factory)"] = value
    if not found:
        return {}
    with contextlib.suppress(OSError), (folder / "generated_predictions.jsonl").open("rb") as file:
        found["rows"] = found["predictions"] = sum(1 for _ in file)
    return {"tuned": found, "dataset": ", ".join(settings(folder).eval_dataset)}


def _was_scoring(folder: Path) -> bool:
    with contextlib.suppress(InputError):
        return only_scores(given_values(folder))
    return False


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
