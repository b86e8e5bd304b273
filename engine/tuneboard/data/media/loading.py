"""Finds out whether a model takes images or audio, and reads and writes the files that say how."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.sections.method import VisionSection
from tuneboard.data.media.decoding import Limits
from tuneboard.data.media.processors import (
    COMBINED_FILE,
    FAMILIES,
    IMAGE_FILE,
    PROCESSORS,
    VIDEO_FILE,
    Description,
    Processor,
    family_of,
    keep_to_one_tile,
)
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.hub.models import explain_loading_errors, model_source
from tuneboard.messages import InputError

_FILES = (IMAGE_FILE, VIDEO_FILE, COMBINED_FILE)


def processor_from(description: Description) -> Processor:
    return PROCESSORS[FAMILIES[description.model_type].scheme](description)


def load_processor(tokenizer: Any, spec: ModelSpec, options: VisionSection) -> Processor | None:
    """Return the model's processor, or None if it is trained on text only.

    Files beside the tokenizer come before the base model's.
    """
    config = _media_config(tokenizer, spec)
    family = family_of(config) if config else None
    if not family:
        return None
    found = _read_files(_FILES, tokenizer, spec)
    kind = PROCESSORS[family.scheme]
    ids = {name: getattr(config, f"{name}_token_id") for name in kind.token_names}
    if not found and ids[kind.kinds[0]] not in tokenizer.added_tokens_decoder:  # Only its config speaks of media.
        return None
    tokens = {name: _token(tokenizer, number, spec) for name, number in ids.items()}
    sizes = kind.sizes_in(config)
    if family.hearing:
        tokens |= {marker: marker for marker in family.hearing.markers}
        description = Description(config.model_type, found, sizes, tokens, {})
        _check_sampling_rate(description, options.audio_sampling_rate, spec)
        return processor_from(description)
    if family.scheme == "smol" and not options.do_image_splitting:
        keep_to_one_tile(found, sizes["patch_size"] * sizes["merge_size"], options.image_max_pixels)
    limits = {field.name: getattr(options, field.name) for field in fields(Limits)}
    return processor_from(Description(config.model_type, found, sizes, tokens, limits))


def processor_template(tokenizer: Any, spec: ModelSpec) -> str | None:
    """Return the template in chat_template.json, which older vision models have and tokenizers ignore."""
    name = "chat_template.json"
    return _read_files((name,), tokenizer, spec).get(name, {}).get("chat_template")


def save_processor(processor: Processor, folder: Path) -> None:
    for name, content in processor.description.files.items():
        files.write_json(folder / name, content)


def _check_sampling_rate(description: Description, rate: int | None, spec: ModelSpec) -> None:
    """Refuse another rate than the encoder's, at which it would hear every clip too fast or too slow."""
    own = description.options("audio").get("sampling_rate")
    if rate and own and rate != own:
        raise InputError(
            "audio.other_rate", key="audio_sampling_rate", rate=rate, own=own, name=spec.model_name_or_path
        )


def _media_config(tokenizer: Any, spec: ModelSpec) -> Any:
    from transformers import AutoConfig

    if not tokenizer.name_or_path:
        return None
    local = files.read_json(Path(tokenizer.name_or_path) / "config.json")
    if local:
        return AutoConfig.from_pretrained(tokenizer.name_or_path) if local.get("model_type") in FAMILIES else None
    return load_config(spec) if spec.model_name_or_path else None


def _read_files(names: tuple[str, ...], tokenizer: Any, spec: ModelSpec) -> dict[str, dict[str, Any]]:
    from transformers.utils import cached_file

    folder = Path(tokenizer.name_or_path)
    with explain_loading_errors(spec.model_name_or_path):
        if any((folder / name).is_file() for name in (*_FILES, "config.json")):
            paths = [folder / name for name in names]
        else:
            source = model_source(spec)
            location = source.pop("pretrained_model_name_or_path")
            cached = [
                cached_file(location, name, **source, _raise_exceptions_for_missing_entries=False) for name in names
            ]
            paths = [Path(path) for path in cached if path]
        return {path.name: dict(json.loads(path.read_bytes())) for path in paths if path.is_file()}


def _token(tokenizer: Any, number: int, spec: ModelSpec) -> str:
    if number not in tokenizer.added_tokens_decoder:
        raise InputError("vision.no_placeholder", name=spec.model_name_or_path, id=number)
    return str(tokenizer.added_tokens_decoder[number])
