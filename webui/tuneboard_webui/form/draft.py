"""Turns what was typed into settings.

The browser keeps only the fields that the user has set. All others show the preset, and so follow it when the goal,
the data or the method changes.
"""

import itertools
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from tuneboard.compat.config_files import model_called
from tuneboard.compat.settings import check_inputs, to_settings
from tuneboard.config import user, workspace
from tuneboard.config.combinations import check_combinations
from tuneboard.config.datasets import brings_held_out_rows
from tuneboard.config.fields import is_blank, means, to_names
from tuneboard.config.presets import preset
from tuneboard.config.resolve import default_folder, resolve
from tuneboard.config.rewards import short_names
from tuneboard.config.schema import Settings
from tuneboard.config.stages import SFT, STAGES
from tuneboard.config.values import applies, to_text, to_values
from tuneboard.jobs.sweep import MAX_RUNS
from tuneboard.messages import InputError, Message
from tuneboard.runs import store
from tuneboard.runs.evaluation_plan import find_subject
from tuneboard.runs.provenance import holds_model
from tuneboard_webui.form import fields
from tuneboard_webui.form.errors import setting_at_fault

MODEL = "model_name_or_path"
#: The choices that a preset is made for, so they never count as changes to it.
CHOICES = (MODEL, "dataset", "stage", "finetuning_type")
#: When the user sets the first, the preset's value of the second gives way, as only one of them may be set.
_GIVES_WAY = (
    ("eval_dataset", "val_size"),
    ("val_size", "eval_dataset"),
    ("tokens_per_step", "global_batch_size"),
    ("packing", "global_batch_size"),
)
#: It separates a sweep's values. A bar that is part of a name has a backslash before it.
_BAR = re.compile(r"\s+\|(?:\s+|$)")
#: It could be a decimal comma, a thousands separator or two values.
_UNCLEAR_COMMA = re.compile(r"\s*\d+(,\d+)+\s*")


