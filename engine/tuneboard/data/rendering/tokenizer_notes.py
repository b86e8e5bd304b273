"""What training knows about a model's chat format that transformers has no field for.

The notes are one entry of `tokenizer_config.json`, so they travel with every checkpoint, export and upload.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import ChatSection
from tuneboard.data.model_changes import adapter_folder, new_special_tokens
from tuneboard.hub.models import model_source
from tuneboard.messages import InputError

FORMAT_VERSION = 1
#: The tokens with which the model has learned to end a text, the preferred one first.
LEARNED_ENDS = "learned_ends"
#: The system prompt for a chat that has none, or None.
SYSTEM = "system"
#: Special tokens that a run added for its data's sake.
_TYPED_TOKENS = "typed_tokens"
#: Whether the model was trained with thinking on. A model without this note thinks.
_THINKING = "thinking"
#: Whether the weights go back to some that another trainer made, under the named template's exact format.
_FOREIGN_ORIGIN = "foreign_origin"
_KEY = "tuneboard"
_HEAD_NAMES = ("lm_head", "embed_out", "output_layer")


def notes_of(tokenizer: Any) -> dict[str, Any]:
    """Return the notes of a loaded tokenizer."""
    return _checked(tokenizer.init_kwargs.get(_KEY), Path(tokenizer.name_or_path))


def notes_in(folder: Path) -> dict[str, Any]:
    """Return the notes of the tokenizer that is saved in this folder."""
    return _checked(files.read_json(folder / "tokenizer_config.json").get(_KEY), folder)


def add_note(tokenizer: Any, name: str, value: object) -> None:
    tokenizer.init_kwargs[_KEY] = {**notes_of(tokenizer), "format_version": FORMAT_VERSION, name: value}


def note_learned_ends(tokenizer: Any, config: Any, spec: ModelSpec) -> None:
    """Note the end tokens that the model and its adapters have learned.

    An earlier run's note wins over the configs, which also list the tokens that the model is merely stopped at.
    """
    learned = notes_of(tokenizer).get(LEARNED_ENDS) or _stated_ends(tokenizer, config, spec)
    for name in spec.adapters:
        learned = [*learned, *notes_in(adapter_folder(spec, name)).get(LEARNED_ENDS, ())]
    add_note(tokenizer, LEARNED_ENDS, list(dict.fromkeys(learned)))


def inherit_thinking(tokenizer: Any, spec: ModelSpec) -> None:
    """Note the thinking mode of the last adapter that has one."""
    for name in spec.adapters:
        notes = notes_in(adapter_folder(spec, name))
        if _THINKING in notes:
            add_note(tokenizer, _THINKING, notes[_THINKING])


def note_foreign_origin(tokenizer: Any, spec: ModelSpec) -> bool:
    """Say whether the weights are a fine-tune that another trainer made, or are built on one, and note that."""
    if spec.adapters:
        folder = adapter_folder(spec, spec.adapters[-1])
        notes = notes_in(folder)
        is_foreign = notes.get(_FOREIGN_ORIGIN) if notes else not _was_written_here(folder)
    else:  # transformers' Trainer leaves this file beside a whole model.
        is_foreign = (Path(tokenizer.name_or_path) / "training_args.bin").is_file()
    if is_foreign:
        add_note(tokenizer, _FOREIGN_ORIGIN, True)
    return bool(is_foreign)


def _was_written_here(folder: Path) -> bool:
    """Recognise a run, a checkpoint or an export that is older than the notes."""
    card = folder / "README.md"
    is_export = card.is_file() and b"\n- tuneboard\n" in card.read_bytes()
    return is_export or (folder / "state.json").is_file() or (folder / "checkpoint.json").is_file()


def choose_thinking(tokenizer: Any, chat: ChatSection) -> bool:
    """Return whether thinking is on, and note it. `auto` keeps the mode that the model was trained with."""
    thinking = notes_of(tokenizer).get(_THINKING, True) if chat.enable_thinking == "auto" else chat.enable_thinking
    add_note(tokenizer, _THINKING, bool(thinking))
    return bool(thinking)


def choose_answer_end(tokenizer: Any, template_end: str, settings: Settings) -> str:
    """Return the token that ends a trained answer, and note it as learned.

    A base model has never written the end token of a chat template, and a short run does not teach it: with LoRA its
    row of the head is frozen. Such a model ends its answers with its own EOS.
    """
    learned = notes_of(tokenizer).get(LEARNED_ENDS)
    if not learned or template_end in learned or settings.stage_spec.trains_reward_model:
        return template_end
    trained_whole = (*settings.additional_target, *settings.freeze_extra_modules)
    trains_head = any(name.endswith(_HEAD_NAMES) for name in trained_whole)
    is_new_token = template_end in (*settings.add_tokens, *settings.add_special_tokens)
    always_template = settings.data_version == 1
    if trains_head or is_new_token or (always_template and settings.finetuning_type == "full"):
        add_note(tokenizer, LEARNED_ENDS, [*learned, template_end])
        return template_end
    return template_end if always_template else str(learned[0])


def choose_typed_tokens(tokenizer: Any, settings: Settings) -> list[str]:
    """Return the special tokens that data is meant to hold, an earlier run's included, and note them."""
    inherited = notes_of(tokenizer).get(_TYPED_TOKENS, []) if settings.data_version > 1 else []
    tokens = list(dict.fromkeys([*inherited, *new_special_tokens(ModelSpec.from_settings(settings))]))
    if tokens:
        add_note(tokenizer, _TYPED_TOKENS, tokens)
    return tokens


def _stated_ends(tokenizer: Any, config: Any, spec: ModelSpec) -> list[str]:
    """Return the end tokens that the model's configs and tokenizer state, with the tokenizer's EOS first."""
    from transformers import GenerationConfig

    configs = [config, config.get_text_config()]
    with suppress(OSError, ValueError):  # many models have no generation config
        source = model_source(spec)
        configs.append(GenerationConfig.from_pretrained(source.pop("pretrained_model_name_or_path"), **source))
    ids: list[Any] = []
    for stating in configs:
        stated = getattr(stating, "eos_token_id", None)
        ids += stated if isinstance(stated, list) else [stated]
    # An id that is not a special token is only the default of a config class.
    added = tokenizer.added_tokens_decoder
    tokens = [str(added[number]) for number in dict.fromkeys(ids) if number in added and added[number].special]
    # Some base models ship their chat sibling's tokenizer, whose EOS is the template's end of a turn.
    if tokenizer.eos_token not in str(tokenizer.chat_template):
        tokens.append(tokenizer.eos_token)
    return sorted(tokens, key=lambda token: token != tokenizer.eos_token) or [tokenizer.eos_token]


def _checked(notes: object, folder: Path) -> dict[str, Any]:
    """Refuse notes that a later version wrote."""
    if not isinstance(notes, dict):
        return {}
    version = notes.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError("file.newer_format", path=folder / "tokenizer_config.json", version=version)
    return notes
