"""Says what kind of field each setting gets and where it stands, and finds settings by name."""

from collections.abc import Iterator
from functools import cache
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from tuneboard.compat.keys import other_names
from tuneboard.config import rewards
from tuneboard.config.fields import fixed_choices
from tuneboard.config.schema import SECTIONS, Settings
from tuneboard_locales import FALLBACK_LANGUAGE, languages, texts, translate

#: `data_version` belongs to a run's record, and is nothing to choose.
KEYS = tuple(key for key in Settings.model_fields if key != "data_version")
#: The rows at the top of the form, under the goal, the model and the data. A field that does not apply is left out.
MAIN = ("finetuning_type", "learning_rate", "num_train_epochs", "global_batch_size", "cutoff_len")
BESIDE_MAIN = (
    "pref_loss",
    "pref_beta",
    "teacher_model",
    "num_generations",
    "lora_rank",
    "quantization_bit",
    "output_dir",
)
#: The reward that reads each of these settings. They stand under the choice of rewards, while theirs is chosen.
REWARD_OF = {key: name for name, keys in rewards.BUILT_IN.items() for key in keys}
ON_TOP = ("stage", "model_name_or_path", "dataset", *MAIN, *BESIDE_MAIN, "reward_funcs", "reward_weights", *REWARD_OF)

MODEL_FIELDS = ("model_name_or_path", "ref_model", "teacher_model", "judge_model", "reward_model")
ADAPTER_FIELDS = ("adapter_name_or_path", "ref_model_adapters", "reward_model_adapters")
DATASET_FIELDS = ("dataset", "eval_dataset")
#: Other text, such as a system prompt, may hold a bar that separates nothing.
_SWEPT_NAMES = ("model_name_or_path", "dataset", "template", "lora_target", "adapter_name_or_path")
_LONG_TEXTS = ("default_system", "judge_rubric", "reward_schema")


def section_keys(section: str) -> list[str]:
    return [key for key in SECTIONS[section].model_fields if key in KEYS and key not in ON_TOP]


def kind(key: str) -> Literal["switch", "select", "picker", "long", "text"]:
    if Settings.model_fields[key].annotation is bool:
        return "switch"
    if choices(key):
        return "select"
    if key in (*MODEL_FIELDS, *ADAPTER_FIELDS, *DATASET_FIELDS, "devices"):
        return "picker"
    return "long" if key in _LONG_TEXTS else "text"


def choices(key: str) -> list[str]:
    return ["", "8", "4"] if key == "quantization_bit" else fixed_choices(Settings.model_fields[key].annotation)


def labelled_choices(key: str, language: str) -> list[tuple[str, str]]:
    """Return each choice's value and label."""

    def label(choice: str) -> str:
        name = f"choice.bits_{choice or 'none'}" if key == "quantization_bit" else f"choice.{choice}"
        return translate(name, language) if name in texts(FALLBACK_LANGUAGE) else choice

    return [(choice, label(choice)) for choice in choices(key)]


@cache
def is_number(key: str) -> bool:
    types = set(_plain_types(Settings.model_fields[key].annotation)) - {NoneType}
    return bool(types) and types <= {int, float}


@cache
def can_sweep(key: str) -> bool:
    return key not in ("stage", "trust_remote_code") and (
        is_number(key) or kind(key) in ("switch", "select") or key in _SWEPT_NAMES
    )


def _plain_types(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is None or origin in (tuple, dict):
        yield origin or annotation
    elif origin is not Literal:
        for option in get_args(annotation)[: 1 if origin is Annotated else None]:
            yield from _plain_types(option)


def search(query: str, language: str) -> list[str]:
    """Return the settings that have the query in a key, a label or another name, then those with it in their help."""
    wanted = _plain(query)

    def rank(key: str) -> int | None:
        names = _names(key)
        if wanted in names:
            return 0
        if any(all(word in name for word in wanted.split()) for name in names):
            return 1
        return 2 if wanted in _plain(translate(f"field.{key}.help", language)) else None

    ranks = {key: rank(key) for key in KEYS}
    return [key for wanted_rank in range(3) for key in KEYS if ranks[key] == wanted_rank]


@cache
def _names(key: str) -> set[str]:
    labels = [translate(f"field.{key}.label", language) for language in languages()]
    labels += [label for language in languages() for _, label in labelled_choices(key, language)]
    return set(map(_plain, [key, *labels, *choices(key), *other_names().get(key, ())]))


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("_", " ").replace("-", " ").split())