class Draft:
    def __init__(self, typed: Mapping[str, str]) -> None:
        self.typed = {key: text for key, text in typed.items() if key in fields.KEYS}

    @classmethod
    def showing(cls, settings: Settings) -> "Draft":
        """Return a draft that shows these settings, in which only what differs from the preset counts as typed."""
        whole = cls(_as_texts(settings))
        differing = {key for key, text in whole.typed.items() if not _is_same(text, whole.preset[key])}
        draft = cls({key: whole.typed[key] for key in (*CHOICES, *differing)})
        # Leaving a field out may have brought back a value of the preset that had given way.
        return cls(draft.typed | {k: v for k, v in whole.typed.items() if not _is_same(v, draft.texts[k])})

    @cached_property
    def sweep(self) -> dict[str, list[str]]:
        """The fields that were given several values."""
        lists = {key: _split(key, text) for key, text in self.typed.items() if fields.can_sweep(key)}
        return {key: values for key, values in lists.items() if len(values) > 1}

    @cached_property
    def preset(self) -> dict[str, str]:
        """What each field shows unless it was set. A sweep shows the preset of its first run."""
        first = self._first_values
        remembered = user.load().last_model
        start: dict[str, Any] = {MODEL: model_called(remembered)} if remembered else {}
        with suppress(InputError):  # `problems` reports it.
            start |= {key: value for key, value in self._start.items() if key != MODEL}
        stage = STAGES.get(first.get("stage", ""), SFT)
        method = first.get("finetuning_type", start.get("finetuning_type"))
        method = method if method in fields.choices("finetuning_type") else "lora"
        is_example = first.get("dataset", stage.example).strip() == stage.example
        texts = _preset_texts(stage.example if is_example else "own", method, stage.name)
        texts = texts | {key: to_text(value) for key, value in start.items()}
        if self._brings_held_out_rows:
            texts["val_size"] = _as_texts(Settings())["val_size"]
        for key, other in _GIVES_WAY:
            if not any(means(first.get(key), off) for off in ("", "0", "false")):
                texts[other] = _as_texts(Settings())[other]
        return texts

    @property
    def _brings_held_out_rows(self) -> bool:
        """Whether a teacher wrote each of the datasets, and set rows aside for the scores."""
        first = self._first_values
        with suppress(InputError, OSError, ValueError):  # `problems` reports it.
            folder = first.get("dataset_dir", "").strip() or "data"
            names = to_names(first.get("dataset"))
            return bool(names) and all(brings_held_out_rows(name, folder) for name in names)
        return False

    @cached_property
    def texts(self) -> dict[str, str]:
        return self.preset | self.typed

    @cached_property
    def changed(self) -> list[str]:
        """The settings that differ from the preset, and have an effect."""
        differing = (key for key in fields.KEYS if not _is_same(self.texts[key], self.preset[key]))
        return [key for key in differing if key not in (*CHOICES, "output_dir") and self.shows(key)]

    def shows(self, key: str) -> bool:
        """Say whether the setting has an effect on any of the runs that the draft describes."""
        return any(point._applies(key) for point in self._points)

    def runs(self) -> list[Settings]:
        """Return the settings of each run: one, or a sweep's. Points that differ in nothing that applies are one."""
        size = math.prod(map(len, self.sweep.values()))
        if size > MAX_RUNS:
            raise InputError("sweep.too_large", size=size, limit=MAX_RUNS)
        found: list[Settings] = []
        for point in self._points:
            settings = point._settings()
            if settings not in found:
                found.append(settings)
        return found

    def problems(self, with_inputs: bool = True) -> dict[str, Message]:
        """Return every field's mistake by its key, and under "" one that belongs to no field."""
        found: dict[str, Message] = {}
        while True:
            try:
                for settings in Draft({key: text for key, text in self.typed.items() if key not in found}).runs():
                    if with_inputs:
                        check_inputs(settings)
                        check_combinations(resolve(settings))
                return found
            except InputError as error:
                lacking = str(error.message.values.get("other"))
                if lacking in fields.ON_TOP and not self.texts[lacking]:  # The goal or a reward needs it.
                    return found | {lacking: Message("form.is_needed", key=lacking)}
                key = setting_at_fault(error.message, self.texts, prefer=self.typed)
                is_new = key not in found
                found.setdefault(key, error.message)
                # Validation stops at the first mistake, so the others are found by leaving that field out.
                if not is_new or key not in self.typed:
                    return found

    @property
    def continues(self) -> str:
        """The base model, if the Model field names an adapter that is trained further on it."""
        with suppress(InputError):
            return str(self._start[MODEL]) if self._start.get("adapter_name_or_path") else ""
        return ""

    @cached_property
    def rewards(self) -> list[str]:
        """The chosen rewards. LLaMA-Factory's files choose a reward model by naming it."""
        return to_names(self.texts["reward_funcs"]) or (["reward_model"] if self.texts["reward_model"] else [])

    @property
    def reward_names(self) -> str:
        """The chosen rewards by their short names, in the order of their weights."""
        return ", ".join(short_names(tuple(self.rewards)))

    def with_reward_toggled(self, name: str) -> dict[str, str]:
        """Return the fields that choose this reward, or no longer choose it. The others keep their weights."""
        weights = to_names(self.texts["reward_weights"])
        chosen = dict(zip(self.rewards, [*weights, *["1"] * len(self.rewards)], strict=False))
        if chosen.pop(name, None) is None:
            chosen[name] = "1"
        changed = {"reward_funcs": ",".join(chosen), "reward_weights": ", ".join(chosen.values()) if weights else ""}
        return changed if chosen else changed | {"reward_model": ""}

    def _applies(self, key: str) -> bool:
        return applies(key, self.texts) and (key not in fields.REWARD_OF or fields.REWARD_OF[key] in self.rewards)

    @cached_property
    def _first_values(self) -> dict[str, str]:
        return {key: _split(key, text)[0] if fields.can_sweep(key) else text for key, text in self.typed.items()}

    @cached_property
    def _points(self) -> list["Draft"]:
        combinations = itertools.islice(itertools.product(*self.sweep.values()), MAX_RUNS)
        return [Draft(self._first_values | dict(zip(self.sweep, values, strict=True))) for values in combinations]

    @property
    def _start(self) -> dict[str, Any]:
        """The settings that load the run, checkpoint or adapter that the Model field names, if it names one."""
        folder = workspace.locate(self._first_values.get(MODEL, "").strip() or ".")
        if not os.path.isdir(folder):  # noqa: PTH112 - is_dir raises on a long name
            return {}
        is_adapter = (folder / "adapter_config.json").is_file() and not holds_model(folder)
        is_ours = store.is_run(folder) or store.is_run(folder.parent)
        return _starting_point(folder, folder.stat().st_mtime_ns) if is_adapter or is_ours else {}

    def _settings(self) -> Settings:
        values: dict[str, Any] = {key: text for key, text in self.texts.items() if self._applies(key)}
        values |= {key: values[key].replace(" \\|", " |") for key in values if fields.can_sweep(key)}
        for key, text in self.typed.items():
            if key in values and fields.is_number(key) and _UNCLEAR_COMMA.fullmatch(text):
                raise InputError("form.unclear_comma", key=key, value=text)
        values[MODEL] = self._start.get(MODEL, values[MODEL].strip())
        if self.continues:
            values["adapter_name_or_path"] = self.texts["adapter_name_or_path"]  # A full run is then refused.
        name = values["output_dir"].strip()
        if name:
            is_plain = Path(name).name == name
            folder = default_folder(to_settings(values), store.check_name(name)) if is_plain else workspace.locate(name)
            if not store.is_in_saves(folder):
                raise InputError("run.outside_saves", path=name)
            values["output_dir"] = workspace.shorten(folder)
        return to_settings(values)


def _split(key: str, text: str) -> list[str]:
    """Return the values in a field. A bar separates them, and between numbers so does a comma."""
    parts = _BAR.split(text)
    if fields.is_number(key) and len(parts) == 1 and not _UNCLEAR_COMMA.fullmatch(text):
        parts = text.strip().removeprefix("[").removesuffix("]").split(",")
    return list(dict.fromkeys(part.strip() for part in parts if part.strip())) or [""]


@lru_cache(maxsize=16)
def _starting_point(folder: Path, _changed_at: int) -> dict[str, Any]:
    model = find_subject(str(folder)).model
    kept = model if model["adapter_name_or_path"] else (MODEL, "template", "default_system", "enable_thinking")
    return {key: model[key] for key in kept if key not in ("trust_remote_code", "create_new_adapter")}


@lru_cache
def _preset_texts(dataset: str, method: str, stage: str) -> dict[str, str]:
    return _as_texts(to_settings(preset(dataset, method, stage)))


def _as_texts(settings: Settings) -> dict[str, str]:
    values = to_values(settings)
    texts = {key: to_text(values[key]) for key in fields.KEYS}
    texts |= {key: text.replace(" |", " \\|") for key, text in texts.items() if fields.can_sweep(key)}
    return {key: text.removesuffix(".0") if isinstance(values[key], float) else text for key, text in texts.items()}


def _is_same(text: str, other: str) -> bool:
    if is_blank(text) or is_blank(other):
        return is_blank(text) and is_blank(other)
    with suppress(ValueError):
        return float(text) == float(other)
    return text == other
