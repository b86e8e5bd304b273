"""Fills in what a submission leaves open, and checks what can be checked without opening a model or a dataset."""

import os
import re
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from tuneboard.config import scaling, user, workspace
from tuneboard.config.datasets import Source, find_source
from tuneboard.config.large_data import saved_folder
from tuneboard.config.schema import Settings
from tuneboard.config.sections import BasicSection
from tuneboard.config.sections.execution import ScalingSection
from tuneboard.config.sections.method import split_adapter_names
from tuneboard.config.services import DEFAULT_HUB, cache_folder, chosen_hub
from tuneboard.config.values import validate
from tuneboard.messages import InputError

WEIGHT_KEYS = ("model_name_or_path", "adapter_name_or_path", "ref_model", "ref_model_adapters")
#: The models that reward, judge or teach. Each may be a run's bare name.
SECOND_MODEL_KEYS = ("reward_model", "reward_model_adapters", "teacher_model", "judge_model")
_INPUT_KEYS = (
    *(*WEIGHT_KEYS, *SECOND_MODEL_KEYS, "template", "deepspeed"),
    *("dataset", "eval_dataset", "forgetting_dataset", "dataset_dir", "media_dir", "tokenized_path"),
)
_Scaled = TypeVar("_Scaled", bound=scaling.Scaling)
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def resolve(settings: Settings) -> Settings:
    """Return the settings with the batch size, LoRA alpha, hub and paths fixed, as a run records them."""
    settings = with_variables(settings)
    fixed: dict[str, Any] = {}
    if not settings.global_batch_size and not settings.tokens_per_step:
        examples = settings.per_device_train_batch_size * settings.gradient_accumulation_steps
        examples *= scaling.data_parallel_size(settings)
        if settings.packing:
            fixed["tokens_per_step"] = examples * settings.cutoff_len
        else:
            fixed["global_batch_size"] = examples
    if settings.finetuning_type == "lora" and settings.lora_alpha is None:
        fixed["lora_alpha"] = 2 * settings.lora_rank
    if settings.stage_spec.online:
        fixed |= vars(settings.online)
    hub = chosen_hub(settings)
    if hub != DEFAULT_HUB:
        fixed["hub_name"] = hub
    own_path = user.path_override(settings.model_name_or_path)
    if own_path:
        fixed["model_name_or_path"] = own_path
    return with_relative_paths(settings.model_copy(update=fixed))


def with_relative_paths(settings: Settings) -> Settings:
    """Make the paths that lead into the workspace relative to it, so that the workspace can be moved."""
    changed: dict[str, Any] = {}
    for key in set(_INPUT_KEYS) & set(Settings.model_fields):  # `forgetting_dataset` is no setting
        value = getattr(settings, key)
        if isinstance(value, tuple):
            changed[key] = tuple(map(_relative, value))
        elif key in WEIGHT_KEYS and value:
            changed[key] = ",".join(map(_relative, weight_names(settings, key, used_only=False)))
        elif isinstance(value, str):
            changed[key] = _relative(value)
    return settings.model_copy(update=changed)


def _relative(name: str) -> str:
    path = Path(os.path.normpath(name))
    if not path.is_relative_to(workspace.root()):
        return name
    relative = workspace.shorten(path)
    # A bare word could be taken for the name of a dataset or a template, or for one on a hub.
    return relative if "/" in relative or relative == "." else f"./{relative}"


def weight_names(settings: Settings, key: str, used_only: bool = True) -> list[str]:
    """Return the models or adapters that one of WEIGHT_KEYS names."""
    text = getattr(settings, key)
    if not text or (used_only and key.startswith("ref_") and not settings.uses_reference):
        return []
    if "adapter" not in key:
        return [text]
    return split_adapter_names(text)


def with_variables(settings: _Scaled) -> _Scaled:
    """Fill in the scaling settings that the environment gives, such as NNODES."""
    # Under torchrun, MASTER_ADDR and the like are its own, and say nothing of how to start this run again.
    given = {} if scaling.under_torchrun() or scaling.uses_ray(settings) else scaling.from_variables(settings)
    read = validate(ScalingSection, given)
    return settings.model_copy(update={key: getattr(read, key) for key in given})


def anchor_paths(values: dict[str, Any]) -> dict[str, Any]:
    """Make the paths absolute that were typed relative to the terminal's folder, as runs start in the workspace."""

    def anchor(name: Any) -> Any:
        is_here = isinstance(name, str) and name and os.path.exists(name)  # noqa: PTH110 - never raises
        return str(Path(name).resolve()) if is_here and not workspace.locate(name).exists() else name

    anchored = dict(values)
    for key in _INPUT_KEYS:
        value = values.get(key)
        if isinstance(value, str):
            anchored[key] = ",".join(map(anchor, value.split(",")))
        elif isinstance(value, list):
            anchored[key] = list(map(anchor, value))

    def anchor_function(name: Any) -> Any:
        file, colon, function = str(name).strip().rpartition(":")
        return f"{anchor(file)}:{function}" if colon else name

    functions = values.get("reward_funcs")
    if isinstance(functions, str):
        anchored["reward_funcs"] = ",".join(map(anchor_function, functions.split(",")))
    elif isinstance(functions, list):
        anchored["reward_funcs"] = list(map(anchor_function, functions))
    return anchored


