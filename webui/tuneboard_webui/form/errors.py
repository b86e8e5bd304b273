"""Puts the engine's messages, which name settings by their keys, in the form's terms: a field and its label."""

import re
from collections.abc import Collection, Mapping

from tuneboard.config.fields import to_names
from tuneboard.messages import Message
from tuneboard_locales import FALLBACK_LANGUAGE, texts, translate

#: The placeholders whose value starts with a setting's key. All others may hold the user's own words.
_NAMES_A_KEY = ("key", "first", "second", "other", "low", "changes")
#: In running text a single word, such as `template`, is only a word.
_KEY_IN_TEXT = re.compile(r"(?<![\w{/.-])[a-z][a-z0-9]*(?:_[a-z0-9]+)+(?![\w}/]|\.\w)", re.ASCII)
_LEADING_KEY = re.compile(r"[a-z][a-z0-9_]*(?=$|:| )")
#: The field that a kind of message is about, by the start of its key.
_ABOUT = {
    "model_name_or_path": ("model.", "runs.no_weights", "provenance."),
    "dataset": ("dataset.", "reading.", "data.", "account.", "file.", "documents.only_text"),
    "template": ("template.",),
    "reward_weights": ("online.one_weight_each",),
    "reward_funcs": ("online.no_reward", "online.unknown_reward", "online.no_such_function", "online.file_in_run"),
    "output_dir": ("run.bad_name", "run.outside_saves", "run.folder_in_use"),
    "devices": ("setting.no_such_device", "setting.torch_sees_no_gpu"),
    "columns": ("setting.bad_columns",),
    "encoding": ("setting.unknown_encoding",),
}
#: The labels of the options that are no settings, and that only the page gives a label.
_OTHER_LABELS = {
    **{key: f"evaluate.{key}" for key in ("against", "benchmarks", "benchmark_limit", "endpoint", "task")},
    **{key: f"models.{key}" for key in ("labels", "json_schema", "port")},
    **{key: f"synthesis_label.{key}" for key in ("documents", "questions_per_passage", "passage_tokens", "min_reward")},
    "judge_rubric": "evaluate.rubric",
    "forgetting_dataset": "evaluate.forgetting",
    "training_rows": "evaluate.training_rows",
}
_HOLD_NAMES = (
    "eval_dataset",
    "adapter_name_or_path",
    "ref_model",
    "ref_model_adapters",
    "reward_model",
    "teacher_model",
)


def label_of(key: str, language: str) -> str | None:
    names = (f"field.{key}.label", f"run_option.{key}.label", _OTHER_LABELS.get(key, ""))
    return next((translate(name, language) for name in names if name in texts(FALLBACK_LANGUAGE)), None)


def with_labels(message: Message, language: str) -> str:
    """Return the message's text, with each setting called by its label."""

    def relabel(key: re.Match[str]) -> str:
        label = label_of(key[0], language)
        return translate("form.quoted", language, label=label) if label else key[0]

    def value_text(name: str, value: Message | str) -> str:
        if isinstance(value, Message):
            return with_labels(value, language)
        if name not in _NAMES_A_KEY:
            return value
        leading = _LEADING_KEY.match(value)
        return relabel(leading) + _KEY_IN_TEXT.sub(relabel, value[leading.end() :]) if leading else value

    template = texts(language).get(message.key) or texts(FALLBACK_LANGUAGE)[message.key]
    values = {name: value_text(name, value) for name, value in message.values.items()}
    return _KEY_IN_TEXT.sub(relabel, template).format(**values)


def setting_at_fault(message: Message, shown: Mapping[str, str] | None = None, prefer: Collection[str] = ()) -> str:
    """Return the key of the field at which the message belongs, or "". Of several, one in `prefer` is chosen."""
    leading = (_LEADING_KEY.match(str(message.values.get(name, ""))) for name in _NAMES_A_KEY)
    candidates = [found[0] for found in leading if found]
    about = next((key for key, starts in _ABOUT.items() if message.key.startswith(starts)), None)
    if about and not candidates:
        subjects = {str(value) for value in message.values.values()}
        return next((key for key in _HOLD_NAMES if subjects & set(to_names((shown or {}).get(key)))), about)
    candidates += _KEY_IN_TEXT.findall(texts(FALLBACK_LANGUAGE)[message.key])
    known = [key for key in candidates if label_of(key, FALLBACK_LANGUAGE)]
    return next((key for key in known if key in prefer), next(iter(known), ""))
