"""Loads a model's tokenizer and config, with the chat template, new tokens and RoPE scaling of its spec."""

from pathlib import Path
from typing import Any

from tuneboard.compat.templates import PLAIN_TEMPLATE, equivalent_template, is_template_name, template_file
from tuneboard.config.model_spec import ModelSpec
from tuneboard.data.media.processors import refuse_other_audio_model
from tuneboard.data.model_changes import add_new_tokens, rope_change
from tuneboard.data.rendering.tokenizer_notes import inherit_thinking, note_foreign_origin, note_learned_ends
from tuneboard.hub.models import explain_loading_errors, model_source
from tuneboard.messages import InputError, first_line


def load_tokenizer(spec: ModelSpec, follow_origin: bool = True) -> Any:
    """Return the model's tokenizer. It always has an EOS token and a chat template.

    With `follow_origin`, weights that LLaMA-Factory trained get the very prompts of their training.
    """
    from transformers import AutoTokenizer

    name = spec.model_name_or_path
    config = stored_config(spec)  # first, because its errors say more than the tokenizer's
    refuse_other_audio_model(config, name)
    with explain_loading_errors(name):
        tokenizer = AutoTokenizer.from_pretrained(**model_source(spec))
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers makes an empty one when the files are absent
        raise InputError("model.no_tokenizer", name=name)
    if tokenizer.eos_token is None:
        raise InputError("model.no_eos", name=name)
    add_new_tokens(tokenizer, spec)
    note_learned_ends(tokenizer, config, spec)
    inherit_thinking(tokenizer, spec)
    tokenizer.chat_template = _chat_template(tokenizer, spec, follow_origin)
    return tokenizer


def _chat_template(tokenizer: Any, spec: ModelSpec, follow_origin: bool) -> Any:
    path = template_file(spec)
    if path:
        try:
            return path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError("file.unreadable", path=path, reason=first_line(error)) from error
    exact = follow_origin and is_template_name(spec.template) and note_foreign_origin(tokenizer, spec)
    equivalent = equivalent_template(spec.template, tokenizer, exact)
    if equivalent:
        return equivalent
    if spec.template == PLAIN_TEMPLATE or not tokenizer.chat_template:
        return plain_template(tokenizer)
    return tokenizer.chat_template


def plain_template(tokenizer: Any) -> str:
    """Return the chat template for a model that has none of its own."""
    start = "{{- bos_token -}}\n" if adds_start_token(tokenizer) else ""
    return start + Path(__file__).with_name("plain_template.jinja").read_text(encoding="utf-8")


def adds_start_token(tokenizer: Any) -> bool:
    return tokenizer.bos_token_id is not None and tokenizer("a")["input_ids"][:1] == [tokenizer.bos_token_id]


def load_config(spec: ModelSpec) -> Any:
    """Return the model's config, with the RoPE scaling of the spec and its adapters."""
    config = stored_config(spec)
    change = rope_change(config, spec)
    if change:
        config.get_text_config().update(change.model_dump())
    return config


def stored_config(spec: ModelSpec) -> Any:
    """Return the base model's config as its files have it."""
    from transformers import AutoConfig

    with explain_loading_errors(spec.model_name_or_path):
        return AutoConfig.from_pretrained(**model_source(spec))


def context_length(config: Any) -> int | None:
    """Return the most tokens that the model takes, or None if its config does not say."""
    text_config = config.get_text_config()
    length = getattr(text_config, "max_position_embeddings", None) or getattr(text_config, "max_seq_len", None)
    rope = getattr(text_config, "rope_parameters", None) or {}
    if length and rope.get("rope_type") == "yarn":  # YaRN may reach beyond the length that the config states
        original = rope.get("original_max_position_embeddings", length)
        length = max(length, int((rope.get("factor") or 1) * original))
    return length if length and length > 0 else None