def sources(settings: Settings, names: tuple[str, ...]) -> list[Source]:
    # By place, because `resolve` may have respelled a path in `dataset`.
    options = {workspace.locate(name): own for name, own in settings.dataset_options.items()}
    found = []
    for name in names:
        own = settings.dataset_options.get(name, options.get(workspace.locate(name)))
        try:
            source = find_source(name, settings.dataset_dir, settings.columns, settings.data_version, own)
        except InputError:
            if not saved_folder(settings):
                raise
            source = Source(name)  # Its tokens are saved, so its files need not be here.
        source = replace(source, is_streamed=settings.is_streamed and name in settings.dataset)
        found.append(replace(source, cache_dir=cache_folder(settings)) if source.hub_name else source)
    return found


def scored_sources(settings: Settings, training: list[Source]) -> list[Source]:
    """Return what is read only for scoring: `eval_dataset`, or else the held-out files of the training datasets."""
    if settings.eval_dataset:
        return [source.scored_part() for source in sources(settings, settings.eval_dataset)]
    return [source.held_out_part() for source in training if source.held_out]


def model_location(name: str, marker: str = "config.json") -> str:
    """Return the folder that holds the model's weights, or its name on the hub."""
    folder = workspace.locate(name)
    if folder.is_dir():
        folder = weights_folder(folder)
        if not (folder / marker).is_file():
            raise InputError("model.not_a_model_folder", path=folder, marker=marker)
        return str(folder)
    if not _HUB_NAME.fullmatch(name) or folder.parent == workspace.saves():
        raise InputError("model.no_such_folder", name=name)
    return name


def weights_folder(folder: Path) -> Path:
    """Return where the weights are that a run's folder stands for. Any other folder stands for itself.

    That is the result at its top, or its newest checkpoint if it has no result. A finished run that was extended and
    then stopped still has the earlier result at its top, but has lost its train_results.json.
    """
    if (folder / "state.json").is_file() and not (folder / "train_results.json").exists():
        return [folder, *checkpoint_folders(folder).values()][-1]
    return folder


def checkpoint_folders(run_folder: Path) -> dict[int, Path]:
    """Return a run's checkpoints by step, oldest first."""
    numbered = ((path.name.removeprefix("checkpoint-"), path) for path in run_folder.glob("checkpoint-*"))
    return dict(sorted((int(step), path) for step, path in numbered if step.isdecimal()))


def with_weights(settings: Settings, folder: Path) -> Settings:
    """Settings that load what a run or one of its checkpoints holds."""
    key = "adapter_name_or_path" if settings.uses_adapter else "model_name_or_path"
    # The folder records its own RoPE scaling.
    return settings.model_copy(update={key: workspace.shorten(folder), "rope_scaling": "none"})


def last_weights(settings: Settings) -> str:
    """Return the name of the last adapter, or of the model if there is no adapter."""
    return [settings.model_name_or_path or "", *settings.adapter_names][-1]


def default_folder(settings: BasicSection, name: str) -> Path:
    """Return saves/MODEL/METHOD/NAME, which is how LlamaBoard lays runs out."""
    model = re.sub(r"[^\w.-]", "_", Path(settings.model_name_or_path or "").name).strip(".") or "model"
    method = settings.finetuning_type
    # saves/MODEL may be the very run that this one starts from, and deleting that run must not take this one along.
    while any(map(_holds_a_run_or_model, (workspace.saves() / model, workspace.saves() / model / method))):
        model += "-runs"
    return workspace.saves() / model / method / name


def _holds_a_run_or_model(folder: Path) -> bool:
    markers = ("training_args.yaml", "trainer_log.jsonl", "config.json", "adapter_config.json")
    return any(os.path.isfile(folder / marker) for marker in markers)  # noqa: PTH113 - never raises


def fresh_folder(settings: Settings, prefix: str = "train") -> Path:
    """Return a folder that is named after the time, and unlike every other run's."""
    stamp = f"{prefix}_{datetime.now():%Y-%m-%d-%H-%M-%S}"
    names = (f"{stamp}-{number}" if number > 1 else stamp for number in count(1))
    return default_folder(settings, next(name for name in names if not any(workspace.saves().glob(f"*/*/{name}*"))))
