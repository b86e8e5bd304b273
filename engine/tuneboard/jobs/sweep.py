"""Submits a grid of runs, from lists of values for any settings."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from tuneboard.compat.keys import only_scores
from tuneboard.compat.settings import merge, to_settings
from tuneboard.config import workspace
from tuneboard.config.fields import is_blank, means, parse_yaml
from tuneboard.config.resolve import fresh_folder
from tuneboard.config.schema import Settings
from tuneboard.jobs.submit import check_submission, submit
from tuneboard.messages import InputError
from tuneboard.runs.run import Run

#: The limit is there because each queued run has a supervisor process.
MAX_RUNS = 64


def parse_sweep(text: str) -> dict[str, list[Any]]:
    """Parse `{learning_rate: [1e-4, 3e-4], lora_rank: [8, 16]}`, or the same with a line for each setting."""
    lists = parse_yaml(text)
    if not isinstance(lists, dict) or not lists or not all(isinstance(v, list) and v for v in lists.values()):
        raise InputError("sweep.malformed")
    if "output_dir" in lists:
        raise InputError("sweep.output_dir")
    size = math.prod(map(len, lists.values()))
    if size > MAX_RUNS:
        raise InputError("sweep.too_large", size=size, limit=MAX_RUNS)
    return lists


def grid(values: Mapping[str, Any], lists: Mapping[str, list[Any]]) -> list[Settings]:
    """Return the settings for every combination of the listed values, each applied over `values`."""
    conflicting = ("do_predict", "do_eval") if only_scores(values) else ("resume_from_checkpoint",)
    for key in conflicting:
        if not is_blank(values.get(key)) and not means(values[key], "false"):
            raise InputError("setting.either", first="--sweep", second=key)
    points = (dict(zip(lists, point, strict=True)) for point in itertools.product(*lists.values()))
    return [to_settings(merge(values, point)) for point in points]


def submit_grid(points: list[Settings]) -> list[Run]:
    """Queue a run for each point, in numbered folders. Every point is checked before the first is queued."""
    for settings in points:
        check_submission(settings)
    first = points[0]
    stem = workspace.locate(first.output_dir) if first.output_dir else fresh_folder(first)
    folders = [stem.with_name(f"{stem.name}_{number}") for number in range(1, len(points) + 1)]
    taken = [folder for folder in folders if folder.exists()]
    if taken and not first.overwrite_output_dir:
        raise InputError("run.folder_in_use", path=workspace.shorten(taken[0]))
    pairs = zip(points, folders, strict=True)
    return [submit(settings.model_copy(update={"output_dir": str(folder)})) for settings, folder in pairs]
