"""New tokens and RoPE scaling: the changes to a base model that an adapter depends on.

peft's files have no place for them, so an adapter's folder records them in `model_changes.json`.
"""

import math
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from tuneboard import files
from tuneboard.config.model_spec import ModelSpec
from tuneboard.hub.models import adapter_location, explain_loading_errors
from tuneboard.messages import InputError, first_line
from tuneboard.runs.stored import read_versioned

FILE_NAME = "model_changes.json"
FORMAT_VERSION = 1
#: The RoPE parameters that describe the model itself, and so stay when its scaling is replaced.
_UNSCALED_ROPE_KEYS = ("rope_theta", "partial_rotary_factor", "mrope_section", "mrope_interleaved")


class NewToken(BaseModel):
    text: str
    id: int
    special: bool


class RopeChange(BaseModel):
    rope_parameters: dict[str, Any]
    max_position_embeddings: int


class ModelChanges(BaseModel):
    """What must be done to a base model before an adapter is loaded onto it."""

    format_version: int = FORMAT_VERSION
    tokens: list[NewToken] = []
    resize_vocab: bool = False
    config: RopeChange | None = None
    #: Fingerprints of the earlier adapters whose updates are part of this one.
    includes: list[str] = []

    @classmethod
    def read(cls, folder: Path) -> "ModelChanges":
        path = folder / FILE_NAME
        if not path.exists():
            return cls()
        read_versioned(path, FORMAT_VERSION)  # A newer file is refused as newer, and not as damaged.
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError, ValidationError) as error:
            raise InputError("method.damaged_changes", path=path, reason=first_line(error)) from error

    def write(self, folder: Path) -> None:
        """Write the file into an adapter's folder, unless nothing was changed."""
        if self != ModelChanges():
            files.write_json(folder / FILE_NAME, self.model_dump())


def adapter_folder(spec: ModelSpec, name: str) -> Path:
    with explain_loading_errors(name):
        return Path(adapter_location(spec, name))


def recorded_changes(spec: ModelSpec) -> dict[str, ModelChanges]:
    """Return the changes that each of the spec's adapters records, by the adapter's name."""
    return {name: ModelChanges.read(adapter_folder(spec, name)) for name in spec.adapters}


def add_new_tokens(tokenizer: Any, spec: ModelSpec) -> None:
    """Add the adapters' tokens, which must get the ids that they were trained with, and then the spec's own."""
    for name, changes in recorded_changes(spec).items():
        for token in changes.tokens:
            tokenizer.add_tokens([token.text], special_tokens=token.special)
            if tokenizer.convert_tokens_to_ids(token.text) != token.id:
                raise InputError("method.token_moved", adapter=name, token=token.text, id=token.id)
    tokenizer.add_tokens(list(spec.add_tokens), special_tokens=False)
    tokenizer.add_tokens(list(spec.add_special_tokens), special_tokens=True)


def new_tokens(tokenizer: Any, spec: ModelSpec) -> list[NewToken]:
    """Return the tokens that `add_new_tokens` gave this tokenizer, in the order of their ids."""
    tokens = [
        NewToken(text=text, id=tokenizer.convert_tokens_to_ids(text), special=special)
        for text, special in _is_special_by_token(spec).items()
    ]
    return sorted(tokens, key=lambda token: token.id)


def new_special_tokens(spec: ModelSpec) -> list[str]:
    """Return the added special tokens. Unlike a template's control tokens, they are meant to be typed in the data."""
    return [text for text, special in _is_special_by_token(spec).items() if special]


def _is_special_by_token(spec: ModelSpec) -> dict[str, bool]:
    recorded = {token.text: token.special for changes in recorded_changes(spec).values() for token in changes.tokens}
    return recorded | dict.fromkeys(spec.add_tokens, False) | dict.fromkeys(spec.add_special_tokens, True)


def rope_change(stored_config: Any, spec: ModelSpec) -> RopeChange | None:
    """Return the RoPE scaling that the spec and its adapters ask for, or None if the stored config stands."""
    recorded = [changes.config for changes in recorded_changes(spec).values() if changes.config]
    inherited = recorded[-1] if recorded else None
    if spec.rope_scaling == "none":
        return inherited
    text_config = stored_config.get_text_config()
    if not getattr(text_config, "rope_parameters", None) or getattr(text_config, "alibi", False):
        raise InputError("method.no_rope", name=spec.model_name_or_path)
    current = inherited or RopeChange(
        rope_parameters=text_config.rope_parameters, max_position_embeddings=text_config.max_position_embeddings
    )
    if spec.rope_length <= current.max_position_embeddings:
        return inherited
    return _scale_rope(current, spec.rope_scaling, spec.rope_length)


def _scale_rope(current: RopeChange, rope_type: str, length: int) -> RopeChange:
    """Scale to the first multiple of the model's original context length that holds `length` tokens."""
    # Where each kind of layer has its own parameters, only the layers that see the whole text need scaling.
    by_layer_type = "full_attention" in current.rope_parameters
    rope = current.rope_parameters["full_attention"] if by_layer_type else current.rope_parameters
    earlier_factor = rope.get("factor", 1) if rope.get("rope_type") == "linear" else 1
    original = rope.get("original_max_position_embeddings") or int(current.max_position_embeddings / earlier_factor)
    factor = math.ceil(length / original)

    scaled = {key: rope[key] for key in _UNSCALED_ROPE_KEYS if key in rope}
    scaled |= {"rope_type": rope_type, "factor": float(factor)}
    if rope_type in ("yarn", "llama3"):
        scaled["original_max_position_embeddings"] = original
    if rope_type == "llama3":
        scaled |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
    parameters = {**current.rope_parameters, "full_attention": scaled} if by_layer_type else scaled
    return RopeChange(rope_parameters=parameters, max_position_embeddings=original * factor)
