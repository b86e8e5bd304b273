"""The names of rewards: the built-in ones, and the functions in a user's files, found without running them."""

import ast
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuneboard.config import workspace
from tuneboard.config.endpoints import DEFAULT_RUBRIC
from tuneboard.config.sections.stage import StageSection
from tuneboard.messages import InputError, first_line

#: Each built-in reward, with the settings that only it reads. Each has a text under `reward:` in the locales.
BUILT_IN: dict[str, tuple[str, ...]] = {
    "exact_match": (),
    "math": (),
    "regex": ("reward_pattern",),
    "json_schema": ("reward_schema",),
    "tool_call": (),
    "length": ("reward_length",),
    "reasoning_format": (),
    "reward_model": ("reward_model", "reward_model_adapters"),
    "judge": ("judge_model", "judge_rubric"),
}
#: The built-in rewards that compare a completion with the row's own answer.
NEED_ANSWERS = ("exact_match", "math", "tool_call")
_REQUIRED = ("reward_pattern", "reward_length", "reward_model", "judge_model")
#: Where `find_reward_functions` looks, within the workspace.
_FOLDERS = (".", "rewards", "data")
_LARGEST_FILE = 2**20


@dataclass(frozen=True)
class UserFunction:
    path: Path
    name: str

    @classmethod
    def parse(cls, written: str) -> "UserFunction | None":
        """Return the function that `FILE.py:FUNCTION` names, or None for text of another form."""
        file, _, name = written.rpartition(":")
        return cls(workspace.locate(file), name) if file.endswith(".py") and name.isidentifier() else None


def short_names(written: tuple[str, ...]) -> list[str]:
    """Return the name under which each reward is logged: a function's own, unless another reward has it too."""
    names = [entry.rpartition(":")[2] for entry in written]
    return [name if names.count(name) == 1 else entry for name, entry in zip(names, written, strict=True)]


def check_rewards(settings: StageSection) -> None:
    """Refuse rewards that cannot be computed, and the settings of a reward that is not among them."""
    names = settings.reward_names
    if not names:
        raise InputError("online.no_reward", stage=settings.stage, known=", ".join(BUILT_IN))
    if len(set(names)) < len(names):
        raise InputError("online.reward_twice", name=max(names, key=names.count))
    if settings.reward_weights and len(settings.reward_weights) != len(names):
        raise InputError("online.one_weight_each", weights=len(settings.reward_weights), rewards=len(names))
    for name in names:
        if name not in BUILT_IN:
            _check_function(name)
    for name, keys in BUILT_IN.items():
        for key in keys:
            if name in names and key in _REQUIRED and not getattr(settings, key):
                raise InputError("setting.needs", key=f"reward_funcs: {name}", other=key)
            if name not in names and getattr(settings, key):
                raise InputError("setting.needs", key=key, other=f"reward_funcs: {name}")
    try:
        re.compile(settings.reward_pattern or "")
    except re.error as error:
        raise InputError("online.bad_value", key="reward_pattern", reason=first_line(error)) from error
    read_schema(settings)
    read_rubric(settings)


def read_schema(settings: StageSection) -> dict[str, Any] | None:
    """Return `reward_schema`, which is a JSON schema or the path of a file that holds one."""
    text = settings.reward_schema
    if not text:
        return None
    try:
        schema = json.loads(text if text.lstrip().startswith("{") else workspace.locate(text).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError("online.bad_value", key="reward_schema", reason=first_line(error)) from error
    if not isinstance(schema, dict):
        raise InputError("online.bad_value", key="reward_schema", reason=type(schema).__name__)
    return schema


def read_rubric(settings: StageSection) -> str:
    """Return what the judge goes by. `judge_rubric` is that text, or the path of a file that holds it."""
    text = settings.judge_rubric or DEFAULT_RUBRIC
    if not (text.endswith((".txt", ".md")) and len(text.split()) == 1):
        return text
    try:
        return workspace.locate(text).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise InputError("file.unreadable", path=text, reason=first_line(error)) from error


def find_reward_functions() -> list[str]:
    """Return the workspace's reward functions as `reward_funcs` takes them. No file is run.

    They are the public functions with a parameter named `completions` or `completion_ids`, in the Python files at the
    top of the workspace and of its folders `rewards` and `data`.
    """
    found = []
    for path in (path for folder in _FOLDERS for path in sorted(workspace.locate(folder).glob("*.py"))):
        try:
            statements = _parse(path).body if path.stat().st_size <= _LARGEST_FILE else []
        except (InputError, OSError):
            continue
        for node in statements:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.name.startswith("_"):
                parameters = {parameter.arg for parameter in (*node.args.args, *node.args.kwonlyargs)}
                if parameters & {"completions", "completion_ids"}:
                    found.append(f"{workspace.shorten(Path(os.path.normpath(path)))}:{node.name}")
    return found


def _check_function(written: str) -> None:
    function = UserFunction.parse(written)
    if function is None:
        raise InputError("online.unknown_reward", name=written, known=", ".join(BUILT_IN))
    # A run's folder may come from anyone, and resuming or scoring it must not run code that came with it.
    folders = function.path.resolve().parents
    if any((folder / "training_args.yaml").is_file() or (folder / "checkpoint.json").is_file() for folder in folders):
        raise InputError("online.file_in_run", path=function.path)
    bound = set()
    for node in ast.walk(_parse(function.path)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            bound.add(node.name)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
    if not bound & {function.name, "*"}:
        raise InputError("online.no_such_function", path=function.path, name=function.name)


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path.name)
    except (OSError, SyntaxError, ValueError, RecursionError) as error:
        raise InputError("file.unreadable", path=path, reason=first_line(error)) from error
